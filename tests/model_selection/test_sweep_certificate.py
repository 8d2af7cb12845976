"""What a sweep certifies, and what it must not."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GroupShuffleSplit, PredefinedSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skmlltr
from skmlltr import LSRanker, ParetoSweep, QueryKFold
from skmlltr._support.errors import InfeasibleError, VerdictWarning
from skmlltr.metrics import ranking_score
from skmlltr.model_selection._sweep.folds import SweepData
from tests.estimators.samples import quick, searches

pytestmark = pytest.mark.filterwarnings("ignore::skmlltr._support.errors.VerdictWarning")
X, y, qid = searches(240, size=12)
DROP = {"max_drop": {"relevance": 0.35}}


def small(estimator=None, **settings):
    estimator = quick(k=3, n_estimators=6, n_jobs=1) if estimator is None else estimator
    return ParetoSweep(estimator, **{"trade_offs": 3, "cv": 2, "n_jobs": 1} | settings)


@pytest.fixture(scope="module")
def sweep():
    return small().fit(X, y, qid=qid)


@pytest.fixture
def sides(monkeypatch):
    """Each fold's masks of training rows and of test rows."""
    found, fold = [], SweepData.fold

    def recording(self, estimator, split):
        if split is not None:
            found.append((split[0], split[1][self.checked.queries.codes]))
        return fold(self, estimator, split)

    monkeypatch.setattr(SweepData, "fold", recording)
    return found


def repeated(originals):
    """A log that asks these queries in turn, under new ids and with its rows shuffled."""
    rows = np.concatenate([np.flatnonzero(qid == original) for original in originals])
    ids = np.repeat(np.arange(len(originals)), 12)
    order = np.lexsort((np.random.default_rng(0).random(len(rows)), ids))
    return X.iloc[rows[order]].reset_index(drop=True), y.iloc[rows[order]], ids, qid[rows]


def test_select_returns_a_certified_copy(sweep, tmp_path):
    before = pickle.dumps(sweep)
    chosen = sweep.select("revenue", **DROP)
    assert (chosen.certificate_.verdict, chosen.feasible_) == ("ship", True)
    assert chosen.constraints_["relevance"]["n_queries"] == 240
    assert pickle.dumps(sweep) == before
    chosen.save(tmp_path / "model")
    assert skmlltr.load(tmp_path / "model").certificate_ == chosen.certificate_
    floor = {"min_ndcg": {"relevance": 0.1}}
    with pytest.raises(ValueError, match="fitted on 100% of these queries"):
        skmlltr.check(tmp_path / "model", X, y, qid=qid, **floor)
    X_new, y_new, qid_new = searches(40, seed=1)
    assert skmlltr.check(chosen, X_new, y_new, qid=qid_new, **floor).feasible


def test_a_missed_bar_warns_and_a_missed_limit_raises(sweep):
    with pytest.warns(VerdictWarning, match="no sign that revenue gains more than 900%"):
        sweep.select("revenue", **DROP, min_gain={"revenue": 9})
    with pytest.raises(InfeasibleError, match="nearest is candidate") as raised:
        sweep.select("revenue", min_gain={"relevance": 0.5})
    assert raised.value.certificate.limits[0].status == "broken"


def test_a_pipeline_shows_the_certificate_until_it_is_fitted_again():
    sweep = small(make_pipeline(StandardScaler(), quick(k=3)), trade_offs=1).fit(X, y, qid=qid)
    scores = sweep.predict_front(X)
    chosen = sweep.select("revenue", **DROP)
    assert chosen.certificate_ is chosen[-1].certificate_
    assert (chosen.feasible_, list(chosen.constraints_)) == (True, ["relevance"])
    chosen.fit(X + 5, y, lsranker__qid=qid)
    assert not hasattr(chosen, "certificate_")
    assert_array_equal(sweep.predict_front(X), scores)


def test_the_test_allows_for_candidates_that_are_off_the_front():
    grid = {"random_state": [0, 1, 2, 3, 4, 5], "preference": [[1, 1]]}
    sweep = small(quick(k=3, subsample=0.3), trade_offs="auto", param_grid=grid).fit(X, y, qid=qid)
    assert list(sweep.estimators_) == list(sweep.pareto_indices_)
    assert len(sweep._held_out.evaluation.candidates) == 18 > len(sweep.pareto_indices_)


class SlipsOnAllRows(LSRanker):
    """With all the data, a trade-off gives relevance up."""

    def _train(self, job):
        if len(job.data.queries) == 240 and len(self.preference) == 2:
            self.preference = [0, 1]
        return super()._train(job)


