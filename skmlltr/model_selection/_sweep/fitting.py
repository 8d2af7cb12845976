"""One fit of a sweep, and what is measured of it."""

import time
from dataclasses import dataclass, field, replace

import numpy as np

from skmlltr._data.fitted_queries import fitted_queries
from skmlltr._data.ranking_data import RankingData
from skmlltr._goals.ray import Ray
from skmlltr._kernels.jit import threads
from skmlltr._lightgbm.scores import scores_of
from skmlltr._measures.reading import Measures
from skmlltr._measures.scoring import Figures, Scoring
from skmlltr._support.errors import collected_warnings
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._constrained import ConstrainedRanker
from skmlltr.estimators._preference import RayRanker
from skmlltr.estimators._settings import objective, training_part
from skmlltr.model_selection._sweep.folds import Fold

Arrays = dict[str, np.ndarray]


@dataclass(eq=False)
class Outcome:
    """A fit's figures. A failed one has only `error`; one that is kept has its `model`."""

    figures: Arrays = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    model: BaseRanker | None = None
    error: str | None = None

    @property
    def held_out(self) -> Figures:
        """Of the test queries."""
        found = self.figures
        confounded = found.get("held_out_confounded")
        return Figures(found["held_out_values"], found["held_out_shifted"], confounded)


def failure(error: Exception) -> Outcome:
    return Outcome(error=f"{type(error).__name__}: {error}")


def run_fit(
    ranker: BaseRanker, fold: Fold, watched: Measures, n_threads: int, catch: bool
) -> Outcome:
    settings = {"n_jobs": ranker.n_jobs, "verbose": ranker.verbose}
    try:
        with collected_warnings() as messages, threads(n_threads):
            figures = _fit(ranker.set_params(n_jobs=n_threads, verbose=0), fold, watched)
    except Exception as error:
        if not catch:
            raise
        return failure(error)
    if not fold.final:
        return Outcome(figures, messages)
    ranker._fitted_queries = fitted_queries(fold.train, fold.test)
    return Outcome(figures, messages, ranker.set_params(**settings))


def _fit(ranker: BaseRanker, fold: Fold, watched: Measures) -> Arrays:
    trained_on = training_part(ranker, fold.train)
    start = time.perf_counter()
    ranker.fit(fold.train if fold.fits_see_references else _without_references(fold.train), None)
    figures = {
        "fit_time": np.array(time.perf_counter() - start),
        "train_cost": ranker.train_costs_,
        "feasible": np.array(getattr(ranker, "feasible_", True)),
        "n_fallbacks": np.array(ranker.n_fallbacks_),
    }
    if isinstance(ranker, ConstrainedRanker):
        asked = {name: limit["asked"] for name, limit in ranker.constraints_.items()}
        figures["bounds"] = np.array([asked.get(name, np.nan) for name in ranker.label_names_])
    reference = objective(ranker, trained_on).reference_costs
    if reference is not None:
        figures["reference_train_cost"] = reference
    ray = _ray_of(ranker, reference if fold.fits_see_references else None)
    if ray is not None:
        level = ray.weighted(ranker.train_costs_).mean()
        nearest = ray.origin + level / np.where(ray.preference > 0, ray.preference, np.nan)
        figures["ray"] = np.array([ray.origin, nearest])
        if isinstance(ranker, RayRanker):
            figures["ray_error"] = np.array(ray.error(ranker.train_costs_))
    if fold.test is None or not fold.final:  # to compare a refitted model with the folds' models
        scores = scores_of(ranker.booster_, fold.train.features)
        measured = Scoring(fold.train, watched).per_query(scores)
        figures["trained_on"] = measured.astype(np.float32)
    return figures if fold.test is None else figures | _test_figures(ranker, fold, watched)


def _without_references(data: RankingData) -> RankingData:
    return data.derived("no references", lambda: replace(data, references=data.references[:0]))


def _test_figures(ranker: BaseRanker, fold: Fold, watched: Measures) -> Arrays:
    test = fold.test
    assert test is not None
    scores = scores_of(ranker.booster_, test.features)
    costs = objective(ranker, test)
    held_out = Scoring(test, watched).figures(scores)._asdict()
    figures = {f"held_out_{part}": own for part, own in held_out.items() if own is not None}
    figures["test_cost"] = costs.evaluate(scores)
    if costs.reference_costs is not None:
        figures["reference_test_cost"] = costs.reference_costs
    ray = _ray_of(ranker, costs.reference_costs if fold.fits_see_references else None)
    if ray is not None:
        figures["test_mwl"] = ray.weighted(figures["test_cost"]).max()
    return figures


def _ray_of(ranker: BaseRanker, reference_costs: np.ndarray | None) -> Ray | None:
    """That of a fitted ranker's preference, if it has one."""
    preference = getattr(ranker, "preference_", None)
    if preference is None:
        return None
    if reference_costs is None or not ranker._takes_reference:
        return Ray(preference, np.zeros_like(preference))
    return Ray(preference, reference_costs)
