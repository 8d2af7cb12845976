"""Reading Parquet and JSON Lines, whose values have types.

DuckDB takes ``Price`` and ``price`` for one name, so the names are read apart from the values.
"""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from skmlltr.cli.tables.cells import clean_text, database, folded, is_among, pattern

_PARQUET = "read_parquet($file, hive_partitioning = false)"
_PARQUET_NUMBER = re.compile(r"BOOLEAN|FLOAT|DOUBLE|U?(TINYINT|SMALLINT|INTEGER|BIGINT)")
_JSON = "read_json($file, hive_partitioning = false, records = true, columns = $kinds)"
_JSON_KEYS = "SELECT json_group_structure(json) FROM read_json_objects($file, format = 'auto')"
_JSON_NUMBERS = ("UBIGINT", "BIGINT", "HUGEINT", "DOUBLE")


def read_parquet(file: Path, path: Path, text: Collection[str]) -> pd.DataFrame:
    """Numbers keep their type; every other column becomes text."""
    source = {"file": pattern(file)}
    with database(f"{path} cannot be read as parquet") as connection:
        names = _parquet_names(connection, source)
        described = connection.execute(f"DESCRIBE FROM {_PARQUET}", source).fetchall()
        stored = [kind for _, kind, *_ in described]
        kinds = [_kind(kind, is_among(n, text)) for n, kind in zip(names, stored, strict=True)]
        columns = ", ".join(f"#{at}::{kind}" for at, kind in enumerate(kinds, 1))
        table = connection.execute(f"SELECT {columns} FROM {_PARQUET}", source).df()
    if len(set(names)) < len(names):
        raise ValueError(f"{path} has several columns named {max(names, key=names.count)!r}.")
    table.columns = names
    for name, kind in zip(names, kinds, strict=True):
        if kind == "VARCHAR":
            table[name] = clean_text(table[name])
    return table


def _parquet_names(connection: Any, source: dict[str, str]) -> list[str]:
    """The schema lists its root, and then each column followed by any nested fields."""
    schema = connection.execute("SELECT name, num_children FROM parquet_schema($file)", source)
    names = []
    n_nested = 0
    for name, n_children in schema.fetchall()[1:]:
        if n_nested:
            n_nested -= 1
        else:
            names.append(name)
        n_nested += n_children or 0
    return names


def _kind(stored: str, as_text: bool) -> str:
    if _PARQUET_NUMBER.fullmatch(stored):
        return stored
    return "DOUBLE" if re.fullmatch(r"DECIMAL\(.*\)", stored) and not as_text else "VARCHAR"


def read_json(file: Path, path: Path, text: Collection[str]) -> pd.DataFrame:
    """A column a key. Keys that differ only in case are one, unless some row has both."""
    failure = f"{path} cannot be read as jsonl"
    source = {"file": pattern(file)}
    columns: dict[str, pd.Series] = {}
    with database(failure) as connection:
        stored = json.loads(connection.execute(_JSON_KEYS, source).fetchone()[0] or "null")
        if not (stored and isinstance(stored, dict)):
            raise ValueError(f"{failure}: it needs one object a row, with a key for each column.")
        keys = pd.Series(list(stored))
        for _, distinct in keys.groupby(keys.groupby(keys.map(folded)).cumcount()):
            kinds = {key: _json_kind(stored[key], is_among(key, text)) for key in distinct}
            table = connection.execute(f"FROM {_JSON}", source | {"kinds": kinds}).df()
            for (key, kind), (_, values) in zip(kinds.items(), table.items(), strict=True):
                columns[key] = clean_text(values) if kind == "VARCHAR" else values
    first_spellings: dict[str, str] = {}
    for key in stored:
        if is_among(key, text) and stored[key] in _JSON_NUMBERS:
            columns[key] = _numbers_unless_rounded(columns[key])
        first = first_spellings.setdefault(folded(key), key)
        if first != key and not (columns[first].notna() & columns[key].notna()).any():
            columns[first] = columns[first].combine_first(columns.pop(key))
    return pd.DataFrame({key: columns[key] for key in stored if key in columns}, copy=False)


def _json_kind(stored: object, as_text: bool) -> str:
    if stored == "BOOLEAN":
        return "BOOLEAN"
    return "DOUBLE" if stored in _JSON_NUMBERS and not as_text else "VARCHAR"


def _numbers_unless_rounded(cells: pd.Series) -> pd.Series:
    """A float holds 15 digits for certain, so longer ids are integers or stay text."""
    numbers = pd.to_numeric(cells)
    has_long_ids = any(re.fullmatch(r"-?\d{16,}", cell) for cell in cells.dropna().unique())
    return cells if has_long_ids and numbers.dtype.kind != "i" else numbers
