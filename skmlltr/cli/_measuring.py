"""The options that choose each label's measure, and the figures of rankings under them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd

from skmlltr._certify.evaluation import Evaluation, Evaluator
from skmlltr._data.features import Features
from skmlltr._data.page_cap import PageCap
from skmlltr._data.per_label import OneOrPerLabel, label_position
from skmlltr._data.ranking_data import RankingData
from skmlltr._measures.reading import Measures, measures_of
from skmlltr._measures.scoring import Scoring
from skmlltr._report.report import Report
from skmlltr._report.segments import Facets
from skmlltr.cli._models import features
from skmlltr.cli._options import Repeated, names, panel
from skmlltr.cli._reporting import models_report, with_breakdowns
from skmlltr.cli._terminal import digits, figure, table, title
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.features import prediction_features
from skmlltr.cli.tables.targets import Targets
from skmlltr.cli.tables.values import require
from skmlltr.estimators._base import BaseRanker, schema_of
from skmlltr.estimators._settings import read_features
from skmlltr.metrics._judge import Judge, Row

_measure = panel("Measures")
Measure = Annotated[
    Repeated,
    _measure("ndcg, value, mean, map, mrr or recall: revenue=value@5.", metavar="LABEL=X"),
]


@dataclass(kw_only=True)
class MeasureOptions:
    measure: Measure = None
    minimize: Annotated[Repeated, _measure("Labels of which less is better.", metavar="COLS")] = (
        None
    )
    position_biased: Annotated[
        Repeated, _measure("Labels to correct for --position.", metavar="COLS")
    ] = None

    def chosen(
        self, labels: Sequence[str], format: str | None, known: Mapping[str, str] | None = None
    ) -> dict[str, list[str]]:
        """Each label's measures: those given for it, or for all, or else the `known` one."""
        given: dict[str, list[str]] = {}
        for text in self.measure or ():
            label = ""
            for item in names([text]):
                named, _, measure = (part.strip() for part in item.rpartition("="))
                label = labels[label_position(named, labels, "--measure")] if named else label
                given.setdefault(label, []).append(measure)
        usual = "ndcg" if (format or "").lower() == "mslr" else "auto"  # as in the paper
        return {n: given.get(n) or given.get("") or [(known or {}).get(n, usual)] for n in labels}

    def stated(self, labels: Sequence[str], format: str | None = None) -> dict[str, str]:
        """Each label's one measure, or "auto"."""
        chosen = self.chosen(labels, format)
        for label in (label for label in labels if len(chosen[label]) > 1):
            raise ValueError(f"--measure gives {label!r} several. Only evaluate takes that.")
        return {label: measures[0] for label, measures in chosen.items()}

    def parameters(self, labels: Sequence[str], format: str | None) -> dict[str, Any]:
        """For a ranker, which trains each label on one measure."""
        measure = self.stated(labels, format)
        distinct = set(measure.values())
        return {
            "measure": distinct.pop() if len(distinct) == 1 else measure,
            "minimize": names(self.minimize) or None,
            "position_biased": names(self.position_biased) or None,
        }


def judge_of(
    data: RankingData,
    chosen: Mapping[str, Sequence[str]],
    k: int,
    gain: OneOrPerLabel,
    minimize: Sequence[str] = (),
) -> Judge:
    """A label with fewer measures than another repeats them, so that each round is whole."""
    measures: Measures = ()
    for at in range(max(map(len, chosen.values()))):
        one_round = [own[at % len(own)] for own in chosen.values()]
        measures += measures_of(data.labels, one_round, minimize, k, gain)
    return Judge(data, measures, k, gain)


def judged_data(
    table: pd.DataFrame,
    roles: Columns,
    found: Targets,
    ranker: BaseRanker | None,
    k: int,
    **bias: Any,
) -> RankingData:
    """Its features, which tell the copies of a query, are the `ranker`'s or any ``--features``."""
    X = None
    if ranker is not None:
        X = read_features(ranker, features(ranker, table), schema_of(ranker))
    elif roles.features:
        X = Features.learn(prediction_features(table, roles.features), roles.qid, "from_dtype")
    require(table.columns, roles.page_cap, "--page-cap")
    page_cap = PageCap.read(roles.page_cap, table[list(roles.page_cap)], k)
    return RankingData.read(
        **found, features=X, page_cap=page_cap, missing_labels=roles.missing_labels, **bias
    )


def scores_report(
    judge: Judge,
    data: RankingData,
    *,
    scores: Mapping[str, np.ndarray],
    references: Mapping[str, np.ndarray],
    files: Collection[str],
    facets: Facets,
    source: str,
) -> Report:
    """The page of some rankings, by each label's first measure. Some are named by their `files`."""
    n_labels = len(data.labels.names)
    measures = judge.scoring.measures
    scoring = Scoring(data, (*measures[:n_labels], *measures[-n_labels:]))
    figures = [scoring.figures(own) for own in (*scores.values(), *references.values())]

    def evaluate(grouped: RankingData) -> Evaluation:
        evaluator = Evaluator.of(grouped, scoring)
        return Evaluation(
            sample=evaluator.sample,
            rankings=list(map(evaluator, figures)),
            candidates=list(range(len(scores))),
            references={name: at for at, name in enumerate(references, start=len(scores))},
        )

    models = {name: Path(name) if name in files else None for name in scores}
    return with_breakdowns(
        models_report(evaluate(data), None, models, source), data, evaluate, facets
    )


def level_lines(rows: Sequence[Row], confidence: float) -> list[str]:
    header = ["ranker", "label", "measure", "mean", f"{confidence * 100:g}% interval", "queries"]
    cells = [[*_cells(row, "ranker", "value", ""), f"{row['n_queries']:,}"] for row in rows]
    return table(header, cells, left=3)


def difference_lines(rows: Sequence[Row], by: str, confidence: float) -> list[str]:
    """A table whose rows start with their entry `by`."""
    header = [by, "label", "measure", "difference", f"{confidence * 100:g}% interval"]
    cells = [
        [
            *_cells(row, by, "difference", "+"),
            figure(row["difference"] / (abs(row["baseline_value"]) or np.nan), "+.1%"),
            figure(row["p_value"], ".2g"),
        ]
        for row in rows
    ]
    return table([*header, "change", "p-value"], cells, left=3)


def _cells(row: Row, by: str, name: str, sign: str) -> list[str]:
    mean, low, high = (
        figure(row[key], sign + digits(row["value"])) for key in (name, "ci_low", "ci_high")
    )
    return [row[by], row["label"], title(row["measure"]), mean, f"{low} to {high}"]
