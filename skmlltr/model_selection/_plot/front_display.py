"""Models as points among the labels, with their front."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skmlltr._data.per_label import Label, OneOrPerLabel, PerLabel, label_position
from skmlltr._data.positions import Biased
from skmlltr._data.tables import Table, as_frame, row_values
from skmlltr._kernels.jit import threads
from skmlltr._measures.objective import Loss, Objective
from skmlltr._measures.reading import Minimize, measures_of
from skmlltr._measures.scoring import Scoring
from skmlltr._support.names import listed
from skmlltr.metrics import pareto_mask
from skmlltr.metrics._ranking import judged_data
from skmlltr.model_selection._plot.front_plots import (
    BASELINES,
    INFEASIBLE,
    REFERENCE,
    TRADE_OFFS,
    draw_pairs,
    draw_parallel,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS_IN_PAIRS = 4
_QUANTITIES = {"auto": "test", "ndcg": "test_ndcg", "cost": "train_cost"}


@dataclass(kw_only=True, eq=False, repr=False)
class ParetoFrontDisplay:
    """Models' measures or costs, label against label. Dominated models are hollow or faint.

    Make one with `from_sweep` or `from_scores`. Up to four labels get a panel for each pair, and
    more get parallel axes.

    Parameters
    ----------
    points : ndarray of shape (n_models, n_labels)
    label_names : sequence of str
    measure : str or sequence of str
        What the axes measure, or each one, such as "NDCG@10".
    series : sequence of str
        Each model's entry in the legend.
    is_pareto : ndarray of shape (n_models,)
    notes : sequence of str, optional
        The text beside each model.
    errors : ndarray of shape (n_models, n_labels), optional
        Half the length of each error bar.
    rays : ndarray of shape (n_rays, 2, n_labels), optional
        Each ray's start, and a point that it passes through.
    bounds : ndarray of shape (n_bounds, n_labels), optional
        NaN for a label without one.

    Attributes
    ----------
    figure_ : matplotlib Figure
    axes_ : ndarray of matplotlib Axes
        The panels.
    ax_ : matplotlib Axes
        The first panel.
    """

    points: np.ndarray
    label_names: Sequence[str]
    measure: str | Sequence[str]
    series: Sequence[str]
    is_pareto: np.ndarray
    notes: Sequence[str] | None = None
    errors: np.ndarray | None = None
    rays: np.ndarray | None = None
    bounds: np.ndarray | None = None

    def __post_init__(self) -> None:
        self.label_names = list(self.label_names)
        self.measures = np.broadcast_to(self.measure, len(self.label_names)).tolist()

    @classmethod
    def from_sweep(
        cls,
        sweep: BaseEstimator,
        *,
        measure: str = "auto",
        labels: Sequence[Label] | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a fitted `ParetoSweep`: means over the folds, and their standard deviations as bars.

        Parameters
        ----------
        sweep : ParetoSweep, or a Pipeline that ends in one
        measure : {"auto", "ndcg", "cost"}, default="auto"
            Each label's held-out measure, held-out NDCG, or training cost. Rays and bounds are
            aims in training cost, so they are drawn with that one.
        labels, ax
            As in `plot`.
        """
        if measure not in _QUANTITIES:
            raise ValueError(f"measure must be 'auto', 'ndcg' or 'cost', got {measure!r}.")
        while isinstance(sweep, Pipeline):
            sweep = sweep[-1]
        if not hasattr(sweep, "trade_offs"):
            raise TypeError(f"from_sweep takes a ParetoSweep, got {type(sweep).__name__}.")
        check_is_fitted(sweep)
        names = sweep.label_names_
        axes = sweep._held_out.axes  # the labels' own measures, then their NDCGs
        axes = axes[: len(names)] if measure == "auto" else axes[len(names) :]
        signs = [-1 if measure == "cost" else axis.sign for axis in axes]
        means = [f"mean_{_QUANTITIES[measure]}_{name}" for name in names]
        deviations = [f"std_{_QUANTITIES[measure]}_{name}" for name in names]

        table = pd.DataFrame(sweep.cv_results_)
        table = table[table["error"].isna() & np.isfinite(table[means]).all(axis=1)]
        swept = table["baseline"].isna()
        table = table.assign(
            series=np.select([~table["feasible"], swept], [INFEASIBLE, TRADE_OFFS], BASELINES),
            note=np.where(swept, table.index.astype(str), table["name"]),
        )
        if sweep.reference_results_ is not None:
            reference = sweep.reference_results_ | {"series": REFERENCE, "note": ""}
            table = pd.concat([table, pd.DataFrame([reference])])
        points = table[means].to_numpy()
        competes = table["series"].isin([TRADE_OFFS, BASELINES]).to_numpy()
        is_pareto = np.zeros(len(table), dtype=bool)
        is_pareto[competes] = pareto_mask(points[competes] * signs, maximize=True)
        titles = [f"held-out {axis.title}" for axis in axes]
        return cls(
            points=points,
            label_names=names,
            measure="training cost" if measure == "cost" else titles,
            series=table["series"].tolist(),
            is_pareto=is_pareto,
            notes=table["note"].tolist(),
            errors=table[deviations].to_numpy() if sweep.n_splits_ > 1 else None,
            **(sweep._aims if measure == "cost" else {}),
        ).plot(ax, labels=labels)

    @classmethod
    def from_scores(
        cls,
        y_true: Table,
        scores: Table,
        *,
        qid: Table,
        measure: OneOrPerLabel = "auto",
        k: int = 10,
        minimize: Minimize = None,
        missing_labels: OneOrPerLabel = "raise",
        gain: OneOrPerLabel = "linear",
        sample_weight: Table = None,
        position: Table = None,
        position_biased: Biased = None,
        propensity: PerLabel | None = None,
        labels: Sequence[Label] | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the scores of any rankers.

        Parameters
        ----------
        y_true : array or table of shape (n_rows, n_labels)
        scores : dict, table or array of shape (n_rows, n_models)
            By name, one ranker's scores or a whole front's, as `predict_front` gives them.
        qid, measure, k, minimize, missing_labels, gain, sample_weight
            As in `skmlltr.metrics.ranking_score`. `measure="cost"` draws costs, which are only
            meaningful for scores that are LambdaMART margins.
        position, position_biased, propensity
            As there too, to correct for position bias.
        labels, ax
            As in `plot`.
        """
        as_cost = isinstance(measure, str) and measure == "cost"
        data = judged_data(
            y_true, qid, sample_weight, missing_labels, position, position_biased, propensity
        )
        models = _models(scores, data.labels.n_rows)
        with threads(None):
            measures = measures_of(data.labels, "auto" if as_cost else measure, minimize, k, gain)
            scoring = Scoring(data, measures)
            signs = [-1 if as_cost else own.sign for own in measures]
            if as_cost:
                evaluate = Objective(data, measures, Loss()).evaluate
                points = np.array([evaluate(values) for _, values in models])
            else:
                scoring.require_defined()
                points = np.array([scoring(values) for _, values in models])
        return cls(
            points=points,
            label_names=data.labels.names,
            measure="cost" if as_cost else [axis.title for axis in scoring.axes],
            series=[name for name, _ in models],
            is_pareto=pareto_mask(points * signs, maximize=True),
        ).plot(ax, labels=labels)

    def plot(self, ax: Axes | None = None, *, labels: Sequence[Label] | None = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; several panels divide its space. By default, a new figure.
        labels : sequence, optional
            The labels to show, by default all. Dominance still counts all of them.
        """
        names = self.label_names
        chosen = names if labels is None else [labels] if isinstance(labels, str) else labels
        shown = [label_position(label, names, "labels") for label in chosen]
        if len(shown) < 2 or len(set(shown)) < len(shown):
            raise ValueError(f"A front takes two or more different labels, got {listed(chosen)}.")
        draw = draw_pairs if len(shown) <= _MOST_LABELS_IN_PAIRS else draw_parallel
        self.figure_, self.axes_ = draw(self, shown, ax)
        self.ax_ = self.axes_[0]
        return self


def _models(scores: Table, n_rows: int) -> list[tuple[str, np.ndarray]]:
    """Each model's series and scores."""
    frame = as_frame(scores, "scores")
    if frame is not None:
        scores = dict(frame)
    elif not isinstance(scores, Mapping):
        scores = {"Models": scores}
    models = []
    for name, values in scores.items():
        columns = np.asarray(values).T if np.ndim(values) == 2 else [values]
        models += [(str(name), row_values(c, n_rows, f"scores[{name!r}]")) for c in columns]
    if not models:
        raise ValueError("scores holds no model.")
    return models
