"""The option that asks for a report, and the columns that a report is broken down by."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd

from skmlltr._data.queries import Queries
from skmlltr._data.times import query_times
from skmlltr._report.segments import MIN_QUERIES, Facets
from skmlltr.cli._options import option, panel
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.values import column, query_ids, times
from skmlltr.cli.tables.writing import check_output

ReportFile = Annotated[
    Path | None, option("Also write a page for those who decide.", metavar="FILE")
]
Time = Annotated[
    str | None, panel("Columns")("Dates or numbers, to break the report down by.", metavar="COL")
]


def check_report(report: Path | None, overwrite: bool, others: Sequence[Path]) -> None:
    """`others` are the command's other files."""
    if report is None:
        return
    if report.resolve() in [path.resolve() for path in others]:
        raise ValueError(f"--report names {report}, which this command also uses.")
    check_output(report, overwrite, others, "--report")


def check_breakdown(flag: str, report: Path | None, compared: bool) -> None:
    """For an option that only breaks down a report's comparison with production."""
    if report is None:
        raise ValueError(f"Here {flag} only breaks the report down, so it needs --report FILE.")
    if not compared:
        raise ValueError(
            f"{flag} shows where a model differs from production. Name production in "
            "--reference-model or --reference."
        )


def source_of(paths: Sequence[Path]) -> str:
    return ", ".join(path.name for path in paths)


def facets_of(table: pd.DataFrame, roles: Columns, segments: Sequence[str]) -> Facets:
    """Each query's time, and its value in each of the columns `segments`."""
    queries = Queries.read(query_ids(table, roles.qid), len(table))
    return Facets(
        query_times(times(table, roles.time), queries) if roles.time else None,
        {name: _of_queries(column(table, name, "--segment"), queries) for name in segments},
    )


def _of_queries(cells: pd.Series, queries: Queries) -> pd.Categorical:
    codes, values = pd.factorize(cells.convert_dtypes(), use_na_sentinel=False)
    own = codes[queries.rows[queries.offsets[:-1]]]
    differing = codes != own[queries.codes]
    if differing.any():
        raise ValueError(
            f"--segment takes a column that describes the query, but {cells.name!r} changes within "
            f"the query of row {differing.argmax() + 1}."
        )
    if np.bincount(own).max() < MIN_QUERIES:
        raise ValueError(
            f"--segment: no value of {cells.name!r} has {MIN_QUERIES} queries. Use a coarser one."
        )
    return pd.Categorical(np.array(["(missing)" if pd.isna(v) else str(v) for v in values])[own])
