"""The data that the benchmarks run on. Real samples are read from the folder SKMLLTR_DATA."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from skmlltr.datasets import load_letor, load_mslr


def sample_path(name):
    if "SKMLLTR_DATA" not in os.environ:
        raise SystemExit(f"Set SKMLLTR_DATA to the folder that holds {name}.")
    return Path(os.environ["SKMLLTR_DATA"], name)


def mslr():
    return load_mslr(sample_path("mslr_120q.txt.gz"))


def mq2008(features=(45,)):
    """MQ2008 with a further label, 1 - the feature, for each 1-based feature. These leave X."""
    X, relevance, qid = load_letor(sample_path("mq2008.txt.gz"))
    y = pd.DataFrame({"relevance": relevance} | {f"f{n}": 1 - X[:, n - 1] for n in features})
    return np.delete(X, [n - 1 for n in features], axis=1), y, qid


def expedia():
    table = pd.read_csv(sample_path("expedia_208q.csv"))
    y = table[["booking_bool", "click_bool", "prop_review_score"]].fillna(0)
    unused = ["srch_id", "date_time", "position", "gross_bookings_usd", *y.columns]
    return table.drop(columns=unused), y, table["srch_id"].to_numpy()


def kuairand():
    """A video feed, whose queries are users. Two columns of y are derived from features."""
    table = pd.read_parquet(sample_path("kuairand.parquet"))
    y = table[["is_click", "is_like", "long_view", "play_seconds"]].astype(float)
    X = table.drop(columns=["user_id", "video_id", "date", "is_hate", *y.columns])
    X = X.astype({name: "category" if X[name].dtype.kind == "O" else "float32" for name in X})
    y["duration"] = X["duration_seconds"].astype(float)
    y["little_shown"] = (X["shows"] < X["shows"].quantile(0.25)).astype(float)
    return X, y, table["user_id"].to_numpy()


def baskets():
    """A wholesaler's "buy it again" pages, and each row's buyer."""
    table = pd.read_parquet(sample_path("online_retail.parquet"))
    y = table[["bought", "revenue"]].astype(float)
    unused = ["basket", "user", "item", "time", "country", "family", "quantity", *y.columns]
    X = table.drop(columns=unused).astype("float32")
    return X, y, table["basket"].to_numpy(), table["user"].to_numpy()


def mslr_shaped(n_rows):
    """Copies of the MSLR sample's queries, at least `n_rows` rows in all.

    Each copy's non-zero fractional values are jittered by 2%, so that rows differ while the
    columns keep their sparsity and their few distinct counts.
    """
    X, y, qid = mslr()
    copies = -(-n_rows // len(X))
    rng = np.random.default_rng(0)
    jitter = np.float32(0.02) * (np.round(X) != X).any(axis=0)
    grown = np.empty((copies, *X.shape), dtype=np.float32)
    for copy in grown:
        copy[:] = X * (1 + jitter * rng.standard_normal(X.shape, dtype=np.float32))
    codes, distinct = pd.factorize(qid)
    qid = (codes + len(distinct) * np.arange(copies)[:, np.newaxis]).ravel()
    return grown.reshape(-1, X.shape[1]), pd.concat([y] * copies, ignore_index=True), qid
