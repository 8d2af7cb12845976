"""The held-out figures of sweep folders of formats 1 and 2, which had a row for each query."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skmlltr._certify.evaluation import Evaluation, Evaluator
from skmlltr._data.per_label import one_or_per_label
from skmlltr._measures.scoring import Axis, Figures
from skmlltr.model_selection._sweep.evaluation import evaluation_of

CAVEAT = (
    "This sweep is from an earlier release, whose figures do not allow for repeated queries, for "
    "candidates off the front or for the refit. Sweep again for a firmer certificate."
)


def old_evaluation(arrays: Mapping[str, np.ndarray], record: Mapping[str, Any]) -> Evaluation:
    """`record` is the content of the folder's run.json."""
    run = record["results"]
    if "ndcg" in arrays:
        arrays = _as_format_2(arrays, run["measures"])
    axes = [Axis(**axis) for axis in json.loads(str(arrays["axes"]))]

    def named(table: np.ndarray) -> Figures:
        """Beside the axes, a row held them again under each error of learnt propensities."""
        blocks = table.reshape(len(table), -1, len(axes)).swapaxes(0, 1)
        return Figures(blocks[0], blocks[1:])

    models = list(map(named, arrays["figures"]))
    names = [reference["column"] for reference in run["references"]]
    references = dict(zip(names, map(named, arrays["references"]), strict=True))
    # Learnt propensities may have been too steep, and the figures to allow for that were not kept.
    learnt = np.any([np.abs(own.shifted - own.values) > 0 for own in models], axis=(0, 1, 2))
    axes = [replace(x, confounded=True) if learnt[at] else x for at, x in enumerate(axes)]
    # What a query's order can change was not kept. The rankings show at least a part of it.
    ranges = np.ptp([figures.values for figures in (*models, *references.values())], axis=0)
    distinct = pd.util.hash_array(np.arange(len(ranges)))
    evaluator = Evaluator(_with_origins(axes, record), arrays["weights"], ranges, distinct)
    return evaluation_of(evaluator, models, arrays["baseline_of"].tolist(), references)


def _with_origins(axes: list[Axis], record: Mapping[str, Any]) -> list[Axis]:
    """With which measures "auto" chose. Any label that it gave NDCG may hold only 0 and 1."""
    labels = record["results"]["labels"]
    asked = one_or_per_label(record["settings"].get("measure", "auto"), labels, "measure", "auto")
    own = [
        replace(axis, stated=False, binary=axis.measure.startswith("ndcg"))
        if text.strip().lower().startswith("auto")
        else axis
        for axis, text in zip(axes, asked, strict=False)
    ]
    return own + axes[len(labels) :]


def _as_format_2(
    old: Mapping[str, np.ndarray], measures: Mapping[str, str]
) -> dict[str, np.ndarray]:
    """Every measure was NDCG, and there was one weight a query and at most one reference."""
    axes = [{"label": label, "measure": measure} for label, measure in measures.items()] * 2
    references = old["reference"][np.newaxis] if "reference" in old else old["ndcg"][:0]
    return {
        "axes": np.array(json.dumps(axes)),
        "baseline_of": old["baseline_of"],
        "figures": np.tile(old["ndcg"], 2),
        "weights": np.outer(old["weights"], np.ones(len(axes))),
        "references": np.tile(references, 2),
    }
