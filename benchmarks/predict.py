"""`predict` on a pandas frame of 100 rows, against the bare booster on an array."""

import json
import timeit

import numpy as np
import pandas as pd

from benchmarks._data import mslr
from skmlltr import LSRanker
from skmlltr.datasets import make_shop_search


def ratio(X, y, qid):
    ranker = LSRanker(n_jobs=1).fit(X, y["relevance"], qid=qid)
    frame = X[:100].copy()
    codes = {name: frame[name].cat.codes for name in frame.select_dtypes("category")}
    array = np.ascontiguousarray(frame.assign(**codes))
    calls = (lambda: ranker.predict(frame), lambda: ranker.booster_.predict(array, num_threads=1))
    ours, bare = np.min([[timeit.timeit(call, number=2) for call in calls] for _ in range(500)], 0)
    return round(float(ours / bare), 2)


def measure():
    """By the kinds of column. The shop has 18 of floats, and the wide frame 132."""
    X, y, qid = make_shop_search(500, random_state=0)
    counts = np.random.default_rng(0).integers(5, size=len(X))
    wide, *labels_and_ids = mslr()
    return {
        "floats": ratio(X, y, qid),
        "wide": ratio(pd.DataFrame(wide).add_prefix("f"), *labels_and_ids),
        "with_integers": ratio(X.assign(count=counts), y, qid),
        "with_a_category": ratio(X.assign(brand=pd.Categorical(counts.astype(str))), y, qid),
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
