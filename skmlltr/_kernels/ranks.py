"""What stands at the top ranks of each query, for all labels from one sort."""

import numpy as np

from skmlltr._kernels.jit import kernel


@kernel()
def fill_ranks(
    first: int,
    last: int,
    offsets: np.ndarray,
    ranked_rows: np.ndarray,
    scores: np.ndarray,
    gains: np.ndarray,
    widths: np.ndarray,
    starts: np.ndarray,
    found: np.ndarray,
) -> None:
    """Add to `found`, labels x the fields of `Top` x ranks. A query's begin at `starts[query]`.

    A row takes up as many ranks as its width, or 1 if there are no widths. It takes up none if
    its gain is unknown, or if it was not retrieved and so has a score of minus infinity.
    """
    for query in range(first, last):
        end = offsets[query + 1]
        n_ranks = starts[query + 1] - starts[query]
        for label in range(len(gains)):
            i = offsets[query]
            top = above = 0.0
            while i < end and top < n_ranks and scores[ranked_rows[i]] != -np.inf:
                tie = i
                width = gain = 0.0
                while i == tie or (i < end and scores[ranked_rows[i]] == scores[ranked_rows[tie]]):
                    row = ranked_rows[i]
                    if not np.isnan(gains[label, row]):
                        own = widths[label, row] if widths.size else 1.0
                        width += own
                        gain += own * gains[label, row]
                    i += 1
                bottom = top + width
                rank = np.int64(top)
                while width and rank < bottom and rank < n_ranks:
                    at = starts[query] + rank
                    share = np.minimum(bottom, rank + 1) - np.maximum(top, rank)
                    found[label, 0, at] += gain / width * share
                    found[label, 1, at] += share
                    found[label, 2, at] = top
                    found[label, 3, at] = width
                    found[label, 4, at] = above
                    rank += 1
                top = bottom
                above += gain
