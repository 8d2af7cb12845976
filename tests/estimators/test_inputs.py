"""Every kind of table and matrix gives the model that a plain one gives."""

import copy
import decimal
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from tests.estimators.samples import branded, quick, searches, splits_on

pytestmark = pytest.mark.filterwarnings("error", "ignore:The feature .* gives the label")


def read_only(values):
    array = np.array(values)
    array.flags.writeable = False
    return array


def arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


def chunked(frame):
    return pa.concat_tables([arrow(frame[:100]), arrow(frame[100:])])


def with_repeated_entries(frame):
    whole = scipy.sparse.csr_matrix(frame.to_numpy(float))
    halves = (np.repeat(whole.data / 2, 2), np.repeat(whole.indices, 2), whole.indptr * 2)
    return scipy.sparse.csr_matrix(halves, shape=whole.shape)


TABLES = {
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: arrow(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "repeated index": lambda frame: frame.set_axis(["row"] * len(frame)),
    "reversed index": lambda frame: frame.set_axis(frame.index[::-1]),
    "two-level index": lambda frame: frame.set_index([frame.index % 2, frame.index // 2]),
    "polars": lambda frame: pl.from_arrow(arrow(frame)),
    "arrow": arrow,
    "chunked arrow": chunked,
    "record batch": lambda frame: arrow(frame).to_batches()[0],
}
MATRICES = {
    "rows": lambda frame: np.ascontiguousarray(frame, dtype=float),
    "columns": lambda frame: np.asfortranarray(frame, dtype=float),
    "strided": lambda frame: np.repeat(frame.to_numpy(float), 2, axis=1)[:, ::2],
    "big-endian": lambda frame: frame.to_numpy(float).astype(">f8"),
    "read-only": lambda frame: read_only(frame.to_numpy(float)),
    "objects": lambda frame: frame.to_numpy(object),
    "masked": lambda frame: np.ma.masked_equal(frame.fillna(-9).to_numpy(float), -9),
    "lists": lambda frame: frame.to_numpy(float).tolist(),
    "csr": lambda frame: scipy.sparse.csr_array(frame.to_numpy(float)),
    "csc": lambda frame: scipy.sparse.csc_matrix(frame.to_numpy(float)),
    "coo": lambda frame: scipy.sparse.coo_array(frame.to_numpy(float)),
    "repeated entries": with_repeated_entries,
    "object frame": lambda frame: frame.astype(object),
    "sparse frame": lambda frame: frame.astype(pd.SparseDtype(float, 0)),
    "sparse frame of NaN": lambda frame: frame.astype(pd.SparseDtype(float, np.nan)),
}


@pytest.mark.parametrize("convert", TABLES.values(), ids=TABLES)
def test_tables(convert):
    X, y, qid = branded()
    X.loc[::7, ["match", "brand"]] = np.nan
    X["grade"] = y["relevance"].astype("Int16").mask(X.index % 2 == 0)
    X["sold"] = (y["revenue"] > 1).astype("boolean").mask(X.index % 3 == 0)
    X["unknown"] = None
    plain = X.astype({"grade": float, "sold": float, "unknown": float})
    expected = quick(n_estimators=10).fit(plain, y, qid=qid)
    assert all(splits_on(expected, name) for name in ("brand", "grade", "sold"))

    table = convert(X.assign(qid=[f"q{id}" for id in qid]))
    ranker = quick(n_estimators=10).fit(table, convert(y))
    assert ranker.label_names_ == ["relevance", "revenue"]
    assert list(ranker.feature_names_in_) == list(X.columns)
    for model in (ranker, expected):
        assert_array_equal(model.predict(table), expected.predict(plain))
        assert model.score(table, convert(y)) == expected.score(plain, y, qid=qid)


@pytest.mark.parametrize("categorical", [None, [3]])
@pytest.mark.parametrize("convert", MATRICES.values(), ids=MATRICES)
def test_matrices_give_the_same_scores_and_are_not_modified(convert, categorical):
    X, y, qid = searches(60)
    X = X.mask(X.abs() < 0.3, 0).mask(X > 1.5)
    X["shop"] = np.array([0, 70, 5, 30, 5])[y["relevance"].astype(int)]
    ranker = quick(categorical_features=categorical)
    expected = copy.copy(ranker).fit(X, y, qid=qid).predict(X)
    given = convert(X)
    before = copy.deepcopy(given)
    assert_array_equal(ranker.fit(given, convert(y), qid=qid).predict(given), expected)
    assert ranker.feature_importances_[3] > 0
    if scipy.sparse.issparse(given):
        given, before = given.data, before.data
    assert_array_equal(np.asarray(given, dtype=float), np.asarray(before, dtype=float))


COLUMNS = {
    "list": np.ndarray.tolist,
    "read-only": read_only,
    "column vector": lambda values: values[:, np.newaxis],
    "series": lambda values: pd.Series(values, index=np.arange(len(values))[::-1]),
    "nullable": lambda values: pd.Series(values).convert_dtypes(),
    "categorical": pd.Categorical,
    "polars": pl.Series,
    "arrow": pa.array,
    "chunked arrow": lambda values: pa.chunked_array([values[:9], values[9:]]),
}


@pytest.mark.parametrize("convert", COLUMNS.values(), ids=COLUMNS)
def test_single_columns(convert):
    X, y, qid = searches()
    label, weights = y["revenue"].to_numpy(), 1 + qid % 3
    expected = quick().fit(X, label, qid=qid, sample_weight=weights)
    ranker = quick().fit(X, convert(label), qid=convert(qid), sample_weight=convert(weights))
    assert_array_equal(ranker.predict(X), expected.predict(X))


def test_frames_are_not_modified():
    X, y, qid = branded()
    X = X.assign(qid=qid).rename(columns={"noise": 7})
    inputs = {"X": X, "y": y.set_axis([0, 1], axis=1), "sample_weight": np.full(len(X), 2.0)}
    before = copy.deepcopy(inputs)
    quick(gain="exponential", early_stopping_rounds=2).fit(**inputs).score(**inputs)
    pd.testing.assert_frame_equal(inputs["X"], before["X"])
    pd.testing.assert_frame_equal(inputs["y"], before["y"])
    assert_array_equal(inputs["sample_weight"], before["sample_weight"])


@pytest.mark.parametrize(
    "names",
    [
        ["bm25:title", "price (€)", '{"a": [1]},\n'],
        ["a b", "a_b", ""],
        [2, 0, 1],
        [0, "price", None],
        pd.MultiIndex.from_tuples([("text", "a"), ("text", "b"), ("shop", "a")]),
    ],
)
def test_any_column_names(names):
    X, y, qid = searches()
    renamed = X.set_axis(names, axis=1)
    ranker = quick().fit(renamed, y, qid=qid)
    assert list(ranker.feature_names_in_) == [str(name) for name in renamed.columns]
    assert_array_equal(ranker.predict(renamed), quick().fit(X, y, qid=qid).predict(X))
    with pytest.raises(ValueError, match="another order"):
        ranker.predict(renamed.iloc[:, ::-1])


@pytest.mark.parametrize(
    "categories",
    [
        [10, 30, 2**60, 2**60 + 1],
        [-1.5, 0.1, 2.0, np.inf],
        ["1", 1, "", True + 1],
        pd.date_range("2024-01-01", periods=4),
        pd.interval_range(0, 4),
    ],
)
def test_any_category_values(categories):
    X, y, qid = branded()
    X["brand"] = X["brand"].cat.rename_categories(categories)
    ranker = quick().fit(X, y, qid=qid)
    assert splits_on(ranker, "brand")
    as_objects = X.astype({"brand": object})
    assert_array_equal(pickle.loads(pickle.dumps(ranker)).predict(as_objects), ranker.predict(X))


def test_decimals_and_infinite_features():
    X, y, qid = searches()
    X.loc[X["match"] > 1.5, "match"] = np.inf
    decimals = X.assign(price=[decimal.Decimal(str(price)) for price in X["price"]])
    assert_array_equal(
        quick().fit(decimals, y, qid=qid).predict(decimals), quick().fit(X, y, qid=qid).predict(X)
    )


@pytest.mark.parametrize("convert", [pd.DataFrame, TABLES["arrow-backed"], TABLES["polars"], arrow])
@pytest.mark.parametrize("value", ["1,5", "15", pd.Timestamp("2024-01-01"), pd.Timedelta(days=1)])
def test_text_and_dates_are_never_silently_numbers(convert, value):
    X, y, qid = searches()
    with pytest.raises(ValueError, match=r"Feature 'odd' must hold numbers.*category dtype"):
        quick().fit(convert(X.assign(odd=value)), y, qid=qid)
    with pytest.raises(ValueError, match="Label 'odd' must hold numbers"):
        quick().fit(X, convert(y.assign(odd=value)), qid=qid)


def test_a_column_of_objects_is_judged_by_its_values():
    X, y, qid = searches()
    mixed = pd.Series([True, 0, 1.5, None] * 60, dtype=object)
    ranker = quick().fit(X.assign(mixed=mixed), y, qid=qid)
    with pytest.raises(ValueError, match="such as 'n/a'"):
        ranker.predict(X.assign(mixed=mixed.fillna("n/a")))


def test_tables_that_cannot_be_read():
    X, y, qid = searches()
    with pytest.raises(ValueError, match="Feature 'embedding' must hold numbers"):
        quick().fit(pl.DataFrame({"embedding": X.to_numpy()}), y, qid=qid)
    with pytest.raises(ValueError, match="more than one column named 'price'"):
        quick().fit(X[["price", "price"]], y, qid=qid)
    with pytest.raises(TypeError, match="Collect it first"):
        quick().fit(pl.from_arrow(arrow(X)).lazy(), y, qid=qid)
    with pytest.raises(ValueError, match="could be the query column"):
        quick().fit(X.assign(a__qid=qid, b__qid=qid), y)
    with pytest.raises(ValueError, match="every feature is constant"):
        quick().fit(X * 0, y, qid=qid)
    with pytest.raises(ValueError, match="65 labels, and the limit is 64"):
        quick().fit(X, np.ones((len(X), 65)), qid=qid)


def peak_bytes(call):
    call()  # once untraced, for imports and compilation
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "wrap",
    [
        np.ascontiguousarray,
        np.asfortranarray,
        pd.DataFrame,
        lambda values: pd.DataFrame(values).assign(qid=np.arange(len(values)) // 20),
    ],
)
def test_float_features_are_not_copied(wrap, dtype):
    values = np.random.default_rng(0).integers(4, size=(4000, 250)).astype(dtype)
    X, y, qid = wrap(values), values[:, 0].copy(), np.arange(4000) // 20
    ranker = quick(n_estimators=1)
    assert peak_bytes(lambda: ranker.fit(X, y, qid=qid).predict(X)) < values.nbytes / 2


@pytest.mark.parametrize("categorical", [None, [1]])
def test_sparse_features_are_never_densified(categorical):
    _, y, qid = searches(250)
    wide = scipy.sparse.random_array((2000, 1000), density=1e-3, random_state=0)
    X = scipy.sparse.hstack([y.to_numpy().round(), wide], format="csc")
    ranker = quick(n_estimators=1, early_stopping_rounds=1, categorical_features=categorical)
    assert peak_bytes(lambda: ranker.fit(X, y, qid=qid).predict(X)) < 2000 * 1000 * 8 / 8
