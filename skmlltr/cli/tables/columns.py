"""The roles of a table's columns. Each is declared here once, with its option."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd

from skmlltr._data.labels import are_unnamed
from skmlltr._data.per_label import one_or_per_label
from skmlltr.cli._options import Repeated, names, option, pairs, panel, parsed, share
from skmlltr.cli.tables.cells import parse_number
from skmlltr.cli.tables.values import grade_key, positions, require, times, users
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._for_commands import columns_of

_column = panel("Columns")
_FEATURES = _column("The only features, in order.", "--features", metavar="COLS")
Features = Annotated[Repeated, _FEATURES]
Qid = Annotated[
    str | None, option("The query id, or its parts. By default the model's.", metavar="COLS")
]


def parse_fills(options: Iterable[str]) -> dict[str, float]:
    return pairs(options, "--fill-label", "NAME=VALUE, as in revenue=0", share)


def _parse_weights(options: Iterable[str]) -> dict[str, str]:
    """Parse the ``COL`` or ``LABEL=COL`` of each ``--weight``. The key "" stands for all labels."""
    weights: dict[str, str] = {}
    for item in names(options):
        label, _, name = item.rpartition("=")
        if weights.setdefault(label.strip(), name.strip()) != name.strip():
            whose = repr(label) if label else "all labels"
            raise ValueError(f"--weight gives {whose} two columns. Use LABEL=COL for each label.")
    return weights


def _parse_maps(options: Iterable[str]) -> dict[str, dict[str, float]]:
    """Parse the ``LABEL=WORD:VALUE,...`` of each ``--map-label``."""
    maps: dict[str, dict[str, float]] = {}
    for item in options:
        name, _, mapping = item.partition("=")
        grades = maps.setdefault(name.strip(), {})
        for pair in names([mapping]) or [""]:
            word, _, spelled = pair.rpartition(":")
            value = parse_number(spelled, ".")
            if not (name and word) or value is None:
                raise ValueError(f"--map-label takes LABEL=bad:0,good:1; got {item!r}.")
            if grades.setdefault(grade_key(word), value) != value:
                raise ValueError(f"--map-label gives {word!r} two values.")
    return maps


def _parse_paths(options: Iterable[str]) -> list[str]:
    return [str(Path(item)) for item in options]


def _parse_caps(options: Iterable[str]) -> dict[str, int]:
    form = "COL=N with N of at least 1, as in seller=2"
    return pairs(options, "--page-cap", form, lambda n: (n.isdecimal() and int(n)) or None)


def _listed(
    help: str,
    metavar: str = "COLS",
    parse: Callable[..., object] = names,
    group: Callable[..., object] = _column,
) -> Any:
    return parsed(group(help, metavar=metavar), parse)


def _row_role(
    declared: object, read: Callable[[pd.DataFrame, str], np.ndarray], text: bool = False
) -> Any:
    """A column that is no feature, and that `read` turns into the argument of `fit` of this name.

    A column of `text` is kept as it was typed.
    """
    metadata = {"option": Annotated[str | None, declared], "read": read, "text": text}
    return field(default=None, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class JudgingColumns:
    """The options for the columns that judge a ranking."""

    reference_model: Sequence[str] = _listed(  # its scores become a column, named by its path
        "Production, as our or LightGBM's model. May be repeated.", "FILE", _parse_paths, option
    )
    reference: Sequence[str] = _listed("Production, as a column of its scores.", group=option)
    qid: Qid = None
    user: str | None = _row_role(
        option("Who asked. A user's queries count as one draw.", metavar="COL"), users, text=True
    )
    segment: Sequence[str] = _listed(
        "A query's country or the like, for limits and the report.", "COL", group=option
    )
    labels: Sequence[str] = _listed("The labels. By default those of the goal or the model.")
    features: Sequence[str] = parsed(_FEATURES, names)
    keep_feature: Sequence[str] = _listed("Columns or labels that are known when ranking.")
    page_cap: Mapping[str, int] = _listed(
        "At most N rows with one value of COL in the top k.", "COL=N", _parse_caps
    )
    position: str | None = _row_role(
        _column("The place, from 1, at which a row was shown.", metavar="COL"), positions
    )
    weight: Mapping[str, str] = _listed("Row weights.", "[LABEL=]COL", _parse_weights)
    unknown_label: Sequence[str] = _listed("Labels that were not judged where missing.")
    fill_label: Mapping[str, float] = _listed(
        "A label's value where missing.", "COL=X", parse_fills
    )
    map_label: Mapping[str, Mapping[str, float]] = _listed(
        "Values of a label's words: COL=bad:0,good:1.", "MAP", _parse_maps
    )

    def completed(self, ranker: Any) -> "Columns":
        """These roles, with those that were not given taken from a fitted `ranker`, if any."""
        given = Columns(**vars(self))
        if ranker is None:
            return replace(given, qid=self.qid or Columns.qid)
        own = [] if are_unnamed(ranker.label_names_) else ranker.label_names_
        labels = self.labels or own
        fills = dict(self.fill_label)
        unknown = list(self.unknown_label)
        learnt = one_or_per_label(ranker.missing_labels, own, "", "raise") if own else []
        for label, choice in zip(own, learnt, strict=True):
            if label not in labels or label in (*fills, *unknown) or choice == "raise":
                continue
            if choice == "unknown":
                unknown.append(label)
            else:
                fills[label] = choice
        return replace(
            given,
            qid=self.qid or ranker.qid_column or Columns.qid,
            user=columns_of(ranker).get("user") if self.user is None else self.user,
            page_cap=self.page_cap or ranker.page_cap or {},
            labels=labels,
            fill_label=fills,
            unknown_label=unknown,
        )


def remember(ranker: BaseRanker, roles: Mapping[str, Any]) -> None:
    """Save with a model those of the `roles` that `check` needs, and that it does not yet hold."""
    kept = ["user", "segment", "position", "weight", "map_label"]
    if not roles.get("reference_model"):  # whose file may since have been replaced
        kept.append("reference")
    # An empty name, as in --user=, says that there is no such column.
    given = [name for name in kept if roles.get(name) or roles.get(name) == ""]
    ranker._columns = {name: roles[name] for name in given}


@dataclass(frozen=True, kw_only=True)
class Columns(JudgingColumns):
    """Every role: also those that only training uses, and two that are no options."""

    qid: Annotated[str, option("The query id, or its parts.", metavar="COLS")] = "qid"
    time: str | None = _row_role(
        option("When a row was shown. The latest queries are held out.", metavar="COL"), times
    )
    drop: Sequence[str] = _listed("No features: ids, and outcomes such as clicks.", group=option)
    categorical: Sequence[str] = _listed("Features whose values are categories.")
    copied: Sequence[str] = ()  # to the output of predict
    needed: Sequence[str] = ()  # as the features of fitted models

    @property
    def row_roles(self) -> dict[str, Mapping[str, Any]]:
        """The declaration of each `_row_role` that was given."""
        given = [role for role in fields(self) if getattr(self, role.name)]
        return {role.name: role.metadata for role in given if "read" in role.metadata}

    @property
    def qid_names(self) -> list[str]:
        """The columns that could make the query id: those that it lists, or one with commas."""
        return list(dict.fromkeys([*names([self.qid]), self.qid]))

    @property
    def references(self) -> list[str]:
        return [*self.reference, *self.reference_model]

    @property
    def missing_labels(self) -> dict[str, str | float] | str:
        """The rankers' parameter."""
        return {**self.fill_label, **dict.fromkeys(self.unknown_label, "unknown")} or "raise"

    @property
    def beside_labels(self) -> list[str]:
        """The columns that say more about a row's labels, and so are no features."""
        of_rows = [getattr(self, role) for role in self.row_roles]
        return [*self.qid_names, *self.references, *self.weight.values(), *of_rows, *self.page_cap]

    @property
    def text(self) -> list[str]:
        """The columns to read as they were typed."""
        ids = [getattr(self, role) for role, how in self.row_roles.items() if how["text"]]
        ids += [*self.qid_names, *self.page_cap]
        return [*ids, *self.categorical, *self.copied, *self.map_label]

    @property
    def named(self) -> list[str]:
        others = [*self.labels, *self.features, *self.drop, *self.keep_feature, *self.needed]
        return [*self.beside_labels, *others, *self.segment, *self.text]

    def feature_names(self, present: Collection[str], labels: Collection[str]) -> list[str]:
        """``--features``, or else every `present` column that has no other role."""
        require(present, self.drop, "--drop")
        require(present, self.page_cap, "--page-cap")
        excluded = set(labels).difference(self.keep_feature).union(self.drop, self.beside_labels)
        for flag, given in {
            "--features": self.features,
            "--categorical": self.categorical,
            "--keep-feature": self.keep_feature,
        }.items():
            require(present, given, flag)
            for name in excluded.intersection(given):
                raise ValueError(f"{name!r} is in {flag}, but is dropped or has another role.")
        chosen = [*self.features, *self.categorical, *self.keep_feature]
        kept = [n for n in dict.fromkeys(chosen if self.features else present) if n not in excluded]
        if not kept:
            raise ValueError("No column is left to be a feature.")
        return kept
