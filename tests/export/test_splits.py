"""Every engine takes the branch that LightGBM takes."""

import itertools
import json

import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skmlltr.export import _ranklib, export_model
from skmlltr.export._export import FORMATS
from tests.export import engines
from tests.export.handwritten import DECISION_TYPES, Handwritten, around, assert_same_scores

ZERO = float(np.float32(1e-35))
THRESHOLDS = [
    *(0.0, 1e-35, ZERO, -ZERO, 1e-20, -1e-17, 1e-6, 2.5e-6, -1e-6),
    *(0.1, -0.1, 0.5, 1.5000000000000002, -0.9999995, 16777217.0, 1.7e12),
    *(1e300, -1e300, np.inf),
]
every_format = pytest.mark.parametrize("format", FORMATS)


@every_format
@pytest.mark.parametrize("missing", DECISION_TYPES)
def test_values_on_and_beside_a_threshold(format, missing, tmp_path):
    trees = [(i, threshold, missing, -1.0 - i, 2.0) for i, threshold in enumerate(THRESHOLDS)]
    values = [*around(THRESHOLDS), 1e36, -1e36]
    matrix = np.kron(np.eye(len(trees)), np.nan_to_num(values)[:, None])
    matrix = np.vstack([matrix, np.where(np.eye(len(trees)), np.nan, 1.0)])
    assert_same_scores(Handwritten().fit(trees, len(trees)), matrix, format, tmp_path)


@every_format
def test_zero_beside_ordinary_thresholds_of_one_feature(format, tmp_path):
    thresholds = [-3e8, -1e-17, -ZERO, ZERO, 1e-9, 0.1, 1e9, 1e300]
    sides = itertools.cycle(["left", "right", "zero"])
    trees = [(0, t, side, 0.0, 1.0) for t, side in zip(thresholds, sides, strict=False)]
    matrix = np.append(around(thresholds), [1e30, -1e30])[:, None]
    assert_same_scores(Handwritten().fit(trees), matrix, format, tmp_path)


@every_format
@pytest.mark.parametrize("trees", [[], [-0.25], [3.0, (0, 1.0, "zero", -5.0, 1.0), -0.5]])
def test_trees_without_a_split(format, trees, tmp_path):
    assert_same_scores(Handwritten().fit(trees), [[0.0], [2.0], [np.nan]], format, tmp_path)


@every_format
def test_nested_categorical_splits(format, tmp_path):
    inner = (3, {0, 31, 32, 33, 69}, "right", (1, {2, 3}, "right", 1.0, 2.0), 4.0)
    trees = [
        (1, {0, 2, 4}, "right", inner, (2, 0.5, "left", (1, {1, 4}, "zero", 8.0, 16.0), inner)),
        (3, {68}, "zero, marked left", -32.0, 0.0),
    ]
    categories = {0: ["never", "split"], 1: list("abcde"), 3: list(range(100, 170))}
    ranker = Handwritten().fit(trees, 4, categories=categories)
    grid = itertools.product([1], [*range(5), np.nan], [0, 1, np.nan], [*range(70), np.nan])
    assert_same_scores(ranker, list(grid), format, tmp_path)


@every_format
@pytest.mark.parametrize("missing", DECISION_TYPES)
def test_thresholds_on_the_codes_of_an_ordered_category(format, missing, tmp_path):
    trees = [(0, t, missing, 0.0, 2.0**i) for i, t in enumerate([-1e300, ZERO, 1.5, 1e300])]
    ranker = Handwritten().fit(trees, categories={0: list("smlx")})
    assert_same_scores(ranker, [[0], [1], [2], [3], [np.nan]], format, tmp_path)


