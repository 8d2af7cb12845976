"""Categorical splits for engines that only compare numbers.

Each set of categories that a split tests becomes one more feature, its indicator: 1 if the value is
in the set, and otherwise 0. The trees keep their size.
"""

from collections.abc import Sequence
from typing import NamedTuple

from skmlltr.export._file import free_name
from skmlltr.export._trees import CategorySplit, Model, Node, Split, with_splits


class Indicator(NamedTuple):
    name: str
    feature: int
    codes: Sequence[int]


def with_indicators(
    trees: Sequence[Node], names: Sequence[str]
) -> tuple[list[Node], list[Indicator]]:
    """Numeric trees over the features `names` followed by the indicators, and those indicators."""
    positions: dict[tuple[int, frozenset[int]], int] = {}

    def numeric(node: Split | CategorySplit) -> Node:
        if isinstance(node, Split):
            return node
        position = positions.setdefault((node.feature, node.codes), len(names) + len(positions))
        return Split(position, 0.5, True, node.right, node.left, saw_missing=False)

    numeric_trees = with_splits(trees, numeric)
    indicators = [
        Indicator(free_name(f"{names[feature]}_in_{number}", names), feature, sorted(codes))
        for number, (feature, codes) in enumerate(positions, start=1)
    ]
    return numeric_trees, indicators


def described(model: Model, indicators: Sequence[Indicator]) -> list[dict[str, object]]:
    """The indicators, for a user who has to compute them."""
    return [
        {
            "name": name,
            "feature": model.features[feature],
            "values": [model.categories[feature][code] for code in codes],
        }
        for name, feature, codes in indicators
    ]
