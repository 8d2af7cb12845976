"""The page in a real browser: its script against `certify`, and what its reader sees."""

import itertools
import json
import re
import shlex
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.report import simulated_evaluation
from skmlltr._certify.certify import certify
from skmlltr._certify.goal import Goal, Limit
from skmlltr._report import packing
from skmlltr._report.report import Model, Report, example_for
from skmlltr._report.segments import Breakdown
from tests.browser import CUT_OFF, assert_nothing_is_cut_off, rows_of, tab, text_of, visit  # noqa: F401
from tests.report.simulated import AXES, SEGMENTS, evaluation

LABELS = [axis.label for axis in AXES]
GOAL = Goal("revenue", (Limit("max_drop", "relevance", 0.02),))
LADDER = evaluation(ladder=True, base=12, production=12)
AMOUNT = "[name=amount]"
PAGE_NUMBERS = itertools.count()


@pytest.fixture
def show(visit, tmp_path):
    def show(evaluation=LADDER, goal=GOAL, address="", **more):
        usual = {"select": ["skmlltr", "select", "new.skmlltr"], "engines": {"solr": ".json"}}
        report = Report(
            source="log.csv",
            evaluation=evaluation,
            goal=goal or example_for(evaluation),
            is_example=goal is None,
            **usual | more,
        )
        path = tmp_path / f"page-{next(PAGE_NUMBERS)}.html"
        path.write_text(report.html(), "utf-8")
        return visit(path, address)

    return show


def named(count):
    return [Model(name=f"Candidate {at}") for at in range(count)]


def settled(page):
    page.wait_for_selector("#alternatives[aria-busy=false]")
    return page


def random_goal(rng, by_segment):
    """As the controls hold it, and as `select` takes it. The limits fall among the candidates."""
    primary = rng.choice(LABELS, p=[0.1, 0.1, 0.8])
    confidence = rng.choice(["none", "0.8", "0.9", "0.9", "0.9", "0.99"])
    ranges = {
        ("max_drop", "relevance"): (0, 9),
        ("max_drop", "returns"): (0, 20),
        ("min_gain", "revenue"): (0, 12),
        ("min_ndcg", "relevance"): (0.66, 0.75),
        ("at_least", "revenue"): (26, 33),
        ("at_most", "returns"): (0.3, 0.37),
    }
    typed, stated = [], {}
    for at in rng.choice(6, rng.choice([0, 1, 1, 1, 2, 2, 3]), False, [0.4, 0.2, *[0.1] * 4]):
        kind, label = list(ranges)[at]
        places = [["all"], ["each"], ["each"], ["1"], ["4", "each"]][rng.integers(5) * by_segment]
        amounts = {}
        for place in places:
            is_zero = kind == "max_drop" and rng.random() < 0.15
            text = "0" if is_zero else f"{rng.uniform(*ranges[kind, label]):.3g}"
            position = str(LABELS.index(label))
            typed.append({"label": position, "kind": kind, "amount": text, "place": place})
            segment = list(SEGMENTS)[int(place)] if place.isdigit() else "*"
            amounts[segment] = float(text) / (100 if kind in ("max_drop", "min_gain") else 1)
        stated.setdefault(kind, {})[label] = amounts["*"] if places == ["all"] else amounts
    state = {"primary": str(LABELS.index(primary)), "confidence": confidence, "limits": typed}
    return state, Goal.read(
        LABELS, primary, json.loads(confidence.replace("none", "null")), **stated
    )


