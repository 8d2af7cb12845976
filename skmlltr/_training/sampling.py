"""Drawing queries at random, so that a shard gets the draws that it would as part of the whole."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skmlltr._data.ranking_data import RankingData
from skmlltr._data.reducer import LOCAL, Reducer, random_keys


@dataclass(frozen=True)
class QuerySampler:
    """Leaves out random queries and, with `draw_labels`, gives each query one random label."""

    keys: np.ndarray  # a distinct integer a query
    rng: np.random.Generator
    subsample: float = 1.0
    draw_labels: bool = False
    reducer: Reducer = LOCAL

    @classmethod
    def of(
        cls, data: RankingData, rng: np.random.Generator, subsample: float, draw_labels: bool
    ) -> Self:
        return cls(data.query_keys, rng, subsample, draw_labels, data.reducer)

    def __call__(self, alpha: np.ndarray) -> np.ndarray:
        """Weights that broadcast to queries x labels."""
        weights = alpha
        if self.draw_labels:
            ends = np.cumsum(alpha)
            uniform = (random_keys(self.keys, self.rng) >> 11) / 2**53
            weights = np.eye(len(alpha))[np.searchsorted(ends / ends[-1], uniform, "right")]
        if self.subsample < 1:
            count = max(
                round(self.subsample * int(self.reducer.total(np.array(len(self.keys))))), 1
            )
            weights = (
                weights * self.reducer.least(count, random_keys(self.keys, self.rng))[:, np.newaxis]
            )
        return weights
