import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import skmlltr
from skmlltr.metrics import ndcg_score

LABELS = ["relevance", "revenue"]


def features(shop, ranker):
    return shop[ranker.feature_names_in_].astype({"store": "category"})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("options", "kind", "parameters"),
    [
        ("", "WCMGDARanker", {"preference": "balanced"}),
        ("--method ls --preference relevance=3,revenue=1", "LSRanker",
         {"preference": {"relevance": 3, "revenue": 1}}),
        ("--method sla --seed 4", "SLARanker", {"random_state": 4}),
        ("--method WC --set smoothing=0.5", "WCRanker", {"smoothing": 0.5}),
        ("--method epo --set gain.relevance=exponential", "EPORanker",
         {"gain": {"relevance": "exponential"}}),
        ("--method ec-al --primary revenue --bounds relevance=9", "ECALRanker",
         {"primary": "revenue", "bounds": {"relevance": 9}}),
        ("--method ec-dbgd --primary revenue --bounds relevance=9 --k 5", "ECDBGDRanker", {"k": 5}),
        ("--method guardrail --primary revenue --min-ndcg relevance=10% --confidence none",
         "GuardrailRanker", {"min_ndcg": {"relevance": 0.1}, "confidence": None}),
        ("--method front --set monotone_constraints.price=-1", "FrontRanker",
         {"monotone_constraints": {"price": -1}}),
    ],
)  # fmt: skip
def test_each_method_gives_the_model_that_python_gives(run, quick, shop, options, kind, parameters):
    printed = run(f"train {quick} {options} --out m --json").json
    saved = skmlltr.load("m")
    assert type(saved).__name__ == kind
    assert parameters.items() <= saved.get_params().items()
    assert set(shop) - set(saved.feature_names_in_) == {
        *LABELS, "search", "item", "production", "fast_delivery",
    }  # fmt: skip
    X, y, qid = features(shop, saved), shop[LABELS], shop["search"]
    scores = clone(saved).fit(X, y, qid=qid).predict(X)
    np.testing.assert_array_equal(saved.predict(X), scores)
    expected = ndcg_score(y, scores, qid=qid, k=saved.k, gain=saved.gain)
    assert [printed["labels"][name]["train_ndcg"] for name in LABELS] == pytest.approx(expected)


def test_settings_are_chosen_unless_a_number_of_trees_is_given(run, quick, model, shop):
    command = f"train {quick.replace('--n-estimators 8', '')} --method ls --json"
    chosen = run(f"{command} --learning-rate .9 --out m").json["settings"]
    saved = skmlltr.load("m")
    assert (saved.n_estimators, saved.learning_rate, saved.num_leaves) == ("auto", 0.9, 6)
    assert chosen["n_estimators"] == saved.n_iter_
    assert not {"learning_rate", "num_leaves"} & set(chosen)
    assert (
        run(f"{command} --set n_estimators=8 --learning-rate auto --out n").json["settings"] == {}
    )
    assert Path("n").read_bytes() == model.read_bytes()


def test_the_default_seed_is_fixed(run, quick):
    for name in "ab":
        run(f"train {quick} --method sla --set subsample=0.5 --out {name}")
    assert Path("a").read_bytes() == Path("b").read_bytes()


def test_progress_goes_to_standard_error_unless_quiet(run, quick):
    shown = run(f"train {quick} --method ls --out a")
    assert "8/8" in shown.err
    assert shown.out.splitlines()[-1] == "Saved 8 trees to a"
    assert run(f"train {quick} --method ls --out b --quiet").err == ""


def test_a_fit_without_a_tree_saves_nothing_and_fails(run, quick):
    result = run(f"train {quick} --method ls --set min_child_weight=1e9 -q --out m", status=2)
    assert "min_child_weight" in result.err
    assert result.err.splitlines()[-1].startswith("error: No tree was grown")
    assert not Path("m").exists()


def test_a_missed_bound_saves_the_nearest_model_and_fails(run, quick):
    command = f"train {quick} --method ec-al --primary revenue --bounds relevance=0.001 -q --json"
    result = run(f"{command} --out m", status=3)
    assert result.json["feasible"] is result.json["constraints"]["relevance"]["met"] is False
    assert [line.split(":")[0] for line in result.err.splitlines()] == ["warning"]
    assert not skmlltr.load("m").feasible_
    run(f"{command} --set on_infeasible=raise --out none", status=3)
    assert not Path("none").exists()


def test_floors_and_caps_are_in_the_labels_units(run, quick):
    labels = "--labels price --keep-feature price --method guardrail --primary relevance"
    command = f"train {quick} {labels} --at-most price=500 --at-least revenue=0.5 --confidence none"
    lines = [line.split() for line in run(f"{command} --out m").out.splitlines()]
    limits = skmlltr.load("m").constraints_
    for words in ("price mean@10 at most 500.0", "revenue value@10 at least 0.5000"):
        [line] = [line for line in lines if line[:5] == words.split()]
        assert float(line[5]) == pytest.approx(limits[line[0]]["reached"], rel=1e-3)