# As one text, since Playwright is slow to hand over many small values.
CHOICES = """states => JSON.stringify(JSON.parse(states).map((state) => {
    const {certificate, picks, isProduction, default: other} = certify(readGoal(state));
    const {limits, ...rest} = certificate;
    const records = limits.map(({status, reached, interval}) => ({status, reached, interval}));
    return {...rest, records, picks, isProduction, other};
}), (_, value) => typeof value === "number" && !Number.isFinite(value) ? String(value) : value)"""
N_GOALS = 25
EVERY = range(len(SEGMENTS))
CASES = {
    "ladder": {"ladder": True, "base": 12, "production": 12},
    "ladder that loses": {"ladder": True, "gain": -1},
    "search": {"n_references": 2, "users": True, "biased": True, "base": 12},
    "no reference": {"n_references": 0, "own_models": dict(zip(LABELS, [0, 2, 11], strict=True))},
    "origin": {"n_references": 0, "own_models": dict.fromkeys(LABELS, 0), "origin": 3, "gain": 1},
    "routed ladder": {"segments": True, "ladder": True, "production": 12, "routable": EVERY},
    "routed search": {"segments": True, "users": True, "production": 12, "routable": [0, 1, 3, 4]},
    "routed, no production": {"segments": True, "n_references": 2, "routable": EVERY},
    "not routed": {"segments": True, "biased": True, "gain": 2},
    "confounded": {"axes": [AXES[0], replace(AXES[1], confounded=True), AXES[2]]},
    "ladder that gains little": {"ladder": True, "production": 12, "gain": 1.5},
}


@pytest.mark.parametrize("case", CASES)
def test_the_script_repeats_certify_on_random_goals(show, case):
    seed = list(CASES).index(case)
    judged, rng = evaluation(seed=seed, **CASES[case]), np.random.default_rng(seed)
    states, goals = zip(
        *(random_goal(rng, "segments" in CASES[case]) for _ in range(N_GOALS)), strict=True
    )
    page = show(judged, Goal("revenue", (Limit("min_ndcg", "relevance", 0.5),)))
    verdicts, chosen = set(), set()
    for goal, found in zip(
        goals, json.loads(page.evaluate(CHOICES, json.dumps(states))), strict=True
    ):
        choice = certify(judged, goal)
        expected = choice.certificate
        verdicts.add(expected.verdict)
        chosen.add(tuple(choice.picks))
        assert (found["verdict"], found["isProduction"]) == (
            expected.verdict,
            expected.is_production,
        ), goal
        if expected.is_production:
            continue
        assert (found["picks"], found["other"]) == (choice.picks.tolist(), choice.default), goal
        assert [x["status"] for x in found["records"]] == [x.status for x in expected.limits], goal
        figures = [[x["reached"], *x["interval"]] for x in found["records"]]
        wanted = [[x.reached, *x.interval] for x in expected.limits]
        assert (found["gain"] is None) == (expected.gain is None)
        if expected.gain:
            figures.append([found["gain"]["amount"], *found["gain"]["interval"]])
            wanted.append([expected.gain.amount, *expected.gain.amount_interval])
        np.testing.assert_allclose(np.array(figures, float), wanted, 1e-7, 1e-7, err_msg=str(goal))
        size = pytest.approx(expected.ab_test_size or 0, rel=1e-6, abs=0.51)
        assert (found["abTestSize"] or 0) == size, goal
    assert verdicts >= {"ship", "keep"}
    assert len(chosen) >= (2 if case == "ladder that loses" else 4)
    assert any(len(set(picks)) > 1 for picks in chosen) == ("routable" in CASES[case])


def test_a_large_page_is_small_and_its_margins_are_close(show, monkeypatch):
    judged = simulated_evaluation(n_candidates=100, n_queries=4000, n_segments=40)
    assert len(Report(source="", evaluation=judged, goal=GOAL).html()) < 1_000_000
    monkeypatch.setattr(packing, "_MOST_BYTES", 0)
    found = show(LADDER).evaluate("view.choice.certificate.gain")
    expected = certify(LADDER, GOAL).certificate.gain
    assert found["amount"] == pytest.approx(expected.amount, rel=1e-12)
    assert found["interval"] == pytest.approx(expected.amount_interval, rel=1e-4)


