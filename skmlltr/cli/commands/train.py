"""``skmlltr train``"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from skmlltr._kernels.jit import threads
from skmlltr._report.report import Report
from skmlltr._report.segments import Facets
from skmlltr.cli._cluster import ClusterOptions
from skmlltr.cli._fit_figures import data_of, figure_lines, gains_of, judge_for, label_figures
from skmlltr.cli._front_page import front_page
from skmlltr.cli._goal import GoalOptions
from skmlltr.cli._measuring import MeasureOptions, scores_report
from skmlltr.cli._methods import (
    ModelOptions,
    TradeOffOptions,
    check_relative,
    setting,
    with_auto,
)
from skmlltr.cli._models import load_model, load_models
from skmlltr.cli._options import Data, Overwrite, option
from skmlltr.cli._report_options import (
    ReportFile,
    check_breakdown,
    check_report,
    facets_of,
    source_of,
)
from skmlltr.cli._reporting import guardrail_report, with_breakdowns, write_report
from skmlltr.cli._saving import finish, save
from skmlltr.cli._terminal import Terminal, tell
from skmlltr.cli._training import Trained, Training
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.options import FileOptions, Validation
from skmlltr.cli.tables.writing import check_output
from skmlltr.estimators._for_commands import candidates_on
from skmlltr.estimators._settings import held_out_part


def train(
    *,
    data: Data,
    out: Annotated[Path, option("Where to save the model.", metavar="FILE")],
    goal: GoalOptions,
    roles: Columns,
    report: ReportFile = None,
    overwrite: Overwrite = False,
    terminal: Terminal,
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
    inputs = [*data, *(validation or ()), *map(Path, roles.reference_model)]
    check_output(out, overwrite, inputs)
    check_report(report, overwrite, [*inputs, out, *filter(None, [init_model])])
    cluster.check(file)
    stated = trade_off.given() | goal.given()
    if max_trees is not None:
        stated["max_trees"] = max_trees
    model = model.with_method("guardrail" if goal.labels else "wc-mgda")
    ranker = model.ranker(stated, roles, n_jobs=model.jobs, verbose=int(not terminal.quiet))
    check_relative(ranker, roles.references)
    if roles.references:
        model.require_reference()
    training = Training(
        method=model.method, ranker=ranker, goal=goal, stated=roles, measures=measures, file=file,
        production=load_models(roles.reference_model), terminal=terminal,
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
            write_report(_report(training, trained, saved, validation or data), report)
    by_label = label_figures(ranker, trained.figures)
    document = {
        "method": model.method, "data": trained.size, "features": list(ranker.feature_names_in_),
        "k": ranker.k, "labels": by_label, "gains": gains, "settings": ranker.settings_,
    }  # fmt: skip
    lines = [] if training.is_judged else figure_lines(ranker, by_label, gains)
    finish(ranker, saved, report, terminal, document, lines)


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


def _with_periods(page: Report, guardrail: Any, trained: Trained) -> Report:
    log = trained.logs.get("validation") or trained.logs.get("train")
    if log is None or not (log.roles.time and log.roles.references):
        return page
    data = data_of(guardrail, log)
    if "validation" in trained.logs:
        facets = facets_of(log.table, log.roles, [])
    else:
        data = held_out_part(guardrail, data)
        facets = Facets(data.times)
    return with_breakdowns(page, data, partial(candidates_on, guardrail), facets)


def _report(training: Training, trained: Trained, saved: Path, judged: list[Path]) -> Report:
    ranker = training.ranker
    if training.is_judged:
        return _with_periods(guardrail_report(ranker, saved, source_of(judged)), ranker, trained)
    log = trained.logs["validation"]
    if training.method == "front":
        return front_page(ranker, saved, None, log, judged, training.file)
    data = data_of(ranker, log)
    return scores_report(
        judge_for(ranker, data),
        data,
        scores={str(saved): ranker.predict(log.features)},
        references=dict(zip(data.reference_names, data.references, strict=True)),
        files=[str(saved)],
        facets=facets_of(log.table, log.roles, log.roles.segment),
        source=source_of(judged),
    )