def test_a_refitted_model_that_differs_from_the_folds_is_not_certified_by_them():
    X_new, y_new, qid_new = searches(300, size=12, seed=1)
    for kind, is_shipped in ((LSRanker, True), (SlipsOnAllRows, False)):
        sweep = small(quick(kind, k=3, n_estimators=6), trade_offs=[[2, 1]]).fit(X, y, qid=qid)
        chosen = sweep.select("revenue", min_ndcg={"relevance": 0.55})
        assert sweep.cv_results_["mean_test_relevance"][0] > 0.65
        assert (chosen.certificate_.verdict == "ship") == is_shipped
        assert ranking_score(y_new["relevance"], chosen.predict(X_new), qid=qid_new, k=3) > 0.55


@pytest.mark.parametrize("cv", [3, QueryKFold(3), GroupShuffleSplit(2, random_state=0)])
def test_random_folds_keep_a_user_whole(cv, sides):
    user = np.array(list("abcdefghijklmnopqrstuvwx"))[qid % 24]
    sweep = small(cv=cv, trade_offs=1).fit(X, y, qid=qid, user=user)
    assert all(set(user[train]).isdisjoint(user[test]) for train, test in sides)
    tested = np.any([test for _, test in sides], axis=0)
    assert sweep.select("revenue").certificate_.n_users == len(set(user[tested]))


def test_a_routed_user_reaches_the_splitter():
    user = qid % 5
    options = {"cv": QueryKFold(5), "params": {"qid": qid, "user": user}, "return_indices": True}
    with sklearn.config_context(enable_metadata_routing=True):
        tests = cross_validate(quick(), X, y, **options)["indices"]["test"]
    assert [set(user[rows]) for rows in tests] == [{0}, {1}, {2}, {3}, {4}]
    with pytest.raises(ValueError, match="Cannot split 5 users into 6 folds"):
        next(QueryKFold(6).split(X, groups=qid, user=user))


