"""Names and categories stay text, or are replaced and reported."""

import json

import lightgbm
import numpy as np
import pytest

from skmlltr.export import export_model
from skmlltr.export._export import FORMATS
from tests.export.handwritten import Handwritten, assert_same_scores

NAMES = [
    *("<b>x</b>", "</script>", "=1+1", "../x", "bm25:title", "bm25_title", "bm25 title"),
    *("two\nlines", "tab\t", "größe", "価格", 'say "hi"', "back\\slash", "{{query}}", "a*", ""),
    *("true", "max", "7", "Tree", "end of trees", "a-b", "user.age", "log(price)", "\\1"),
    *("attribute(price)", "fieldMatch(title).completeness"),
]


def export_named(format, folder):
    trees = [(i, 0.5, "zero", 0.0, i + 1.0) for i in range(len(NAMES))]
    ranker = Handwritten().fit(trees, names=NAMES)
    return assert_same_scores(ranker, np.eye(len(NAMES)), format, folder)


@pytest.mark.parametrize("format", FORMATS)
def test_each_name_reaches_its_own_feature(format, tmp_path):
    serving = export_named(format, tmp_path)
    assert serving["features"] == NAMES
    assert all(name.isidentifier() and name.isascii() for name in serving["renamed"].values())
    beside = {"model.features.json"} if format in ("opensearch", "solr") else set()
    assert {path.name for path in tmp_path.iterdir()} == {"model.out", *beside}


@pytest.mark.parametrize(
    ("format", "renamed"),
    [
        ("onnx", set()),
        ("ranklib", set()),
        ("opensearch", {"", "{{query}}"}),
        ("solr", {""}),
        ("elasticsearch", {"", "{{query}}", "a*"}),
        ("vespa", set(NAMES) - {"bm25_title", "Tree", *NAMES[-2:]}),
    ],
)
def test_only_what_the_engine_cannot_hold_is_renamed(format, renamed, tmp_path):
    assert set(export_named(format, tmp_path)["renamed"]) == renamed


def test_lightgbm_keeps_names_that_survive_its_own_tools(tmp_path):
    renamed = export_named("lightgbm", tmp_path)["renamed"]
    assert not {"<b>x</b>", "</script>", "../x", "価格", "bm25_title"} & set(renamed)
    assert renamed["bm25:title"] == "bm25_title_4"
    booster = lightgbm.Booster(model_file=tmp_path / "model.out")
    assert booster.dump_model()["feature_names"] == [renamed.get(name, name) for name in NAMES]


def test_elasticsearch_keeps_names_out_of_its_scripts(tmp_path):
    export_named("elasticsearch", tmp_path)
    config = json.loads((tmp_path / "model.out").read_text())["inference_config"]
    extractors = config["learning_to_rank"]["feature_extractors"]
    scripts = [entry["query_extractor"]["query"]["script_score"]["script"] for entry in extractors]
    assert len({script["source"] for script in scripts}) == 1
    assert scripts[0]["params"]["field"] == "<b>x</b>"


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("values", "in_vespa"),
    [
        (["new york", "rome"], ["new york", "rome"]),
        ([-7, 2.5], ["-7", "2.5"]),
        ([False, True], ["False", "True"]),
        (['"], 9, 9)', "two\nlines"], ["0", "1"]),
        (["{{tag}}", "{{{"], ["0", "1"]),
        (["", "é"], ["0", "1"]),
        ([1, "1"], ["0", "1"]),
    ],
)
def test_categories_of_any_kind(format, values, in_vespa, tmp_path):
    trees = [(0, {0}, "right", 1.0, (0, {1}, "right", 2.0, 4.0))]
    ranker = Handwritten().fit(trees, names=["city"], categories={0: values})
    serving = assert_same_scores(ranker, [[0], [1], [np.nan]], format, tmp_path)
    assert json.loads(json.dumps(serving, allow_nan=False)) == serving
    assert serving["categories"] == {"city": values}
    assert serving.get("category_strings") == ({"city": in_vespa} if format == "vespa" else None)


@pytest.mark.parametrize("format", ["opensearch", "elasticsearch", "solr", "ranklib"])
def test_what_the_export_defines_takes_no_features_name(format, tmp_path):
    names = ["x", "x_bin", "a.b", "a.b_in_1", "feature_2"]
    trees = [(0, -1.0, "zero", 0, 1), (2, {1}, "right", 0, 2)]
    trees += [(j, 0.5, "zero", 0, 4 * j) for j in (1, 3, 4)]
    ranker = Handwritten().fit(trees, names=names, categories={2: ["u", "v"]})
    serving = assert_same_scores(ranker, [*np.eye(5), [-2, 0, 0, 0, 0]], format, tmp_path)
    if "bins" in serving:
        assert serving["renamed"]["x"] == "x_bin_"
    else:
        assert serving["indicators"] == [{"name": "a.b_in_1_", "feature": "a.b", "values": ["v"]}]


def test_solr_reads_fields_and_keeps_categories_out_of_its_syntax(tmp_path):
    trees = [(0, {0, 1, 2, 3}, "right", 0, (1, -1.0, "left", 1, 2))]
    categories = {0: ['") OR *:*', "${x}", 20.0, True]}
    ranker = Handwritten().fit(trees, names=["a b", "price"], categories=categories)
    export_model(ranker, tmp_path / "m.json", format="solr")
    price, indicator = json.loads((tmp_path / "m.features.json").read_text())
    assert price["class"].endswith(".FieldValueFeature")
    assert price["params"] == {"field": "price", "defaultValue": "NaN"}
    escaped = r'a\ b:("\"\)\ OR\ \*\:\*" OR "\$\{x\}" OR "20" OR "true")^=1'
    assert indicator["params"] == {"q": escaped}


@pytest.mark.parametrize(
    ("format", "name"),
    [
        ("solr", "Shop-1.2__b_"),
        ("opensearch", "Shop-1.2__b_"),
        ("elasticsearch", "shop-1.2__b"),
        ("vespa", "Shop_1_2__b_"),
    ],
)
def test_the_file_names_the_model_as_the_engine_allows(format, name, tmp_path):
    path = tmp_path / 'Shop-1.2 "b".json'
    assert export_model(Handwritten().fit([1.0]), str(path), format=format)["model_name"] == name
    if format in ("solr", "opensearch"):
        document = json.loads(path.read_text())
        assert document.get("model", document)["name"] == name
