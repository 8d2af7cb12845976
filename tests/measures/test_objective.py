"""The kernel against a slow float64 reference, finite differences and enumeration."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from skmlltr._data.ranking_data import RankingData
from skmlltr._kernels.jit import threads
from skmlltr._measures.ndcg import Ndcg
from skmlltr._measures.objective import Loss, Objective


def objective_of(gains, qid, weights=None, **settings):
    data = RankingData.read(gains.T, qid, sample_weight=weights)
    return Objective(data, (Ndcg(10),) * len(gains), Loss(**settings))


def one_query(gains, scores, sigmoid=1.0, truncation_level=30, normalize=False):
    discount = 1 / np.log2(2 + np.arange(len(gains)))
    ideal = (np.sort(gains)[::-1] * discount)[:truncation_level].sum()
    order = np.argsort(-scores, kind="stable")
    cost, pull, gradient, hessian = 0.0, 0.0, np.zeros(len(gains)), np.zeros(len(gains))
    for rank, i in enumerate(order[:truncation_level] if ideal else []):
        below = order[rank + 1 :]
        sign = np.sign(gains[i] - gains[below])
        weight = np.abs(gains[i] - gains[below]) * (discount[rank] - discount[rank + 1 :]) / ideal
        margin = sigmoid * sign * (scores[i] - scores[below])
        cost += (weight * np.logaddexp(0, -margin)).sum()
        if normalize and np.ptp(scores):
            weight = weight / (0.01 + np.abs(scores[i] - scores[below]))
        force = sigmoid * weight * expit(-margin)
        curvature = sigmoid * force * expit(margin)
        gradient[i] -= (sign * force).sum()
        gradient[below] += sign * force
        hessian[i] += curvature.sum()
        hessian[below] += curvature
        pull += 2 * force.sum()
    scale = np.log1p(pull) / np.log(2) / pull if normalize and pull else 1
    return cost, gradient * scale, hessian * scale


def mean_cost_over_ties(gains, scores, sigmoid=1.0, truncation_level=30, normalize=False):
    """Each pair's weight is its mean over all the pairs of ranks that the two rows can have."""
    discount = 1 / np.log2(2 + np.arange(len(gains)))
    ideal = (np.sort(gains)[::-1] * discount)[:truncation_level].sum()
    order = np.argsort(-scores)
    gains, (levels, tie, sizes) = gains[order], np.unique(-scores[order], False, True, True)
    cost = 0.0
    for level in np.unique(tie[:truncation_level] if ideal else []):
        ranks, weights = np.flatnonzero(tie == level), np.zeros(len(levels))
        for rank in ranks[ranks < truncation_level]:
            np.add.at(weights, tie[rank + 1 :], discount[rank] - discount[rank + 1 :])
        n_pairs = sizes[level] * sizes.astype(float)
        n_pairs[level] = max(sizes[level] * (sizes[level] - 1) / 2, 1)
        for rank in ranks:
            gaps, below = gains[rank] - gains[rank + 1 :], tie[rank + 1 :]
            loss = np.logaddexp(0, -sigmoid * np.sign(gaps) * (levels[below] - levels[level]))
            cost += (np.abs(gaps) * (weights / n_pairs)[below] * loss).sum() / ideal
    return cost


def reference(gains, scores, qid, weights=None, **settings):
    weights = np.ones(len(qid)) if weights is None else weights
    queries = [np.flatnonzero(qid == query) for query in np.unique(qid)]
    mean_weight = np.mean([weights[rows].mean() for rows in queries])
    costs, gradients, hessians = np.zeros(len(gains)), *np.zeros((2, *gains.shape))
    for rows in queries:
        weight = weights[rows].mean() / mean_weight
        for label, gain in enumerate(gains):
            _, gradient, hessian = one_query(gain[rows], scores[rows], **settings)
            cost = mean_cost_over_ties(gain[rows], scores[rows], **settings)
            costs[label] += weight * cost / len(queries)
            gradients[label, rows], hessians[label, rows] = weight * gradient, weight * hessian
    return costs, gradients, hessians


def assert_matches(gains, scores, qid, weights=None, **settings):
    costs, gradients, hessians = reference(gains, scores, qid, weights, **settings)
    objective = objective_of(gains, qid, weights, **settings)
    assert_allclose(objective.costs(scores), costs, rtol=1e-4, atol=1e-20)
    assert_allclose(objective.evaluate(scores), costs, rtol=1e-4, atol=1e-20)
    for label, one_hot in enumerate(np.eye(len(gains))):
        gradient, hessian = objective.derivatives(one_hot)
        # A gradient is a sum of opposing terms, so its error is relative to the largest.
        largest = np.abs(gradients[label]).max()
        assert_allclose(gradient, gradients[label], rtol=1e-4, atol=1e-6 * largest + 1e-20)
        assert_allclose(hessian, hessians[label], rtol=1e-4, atol=1e-20)
    gram = gradients @ gradients.T / len(np.unique(qid))
    assert_allclose(objective.gram(), gram, rtol=1e-4, atol=1e-5 * gram.max() + 1e-30)


def sample(seed, sizes):
    """Shuffled rows with graded, sparse and float labels."""
    rng = np.random.default_rng(seed)
    qid = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    n = len(qid)
    gains = np.array([rng.integers(0, 5, n), rng.random(n) < 0.1, rng.lognormal(0, 2, n)], float)
    return gains, qid, rng


