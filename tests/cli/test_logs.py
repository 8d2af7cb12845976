"""Unjudged rows, weights, time, and models in production."""

from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file

import skmlltr
from skmlltr._training.job import Job
from skmlltr.datasets import make_shop_log
from skmlltr.metrics import ranking_score
from skmlltr.model_selection._sweep.folds import Fold

LABELS = ["relevance", "revenue"]
CLICK_FEATURES = ["title_match", "semantic_similarity", "price", "rating"]
GUARDRAIL = (
    "--primary revenue --max-drop relevance=30% --confidence none --set validation_fraction=0.2"
)


@pytest.fixture
def options(quick):
    return quick[quick.index("--qid") :]


def features(log, ranker):
    return log[ranker.feature_names_in_].astype({"store": "category"})


def test_unknown_labels_and_weights_give_pythons_model(run, options, shop):
    judged = shop["price"] > shop["price"].median()
    log = shop.assign(
        relevance=shop["relevance"].where(judged),
        trust=shop["rating"].fillna(1).where(judged),
        all=shop["price"],
    )
    log.to_csv("log.csv", index=False)
    weights = "--weight all --weight relevance=trust"
    run(f"train log.csv {options} --method ls --unknown-label relevance {weights} --out m")
    saved = skmlltr.load("m")
    X, given = (
        features(log, saved),
        {"qid": log["search"], "sample_weight": log[["trust", "all"]].fillna(0)},
    )
    scores = clone(saved).fit(X, log[LABELS], **given).predict(X)
    np.testing.assert_array_equal(saved.predict(X), scores)
    assert not {"trust", "all"} & set(X)
    level = run("evaluate m log.csv --json").json["measures"][0]  # the model knows it is unknown
    rows = log[judged]
    assert level["value"] == pytest.approx(
        ranking_score(rows["relevance"], scores[judged], qid=rows["search"])
    )


def test_a_weighted_guardrail_prints_the_figure_that_it_judged(run, options, shop):
    log = shop.assign(w=shop["price"] ** 2)
    log[log["search"] >= "q4"].to_csv("log.csv", index=False)
    log[log["search"] < "q4"].to_csv("later.csv", index=False)
    command = f"train log.csv {options} {GUARDRAIL} --reference production --validation later.csv"
    printed = run(f"{command} --weight w --out m --json").json
    reached = printed["constraints"]["relevance"]["reached"]
    assert printed["labels"]["relevance"]["validation"] == pytest.approx(reached)
    evaluate = "evaluate m later.csv --reference production --json"
    weighted, plain = (run(f"{evaluate} {w}").json["differences"] for w in ("--weight w", ""))
    assert weighted[0]["value"] == pytest.approx(reached)
    assert plain[0]["value"] != pytest.approx(reached)
    [gain] = printed["gains"]
    for name in ("label", "difference", "baseline_value"):
        assert gain[name] == pytest.approx(weighted[1][name])


@pytest.mark.parametrize("method", [GUARDRAIL, "--method wc --early-stopping-rounds 8"])
@pytest.mark.parametrize("spelling", ["%d.%m.%Y %H:%M", "%m/%d/%Y", "%Y%m%d"])
def test_the_gain_is_that_of_the_latest_queries(run, options, shop, spelling, method):
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(pd.factorize(shop["search"])[0], "D")
    shop.assign(day=day.strftime(spelling)).to_csv("log.csv", index=False)
    command = f"train log.csv {options} {method} --reference production --time day --out m"
    gain = run(f"{command} --json").json["gains"][-1]
    saved, latest = skmlltr.load("m"), shop[day > day.max() - pd.Timedelta(days=18)]
    new, old = (
        ranking_score(latest["revenue"], scores, qid=latest["search"], per_query=True)
        for scores in (saved.predict(features(latest, saved)), latest["production"])
    )
    assert (gain["value"], gain["baseline_value"]) == pytest.approx((new.mean(), old.mean()))
    assert gain["held_out"]


@pytest.mark.parametrize(
    ("days", "cause"),
    [
        (["2024-01-02", "soon"], "--time cannot be read in row 2: 'soon'"),
        (["2024-01-02", ""], "--time is missing in row 2"),
        (["01/02/2024", "03/04/2024"], "row 1: '01/02/2024' is ambiguous"),
    ],
)
def test_unreadable_times(refused, days, cause):
    pd.DataFrame({"qid": 1, "y": [0, 1], "x": [1, 2], "day": days}).to_csv("log.csv", index=False)
    assert cause in refused("train log.csv --labels y --time day --out m")