def test_validation_file_may_order_its_columns_otherwise(run, quick, shop):
    held_out = shop[shop["search"] < "q3"]
    held_out.iloc[:, ::-1].to_csv("later.csv", index=False)
    printed = run(f"train {quick} --method ls --validation later.csv --out m --json").json
    saved = skmlltr.load("m")
    scores = saved.predict(features(held_out, saved))
    expected = ndcg_score(held_out[LABELS], scores, qid=held_out["search"])
    assert [printed["labels"][n]["validation_ndcg"] for n in LABELS] == pytest.approx(expected)
    assert saved.history_["val_ndcg"][-1] == pytest.approx(expected)


def test_continuing_a_model(run, quick, model):
    assert run(f"train {quick} --method ls --out m --json --init-model", model).json["trees"] == 16


def test_a_reference_may_have_any_scale(run, quick, shop):
    shop.assign(production=shop["production"] * 5000).to_csv("scaled.csv", index=False)
    data, options = quick.split(" --qid")
    options = f"--qid{options} --reference production --method ec-al --primary revenue"
    options += " --bounds relevance=2 --relative --json"
    plain, scaled = (run(f"train {d} {options} --out m --overwrite") for d in (data, "scaled.csv"))
    asked = [result.json["constraints"]["relevance"]["asked"] for result in (plain, scaled)]
    assert asked[0] == pytest.approx(asked[1], rel=1e-3)


def test_nothing_is_overwritten_unasked(run, refused, quick, log):
    Path("m").write_text("mine")
    assert "--overwrite" in refused(f"train {quick} --out m")
    refused(f"train {quick} --out m --overwrite --learning-rate 0")
    assert Path("m").read_text() == "mine"
    run(f"train {quick} --method ls --out m --overwrite")
    assert skmlltr.load("m").n_iter_ == 8
    shutil.copy(log, "log.csv")
    assert "which this command reads" in refused("train log.csv --out ./log.csv --overwrite")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--method wc-mdga", "Did you mean 'wc-mgda'?"),
        ("--bounds relevance=1", "It is for: ec-al, ec-dbgd."),
        ("--method wc --max-drop relevance=0.1", "It is for: guardrail."),
        ("--method ec-al", "needs --primary and --bounds."),
        ("--method guardrail --primary revenue", "--primary and --max-drop or another limit"),
        ("--method guardrail --confidence high", "--confidence must be"),
        ("--method ec-al --primary revenue --bounds relevance=1 --relative", "needs --reference"),
        (
            "--method ls --reference production",
            "It is for: ec-al, ec-dbgd, guardrail, wc-mgda, wc.",
        ),
        ("--validation .", "has no rows"),
        ("--preference relevanse=1", "Did you mean 'relevance'?"),
        ("--preference 1,2", "LABEL=NUMBER"),
        ("--preference relevance=0,5", "LABEL=NUMBER"),
        ("--preference relevance=1,relevance=2", "twice"),
        ("--preference relevance=-1", "non-negative"),
        ("--set subsampel=0.5", "Did you mean 'subsample'?"),
        ("--set subsample", "NAME=VALUE"),
        ("--set subsample=lots", "subsample must be"),
        ("--set n_estimators=3", "its own option"),
        ("--set random_state=3", "--seed"),
        ("--set booster_params.bagging_by_query=true", "bagging_by_query"),
        ("--seed -1", "--seed"),
        ("--learning-rate fast", "--learning-rate"),
        ("--n-estimators 2.5", "--n-estimators"),
        ("--lables relevance", "--labels"),
        ("--drop prize", "Did you mean 'price'?"),
        ("--validation absent.csv", "absent.csv"),
        ("--init-model absent", "absent"),
        ("--out no/folder/m", "no folder"),
        ("--out .", "is a folder"),
    ],
)
def test_bad_input_is_one_line(refused, quick, options, cause):
    assert cause in refused(f"train {quick} --out m {options}")
    assert not list(Path().iterdir())


def test_text_is_never_silently_a_category(refused, log):
    line = refused("train --qid search --labels relevance --out m", log)
    assert all(part in line for part in ("'store'", "--categorical", "--drop"))


def test_one_of_a_thing_is_singular(run):
    Path("one.csv").write_text("qid,y,x\n" + "1,0,1\n1,1,2\n" * 30)
    result = run("train one.csv --labels y --method ls --n-estimators 1 --out m")
    assert "on 60 rows, 1 query, 1 feature." in result.err
    assert result.out.endswith("Saved 1 tree to m\n")
    Path("row.csv").write_text("x\n1\n")
    assert run("predict m row.csv --out s.csv").out == "Wrote 1 row to s.csv\n"
