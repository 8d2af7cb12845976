"""``skmlltr check``"""

from collections import Counter
from dataclasses import replace
from typing import Annotated, Any

import typer

from skmlltr._certify.certificate import Certificate
from skmlltr._certify.certify import certify
from skmlltr._certify.goal import Goal
from skmlltr._certify.records import after
from skmlltr._data.labels import are_unnamed
from skmlltr._kernels.jit import threads
from skmlltr._report.report import Model, Report
from skmlltr.cli._ending import NOT_MET
from skmlltr.cli._goal import GoalOptions
from skmlltr.cli._log import Log
from skmlltr.cli._measuring import Measure, MeasureOptions
from skmlltr.cli._models import load_model, load_models
from skmlltr.cli._options import Data, ModelFile, option
from skmlltr.cli._output import Output
from skmlltr.cli._reports import (
    ReportFile,
    Time,
    report_lines,
    source_of,
    typed,
    with_breakdowns,
    write_report,
)
from skmlltr.cli.tables.columns import Columns, JudgingColumns
from skmlltr.cli.tables.options import FileOptions
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._certified import earlier_certificate
from skmlltr.estimators._check import checking, goal_to_check, require_every_reference
from skmlltr.estimators._for_commands import columns_of


def check(
    *,
    model: ModelFile,
    data: Data,
    strict: Annotated[bool, option("Also fail if a limit is unclear.", "--strict")] = False,
    stated: GoalOptions,
    columns: JudgingColumns,
    report: ReportFile = None,
    output: Output,
    time: Time = None,
    measure: Measure = None,
    file: FileOptions,
) -> None:
    """Judge a model's limits on new queries. The exit status is 3 if one is broken.

    `skmlltr check new.skmlltr next-week.parquet --reference-model live.txt`

    The goal and the columns are those of train. Any limit given here replaces all the stored ones.
    """
    output.check(report, [model, *data, *columns.reference_model], "--report")
    ranker = load_model(model)
    own = [] if are_unnamed(ranker.label_names_) else ranker.label_names_
    known = list(dict.fromkeys([*own, *columns.labels, *stated.labels]))
    goal = goal_to_check(ranker, known, {"confidence": "stored"} | stated.given())
    if not (goal.limits or goal.least_gain):
        raise ValueError(f"{model} has no limit to check. Give one, as in --max-drop relevance=2%.")
    labels = [name for name in known if name in (goal.primary, *goal.limited, *columns.labels)]
    by_segment = any(limit.segment is not None for limit in goal.limits)
    if columns.segment and not (by_segment or report):
        raise ValueError(
            "No limit is by segment. With --segment, give one, as in --max-drop "
            f"{[*goal.limited, goal.primary][0]}=2%@each, or give --report."
        )
    roles = _roles(ranker, replace(columns, labels=labels), goal)
    log = Log.for_model(ranker, data, replace(roles, time=time), file)

    arguments = log.arguments(by_segment=by_segment)
    arguments.pop("time", None)
    measures = MeasureOptions(measure=measure).stated(labels)
    measures = {label: text for label, text in measures.items() if text != "auto"}
    earlier = None if roles.reference else earlier_certificate(load_models(roles.reference_model))
    with threads(None):
        judged, evaluate = checking(
            ranker, goal, measures, roles.page_cap, roles.unknown_label, **arguments
        )
        require_every_reference(ranker, stated.given(), judged)
        evaluation = evaluate(judged)
        certificate = after(certify(evaluation, goal).certificate, earlier)
        if report:
            page = Report(
                source=source_of(data),
                evaluation=evaluation,
                goal=goal,
                models=[Model(name=str(model), file=typed(model))],
                earlier=earlier,
            )
            facets = log.facets(roles.segment[1:] if by_segment else roles.segment)
            write_report(with_breakdowns(page, judged, evaluate, facets), report)

    failing = ("broken", "unclear") if strict else ("broken",)
    statuses: Counter[str] = Counter(limit.status for limit in certificate.limits)
    _, *reasons = str(certificate).splitlines()  # the first line is the verdict on shipping
    if goal.least_gain:
        status = _least_gain_status(certificate)
        statuses[status] += 1
        outcome = status if status == "holds" else f"is {status}"
        reasons.insert(0, f"The least gain of {100 * goal.least_gain:g}% {outcome}.")
    passed = not any(statuses[status] for status in failing)
    output.result(
        {"model": model, "report": report, "passed": passed, "certificate": certificate.to_dict()},
        [_headline(statuses, passed), *reasons, *report_lines(report)],
    )
    if not passed:
        raise typer.Exit(NOT_MET)


def _roles(ranker: BaseRanker, given: JudgingColumns, goal: Goal) -> Columns:
    """Those that are `given`, and for the rest those that the model was trained with."""
    stored: dict[str, Any] = columns_of(ranker)
    if given.reference_model:
        stored.pop("reference", None)
    for name in ("weight", "map_label"):
        by_label = stored.get(name, {})
        stored[name] = {x: own for x, own in by_label.items() if x in ("", *given.labels)}
    missing = {name: own for name, own in stored.items() if getattr(given, name) in (None, [], {})}
    roles = replace(given, **missing).completed(ranker)
    gain = getattr(getattr(ranker, "certificate_", None), "gain", None)
    is_relative = goal.least_gain or any(limit.relative for limit in goal.limits)
    if is_relative and not roles.references and gain and gain.reference_name:
        raise ValueError(
            f"The limits are measured from production, which was {gain.reference_name}. Name it "
            "in --reference-model, or a column of its scores in --reference."
        )
    return roles


def _least_gain_status(certificate: Certificate) -> str:
    """A `min_gain` on the primary label is checked as one more limit."""
    gain = certificate.gain
    goal = certificate.goal
    if gain is None:
        return "unclear"
    low, high = gain.interval if goal.confidence else (gain.change, gain.change)
    if high < goal.least_gain:
        return "broken"
    return "holds" if low >= goal.least_gain else "unclear"


def _headline(counts: Counter[str], passed: bool) -> str:
    total = counts.total()
    if counts["holds"] == total:
        return "Passed: every limit holds."
    status = "broken" if counts["broken"] else "unclear"
    verb = "is" if counts[status] == 1 else "are"
    which = "the limit" if total == 1 else f"{counts[status]} of {total} limits"
    if passed:
        return f"Passed: nothing is shown to be broken, but {which} {verb} unclear (see --strict)."
    return f"Failed: {which} {verb} {status}."