@given(
    seed=st.integers(0, 2**32 - 1),
    sizes=st.lists(st.integers(1, 70), min_size=1, max_size=6),
    spread=st.sampled_from([0, 0.01, 1, 10, 300]),
    ties=st.booleans(),
    sigmoid=st.sampled_from([0.5, 1.0, 2.0]),
    truncation_level=st.sampled_from([1, 5, 30, 1000]),
    normalize=st.booleans(),
)
def test_matches_the_slow_reference(seed, sizes, spread, ties, **settings):
    gains, qid, rng = sample(seed, sizes)
    draws = rng.normal(size=len(qid))
    assert_matches(gains, spread * (draws.round() if ties else draws), qid, **settings)


@pytest.mark.parametrize("normalize", [False, True])
def test_close_scores_far_below_the_top_and_far_from_zero(normalize):
    gains, qid, rng = sample(0, [1, 60, 1, 45])
    scores = 1e6 + rng.normal(size=len(qid)) + rng.choice([0, -400, -900], len(qid))
    assert_matches(gains, scores, qid, normalize=normalize)


def test_long_queries_and_weights():
    gains, qid, rng = sample(1, [100_000, 601, 600, 3])
    assert_matches(gains, rng.normal(size=len(qid)).round(3), qid, rng.random(4)[qid] * 1e-6)


def test_labels_with_a_large_common_offset():
    gains, qid, rng = sample(2, [40, 25])
    assert_matches(gains + 1e7, rng.normal(size=len(qid)), qid)


def test_derivatives_are_those_of_the_cost():
    gains, qid, rng = sample(3, [8, 5])
    scores, step = rng.permutation(len(qid)) * 0.3, 0.05  # no step changes the order
    objective = objective_of(gains, qid)
    alpha = np.array([0.5, 0.2, 0.3])

    def total(point):
        return 2 * alpha @ objective.evaluate(point)

    above, below = (
        np.array([total(scores + sign * step * unit) for unit in np.eye(len(qid))])
        for sign in (1, -1)
    )
    centre = total(scores)
    gradient, hessian = objective.derivatives(alpha)
    assert_allclose(gradient, (above - below) / (2 * step), atol=1e-4)
    assert_allclose(hessian, (above + below - 2 * centre) / step**2, atol=1e-3)


@pytest.mark.parametrize("truncation_level", [2, 30])
def test_untrained_cost_is_the_mean_over_orders(truncation_level):
    gains = np.array([3.0, 0.5, 0.5, 0, 1])
    costs = [
        one_query(np.array(order), np.zeros(5), truncation_level=truncation_level)[0]
        for order in permutations(gains)
    ]
    objective = objective_of(gains[None], [0] * 5, truncation_level=truncation_level)
    assert_allclose(objective.untrained_costs, [np.mean(costs)], rtol=1e-12)


@pytest.mark.parametrize("truncation_level", [1, 2, 3, 4, 30])
@pytest.mark.parametrize("scores", [[2, 1, 1, 1, 0, 0], [1, 1, 0, 0, 0, -3], [0] * 6])
def test_the_cost_of_ties_is_the_mean_over_row_orders(scores, truncation_level):
    gains, scores = np.array([0.5, 3, 0, 1, 2, 0.5]), np.array(scores, dtype=float)
    orders = np.array(list(permutations(range(6))))
    costs = [one_query(gains[o], scores[o], truncation_level=truncation_level)[0] for o in orders]
    for order in orders[::101]:
        objective = objective_of(gains[None, order], [0] * 6, truncation_level=truncation_level)
        assert_allclose(objective.evaluate(scores[order]), [np.mean(costs)], rtol=1e-5)


def test_weights_per_query():
    gains, qid, rng = sample(4, [9, 4, 12])
    scores, weights = rng.normal(size=len(qid)), rng.random((3, 3))
    objective = objective_of(gains, qid)
    objective.evaluate(scores)
    expected = (reference(gains, scores, qid)[1] * weights[objective.data.queries.codes].T).sum(
        axis=0
    )
    assert_allclose(objective.derivatives(weights)[0], expected, atol=1e-6)


def test_threads_change_no_bit():
    gains, qid, rng = sample(5, [50] * 200)
    scores, results = rng.normal(size=len(qid)), []
    for n_jobs in (1, 2):
        with threads(n_jobs):
            objective = objective_of(gains, qid)
            costs = objective.evaluate(scores)
            results.append(np.hstack([costs, *objective.gram(), *objective.derivatives(costs)]))
    assert_array_equal(*results)


@pytest.mark.parametrize("seed", range(5))
def test_costs_without_derivatives_allow_for_row_weights_and_unknown_labels(seed):
    gains, qid, rng = sample(seed, [3, 45, 70, 1])
    gains[1:][rng.random(gains[1:].shape) < 0.2] = np.nan
    weights = rng.uniform(0.2, 3, len(qid))
    data = RankingData.read(gains.T, qid, sample_weight=weights, missing_labels="unknown")
    objective = Objective(data, (Ndcg(10),) * len(gains), Loss())
    scores = rng.normal(size=len(qid)).round(1)
    assert_allclose(objective.costs(scores), objective.evaluate(scores), rtol=1e-4)


def test_a_score_of_nan_below_a_cut_tie_is_an_error():
    objective = objective_of(np.arange(40.0)[np.newaxis] % 3, np.zeros(40))
    with pytest.raises(FloatingPointError):
        objective.evaluate(np.append(np.zeros(39), np.nan))
