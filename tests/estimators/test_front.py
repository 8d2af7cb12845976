import lightgbm
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import skmlltr
from skmlltr import FrontRanker, LSRanker
from skmlltr._data.ranking_data import RankingData
from skmlltr._lightgbm.grower import Grower
from skmlltr._lightgbm.leaves import NewtonStep, leaves_from_scores
from skmlltr._measures.ndcg import Ndcg
from skmlltr._measures.objective import Loss, Objective
from skmlltr._support.lattice import Lattice
from skmlltr.datasets import make_shop_search
from skmlltr.export import export_model
from skmlltr.metrics import hypervolume, lambdamart_cost, make_hvi_scorer, ndcg_score

SMALL = {"n_estimators": 30, "learning_rate": 0.25, "num_leaves": 7, "random_state": 0}
PAIR = ["relevance", "fast_delivery"]
X, ALL, QID = make_shop_search(300, random_state=0)
X_VAL, ALL_VAL, QID_VAL = make_shop_search(300, random_state=1)
Y, Y_VAL = ALL[PAIR], ALL_VAL[PAIR]


def fit(X=X, y=Y, **settings):
    return FrontRanker(**SMALL | settings).fit(X, y, qid=QID)


def held_out(ranker):
    return ndcg_score(Y_VAL, ranker.predict(X_VAL), qid=QID_VAL)


@pytest.fixture(scope="module")
def front():
    return fit()


@given(
    st.lists(st.just(0.0) | st.floats(1e-9, 1e3), min_size=1, max_size=5).filter(any),
    st.integers(1, 5),
)
def test_shares_give_back_the_weights_from_neighbouring_points(weights, divisions):
    lattice, weights = Lattice(len(weights), divisions), np.array(weights)
    shares, wanted = lattice.shares(weights), weights / weights.sum()
    assert shares.min() >= 0
    assert shares @ lattice.points == pytest.approx(wanted, abs=1e-9)
    assert np.abs(lattice.points[shares > 0] - wanted).max() <= 1 / divisions + 1e-9
    assert not lattice.points[shares > 0][:, weights == 0].any()


def test_single_labels_take_the_first_turns():
    lattice = Lattice.within(3, 12)
    assert sorted(lattice.spread_order()) == list(range(10))
    assert (lattice.points[lattice.spread_order()[:3]] == np.eye(3)).all()


def test_leaves_too_close_to_tell_apart_are_left_in_doubt():
    values = np.array([0.3, 0.1, 0.1 + 1e-15, -0.2, 0.0, 0.0, 0.3 + 1e-9])
    before = np.full(7, 100.0)
    tree = {"leaf_value": " ".join(map(str, values))}
    assert leaves_from_scores(tree, before, before + values).tolist() == [0, -1, -1, 3, -1, -1, 6]


def test_a_leaf_without_curvature_takes_a_bounded_step():
    step = NewtonStep(0.1, 0, 0, 1e-15, np.inf, sigmoid=1, directions=None)
    sums = np.array([[[5, 0, 1], [1e-12, 0, 4]]])
    assert step({"leaf_value": "0.1 0 -0.1", "shrinkage": "0.1"}, sums)[0] == pytest.approx(
        [-0.2, 0, -0.025]
    )


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"reg_alpha": 0.5, "reg_lambda": 3.0},
        {"subsample": 0.5},
        {"booster_params": {"max_delta_step": 0.4}},
        {"lambdarank_norm": True, "sigmoid": 2.0},
    ],
)
def test_one_anchor_has_lightgbms_own_leaf_values(settings):
    settings = SMALL | settings | {"n_estimators": 5}
    plain = LSRanker(**settings).fit(X, Y["relevance"], qid=QID)
    ours = fit(y=Y["relevance"], **settings)
    np.testing.assert_allclose(ours.predict(X), plain.predict(X), atol=1e-5)


def test_divergence_is_reported():
    with pytest.warns(ConvergenceWarning, match="diverged"):
        fit(learning_rate=30, n_estimators=5)


def newton_scores(front, anchor):
    """An anchor's scores on the front's trees, with new derivatives for every tree."""
    objective = Objective(RankingData.read(Y, QID), (Ndcg(10),) * Y.shape[1], Loss())
    scores, alpha = np.zeros(len(Y)), anchor / objective.untrained_costs
    for leaf in front.booster_.predict(X, pred_leaf=True).T:
        objective.evaluate(scores)
        g, h = (np.bincount(leaf, part) for part in objective.derivatives(alpha / alpha.sum()))
        pull = g - g.clip(-front.reg_alpha, front.reg_alpha)
        scores -= front.learning_rate * (pull / (h + front.reg_lambda))[leaf]
    return scores


