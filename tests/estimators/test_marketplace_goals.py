"""Limits by segment, gains as limits and page caps, in the guardrail, `select` and `check`."""

import lightgbm
import numpy as np
import pytest

import skmlltr
from skmlltr import FrontRanker, GuardrailRanker, LSRanker
from skmlltr.datasets import make_shop_log, make_shop_search
from skmlltr.export import export_model
from skmlltr.export._export import FORMATS
from skmlltr.metrics import ranking_score
from tests.export.test_export_model import assert_served_as_predicted

SMALL = {"n_estimators": 30, "num_leaves": 12, "random_state": 0, "n_jobs": 1}
LABELS = ["relevance", "fast_delivery"]
COUNTRIES = np.array(["DE", "FR", "UK"])


def shop(n_queries, seed):
    X, y, qid = make_shop_search(n_queries, random_state=seed)
    return X.assign(country=COUNTRIES[qid % 3]), y[LABELS], qid


(X, Y, QID), (X_VAL, Y_VAL, QID_VAL), (X_NEW, Y_NEW, QID_NEW) = map(shop, (300, 900, 900), range(3))
VALIDATION = {"X_val": X_VAL, "y_val": Y_VAL, "qid_val": QID_VAL}
GOAL = {"primary": "fast_delivery", "max_drop": {"relevance": {"DE": 0.01, "*": 0.1}}}


@pytest.fixture(scope="module")
def production():
    return LSRanker(**SMALL).fit(X.drop(columns="country"), Y["relevance"], qid=QID)


@pytest.fixture(scope="module")
def by_country(production):
    ranker = GuardrailRanker(**GOAL, **SMALL)
    return ranker.fit(X, Y, qid=QID, segment="country", reference_model=production, **VALIDATION)


def changes(scores, production, country, X=X_NEW, y=Y_NEW, qid=QID_NEW):
    rows = X["country"] == country
    old = production.predict(X.drop(columns="country"))
    new, old = (ranking_score(y[rows], own[rows], qid=qid[rows]) for own in (scores, old))
    return new / old - 1


def test_each_country_spends_its_own_limit_in_one_plain_model(by_country, production, tmp_path):
    export_model(by_country, tmp_path / "model.txt", format="lightgbm")
    plain = lightgbm.Booster(model_file=tmp_path / "model.txt")
    scores = plain.predict(X_NEW.astype({"country": "category"}))
    tight, loose = (changes(scores, production, country) for country in ("DE", "FR"))
    assert plain.num_trees() == 30 + by_country.n_iter_ <= 60
    assert tight[0] > -0.01
    assert -0.1 < loose[0] < -0.06
    assert loose[1] > 2 * tight[1] > 0
    for limit in by_country.certificate_.limits:
        change = changes(
            by_country.predict(X_VAL), production, limit.segment, X_VAL, Y_VAL, QID_VAL
        )
        assert limit.reached / limit.reference - 1 == pytest.approx(change[0])


def test_an_unseen_country_gets_the_safest_trade_off(by_country):
    unseen, safest, bold = (by_country.predict(X.assign(country=x)) for x in ("NZ", "DE", "FR"))
    assert np.corrcoef(unseen, safest)[0, 1] > 0.999 > np.corrcoef(unseen, bold)[0, 1]


def test_a_segment_that_is_no_feature_holds_under_one_trade_off(production):
    tables = {"X": X.drop(columns="country"), "X_val": X_VAL.drop(columns="country")}
    segments = {"segment": X["country"], "segment_val": X_VAL["country"]}
    ranker = GuardrailRanker(**GOAL, **SMALL)
    ranker.fit(y=Y, qid=QID, reference_model=production, **VALIDATION | tables | segments)
    assert [limit.met for limit in ranker.certificate_.limits] == [True] * 3
    assert changes(ranker.predict(X_NEW.drop(columns="country")), production, "FR")[0] > -0.02


