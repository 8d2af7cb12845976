"""Ways to a false certificate, each beside the honest case that must still pass."""

import io
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import skmlltr
from skmlltr import FrontRanker, GuardrailRanker, LSRanker
from skmlltr._certify.goal import Goal
from skmlltr.datasets import make_shop_search
from skmlltr.estimators._for_commands import candidates_of
from skmlltr.metrics import ranking_score
from skmlltr.model_selection import ParetoSweep
from tests.estimators.samples import IGNORE_MISSED_TARGETS

pytestmark = pytest.mark.filterwarnings(IGNORE_MISSED_TARGETS)

SMALL = {"n_estimators": 30, "random_state": 0, "n_jobs": 1}
TINY = SMALL | {"n_estimators": 2}
LABELS = ["relevance", "revenue"]
X, Y, QID = make_shop_search(300, random_state=0)
X_NEW, Y_NEW, QID_NEW = make_shop_search(1500, random_state=99)


def true_relevance(model):
    return ranking_score(Y_NEW["relevance"], model.predict(X_NEW), qid=QID_NEW)


def lambdarank(X, y, qid, **settings):
    model = lightgbm.LGBMRanker(verbose=-1, n_jobs=1, **settings)
    return model.fit(X, y["relevance"].astype(int), group=np.bincount(qid))


@pytest.fixture(scope="module")
def front():
    return FrontRanker(**SMALL, num_leaves=15).fit(X, Y[LABELS], qid=QID)


def test_copies_of_a_query_stay_on_one_side_and_count_once():
    once = QID < 120
    rows = np.random.default_rng(0).permutation(5 * once.sum())
    copies = [pd.concat([table[once]] * 5).iloc[rows] for table in (X, Y)]
    qid = np.concatenate([QID[once] + 120 * copy for copy in range(5)])[rows]
    ranker = GuardrailRanker(
        primary="purchase", min_ndcg={"relevance": 0.7}, validation_fraction=0.25, **SMALL
    )
    single = ranker.fit(X[once], Y[once], qid=QID[once]).certificate_
    repeated = ranker.fit(*copies, qid=qid).certificate_
    margins = [np.ptp(own.limits[0].interval) for own in (single, repeated)]
    assert (single.n_queries, repeated.n_queries) == (30, 150)
    assert margins[1] > 0.7 * margins[0]
    assert repeated.feasible
    assert true_relevance(ranker) > 0.7


def test_repeated_queries_keep_their_weight_in_the_mean(front):
    chosen = [*range(100), *[7] * 50]
    parts = [np.flatnonzero(query == QID_NEW) for query in chosen]
    rows, qid = np.concatenate(parts), np.repeat(range(150), list(map(len, parts)))
    log = X_NEW.iloc[rows], Y_NEW[LABELS].iloc[rows]
    model = front.at([1, 0])
    (limit,) = skmlltr.check(model, *log, qid=qid, min_ndcg={"relevance": 0.5}).limits
    mean = ranking_score(log[1]["relevance"], model.predict(log[0]), qid=qid)
    assert limit.reached == pytest.approx(mean)
    assert "too few independent" in limit.advice  # one of them is a third of the traffic


def test_a_floor_is_not_flattered_by_a_production_that_saw_the_held_out_queries():
    guilty = lambdarank(X, Y, QID)
    assert ranking_score(Y["relevance"], guilty.predict(X), qid=QID) > true_relevance(guilty) + 0.04
    for floor, feasible in [(0.9, False), (0.83, True)]:
        ranker = GuardrailRanker(primary="revenue", at_least={"relevance": floor}, **SMALL)
        ranker.fit(X, Y, qid=QID, reference_model=guilty)
        assert ranker.feasible_ == feasible
        assert (true_relevance(ranker) > floor) == feasible


def test_a_floor_that_only_an_innocent_production_reaches_is_certified():
    innocent = lambdarank(*make_shop_search(1500, random_state=5), num_leaves=7, n_estimators=60)
    unlearnable = Y.assign(relevance=Y["relevance"].sample(frac=1, random_state=0).to_numpy())
    ranker = GuardrailRanker(primary="revenue", at_least={"relevance": 0.87}, **SMALL)
    validation = {"X_val": X_NEW, "y_val": Y_NEW, "qid_val": QID_NEW}
    ranker.fit(X, unlearnable, qid=QID, reference_model=innocent, **validation)
    assert ranker.certificate_.verdict == "ship"


