import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from skmlltr._certify.evaluation import Evaluation, Evaluator
from skmlltr._measures.scoring import Axis, Figures
from skmlltr._report.segments import Facets

N_QUERIES = 300
MODEL, REFERENCE = np.random.default_rng(0).random((2, N_QUERIES, 1))


def broken_down(facets, model=MODEL, users=None):
    def evaluate(segments):
        ranges = np.tile(np.where(np.isnan(model), np.nan, 1e-6), 2)
        queries = np.arange(N_QUERIES, dtype=np.uint64)
        axes = [Axis("clicks", "ndcg")] * 2
        evaluator = Evaluator(axes, np.ones_like(ranges), ranges, queries, users, segments)
        rankings = [Figures(np.tile(x, 2), np.empty((0, N_QUERIES, 2))) for x in (model, REFERENCE)]
        return Evaluation(
            sample=evaluator.sample,
            rankings=list(map(evaluator, rankings)),
            candidates=[0],
            references={"production": 1},
        )

    [found] = facets.broken_down(evaluate)
    return found


def test_the_largest_segments_are_named_and_the_rest_are_one():
    values = np.repeat([f"c{at:02}" for at in range(25)], [34] + [12] * 22 + [1, 1])
    found = broken_down(Facets(columns={"country": pd.Categorical(values)}))
    assert found.names == [*(f"c{at:02}" for at in range(19)), "(all others)"]
    assert found.sizes == [34, *[12] * 18, 50]
    low, high = ttest_rel(MODEL[-50:, 0], REFERENCE[-50:, 0]).confidence_interval(1 - 0.05 / 20)
    difference, margin = found.changes[0, 0, -1, 0]
    assert difference == pytest.approx((low + high) / 2)
    assert margin == pytest.approx((high - low) / 2, rel=0.15)  # some queries share a batch


def test_a_users_queries_count_once():
    users = np.arange(N_QUERIES, dtype=np.uint64) // 10
    alike = REFERENCE + MODEL[users.astype(int)]
    found = broken_down(Facets(np.zeros(N_QUERIES)), alike, users)
    low, high = ttest_rel(alike[::10, 0], REFERENCE[::10, 0]).confidence_interval()
    assert found.changes[0, 0, 0, 0] == pytest.approx([(low + high) / 2, (high - low) / 2])


def test_no_figure_describes_a_few_queries():
    judged = np.where(np.arange(N_QUERIES)[:, np.newaxis] < 209, MODEL, np.nan)
    devices = pd.Categorical(np.repeat(["phone", "desktop", "watch"], [200, 99, 1]))
    found = broken_down(Facets(columns={"device": devices}), judged)
    assert found.names == ["phone", "desktop"]
    assert np.isnan(found.changes[0, 0, :, 0, 0]).tolist() == [False, True]


@pytest.mark.parametrize(
    ("times", "names", "sizes"),
    [
        (np.repeat([3, 1, 2], [9, 200, 91]), ["from 1", "from 2"], [200, 100]),
        (np.repeat([1, 2], [5, 295]), ["from 2"], [295]),
        (
            np.repeat([1700012345, 1700098765], 150),
            ["from 1,700,000,000", "from 1,700,100,000"],
            [150] * 2,
        ),
        (
            np.repeat(np.array(["2030-01-01T08:00:07", "2030-01-01T09:30:01"], "M8[s]"), 150),
            ["from 2030-01-01 08:00", "from 2030-01-01 09:30"],
            [150] * 2,
        ),
    ],
)
def test_periods_keep_equal_times_together_and_are_named_coarsely(times, names, sizes):
    found = broken_down(Facets(times))
    assert (found.names, found.sizes) == (names, sizes)
