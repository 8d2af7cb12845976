"""A model's features as LightGBM knows them, and as a `Schema` does."""

import math
from collections.abc import Sequence

import lightgbm
import pandas as pd

from skmlltr._data.categories import Category, learn_categories, plain
from skmlltr._data.category_lists import CategoryList, fit_lists
from skmlltr._data.features import NOT_IN_NAMES, Schema
from skmlltr._lightgbm.forest import Forest


def named(booster: lightgbm.Booster, schema: Schema) -> lightgbm.Booster:
    """The model as LightGBM would have it from the user's own table, for SHAP and its plots."""
    names = [NOT_IN_NAMES.sub("_", name) or "_" for name in schema.names or ()]
    if len(set(names)) < len(names):
        names = [f"{name}_{position}" for position, name in enumerate(names)]
    if names and names != booster.feature_name():
        forest = Forest.of(booster).with_features(names, range(len(names)))
        booster = forest.booster(forest.header.get("objective", "lambdarank"))
    if (names or schema.categories) and not schema.lists:
        coded = schema.categories.items()
        booster.pandas_categorical = [known for at, known in coded if at not in schema.own_codes]
    return booster


def schema_from(forest: Forest) -> Schema:
    """What a model that LightGBM trained remembers of its features."""
    names = tuple(forest.header["feature_names"].split(" "))
    unnamed = names == tuple(f"Column_{position}" for position in range(len(names)))
    largest = list(map(_largest_code, forest.header["feature_infos"].split()))
    lists = tuple(
        (list(map(plain, known)), [j for j, code in enumerate(largest) if code < len(known)])
        for known in forest.category_lists()
    )
    categorical = forest.categorical_features()
    codes: dict[int, list[Category]] = {j: list(range(int(largest[j]) + 1)) for j in categorical}
    schema = Schema(None if unnamed else names, len(names), codes, tuple(categorical), lists)
    # Most often each categorical feature has a list, and no other has. But pandas sorts a list
    # unless told its order, so an unsorted one that just fits a number may be an ordered column's.
    ordered = any(
        not _is_sorted(known) and largest[j] == len(known) - 1
        for known, possible in lists
        for j in set(possible).difference(categorical)
    )
    return schema.placed(categorical) if fit_lists(categorical, lists) and not ordered else schema


def evident_owners(forest: Forest, lists: Sequence[CategoryList]) -> list[int]:
    """The feature of each list of categories, if the model alone shows it, or else none."""
    fitting = sorted({j for _, possible in lists for j in possible})
    if fit_lists(fitting, lists):
        return fitting
    categorical = forest.categorical_features()
    if not fit_lists(categorical, lists):
        return []
    # An ordered category beside an integer-coded one gives the same file as a count beside an
    # unordered one. So where a number fits a list, the category must fit it far better: the list
    # has pandas' own order, the category reaches its end, and the number uses at most half of it.
    n_codes = [_largest_code(info) + 1 for info in forest.header["feature_infos"].split()]
    for owner, (known, possible) in zip(categorical, lists, strict=True):
        rival = max((n_codes[j] for j in set(possible).difference(categorical)), default=0)
        is_usual = n_codes[owner] == len(known) and _is_sorted(known)
        if rival and not (is_usual and 2 * rival <= len(known)):
            return []
    return categorical


def _is_sorted(known: list[Category]) -> bool:
    return known == learn_categories(pd.Series(known))


def _largest_code(info: str) -> float:
    """From a feature's range, as in "[0:3]", or its categories. Infinite if they are no codes."""
    if info == "none":  # the feature was constant
        return -1
    values = [float(value) for value in info.strip("[]").split(":")]
    if info.startswith("[") and not all(value >= 0 and value.is_integer() for value in values):
        return math.inf
    return max(values)
