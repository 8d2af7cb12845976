"""Every measure against its definition, against trec_eval, and as a cost."""

from itertools import permutations

import ir_measures
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skmlltr._data.ranking_data import RankingData
from skmlltr._measures.objective import Loss, Objective
from skmlltr._measures.reading import KINDS, measures_of
from skmlltr.metrics import lambdamart_cost, ranking_score


def dcg(labels, k):
    return sum(label / np.log2(1 + rank) for rank, label in enumerate(labels[:k], 1))


def in_this_order(name, labels, k):
    hits = [rank for rank, label in enumerate(labels, 1) if label > 0]
    if name == "value":
        return dcg(labels, k)
    if name == "mean":
        return np.mean(labels[:k])
    if not hits:
        return np.nan
    return {
        "ndcg": dcg(labels, k) / dcg(sorted(labels, reverse=True), k),
        "map": sum(n / rank for n, rank in enumerate(hits, 1) if rank <= k) / len(hits),
        "mrr": (hits[0] <= k) / hits[0],
        "recall": sum(rank <= k for rank in hits) / len(hits),
    }[name]


def plain(name, rows, k):
    """The mean over all the orders that the scores allow."""
    known = [(score, label) for score, label in rows if not np.isnan(label)]
    orders = {tuple(sorted(order, key=lambda row: -row[0])) for order in permutations(known)}
    values = [in_this_order(name, [label for _, label in order], k) for order in orders if order]
    return np.mean(values) if values else np.nan


QUERY = st.lists(
    st.tuples(st.integers(0, 2), st.sampled_from([0, 0, 1, 2.5, np.nan])), min_size=1, max_size=6
)


@pytest.mark.parametrize("name", KINDS)
@given(st.lists(QUERY, min_size=1, max_size=3), st.integers(1, 7))
def test_it_is_the_mean_over_ties_of_its_definition_on_the_known_rows(name, queries, k):
    shift = 1.5 * (name in ("value", "mean"))  # these take negative labels
    queries = [[(score, label - shift) for score, label in rows] for rows in queries]
    scores, labels = np.concatenate(queries).T
    qid = np.repeat(range(len(queries)), list(map(len, queries)))
    options = {"measure": f"{name}@{k}", "per_query": True, "missing_labels": "unknown"}
    found = ranking_score(labels, scores, qid=qid, **options)
    assert_allclose(found, [plain(name, rows, k) for rows in queries], atol=1e-12)


@pytest.mark.parametrize("k", [3, 10, 1000])
@pytest.mark.parametrize(
    ("ours", "theirs"), {"ndcg": "nDCG", "map": "AP", "mrr": "RR", "recall": "R"}.items()
)
def test_it_equals_trec_eval_with_judged_items_that_were_not_retrieved(ours, theirs, k):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"qid": rng.integers(0, 40, 900).astype(str), "score": rng.random(900)})
    rows["grade"] = rng.integers(1, 4, 900) * (rng.random(900) < 0.15)
    retrieved = (rng.random(900) < 0.7) & (rows["qid"] != "7")
    run, rest = rows[retrieved], rows[~retrieved]
    expected = ir_measures.parse_measure(f"{theirs}@{k}").calc_aggregate(
        [ir_measures.Qrel(row.qid, str(row.Index), row.grade) for row in rows.itertuples()],
        [ir_measures.ScoredDoc(row.qid, str(row.Index), row.score) for row in run.itertuples()],
    )
    for judged in (rest, (rest["grade"], rest["qid"])):
        options = {"qid": run["qid"], "measure": ours, "k": k, "empty": 0, "judged": judged}
        assert ranking_score(run["grade"], run["score"], **options) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["ndcg", "value", "mean", "recall"])
def test_a_heavier_row_takes_up_more_of_the_ranking(name):
    labels, scores = np.array([3, 9, 0, 1, 7, 2]), np.array([5, 4, 3, 2, 1, 0])
    weights = np.array([1, 0, 3, 1, 0, 1])
    # The known rows weigh 2/3, 2, 2/3 and 2/3 of their mean, and take up that many ranks.
    found = ranking_score(labels, scores, qid=[0] * 6, measure=name, k=3, sample_weight=weights)
    by_rank = [2, 0, 1 / 3]
    ideal = [2 + 2 / 3, 2 / 3 + 2 / 3, 0]
    expected = {"ndcg": dcg(by_rank, 3) / dcg(ideal, 3), "value": dcg(by_rank, 3)}
    assert found == pytest.approx((expected | {"mean": 7 / 9, "recall": 1 / 2})[name], rel=1e-6)


