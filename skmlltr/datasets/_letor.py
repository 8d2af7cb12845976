"""Reading LETOR (SVMlight with query ids) files."""

import os
import re
from collections.abc import Iterator
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from skmlltr._support.names import counted
from skmlltr.datasets import _letor_scanner as scanner
from skmlltr.datasets._letor_side_files import ids_of_sizes, sizes_file, warn_of_row_files
from skmlltr.datasets._text import BLOCK, MAX_LINE_LENGTH, encoding_of_bytes, open_bytes, open_text

MAX_FEATURE_INDEX = 100_000
# X is dense, so a small file with large indices could ask for any amount of memory.
MAX_CELLS_PER_VALUE = 100
CELLS_ALWAYS_ALLOWED = 50_000_000

_CHUNK_LENGTH = 1 << 20
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_COMMENT_OF_ROW = re.compile(rb"^[^\n!-\xff]*[^\0- #][^#\n]*#?(.*)", re.MULTILINE)
_DOCUMENT = re.compile(r"\bdoc_?id\s*[=:]\s*(\S+)", re.IGNORECASE)


class LetorFile(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    qid: np.ndarray
    first: int  # the index, in the file, of the first column of X
    documents: list[str]  # each row's id, if they were asked for


def load_letor(
    path: str | os.PathLike[str], *, n_features: int | None = None, zero_based: bool | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Read a LETOR file, whose lines are ``label qid:ID 1:value 2:value ... # comment``.

    Parameters
    ----------
    path : str or path-like
        The file, which may be a ``.gz`` or a ``.zip``. If its lines have no ``qid:``, a ``.query``
        or ``.group`` file beside it gives the size of each query.
    n_features : int, default=None
        Number of columns of `X`; by default the largest feature index in the file. Pass the
        training set's to give a test set the same columns.
    zero_based : bool, default=None
        Whether features are numbered from 0, as scikit-learn writes them. By default they are if
        the file has a feature 0.

    Returns
    -------
    X : ndarray of shape (n_rows, n_features), float32
        The features, in the order of their numbers. One that a line leaves out is 0; ``nan``,
        ``NA`` and ``NULL`` are missing.
    y : ndarray of shape (n_rows,), float64
        The labels.
    qid : ndarray of shape (n_rows,)
        The query ids: int64 if all are integers that fit and stay distinct, otherwise text.

    Raises
    ------
    ValueError
        If a line is malformed (the message gives its number), or past a limit: a feature index
        above 100,000, a line of more than 4 million characters, or an `X` of more than 50 million
        cells of which the file fills under 1%.
    """
    if n_features is not None and not (
        isinstance(n_features, Integral) and 1 <= n_features <= MAX_FEATURE_INDEX
    ):
        raise ValueError(
            f"n_features must be an integer from 1 to {MAX_FEATURE_INDEX:,}, got {n_features!r}."
        )
    warn_of_row_files(Path(path))
    return read_letor(Path(path), n_features, zero_based)[:3]


def read_letor(
    path: Path,
    n_features: int | None = None,
    zero_based: bool | None = None,
    encoding: str | None = None,
    documents: bool = False,
) -> LetorFile:
    with open_bytes(path) as packed:
        top = packed.read(BLOCK)
    # Comments often quote documents, in whatever encoding those had, so only UTF-16 is told apart.
    encoding = encoding or encoding_of_bytes(top[:4]).replace("cp1252", "utf_8")
    has_qid = re.search(rb"(?im)^[^#\n]*qid:", top.replace(b"\0", b""))
    rows = _Rows(path, n_features, None if has_qid else sizes_file(path))
    ids: list[str] = []
    with open_text(path, encoding, errors="backslashreplace") as stream:
        for text in _whole_lines(stream, path):
            rows.add(text)
            if documents:
                ids += [_document(comment.decode()) for comment in _COMMENT_OF_ROW.findall(text)]
    first = int(not (rows.has_zero if zero_based is None else zero_based))
    return LetorFile(*rows.arrays(first), first, ids)


def _document(comment: str) -> str:
    named = _DOCUMENT.search(comment)
    return named[1] if named else comment.strip()


def _whole_lines(stream: IO[str], path: object) -> Iterator[bytes]:
    lines_read = 0
    for start in iter(partial(stream.read, _CHUNK_LENGTH), ""):
        text = start + stream.readline(MAX_LINE_LENGTH + 1)
        text = text if text.endswith("\n") else text + "\n"
        chunk = text.encode()
        lines_read += _count(chunk, "\n")
        if len(text) - text.rfind("\n", 0, -1) - 2 > MAX_LINE_LENGTH:
            raise ValueError(
                f"{path}, line {lines_read}: longer than the limit of "
                f"{MAX_LINE_LENGTH:,} characters."
            )
        yield chunk


class _Rows:
    """The rows read so far, as one dense block a chunk, in which feature i is column i."""

    def __init__(self, path: object, n_features: int | None, sizes: Path | None) -> None:
        self.path = path
        self.n_features = n_features
        self.sizes = sizes
        self.largest = 0
        self.has_zero = False
        self.n_lines = self.n_rows = self.n_values = 0
        self.blocks: list[np.ndarray] = []
        self.labels: list[np.ndarray] = []
        self.query_numbers: list[np.ndarray] = []
        self.number_of_query: dict[bytes, int] = {}

    def add(self, text: bytes) -> None:
        """Parse whole lines."""
        characters = np.frombuffer(text, np.uint8)
        n_lines = _count(text, "\n")
        room = _count(text, ":") + n_lines  # a feature owns a colon, and a label a line
        columns = np.empty(room, np.int32)
        values = np.empty(room)
        doubtful = np.empty((room, 3), np.int64)
        queries = np.empty((n_lines, 3), np.int64)
        last_row_with = np.zeros((self.n_features or MAX_FEATURE_INDEX) + 1, np.int32)
        status, position, n_values, n_doubtful, n_queries = scanner.scan(
            characters, self.sizes is None, last_row_with, columns, values, doubtful, queries
        )
        if status == scanner.NO_QID:  # says more than that the line's first word is no number
            n_doubtful -= n_doubtful and doubtful[n_doubtful - 1, 0] == n_values - 1
        for slot, start, stop in doubtful[:n_doubtful].tolist():
            try:
                values[slot] = _to_float(text[start:stop])
            except ValueError:
                what = "the label" if columns[slot] == scanner.LABEL else f"feature {columns[slot]}"
                problem = f"{what} is {_shown(text[start:stop])}, which is not a number"
                raise self._error(text, start, problem) from None
        if status != scanner.OK:
            raise self._error(text, position, self._problem(status, text, position))
        self.n_lines += n_lines
        if n_values:
            self._store(text, columns[:n_values], values[:n_values], queries[:n_queries])

    def _store(
        self, text: bytes, columns: np.ndarray, values: np.ndarray, queries: np.ndarray
    ) -> None:
        n_rows = int((columns == scanner.LABEL).sum())
        largest = int(columns.max())
        self.n_rows += n_rows
        self.n_values += len(values)
        self.largest = max(self.largest, largest)
        self.has_zero |= not columns.all()
        width = self.n_features or self.largest
        allowed = max(CELLS_ALWAYS_ALLOWED, MAX_CELLS_PER_VALUE * self.n_values)
        if self.n_rows * width > allowed:
            raise ValueError(
                f"{self.path} is too sparse for a dense array: its first {self.n_rows:,} rows of "
                f"{width:,} features hold only {self.n_values - self.n_rows:,} values. "
                "Renumber the features, or read it with sklearn.datasets.load_svmlight_file."
            )
        self.blocks.append(np.zeros((n_rows, largest + 1), np.float32))
        self.labels.append(np.empty(n_rows))
        scanner.spread(columns, values, self.blocks[-1], self.labels[-1])
        if self.sizes:
            return
        known = self.number_of_query
        numbers = [known.setdefault(text[a:b], len(known)) for a, b in queries[:, 1:].tolist()]
        self.query_numbers.append(np.repeat(numbers, np.diff(queries[:, 0], append=n_rows)))

    def arrays(self, first: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Join the blocks, releasing each once it is copied."""
        if not self.n_rows:
            raise ValueError(f"{self.path} has no rows.")
        width = self.n_features or self.largest + 1 - first
        if (first and self.has_zero) or self.largest >= first + width:
            raise ValueError(
                f"{self.path} has feature {0 if first else self.largest}, outside the "
                f"{counted(width, 'feature')} expected, numbered from {first}."
            )
        X = np.zeros((self.n_rows, width), np.float32)
        stop = self.n_rows
        while self.blocks:
            block = self.blocks.pop()[:, first:]
            X[stop - len(block) : stop, : block.shape[1]] = block
            stop -= len(block)
        if self.sizes:
            return X, np.concatenate(self.labels), ids_of_sizes(self.sizes, self.n_rows)
        ids = _typed_ids([name.decode() for name in self.number_of_query])
        return X, np.concatenate(self.labels), ids[np.concatenate(self.query_numbers)]

    def _problem(self, status: int, text: bytes, position: int) -> str:
        line = text[text.rfind(b"\n", 0, position) + 1 : text.index(b"\n", position)]
        if status == scanner.NO_QID:
            return (
                f"expected a label and then qid:ID, or a .query file of sizes; found {_shown(line)}"
            )
        word = _shown(text[position:].split(maxsplit=1)[0])
        if status == scanner.INDEX_TOO_LARGE and self.n_features:
            return f"{word} is beyond the {counted(self.n_features, 'feature')} expected"
        return {
            scanner.NOT_A_PAIR: f"expected index:value, found {word}",
            scanner.INDEX_TOO_LARGE: f"{word} is past the limit of {MAX_FEATURE_INDEX:,} features",
            scanner.INDEX_REPEATED: f"{word} repeats a feature of this line",
        }[status]

    def _error(self, text: bytes, position: int, problem: str) -> ValueError:
        line = self.n_lines + text.count(b"\n", 0, position) + 1
        return ValueError(f"{self.path}, line {line}: {problem}.")


def _count(text: bytes, character: str) -> int:
    # Several times faster than bytes.count.
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(character)))


def _to_float(word: bytes) -> float:
    if b"_" in word:  # Python would read 1_0 as 10
        raise ValueError(word)
    return np.nan if word.lower() in (b"null", b"na") else float(word)


def _shown(word: bytes) -> str:
    return repr(word[:40].decode(errors="replace") + "..." * (len(word) > 40))


def _typed_ids(names: list[str]) -> np.ndarray:
    if all(map(_INTEGER.fullmatch, names)):
        numbers = [int(name) for name in names]
        if len(set(numbers)) == len(names) and min(numbers) >= -(2**63) and max(numbers) < 2**63:
            return np.array(numbers, np.int64)
    return np.array(names, object)
