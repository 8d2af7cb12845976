import lightgbm
import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, StandardScaler

from skmlltr import GuardrailRanker, LSRanker, ParetoSweep
from skmlltr.datasets import make_shop_search
from skmlltr.estimators._references import reference_scores_of
from skmlltr.metrics import lambdamart_cost, ranking_score
from tests.estimators.samples import IGNORE_MISSED_TARGETS, SMALL_CATEGORIES, branded

SMALL = {"n_estimators": 10, "learning_rate": 0.3, "num_leaves": 5, "random_state": 0}
X, Y, QID = branded(100)
X_VAL, Y_VAL, QID_VAL = branded(150, seed=1)


def release(production, drop=0.02, y=Y, tables=(X, X_VAL), **settings):
    limits = {"primary": "revenue", "max_drop": {"relevance": drop}}
    ranker = GuardrailRanker(**SMALL | limits | settings)
    validation = {"X_val": tables[1], "y_val": Y_VAL, "qid_val": QID_VAL}
    return ranker.fit(tables[0], y, qid=QID, reference_model=production, **validation)


def measured(scores):
    return ranking_score(Y_VAL, scores, qid=QID_VAL)


@pytest.fixture(scope="module")
def production():
    """It has other category codes than a new model would choose, and scores on another scale."""
    table = X.assign(brand=X["brand"].cat.reorder_categories(["dyna", "café", "bolt", "acme"]))
    model = lightgbm.LGBMRegressor(n_estimators=30, num_leaves=6, verbose=-1, **SMALL_CATEGORIES)
    return model.fit(table, 1000 * Y["relevance"])


def test_the_result_is_one_plain_model_and_the_one_that_was_certified(production):
    ranker = release(production)
    plain = lightgbm.Booster(model_str=ranker.booster_.model_to_string())
    before, after = measured(production.predict(X_VAL)), measured(plain.predict(X_VAL))
    assert ranker.feasible_
    assert plain.num_trees() == 30 + ranker.n_iter_
    assert ranker.constraints_["relevance"]["reached"] == pytest.approx(after[0])
    assert ranker.constraints_["relevance"]["reference"] == pytest.approx(before[0])
    assert 0.98 < after[0] / before[0] < 0.99
    assert after[1] > 1.05 * before[1]
    assert ranker.train_costs_ == pytest.approx(lambdamart_cost(Y, plain.predict(X), qid=QID))


def test_production_itself_is_returned_if_nothing_gains(production):
    unbeatable = Y_VAL.assign(revenue=production.predict(X_VAL))  # production ranks it perfectly
    validation = {"X_val": X_VAL, "y_val": unbeatable, "qid_val": QID_VAL}
    ranker = GuardrailRanker(primary="revenue", max_drop={"relevance": 0.02}, **SMALL)
    with pytest.warns(ConvergenceWarning, match="Keep production"):
        ranker.fit(X, Y, qid=QID, reference_model=production, **validation)
    assert (ranker.feasible_, ranker.certificate_.verdict, ranker.n_iter_) == (True, "keep", 0)
    np.testing.assert_array_equal(ranker.predict(X_VAL), production.predict(X_VAL))


@pytest.mark.filterwarnings(IGNORE_MISSED_TARGETS)
def test_releases_in_a_row_neither_grow_nor_lose_what_they_gained(production):
    live, before = production, measured(production.predict(X_VAL))
    first = before
    for number in range(3):
        references = {"live": live, "first": production} if number else production
        live = release(references, max_trees=45, random_state=number)
        now, certificate = measured(live.predict(X_VAL)), live.certificate_
        assert live.booster_.num_trees() <= 45
        assert certificate.limits[0].reached == pytest.approx(now[0])
        assert now[1] >= before[1]
        assert now[0] >= 0.98 * first[0]
        since_first = certificate.changes_since_first or certificate.changes
        assert since_first["relevance"] == pytest.approx(now[0] / first[0] - 1)
        before = now
    assert [limit.reference_name for limit in certificate.limits] == ["live", "first"]
    assert "Since the first model" in str(certificate)


def test_a_production_that_is_too_large_is_compressed_before_it_is_certified(production):
    gaps = [table.assign(match=table["match"].where(table["noise"] < 1.5)) for table in (X, X_VAL)]
    ranker = release(production, 0.05, tables=gaps, max_trees=24, n_estimators="auto")
    after = measured(lightgbm.Booster(model_str=ranker.booster_.model_to_string()).predict(gaps[1]))
    assert ranker.booster_.num_trees() <= 24
    assert ranker.certificate_.verdict == "ship"
    assert ranker.constraints_["relevance"]["reached"] == pytest.approx(after[0])


def test_the_default_size_is_200_or_productions():
    large = lightgbm.LGBMRegressor(n_estimators=210, num_leaves=2, verbose=-1, **SMALL_CATEGORIES)
    ranker = release(large.fit(X, Y["relevance"]), n_estimators="auto")
    assert ranker.booster_.num_trees() <= ranker.settings_["max_trees"] == 210


