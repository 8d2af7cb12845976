"""Cross-validating a ranker over its trade-offs."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import ClassVar, Never, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted

from skmlltr._certify.goal import Goal
from skmlltr._data.per_label import Label, PerLabel, label_position
from skmlltr._data.query_column import find_query_ids
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table
from skmlltr._kernels.jit import threads
from skmlltr._measures.reading import checked
from skmlltr._measures.scoring import Scoring
from skmlltr._report.segments import Facets
from skmlltr._support.errors import InfeasibleError
from skmlltr.estimators._base import FIT_REQUESTS, SCORE_REQUESTS, BaseRanker, schema_of
from skmlltr.estimators._certified import earlier_certificate
from skmlltr.estimators._foreign import refuse_arguments
from skmlltr.estimators._references import References, loaded
from skmlltr.estimators._settings import measures, read_features, watched
from skmlltr.metrics._pareto import volume_and_error
from skmlltr.model_selection._split import Split
from skmlltr.model_selection._sweep.candidates import Candidate, list_candidates, minimized_by
from skmlltr.model_selection._sweep.checkpoint import Checkpoint, fingerprint
from skmlltr.model_selection._sweep.folds import SweepData
from skmlltr.model_selection._sweep.out_of_fold import held_out
from skmlltr.model_selection._sweep.page import notebook_frame
from skmlltr.model_selection._sweep.pipelines import taken_apart, transformed
from skmlltr.model_selection._sweep.reading import read_sweep_data
from skmlltr.model_selection._sweep.results import (
    aims,
    check_names,
    merits,
    reference_results,
    results_table,
    warn_of_fits,
)
from skmlltr.model_selection._sweep.runner import Runner

Grid = Mapping[str, Sequence[object]]
Results = dict[str, np.ndarray]


@dataclass(eq=False, repr=False)
class ParetoSweep(MetaEstimatorMixin, BaseEstimator):
    """Cross-validates a ranker at several trade-offs, and finds those on the Pareto front.

    Parameters
    ----------
    estimator : skmlltr ranker, or a Pipeline that ends in one
        Its measures, `page_cap` and `qid_column` are the sweep's. Its own preference or bounds are
        replaced; a constrained ranker without a `primary` gets the first label.
    trade_offs : "auto", int or list, default="auto"
        How many to generate between the single-label baselines of each training fold ("auto" is
        5 for two labels and 25 for more), or a list of preferences or bounds. The baselines are
        always candidates too, and come last.
    param_grid : dict or list of dicts, optional
        Further parameters, as in `GridSearchCV`. Each point is tried with every trade-off. A
        ranker without a preference or bounds is swept over this grid alone.
    cv : int, splitter or list of splits, default=5
        A count splits by query or `user`, and with `time` tests on later queries. A splitter gets
        the users, or else the query ids, as `groups`, and is refused if it cuts a query in two. No
        split trains on a copy of a query that it tests.
    refit : bool, label or callable, default=True
        True refits the candidates, and calls best the one with the largest product of held-out
        unit-free measures. A label chooses by its own, and a callable takes `cv_results_` and
        returns an index. False keeps no model.
    n_jobs : int, optional
        How many fits run at once, on threads unless `joblib.parallel_config` says otherwise.
        They divide the cores between them. By default it is one a core, up to four. Results do
        not depend on it.
    random_state : int or RandomState, optional
        Shuffles the queries where `cv` is a count, and seeds a ranker that has no seed.
    error_score : "raise" or float, default="raise"
        The measure to record for a fit that raises. Such a candidate is never on the front.
    verbose : int, default=0
        Above 0, shows a progress bar on standard error.

    Attributes
    ----------
    cv_results_ : dict of arrays
        A row a candidate; `pandas.DataFrame` takes it. The user guide lists the columns.
    reference_results_ : dict or None
        The columns of measures and costs for the first reference, on the same folds.
    pareto_indices_ : ndarray
        The feasible candidates that no other beats on every mean held-out measure.
    hypervolume_ : float
        Of the front's held-out unit-free measures, from the origin.
    hypervolume_error_ : float
        0 if `hypervolume_` is exact. With many labels it is an estimate, with this standard error.
    estimators_ : dict
        The front's refitted models, by index.
    best_index_ : int
    best_estimator_ : estimator
        Both are absent with `refit=False`.
    label_names_ : list of str
    measures_ : dict
        Each label's measure, such as "value@10".
    propensities_ : dict
        As in the rankers. They are learnt once, from all the data.
    n_splits_ : int
    """

    __metadata_request__fit: ClassVar = FIT_REQUESTS
    __metadata_request__score: ClassVar = SCORE_REQUESTS

    estimator: BaseEstimator
    _: KW_ONLY
    trade_offs: str | int | Sequence[PerLabel] = "auto"
    param_grid: Grid | Sequence[Grid] | None = None
    cv: int | BaseCrossValidator | Iterable[Split] = 5
    refit: bool | Label | Callable[[Results], int] = True
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None
    error_score: str | float = "raise"
    verbose: int = 0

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
        """Cross-validate every candidate, then refit.

        The arguments are those of a ranker's `fit`, with at least two labels. `reference_scores`
        are evaluated beside the candidates, and go to the rankers that can use them. Validation
        data takes the place of `cv`: the candidates are judged on it, and never trained on it.
        """
        refuse_arguments(unknown)
        return self._fit(
            X, y, qid, sample_weight=sample_weight, position=position, time=time, user=user,
            segment=segment, reference_scores=reference_scores, reference_model=reference_model,
            X_val=X_val, y_val=y_val, qid_val=qid_val, sample_weight_val=sample_weight_val,
            position_val=position_val, user_val=user_val, segment_val=segment_val,
            reference_scores_val=reference_scores_val,
        )  # fmt: skip

    def select(
        self,
        primary: Label,
        *,
        max_drop: PerLabel | None = None,
        min_gain: PerLabel | None = None,
        min_ndcg: PerLabel | None = None,
        at_least: PerLabel | None = None,
        at_most: PerLabel | None = None,
        confidence: float | None = 0.9,
    ) -> BaseEstimator:
        """The refitted model that is best on `primary` within limits on out-of-fold queries.

        Parameters
        ----------
        primary : str or int
            The label whose measure is made best.
        max_drop, min_gain, min_ndcg, at_least, at_most, confidence : optional
            As in `GuardrailRanker`. A limit by segment needs `segment` in `fit`. Without a
            reference, a label's drop or gain is measured from its own baseline.

        Returns
        -------
        estimator
            A copy of the model, with `certificate_`, `feasible_` and `constraints_` as in
            `GuardrailRanker`. Any verdict but "ship" also gives a warning.

        Raises
        ------
        ValueError
            If no candidate meets the limits. It names the nearest, and has its `certificate`.
        """
        self._check_refitted("select")
        goal = Goal.read(
            self.label_names_, primary, confidence, max_drop=max_drop, min_gain=min_gain,
            min_ndcg=min_ndcg, at_least=at_least, at_most=at_most,
        )  # fmt: skip
        return self._held_out.select(goal, self._models.__getitem__)

    def predict(self, X: Table) -> np.ndarray:
        """The scores of `best_estimator_`."""
        self._check_refitted("predict")
        return self.best_estimator_.predict(X)

    def predict_front(self, X: Table) -> np.ndarray:
        """Scores of shape (n_rows, n_models), the models in the order of `pareto_indices_`."""
        self._check_refitted("predict_front")
        features = {}
        columns = []
        for estimator in self.estimators_.values():
            transformers, ranker, _ = taken_apart(estimator)
            steps = [id(step) for _, step in transformers.steps] if transformers else []
            encoding = (*steps, ranker.qid_column, repr(ranker.categorical_features))
            if encoding not in features:
                features[encoding] = read_features(
                    ranker, transformed(transformers, X), schema_of(ranker)
                )
            columns.append(ranker.predict(features[encoding]))
        return np.column_stack(columns)

    def rank(self, X: Table, *, qid: Table = None) -> np.ndarray:
        """Each row's 1-based position within its query, under `best_estimator_`."""
        ranker, X, qid = self._for_best("rank", X, qid)
        return ranker.rank(X, qid=qid)

    def score(
        self,
        X: Table,
        y: Table,
        *,
        qid: Table = None,
        sample_weight: Table = None,
        position: Table = None,
    ) -> float:
        """The `score` of `best_estimator_`."""
        ranker, X, qid = self._for_best("score", X, qid)
        return ranker.score(X, y, qid=qid, sample_weight=sample_weight, position=position)

    @property
    def n_features_in_(self) -> int:
        return self.best_estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.best_estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator).input_tags
        tags.input_tags.allow_nan = inner.allow_nan
        tags.input_tags.sparse = inner.sparse
        tags.target_tags.required = True
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        """In a notebook, a sweep that has models to choose from shows its report."""
        bundle = super()._repr_mimebundle_(**options)
        if "text/html" in bundle and getattr(self, "_models", None):
            bundle["text/html"] = notebook_frame(self)
        return bundle

    def _fit(
        self,
        X: Table,
        y: Table,
        qid: Table = None,
        checkpoint: str | os.PathLike[str] | None = None,
        reference_model: References = None,
        facets: Facets | None = None,
        **columns: Table,
    ) -> Self:
        """`fit`, keeping each finished fit in the folder `checkpoint`, and resuming from it."""
        production = loaded(reference_model)
        given = columns | {"X": X, "y": y, "qid": qid}
        data = read_sweep_data(self.estimator, given, production or None)
        runner = self._runner(data, checkpoint)
        best_of = self._chooser(runner.scoring)
        runner.run(refits=best_of is not None, shows_progress=bool(self.verbose))
        table = results_table(runner, float(self.error_score) if runner.catch else np.nan)
        best = None if best_of is None else _checked_choice(best_of(table), table)
        refitted = [] if best is None else np.flatnonzero(table["feasible"]).tolist()
        models = {index: runner.estimator(index) for index in refitted}
        with threads(runner.most_threads):
            references = runner.data.reference_figures(self.estimator, runner.scoring)
        warn_of_fits(table)

        self._models = models
        earlier = earlier_certificate(production)
        self._held_out = held_out(runner, models, references, earlier, facets)
        self._references = [reference_results(runner, figures.values) for figures in references]
        self._aims = aims(runner)
        self._set_results(runner, table, best)
        return self

    def _runner(self, data: SweepData, checkpoint: str | os.PathLike[str] | None) -> Runner:
        """All that is settled before the first fit: the candidates, the splits and the measures."""
        names = data.checked.labels.names
        check_names(names)
        catch = isinstance(self.error_score, Real)
        if not catch and self.error_score != "raise":
            raise ValueError(f"error_score must be 'raise' or a number, got {self.error_score!r}.")
        has_reference = len(data.checked.references) > 0
        candidates = list_candidates(
            self.estimator, self.trade_offs, self.param_grid, names, has_reference
        )
        data = _examined(data, candidates, catch, certifies=self.refit is not False)
        splits = data.splits(self.cv, self.random_state)
        data = data.measured_on(splits)
        transformers, ranker, _ = taken_apart(self.estimator)
        scoring = _scoring(ranker, candidates, data.checked)
        data.check_splits(splits, scoring)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        store = None
        if checkpoint is not None:
            if transformers is not None:
                raise TypeError("A checkpoint holds no pickle, so it cannot keep transformers.")
            mark = fingerprint(data, splits, repr(self.random_state), *map(_identity, candidates))
            store = Checkpoint(checkpoint, mark, seed)
            seed = store.seed
        return Runner(
            data=data, splits=splits, candidates=candidates, scoring=scoring, seed=seed,
            most_threads=ranker.n_jobs, n_jobs=self.n_jobs, catch=catch, checkpoint=store,
        )  # fmt: skip

    def _set_results(self, runner: Runner, table: Results, best: int | None) -> None:
        labels = runner.data.checked.labels
        front = np.flatnonzero(table["is_pareto"])
        points = merits(table, runner.scoring)[front]
        self.cv_results_ = table
        self.reference_results_ = next(iter(self._references), None)
        self.pareto_indices_ = front
        self.hypervolume_, self.hypervolume_error_ = volume_and_error(points, 0, maximize=True)
        self.estimators_ = {index: self._models[index] for index in front.tolist() if self._models}
        self.label_names_ = list(labels.names)
        self.measures_ = dict(zip(labels.names, map(str, runner.scoring.measures), strict=False))
        self.propensities_ = {labels.names[at]: x.chances for at, x in labels.propensities.items()}
        self.n_splits_ = len(runner.splits)
        for name in ("best_index_", "best_estimator_"):
            self.__dict__.pop(name, None)
        if best is not None:
            self.best_index_ = best
            self.best_estimator_ = self._models[best]

    def _chooser(self, scoring: Scoring) -> Callable[[Results], int] | None:
        if callable(self.refit):
            return self.refit
        if isinstance(self.refit, bool | np.bool_):
            if not self.refit:
                return None
            labels = list(range(len(scoring.names)))
        else:
            labels = [label_position(self.refit, scoring.names, "refit")]

        def best_of(table: Results) -> int:
            merit = merits(table, scoring)[:, labels].prod(axis=1)
            return int(np.where(table["is_pareto"], merit, -1).argmax())

        return best_of

    def _check_refitted(self, method: str) -> None:
        check_is_fitted(self)
        if not self._models:
            raise AttributeError(f"{method} needs the refitted models, but refit was False.")

    def _for_best(self, method: str, X: Table, qid: Table) -> tuple[BaseRanker, Table, Table]:
        """The best ranker and its input. The ids are read first: a transformer may drop them."""
        self._check_refitted(method)
        transformers, ranker, _ = taken_apart(self.best_estimator_)
        qid = find_query_ids(X, qid, ranker.qid_column)
        return ranker, transformed(transformers, X, qid=qid), qid