@every_format
def test_a_split_may_be_listed_before_its_parent(format, tmp_path):
    """As when a new root is put on a tree, and the old root moves to the end."""
    tree = (0, 3.0, "zero", (0, 1.0, "zero", (0, 2.0, "zero", 1.0, 2.0), 4.0), 8.0)
    text = Handwritten().fit([tree]).booster_.model_to_string()
    text = text.replace("left_child=1 2 -1", "left_child=2 -1 1")
    assert "left_child=2 -1 1" in text
    ranker = Handwritten()
    ranker.booster_ = lightgbm.Booster(model_str=text)
    assert_same_scores(ranker, [[0.5], [1.5], [2.5], [3.5]], format, tmp_path)


def chain(depth):
    tree = 0.0
    for level in range(depth):
        tree = (0, depth - level, "zero", (level + 1) / 100, tree)
    return tree


@every_format
def test_the_deepest_tree_allowed(format, tmp_path):
    ranker = Handwritten().fit([chain(256)])
    assert_same_scores(ranker, np.arange(0, 258, 0.5)[:, None], format, tmp_path)


@pytest.mark.parametrize("format", FORMATS[1:])
def test_a_deeper_tree_is_left_to_lightgbm(format, tmp_path):
    ranker = Handwritten().fit([chain(257)])
    with pytest.raises(ValueError, match=f"Cannot export to {format}: .* 256 levels deep"):
        export_model(ranker, tmp_path / "model", format=format)
    assert_same_scores(ranker, [[256.5], [300]], "lightgbm", tmp_path)


@pytest.mark.parametrize("format", ["onnx", "opensearch", "solr", "ranklib"])
def test_a_thousand_trees_add_up_in_float32(format, tmp_path):
    rng = np.random.default_rng(0)
    trees = [(0, t, "zero", *rng.normal(scale=0.2, size=2)) for t in range(1000)]
    assert_same_scores(Handwritten().fit(trees), rng.uniform(0, 1000, (300, 1)), format, tmp_path)


POINTS = [-2.5, -ZERO, ZERO, 0.1, 0.7, 3.0, 1e300]
random_trees = st.recursive(
    st.integers(-50, 50).map(lambda value: value / 8),
    lambda child: (
        st.tuples(
            st.integers(0, 1),
            st.sampled_from(POINTS),
            st.sampled_from(list(DECISION_TYPES)),
            child,
            child,
        )
        | st.tuples(
            st.integers(2, 3),
            st.sets(st.integers(0, 5), min_size=1),
            st.just("right"),
            child,
            child,
        )
    ),
    max_leaves=14,
)


def with_rows(trees):
    ranker = Handwritten().fit(trees, 4, categories={2: list("uvwxyz"), 3: list(range(6))})
    rng = np.random.default_rng(0)
    numbers = rng.choice([*around(POINTS), *[np.nan] * 8], (1500, 2))
    return ranker, np.hstack([numbers, rng.choice([*range(6), np.nan], (1500, 2))])


@given(st.lists(random_trees, min_size=1, max_size=3))
def test_random_trees(tmp_path_factory, trees):
    ranker, matrix = with_rows(trees)
    folder = tmp_path_factory.mktemp("random")
    for format in FORMATS:
        assert_same_scores(ranker, matrix, format, folder)


def test_opensearch_also_routes_absent_features_where_its_version_can(tmp_path):
    trees = [(0, 1.0, "left", (1, 1.0, "zero", 1.0, 2.0), (0, 3.0, "right", 4.0, 8.0))]
    ranker, path = Handwritten().fit(trees, names=["gaps", "full"]), tmp_path / "model.json"
    serving = export_model(ranker, path, format="opensearch")
    assert serving["missing"] == {"gaps": 1e38, "full": 0.0}
    for absent, row in [
        ("zero", [0.5, np.nan]),
        ("right", [np.nan, 0.5]),
        ("follows", [np.nan, np.nan]),
    ]:
        columns = {"gaps": np.array(row[:1]), "full": np.array(row[1:])}
        assert engines.opensearch(path, columns, absent) - serving["score_shift"] == [1.0]


