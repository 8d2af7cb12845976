"""Fitting on shards and in one process, with settings under which both give the same model."""

import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from skmlltr.distributed import fit
from tests.distributed.fits import LABELS, dd

pytest.importorskip("distributed")
from tests.distributed.threads import Threads

# LightGBM's two learners make the same splits only with a floor on weight alone, no random
# thresholds and no penalty. Under a penalty, one process skips features that could not split a
# leaf's parent. It also bins a guardrail's rows with revenue by themselves, so no bins may merge.
# Such rows weigh 1 each, so rounding would decide whether a leaf reaches a whole floor.
# The data-parallel learner was seen to miss a split of three rows, so the floor is above that.
EXACT = {
    "n_estimators": 8, "num_leaves": 6, "min_child_samples": 1, "min_child_weight": 4.5,
    "random_state": 0, "n_jobs": 1, "reg_lambda": 0,
    "booster_params": {"extra_trees": False, "min_data_in_bin": 1},
}  # fmt: skip
GUARDED = {"primary": "revenue", "max_drop": {"relevance": 0.1}}
FEATURES = ["title_match", "semantic_similarity", "click_rate", "price"]


def lazy(table, npartitions=3):
    return dd.from_pandas(table, npartitions=npartitions, sort=False)


def shared(ranker, table, client=None, **options):
    options = {"labels": LABELS, "features": FEATURES, "client": client or Threads(3)} | options
    return fit(clone(ranker), lazy(table), **options)


def local(ranker, table, **options):
    return clone(ranker).fit(table[FEATURES], table[LABELS], qid=table["qid"], **options)


def assert_same(there, here, table):
    assert there.measures_ == here.measures_
    assert_allclose(there.predict(table[FEATURES]), here.predict(table[FEATURES]), atol=1e-4)
    assert getattr(there, "history_", {}).keys() == getattr(here, "history_", {}).keys()
    for name, values in getattr(here, "history_", {}).items():
        assert_allclose(there.history_[name], values, rtol=1e-4, atol=1e-6)
    for label, report in getattr(here, "constraints_", {}).items():
        for name, value in report.items():
            close = (
                value if isinstance(value, str | bool | None) else pytest.approx(value, rel=1e-5)
            )
            assert there.constraints_[label][name] == close
