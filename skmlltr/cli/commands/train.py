"""``skmlltr train``"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import pandas as pd

from skmlltr._kernels.jit import threads
from skmlltr._report.report import Report
from skmlltr._support.names import listed
from skmlltr.cli import _fit_figures as figures
from skmlltr.cli._cluster import ClusterOptions, sample
from skmlltr.cli._goal import GoalOptions
from skmlltr.cli._lightgbm_errors import blaming_booster_params
from skmlltr.cli._log import Log, as_validation, in_words
from skmlltr.cli._measuring import MeasureOptions, scores_report
from skmlltr.cli._methods import (
    ModelOptions,
    TradeOffOptions,
    check_relative,
    setting,
    with_auto,
    without_none,
)
from skmlltr.cli._models import load_model
from skmlltr.cli._options import Data, Overwrite, option
from skmlltr.cli._report_options import (
    ReportFile,
    check_breakdown,
    check_report,
    facets_of,
    source_of,
)
from skmlltr.cli._reporting import guardrail_report, write_report
from skmlltr.cli._saving import finish, save
from skmlltr.cli._terminal import Terminal, tell
from skmlltr.cli._training_roles import is_readable, training_roles
from skmlltr.cli.tables.columns import Columns, remember
from skmlltr.cli.tables.features import features_of
from skmlltr.cli.tables.options import FileOptions, Validation
from skmlltr.cli.tables.targets import label_names
from skmlltr.cli.tables.values import require_query_ids
from skmlltr.cli.tables.writing import check_output
from skmlltr.estimators._seam import BaseRanker, candidates_of

_MOST_LISTED = 30  # columns in one line of progress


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
    is_guardrail = model.method == "guardrail"
    ranker = model.ranker(stated, roles, n_jobs=model.jobs, verbose=int(not terminal.quiet))
    check_relative(ranker, roles.references)
    if roles.references:
        model.require_reference()
    _check_goal(goal, roles)
    is_judged = is_guardrail and bool(goal.limits or roles.references)
    if report and not is_judged and (cluster.scheduler or not validation):
        source = "--scheduler" if cluster.scheduler else "no --validation"
        raise ValueError(
            f"With {source}, --report needs --primary and a limit, such as --max-drop."
        )
    if roles.segment and not is_judged:
        check_breakdown("--segment", report, bool(roles.references))
    initial = None if init_model is None else load_model(init_model)
    production = {name: load_model(Path(name)) for name in roles.reference_model}

    def prepare(table: pd.DataFrame) -> Columns:
        settled = training_roles(table, roles, goal if is_guardrail else None, production)
        labels = label_names(table, settled)
        ranker.set_params(**measures.parameters(labels, file.format))
        _check_bounds(model.method, ranker, labels)
        _show_columns(table, settled, terminal)
        return settled

    logs = {}
    if cluster.scheduler:
        with cluster.connected():
            table = sample(data, roles)
            roles = prepare(table)
            paths = without_none(train=data, validation=validation)
            features = features_of(table, roles)
            size, measured = cluster.fit(ranker, roles, features, paths, production, initial)
    else:
        table = file.read(data, replace(roles, needed=goal.labels))
        require_query_ids(table, roles.qid)
        roles = prepare(table)
        log = Log.for_training(table, roles, initial or next(iter(production.values()), None))
        logs["train"] = log
        if validation:
            logs["validation"] = log.validation(validation, file)
        size = log.size
        terminal.progress(f"Training {model.method} on {in_words(size)}.")
        _fit(ranker, logs, _to_build_on(production, log, is_guardrail), initial, is_judged)
    remember(ranker, asdict(roles))
    saved = save(ranker, out)

    gains = figures.certified_gains(ranker.certificate_) if is_judged else []
    with threads(model.jobs):
        if not cluster.scheduler:
            measured = figures.measured(ranker, logs)
            gains = gains if is_judged else figures.uncertified_gains(ranker, logs)
        if report:
            write_report(_report(ranker, saved, logs, source_of(validation or data)), report)
    by_label = figures.label_figures(ranker, measured)
    document = {
        "method": model.method, "data": size, "features": list(ranker.feature_names_in_),
        "k": ranker.k, "labels": by_label, "gains": gains, "settings": ranker.settings_,
    }  # fmt: skip
    lines = [] if is_guardrail else figures.figure_lines(ranker, by_label, gains)
    finish(ranker, saved, report, terminal, document, lines)


def _check_goal(goal: GoalOptions, roles: Columns) -> None:
    if goal.limits and not (goal.primary or roles.labels):
        raise ValueError("Name the label to make as good as possible in --primary.")
    if goal.by_segment and not roles.segment:
        raise ValueError("A limit is by segment. Name the column of the segments in --segment.")


def _check_bounds(method: str | None, ranker: Any, labels: Sequence[str]) -> None:
    if hasattr(ranker, "bounds") and len(labels) > 1 and not (ranker.primary and ranker.bounds):
        raise ValueError(f"With several labels, --method {method} needs --primary and --bounds.")


def _show_columns(table: pd.DataFrame, roles: Columns, terminal: Terminal) -> None:
    features = features_of(table, roles)
    terminal.progress(f"Features: {listed(features, _MOST_LISTED)}.")
    used = {*features, *label_names(table, roles), *roles.beside_labels, *roles.segment}
    unused = [name for name in table if name not in used]
    if unused:
        terminal.progress(
            f"Not used: {listed(unused, _MOST_LISTED)}. --keep-feature adds a column that is "
            "known when ranking."
        )


def _to_build_on(
    production: Mapping[str, BaseRanker], log: Log, is_guardrail: bool
) -> Mapping[str, BaseRanker]:
    """Production's models, unless only their scores can be used."""
    if log.roles.reference:
        return {}
    for name, model in production.items():
        if not is_readable(model, log.table, log.features, log.roles.page_cap):
            if is_guardrail:
                tell(
                    f"warning: {name} reads columns that are not features here, or are not the "
                    "same categories. So the new model imitates its scores, and keeps none of its "
                    "trees."
                )
            return {}
    return production


def _fit(
    ranker: BaseRanker,
    logs: Mapping[str, Log],
    production: Mapping[str, BaseRanker],
    initial: BaseRanker | None,
    by_segment: bool,
) -> None:
    arguments = logs["train"].arguments(production, by_segment)
    if "validation" in logs:
        arguments |= as_validation(logs["validation"].arguments(production, by_segment))
    with blaming_booster_params(bool(ranker.booster_params)):
        ranker.fit(**arguments, init_model=initial)


def _report(ranker: BaseRanker, saved: Path, logs: Mapping[str, Log], source: str) -> Report:
    if candidates_of(ranker):
        if len(logs["train"].roles.segment) > 1:
            tell("warning: This page shows the first --segment. check --report shows them all.")
        return guardrail_report(ranker, saved, source)
    log = logs["validation"]
    data = figures.data_of(ranker, log)
    return scores_report(
        figures.judge_for(ranker, data),
        data,
        scores={str(saved): ranker.predict(log.features)},
        references=dict(zip(data.reference_names, data.references, strict=True)),
        files=[str(saved)],
        facets=facets_of(log.table, log.roles, log.roles.segment),
        source=source,
    )