def test_a_limit_against_an_older_model_is_not_flattered_either():
    references = {"live": lambdarank(X, Y, QID), "first": lambdarank(X_NEW, Y_NEW, QID_NEW)}
    X_last, y_last, qid_last = make_shop_search(1000, random_state=7)
    ranker = GuardrailRanker(primary="revenue", max_drop={"relevance": 0.08}, **SMALL)
    ranker.fit(X, Y, qid=QID, reference_model=references)
    first, new = (
        ranking_score(y_last["relevance"], model.predict(X_last), qid=qid_last)
        for model in (references["first"], ranker)
    )
    assert ranker.feasible_
    assert new > 0.92 * first


def nearly_the_log(change):
    X_near = pd.read_csv(io.StringIO(X.to_csv(index=False, float_format="%.6g")))
    if change == "rounded":
        return X_near, Y[LABELS], QID
    if change == "a row fewer":
        kept = pd.Series(QID).duplicated().to_numpy()
        return X[kept], Y[LABELS][kept], QID[kept]
    more = pd.concat([X, X_NEW[:300]]), pd.concat([Y, Y_NEW[:300]])[LABELS]
    return *more, np.append(QID, range(300))


@pytest.mark.parametrize("change", ["rounded", "a row fewer", "a row more"])
def test_the_fitted_queries_are_known_after_a_small_change(front, change, monkeypatch):
    X_near, y_near, qid_near = nearly_the_log(change)
    goal = {"primary": "revenue", "min_ndcg": {"relevance": 0.5}}
    with pytest.raises(ValueError, match=r"was fitted on (9\d|100)% of these queries"):
        front.select(X_near, y_near, qid=qid_near, **goal)

    half = qid_near < 150
    given = {"X_val": X_near[half], "y_val": y_near[half], "qid_val": qid_near[half]}
    # A model that has seen a query's labels ranks it far better than any new one.
    by_heart = SMALL | {"learning_rate": 0.5, "num_leaves": 200, "min_child_samples": 2}
    sweep = ParetoSweep(LSRanker(**by_heart), trade_offs=1).fit(X, Y[LABELS], qid=QID, **given)
    chosen = sweep.select(**goal | {"primary": "relevance"})
    assert chosen.certificate_.limits[0].reached < true_relevance(chosen) + 0.04

    trained_on = []
    train = GuardrailRanker._train

    def watched(ranker, job):
        trained_on.append(len(job.data.queries))
        return train(ranker, job)

    monkeypatch.setattr(GuardrailRanker, "_train", watched)
    GuardrailRanker(**goal, **TINY).fit(X, Y[LABELS], qid=QID, **given)
    assert 150 <= trained_on[0] < 165


def test_new_queries_on_the_same_items_are_not_taken_for_fitted_ones():
    rng = np.random.default_rng(0)
    items = rng.integers(3000, size=(2, 4000))
    qid = np.arange(4000) // 20
    old, new = ({"X": X.iloc[own], "y": Y[LABELS].iloc[own], "qid": qid} for own in items)
    model = LSRanker(**TINY).fit(**old)
    assert skmlltr.check(model, **new, min_ndcg={"relevance": 0.1}).n_queries == 200
    with pytest.raises(ValueError, match="was fitted on 100%"):
        skmlltr.check(model, **old, min_ndcg={"relevance": 0.1})


def with_bounces(X, y, qid, seed):
    """Clicks owe nothing to the features, and nor do bounces. So no ranking has fewer."""
    rng = np.random.default_rng(seed)
    click = rng.random(len(qid)) < 0.3
    labels = y[["relevance"]].assign(bounce=1 * (click & (rng.random(len(qid)) < 0.8)))
    return labels, lambdarank(X, {"relevance": y["relevance"] + 4 * click}, qid, num_leaves=63)


