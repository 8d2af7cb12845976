"""The commands' reports in a browser, and names that could be taken for markup or paths."""

import contextlib
import csv
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import skmlltr
from skmlltr._certify.certify import certify
from skmlltr.cli import main
from skmlltr.cli.commands import evaluate, train
from skmlltr.datasets import make_shop_search
from skmlltr.export._export import FORMATS
from skmlltr.model_selection import ParetoSweep
from tests.browser import assert_nothing_is_cut_off, rows_of, tab, text_of, visit  # noqa: F401
from tests.estimators.test_false_certificates import with_bounces

LABELS = ["=1+1", "</script><b>x</b>", "../x, it's $(y) $_$"]
FEATURES = {"price": "<b>x</b>", "rating": "</script>", "distance_km": "../x"}
REFERENCE, FOLDER = "[red]@old\x1b[2J", "-my run; <i>'s"


@pytest.fixture(scope="module")
def home(shop, tmp_path_factory):
    """Where a three-label sweep of such names was run."""
    home = tmp_path_factory.mktemp("odd")
    names = dict(zip(["relevance", "revenue", "fast_delivery"], LABELS, strict=True))
    odd = shop.drop(columns="store").rename(columns=names | FEATURES | {"production": REFERENCE})
    odd.assign(item="=cmd|" + odd["item"]).to_csv(home / "<u>.csv", index=False)
    labels = ",".join(f'"{label}"' for label in LABELS)
    options = "--qid search --drop item --method ls --n-estimators 8 --trade-offs 3 --cv 2 -q"
    with contextlib.chdir(home):
        words = ["--labels", labels, "--reference", REFERENCE, "--out", FOLDER, *options.split()]
        assert main(["sweep", "<u>.csv", *words]) == 0
    return home


@pytest.fixture(scope="module")
def results(home):
    return json.loads((home / FOLDER / "run.json").read_text())["results"]


@pytest.fixture
def page(visit, home):
    return visit(home / FOLDER / "report.html")


@pytest.fixture(scope="module")
def dated(shop, tmp_path_factory):
    """The log, with a day for each query, and a country. One query alone is from Malta."""
    number = shop["search"].str[1:].astype(int)
    country = np.select([number == 89, number % 3 == 0], ["Malta", "<b>France"], "Spain")
    day = pd.Timestamp("2030-01-01") + pd.to_timedelta(number, "D")
    log = shop.assign(country=country, day=day, search="query-" + shop["search"])
    log.to_csv(path := tmp_path_factory.mktemp("dated") / "dated.csv", index=False)
    return path


def gains_of_commands(page, run, drops):
    """Types each limit, runs the command that is shown, and compares the saved model's figures."""
    gains = set()
    for drop in drops:
        page.fill("[name=amount] >> nth=0", drop)
        if page.is_visible("#select"):
            run("", *shlex.split(page.text_content("#select"))[1:], "--overwrite")
            saved = skmlltr.load("chosen.skmlltr").certificate_
            shown = page.evaluate("view.choice.certificate.gain")
            assert text_of(page, "#headline").lower().startswith(saved.verdict)
            assert shown["amount"] == pytest.approx(saved.gain.amount, rel=1e-9)
            assert shown["interval"] == pytest.approx(saved.gain.amount_interval, rel=1e-5)
            gains.add(saved.gain.amount)
    return gains


def test_a_guardrails_page_needs_its_file_alone_and_gives_each_model(visit, run, refused, halves):
    run(f"train {halves} --primary revenue --max-drop relevance=30%@Spain --out new.skmlltr")
    run("report new.skmlltr")
    page = visit("new.html")
    assert page.is_disabled("#primary")
    assert page.locator("#chart .point").count() > 50
    assert rows_of(page, "#limits")[0].startswith("relevance in Spain may get worse by at most 30%")
    assert len(gains_of_commands(page, run, ["4", "8", "60"])) >= 2
    assert "--overwrite" in refused("report new.skmlltr")


@pytest.mark.parametrize("held_out", ["--validation late.csv", ""])
def test_a_guardrails_periods_add_up_to_its_gain(visit, run, halves, held_out):
    options = halves.replace("--validation late.csv", held_out)
    if not held_out:
        options = options.replace("early.csv", "late.csv")
    run(f"train {options} --primary revenue --max-drop relevance=50% --out m --report page.html")
    page = visit("page.html")
    page.fill("[name=amount]", "30")
    rows = [row for row in rows_of(page, "#where") if row.startswith("from")]
    sizes, gains = np.array([re.search(r"(\d+) searches (\S+)", x).groups() for x in rows], float).T
    assert sizes.sum() == skmlltr.load("m").certificate_.n_queries
    gain = float(text_of(page, "#gain strong"))
    assert np.average(gains, weights=sizes) == pytest.approx(gain, abs=0.011)
    assert gain > 0