@pytest.mark.parametrize(("n_estimators", "learning_rate"), [(4, 0.25), (14, 0.5)])
def test_every_anchor_takes_its_own_newton_step(n_estimators, learning_rate):
    front = fit(
        n_estimators=n_estimators, learning_rate=learning_rate, reg_alpha=0.1, reg_lambda=2.0
    )
    for anchor in front.anchors_:
        expected = newton_scores(front, anchor)
        np.testing.assert_allclose(front.at(anchor).predict(X), expected, atol=1e-5)


def test_short_steps_reuse_derivatives_and_stay_near_the_newton_steps(monkeypatch):
    passes = []
    evaluate = Objective.evaluate
    monkeypatch.setattr(Objective, "evaluate", lambda *both: passes.append(1) or evaluate(*both))
    front = fit(n_estimators=80, learning_rate=0.1, reg_lambda=2.0)
    assert len(passes) < 80 * len(front.anchors_) / 2
    for anchor in front.anchors_:
        expected = newton_scores(front, anchor)
        assert np.std(front.at(anchor).predict(X) - expected) < 0.05 * np.std(expected)


@pytest.mark.parametrize("kind", ["tied leaves", "sparse", "categories and gaps"])
def test_the_history_is_that_of_the_equal_weights_model(kind):
    def features(X):
        if kind == "categories and gaps":
            stock = X["stock"].clip(upper=20).astype(int).astype("category")
            return X.assign(stock=stock, title_match=X["title_match"].where(X["rating"] > 3.7))
        return scipy.sparse.csr_matrix(X.to_numpy()) if kind == "sparse" else X

    # Capped steps give many leaves of a tree the same value.
    front = FrontRanker(n_anchors=4, booster_params={"max_delta_step": 0.3}, **SMALL)
    front.fit(features(X), Y, qid=QID, X_val=features(X_VAL), y_val=Y_VAL, qid_val=QID_VAL)
    costs = lambdamart_cost(Y, front.predict(features(X)), qid=QID)
    ndcg = ndcg_score(Y_VAL, front.predict(features(X_VAL)), qid=QID_VAL)
    assert front.train_costs_ == pytest.approx(costs, rel=1e-5)
    assert front.history_["val_ndcg"][-1] == pytest.approx(ndcg)


def test_monotone_constraints_hold_for_any_weights():
    # Both go against a label: distance slows delivery, and a close title is more relevant.
    directions = {"distance_km": 1, "title_match": -1, "semantic_similarity": 1}
    front = fit(monotone_constraints=directions, num_leaves=15)
    for name, direction in directions.items():
        values = np.quantile(X[name], np.linspace(0, 1, 20))
        grid = X.iloc[np.repeat(np.arange(100), 20)].assign(**{name: np.tile(values, 100)})
        changes = np.diff(front.predict_front(grid).reshape(100, 20, -1), axis=1) * direction
        assert changes.min() >= -1e-12
        assert changes.max() > 0


def test_the_front_is_as_good_as_separate_fits(front):
    models = [front.at(weights) for weights in Lattice(2, 6).points]
    separate = [LSRanker(**model.get_params()).fit(X, Y, qid=QID) for model in models]
    ours, theirs = (np.array([held_out(model) for model in each]) for each in (models, separate))
    corner = theirs.min(axis=0) - 0.01
    volumes = [hypervolume(points, ref_point=corner, maximize=True) for points in (ours, theirs)]
    assert volumes[0] > 0.96 * volumes[1]
    assert (np.diff(ours, axis=0) * [-1, 1] > 0).all()


@pytest.mark.parametrize(("n_labels", "n_anchors"), [(2, 5), (3, 10), (4, 20), (5, 35)])
def test_predict_front_agrees_with_at(monkeypatch, n_labels, n_anchors):
    monkeypatch.setattr("skmlltr._lightgbm.scores._BLOCK_ROWS", 500)
    y = ALL.assign(rating=X["rating"]).iloc[:, :n_labels]
    front = fit(y=y, n_estimators=5)
    scores = front.predict_front(X)
    assert front.anchors_.shape == (n_anchors, n_labels)
    for column in (0, 7, -1):
        model = front.at(front.front_weights_[column])
        np.testing.assert_allclose(scores[:, column], model.predict(X), atol=1e-12)
    np.testing.assert_array_equal(front.predict(X), front.at([3] * n_labels).predict(X))


def test_weights_are_unit_free(front):
    rescaled = fit(y=Y * [1024, 1])
    np.testing.assert_allclose(rescaled.at([1, 2]).predict(X), front.at([2, 4]).predict(X))


def test_at_gives_an_ordinary_ranker(front, tmp_path):
    model = front.at({"relevance": 1})
    scores = model.predict(X)
    assert type(model) is LSRanker
    assert not hasattr(model, "history_")
    assert model.score(X_VAL, Y_VAL, qid=QID_VAL) == held_out(model)[0]
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(skmlltr.load(tmp_path / "model").predict(X), scores)
    export_model(model, tmp_path / "model.txt", format="lightgbm")
    booster = lightgbm.Booster(model_file=tmp_path / "model.txt")
    np.testing.assert_allclose(booster.predict(X), scores)
    roots = [tree["tree_structure"]["internal_value"] for tree in booster.dump_model()["tree_info"]]
    assert sum(roots) == pytest.approx(scores.mean(), abs=1e-4)


