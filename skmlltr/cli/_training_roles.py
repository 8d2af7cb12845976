"""What `train` does with the columns, given its goal and the models in production."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import pandas as pd

from skmlltr._support.wording import flag_of
from skmlltr.cli._goal import GoalOptions
from skmlltr.cli._models import categories, feature_names
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.features import features_of
from skmlltr.cli.tables.roles import refuse_guesses, with_safe_features, with_segments
from skmlltr.cli.tables.values import require
from skmlltr.estimators._seam import BaseRanker, schema_of


def training_roles(
    table: pd.DataFrame,
    stated: Columns,
    goal: GoalOptions | None,
    production: Mapping[str, BaseRanker],
) -> Columns:
    """The `stated` roles, and those that follow from a guardrail's `goal` and from production."""
    roles = stated
    named = [model for model in production.values() if schema_of(model).names]
    served = list(dict.fromkeys(name for model in named for name in feature_names(model, table)))
    require(table.columns, served, "--reference-model")
    if goal and goal.primary and not stated.labels:
        require(table.columns, [goal.primary], "--primary")
        for kind, amounts in goal.limits.items():
            require(table.columns, amounts, flag_of(kind))
        roles = with_safe_features(table, replace(roles, labels=goal.labels), served)
    elif goal:
        require(table.columns, roles.labels, "--labels")
        refuse_guesses(table, replace(roles, needed=served))
    roles = with_segments(table, roles, as_feature=bool(goal and goal.by_segment))
    features = features_of(table, roles)
    inherited = [name for model in named for name in categories(model, table) if name in features]
    return replace(roles, categorical=list(dict.fromkeys([*roles.categorical, *inherited])))


def is_readable(
    model: BaseRanker, table: pd.DataFrame, X: pd.DataFrame, caps: Collection[str]
) -> bool:
    """Whether the model can be run on X, so that a fit can build on its trees."""
    names = feature_names(model, table)
    if schema_of(model).names is None and (names != list(X) or caps):
        return False
    if not set(names) <= set(X):
        return False
    return {name for name in names if X[name].dtype == "category"} == set(categories(model, table))