def test_a_model_without_candidates_is_sent_to_evaluate(refused, model):
    assert "skmlltr evaluate" in refused("report --out page.html", model)


def test_a_fronts_page_has_many_points_and_gives_each_model(visit, run, halves):
    options = halves.partition(" --reference")[0].replace(
        "--drop ", "--drop production,day,country,"
    )
    run(f"train {options} --method front --out front.skmlltr")
    goal = "--primary revenue --max-drop relevance=60% --confidence none"
    data = "--data late.csv --qid search --reference production"
    run(f"select front.skmlltr {data} {goal} --out best.skmlltr --report front.html")
    page = visit("front.html")
    assert page.locator("#chart .point").count() > 50
    assert len(gains_of_commands(page, run, ["5", "15", "60"])) >= 2


def test_a_sweeps_page_gives_each_model(visit, run, swept):
    assert len(gains_of_commands(visit(swept / "report.html"), run, ["1", "20", "70"])) >= 2


@pytest.fixture
def later(dated, tmp_path):
    """The dated log at other prices, so that its queries are new to the model."""
    rows = pd.read_csv(dated)
    rows.assign(price=rows["price"] + 1).to_csv(path := tmp_path / "later.csv", index=False)
    return path


@pytest.fixture
def pages(monkeypatch):
    """The reports that `evaluate` and `train` have made."""
    made = []
    for command in (evaluate, train):
        monkeypatch.setattr(command, "write_report", lambda page, _: made.append(page))
    return made


def test_check_draws_its_own_certificate(visit, run, model, later):
    goal = "--primary revenue --max-drop relevance=50% --reference production"
    found = run(f"check {goal} --report page.html --time day --json", model, later).json
    page = visit("page.html")
    assert text_of(page, "#headline").lower().startswith(found["certificate"]["verdict"])
    assert text_of(page, "#gain strong") == f"{found['certificate']['gain']['amount']:+.2f}"
    assert len(rows_of(page, ".breakdown:last-child")) == 3


def test_evaluate_compares_each_segment_and_period_with_production(visit, run, model, later):
    run(
        "evaluate --reference production --report page.html --segment country --time day",
        model,
        later,
    )
    page = visit("page.html")
    rows = {row.partition(" searches")[0]: row for row in rows_of(page, "#where")}
    periods = ["from 2030-01-01 30", "from 2030-01-31 30", "from 2030-03-02 30"]
    assert list(rows) == ["All", *periods, "Spain 59", "<b>France 30"]
    log = pd.read_csv(later)
    for name, part in [("Spain 59", "country == 'Spain'"), (periods[0], "day < '2030-01-31'")]:
        log.query(part).to_csv("part.csv", index=False)
        _, revenue = run("evaluate --reference production --json", model, "part.csv").json[
            "differences"
        ]
        assert f"searches {revenue['difference']:+.2f} (" in rows[name]
    assert not page.is_visible("#select")


def test_no_page_judges_a_model_on_its_training_queries(run, refused, pages, model, dated, later):
    command = "evaluate --reference production --report page.html --segment country --time day"
    assert f"verdict on {model}. The model was fitted on 100%" in refused(command, model, dated)
    run("evaluate --reference production", model, dated)  # which only measures

    old = pd.read_csv(dated).query("search < 'query-q3'")
    new = pd.read_csv(later).query("search >= 'query-q3'")
    pd.concat([old, new]).sort_index().to_csv("mixed.csv", index=False)
    new.to_csv("new.csv", index=False)
    for data in ("mixed.csv", "new.csv"):
        run(command, model, data)
    mixed, clean = (certify(page.evaluation, page.goal).certificate for page in pages)
    assert pages[0].evaluation.sample.n_seen == old["search"].nunique()
    assert mixed.gain == clean.gain
    by_country = [page.breakdowns[-1] for page in pages]
    mixed, clean = (dict(zip(x.names, x.changes[0, 0].tolist(), strict=True)) for x in by_country)
    assert mixed["Spain"] == clean["Spain"]


def test_no_page_judges_a_model_with_a_leak(run, pages, quick, log, shop):
    leaky = shop.assign(rating=shop["revenue"])
    leaky.to_csv("leaky.csv", index=False)
    leaky.assign(price=leaky["price"] + 1).to_csv("later.csv", index=False)
    training = f"train {quick.replace(str(log), 'leaky.csv')} --method ls --out leaky.skmlltr"
    evaluating = "evaluate leaky.skmlltr later.csv --reference production"
    for command in (f"{training} --validation later.csv", evaluating):
        error = run(f"{command} --report page.html", status=2).err
        assert "no verdict on leaky.skmlltr. The feature 'rating' gives the label" in error
    assert not pages
    run(f"{evaluating} --report page.html --keep-feature rating")
    assert len(pages) == 1


