"""Kernels over the labels' derivatives, in the layout that `lambdas` leaves them in."""

import numpy as np
from numba import float32

from skmlltr._kernels.jit import kernel


@kernel(fastmath=True)
def inner_products(
    first: int, last: int, offsets: np.ndarray, gradients: np.ndarray, products: np.ndarray
) -> None:
    """The Gram matrix of each block of rows. Not BLAS, whose threads compete with LightGBM's."""
    for block in range(first, last):
        start = np.uint64(offsets[block])  # unsigned, so that the loop vectorises
        end = np.uint64(offsets[block + 1])
        for a in range(len(gradients)):
            for b in range(a + 1):
                total = 0.0
                for i in range(start, end):
                    total += np.float64(gradients[a, i]) * gradients[b, i]
                products[block, a, b] = products[block, b, a] = total


@kernel()
def blend(
    first: int,
    last: int,
    offsets: np.ndarray,
    derivatives: np.ndarray,
    weights: np.ndarray,
    ranked_rows: np.ndarray,
    blended: np.ndarray,
) -> None:
    """Add the labels under `weights` (queries x labels) to `blended`, in the caller's row order."""
    for query in range(first, last):
        for at in range(np.uint64(offsets[query]), np.uint64(offsets[query + 1])):
            gradient = hessian = float32(0)
            for label in range(weights.shape[1]):
                gradient += float32(weights[query, label]) * derivatives[0, label, at]
                hessian += float32(weights[query, label]) * derivatives[1, label, at]
            blended[0, ranked_rows[at]] += gradient
            blended[1, ranked_rows[at]] += hessian