def test_it_opens_with_the_verdict_the_money_and_the_size_of_a_test(show):
    page, certificate = show(), certify(LADDER, GOAL).certificate
    low, high = certificate.gain.amount_interval
    assert text_of(page, "#headline") == "Ship the new model"
    assert text_of(page, "#gain").startswith(
        f"revenue per search {certificate.gain.amount:+.2f} 95% interval: {low:+.2f} to {high:+.2f}"
    )
    size = re.search(r"about (\S+) queries a side", str(certificate))[1]
    assert text_of(page, "#test").startswith(f"A/B test {size} searches on each side")
    assert page.locator("#test").bounding_box()["y"] < 300


def test_a_model_that_earns_less_than_production_does_not_win(show):
    loose = Goal("revenue", (Limit("max_drop", "relevance", 0.5),))
    page = show(evaluation(n_candidates=1, gain=-8), loose, models=[Model(name="a", file="a")])
    assert text_of(page, "#headline") == "Keep production"
    assert re.search(r"2\d\.\d% worse", text_of(page, "#gain"))
    assert not re.search(r"\b(wins?|winner|best)\b", text_of(page, "main"), re.IGNORECASE)
    assert page.locator(".copy:visible").count() == 0


def test_a_gain_within_noise_is_unclear(show):
    page = show(evaluation(n_candidates=1, gain=0.1, seed=1), Goal("revenue"))
    assert text_of(page, "#headline") == "Unclear: test the new model first"


def test_moving_a_limit_moves_the_choice_and_the_command(show):
    page = settled(show())
    promised = rows_of(page, "#alternatives")
    assert [row.split()[0] for row in promised] == ["0.5%", "1%", "2%", "5%", "10%", "20%"]
    page.focus("[name=slider]")
    for _ in range(4):
        page.keyboard.press("ArrowRight")
    gain = certify(
        LADDER, Goal("revenue", (Limit("max_drop", "relevance", 0.05),))
    ).certificate.gain
    low, high = gain.amount_interval
    assert promised[3] == f"5% {gain.amount:+.2f} {low:+.2f} to {high:+.2f} Ship" != promised[2]
    assert text_of(page, "#gain strong") == f"{gain.amount:+.2f}"
    assert "--max-drop relevance=5% " in page.text_content("#select")


@pytest.mark.parametrize(("count", "intervals"), [(12, 12), (40, 1)])
def test_the_chart_has_every_candidate_and_its_interval(show, count, intervals):
    page = show(evaluation(n_candidates=count))
    assert page.locator("#chart .point").count() == count
    assert page.locator("#chart .interval").count() == intervals
    top = page.locator("#chart .point").last.bounding_box()["y"]
    assert page.locator("#chart .interval").last.bounding_box()["y"] < top


def test_the_chart_says_which_other_limit_a_point_fails(show):
    limits = (Limit("max_drop", "relevance", 0.5), Limit("max_drop", "returns", 0.05))
    page = show(evaluation(), Goal("revenue", limits))
    assert "Risks the limit on returns" in text_of(page, "#legend")
    page.locator("#chart .fails-other").last.hover(force=True)
    assert text_of(page, "#readout").endswith("not sure to keep the limit on returns.")
    boldest = text_of(page, "#readout")
    page.press("#chart", "ArrowLeft")
    assert text_of(page, "#readout") != boldest


def test_the_chart_follows_the_primary_label(show):
    page = show(evaluation())
    page.select_option("#primary", label="relevance")
    up, across = page.locator("#up, #across").all_text_contents()
    assert up == "Change in relevance score"
    assert across.startswith("Change in revenue")
    assert show(fixed_primary=True).is_disabled("#primary")


def test_a_large_loss_on_few_searches_is_called_worse(show):
    judged = evaluation(n_candidates=2, n_queries=12, gain=-16, seed=3)
    page = show(judged, Goal("revenue"), models=named(2))
    assert re.search(r"\(\d\d\.\d% worse\)", rows_of(page, "#models")[-1])
    assert "cannot tell" not in text_of(page, "main")


