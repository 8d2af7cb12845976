"""The one description of a model that every format is written from."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from skmlltr._data.categories import Category
from skmlltr._lightgbm.forest import (
    CATEGORICAL,
    DEFAULT_LEFT,
    NAN_IS_MISSING,
    ZERO,
    ZERO_IS_MISSING,
    Forest,
    Tree,
)
from skmlltr._support.wording import spelled

# Java's JSON parser stops at 1,000 levels, and some formats spend two on each level of a tree.
MAX_DEPTH = 256
# From this size on, a threshold only sets missing or infinite values apart from the others.
UNBOUNDED = 1e300

_LETOR_NAME = re.compile(r"f[1-9][0-9]{0,4}|f100000")  # up to the reader's highest number


class Leaf(NamedTuple):
    value: float


class Split(NamedTuple):
    """Go left if the feature is at most `threshold`."""

    feature: int
    threshold: float
    missing_left: bool
    left: "Node"
    right: "Node"
    saw_missing: bool = True  # If not, a missing value goes where zero goes.


class CategorySplit(NamedTuple):
    """Go left if the feature is one of `codes`. A missing value goes right."""

    feature: int
    codes: frozenset[int]
    left: "Node"
    right: "Node"


Node = Leaf | Split | CategorySplit


@dataclass(frozen=True)
class Model:
    """A named sum of trees over named features."""

    name: str
    forest: Forest
    features: Sequence[str]
    categories: Mapping[int, Sequence[Category]]

    def numbered_as_letor(self, first: int) -> Self:
        """With features f1, f2, ... at their numbers in a LETOR file, the columns from `first`."""
        if not all(map(_LETOR_NAME.fullmatch, self.features)):
            return self
        positions = [int(name[1:]) - first for name in self.features]
        names = [f"f{position + first}" for position in range(max(positions) + 1)]
        categories = {positions[j]: values for j, values in self.categories.items()}
        return type(self)(self.name, self.forest.with_features(names, positions), names, categories)

    @cached_property
    def trees(self) -> list[Node]:
        return [_read_tree(tree, self.categories) for tree in self.forest.trees] or [Leaf(0.0)]

    def refuse_what_only_lightgbm_runs(self) -> None:
        for tree in self.forest.trees:
            if tree["is_linear"] == "1":
                raise _only_lightgbm("linear_tree")
            kinds = map(int, tree["decision_type"].split())
            if any(kind & ZERO_IS_MISSING and not kind & CATEGORICAL for kind in kinds):
                raise _only_lightgbm("zero_as_missing")
        level = self.trees
        depth = 0
        while level:
            check_depth(depth)
            splits = [node for node in level if not isinstance(node, Leaf)]
            level = [child for node in splits for child in (node.left, node.right)]
            depth += 1

    def refuse_undeclared_categories(self) -> None:
        """Trees that were kept of another model may read a number as a category's code."""
        for node in walk(self.trees):
            if isinstance(node, CategorySplit) and node.feature not in self.categories:
                raise ValueError(
                    f"the model that this one was built on reads {self.features[node.feature]!r} "
                    f"as a category. Name it in {spelled('categorical_features')} and train "
                    "again, or use the format 'lightgbm'."
                )


def _read_tree(tree: Tree, categories: Mapping[int, Sequence[Category]]) -> Node:
    fields = {key: values.split() for key, values in tree.items()}
    # A child is the index of a split, or the complement of a leaf's index.
    nodes: dict[int, Node] = {~i: Leaf(float(v)) for i, v in enumerate(fields["leaf_value"])}
    pairs = zip(fields["left_child"], fields["right_child"], strict=True)
    children = [(int(left), int(right)) for left, right in pairs]
    parents_first = [0] if children else []
    for i in parents_first:
        parents_first += [child for child in children[i] if child >= 0]
    for i in reversed(parents_first):
        left, right = children[i]
        split = _read_split(fields, i, nodes[left], nodes[right])
        if isinstance(split, Split) and split.feature in categories:
            nodes[i] = _by_category(split, len(categories[split.feature]))
        else:
            nodes[i] = split
    return nodes.get(0, nodes[~0])


def _read_split(
    fields: dict[str, list[str]], i: int, left: Node, right: Node
) -> Split | CategorySplit:
    feature = int(fields["split_feature"][i])
    kind = int(fields["decision_type"][i])
    threshold = float(fields["threshold"][i])
    if kind & CATEGORICAL:
        # The threshold numbers a run of 32-bit words, in which each code is one bit.
        start, stop = map(int, fields["cat_boundaries"][int(threshold) :][:2])
        words = enumerate(map(int, fields["cat_threshold"][start:stop]))
        codes = (32 * n + bit for n, word in words if word for bit in range(32) if word >> bit & 1)
        return CategorySplit(feature, frozenset(codes), left, right)
    if -ZERO <= threshold < ZERO:
        # Keep all that LightGBM reads as zero on zero's side.
        threshold = ZERO if threshold >= 0 else math.nextafter(-ZERO, -math.inf)
    saw_missing = bool(kind & NAN_IS_MISSING)
    missing_left = bool(kind & DEFAULT_LEFT) if saw_missing else threshold >= 0
    return Split(feature, threshold, missing_left, left, right, saw_missing)


def _by_category(split: Split, n_categories: int) -> Node:
    """LightGBM splits an ordered category as a number. This names the codes on one side instead."""
    codes = frozenset(range(n_categories))
    low = frozenset(code for code in codes if code <= split.threshold)
    if split.missing_left:
        node = CategorySplit(split.feature, codes - low, split.right, split.left)
    else:
        node = CategorySplit(split.feature, low, split.left, split.right)
    return node if node.codes else node.right


def _only_lightgbm(parameter: str) -> ValueError:
    return ValueError(
        f"the model was trained with {parameter}, which only LightGBM evaluates. "
        "Train without it, or use the format 'lightgbm'."
    )


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(
            f"a tree would be over {MAX_DEPTH} levels deep. "
            "Train with max_depth, or use the format 'lightgbm'."
        )


def walk(trees: Iterable[Node]) -> Iterator[Node]:
    """Every node of the trees."""
    waiting = list(trees)
    while waiting:
        node = waiting.pop()
        yield node
        if not isinstance(node, Leaf):
            waiting += node.left, node.right


def with_splits(
    trees: Iterable[Node], change: Callable[[Split | CategorySplit], Node]
) -> list[Node]:
    """The trees with `change` applied to every split, once its children have been changed."""

    def changed(node: Node) -> Node:
        if isinstance(node, Leaf):
            return node
        return change(node._replace(left=changed(node.left), right=changed(node.right)))

    return [changed(tree) for tree in trees]


def thresholds(trees: Iterable[Node]) -> dict[int, set[float]]:
    """The thresholds of each feature that has any."""
    found: dict[int, set[float]] = {}
    for node in walk(trees):
        if isinstance(node, Split):
            found.setdefault(node.feature, set()).add(node.threshold)
    return found


def features_with_missing(trees: Iterable[Node]) -> set[int]:
    """The numeric features for which the trees tell a missing value from zero."""
    return {node.feature for node in walk(trees) if isinstance(node, Split) and node.saw_missing}
