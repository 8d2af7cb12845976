"""Thresholds for engines that hold features in float32, and the features that it cannot hold."""

import math
from functools import lru_cache

import numpy as np

from skmlltr._support.names import listed
from skmlltr.export._trees import UNBOUNDED, Model, thresholds

LARGEST = float(np.finfo(np.float32).max)
# Rounding may carry any float64 value over a threshold. That happens to about one row in 400,000
# for a uniform feature with 254 thresholds, and to one in ten for a day of Unix timestamps.
_MOST_MISROUTED = 1e-4
_LAST_EXACT_INTEGER = 2**24


@lru_cache(maxsize=4096)
def floor(value: float) -> float:
    """The largest float32 that is at most `value`. The nearest could lie on the wrong side."""
    with np.errstate(over="ignore"):
        nearest = float(np.float32(value))
    return nearest if nearest <= value else step(nearest, -math.inf)


@lru_cache(maxsize=4096)
def step(value: float, towards: float) -> float:
    """The float32 next to `value`."""
    with np.errstate(over="ignore"):
        return float(np.nextafter(np.float32(value), np.float32(towards)))


def too_fine(model: Model) -> list[int]:
    """The features that the model splits more finely than float32 can follow."""
    infos = model.forest.header["feature_infos"].split()  # "[least:most]" in training, or "none"
    return [
        feature
        for feature, used in sorted(thresholds(model.trees).items())
        if _misrouted(used, infos[feature]) > _MOST_MISROUTED
    ]


def refuse_too_fine(model: Model) -> None:
    names = [model.features[feature] for feature in too_fine(model)]
    if names:
        raise ValueError(
            f"the engine rounds features to float32, which cannot tell apart values of "
            f"{listed(names)} that the model splits between. Subtract an offset (of a timestamp, "
            "take the age) or convert to float32, and train again."
        )


def _misrouted(used: set[float], info: str) -> float:
    """The share of rows that rounding carries over a threshold, taking those for quantiles."""
    cuts = np.array([t for t in used if abs(t) < UNBOUNDED])
    if not len(cuts):
        return 0.0
    if np.abs(cuts).max() >= LARGEST:
        return 1.0
    ends = [float(end) for end in info.strip("[]").split(":")] if info[0] == "[" else []
    points = np.unique([-np.inf, *ends, *cuts, np.inf])
    at = np.searchsorted(points, cuts)
    gaps = cuts - points[at - 1], points[at + 1] - cuts
    # One narrow side is mostly a cap that many rows share, such as a rating of 5. Among large
    # numbers it is the start of a dense range, such as timestamps with 0 for "never".
    gap = np.where(np.abs(cuts) > _LAST_EXACT_INTEGER, np.minimum(*gaps), np.maximum(*gaps))
    spacing = np.spacing(np.abs(cuts).astype(np.float32)).astype(float)
    # LightGBM splits just above the middle of two values. If those were float32, none is lost.
    from_float32 = np.nextafter(cuts, -np.inf) % (spacing / 2) == 0
    # On average, the values within a quarter of the spacing change sides.
    return float(np.where(from_float32, 0, np.minimum(spacing / 4 / gap, 1)).mean())
