"""Reading a file of any supported format as one table."""

import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from skmlltr._support.names import listed, suggestion
from skmlltr.cli.tables.cells import folded
from skmlltr.cli.tables.delimited import read_csv
from skmlltr.cli.tables.typed import read_json, read_parquet
from skmlltr.datasets import _mslr
from skmlltr.datasets._letor import read_letor
from skmlltr.datasets._letor_side_files import ROW_FILES, read_row_files
from skmlltr.datasets._text import BLOCK, encoding_of, is_utf8, open_bytes, open_text

FORMATS = ("csv", "tsv", "jsonl", "parquet", "letor", "mslr")
DOCUMENT = "docid"
_SUFFIXES = {
    "csv": (".csv", ".tsv", ".tab", ".txt"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet", ".pq"),
    "letor": (".letor", ".svm"),
}
_LETOR_LINE = re.compile(
    rb"^[ \t]*[-+.\de]++([ \t]++qid:|([ \t]++\d++:\S++)++ *(#|$))", re.M | re.I
)


def read_table(
    path: Path,
    text: Collection[str] = (),
    *,
    format: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    separator: str | None = None,
) -> pd.DataFrame:
    """Read one file, in its own row order, as columns of numbers or of text.

    The columns in `text` are kept as typed, so that ``007`` and long ids survive. The other
    arguments are the options of those names. ``attrs`` says how the file was read.
    """
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    format = format.lower() if format else format_of(path)
    if not format:
        raise ValueError(f"The format of {path} is unclear. Give --format: {listed(FORMATS)}.")
    if format not in FORMATS:
        raise ValueError(f"Unknown --format {format!r}. {suggestion(format, FORMATS)}")
    if decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be '.' or ',', got {decimal!r}.")
    separator = "\t" if separator in ("tab", "\\t") else separator
    if separator is not None and not re.fullmatch(r"[\t !#-~]", separator):
        raise ValueError(f"--separator must be one character or 'tab', got {separator!r}.")
    try:
        "".encode(encoding or "ascii")
    except LookupError:
        raise ValueError(f"Unknown --encoding {encoding!r}. Try cp1252 or utf-16.") from None

    text = set(map(folded, text))
    try:
        if format in ("letor", "mslr"):
            table = _read_ranking_file(path, format, encoding, DOCUMENT in text)
        else:
            with _for_duckdb(path, format, encoding) as file:
                if format in ("csv", "tsv"):
                    table = read_csv(file, path, text, decimal, separator)
                elif format == "jsonl":
                    table = read_json(file, path, text)
                else:
                    table = read_parquet(file, path, text)
    except UnicodeError as error:
        raise ValueError(f"{path} needs another --encoding, such as cp1251 ({error}).") from None
    table.attrs = {"format": format, "decimal": decimal or "."} | table.attrs
    return table


def labels_of_format(table: pd.DataFrame) -> tuple[str, ...]:
    """The columns that a table's format says are labels."""
    return {"letor": ("relevance",), "mslr": _mslr.LABELS}.get(table.attrs.get("format", ""), ())


def row_files_of(table: pd.DataFrame) -> list[str]:
    """The columns that came from files beside a LETOR file."""
    return [name for name in ROW_FILES if name in table and labels_of_format(table)]


def format_of(path: Path) -> str | None:
    """The format that a file's name tells. LETOR files go by any name, so their lines tell."""
    with open_bytes(path) as stream:
        suffix = Path(stream.name.lower().removesuffix(".gz")).suffix
        named = next((name for name, known in _SUFFIXES.items() if suffix in known), None)
        if named and suffix != ".txt":
            return named
        top = stream.read(BLOCK).translate(None, b"\0\xef\xbb\xbf\xfe\xff").replace(b"\r", b"\n")
    return "letor" if _LETOR_LINE.search(top) else named


@contextmanager
def _for_duckdb(path: Path, format: str, encoding: str | None) -> Iterator[Path]:
    """The file itself, or a copy if DuckDB cannot unpack it, decode it or match its name."""
    encoding = None if format == "parquet" else encoding or encoding_of(path)
    packed = path.suffix.lower() in (".gz", ".zip") and not (encoding and path.suffix == ".gz")
    unmatched = re.search(r"\\.*[*?[]|[*?[].*\\", path.absolute().as_posix())
    if not (packed or unmatched) and is_utf8(encoding or "utf_8"):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="skmlltr-") as folder:
        copy = Path(folder, "table")
        opened = open_text(path, encoding) if encoding else open_bytes(path)
        with (
            opened as source,
            copy.open("w" if encoding else "wb", -1, encoding and "utf_8") as out,
        ):
            shutil.copyfileobj(source, out)
        yield copy


def _read_ranking_file(path: Path, format: str, encoding: str | None, ids: bool) -> pd.DataFrame:
    file = read_letor(path, encoding=encoding, documents=ids)
    X = file.X
    labels = {"relevance": file.y}
    numbers: Collection[int] = range(file.first, file.first + X.shape[1])
    if format == "mslr":
        X, y = _mslr.split_labels(file, path)
        labels = dict(y.items())
        numbers = _mslr.FEATURE_NUMBERS
    table = pd.DataFrame(X, columns=[f"f{number}" for number in numbers], copy=False)
    documents = {DOCUMENT: file.documents} if ids else {}
    others = {"qid": file.qid, **documents, **labels, **read_row_files(path, file.qid)}
    for position, (name, values) in enumerate(others.items()):
        table.insert(position, name, values)
    return table
