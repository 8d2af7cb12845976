"""Missing values and negative scores, for engines that have neither."""

import math
from collections.abc import Sequence

from skmlltr.export._trees import (
    UNBOUNDED,
    Leaf,
    Model,
    Node,
    features_with_missing,
    thresholds,
    walk,
)

# Stands for a missing value. It is positive because a Lucene feature is a query's score.
SENTINEL = 1e38
LARGEST_PRESENT = 1e37


def refuse_values_near_sentinel(model: Model, trees: Sequence[Node]) -> None:
    marked = features_with_missing(trees)
    for feature, used in thresholds(trees).items():
        if feature in marked and any(LARGEST_PRESENT < t < UNBOUNDED for t in used):
            raise ValueError(
                f"feature {model.features[feature]!r} has values above {LARGEST_PRESENT}, where "
                "the engine's stand-in for its missing values lies. Scale it down."
            )


def non_negative(trees: Sequence[Node]) -> tuple[list[Node], float]:
    """The trees with a constant one that lifts every score above zero, and that constant."""
    lowest = sum(min(n.value for n in walk([tree]) if isinstance(n, Leaf)) for tree in trees)
    # The margin covers the rounding of a float32 sum, which is least with the constant last.
    shift = float(max(0, math.ceil(0.01 - lowest)))
    return [*trees, Leaf(shift)], shift