@pytest.mark.parametrize("how", ["random", "piped", "users", "time", "own", "validation"])
def test_no_model_is_tested_on_a_copy_of_a_query_that_it_trained_on(how, sides):
    originals = np.random.default_rng(0).integers(80, size=120)
    log, labels, ids, original = repeated(originals)
    sweep, options = small(trade_offs=1), {"qid": ids}
    if how == "piped":  # the hour tells copies apart, but the ranker never sees it
        log = log.assign(title=np.where(log["price"] > 0, "dear shoe", "shoe"), hour=ids)
        steps = [(TfidfVectorizer(), "title"), ("passthrough", list(X))]
        sweep.estimator = make_pipeline(make_column_transformer(*steps), quick())
    if how == "own":
        sweep.cv = PredefinedSplit(ids % 2)
    options |= {"users": {"user": ids // 3}, "time": {"time": ids}}.get(how, {})
    if how == "validation":
        options = {
            "qid": ids[:720],
            "X_val": log[720:],
            "y_val": labels[720:],
            "qid_val": ids[720:],
        }
        log, labels = log[:720], labels[:720]
    sweep.fit(log, labels, **options)
    assert sides
    for train, test in sides:
        assert set(original[train]).isdisjoint(original[test])
        assert (train | test).all() == (how in ("random", "piped"))  # those lose no query


def test_copies_and_one_users_queries_add_no_evidence():
    def width(originals, user=None):
        log, labels, ids, _ = repeated(originals)
        options = {"X_val": log, "y_val": labels, "qid_val": ids}
        if user is not None:
            options["X_val"] = log + ids[:, np.newaxis] * 1e-6  # so that they are no copies
            options |= {"user": qid[1200:], "user_val": user[ids]}
        sweep = small(trade_offs=1).fit(X[1200:], y[1200:], qid=qid[1200:], **options)
        return np.ptp(sweep.select(0, min_ndcg={0: 0.1}).certificate_.limits[0].interval)

    once, four_times = np.arange(60), np.tile(np.arange(60), 4)
    assert width(four_times) == pytest.approx(width(once), rel=0.1)
    assert width(four_times, user=four_times) == pytest.approx(width(once), rel=0.1)
    assert width(four_times, user=np.arange(240)) < 0.7 * width(once)


def test_too_few_distinct_queries_certify_nothing():
    log, labels, ids, _ = repeated(np.arange(120) % 4)
    sweep = small(trade_offs=1, cv=5).fit(log, labels, qid=ids)
    with pytest.raises(InfeasibleError, match="too few independent queries"):
        sweep.select("revenue", min_ndcg={"relevance": 0.1})
    log, labels, ids, _ = repeated(np.arange(120) % 20)
    with pytest.raises(ValueError, match="none is left to train on"):
        small().fit(log, labels, qid=ids, time=ids)


def test_a_rare_label_is_not_certified_by_the_queries_that_lack_it():
    rare = np.where(np.isin(qid, [3, 50, 130, 200]) & (X["match"] > 1), 7.5, 0) * (1 + qid / 99)
    sweep = small().fit(X, y.assign(relevance=rare), qid=qid, reference_scores=X["noise"])
    with pytest.raises(InfeasibleError, match="too few independent queries"):
        sweep.select("revenue", max_drop={"relevance": 0.05})


def test_a_limit_in_the_wrong_unit_says_what_to_do():
    labels = y.assign(days=y["relevance"] + 1, small=1.0 * (X.index % 5 == 0)).iloc[:, 1:]
    sweep = small(trade_offs=1).fit(X, labels, qid=qid)
    with pytest.raises(ValueError, match="Fit them again with 'days' in minimize"):
        sweep.select("revenue", at_most={"days": 2})
    with pytest.raises(ValueError, match="ambiguous for 'small'"):
        sweep.select("revenue", at_least={"small": 0.2})
    sweep.set_params(estimator__minimize="days", estimator__measure={"small": "mean"})
    chosen = sweep.fit(X, labels, qid=qid).select(0, at_most={"days": 2}, at_least={"small": 0.1})
    assert [limit.measure for limit in chosen.certificate_.limits] == ["mean@3", "mean@3"]


@pytest.mark.parametrize("names", [("DE", "FR"), (3, 7)])
def test_each_segment_gets_its_own_candidate_in_one_model(names, tmp_path):
    log = X.assign(country=np.array(names)[qid % 2])
    sweep = small().fit(log, y, qid=qid, segment="country")
    limits = {"max_drop": {"relevance": {names[0]: 0.05, "*": 0.8}}}
    sweep.select("revenue", **limits).save(tmp_path / "model")
    chosen = skmlltr.load(tmp_path / "model")
    assert [limit.segment for limit in chosen.certificate_.limits] == list(names)

    def candidate_for(name):
        rows = log.assign(country=name)
        scores = chosen.predict(rows)
        return [np.allclose(x.predict(rows), scores) for x in sweep._models.values()].index(True)

    careful, bold = map(candidate_for, names)
    relevance = sweep.cv_results_["mean_test_relevance"]
    assert relevance[careful] > relevance[bold] + 0.1
    assert candidate_for(2 * names[1]) == careful

    apart = small().fit(X, y, qid=qid, segment=log["country"].to_numpy()).select(1, **limits)
    assert apart.certificate_.gain.change < chosen.certificate_.gain.change / 1.5


def test_every_figure_is_of_the_capped_page():
    log = X.assign(seller=np.where(X["match"] > 0, "big", X.index.astype(str)))
    live = X["match"] + X.index * 1e-7  # without ties
    ranker = quick(k=3, page_cap={"seller": 1})
    validation = {"X_val": log[1200:], "y_val": y[1200:], "qid_val": qid[1200:]}
    sweep = small(ranker, trade_offs=1).fit(
        log[:1200], y[:1200], qid=qid[:1200], **validation,
        reference_scores=live[:1200], reference_scores_val=live[1200:],
    )  # fmt: skip
    page = X[1200:].assign(qid=qid[1200:], match=live, seller=log["seller"])
    waits = page.sort_values("match", ascending=False).duplicated(["qid", "seller"]).sort_index()
    served = ranking_score(y[1200:], page["match"] - 100 * waits, qid=page["qid"], k=3)
    limit = sweep.select("relevance", max_drop={"relevance": 0.5}).certificate_.limits[0]
    assert_allclose([limit.reference, sweep.reference_results_["mean_test_relevance"]], served[0])
    assert limit.reached < 0.85  # without the cap it is above 0.9
    assert list(sweep.feature_names_in_) == list(X)
    with pytest.raises(ValueError, match="cannot vary 'page_cap'"):
        small(ranker, param_grid={"page_cap": [{"seller": 2}]}).fit(log, y, qid=qid)


def test_validation_data_keeps_the_names_of_references_and_needs_its_users():
    scores = pd.DataFrame({"live": X["match"], "older": X["noise"]})
    options = {"X_val": X[1200:], "y_val": y[1200:], "qid_val": qid[1200:], "qid": qid[:1200]}
    options |= {"reference_scores": scores[:1200], "reference_scores_val": scores[1200:]}
    chosen = small(trade_offs=1).fit(X[:1200], y[:1200], **options).select(1, max_drop={0: 0.5})
    assert [limit.reference_name for limit in chosen.certificate_.limits] == ["live", "older"]
    with pytest.raises(ValueError, match="both user and user_val"):
        small().fit(X[:1200], y[:1200], user=qid[:1200], **options)
