"""The figures that `train` gives beside a certificate, or in place of one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from skmlltr._certify.certificate import Certificate
from skmlltr._data.ranking_data import RankingData
from skmlltr._measures.reading import checked
from skmlltr.cli._log import Log
from skmlltr.cli._measuring import difference_lines
from skmlltr.cli._terminal import digits, figure, table, title
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._for_commands import raw_scores
from skmlltr.estimators._positions import fitted_bias
from skmlltr.estimators._settings import fitted_measures, training_part
from skmlltr.metrics._judge import Judge, Row

_CONFIDENCE = 0.95  # of a gain that has no certificate, as in evaluate
_COLUMNS = ("preference", "train_cost", "train", "validation")

ByLabel = dict[str, np.ndarray]  # figures by name, each with one value a label


def data_of(ranker: BaseRanker, log: Log) -> RankingData:
    return log.judged(ranker, ranker.k, **fitted_bias(vars(ranker)))


def judge_for(ranker: BaseRanker, data: RankingData) -> Judge:
    return Judge(data, checked(fitted_measures(ranker), data.labels), ranker.k, ranker.gain)


def measured(ranker: BaseRanker, logs: Mapping[str, Log]) -> ByLabel:
    """Each label's measure and NDCG on each log."""
    found: ByLabel = {}
    for part, log in logs.items():
        scoring = judge_for(ranker, data_of(ranker, log)).scoring
        own, ndcgs = scoring(raw_scores(ranker, log.features)).reshape(2, -1)
        found |= {part: own, f"{part}_ndcg": ndcgs}
    return found


def label_figures(ranker: BaseRanker, figures: ByLabel) -> dict[str, dict[str, Any]]:
    fitted = {"preference": "preference_", "train_cost": "train_costs_"}
    figures = {x: getattr(ranker, y) for x, y in fitted.items() if hasattr(ranker, y)} | figures
    return {
        label: {"measure": measure} | {name: values[at] for name, values in figures.items()}
        for at, (label, measure) in enumerate(ranker.measures_.items())
    }


def gains_of(ranker: BaseRanker, logs: Mapping[str, Log]) -> list[Row]:
    """Over production: the certificate's, if there is one."""
    if hasattr(ranker, "certificate_"):
        return _certified_gains(ranker.certificate_)
    log = logs.get("validation") or logs.get("train")
    if log is None or not log.roles.references:
        return []
    return _uncertified_gains(ranker, log, is_held_out="validation" in logs)


def _certified_gains(certificate: Certificate) -> list[Row]:
    gain = certificate.gain
    if gain is None or gain.reference_name is None:
        return []
    difference = gain.reached - gain.reference
    sign = -1 if difference * gain.amount < 0 else 1  # the label may be minimised
    low, high = sorted(sign * end for end in gain.amount_interval)
    row = {
        "reference": gain.reference_name, "held_out": True, "label": gain.label,
        "measure": gain.measure, "value": gain.reached, "baseline_value": gain.reference,
        "difference": difference, "ci_low": low, "ci_high": high,
        "n_queries": certificate.n_queries,
    }  # fmt: skip
    return [row]


def _uncertified_gains(ranker: BaseRanker, log: Log, is_held_out: bool) -> list[Row]:
    """The primary label, or else each, against each reference. On held-out queries, if any."""
    data = data_of(ranker, log)
    held_out = np.ones(len(data.queries), bool)
    if not is_held_out:
        numbered = replace(data, references=data.queries.codes[np.newaxis])
        held_out = ~np.isin(range(len(data.queries)), training_part(ranker, numbered).references)
    if held_out.any():
        data = data.side(held_out[data.queries.codes])
    judge = judge_for(ranker, data)
    figures = judge.scoring.figures(raw_scores(ranker, data.features))
    return [
        {"reference": name, "held_out": held_out.any()} | row
        for name, scores in zip(data.reference_names, data.references, strict=True)
        for row in judge.differences(figures, judge.scoring.figures(scores), _CONFIDENCE)
        if getattr(ranker, "primary", None) in (None, row["label"])
    ]


def figure_lines(
    ranker: BaseRanker, labels: Mapping[str, Mapping[str, Any]], gains: list[Row]
) -> list[str]:
    """Tables of the labels, of any bounds on their costs, and of any gains."""
    shown = [name for name in _COLUMNS if name in next(iter(labels.values()))]
    rows = [
        [label, title(own["measure"]), *(figure(own[name]) for name in shown)]
        for label, own in labels.items()
    ]
    lines = table(["label", "measure", *(name.replace("_", " ") for name in shown)], rows, left=2)
    bounds = []
    for label, bound in getattr(ranker, "constraints_", {}).items():
        cells = [figure(bound[name], digits(bound["asked"])) for name in ("asked", "reached")]
        bounds.append([label, *cells, "yes" if bound["met"] else "NO"])
    if bounds:
        lines += ["", *table(["training cost of", "at most", "reached", "met"], bounds)]
    if gains:
        where = "held-out" if gains[0]["held_out"] else "training"
        lines += ["", f"Against the reference, on {where} queries:"]
        lines += difference_lines(gains, "reference", _CONFIDENCE)
    return lines
