"""A small frame is read by a shorter way than a large one, and must give the same."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skmlltr._data.features import Features

COLUMNS = {
    "float32": np.array([0.1, np.nan, 3], dtype=np.float32),
    "float64": [0.1, 0.2, np.inf],
    "int": [2**40 + 1, -2, 3],
    "bool": [True, False, True],
    "nullable": pd.array([1, None, 3], dtype="Int64"),
    "words": pd.Categorical(["b", None, "a"]),
    "long ids": pd.Categorical([2**60, 2**60 + 1, 2**60 + 2], [2**60, 2**60 + 1, 2**60 + 2]),
    "days": pd.Categorical(pd.to_datetime(["2026-01-02", None, "2026-01-01"])),
}


@given(
    names=st.lists(st.sampled_from(list(COLUMNS)), min_size=1, unique=True),
    ids=st.sampled_from([None, [7, 7, 8], ["x", "x", "y"]]),
    place=st.integers(0, 8),
)
def test_a_request_is_read_as_the_training_rows_were(names, ids, place):
    frame = pd.DataFrame({name: COLUMNS[name] for name in names})
    if ids:
        frame.insert(min(place, len(names)), "qid", ids)
    before = frame.copy()
    trained = Features.learn(frame, "qid", "from_dtype")
    assert_array_equal(Features.read(frame, "qid", trained.schema, "it").matrix, trained.matrix)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("values", [["1", "2", "3"], pd.date_range("2026-01-01", periods=3)])
def test_a_request_with_text_or_dates_for_a_number_is_refused(values):
    schema = Features.learn(pd.DataFrame({"a": [1, 2, 3], "b": 0.5}), "qid", None).schema
    with pytest.raises(ValueError, match="'a' must hold numbers"):
        Features.read(pd.DataFrame({"a": values, "b": 0.5}), "qid", schema, "it")
