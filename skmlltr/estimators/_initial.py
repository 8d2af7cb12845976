"""Checking that a model can be continued on the given features."""

import os

import lightgbm
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skmlltr._data.categories import matches
from skmlltr._data.features import Schema
from skmlltr._lightgbm.features import schema_from
from skmlltr._lightgbm.forest import Forest
from skmlltr._support.names import listed
from skmlltr._support.wording import spelled
from skmlltr.estimators._settings import Settings

Model = lightgbm.Booster | lightgbm.LGBMModel | Settings | str | os.PathLike


def continued(init_model: Model, schema: Schema, what: str) -> tuple[lightgbm.Booster, Schema]:
    """The model's booster, and `schema` with the category codes that its trees test for."""
    if isinstance(init_model, str | os.PathLike):
        from skmlltr.estimators import load  # which needs every ranker

        init_model = load(init_model)
    if not isinstance(init_model, lightgbm.Booster):
        if not isinstance(init_model, Model):
            raise ValueError(
                f"{spelled(what)} must be a fitted skmlltr ranker, a fitted LightGBM estimator or "
                f"a lightgbm.Booster, got {type(init_model).__name__}."
            )
        check_is_fitted(init_model, msg=f"{spelled(what)}, a %(name)s, is not fitted.")
    booster = getattr(init_model, "booster_", init_model)
    forest = Forest.of(booster, num_iteration=1)
    check_additive(forest, what)

    fitted = getattr(init_model, "_schema", None) or schema_from(forest)
    fitted.check_same(schema.names, schema.n_features, what)
    fitted = _placed(fitted, schema, what)
    # A column of the model's own codes reaches its trees unchanged as a number too.
    if (fitted.categories.keys() ^ schema.categories.keys()) - set(fitted.own_codes):
        raise ValueError(
            f"{spelled(what)} has categorical features at positions {sorted(fitted.categories)}, "
            f"but X has them at {sorted(schema.categories)}."
        )
    return booster, schema.with_known(fitted.categories)


def check_additive(forest: Forest, what: str) -> None:
    if forest.header["num_tree_per_iteration"] != "1" or "average_output" in forest.header:
        raise ValueError(
            f"{spelled(what)} must add up one tree a round: not multiclass, not a forest."
        )


def _placed(fitted: Schema, schema: Schema, what: str) -> Schema:
    """A LightGBM model's features, read in the light of those of X."""
    typed = [j for j in schema.categories if j not in schema.own_codes]
    fitted = fitted.placed(typed, lambda j: pd.Series(schema.categories.get(j, ()), dtype=object))
    # Whole numbers that are mostly not in a list show that the list is another column's.
    for j in set(schema.own_codes).intersection(fitted.categories).difference(fitted.own_codes):
        found = matches(fitted.categories[j], schema.categories[j])
        if fitted.lists and 2 * sum(map(bool, found)) < len(found):
            raise ValueError(
                f"{spelled(what)} has categorical features with the categories "
                f"{listed(fitted.categories[j], 3)}. Name every column that had the category "
                f"dtype in {spelled('categorical_features')}, also an ordered one."
            )
    return fitted
