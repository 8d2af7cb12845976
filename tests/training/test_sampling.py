import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.stats import chisquare

from skmlltr._data.reducer import LOCAL
from skmlltr._data.times import latest_first
from skmlltr._training.sampling import QuerySampler

KEYS = np.arange(20_000) * 64


def sampler(keys=KEYS, **settings):
    return QuerySampler(keys, np.random.default_rng(0), **settings)


@given(st.lists(st.integers(0, 10), min_size=2, max_size=5).filter(any))
def test_labels_are_drawn_at_the_stated_rates(counts):
    alpha = np.array(counts) / sum(counts)
    weights = sampler(draw_labels=True)(alpha)
    assert set(weights.ravel()) == {0, 1}
    assert (weights.sum(axis=1) == 1).all()
    assert (np.abs(weights.mean(axis=0) - alpha) <= 4 * np.sqrt(alpha * (1 - alpha) / 20_000)).all()


def test_draws_are_independent_of_neighbours_rounds_and_each_other():
    draw = sampler(draw_labels=True, subsample=0.5)
    # 0 for a query left out with either label, else 1 or 2 for its label.
    first, second = (draw(np.array([0.5, 0.5])) @ [1, 2] for _ in range(2))
    rates = np.array([0.5, 0.25, 0.25])
    for a, b in [(first, second), (first[::2], first[1::2])]:
        counts = np.bincount((3 * a + b).astype(int))
        assert chisquare(counts, len(a) * np.outer(rates, rates).ravel()).pvalue > 0.001


def test_a_shard_draws_the_labels_of_the_whole():
    whole, shard = sampler(draw_labels=True), sampler(KEYS[5::7], draw_labels=True)
    alpha = np.array([0.2, 0.5, 0.3])
    for _ in range(3):
        assert_array_equal(shard(alpha), whole(alpha)[5::7])


@given(st.integers(1, 200), st.floats(0.001, 0.999))
def test_subsample_keeps_its_share_and_at_least_one_query(n_queries, share):
    kept = sampler(KEYS[:n_queries], subsample=share)(np.ones(1))
    assert kept.sum() == max(round(share * n_queries), 1)


@pytest.mark.parametrize(
    "times",
    [
        np.array([-np.pi, 0.0, 1e300, -1e-300, 2.5, -0.0, -7.0]),
        np.array([-(2**62), 5, -1, 2**62 + 1, 2**62, 0, 5]),
        np.array([2**63 + 1, 3, 2**63 - 1, 0], dtype=np.uint64),
        np.array(["1969-12-31", "2024-05-01", "2024-04-30"], dtype="datetime64[s]"),
    ],
)
def test_the_least_keys_are_the_latest_times(times):
    for count in range(len(times) + 1):
        chosen = LOCAL.least(count, latest_first(times, LOCAL), np.arange(len(times), dtype="u8"))
        assert sorted(times[chosen]) == sorted(times)[len(times) - count :]
