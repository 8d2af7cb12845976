"""Passes over the rows of one tree's leaves."""

import numpy as np

from skmlltr._kernels.jit import kernel


@kernel()
def look_up(
    first: int,
    last: int,
    offsets: np.ndarray,
    changes: np.ndarray,
    edges: np.ndarray,
    leaves: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fill `found` with `leaves[np.searchsorted(edges, changes)]`, with no branch to mispredict."""
    for row in range(offsets[first], offsets[last]):
        position = 0
        span = len(leaves)
        while span > 1:
            half = span // 2
            position += half * (changes[row] > edges[position + half - 1])
            span -= half
        found[row] = leaves[position]


def leaf_sums(
    leaves: np.ndarray, n_leaves: int, gradient: np.ndarray, hessian: np.ndarray
) -> np.ndarray:
    sums = np.zeros((2, n_leaves))
    _add_to_leaves(leaves, gradient, hessian, sums)
    return sums


@kernel()
def _add_to_leaves(
    leaves: np.ndarray, gradient: np.ndarray, hessian: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(gradient)):
        sums[0, leaves[row]] += gradient[row]
        sums[1, leaves[row]] += hessian[row]


@kernel()
def add_leaf_values(scores: np.ndarray, leaves: np.ndarray, values: np.ndarray) -> None:
    """Add one tree to each model's scores (models x rows), given its values (models x leaves)."""
    for model in range(len(scores)):
        for row in range(len(leaves)):
            scores[model, row] += values[model, leaves[row]]
