"""Categories add no nodes, and a model that OpenSearch cannot take is refused."""

import json

import numpy as np
import pandas as pd
import pytest

from skmlltr import LSRanker
from skmlltr.cli import main
from skmlltr.export import _opensearch, export_model
from tests.export import engines
from tests.export.handwritten import Handwritten, assert_same_scores


@pytest.fixture(scope="module")
def fitted():
    """A default model of simulated rows, in which three categorical features matter most."""
    rng, n = np.random.default_rng(0), 8000
    X = pd.DataFrame(
        {name: rng.integers(k, size=n) for name, k in [("a", 200), ("b", 50), ("c", 12)]}
    )
    utility = rng.normal(size=200)[X].sum(axis=1) + rng.normal(size=n)
    X["price"] = np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(size=n))
    ranker = LSRanker(categorical_features=[0, 1, 2], n_jobs=1, random_state=0)
    return ranker.fit(X, np.clip(utility, 0, 4), qid=np.arange(n) // 10), X.to_numpy()[:200]


def test_a_default_model_with_three_categorical_features_stays_small(fitted, tmp_path):
    path = tmp_path / "model.out"
    assert_same_scores(*fitted, "elasticsearch", tmp_path)
    assert path.read_text().count("node_index") < 60_000
    assert_same_scores(*fitted, "opensearch", tmp_path)
    nodes = sum(2 * tree["num_leaves"] - 1 for tree in fitted[0].booster_.dump_model()["tree_info"])
    assert path.read_text().count("nodeid") == nodes + 1  # and the constant tree
    # Each query counts against Lucene's 1,024 clauses, and an expression does not.
    languages = [feature["template_language"] for feature in engines.feature_set(path)]
    assert languages.count("mustache") == 4


@pytest.mark.parametrize(
    ("format", "leaf"),
    [
        ("solr", '"value"'),
        ("ranklib", "<output>"),
        ("opensearch", '\\"leaf'),
        ("elasticsearch", "leaf_value"),
    ],
)
def test_a_split_on_the_segment_at_each_root_copies_nothing(format, leaf, tmp_path):
    segments = [set(range(first, 40, 3)) for first in range(3)]
    trees = [(0, own, "right", (1, t, "zero", 1.0, t), 0.0) for own in segments for t in (2, 3)]
    ranker = Handwritten().fit(trees, 2, categories={0: [f"s{i}" for i in range(40)]})
    rows = [[segment, x] for segment in [*range(40), np.nan] for x in (1, 2.5, 4)]
    serving = assert_same_scores(ranker, rows, format, tmp_path)
    constant_tree = 1
    assert (tmp_path / "model.out").read_text().count(leaf) == 3 * len(trees) + constant_tree
    assert len(serving.get("indicators", segments)) == len(segments)


def test_trees_too_long_for_opensearch_are_refused_whatever_the_cache(tmp_path, monkeypatch):
    path = tmp_path / "m.json"
    ranker = Handwritten().fit([(0, 0.5, "zero", 0, 1)] * 1000, names=["x" * 50_000])
    with pytest.raises(ValueError, match="accepts at most 50,000,000") as error:
        export_model(ranker, path, format="opensearch", cache_mb=0.01)
    assert "cache" not in str(error.value)
    assert not list(tmp_path.iterdir())

    ranker = Handwritten().fit([(0, 0.5, "zero", 0, 1)])
    export_model(ranker, path, format="opensearch")
    length = len(json.loads(path.read_text())["model"]["model"]["definition"])
    monkeypatch.setattr(_opensearch, "_MOST_CHARACTERS", length)
    export_model(ranker, path, format="opensearch")


def test_a_model_past_the_cache_is_refused_with_the_setting(fitted, tmp_path, capsys):
    fitted[0].save(tmp_path / "saved")
    command = [
        "export",
        str(tmp_path / "saved"),
        "--to",
        "opensearch",
        "--out",
        str(tmp_path / "m"),
    ]
    assert main([*command, "--cache-mb", "0.5"]) == 2
    error = capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["saved"]
    size = error.split("Set ltr.caches.max_mem to ")[1].split("mb")[0]
    assert main([*command, "--cache-mb", size, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["feature_set"] == str(tmp_path / "m.features.json")

    (tmp_path / "m").unlink()
    assert main(command) == 2  # the feature set may have been edited
    assert "m.features.json already exists" in capsys.readouterr().err


def test_nodes_and_features_both_fill_the_cache(tmp_path):
    def full(depth):
        return (0, depth, "zero", full(depth - 1), full(depth - 1)) if depth else 0.0

    many_nodes = Handwritten().fit([full(10)] * 5)  # at 32 bytes each, 0.31 MB
    with pytest.raises(ValueError, match="10,236 nodes"):
        export_model(many_nodes, tmp_path / "m", format="opensearch", cache_mb=0.3)
    export_model(many_nodes, tmp_path / "m", format="opensearch", cache_mb=0.32)
    long_feature = Handwritten().fit(
        [(0, set(range(900)), "right", 0, 1)], names=["x" * 3000], categories={0: [*range(900)]}
    )
    with pytest.raises(ValueError, match=r"caches 10 MB.* ltr.caches.max_mem to 11mb"):
        export_model(long_feature, tmp_path / "m", format="opensearch")


def test_a_split_too_long_for_the_plugins_compiler_is_refused(tmp_path):
    tree = (0, set(range(1001)), "right", 0, 1)
    ranker = Handwritten().fit([tree], names=["shop"], categories={0: [*range(2000)]})
    with pytest.raises(ValueError, match=r"1,001 values of 'shop'.* max_cat_threshold"):
        export_model(ranker, tmp_path / "m", format="opensearch")
