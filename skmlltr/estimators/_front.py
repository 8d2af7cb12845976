"""A whole front from one fit."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skmlltr._candidates.family import Route, assembled
from skmlltr._candidates.front import grow_front
from skmlltr._certify.certify import certify
from skmlltr._certify.evaluation import Evaluation
from skmlltr._certify.goal import Goal
from skmlltr._certify.records import after
from skmlltr._data.features import Features
from skmlltr._data.per_label import Label, PerLabel, label_weights
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table
from skmlltr._kernels.jit import threads
from skmlltr._lightgbm.forest import Forest, Tree
from skmlltr._lightgbm.leaves import with_all_leaf_values
from skmlltr._lightgbm.scores import scores_under
from skmlltr._measures.objective import on_raw_costs
from skmlltr._support.lattice import Lattice, mixed
from skmlltr._support.wording import phrase, spelled
from skmlltr._training.job import Job
from skmlltr._training.shared_trees import AUTO_ANCHORS, MAX_LABELS, SHARED_AUTO_TREES
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._certified import (
    announce,
    certified,
    earlier_certificate,
    segment_attribute,
)
from skmlltr.estimators._check import evaluated
from skmlltr.estimators._docs import documented
from skmlltr.estimators._ls import LSRanker
from skmlltr.estimators._positions import bias_attributes
from skmlltr.estimators._references import References, loaded
from skmlltr.estimators._settings import shared_settings
from skmlltr.estimators._state import Fitted

MAX_ANCHORS = 256
_FRONT_POINTS = {1: 1, 2: 17, 3: 28, 4: 35, 5: 70}
_SELECTION_POINTS = {1: 1, 2: 51, 3: 231, 4: 286, 5: 330}
_SHARED_BY_ALL_WEIGHTS = (
    "_schema", "label_names_", "measures_", "n_iter_", "n_fallbacks_", "propensities_",
    "_propensity_doubts", "settings_", "_fitted_queries", "_had_users", "_columns",
)  # fmt: skip


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class FrontRanker(BaseRanker):
    """One fit that holds a model for every weighting of two to five labels.

    A few weightings, the anchors, share their trees, and each has its own leaf values. `at`
    interpolates these for any weights, and `select` finds the weights that meet held-out limits.
    Under `n_estimators="auto"`, each label also has trees for its expected value, which a weighting
    adds by that label's weight. An amount that is mostly zero has only those.

    `predict`, `score`, `booster_`, the costs and the history are those of equal weights.

    Parameters
    ----------
    n_anchors : "auto" or int, default="auto"
        The most anchors to use. They are evenly spaced and include the single labels, so three
        labels have 3, 6, 10, 15, ... "auto" is 5, 10, 20 and 35 for two to five labels.
    {shared}

    Attributes
    ----------
    anchors_ : ndarray of shape (n_anchors, n_labels)
        The anchors' weights.
    front_weights_ : ndarray of shape (n_models, n_labels)
        The weights of the columns of `predict_front`.
    {fitted}
    """

    n_estimators: int | str = "auto"
    n_anchors: int | str = "auto"

    _most_auto_trees: ClassVar[int] = SHARED_AUTO_TREES

    def at(self, weights: PerLabel) -> LSRanker:
        """The model for these weights, as an ordinary fitted ranker. It needs no data.

        Parameters
        ----------
        weights : dict or sequence
            Non-negative and unit-free: each multiplies its label's cost over its untrained cost.
            A label left out of a dict gets zero.

        Returns
        -------
        LSRanker
            With the matching `preference`, and without `train_costs_` and `history_`.
        """
        check_is_fitted(self)
        unit_free = label_weights(weights, self.label_names_, "weights")
        unit_free = unit_free / unit_free.max()
        preference = on_raw_costs(unit_free, self._untrained_costs)
        fitted = {x: own for x, own in vars(self).items() if x in _SHARED_BY_ALL_WEIGHTS} | {
            "booster_": self._forest_at(unit_free).booster(),
            "preference_": preference,
            "_scored": unit_free > 0,
        }
        return LSRanker(
            preference=preference.tolist(), **shared_settings(self, self.label_names_)
        )._adopt(fitted)

    def predict_front(self, X: Table) -> np.ndarray:
        """Scores of shape (n_rows, n_models), a column for each row of `front_weights_`."""
        features = self._features(X)
        return np.column_stack(list(self._scores_at(self.front_weights_, features)))

    @documented
    def select(
        self,
        X: Table,
        y: Table,
        *,
        qid: Table = None,
        primary: Label,
        max_drop: PerLabel | None = None,
        min_gain: PerLabel | None = None,
        min_ndcg: PerLabel | None = None,
        at_least: PerLabel | None = None,
        at_most: PerLabel | None = None,
        confidence: float | None = 0.9,
        page_cap: Mapping[str, int] | None = None,
        reference_scores: Table = None,
        reference_model: References = None,
        sample_weight: Table = None,
        position: Table = None,
        user: Table = None,
        segment: Table = None,
    ) -> LSRanker:
        """The model that is best on `primary` among those that meet limits on held-out queries.

        Parameters
        ----------
        X, y, qid, reference_scores, reference_model, sample_weight, position, user, segment
            As in `fit`, for queries that took no part in it. Any that did are left out.
        primary : str or int
            The label whose measure is made best.
        {limits}
        page_cap : dict, optional
            In place of the front's own.

        Returns
        -------
        LSRanker
            As from `at`, with its `weights_`, and with `certificate_`, `feasible_` and
            `constraints_` as in `GuardrailRanker`. Where segments have their own trade-offs,
            `weights_` are those of the safest.

        Raises
        ------
        ValueError
            If no weights meet the limits, or if the front was fitted on most of these queries.
        """
        check_is_fitted(self)
        goal = Goal.read(
            self.label_names_, primary, confidence, max_drop=max_drop, min_gain=min_gain,
            min_ndcg=min_ndcg, at_least=at_least, at_most=at_most,
        )  # fmt: skip
        front = copy(self)
        models = loaded(reference_model)
        front.page_cap = self.page_cap if page_cap is None else page_cap
        data = front._held_out(
            X, y, qid, reference_scores=reference_scores, reference_model=models or None,
            sample_weight=sample_weight, position=position, user=user, segment=segment,
        )  # fmt: skip
        grid, evaluation = front._evaluated(data, goal)
        goal.check_reachable(evaluation.sample.axes)
        choice = certify(evaluation, goal)
        certificate = after(choice.certificate, earlier_certificate(models))
        announce(certificate, "raise", f"at({grid[choice.default].round(3).tolist()})")

        def trees_of(ranking: int) -> Sequence[Tree]:
            return self._forest_at(grid[ranking]).trees

        route = Route.of(data.segments, self._schema)
        trees = assembled(choice, trees_of, route, self._schema)
        ranker = front.at(grid[choice.default])
        fitted = ranker._fitted() | certified(certificate) | segment_attribute(data)
        fitted |= bias_attributes(data.labels)
        fitted["booster_"] = Forest.of(self.booster_).with_trees(trees).booster()
        return ranker._adopt(fitted | {"weights_": grid[choice.default]})

    def _evaluated(self, data: RankingData, goal: Goal) -> tuple[np.ndarray, Evaluation]:
        """The weights to choose among, and what they reach. They are the first rankings."""
        names = self.label_names_
        limited = np.isin(names, goal.limited) & np.not_equal(names, goal.primary)
        grid = self._candidates(np.isin(names, [goal.primary, *goal.limited]))
        origin = limited / limited.sum() if limited.any() else None
        if origin is not None and not (grid == origin).all(axis=1).any():
            grid = np.vstack([grid, origin])
        with threads(self.n_jobs):
            data, evaluation = evaluated(self, data, partial(self._scores_at, grid))
        route = Route.of(data.segments, self._schema)
        return grid, replace(
            evaluation,
            own_models=dict(zip(names, grid.argmax(axis=0).tolist(), strict=True)),
            origin=None if origin is None else int((grid == origin).all(axis=1).argmax()),
            routable=route.routable if route else [],
        )

    def _train(self, job: Job) -> Fitted:
        if job.initial is not None:
            single = phrase(python="LSRanker", command="--method ls")
            raise ValueError(
                f"A front cannot continue from {spelled('init_model')}, since every anchor needs "
                f"its own leaf values on every tree. {single} can continue one weighting."
            )
        lattice = self._anchor_lattice(len(job.label_names))
        job.objective.require_trainable()
        n_labels = lattice.n_labels
        fitted, leaf_values = grow_front(job, lattice)
        return fitted | {
            "anchors_": lattice.points,
            "front_weights_": Lattice.within(n_labels, _FRONT_POINTS[n_labels]).points,
            "_leaf_values": leaf_values,
            "_untrained_costs": job.objective.untrained_costs,
            "_scored": np.ones(n_labels, dtype=bool),
        }

    def _anchor_lattice(self, n_labels: int) -> Lattice:
        if n_labels > MAX_LABELS:
            raise ValueError(
                f"FrontRanker takes up to {MAX_LABELS} labels, but y has {n_labels}. "
                "ParetoSweep takes more."
            )
        count = AUTO_ANCHORS[n_labels] if self.n_anchors == "auto" else self.n_anchors
        if not (isinstance(count, Integral) and n_labels <= int(count) <= MAX_ANCHORS):
            raise ValueError(
                f"n_anchors must be 'auto' or an integer from {n_labels}, the number of labels, to "
                f"{MAX_ANCHORS}, got {self.n_anchors!r}."
            )
        return Lattice.within(n_labels, int(count))

    @property
    def _lattice(self) -> Lattice:
        return Lattice.within(len(self.label_names_), len(self.anchors_))

    def _forest_at(self, weights: np.ndarray) -> Forest:
        values = mixed(self._lattice.shares(weights), self._leaf_values)
        return with_all_leaf_values(Forest.of(self.booster_), values)

    def _candidates(self, named: np.ndarray) -> np.ndarray:
        """Fine steps among the labels in the mask `named`, and coarse ones among all."""
        count = int(named.sum())
        fine = Lattice.within(count, _SELECTION_POINTS[count]).points @ np.eye(len(named))[named]
        return np.vstack([fine, self.front_weights_[self.front_weights_[:, ~named].any(axis=1)]])

    def _scores_at(self, grid: np.ndarray, features: Features) -> Iterator[np.ndarray]:
        """The scores of each row of weights, for one pass through the trees."""
        with threads(self.n_jobs):
            scores = scores_under(Forest.of(self.booster_), self._leaf_values, features)
        lattice = self._lattice
        return (mixed(lattice.shares(weights), scores) for weights in grid)
