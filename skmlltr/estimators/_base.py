"""What every ranker does: read its input, predict, score and save."""

import os
from abc import ABCMeta, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Never, Self, cast

import numpy as np
from lightgbm import Booster
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skmlltr._data.cut_queries import TrainingQueries, check_not_cut
from skmlltr._data.features import Features, Schema
from skmlltr._data.fitted_queries import fitted_queries
from skmlltr._data.page_cap import PageCap
from skmlltr._data.queries import Queries
from skmlltr._data.query_column import query_ids
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table
from skmlltr._goals.criterion import Criterion
from skmlltr._kernels.jit import thread_count, threads
from skmlltr._lightgbm.features import named
from skmlltr._measures.reading import checked
from skmlltr._measures.scoring import Scoring
from skmlltr._support.wording import spelled
from skmlltr._training.job import Job
from skmlltr._training.rules import Rule
from skmlltr._training.train import train
from skmlltr._training.tuning import tuned
from skmlltr.estimators import _settings
from skmlltr.estimators._certified import certified, earlier_certificate, segment_attribute
from skmlltr.estimators._foreign import refuse_arguments
from skmlltr.estimators._initial import Model, continued
from skmlltr.estimators._positions import (
    bias_attributes,
    examined,
    stated_bias,
)
from skmlltr.estimators._reading import (
    read_data,
    read_held_out,
    read_validation,
    with_segment_as_category,
)
from skmlltr.estimators._references import Reference, References, loaded, trees_to_build_on
from skmlltr.estimators._state import ATTRIBUTES, Fitted
from skmlltr.estimators._storage import save_ranker

# With metadata routing on, users need not call set_fit_request or set_score_request.
SCORE_REQUESTS = dict.fromkeys(("qid", "sample_weight", "position"), True)
_COLUMNS = (*SCORE_REQUESTS, "user", "segment", "reference_scores")
_VALIDATION = [f"{name}_val" for name in ("X", "y", *_COLUMNS)]
FIT_REQUESTS = dict.fromkeys((*_COLUMNS, *_VALIDATION, "time", "reference_model"), True)


