"""The LambdaMART kernel: costs, gradients and Hessians of all labels in one pass.

The sigmoid and the logarithm do not depend on the label, so each is computed once a pair. A query
is first copied into a float32 table with a column for each rank, where the pairs of the row at
rank i with the rows j below it are computed sixteen at a time.
"""

import numpy as np
from numba import float32

from skmlltr._kernels.jit import kernel, subroutine
from skmlltr._kernels.lanes import (
    LANES,
    Lanes,
    if_greater,
    load,
    new_table,
    padded,
    spread,
    store,
    total,
)
from skmlltr._kernels.ordering import room_for
from skmlltr._kernels.ties import average_discounts

_REBASE_MARGIN = 8.0  # how far a row may lie below the one that exponentials are relative to
_NEGLIGIBLE_MARGIN = -60.0  # below this, products with the exponential would be subnormal
_NO_PAIRS = -1  # in place of the total pull of a label that is constant in a query

# The table's first rows serve all labels. A pair is "right" if i has the larger gain.
_RANK, _MARGIN, _ODDS, _CURVATURE, _PULL_RIGHT, _PULL_WRONG, _LOSS_RIGHT, _LOSS_WRONG = range(8)
_SHARED_ROWS = 8
# Each label then has these rows, which are counted from the one that the code calls `own`.
_GAIN, _WIDTH, _DISCOUNT, _NOISY_DISCOUNT, _TIE_DISCOUNT, _TIE_GAP, _GRADIENT, _HESSIAN = range(8)
_LABEL_ROWS = 8


def lambdas(
    first: int, last: int, offsets: np.ndarray, discounts: np.ndarray, *arguments: object
) -> None:
    """Run `_lambdas`. The `discounts` (labels x padded ranks) never rise."""
    room = room_for(first, last, offsets)
    table = new_table(_SHARED_ROWS + len(discounts) * _LABEL_ROWS, room)
    table[_SHARED_ROWS + _DISCOUNT :: _LABEL_ROWS] = discounts[:, :room]
    table[_SHARED_ROWS + _NOISY_DISCOUNT :: _LABEL_ROWS] = discounts[:, :room]
    table[_SHARED_ROWS + _WIDTH :: _LABEL_ROWS] = 1
    _lambdas(first, last, offsets, *arguments, table, np.empty(room), np.empty(len(discounts)))


