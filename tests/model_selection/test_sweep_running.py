"""Parallel fits, shared bins and checkpoints."""

import gc
import threading
import weakref

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest

from skmlltr import EPORanker, LSRanker, ParetoSweep, SLARanker
from skmlltr._certify.goal import Goal
from skmlltr._data.labels import Labels
from skmlltr.estimators._base import BaseRanker
from skmlltr.model_selection._sweep import runner as _runner
from skmlltr.model_selection._sweep.checkpoint import Checkpoint
from skmlltr.model_selection._sweep.fitting import Outcome
from skmlltr.model_selection._sweep.folds import SweepData
from skmlltr.model_selection._sweep.held_out import HeldOut

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SMALL = {"n_estimators": 5, "num_leaves": 4}


def assert_same(sweep, other, X):
    first, second = (
        pd.DataFrame(s.cv_results_).drop(columns="mean_fit_time") for s in (sweep, other)
    )
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    np.testing.assert_array_equal(sweep.predict_front(X), other.predict_front(X))


def test_by_default_two_cores_run_two_fits_at_once(pair, monkeypatch):
    (X, y, qid), both, run_fit = pair, threading.Barrier(2), _runner.run_fit

    def met(*arguments):
        both.wait(timeout=20)
        return run_fit(*arguments)

    monkeypatch.setattr(_runner, "thread_count", lambda n_jobs: n_jobs or 2)
    monkeypatch.setattr(_runner, "run_fit", met)
    ParetoSweep(LSRanker(**SMALL), trade_offs=2, cv=2, refit=False).fit(X, y, qid=qid)
    assert not both.broken


@pytest.mark.parametrize(("backend", "n_jobs"), [("threading", 2), ("threading", 7), ("loky", 2)])
def test_results_do_not_depend_on_the_workers(backend, n_jobs, pair):
    X, y, qid = pair
    ranker = (LSRanker if backend == "loky" else EPORanker)(
        **SMALL, subsample=0.8, colsample_bytree=0.8
    )

    def sweep(n_jobs):
        return ParetoSweep(ranker, trade_offs=3, cv=3, n_jobs=n_jobs, random_state=0).fit(
            X, y, qid=qid
        )

    with joblib.parallel_config(backend=backend):
        parallel = sweep(n_jobs)
    assert_same(parallel, sweep(None), X)


@pytest.mark.parametrize("early_stopping_rounds", [None, 2])
def test_each_fold_is_binned_once(early_stopping_rounds, pair, monkeypatch):
    X, y, qid = pair
    binned, construct = [], lightgbm.Dataset.construct

    def counting(self):
        if self.data is not None and self.reference is None:
            binned.append(self.params["max_bin"])
        return construct(self)

    monkeypatch.setattr(lightgbm.Dataset, "construct", counting)
    ranker = LSRanker(**SMALL, early_stopping_rounds=early_stopping_rounds)
    grid = {"min_child_samples": [20, 5], "max_bin": [15, 63]}
    ParetoSweep(ranker, trade_offs=2, param_grid=grid, cv=2, n_jobs=2).fit(X, y, qid=qid)
    assert sorted(binned) == [15] * 3 + [63] * 3  # two folds and the refit


def test_one_fold_is_held_at_a_time(pair, monkeypatch):
    X, y, qid = pair
    matrices, held, fold = [], [], SweepData.fold

    def watching(self, *arguments):
        held.append(sum(matrix() is not None for matrix in matrices))
        made = fold(self, *arguments)
        matrices.append(weakref.ref(made[0].train.features.matrix))
        return made

    monkeypatch.setattr(SweepData, "fold", watching)
    gc.disable()  # a fold must go at once, not at some later collection
    try:
        ParetoSweep(LSRanker(**SMALL), trade_offs=2, cv=4, n_jobs=2).fit(X, y, qid=qid)
    finally:
        gc.enable()
    assert held == [0] * 6  # the search for leaks, four folds and the refit


def test_fits_divide_the_cores(pair, monkeypatch):
    X, y, qid = pair
    shares, run_fit = [], _runner.run_fit

    def watching(ranker, fold, watched, n_threads, catch):
        shares.append(n_threads)
        return run_fit(ranker, fold, watched, 1, catch)

    monkeypatch.setattr(_runner, "run_fit", watching)
    monkeypatch.setattr(_runner, "thread_count", lambda n_jobs: n_jobs or 8)
    ParetoSweep(LSRanker(**SMALL), cv=2, n_jobs=4, refit=False).fit(X, y, qid=qid)
    assert shares[:7] == [4, 4, 2, 2, 2, 2, 8]  # two baselines, four trade-offs, and the fifth


