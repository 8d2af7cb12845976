"""All that a ranker's own `fit` takes, on shards and in one process."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skmlltr import CustomRuleRanker, FrontRanker, GuardrailRanker, LSRanker, SLARanker, WCRanker
from skmlltr._lightgbm.logging_order import LoggingOrder
from skmlltr.datasets import make_shop_log
from skmlltr.distributed import evaluate, fit, predict, select
from skmlltr.metrics import ranking_score
from tests.distributed.fits import LABELS
from tests.distributed.same import EXACT, FEATURES, GUARDED, assert_same, lazy, local, shared

pytest.importorskip("distributed")
from tests.distributed.threads import Lost, Threads

pytestmark = [
    pytest.mark.usefixtures("threads"),
    pytest.mark.filterwarnings("ignore::skmlltr._support.errors.VerdictWarning"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]


@pytest.mark.parametrize(
    "ranker",
    [
        GuardrailRanker(**GUARDED, **EXACT),
        GuardrailRanker(**GUARDED, confidence=None, early_stopping_rounds=2, **EXACT),
        FrontRanker(early_stopping_rounds=3, **EXACT),
        CustomRuleRanker(rule=lambda state: 1 / state.gram.diagonal(), **EXACT),
        SLARanker(subsample=0.6, early_stopping_rounds=3, **EXACT),
        LSRanker(measure={"relevance": "recall@5", "revenue": "mean@3"}, **EXACT),
    ],
    ids=lambda ranker: type(ranker).__name__,
)
def test_weights_gaps_and_hold_outs_give_the_model_of_one_process(log, ranker):
    timed = isinstance(ranker, FrontRanker | GuardrailRanker) and ranker.early_stopping_rounds
    log = log.assign(relevance=log["relevance"].mask(log["qid"] % 3 == 0))
    ranker = clone(ranker).set_params(missing_labels="unknown")
    here = local(ranker, log, sample_weight=log["weight"], time=log["day"] if timed else None)
    there = shared(ranker, log, weight_column="weight", time_column="day" if timed else None)
    assert_same(there, here, log)


def test_a_validation_frame_several_references_and_a_weight_a_label(log):
    train, held_out = log[log["qid"] < 200], log[log["qid"] >= 200]
    ranker = GuardrailRanker(**GUARDED, **EXACT)

    def further(part, suffix=""):
        weights = part[LABELS].assign(relevance=1, revenue=part["weight"])
        found = {"sample_weight": weights, "reference_scores": part[["live", "older"]]}
        return {name + suffix: values for name, values in found.items()}

    validation = {
        "X_val": held_out[FEATURES],
        "y_val": held_out[LABELS],
        "qid_val": held_out["qid"],
    }
    here = local(ranker, train, **validation, **further(train), **further(held_out, "_val"))
    columns = {"weight_column": {"revenue": "weight"}, "reference_column": ["live", "older"]}
    assert_same(shared(ranker, train, validation=lazy(held_out), **columns), here, log)


@pytest.mark.parametrize("argument", ["reference_model", "init_model"])
def test_a_model_in_a_file_with_other_categories(log, tmp_path, argument):
    log = log.assign(price=pd.Categorical((log["price"] // 8).map("band {}".format)))
    earlier = local(LSRanker(**EXACT), log[log["price"] != "band 1.0"])
    earlier.save(path := tmp_path / "earlier")
    later = local(LSRanker(**EXACT | {"n_estimators": 2}), log)  # with other codes again
    models = {"init_model": path, "reference_model": {"later": later}}
    if argument == "reference_model":
        models = {"reference_model": {"earlier": path, "later": later}}
    train, held_out = log[log["qid"] < 200], log[log["qid"] >= 200]
    ranker = GuardrailRanker(**GUARDED, **EXACT | {"n_estimators": 4})
    there = shared(ranker, train, validation=lazy(held_out), **models)

    X = held_out[FEATURES]
    limit = there.certificate_.limits[-1]
    true = [
        ranking_score(held_out.relevance, x.predict(X), qid=held_out.qid) for x in (there, later)
    ]
    assert_allclose([limit.reached, limit.reference], true)
    there.booster_ = lightgbm.Booster(model_str=there.booster_.model_to_string(num_iteration=8))
    assert np.corrcoef(there.predict(X), earlier.predict(X))[0, 1] == pytest.approx(1)


def test_automatic_settings_build_on_production_and_resume(log, tmp_path):
    ranker = GuardrailRanker(**GUARDED, learning_rate=0.5, random_state=0, n_jobs=1)
    train, held_out = log[log["qid"] < 150], log[log["qid"] >= 150]
    production = local(LSRanker(**EXACT), train)
    options = {"validation": lazy(held_out), "reference_model": production}
    with pytest.raises(Lost):
        shared(ranker, train, Threads(lost_after=40), checkpoint=tmp_path / "kept", **options)
    there = shared(ranker, train, Threads(3), checkpoint=tmp_path / "kept", **options)
    assert there.settings_["n_estimators"] == there.n_iter_
    assert there.feasible_
    for name, model in {"reached": there, "reference": production}.items():
        scores = model.predict(held_out[FEATURES])
        true = ranking_score(held_out["relevance"], scores, qid=held_out["qid"])
        assert there.constraints_["relevance"][name] == pytest.approx(true)


def test_known_propensities_give_the_model_and_the_figures_of_one_process(monkeypatch):
    monkeypatch.setattr("skmlltr.distributed._reducer._MOST_LEVELS", 16)
    X, log, _ = make_shop_log(400, n_shown=20, judged_fraction=0.5, random_state=0)
    log = log.assign(**{name: X[name].rank(pct=True).mul(40).round() for name in FEATURES})
    log = log.sort_values("position", ignore_index=True)  # so the last partition has none
    ranker = GuardrailRanker(**GUARDED, missing_labels="unknown", **EXACT)
    ranker.set_params(position_biased="revenue", propensity=1 / np.arange(1, 21))
    data, options = lazy(log, 6), {"position_column": "position", "client": Threads()}
    assert data.partitions[-1].compute(scheduler="sync")["position"].isna().all()
    here = local(ranker, log, position=log["position"])
    there = fit(clone(ranker), data, labels=LABELS, features=FEATURES, **options)
    # Only the NDCG of an amount depends on the merged levels.
    assert_allclose(there.history_.pop("val_ndcg"), here.history_.pop("val_ndcg"), rtol=0.02)
    assert_same(there, here, log)
    scores, position = here.predict(log[FEATURES]), log["position"]
    expected = ranking_score(
        log["revenue"], scores, qid=log["qid"], position=position, propensity=ranker.propensity
    )
    assert evaluate(here, data, **options)["revenue"] == pytest.approx(expected)


def test_propensities_are_learnt_from_all_workers(monkeypatch):
    X, log, _ = make_shop_log(1200, random_state=0)
    log, ranker = log.assign(**X[FEATURES]), LSRanker(n_estimators=1, n_jobs=1)

    def both():
        here = clone(ranker).fit(log[FEATURES], log["click"], qid=log.qid, position=log.position)
        return shared(ranker, log, labels="click", position_column="position"), here

    there, here = (one.propensities_["click"][:10] for one in both())
    assert_allclose(there, 1 / np.arange(1, 11), rtol=0.15)
    assert_allclose(there, here, rtol=0.02)
    # Without the sampled model of the logging order, the sums are all that could differ.
    monkeypatch.setattr(LoggingOrder, "learn", lambda *_: LoggingOrder(None, 1.0, None, 1.0))
    there, here = both()
    assert_allclose(there.propensities_["click"], here.propensities_["click"], rtol=1e-3)
    errors = (np.abs(one._propensity_doubts["click"]["errors"]) for one in (there, here))
    assert_allclose(*errors, atol=1e-3)


def test_the_score_that_made_the_order_serves_all_workers():
    X, log, _ = make_shop_log(1500, logging_noise=0, random_state=0)
    ranker = shared(
        WCRanker(n_estimators=1, n_jobs=1), log.assign(**X[FEATURES]), labels="click",
        position_column="position", reference_column="logged_score",
    )  # fmt: skip
    assert_allclose(ranker.propensities_["click"][:5], 1 / np.arange(1, 6), rtol=0.25)
    assert not ranker._propensity_doubts["click"]["confounded"]


def test_a_negative_amount_on_one_worker_leaves_ndcg_undefined_on_all(log):
    log = log.assign(revenue=log["revenue"].mask(log.index == 0, -5))
    there = shared(LSRanker(**EXACT), log, validation=lazy(log))
    assert_array_equal(np.isnan(there.history_["val_ndcg"][-1]), [False, True])


def test_a_worker_with_no_held_out_query_still_trains(log):
    ranker = LSRanker(early_stopping_rounds=9, validation_fraction=0.004, **EXACT)
    assert_same(shared(ranker, log), local(ranker, log), log)


def test_partitions_and_workers_may_have_no_weight(log):
    log = log.assign(weight=1.0 * (log["qid"] == log["qid"].mode()[0])).sort_values("weight")
    ranker, client = LSRanker(**EXACT | {"min_child_weight": 0.01}, measure="ndcg"), Threads(3)
    log = log.assign(revenue=log.index % 3)
    there = shared(ranker, log, client, weight_column="weight")
    assert_same(there, local(ranker, log, sample_weight=log["weight"]), log)
    assert len(client.answers[0]) == 1
    with pytest.raises(ValueError, match="No row of data has a known label and any weight"):
        shared(ranker, log.assign(weight=0), weight_column="weight")


def test_dates_as_text_must_be_clear_within_each_partition(log):
    ranker = LSRanker(early_stopping_rounds=9, **EXACT)
    there = shared(ranker, log.assign(day=log["day"].astype(str)), time_column="day")
    assert_same(there, local(ranker, log, time=log["day"]), log)
    with pytest.raises(ValueError, match=r"partition 0: time cannot be read .* ambiguous"):
        shared(ranker, log.assign(day=log["day"].dt.strftime("03/04/%Y")), time_column="day")


def test_a_trainer_sends_sums_and_at_most_a_hash_a_query(log):
    def largest(table):
        """The bytes of the largest sum, and of the largest message that is only passed on."""
        ranker = GuardrailRanker(**GUARDED, subsample=0.5, **EXACT)
        shared(ranker, table, client := Threads(), time_column="day")
        sent = [a.values for answers in client.answers for a in answers if hasattr(a, "values")]
        return [
            max(len(pickle.dumps(x)) for x in sent if isinstance(x, list) == is_passed_on)
            for is_passed_on in (False, True)
        ]

    others = log.assign(qid=log["qid"] + 1000, price=40 - log["price"])
    once, twice = largest(log), largest(pd.concat([log, others], ignore_index=True))
    assert once[0] == twice[0] < 5000
    assert twice[1] - once[1] <= 8 * log["qid"].nunique()


def test_predict_and_evaluate_equal_those_of_one_process(log):
    ranker = local(LSRanker(**EXACT), log)
    scores, data = ranker.predict(log[FEATURES]), lazy(log[log.columns[::-1]])
    found = predict(ranker, data[data["qid"] >= 0]).compute(scheduler="sync")
    assert_array_equal(found, scores)
    assert found.index.equals(log.index)
    assert predict(ranker, data[data["qid"] < 0]).compute(scheduler="sync").empty
    expected = ranking_score(log[LABELS], scores, qid=log["qid"], sample_weight=log["weight"])
    found = evaluate(ranker, data, weight_column="weight", client=Threads(3))
    assert found == pytest.approx(dict(zip(LABELS, expected, strict=True)), rel=1e-9)
    with pytest.raises(ValueError, match="no propensities to correct by"):
        evaluate(ranker, data, position_column="weight", client=Threads())
    with pytest.raises(ValueError, match="'price', which is not a column of data"):
        predict(ranker, data.drop(columns="price"))


def test_select_chooses_the_weights_of_one_process(log):
    front = local(FrontRanker(**EXACT), log[log["qid"] < 150])
    held_out, earlier = log[log["qid"] >= 150], local(WCRanker(**EXACT), log[log["qid"] < 50])
    for goal in (GUARDED, GUARDED | {"reference_model": earlier}):
        here = front.select(held_out[FEATURES], held_out[LABELS], qid=held_out["qid"], **goal)
        there = select(front, lazy(held_out), client=Threads(3), **goal)
        assert_array_equal(there.weights_, here.weights_)
        assert_same(there, here, log)


@pytest.mark.parametrize(
    "ranker",
    [
        GuardrailRanker(**GUARDED, **EXACT),
        FrontRanker(**EXACT | {"n_estimators": 24}),
        WCRanker(subsample=0.7, **EXACT | {"n_estimators": 24, "random_state": None}),
    ],
    ids=lambda ranker: type(ranker).__name__,
)
def test_a_fit_resumes_on_other_workers_and_ends_as_if_never_cut_short(log, tmp_path, ranker):
    options = {"checkpoint": tmp_path / "progress"}
    seeded = clone(ranker).set_params(random_state=0)
    np.random.seed(0)  # noqa: NPY002 - what random_state=None draws from
    for n_workers, n_trees in [(2, 5), (3, 13 if isinstance(ranker, FrontRanker) else 6)]:
        with pytest.raises(Lost):
            shared(ranker, log, Threads(n_workers, lost_after=n_trees), **options)
        with options["checkpoint"].open("ab") as file:
            file.write(b'[0, {"num_lea')
    resumed = shared(ranker, log, last := Threads(1), **options)
    assert not list(tmp_path.iterdir())
    assert_same(resumed, shared(seeded, log, whole := Threads(), **options), log)
    assert 0 < last.n_trees <= whole.n_trees - 9


def test_a_checkpoint_serves_only_its_own_fit(log, tmp_path):
    ranker, path = LSRanker(**EXACT), tmp_path / "progress"
    with pytest.raises(ValueError, match="preference"):  # leaves nothing that is in the way
        shared(LSRanker(preference=[1], **EXACT), log, checkpoint=path)
    with pytest.raises(Lost):
        shared(ranker, log, Threads(lost_after=3), checkpoint=path)
    kept = path.read_bytes()
    for other, table, difference in [
        (clone(ranker).set_params(num_leaves=5), log, "'num_leaves'"),
        (WCRanker(**EXACT), log, ".*'ranker'"),
        (ranker, log.assign(price=log["price"].mask(log.index == 9, 41)), "'data'"),
        (ranker, log[::-1], "'data'"),
    ]:
        with pytest.raises(ValueError, match=f"of another fit, which differs in {difference}"):
            shared(other, table, checkpoint=path)
    with FileLock(f"{path}.lock"), pytest.raises(ValueError, match="Another fit is using"):
        shared(ranker, log, checkpoint=path)
    assert path.read_bytes() == kept
    for content, message in [(b"notes\n", "not a checkpoint"), (kept + b"?\n", "damaged")]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            shared(ranker, log, checkpoint=path)
        assert path.read_bytes() == content
    path.write_bytes(kept)
    options = {"labels": LABELS, "features": FEATURES, "client": Threads(), "checkpoint": path}
    assert_same(fit(clone(ranker), lazy(log, 5), **options), local(ranker, log), log)


def test_students_of_a_large_log_learn_from_the_sample_of_one_process(log, monkeypatch):
    ranker = GuardrailRanker(**GUARDED, **EXACT)
    from_all = local(ranker, log)
    monkeypatch.setattr("skmlltr._candidates.distilling._MOST_ROWS", len(log) // 3)
    here = local(ranker, log)
    assert (here.predict(log[FEATURES]) != from_all.predict(log[FEATURES])).any()
    assert_same(shared(ranker, log), here, log)
