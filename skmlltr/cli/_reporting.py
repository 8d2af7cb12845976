"""Making a report from each of its sources, and writing one whose commands work at a shell."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from skmlltr._certify.evaluation import Evaluation
from skmlltr._certify.goal import Goal
from skmlltr._data.ranking_data import RankingData
from skmlltr._report.report import Model, Report, example_for
from skmlltr._report.segments import Facets
from skmlltr._support.files import atomic_path
from skmlltr.estimators._for_commands import candidates_of, columns_of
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
    segment_columns = columns_of(ranker).get("segment", [])
    return Report(
        source=source or file.name,
        evaluation=kept.evaluation,
        goal=ranker.certificate_.goal,
        select=["skmlltr", "select", typed(file)],
        fixed_primary=True,
        earlier=kept.earlier,
        segment_column=kept.segment_column or next(iter(segment_columns), None),
    )


def models_report(
    evaluation: Evaluation, goal: Goal | None, models: Mapping[str, Path | None], source: str
) -> Report:
    """The page of one or more finished rankings. Without a `goal`, it opens with an example.

    `models` has each candidate's name, in order, and its file unless it is a column of scores.
    """
    named = [Model(name=name, file=typed(file) if file else None) for name, file in models.items()]
    return Report(
        source=source,
        evaluation=evaluation,
        goal=goal or example_for(evaluation),
        is_example=goal is None,
        models=named,
    )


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
    found = facets.broken_down(lambda own: evaluate(replace(data, segments=own)))
    column = data.segments.column if data.segments else report.segment_column
    return replace(report, breakdowns=found, segment_column=column)


def write_report(report: Report, path: Path) -> None:
    engines = {engine: _SUFFIXES.get(engine, ".json") for engine in FORMATS}
    with atomic_path(path) as scratch:
        scratch.write_text(replace(report, engines=engines).html(), "utf-8", "backslashreplace")


def typed(path: Path) -> str:
    """A path that cannot be taken for an option."""
    return os.path.join(os.curdir, path) if str(path).startswith("-") else str(path)
