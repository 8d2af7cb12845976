"""The options for a report, and writing one whose commands work at a shell."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from skmlltr._certify.evaluation import Evaluation
from skmlltr._certify.goal import Goal
from skmlltr._data.ranking_data import RankingData
from skmlltr._goals.limits import Evidence
from skmlltr._measures.scoring import Scoring
from skmlltr._report.page import Model, Page
from skmlltr._report.report import Model as Named
from skmlltr._report.report import Report
from skmlltr._report.segments import EVERY, Breakdown, Facets, Mask
from skmlltr._support.files import atomic_path
from skmlltr.estimators._seam import candidates_of
from skmlltr.export._export import FORMATS

_SUFFIXES = {"lightgbm": ".txt", "onnx": ".onnx", "ranklib": ".xml"}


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


def write_page(page: Page, path: Path) -> None:
    engines = {engine: _SUFFIXES.get(engine, ".json") for engine in FORMATS}
    with atomic_path(path) as scratch:
        scratch.write_text(replace(page, engines=engines).html(), "utf-8", "backslashreplace")


def typed(path: Path) -> str:
    """A path that cannot be taken for an option."""
    return os.path.join(os.curdir, path) if str(path).startswith("-") else str(path)