@pytest.mark.parametrize("judge", ["scores", "model", "second", "front", "sweep", "check"])
def test_a_production_that_learnt_the_clicks_by_heart_makes_no_gain_in_bounces(judge):
    X, y, qid = make_shop_search(600, random_state=3)
    labels, guilty = with_bounces(X, y, qid, seed=0)
    log = {"X": X, "y": labels, "qid": qid}
    goal = {"primary": "bounce", "max_drop": {"relevance": 0.3}}
    settings = SMALL | {"minimize": ["bounce"], "n_estimators": 10}
    other = {"X": X_NEW, "y": with_bounces(X_NEW, Y_NEW, QID_NEW, seed=1)[0], "qid": QID_NEW}
    scores = {"reference_scores": guilty.predict(X)}
    if judge == "front":
        model = FrontRanker(**settings).fit(**other).select(**log, **scores, **goal)
    elif judge == "sweep":
        sweep = ParetoSweep(LSRanker(**settings), trade_offs=2, cv=2)
        model = sweep.fit(**log, **scores).select(**goal)
    elif judge == "check":
        model = LSRanker(**settings).fit(**other)
    else:
        given = scores if judge == "scores" else {"reference_model": guilty}
        if judge == "second":
            given["init_model"] = LSRanker(**settings).fit(**other)
        model = GuardrailRanker(**settings, **goal, validation_fraction=0.5).fit(**log, **given)
    certificate = getattr(model, "certificate_", None) or skmlltr.check(
        model, **log, **scores, **goal
    )
    assert certificate.feasible
    assert certificate.gain.change > 0.1  # as it seems on these queries
    assert certificate.gain.interval[0] < 0
    assert certificate.verdict == "unclear"
    assert "bounce may look better than it is" in str(certificate)


def test_the_allowance_for_bounces_leaves_the_limit_on_relevance_alone():
    X, y, qid = make_shop_search(600, random_state=3)
    labels, guilty = with_bounces(X, y, qid, seed=0)
    goal = {"primary": "bounce", "max_drop": {"relevance": 0.3}, "minimize": ["bounce"]}
    ranker = GuardrailRanker(**TINY, **goal).fit(X, labels, qid=qid, reference_model=guilty)
    relevance, bounce = candidates_of(ranker).evaluation.rankings[0].flattery[0, :2]
    assert bounce > 0
    assert relevance == 0  # though an imitation, which has not learnt the clicks, is better


@pytest.mark.parametrize("label", ["bounce", "stayed"])
def test_such_a_production_is_allowed_for_even_if_it_beats_a_random_order(label):
    def log(n_queries, seed):
        """Good rows are clicked more, and bounce less."""
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(20 * n_queries, 8))
        click = rng.random(len(X)) < expit(0.6 * X[:, 0] - 0.8)
        bounce = click & (rng.random(len(X)) < expit(X[:, 1] - 2 * X[:, 0]))
        grade = np.clip(np.round(1.5 + X[:, 0] + rng.normal(0, 0.5, len(X))), 0, 4)
        y = pd.DataFrame({label: 1 * (bounce if label == "bounce" else ~bounce)})
        return X, y, np.arange(len(X)) // 20, grade + 2 * click

    def level(scores, y, qid):
        return ranking_score(y, scores, qid=qid, measure="mean")

    X, y, qid, target = log(1000, seed=0)
    X_new, y_new, qid_new, _ = log(3000, seed=1)
    guilty = lightgbm.LGBMRanker(num_leaves=63, label_gain=list(range(7)), verbose=-1, n_jobs=1)
    old = guilty.fit(X, target, group=np.bincount(qid)).booster_.predict
    settings = TINY | {"measure": "mean", "minimize": ["bounce"] if label == "bounce" else None}
    model = LSRanker(**settings).fit(X_new, y_new, qid=qid_new)
    goal = {"max_drop": {label: 0.02}, "reference_scores": old(X)}
    [limit] = skmlltr.check(model, X, y, qid=qid, **goal).limits
    sign = -1 if label == "bounce" else 1
    assert sign * limit.reference > sign * level(np.zeros(len(X)), y, qid)
    true_change = level(model.predict(X_new), y_new, qid_new) - level(old(X_new), y_new, qid_new)
    assert limit.interval[0] < limit.reference + true_change < limit.interval[1]


