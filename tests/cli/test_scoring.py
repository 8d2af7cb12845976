"""predict, evaluate and export."""

import io
import shutil
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from sklearn.metrics import ndcg_score

import skmlltr
from skmlltr.datasets import load_letor
from skmlltr.export._export import FORMATS


@pytest.fixture(scope="module")
def scores(shop, model):
    ranker = skmlltr.load(model)
    return ranker.predict(shop[ranker.feature_names_in_].astype({"store": "category"}))


@pytest.mark.parametrize("out", [None, "s.csv", "s.tsv", "s.csv.gz", "s.parquet", "json"])
def test_predict_keeps_order_and_ids(run, model, log, shop, scores, out):
    option = {None: "", "json": "--json"}.get(out, f"--out {out}")
    result = run(f"predict --id item {option}", model, log)
    if out == "json":
        found = pd.DataFrame(result.json["predictions"])
    elif out == "s.parquet":
        found = pd.read_parquet(out)
    else:
        found = pd.read_csv(
            out or io.StringIO(result.out),
            sep="\t" if out == "s.tsv" else ",",
            dtype={"item": str},
            float_precision="round_trip",
        )
    assert list(found) == ["search", "item", "score", "rank"]
    assert found["item"].tolist() == shop["item"].tolist()
    np.testing.assert_array_equal(found["score"], scores)
    ranks = found.groupby("search")["score"].rank(method="first", ascending=False)
    np.testing.assert_array_equal(found["rank"], ranks)


def test_predict_needs_only_the_features_in_any_order(run, refused, model, shop, scores):
    bare = shop[skmlltr.load(model).feature_names_in_[::-1]]
    bare.to_csv("bare.csv", index=False)
    rows = run("predict --json", model, "bare.csv").json["predictions"]
    assert rows == [{"score": score} for score in scores]
    bare.drop(columns="price").to_csv("short.csv", index=False)
    assert "no column 'price'" in refused("predict", model, "short.csv")
    bare.assign(score=1).to_csv("clash.csv", index=False)
    assert "'score'" in refused("predict --id score", model, "clash.csv")
    assert "--qid" in refused("predict --qid search", model, "bare.csv")


def test_predict_with_a_model_fitted_on_an_array(run):
    rng = np.random.default_rng(0)
    lines = [
        f"{int(3 * a)} qid:{n // 20} 1:{a} 2:{b}" for n, (a, b) in enumerate(rng.random((200, 2)))
    ]
    Path("data.txt").write_text("\n".join(lines))
    X, y, qid = load_letor("data.txt")
    ranker = skmlltr.LSRanker(n_estimators=3).fit(X, y, qid=qid)
    ranker.save("m")
    rows = run("predict m data.txt --json").json["predictions"]
    assert [row["score"] for row in rows] == ranker.predict(X).tolist()
    [level] = run("evaluate m data.txt --json").json["ndcg"]
    assert level["ndcg"] == pytest.approx(ranker.score(X, y, qid=qid))


def test_evaluate_matches_scikit_learn_and_scipy(run, model, log, shop, scores):
    options = "--reference production --measure ndcg --k 5 --confidence 0.9 --json"
    printed = run(f"evaluate {options}", model, log).json
    queries = [rows for _, rows in shop.assign(new=scores).groupby("search") if rows.revenue.any()]
    new, old = (
        np.array([ndcg_score([rows["revenue"]], [rows[name]], k=5) for rows in queries])
        for name in ("new", "production")
    )
    level, difference = (
        next(r for r in printed[part] if (r["ranker"], r["label"]) == (str(model), "revenue"))
        for part in ("ndcg", "differences")
    )
    alone, paired = scipy.stats.ttest_1samp(new, 0), scipy.stats.ttest_rel(new, old)
    assert printed["baseline"] == "production"
    assert (level["ndcg"], level["n_queries"]) == pytest.approx((new.mean(), len(queries)))
    for row, test in [(level, alone), (difference, paired)]:
        low, high = test.confidence_interval(0.9)
        assert row["ci_low"] + row["ci_high"] == pytest.approx(low + high)
        assert 1 <= (row["ci_high"] - row["ci_low"]) / (high - low) < 1.6
    assert difference["p_value"] >= paired.pvalue


def test_evaluate_score_columns_alone(run, log):
    command = "evaluate --qid search --labels relevance --scores price,rating --baseline rating"
    lines = run(command, log).out.splitlines()
    assert "Against rating, query by query:" in lines
    assert lines[-1].split()[:2] == ["price", "relevance"]


def test_what_cannot_be_measured_is_null(run):
    Path("one.csv").write_text("qid,a,none,s\n1,1,0,2\n1,0,0,1\n")
    result = run("evaluate one.csv --labels a,none --scores s --json")
    measured, undefined = result.json["ndcg"]
    assert (measured["ndcg"], measured["ci_low"], undefined["ndcg"]) == (1, None, None)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate log.csv", "--scores"),
        ("evaluate m log.csv --scores prize", "Did you mean 'price'?"),
        ("evaluate m log.csv --scores store", "not a number"),
        ("evaluate m log.csv --baseline other", "--baseline"),
        ("evaluate m log.csv --confidence 95", "between 0 and 1"),
        ("evaluate m log.csv --k 0", "k must be"),
        ("evaluate log.csv m", "not a saved skmlltr model"),
        ("predict log.csv m", "not a saved skmlltr model"),
        ("predict absent log.csv", "absent"),
        ("predict m log.csv --out scores.xlsx", "Use .csv"),
        ("predict . log.csv", "skmlltr select"),
        ("predict m log.csv --out log.csv --overwrite", "which this command reads"),
        ("export m --to opensaerch --out x", "Did you mean 'opensearch'?"),
        ("export m --to solr --out log.csv", "--overwrite"),
        ("export m --to solr", "--out"),
    ],
)
def test_bad_input_is_one_line(refused, model, log, command, cause):
    shutil.copy(model, "m")
    shutil.copy(log, "log.csv")
    assert cause in refused(command)
    assert sorted(path.name for path in Path().iterdir()) == ["log.csv", "m"]


@pytest.mark.parametrize("engine", FORMATS)
def test_export_says_how_to_serve(run, model, engine):
    serving = run(f"export --to {engine} --out a --json", model).json
    assert serving["features"] == list(skmlltr.load(model).feature_names_in_)
    assert Path("a").stat().st_size > 0
    reads_fields = engine in ("opensearch", "elasticsearch", "solr")
    advice = "read from the document's field" if reads_fields else "'store' is categorical"
    assert advice in run(f"export --to {engine} --out b", model).out


def test_exported_model_scores_alike(run, model, shop, scores):
    serving = run("export --to lightgbm --out m.txt --json", model).json
    X = shop[serving["features"]].assign(store=shop.store.map(serving["categories"]["store"].index))
    np.testing.assert_allclose(lightgbm.Booster(model_file="m.txt").predict(X.to_numpy()), scores)


def test_export_prints_new_names_and_stand_ins(run, shop):
    rows = shop[["search", "relevance"]].assign(**{"a b": shop["price"].where(shop.relevance < 1)})
    rows.to_csv("gaps.csv", index=False)
    run("train gaps.csv --qid search --labels relevance --method ls --n-estimators 2 --out m")
    renamed = run("export m --to lightgbm --out a --json").json["renamed"]["a b"]
    assert renamed in run("export m --to lightgbm --out b").out
    stand_in = run("export m --to ranklib --out c --json").json["missing"]["a b"]
    assert stand_in
    assert repr(stand_in) in run("export m --to ranklib --out d").out
