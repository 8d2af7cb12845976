"""The roles of a table's columns. Each is declared here once, with its option."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd

from skmlltr._data.labels import are_unnamed
from skmlltr._data.per_label import one_or_per_label
from skmlltr.cli._options import Repeated, names, panel, parsed
from skmlltr.cli.tables.cells import parse_number
from skmlltr.cli.tables.values import grade_key, positions, require, times, users

_column = panel("Columns")
_FEATURES = _column(
    "The features, in order. By default a model's own, or all columns with no role.",
    "--features",
    metavar="COLS",
)
Features = Annotated[Repeated, _FEATURES]
Qid = Annotated[
    str | None,
    _column("The query id, or its parts. By default a model's own, or 'qid'.", metavar="COLS"),
]


def parse_fills(options: Iterable[str]) -> dict[str, float]:
    """Parse the ``NAME=VALUE`` of each ``--fill-label``."""
    fills = {}
    for option in names(options):
        name, _, spelled = option.rpartition("=")
        value = parse_number(spelled, ".")
        if not name or value is None or not math.isfinite(value):
            raise ValueError(f"--fill-label takes NAME=VALUE, as in revenue=0; got {option!r}.")
        fills[name] = value
    return fills


def _parse_weights(options: Iterable[str]) -> dict[str, str]:
    """Parse the ``COL`` or ``LABEL=COL`` of each ``--weight``. The key "" stands for all labels."""
    weights: dict[str, str] = {}
    for option in names(options):
        label, _, name = option.rpartition("=")
        if weights.setdefault(label.strip(), name.strip()) != name.strip():
            whose = repr(label) if label else "all labels"
            raise ValueError(f"--weight gives {whose} two columns. Use LABEL=COL for each label.")
    return weights


def _parse_maps(options: Iterable[str]) -> dict[str, dict[str, float]]:
    """Parse the ``LABEL=WORD:VALUE,...`` of each ``--map-label``."""
    maps: dict[str, dict[str, float]] = {}
    for option in options:
        name, _, pairs = option.partition("=")
        grades = maps.setdefault(name.strip(), {})
        for pair in names([pairs]) or [""]:
            word, _, spelled = pair.rpartition(":")
            value = parse_number(spelled, ".")
            if not (name and word) or value is None:
                raise ValueError(f"--map-label takes LABEL=bad:0,good:1; got {option!r}.")
            if grades.setdefault(grade_key(word), value) != value:
                raise ValueError(f"--map-label gives {word!r} two values.")
    return maps


def _parse_paths(options: Iterable[str]) -> list[str]:
    return [str(Path(option)) for option in options]


def _listed(help: str, metavar: str = "COLS", parse: Callable[..., object] = names) -> Any:
    return parsed(_column(help, metavar=metavar), parse)


def _row_role(
    help: str, read: Callable[[pd.DataFrame, str], np.ndarray], text: bool = False
) -> Any:
    """A column that is no feature, and that `read` turns into the argument of `fit` of this name.

    A column of `text` is kept as it was typed.
    """
    option = Annotated[str | None, _column(help, metavar="COL")]
    return field(default=None, metadata={"option": option, "read": read, "text": text})


@dataclass(frozen=True, kw_only=True)
class JudgingColumns:
    """The options for the columns that judge a ranking."""

    labels: Sequence[str] = _listed(
        "The labels, comma-separated. By default those of the model, or of a LETOR or MSLR file."
    )
    qid: Qid = None
    user: str | None = _row_role(
        "Who asked. A user's queries are held out together, and count as one draw.",
        users,
        text=True,
    )
    features: Sequence[str] = parsed(_FEATURES, names)
    unknown_label: Sequence[str] = _listed("Labels that were not judged where they are missing.")
    fill_label: Mapping[str, float] = _listed(
        "The value of a label where it is missing.", "COL=X", parse_fills
    )
    map_label: Mapping[str, Mapping[str, float]] = _listed(
        "The values of a label's words.", "COL=bad:0,good:1", _parse_maps
    )
    reference: Sequence[str] = _listed("The scores of models in production.")
    reference_model: Sequence[str] = _listed(  # its scores become a column, named by its path
        "A model in production: ours or LightGBM's. May be repeated.", "FILE", _parse_paths
    )
    weight: Mapping[str, str] = _listed(
        "Row weights, for all labels or for one.", "[LABEL=]COL", _parse_weights
    )
    position: str | None = _row_role(
        "The place, from 1, at which a row was shown; empty if it was not.", positions
    )

    def completed(self, ranker: Any) -> "Columns":
        """These roles, with those that were not given taken from a fitted `ranker`, if any."""
        own = [] if ranker is None or are_unnamed(ranker.label_names_) else ranker.label_names_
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
        qid = self.qid or getattr(ranker, "qid_column", None) or Columns.qid
        given = Columns(**vars(self))
        return replace(given, qid=qid, labels=labels, fill_label=fills, unknown_label=unknown)


@dataclass(frozen=True, kw_only=True)
class Columns(JudgingColumns):
    """Every role: also those that only training uses, and two that are no options."""

    qid: Annotated[str, _column("The query id, or its parts.", metavar="COLS")] = "qid"
    time: str | None = _row_role("Dates or numbers. Held-out queries are then the latest.", times)
    drop: Sequence[str] = _listed("Not features: ids, and all that is known only after ranking.")
    categorical: Sequence[str] = _listed("Features whose values are categories.")
    keep_feature: Sequence[str] = _listed(
        "Labels that are known when ranking, and so features too."
    )
    copied: Sequence[str] = ()  # to the output of predict
    needed: Sequence[str] = ()  # as the features of fitted models

    @property
    def row_roles(self) -> dict[str, Mapping[str, Any]]:
        """The declaration of each `_row_role` that was given."""
        given = [role for role in fields(self) if getattr(self, role.name) is not None]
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
        return [*self.qid_names, *self.references, *self.weight.values(), *of_rows]

    @property
    def text(self) -> list[str]:
        """The columns to read as they were typed."""
        ids = [getattr(self, role) for role, how in self.row_roles.items() if how["text"]]
        return [*self.qid_names, *ids, *self.categorical, *self.copied, *self.map_label]

    @property
    def named(self) -> list[str]:
        others = [*self.labels, *self.features, *self.drop, *self.keep_feature, *self.needed]
        return [*self.beside_labels, *others, *self.text]

    def feature_names(self, present: Collection[str], labels: Collection[str]) -> list[str]:
        """``--features``, or else every `present` column that has no other role."""
        require(present, self.drop, "--drop")
        require(present, self.keep_feature, "--keep-feature")
        for name in self.keep_feature:
            if name not in labels:
                raise ValueError(f"--keep-feature is for labels, and {name!r} is not in --labels.")
            if name in self.drop:
                raise ValueError(f"{name!r} is in both --keep-feature and --drop.")
        excluded = set(labels).difference(self.keep_feature).union(self.drop, self.beside_labels)
        for option, given in {
            "--features": self.features,
            "--categorical": self.categorical,
        }.items():
            require(present, given, option)
            for name in excluded.intersection(given):
                raise ValueError(f"{name!r} is in {option}, but is dropped or has another role.")
        chosen = [*self.features, *self.categorical, *self.keep_feature]
        kept = [n for n in dict.fromkeys(chosen if self.features else present) if n not in excluded]
        if not kept:
            raise ValueError("No column is left to be a feature.")
        return kept
