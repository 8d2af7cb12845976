"""``skmlltr train``"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from skmlltr._kernels.jit import threads
from skmlltr._report.report import Report
from skmlltr._report.segments import Facets
from skmlltr.cli._cluster import ClusterOptions
from skmlltr.cli._fit_figures import data_of, figure_lines, gains_of, judge_for, label_figures
from skmlltr.cli._goal import GoalOptions
from skmlltr.cli._measuring import MeasureOptions
from skmlltr.cli._methods import ModelOptions, TradeOffOptions, setting, with_auto
from skmlltr.cli._models import load_model, load_models
from skmlltr.cli._options import Data, as_typed, option
from skmlltr.cli._output import Output
from skmlltr.cli._reports import (
    ReportFile,
    check_breakdown,
    front_report,
    guardrail_report,
    scores_report,
    source_of,
    with_breakdowns,
    write_report,
)
from skmlltr.cli._saving import finish, save
from skmlltr.cli._terminal import tell
from skmlltr.cli._training import Trained, Training
from skmlltr.cli.tables.columns import Columns, JudgingColumns
from skmlltr.cli.tables.options import FileOptions, Validation
from skmlltr.estimators._for_commands import candidates_on, forgetful
from skmlltr.estimators._settings import held_out_part


def train(
    *,
    context: typer.Context,
    data: Data,
    out: Annotated[Path, option("Where to save the model.", metavar="FILE")],
    goal: GoalOptions,
    roles: Columns,
    report: ReportFile = None,
    output: Output,
    measures: MeasureOptions,
    model: ModelOptions,
    max_trees: Annotated[str | None, with_auto("The most trees in the model.", "N", int)] = None,
    validation: Validation = None,
    init_model: Annotated[Path | None, setting("A model to add trees to.", metavar="FILE")] = None,
    trade_off: TradeOffOptions,
    file: FileOptions,
    cluster: ClusterOptions,
) -> None:
    """Train the model that is best on one label within your limits, and say whether to ship it.

    `skmlltr train log.parquet --primary revenue --max-drop relevance=2% --reference-model live.txt
    --out new.skmlltr --report new.html`

    The first group of options is enough for that. The exit status is 3 if the verdict is "keep".
    """
    inputs = [*data, *(validation or ()), *roles.reference_model]
    output.check(out, inputs)
    output.check(report, [*inputs, out, init_model], "--report")
    cluster.check(file)
    stated = trade_off.given() | goal.given()
    if max_trees is not None:
        stated["max_trees"] = max_trees
    model.method = model.method or ("guardrail" if goal.labels else "wc-mgda")
    ranker = model.ranker(stated, roles, n_jobs=model.jobs, verbose=int(not output.quiet))
    if roles.references:
        model.require_reference()
    training = Training(
        method=model.method, ranker=ranker, goal=goal, stated=roles, measures=measures, file=file,
        production=load_models(roles.reference_model), output=output,
        initial=None if init_model is None else load_model(init_model),
    )  # fmt: skip
    _check_options(training, report, has_held_out=bool(validation and not cluster.scheduler))

    if cluster.scheduler:
        trained = training.on(cluster, data, validation)
    else:
        trained = training.here(data, validation)
    saved = save(ranker, out)

    with threads(model.jobs):
        gains = gains_of(ranker, trained.logs)
        if report:
            reading = as_typed(context, JudgingColumns, file)
            write_report(_report(training, trained, saved, validation or data, reading), report)
    by_label = label_figures(ranker, trained.figures)
    document = {
        "method": model.method, "data": trained.size, "features": list(ranker.feature_names_in_),
        "k": ranker.k, "labels": by_label, "gains": gains, "settings": ranker.settings_,
    }  # fmt: skip
    lines = [] if training.is_judged else figure_lines(ranker, by_label, gains)
    finish(ranker, saved, report, output, document, lines)


def _check_options(training: Training, report: Path | None, has_held_out: bool) -> None:
    goal = training.goal
    roles = training.stated
    if goal.limits and not (goal.primary or roles.labels):
        raise ValueError("Name the label to make as good as possible in --primary.")
    if goal.by_segment and not roles.segment:
        raise ValueError("A limit is by segment. Name the column of the segments in --segment.")
    if training.is_judged:
        if len(roles.segment) > 1:
            tell("warning: Only the first --segment is used. check --report shows them all.")
        return
    if report and not has_held_out:
        raise ValueError(
            "--report needs --primary and a limit, such as --max-drop. Without --scheduler, "
            "held-out queries in --validation will also do."
        )
    if roles.segment and training.method != "front":
        check_breakdown("--segment", report, bool(roles.references))


def _report(
    training: Training, trained: Trained, saved: Path, paths: list[Path], reading: list[str]
) -> Report:
    """`paths` hold the held-out queries, and `reading` has the options that they were read with."""
    ranker = training.ranker
    source = source_of(paths)
    if training.is_judged:
        page = guardrail_report(ranker, saved, source)
        log = trained.logs.get("validation") or trained.logs.get("train")
        if log is None or not (log.roles.time and log.roles.references):
            return page
        data = data_of(ranker, log)
        if "validation" not in trained.logs:
            data = held_out_part(ranker, data)
        return with_breakdowns(page, data, partial(candidates_on, ranker), Facets(data.times))
    log = trained.logs["validation"]
    if training.method == "front":
        return front_report(ranker, saved, None, log, paths, reading)
    data = data_of(ranker, log)
    scores = {str(saved): ranker.predict(log.features)}
    references = dict(zip(data.reference_names, data.references, strict=True))
    rankers = {str(saved): forgetful(ranker) if ranker.early_stopping_rounds else ranker}
    return scores_report(source, judge_for(ranker, data), log, data, scores, references, rankers)
