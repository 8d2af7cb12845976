"""A few rows of input, with the scores that the engine must return for them.

The rows are made from the trees' own splits, so they hold no training data.
"""

import itertools
import math

import numpy as np

from skmlltr.export import _float32
from skmlltr.export._file import as_indexed
from skmlltr.export._rewrite import LARGEST_PRESENT
from skmlltr.export._trees import CategorySplit, Model, thresholds, walk

_N_ROWS = 20
_N_MISSING = 3  # rows without a value, for each feature


def check_rows(model: Model, score_shift: float, raw_score: bool) -> list[dict[str, object]]:
    matrix = np.full((_N_ROWS, len(model.features)), np.nan)
    for feature, values in _telling_values(model).items():
        evenly = np.linspace(0, len(values) - 1, _N_ROWS - _N_MISSING).round().astype(int)
        matrix[_N_MISSING:, feature] = np.take(values, evenly)
    matrix = np.random.default_rng(0).permuted(matrix, axis=0)
    booster = model.forest.booster(model.forest.header.get("objective", "lambdarank"))
    scores = np.asarray(booster.predict(matrix, raw_score=raw_score, num_threads=1)) + score_shift
    return [
        {"id": f"check-{number}", "features": _by_name(model, row), "score": score}
        for number, (row, score) in enumerate(zip(matrix, scores.tolist(), strict=True), start=1)
    ]


def _telling_values(model: Model) -> dict[int, list[float]]:
    """For each feature, the codes that its splits name, or a number between any two thresholds."""
    found: dict[int, set[float]] = {}
    for node in walk(model.trees):
        if isinstance(node, CategorySplit):
            found.setdefault(node.feature, set()).update(node.codes)
    too_fine = _float32.too_fine(model)
    for feature, used in thresholds(model.trees).items():
        cuts = sorted(t for t in used if abs(t) < LARGEST_PRESENT) or [0.0]
        # These ends give 0 and 1 for a boolean feature, which is split at zero.
        spans = itertools.pairwise([cuts[0] - 1, *cuts, cuts[-1] + 1.5])
        precision = np.float64 if feature in too_fine else np.float32
        found[feature] = {_roundest(low, high, precision) for low, high in spans}
    return {feature: sorted(values) for feature, values in found.items()}


def _roundest(low: float, high: float, precision: type[np.floating]) -> float:
    """A short number above `low` and at most `high`, even when the engine has rounded it.

    A whole number is preferred, since the feature may be an integer field.
    """
    for digits in range(17):
        value = round((low + high) / 2, digits)
        if low < value <= high and low < float(precision(value)) <= high:
            return value
    return float(precision(high))


def _by_name(model: Model, row: np.ndarray) -> dict[str, object]:
    values: dict[str, object] = {}
    for feature, (name, number) in enumerate(zip(model.features, row.tolist(), strict=True)):
        if math.isnan(number):
            values[name] = None
        elif feature in model.categories:
            values[name] = as_indexed(model.categories[feature][int(number)])
        else:
            values[name] = as_indexed(number)
    return values
