"""Users, segments, page caps, references and `check` give the certificate of one process."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

import skmlltr
from skmlltr import FrontRanker, GuardrailRanker, LSRanker
from skmlltr._data.ranking_data import RankingData
from skmlltr.distributed import check, evaluate, fit, select
from skmlltr.distributed._reader import bucket_numbers
from skmlltr.metrics import ranking_score
from tests.distributed.fits import LABELS
from tests.distributed.same import EXACT, FEATURES, GUARDED, assert_same, lazy, local, shared
from tests.distributed.threads import Lost, Threads

pytestmark = [
    pytest.mark.usefixtures("threads"),
    pytest.mark.filterwarnings("ignore::skmlltr._support.errors.VerdictWarning"),
]
BY_COUNTRY = {"primary": "revenue", "max_drop": {"relevance": {"DE": 0.03, "*": 0.3}}}
COLUMNS = [*FEATURES, "country", "seller"]
CAPPED = EXACT | {"page_cap": {"seller": 2}}
ROLES = {"user_column": "buyer", "segment_column": "country"}


@pytest.fixture(scope="module")
def market(log):
    """Training and held-out queries. Some of the latter are copies of others."""
    rng = np.random.default_rng(0)
    log = log[["qid", *LABELS, *FEATURES]].assign(
        buyer=(log["qid"] // 2).map("buyer {}".format),
        country=np.where(log["qid"] % 4 < 2, "DE", "FR"),
        seller=rng.choice(list("abcdef"), len(log)),
    )
    copies = log[log["qid"].between(90, 109)]
    log = pd.concat([log, copies.assign(qid=copies["qid"] + 1000)], ignore_index=True)
    return log[log["qid"] < 100], log[log["qid"] >= 100]


def arrays(table, suffix=""):
    found = {"X": table[COLUMNS], "y": table[LABELS], "qid": table["qid"], "user": table["buyer"]}
    return {name + suffix: values for name, values in found.items()}


def leaves(content):
    if isinstance(content, dict):
        content = list(content.values())
    return [x for part in content for x in leaves(part)] if isinstance(content, list) else [content]


def assert_same_certificate(there, here):
    for found, expected in zip(leaves(there.to_dict()), leaves(here.to_dict()), strict=True):
        is_number = isinstance(expected, float)
        assert found == (pytest.approx(expected, rel=1e-4) if is_number else expected)


@pytest.fixture(scope="module")
def guarded(market):
    train, held_out = market
    ranker = GuardrailRanker(**BY_COUNTRY, **CAPPED)
    return ranker.fit(**arrays(train), **arrays(held_out, "_val"), segment="country")


def test_a_guardrail_by_segment_and_under_a_cap_resumes_to_that_of_one_process(
    market, guarded, tmp_path
):
    train, held_out = market
    options = {"labels": LABELS, "validation": lazy(held_out), "checkpoint": tmp_path / "kept"}
    with pytest.raises(Lost):
        fit(clone(guarded), lazy(train), client=Threads(2, lost_after=20), **options, **ROLES)
    there = fit(clone(guarded), lazy(train), client=Threads(3), **options, **ROLES)
    assert list(there.feature_names_in_) == [*FEATURES, "country"]
    assert (there.certificate_.n_queries, there.certificate_.n_users) == (220, 105)
    assert_same_certificate(there.certificate_, guarded.certificate_)
    X = held_out[COLUMNS]
    assert_allclose(there.predict(X), guarded.predict(X), atol=1e-4)
    in_germany, in_france = (there.predict(X.assign(country=x)) for x in ("DE", "FR"))
    assert np.corrcoef(in_germany, in_france)[0, 1] < 0.98


def test_a_random_hold_out_keeps_users_whole_across_workers(market, monkeypatch):
    sides, split = [], RankingData.split
    monkeypatch.setattr(RankingData, "split", lambda *x: sides.append(y := split(*x)) or y)
    shared(LSRanker(early_stopping_rounds=2, **EXACT), market[1], user_column="buyer")
    trained, held_out = (
        {user for side in shards for user in side.users[side.counted_queries]}
        for shards in zip(*sides, strict=True)
    )
    assert len(sides) == 3
    assert trained.isdisjoint(held_out)
    assert len(held_out) == pytest.approx(0.2 * 105, abs=4)


def test_a_worker_with_no_positive_amount_and_no_held_out_query(log):
    is_idle = bucket_numbers(log["qid"], 3) == 0
    log = log.assign(
        revenue=np.where(is_idle | (log["relevance"] < 2), 0, 1 + log["price"] * log["older"]),
        day=np.where(is_idle, 0, log["qid"]),
    )
    assert (log["revenue"] > 0).sum() > 400  # enough for a model of the amounts
    ranker = GuardrailRanker(**GUARDED, **EXACT | {"n_estimators": 4})
    there, here = shared(ranker, log, time_column="day"), local(ranker, log, time=log["day"])
    assert there.certificate_.gain.change == pytest.approx(here.certificate_.gain.change)
    assert_same(there, here, log)


@pytest.mark.parametrize("first", ["fewer features", "linear"])
def test_any_model_is_a_reference(log, first, tmp_path):
    stock = lightgbm.LGBMRegressor(n_estimators=4, num_leaves=4, n_jobs=1, verbose=-1)
    models = {
        "fewer features": stock.fit(log[FEATURES[2::-1]], log["relevance"]),
        "linear": LinearRegression().fit(log[FEATURES[:2]], log["relevance"]),
    }
    models = {first: models[first]} | models
    ranker = GuardrailRanker(**GUARDED, **EXACT | {"n_estimators": 3})
    here = local(ranker, log, reference_model=models)
    there = shared(ranker, log, Threads(2), reference_model=models)
    assert [limit.reference_name for limit in there.certificate_.limits] == list(models)
    assert there.booster_.num_trees() - there.n_iter_ == 4 * (first == "fewer features")
    assert_same_certificate(there.certificate_, here.certificate_)

    options = {"checkpoint": tmp_path / "kept", "reference_model": models}
    with pytest.raises(Lost):
        shared(ranker, log, Threads(lost_after=2), **options)
    models["linear"].fit(log[FEATURES[:2]], log["revenue"])
    with pytest.raises(ValueError, match="of another fit"):
        shared(ranker, log, **options)


def test_select_by_segment_under_a_cap(market):
    train, held_out = market
    front = FrontRanker(**CAPPED).fit(**arrays(train), segment="country")
    # It beats a random order on both labels, so no worker has to imitate it.
    both = train["relevance"] + np.log1p(train["price"]) / 2
    live = LinearRegression().fit(train[["title_match", "price"]], both)
    options = {"primary": "revenue", "max_drop": {"relevance": {"DE": 0.1, "*": 0.3}}}
    options |= {"page_cap": {"seller": 1}, "reference_model": live}
    here = front.select(**arrays(held_out), segment="country", **options)
    there = select(front, lazy(held_out), client=Threads(3), **ROLES, **options)
    assert_same_certificate(there.certificate_, here.certificate_)
    assert_allclose(there.predict(train[COLUMNS]), here.predict(train[COLUMNS]))
    assert (there.page_cap, front.page_cap) == ({"seller": 1}, {"seller": 2})


def test_workers_allow_for_a_reference_that_knows_the_held_out_labels(market):
    train, held_out = market
    held_out = held_out.assign(old=held_out["title_match"] - held_out["revenue"])
    ranker = GuardrailRanker(primary="revenue", max_drop={"relevance": 0.9}, **EXACT)
    other = {"client": Threads(3), "reference_column": "old"}
    model = LSRanker(**EXACT).fit(train[FEATURES], train[LABELS], qid=train["qid"])
    goal = {"primary": "revenue", "max_drop": ranker.max_drop}
    checked = check(model, lazy(held_out), **other, **goal)
    data = lazy(held_out[["qid", "old", *LABELS, *FEATURES]])
    fitted = fit(ranker, data, labels=LABELS, init_model=model, **other).certificate_
    for certificate in (checked, fitted):
        assert certificate.gain.change > 1
        assert "revenue may look better than it is" in str(certificate)


@pytest.mark.parametrize(
    ("goal", "labels"),
    [({}, LABELS), ({"primary": "relevance", "min_ndcg": {"relevance": 0.99}}, ["relevance"])],
)
def test_check_judges_a_stored_or_a_stated_goal(market, guarded, goal, labels, tmp_path):
    guarded.save(tmp_path / "model")
    new = market[1].assign(price=market[1]["price"] + 0.25)
    here = skmlltr.check(guarded, **arrays(new) | {"y": new[labels]}, **goal)
    data = lazy(new.drop(columns=set(LABELS) - set(labels)))
    there = check(tmp_path / "model", data, user_column="buyer", client=Threads(3), **goal)
    assert_same_certificate(there, here)
    assert [limit.segment for limit in there.limits] == ([None] if goal else ["DE", "FR"])
    assert (there.limits[0].status == "broken") == bool(goal)


def test_check_refuses_the_queries_of_the_fit(market, guarded):
    with pytest.raises(ValueError, match="was fitted on 100% of these queries"):
        check(guarded, lazy(market[0]), user_column="buyer", client=Threads(3))


def test_evaluate_measures_the_capped_page(market, guarded):
    held_out = market[1]
    places = guarded.rank(held_out[COLUMNS], qid=held_out["qid"])
    expected = ranking_score(held_out[LABELS], -places, qid=held_out["qid"])
    found = evaluate(guarded, lazy(held_out), client=Threads(3))
    assert_allclose(list(found.values()), expected, rtol=5e-3)  # `rank` breaks ties
    uncapped = ranking_score(held_out[LABELS], guarded.predict(held_out[COLUMNS]), qid=held_out.qid)
    assert found["relevance"] < 0.99 * uncapped[0]


@pytest.mark.parametrize(
    ("options", "page_cap", "message"),
    [
        ({"user_column": "buyers"}, None, "user_column names 'buyers'.*Did you mean 'buyer'"),
        ({"segment_column": "seller"}, None, "partition 0: segment varies within a query"),
        ({}, {"shop": 1}, "page_cap names 'shop', which is not a column"),
    ],
)
def test_bad_columns_are_named(market, options, page_cap, message):
    with pytest.raises(ValueError, match=message):
        shared(LSRanker(page_cap=page_cap), market[0], **options)
