"""What the commands need of a fitted ranker: its candidates, and the roles of its columns."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from skmlltr._certify.certificate import Certificate
from skmlltr._certify.evaluation import Evaluation
from skmlltr._certify.goal import Goal
from skmlltr._data.features import Features
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table
from skmlltr._kernels.jit import threads
from skmlltr._lightgbm.scores import scores_of
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._check import evaluated
from skmlltr.estimators._front import FrontRanker
from skmlltr.estimators._guardrail import GuardrailRanker


class Candidates(NamedTuple):
    evaluation: Evaluation
    earlier: Certificate | None  # that of the first reference
    segment_column: str | None


def candidates_of(ranker: BaseRanker) -> Candidates | None:
    """The candidates that a guardrail chose among, unless its pages have since changed."""
    if not (hasattr(ranker, "_mixes") and ranker.certificate_.n_queries):
        return None
    fitted = vars(ranker)
    evaluation = fitted["_mixes"].evaluation_for(ranker.certificate_.goal)
    return Candidates(evaluation, fitted["_earlier"], fitted.get("_segment_column"))


def columns_of(ranker: BaseRanker) -> dict[str, Any]:
    """The roles of a file's columns that were saved with the model, by their options' names."""
    segment = vars(ranker).get("_segment_column")
    return {"segment": [segment] if segment else []} | vars(ranker).get("_columns", {})


def raw_scores(ranker: BaseRanker, X: Table) -> np.ndarray:
    """They rank as those of `predict` do, and take a fraction of its time on a whole log."""
    with threads(ranker.n_jobs):
        return scores_of(ranker.booster_, ranker._features(X))


def front_evaluator(front: FrontRanker, **arguments: Table) -> Callable[[Goal], Evaluation]:
    """For any goal, what `select` would choose from. `arguments` are its data."""
    data = front._held_out(**arguments)
    return lambda goal: front._evaluated(data, goal)[1]


def candidates_on(guardrail: GuardrailRanker, data: RankingData) -> Evaluation:
    """What its candidates reach on `data`, which may be its own held-out queries."""
    mixes = guardrail._mixes

    def scores_of_mixes(features: Features) -> Iterator[np.ndarray]:
        forests = map(mixes.empty.with_trees, mixes.blocks)
        by_block = np.array([scores_of(forest, features) for forest in forests])
        return (mixes.weights[ranking] @ by_block for ranking in mixes.evaluation.candidates)

    return evaluated(forgetful(guardrail), data, scores_of_mixes)[1]


def forgetful(ranker: BaseRanker) -> BaseRanker:
    """A copy that can be judged on the queries that it was chosen or stopped on."""
    copied = copy(ranker)
    copied._fitted_queries = np.empty(0, np.uint64)
    return copied