def test_the_page_allows_for_a_baseline_that_learnt_the_clicks_by_heart(run, pages):
    X, y, qid = make_shop_search(600, random_state=3)
    labels, guilty = with_bounces(X, y, qid, seed=0)
    log = X.assign(qid=qid, old=guilty.predict(X), new=X["title_match"], bounce=labels["bounce"])
    log.to_csv("log.csv", index=False)
    roles = "--qid qid --labels bounce --minimize bounce --scores new --reference old"
    run(f"evaluate log.csv {roles} --features {','.join(X)} --report page.html")
    certificate = certify(pages[0].evaluation, pages[0].goal).certificate
    assert certificate.gain.change > 0.1  # as it seems on these queries
    assert certificate.verdict == "unclear"


def test_a_loss_in_one_segment_is_named(visit, run, dated):
    log = pd.read_csv(dated)
    log["new"] = log["relevance"] * np.where(log["country"] == "Spain", 1, -1)
    log.to_csv("log.csv", index=False)
    columns = "--qid search --labels relevance --scores new --reference production"
    run(f"evaluate log.csv {columns} --report page.html --segment country")
    assert text_of(visit("page.html"), ".losses").endswith("beyond chance in <b>France.")


def test_one_of_a_thing_is_singular(visit, run, dated):
    log = pd.read_csv(dated).query("country != '<b>France'")
    log.assign(buyer="Ann", old=-log["relevance"]).to_csv("log.csv", index=False)
    columns = "--qid search --user buyer --labels relevance --scores price --reference old"
    run(f"evaluate log.csv {columns} --report page.html --segment country")
    page = visit("page.html")
    assert text_of(page, "header").endswith(" searches from 1 user")
    assert text_of(page, ".losses") == "relevance is no worse in this segment."


def test_a_dozen_labels_fit_any_screen(visit, run, dated):
    log = pd.read_csv(dated)
    names = [f"revenueAfterReturnsAndDiscountsInTheLastThirtyDays{at}" for at in range(12)]
    log[names] = np.outer(log["revenue"], 1000 * np.arange(1, 13))
    log.to_csv("log.csv", index=False)
    columns = f"--qid search --labels {','.join(names)} --scores price,rating"
    run(f"evaluate log.csv {columns} --reference production --report page.html --segment country")
    assert_nothing_is_cut_off(visit("page.html"))


def test_a_folder_holds_no_query_id_and_draws_its_page_again(run, sweep_command, log, dated):
    command = sweep_command.replace(shlex.quote(str(log)), shlex.quote(str(dated)))
    command = command.replace("production,", "")
    run(f"{command} --reference production --time day --segment country --out run")
    report = Path("run/report.html").read_text("utf-8")
    assert "Spain" in report
    assert "from 2030" in report
    assert "query-q" not in report + Path("run/run.json").read_text()
    Path("run/report.html").unlink()
    run("report run")
    assert Path("run/report.html").read_text("utf-8") == report


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--report p.html --segment store", "within"),
        ("--report p.html --segment search", "no value of 'search' has 10 queries"),
        ("--report p.html --segment countyr", "Did you mean 'country'?"),
        ("--segment country", "needs --report"),
        ("--report .", "--report must name a file"),
    ],
)
def test_a_report_that_cannot_be_made_is_refused(refused, model, dated, options, cause):
    assert cause in refused(f"evaluate --reference production {options}", model, dated)
    assert not list(Path().iterdir())


@pytest.fixture
def halves(run, quick, log, dated):
    """The options of a fit on the first month, which is judged on the rest."""
    rows = pd.read_csv(dated)
    rows[rows["day"] < "2030-01-31"].to_csv("early.csv", index=False)
    rows[rows["day"] >= "2030-01-31"].to_csv("late.csv", index=False)
    options = quick.replace(shlex.quote(str(log)), "early.csv").replace("production,", "")
    return f"{options} --validation late.csv --reference production --time day --segment country"


def test_validation_queries_are_broken_down_by_their_own_columns(visit, run, halves):
    run(f"sweep {halves} --method ls --trade-offs 1 --out run")
    run(f"train {halves} --method wc --out m --report page.html")
    for path in ("run/report.html", "page.html"):
        names = {row.partition(" searches")[0] for row in rows_of(visit(path), "#where")}
        assert names == {
            "All",
            "from 2030-01-31 30",
            "from 2030-03-02 30",
            "Spain 39",
            "<b>France 20",
        }


