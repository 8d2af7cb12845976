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
from skmlltr._measures.reading import Measures, measures_of
from skmlltr._support.names import counted, listed, suggestion
from skmlltr.cli._log import Log
from skmlltr.cli._measuring import MeasureOptions, difference_lines, level_lines
from skmlltr.cli._models import features, load_model, models_and_data, with_features
from skmlltr.cli._options import Repeated, argument, names, option
from skmlltr.cli._output import Output
from skmlltr.cli._reports import (
    ReportFile,
    Time,
    check_breakdown,
    report_lines,
    scores_report,
    source_of,
    write_report,
)
from skmlltr.cli._terminal import tell
from skmlltr.cli.tables import trec
from skmlltr.cli.tables.columns import JudgingColumns
from skmlltr.cli.tables.features import prediction_features
from skmlltr.cli.tables.options import FileOptions
from skmlltr.cli.tables.roles import refuse_unnamed_user
from skmlltr.cli.tables.targets import targets
from skmlltr.cli.tables.values import numbers
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._for_commands import raw_scores
from skmlltr.estimators._positions import examined, fitted_bias
from skmlltr.estimators._settings import Settings
from skmlltr.metrics._judge import Judge, Row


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
    columns: JudgingColumns,
    report: ReportFile = None,
    output: Output,
    time: Time = None,
    measures: MeasureOptions,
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
    paths = [*models, *map(Path, columns.reference_model)]
    output.check(report, [*files, *paths, qrels], "--report")
    rankers = {str(path): load_model(path) for path in paths}
    first = min(rankers.values(), key=lambda ranker: are_unnamed(ranker.label_names_), default=None)
    given = replace(columns.completed(first), time=time)
    score_columns = list(dict.fromkeys([*given.reference, *names(scores)]))
    roles = replace(given, reference=(), reference_model=(), drop=score_columns)
    for name in set(rankers).intersection(score_columns):
        raise ValueError(f"{name!r} names both a model and a column. Rename the model.")
    if qrels:
        if rankers or scores or roles.labels:
            raise ValueError("With --qrels, name TREC runs: no models, --scores or --labels.")
        rows = trec.read_trec(data, qrels, file.encoding)
        score_columns = list(map(str, data))
        unjudged = {} if roles.unknown_label else {trec.LABEL: 0.0}
        roles = replace(roles, labels=[trec.LABEL], fill_label={**unjudged, **roles.fill_label})
    elif rankers or score_columns:
        read = with_features(roles, *rankers.values())
        rows = file.read(data, read)
        refuse_unnamed_user(rows, read)
    else:
        raise ValueError("Name saved models before the data file, or columns in --scores.")

    reader = next(iter(rankers.values()), None)
    X = prediction_features(rows, roles.features) if reader is None else features(reader, rows)
    log = Log(rows, roles, X, targets(rows, roles))
    scored = {name: raw_scores(ranker, features(ranker, rows)) for name, ranker in rankers.items()}
    scored |= {name: _scores(rows, name, warn=not qrels) for name in score_columns}
    baseline = _baseline(baseline, [*given.references, *scored])
    if roles.segment or time:
        check_breakdown("--segment" if roles.segment else "--time", report, len(scored) > 1)

    known = getattr(first, "measures_", {})
    if k is None:
        k = getattr(first, "k", Settings.k)
    else:
        known = {label: measure.partition("@")[0] for label, measure in known.items()}
    labels = list(log.targets["y"])
    gains = gain or _own_gain(first, labels)
    with threads(None):
        chosen = measures.chosen(labels, file.format, {trec.LABEL: "ndcg"} if qrels else known)
        checked = _corrected(log, measures.position_biased, [*rankers.values()], k)
        rounds: Measures = ()
        for at in range(max(map(len, chosen.values()))):
            # A label with fewer measures than another repeats them, so that each round is whole.
            one_each = [own[at % len(own)] for own in chosen.values()]
            rounds += measures_of(checked.labels, one_each, names(measures.minimize), k, gains)
        judge = Judge(checked, rounds, k, gains)
        figures = {name: judge.scoring.figures(values) for name, values in scored.items()}
    if qrels:  # trec_eval counts a query without a relevant document as 0
        figures = {x: own._replace(values=np.nan_to_num(own.values)) for x, own in figures.items()}

    compared = _compared(judge, figures, baseline, confidence)
    lines = level_lines(compared["measures"], confidence)
    if compared["differences"]:
        lines += ["", f"Against {baseline}, query by query:"]
        lines += difference_lines(compared["differences"], "ranker", confidence)
    if report:
        references = {baseline: scored.pop(baseline)} if len(scored) > 1 else {}
        page = scores_report(
            source_of(data), judge, log, checked, scored, references, rankers, bool(qrels)
        )
        write_report(page, report)
        lines += ["", *report_lines(report)]
    settings = {"k": k, "gain": gains, "confidence": confidence, "baseline": baseline}
    output.result(settings | compared, lines)


