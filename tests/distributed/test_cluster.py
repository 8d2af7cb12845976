"""Fits on real clusters. Classes that workers need are local, so that they travel by value."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import joblib
import lightgbm
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import skmlltr
from skmlltr import ECALRanker, GuardrailRanker, LSRanker, SLARanker
from skmlltr._support.errors import InfeasibleError
from skmlltr.cli import main
from skmlltr.datasets import make_shop_search
from skmlltr.distributed import evaluate, fit
from skmlltr.metrics import ranking_score
from tests.distributed.fits import LABELS, SMALL, alone, assert_one_model, spread
from tests.distributed.same import EXACT

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
from skmlltr.distributed._relay import _idle  # noqa: E402


@pytest.fixture(scope="module")
def client(start_cluster):
    with start_cluster(n_workers=2) as client:
        yield client


def running(folder):
    """The trainers that left their process id in `folder` and are still there."""
    alive = []
    for path in folder.glob("*.pid"):
        with suppress(psutil.NoSuchProcess):
            alive += [path] * (psutil.Process(int(path.stem)).status() != psutil.STATUS_ZOMBIE)
    return alive


def eventually(condition):
    while not condition():  # the tests' time limit ends this
        time.sleep(0.05)


def test_two_workers_certify_the_limits_of_one_process_and_do_as_well(client, large):
    goal = {"primary": "revenue", "max_drop": {"relevance": 0.05}, "random_state": 0}
    ranker = GuardrailRanker(**goal)
    ranker.set_params(**EXACT)  # or revenue drifts, as by seed
    train, held_out = large[large["qid"] >= 400], large[large["qid"] < 400]
    here = alone(ranker, train, X_val=held_out.drop(columns=LABELS), y_val=held_out[LABELS])
    there = spread(ranker, client, train, validation=dd.from_pandas(held_out, sort=False))
    assert there.feasible_
    assert here.feasible_
    X, y, qid = make_shop_search(500, random_state=1)
    fresh = evaluate(there, dd.from_pandas(X.join(y).assign(qid=qid), npartitions=2), client=client)
    expected = ranking_score(y[LABELS], here.predict(X), qid=qid)
    np.testing.assert_allclose(list(fresh.values()), expected, rtol=0.02)


def test_the_model_is_ordinary_repeatable_and_holds_no_address(client, table, tmp_path):
    ranker = SLARanker(subsample=0.7, colsample_bytree=0.5, **SMALL)
    X = table.drop(columns=LABELS)
    scores = spread(ranker, client, table).predict(X)
    assert_one_model(ranker, table)
    text = ranker.booster_.model_to_string() + repr(ranker.booster_.params)
    assert not any(word in text for word in ("127.0.0.1", "machines", "listen_port"))
    assert ranker.n_jobs is None
    lazy = dd.from_pandas(X, npartitions=2)[list(ranker.feature_names_in_)]
    np.testing.assert_array_equal(
        client.compute(lazy.map_partitions(ranker.predict)).result(), scores
    )
    ranker.save(tmp_path / "model")
    np.testing.assert_array_equal(skmlltr.load(tmp_path / "model").predict(X), scores)
    np.testing.assert_array_equal(spread(ranker, client, table).predict(X), scores)


def test_the_command_line_trains_on_a_parquet_folder(client, table, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = table.assign(
        weight=1 + table["qid"] % 2,
        note="text",
        revenue=table.revenue.replace(0, np.nan),
        relevance=np.where(table.relevance > 1, "good", "bad"),
        day=(np.datetime64("2024-01-01") + table["qid"].to_numpy() // 10).astype(str),
        user=table["qid"] % 10,
    )
    early = table.pop("qid") < 200
    dd.from_pandas(table[early].assign(at=table.day), npartitions=3).to_parquet("log")
    table[~early].assign(at=table.day).to_parquet("later.parquet", index=False)
    command = (
        "train log --validation later.parquet --labels relevance,revenue --fill-label revenue=0 "
        "--weight revenue=weight --drop note --method ls --n-estimators 4 --num-leaves 5 "
        "--qid day,user --time at --map-label relevance=bad:0,good:1 "
        "--min-child-samples 1 --set min_child_weight=5 --json --quiet"
    )
    words, results = command.split(), []
    there = ["--scheduler", client.scheduler.address, "--checkpoint", "progress"]
    for name, further in {"here": [], "there": there}.items():
        assert main([*words, *further, "--out", name]) == 0, capsys.readouterr().err
        results.append(json.loads(capsys.readouterr().out))
    for label, figures in results[1]["labels"].items():
        for name in ("train_cost", "train", "validation"):
            assert figures[name] == pytest.approx(results[0]["labels"][label][name], rel=1e-4)
    assert results[1]["data"].items() <= results[0]["data"].items()
    assert (skmlltr.load("there").feature_names_in_ == skmlltr.load("here").feature_names_in_).all()

    table.to_csv("log.csv")
    for further, cause in [
        (there[2:], "--checkpoint needs --scheduler"),
        ([*there, "--separator", ";"], "cannot take this --separator"),
        ([*there, "--map-label", "revenue=bad:0"], "gives no value for"),
        ([*there, "--validation", "log"], "starts at 2024-01-01 00:00:00, before the last"),
        ([*there, "--report", "page.html"], "--report needs --primary and a limit"),
        ([*there, "--qid", "day,users"], "Did you mean 'user'"),
        ([*there, "--local-listen-port", "70000"], "from 1 to 65535"),
        ([*there, "--preference", "sales=1"], "--preference names the label 'sales'"),
        ([*there, "--drop", "nose"], "Did you mean 'note'"),
        ([*there, "--validation", "log.csv"], "reads only Parquet"),
    ]:
        assert main([*words, *further, "--out", "none"]) == 2
        assert cause in capsys.readouterr().err


def test_the_main_road_with_a_report(client, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y, qid = make_shop_search(200, random_state=0)
    log = X[["title_match", "price"]].join(y[["relevance", "revenue", "purchase"]])
    log = log.assign(qid=qid, user=qid // 2, seller=log.index % 9, old=-log["title_match"])
    log["country"] = np.array(["DE", "FR"])[qid % 2]
    dd.from_pandas(log, npartitions=2).to_parquet("log", write_index=False)
    words = (
        "train log --primary revenue --max-drop relevance=9%@each --segment country --json "
        "--page-cap seller=2 --n-estimators 3 --confidence none --out m --report page.html "
        f"--reference old --quiet --scheduler {client.scheduler.address}"
    ).split()
    assert main(words) == 2
    assert "add: --user user --drop purchase" in capsys.readouterr().err
    assert main([*words, "--user", "user", "--drop", "purchase"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["features"] == ["title_match", "price", "country"]
    assert 10 < printed["certificate"]["n_users"] < printed["certificate"]["n_queries"]
    assert (tmp_path / "page.html").exists()


def test_a_worker_without_rows_sits_out(client, table):
    one_query = table.head(100).assign(qid=7)
    ranker = spread(LSRanker(**SMALL), client, one_query, one_query.iloc[:0])
    X = one_query.drop(columns=LABELS)
    np.testing.assert_array_equal(ranker.predict(X), alone(ranker, one_query).predict(X))


def test_a_missed_bound_warns_once_or_raises_on_the_driver(client, table):
    ranker = ECALRanker(primary="revenue", bounds={"relevance": 0.01}, **SMALL)
    with pytest.warns(ConvergenceWarning, match="bound was missed") as caught:
        fit(ranker, dd.from_pandas(table, sort=False), labels=LABELS, client=client)
    assert [w.filename for w in caught if w.category is ConvergenceWarning] == [__file__]
    assert not ranker.feasible_
    booster = ranker.booster_
    with pytest.raises(InfeasibleError, match="'relevance' asked for"):
        spread(ranker.set_params(on_infeasible="raise"), client, table)
    assert ranker.booster_ is booster


@pytest.mark.parametrize("verbose", [0, 1])
def test_progress_shows_on_the_driver(client, table, capsys, verbose):
    spread(LSRanker(verbose=verbose, **SMALL), client, table, labels="relevance")
    assert ("5/5" in capsys.readouterr().err) == bool(verbose)


def test_fits_run_side_by_side_and_leave_only_the_callers_data(client, table):
    data = client.persist(dd.from_pandas(table, npartitions=3))
    persisted = {future.key for future in distributed.futures_of(data)}

    def train(n_estimators):
        ranker = LSRanker(**SMALL | {"n_estimators": n_estimators})
        return fit(ranker, data, labels=LABELS, client=client)

    with ThreadPoolExecutor(2) as pool:
        for ranker in pool.map(train, [4, 8]):
            assert_one_model(ranker, table)
    eventually(lambda: set(client.who_has()) == persisted)
    assert dask.config.get("scheduler", None) is None


def test_a_sweep_on_the_dask_backend_gives_the_same_results(client, table):
    X, y = table.drop(columns=LABELS), table[LABELS]
    sweep = skmlltr.ParetoSweep(LSRanker(**SMALL), trade_offs=2, cv=2, random_state=0)
    here = clone(sweep).fit(X, y)
    with (
        distributed.get_task_stream(client) as stream,
        joblib.parallel_config(backend="dask", client=client),
    ):
        there = sweep.set_params(n_jobs=-1).fit(X, y)
    assert stream.data
    for name in here.cv_results_:
        if "_ndcg_" in name or "_cost_" in name:
            np.testing.assert_array_equal(there.cv_results_[name], here.cv_results_[name])
    np.testing.assert_array_equal(there.predict(X), here.predict(X))


def test_three_workers_in_one_process_then_one_then_none(start_cluster, table):
    ranker = SLARanker(subsample=0.5, **SMALL)
    with start_cluster(n_workers=3) as client:
        assert_one_model(spread(ranker, client, table), table)

        client.cluster.scale(1)
        eventually(lambda: len(client.nthreads()) == 1)
        X = table.drop(columns=LABELS)
        with client.as_current():
            scores = spread(ranker, None, table).predict(X)
        np.testing.assert_array_equal(scores, alone(ranker, table).predict(X))

        client.cluster.scale(0)
        eventually(lambda: not client.nthreads())
        with pytest.raises(ValueError, match="has no workers"):
            spread(ranker, client, table)


@contextmanager
def paused_fit(client, table, folder):
    """A fit that has reached both workers, and goes on when the block ends."""

    class Paused(LSRanker):
        def _train(self, job):
            (folder / f"{os.getpid()}.pid").touch()
            while not (folder / "go").exists():
                time.sleep(0.05)
            return super()._train(job)

    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(spread, Paused(**SMALL), client, table)
        eventually(lambda: call.done() or len(running(folder)) == 2)
        assert not call.done(), call.exception()
        try:
            yield call
        finally:
            (folder / "go").touch()


def test_dask_does_not_retire_a_worker_that_trains(client, table, tmp_path):
    workers = sorted(client.nthreads())
    with paused_fit(client, table, tmp_path) as call:
        assert not client.retire_workers(workers[:1])
    assert_one_model(call.result(), table)
    assert sorted(client.nthreads()) == workers


def test_a_fit_on_a_tls_cluster_warns_of_lightgbms_own_traffic(start_cluster, table, recwarn):
    with start_cluster("tls://", n_workers=2, security=distributed.Security.temporary()) as client:
        with pytest.warns(UserWarning, match="neither encrypted nor authenticated"):
            ranker = spread(LSRanker(**SMALL), client, table)
        evaluate(ranker, dd.from_pandas(table, sort=False), client=client)  # only through Dask
    assert not [warning for warning in recwarn if "TLS" in str(warning.message)]
    assert_one_model(ranker, table)


# The tests below end trainers, which take seconds to start, so they come last.


def faulty(folder, fault, strikes):
    class Faulty(LSRanker):
        """Fails on one shard in its third round, while the others wait for it inside LightGBM."""

        def _train(self, job):
            (folder / f"{os.getpid()}.pid").touch()
            struck, calls, derivatives = (
                strikes(job.data),
                iter(range(99)),
                job.objective.derivatives,
            )

            def failing(weights):
                if struck and next(calls) == 2:
                    time.sleep(0.2)
                    (folder / "struck").touch()
                    fault()
                return derivatives(weights)

            job.objective.derivatives = failing
            return super()._train(job)

    return Faulty(min_child_samples=1, min_child_weight=5, **SMALL)


def assert_prompt_end(ranker, folder):
    assert time.time() - (folder / "struck").stat().st_mtime < 20
    assert not hasattr(ranker, "booster_")
    # A trainer that raised, or that saw its peer's end and said so, is not stuck but idle.
    eventually(
        lambda: (
            {int(path.stem) for path in running(folder)} <= {t._process.pid for t in list(_idle)}
        )
    )


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (lambda: 1 / 0, ZeroDivisionError, "division by zero"),
        (lambda: os._exit(3), RuntimeError, "lost a worker"),
    ],
    ids=["exception", "crashed trainer"],
)
def test_a_fault_in_mid_fit_is_a_prompt_error(client, table, tmp_path, fault, error, message):
    def is_smaller(data):
        return 2 * data.features.n_rows < data.reducer.total(np.array(data.features.n_rows))

    ranker = faulty(tmp_path, fault, is_smaller)
    with pytest.raises(error, match=message):
        spread(ranker, client, table)
    assert_prompt_end(ranker, tmp_path)
    assert_one_model(spread(LSRanker(**SMALL), client, table), table)


def test_a_fit_resumes_after_a_worker_is_killed(start_cluster, table, tmp_path):
    def kill_worker():
        os.kill(pid, signal.SIGKILL)
        time.sleep(99)

    async def start_nanny(scheduler):
        """Its worker is a daemonic process, as on most clusters."""
        return await distributed.Nanny(scheduler, host="127.0.0.1", nthreads=1, dashboard=False)

    with start_cluster(n_workers=1) as client:
        nanny = client.sync(start_nanny, client.scheduler.address)
        pid, checkpoint = nanny.pid, tmp_path / "progress"
        ranker = faulty(tmp_path, kill_worker, lambda _: os.getppid() == pid)
        try:
            with pytest.raises(RuntimeError, match=r"lost a worker.*lack of memory"):
                spread(ranker, client, table, checkpoint=checkpoint)
        finally:
            client.sync(nanny.close)
        eventually(lambda: len(client.nthreads()) == 1)
        assert_prompt_end(ranker, tmp_path)
        assert checkpoint.read_text().count("leaf_value") == 2
        spread(ranker, client, table, checkpoint=checkpoint)
    X, whole = table.drop(columns=LABELS), alone(LSRanker(**ranker.get_params()), table)
    np.testing.assert_allclose(ranker.predict(X), whole.predict(X), atol=1e-5)


def test_adaptive_scaling_is_named_when_it_ends_a_fit(start_cluster, table, tmp_path):
    with start_cluster(n_workers=2) as client, paused_fit(client, table, tmp_path) as call:
        client.cluster.adapt(minimum=1, maximum=2, interval="50ms", wait_count=1)
        with pytest.raises(RuntimeError, match=r"it was shut down\. Adaptive scaling") as caught:
            call.result()
    assert "memory" not in str(caught.value)


def test_workers_that_cannot_connect_are_named(client, table, monkeypatch):
    class Unreachable(LSRanker):
        def _train(self, job):
            lightgbm.Booster.set_network = lambda *_, **__: time.sleep(999)
            return super()._train(job)

    monkeypatch.setattr("skmlltr.distributed._driver._CONNECT_SECONDS", 0.1)
    with pytest.raises(RuntimeError, match=r"could not connect.*127.0.0.1:\d+.*local_listen_port"):
        spread(Unreachable(), client, table)


def test_workers_stop_when_the_client_closes(client, table, tmp_path):
    leaving = distributed.Client(client.cluster, set_as_default=False)
    with paused_fit(leaving, table, tmp_path) as call:
        leaving.close()
        assert call.exception()
        eventually(lambda: not running(tmp_path))
