"""What needs no cluster: refusals, and how rows are sharded."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from skmlltr import LSRanker, ParetoSweep, WCRanker
from skmlltr.distributed import fit
from skmlltr.distributed._reader import Reader, bucket_numbers, stacked
from skmlltr.distributed._sharding import common_schema

dd = pytest.importorskip("dask.dataframe")

LABELS = ["relevance", "revenue"]


@pytest.mark.parametrize(
    ("ranker", "arguments", "message"),
    [
        (ParetoSweep(LSRanker()), {}, "does not support ParetoSweep"),
        (LSRanker(), {"validation": np.ones(3)}, "validation must be a Dask DataFrame"),
        (LSRanker(), {"weight_column": {"revenue": "prize"}}, "weight_column names 'prize'"),
        (LSRanker(), {"weight_column": {"revenu": "price"}}, "weight_column.*'revenu'"),
        (LSRanker(), {"features": ["prize"]}, "features names 'prize'"),
        (LSRanker(), {"time_column": "qid"}, "'qid' is named more than once"),
        (WCRanker(), {"reference_model": {}}, "empty dict"),
        (LSRanker(min_child_samples=0), {}, "does not support min_child_samples=0"),
        (LSRanker(booster_params={"linear_trees": True}), {}, "does not support linear_tree"),
        (LSRanker(booster_params={"mc_method": "advanced"}), {}, "monotone_constraints_method"),
        (LSRanker(booster_params={"device": "gpu"}), {}, "does not support device_type"),
        (LSRanker(learning_rate=-1), {}, "learning_rate must be"),
        (LSRanker(), {"reference_column": "price"}, "LSRanker cannot use reference_column"),
        (WCRanker(), {"reference_column": "prize"}, "reference_column.*Did you mean 'price'"),
        (WCRanker(), {"reference_column": "revenue"}, "'revenue' is named more than once"),
        (LSRanker(), {"labels": ["relevance", "Revenue"]}, "Did you mean 'revenue'"),
        (LSRanker(), {"labels": []}, "one or more column names"),
        (LSRanker(), {"labels": [0, 1]}, "one or more column names"),
        (LSRanker(qid_column="search"), {}, "no column or index named 'search'"),
        (LSRanker(booster_params={"linear_tree": False, "device": "cpu"}), {}, "No Dask client"),
    ],
)
def test_refusals_name_the_cause(table, ranker, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(ranker, dd.from_pandas(table, npartitions=2), **({"labels": LABELS} | arguments))


def test_a_pandas_frame_is_refused(table):
    with pytest.raises(TypeError, match="must be a Dask DataFrame"):
        fit(LSRanker(), table, labels=LABELS)


def test_without_dask_the_package_imports_and_fit_names_the_extra():
    program = (
        "import sys; sys.modules['dask'] = sys.modules['distributed'] = None\n"
        "from skmlltr import LSRanker, distributed\n"
        "distributed.fit(LSRanker(), None, labels='a')"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stderr.splitlines()[-1].endswith(
        "needs Dask: pip install 'dask[dataframe,distributed]'."
    )


@given(st.lists(st.integers(-(2**24), 2**24), min_size=1), st.integers(1, 9))
def test_an_id_goes_to_the_same_shard_under_any_dtype(ids, n_shards):
    expected = [bucket_numbers(pd.Series([one]), n_shards)[0] for one in ids]
    assert set(expected) <= set(range(n_shards))
    for dtype in ("int32", "Int64", "float64", "object", "category", "int64[pyarrow]"):
        assert bucket_numbers(pd.Series(ids, dtype=dtype), n_shards).tolist() == expected


@pytest.mark.parametrize("ids", [np.arange(4000) * 4, [f"query {n}" for n in range(4000)]])
def test_shards_are_even(ids):
    assert np.bincount(bucket_numbers(pd.Series(ids), 4)) == pytest.approx([1000] * 4, rel=0.1)


def test_stacking_keeps_order_precision_and_sparsity():
    parts = [np.ones((2, 3), np.float32), np.empty((0, 3)), np.full((1, 3), 0.1)]
    np.testing.assert_array_equal(stacked(list(parts)), np.vstack(parts))
    sparse = stacked([scipy.sparse.csr_matrix(parts[0]), parts[2]])
    np.testing.assert_array_equal(sparse.toarray(), np.vstack(parts))


def test_partitions_that_disagree_on_categorical_columns_are_refused(table):
    reader = Reader.of(LSRanker(), dd.from_pandas(table), LABELS)
    partitions = [table, table.iloc[:0], table.astype({"query_words": "category"})]
    surveys = [reader.survey(partition, n, 2) for n, partition in enumerate(partitions)]
    with pytest.raises(ValueError, match="Partitions 0 and 2 differ"):
        common_schema(surveys)
