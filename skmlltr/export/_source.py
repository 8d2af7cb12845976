"""From what the user hands in to the model that is exported."""

from collections.abc import Sequence

from lightgbm import Booster
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skmlltr._data.category_lists import fit_lists
from skmlltr._lightgbm.features import evident_owners, schema_from
from skmlltr._lightgbm.forest import Forest
from skmlltr._support.names import listed
from skmlltr._support.wording import phrase, spelled
from skmlltr.estimators import FrontRanker
from skmlltr.estimators._base import BaseRanker, schema_of
from skmlltr.export._trees import Model


def read_model(
    ranker: BaseEstimator | Booster, name: str, category_columns: Sequence[str]
) -> Model:
    _check_single_and_fitted(ranker)
    booster = getattr(ranker, "booster_", ranker)
    if not isinstance(booster, Booster):
        raise TypeError(
            "Only a skmlltr ranker, a LightGBM estimator or a lightgbm.Booster can be exported, "
            f"not a {type(ranker).__name__}."
        )
    forest = Forest.of(booster)
    if booster.num_model_per_iteration() > 1 or "average_output" in forest.header:
        raise ValueError("The model must add up one tree a round: not multiclass, not a forest.")
    features = [str(name) for name in getattr(ranker, "feature_names_in_", booster.feature_name())]
    schema = schema_of(ranker) if isinstance(ranker, BaseRanker) else schema_from(forest)
    if schema.lists:
        if category_columns:
            owners = [j for j, feature in enumerate(features) if feature in category_columns]
        else:
            owners = evident_owners(forest, schema.lists)
        if not fit_lists(owners, schema.lists):
            candidates = [features[j] for j in schema.lists[0][1]]
            raise ValueError(
                f"The LightGBM model keeps the categories of {len(schema.lists)} of its columns, "
                f"but not their names. {listed(schema.lists[0][0], 3)} could belong to any of "
                f"{listed(candidates)}. In {spelled('category_columns')}, name exactly the "
                "columns that had pandas' category dtype in training, ordered or not."
            )
        schema = schema.placed(owners)
    return Model(name, forest, features, schema.categories)


def _check_single_and_fitted(ranker: BaseEstimator | Booster) -> None:
    if isinstance(ranker, Pipeline):
        raise TypeError(
            "Cannot export a Pipeline: an engine runs only the trees. Export the last step, "
            "pipeline[-1], and compute its features in the engine."
        )
    if isinstance(ranker, FrontRanker):
        how = phrase(
            python="its select(...) or at(...)",
            command="skmlltr select, by limits on --data or by weights in --at",
        )
        raise ValueError(
            "A front holds a model for every trade-off, and an engine runs one. "
            f"Choose one with {how}, and export that."
        )
    if hasattr(ranker, "estimator") and hasattr(ranker, "refit"):
        choice = "the result of its select(...), or " if hasattr(type(ranker), "select") else ""
        raise TypeError(
            f"Cannot export a {type(ranker).__name__}, which tries many models. "
            f"Export {choice}its best_estimator_."
        )
    if hasattr(ranker, "fit"):
        check_is_fitted(ranker)