def test_a_sweep_is_judged_on_the_validation_file(run, refused, options, shop):
    shop[shop["search"] >= "q4"].to_csv("log.csv", index=False)
    shop[shop["search"] < "q4"].iloc[:, ::-1].to_csv("later.csv", index=False)
    command = f"sweep log.csv {options} --method ls --trade-offs 1 --validation later.csv"
    assert "either" in refused(f"{command} --cv 3 --out run")
    baseline = run(f"{command} --out run --json").json["candidates"][-1]
    levels = run(f"evaluate run/{baseline['model']} later.csv --json").json["measures"]
    assert baseline["measured"] == pytest.approx({row["label"]: row["value"] for row in levels})


@pytest.mark.parametrize(
    "command",
    [
        "train --method guardrail --primary is_click --max-drop long_view=50% --confidence none",
        "train --method ls --early-stopping-rounds 1",
        "sweep --method ls --trade-offs 1 --cv 2 --early-stopping-rounds 1",
    ],
)
def test_on_kuairand_no_held_out_query_is_earlier(run, data_folder, monkeypatch, command):
    """The first feature says when a user was first seen, whatever the command makes of --time."""
    log = pd.read_parquet(data_folder / "kuairand.parquet").query("user_id % 10 == 0")
    day = pd.to_datetime(log["date"].astype(str))
    log["first_seen"] = day.groupby(log["user_id"]).transform("min").dt.day_of_year
    log.assign(date=day.dt.strftime("%d %B %Y")).to_csv("log.csv", index=False)
    gaps = []

    def watch(kind, training, held_out):
        def init(self, *args, made=kind.__init__, **named):
            made(self, *args, **named)
            if later := getattr(self, held_out):
                earlier = getattr(self, training)
                gaps.append(later.features.matrix[:, 0].min() - earlier.features.matrix[:, 0].max())

        monkeypatch.setattr(kind, "__init__", init)

    watch(Job, "data", "validation")
    watch(Fold, "train", "test")
    command += " log.csv --qid user_id --labels is_click,long_view --n-estimators 2 --jobs 1"
    command += " --features first_seen,video_id --out out --overwrite"
    run(f"{command} --time date")
    assert min(gaps) >= 0
    if "--method ls --early" in command:
        run(command)
        assert min(gaps) < 0


def test_validation_may_not_precede_training(refused, options, shop):
    shop.assign(day="2024-02-01").to_csv("log.csv", index=False)
    shop.assign(day="2024-01-31").to_csv("earlier.csv", index=False)
    line = refused(f"train log.csv {options} --time day --validation earlier.csv --out m")
    assert "starts at 2024-01-31" in line
    days = np.where(shop.index % 2, "2024-02-01", "2024-01-01")
    shop.assign(day=days).to_csv("long.csv", index=False)
    line = refused(f"train long.csv {options} --time day --validation earlier.csv --out m")
    assert "before the last training row, at 2024-02-01" in line


@pytest.mark.parametrize("trees", ["", "--n-estimators auto --learning-rate 1"])
def test_the_gain_is_that_of_the_queries_that_were_held_out(run, quick, trees):
    command = f"train {quick} {GUARDRAIL} --max-drop revenue=90% --reference production {trees}"
    printed = run(f"{command} --out m --json").json
    [gain], judged = printed["gains"], printed["constraints"]["revenue"]
    assert (gain["value"], gain["baseline_value"], gain["n_queries"]) == pytest.approx(
        (judged["reached"], judged["reference"], 18)
    )


@pytest.fixture
def stock(run, shop):
    """A model that LightGBM trained and saved, its log, and its scores there."""
    log = shop.rename(columns={"title_match": "title match"}).sort_values("search")
    log.to_csv("log.csv", index=False)
    X = log.drop(columns=[*LABELS, "search", "item", "production", "fast_delivery"])
    X = X.astype({"store": "category"}).iloc[:, ::-1]
    ranker = lightgbm.LGBMRanker(n_estimators=5, verbose=-1, n_jobs=1)
    ranker.fit(
        X, log["relevance"] + 2 * (log["store"] == "own"), group=log.groupby("search").size()
    )
    ranker.booster_.save_model("stock.txt")
    return log, X, ranker.predict(X)


def predicted(run, command):
    return [row["score"] for row in run(f"predict {command} --json").json["predictions"]]


def test_a_lightgbm_file_is_a_model_in_every_command(run, options, stock):
    log, X, scores = stock
    np.testing.assert_array_equal(predicted(run, "stock.txt log.csv"), scores)
    [level] = run("evaluate stock.txt log.csv --qid search --labels revenue --json").json[
        "measures"
    ]
    assert level["value"] == pytest.approx(ranking_score(log["revenue"], scores, qid=log["search"]))
    assert run("export stock.txt --to opensearch --out x.json --json").json["categories"]
    run(f"train log.csv {options} --method ls --init-model stock.txt --out m")
    np.testing.assert_allclose(skmlltr.load("m").booster_.predict(X, num_iteration=5), scores)
    both = run("evaluate m log.csv --reference-model stock.txt --json").json
    assert both["baseline"] == "stock.txt"
    assert both["differences"][1]["baseline_value"] == pytest.approx(level["value"])


