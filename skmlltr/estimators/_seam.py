"""All that the sweep, the scorers, Dask, exports and the command line may ask of a ranker.

They use its public names and these, and never its private members.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skmlltr._candidates.family import Route, assembled
from skmlltr._certify.certificate import Certificate
from skmlltr._certify.certify import Choice
from skmlltr._certify.evaluation import Evaluation
from skmlltr._certify.goal import Goal
from skmlltr._data.features import Schema
from skmlltr._data.fitted_queries import fitted_queries
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table
from skmlltr._goals.ray import Ray
from skmlltr._lightgbm.forest import Forest, Tree
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._certified import announce, certified, earlier_certificate
from skmlltr.estimators._check import checked_as, checking, evaluated, fitted_ranker, goal_to_check
from skmlltr.estimators._constrained import ConstrainedRanker
from skmlltr.estimators._foreign import refuse_arguments
from skmlltr.estimators._front import FrontRanker
from skmlltr.estimators._guardrail import GuardrailRanker
from skmlltr.estimators._initial import Model, continued
from skmlltr.estimators._positions import check_correctable, examined, fitted_bias, stated_bias
from skmlltr.estimators._preference import RayRanker
from skmlltr.estimators._reading import page_and_segment, with_segment_as_category
from skmlltr.estimators._references import (
    Reference,
    References,
    loaded,
    reference_scores_of,
    refuse_transformers,
    trees_to_build_on,
)
from skmlltr.estimators._settings import (
    Settings,
    check_settings,
    draw_seed,
    fitted_measures,
    held_out_part,
    learn_features,
    lightgbm_parameters,
    measures,
    measures_among,
    objective,
    read_features,
    shared_settings,
    training_part,
    watched,
)
from skmlltr.estimators._stock import writer_of
from skmlltr.estimators._storage import decoded, encoded

__all__ = [
    "BaseRanker",
    "ConstrainedRanker",
    "Model",
    "RayRanker",
    "Reference",
    "References",
    "Settings",
    "adopt",
    "announce",
    "candidates_of",
    "candidates_on",
    "certify_in_place",
    "check_correctable",
    "check_settings",
    "checked_as",
    "checking",
    "columns_of",
    "continued",
    "decoded",
    "draw_seed",
    "earlier_certificate",
    "encoded",
    "examined",
    "fitted_bias",
    "fitted_measures",
    "fitted_ranker",
    "front_evaluator",
    "goal_to_check",
    "held_out_part",
    "inner_ranker",
    "learn_features",
    "lightgbm_parameters",
    "loaded",
    "measures",
    "measures_among",
    "objective",
    "page_and_segment",
    "ray_of",
    "read_features",
    "reference_scores_of",
    "refuse_arguments",
    "refuse_transformers",
    "remember_columns",
    "remember_queries",
    "reselected",
    "schema_of",
    "scored_labels",
    "shared_settings",
    "stated_bias",
    "takes_reference",
    "training_part",
    "trees_to_build_on",
    "watched",
    "with_segment_as_category",
    "writer_of",
]  # fmt: skip


def inner_ranker(estimator: object) -> BaseRanker | None:
    """The ranker inside any pipelines, searches and sweeps."""
    while not isinstance(estimator, BaseRanker | None):
        if isinstance(estimator, Pipeline):
            estimator = estimator[-1]
        else:
            estimator = getattr(estimator, "best_estimator_", getattr(estimator, "estimator", None))
    return estimator


class Candidates(NamedTuple):
    evaluation: Evaluation
    earlier: Certificate | None  # that of the first reference
    segment_column: str | None


def candidates_of(ranker: BaseRanker) -> Candidates | None:
    """What a guardrail keeps of the candidates that it chose among."""
    if not hasattr(ranker, "_mixes"):
        return None
    fitted = vars(ranker)
    return Candidates(
        fitted["_mixes"].evaluation, fitted["_earlier"], fitted.get("_segment_column")
    )


def columns_of(ranker: BaseRanker) -> dict[str, Any]:
    """The roles of a file's columns that were saved with the model, by their options' names."""
    segment = vars(ranker).get("_segment_column")
    return {"segment": [segment] if segment else []} | vars(ranker).get("_columns", {})


def remember_columns(ranker: BaseRanker, roles: Mapping[str, Any]) -> None:
    ranker._columns = dict(roles)


def reselected(guardrail: GuardrailRanker, goal: Goal) -> GuardrailRanker:
    return guardrail._reselect(goal)


def front_evaluator(front: FrontRanker, **arguments: Table) -> Callable[[Goal], Evaluation]:
    """For any goal, what `select` would choose from. `arguments` are its data."""
    data = front._held_out(**arguments)
    return lambda goal: front._evaluated(data, goal)[1]


def candidates_on(guardrail: GuardrailRanker, data: RankingData) -> Evaluation:
    """What its candidates reach on `data`, which may be its own held-out queries."""
    mixes = guardrail._mixes

    def scores_of(matrix: Table) -> Iterator[np.ndarray]:
        boosters = (mixes.empty.with_trees(block).booster() for block in mixes.blocks)
        by_block = np.array([booster.predict(matrix, raw_score=True) for booster in boosters])
        return (mixes.weights[ranking] @ by_block for ranking in mixes.evaluation.candidates)

    forgetful = copy(guardrail)
    forgetful._fitted_queries = np.empty(0, np.uint64)
    return evaluated(forgetful, data, scores_of)[1]


def takes_reference(ranker: BaseRanker | type[BaseRanker]) -> bool:
    return ranker._takes_reference


def schema_of(ranker: BaseRanker) -> Schema:
    check_is_fitted(ranker)
    return ranker._schema


def scored_labels(ranker: BaseRanker) -> np.ndarray:
    """The mask of the labels that `score` averages."""
    return ranker._scored


def ray_of(ranker: BaseRanker, reference_costs: np.ndarray | None) -> Ray | None:
    """That of a fitted ranker's preference, if it has one."""
    if (preference := getattr(ranker, "preference_", None)) is None:
        return None
    if reference_costs is None or not ranker._takes_reference:
        return Ray(preference, np.zeros_like(preference))
    return Ray(preference, reference_costs)


def adopt(ranker: BaseRanker, fitted: BaseRanker) -> None:
    """Give `ranker` the outcome of a fit of its copy."""
    ranker._adopt(fitted._fitted())


def remember_queries(ranker: BaseRanker, train: RankingData, test: RankingData | None) -> None:
    """Keep these queries from ever certifying the fitted ranker."""
    ranker._fitted_queries = fitted_queries(train, test)


def certify_in_place(
    rankers: Mapping[int, BaseRanker], choice: Choice, route: Route | None, column: str | None
) -> None:
    """Give the choice's default ranker its certificate, and the trees of the other segments.

    `rankers` has one for each ranking that was chosen, and `column` names the segment.
    """
    ranker = rankers[choice.default]
    outdated = ["_mixes", "_earlier"]  # a guardrail's own choice is overruled
    fitted = certified(choice.certificate)
    if column:
        fitted["_segment_column"] = column
    if len(rankers) > 1:

        def trees_of(ranking: int) -> Sequence[Tree]:
            return Forest.of(rankers[ranking].booster_).trees

        trees = assembled(choice, trees_of, route, ranker._schema)
        booster = Forest.of(ranker.booster_).with_trees(trees).booster()
        fitted |= {"booster_": booster, "n_iter_": len(trees)}
        outdated += ["history_", "train_costs_"]
    kept = {name: value for name, value in ranker._fitted().items() if name not in outdated}
    ranker._adopt(kept | fitted)
