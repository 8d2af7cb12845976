"""One model that gives each value of one feature its own trees."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from skmlltr._lightgbm.forest import CATEGORICAL, DEFAULT_LEFT, NAN_IS_MISSING, Tree

_SPLIT_FIELDS = ("split_feature", "split_gain", "decision_type")
_NODE_FIELDS = ("value", "weight", "count")
_LINEAR_FIELDS = ("leaf_const", "num_features", "leaf_features", "leaf_coeff")
_NOTHING: Tree = {"num_leaves": "1", "num_cat": "0", "leaf_value": "0"}

Branch = tuple[tuple[int, ...], Tree]  # some codes, and their tree
Fields = dict[str, list[object]]


def routed(
    feature: int,
    trees_by_codes: Mapping[tuple[int, ...], Sequence[Tree]],
    default: Sequence[Tree],
    is_category: bool,
) -> list[Tree]:
    """As many trees as the longest list has. Any other code, or a missing one, gets `default`.

    A feature that is a number is split by thresholds, since no engine reads one feature both ways.
    """
    trees = []
    for tree, *others in zip_longest(default, *trees_by_codes.values(), fillvalue=_NOTHING):
        differing = [(x, own) for x, own in zip(trees_by_codes, others, strict=True) if own != tree]
        if is_category:
            trees.append(_by_sets(feature, differing, tree))
        else:
            trees.append(_by_thresholds(feature, _steps(differing, tree), tree))
    return trees


def _by_sets(feature: int, branches: list[Branch], default: Tree) -> Tree:
    """Each split halves the branches, so that a row passes few more splits than in one tree."""
    if not branches:
        return default
    half = (len(branches) + 1) // 2
    left = _by_sets(feature, branches[1:half], branches[0][1])
    right = _by_sets(feature, branches[half:], default)
    codes = [code for own, _ in branches[:half] for code in own]
    words = [0] * (max(codes) // 32 + 1)
    for code in codes:
        words[code // 32] |= 1 << code % 32
    split: Fields = {
        "decision_type": [CATEGORICAL],
        "threshold": [0],
        "cat_boundaries": [0, len(words)],
        "cat_threshold": [*words],
    }
    return _joined(feature, split, left, right)


def _steps(branches: list[Branch], default: Tree) -> list[tuple[float, Tree]]:
    """Each threshold at which the tree changes, in rising order, and the tree above it."""
    trees = {code: tree for codes, tree in branches for code in codes}
    starts = sorted({*trees, *(code + 1 for code in trees)})
    changes = [code for code in starts if trees.get(code) is not trees.get(code - 1)]
    return [(code - 0.5, trees.get(code, default)) for code in changes]


def _by_thresholds(feature: int, steps: list[tuple[float, Tree]], lowest: Tree) -> Tree:
    """A missing value gets `lowest`, which is the tree below the first step."""
    if not steps:
        return lowest
    half = len(steps) // 2
    threshold, above = steps[half]
    left = _by_thresholds(feature, steps[:half], lowest)
    right = _by_thresholds(feature, steps[half + 1 :], above)
    split: Fields = {"decision_type": [NAN_IS_MISSING | DEFAULT_LEFT], "threshold": [threshold]}
    return _joined(feature, split, left, right)


def _joined(feature: int, split: Fields, left: Tree, right: Tree) -> Tree:
    """Under a new root with this split. Splits and leaves are numbered on, left first."""
    fields: Fields = {
        "split_feature": [feature],
        "split_gain": [0],
        "left_child": [0],
        "right_child": [0],
        "cat_boundaries": [0],
        "cat_threshold": [],
        **split,
    }
    fields |= {f"{node}_{name}": [] for node in ("leaf", "internal") for name in _NODE_FIELDS}
    is_linear = "1" in (left.get("is_linear"), right.get("is_linear"))
    fields |= {name: [] for name in _LINEAR_FIELDS if is_linear}
    for side, tree in (("left_child", left), ("right_child", right)):
        fields[side][0] = _append(fields, tree)
    values, weights, counts = (np.array(fields[f"leaf_{x}"], dtype=float) for x in _NODE_FIELDS)
    root = (np.average(values, weights=counts), weights.sum(), int(counts.sum()))
    for name, value in zip(_NODE_FIELDS, root, strict=True):
        fields[f"internal_{name}"].insert(0, value)
    head = {"num_leaves": str(len(values)), "num_cat": str(len(fields["cat_boundaries"]) - 1)}
    body = {name: " ".join(map(str, own)) for name, own in fields.items()}
    return head | body | {"is_linear": str(int(is_linear)), "shrinkage": "1"}


def _append(fields: Fields, tree: Tree) -> int:
    """Add a tree's splits and leaves, and return the number of its root."""
    own = {name: text.split() for name, text in tree.items()}
    n_splits = len(fields["threshold"])
    n_leaves = len(fields["leaf_value"])
    n_sets = len(fields["cat_boundaries"]) - 1
    n_words = len(fields["cat_threshold"])
    size = len(own["leaf_value"])
    for name in _NODE_FIELDS:  # SHAP divides by the counts, which a constant tree lacks
        fields[f"leaf_{name}"] += own.get(f"leaf_{name}") or [1] * size
    if "leaf_const" in fields:
        plain: dict[str, Any] = {"leaf_const": own["leaf_value"], "num_features": [0] * size}
        for name in _LINEAR_FIELDS:
            fields[name] += (own if tree.get("is_linear") == "1" else plain).get(name, [])
    if size == 1:
        return ~n_leaves
    for name in (*_SPLIT_FIELDS, *(f"internal_{name}" for name in _NODE_FIELDS)):
        fields[name] += own[name]
    for side in ("left_child", "right_child"):
        children = np.array(own[side], dtype=int)
        fields[side] += np.where(children < 0, children - n_leaves, children + n_splits).tolist()
    for kind, threshold in zip(own["decision_type"], own["threshold"], strict=True):
        is_set = int(kind) & CATEGORICAL  # then the threshold is the number of a set of codes
        fields["threshold"].append(int(threshold) + n_sets if is_set else threshold)
    fields["cat_boundaries"] += [int(end) + n_words for end in own.get("cat_boundaries", [])[1:]]
    fields["cat_threshold"] += own.get("cat_threshold", [])
    return n_splits
