"""Reading the files and folders of a command as one table."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from skmlltr._data.categories import typed
from skmlltr._support.names import listed
from skmlltr.cli.tables.cells import folded
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.formats import read_table, row_files_of
from skmlltr.cli.tables.spreadsheets import refuse_totals
from skmlltr.datasets._letor_side_files import SIDE_FILES, side_files

_PANDAS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__|Unnamed: 0(\.\d+)?")


def read_files(paths: Sequence[Path], columns: Columns, **options: Any) -> pd.DataFrame:
    """The rows of each path in turn, under the names that `columns` has for their columns."""
    tables: dict[Path, pd.DataFrame] = {}
    starts: dict[str, Path] = {}
    for path, part in [(named, file) for named in paths for file in parts(named)]:
        if part.resolve() in tables:
            raise ValueError(f"{part} is named twice.")
        table = read_table(part, columns.text, **options)
        partitions = re.findall("([^/=]+)=([^/]*)/", part.relative_to(path).as_posix())
        added = {unquote(key): typed(unquote(value)) for key, value in partitions}
        added |= {"file": str(part)} if "file" in columns.qid_names else {}
        for name, value in added.items():
            if name not in table:
                table[name] = np.nan if value == "__HIVE_DEFAULT_PARTITION__" else value
        _respell(table, [*columns.named, *next(iter(tables.values()), ())])
        if table.empty:
            continue
        ids = [name for name in columns.qid_names if name in table]
        if ids:
            if table.attrs["format"] in ("csv", "tsv"):
                refuse_totals(table, table[ids[-1]])
            if len(paths) > 1 and path == part:
                _refuse_restart(table[ids], path, starts)
        tables[part.resolve()] = table
    if not tables:
        raise ValueError(f"{paths[0]} has no rows.")
    return _stacked(tables, columns.text)


def parts(path: Path) -> list[Path]:
    """The file itself, or a folder's data files, with part 2 before part 10."""
    if not path.is_dir():
        return [path]
    if (path / "_delta_log").exists() or (path / ".hoodie").exists():
        raise ValueError(f"{path} also keeps deleted rows. Export the table as plain Parquet.")
    found = [
        file
        for file in path.rglob("*")
        if not any(name[0] in "._" and "=" not in name for name in file.relative_to(path).parts)
        if file.is_file() and file.stat().st_size and file.suffix[1:] not in SIDE_FILES
    ]
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def digest(paths: Sequence[Path]) -> str:
    """The SHA-256 of all the bytes that are read, which for one file is that file's."""
    total = hashlib.sha256()
    for part in (part for path in paths for part in parts(path)):
        for file in [part, *side_files(part).values()]:
            with file.open("rb") as content:
                hashlib.file_digest(content, lambda: total)
    return total.hexdigest()


def _respell(table: pd.DataFrame, wanted: Sequence[str]) -> None:
    """Give a column the wanted name that only it could mean, and drop an unwanted index."""
    lacking = {folded(name): name for name in reversed(wanted) if name not in table}
    spare = {name: folded(name) for name in set(table).difference(wanted)}
    forms = list(spare.values())
    for name in filter(_PANDAS_INDEX.fullmatch, spare):
        del table[name]
    renamed = {n: lacking[f] for n, f in spare.items() if f in lacking and forms.count(f) == 1}
    table.columns = [renamed.get(name, name) for name in table]


def _refuse_restart(ids: pd.DataFrame, path: Path, starts: dict[str, Path]) -> None:
    """Refuse a second file that lists one query after another, from the same first id."""
    queries = ids.groupby(list(ids), sort=False).ngroup()
    if queries.any() and queries.is_monotonic_increasing:
        first = ",".join(map(str, ids.iloc[0]))
        if starts.setdefault(first, path) != path:
            raise ValueError(
                f"The query ids of {starts[first]} and {path} both start at {first!r}. If each "
                f"file counts its own queries, give --qid file,{','.join(ids)}. If they are parts "
                "of one table, name a folder that holds them."
            )


def _stacked(tables: dict[Path, pd.DataFrame], text: Sequence[str]) -> pd.DataFrame:
    (first_path, first), *others = tables.items()
    if not others:
        return first
    for path, table in others:
        unshared = set(first) ^ set(table)
        if first.attrs["format"] == table.attrs["format"] == "letor":  # it leaves out zeros
            unshared &= {*row_files_of(first), *row_files_of(table)}
        if unshared:
            raise ValueError(f"Only one of {first_path} and {path} has {listed(sorted(unshared))}.")
    names = list(dict.fromkeys(name for table in tables.values() for name in table))
    frames = [table.reindex(columns=names, fill_value=np.float32(0)) for table in tables.values()]
    # Beside floats, long ids would lose digits; beside text, 7 and "7" would differ.
    for name in set(text).intersection(names):
        if len({frame[name].dtype.kind for frame in frames}) > 1:
            for frame in frames:
                frame[name] = frame[name].astype(object).map(_as_text, na_action="ignore")
    stacked = pd.concat(frames, ignore_index=True)
    marks = {table.attrs["decimal"] for table in tables.values()} - {None}
    stacked.attrs = first.attrs | {"decimal": marks.pop() if len(marks) == 1 else None}
    return stacked


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else str(typed(value))
