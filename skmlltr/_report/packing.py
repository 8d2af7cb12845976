"""An evaluation in few bytes, for the page's script. figures.js reads it."""

import base64
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from skmlltr._certify.evaluation import Evaluation
from skmlltr._data.groups import BATCHES

# A batch's sum is rounded to this many bits of its distance from the first ranking's. Only margins
# come from these sums, since the means are exact. The page takes the most bits that fit.
_PRECISIONS = (29, 22, 16)
_MOST_BYTES = 500_000


def packed_figures(evaluation: Evaluation, axes: Sequence[int]) -> dict[str, object]:
    """The figures of the axes at these positions."""
    sample = evaluation.sample
    by_part = zip(*(ranking.parts for ranking in evaluation.rankings), strict=True)
    sums, shifts, confounding, flattery = (np.array([x[:, axes] for x in part]) for part in by_part)
    stakes = sample.stakes[:, axes, :BATCHES]
    every = evaluation.everywhere(range(len(sums)))
    segments = range(len(sample.weights))
    arrays = {
        "weights": sample.weights[:, axes],
        "counts": sample.counts[:, axes],
        "stakes": stakes.sum(axis=-1),
        "telling": stakes > 0,
        "totals": sums[..., :BATCHES].sum(axis=-1),
        # As `certify` rounds them, so that the script breaks a tie in the same way.
        "means": [evaluation.level(every, segments, axis).mean for axis in axes],
        "shifts": shifts,
        "confounding": confounding,
        "flattery": flattery,
        "first": sums[0],
    }
    return {name: packed(array) for name, array in arrays.items()} | _steps(sums - sums[0])


def packed(values: object, dtype: str = "<f8") -> dict[str, Any]:
    """All first bytes, then all second bytes and so on, which compresses best."""
    array = np.ascontiguousarray(values, dtype=dtype)
    planes = array.reshape(-1, 1).view(np.uint8).T
    text = base64.b64encode(zlib.compress(planes.tobytes())).decode()
    return {"shape": array.shape, "width": array.itemsize, "bytes": text}


def _steps(distances: np.ndarray) -> dict[str, object]:
    """Whole steps from each ranking to the next. Neighbours are alike, so most are small or 0."""
    largest = np.abs(distances).max(axis=(0, -1))
    by_ranking = np.moveaxis(distances, 0, -1)
    for bits in _PRECISIONS:
        size = np.where(largest > 0, largest, 1) / 2**bits
        counts = np.rint(by_ranking / size[..., np.newaxis, np.newaxis]).astype(np.int64)
        steps = np.diff(counts, prepend=0)
        unsigned = packed(2 * np.abs(steps) + (steps < 0), "<u4")
        if len(unsigned["bytes"]) <= _MOST_BYTES:
            break
    return {"stepSize": packed(size), "steps": unsigned}
