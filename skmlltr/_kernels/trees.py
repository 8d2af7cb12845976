"""Sending many rows down a model's trees at once.

LightGBM walks one row at a time, and mispredicts a branch at many splits. Here each split divides
the rows that reach it in a loop without such a branch, which is several times as fast.
"""

import numpy as np

from skmlltr._kernels.jit import kernel

SPLIT = np.dtype(
    [
        ("column", np.int64),
        ("threshold", np.float64),
        ("also_missing", np.float64),  # a value that counts as missing, beside NaN
        ("missing_left", np.int64),
        ("first_word", np.int64),  # of the bits of the category codes that go left
        ("n_words", np.int64),  # 0 for a split on a number
        ("left", np.int64),  # a split's index, or the complement of a leaf's
        ("right", np.int64),
    ]
)


@kernel()
def add_trees(
    columns: np.ndarray,
    roots: np.ndarray,
    splits: np.ndarray,
    words: np.ndarray,
    leaf_values: np.ndarray,
    scores: np.ndarray,
    rows: np.ndarray,
    aside: np.ndarray,
    waiting: np.ndarray,
) -> None:
    """Add each row's `leaf_values` (models x leaves) to its `scores` (models x rows).

    `rows` holds every row's index, and is reordered with the help of `aside`. `waiting` has room
    for a tree's leaves. It holds the nodes still to be visited, and where their rows start and end.
    """
    for root in roots:
        waiting[0, 0], waiting[0, 1], waiting[0, 2] = root, 0, len(rows)
        top = 0
        while top >= 0:
            node = waiting[top, 0]
            start = np.uint64(waiting[top, 1])  # an unsigned index needs no check for wrap-around
            end = np.uint64(waiting[top, 2])
            if node < 0 or start == end:
                for model in range(len(scores)):
                    for at in range(start, end):
                        scores[model, rows[at]] += leaf_values[model, ~node]
                top -= 1
                continue
            middle = _divide(rows, aside, start, end, columns, splits[node], words)
            waiting[top, 0], waiting[top, 2] = splits[node].left, middle
            top += 1
            waiting[top, 0], waiting[top, 1], waiting[top, 2] = splits[node].right, middle, end


@kernel(inline="always")
def _divide(
    rows: np.ndarray,
    aside: np.ndarray,
    start: np.uint64,
    end: np.uint64,
    columns: np.ndarray,
    split: np.record,
    words: np.ndarray,
) -> np.uint64:
    """Move the rows that go left to the start of this run, and return where the others begin."""
    values = columns[split.column]
    n_codes = 32 * split.n_words
    threshold = split.threshold
    also_missing = split.also_missing
    missing_left = split.missing_left != 0
    middle = start
    for at in range(start, end):
        row = rows[at]
        value = values[row]
        if n_codes:
            is_code = -1 < value < n_codes
            code = np.int64(value) if is_code else 0
            goes_left = is_code & (words[split.first_word + code // 32] >> code % 32 & 1 == 1)
        else:
            is_missing = (value != value) | (value == also_missing)
            goes_left = (is_missing & missing_left) | (~is_missing & (value <= threshold))
        rows[middle] = aside[at - middle] = row  # only one of the two is kept
        middle += np.uint64(goes_left)
    for at in range(middle, end):
        rows[at] = aside[at - middle]
    return middle
