"""Checking that a model can be continued on the given features."""

import os

import lightgbm
from sklearn.utils.validation import check_is_fitted

from skmlltr._data.categories import Category, plain
from skmlltr._data.features import Schema
from skmlltr._lightgbm.forest import Forest
from skmlltr._support.names import listed
from skmlltr._support.wording import spelled
from skmlltr.estimators._settings import Settings

Model = lightgbm.Booster | lightgbm.LGBMModel | Settings | str | os.PathLike

_MAX_CODE = 1_000_000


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
    check_additive(Forest.of(booster, num_iteration=1), what)

    fitted = getattr(init_model, "_schema", None) or _lightgbm_schema(booster, schema, what)
    fitted.check_same(schema.names, schema.n_features, what)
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


def _lightgbm_schema(booster: lightgbm.Booster, schema: Schema, what: str) -> Schema:
    """What a LightGBM model remembers of its features, read in the light of ours."""
    stored = booster.feature_name()
    unnamed = stored == [f"Column_{position}" for position in range(len(stored))]
    names = None if unnamed else tuple(stored)
    # Other features come first, since they would explain any fault in the categories.
    Schema(names, len(stored), {}).check_same(schema.names, schema.n_features, what)
    lists, positions = booster.pandas_categorical or [], sorted(schema.categories)
    if lists and (stray := set(Forest.of(booster).categorical_features()).difference(positions)):
        raise ValueError(
            f"{spelled(what)} has categorical features at positions {sorted(stray)}, "
            f"but X has them at {positions}."
        )
    coded = [
        j
        for j in positions
        if len(lists) == len(positions) or (lists and j not in schema.own_codes)
    ]
    if len(lists) != len(coded):
        raise ValueError(
            f"{spelled(what)} has {len(lists)} categorical features, but X has {len(positions)}."
        )
    categories = {j: list(map(plain, known)) for j, known in zip(coded, lists, strict=True)}
    categories |= {j: _own_codes(schema.categories[j], what) for j in positions if j not in coded}
    return Schema(names, len(stored), categories)


def _own_codes(values: list[Category], what: str) -> list[Category]:
    """The categories of a model that read each value as its own code."""
    if not all(isinstance(v, int | float) and 0 <= v < _MAX_CODE and v % 1 == 0 for v in values):
        raise ValueError(
            f"{spelled(what)} knows no category names, so categories must be its integer codes "
            f"(below {_MAX_CODE:,}). X has {listed(values, 3)}."
        )
    return list(range(int(max(values, default=0)) + 1))
