"""Files that a plain reader gets wrong without a word."""

import pickle
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

import skmlltr
from skmlltr.cli._models import models_and_data
from skmlltr.datasets import make_shop_search

QUICK = "--labels grade --method ls --n-estimators 4 --min-child-samples 2 --jobs 1"
EVALUATE = "evaluate log.csv --labels grade --scores price --json"


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    price = rng.integers(100, 4000, 240)
    return pd.DataFrame({"qid": np.arange(240) // 8 + 1, "grade": price // 1000, "price": price})


@pytest.mark.parametrize("separator", "\t|,")
@pytest.mark.parametrize("place", [0, 3])
def test_inch_marks_swallow_no_rows(run, rows, separator, place):
    titles = ["desk"] * len(rows)
    titles[10], titles[16] = '"Pro 27 inch', 'stand 12"'
    rows.insert(place, "title", titles)
    lines = [list(rows), *rows.astype(str).to_numpy()]
    Path("log.csv").write_text("".join(separator.join(line) + "\n" for line in lines))
    run(f"train log.csv --drop title {QUICK} --out m")
    scored = run("predict m log.csv --id title --json").json["predictions"]
    assert [row["title"] for row in scored] == titles


@pytest.mark.parametrize(
    "spelled",
    [
        lambda n: f"{n:.5E}",
        lambda n: f"{n:.5E}".replace(".", ","),
        lambda n: repr(float(n)),
        lambda n: f"{n // 10**11:g}",
        lambda n: str(n)[:15] + "0000",
    ],
)
def test_rounded_ids_are_refused(refused, rows, spelled):
    rows["long"] = [spelled(1234567890123456789 + n * 10**12) for n in rows["qid"]]
    rows.to_csv("log.csv", index=False)
    assert "lost digits" in refused(f"{EVALUATE} --qid long")
    assert "lost digits" in refused(f"train log.csv --categorical long {QUICK} --out m")


@pytest.mark.parametrize("form", ["{}e+05", "{}e10", "17000000{:05}000000", "{:.18e}"])
def test_whole_ids_that_look_rounded_are_read(run, rows, form):
    rows.assign(qid=rows["qid"].map(form.format)).to_csv("log.csv", index=False)
    assert run(EVALUATE).json["ndcg"][0]["n_queries"] == 30


@pytest.mark.parametrize("separator", ";,\t")
def test_points_between_thousands_are_refused_until_the_mark_is_given(
    run, refused, rows, separator
):
    rows["price"] = [f"{price:,}".replace(",", ".") for price in rows["price"]]
    rows.to_csv("log.csv", index=False, sep=separator)
    assert "ambiguous" in refused(EVALUATE)
    assert run(f"{EVALUATE} --decimal ,").json["ndcg"][0]["ndcg"] == pytest.approx(1)
    assert run(f"{EVALUATE} --decimal .").json["ndcg"][0]["ndcg"] < 0.9


@pytest.mark.parametrize(
    ("prefix", "name", "summary"),
    [("", "Gesamt", "sum"), ("q", "合計", "sum"), ("", "Moyenne", "mean"), ("", "465", "sum")],
)
@pytest.mark.parametrize("place", ["first", "last"])
def test_a_row_of_totals_is_refused_in_any_language(refused, rows, prefix, name, summary, place):
    totals = rows.agg([summary]).assign(qid=name)
    rows["qid"] = prefix + rows["qid"].astype(str)
    pd.concat([totals, rows] if place == "first" else [rows, totals]).to_csv("log.csv", index=False)
    assert f"The {place} row, {name!r}, is a row of totals" in refused(EVALUATE)


def test_a_last_query_of_one_row_is_no_total(run, rows):
    rows[:-7].to_csv("log.csv", index=False)
    assert run(f"train log.csv {QUICK} --out m --json").json["data"]["queries"] == 30


BY_SHOP = f"--categorical shop --set booster_params.min_data_per_group=2 {QUICK}"


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "shops", [[30, 7, 100, -2], [30, 7, None, 4], [0.5, 2, 1.5, 9], [True, False] * 2, [*"ab12"]]
)
def test_plain_lightgbm_reads_a_frame_of_the_same_data(run, rows, shops, suffix):
    rows = rows.assign(shop=[shops[grade] for grade in rows["grade"]]).drop(columns="price")
    getattr(rows, f"to_{suffix}")(f"log.{suffix}", index=False)
    run(f"train log.{suffix} {BY_SHOP} --out m")
    run("export m --to lightgbm --out m.txt")
    scores = [row["score"] for row in run(f"predict m log.{suffix} --json").json["predictions"]]
    X = getattr(pd, f"read_{suffix}")(f"log.{suffix}")[["shop"]].astype("category")
    assert len(set(scores)) > 1
    np.testing.assert_allclose(lightgbm.Booster(model_file="m.txt").predict(X), scores)


def test_a_model_with_ids_as_text_predicts_and_is_continued(run, rows):
    rows.assign(shop=rows["grade"] * 7).drop(columns="price").to_csv("log.csv", index=False)
    X = pd.read_csv("log.csv", dtype=str)[["shop"]].astype("category")
    ranker = skmlltr.LSRanker(n_estimators=3, booster_params={"min_data_per_group": 2}, n_jobs=1)
    ranker.fit(X, rows[["grade"]], qid=rows["qid"]).save("old")
    scores = [row["score"] for row in run("predict old log.csv --json").json["predictions"]]
    assert len(set(scores)) > 1
    assert scores == ranker.predict(X).tolist()
    run(f"train log.csv {BY_SHOP} --init-model old --validation log.csv --out new")
    assert skmlltr.load("new").booster_.pandas_categorical == [["0", "14", "21", "7"]]


def test_another_librarys_model_is_named_and_its_scores_are_asked_for(refused, rows):
    rows.to_csv("log.csv", index=False)
    ranker = xgboost.XGBRanker(n_estimators=1, n_jobs=1)
    booster = ranker.fit(rows[["price"]], rows["grade"], qid=rows["qid"]).get_booster()
    booster.save_model("x.json")
    booster.save_model("x.ubj")
    booster.dump_model("xdump.json", dump_format="json")
    booster.dump_model("xdump.txt")
    Path("p.pkl").write_bytes(pickle.dumps(ranker))
    Path("c.cbm").write_bytes(b"CBM10+\0\0\x10")  # how CatBoost's two formats start
    Path("c.json").write_text('{\n  "features_info":\n    {')
    for start, writer in {"x": "XGBoost", "p": "pickle", "c": "CatBoost"}.items():
        for path in Path().glob(f"{start}*"):
            for command in (
                f"evaluate {path} log.csv",
                f"train log.csv --out m --reference-model {path}",
            ):
                line = refused(f"{command} --labels grade")
                assert f"{writer} wrote it" in line
                assert "--reference." in line
    with pytest.raises(ValueError, match=r"XGBoost.*reference_scores"):
        skmlltr.load("x.json")
    lessons = rows.assign(learner=1, attributes=2)[["learner", "attributes", *rows]]
    lessons.to_json("lessons.json", orient="records", lines=True)
    assert models_and_data([Path("lessons.json"), Path("log.csv")], None)[0] == []


@pytest.mark.parametrize("name", ["price:float", "7 days [EUR]", 'a "b"', "größe=xl"])
def test_a_models_lightgbm_export_reads_its_training_file(run, rows, name):
    rows = rows.rename(columns={"price": name}).assign(**{"shop:token": ["007", "7"] * 120})
    rows.to_csv("log.csv", index=False)
    run(f"train log.csv --categorical shop:token {QUICK} --out m")
    run("export m --to lightgbm --out m.txt")
    ours, exported = (run(f"predict {m} log.csv --json").json for m in ("m", "m.txt"))
    assert exported["predictions"] == ours["predictions"]
    X = rows[[name, "shop:token"]]
    assert skmlltr.load("m.txt").predict(X).tolist() == [r["score"] for r in ours["predictions"]]
    run("evaluate m.txt log.csv --labels grade")


@pytest.mark.filterwarnings("ignore:The feature .shop. gives the label")
@pytest.mark.parametrize("known", [[0, 7, 14, 21], ["0", "7", "14", "x"], ["0", "007", "7", "x"]])
def test_a_category_matches_alike_in_python_and_in_a_command(run, rows, known):
    X = pd.DataFrame({"shop": pd.Categorical.from_codes(rows["grade"], known)})
    ranker = skmlltr.LSRanker(n_estimators=3, booster_params={"min_data_per_group": 2}, n_jobs=1)
    ranker.fit(X, rows["grade"], qid=rows["qid"]).save("m")
    later = pd.DataFrame({"shop": ["007", "7", "7.0", "99"]})
    later.to_csv("log.csv", index=False)
    scores = [row["score"] for row in run("predict m log.csv --json").json["predictions"]]
    assert scores == ranker.predict(later).tolist()
    assert scores[1] == scores[2] != scores[3]
    assert (scores[0] == scores[1]) == (known[1] == 7)


def test_users_reach_the_certificate(run):
    X, y, qid = make_shop_search(150, random_state=0)
    log = X[["price", "title_match"]].assign(qid=qid, buyer=qid // 3).join(y)
    log[qid < 60].to_csv("log.csv", index=False)
    log[qid >= 60].to_csv("later.csv", index=False)
    run(
        "train log.csv --validation later.csv --user buyer --features price,title_match --jobs 1 "
        "--labels relevance,revenue --method guardrail --primary revenue --max-drop relevance=90% "
        "--n-estimators 5 --out m"
    )
    facts = skmlltr.load("m").certificate_.to_dict()
    assert (facts["n_queries"], facts["n_users"]) == (90, 30)
