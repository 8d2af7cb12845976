"""Types of table and id that NumPy does not have."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from skmlltr import FrontRanker, LSRanker, QueryKFold
from tests.estimators.samples import branded, quick, searches

X, y, qid = searches(30)
STRUCTS = pl.DataFrame({"user": qid // 5, "search": qid % 5}).to_struct()
LONG = pl.Series([2**100 + int(id) for id in qid], dtype=pl.Int128)


@pytest.mark.parametrize(
    "ids",
    [
        LONG,
        STRUCTS,
        STRUCTS.to_arrow(),
        pd.Series(pd.arrays.ArrowExtensionArray(STRUCTS.to_arrow())),
    ],
    ids=["128 bits", "polars struct", "Arrow struct", "pandas struct"],
)
def test_wide_and_nested_ids_give_the_same_queries(ids):
    expected = quick().fit(X, y, qid=qid).rank(X, qid=qid)
    assert_array_equal(quick().fit(X, y, qid=ids).rank(X, qid=ids), expected)
    if isinstance(ids, pl.Series):
        table = pl.from_pandas(X).with_columns(qid=ids)
    elif isinstance(ids, pa.Array):
        table = pa.table(X).append_column("qid", ids)
    else:
        table = X.assign(qid=ids)
    assert_array_equal(quick().fit(table, y).rank(table), expected)
    assert_array_equal(next(QueryKFold(3).split(table))[1], next(QueryKFold(3).split(X, y, qid))[1])


def test_na_in_an_array_is_missing():
    gaps = X.mask(X < -1)
    array = gaps.astype("Float64").to_numpy(object)
    assert any(cell is pd.NA for cell in array.flat)
    expected = quick().fit(gaps, y, qid=qid).predict(gaps)
    assert_array_equal(quick().fit(array, y, qid=qid).predict(array), expected)


@pytest.mark.parametrize("kind", [LSRanker, FrontRanker])
@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, np.array, scipy.sparse.csr_array]
)
def test_no_candidates_get_no_scores(kind, convert):
    table = convert(X)
    ranker = quick(kind).fit(table, y, qid=qid)
    assert ranker.predict(table[:0]).shape == ranker.rank(table[:0], qid=[]).shape == (0,)
    with pytest.raises(ValueError, match="0 rows"):
        quick(kind).fit(table[:0], y[:0], qid=qid[:0])


def test_no_candidates_with_categories_have_no_contributions():
    X, y, qid = branded()
    assert quick().fit(X, y, qid=qid).predict(X[:0], pred_contrib=True).shape == (0, 5)