def test_a_loaded_front_keeps_every_model(front, tmp_path):
    front.save(tmp_path / "front")
    loaded = skmlltr.load(tmp_path / "front")
    np.testing.assert_array_equal(loaded.predict_front(X), front.predict_front(X))
    np.testing.assert_array_equal(loaded.at([1, 4]).predict(X), front.at([1, 4]).predict(X))


def test_the_hvi_scorer_measures_the_whole_front(front):
    volume = make_hvi_scorer()(front, X_VAL, Y_VAL, qid=QID_VAL)
    points = [held_out(front.at(weights)) for weights in front.front_weights_]
    assert volume == pytest.approx(hypervolume(points, ref_point=0, maximize=True))


def select(front, **arguments):
    return front.select(X_VAL, Y_VAL, qid=QID_VAL, primary="fast_delivery", **arguments)


def test_select_spends_the_allowance(front):
    asked = 0.95 * held_out(front.at([1, 0]))[0]
    bold, safe = (select(front, max_drop={0: 0.05}, confidence=c) for c in (None, 0.99))
    assert bold.constraints_["relevance"]["asked"] == pytest.approx(asked)
    assert safe.constraints_["relevance"]["reached"] == pytest.approx(held_out(safe)[0])
    assert asked <= held_out(bold)[0] < held_out(safe)[0] < asked + 0.025
    np.testing.assert_array_equal(safe.predict(X), front.at(safe.weights_).predict(X))


def test_select_measures_from_reference_scores(front):
    scores = X_VAL["title_match"]
    chosen = select(front, max_drop={"relevance": 0}, reference_scores=1000 * scores)
    reference = ndcg_score(Y_VAL["relevance"], scores, qid=QID_VAL)
    assert chosen.constraints_["relevance"]["asked"] == pytest.approx(reference)
    assert held_out(chosen)[0] > reference


def test_select_names_the_nearest_weights(front):
    with pytest.raises(ValueError, match=r"nearest is at\(\[(1\.0|0\.9).*would not help"):
        select(front, min_ndcg={"relevance": 0.99})


def test_early_stopping_cuts_every_model():
    front = fit(n_estimators=1000, learning_rate=1.0, early_stopping_rounds=3)
    assert front.at([1, 3]).booster_.num_trees() == front.n_iter_ < 100
    assert front.history_["val_ndcg"].mean(axis=1).argmax() == front.n_iter_ - 1


def test_a_fit_that_grows_no_tree_warns():
    with pytest.warns(ConvergenceWarning, match="learned nothing"):
        front = fit(min_child_samples=10**6, n_estimators=2)
    assert not front.predict_front(X).any()
    assert not front.at([1, 2]).predict(X).any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_anchors": 1}, "n_anchors must be"),
        ({"n_anchors": "many"}, "n_anchors must be"),
        ({"n_anchors": 10**9}, "n_anchors must be"),
        ({"y": np.tile(Y, 3)}, "up to 5 labels"),
        ({"y": Y.assign(relevance=1)}, "'relevance' is constant"),
        ({"booster_params": {"linear_trees": True}}, "linear_tree"),
        ({"booster_params": {"path_smooth": 1}}, "path_smooth"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(**arguments)


def test_misuse_names_its_cause(front):
    with pytest.raises(ValueError, match="init_model"):
        FrontRanker().fit(X, Y, qid=QID, init_model=front)
    with pytest.raises(ValueError, match="zero for every label"):
        front.at([0, 0])
    with pytest.raises(NotFittedError):
        FrontRanker().at([1, 1])


def test_the_middle_anchor_has_its_own_derivatives_after_a_round_without_a_split(monkeypatch):
    grow = Grower.grow
    rounds = iter(range(4))

    def stalling(grower, *derivatives, **settings):
        return next(rounds) != 1 and grow(grower, *derivatives, **settings)

    monkeypatch.setattr(Grower, "grow", stalling)
    with pytest.warns(ConvergenceWarning, match="could not split in 1 round"):
        booster = fit(n_estimators=4).booster_
    objective = Objective(RankingData.read(Y, QID), (Ndcg(10),) * 2, Loss())
    objective.evaluate(booster.predict(X, num_iteration=1))
    gradient, hessian = objective.derivatives(objective.on_raw_costs())
    second = {"start_iteration": 1, "num_iteration": 1}
    leaves = booster.predict(X, pred_leaf=True, **second).ravel()
    steps = -np.bincount(leaves, gradient) / np.bincount(leaves, hessian)
    expected = SMALL["learning_rate"] * steps[leaves]
    np.testing.assert_allclose(booster.predict(X, **second), expected, rtol=1e-4)
