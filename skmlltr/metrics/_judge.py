"""Means of measures, and paired differences between rankings, with their intervals."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skmlltr._certify.bounds import Estimate
from skmlltr._data.groups import Groups
from skmlltr._data.per_label import OneOrPerLabel
from skmlltr._data.ranking_data import RankingData
from skmlltr._measures.reading import Measures, with_ndcgs
from skmlltr._measures.scoring import Figures, Scoring

Row = dict[str, Any]


class Judge:
    """One or more measures of each label, and its NDCG at `k`, on one table.

    `measures` has one for each label, or several such rounds. The attributes `own` and `ndcgs`
    give their places among the axes of `scoring`. An interval counts one user's queries, or
    copies of one query, as one draw.
    """

    def __init__(self, data: RankingData, measures: Measures, k: int, gain: OneOrPerLabel) -> None:
        names = data.labels.names
        self.scoring = Scoring(data, with_ndcgs(measures, names, k, gain))
        self.scoring.warn_if_undefined()
        by_label = sorted(range(len(measures)), key=lambda at: at % len(names))
        self.own = list({self.scoring.axes[at]: at for at in by_label}.values())
        self.ndcgs = list(range(len(measures), len(self.scoring.measures)))
        self._groups = Groups.exact(data.fingerprints, data.users)

    def levels(self, figures: Figures, columns: Sequence[int], confidence: float) -> list[Row]:
        """The means of these axes, with t intervals."""
        rows = []
        for at in columns:
            axis = self.scoring.axes[at]
            level = self._estimate(figures, at)
            low, high = np.clip(level.interval(confidence), *axis.extent).tolist()
            rows.append(
                {"label": axis.label, "measure": axis.measure, "value": float(level.mean)}
                | {"ci_low": low, "ci_high": high, "n_queries": self._count(figures, at)}
            )
        return rows

    def differences(self, figures: Figures, base: Figures, confidence: float) -> list[Row]:
        """Paired, with the columns of `compare_rankers`."""
        rows = []
        gaps = Figures(figures.values - base.values, figures.shifted - base.shifted)
        after = self.scoring.mean(figures.values)
        before = self.scoring.mean(base.values)
        for at in self.own:
            axis = self.scoring.axes[at]
            ndcg = self.ndcgs[at % len(self.ndcgs)]
            gap = self._estimate(gaps, at)
            widest = axis.extent[1] - axis.extent[0]
            low, high = np.clip(gap.interval(confidence), -widest, widest).tolist()
            rows.append(
                {"label": axis.label, "measure": axis.measure, "value": after[at]}
                | {"baseline_value": before[at], "difference": float(gap.mean), "ci_low": low}
                | {"ci_high": high, "p_value": gap.p_value, "n_queries": self._count(gaps, at)}
                | {"ndcg": after[ndcg], "baseline_ndcg": before[ndcg]}
            )
        return rows

    def _estimate(self, figures: Figures, column: int) -> Estimate:
        """Its error includes those of any learnt propensities."""
        weights = self.scoring.weights[:, column]
        variants = (figures.values[:, column], *figures.shifted[..., column])
        estimate, *shifted = (Estimate.over(own, weights, self._groups) for own in variants)
        return replace(estimate, shifts=np.array([own.mean - estimate.mean for own in shifted]))

    def _count(self, figures: Figures, column: int) -> int:
        is_known = ~np.isnan(figures.values[:, column])
        return int(np.count_nonzero(self.scoring.weights[is_known, column]))
