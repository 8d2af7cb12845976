"""Means of measures, and paired differences between rankings, with their intervals."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq

from skmlltr._certify.bounds import Estimate
from skmlltr._data.groups import Groups
from skmlltr._data.per_label import OneOrPerLabel
from skmlltr._data.ranking_data import RankingData
from skmlltr._measures.reading import Measures, with_ndcgs
from skmlltr._measures.scoring import Figures, Scoring

Row = dict[str, Any]

_LEAST_P = 1e-12  # a level cannot be much nearer to 1 in floating point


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
        """The means of these axes, with their intervals."""
        rows = []
        for at in columns:
            axis = self.scoring.axes[at]
            level = self._estimate(figures, at)
            low, high = np.clip(interval(level, confidence), *axis.extent).tolist()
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
            low, high = np.clip(interval(gap, confidence), -widest, widest).tolist()
            rows.append(
                {"label": axis.label, "measure": axis.measure, "value": after[at]}
                | {"baseline_value": before[at], "difference": float(gap.mean), "ci_low": low}
                | {"ci_high": high, "p_value": p_value(gap), "n_queries": self._count(gaps, at)}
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


def interval(estimate: Estimate, confidence: float) -> np.ndarray:
    """Two-sided. It is NaN for one group, and infinite for too few to show a spread."""
    return estimate.mean + np.array([-1, 1]) * _half_width(estimate, 1 - confidence)


def p_value(estimate: Estimate) -> float:
    """One less the confidence at which the interval just reaches 0."""

    def overlap(log_p: float) -> float:
        return _half_width(estimate, np.exp(log_p)) - abs(float(estimate.mean))

    if not overlap(0) < 0:
        return np.nan if np.isnan(overlap(0)) else 1.0
    if overlap(np.log(_LEAST_P)) <= 0:
        return _LEAST_P
    return float(np.exp(brentq(overlap, np.log(_LEAST_P), 0)))


def _half_width(estimate: Estimate, risk: float) -> float:
    """The wider of a certificate's two margins: a sample's long tail may be on the wrong side."""
    if np.isnan(estimate.standard_error):
        return np.nan
    mirrored = replace(estimate, errors=-estimate.errors)
    return max(float(side.margin(1 - risk / 2)) for side in (estimate, mirrored))