def test_the_choice_has_one_gain_and_a_loss_within_its_limit_is_not_red(show):
    judged = evaluation(n_references=0, own_models=dict(zip(LABELS, [0, 0, 11], strict=True)))
    page = show(judged, GOAL, models=named(12))
    gain = text_of(page, "#gain strong")
    assert "for the model trained for relevance alone" in text_of(page, "#gain")
    for place in ("#where", "#models .current", "#alternatives .current"):
        assert text_of(settled(page), f"{place} .change >> nth=0") == gain
    assert page.locator("#where .worse, #models .current .worse").count() == 0


def test_a_limit_is_read_as_it_is_typed_or_not_at_all(show):
    page = show()
    for typed in ("2,5", " 2.5 % "):
        page.fill(AMOUNT, typed)
        assert "relevance=2.5% " in page.text_content("#select")
    for typed in ("1,000", "", "two", "2,5,1", "-1", "100", "1e999"):
        page.fill(AMOUNT, typed)
        assert text_of(page, "#headline") == "No verdict yet"
        assert "The limit on relevance" in text_of(page, "#problem")
        assert page.locator(".copy:visible, #gain:visible, #chart:visible").count() == 0


def test_limits_that_select_would_refuse_get_no_verdict(show):
    axes = [replace(AXES[0], stated=False), *AXES[1:]]
    page = show(evaluation(segments=True, axes=axes), fixed_labels=True)
    assert "at_most" not in page.inner_html("[name=kind]")
    page.click("#add")
    assert "holds the models for limits on relevance" in text_of(page, "#problem")
    page.select_option("[name=label] >> nth=1", label="relevance")
    page.select_option("[name=place] >> nth=1", label="in FR")
    assert "cover the same searches" in text_of(page, "#problem")
    page.select_option("[name=place] >> nth=0", "each")
    assert "relevance=2%@each --max-drop relevance=2%@FR" in page.text_content("#select")
    page.click("#reset")
    assert page.locator(AMOUNT).count() == 1


def test_a_guardrails_page_needs_a_limit_since_select_would_keep_the_stored_ones(show):
    page = show(fixed_primary=True)
    page.click("[name=remove]")
    assert "Add at least one limit" in text_of(page, "#problem")


def test_a_link_holds_the_limits_and_a_damaged_one_gives_no_verdict(show):
    page = show()
    assert "address holds your limits" in text_of(page, "#link")
    page.fill(AMOUNT, "5")
    expected, link = text_of(page, "#verdict"), page.url[page.url.index("#") :]
    assert text_of(show(address=link), "#verdict") == expected
    swaps = [("amount=5", "amount=5x"), ("=relevance", "=gone"), ("max_drop", "x"), ("0.9", "7")]
    for damaged in [link[:-4], link.partition("&label")[0], *(link.replace(*x) for x in swaps)]:
        page.goto(page.url.partition("#")[0] + damaged)
        assert text_of(page, "#headline") == "No verdict yet", damaged
    assert text_of(show(address=link[:-4]), "#headline") == "No verdict yet"


def test_back_returns_to_each_value_of_one_box(show):
    page = show()
    gains = {"2": text_of(page, "#gain")}
    for typed in ("5", "8"):
        page.fill(AMOUNT, typed)
        page.press(AMOUNT, "Enter")
        gains[typed] = text_of(page, "#gain")
    page.fill(AMOUNT, "1")
    page.evaluate("lastInput -= PAUSE")
    gains["1"] = text_of(page, "#gain")
    page.fill(AMOUNT, "3")
    for typed in ("1", "8", "5", "2"):
        page.go_back()
        page.wait_for_function("typed => state.limits[0].amount === typed", arg=typed)
        assert (page.input_value(AMOUNT), text_of(page, "#gain")) == (typed, gains[typed])