@kernel()
def _lambdas(
    first: int,
    last: int,
    offsets: np.ndarray,
    ranked_rows: np.ndarray,
    noisy_ranks: np.ndarray,
    scores: np.ndarray,
    gains: np.ndarray,
    widths: np.ndarray,
    weights: np.ndarray,
    sigmoid: float,
    truncation: int,
    normalize: bool | None,
    derivatives: np.ndarray,
    costs: np.ndarray,
    cut_ties: np.ndarray,
    table: np.ndarray,
    ranked: np.ndarray,
    total_pull: np.ndarray,
) -> None:
    """Fill `derivatives` (in the order of `ranked_rows`), `costs` and `cut_ties`.

    `gains` (labels x rows) are divided by their query's norm, and 0 is the least of each query.
    A pair counts by the product of its rows' `widths`, if there are any. `weights` and `costs` are
    queries x labels. Derivatives take tied rows in their given order, as LightGBM's do, and weigh
    a pair by the rows' `noisy_ranks`, if there are any. Costs average over the orders of ties.
    They leave out a tie that the truncation cuts: `cut_ties` is the rank at which that starts.
    `normalize` is True or None, under which numba does not compile that part. The
    arguments from `table` on are scratch.
    """
    n_labels = len(gains)
    weighted = widths.size > 0
    noisy = noisy_ranks.size > 0
    for query in range(first, last):
        start = np.uint64(offsets[query])  # an unsigned index needs no check for wrap-around
        size = offsets[query + 1] - offsets[query]
        tied = False
        for j in range(padded(size)):
            if j < size:
                ranked[j] = scores[ranked_rows[start + np.uint64(j)]]
                tied |= j > 0 and ranked[j] == ranked[j - 1]
            table[_RANK, j] = j if j < size else 0  # the padding is below no row, so in no pair
        cut_tie = truncation
        while truncation < size and cut_tie and ranked[cut_tie - 1] == ranked[truncation]:
            cut_tie -= 1
        cut_ties[query] = cut_tie

        for label in range(n_labels):
            own = _SHARED_ROWS + label * _LABEL_ROWS
            has_pairs = False
            for j in range(np.uint64(size)):
                row = np.uint64(ranked_rows[start + j])
                table[own + _GAIN, j] = gains[label, row]
                has_pairs |= gains[label, row] > 0
                if weighted:
                    table[own + _WIDTH, j] = widths[label, row]
                if noisy:
                    table[own + _NOISY_DISCOUNT, j] = table[own + _DISCOUNT, noisy_ranks[row]]
            costs[query, label] = 0
            total_pull[label] = 0 if has_pairs else _NO_PAIRS
            if tied and has_pairs:
                average_discounts(
                    ranked, size, truncation,
                    table[own + _DISCOUNT], table[own + _TIE_DISCOUNT], table[own + _TIE_GAP],
                )  # fmt: skip

        base = 0
        for i in range(truncation if truncation < size else size - 1):
            if i == 0 or sigmoid * (ranked[base] - ranked[i]) > _REBASE_MARGIN:
                base = i
                _exponentials(table, base, size, ranked, sigmoid)
            _pair_terms(table, i, size)
            if normalize is not None and ranked[0] != ranked[size - 1]:
                _divide_by_distance(table, i, size, ranked)
            for label in range(n_labels):
                own = _SHARED_ROWS + label * _LABEL_ROWS
                if total_pull[label] == _NO_PAIRS:
                    continue
                cost = _add_pairs(table, own, i, size, weighted, noisy, tied)
                if i < cut_tie:
                    costs[query, label] += cost
                if normalize is not None:
                    total_pull[label] += 2 * sigmoid * _absolute_pull(table, own, i, size)

        for label in range(n_labels):
            own = _SHARED_ROWS + label * _LABEL_ROWS
            scale = weights[query, label] * sigmoid
            if normalize is not None and total_pull[label] > 0:
                scale *= np.log1p(total_pull[label]) / (np.log(2) * total_pull[label])
            for j in range(np.uint64(size)):
                derivatives[0, label, start + j] = table[own + _GRADIENT, j] * float32(scale)
                derivatives[1, label, start + j] = table[own + _HESSIAN, j] * float32(
                    scale * sigmoid
                )
                table[own + _GRADIENT, j] = table[own + _HESSIAN, j] = 0


@kernel(inline="always")
def _exponentials(
    table: np.ndarray, base: int, size: int, ranked: np.ndarray, sigmoid: float
) -> None:
    """Margins below row `base` and their exponentials: one a row, in place of one a pair."""
    for j in range(base, size):
        margin = float32(sigmoid * (ranked[j] - ranked[base]))
        table[_MARGIN, j] = margin
        table[_ODDS, j] = np.exp(margin) if margin > _NEGLIGIBLE_MARGIN else 0


