"""A part of the data is a view of it."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skmlltr import LSRanker
from skmlltr._data.features import Features
from skmlltr._lightgbm import binning


def test_a_part_of_a_part_has_the_right_rows_and_travels_without_the_others():
    X = np.random.default_rng(0).random((1000, 3))
    part = Features.learn(X, None, None).take(np.arange(0, 1000, 7)).take(np.array([5, 2]))
    sent = pickle.dumps(part)
    assert part.n_rows == 2
    assert len(sent) < X.nbytes / 10
    assert_array_equal(pickle.loads(sent).matrix, X[[35, 14]])


def test_trees_grow_with_no_copy_of_x_held(monkeypatch):
    rng = np.random.default_rng(0)
    X, qid = rng.random((2000, 500)), np.arange(2000) // 10
    y = np.where(rng.random(2000) < 0.1, np.nan, X[:, 0] > rng.random(2000))
    ranker = LSRanker(n_estimators=1, missing_labels="unknown", early_stopping_rounds=1, max_bin=3)
    ranker.fit(X, y, qid=qid)  # loads the kernels
    held, original = [], LSRanker._trained

    def trained(*arguments):
        fitted = original(*arguments)
        held.append(tracemalloc.get_traced_memory()[0])
        return fitted

    monkeypatch.setattr(LSRanker, "_trained", trained)
    tracemalloc.start()
    try:
        ranker.fit(X, y, qid=qid)
    finally:
        tracemalloc.stop()
    assert held[0] < X.nbytes / 4


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("further", [{}, {"linear_tree": True}, {"zero_as_missing": True}])
def test_a_part_that_is_binned_in_batches_gives_the_trees_of_a_copy(order, further, monkeypatch):
    rng = np.random.default_rng(0)
    X, qid = rng.normal(size=(3000, 4)).astype(np.float32, order=order), np.arange(3000) // 10
    X[:, 0], X[rng.random(3000) < 0.7, 1] = rng.integers(6, size=3000), 0
    y = (X[:, 0] % 2 + X[:, 1:].sum(axis=1) + rng.normal(size=3000)) > 1
    X[rng.random(3000) < 0.1, 2] = np.nan
    ranker = LSRanker(n_estimators=4, categorical_features=[0], early_stopping_rounds=9)
    ranker.set_params(random_state=0, booster_params={"bin_construct_sample_cnt": 900} | further)
    copied, history = ranker.fit(X, y, qid=qid).booster_, ranker.history_

    monkeypatch.setattr(binning, "_LIGHTGBM_SAMPLE_ROWS", 100)
    monkeypatch.setattr(binning, "_MOST_COPIED_CELLS", 100)
    monkeypatch.setattr(binning._Batches, "batch_size", 256)
    reads, read = [], binning._Batches.__getitem__
    monkeypatch.setattr(binning._Batches, "__getitem__", lambda *at: reads.append(1) or read(*at))
    ranker.fit(X, y, qid=qid)
    assert bool(reads) != ("linear_tree" in further)
    assert ranker.booster_.dump_model()["tree_info"] == copied.dump_model()["tree_info"]
    assert_array_equal(ranker.history_["val_measure"], history["val_measure"])
