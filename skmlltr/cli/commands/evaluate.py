"""``skmlltr evaluate``"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, cast

import numpy as np
import pandas as pd

from skmlltr._data.labels import are_unnamed
from skmlltr._data.per_label import per_label
from skmlltr._data.ranking_data import RankingData
from skmlltr._kernels.jit import threads
from skmlltr._support.names import listed, suggestion
from skmlltr.cli._measuring import (
    MeasureOptions,
    difference_lines,
    judge_of,
    judged_data,
    level_lines,
)
from skmlltr.cli._models import features, load_model, models_and_data, with_features
from skmlltr.cli._options import Repeated, argument, names, option
from skmlltr.cli._reporting import ReportOptions, comparison, read_facets, write_page
from skmlltr.cli._terminal import Terminal, tell
from skmlltr.cli.tables import trec
from skmlltr.cli.tables.columns import Columns, JudgingColumns
from skmlltr.cli.tables.features import prediction_features
from skmlltr.cli.tables.options import FileOptions
from skmlltr.cli.tables.targets import Targets, targets
from skmlltr.cli.tables.values import numbers
from skmlltr.estimators._seam import BaseRanker, Settings, examined, fitted_bias, learn_features


def evaluate(
    *,
    files: Annotated[
        list[Path], argument("Any saved models, then the data.", "[MODEL...] DATA...")
    ],
    scores: Annotated[
        Repeated, option("Columns that hold the scores of any other rankers.", metavar="COLS")
    ] = None,
    qrels: Annotated[
        Path | None, option("TREC judgments. DATA is then one or more TREC runs.", metavar="FILE")
    ] = None,
    baseline: Annotated[
        str | None,
        option("What to compare with. By default --reference, or else the first.", metavar="NAME"),
    ] = None,
    k: Annotated[
        int | None, option("The usual cut-off. By default the first model's.", "--k", metavar="N")
    ] = None,
    gain: Annotated[
        str | None, option("linear or exponential. By default the first model's.", metavar="NAME")
    ] = None,
    confidence: Annotated[float, option("The level of the intervals.", metavar="P")] = 0.95,
    reporting: ReportOptions,
    time: Annotated[
        str | None, option("Dates or numbers, to break the report down by.", metavar="COL")
    ] = None,
    overwrite: Annotated[bool, option("Replace the file of --report.", "--overwrite")] = False,
    terminal: Terminal,
    measures: MeasureOptions,
    columns: JudgingColumns,
    file: FileOptions,
) -> None:
    """Measure and compare models or score columns on held-out queries.

    `skmlltr evaluate new.skmlltr old.skmlltr test.csv`

    `skmlltr evaluate test.csv --labels relevance,revenue --scores bm25,production`

    `skmlltr evaluate bm25.run dense.run --qrels qrels.txt --measure ndcg@10,map@1000`
    """
    if not 0 < confidence < 1:
        raise ValueError(f"--confidence must be between 0 and 1, got {confidence}.")
    models, data = ([], files) if qrels else models_and_data(files, file.format)
    rankers = {
        str(path): load_model(path) for path in [*models, *map(Path, columns.reference_model)]
    }
    first = min(rankers.values(), key=lambda ranker: are_unnamed(ranker.label_names_), default=None)
    given = columns.completed(first)
    score_columns = list(dict.fromkeys([*given.reference, *names(scores)]))
    roles = replace(given, reference=(), reference_model=(), drop=score_columns)
    if both := set(rankers) & set(score_columns):
        raise ValueError(f"{listed(both)} names both a model and a column. Rename the model.")
    if qrels:
        if rankers or scores or roles.labels:
            raise ValueError("With --qrels, name TREC runs: no models, --scores or --labels.")
        rows, score_columns = trec.read_trec(data, qrels, file.encoding), list(map(str, data))
        unjudged = {} if roles.unknown_label else {trec.LABEL: 0.0}
        roles = replace(roles, labels=[trec.LABEL], fill_label={**unjudged, **roles.fill_label})
    elif rankers or score_columns:
        rows = file.read(data, with_features(roles, *rankers.values()))
    else:
        raise ValueError("Name saved models before the data file, or columns in --scores.")

    found = targets(rows, roles)
    scored = {name: ranker.predict(features(ranker, rows)) for name, ranker in rankers.items()}
    for name in score_columns:
        values = numbers(rows, name, "--scores", spared=True)
        if (missing := np.isnan(values)).any() and not qrels:
            tell(f"{name!r} has no score in {missing.sum():,} rows, which count as not retrieved.")
        scored[name] = np.where(missing, -np.inf, np.nan_to_num(values))
    baseline = baseline or next(iter([*given.references, *scored]))
    if baseline not in scored and (baseline := str(Path(baseline))) not in scored:
        raise ValueError(f"--baseline is not evaluated here. {suggestion(baseline, list(scored))}")

    inputs = [*files, *map(Path, rankers), *filter(None, [qrels])]
    reporting.check(overwrite, inputs, compared=len(scored) > 1 and not qrels, by_time=bool(time))
    facets, _ = read_facets(data, file, replace(roles, time=time), reporting.segment)

    known = getattr(first, "measures_", {})
    if k is not None:
        known = {label: measure.partition("@")[0] for label, measure in known.items()}
    k, labels = getattr(first, "k", 10) if k is None else k, list(found["y"])
    gains = gain or _own_gain(first, labels)
    with threads(None):
        chosen = measures.chosen(labels, file.format, {trec.LABEL: "ndcg"} if qrels else known)
        checked = _corrected(rows, roles, found, measures.position_biased, list(rankers.values()))
        judge = judge_of(checked, chosen, k, gains, names(measures.minimize))
        figures = {name: judge.figures(values) for name, values in scored.items()}
    if qrels:  # trec_eval counts a query without a relevant document as 0
        figures = {name: np.nan_to_num(values) for name, values in figures.items()}

    levels, ndcgs, differences = [], [], []
    for name, own in figures.items():
        levels += [{"ranker": name} | row for row in judge.levels(own, judge.own, confidence)]
        for row in judge.levels(own, judge.ndcgs, confidence):
            ndcgs.append({"ranker": name, "ndcg": row.pop("value")} | row)
        if name != baseline:
            rest = judge.differences(own, figures[baseline], confidence)
            differences += [{"ranker": name} | row for row in rest]
    lines = level_lines(levels, confidence)
    if differences:
        lines += ["", f"Against {baseline}, query by query:"]
        lines += difference_lines(differences, "ranker", confidence)
    if reporting.report:
        bases = {baseline: figures.pop(baseline)} if differences else {}
        page = comparison(data, judge.scoring, figures, bases, rankers, facets)
        write_page(page, reporting.report)
        lines += ["", f"Report: {reporting.report.absolute()}"]
    terminal.result(
        {"k": k, "gain": gains, "confidence": confidence, "measures": levels, "ndcg": ndcgs}
        | {"baseline": baseline, "differences": differences},
        lines,
    )


def _corrected(
    rows: pd.DataFrame, roles: Columns, found: Targets, stated: Repeated, rankers: list[BaseRanker]
) -> RankingData:
    """The data, with each biased label's propensities: a model's, or else learnt here."""
    known: dict[str, Any] = {}
    for ranker in reversed(rankers):
        known |= cast(dict[str, Any], fitted_bias(vars(ranker))["propensity"] or {})
    biased = [label for label in found["y"] if label in known] if stated is None else names(stated)
    known = {label: known[label] for label in biased if label in known}
    data = judged_data(
        found,
        missing_labels=roles.missing_labels,
        position_biased=biased or None,
        propensity=known or None,
    )
    if guessed := [label for label, propensity in known.items() if propensity.confounded]:
        tell(
            "warning: The model's log could not tell position from relevance, so the figures of "
            f"{listed(guessed)} rest on a guess."
        )
    if "position" not in found or (biased and len(known) == len(biased)):
        return data
    if not (rankers or roles.features):
        raise ValueError(
            "Scores alone cannot tell position from relevance. With --position, also name a "
            "model, or list in --features the columns that production ranked by."
        )
    X = features(rankers[0], rows) if rankers else prediction_features(rows, roles.features)
    settings = Settings(qid_column=roles.qid)
    return examined(settings, replace(data, features=learn_features(settings, X)))


def _own_gain(ranker: Any, labels: list[str]) -> str | dict[str, str]:
    gain = getattr(ranker, "gain", "linear")
    if isinstance(gain, str):
        return gain
    kinds = per_label(gain, ranker.label_names_, "gain", "linear")
    return {n: kind for n, kind in zip(ranker.label_names_, kinds, strict=True) if n in labels}