@kernel(inline="always")
def _lanes_below(i: int, size: int) -> range:
    """Where the runs of lanes start that hold the rows below `i`."""
    return range((i + 1) // LANES * LANES, size, LANES)


@kernel(inline="always")
def _pair_terms(table: np.ndarray, i: int, size: int) -> None:
    """All that the pairs (i, j) need but the label. Rows at or above i get a weight of zero."""
    margin = table[_MARGIN, i]
    inverse_odds = 1 / table[_ODDS, i]
    for j in _lanes_below(i, size):
        weight = if_greater(load(table, _RANK, j), i, 1, 0)
        odds = load(table, _ODDS, j) * inverse_odds
        odds = if_greater(1, odds, odds, 1)
        stays = 1 / (1 + odds)
        loss = _log1p(odds)
        store(table, _PULL_RIGHT, j, weight * stays * odds)
        store(table, _PULL_WRONG, j, weight * stays)
        store(table, _CURVATURE, j, weight * stays * odds * stays)
        store(table, _LOSS_RIGHT, j, weight * loss)
        store(table, _LOSS_WRONG, j, weight * (loss + (margin - load(table, _MARGIN, j))))


@kernel(inline="always")
def _log1p(x: Lanes) -> Lanes:
    """log(1 + x) on [0, 1] as the series of 2 atanh(x / (2 + x)); libm's takes no lanes."""
    u = x / (2 + x)
    v = u * u
    w = v * v  # in pairs of terms, which do not wait for each other
    return u * ((2 + 2 / 3 * v) + w * ((2 / 5 + 2 / 7 * v) + w * (2 / 9 + 2 / 11 * v)))


@kernel(inline="always")
def _add_pairs(
    table: np.ndarray, own: int, i: int, size: int, weighted: bool, noisy: bool, tied: bool
) -> np.float32:
    """Add one label's pairs (i, j) to its derivatives, and return their cost."""
    gain = table[own + _GAIN, i]
    width = table[own + _WIDTH, i]
    discount = table[own + _DISCOUNT, i]
    noisy_discount = table[own + _NOISY_DISCOUNT, i]
    tie_discount = table[own + _TIE_DISCOUNT, i]
    within_tie = table[own + _TIE_GAP, i]
    cost = pull_on_i = curvature_at_i = spread(0)
    for j in _lanes_below(i, size):
        gap = gain - load(table, own + _GAIN, j)
        if weighted:
            gap = gap * load(table, own + _WIDTH, j) * width
        swap = trained = gap * (discount - load(table, own + _DISCOUNT, j))
        if noisy:
            trained = gap * abs(noisy_discount - load(table, own + _NOISY_DISCOUNT, j))
        if tied:
            between_ties = tie_discount - load(table, own + _TIE_DISCOUNT, j)
            swap = gap * if_greater(between_ties, 0, between_ties, within_tie)
        pull = trained * if_greater(
            gap, 0, load(table, _PULL_RIGHT, j), load(table, _PULL_WRONG, j)
        )
        loss = if_greater(gap, 0, load(table, _LOSS_RIGHT, j), load(table, _LOSS_WRONG, j))
        curvature = abs(trained) * load(table, _CURVATURE, j)
        store(table, own + _GRADIENT, j, load(table, own + _GRADIENT, j) + pull)
        store(table, own + _HESSIAN, j, load(table, own + _HESSIAN, j) + curvature)
        cost += abs(swap) * loss
        pull_on_i += pull
        curvature_at_i += curvature
    table[own + _GRADIENT, i] -= total(pull_on_i)
    table[own + _HESSIAN, i] += total(curvature_at_i)
    return total(cost)


@subroutine
def _divide_by_distance(table: np.ndarray, i: int, size: int, ranked: np.ndarray) -> None:
    """The half of LightGBM's `lambdarank_norm` that acts on each pair."""
    for j in range(size):
        factor = float32(1) / float32(0.01 + abs(ranked[i] - ranked[j]))
        table[_PULL_RIGHT, j] *= factor
        table[_PULL_WRONG, j] *= factor
        table[_CURVATURE, j] *= factor


@subroutine
def _absolute_pull(table: np.ndarray, own: int, i: int, size: int) -> float:
    """What the other half divides each query by, for the pairs (i, j)."""
    summed = spread(0)
    for j in _lanes_below(i, size):
        gap = table[own + _GAIN, i] - load(table, own + _GAIN, j)
        swap = gap * (table[own + _NOISY_DISCOUNT, i] - load(table, own + _NOISY_DISCOUNT, j))
        pull = if_greater(gap, 0, load(table, _PULL_RIGHT, j), load(table, _PULL_WRONG, j))
        summed += abs(swap) * load(table, own + _WIDTH, j) * pull
    return total(summed) * table[own + _WIDTH, i]
