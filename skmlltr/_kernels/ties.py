"""The cost of tied scores: its mean over all orders of the tied rows."""

import math

import numpy as np

from skmlltr._kernels.jit import kernel

_LOSS_OF_A_TIE = math.log(2)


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
        end = start + 1
        while end < size and ranked[end] == ranked[start]:
            end += 1
        count = end - start
        mean = float(discounts[start])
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


@kernel()
def add_tie_costs(
    first: int,
    last: int,
    offsets: np.ndarray,
    ranked_rows: np.ndarray,
    rows_by_gain: np.ndarray,
    scores: np.ndarray,
    gains: np.ndarray,
    widths: np.ndarray,
    sums: np.ndarray,
    sigmoid: float,
    truncation: int,
    first_ranks: np.ndarray,
    means: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Add one label's cost of each tie from `first_ranks` on, within it and with the rows below.

    A row that ties with no other is a tie of one. `sums` are those of the first n discounts, and
    `means` is scratch for each row. A tie may hold a whole query, so its gains are summed in
    falling order, where pairing them would take quadratic time.
    """
    for query in range(first, last):
        rows = ranked_rows[offsets[query] : offsets[query + 1]]
        has_pairs = len(rows) > 0 and gains[rows_by_gain[offsets[query]]] > 0
        end = len(rows) if has_pairs and first_ranks[query] < truncation else 0
        while end > first_ranks[query]:  # from the last tie, so the means below each are known
            level = scores[rows[end - 1]]
            start = end
            tie_width = tie_gain = gap = 0.0
            while start == end or (start and scores[rows[start - 1]] == level):
                start -= 1
                width = widths[rows[start]] if widths.size else 1.0
                tie_width += width
                tie_gain += width * gains[rows[start]]
                if start < truncation:
                    discount = sums[start + 1] - sums[start]
                    gap += discount * (end - 1 - start) - (sums[end] - sums[start + 1])
            count = end - start
            for rank in range(start, end):
                means[rows[rank]] = (sums[end] - sums[start]) / count
            cut = end if end < truncation else truncation
            end = start
            if start >= truncation:
                continue

            within_tie = _LOSS_OF_A_TIE * gap / (count * (count - 1) / 2) if gap else 0.0
            larger_width = larger_gain = 0.0  # of the tie's rows so far
            for row in rows_by_gain[offsets[query] : offsets[query + 1]]:
                if scores[row] > level:
                    continue
                width = widths[row] if widths.size else 1.0
                right = larger_gain - larger_width * gains[row]
                wrong = right + tie_width * gains[row] - tie_gain
                if scores[row] == level:
                    costs[query] += width * right * within_tie
                    larger_width += width
                    larger_gain += width * gains[row]
                elif right or wrong:
                    margin = sigmoid * (level - scores[row])
                    loss = (right + wrong) * math.log1p(math.exp(-margin)) + wrong * margin
                    swap = (sums[cut] - sums[start] - (cut - start) * means[row]) / count
                    costs[query] += width * swap * loss
