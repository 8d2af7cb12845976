"""Categorical features: which they are, and the codes that LightGBM sees."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from skmlltr._data.tables import Table
from skmlltr._support.names import counted, listed, suggestion
from skmlltr._support.wording import spelled

Category = str | int | float | bool

_TRUTH = {"true": True, "false": False}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")


def feature_positions(
    setting: Table, names: Sequence[str] | None, n_features: int, what: str
) -> list[int]:
    """Resolve names, positions or a mask of features."""
    if setting is None:
        return []
    if isinstance(setting, str) or np.ndim(setting) != 1:
        raise ValueError(f"{spelled(what)} must be a list of names or positions, got {setting!r}.")
    if np.asarray(setting).dtype == bool:
        if len(setting) != n_features:
            raise ValueError(
                f"{spelled(what)} has {counted(len(setting), 'flag')}, but X has "
                f"{counted(n_features, 'feature')}."
            )
        return np.flatnonzero(setting).tolist()
    return sorted({feature_position(feature, names, n_features, what) for feature in setting})


def feature_position(
    feature: Table, names: Sequence[str] | None, n_features: int, what: str
) -> int:
    if not isinstance(feature, str):
        if feature not in range(n_features):
            raise ValueError(
                f"{spelled(what)} names position {feature}, but X has "
                f"{counted(n_features, 'feature')}."
            )
        return int(feature)
    if names is None:
        raise ValueError(
            f"{spelled(what)} names {feature!r}, but X has no column names. Give positions."
        )
    if feature not in names:
        raise ValueError(
            f"{spelled(what)} names {feature!r}, not a feature. {suggestion(feature, names)}"
        )
    return names.index(feature)


def distinct(values: Table) -> list[Category]:
    return list(dict.fromkeys(map(plain, pd.factorize(values)[1])))


def learn_categories(values: Table, known: Sequence[Category] = ()) -> list[Category]:
    """`known`, then the other values that occur, sorted so that row order does not matter."""
    found = distinct(values)
    new = [value for value, codes in zip(found, matches(found, known), strict=True) if not codes]
    # A CSV reader that works in chunks can give one column both 7 and "7".
    as_text = {meaning(value) for value in new if isinstance(value, str)}
    new = [value for value in new if isinstance(value, str) or value not in as_text]
    return [*known, *sorted(new, key=lambda value: (isinstance(value, str), value))]


def encode(values: Table, categories: Sequence[Category], feature: str | int) -> np.ndarray:
    """Each value's position among `categories`, or NaN if it is missing or was never seen."""
    inverse, uniques = pd.factorize(values)
    found = [plain(value) for value in uniques]
    check_comparable(found, categories, feature)
    matched = matches(found, categories)
    for value, codes in zip(found, matched, strict=True):
        if len(codes) > 1:
            raise ValueError(
                f"Feature {feature!r} has the number {value}, which could be any of the "
                f"categories {listed([categories[code] for code in codes])}. Give it as text, "
                "spelt as in training."
            )
    # A missing value's inverse is -1, which picks the NaN at the end.
    return np.array([*(codes[0] if codes else np.nan for codes in matched), np.nan])[inverse]


def check_comparable(
    found: Sequence[Category], known: Sequence[Category], feature: str | int
) -> None:
    """Raise if one side has only numbers, and the other only text that spells no number."""
    if not (found and known and _kinds(found).isdisjoint(_kinds(known))):
        return
    if _kinds(map(meaning, found)).isdisjoint(_kinds(map(meaning, known))):
        raise ValueError(
            f"Feature {feature!r} had categories such as {listed(known[:2])} in training, "
            f"but now has {listed(found[:2])}. Words and numbers never match: convert the column."
        )


def plain(value: object) -> Category:
    """A category as a value that JSON can hold."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, Category) else str(value)


def matches(found: Sequence[Category], known: Sequence[Category]) -> list[list[int]]:
    """Each value's codes: its own, or else those of the same thing in another spelling.

    A number matches any text that spells it. Two texts match only if `typed` makes them equal,
    since "1.1" and "1.10", or "7" and "007", may well be two things.
    """
    exact = {category: [code] for code, category in enumerate(known)}
    if all(value in exact for value in found):
        return [exact[value] for value in found]
    by_meaning = defaultdict(list)
    by_type = defaultdict(list)
    for code, category in enumerate(known):
        if isinstance(category, str):
            by_meaning[meaning(category)].append(code)
            by_type[typed(category)].append(code)

    def codes_of(value: Category) -> list[int]:
        if isinstance(value, str):
            return exact.get(meaning(value)) or by_type[typed(value)]
        return by_meaning[value]

    return [exact.get(value) or codes_of(value) for value in found]


def typed(cell: object) -> Category:
    """One value for 7, 7.0 and "7", for True and "TRUE", and for the Unicode forms of an accent."""
    text = unicodedata.normalize("NFKC", str(cell))
    whole = re.fullmatch(r"(0|-?[1-9][0-9]{0,18})(\.0+)?", text)
    if whole:
        return int(whole[1])
    if re.fullmatch(r"-?(0|[1-9][0-9]*)\.[0-9]+", text) and str(float(text)) == text:
        return float(text)
    return _TRUTH.get(text.lower(), text)


def meaning(value: Category) -> Category:
    """The number or truth value that a text spells, or else the value itself."""
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if not _NUMBER.fullmatch(text):
        return _TRUTH.get(text, value)
    number = float(text)
    # Through Decimal, because a float would round a long id.
    return int(Decimal(text)) if number.is_integer() and number else number


def _kinds(categories: Iterable[Category]) -> set[bool]:
    return {isinstance(category, str) for category in categories}
