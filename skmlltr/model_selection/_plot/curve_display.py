"""A fit's costs and label weights, round by round."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skmlltr.estimators._base import inner_ranker
from skmlltr.model_selection._plot.drawing import AS_TEXT, Style, legend, panels, tidy

if TYPE_CHECKING:
    from matplotlib.axes import Axes
_TITLES = {
    "cost": "Training cost",
    "alpha": "Label weight (alpha)",
    "val_measure": "validation",
    "val_ndcg": "Validation NDCG",
}
_LIMIT: Style = {"linestyle": "--", "linewidth": 1}


class TrainingCurveDisplay:
    """Costs, label weights and any validation measures by round, where oscillation shows.

    Make one with `from_estimator`.

    Parameters
    ----------
    history : dict of arrays of shape (n_rounds, n_labels)
        A ranker's `history_`.
    label_names : sequence of str
    limits : dict, optional
        For a key of `history`, a dict from a label's name to its limit, drawn as a dashed line.
    measures : dict, optional
        A ranker's `measures_`.

    Attributes
    ----------
    figure_ : matplotlib Figure
    axes_ : ndarray of matplotlib Axes
        One for each of "cost", "alpha" and "val_ndcg" that `history` has, and one a label for
        "val_measure".
    """

    def __init__(
        self,
        *,
        history: Mapping[str, np.ndarray],
        label_names: Sequence[str],
        limits: Mapping[str, Mapping[str, float]] | None = None,
        measures: Mapping[str, str] | None = None,
    ) -> None:
        self.history = history
        self.label_names = list(label_names)
        self.limits = limits or {}
        self.measures = measures or {}

    @classmethod
    def from_estimator(cls, ranker: BaseEstimator, *, ax: Axes | None = None) -> Self:
        """Draw a fitted ranker, or the one in a pipeline, or the best of a search or sweep."""
        inner = inner_ranker(ranker)
        if inner is None:
            raise TypeError(f"Training curves need a skmlltr ranker, got {type(ranker).__name__}.")
        check_is_fitted(inner)
        if not len(getattr(inner, "history_", {}).get("cost", ())):
            raise ValueError(f"This {type(inner).__name__} has no history of rounds to draw.")
        history = dict(inner.history_)
        ndcg = f"ndcg@{inner.k}"
        if set(inner.measures_.values()) == {ndcg}:
            history.pop("val_measure", None)
        limits = defaultdict[str, dict[str, float]](dict)
        # A guardrail that mixes several models has the curves of one, to which no limit applies.
        if np.allclose(history["cost"][-1], inner.train_costs_):
            for name, limit in getattr(inner, "constraints_", {}).items():
                panel = {None: "cost", ndcg: "val_ndcg"}.get(limit.get("measure"), "val_measure")
                limits[panel][name] = limit["asked"]
        names = inner.label_names_
        return cls(
            history=history, label_names=names, limits=limits, measures=inner.measures_
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw in a new figure, or in the place of `ax`."""
        from matplotlib.lines import Line2D

        names = list(self.label_names)
        shown: list[tuple[str, str, list[str]]] = []  # each panel's key, title and labels
        for key, title in _TITLES.items():
            if key == "val_measure" and key in self.history:  # each label has its own units
                shown += [(key, f"{n}, {self.measures.get(n, title)}", [n]) for n in names]
            elif key in self.history:
                shown.append((key, title, self.label_names))
        self.figure_, grid = panels(ax, len(shown), 1, (7, 0.6 + 2.2 * len(shown)))
        self.axes_ = grid[:, 0]
        for panel, content in zip(self.axes_, shown, strict=True):
            self._draw(panel, *content)
        self.axes_[-1].set_xlabel("Trees")

        handles = [Line2D([], [], color=f"C{at}") for at in range(len(names))]
        if any(self.limits.get(key) for key, *_ in shown):
            handles.append(Line2D([], [], color="0.4", **_LIMIT))
            names.append("limit")
        legend(self.axes_[0], handles, names, ncols=min(len(names), 4))
        return self

    def _draw(self, panel: Axes, key: str, title: str, names: list[str]) -> None:
        values = np.asarray(self.history[key])
        for name in names:
            at = self.label_names.index(name)
            panel.plot(np.arange(len(values)) + 1, values[..., at], color=f"C{at}", linewidth=1.3)
            limit = self.limits.get(key, {}).get(name)
            if limit is not None:
                panel.axhline(limit, color=f"C{at}", **_LIMIT)
        panel.set_ylabel(title, **AS_TEXT)
        panel.locator_params("x", integer=True)
        panel.tick_params(labelbottom=panel is self.axes_[-1])
        if key == "alpha":
            panel.set_ylim(-0.03, 1.03)
        tidy(panel)