def test_segments_give_money(show):
    judged = evaluation(segments=True)
    picks = np.vstack([judged.everywhere([12]), certify(judged, GOAL).picks])
    old, new = judged.level(picks, [1], 2).mean
    page = show(judged, segment_column="country")
    [row] = [row for row in rows_of(page, "#where") if row.startswith("FR")]
    assert f"searches {new - old:+.2f} ({new / old - 1:.1%} better)" in row


def test_periods_that_all_lose_are_said_to_lose(show):
    changes = np.tile([[0.01, 0.1], [0, 0.1], [-9, 12]], (12, 1, 8, 1, 1))
    levels = np.tile([0.75, 0.3, 30], (1, 8, 1))
    periods = Breakdown("time", [f"from {day}" for day in range(8)], [75] * 8, levels, changes)
    page = show(breakdowns=[periods])
    assert text_of(page, ".losses >> nth=0").startswith(
        "revenue is worse in all 8 periods, and up to 30.0% worse."
    )
    assert "-9.00 (30.0% worse) -21.00 to +3.00" in rows_of(page, "#where")[-1]


def test_every_warning_is_in_view_and_the_choices_own_is_first(show):
    judged = evaluation()
    chosen = certify(judged, GOAL).default
    models = [replace(model, warning=f"Trouble {at}.") for at, model in enumerate(named(12))]
    page = show(judged, models=models, warnings=["One more."])
    lines = page.locator("#warnings li")
    assert lines.first.inner_text() == f"Candidate {chosen} (shown above): Trouble {chosen}."
    assert lines.count() == 13
    assert page.evaluate(CUT_OFF) == []


@pytest.mark.skipif(shutil.which("pdftotext") is None, reason="needs pdftotext")
def test_print_has_every_model_and_the_closed_section(show):
    page = show(evaluation(n_candidates=60), models=named(60), details={"version": "9.8.7"})
    assert "9.8.7" not in text_of(settled(page), "main")
    page.emulate_media(media="print")
    printed = subprocess.check_output(["pdftotext", "-", "-"], input=page.pdf()).decode()
    assert set(re.findall(r"Candidate (\d+)", printed)) == set(map(str, range(60)))
    assert "9.8.7" in printed
    assert "may get worse by at most 2%" in printed


def test_each_copy_button_names_the_one_model_and_copies_its_command(show):
    page = show(evaluation(), models=named(12))
    name = text_of(page, "#headline").removeprefix("Ship ")
    assert [name in caption for caption in page.locator(".caption").all_inner_texts()] == [True] * 2
    command = page.text_content("#select")
    assert shlex.split(command)[-1] == shlex.split(page.text_content("#export"))[2]
    page.click(".copy >> nth=0")
    page.wait_for_selector(".copy:text('Copied')")
    page.press(AMOUNT, "Control+a")
    page.press(AMOUNT, "Control+v")
    assert page.input_value(AMOUNT) == command


def test_enter_on_a_row_leaves_the_focus_where_it_is(show):
    page = settled(show(evaluation(n_references=2)))
    page.set_viewport_size({"width": 380, "height": 500})
    row = page.locator("[data-try='0.5']")
    row.focus()
    before = row.bounding_box()["y"]
    page.keyboard.press("Enter")
    assert page.input_value(AMOUNT) == page.evaluate("document.activeElement.dataset.try") == "0.5"
    assert row.bounding_box()["y"] == pytest.approx(before, abs=2)


LEFT_OF = """([id, ...parts]) => parts.map((part) => {
    const walker = document.createTreeWalker(byId(id), NodeFilter.SHOW_TEXT);
    while (!walker.nextNode().data.includes(part));
    const range = new Range(), at = walker.currentNode.data.indexOf(part);
    range.setStart(walker.currentNode, at);
    range.setEnd(walker.currentNode, at + part.length);
    return range.getBoundingClientRect().left;
})"""