def test_a_front_routes_a_segment_of_whole_numbers_and_saves_it(tmp_path):
    numbered, held_out = X.assign(country=QID % 3), X_VAL.assign(country=QID_VAL % 3)
    front = FrontRanker(**SMALL).fit(numbered, Y, qid=QID)
    limits = {"relevance": {0: 0.02, "*": 0.15}}
    goal = {"primary": "fast_delivery", "max_drop": limits, "segment": "country"}
    front.select(held_out, Y_VAL, qid=QID_VAL, **goal).save(tmp_path / "model")
    chosen = skmlltr.load(tmp_path / "model")
    scores = chosen.predict(held_out)
    tight, loose, _ = chosen.certificate_.limits
    for limit in (tight, loose):
        rows = limit.segment == QID_VAL % 3
        own = ranking_score(Y_VAL["relevance"][rows], scores[rows], qid=QID_VAL[rows])
        assert limit.reached == pytest.approx(own)
    assert loose.reached / loose.reference < 0.92 < 0.98 < tight.reached / tight.reference


def test_a_segment_of_whole_numbers_stays_a_number_for_check_and_every_engine(tmp_path):
    # The country matters, so that the trees split on it as a number too.
    labels = Y.assign(relevance=Y["relevance"].where(QID % 3 < 2, Y["fast_delivery"]))
    table, held_out, new = (
        x.assign(country=qid % 3) for x, qid in [(X, QID), (X_VAL, QID_VAL), (X_NEW, QID_NEW)]
    )
    small = SMALL | {"n_estimators": 8}
    live = LSRanker(**small).fit(table, labels["relevance"], qid=QID)
    assert live.feature_importances_[-1] > 0
    limits = {"relevance": {0: 0.01, "*": 0.15}}
    ranker = GuardrailRanker(primary="fast_delivery", max_drop=limits, **small)
    validation = VALIDATION | {"X_val": held_out}
    ranker.fit(table, labels, qid=QID, segment="country", reference_model=live, **validation)
    tight, loose, _ = skmlltr.check(ranker, new, Y_NEW, qid=QID_NEW, reference_model=live).limits
    assert loose.reached / loose.reference < 0.95 < 0.98 < tight.reached / tight.reference
    rows = new[:200].assign(country=np.resize([0, 1, 2, 7, np.nan], 200))
    for format in FORMATS:
        assert_served_as_predicted(ranker, rows, format, tmp_path / "model")


def test_check_judges_the_stored_goal_by_segment(by_country, production, tmp_path):
    by_country.save(tmp_path / "model")
    log = {"X": X_NEW, "qid": QID_NEW, "reference_model": production}
    certificate = skmlltr.check(tmp_path / "model", y=Y_NEW, **log)
    assert certificate.goal == by_country.certificate_.goal
    assert "broken" not in {limit.status for limit in certificate.limits}
    # In one country, slow items have become the relevant ones.
    drifted = Y_NEW["relevance"].where(X_NEW["country"] != "UK", 1 - Y_NEW["fast_delivery"])
    certificate = skmlltr.check(by_country, y=Y_NEW.assign(relevance=drifted), **log)
    assert [x.segment for x in certificate.limits if x.status == "broken"] == ["UK"]
    assert certificate.verdict == "keep"
    (stated,) = skmlltr.check(by_country, y=Y_NEW, **log, min_ndcg={"relevance": 0.5}).limits
    assert (stated.segment, stated.status) == (None, "holds")
    with pytest.raises(ValueError, match="there is no reference"):
        skmlltr.check(by_country, X_NEW, Y_NEW, qid=QID_NEW)


def test_check_takes_a_stock_model_and_a_guardrail_without_a_reference(production, tmp_path):
    production.booster_.save_model(tmp_path / "live.txt")
    table = X_NEW.drop(columns="country")
    certificate = skmlltr.check(
        tmp_path / "live.txt", table, Y_NEW, qid=QID_NEW, min_ndcg=[0.95, None]
    )
    (limit,) = certificate.limits
    true = ranking_score(Y_NEW["relevance"], production.predict(table), qid=QID_NEW)
    assert (limit.status, limit.reached) == ("broken", pytest.approx(true))
    with pytest.raises(ValueError, match="no stored goal"):
        skmlltr.check(production, table, Y_NEW, qid=QID_NEW)
    ranker = GuardrailRanker(primary="fast_delivery", max_drop=[0.1, None], **SMALL)
    ranker.fit(X.drop(columns="country"), Y, qid=QID)
    assert skmlltr.check(ranker, table, Y_NEW, qid=QID_NEW).verdict == "ship"