def test_a_true_gain_in_bounces_over_an_innocent_production_is_certified():
    def bounces(y, seed):
        return 1 * (np.random.default_rng(seed).random(len(y)) < 0.05 + 0.1 * y["relevance"])

    goal = {"primary": "bounce", "max_drop": {"relevance": 0.15}, "minimize": ["bounce"]}
    labels = Y_NEW[["relevance"]].assign(bounce=bounces(Y_NEW, seed=0))
    ranker = GuardrailRanker(**goal, **SMALL)
    ranker.fit(X_NEW, labels, qid=QID_NEW, reference_model=lambdarank(X, Y, QID))
    assert ranker.certificate_.verdict == "ship"


def test_the_queries_that_were_fitted_are_refused_or_left_out(front, tmp_path):
    front.save(tmp_path / "front")
    front, goal = skmlltr.load(tmp_path / "front"), {"primary": "revenue", "min_ndcg": [0.8, None]}
    with pytest.raises(ValueError, match="was fitted on 100% of these queries"):
        front.select(X[::-1], Y[LABELS][::-1], qid=QID[::-1] + 7, **goal)
    log = pd.concat([X, X_NEW]), pd.concat([Y, Y_NEW])[LABELS]
    chosen = front.select(*log, qid=np.append(QID, QID_NEW + 300), **goal)
    assert (chosen.certificate_.verdict, chosen.certificate_.n_queries) == ("ship", 1500)
    assert "300 queries that the model was fitted on were left out" in str(chosen.certificate_)
    with pytest.raises(ValueError, match="was fitted on"):
        skmlltr.check(chosen, X, Y, qid=QID)


@pytest.mark.parametrize("kind", [FrontRanker, LSRanker])
def test_any_ranker_knows_its_queries_though_some_of_their_rows_did_not_count(kind):
    weights = 1.0 * (np.arange(len(X)) % 5 > 0)
    ranker = kind(**SMALL | {"n_estimators": 3}).fit(X, Y[LABELS], qid=QID, sample_weight=weights)
    floor = {"min_ndcg": {"relevance": 0.5}}
    with pytest.raises(ValueError, match="fitted on 100%"):
        skmlltr.check(ranker, X, Y, qid=QID, **floor)
    assert skmlltr.check(ranker, X_NEW, Y_NEW, qid=QID_NEW, **floor).feasible


def test_a_model_inherits_the_queries_of_the_one_that_it_builds_on(front):
    later = make_shop_search(200, random_state=3)
    ranker = GuardrailRanker(primary="revenue", max_drop={"relevance": 0.05}, **SMALL)
    ranker.fit(later[0], later[1], qid=later[2], reference_model=front.at([1, 0]))
    with pytest.raises(ValueError, match="was fitted on"):
        skmlltr.check(ranker, X, Y, qid=QID, min_ndcg={"relevance": 0.9})


@pytest.mark.parametrize(("n_rows", "status"), [(3, "unclear"), (3000, "holds")])
def test_a_rare_label_needs_queries_that_have_it(front, n_rows, status):
    model = front.at([1, 0])
    scores = model.predict(X_NEW)
    rare = np.zeros(len(scores))
    rare[np.random.default_rng(0).choice(len(scores), n_rows, replace=False)] = 7.3
    certificate = skmlltr.check(
        model, X_NEW, Y_NEW.assign(rare=rare), qid=QID_NEW, reference_scores=scores,
        max_drop={"rare": 0.05}, measure={"rare": "value"},
    )  # fmt: skip
    assert certificate.limits[0].status == status


def with_days(table, y):
    return y[["revenue"]].assign(days=np.clip(np.round(table["distance_km"] / 100), 1, 14))