@dataclass(kw_only=True, eq=False, repr=False)
class BaseRanker(_settings.Settings, metaclass=ABCMeta):
    """Checks all input once, then hands a `Job` to `_train`."""

    _takes_reference: ClassVar[bool] = False

    __metadata_request__fit: ClassVar = FIT_REQUESTS | {"init_model": True}
    __metadata_request__score: ClassVar = SCORE_REQUESTS

    @abstractmethod
    def _train(self, job: Job) -> Fitted:
        """Name a criterion and a rule, and pass them to `_trained`."""

    def fit(
        self,
        X: Table,
        y: Table,
        *,
        qid: Table = None,
        sample_weight: Table = None,
        position: Table = None,
        time: Table = None,
        user: Table = None,
        segment: Table = None,
        reference_scores: Table = None,
        reference_model: References = None,
        init_model: Model | None = None,
        X_val: Table = None,
        y_val: Table = None,
        qid_val: Table = None,
        sample_weight_val: Table = None,
        position_val: Table = None,
        user_val: Table = None,
        segment_val: Table = None,
        reference_scores_val: Table = None,
        **unknown: Never,
    ) -> Self:
        """Train one model on all labels.

        Parameters
        ----------
        X : array, sparse matrix or table of shape (n_rows, n_features)
            NumPy, SciPy, pandas, polars or Arrow. Rows may come in any order.
        y : array or table of shape (n_rows, n_labels) or (n_rows,)
            The labels. Larger is better, except for those in `minimize`.
        qid : array-like of shape (n_rows,), optional
            Each row's query id. Without it, the ids are the column `qid_column` of X.
        sample_weight : array-like of shape (n_rows,) or (n_rows, n_labels), optional
            A query weighs the mean of its rows. Within it a heavier row counts for more, and a
            row of weight 0 is unknown. Only ratios of weights matter.
        position : array-like of shape (n_rows,), optional
            The place, from 1, at which each row was shown; missing if it was not shown.
        time : array-like of shape (n_rows,), optional
            Numbers or dates. The queries that are held out are then the latest.
        user : array-like of shape (n_rows,), optional
            Who asked each query, or any other group whose queries are not independent. A random
            hold-out keeps a user whole, and every interval counts a user once.
        segment : str or array-like of shape (n_rows,), optional
            Each query's segment, such as a country, for a guardrail's limits by segment. If it is
            the name of a column of X, each segment can get its own trade-off.
        reference_scores : array-like of shape (n_rows,) or (n_rows, n_references), optional
            The scores of the model in production, for the rankers that measure from one. Only
            their order within a query matters. A limit holds against each column.
        reference_model : model or dict of models, optional
            Production as a model, in place of its scores: a skmlltr or LightGBM model or its file,
            or any object with `predict`. It may read only some of the columns of X.
        init_model : skmlltr ranker, LightGBM estimator or Booster, or a model's file, optional
            A model to add `n_estimators` trees to. It is not modified.
        X_val, y_val, qid_val, sample_weight_val, position_val, user_val, segment_val : optional
            Validation data, in the same forms. A `segment` that names a column serves both.
        reference_scores_val : optional
            The references' scores on the validation rows.

        Returns
        -------
        self
        """
        refuse_arguments(unknown)
        _settings.check_settings(self)
        if not self._takes_reference and not (
            reference_scores is reference_scores_val is reference_model is None
        ):
            raise ValueError(
                f"{type(self).__name__} cannot use {spelled('reference_scores')} or "
                f"{spelled('reference_model')}. "
                "WCRanker, WCMGDARanker, ECALRanker, ECDBGDRanker and GuardrailRanker can."
            )
        models = loaded(reference_model)
        training = {
            "X": X, "y": y, "qid": qid, "sample_weight": sample_weight, "position": position,
            "user": user, "segment": segment, "reference_scores": reference_scores, "time": time,
        }  # fmt: skip
        held_out = {
            "X": X_val, "y": y_val, "qid": qid_val, "sample_weight": sample_weight_val,
            "position": position_val, "user": user_val, "segment": segment_val,
            "reference_scores": reference_scores_val,
        }  # fmt: skip
        if isinstance(X, RankingData):  # from a sweep, which has checked it
            data = X
            initial = None
            production = None
            training_queries = None
        else:
            data, initial, production = self._read_training(training, models, init_model)
            training_queries = TrainingQueries.of(X, query_ids(X, qid, self.qid_column))
        measures = checked(_settings.measures(self, data.labels), data.labels)
        fitted = bias_attributes(data.labels) | segment_attribute(data)
        fitted |= {
            "_schema": data.features.schema,
            "_had_users": data.users is not None,
            "label_names_": list(data.labels.names),
            "measures_": dict(zip(data.labels.names, map(str, measures), strict=True)),
        }
        validation = None
        if any(part is not None for part in held_out.values()):
            held_out["reference_model"] = models or None
            validation = read_validation(self, fitted, measures, training, held_out)

        chosen_on = validation if self._certifies or self.early_stopping_rounds else None
        base = init_model or (next(iter(models.values()), None) if self._certifies else None)
        inherited = getattr(base, "_fitted_queries", None)
        fitted["_fitted_queries"] = fitted_queries(data, chosen_on, inherited)
        with threads(self.n_jobs):
            job = _settings.job(self, data, validation, initial)
            del data  # the job may have only a part, with its own copy of the labels
            job = replace(job, production=production, earlier=earlier_certificate(models))
            return self._adopt(fitted | self._train(job), training_queries)

    def predict(self, X: Table, *, pred_contrib: bool = False) -> np.ndarray:
        """One score a row, in the order of X. Within a query, higher scores rank first.

        With `pred_contrib`, as in LightGBM, a row has each feature's SHAP value and then the
        expected score.
        """
        matrix = self._features(X).matrix
        n_threads = thread_count(self.n_jobs)
        if pred_contrib and not matrix.shape[0]:  # LightGBM would divide by zero
            return np.empty((0, matrix.shape[1] + 1))
        return cast(
            np.ndarray,
            self.booster_.predict(matrix, pred_contrib=pred_contrib, num_threads=n_threads),
        )

    def rank(self, X: Table, *, qid: Table = None) -> np.ndarray:
        """Each row's 1-based position within its query. Tied rows keep their order.

        Under `page_cap`, rows that would exceed a cap move down to just below the top k.
        """
        scores = self.predict(X)
        queries = Queries.read(query_ids(X, qid, self.qid_column), len(scores))
        page_cap = PageCap.read(self.page_cap, X, self.k)
        return page_cap.served(queries, scores)[0] if page_cap else queries.positions(scores)

    def score(
        self,
        X: Table,
        y: Table,
        *,
        qid: Table = None,
        sample_weight: Table = None,
        position: Table = None,
    ) -> float:
        """The mean measure of the labels trained on, each free of units: from 0 to 1.

        For a constrained ranker it is the primary label's, less 1 if the fit was infeasible, so
        that a search never prefers such a fit.
        """
        data = self._held_out(X, y, qid, sample_weight=sample_weight, position=position)
        check_not_cut(self, X, query_ids(X, qid, self.qid_column))
        with threads(self.n_jobs):
            scoring = Scoring(data, checked(_settings.fitted_measures(self), data.labels))
            merit = scoring.overall(self.predict(data.features), self._scored)
        return merit - (not getattr(self, "feasible_", True))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted ranker to one file, without pickle. `skmlltr.load` reads it."""
        check_is_fitted(self)
        save_ranker(self, path)

    @property
    def feature_importances_(self) -> np.ndarray:
        check_is_fitted(self)
        gains = self.booster_.feature_importance("gain")
        return gains / (gains.sum() or 1)

    def __setattr__(self, name: str, value: Any) -> None:
        """A certificate is of the pages that `rank` served, so it ends when those change."""
        certificate = vars(self).get("certificate_")
        if certificate and (name == "page_cap" or (name == "k" and self.page_cap)):
            is_changed = (value or None) != (getattr(self, name) or None)
            if is_changed and certificate.n_queries:
                self.__dict__.update(certified(certificate.withdrawn(name)))
        super().__setattr__(name, value)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags

    def _trained(self, job: Job, criterion: Criterion, rule: Rule) -> Fitted:
        job = tuned(job, criterion.trained)
        return train(job, criterion, rule, getattr(self, "smoothing", 0.0)).fitted

    def _features(self, X: Table) -> Features:
        if not hasattr(self, "_schema"):  # the full check would slow a small predict by a tenth
            check_is_fitted(self)
        return _settings.read_features(self, X, self._schema)

    def _read_training(
        self, given: dict[str, Table], models: dict[str, Reference], init_model: Model | None
    ) -> tuple[RankingData, Booster | None, Booster | None]:
        """The data, any model to continue, and any trees of production to build on."""
        X = with_segment_as_category(given["X"], given["segment"])
        features = _settings.learn_features(self, X)
        schema = features.schema
        initial = None
        production = None
        if init_model is not None:
            initial, schema = continued(init_model, schema, "init_model")
        elif models and self._certifies:
            production, schema = trees_to_build_on(next(iter(models.values())), schema)
        if schema != features.schema:
            features = _settings.read_features(self, X, schema)
        given = given | {"X": X, "reference_model": models or None} | stated_bias(self)
        data = read_data(self, features=features, **given)
        return examined(self, data, self._certifies), initial, production

    def _held_out(self, X: Table, y: Table, qid: Table, **columns: Table) -> RankingData:
        """Further data for a fitted ranker. `columns` are as in `fit`."""
        check_is_fitted(self)
        return read_held_out(self, vars(self), X=X, y=y, qid=qid, **columns)

    def _fitted(self) -> Fitted:
        """Also any attribute that a subclass has added, by scikit-learn's convention."""
        return {
            name: value
            for name, value in vars(self).items()
            if name in ATTRIBUTES.values() or (name.endswith("_") and not name.startswith("_"))
        }

    def _adopt(self, fitted: Fitted, training_queries: TrainingQueries | None = None) -> Self:
        """Replace the fitted state in one step, so that a failed fit leaves the last one whole."""
        for name in self._fitted():
            delattr(self, name)
        for name, value in fitted.items():
            setattr(self, name, value)
        self._training_queries = training_queries
        schema: Schema = self._schema
        self.n_features_in_ = schema.n_features
        if schema.names is not None:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        self.booster_: Booster = named(self.booster_, schema)
        return self


def inner_ranker(estimator: object) -> BaseRanker | None:
    """The ranker inside any pipelines, searches and sweeps."""
    while not isinstance(estimator, BaseRanker | None):
        if isinstance(estimator, Pipeline):
            estimator = estimator[-1]
        else:
            estimator = getattr(estimator, "best_estimator_", getattr(estimator, "estimator", None))
    return estimator


def schema_of(ranker: BaseRanker) -> Schema:
    check_is_fitted(ranker)
    return ranker._schema