def test_the_certificate_describes_the_page_that_is_served(production):
    # The relevant items share a few sellers, so the cap changes most pages.
    tables = [
        x.assign(seller=x["title_match"].round(1)).drop(columns="country") for x in (X, X_VAL)
    ]
    goal = {"primary": "fast_delivery", "max_drop": {"relevance": 0.03}, "page_cap": {"seller": 1}}
    guardrail = GuardrailRanker(**goal, **SMALL).fit(
        tables[0], Y, qid=QID, reference_model=production, **VALIDATION | {"X_val": tables[1]}
    )
    front = FrontRanker(**SMALL).fit(tables[0].drop(columns="seller"), Y, qid=QID)
    selected = front.select(tables[1], Y_VAL, qid=QID_VAL, reference_model=production, **goal)
    capped = skmlltr.estimators.LSRanker(page_cap={"seller": 1})._adopt(production._fitted())

    def served(model):
        return ranking_score(Y_VAL["relevance"], -model.rank(tables[1], qid=QID_VAL), qid=QID_VAL)

    assert served(capped) < served(production.set_params(page_cap={"seller": 99})) - 0.03
    production.set_params(page_cap=None)
    for model in (guardrail, selected):
        (limit,) = model.certificate_.limits
        assert limit.reference == pytest.approx(served(capped), abs=1e-3)
        assert limit.reached == pytest.approx(served(model), abs=1e-3)


def test_production_is_never_measured_under_a_looser_cap_than_its_own():
    table = X.assign(seller=np.arange(len(X)) % 7).drop(columns="country")
    small = SMALL | {"n_estimators": 4}
    live = LSRanker(page_cap={"seller": 2}, **small).fit(table, Y["relevance"], qid=QID)
    ranker = GuardrailRanker(primary="fast_delivery", max_drop={"relevance": 0.1}, **small)
    for looser in (None, {"seller": 3}):
        with pytest.raises(ValueError, match="serves pages with at most 2 of one 'seller'"):
            ranker.set_params(page_cap=looser).fit(table, Y, qid=QID, reference_model=live)
    ranker.set_params(page_cap={"seller": 2}).fit(table, Y, qid=QID, reference_model=live)
    assert ranker.feasible_


def test_a_fifth_more_small_sellers_is_reached_within_the_other_limit():
    def market(n_queries, seed):
        X, log, truth = make_shop_log(n_queries, random_state=seed)
        return X, truth[["relevance", "revenue"]].assign(small=X["small_seller"]), log["qid"]

    (X, y, qid), (X_new, y_new, qid_new) = market(900, 0), market(1500, 1)
    old = market(500, 2)
    live = LSRanker(**SMALL).fit(old[0], old[1]["relevance"], qid=old[2])
    measure = {"small": "mean@10"}
    ranker = GuardrailRanker(
        primary="revenue", max_drop={"relevance": 0.03}, min_gain={"small": 0.2}, measure=measure,
        **SMALL | {"n_estimators": 60},
    ).fit(X, y, qid=qid, reference_model=live)  # fmt: skip
    before, after = (
        ranking_score(y_new, model.predict(X_new), qid=qid_new, measure=measure)
        for model in (live, ranker)
    )
    assert ranker.feasible_
    assert (after / before > [0.97, 1.05, 1.2]).all()


def test_check_does_not_turn_a_capped_label_round():
    front = FrontRanker(measure={"fast_delivery": "mean@10"}, **SMALL | {"n_estimators": 5})
    front.fit(X.drop(columns="country"), Y, qid=QID)
    table = X_VAL.drop(columns="country")
    log = {"X": table, "y": Y_VAL, "qid": QID_VAL, "reference_scores": table["title_match"]}
    chosen = front.select(**log, primary="fast_delivery", at_most={"fast_delivery": 0.9})
    gain = skmlltr.check(chosen, **log).gain
    assert gain.amount == pytest.approx(chosen.certificate_.gain.amount)
    assert gain.amount > 0
