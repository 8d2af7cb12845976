"""The cost of tied scores: its mean over all orders of the tied rows."""

import math

import numpy as np

from skmlltr._kernels.jit import kernel
from skmlltr._kernels.ordering import rank_order

_LOSS_OF_A_TIE = math.log(2)


@kernel(inline="always")
def _tie_end(ranked: np.ndarray, start: int, size: int) -> int:
    """The first rank after `start` with another score."""
    end = start + 1
    while end < size and ranked[end] == ranked[start]:
        end += 1
    return end


@kernel(inline="always")
def average_discounts(
    ranked: np.ndarray,
    size: int,
    truncation: int,
    discounts: np.ndarray,
    means: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """For each rank, the mean discount of its tie, and the mean gap of two discounts within it.

    A gap counts only if one of the two ranks is above the truncation.
    """
    start = 0
    while start < size:
        end = _tie_end(ranked, start, size)
        count = end - start
        mean = np.float64(discounts[start])
        gap = 0.0
        if count > 1:
            below = 0.0
            for n_below in range(count):
                rank = end - 1 - n_below
                if rank < truncation:
                    gap += np.float64(discounts[rank]) * n_below - below
                below += discounts[rank]
            mean = below / count
            gap /= count * (count - 1) / 2
        while start < end:
            means[start] = mean
            gaps[start] = gap
            start += 1


@kernel(inline="always")
def cut_tie_cost(
    ranked: np.ndarray,
    start: int,
    size: int,
    truncation: int,
    gains: np.ndarray,
    widths: np.ndarray,
    discounts: np.ndarray,
    means: np.ndarray,
    gap: float,
    loss_right: np.ndarray,
    loss_wrong: np.ndarray,
    scratch: np.ndarray,
    order: np.ndarray,
) -> float:
    """One label's cost of the tie that the truncation cuts, within it and with the rows below.

    Any of its rows may rank above the cut, and it may hold a whole query. So its gains are
    sorted and summed, where pairing them would take quadratic time.
    """
    end = _tie_end(ranked, start, size)
    count = end - start
    tied = scratch[0]
    sums = scratch[1]  # of the n largest gains
    sizes = scratch[2]  # their widths
    cost = above_cut = sums[0] = sizes[0] = 0.0
    for i in range(count):
        tied[i] = gains[start + i]
        if start + i < truncation:
            above_cut += discounts[start + i]
    rank_order(tied, count, order)
    for i in range(count):
        gain = tied[order[i]]
        width = widths[start + order[i]]
        cost += _LOSS_OF_A_TIE * gap * width * (sums[i] - sizes[i] * gain)
        sums[i + 1] = sums[i] + width * gain
        sizes[i + 1] = sizes[i] + width
    for j in range(end, size):
        larger = 0
        span = count + 1
        while span > 1:  # a binary search for the number of tied gains above this one
            half = span // 2
            larger += half * (tied[order[larger + half - 1]] > gains[j])
            span -= half
        right = sums[larger] - sizes[larger] * gains[j]
        wrong = (sizes[count] - sizes[larger]) * gains[j] - (sums[count] - sums[larger])
        weight = (above_cut - (truncation - start) * np.float64(means[j])) / count
        cost += weight * widths[j] * (right * loss_right[j] + wrong * loss_wrong[j])
    return cost
