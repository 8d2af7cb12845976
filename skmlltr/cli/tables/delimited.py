"""Reading a CSV or TSV file.

DuckDB parses it, but is told its shape. Left to guess, it takes all rows above a ragged one for a
title, and the commas in a tab-separated title for separators.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skmlltr.cli.tables.cells import MISSING, clean_text, database, is_among, parse_number, pattern
from skmlltr.datasets._text import BLOCK, MAX_LINE_LENGTH, open_bytes, open_text

MAX_COLUMNS = 5_000
TOP_ROWS = 50  # among which the header is, and which show the decimal mark
# Every cell as text, and NULL only past the end of its row. Rows of blanks are left out.
_ROWS = r"""FROM read_csv($file, columns = $columns, sep = $separator, quote = $quote,
    escape = $quote, strict_mode = $strict, auto_detect = false, header = false, comment = '',
    null_padding = true, nullstr = chr(10), allow_quoted_nulls = false, parallel = $parallel,
    hive_partitioning = false, max_line_size = {0}, buffer_size = 2 * {0})
    WHERE CASE WHEN regexp_matches(c0, '\w') THEN true
    ELSE regexp_matches(concat({1}), '[^\s,;|]') END"""
# The quick way to most numbers. A column with a NULL is left to `parse_number`.
_NUMBER = """CREATE MACRO number(cell) AS CASE WHEN NOT contains(cell, '_') AND NOT cell ^@ '+-'
    THEN coalesce(TRY_CAST({} AS DOUBLE), CASE WHEN lower(trim(cell)) IN ('{}') THEN 'nan'::DOUBLE
    WHEN lower(cell) IN ('true', 'false') THEN cell::BOOLEAN::DOUBLE END) END"""
_NO_POINT = "replace(cell, '.', '?')"
_WITH_POINT = {".": "cell", ",": f"replace({_NO_POINT}, ',', '.')", None: _NO_POINT}


def read_csv(
    file: Path, path: Path, text: Collection[str], decimal: str | None, separator: str | None
) -> pd.DataFrame:
    """Read `file`, which is `path` in UTF-8. The columns in `text` stay text."""
    with open_text(file, "utf_8") as stream:
        top = stream.read(BLOCK) + stream.readline(MAX_LINE_LENGTH)
    if "\0" in top:
        raise ValueError(f"{path} has NUL characters. It is damaged or needs --encoding utf-16-le.")
    if not re.search(r'[^\s,;|"]', top):
        raise ValueError(f"{path} is empty.")
    lines = re.sub(r'"[^"]*"', "", top).split("\n")
    separator = separator or max("\t;|,", key=partial(_fit, lines))
    width = 1 + max(line.count(separator) for line in lines)
    failure = f"{path} cannot be read with {separator!r} as --separator"
    if width > MAX_COLUMNS:
        raise ValueError(f"{failure}: it has more than the limit of {MAX_COLUMNS:,} columns.")
    columns = {f"c{at}": "VARCHAR" for at in range(width + 1)}
    source = {"file": pattern(file), "separator": separator, "columns": columns}

    def read(quote: str, strict: bool, parallel: bool) -> pd.DataFrame:
        options = source | {"quote": quote, "strict": strict, "parallel": parallel}
        with database(failure) as connection:
            return _table(connection, options, failure, text, decimal)

    # Cells of several lines need one thread, and mixed line ends a lenient reading as well.
    for strict, parallel in [(True, True), (True, False), (False, False)]:
        try:
            table = read('"', strict, parallel)
            if not parallel and _count(file, b'"') % 2:  # one thread drops the rest in silence
                raise ValueError(f"{failure}: a quote is never closed.")
            break
        except ValueError as error:
            table = None
            fault = error
            if not parallel and _count(file, b"\r") in (0, _count(file, b"\n")):
                break
    # In a file that is never quoted, inch marks look like a faulty cell, or one of several lines.
    if table is None or not parallel:
        with suppress(ValueError):
            bare = read("", strict=False, parallel=False)
            if table is None or (len(bare) > len(table) and bare.dtypes.equals(table.dtypes)):
                return bare
    if table is None:
        raise fault
    return table


def _count(file: Path, byte: bytes) -> int:
    with open_bytes(file) as stream:
        return sum(block.count(byte) for block in iter(partial(stream.read, BLOCK), b""))


def _fit(lines: list[str], separator: str) -> tuple[int, int]:
    """How many lines a separator splits alike, and into how many cells."""
    counts = Counter(line.count(separator) for line in lines if separator in line)
    return max(((n_lines, count) for count, n_lines in counts.items()), default=(0, 0))


def _table(
    connection: Any, options: dict[str, Any], failure: str, text: Collection[str], mark: str | None
) -> pd.DataFrame:
    # With these, planning for 4,000 columns took 100 seconds.
    connection.execute("SET disabled_optimizers = 'common_subexpressions,in_clause'")
    rows = _ROWS.format(MAX_LINE_LENGTH, ", ".join(options["columns"]))
    top = connection.execute(f"{rows} LIMIT {TOP_ROWS}", options).fetchall()
    top = [[cell.strip() for cell in row if cell is not None] for row in top]
    skip, names = _header(top)
    if not options["quote"] and (names[0][:1] == '"' or len(set(map(len, top[skip:]))) > 1):
        raise ValueError(f"{failure}: it uses quotes.")
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise ValueError(f"{failure}: it has {count} columns named {name!r}.")
    n_named = max((at + 1 for at, name in enumerate(names) if name), default=1)
    names += [""] * (len(options["columns"]) - len(names))
    marks = {at: _marks(top[skip:], at) for at, n in enumerate(names) if not is_among(n, text)}
    # A file has one decimal mark, which a column shows if it can be read with no other.
    shown = [found for found in marks.values() if len(found) == 1]
    mark = mark or max(sorted(shown, reverse=True), key=shown.count, default=None)
    connection.execute(_NUMBER.format(_WITH_POINT[mark], "', '".join(MISSING)))

    def fetch(columns: dict[Any, str]) -> dict[Any, Any]:
        # Sliced afterwards, since OFFSET would leave the work to one thread.
        found = connection.execute(f"SELECT {', '.join(columns.values())} {rows}", options)
        return {at: c[skip:] for at, c in zip(columns, found.fetchnumpy().values(), strict=True)}

    ends = " ".join(f"WHEN c{at} IS NULL THEN {at}" for at in range(n_named - 1, len(names)))
    stray = [f"c{at}" for at, name in enumerate(names) if at and not name]
    numeric = [at for at in marks if marks[at] and names[at]]
    cells = fetch(
        {at: f"number(c{at})" if at in numeric else f"c{at}" for at, n in enumerate(names) if n}
        | {"length": f"CASE {ends} ELSE {len(names)} END AS length"}
        | {"stray": f"trim(concat({', '.join(stray)})) <> '' AS stray"}
    )
    lengths = cells.pop("length")
    usual = max(n_named, np.bincount(lengths, minlength=1).argmax())
    for fault, faulty in {
        "too few cells": lengths < usual,
        "too many cells": lengths > usual,
        "a value in a column without a name": cells.pop("stray"),
    }.items():
        if faulty.any():
            raise ValueError(f"{failure}: row {faulty.argmax() + 1} has {fault}.")
    late = {at: f"c{at}" for at in numeric if np.ma.is_masked(cells[at])}
    cells |= fetch(late) if late else {}
    cells = {names[at]: np.ma.getdata(values) for at, values in cells.items()}
    cells |= {name: clean_text(values) for name, values in cells.items() if values.dtype == object}
    table = pd.DataFrame(cells, copy=False)
    table.attrs.update(decimal=mark, separator=options["separator"])
    return table


def _header(top: list[list[str]]) -> tuple[int, list[str]]:
    """How many rows precede the data, and the names: the first top row with the most words."""
    words = [[at for at, cell in enumerate(row) if not _marks([row], at)] for row in top]
    best = words.index(max(words, key=len))
    row = top[best]
    below = top[best + 1 :]
    filled = list(filter(None, row))
    if (
        len(words[best]) == len(filled)
        or any(_marks(below, at) for at in words[best])  # a word above numbers
        or filled == [str(at) for at in range(len(filled))]  # pandas, for a frame without names
    ):
        return best + 1, row
    return 0, [f"column{at + 1}" for at in range(len(top[0]))]


def _marks(rows: Sequence[Sequence[str]], at: int) -> str:
    """The decimal marks with which a column holds only numbers."""
    cells = {row[at] for row in rows if at < len(row) and row[at].lower() not in MISSING}
    return "".join(m for m in ".," if all(parse_number(cell, m) is not None for cell in cells))
