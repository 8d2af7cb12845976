"""The columns that no option names. One that could make a certificate false is never a feature.

A log holds more than features: ids, and outcomes that are known only once a page was shown. A model
that reads an outcome wins on held-out queries, and is useless when it is served.
"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from skmlltr._data.leaks import is_funnel_step, order_share
from skmlltr._support.names import listed
from skmlltr.cli._options import shell_list
from skmlltr.cli.tables.cells import parse_number
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.formats import labels_of_format
from skmlltr.cli.tables.targets import label_names, label_values
from skmlltr.cli.tables.values import require, times

_ID = re.compile(r"(?i:(.*[\W_])?(id|uuid|sku))|.*[a-z]I[dD]")
_USER = re.compile(r"(user|customer|visitor|buyer|shopper|member)[\W_]?(id)?|uid", re.IGNORECASE)
_POSITION = re.compile(r"position|pos|rank", re.IGNORECASE)
_OUTCOME = re.compile(
    r"((is|was|has)[\W_]?)?(click|like|hate|share|view|purchase|bought|order|book(ing)?|convert"
    r"|conversion|add(ed)?[\W_]?to[\W_]?cart|revenue|gmv|dwell([\W_]?time)?)(e?d)?([\W_]bool)?",
    re.IGNORECASE,
)

_PROBED_CELLS = 1000  # the distinct values that tell text from numbers
_TEXT_SHARE = 0.05  # with less text, a column is one of numbers that has a faulty cell
_MOST_CATEGORIES = 255  # with more, text is taken for an id

# These find every other outcome in the Online Retail, Expedia and simulated logs, and KuaiRand's
# clicks, views and watch time. They flag none of those logs' features.
_PAIRS = 2000  # of a row that has the label and a row that does not
_FEWEST_ROWS = 20  # on each side
_ORDERED = 0.9  # the share of pairs in one order, less that in the other


def with_segments(table: pd.DataFrame, roles: Columns, as_feature: bool) -> Columns:
    """A segment of text is no feature, unless each segment is to get its own trade-off."""
    require(table.columns, roles.segment, "--segment")
    others = replace(roles, segment=()).named
    free = [name for name in roles.segment if name not in others]
    text = [name for name in free if not is_numeric_dtype(table[name])]
    kept = [name for name in roles.segment[:1] if as_feature and name in free]
    return replace(
        roles,
        drop=[*roles.drop, *(name for name in text if name not in kept)],
        categorical=[*roles.categorical, *(name for name in text if name in kept)],
        keep_feature=[*roles.keep_feature, *kept],
    )


def with_default_features(table: pd.DataFrame, roles: Columns, served: Sequence[str]) -> Columns:
    """Ids are no features. A label or a segment is one if it is among production's, `served`."""
    if roles.features:
        return roles
    spared = [*served, _user_column(table, roles)]  # a user is asked about, and not just dropped
    ids = [name for name in _unnamed(table, roles) if name not in spared and _is_id(table[name])]
    taken = [*roles.drop, *roles.beside_labels]
    known = [name for name in served if name in (*roles.labels, *roles.segment)]
    kept = [name for name in known if name not in taken]
    return replace(roles, drop=[*roles.drop, *ids], keep_feature=[*roles.keep_feature, *kept])


def checked_roles(table: pd.DataFrame, roles: Columns, served: Sequence[str] = ()) -> Columns:
    """Refuse columns that seem to lack a role. Production reads `served`, so they are features."""
    labelled = replace(roles, labels=label_names(table, roles))
    user = _user_column(table, roles)
    unnamed = _unnamed(table, labelled)
    position = next(filter(_POSITION.fullmatch, unnamed), None) if roles.position is None else None
    doubts = {}
    if user:
        doubts[f"--user {shlex.quote(user)}"] = f"{user!r} seems to say who asked."
    if position:
        biased = shell_list(labelled.labels[-1:])
        doubts[f"--position {shlex.quote(position)} --position-biased {biased}"] = (
            f"{position!r} seems to say where a row was shown; --position-biased must list exactly "
            "the labels that depend on being seen, such as clicks."
        )
    if not roles.features:
        suspects = [name for name in unnamed if name not in (user, position, *served)]
        doubts |= _doubts(table, labelled, suspects)
    if doubts:
        raise ValueError(
            f"Some columns need a role. {' '.join(doubts.values())} If that is right, add: "
            f"{' '.join(doubts)} (--keep-feature makes a column a feature, and --drop ignores it)."
        )
    return replace(roles, user=roles.user or "")  # settled, so that check does not ask again


