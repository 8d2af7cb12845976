"""``skmlltr train``"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd

from skmlltr._data.ranking_data import RankingData
from skmlltr._kernels.jit import threads
from skmlltr._report.page import example_rule
from skmlltr._report.segments import Facets
from skmlltr._support.errors import InfeasibleError
from skmlltr._support.wording import flag_of
from skmlltr.cli import _cluster
from skmlltr.cli._lightgbm_errors import blaming_booster_params
from skmlltr.cli._measuring import MeasureOptions, difference_lines, judge_of, judged_data
from skmlltr.cli._methods import (
    LIMITS,
    Limits,
    ModelOptions,
    Primary,
    Relative,
    check_relative,
    trade_off,
    without_none,
)
from skmlltr.cli._models import load_model
from skmlltr.cli._options import Data, Overwrite, Repeated, option, per_label
from skmlltr.cli._reporting import ReportOptions, comparison, read_facets, write_page
from skmlltr.cli._terminal import Terminal, figure, limit_lines, table, title
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.options import (
    FileOptions,
    Validation,
    describe,
    in_words,
)
from skmlltr.cli.tables.targets import Targets, as_validation
from skmlltr.cli.tables.writing import check_output
from skmlltr.estimators._seam import BaseRanker, fitted_bias, schema_of, training_part
from skmlltr.metrics._judge import Judge, Row

_CONFIDENCE = 0.95  # of the gain's interval, as in evaluate


def train(
    *,
    data: Data,
    out: Annotated[Path, option("Where to save the model.", metavar="FILE")],
    overwrite: Overwrite = False,
    validation: Validation = None,
    init_model: Annotated[
        Path | None, option("A model to add trees to: ours or LightGBM's.", metavar="FILE")
    ] = None,
    scheduler: Annotated[
        str | None, option("Train on this Dask cluster, from Parquet.", metavar="ADDRESS")
    ] = None,
    checkpoint: Annotated[
        Path | None, option("With --scheduler: where to resume from.", metavar="FILE")
    ] = None,
    local_listen_port: Annotated[
        int | None, option("With --scheduler: LightGBM's port on each host.", metavar="PORT")
    ] = None,
    reporting: ReportOptions,
    terminal: Terminal,
    roles: Columns,
    measures: MeasureOptions,
    preference: Annotated[
        Repeated,
        trade_off("Weights on the labels' costs.", metavar="LABEL=X", show_default="balanced"),
    ] = None,
    primary: Primary = None,
    bounds: Annotated[
        Repeated, trade_off("Upper bounds on the other labels' training costs.", metavar="LABEL=X")
    ] = None,
    relative: Relative = False,
    limits: Limits,
    model: ModelOptions,
    file: FileOptions,
) -> None:
    """Train one model for a trade-off that you state, and save it.

    `skmlltr train log.csv --labels relevance,revenue --out model.skmlltr`

    `skmlltr train log.csv --labels relevance,revenue --method guardrail --primary revenue
    --max-drop relevance=1% --out model.skmlltr`
    """
    inputs = [*data, *(validation or ()), *map(Path, roles.reference_model)]
    check_output(out, overwrite, inputs)
    stated = without_none(
        preference=per_label(preference, "--preference"),
        primary=primary,
        bounds=per_label(bounds, "--bounds"),
        relative=relative or None,
    )
    ranker = model.ranker(
        stated | limits.given(),
        qid_column=roles.qid,
        missing_labels=roles.missing_labels,
        n_jobs=model.jobs,
        verbose=int(not terminal.quiet),
    )
    check_relative(ranker, roles.references)
    if roles.references:
        model.require_reference()
    if scheduler is not None:
        _cluster.check_options(roles, file, bool(reporting.report))
    elif checkpoint is not None or local_listen_port is not None:
        raise ValueError(
            f"{'--checkpoint' if checkpoint else '--local-listen-port'} needs --scheduler."
        )
    reporting.check(overwrite, [*inputs, out, *filter(None, [init_model])], bool(roles.references))
    facets = Facets()
    if reporting.report:
        if not validation and not set(limits.given()) & set(LIMITS):
            raise ValueError("--report needs held-out queries. Name them in --validation.")
        facets, text = read_facets(validation or data, file, roles, reporting.segment)
        roles = replace(roles, drop=[*roles.drop, *text])
    initial = None if init_model is None else load_model(init_model)
    production = {name: load_model(Path(name)) for name in roles.reference_model}
    if scheduler is not None:
        ranker.set_params(**measures.parameters(roles.labels, file.format))
        if len(roles.labels) > 1:
            _check_stated(model.method, ranker)
        paths = without_none(train=data, validation=validation)
        size, measured = _cluster.fit_on_cluster(
            scheduler, ranker, roles, paths, production, initial, checkpoint, local_listen_port
        )
        _save(ranker, out)
        return _show(terminal, ranker, out, model.method, size, measured, {}, [], [])
    X, found = file.read_training(data, roles, initial or next(iter(production.values()), None))
    ranker.set_params(**measures.parameters(list(found["y"]), file.format))
    if found["y"].shape[1] > 1:
        _check_stated(model.method, ranker)
    parts: dict[str, tuple[pd.DataFrame, Targets]] = {"train": (X, found)}
    if validation is not None:
        parts["validation"] = file.read_validation(validation, roles, X, found)
        found = found | as_validation(*parts["validation"])
    size, arguments = describe(X, found), found | {"init_model": initial}
    if production and not roles.reference and all(_reads(m, X) for m in production.values()):
        arguments |= {"reference_scores": None, "reference_scores_val": None}
        arguments["reference_model"] = production

    terminal.progress(f"Training {model.method} on {in_words(size)}.")
    with blaming_booster_params(bool(ranker.booster_params)):
        ranker.fit(X, **arguments)
    _save(ranker, out)

    measured, lines = {}, []
    ndcgs, chosen = {}, {label: [measure] for label, measure in ranker.measures_.items()}
    bias = fitted_bias(vars(ranker))
    with threads(model.jobs):
        for part, (rows, judged) in parts.items():
            checked = judged_data(judged, missing_labels=ranker.missing_labels, **bias)
            judge = judge_of(checked, chosen, ranker.k, ranker.gain)
            figures = judge.figures(ranker.predict(rows))
            measured[part], ndcgs[f"{part}_ndcg"] = judge.scoring.mean(figures).reshape(2, -1)
        scores = judged["reference_scores"].T.copy() if roles.references else ()
        bases = dict(zip(roles.references, map(judge.figures, scores), strict=True))
    held_out = np.ones(len(figures), bool) if validation else _held_out(ranker, found, checked)
    gains = _gains(ranker, judge, figures, bases, held_out)
    if gains:
        where = "held-out" if gains[0]["held_out"] else "training"
        lines += ["", f"Against the reference, on {where} queries:"]
        lines += difference_lines(gains, "reference", _CONFIDENCE)
    if reporting.report:
        own = {str(out): figures}
        page = comparison(validation or data, judge.scoring, own, bases, own, facets, held_out)
        rule = _rule(ranker, primary, limits.given())
        write_page(
            replace(page, rule=rule, warnings=_misses(getattr(ranker, "constraints_", {}))),
            reporting.report,
        )
        lines += ["", f"Report: {reporting.report.absolute()}"]
    _show(terminal, ranker, out, model.method, size, measured, ndcgs, gains, lines)


def _save(ranker: BaseRanker, out: Path) -> None:
    if not ranker.booster_.num_trees():
        raise ValueError("No tree was grown, so there is no model to save.")
    ranker.set_params(n_jobs=None, verbose=0).save(out)


def _show(
    terminal: Terminal,
    ranker: BaseRanker,
    out: Path,
    method: str,
    size: dict[str, int],
    measured: dict[str, np.ndarray],
    ndcgs: dict[str, np.ndarray],
    gains: list[Row],
    further: list[str],
) -> None:
    n_trees = ranker.booster_.num_trees()
    shown = without_none(
        preference=getattr(ranker, "preference_", None),
        train_cost=getattr(ranker, "train_costs_", None),
        **measured,
    )
    labels = {
        label: {"measure": measure} | {name: of[at] for name, of in (shown | ndcgs).items()}
        for at, (label, measure) in enumerate(ranker.measures_.items())
    }
    lines = table(
        ["label", "measure", *(name.replace("_", " ") for name in shown)],
        [[n, title(r["measure"]), *(figure(r[name]) for name in shown)] for n, r in labels.items()],
        left=2,
    )
    feasible, constraints = getattr(ranker, "feasible_", True), getattr(ranker, "constraints_", {})
    lines += limit_lines(constraints)
    terminal.result(
        {"model": out, "method": method, "data": size, "trees": n_trees, "k": ranker.k}
        | {"labels": labels, "feasible": feasible, "constraints": constraints, "gains": gains}
        | {"settings": ranker.settings_},
        [*lines, *further, "", f"Saved {n_trees} trees to {out}"],
    )
    if not feasible:
        raise InfeasibleError(f"A limit was missed. {out} holds the nearest model.")


def _rule(ranker: BaseRanker, primary: str | None, stated: dict[str, Any]) -> dict[str, Any]:
    """The limits that the report opens with. It has only each label's own measure."""
    floors = dict(stated.get("at_least", {}))
    for label, floor in stated.get("min_ndcg", {}).items():
        if ranker.measures_[label] == f"ndcg@{ranker.k}":
            floors[label] = max(floor, floors.get(label, 0))
    return example_rule(ranker.measures_, primary) | {"max_drop": {}, **stated, "at_least": floors}


