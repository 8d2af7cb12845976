"""Filling each query's page under caps."""

import numpy as np

from skmlltr._kernels.jit import kernel


@kernel()
def cap_pages(
    first: int,
    last: int,
    offsets: np.ndarray,
    ranked_rows: np.ndarray,
    scores: np.ndarray,
    values: np.ndarray,
    most: np.ndarray,
    k: int,
    positions: np.ndarray,
    capped: np.ndarray,
) -> None:
    """Fill `positions` and `capped`, as `PageCap.served` describes them."""
    for query in range(first, last):
        start = offsets[query]
        size = offsets[query + 1] - start
        page = np.empty(size, dtype=np.int64)
        waiting = np.empty(size, dtype=np.int64)
        n_placed = 0
        n_waiting = 0
        for i in range(size):
            row = ranked_rows[start + i]
            fits = n_placed < k
            for column in range(len(most) if fits else 0):
                n_alike = 0
                for place in range(n_placed):
                    n_alike += values[column, page[place]] == values[column, row]
                fits = fits and (values[column, row] < 0 or n_alike < most[column])
            if fits:
                page[n_placed] = row
                n_placed += 1
            else:
                waiting[n_waiting] = row
                n_waiting += 1
        for i in range(n_waiting):
            page[n_placed + i] = waiting[i]
        for place in range(size):
            row = page[place]
            positions[row] = place + 1
            capped[row] = -np.inf if scores[row] == -np.inf else -float(place)
            if place and place != n_placed and scores[row] == scores[page[place - 1]]:
                capped[row] = capped[page[place - 1]]