def sample(seed, n_queries=3, size=7):
    rng = np.random.default_rng(seed)
    n = n_queries * size
    y = np.column_stack([rng.integers(0, 3, n), rng.lognormal(0, 1, n) * (rng.random(n) < 0.6)])
    return y, rng.permutation(np.repeat(range(n_queries), size)), rng


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("minimize", [None, 1])
@pytest.mark.parametrize("name", KINDS)
def test_derivatives_are_those_of_the_cost(name, minimize, weighted):
    y, qid, rng = sample(0)
    y[rng.random(len(y)) < 0.3, 0] = np.nan
    weights = rng.uniform(0.5, 2, y.shape) if weighted and KINDS[name].takes_row_weights else None
    data = RankingData.read(y, qid, missing_labels="unknown", sample_weight=weights)
    objective = Objective(data, measures_of(data.labels, name, minimize, 3, "linear"), Loss())
    scores, step = rng.permutation(len(y)) * 0.2, 0.05  # no step changes the order
    nudges = step * np.eye(len(y))
    above, below = (
        3 * np.array([objective.evaluate(s) for s in scores + d]) for d in (nudges, -nudges)
    )
    centre, slopes = 3 * objective.evaluate(scores), (above - below) / (2 * step)
    assert_allclose(objective.gram(), slopes.T @ slopes / 3, rtol=2e-3, atol=1e-4)
    for label, one_hot in enumerate(np.eye(2)):
        gradient, hessian = objective.derivatives(one_hot)
        assert np.abs(gradient).max() > 0.05
        assert_allclose(gradient, slopes[:, label], atol=3e-4)
        assert_allclose(hessian, ((above + below - 2 * centre) / step**2)[:, label], atol=3e-3)
    assert_allclose(objective.evaluate(0 * scores), objective.untrained_costs, rtol=1e-5)


@pytest.mark.parametrize("truncation_level", [2, 30])
def test_weighted_ties_cost_their_mean_over_row_orders(truncation_level):
    labels, weights = np.array([1, 3, 0, 2, 1.0]), np.array([1, 2, 3, 0.5, 1])
    scores = np.array([2, 1, 1, 1, 0.0])

    def cost(scores):
        options = {"sample_weight": weights, "truncation_level": truncation_level}
        return lambdamart_cost(labels, scores, qid=[0] * 5, **options)

    untied = [cost(scores + 1e-7 * np.array([0, *order, 0])) for order in permutations(range(3))]
    assert cost(scores) == pytest.approx(np.mean(untied), rel=1e-5)


@pytest.mark.parametrize("name", KINDS)
def test_a_cost_counts_only_the_rows_and_queries_that_are_known(name):
    y, qid, rng = sample(1, n_queries=8)
    scores, known = rng.normal(size=len(y)), (qid < 3) & (rng.random(len(y)) < 0.7)
    options = {"measure": name, "truncation_level": 2}
    dropped = lambdamart_cost(y[known, 0], scores[known], qid=qid[known], **options)
    whole = lambdamart_cost(y[:, 1], scores, qid=qid, **options)
    weights = np.column_stack([known, np.ones(len(y))])
    assert_allclose(
        lambdamart_cost(y, scores, qid=qid, sample_weight=weights, **options), [dropped, whole]
    )
    y[~known, 0] = np.nan
    assert_allclose(
        lambdamart_cost(y, scores, qid=qid, missing_labels="unknown", **options), [dropped, whole]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "revenue@5"}, "one of 'ndcg', 'value'.*got 'revenue@5'"),
        ({"measure": "value@0"}, "positive cut-off"),
        ({"measure": "map"}, "'0' is negative in row 1.*map takes values from 0"),
        ({"measure": {"other": "map"}}, "'other', which y does not have"),
        ({"minimize": "price"}, "minimize names the label 'price'"),
        ({"missing_labels": "drop"}, "'raise', 'unknown' or a number"),
        ({"judged": [1]}, "judged must be"),
        ({"judged": ([1], ["0"])}, "No query of judged"),
        ({"y_true": [1, 0], "measure": "mrr", "sample_weight": [1, 2]}, "mrr is not defined"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        ranking_score(**{"y_true": [1, -1], "y_score": [0, 1], "qid": [0, 0]} | options)
