"""Measures in a label's own units, and judged items that were not retrieved."""

import shutil
from pathlib import Path

import ir_measures
import numpy as np
import pandas as pd
import pytest

import skmlltr
from skmlltr.cli.commands import evaluate

THEIRS = {"ndcg@5": "nDCG@5", "ndcg@20": "nDCG@20", "map@100": "AP", "mrr@100": "RR"}
THEIRS |= {"recall@10": "R@10"}


def by_hand(log, scores, label, measure):
    """Each query's value or mean. Tied rows share their labels evenly."""
    name, k = measure.split("@")
    log = log.assign(score=scores).sort_values("score", ascending=False)
    shared = log.groupby(["search", "score"])[label].transform("mean")
    rank = log.groupby("search").cumcount() + 1
    top = (shared / np.log2(1 + rank) if name == "value" else shared)[rank <= int(k)]
    return top.groupby(log["search"]).agg("sum" if name == "value" else "mean")


def test_train_takes_measures_and_negative_labels(run, quick, shop):
    log = shop.assign(margin=shop["revenue"] - 3 * shop["relevance"])
    log.to_csv("margin.csv", index=False)
    options = "--labels margin,price --keep-feature price --minimize price --method ls"
    command = f"train margin.csv {quick[quick.index('--qid') :]} {options}"
    command += " --measure price=mean@3 --measure revenue=value@5,relevance=map"
    printed = run(f"{command} --out m --json").json["labels"]
    saved = skmlltr.load("m")
    expected = {"relevance": "map@10", "revenue": "value@5", "margin": "value@10"}
    assert saved.measures_ == expected | {"price": "mean@3"}
    assert saved.minimize == ["price"]
    scores = saved.predict(log[saved.feature_names_in_].astype({"store": "category"}))
    for label in ("revenue", "margin", "price"):
        truth = by_hand(log, scores, label, printed[label]["measure"]).mean()
        assert printed[label]["train"] == pytest.approx(truth)
    assert ["price", "mean@3"] in [
        line.split()[:2] for line in run(f"{command} --out n").out.split("\n")
    ]
    again = run("evaluate m margin.csv --json").json["measures"]
    assert {row["label"]: row["measure"] for row in again} == saved.measures_


def test_evaluate_takes_several_measures_a_label(run, log, shop):
    command = "evaluate --qid search --labels relevance,revenue --scores rating,production --json"
    options = "--measure ndcg@3,mrr --measure revenue=value@3,mean@5,value@10"
    printed = run(f"{command} {options}", log).json
    assert [row["measure"] for row in printed["measures"] if row["ranker"] == "rating"] == [
        "ndcg@3", "mrr@10", "value@3", "mean@5", "value@10",
    ]  # fmt: skip
    for row in printed["differences"][2:]:
        new, old = (
            by_hand(shop, shop[n], "revenue", row["measure"]) for n in ("production", "rating")
        )
        assert (row["value"], row["difference"]) == pytest.approx((new.mean(), (new - old).mean()))
    assert [row["measure"] for row in printed["ndcg"]] == ["ndcg@10"] * 4


def test_no_interval_leaves_its_range(run):
    Path("few.csv").write_text("qid,y,a,b\n1,1,2,1\n1,0,1,2\n2,0,2,1\n2,1,1,2\n")
    command = "evaluate few.csv --labels y --scores a,b --measure ndcg,mean@1,value --json"
    printed = run(command).json
    ndcg, mean, value = [(row["ci_low"], row["ci_high"]) for row in printed["measures"][:3]]
    assert ndcg == mean == (0, 1)
    assert value[0] == printed["ndcg"][0]["ci_low"] == 0
    assert [(row["ci_low"], row["ci_high"]) for row in printed["differences"][:2]] == [(-1, 1)] * 2


@pytest.fixture
def trec(run):
    """Query 0 has no relevant document, 1 is in no run, and 12 is not judged."""
    rng = np.random.default_rng(0)
    qrels = [
        f"{query} 0 d{doc} {rng.integers(-1, 4) * bool(query)}\n"
        for query in range(12)
        for doc in rng.choice(60, 20, replace=False)
    ]
    Path("qrels").write_text("".join(qrels))
    for name in ("a.run", "b.run"):
        lines = [
            f"{query}\tQ0 d{doc}  0 {rng.normal()} {name}\n"
            for query in [0, *range(2, 13)]
            for doc in rng.choice(60, 25, replace=False)
        ]
        Path(name).write_text("".join(lines))


def from_ir_measures(run, measure):
    return ir_measures.parse_measure(measure).calc_aggregate(
        ir_measures.read_trec_qrels("qrels"), ir_measures.read_trec_run(run)
    )


