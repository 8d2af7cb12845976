"""Ranking the rows of each query."""

import numpy as np

from skmlltr._kernels.jit import in_parts, kernel, subroutine
from skmlltr._kernels.lanes import LANES, if_greater, load, new_table, padded, spread, store

_LONGEST_COUNTED = 600  # above this, sorting beats the vectorised quadratic count
_SCORE, _N_LARGER, _N_PLACED = range(3)


def ranked_rows(offsets: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """`rows`, with those of each query in falling order of score. Tied rows keep their order."""
    ranked = np.empty_like(rows)
    in_parts(_rank_part, offsets, rows, scores, ranked)
    return ranked


def room_for(first: int, last: int, offsets: np.ndarray) -> int:
    """The length of a scratch row that holds any of these queries."""
    return padded(int(np.diff(offsets[first : last + 1]).max(initial=1)))


def _rank_part(first: int, last: int, offsets: np.ndarray, *arrays: np.ndarray) -> None:
    room = room_for(first, last, offsets)
    counts = new_table(3, room)
    _rank(first, last, offsets, *arrays, np.empty(room), np.empty(room, dtype=np.uint32), counts)


@kernel()
def _rank(
    first: int,
    last: int,
    offsets: np.ndarray,
    rows: np.ndarray,
    scores: np.ndarray,
    ranked: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    counts: np.ndarray,
) -> None:
    for query in range(first, last):
        start = offsets[query]
        size = offsets[query + 1] - start
        for i in range(size):
            values[i] = scores[rows[start + i]]
        if size > _LONGEST_COUNTED:
            _order_by_sorting(values, size, order)
        else:
            _order_by_counting(values, size, order, counts)
            _insertion_sort(values, size, order, 1)  # parts the values that only float32 ties
        for i in range(size):
            ranked[start + i] = rows[start + order[i]]


@kernel(inline="always")
def _order_by_counting(
    values: np.ndarray, size: int, order: np.ndarray, counts: np.ndarray
) -> None:
    """A row's rank is the number of larger values, and of equal ones before it, in float32."""
    for i in range(padded(size)):  # a NaN needs a rank too
        counts[_SCORE, i] = values[i] if i < size and values[i] > -np.inf else -np.inf
        counts[_N_PLACED, i] = 0
    for i in range(0, size, LANES):
        own = load(counts, _SCORE, i)
        count = spread(0)
        for j in range(0, size, LANES):
            part = spread(0)  # short sums, which the processor overlaps
            for lane in range(LANES):
                part += if_greater(counts[_SCORE, np.uint64(j + lane)], own, 1, 0)
            count += part
        store(counts, _N_LARGER, i, count)
    for i in range(size):
        n_larger = np.uint32(counts[_N_LARGER, i])
        order[n_larger + np.uint32(counts[_N_PLACED, n_larger])] = i
        counts[_N_PLACED, n_larger] += 1


@kernel(inline="always")
def _order_by_sorting(values: np.ndarray, size: int, order: np.ndarray) -> None:
    """Fill `order` with the indices of `values[:size]`, largest first, ties in their order.

    This is Shell's sort, which needs no memory and compiles several times faster than NumPy's.
    """
    for i in range(size):
        order[i] = i
    gap = size
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        _insertion_sort(values, size, order, gap)


@subroutine
def _insertion_sort(values: np.ndarray, size: int, order: np.ndarray, gap: int) -> None:
    for rank in range(gap, size):
        own = order[rank]
        while rank >= gap:
            other = order[rank - gap]
            if not (values[own] > values[other] or (values[own] == values[other] and own < other)):
                break
            order[rank] = other
            rank -= gap
        order[rank] = own
