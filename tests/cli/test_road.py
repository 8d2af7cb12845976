"""The main road: train with a goal, select, export and check."""

import shlex
import shutil
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import skmlltr
from skmlltr._certify.bounds import Estimate
from skmlltr._certify.certify import certify
from skmlltr.cli import main
from skmlltr.datasets import make_shop_search
from skmlltr.metrics import ranking_score
from skmlltr.metrics._judge import interval

SERVED = ["title_match", "semantic_similarity", "price"]
LABELS = ["relevance", "revenue"]
SMALL = "--n-estimators 12 --num-leaves 6 --jobs 1 -q"
GOAL = "--primary revenue --max-drop relevance=15%"
LIVE = "--reference-model live.txt"
ROLES = "--user buyer --drop bought,country,seller"


def simulated(n_queries, seed):
    """Revenue has little noise here, so that few queries certify a gain."""
    X, y, qid = make_shop_search(n_queries, random_state=seed)
    log = X[[*SERVED, "rating"]].astype(float).round(3).assign(qid=qid, relevance=y["relevance"])
    rng = np.random.default_rng(seed)
    bought = rng.random(len(log)) < 0.2 + 0.1 * log["relevance"]
    return log.assign(
        revenue=(bought * np.log1p(log["price"]) ** 2).round(2),
        bought=1 * bought,
        buyer=qid // 2,
        country=np.array(["DE", "FR"])[qid // 2 % 2],
        seller=rng.choice(list("abcdefgh"), len(log)),
    )


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("road")
    simulated(500, 0).to_csv(folder / "log.csv", index=False)
    simulated(200, 1).to_csv(folder / "next.csv", index=False)
    earlier = simulated(100, 2)
    data = lightgbm.Dataset(
        earlier[SERVED], earlier["relevance"], group=earlier.groupby("qid").size()
    )
    settings = {"objective": "lambdarank", "num_leaves": 4, "verbose": -1, "num_threads": 1}
    lightgbm.train(settings, data, 4).save_model(folder / "live.txt")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert (
            main(f"train log.csv {GOAL} {LIVE} {ROLES} --drop rating {SMALL} --out new".split())
            == 0
        )
    return folder


@pytest.fixture(autouse=True)
def here(run, files):
    shutil.copytree(files, ".", dirs_exist_ok=True)


def same_model(first, second, log):
    X = log[first.feature_names_in_]
    np.testing.assert_array_equal(first.predict(X), second.predict(X))


def test_a_leak_is_certified_only_if_it_is_said_to_be_known(run, refused):
    train = f"train log.csv {GOAL} --user buyer --features price,title_match,bought {SMALL} --out m"
    assert "'bought' gives the label 'revenue' away" in refused(train)
    run(f"{train} --keep-feature bought")
    run(f"{train}2 --labels relevance,revenue --method ls".replace(GOAL, ""))
    check = "check m2 next.csv --primary revenue --min-ndcg relevance=0.1"
    assert "name it in --keep-feature" in refused(check)
    assert "Passed" in run(f"{check} --keep-feature bought").out
    assert "made with --user" in refused(f"check new next.csv {LIVE} --user=")
    assert run(f"check new next.csv {LIVE} --user qid --json").json["certificate"]["n_users"] == 200


def test_train_needs_only_a_goal_and_gives_what_python_gives(run):
    command = f"train log.csv {GOAL} {LIVE} {ROLES} {SMALL}"
    result = run(f"{command} --out m --json")
    saved, log = skmlltr.load("m"), pd.read_csv("log.csv")
    assert result.json["features"] == [*SERVED, "rating"]
    expected = clone(saved).fit(
        log[[*SERVED, "rating"]], log[LABELS], qid=log["qid"], user=log["buyer"],
        reference_model={"live.txt": "live.txt"},
    )  # fmt: skip
    same_model(saved, expected, log)
    certificate = result.json["certificate"]
    assert certificate == expected.certificate_.to_dict()
    assert (certificate["verdict"], result.err) == ("ship", "")
    assert certificate["n_users"] == certificate["n_queries"] / 2
    [gain] = result.json["gains"]
    assert [gain["ci_low"], gain["ci_high"]] == certificate["gain"]["amount_interval"]
    assert run(f"{command} --out n").out.startswith(f"{saved.certificate_}\n\nSaved")


def test_the_features_are_the_same_with_and_without_production(run):
    log = pd.read_csv("log.csv")
    log.assign(item_id=log.index % 900).to_csv("a.csv", index=False)
    for name, production in {"alone": "", "against": LIVE}.items():
        result = run(f"train a.csv {GOAL} {production} {ROLES} {SMALL[:-3]} --out {name}")
        assert list(skmlltr.load(name).feature_names_in_) == [*SERVED, "rating"]
    assert "Of these, production does not read: 'rating'.\n" in result.err
    assert "Not used: 'bought', 'country', 'seller', 'item_id'.\n" in result.err
    assert "relevance:" in result.err  # a progress bar


def test_a_label_that_production_reads_stays_a_feature(run):
    command = f"train log.csv --primary revenue --at-most price=900 {LIVE} {ROLES} {SMALL}"
    assert "price" in run(f"{command} --drop relevance --out m --json").json["features"]


@pytest.mark.parametrize("command", ["train --method guardrail", "train --method front", "sweep"])
def test_stated_labels_do_not_hide_a_user(refused, command):
    options = "--labels relevance,revenue --drop bought,country,seller --out m"
    goal = {"guardrail": GOAL}.get(command.split()[-1], "")
    assert "add: --user buyer (" in refused(f"{command} next.csv {options} {goal}")


def test_no_certificate_passes_over_a_user_unless_told_to(run, refused):
    assert "add --user buyer." in refused(f"check live.txt next.csv --reference rating {GOAL}")
    assert "add --user buyer." in refused("evaluate live.txt next.csv --labels relevance")
    no_user = f"log.csv --drop buyer,bought,country,seller {SMALL}"
    run(f"train {no_user} --labels relevance,revenue --method front --out front")
    run(f"select front --data next.csv {GOAL} --out chosen")
    run(f"train {no_user} {GOAL} {LIVE} --out m")
    assert run(f"check m next.csv {LIVE} --json").json["certificate"]["n_users"] is None


def test_doubtful_columns_are_refused_with_options_that_work(run, refused):
    log = pd.read_csv("log.csv")
    log.assign(item_id=log.index % 900, row=log.index, day="2024-05-01").to_csv(
        "a.csv", index=False
    )
    line = refused(f"train a.csv {GOAL} --out m")
    advice = line.partition("add: ")[2].partition(" (")[0]
    assert advice == "--user buyer --time day --categorical country,seller --drop bought"
    features = run(f"train a.csv {GOAL} {advice} {SMALL} --out m --json").json["features"]
    assert features == [*SERVED, "rating", "country", "seller"]


@pytest.mark.parametrize(
    "outcome",
    [
        "revenue * 2",
        "1 * (bought | (rating.index % 5 == 0))",  # a click, which comes before a purchase
        "bought * (rating.index % 9 == 0)",  # a return, which comes after
        "rating.fillna(0) / 9 - bought",
    ],
)
def test_an_outcome_is_never_silently_a_feature(refused, outcome):
    log = pd.read_csv("next.csv").astype({"bought": bool})
    log["late"] = eval(outcome, dict(log.items()))
    log.to_csv("a.csv", index=False)
    given = f"{GOAL} --drop bought,buyer,country,seller --out m"
    for further in ("", LIVE, "--labels relevance,revenue --method guardrail"):
        assert "add: --drop late (" in refused(f"train a.csv {given} {further}")
    given = given.replace(GOAL, "--labels relevance,revenue")
    for command in ("sweep", "train --method front"):
        assert "add: --drop late (" in refused(f"{command} a.csv {given}")


def test_an_outcome_that_gives_nothing_away_is_known_by_its_name(refused):
    log = pd.read_csv("next.csv")[[*SERVED, *LABELS, "qid"]]
    log.assign(is_like=log.index % 2, like_rate=log.index % 3).to_csv("a.csv", sep=";", decimal=",")
    assert "add: --drop is_like (" in refused(f"train a.csv {GOAL} --out m")


def test_positions_are_not_silently_ignored(refused):
    log = pd.read_csv("next.csv")
    log.assign(Position=log.groupby("qid").cumcount() + 1).to_csv("a.csv", index=False)
    line = refused(f"train a.csv {GOAL} {LIVE} --user buyer --out m")
    assert "--position Position --position-biased revenue" in line


def test_the_real_logs_outcomes_are_found(refused, data_folder):
    pd.read_parquet(data_folder / "online_retail.parquet")[:20_000].to_parquet("a.parquet")
    command = "train a.parquet --primary revenue --at-most price=3 --out m"
    assert "--qid" in refused(command)
    line = refused(f"{command} --qid basket --keep-feature price")
    assert (
        "--user user --time time --categorical country --drop item --drop bought,quantity (" in line
    )


def test_a_model_to_keep_replaces_nothing_and_is_not_exported(run):
    command = f"train log.csv {GOAL} --min-gain revenue=500% {LIVE} {ROLES} {SMALL}"
    before = Path("new").read_bytes()
    result = run(f"{command} --out new --overwrite --json", status=3)
    assert result.json["certificate"]["verdict"] == "keep"
    assert len(result.err.splitlines()) == 1
    assert (result.json["model"], Path("new").read_bytes()) == ("new.rejected", before)
    assert "--force" in run("export new.rejected --to lightgbm --out a", status=3).err
    assert not Path("a").exists()
    run("export new.rejected --to lightgbm --out a --force")
    run(f"select new.rejected {GOAL} --out again")  # so nothing was lost
    assert skmlltr.load("again").certificate_.verdict == "ship"


def test_production_that_reads_a_dropped_column_is_imitated(run):
    command = f"train log.csv {GOAL} {LIVE} --user buyer {SMALL} --out m --json"
    result = run(f"{command} --drop title_match,bought,country,seller")
    assert "imitates its scores" in result.err
    assert result.json["certificate"]["gain"]["reference_name"] == "live.txt"
    assert "title_match" not in result.json["features"]


def test_a_limit_holds_against_each_reference(run):
    shutil.copy("new", "first")
    command = f"train next.csv --primary revenue --max-drop relevance=50% {ROLES} {SMALL}"
    result = run(f"{command} {LIVE} --reference-model first --max-trees 9 --out m --json")
    names = [limit["reference_name"] for limit in result.json["certificate"]["limits"]]
    assert names == ["live.txt", "first"]
    assert result.json["trees"] <= 9


def test_select_gives_a_saved_guardrail_other_limits(run):
    run(f"select new {GOAL} --confidence 0.9 --out same")
    same, new = skmlltr.load("same"), skmlltr.load("new")
    same_model(same, new, pd.read_csv("next.csv"))
    assert same.certificate_.to_dict() == new.certificate_.to_dict()
    surer = run("select new --confidence 0.95 --out surer --json").json["certificate"]["goal"]
    assert (surer["limits"][0]["amount"], surer["confidence"]) == (0.15, 0.95)
    bolder = run("select new --max-drop relevance=60% --out m --json").json["certificate"]
    assert bolder["gain"]["change"] > new.certificate_.gain.change
    assert run(f"check m next.csv {LIVE} --json").json["certificate"]["n_users"] == 100
    result = run("select new --at-least relevance=0.99 --out none --json", status=3)
    assert (result.json["model"], result.json["certificate"]["verdict"]) == (None, "keep")
    assert not Path("none").exists()


def test_select_keeps_the_stored_limits_unless_it_is_given_others(run):
    chosen = run("select new --primary revenue --out m --json").json["certificate"]
    assert chosen == skmlltr.load("new").certificate_.to_dict()


def test_a_least_gain_out_of_reach_shows_the_best_gain_within_the_limits(run):
    chosen = run(f"select new {GOAL} --min-gain revenue=900% --out m --json", status=3).json
    assert chosen["certificate"]["gain"]["change"] == skmlltr.load("new").certificate_.gain.change


def test_check_holds_a_model_to_its_least_gain(run):
    gain = run(f"check new next.csv {LIVE} --json").json["certificate"]["gain"]
    check = f"check new next.csv {LIVE} --min-gain revenue="
    assert "least gain of 1% holds" in run(f"{check}1% --strict").out
    assert "is unclear" in run(f"{check}{gain['change']} --strict", status=3).out
    missed = run(f"{check}900% --max-drop relevance=15%", status=3).out
    assert missed.startswith("Failed: 1 of 2 limits is broken.\nThe least gain of 900% is broken.")
    assert "from production" in run("check new next.csv --min-gain revenue=900%", status=2).err


def test_check_needs_every_reference_of_the_stored_limits(run, refused):
    both = f"{LIVE} --reference-model new"
    run(f"train next.csv {GOAL} {both} {ROLES} --drop rating {SMALL} --out m")
    simulated(100, 3).to_csv("last.csv", index=False)
    assert len(run(f"check m last.csv {both} --json").json["certificate"]["limits"]) == 2
    assert "from 'live.txt', 'new'" in refused(f"check m last.csv {LIVE}")
    run(f"check m last.csv {LIVE} {GOAL}")
    log = pd.read_csv("last.csv")
    data = {"X": log[SERVED], "y": log[LABELS], "qid": log["qid"], "user": log["buyer"]}
    with pytest.raises(ValueError, match="state the limits again"):
        skmlltr.check("m", **data, reference_model="live.txt")


def test_a_point_of_a_front_remembers_who_asked(run):
    run(f"train log.csv --labels relevance,revenue {ROLES} --method front {SMALL} --out front")
    run("select front --at revenue=1 --out m")
    checked = run(f"check m next.csv {LIVE} --max-drop relevance=90% --json").json
    assert checked["certificate"]["n_users"] == 100
    log = pd.read_csv("next.csv")
    data = {"X": log[[*SERVED, "rating"]], "y": log[LABELS], "qid": log["qid"]}
    with pytest.raises(ValueError, match="was made with user"):
        skmlltr.check("m", **data, min_ndcg={"relevance": 0.1})


def test_a_fault_in_the_validation_file_says_so(refused):
    pd.read_csv("next.csv").drop(columns="buyer").to_csv("a.csv", index=False)
    message = refused(f"train log.csv {GOAL} {LIVE} {ROLES} --validation a.csv --out m")
    assert "In --validation: --user: the file has no column 'buyer'" in message


def test_a_sweep_keeps_users_segments_and_the_cap_for_select_and_check(run):
    roles = f"--labels relevance,revenue --drop bought --user buyer --segment country {LIVE}"
    roles += " --page-cap seller=2"
    run(f"sweep next.csv {roles} --method ls --trade-offs 1 --cv 2 {SMALL} --out run")
    chosen = run(f"select run {GOAL}@each --out m --json").json["certificate"]
    later = run(f"check m log.csv {LIVE} --json").json["certificate"]
    assert (chosen["n_users"], later["n_users"]) == (100, 250)
    for certificate in (chosen, later):
        assert [limit["segment"] for limit in certificate["limits"]] == ["DE", "FR"]
        assert certificate["gain"]["reference_name"] == "live.txt"
    assert skmlltr.load("m").page_cap == {"seller": 2}


def test_a_fronts_page_repeats_the_options_for_its_data(run, monkeypatch):
    pages = []
    for command in ("train", "select"):
        written = f"skmlltr.cli.commands.{command}.write_report"
        monkeypatch.setattr(written, lambda page, _: pages.append(page))
    data = "--labels relevance,revenue --user buyer --weight revenue=price --fill-label revenue=0"
    options = f"--features title_match,semantic_similarity,rating --method front {SMALL}"
    run(f"train log.csv {data} {options} --validation next.csv --out front --report a.html")
    assert len(pages[0].evaluation.candidates) > 20
    run(f"{shlex.join(pages[0].select[1:])} {GOAL} --out a")
    data += " --reference rating --segment country --page-cap seller=3 --separator ,"
    first = run(f"select front --data next.csv {data} {GOAL}@each --out b --report b.html --json")
    again = run(f"{shlex.join(pages[1].select[1:])} {GOAL}@each --out c --json")
    assert first.json["certificate"] == again.json["certificate"]
    assert (
        certify(pages[1].evaluation, pages[1].goal).certificate.to_dict()
        == again.json["certificate"]
    )


def test_check_gives_what_python_gives_without_being_told_the_columns(run):
    log = pd.read_csv("next.csv")
    expected = skmlltr.check(
        "new", log[SERVED], log[LABELS], qid=log["qid"], user=log["buyer"],
        reference_model={"live.txt": "live.txt"},
    )  # fmt: skip
    result = run(f"check new next.csv {LIVE} --strict --json --report page.html").json
    assert (result["passed"], result["certificate"]) == (True, expected.to_dict())
    assert Path("page.html").exists()


def test_check_fails_a_broken_limit_and_if_strict_an_unclear_one(run):
    [limit] = run(f"check new next.csv {LIVE} --json").json["certificate"]["limits"]
    near = f"check new next.csv {LIVE} --at-least relevance={limit['reached'] - 1e-4}"
    assert run(near).out.startswith("Passed: nothing is shown to be broken")
    assert run(f"{near} --strict", status=3).out.startswith("Failed: the limit is unclear.")
    far = run(f"check new next.csv {LIVE} --at-least relevance=0.99", status=3)
    assert far.out.startswith("Failed: the limit is broken.")


def test_check_finds_a_loss_in_one_segment(run):
    log = pd.read_csv("next.csv")
    is_french = log["country"] == "FR"
    log.assign(old=log["relevance"].where(is_french, -log["relevance"])).to_csv("a.csv")
    command = "check live.txt a.csv --user= --reference old --json --max-drop relevance=5%"
    run(command)
    result = run(f"{command}@each --segment country", status=3).json["certificate"]
    assert {x["segment"]: x["status"] for x in result["limits"]} == {"DE": "holds", "FR": "broken"}


def test_segments_and_a_page_cap_last_from_train_to_predict(run):
    goal = "--primary revenue --max-drop relevance=10%@DE,relevance=40%@each --segment country"
    rest = "--user buyer --drop bought,rating"
    run(f"train log.csv {goal} --page-cap seller=2 {LIVE} {rest} {SMALL} --out m")
    saved = skmlltr.load("m")
    assert saved.max_drop == {"relevance": {"DE": 0.1, "*": 0.4}}
    assert list(saved.feature_names_in_) == [*SERVED, "country"]
    log = pd.read_csv("next.csv")
    log.loc[log["qid"] < 80, "country"] = "ES"
    log.to_csv("a.csv", index=False)

    ranks = pd.DataFrame(run("predict m a.csv --id seller --json").json["predictions"])
    assert ranks["rank"].tolist() == saved.rank(log[[*SERVED, "country", "seller", "qid"]]).tolist()
    top = ranks[ranks["rank"] <= 5].groupby(["qid", "seller"]).size()
    assert (top <= 2).mean() > 0.995  # but for pages that have too few sellers
    plain = ranking_score(log["revenue"], ranks["score"], qid=log["qid"])
    certificate = run(f"check m a.csv {LIVE} --json").json["certificate"]
    assert certificate["limits"][0]["segment"] == "DE"
    assert certificate["pooled_segments"] == ["ES", "FR"]
    level = run("evaluate m a.csv --json").json["measures"][1]["value"]
    assert certificate["gain"]["reached"] == pytest.approx(level)
    assert level != pytest.approx(plain)


def test_evaluate_measures_the_page_after_the_cap(run):
    Path("a.csv").write_text("qid,seller,s,y\n1,a,4,1\n1,a,3,2\n1,b,2,4\n1,c,1,8\n")
    command = "evaluate a.csv --labels y --scores s --measure mean --k 2 --json"
    means = [
        run(f"{command} {cap}").json["measures"][0]["value"] for cap in ("", "--page-cap seller=1")
    ]
    assert means == [(1 + 2) / 2, (1 + 4) / 2]


@pytest.mark.parametrize("told", ["--user buyer", "--user= --features price,rating"])
def test_evaluate_counts_a_user_or_a_repeated_query_once(run, told):
    log = pd.read_csv("next.csv").query("qid < 40")
    copies = [log.assign(qid=log["qid"] + 100 * copy, buyer=log["qid"]) for copy in range(4)]
    pd.concat(copies).to_csv("a.csv", index=False)
    [level] = run(f"evaluate a.csv --labels revenue --scores price {told} --json").json["measures"]
    each = ranking_score(log["revenue"], log["price"], qid=log["qid"], per_query=True)
    low, high = interval(Estimate.of(each, np.ones(40), 40), 0.95)
    assert (level["ci_low"], level["ci_high"]) == pytest.approx((max(low, 0), high))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train next.csv --max-drop relevance=1%", "--primary"),
        ("train next.csv --primary revenu --max-drop relevance=1%", "--primary: the file has no"),
        ("train next.csv --primary revenue --min-gain clicks=1%", "--min-gain: the file has no"),
        ("train next.csv --primary revenue --max-drop relevance=1%@DE", "in --segment"),
        ("train next.csv --max-drop relevance=1%,relevance=2%@DE", "add @each"),
        ("train next.csv --max-drop relevance=1%@", "LABEL=NUMBER@SEGMENT"),
        (f"train next.csv {GOAL} --page-cap seller=0", "at least 1"),
        (f"train next.csv {GOAL} {LIVE} {ROLES} --page-cap seler=1", "Did you mean 'seller'"),
        (f"train next.csv {GOAL}@IT {LIVE} {ROLES} --segment country", "segment 'IT'"),
        (f"train next.csv {GOAL}@a {LIVE} {ROLES} --segment seller", "varies within a query"),
        ("select new --page-cap seller=1", "Leave out --page-cap"),
        ("select new --max-drop relevance=1%@DE", "trained without --segment"),
        ("select new --max-drop price=1%", "not trained on 'price'"),
        ("train next.csv", "as in --primary"),
        ("select new --data next.csv", "for a front model"),
        ("check new next.csv", "which was live.txt"),
        (f"check new log.csv {LIVE}", "was fitted on"),
        (f"check new next.csv {LIVE} --segment country", "@each"),
        ("check live.txt next.csv", "no stored goal"),
        ("check live.txt next.csv --primary revenue", "no limit to check"),
    ],
)
def test_bad_input_says_what_to_do(refused, command, cause):
    assert cause in refused(command, *["--out", "m"] * (not command.startswith("check")))


def test_the_demo_opens_with_its_verdict_and_its_commands_work(run, refused, monkeypatch):
    first = run("demo --queries 60 -q")
    folder = Path("skmlltr-demo").absolute()
    lines = first.out.splitlines()
    assert lines[0] == skmlltr.load(folder / "new.skmlltr").certificate_.reasons[0]
    assert "simulated" in first.out
    assert lines[-1] == f"Report: {folder / 'new.html'}"
    written = (folder / "new.html").stat().st_mtime_ns
    assert run("demo --queries 60").out == first.out
    assert (folder / "new.html").stat().st_mtime_ns == written
    assert "--overwrite" in refused("demo --queries 50")
    monkeypatch.chdir(folder)
    [check] = [line for line in lines if line.startswith("  skmlltr check")]
    assert run(shlex.join(check.split()[1:])).out.startswith("Passed")