def _scores(rows: pd.DataFrame, name: str, warn: bool) -> np.ndarray:
    values = numbers(rows, name, "--scores", spared=True)
    missing = np.isnan(values)
    if missing.any() and warn:
        tell(f"{name!r} has no score in {counted(missing.sum(), 'row')}, taken as not retrieved.")
    return np.where(missing, -np.inf, np.nan_to_num(values))


def _baseline(asked: str | None, evaluated: list[str]) -> str:
    if not asked:
        return evaluated[0]
    name = asked if asked in evaluated else str(Path(asked))
    if name not in evaluated:
        raise ValueError(f"--baseline is not evaluated here. {suggestion(name, evaluated)}")
    return name


def _compared(
    judge: Judge, figures: dict[str, Any], baseline: str, confidence: float
) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {"measures": [], "ndcg": [], "differences": []}
    for name, own in figures.items():
        for row in judge.levels(own, judge.own, confidence):
            found["measures"].append({"ranker": name} | row)
        for row in judge.levels(own, judge.ndcgs, confidence):
            found["ndcg"].append({"ranker": name, "ndcg": row.pop("value")} | row)
        if name != baseline:
            for row in judge.differences(own, figures[baseline], confidence):
                found["differences"].append({"ranker": name} | row)
    return found


def _corrected(log: Log, stated: Repeated, rankers: list[BaseRanker], k: int) -> RankingData:
    """The data, with each biased label's propensities: a model's, or else learnt here."""
    known: dict[str, Any] = {}
    for ranker in reversed(rankers):
        known |= cast(dict[str, Any], fitted_bias(vars(ranker))["propensity"] or {})
    labels = log.targets["y"]
    biased = [label for label in labels if label in known] if stated is None else names(stated)
    known = {label: known[label] for label in biased if label in known}
    bias = {"position_biased": biased or None, "propensity": known or None}
    data = log.judged(next(iter(rankers), None), k, **bias)
    guessed = [label for label, propensity in known.items() if propensity.confounded]
    if guessed:
        tell(
            "warning: The model's log could not tell position from relevance, so the figures of "
            f"{listed(guessed)} rest on a guess."
        )
    if not log.roles.position or (biased and len(known) == len(biased)):
        return data
    if not (rankers or log.roles.features):
        raise ValueError(
            "Scores alone cannot tell position from relevance. With --position, also name a "
            "model, or list in --features the columns that production ranked by."
        )
    return examined(Settings(), data)


def _own_gain(ranker: Any, labels: list[str]) -> str | dict[str, str]:
    gain = getattr(ranker, "gain", "linear")
    if isinstance(gain, str):
        return gain
    kinds = per_label(gain, ranker.label_names_, "gain", "linear")
    return {n: kind for n, kind in zip(ranker.label_names_, kinds, strict=True) if n in labels}
