"""Making a report from each of its sources, and writing one whose commands work at a shell."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from skmlltr._candidates.flattery import reference_figures
from skmlltr._certify.evaluation import Evaluation, Evaluator
from skmlltr._certify.goal import Goal
from skmlltr._data.ranking_data import RankingData
from skmlltr._measures.reading import Measures
from skmlltr._measures.scoring import Scoring
from skmlltr._report.report import Model, Report, example_for, example_goal
from skmlltr._report.segments import Facets
from skmlltr._support.files import atomic_path
from skmlltr.cli._log import Log
from skmlltr.cli._models import add_known_features, features
from skmlltr.cli._options import option, panel
from skmlltr.estimators._base import BaseRanker, schema_of
from skmlltr.estimators._check import fair_queries
from skmlltr.estimators._for_commands import candidates_of, columns_of, front_evaluator
from skmlltr.estimators._settings import read_features
from skmlltr.export._export import FORMATS
from skmlltr.metrics._judge import Judge

_SUFFIXES = {"lightgbm": ".txt", "onnx": ".onnx", "ranklib": ".xml"}

ReportFile = Annotated[
    Path | None, option("Also write a page for those who decide.", metavar="FILE")
]
Time = Annotated[
    str | None, panel("Columns")("Dates or numbers, to break the report down by.", metavar="COL")
]


def check_breakdown(flag: str, report: Path | None, compared: bool) -> None:
    """For an option that only breaks down a report's comparison with production."""
    if report is None:
        raise ValueError(f"Here {flag} only breaks the report down, so it needs --report FILE.")
    if not compared:
        raise ValueError(
            f"{flag} shows where a model differs from production. Name production in "
            "--reference-model or --reference."
        )


def guardrail_report(ranker: Any, file: Path, source: str) -> Report:
    """The page of a fitted guardrail that is saved in `file`. It needs no data."""
    kept = candidates_of(ranker)
    if kept is None:
        raise ValueError(
            f"{file} holds no held-out figures to draw. Judge it on a log with skmlltr evaluate "
            "or skmlltr check, and give them --report."
        )
    segment_columns = columns_of(ranker).get("segment", [])
    return Report(
        source=source,
        evaluation=kept.evaluation,
        goal=ranker.certificate_.goal,
        select=["skmlltr", "select", typed(file)],
        fixed_primary=True,
        fixed_labels=kept.evaluation.origin is not None,
        earlier=kept.earlier,
        segment_column=kept.segment_column or next(iter(segment_columns), None),
    )


def front_report(
    front: Any, file: Path, goal: Goal | None, log: Log, data: Sequence[Path], options: list[str]
) -> Report:
    """The page of a front on the held-out `log`, which is `data` as read with these `options`."""
    opening = goal or example_goal(front.measures_)
    return Report(
        source=source_of(data),
        evaluation=front_evaluator(front, **log.arguments())(opening),
        goal=opening,
        is_example=goal is None,
        select=["skmlltr", "select", typed(file), *(f"--data={path}" for path in data), *options],
        fixed_primary=True,
        fixed_labels=True,
    )


def scores_report(
    source: str,
    judge: Judge,
    log: Log,
    data: RankingData,
    scores: Mapping[str, np.ndarray],
    references: Mapping[str, np.ndarray],
    rankers: Mapping[str, BaseRanker],
    counts_every_query: bool = False,
) -> Report:
    """The page of some rankings, by each label's first measure. `rankers` gave some of them.

    A query on which a measure is undefined is left out, or with `counts_every_query` counts as 0.
    """
    facets = log.facets(log.roles.segment)
    n_labels = len(data.labels.names)
    own, ndcgs = judge.scoring.measures[:n_labels], judge.scoring.measures[-n_labels:]
    fair = _fair_to_all({x: rankers[x] for x in scores if x in rankers}, log, data, own)
    rows = fair[data.queries.codes]
    kept = data if fair.all() else data.side(rows)
    scoring = Scoring(kept, (*own, *ndcgs))
    ranges = np.nan_to_num(scoring.ranges) if counts_every_query else scoring.ranges
    figures = [scoring.figures(values[rows]) for values in scores.values()]
    figures += [reference_figures(kept, scoring, values[rows]) for values in references.values()]

    def evaluate(grouped: RankingData) -> Evaluation:
        segments = grouped.segments and grouped.segments.take(np.flatnonzero(fair))
        groups = (kept.fingerprints, kept.users, segments)
        evaluator = Evaluator(scoring.axes, scoring.weights, ranges, *groups)
        return Evaluation(
            sample=replace(evaluator.sample, n_seen=int(np.sum(~fair))),
            rankings=list(map(evaluator, figures)),
            candidates=list(range(len(scores))),
            references={name: at for at, name in enumerate(references, start=len(scores))},
        )

    evaluation = evaluate(data)
    models = [Model(name=name, file=typed(name) if name in rankers else None) for name in scores]
    goal = example_for(evaluation)
    report = Report(source=source, evaluation=evaluation, goal=goal, is_example=True, models=models)
    return with_breakdowns(report, data, evaluate, facets)


def _fair_to_all(
    rankers: Mapping[str, BaseRanker], log: Log, data: RankingData, measures: Measures
) -> np.ndarray:
    """The mask of the queries on which `check` would judge each of the rankers."""
    fair = np.ones(len(data.queries), dtype=bool)
    for name, ranker in rankers.items():
        add_known_features(ranker, log.table, log.roles)
        X = read_features(ranker, features(ranker, log.table), schema_of(ranker))
        try:
            fair &= fair_queries(ranker, replace(data, features=X), measures)[0]
        except ValueError as error:
            raise ValueError(f"The report can give no verdict on {name}. {error}") from error
    if not fair.any():
        raise ValueError("The report can give no verdict, since no query is new to every model.")
    return fair


def with_breakdowns(
    report: Report, data: RankingData, evaluate: Callable[[RankingData], Evaluation], facets: Facets
) -> Report:
    """With a table for each of the `facets`. `evaluate` made the report's evaluation of `data`."""
    found = facets.broken_down(lambda own: evaluate(replace(data, segments=own)))
    column = data.segments.column if data.segments else report.segment_column
    return replace(report, breakdowns=found, segment_column=column)


def write_report(report: Report, path: Path) -> None:
    engines = {engine: _SUFFIXES.get(engine, ".json") for engine in FORMATS}
    with atomic_path(path) as scratch:
        scratch.write_text(replace(report, engines=engines).html(), "utf-8", "backslashreplace")


def report_lines(report: Path | None) -> list[str]:
    return [f"Report: {report.absolute()}"] if report else []


def source_of(paths: Sequence[Path]) -> str:
    return ", ".join(path.name for path in paths)


def typed(path: Path | str) -> str:
    """A path that cannot be taken for an option."""
    return os.path.join(os.curdir, path) if str(path).startswith("-") else str(path)