def test_solr_needs_a_new_version_and_a_normalizer_only_for_cause(tmp_path):
    path = tmp_path / "model.json"
    ranker = Handwritten().fit([(0, 0.5, "zero", 0.0, (1, ZERO, "zero", 1.0, 2.0))], 2)
    assert export_model(ranker, path, format="solr")["engine_versions"] == "Solr 7.0 and later"
    assert ["norm" in feature for feature in json.loads(path.read_text())["features"]] == [0, 1]
    serving = export_model(Handwritten().fit([(0, 0.5, "left", 0, 1)]), path, format="solr")
    assert serving["engine_versions"] == "Solr 9.2 and later"


@pytest.mark.parametrize("power", range(20, 30))
def test_solr_splits_exactly_at_zero_beside_large_thresholds(power, tmp_path):
    thresholds = [-ZERO, ZERO, 1.5 * 2**power]
    ranker = Handwritten().fit([(0, t, "zero", 0.0, 1.0) for t in thresholds])
    assert_same_scores(ranker, around(thresholds)[:, None], "solr", tmp_path)


def test_solr_splits_a_timestamp_at_zero(tmp_path):
    # With thresholds past 1e9 the feature cannot be scaled enough to be exact at 1e-35 itself.
    ranker = Handwritten().fit([(0, ZERO, "zero", 0.0, (0, 1.7e12, "zero", 1.0, 2.0))])
    matrix = np.append(around([1.7e12]), [9e-36, 1.1e-35])[:, None]
    assert_same_scores(ranker, matrix, "solr", tmp_path)


@pytest.mark.parametrize(
    ("format", "thresholds", "reason"),
    [
        ("solr", [1e-20, 1e36], "adds 1e-6 to every threshold, and feature 'odd'"),
        ("opensearch", [2e38], "feature 'odd' has values above 1e\\+37"),
        ("ranklib", [2e38], "feature 'odd' has values above 1e\\+37"),
    ],
)
def test_thresholds_out_of_an_engines_reach(format, thresholds, reason, tmp_path):
    ranker = Handwritten().fit([(0, t, "left", 0, 1) for t in thresholds], names=["odd"])
    with pytest.raises(ValueError, match=reason):
        export_model(ranker, tmp_path / "model", format=format)


@every_format
@pytest.mark.parametrize("thresholds", [[1.7e9 + 0.5, 1.7e9 + 10.5], [1e100]])
def test_thresholds_that_float32_cannot_hold(format, thresholds, tmp_path):
    ranker = Handwritten().fit([(0, t, "zero", 0, 1) for t in thresholds], names=["time"])
    if format in ("solr", "ranklib"):
        with pytest.raises(ValueError, match=r"float32, which cannot tell apart .*'time'"):
            export_model(ranker, tmp_path / "model", format=format)
    else:
        values = [*thresholds, *np.nextafter(thresholds, np.inf), 0, np.nan]
        serving = assert_same_scores(ranker, np.c_[values], format, tmp_path)
        assert serving["precision"] == "float64" or list(serving["bins"]) == ["time"]


def nested(test, missing, n_features):
    tree = 1.0
    for feature in range(n_features):
        tree = (feature, test, missing, tree, -feature / 10)
    return tree


@every_format
def test_categories_that_would_multiply_without_end(format, tmp_path):
    categories = {feature: list(range(8)) for feature in range(30)}
    ranker = Handwritten().fit([nested({0, 2, 4, 6}, "right", 30)], 30, categories=categories)
    assert_same_scores(ranker, 2 + np.eye(31, 30), format, tmp_path)


def test_missing_values_that_would_multiply_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(_ranklib, "_MOST_COPIED_NODES", 2000)
    ranker, path = Handwritten().fit([nested(0.5, "left", 40)], 40), tmp_path / "model"
    with pytest.raises(ValueError, match="cannot test for missing values"):
        export_model(ranker, path, format="ranklib")
    assert_same_scores(ranker, np.where(np.eye(41, 40), 1.0, np.nan), "opensearch", tmp_path)
