"""Measures of one trade-off and of a whole front."""

import math
from collections.abc import Mapping

import moocore
import numpy as np
import pandas as pd
from scipy.special import softmax

from skmlltr._data.per_label import label_weights, one_or_per_label
from skmlltr._data.tables import Table, as_frame
from skmlltr._support.errors import warn_caller

_MAX_EXACT_AXES = 31  # moocore's own limit
_MAX_EXACT_STEPS = 1e8  # measured: about a second, during which moocore ignores Ctrl-C
_DRAWS = 2**17  # measured: a standard error of 0.1 to 0.5% of the volume
_BATCH = 2**10


def max_weighted_loss(costs: Table, preference: Table, *, reference_costs: Table = None) -> Table:
    """MWL: the largest of `preference * (costs - reference_costs)`. Lower is better.

    It compares models at one preference only.

    Parameters
    ----------
    costs : array-like of shape (n_labels,) or (n_models, n_labels)
        A dict, Series or table lends its names to the other arguments.
    preference : dict or sequence
        Used as given, without rescaling. Labels with a zero are left out.
    reference_costs : dict or sequence, optional
        Zero by default.

    Returns
    -------
    float, or ndarray of shape (n_models,)
    """
    values = _points(costs, "costs")
    names = _label_names(costs, values)
    weights = label_weights(preference, names)
    if reference_costs is not None:
        values = values - _point(reference_costs, names, "reference_costs")
    losses = (weights * values)[:, weights > 0].max(axis=1)
    return losses if len(np.shape(costs)) == 2 else float(losses[0])


def hypervolume(points: Table, *, ref_point: Table, maximize: bool = False) -> float:
    """HVI: the volume between `ref_point` and the points that beat it. Higher is better.

    Where the exact volume would take too long, as with 30 points on 12 labels, the result is a
    repeatable estimate, and a warning gives its standard error.

    Parameters
    ----------
    points : array-like of shape (n_models, n_labels)
        Costs, or with `maximize` NDCGs.
    ref_point : float, dict or sequence
        The corner that the volume is measured from. Keep it fixed across what is compared.
    maximize : bool, default=False
        Whether larger values are better.
    """
    volume, error = volume_and_error(points, ref_point, maximize)
    if error:
        warn_caller(
            "With so many labels and points the hypervolume is an estimate, with a standard "
            f"error of {error / volume:.2%}."
        )
    return volume


def volume_and_error(points: Table, ref_point: Table, maximize: bool) -> tuple[float, float]:
    """The hypervolume and its standard error, which is 0 where it is exact."""
    values = _points(points, "points")
    corner = _point(ref_point, _label_names(points, values), "ref_point")
    margins = (values - corner) * (1 if maximize else -1)
    margins = margins[(margins > 0).all(axis=1)]
    if not len(margins):
        warn_caller(
            "No point is beyond ref_point on every label, so the hypervolume is 0. "
            "Check ref_point and maximize."
        )
        return 0.0, 0.0
    margins = np.unique(margins[pareto_mask(margins, maximize=True)], axis=0)
    n_points, n_axes = margins.shape
    if n_points == 1:
        return float(margins.prod()), 0.0
    # Each axis after the fourth is one more nested sweep over the points.
    steps = math.comb(n_points + n_axes - 4, n_points - 1) if n_axes > 4 else 0
    if n_axes > _MAX_EXACT_AXES or steps > _MAX_EXACT_STEPS:
        return _estimated_volume(margins)
    return float(moocore.hypervolume(-margins, ref=np.zeros(n_axes))), 0.0


def _estimated_volume(corners: np.ndarray) -> tuple[float, float]:
    """Karp and Luby's estimate of a union of boxes, whose error does not grow with the axes.

    Points are drawn from the boxes, and each counts as 1 / the number of boxes that hold it.
    """
    rng = np.random.default_rng(0)
    chances = softmax(np.log(corners).sum(axis=1))  # in proportion to the boxes' volumes
    edges = corners.T.copy()
    shares = []
    for _ in range(_DRAWS // _BATCH):
        boxes = rng.choice(corners, _BATCH, p=chances)
        inside = np.ones((_BATCH, len(corners)), dtype=bool)
        for drawn, edge in zip((boxes * rng.random(boxes.shape)).T, edges, strict=True):
            inside &= drawn[:, np.newaxis] <= edge
        shares.append(1 / inside.sum(axis=1))
    total = corners.prod(axis=1).sum()
    # Even if all draws agree, a part as small as one of them may have been missed.
    error = max(np.std(shares) / math.sqrt(_DRAWS), np.mean(shares) / _DRAWS)
    return float(total * np.mean(shares)), float(total * error)


def pareto_mask(points: Table, *, maximize: bool = False) -> np.ndarray:
    """Which points no other point dominates. Equal points do not dominate each other.

    Parameters
    ----------
    points : array-like of shape (n_models, n_labels)
        Costs, or with `maximize` NDCGs.
    maximize : bool, default=False
        Whether larger values are better.
    """
    values = _points(points, "points") * (-1 if maximize else 1)
    if values.shape[1] == 1 or not len(values):
        return values[:, 0] == values.min(initial=np.inf)
    return np.asarray(moocore.is_nondominated(values, keep_weakly=True), dtype=bool)


def _points(points: Table, what: str) -> np.ndarray:
    if isinstance(points, Mapping):
        points = list(points.values())
        if np.ndim(points) != 1:
            raise ValueError(f"As a dict, {what} must have one number a label. Pass a table.")
    values = np.atleast_2d(np.asarray(points, dtype=np.float64))
    if values.ndim != 2 or not values.shape[1]:
        raise ValueError(f"{what} must have shape (models, labels), not {np.shape(points)}.")
    finite = np.isfinite(values).all(axis=1)
    if not finite.all():
        raise ValueError(f"{what} has NaN or infinity in row {finite.argmin()}.")
    return values


def _label_names(points: Table, values: np.ndarray) -> list[str]:
    named = points if isinstance(points, Mapping | pd.Series) else as_frame(points)
    return [str(name) for name in (range(values.shape[1]) if named is None else named.keys())]


def _point(point: Table, names: list[str], what: str) -> np.ndarray:
    corner = np.array(one_or_per_label(point, names, what, np.nan), dtype=np.float64)
    if not np.isfinite(corner).all():
        raise ValueError(f"{what} needs a finite number for every label, got {point!r}.")
    return corner
