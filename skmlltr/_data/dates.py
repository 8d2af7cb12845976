"""Dates that were written as text, in any usual spelling."""

import re
import zoneinfo
from collections import defaultdict
from datetime import UTC, datetime
from functools import cache

import numpy as np
import pandas as pd
from dateutil import parser

from skmlltr._support.wording import row_number, spelled

# What dateutil does not read, or misreads: it takes GMT+2 for two hours behind.
_DECORATION = re.compile(
    r" @(?= )"  # Kibana: Oct 20, 2024 @ 10:00
    r"|(?<=/\d{4}):"  # web servers: 20/Oct/2024:10:00:17
    r"|\s*(?<!/)(UTC|GMT)(?=[+-]\d|$)"
    r"|\s*\([A-Za-z ]+\)$"  # JavaScript: GMT+0200 (Central European Summer Time)
    r"|(?<= [+-]\d{4}) [A-Z]{3,5}$"  # Go: 10:00:17 +0200 CEST
    r"|^\[|(?<=\d{4})\]$"
)
_YEAR_LAST = re.compile(r"(?<![\d/.:-])(\d\d?)[./ -] ?(\d\d?)[./ -] ?(\d{4}|\d\d)(?![\d:])")
_ZONE_NAME = re.compile(r"[\s\[]+([A-Za-z]+/[A-Za-z][\w/+-]*)\]?$")
_NO_DATE = datetime(1, 1, 1)
_YEAR_OF_ABBREVIATIONS = 2024  # some zones had other ones decades ago


class _UnreadableError(ValueError):
    """Its arguments are the cell's place among the distinct ones, and the cause."""


def read_dates(cells: pd.Series, codes: np.ndarray) -> pd.Series:
    """The distinct `cells` of a column, in UTC. `codes` says which of them each row holds."""
    dates = _as_iso_8601(cells)
    try:
        if dates.isna().any():
            text = cells.str.strip().str.replace(_DECORATION, " ", regex=True).str.strip()
            text = _with_year_first(text)
            dates = _as_iso_8601(text)
        if dates.isna().any():  # dateutil is far slower
            dates = pd.to_datetime(pd.Series([_parsed(*cell) for cell in text.items()]), utc=True)
    except _UnreadableError as error:
        at, cause = error.args
        raise ValueError(
            f"{spelled('time')} cannot be read in row {row_number((codes == at).argmax())}: "
            f"{cells[at]!r} {cause}. Write times as in 2024-12-31 23:59+01:00."
        ) from None
    return dates


def _as_iso_8601(text: pd.Series) -> pd.Series:
    return pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")


def _with_year_first(text: pd.Series) -> pd.Series:
    """Rewrite dates such as 03/04/2025. The whole column shows whether the day is first."""
    fields = text.str.extract(_YEAR_LAST).dropna().astype(int)
    first, second, year = (fields[at] for at in range(3))
    day_first = (first > 12).any()
    month_first = (second > 12).any()
    if day_first and month_first:
        later = max((first > 12).idxmax(), (second > 12).idxmax())
        raise _UnreadableError(later, "has the day and the month in a new order")
    if not month_first and (year < 100).any():
        raise _UnreadableError((year < 100).idxmax(), "is ambiguous, since its year has two digits")
    if not (day_first or month_first) and (first != second).any():
        cause = "is ambiguous, since either the day or the month may come first"
        raise _UnreadableError((first != second).idxmax(), cause)

    def rewritten(date: re.Match[str]) -> str:
        month, day = date.group(2, 1) if day_first else date.group(1, 2)
        century = "20" if len(date[3]) == 2 else ""
        return f"{century}{date[3]}-{month:0>2}-{day:0>2}"

    return text.str.replace(_YEAR_LAST, rewritten, n=1, regex=True) if len(fields) else text


def _parsed(at: int, text: str) -> datetime:
    def offset_of(abbreviation: str | None, stated: int | None) -> int | None:
        if abbreviation is None or stated is not None:
            return stated
        offsets = _offsets_by_abbreviation().get(abbreviation, ())
        if len(offsets) != 1:
            meanings = "several meanings" if offsets else "no known meaning"
            raise _UnreadableError(at, f"names the zone {abbreviation}, which has {meanings}")
        return next(iter(offsets))

    zone = _ZONE_NAME.search(text)
    try:
        moment = parser.parse(_ZONE_NAME.sub("", text), default=_NO_DATE, tzinfos=offset_of)
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=zoneinfo.ZoneInfo(zone[1]) if zone else UTC)
    except (parser.ParserError, OverflowError, OSError, zoneinfo.ZoneInfoNotFoundError):
        raise _UnreadableError(at, "is no date") from None
    if moment.year == _NO_DATE.year:
        raise _UnreadableError(at, "has no year")
    return moment.astimezone(UTC)


@cache
def _offsets_by_abbreviation() -> dict[str, set[int]]:
    """The seconds ahead of UTC that each abbreviation, such as CEST, stands for anywhere."""
    offsets = defaultdict(set)
    for name in zoneinfo.available_timezones():
        for month in (1, 7):
            moment = datetime(_YEAR_OF_ABBREVIATIONS, month, 1, tzinfo=zoneinfo.ZoneInfo(name))
            ahead = moment.replace(tzinfo=UTC) - moment
            offsets[moment.strftime("%Z")].add(int(ahead.total_seconds()))
    return offsets