def _misses(constraints: dict[str, Any]) -> list[str]:
    return [
        f"Training could not confirm the limit on {label}: it asked for {figure(limit['asked'])}, "
        f"and reached {figure(limit['reached'])}."
        for label, limit in constraints.items()
        if not limit["met"]
    ]


def _reads(model: BaseRanker, X: pd.DataFrame) -> bool:
    """Whether a model has the features of X, so that a fit can build on it and not only score."""
    schema, categorical = schema_of(model), np.flatnonzero(X.dtypes == "category").tolist()
    spellings = tuple(X), tuple(name.replace(" ", "_") for name in X)  # ours, and LightGBM's
    return schema.names in spellings and sorted(schema.categories) == categorical


def _held_out(ranker: BaseRanker, found: Targets, data: RankingData) -> np.ndarray:
    """The mask of the queries that a fit without validation data kept out of its trees."""
    numbered = replace(data, row_times=found.get("time"), references=data.queries.codes[np.newaxis])
    return ~np.isin(range(len(data.queries)), training_part(ranker, numbered).references)


def _gains(
    ranker: BaseRanker,
    judge: Judge,
    figures: np.ndarray,
    references: dict[str, np.ndarray],
    held_out: np.ndarray,
) -> list[Row]:
    """The primary label, or else each, against each reference. On held-out queries, if any."""
    counted, rows = np.where(held_out | ~held_out.any(), 0, np.nan).reshape(-1, 1), []
    for name, base in references.items():
        for row in judge.differences(figures + counted, base + counted, _CONFIDENCE):
            if getattr(ranker, "primary", None) in (None, row["label"]):
                rows.append({"reference": name, "held_out": held_out.any()} | row)
    return rows


def _check_stated(method: str, ranker: BaseRanker) -> None:
    """Refuse a constrained method without its primary label and a limit, by the options' names."""
    given = ranker.get_params()
    limits = [name for name in ("bounds", *LIMITS) if name in given]
    if limits and (given["primary"] is None or not any(given[name] for name in limits)):
        raise ValueError(
            f"With several labels, --method {method} needs --primary and "
            f"{' or '.join(map(flag_of, limits))}."
        )
