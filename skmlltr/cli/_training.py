"""One fit of `train`: which columns it uses, and running it here or on a cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from skmlltr._certify.goal import KINDS
from skmlltr._kernels.jit import threads
from skmlltr._support.names import listed
from skmlltr._support.wording import flag_of
from skmlltr.cli._cluster import ClusterOptions, sample
from skmlltr.cli._fit_figures import ByLabel, measured
from skmlltr.cli._goal import GoalOptions
from skmlltr.cli._lightgbm_errors import blaming_booster_params
from skmlltr.cli._log import Log
from skmlltr.cli._measuring import MeasureOptions
from skmlltr.cli._models import categories, feature_names
from skmlltr.cli._output import Output
from skmlltr.cli._terminal import tell
from skmlltr.cli.tables.columns import Columns, remember
from skmlltr.cli.tables.features import features_of
from skmlltr.cli.tables.formats import labels_of_format
from skmlltr.cli.tables.options import FileOptions
from skmlltr.cli.tables.roles import (
    checked_roles,
    known_features,
    with_default_features,
    with_segments,
)
from skmlltr.cli.tables.targets import label_names
from skmlltr.cli.tables.values import require, require_query_ids
from skmlltr.estimators._base import BaseRanker, schema_of

_MOST_LISTED = 30  # columns in one line of progress


class Trained(NamedTuple):
    size: dict[str, int]
    figures: ByLabel
    logs: dict[str, Log]  # "train", and any "validation". None is read here for a cluster


@dataclass(frozen=True, kw_only=True)
class Training:
    method: str
    ranker: Any
    goal: GoalOptions
    stated: Columns
    measures: MeasureOptions
    file: FileOptions
    production: Mapping[str, BaseRanker]
    initial: BaseRanker | None
    output: Output

    @property
    def is_judged(self) -> bool:
        """Whether held-out queries will give the model a verdict."""
        has_limits = any(getattr(self.ranker, kind, None) for kind in KINDS)
        return self.method == "guardrail" and bool(has_limits or self.stated.references)

    def here(self, data: Sequence[Path], validation: Sequence[Path] | None) -> Trained:
        table = self.file.read(data, replace(self.stated, needed=self.goal.labels))
        require_query_ids(table, self.stated.qid)
        earlier = self.initial or next(iter(self.production.values()), None)
        log = Log.for_training(table, self._prepare(table), earlier)
        production = log.runnable(self.production)
        if self.is_judged and self.production and not (production or self.stated.reference):
            tell(
                "warning: --reference-model reads columns that are not features here, or not as "
                "categories. So the new model imitates its scores, and keeps none of its trees."
            )
        logs = {"train": log}
        if validation:
            logs["validation"] = log.validation(validation, self.file)
        arguments = log.arguments(production, logs.get("validation"), by_segment=self.is_judged)
        self.output.progress(f"Training {self.method} on {log}.")
        with blaming_booster_params(bool(self.ranker.booster_params)):
            self.ranker.fit(**arguments, init_model=self.initial)
        remember(self.ranker, asdict(log.roles))
        with threads(self.ranker.n_jobs):
            return Trained(log.size, measured(self.ranker, logs), logs)

    def on(
        self, cluster: ClusterOptions, data: Sequence[Path], validation: Sequence[Path] | None
    ) -> Trained:
        paths = {"train": data, "validation": validation} if validation else {"train": data}
        with cluster.connected():
            rows = sample(data, self.stated)
            roles = self._prepare(rows)
            features = features_of(rows, roles)
            fitted = cluster.fit(self.ranker, roles, features, paths, self.production, self.initial)
        remember(self.ranker, asdict(roles))
        return Trained(*fitted, logs={})

    def _prepare(self, table: pd.DataFrame) -> Columns:
        """Settle the columns' roles, and give the ranker its labels' measures."""
        named = [model for model in self.production.values() if schema_of(model).names]
        served = list(dict.fromkeys(name for own in named for name in feature_names(own, table)))
        roles = self._roles(table, served)
        features = features_of(table, roles)
        inherited = [name for own in named for name in categories(own, table) if name in features]
        roles = replace(roles, categorical=list(dict.fromkeys([*roles.categorical, *inherited])))
        labels = label_names(table, roles)
        ranker = self.ranker.set_params(**self.measures.parameters(labels, self.file.format))
        ranker.known_features = known_features(table, roles, features, served)
        if hasattr(ranker, "bounds") and len(labels) > 1 and not (ranker.primary and ranker.bounds):
            raise ValueError(
                f"With several labels, --method {self.method} needs --primary and --bounds."
            )
        new = [name for name in features if served and name not in served]
        used = {*features, *labels, *roles.beside_labels, *roles.segment}
        lists = {
            "Features": features,
            "Of these, production does not read": new,
            "Not used": [name for name in table if name not in used],
        }
        for title, columns in lists.items():
            if columns:
                self.output.progress(f"{title}: {listed(columns, _MOST_LISTED)}.")
        return roles

    def _roles(self, table: pd.DataFrame, served: list[str]) -> Columns:
        """The stated ones, and those that follow from the goal and from production's features."""
        roles = self.stated
        if not (roles.labels or self.goal.primary or labels_of_format(table)):
            raise ValueError(
                "State a goal, as in --primary revenue --max-drop relevance=2%, or name the labels "
                f"in --labels. The columns are: {listed(table, _MOST_LISTED)}."
            )
        require(table.columns, served, "--reference-model")
        if self.method == "guardrail" and self.goal.primary and not roles.labels:
            require(table.columns, [self.goal.primary], "--primary")
            for kind, amounts in self.goal.limits.items():
                require(table.columns, amounts, flag_of(kind))
            roles = with_default_features(table, replace(roles, labels=self.goal.labels), served)
        if self.method in ("guardrail", "front"):
            roles = checked_roles(table, roles, served)
        return with_segments(table, roles, as_feature=self.goal.by_segment)
