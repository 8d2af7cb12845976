"""sweep and select."""

import json
import shutil
from pathlib import Path

import matplotlib.image
import numpy as np
import pandas as pd
import pytest

import skmlltr
from skmlltr import LSRanker
from skmlltr.model_selection import ParetoSweep

LABELS = ["relevance", "revenue"]


@pytest.fixture(scope="module")
def X(shop):
    unused = [*LABELS, "search", "item", "production", "fast_delivery"]
    return shop.drop(columns=unused).astype({"store": "category"})


@pytest.fixture(scope="module")
def in_python(X, shop):
    ranker = LSRanker(n_estimators=8, num_leaves=6, random_state=0)
    sweep = ParetoSweep(ranker, trade_offs=3, cv=2, random_state=0)
    return sweep.fit(X, shop[LABELS], qid=shop["search"])


def test_the_folder_holds_what_python_finds(swept, in_python, X):
    results = pd.read_csv(swept / "results.csv")
    for name in ("is_pareto", "mean_test_ndcg_revenue", "std_test_ndcg_relevance"):
        np.testing.assert_allclose(results[name], in_python.cv_results_[name])
    for index, ranker in in_python.estimators_.items():
        saved = skmlltr.load(swept / results["model"][index])
        np.testing.assert_array_equal(saved.predict(X), ranker.predict(X))
    assert {path.name for path in swept.iterdir()} == {
        "results.csv", "front.png", "report.html", "run.json", "held_out.npz", "models",
    }  # fmt: skip
    assert matplotlib.image.imread(swept / "front.png").std() > 0
    with np.load(swept / "held_out.npz", allow_pickle=False) as arrays:
        assert all(array.dtype != object for array in arrays.values())
    record = json.loads((swept / "run.json").read_text())
    assert record["format_version"] == 3
    assert record["versions"]["skmlltr"] == skmlltr.__version__
    assert record["settings"].items() >= {"method": "ls", "cv": 2, "random_state": 0}.items()


@pytest.mark.filterwarnings("ignore::skmlltr._support.errors.VerdictWarning")
@pytest.mark.parametrize(
    ("options", "limits"),
    [
        ("--max-drop relevance=30%", {"max_drop": {"relevance": 0.3}}),
        ("--at-least relevance=0.6", {"at_least": {"relevance": 0.6}}),
        (
            "--min-ndcg relevance=0.7 --confidence none",
            {"min_ndcg": {"relevance": 0.7}, "confidence": None},
        ),
    ],
)
def test_select_chooses_what_python_chooses(run, swept, in_python, X, options, limits):
    printed = run(f"select --primary revenue {options} --out m --json", swept).json
    expected = in_python.select("revenue", **limits)
    np.testing.assert_array_equal(skmlltr.load("m").predict(X), expected.predict(X))
    assert printed["constraints"]["relevance"]["met"] is True


def test_select_fails_if_nothing_qualifies(run, swept):
    result = run("select --primary revenue --min-ndcg relevance=0.999 --out m", swept, status=3)
    [line] = result.err.splitlines()
    assert "nearest is candidate" in line
    assert not Path("m").exists()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run", "--primary"),
        ("run --primary revenu", "Did you mean 'revenue'?"),
        ("run --primary revenue --max-drop relevance=5", "0.01 is 1%"),
        ("run --primary revenue --confidence high", "confidence must be"),
        ("run --primary revenue --reference production", "--data"),
        ("run --at revenue=1", "for a front model"),
        ("run --primary revenue --out run/results.csv --overwrite", "which this command reads"),
        ("run/models --primary revenue", "holds no sweep"),
        ("run/models/candidate-3.skmlltr --primary revenue", "is one model"),
        ("absent --primary revenue", "absent"),
    ],
)
def test_select_refuses(refused, swept, command, cause):
    shutil.copytree(swept, "run")
    assert cause in refused(f"select --out m {command}")


def test_select_refuses_a_newer_or_damaged_folder(refused, swept):
    shutil.copytree(swept, "run")
    command, record = "select run --primary revenue --out m", Path("run/run.json")
    Path("run/held_out.npz").write_bytes(b"")
    assert "held_out.npz" in refused(command)
    record.write_text(record.read_text().replace('"format_version": 3', '"format_version": 4'))
    assert "newer" in refused(command)
    record.write_text(record.read_text()[:100])
    assert "damaged" in refused(command)


@pytest.mark.filterwarnings("ignore::skmlltr._support.errors.VerdictWarning")
def test_select_from_a_front_model(run, refused, quick, log, shop, X):
    shop.assign(price=shop["price"] + 0.5).to_csv("earlier.csv", index=False)
    run(f"train earlier.csv {quick[quick.index('--qid') :]} --method front --out front")
    front = skmlltr.load("front")
    run("select front --at relevance=1,revenue=3 --out at")
    np.testing.assert_array_equal(skmlltr.load("at").predict(X), front.at([1, 3]).predict(X))
    rule = "--primary revenue --max-drop relevance=0.05 --reference production"
    printed = run(f"select front {rule} --out best --json --data", log).json
    expected = front.select(
        X,
        shop[LABELS],
        qid=shop["search"],
        primary="revenue",
        max_drop={"relevance": 0.05},
        reference_scores=shop["production"],
    )
    assert list(printed["weights"].values()) == expected.weights_.tolist()
    np.testing.assert_array_equal(skmlltr.load("best").predict(X), expected.predict(X))
    assert "--data" in refused("select front --primary revenue --out m")


