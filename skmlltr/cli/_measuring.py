"""The options that choose each label's measure, and the figures of rankings under them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from skmlltr._data.per_label import label_position
from skmlltr.cli._options import Repeated, names, panel
from skmlltr.cli._terminal import digits, figure, table, title
from skmlltr.metrics._judge import Row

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
