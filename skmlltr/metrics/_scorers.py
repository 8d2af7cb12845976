"""Greater-is-better scorers for scikit-learn's searches, for any library's ranker."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass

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
from skmlltr._measures.reading import Measures, Minimize, checked
from skmlltr._measures.scoring import Scoring
from skmlltr.estimators._seam import (
    BaseRanker,
    Settings,
    check_correctable,
    inner_ranker,
    measures_among,
    scored_labels,
)
from skmlltr.metrics._pareto import hypervolume, max_weighted_loss
from skmlltr.metrics._ranking import judged_data

_PREDICTION = "The estimator's prediction"
_OF_THE_RANKER = ("measure", "minimize", "missing_labels", "k", "gain", "qid_column")


@dataclass(kw_only=True)
class _Scorer(ABC):
    measure: OneOrPerLabel | None = None
    minimize: Minimize = None
    missing_labels: OneOrPerLabel | None = None
    k: int | None = None
    gain: OneOrPerLabel | None = None
    qid_column: str | None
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
        settings, y = self._settings(ranker), label_frame(y)
        fitted, names = getattr(ranker, "label_names_", []), list(y.columns)
        if fitted and (
            self._follows_ranker() or (len(names) == len(fitted) and are_unnamed(names))
        ):
            names = fitted
        scored = self._scored(names)
        # What the other labels hold must not stand in the way.
        y = y.assign(**{c: 0 for c, name in zip(y, names, strict=False) if name not in scored})
        every = list(dict.fromkeys([*fitted, *names]))
        choices = one_or_per_label(settings.missing_labels, every, "missing_labels", "raise")
        missing = [choices[every.index(name)] for name in names]
        ids, bias = query_ids(X, qid, settings.qid_column), self._bias(ranker, scored, position)
        data = judged_data(y, ids, sample_weight, missing, position, *bias, names)
        check_not_cut(ranker, X, ids)
        own = measures_among(settings, dict(zip(names, data.labels.grades, strict=True)))
        measures = checked(tuple(own[name] for name in names), data.labels)
        if ranker is None:
            X = _features_for(estimator, X, settings.qid_column)
        with threads(settings.n_jobs):
            return self._score(estimator, X, data, measures, settings)

    def _settings(self, ranker: BaseRanker | None) -> Settings:
        """The scorer's over the ranker's, by name, since y may have other labels than it had."""
        settings = copy.copy(ranker or Settings())  # another library's ranker gets our defaults
        if fitted := getattr(ranker, "label_names_", []):
            less = [name for name, own in measures_among(settings, {}).items() if own.sign < 0]
            settings.minimize, settings.at_most = less, None
        given = {name: getattr(self, name) for name in _OF_THE_RANKER}
        settings.set_params(**{name: value for name, value in given.items() if value is not None})
        for name in ("measure", "gain", "missing_labels"):
            if fitted and isinstance(value := getattr(settings, name), list | tuple | np.ndarray):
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

    def _scored(self, names: list[str]) -> list[str]:
        return names

    @abstractmethod
    def _score(
        self,
        estimator: BaseEstimator,
        X: Table,
        data: RankingData,
        measures: Measures,
        ranker: Settings,
    ) -> float: ...

    def _follows_ranker(self) -> bool:
        """Whether the ranker decides how the labels count, so that y must have its labels."""
        return False

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        for name in ("qid", "sample_weight", "position"):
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


def _scores(estimator: BaseEstimator, X: Table, data: RankingData) -> np.ndarray:
    return row_values(estimator.predict(X), data.labels.n_rows, _PREDICTION)


@dataclass(kw_only=True)
class _MeasureScorer(_Scorer):
    label: Label | None

    def _follows_ranker(self) -> bool:
        return self.label is None

    def _scored(self, names: list[str]) -> list[str]:
        if self.label is None:
            return names
        return [names[label_position(self.label, names, "The scorer")]]

    def _score(
        self,
        estimator: BaseEstimator,
        X: Table,
        data: RankingData,
        measures: Measures,
        ranker: Settings,
    ) -> float:
        scores, scoring = _scores(estimator, X, data), Scoring(data, measures)
        if self.label is None:
            among = (
                scored_labels(ranker)
                if isinstance(ranker, BaseRanker)
                else np.ones(len(measures), bool)
            )
            return scoring.overall(scores, among)
        label = label_position(self.label, data.labels.names, "The scorer")
        scoring.require_defined(np.arange(len(measures)) == label)
        return float(measures[label].sign * scoring(scores)[label])


@dataclass(kw_only=True)
class _MwlScorer(_Scorer):
    preference: str | PerLabel | None

    def _follows_ranker(self) -> bool:
        return self.preference is None

    def _score(
        self,
        estimator: BaseEstimator,
        X: Table,
        data: RankingData,
        measures: Measures,
        ranker: Settings,
    ) -> float:
        objective = Objective(data, measures, Loss(ranker.sigmoid, ranker.truncation_level))
        preference = self.preference
        if preference is None:
            preference = getattr(ranker, "preference_", "balanced")
        if is_balanced(preference):
            if not objective.untrained_costs.any():
                raise ValueError("MWL is undefined: every label is constant within every query.")
            preference = objective.on_raw_costs()
        costs = objective.evaluate(_scores(estimator, X, data))
        return -max_weighted_loss(costs, label_weights(preference, data.labels.names))


@dataclass(kw_only=True)
class _HviScorer(_Scorer):
    ref_point: OneOrPerLabel | None

    def _score(
        self,
        estimator: BaseEstimator,
        X: Table,
        data: RankingData,
        measures: Measures,
        ranker: Settings,
    ) -> float:
        scoring, labels = Scoring(data, measures), data.labels
        scoring.require_defined()
        front = [scoring(row_values(s, labels.n_rows, _PREDICTION)) for s in _front(estimator, X)]
        corner = 0 if self.ref_point is None else self.ref_point
        if not np.isscalar(corner):
            corner = numbers_per_label(corner, labels.names, "ref_point", default=0.0)
        return hypervolume(scoring.unit_free(np.array(front)), ref_point=corner, maximize=True)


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
    return _MeasureScorer(
        label=label, measure=measure, minimize=minimize, missing_labels=missing_labels,
        qid_column=qid_column, position_biased=position_biased, propensity=propensity,
    )  # fmt: skip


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
    return _MeasureScorer(
        label=label, measure="ndcg", minimize=(), k=k, gain=gain, qid_column=qid_column
    )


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
    return _MwlScorer(preference=preference, gain=gain, qid_column=qid_column)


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
    return _HviScorer(k=k, gain=gain, ref_point=ref_point, qid_column=qid_column)
