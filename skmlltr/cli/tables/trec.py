"""Reading TREC runs and their judgments as one table."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from skmlltr.cli.tables.formats import DOCUMENT
from skmlltr.datasets._text import open_text

LABEL = "relevance"
_RUN = "qid Q0 docid rank score tag"
_QRELS = "qid iteration docid relevance"


def read_trec(runs: Sequence[Path], qrels: Path, encoding: str | None) -> pd.DataFrame:
    """A row for each document that is judged or retrieved for a judged query.

    Each run's scores are under its path. As in trec_eval, a negative grade is no judgment.
    """
    grades = _column(qrels, _QRELS, LABEL, encoding)
    columns = {LABEL: grades.where(grades >= 0)}
    judged = grades.index.unique("qid")
    for run in runs:
        scores = _column(run, _RUN, "score", encoding)
        columns[str(run)] = scores[scores.index.isin(judged, "qid")]
        if not columns[str(run)].index.isin(grades.index).any():
            raise ValueError(f"{qrels} judges no document that {run} retrieves for a query.")
    return pd.concat(columns, axis=1).reset_index()


def _column(path: Path, layout: str, name: str, encoding: str | None) -> pd.Series:
    """The numbers in one field, by query and document."""
    fields = layout.split()
    found = {}
    at = fields.index(name)
    with open_text(path, encoding, "surrogateescape") as lines:
        for number, cells in enumerate(map(str.split, lines), 1):
            if not cells or cells[0].startswith("#"):
                continue
            try:
                if len(cells) != len(fields):
                    raise ValueError(f"it has {len(cells)} fields")
                key = (cells[0], cells[2])
                if key in found:
                    raise ValueError(f"query {key[0]!r} already has the document {key[1]!r}")
                found[key] = float(cells[at])
            except ValueError as error:
                raise ValueError(f"{path}, line {number}, is not '{layout}': {error}.") from None
    if not found:
        raise ValueError(f"{path} has no rows.")
    return pd.Series(found).rename_axis(["qid", DOCUMENT])