def test_monotone_constraints_hold_though_production_breaks_them(production):
    ranker = release(production, 0.5, monotone_constraints={"match": -1, "price": 1})
    for name, direction in ranker.monotone_constraints.items():
        grid = X.iloc[np.repeat(np.arange(50), 20)].assign(**{name: np.tile(np.arange(20), 50)})
        grid[name] = grid[name] / 4 - 2.5
        assert (direction * np.diff(ranker.predict(grid).reshape(50, 20))).min() >= -1e-9
    assert ranker.n_iter_ == ranker.booster_.num_trees()


def test_production_is_matched_by_name_and_still_built_on(production):
    tables = [table.assign(new=table["price"] ** 2).iloc[:, ::-1] for table in (X, X_VAL)]
    ranker = release(production, tables=tables)
    limit = ranker.constraints_["relevance"]
    assert ranker.booster_.num_trees() == 30 + ranker.n_iter_
    assert limit["reference"] == pytest.approx(measured(production.predict(X_VAL))[0])
    assert limit["reached"] == pytest.approx(measured(ranker.predict(tables[1]))[0])
    with pytest.raises(ValueError, match="reads features that X does not have: 'noise'"):
        release(production, tables=[table.drop(columns="noise") for table in tables])


@pytest.mark.parametrize(
    "model",
    [
        lightgbm.LGBMRegressor(boosting_type="rf", subsample=0.7, subsample_freq=1, verbose=-1),
        RandomForestRegressor(5, max_depth=4, random_state=0),
        LogisticRegression(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_any_model_with_predict_is_a_reference(model):
    columns = ["noise", "match"]
    model.fit(X[columns], Y["relevance"] > 2)
    own = model.predict(X_VAL[columns])
    own = model.decision_function(X_VAL[columns]) if own.dtype == bool else own
    ranker = release(model)
    assert ranker.constraints_["relevance"]["reference"] == pytest.approx(measured(own)[0])
    assert ranker.certificate_.verdict == "ship"


def test_a_production_that_is_no_lightgbm_model_is_built_on_by_distilling():
    class Formula:
        def predict(self, table):
            return table["match"] + 3 * table["brand"].isin(["acme", "café"])

    unlearnable = Y.assign(relevance=Y["relevance"].sample(frac=1, random_state=0).to_numpy())
    ranker = release(Formula(), 0.04, y=unlearnable, n_estimators=45)
    assert ranker.certificate_.verdict == "ship"


def test_a_limit_that_no_mix_meets_is_reported():
    weak = LSRanker(**SMALL).fit(X, Y, qid=QID)
    with pytest.warns(ConvergenceWarning, match=r"You asked for at least 0\.9999"):
        assert not release(weak, min_ndcg={"relevance": 0.9999}).feasible_


def test_a_model_is_no_reference_behind_transformers(production):
    step = FunctionTransformer(lambda table: table.assign(match=table["match"] / 99 + 9))
    ranker = GuardrailRanker(primary="revenue", max_drop={"relevance": 0.01}, **SMALL)
    given = {"guardrailranker__qid": QID, "guardrailranker__reference_model": production}
    with pytest.raises(ValueError, match="behind transformers"):
        make_pipeline(step, ranker).fit(X, Y, **given)
    with pytest.raises(ValueError, match="behind transformers"):
        ParetoSweep(make_pipeline(step, LSRanker())).fit(X, Y, qid=QID, reference_model=production)
    assert make_pipeline("passthrough", ranker).fit(X, Y, **given)[-1].feasible_


@pytest.fixture(scope="module")
def shop():
    X, y, qid = make_shop_search(200, random_state=0)
    X["day"] = np.linspace(0, 20, len(X))
    X["month"] = qid % 12
    label = y["relevance"] + X["day"] / 9 + X["month"] / 6 + np.log(X["price"])
    return X, lightgbm.LGBMRegressor(n_estimators=20, verbose=-1, n_jobs=1).fit(X, label)


@pytest.mark.parametrize("column", ["price", "title_match"])
@pytest.mark.parametrize("step", [StandardScaler(), QuantileTransformer(n_quantiles=50)])
def test_a_reference_is_refused_if_a_single_feature_was_transformed(shop, step, column):
    X, live = shop
    mild = make_column_transformer(
        (step, [column]), remainder="passthrough", verbose_feature_names_out=False
    ).set_output(transform="pandas")
    with pytest.raises(ValueError, match=f"feature '{column}' at another scale"):
        reference_scores_of(live, None, LSRanker(), mild.fit_transform(X))


def test_a_reference_is_scored_on_features_that_have_only_drifted(shop):
    X, live = shop
    later = make_shop_search(100, random_state=1)[0].assign(month=3)
    later = later.assign(day=np.linspace(20, 27, len(later)), price=later["price"] * 1.3)[list(X)]
    later.loc[:500, "month"] = 4
    scores = reference_scores_of(live, None, LSRanker(), later)
    np.testing.assert_allclose(scores["production"], live.predict(later))
    with pytest.raises(ValueError, match="'price' at another scale"):
        reference_scores_of(live, None, LSRanker(), later.assign(price=np.log1p(later["price"])))