def test_a_constraint_method_takes_the_first_label_as_primary(run, quick):
    result = run(f"sweep {quick} --method ec-al --bounds revenue=50 --cv 2 --out run --json")
    assert "the first label, 'relevance', is the primary" in result.err
    params = result.json["candidates"][0]["params"]
    assert params == {"primary": "relevance", "bounds": {"revenue": 50}}


def test_a_sweep_with_no_feasible_trade_off_fails(run, quick):
    command = f"sweep {quick} --method ec-al --bounds revenue=0.001 --cv 2 --out run"
    assert "infeasible" in run(command, status=3).out
    assert pd.read_csv("run/results.csv")["feasible"].tolist() == [False, True, True]


def test_listed_preferences_and_a_grid(run, quick):
    listed = "--preference relevance=1,revenue=2 --preference relevance=2,revenue=1"
    grid = "--grid monotone_constraints.price=0,-1"
    run(f"sweep {quick} --method ls {listed} {grid} --cv 2 --out run")
    results = pd.read_csv("run/results.csv")[:4]
    assert results["preference_revenue"].tolist() == [2, 1, 2, 1]
    assert results["monotone_constraints_price"].tolist() == [0, 0, -1, -1]


def test_a_guardrail_is_swept_over_its_limits(run, quick):
    options = "--primary revenue --grid min_ndcg.relevance=0.1,0.2 --set confidence=none"
    printed = run(f"sweep {quick} --method guardrail {options} --cv 2 --out run --json").json
    floors = [candidate["params"]["min_ndcg"] for candidate in printed["candidates"][:2]]
    assert floors == [{"relevance": 0.1}, {"relevance": 0.2}]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--method front", "skmlltr train"),
        ("--method guardrail", "--grid"),
        ("--primary revenue", "--primary is not for"),
        ("--bounds revenue=1", "--bounds is not for"),
        ("--method ec-al --primary revenu", "Did you mean 'revenue'?"),
        ("--trade-offs 0", "positive"),
        ("--trade-offs 2 --preference revenue=1", "either"),
        ("--set preference.revenue=1", "--preference"),
        ("--grid num_leafs=3,4", "Did you mean 'num_leaves'?"),
        ("--grid max_bin=", "no value"),
        ("--grid num_leaves=3,4", "its own option"),
        ("--method ec-al --relative", "needs --reference"),
        ("--cv 1", "cv"),
        ("--cv 1000", "queries"),
        ("--jobs 0", "jobs"),
    ],
)
def test_sweep_refuses_and_leaves_nothing(refused, quick, options, cause):
    assert cause in refused(f"sweep {quick} --out run {options}")
    assert not list(Path().iterdir())


def test_a_sweep_of_one_label_points_to_train(refused, quick):
    one_label = quick.replace("relevance,revenue", "relevance")
    assert "skmlltr train" in refused(f"sweep {one_label} --out run")
    assert not list(Path().iterdir())


def test_from_the_expedia_log_to_an_export(run, data_folder):
    shutil.copy(data_folder / "expedia_208q.csv", "searches.csv")
    fill = "--fill-label prop_review_score=0"
    run(
        f"sweep searches.csv --qid srch_id --labels booking_bool,prop_review_score {fill} "
        "--keep-feature prop_review_score --drop date_time,position,click_bool,gross_bookings_usd "
        "--out run/ --n-estimators 6 --cv 2 --trade-offs 2"
    )
    run("select run/ --primary booking_bool --max-drop prop_review_score=0.1 --out chosen.skmlltr")
    serving = run("export chosen.skmlltr --to opensearch --out model.json --json").json
    assert "prop_review_score" in serving["features"]
    assert not {"booking_bool", "position", "srch_id"} & set(serving["features"])
    run("predict chosen.skmlltr searches.csv --id prop_id --out scores.csv")
    ids = ["srch_id", "prop_id"]
    assert pd.read_csv("scores.csv")[ids].equals(pd.read_csv("searches.csv")[ids])
    _, reviews = run(f"evaluate chosen.skmlltr searches.csv {fill} --json").json["ndcg"]
    assert reviews["ndcg"] > 0.9


def test_mslr_with_three_labels(run, data_folder):
    printed = run(
        "sweep --format mslr --labels relevance,quality,click --method epo --n-estimators 3 "
        "--num-leaves 4 --trade-offs 1 --cv 2 --out run --json",
        data_folder / "mslr_120q.txt.gz",
    ).json
    assert printed["data"] == {"rows": 12891, "queries": 120, "features": 132}
    baselines = [candidate["baseline_for"] for candidate in printed["candidates"]]
    assert baselines == [None, "relevance", "quality", "click"]