def known_features(
    table: pd.DataFrame, roles: Columns, features: Sequence[str], served: Sequence[str] = ()
) -> Sequence[str | int] | None:
    """The rankers' parameter. A LETOR or MSLR file says itself which columns are features."""
    if labels_of_format(table):
        return list(range(len(features)))
    return [name for name in features if name in (*roles.keep_feature, *served)] or None


def refuse_unnamed_user(table: pd.DataFrame, roles: Columns) -> None:
    """For a command that judges a fitted model, and so has no features to sort out."""
    user = _user_column(table, roles)
    if user:
        raise ValueError(
            f"{user!r} seems to say who asked. If that is right, add --user {shlex.quote(user)}. "
            "If no column does, add an empty --user=."
        )


def _doubts(table: pd.DataFrame, roles: Columns, suspects: Sequence[str]) -> dict[str, str]:
    """Each option that seems to be missing for these would-be features, and why."""
    doubts = {}
    outcomes = set(filter(_OUTCOME.fullmatch, suspects))
    text = [name for name in suspects if name not in outcomes and _is_text(table[name])]
    outcomes |= _telling(table, roles, [name for name in suspects if name not in text])
    time = next((name for name in text if roles.time is None and _holds_times(table, name)), None)
    if time:
        text.remove(time)
        doubts[f"--time {shlex.quote(time)}"] = f"{time!r} holds times."
    coded = [name for name in text if table[name].nunique() <= _MOST_CATEGORIES]
    if coded:
        doubts[f"--categorical {shell_list(coded)}"] = f"There is text in {listed(coded)}."
    ids = [name for name in text if name not in coded]
    if ids:
        doubts[f"--drop {shell_list(ids)}"] = f"There seem to be ids in {listed(ids)}."
    late = [name for name in suspects if name in outcomes]
    if late:
        doubts[f"--drop {shell_list(late)}"] = (
            f"There seem to be outcomes in {listed(late)}, which are not known when ranking."
        )
    return doubts


def _user_column(table: pd.DataFrame, roles: Columns) -> str | None:
    """A column that is named like a user, if no option says who asked."""
    found = filter(_USER.fullmatch, _unnamed(table, roles))
    return next(found, None) if roles.user is None else None


def _unnamed(table: pd.DataFrame, roles: Columns) -> list[str]:
    """A LETOR or MSLR file says itself which columns are features."""
    named = set(roles.named)
    return [] if labels_of_format(table) else [name for name in table if name not in named]


def _is_id(values: pd.Series) -> bool:
    """By its name, or because it counts the rows."""
    if _ID.fullmatch(str(values.name)):
        return True
    return is_numeric_dtype(values) and len(values) > 1 and (values.diff().iloc[1:] == 1).all()


def _is_text(values: pd.Series) -> bool:
    if is_numeric_dtype(values):
        return False
    cells = map(str, values.dropna().unique()[:_PROBED_CELLS])
    is_word = [all(parse_number(cell, mark) is None for mark in ".,") for cell in cells]
    return sum(is_word) > _TEXT_SHARE * len(is_word)


def _holds_times(table: pd.DataFrame, name: str) -> bool:
    try:
        times(table[[name]].dropna().head(_PROBED_CELLS), name)
    except ValueError:
        return False
    return True


def _telling(table: pd.DataFrame, roles: Columns, suspects: Sequence[str]) -> set[str]:
    """Those that give away a label which is not itself known when ranking."""
    found = set()
    for label in (name for name in roles.labels if suspects and name not in roles.keep_feature):
        rng = np.random.default_rng(0)
        values = label_values(table, label, roles)
        sides = [np.flatnonzero(values.abs() > 0), np.flatnonzero(values == 0)]
        if min(map(len, sides)) >= _FEWEST_ROWS:
            with_label = rng.permutation(sides[0])[:_PAIRS]
            without = rng.choice(sides[1], len(with_label))
            found |= {name for name in suspects if _tells_apart(table[name], with_label, without)}
    return found


def _tells_apart(column: pd.Series, with_label: np.ndarray, without: np.ndarray) -> bool:
    """Whether the column is an earlier or a later step of the label's funnel, or else orders it."""
    these, those = (_numbers(column.iloc[rows]) for rows in (with_label, without))
    return bool(is_funnel_step(these, those) or order_share(these, those) >= _ORDERED)


def _numbers(cells: pd.Series) -> np.ndarray:
    """With 0 for a missing value."""
    if not is_numeric_dtype(cells):
        cells = cells.map(lambda cell: parse_number(str(cell), ".") or parse_number(str(cell), ","))
    return np.asarray(cells.astype(float).fillna(0))