def _examined(
    data: SweepData, candidates: Sequence[Candidate], catch: bool, certifies: bool
) -> SweepData:
    """Behind the first candidate's transformers. If errors are caught, the first that work."""
    *earlier, last = {each.encoding: each.estimator for each in candidates}.values()
    for estimator in earlier:
        with suppress(Exception) if catch else nullcontext():
            return data.examined(estimator, certifies)
    return data.examined(last, certifies)


def _scoring(ranker: BaseRanker, candidates: Sequence[Candidate], data: RankingData) -> Scoring:
    """By the ranker's measures. A label that any candidate minimises is minimised for all."""
    less = minimized_by([ranker, *(each.template for each in candidates)], data.labels)
    judge = clone(ranker).set_params(minimize=less)
    with threads(ranker.n_jobs):
        own = checked(measures(judge, data.labels), data.labels)
        return Scoring(data, watched(own, judge, data.labels.names))


def _identity(candidate: Candidate) -> str:
    """All that decides a candidate's fits, as text that is the same in every process."""
    deciding = candidate.template.get_params() | {"n_jobs": None, "verbose": 0}
    return repr((type(candidate.template), deciding, candidate.own, candidate.position))


def _checked_choice(index: object, table: Results) -> int:
    if not isinstance(index, int | np.integer) or not 0 <= index < len(table["params"]):
        raise ValueError(f"refit must return the index of a candidate, got {index!r}.")
    if not table["feasible"][index]:
        cause = table["error"][index] or table["warning"][index]
        raise InfeasibleError(f"refit chose candidate {index}, which is not feasible: {cause}")
    return int(index)
