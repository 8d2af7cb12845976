"""From a sweep's fits to what `select` judges."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from skmlltr._candidates.family import Route
from skmlltr._certify.certificate import Certificate
from skmlltr._certify.evaluation import Evaluation, Evaluator
from skmlltr._data.segments import Segments
from skmlltr._measures.scoring import Figures
from skmlltr._report.segments import EVERY, Facets
from skmlltr.estimators import FrontRanker, GuardrailRanker
from skmlltr.estimators._base import schema_of
from skmlltr.model_selection._sweep.evaluation import evaluation_of
from skmlltr.model_selection._sweep.folds import tested_by
from skmlltr.model_selection._sweep.held_out import HeldOut
from skmlltr.model_selection._sweep.refitting import with_refit_errors
from skmlltr.model_selection._sweep.runner import Runner


def held_out(
    runner: Runner,
    refitted: Mapping[int, BaseEstimator],
    references: Sequence[Figures],
    earlier: Certificate | None,
    facets: Facets | None,
) -> HeldOut:
    """`facets` describe the validation queries if there are any, and otherwise all."""
    data = runner.data.checked
    scoring = runner.scoring
    indices = list(refitted)
    tested = tested_by(runner.splits)
    users = None if data.users is None else data.users[tested]
    queries = (scoring.weights[tested], scoring.ranges[tested], data.fingerprints[tested], users)
    models = [_out_of_fold(runner, index) for index in indices]
    references = [_of_queries(figures, tested) for figures in references]
    baselines = [runner.candidates[index].baseline for index in indices]
    by_name = dict(zip(data.reference_names, references, strict=True))

    def evaluate(segments: Segments | None) -> Evaluation:
        evaluator = Evaluator(scoring.axes, *queries, segments)
        return evaluation_of(evaluator, models, baselines, by_name)

    evaluation = evaluate(data.segments and data.segments.take(tested))
    evaluation = with_refit_errors(evaluation, runner, indices)
    route = _route(list(refitted.values()), data.segments)
    folded = runner.data.validates is None
    facets = facets or Facets(data.times if folded else None)
    return HeldOut(
        evaluation=replace(evaluation, routable=route.routable if route else ()),
        route=route,
        segment_column=data.segments.column if data.segments else None,
        earlier=earlier,
        indices=np.array(indices, dtype=np.int64),
        breakdowns=facets.broken_down(evaluate, tested if folded else EVERY),
    )


def _route(models: Sequence[BaseEstimator], segments: Segments | None) -> Route | None:
    """None unless the models are plain sums of trees, which all read X itself in the same way."""
    if not models or any(isinstance(x, Pipeline | FrontRanker | GuardrailRanker) for x in models):
        return None
    first, *others = map(schema_of, models)
    return Route.of(segments, first) if all(schema == first for schema in others) else None


def _out_of_fold(runner: Runner, index: int) -> Figures:
    """Of the tested queries. One that several splits test gets its mean, so that it counts once."""
    tested = tested_by(runner.splits)
    tests = [test[tested] for _, test in runner.splits]
    times_tested = np.sum(tests, axis=0)[:, np.newaxis]

    def joined(by_fold: Sequence[np.ndarray]) -> np.ndarray:
        *leading, _, n_axes = by_fold[0].shape
        total = np.zeros((*leading, len(times_tested), n_axes))
        for test, own in zip(tests, by_fold, strict=True):
            total[..., test, :] += own
        return total / times_tested

    folds = [runner.outcomes[fold, index].held_out for fold in range(len(tests))]
    values, shifted, confounded, _ = zip(*folds, strict=True)
    is_confounded = confounded[0] is not None
    return Figures(joined(values), joined(shifted), joined(confounded) if is_confounded else None)


def _of_queries(figures: Figures, chosen: np.ndarray) -> Figures:
    values, shifted, *others = figures
    doubts = (part if part is None else part[chosen] for part in others)
    return Figures(values[chosen], shifted[:, chosen], *doubts)
