"""Candidates that have been evaluated, and the trees of the one that is chosen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from lightgbm import Booster

from skmlltr._certify.certify import Choice
from skmlltr._certify.evaluation import Evaluation
from skmlltr._certify.goal import Goal
from skmlltr._data.categories import encode
from skmlltr._data.features import Schema, is_code
from skmlltr._data.segments import Segments
from skmlltr._lightgbm.forest import Forest, Tree, scaled
from skmlltr._lightgbm.routing import routed


@dataclass(frozen=True)
class Route:
    """How a tree can tell the segments apart."""

    feature: int
    codes: tuple[int, ...]  # each segment's value of that feature, or -1 if it has none

    @classmethod
    def of(cls, segments: Segments | None, schema: Schema) -> Self | None:
        """None unless the segment is a feature, and either a category or a small whole number."""
        if segments is None or schema.names is None or segments.column not in schema.names:
            return None
        feature = schema.names.index(segments.column)
        if feature in schema.categories:
            names = pd.Series(segments.names, dtype=object)
            codes = np.nan_to_num(encode(names, schema.categories[feature], feature), nan=-1)
            return cls(feature, tuple(map(int, codes)))
        numbers = [int(name) if isinstance(name, bool) else name for name in segments.names]
        return cls(feature, tuple(map(int, numbers))) if all(map(is_code, numbers)) else None

    @property
    def routable(self) -> list[int]:
        return [segment for segment, code in enumerate(self.codes) if code >= 0]


def assembled(
    choice: Choice, trees_of: Callable[[int], Sequence[Tree]], route: Route | None, schema: Schema
) -> list[Tree]:
    """The trees of one model that gives each segment its ranking."""
    default = trees_of(choice.default)
    others = sorted(set(choice.picks.tolist()) - {choice.default})
    if not others:
        return list(default)
    assert route is not None
    codes = np.array(route.codes)
    branches = {tuple(codes[choice.picks == own].tolist()): trees_of(own) for own in others}
    return routed(route.feature, branches, default, is_category=route.feature in schema.categories)


@dataclass(frozen=True, eq=False, kw_only=True)
class Mixes:
    """A guardrail's candidates. It keeps them, so that other limits need no new fit."""

    evaluation: Evaluation
    empty: Forest  # a model without trees
    blocks: Sequence[Sequence[Tree]]  # the first holds the trees that were kept of the base
    weights: np.ndarray  # rankings x blocks. The first block's is 1 or 0, and a reference's are 0
    production: Sequence[Tree]
    route: Route | None
    origin_labels: Sequence[str] = ()  # those of which the evaluation's origin is a model

    def evaluation_for(self, goal: Goal) -> Evaluation:
        """The origin serves only a goal that limits its labels, and no others but the primary."""
        is_same = set(goal.limited) - {goal.primary} == set(self.origin_labels)
        return self.evaluation if is_same else replace(self.evaluation, origin=None)

    def alone(self, ranking: int) -> Booster:
        pairs = zip(self.blocks, self.weights[ranking], strict=True)
        trees = [scaled(tree, weight) for block, weight in pairs for tree in block if weight]
        return self.empty.with_trees(trees).booster()

    def build(self, choice: Choice, schema: Schema) -> tuple[Forest, np.ndarray]:
        """The chosen model, and the block that each of its trees comes from."""
        chosen = [choice.default, *choice.picks.tolist()]
        used = np.flatnonzero(self.weights[chosen].any(axis=0)).tolist()

        def trees_of(ranking: int) -> Sequence[Tree]:
            if ranking == self.evaluation.production:
                return self.production
            weights = self.weights[ranking]
            return [scaled(tree, weights[block]) for block in used for tree in self.blocks[block]]

        trees = assembled(choice, trees_of, self.route, schema)
        sources = np.repeat(np.array(used, dtype=int), [len(self.blocks[block]) for block in used])
        return self.empty.with_trees(trees), sources
