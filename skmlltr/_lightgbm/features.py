"""A model's features as LightGBM knows them, and as a `Schema` does."""

import re

import lightgbm

from skmlltr._data.categories import plain
from skmlltr._data.features import Schema
from skmlltr._lightgbm.forest import Forest

# Model text is split at spaces and "=", and its JSON dump escapes nothing.
_REFUSED = re.compile(r'[\s\x00-\x1f=",:\[\]{}\\\ud800-\udfff]')


def stored_name(name: str) -> str:
    return _REFUSED.sub("_", name) or "_"


def named(booster: lightgbm.Booster, schema: Schema) -> lightgbm.Booster:
    """The model as LightGBM would have it from the user's own table, for SHAP and its plots."""
    names = list(map(stored_name, schema.names or ()))
    if len(set(names)) < len(names):
        names = [f"{name}_{position}" for position, name in enumerate(names)]
    if names and names != booster.feature_name():
        forest = Forest.of(booster).with_features(names, range(len(names)))
        booster = forest.booster(forest.header.get("objective", "lambdarank"))
    if names or schema.categories:
        coded = schema.categories.items()
        booster.pandas_categorical = [known for at, known in coded if at not in schema.own_codes]
    return booster


def schema_from(forest: Forest) -> Schema:
    """What a model that LightGBM trained remembers of its features."""
    names = tuple(forest.header["feature_names"].split(" "))
    positions, lists = forest.categorical_features(), forest.category_lists()
    own_codes = () if lists else tuple(positions)
    if not lists:  # LightGBM read each value as its own code, and lists those that it saw.
        infos = forest.header["feature_infos"].replace("none", "-1").split()
        lists = [list(range(max(map(int, infos[j].split(":"))) + 1)) for j in positions]
    if len(lists) != len(positions):
        raise ValueError(
            f"The model has {len(positions)} categorical features but {len(lists)} lists of "
            "categories, so their codes are unknown. Train it with the unordered category dtype "
            "on its categorical features, and on no other."
        )
    categories = {j: list(map(plain, known)) for j, known in zip(positions, lists, strict=True)}
    unnamed = names == tuple(f"Column_{position}" for position in range(len(names)))
    return Schema(None if unnamed else names, len(names), categories, own_codes)