@pytest.mark.filterwarnings("ignore:The feature .distance_km. gives")
def test_a_cap_is_on_the_mean_everywhere():
    cap = {"primary": "revenue", "at_most": {"days": 2}}
    held_out = {"X": X_NEW, "y": with_days(X_NEW, Y_NEW), "qid": QID_NEW}
    raising = FrontRanker(**SMALL, known_features=["distance_km"]).fit(X, with_days(X, Y), qid=QID)
    with pytest.raises(ValueError, match="Fit them again with 'days' in minimize"):
        raising.select(**held_out, **cap)
    assert skmlltr.check(raising.at([1, 0]), **held_out, **cap).limits[0].status == "broken"
    lowering = FrontRanker(**SMALL, minimize="days").fit(X, with_days(X, Y), qid=QID)
    guardrail = GuardrailRanker(**SMALL, **cap).fit(X, with_days(X, Y), qid=QID)
    for model in (lowering.select(**held_out, **cap), guardrail):
        days = ranking_score(
            held_out["y"]["days"], model.predict(X_NEW), qid=QID_NEW, measure="mean"
        )
        assert model.constraints_["days"]["measure"] == "mean@10"
        assert days < 2


def test_a_floor_on_a_label_of_0_and_1_needs_its_measure():
    ranker = GuardrailRanker(primary="revenue", at_least={"fast_delivery": 0.45}, **SMALL)
    with pytest.raises(ValueError, match=r"ambiguous.*'mean'.*min_ndcg"):
        ranker.fit(X, Y, qid=QID)
    scores = ranker.set_params(measure={"fast_delivery": "mean"}).fit(X, Y, qid=QID).predict(X_NEW)
    assert ranker.feasible_
    assert ranking_score(Y_NEW["fast_delivery"], scores, qid=QID_NEW, measure="mean") > 0.45


@pytest.mark.parametrize("returning_users", [False, True])
def test_a_coin_flip_is_seldom_shipped_and_a_real_gain_mostly(front, returning_users):
    """A quick version of benchmarks/coverage.py."""
    verdicts = {"coin": [], "revenue": []}
    for seed in range(8):
        table, y, qid = make_shop_search(300, random_state=1000 + seed)
        coin = 7.3 * (np.random.default_rng(seed).random(len(y)) < 0.2)
        for name, revenue in (("coin", coin), ("revenue", y["revenue"])):
            chosen = front.select(
                table, y[LABELS].assign(revenue=revenue), qid=qid, primary="revenue",
                max_drop={"relevance": 0.06}, user=qid // 3 if returning_users else None,
            )  # fmt: skip
            verdicts[name].append(chosen.certificate_.verdict)
    assert verdicts["coin"].count("ship") <= 1
    assert verdicts["revenue"].count("ship") >= 5


