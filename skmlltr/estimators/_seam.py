"""All that the sweep, the scorers, Dask, exports and the command line may ask of a ranker.

They use its public names and these, and never its private members.
"""

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skmlltr._data.features import Schema
from skmlltr._goals.ray import Ray
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._constrained import ConstrainedRanker
from skmlltr.estimators._foreign import refuse_arguments
from skmlltr.estimators._initial import Model, continued
from skmlltr.estimators._positions import check_correctable, examined, fitted_bias, stated_bias
from skmlltr.estimators._preference import RayRanker
from skmlltr.estimators._references import References, reference_scores_of, refuse_transformers
from skmlltr.estimators._settings import (
    Settings,
    check_settings,
    draw_seed,
    fitted_measures,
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

__all__ = [
    "BaseRanker",
    "ConstrainedRanker",
    "Model",
    "RayRanker",
    "References",
    "Settings",
    "adopt",
    "check_correctable",
    "check_settings",
    "continued",
    "draw_seed",
    "examined",
    "fitted_bias",
    "fitted_measures",
    "inner_ranker",
    "learn_features",
    "lightgbm_parameters",
    "measures",
    "measures_among",
    "objective",
    "ray_of",
    "read_features",
    "reference_scores_of",
    "refuse_arguments",
    "refuse_transformers",
    "schema_of",
    "scored_labels",
    "shared_settings",
    "stated_bias",
    "takes_reference",
    "training_part",
    "watched",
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