@pytest.mark.usefixtures("trec")
def test_trec_runs_match_ir_measures(run):
    command = "evaluate a.run b.run --qrels qrels --json"
    printed = run(f"{command} --measure {','.join(THEIRS)}").json
    assert len(printed["measures"]) == 2 * len(printed["differences"]) == 2 * len(THEIRS)
    for row in printed["measures"]:
        assert row["value"] == pytest.approx(
            from_ir_measures(row["ranker"], THEIRS[row["measure"]])
        )
    judged_only = run(f"{command} --unknown-label relevance").json["measures"][0]["value"]
    assert judged_only == pytest.approx(from_ir_measures("a.run", "nDCG(judged_only=True)@10"))


@pytest.mark.usefixtures("trec")
def test_the_page_of_trec_runs_counts_the_same_queries(run, monkeypatch):
    pages = []
    monkeypatch.setattr(evaluate, "write_report", lambda page, _: pages.append(page))
    run("evaluate a.run b.run --qrels qrels --report page.html")
    found = pages[0].evaluation
    assert found.sample.n_queries == 12
    levels = found.level(found.everywhere([0, 1]), [0], 0).mean
    assert levels == pytest.approx([from_ir_measures(x, "nDCG@10") for x in ("b.run", "a.run")])


@pytest.mark.usefixtures("trec")
def test_a_row_without_a_score_was_not_retrieved(run):
    qrels = pd.DataFrame(ir_measures.read_trec_qrels("qrels")).query("query_id != '0'")
    Path("qrels").write_text(
        qrels[["query_id", "iteration", "doc_id", "relevance"]].to_csv(
            sep=" ", header=False, index=False
        )
    )
    table = qrels.merge(pd.DataFrame(ir_measures.read_trec_run("a.run")), how="outer")
    table.assign(relevance=table["relevance"].clip(lower=0)).to_csv("all.csv", index=False)
    options = "--qid query_id --labels relevance --fill-label relevance=0 --scores score --json"
    result = run(f"evaluate all.csv {options} --measure {','.join(THEIRS)}")
    assert "not retrieved" in result.err
    for row in result.json["measures"]:
        assert row["value"] == pytest.approx(from_ir_measures("a.run", THEIRS[row["measure"]]))


@pytest.mark.usefixtures("trec")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("2 d1 1\n", "line 1, is not 'qid Q0 docid rank score tag': it has 3 fields"),
        ("2 Q0 d1 1 high x\n", "'high'"),
        ("2 Q0 d1 1 2 x\n2 Q0 d1 2 1 x\n", "line 2"),
        ("q2 Q0 d1 1 2 x\n", "judges no document"),
        ("\n", "no rows"),
    ],
)
def test_a_faulty_run_is_refused(refused, content, cause):
    Path("c.run").write_text(content)
    assert cause in refused("evaluate c.run --qrels qrels")


def test_mslr_labels_are_measured_as_in_the_paper(run, data_folder):
    shutil.copy(data_folder / "mslr_120q.txt.gz", "m.gz")
    command = "m.gz --format mslr --labels dwell,quality --json"
    run(f"train {command} --method ls --n-estimators 1 --measure quality=mean --out m")
    assert skmlltr.load("m").measures_ == {"dwell": "ndcg@10", "quality": "mean@10"}
    assert run(f"evaluate {command} --scores f1").json["measures"][0]["measure"] == "ndcg@10"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--measure revenue=money", "'value'"),
        ("--measure revenu=value", "Did you mean 'revenue'?"),
        ("--measure revenue=value@5,mean", "Only evaluate"),
        ("--minimize prize", "--minimize names the label 'prize', which is not in --labels."),
        ("--method guardrail --primary revenue --max-drop relevance=2", "--max-drop is a share"),
        ("--method ls --at-most revenue=1", "It is for: guardrail."),
        ("--set measure=ndcg", "use --measure"),
    ],
)
def test_errors_name_the_option(refused, quick, options, cause):
    assert cause in refused(f"train {quick} --out m {options}")


def test_a_negative_grade_is_named_with_its_row_and_the_options(refused):
    Path("log.csv").write_text("qid,max_drop,x\n1,1,2\n1,-1,1\n")
    line = refused("train log.csv --labels max_drop --measure ndcg --out m")
    assert "Label 'max_drop' is negative in row 2" in line
    assert all(option in line for option in ("--unknown-label", "--measure", "--minimize"))


def test_a_limit_out_of_reach_is_refused_before_training(run, quick):
    options = "--method guardrail --primary relevance --at-least revenue=1e9 --out m -q"
    assert "reachable range" in run(f"train {quick} {options}", status=3).err
    assert not Path("m").exists()
