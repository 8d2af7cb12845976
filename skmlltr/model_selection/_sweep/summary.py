"""A fitted sweep's outcome in plain types: the results of run.json."""

from collections.abc import Mapping, Sequence
from typing import Any

_FIGURES = {
    "measured": "mean_test_",
    "measured_std": "std_test_",
    "ndcg": "mean_test_ndcg_",
    "std": "std_test_ndcg_",
}


def summary(sweep: Any, reference_names: Sequence[str]) -> dict[str, object]:
    labels = sweep.label_names_

    def figures(row: Mapping[str, object]) -> dict[str, object]:
        return {
            key: {name: row[start + name] for name in labels} for key, start in _FIGURES.items()
        }

    candidates = [
        {
            "candidate": index,
            "trade_off": _in_words(row, labels),
            "params": row["params"],
            "baseline_for": row["baseline"],
            **figures(row),
            "on_front": row["is_pareto"],
            "feasible": row["feasible"],
            "warning": row["warning"] or row["error"],
        }
        for index, row in enumerate(result_rows(sweep))
    ]
    references = [
        figures(row) | {"column": name}
        for name, row in zip(reference_names, sweep._references, strict=True)
    ]
    return {
        "labels": labels,
        "measures": sweep.measures_,
        "minimize": [axis.label for axis in sweep._held_out.axes[: len(labels)] if axis.sign < 0],
        "folds": sweep.n_splits_,
        "hypervolume": sweep.hypervolume_,
        "hypervolume_error": sweep.hypervolume_error_,
        "best": sweep.best_index_,
        "reference": references[0] if references else None,
        "references": references,
        "candidates": candidates,
    }


def result_rows(sweep: Any) -> list[dict[str, object]]:
    columns = {name: column.tolist() for name, column in sweep.cv_results_.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _in_words(row: Mapping[str, Any], labels: list[str]) -> str:
    params = dict(row["params"])
    parts = []
    if row["position"] is not None:
        params = {name: value for name, value in params.items() if f"param_{name}" in row}
        shares = zip(labels, row["position"], strict=True)
        mix = ", ".join(f"{share:.0%} {label}" for label, share in shares if share)
        parts.append(mix if row["baseline"] is None else f"{row['baseline']} only")
    for name, value in params.items():
        if isinstance(value, dict):
            parts.append(f"{name} " + ", ".join(f"{key}={item}" for key, item in value.items()))
        else:
            parts.append(f"{name}={value}")
    return "; ".join(parts)