def test_users_that_a_model_was_made_with_are_needed_to_judge_it(front):
    log = {"X": X_NEW[:4000], "y": Y_NEW[LABELS][:4000], "qid": QID_NEW[:4000]}
    users = log["qid"] // 2
    goal = {"primary": "revenue", "min_ndcg": {"relevance": 0.5}}
    chosen = front.select(**log, user=users, **goal)
    with pytest.raises(ValueError, match="made with user, so give that here too"):
        skmlltr.check(chosen, **log)
    assert skmlltr.check(chosen, **log, user=users).n_users == users.max() + 1
    by_user = FrontRanker(**TINY).fit(X, Y[LABELS], qid=QID, user=QID // 2)
    with pytest.raises(ValueError, match="made with user"):
        by_user.select(**log, **goal)


LEAKS = {
    "the label itself": lambda y: y["revenue"],
    "filled only afterwards": lambda y: np.log(y["revenue"].where(y["purchase"] > 0)) - 9,
    "an earlier step": lambda y: y["purchase"] + (np.arange(len(y)) % 5 == 0) > 0,
}


@pytest.mark.parametrize("leak", LEAKS.values(), ids=LEAKS)
def test_no_certificate_is_given_with_a_feature_that_gives_a_label_away(leak):
    log = {"X": X.assign(revenue=leak(Y)), "y": Y[LABELS], "qid": QID}
    later = {"X": X_NEW.assign(revenue=leak(Y_NEW)), "y": Y_NEW[LABELS], "qid": QID_NEW}
    goal = {"primary": "revenue", "min_ndcg": {"relevance": 0.3}}
    message = "'revenue' gives the label 'revenue' away"
    with pytest.warns(UserWarning, match=message):
        front = FrontRanker(**TINY).fit(**log)
    for attempt in (
        lambda: GuardrailRanker(**goal, **TINY).fit(**log),
        lambda: skmlltr.ParetoSweep(LSRanker(**TINY)).fit(**log),
        lambda: front.select(**later, **goal),
        lambda: skmlltr.check(front.at([1, 1]), **later, **goal),
    ):
        with pytest.raises(ValueError, match=message):
            attempt()


def test_a_kind_of_page_on_which_nothing_is_measured_is_no_leak():
    """As in KuaiRand, where most of the few videos that were never played were on one tab."""
    rng = np.random.default_rng(0)
    tab = 1.0 * (rng.random(len(X)) > 0.15)
    seconds = tab * rng.exponential(20, len(X)) * (rng.random(len(X)) > 0.02)
    ranker = GuardrailRanker(min_ndcg={"relevance": 0.3}, primary="seconds", **TINY)
    ranker.fit(X.assign(tab=tab), Y[["relevance"]].assign(seconds=seconds), qid=QID)
    assert ranker.feasible_


def test_a_certified_model_is_tested_for_leaks_of_a_label_that_is_new_to_it():
    ranker = GuardrailRanker(min_ndcg={"relevance": 0.3}, **TINY)
    ranker.fit(X.assign(paid=Y["revenue"]), Y["relevance"], qid=QID)
    later = {"X": X_NEW.assign(paid=Y_NEW["revenue"]), "y": Y_NEW, "qid": QID_NEW}
    assert skmlltr.check(ranker, **later).feasible
    with pytest.raises(ValueError, match="'paid' gives the label 'revenue' away"):
        skmlltr.check(ranker, **later, primary="revenue")


@pytest.mark.parametrize("known", [{"measure": {"own": "mean"}}, {"known_features": ["own"]}])
def test_a_label_that_is_known_beforehand_can_be_a_feature(known):
    own = X["own_warehouse"]
    log = {"X": X.drop(columns=own.name).assign(own=own), "y": Y[LABELS].assign(own=own)}
    ranker = GuardrailRanker(primary="own", max_drop={"relevance": 0.1}, **SMALL)
    with pytest.raises(ValueError, match=r"known_features=\['own'\].*measure=\{'own': 'mean'\}"):
        ranker.fit(**log, qid=QID)
    assert ranker.set_params(**known).fit(**log, qid=QID).certificate_.verdict == "ship"


@pytest.mark.parametrize("change", [{"page_cap": None}, {"page_cap": {"seller": 1}}, {"k": 5}])
def test_a_certificate_ends_when_the_served_page_changes(change, tmp_path):
    table, later = (x.assign(seller=np.arange(len(x)) % 4) for x in (X, X_NEW[:4000]))
    goal = {"primary": "fast_delivery", "max_drop": {"relevance": 0.1}, "page_cap": {"seller": 3}}
    ranker = GuardrailRanker(**goal, **SMALL).fit(table, Y, qid=QID)
    assert ranker.set_params(page_cap={"seller": 3}, k=10, n_jobs=2).certificate_.verdict == "ship"
    ranker.set_params(**change).save(tmp_path / "model")
    changed = skmlltr.load(tmp_path / "model")
    assert (changed.certificate_.verdict, changed.feasible_) == ("keep", False)
    assert "no longer certified" in str(changed.certificate_)
    assert candidates_of(changed) is None
    later = later if changed.page_cap else later.drop(columns="seller")
    assert skmlltr.check(changed, later, Y_NEW[:4000], qid=QID_NEW[:4000]).limits


def test_one_query_or_user_is_not_called_several():
    counts = {"n_queries": 1, "ab_test_size": 1}
    alone = skmlltr.Certificate(verdict="unclear", goal=Goal("revenue"), **counts)
    assert "on 1 held-out query. An A/B test would need about 1 query a side" in str(alone)
    assert "from 1 user. An A/B test would need about 1 user a" in str(replace(alone, n_users=1))
