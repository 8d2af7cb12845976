from dataclasses import replace

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from skmlltr._certify.bounds import Estimate, ab_test_size, simultaneous
from skmlltr._data.groups import BATCHES, Groups


def estimate(values, weights=None, users=None, copies=None):
    count = len(values)
    groups = Groups.exact(np.arange(count) if copies is None else copies, users)
    return Estimate.over(values, np.ones(count) if weights is None else weights, groups)


@given(st.integers(0, 10**6), st.integers(3, 60))
def test_independent_queries_get_students_interval(seed, count):
    values = np.random.default_rng(seed).normal(size=count)
    ours, theirs = estimate(values), scipy.stats.ttest_1samp(values, 0)
    assert ours.interval(0.9) == pytest.approx(theirs.confidence_interval(0.9))


def test_a_users_queries_are_one_draw_and_keep_their_weight():
    rng = np.random.default_rng(0)
    users = rng.integers(30, size=200)
    values, weights = rng.normal(size=200), rng.uniform(0.5, 2, 200)
    ours = estimate(values, weights, users)
    mean = np.average(values, weights=weights)
    left_out = [np.average(values, weights=weights * (users != u)) for u in np.unique(users)]
    jackknife = np.sqrt((1 - 1 / ours.n_groups) * np.sum(np.square(left_out - mean)))
    assert ours.mean == pytest.approx(mean)
    assert ours.standard_error == pytest.approx(jackknife)


@pytest.mark.parametrize("told_of", ["both", "users"])
def test_intervals_allow_for_users_and_repeated_queries_at_once(told_of):
    rng, misses = np.random.default_rng(0), 0
    for _ in range(300):
        users, copies = rng.integers(150, size=600), rng.integers(25, size=600)
        values = rng.normal(size=150)[users] + rng.normal(size=25)[copies]
        found = estimate(values, None, users, copies if told_of == "both" else None)
        low, high = found.interval(0.9)
        misses += not low < 0 < high
    assert misses <= 36 if told_of == "both" else misses > 90


def test_a_bound_holds_when_the_losses_are_rare_and_large():
    rng = np.random.default_rng(0)
    samples = 0.05 - rng.exponential(size=(3000, 100)) * (rng.random((3000, 100)) < 0.05)
    found = Estimate.of(samples + rng.normal(0, 0.02, samples.shape), np.ones(100), 100)
    plain = found.mean - scipy.stats.t.ppf(0.9, 99) * found.standard_error
    found = replace(found, unseen_loss=1 / 100)  # one more usual loss, as every check adds
    assert (plain > 0).mean() > 0.18
    assert (found.mean - found.margin(0.9) > 0).mean() < 0.125


def test_copies_of_a_candidate_count_once_and_independent_ones_fully():
    rng = np.random.default_rng(0)
    assert simultaneous(np.tile(rng.normal(size=BATCHES), (20, 1)), 0.9) < 0.91
    assert simultaneous(np.eye(BATCHES)[:20], 0.9) == pytest.approx(0.9 ** (1 / 20), abs=1e-3)


def test_an_ab_test_of_the_stated_size_has_80_percent_power():
    rng = np.random.default_rng(0)
    old = rng.normal(size=BATCHES)
    old /= old.std()
    size = ab_test_size(Estimate.of(np.array([old, old + 0.3]), np.ones(BATCHES), BATCHES), BATCHES)
    sides = rng.normal(size=(2, 2000, size))
    power = (scipy.stats.ttest_ind(sides[0], sides[1] + 0.3, axis=1).pvalue < 0.05).mean()
    assert 0.77 < power < 0.84