@pytest.mark.parametrize("finished", [1, 6, 9])
def test_an_interrupted_sweep_resumes(finished, pair, production, tmp_path, monkeypatch):
    X, y, qid = pair
    ranker, begun, fit = SLARanker(**SMALL), [], BaseRanker.fit

    def run(folder):
        sweep = ParetoSweep(ranker, trade_offs=2, cv=2, n_jobs=1, random_state=0)
        return sweep._fit(X, y, qid, folder, reference_scores=production)

    def interrupted(self, *arguments, **metadata):
        begun.append(self)
        if len(begun) == finished + 1:
            raise KeyboardInterrupt
        return fit(self, *arguments, **metadata)

    unbroken = run(None)
    monkeypatch.setattr(BaseRanker, "fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path)
    assert len(list(tmp_path.glob("*.npz"))) == finished
    assert_same(run(tmp_path), unbroken, X)
    assert_same(run(tmp_path), unbroken, X)
    assert len(begun) == len(list(tmp_path.glob("*.npz"))) + 1


def test_a_checkpoint_keeps_its_seed_and_serves_no_other_sweep(pair, tmp_path, fits):
    X, y, qid = pair
    sweep = ParetoSweep(SLARanker(**SMALL), trade_offs=2, cv=2)
    first = ParetoSweep(**sweep.get_params(deep=False))._fit(X, y, qid, checkpoint=tmp_path)
    (tmp_path / "fold1-candidate0.npz").unlink()
    assert_same(sweep.set_params(n_jobs=2)._fit(X.copy(), y, qid, checkpoint=tmp_path), first, X)
    for other_X, other_y, leaves in ((X + 1, y, 4), (X + 1, y + 1, 4), (X + 1, y + 1, 5)):
        fits.clear()
        sweep.set_params(estimator__num_leaves=leaves)
        sweep._fit(other_X, other_y, qid, checkpoint=tmp_path)
        assert len(fits) == 2 * 4 + len(sweep._models)


def test_no_damaged_byte_of_a_checkpoint_is_believed(tmp_path):
    store, path = Checkpoint(tmp_path, "sweep", 0), tmp_path / "fit.npz"
    store.put("fit", Outcome({"held_out": 0.5, "fit_time": 2.0}, ["slow"]))
    whole = path.read_bytes()
    for at, byte in enumerate(whole):
        path.write_bytes(whole[:at] + bytes([byte ^ 0x55]) + whole[at + 1 :])
        if (found := store.get("fit")) is not None:
            assert (found.figures, found.warnings) == ({"held_out": 0.5, "fit_time": 2.0}, ["slow"])


@pytest.mark.parametrize("with_reference", [False, True])
def test_saved_ndcgs_choose_as_select_does(with_reference, pair, production, tmp_path):
    X, y, qid = pair
    sweep = ParetoSweep(LSRanker(**SMALL), cv=2)
    sweep.fit(X, y, qid=qid, reference_scores=production if with_reference else None)
    sweep._held_out.save(tmp_path / "held_out.npz")
    loaded = HeldOut.load(tmp_path / "held_out.npz")
    for drop in (0.02, 0.1, 0.5):
        goal = Goal.read(list(y), "revenue", max_drop={"relevance": drop})
        chosen = sweep.select("revenue", max_drop={"relevance": drop})
        again = loaded.select(goal, sweep._models.get)
        assert again.certificate_.to_dict() == chosen.certificate_.to_dict()
        np.testing.assert_array_equal(again.predict(X), chosen.predict(X))

    np.savez(tmp_path / "newer.npz", format_version=99)
    with pytest.raises(ValueError, match="newer skmlltr"):
        HeldOut.load(tmp_path / "newer.npz")


def test_the_input_is_checked_once(pair, monkeypatch):
    X, y, qid = pair
    reads, read = [], Labels.read
    monkeypatch.setattr(Labels, "read", lambda *given: reads.append(given) or read(*given))
    ParetoSweep(LSRanker(**SMALL), trade_offs=2, cv=2).fit(X, y, qid=qid)
    assert len(reads) == 1
