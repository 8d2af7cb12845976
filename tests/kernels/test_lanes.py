"""The SIMD type and the sort that counts with it, against NumPy."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skmlltr._kernels.lanes import LANES, if_greater, load, spread, store, total
from skmlltr._kernels.ordering import ranked_rows


def test_lanes_compute_as_arrays_do_and_write_only_their_own_place():
    @numba.njit
    def compute(matrix):
        a, b = load(matrix, 0, 1), load(matrix, 1, 3)
        result = spread(0.5)
        result += if_greater(a, b, 2 / a - b, abs(b) * 3) + (1 - a) * b
        store(matrix, 2, 2, result)
        return total(a)

    matrix = np.random.default_rng(0).normal(size=(3, LANES + 4)).astype(np.float32)
    expected, a, b = matrix.copy(), matrix[0, 1:][:LANES], matrix[1, 3:][:LANES]
    assert 0 < (a > b).sum() < LANES
    expected[2, 2:][:LANES] = 0.5 + np.where(a > b, 2 / a - b, abs(b) * 3) + (1 - a) * b
    assert_allclose(compute(matrix), a.sum(), rtol=1e-5)
    assert_allclose(matrix, expected, rtol=1e-5)


@given(
    seed=st.integers(0, 2**32 - 1),
    size=st.integers(1, 40) | st.integers(595, 605),
    scale=st.sampled_from([1e-300, 1e-9, 1, 1e300]),  # float32 ties or overflows on all but one
    offset=st.sampled_from([0, -1, 1e6]),
)
def test_the_order_is_that_of_a_stable_sort(seed, size, scale, offset):
    values = offset + scale * np.random.default_rng(seed).normal(size=size + 3).round(1)
    order = ranked_rows(np.array([0, size]), np.arange(size), values)
    assert_array_equal(order, np.argsort(-values[:size], kind="stable"))


@pytest.mark.parametrize("copies", [1, 100])
def test_scores_that_overflowed_still_get_one_rank_each(copies):
    # The kernels index with the order unchecked, before the cost shows that a fit has blown up.
    values = np.tile([1, np.nan, np.inf, 3, -np.inf, np.nan, 2, np.inf, 0, np.nan], copies)
    order = ranked_rows(np.array([0, len(values)]), np.arange(len(values)), values)
    assert_array_equal(np.sort(order), np.arange(len(values)))


def test_numba_still_drops_reference_counts_under_the_private_option_that_we_set():
    with pytest.raises(numba.core.errors.NumbaError, match="NRT required but not enabled"):
        numba.njit(_nrt=False)(lambda: np.empty(1))()
