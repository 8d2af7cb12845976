"""Which later queries are taken for fitted ones."""

import numpy as np
import pytest
import scipy.sparse

from skmlltr._data import fitted_queries
from skmlltr._data.features import Features
from skmlltr._data.ranking_data import RankingData

SIZE = 20


def data(*tables, sparse=False):
    """Each table is queries x rows x features."""
    queries = [query for table in tables for query in table]
    X = np.vstack(queries)
    qid = np.repeat(np.arange(len(queries)), list(map(len, queries)))
    X = scipy.sparse.csr_matrix(X) if sparse else X
    return RankingData.read(np.arange(len(qid)) % 2, qid, Features.learn(X, None, None))


def drawn(n_queries, seed, n_features=4):
    return np.random.default_rng(seed).normal(size=(n_queries, SIZE, n_features))


def new_among(later, training, held_out=None):
    return fitted_queries.new_queries(later, fitted_queries.fitted_queries(training, held_out))[0]


def test_a_default_row_does_not_make_new_queries_look_fitted():
    for default in range(100):  # so that it is the landmark a few times
        old, new = drawn(5, seed=0), drawn(20, seed=1)
        old[0, 0] = new[:12, 0] = default
        assert new_among(data(new), data(old)).all()


def test_queries_of_sparse_rows_are_known_with_a_row_fewer():
    old, new = (drawn(50, seed, n_features=1000) for seed in (0, 1))
    old[old < 2.5] = new[new < 2.5] = 0
    is_new = new_among(data(old[:40, 1:], new, sparse=True), data(old))
    assert is_new[:40].mean() < 0.2
    assert is_new[40:].all()


def test_head_queries_that_recur_with_other_rows_do_not_hide_the_rest():
    old = drawn(300, seed=0)
    training = data(old, old[:30, 1:])
    is_new = new_among(data(old[:30], old[30:, 1:], drawn(400, seed=1)), training)
    assert not is_new[:30].any()
    assert is_new[30:300].mean() < 0.1
    assert is_new[300:].all()


@pytest.mark.parametrize("n_items", [100, 10_000, 100_000, 1_000_000])
def test_few_new_queries_are_lost_to_items_that_recur(n_items):
    rng = np.random.default_rng(0)
    old, new = rng.normal(size=(n_items, 2))[rng.integers(n_items, size=(2, 1000, SIZE))]
    assert new_among(data(new), data(old)).mean() > 0.95


def test_no_copy_passes_a_sample_that_holds_both_kinds_of_mark(monkeypatch):
    monkeypatch.setattr(fitted_queries, "MOST_KEPT", 300)
    rng = np.random.default_rng(0)
    old = drawn(100, seed=0).reshape(-1, 4)[rng.integers(2000, size=(1000, SIZE))]
    held_out = drawn(100, seed=1)
    later = data(old[:400], held_out, drawn(2000, seed=2))
    is_new = new_among(later, data(old), data(held_out))
    assert not is_new[:500].any()
    assert is_new[500:].sum() > 200
