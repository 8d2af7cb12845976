from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skmlltr._data.page_cap import PageCap
from skmlltr._data.queries import Queries
from skmlltr.metrics import ranking_score
from tests.estimators.samples import quick, searches


def plain_page(rows, scores, table, caps, k):
    page, waiting = [], []
    for row in sorted(rows, key=lambda row: -scores[row]):
        counts = {name: Counter(table[name][page].dropna()) for name in caps}
        fits = all(counts[name][table[name][row]] < most for name, most in caps.items())
        (page if fits and len(page) < k else waiting).append(row)
    return page + waiting


@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 12), st.sampled_from([2, 5, 1000]))
def test_the_page_is_that_of_a_plain_loop(seed, most, k, n_levels):
    """Few levels give ties, and three sellers cannot fill most of these pages."""
    rng = np.random.default_rng(seed)
    qid, scores = rng.integers(3, size=40), 1.0 * rng.integers(n_levels, size=40)
    table = pd.DataFrame({"seller": rng.choice(["a", "b", "c", None], 40)})
    table["brand"] = rng.integers(6, size=40)
    caps = {"seller": most, "brand": 2}
    positions, capped = PageCap.read(caps, table, k).served(Queries.read(qid, 40), scores)
    for query in np.unique(qid):
        page = plain_page(np.flatnonzero(qid == query), scores, table, caps, k)
        assert positions[page].tolist() == list(range(1, len(page) + 1))
        assert (np.diff(capped[page]) <= 0).all()
        assert (np.diff(scores[page])[np.diff(capped[page]) == 0] == 0).all()


def test_a_ranker_serves_and_measures_the_capped_page_and_never_reads_its_column():
    X, y, qid = searches()
    sellers = X.assign(seller=np.where(X["match"] > 0, "big", "small"))
    plain = quick(k=4, n_estimators=30).fit(X, y["relevance"], qid=qid)
    capped = quick(k=4, n_estimators=30, page_cap={"seller": 1})
    capped.fit(sellers, y["relevance"], qid=qid)
    ranks = capped.rank(sellers, qid=qid)
    np.testing.assert_array_equal(capped.predict(sellers), plain.predict(X))
    np.testing.assert_array_equal(capped.predict(X), plain.predict(X))
    assert list(capped.feature_names_in_) == list(X)
    first_two = sellers["seller"][ranks <= 2].groupby(qid[ranks <= 2]).nunique()
    assert first_two.mean() > 1.9
    served = ranking_score(y["relevance"], -ranks, qid=qid, k=4)
    assert capped.score(sellers, y["relevance"], qid=qid) == pytest.approx(served, abs=2e-3)
    assert served < plain.score(X, y["relevance"], qid=qid) - 0.02


@pytest.mark.parametrize(
    ("caps", "message"),
    [
        ({"seller": 0}, "at least 1, but is 0 for 'seller'"),
        ({"seller": 1.5}, "whole number"),
        ({"seler": 2}, "Did you mean 'seller'"),
        ("seller", "must be a dict"),
    ],
)
def test_a_bad_cap_names_its_cause(caps, message):
    X, y, qid = searches()
    with pytest.raises(ValueError, match=message):
        quick(page_cap=caps).fit(X.assign(seller=1), y, qid=qid)
