"""Rankers around trees that are written out, to reach cases that training seldom does.

A tree is a leaf value or `(feature, test, missing, left, right)`. The test is a threshold or a set
of category codes; `missing` is "left", "right" or "zero", where training saw no missing value.
"""

import lightgbm
import numpy as np
from sklearn.base import BaseEstimator

from skmlltr.export import export_model
from tests.export.engines import ENGINES, assert_check_passes, sent, single

DECISION_TYPES = {"zero": 0, "zero, marked left": 2, "right": 8, "left": 10}
ARRAYS = ["split_feature", "threshold", "decision_type", "left_child", "right_child", "leaf_value"]


class Handwritten(BaseEstimator):
    def fit(self, trees, n_features=1, names=None, categories=None):
        n_features, categories = len(names) if names else n_features, categories or {}
        infos = ["-1:0:1" if i in categories else "none" for i in range(n_features)]
        header = [
            "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0",
            f"max_feature_idx={n_features - 1}\nobjective=lambdarank",
            "feature_names=" + " ".join(f"Column_{i}" for i in range(n_features)),
            "feature_infos=" + " ".join(infos) + "\n",
        ]
        blocks = [f"Tree={i}\n{tree_text(tree)}\n\n" for i, tree in enumerate(trees)]
        text = "\n".join([*header, *blocks, "end of trees\n\npandas_categorical:null\n"])
        self.booster_ = lightgbm.Booster(model_str=text)
        self.booster_.pandas_categorical = [categories[i] for i in sorted(categories)]
        if names:
            self.feature_names_in_ = names
        return self


def tree_text(tree):
    fields = {key: [] for key in ARRAYS} | {"cat_boundaries": [0], "cat_threshold": []}

    def add(node):
        if not isinstance(node, tuple):
            fields["leaf_value"].append(float(node))
            return -len(fields["leaf_value"])
        feature, test, missing, left, right = node
        kind = DECISION_TYPES[missing]
        if isinstance(test, set):
            bits = sum(1 << code for code in test)
            fields["cat_threshold"] += [
                bits >> at & 0xFFFFFFFF for at in range(0, max(test) + 1, 32)
            ]
            test, kind = len(fields["cat_boundaries"]) - 1, kind | 1
            fields["cat_boundaries"].append(len(fields["cat_threshold"]))
        here = len(fields["threshold"])
        for key, value in zip(ARRAYS, (feature, test, kind, None, None), strict=False):
            fields[key].append(value)
        fields["left_child"][here] = add(left)
        fields["right_child"][here] = add(right)
        return here

    add(tree)
    fields["num_leaves"] = [len(fields["leaf_value"])]
    fields["num_cat"] = [len(fields["cat_boundaries"]) - 1]
    return "\n".join(f"{key}={' '.join(map(str, values))}" for key, values in fields.items())


def around(thresholds):
    """Each threshold with its float64 and float32 neighbours, then zero and a missing value."""
    values = []
    for exact in np.array(thresholds, float), single(thresholds):
        with np.errstate(over="ignore"):
            values += [exact, np.nextafter(exact, np.inf), np.nextafter(exact, -np.inf)]
    values = np.concatenate(values)
    return np.append(np.unique(values[np.abs(values) < 1e37]), [0.0, np.nan])


def assert_same_scores(ranker, matrix, format, folder):
    """Export, serve `matrix` as the result says to, and compare with LightGBM's own scores."""
    path = folder / "model.out"
    serving = export_model(ranker, path, format=format)
    matrix = np.array(matrix, float)
    rounded = [name not in serving.get("bins", ()) for name in serving["features"]]
    matrix[:, rounded] = matrix[:, rounded].astype(serving["precision"])
    expected = ranker.booster_.predict(matrix)
    for engine in ENGINES[format]:
        scores = engine(path, sent(matrix, serving))
        assert scores.shape == expected.shape
        np.testing.assert_allclose(scores - serving["score_shift"], expected, rtol=0, atol=1e-4)
        if format in ("opensearch", "elasticsearch", "solr", "ranklib"):
            assert scores.min() >= 0
    assert_check_passes(path, serving)
    return serving
