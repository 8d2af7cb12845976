"""Greater-is-better scorers for scikit-learn's searches, for any library's ranker."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from skmlltr._data.cut_queries import check_not_cut
from skmlltr._data.labels import are_unnamed, label_frame
from skmlltr._data.per_label import (
    Label,
    OneOrPerLabel,
    PerLabel,
    is_balanced,
    label_position,
    label_weights,
    numbers_per_label,
    one_or_per_label,
    per_label,
)
from skmlltr._data.positions import Biased
from skmlltr._data.query_column import query_column, query_ids
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table, as_frame, is_arrow, row_values
from skmlltr._kernels.jit import threads
from skmlltr._measures.objective import Loss, Objective
from skmlltr._measures.reading import Measures, Minimize
from skmlltr._measures.scoring import Scoring
from skmlltr.estimators._base import SCORE_REQUESTS, BaseRanker, inner_ranker
from skmlltr.estimators._positions import check_correctable
from skmlltr.estimators._settings import Settings, held_out_measures, measures_among
from skmlltr.metrics._pareto import hypervolume, max_weighted_loss
from skmlltr.metrics._ranking import judged_data

_PREDICTION = "The estimator's prediction"


@dataclass(frozen=True)
class _Fold:
    """A fitted estimator, and the checked data to score it on."""

    estimator: BaseEstimator
    X: Table
    data: RankingData
    measures: Measures
    settings: Settings

    def scores(self) -> np.ndarray:
        return row_values(self.estimator.predict(self.X), self.data.labels.n_rows, _PREDICTION)


@dataclass
class _Scorer:
    score: Callable[[_Fold], float]
    overrides: Mapping[str, object]  # of the ranker's settings, except where they are None
    needs_fitted_labels: bool = False  # because the ranker decides how much each one counts
    only_label: Label | None = None
    position_biased: Biased = None
    propensity: PerLabel | None = None

    def __call__(
        self,
        estimator: BaseEstimator,
        X: Table,
        y: Table,
        *,
        qid: Table = None,
        sample_weight: Table = None,
        position: Table = None,
    ) -> float:
        ranker = inner_ranker(estimator)
        settings = self._settings(ranker)
        y = label_frame(y)
        names = list(y.columns)
        fitted = getattr(ranker, "label_names_", [])
        lends_names = len(names) == len(fitted) and are_unnamed(names)
        if fitted and (self.needs_fitted_labels or lends_names):
            names = fitted
        scored = names
        if self.only_label is not None:
            at = label_position(self.only_label, names, "The scorer")
            scored = [names[at]]
            y = y.assign(**dict.fromkeys(y.columns.delete(at), 0))  # they may hold anything
        every = list(dict.fromkeys([*fitted, *names]))
        choices = one_or_per_label(settings.missing_labels, every, "missing_labels", "raise")
        missing = [choices[every.index(name)] for name in names]
        ids = query_ids(X, qid, settings.qid_column)
        bias = self._bias(ranker, scored, position)
        data = judged_data(y, ids, sample_weight, missing, position, *bias, names)
        check_not_cut(ranker, X, ids)
        measures = held_out_measures(settings, data.labels)
        if ranker is None:
            X = _features_for(estimator, X, settings.qid_column)
        with threads(settings.n_jobs):
            return self.score(_Fold(estimator, X, data, measures, settings))

    def _settings(self, ranker: BaseRanker | None) -> Settings:
        """The ranker's, with the overrides. Lists become dicts, since y may have other labels."""
        settings = copy.copy(ranker or Settings())  # another library's ranker gets our defaults
        fitted = getattr(ranker, "label_names_", [])
        if fitted:
            measures = measures_among(settings, {})
            settings.minimize = [name for name, own in measures.items() if own.sign < 0]
            settings.at_most = None
        settings.set_params(
            **{n: value for n, value in self.overrides.items() if value is not None}
        )
        for name in ("measure", "gain", "missing_labels"):
            value = getattr(settings, name)
            if fitted and isinstance(value, list | tuple | np.ndarray):
                values = per_label(value, fitted, name, None)
                setattr(settings, name, dict(zip(fitted, values, strict=True)))
        return settings

    def _bias(
        self, ranker: BaseRanker | None, scored: list[str], position: Table
    ) -> tuple[Biased, Table]:
        """The scorer's own, or else the ranker's for the labels that are scored."""
        if self.propensity is not None:
            return self.position_biased, self.propensity
        if position is not None and ranker is None:
            raise ValueError("To score another library's ranker with position, give propensity=.")
        learnt = getattr(ranker, "propensities_", {})
        check_correctable(ranker or Settings(), bool(learnt), position)
        known = {name: learnt[name] for name in scored if name in learnt}
        return list(known) if self.position_biased is None else self.position_biased, known or None

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        for name in SCORE_REQUESTS:
            request.score.add_request(param=name, alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """What scikit-learn's searches ask of a scorer when routing is off."""
        return True


def _features_for(estimator: BaseEstimator, X: Table, qid_column: str) -> Table:
    """X without its query column, unless another library's ranker was fitted with it."""
    frame = as_frame(X)
    column = None if frame is None else query_column(frame.columns, qid_column)
    if column is None or getattr(estimator, "n_features_in_", None) == np.shape(X)[1]:
        return X
    return X.drop_columns(column) if is_arrow(X) else nw.from_native(X).drop(column).to_native()


def _measure(fold: _Fold, label: Label | None) -> float:
    scoring = Scoring(fold.data, fold.measures)
    positions = np.arange(len(fold.measures))
    if label is None:
        among = np.ones(len(positions), bool)
        if isinstance(fold.settings, BaseRanker):
            among = fold.settings._scored
        return scoring.overall(fold.scores(), among)
    at = label_position(label, fold.data.labels.names, "The scorer")
    scoring.require_defined(positions == at)
    return float(fold.measures[at].sign * scoring(fold.scores())[at])


def _minus_mwl(fold: _Fold, preference: str | PerLabel | None) -> float:
    loss = Loss(fold.settings.sigmoid, fold.settings.truncation_level)
    objective = Objective(fold.data, fold.measures, loss)
    if preference is None:
        preference = getattr(fold.settings, "preference_", "balanced")
    if is_balanced(preference):
        if not objective.untrained_costs.any():
            raise ValueError("MWL is undefined: every label is constant within every query.")
        preference = objective.on_raw_costs()
    costs = objective.evaluate(fold.scores())
    return -max_weighted_loss(costs, label_weights(preference, fold.data.labels.names))


def _hvi(fold: _Fold, ref_point: OneOrPerLabel) -> float:
    labels = fold.data.labels
    scoring = Scoring(fold.data, fold.measures)
    scoring.require_defined()
    models = _front(fold.estimator, fold.X)
    points = np.array([scoring(row_values(one, labels.n_rows, _PREDICTION)) for one in models])
    if not np.isscalar(ref_point):
        ref_point = numbers_per_label(ref_point, labels.names, "ref_point", default=0.0)
    return hypervolume(scoring.unit_free(points), ref_point=ref_point, maximize=True)


def _front(estimator: BaseEstimator, X: Table) -> Table:
    """Each model's scores. Pipelines and searches do not pass `predict_front` on."""
    if hasattr(estimator, "predict_front"):
        return estimator.predict_front(X).T
    if isinstance(estimator, Pipeline):
        return _front(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    if hasattr(estimator, "best_estimator_"):
        return _front(estimator.best_estimator_, X)
    return [estimator.predict(X)]


def make_ranking_scorer(
    label: Label | None = None,
    *,
    measure: OneOrPerLabel | None = None,
    minimize: Minimize = None,
    missing_labels: OneOrPerLabel | None = None,
    qid_column: str | None = None,
    position_biased: Biased = None,
    propensity: PerLabel | None = None,
) -> _Scorer:
    """A scorer of the labels' measures. It takes `qid` from metadata routing or from X.

    Parameters
    ----------
    label : str or int, optional
        One label, scored in its own units and negated if it is minimised. By default, the mean
        unit-free measure of the labels that the ranker's `score` uses.
    measure, minimize, missing_labels, qid_column : optional
        By default the ranker's own, or the rankers' defaults for another library's.
    position_biased, propensity : optional
        As in `ranking_score`, for a `position` that is routed here. By default the ranker's.
    """
    overrides = {"measure": measure, "minimize": minimize, "missing_labels": missing_labels}
    overrides["qid_column"] = qid_column
    score = partial(_measure, label=label)
    return _Scorer(score, overrides, label is None, label, position_biased, propensity)


def make_ndcg_scorer(
    label: Label | None = None,
    *,
    k: int | None = None,
    gain: OneOrPerLabel | None = None,
    qid_column: str | None = None,
) -> _Scorer:
    """A scorer of NDCG@k. It takes `qid` from metadata routing or from the column of X.

    Parameters
    ----------
    label : str or int, optional
        By default, the mean over the labels that the ranker's `score` uses, or over all labels
        for another library's ranker.
    k, gain, qid_column : optional
        By default the ranker's own, or 10, "linear" and "qid" for another library's.
    """
    overrides = {"measure": "ndcg", "minimize": (), "k": k, "gain": gain, "qid_column": qid_column}
    return _Scorer(partial(_measure, label=label), overrides, label is None, only_label=label)


def make_mwl_scorer(
    preference: str | PerLabel | None = None,
    *,
    gain: OneOrPerLabel | None = None,
    qid_column: str | None = None,
) -> _Scorer:
    """A scorer of minus the maximum weighted loss.

    Parameters
    ----------
    preference : "balanced", dict or sequence, optional
        By default the ranker's `preference_`, or "balanced" on the scored data if it has none.
    gain, qid_column : optional
        As in `make_ndcg_scorer`.
    """
    overrides = {"gain": gain, "qid_column": qid_column}
    return _Scorer(partial(_minus_mwl, preference=preference), overrides, preference is None)


def make_hvi_scorer(
    *,
    k: int | None = None,
    gain: OneOrPerLabel | None = None,
    ref_point: OneOrPerLabel | None = None,
    qid_column: str | None = None,
) -> _Scorer:
    """A scorer of the hypervolume of unit-free measures: of a whole front, if there is one.

    Parameters
    ----------
    ref_point : float, dict or sequence, optional
        The unit-free measures that the volume is measured from; by default the origin.
    k, gain, qid_column : optional
        As in `make_ndcg_scorer`.
    """
    score = partial(_hvi, ref_point=0 if ref_point is None else ref_point)
    return _Scorer(score, {"k": k, "gain": gain, "qid_column": qid_column})