def test_a_label_from_right_to_left_leaves_its_figures_in_order(show):
    label = "רלוונטיות"
    judged = evaluation(axes=[replace(AXES[0], label=label), *AXES[1:]])
    page = show(judged, Goal("revenue", (Limit("max_drop", label, 0.02),)))
    for place in ("readout", "select"):
        figure = re.search(rf"{label}\D+([\d.]+)%", page.text_content(f"#{place}"))[1]
        lefts = page.evaluate(LEFT_OF, [place, label, f"{figure}%"])
        assert lefts == sorted(lefts), place


@pytest.mark.parametrize("drop", [0, 0.03])
def test_the_words_of_training_are_in_the_closed_section_alone(show, drop):
    goal = Goal("revenue", (Limit("max_drop", "relevance", drop, "*"),))
    page = show(evaluation(segments=True), goal, models=named(12), details={"cv": "3 folds"})
    jargon = r"\b(rays?|costs?|bounds?|folds?|labels?|on offer|own model|ndcg|feasible_?)\b|@10"
    assert re.findall(jargon, text_of(settled(page), "main"), re.IGNORECASE) == []
    assert page.locator("details").count() == 1
    assert "value@10" in page.text_content("details")


def test_losses_since_the_first_release_are_named(show):
    earlier = replace(certify(LADDER, GOAL).certificate, changes={"relevance": -0.1})
    since = 1 - 0.9 * (1 + certify(LADDER, GOAL).certificate.changes["relevance"])
    assert f"relevance is {since:.1%} worse" in text_of(show(earlier=earlier), "#warnings")


def test_a_flattered_limit_is_named_as_in_the_certificate(show):
    flattery = 0.01 * LADDER.sample.weights.sum(axis=-1)
    rankings = [replace(x, flattery=flattery) for x in LADDER.rankings]
    judged = replace(LADDER, rankings=rankings, ladder=False, candidates=[2])
    goal = Goal("revenue", (Limit("at_least", "relevance", 0.7),))
    assert "relevance may look better" in str(certify(judged, goal).certificate)
    assert "make relevance look better" in text_of(show(judged, goal), "#warnings")


def test_a_flattered_gain_is_named_and_sizes_no_test(show):
    rankings = list(LADDER.rankings)
    flattery = np.zeros_like(rankings[2].flattery)
    revenue = LABELS.index("revenue")
    flattery[:, revenue] = rankings[2].sums[:, revenue].sum(axis=-1)
    goal = Goal("revenue", (Limit("at_least", "relevance", 0.7),))
    honest = replace(LADDER, ladder=False, candidates=[2], base=None)
    assert certify(honest, goal).certificate.ab_test_size
    rankings[2] = replace(rankings[2], flattery=flattery)
    judged = replace(honest, rankings=rankings)
    certificate = certify(judged, goal).certificate
    assert (certificate.verdict, certificate.ab_test_size) == ("unclear", None)
    assert "revenue may look better" in str(certificate)
    assert "make revenue look better" in text_of(show(judged, goal), "#warnings")


def test_a_page_without_a_goal_or_a_model_says_so(show):
    page = show(goal=None)
    assert page.is_visible("#example")
    page.fill(AMOUNT, "3")
    assert not page.is_visible("#example")
    assert text_of(show(evaluation(n_references=0), None), "#headline").startswith(
        "Unclear: nothing"
    )
    assert text_of(show(replace(LADDER, candidates=[])), "#headline") == "No model can be chosen"


def test_nothing_is_cut_off_on_any_screen_or_on_paper(show):
    axes = [replace(x, label=f"{x.label}AfterDiscountsInTheLastThirtyDaysInAllShops") for x in AXES]
    page = settled(show(evaluation(axes=axes, segments=True, gain=8e6), None, models=named(12)))
    assert_nothing_is_cut_off(page)
