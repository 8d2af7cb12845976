"""Trees that give the same ranking with only the tests that a search engine has."""

import math
from collections.abc import Sequence

from skmlltr.export._trees import (
    UNBOUNDED,
    CategorySplit,
    Leaf,
    Model,
    Node,
    Split,
    TooLargeError,
    check_depth,
    features_with_missing,
    thresholds,
    walk,
)

# Stands for a missing value. It is positive because a Lucene feature is a query's score.
SENTINEL = 1e38
LARGEST_PRESENT = 1e37


def with_stand_ins(model: Model, trees: Sequence[Node], most_added: int) -> list[Node]:
    """Numeric `trees` for an engine that gets a stand-in for each missing value.

    The stand-in is zero where the trees treat the two alike. Elsewhere it is `SENTINEL`, which goes
    right at every split; where a missing value should go left, a further split sends it back.
    """
    marked = features_with_missing(trees)
    for feature, used in thresholds(trees).items():
        if feature in marked and any(LARGEST_PRESENT < t < UNBOUNDED for t in used):
            raise ValueError(
                f"feature {model.features[feature]!r} has values above {LARGEST_PRESENT}, where "
                "the engine's stand-in for its missing values lies. Scale it down."
            )
    nodes_left = sum(1 for _ in walk(trees)) + most_added - len(trees)

    def count_split(depth: int) -> None:
        """Stop as soon as the trees are too large, since copies can multiply along a path."""
        nonlocal nodes_left
        check_depth(depth + 1)
        nodes_left -= 2
        if nodes_left < 0:
            raise TooLargeError(
                "the engine cannot test for missing values, and spelling them out would add over "
                f"{most_added:,} nodes. Train fewer or smaller trees, fill in those values, or use "
                "another format."
            )

    def rewrite(node: Node, is_missing: dict[int, bool], depth: int) -> Node:
        if isinstance(node, Leaf):
            return node
        assert not isinstance(node, CategorySplit)
        feature = node.feature
        if is_missing.get(feature):
            return rewrite(node.left if node.missing_left else node.right, is_missing, depth)
        count_split(depth)
        if feature not in marked or feature in is_missing:
            left = rewrite(node.left, is_missing, depth + 1)
            return node._replace(left=left, right=rewrite(node.right, is_missing, depth + 1))
        present = is_missing | {feature: False}
        left = rewrite(node.left, present, depth + 1)
        if node.missing_left:
            count_split(depth + 1)
            large = rewrite(node.right, present, depth + 2)
            missing = rewrite(node.left, is_missing | {feature: True}, depth + 2)
            right: Node = Split(feature, LARGEST_PRESENT, False, large, missing)
        else:
            right = rewrite(node.right, is_missing, depth + 1)
        return Split(feature, min(node.threshold, LARGEST_PRESENT), False, left, right)

    return [rewrite(tree, {}, 0) for tree in trees]


def non_negative(trees: Sequence[Node]) -> tuple[list[Node], float]:
    """The trees with a constant one that lifts every score above zero, and that constant."""
    lowest = sum(min(n.value for n in walk([tree]) if isinstance(n, Leaf)) for tree in trees)
    # The margin covers the rounding of a float32 sum, which is least with the constant last.
    shift = float(max(0, math.ceil(0.01 - lowest)))
    return [*trees, Leaf(shift)], shift
