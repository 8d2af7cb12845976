"""The options that choose each label's measure, and the figures of rankings under them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from skmlltr._data.per_label import OneOrPerLabel, label_position
from skmlltr._data.ranking_data import RankingData
from skmlltr._goals.statistics import Estimate, estimates
from skmlltr._measures.reading import measures_of, read_ndcgs
from skmlltr._measures.scoring import Scoring
from skmlltr.cli._options import Repeated, names, panel
from skmlltr.cli._terminal import digits, figure, table, title
from skmlltr.cli.tables.targets import Targets

Row = dict[str, Any]
_measure = panel("Measures")


@dataclass(kw_only=True)
class MeasureOptions:
    measure: Annotated[
        Repeated,
        _measure(
            "ndcg, value, mean, map, mrr or recall, with any cut-off, as in revenue=value@10. "
            "Without a label it is for all. By default grades get ndcg, and amounts value.",
            metavar="LABEL=NAME",
        ),
    ] = None
    minimize: Annotated[
        Repeated, _measure("Labels of which less is better, such as a price.", metavar="LABELS")
    ] = None
    position_biased: Annotated[
        Repeated,
        _measure("Labels that depend on being seen, to correct for --position.", metavar="LABELS"),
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

    def parameters(self, labels: Sequence[str], format: str | None) -> dict[str, Any]:
        """For a ranker, which trains each label on one measure."""
        measure = {}
        for label, (measure[label], *others) in self.chosen(labels, format).items():
            if others:
                raise ValueError(f"--measure gives {label!r} several. Only evaluate takes that.")
        distinct = set(measure.values())
        return {
            "measure": distinct.pop() if len(distinct) == 1 else measure,
            "minimize": names(self.minimize) or None,
            "position_biased": names(self.position_biased) or None,
        }


class Judge:
    """Several measures of each label, and its NDCG at `k`, on one table."""

    def __init__(
        self,
        data: RankingData,
        chosen: Mapping[str, Sequence[str]],
        k: int,
        gain: OneOrPerLabel,
        minimize: Sequence[str] = (),
    ) -> None:
        labels, n_labels = data.labels, len(chosen)
        stack = [
            measure
            for at in range(max(map(len, chosen.values())))
            for measure in measures_of(
                labels, [own[at % len(own)] for own in chosen.values()], minimize, k, gain
            )
        ]
        self.scoring = Scoring(data, (*stack, *read_ndcgs(labels.names, k, gain)))
        self.scoring.warn_if_undefined()
        by_label = sorted(range(len(stack)), key=lambda at: at % n_labels)
        self.own = list({self.scoring.axes[at]: at for at in by_label}.values())
        self.ndcgs = list(range(len(stack), len(stack) + n_labels))

    def figures(self, scores: np.ndarray) -> np.ndarray:
        """A row a query."""
        return self.scoring.for_limits(scores)

    def levels(self, figures: np.ndarray, columns: Sequence[int], confidence: float) -> list[Row]:
        """The means of these columns of `figures`, with t intervals over queries."""
        rows, means = [], self._estimates(figures)
        for axis, mean in ((self.scoring.axes[at], means[at]) for at in columns):
            low, high = mean.interval(confidence, axis.extent)
            rows.append(
                {"label": axis.label, "measure": axis.measure, "value": mean.mean}
                | {"ci_low": low, "ci_high": high, "n_queries": mean.n_queries}
            )
        return rows

    def differences(self, figures: np.ndarray, base: np.ndarray, confidence: float) -> list[Row]:
        """Paired, with the columns of `compare_rankers`."""
        rows, gaps = [], self._estimates(figures - base)
        after, before = self.scoring.mean(figures), self.scoring.mean(base)
        for at in self.own:
            axis, gap, ndcg = self.scoring.axes[at], gaps[at], self.ndcgs[at % len(self.ndcgs)]
            widest = axis.extent[1] - axis.extent[0]
            low, high = gap.interval(confidence, (-widest, widest))
            rows.append(
                {"label": axis.label, "measure": axis.measure, "value": after[at]}
                | {"baseline_value": before[at], "difference": gap.mean, "ci_low": low}
                | {"ci_high": high, "p_value": gap.p_value, "n_queries": gap.n_queries}
                | {"ndcg": after[ndcg], "baseline_ndcg": before[ndcg]}
            )
        return rows

    def _estimates(self, figures: np.ndarray) -> list[Estimate]:
        """Their errors include those of any learnt propensities."""
        parts = np.hsplit(figures, figures.shape[1] // len(self.scoring.axes))
        means = np.array(list(map(self.scoring.mean, parts)))
        errors = (means - means[0]).T
        return list(map(Estimate.widened, estimates(parts[0], self.scoring.weights), errors))


def judged_data(found: Targets, **settings: Any) -> RankingData:
    """`settings` are further arguments of `RankingData.read`."""
    settings |= {
        name: found[name] for name in ("sample_weight", "position", "user") if name in found
    }
    return RankingData.read(found["y"], found["qid"], **settings)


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