def test_a_sweeps_missed_bounds_are_seen_on_opening(visit, run, quick):
    run(f"sweep {quick} --method ec-al --bounds revenue=0.001 --cv 2 --out run", status=3)
    page = visit("run/report.html")
    assert "Candidate 0 failed to train or missed its target" in text_of(page, "main")
    assert not re.search("bound|feasible_", text_of(page, "main"))
    assert "A bound was missed" in page.text_content("details")


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_folder_is_drawn_again(visit, run, refused, version):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / f"format_{version}" / "sweep", "run")
    assert "reads" in refused("report run --overwrite --out run/run.json")
    run("report run")
    page = visit("run/report.html")
    page.select_option("#confidence", "none")
    assert gains_of_commands(page, run, ["20", "60"])


@pytest.mark.filterwarnings("ignore:Unclear")
def test_a_notebook_shows_the_page_and_its_python(visit, shop, tmp_path):
    sweep = ParetoSweep(skmlltr.LSRanker(n_estimators=3), trade_offs=1, cv=2, random_state=0)
    assert "<iframe" not in sweep._repr_mimebundle_()["text/html"]
    sweep.fit(shop[["title_match", "price"]], shop[["relevance", "revenue"]], qid=shop["search"])
    (tmp_path / "cell.html").write_text(
        '<meta charset="utf-8">' + sweep._repr_mimebundle_()["text/html"], "utf-8"
    )
    frame = visit(tmp_path / "cell.html").frame_locator("iframe")
    frame.locator("[name=amount]").fill("70")
    index = int(re.search(r"Candidate (\d+)", frame.locator("#headline").inner_text())[1])
    chosen = eval(frame.locator("#select").text_content())
    assert chosen.booster_.dump_model() == sweep.estimators_[index].booster_.dump_model()


def test_names_stay_text_in_the_page(page):
    assert page.locator("section b:not(.bar b), u, i:not(.key, .bar i)").count() == 0
    assert page.locator("script").count() == 1
    assert page.locator("#primary option").all_text_contents() == LABELS
    assert page.title().endswith("<u>.csv")


@pytest.mark.skipif(shutil.which("sh") is None, reason="needs a POSIX shell")
def test_the_commands_work_as_a_shell_reads_them(page, home, run):
    page.select_option("#confidence", "none")
    page.click("#add")
    for at in range(2):
        page.fill(f"[name=amount] >> nth={at}", "90")
    exports = {}
    for engine in FORMATS:
        page.select_option("#engine", engine)
        exports[engine] = page.text_content("#export")
    assert len({shlex.split(command)[-1] for command in exports.values()}) == len(FORMATS)
    shutil.copytree(home / FOLDER, Path(FOLDER))
    for command in (page.text_content("#select"), exports["solr"]):
        echoed = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {command}"], text=True)
        program, *words = echoed.splitlines()
        assert (program, words) == ("skmlltr", shlex.split(command)[1:])
        run("", *words)
    assert "trees" in json.loads(Path("model-solr.json").read_text())["params"]
    assert skmlltr.load("chosen.skmlltr").label_names_ == LABELS


def cells(path):
    with open(path, newline="", encoding="utf-8") as file:
        return [cell for row in csv.reader(file) for cell in row]


def test_names_stay_text_in_files(home, results, run):
    assert {path.name for path in home.iterdir()} == {FOLDER, "<u>.csv"}
    saved = {home / FOLDER / c["model"] for c in results["candidates"] if c["model"]}
    assert set((home / FOLDER / "models").iterdir()) == saved
    table = cells(home / FOLDER / "results.csv")
    assert {"'=1+1 only", "mean_test_ndcg_=1+1"} <= set(table)
    assert not any(cell.startswith("=") for cell in table)

    model = min(saved)
    run("predict --id item,=1+1 --out scores.csv", model, home / "<u>.csv")
    scores = cells("scores.csv")
    assert scores[:5] == ["search", "item", "'=1+1", "score", "rank"]
    assert scores[6].startswith("'=cmd|")
    rows = run("predict --id item --json", model, home / "<u>.csv").json["predictions"]
    assert rows[0]["item"] == scores[6][1:]

    for engine in FORMATS:
        serving = run(f"export --to {engine} --out {engine} --json", model).json
        assert set(FEATURES.values()) <= set(serving["features"])
    for engine in ("opensearch", "elasticsearch", "solr", "vespa"):
        assert json.loads(Path(engine).read_text("utf-8"))
    xml = "".join(x for x in Path("ranklib").read_text("utf-8").splitlines() if x[:2] != "##")
    assert ElementTree.fromstring(xml).find(".//b") is None


def test_names_stay_text_in_the_terminal(home, run):
    command = ["--labels", "=1+1", "--scores", f"{REFERENCE},<b>x</b>", home / "<u>.csv"]
    printed = run("evaluate --qid search", *command).out
    assert "[red]@old\\x1b[2J" in printed
    assert "\x1b" not in printed
