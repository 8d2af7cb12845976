"""The options for a report, and writing one whose commands work at a shell."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from skmlltr._certify.evaluation import Evaluation
from skmlltr._certify.goal import Goal
from skmlltr._data.queries import Queries
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.times import query_times
from skmlltr._goals.limits import Evidence
from skmlltr._goals.verdicts import MIN_QUERIES
from skmlltr._measures.scoring import Scoring
from skmlltr._report.page import Model, Page
from skmlltr._report.report import Model as Named
from skmlltr._report.report import Report
from skmlltr._report.segments import EVERY, Breakdown, Facets, Mask
from skmlltr._support.files import atomic_path
from skmlltr.cli._options import Repeated, names, option
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.options import FileOptions
from skmlltr.cli.tables.values import column, query_ids, times
from skmlltr.cli.tables.writing import check_output
from skmlltr.estimators._seam import candidates_of
from skmlltr.export._export import FORMATS

_SUFFIXES = {"lightgbm": ".txt", "onnx": ".onnx", "ranklib": ".xml"}

Segment = Annotated[
    Repeated,
    option("Columns of a query, such as its country, to break the report down by.", metavar="COLS"),
]


@dataclass(kw_only=True)
class ReportOptions:
    report: Annotated[
        Path | None, option("Also write a page for those who decide.", metavar="FILE")
    ] = None
    segment: Segment = None

    def check(
        self, overwrite: bool, others: Sequence[Path], compared: bool, by_time: bool = False
    ) -> None:
        """`others` are the command's other files, and `compared` says that there is a reference."""
        if (self.segment or by_time) and not (self.report and compared):
            flag = "--segment" if self.segment else "--time"
            raise ValueError(
                f"{flag} needs --report, and a table with a --reference to compare with."
            )
        if self.report:
            if self.report.resolve() in [path.resolve() for path in others]:
                raise ValueError(f"--report names {self.report}, which this command also uses.")
            check_output(self.report, overwrite, others, "--report")


def guardrail_report(ranker: Any, file: Path, source: str = "") -> Report:
    """The page of a fitted guardrail that is saved in `file`. It needs no data."""
    kept = candidates_of(ranker)
    if kept is None:
        raise ValueError(
            f"{file} holds no held-out figures to draw. Judge it on a log with skmlltr evaluate "
            "or skmlltr check, and give them --report."
        )
    return Report(
        source=source or file.name,
        evaluation=kept.evaluation,
        goal=ranker.certificate_.goal,
        select=["skmlltr", "select", typed(file)],
        fixed_primary=True,
        earlier=kept.earlier,
        segment_column=kept.segment_column,
    )


def front_report(
    evaluation: Evaluation, goal: Goal, arguments: Sequence[str], source: str
) -> Report:
    """The page of a front, whose `evaluation` was made for this `goal`.

    `arguments` are those of `skmlltr select` that name the front and describe the same data.
    """
    select = ["skmlltr", "select", *arguments]
    fixed = {"fixed_primary": True, "fixed_labels": True}
    return Report(source=source, evaluation=evaluation, goal=goal, select=select, **fixed)  # type: ignore[arg-type]


def models_report(
    evaluation: Evaluation, goal: Goal | None, models: Mapping[str, Path | None], source: str
) -> Report:
    """The page of one or more finished rankings. Without a `goal`, it opens with an example.

    `models` has each candidate's name, in order, and its file unless it is a column of scores.
    """
    named = [Named(name=name, file=file and typed(file)) for name, file in models.items()]
    return Report(source=source, evaluation=evaluation, goal=goal, models=named)


def with_breakdowns(
    report: Report,
    data: RankingData,
    evaluate: Callable[[RankingData], Evaluation],
    facets: Facets | None = None,
) -> Report:
    """With a table by period, and one for each column of `facets`.

    `evaluate` is what made the report's evaluation of `data`. The default is the times of `data`.
    """
    facets = facets or Facets(data.times)
    found: list[Breakdown] = facets.broken_down(lambda own: evaluate(replace(data, segments=own)))
    return replace(report, breakdowns=found, segment_column=data.segments and data.segments.column)


def write_report(report: Report, path: Path) -> None:
    engines = {engine: _SUFFIXES.get(engine, ".json") for engine in FORMATS}
    with atomic_path(path) as scratch:
        scratch.write_text(replace(report, engines=engines).html(), "utf-8", "backslashreplace")


def comparison(
    data: Sequence[Path],
    scoring: Scoring,
    figures: Mapping[str, np.ndarray],
    references: Mapping[str, np.ndarray],
    files: Iterable[str],
    facets: Facets,
    held_out: Mask = EVERY,
) -> Page:
    """The page for rankings that were measured on one table. Some are named by their `files`."""
    own, n_labels = [values[held_out] for values in figures.values()], len(scoring.names)
    evidence = Evidence(scoring.weights[held_out], [base[held_out] for base in references.values()])
    paths = {name: typed(Path(name)) for name in files}
    return Page(
        source=", ".join(path.name for path in data),
        axes=scoring.axes[:n_labels],
        models=[
            Model(name=name, mark=str(row + 1), row=row, file=paths.get(name))
            for row, name in enumerate(figures)
        ],
        figures=own,
        evidence=evidence,
        references=list(references),
        breakdowns=facets.breakdowns(held_out, own, evidence, n_labels),
    )


def read_facets(
    paths: Sequence[Path], file: FileOptions, roles: Columns, segment: Repeated
) -> tuple[Facets, list[str]]:
    """Also the columns of text that have no other role, and so are to be no features."""
    wanted = Columns(qid=roles.qid, time=roles.time, drop=names(segment))
    if not (wanted.time or wanted.drop):
        return Facets(), []
    table = file.read(paths, wanted)
    queries = Queries.read(query_ids(table, wanted.qid), len(table))
    facets = Facets(
        query_times(times(table, wanted.time), queries) if wanted.time else None,
        {name: _of_queries(column(table, name, "--segment"), queries) for name in wanted.drop},
    )
    text = [name for name in wanted.drop if not is_numeric_dtype(table[name])]
    return facets, [name for name in text if name not in roles.named]


def _of_queries(cells: pd.Series, queries: Queries) -> pd.Categorical:
    codes, values = pd.factorize(cells.convert_dtypes(), use_na_sentinel=False)
    own = codes[queries.rows[queries.offsets[:-1]]]
    if (differing := codes != own[queries.codes]).any():
        raise ValueError(
            f"--segment takes a column that describes the query, but {cells.name!r} changes within "
            f"the query of row {differing.argmax() + 1}."
        )
    if np.bincount(own).max() < MIN_QUERIES:
        raise ValueError(
            f"--segment: no value of {cells.name!r} has {MIN_QUERIES} queries. Use a coarser one."
        )
    return pd.Categorical(np.array(["(missing)" if pd.isna(v) else str(v) for v in values])[own])


def write_page(page: Page, path: Path) -> None:
    engines = {engine: _SUFFIXES.get(engine, ".json") for engine in FORMATS}
    with atomic_path(path) as scratch:
        scratch.write_text(replace(page, engines=engines).html(), "utf-8", "backslashreplace")


def typed(path: Path) -> str:
    """A path that cannot be taken for an option."""
    return os.path.join(os.curdir, path) if str(path).startswith("-") else str(path)