def test_a_stock_models_categories_and_spellings_are_followed(run, refused, stock):
    log, _, scores = stock
    log.assign(price=log["price"] + 0.5).to_csv("earlier.csv", index=False)
    command = f"train earlier.csv --qid search {GUARDRAIL} --validation log.csv --n-estimators 8"
    command += " --out m --overwrite --json"
    result = run(f"{command} --reference-model stock.txt")
    assert {"store", "title match"} < set(result.json["features"])
    assert "imitates" not in result.err
    assert result.json["constraints"]["relevance"]["reference"] == pytest.approx(
        ranking_score(log["relevance"], scores, qid=log["search"])
    )
    log.drop(columns="price").to_csv("log.csv", index=False)
    line = refused(f"{command} --reference-model stock.txt")
    assert "--reference-model stock.txt" in line
    assert "no column 'price'" in line


def test_a_lightgbm_model_without_names(run, refused):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random(400).round(3), rng.integers(1, 5, 400)])
    y, qid = (X[:, 0] > 0.5) + (X[:, 1] == 2) * 2, np.arange(400) // 20
    settings = {"objective": "lambdarank", "verbose": -1, "num_threads": 1}
    data = lightgbm.Dataset(X, y, group=[20] * 20, categorical_feature=[1])
    booster = lightgbm.train(settings, data, 3).save_model("array.txt")
    pd.DataFrame({"b": X[:, 1].astype(int), "a": X[:, 0]}).to_csv("log.csv", index=False)
    assert "--features" in refused("predict array.txt log.csv")
    np.testing.assert_array_equal(
        predicted(run, "array.txt log.csv --features a,b"), booster.predict(X)
    )

    dump_svmlight_file(X, y, "own.svm", zero_based=False)  # LightGBM reads a column 0 here too
    Path("own.svm.query").write_text("20\n" * 20)
    booster = lightgbm.train(settings, lightgbm.Dataset("own.svm"), 3).save_model("file.txt")
    dump_svmlight_file(X, y, "test.svm", zero_based=False, query_id=qid)
    np.testing.assert_allclose(predicted(run, "file.txt test.svm"), booster.predict("own.svm"))


@pytest.fixture(scope="module")
def clicks(tmp_path_factory):
    """A log whose clicks are empty in the rows that were not shown, and its file."""
    X, log, _ = make_shop_log(150, n_shown=15, judged_fraction=0.5, random_state=0)
    log = pd.concat([X[CLICK_FEATURES], log[["qid", "position", "click", "relevance"]]], axis=1)
    log = log.astype(float).round(3).assign(click=log["click"].where(log["position"].notna()))
    log.to_csv(path := tmp_path_factory.mktemp("clicks") / "log.csv", index=False)
    return log, f"{path} --labels click,relevance --unknown-label relevance"


def test_clicks_are_corrected_for_position_in_every_command(run, refused, clicks):
    log, data = clicks
    biased = f"{data} --position position --position-biased click"
    printed = run(f"train {biased} --method front --n-estimators 5 --out m --json").json
    saved, X, y = skmlltr.load("m"), log[CLICK_FEATURES], log[["click", "relevance"]]
    given = {"qid": log["qid"], "position": log["position"]}
    scores = clone(saved).fit(X, y, **given).predict(X)
    np.testing.assert_array_equal(saved.predict(X), scores)
    corrected = ranking_score(y["click"], scores, **given, propensity=saved.propensities_)
    level = run(f"evaluate m {data} --position position --json").json["measures"][0]
    assert printed["labels"]["click"]["train"] == level["value"] == pytest.approx(corrected)

    assert "--position is needed" in refused(f"evaluate m {data} --fill-label click=0")
    command = f"evaluate m {data} --fill-label click=0 --position-biased= --json"
    raw = ranking_score(y["click"].fillna(0), scores, qid=log["qid"])
    assert run(command).json["measures"][0]["value"] == pytest.approx(raw)

    log.assign(new=scores).to_csv("scored.csv", index=False)
    command = f"evaluate scored.csv {biased[biased.index('--labels') :]} --scores new"
    assert "--features" in refused(command)
    learnt = run(f"{command} --features {','.join(CLICK_FEATURES)} --json").json["measures"][0]
    assert learnt["value"] == pytest.approx(corrected)
    log.assign(price=log["price"] + 0.5).to_csv("later.csv", index=False)
    run("select m --primary click --position position --out best --data later.csv")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--position position", "as in --position-biased 'click'"),
        ("--position-biased click --fill-label click=0", "--position is needed"),
        ("--position rating --position-biased click --fill-label click=0", "--position must be"),
        ("--position position --position-biased relevance", "give --fill-label 'click'=0"),
        ("--position position --features position,price", "another role"),
    ],
)
def test_faulty_positions(refused, clicks, options, cause):
    assert cause in refused(f"train {clicks[1]} {options} --out m")
