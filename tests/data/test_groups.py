import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from skmlltr._data import fitted_queries
from skmlltr._data.features import Features
from skmlltr._data.ranking_data import RankingData

SIZE = 4
ROWS = np.random.default_rng(0).normal(size=(100, SIZE, 3)).astype(np.float32).clip(min=0)


def data(contents, X=None, **columns):
    """A query for each entry of `contents`, with that one of `ROWS`. `columns` are by query."""
    X = ROWS[contents].reshape(-1, 3) if X is None else X
    qid = np.repeat(np.arange(len(contents)), SIZE)
    columns = {name: np.repeat(values, SIZE) for name, values in columns.items()}
    y = np.random.default_rng(len(contents)).random(len(qid))
    return RankingData.read(y, qid, Features.learn(X, None, None), **columns)


def test_a_fingerprint_ignores_row_order_and_storage_but_no_value():
    contents = np.arange(100)
    X = ROWS[:, ::-1].reshape(-1, 3)
    expected = data(contents).fingerprints
    for other in (X, X.astype(float), scipy.sparse.csr_matrix(X), np.where(X == 0, -0.0, X)):
        np.testing.assert_array_equal(data(contents, other).fingerprints, expected)
    assert len({*expected, *data(contents, X[:, ::-1]).fingerprints}) == 200


@pytest.mark.parametrize("further", [None, "user", "time"])
def test_no_copy_of_a_held_out_query_is_trained_on(further):
    rng = np.random.default_rng(0)
    contents = rng.integers(100, size=200)
    columns = {further: rng.integers(50, size=200)} if further else {}
    training, held_out = data(contents, **columns).fingerprinted().split(0.2, rng)
    assert not set(training.fingerprints) & set(held_out.fingerprints)
    assert 20 < len(held_out.queries) < 60 < len(training.queries)
    if further == "user":
        assert not set(training.users) & set(held_out.users)
    if further is None:
        assert len(training.queries) + len(held_out.queries) == 200


@pytest.mark.parametrize("further", ["user", "time"])
def test_a_log_of_nothing_but_repeated_queries_is_split_by_query_too(further):
    rng = np.random.default_rng(0)
    log = data(np.arange(3000) % 100, **{further: rng.integers(500, size=3000)})
    training, held_out = log.fingerprinted().split(0.3, rng)
    assert not set(training.fingerprints) & set(held_out.fingerprints)
    assert 20 < len(set(held_out.fingerprints)) < 40 < len(set(training.fingerprints))
    if further == "user":
        assert not set(training.users) & set(held_out.users)
    else:
        assert training.times.max() <= held_out.times.min()


def test_queries_that_are_all_alike_are_still_split():
    sides = data(np.zeros(50, dtype=int)).split(0.2, np.random.default_rng(0))
    assert [len(side.queries) for side in sides] == [40, 10]


def test_a_user_is_the_same_in_any_dtype():
    ids = np.arange(100) % 7
    found = [data(np.arange(100), user=own).users for own in (ids, 1.0 * ids, ids.astype(str))]
    assert np.ptp(found, axis=0).max() == 0


@pytest.mark.parametrize("name", ["user", "segment"])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["a", "a", "b", "c"], "varies within a query: it is 'b' in row 2, and 'c' in row 3"),
        (["a", "a", None, None], "is missing in row 2"),
        (["a", "b"], "one value for each of the 4 rows"),
    ],
)
def test_a_bad_column_names_its_cause(name, values, message):
    with pytest.raises(ValueError, match=f"{name} .*{message}"):
        RankingData.read([0, 1, 0, 1], [0, 0, 1, 1], **{name: pd.Series(values)})


@pytest.mark.parametrize("most_kept", [1000, 20])
def test_fitted_queries_are_left_out_or_refused_even_if_only_a_sample_is_kept(
    most_kept, monkeypatch
):
    monkeypatch.setattr(fitted_queries, "MOST_KEPT", most_kept)
    first = data(np.arange(40))
    fitted = fitted_queries.fitted_queries(first)
    later = data(np.arange(30, 100))
    is_new, n_seen = fitted_queries.new_queries(later, fitted)
    new = later.take(is_new)
    assert not set(new.fingerprints) & set(first.fingerprints)
    assert (len(new.queries), n_seen) == (60, 10) if most_kept > 40 else len(new.queries) > 15
    with pytest.raises(ValueError, match="was fitted on"):
        fitted_queries.new_queries(data(np.arange(50)), fitted)
