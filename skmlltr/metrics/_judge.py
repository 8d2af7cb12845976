"""Means of measures, and paired differences between rankings, with their intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skmlltr._data.per_label import OneOrPerLabel
from skmlltr._data.ranking_data import RankingData
from skmlltr._goals.statistics import Estimate, estimates
from skmlltr._measures.reading import Measures, with_ndcgs
from skmlltr._measures.scoring import Scoring

Row = dict[str, Any]


class Judge:
    """One or more measures of each label, and its NDCG at `k`, on one table.

    `measures` has one for each label, or several such rounds. The attributes `own` and `ndcgs`
    say which columns of `figures` hold them and the NDCGs.
    """

    def __init__(self, data: RankingData, measures: Measures, k: int, gain: OneOrPerLabel) -> None:
        names = data.labels.names
        self.scoring = Scoring(data, with_ndcgs(measures, names, k, gain))
        self.scoring.warn_if_undefined()
        by_label = sorted(range(len(measures)), key=lambda at: at % len(names))
        self.own = list({self.scoring.axes[at]: at for at in by_label}.values())
        self.ndcgs = list(range(len(measures), len(self.scoring.measures)))

    def figures(self, scores: np.ndarray) -> np.ndarray:
        """A row a query."""
        return self.scoring.for_limits(scores)

    def levels(self, figures: np.ndarray, columns: Sequence[int], confidence: float) -> list[Row]:
        """The means of these columns of `figures`, with t intervals over queries."""
        rows, means = [], self._estimates(figures)
        for axis, mean in ((self.scoring.axes[at], means[at]) for at in columns):
            low, high = mean.interval(confidence, axis.extent)
            rows.append(
                {"label": axis.label, "measure": axis.measure, "value": mean.mean}
                | {"ci_low": low, "ci_high": high, "n_queries": mean.n_queries}
            )
        return rows

    def differences(self, figures: np.ndarray, base: np.ndarray, confidence: float) -> list[Row]:
        """Paired, with the columns of `compare_rankers`."""
        rows, gaps = [], self._estimates(figures - base)
        after, before = self.scoring.mean(figures), self.scoring.mean(base)
        for at in self.own:
            axis, gap, ndcg = self.scoring.axes[at], gaps[at], self.ndcgs[at % len(self.ndcgs)]
            widest = axis.extent[1] - axis.extent[0]
            low, high = gap.interval(confidence, (-widest, widest))
            rows.append(
                {"label": axis.label, "measure": axis.measure, "value": after[at]}
                | {"baseline_value": before[at], "difference": gap.mean, "ci_low": low}
                | {"ci_high": high, "p_value": gap.p_value, "n_queries": gap.n_queries}
                | {"ndcg": after[ndcg], "baseline_ndcg": before[ndcg]}
            )
        return rows

    def _estimates(self, figures: np.ndarray) -> list[Estimate]:
        """Their errors include those of any learnt propensities."""
        parts = np.hsplit(figures, figures.shape[1] // len(self.scoring.axes))
        means = np.array(list(map(self.scoring.mean, parts)))
        errors = (means - means[0]).T
        return list(map(Estimate.widened, estimates(parts[0], self.scoring.weights), errors))
