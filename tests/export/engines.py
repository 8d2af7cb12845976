"""Score an exported file as its engine would.

LightGBM and ONNX Runtime are the real thing. The others are evaluators that accept what the
engine's parser accepts and follow its comparison, precision and missing-value rules. Each takes the
file and `columns`, the engine's feature names mapped to arrays in which NaN is an absent value.
"""

import json
import re
from functools import partial
from xml.dom import minidom

import lightgbm
import numpy as np
import onnx
import onnxruntime


def single(values):
    with np.errstate(over="ignore"):
        return np.float32(values)


def java_float(text):
    assert re.fullmatch(r"-?(Infinity|\d+(\.\d+)?(e[+-]\d+)?)", text), text
    return single(float(text))


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def total(trees, columns, dtype):
    """Add the trees' scores in order, rounding at each step."""
    scores = np.zeros(len(next(iter(columns.values()))), dtype)
    for tree in trees:
        scores += np.asarray(tree, dtype)
    return scores


def real_lightgbm(path, columns):
    booster = lightgbm.Booster(model_file=path)
    assert booster.feature_name() == list(columns)
    return booster.predict(np.column_stack(list(columns.values())))


def real_onnx(path, columns):
    onnx.checker.check_model(str(path), full_check=True)
    # Some versions of the runtime take exponential time to load chains of equality tests.
    assert b"BRANCH_EQ" not in path.read_bytes()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    assert json.loads(session.get_modelmeta().custom_metadata_map["features"]) == list(columns)
    rows = np.column_stack(list(columns.values()))
    rows = rows if session.get_inputs()[0].type == "tensor(double)" else single(rows)
    return session.run(["scores"], {"features": rows})[0]


def feature_set(path):
    return strict_json(path.with_suffix(".features.json").read_text())["featureset"]["features"]


def derived(expression, values):
    """The two forms of Lucene expression that the export writes."""
    if twin := re.fullmatch(r"([A-Za-z_]\w*)<=([\de+]+)\?\1:-1", expression, re.ASCII):
        x = values[twin[1]]
        return np.where(x.astype(float) <= float(twin[2]), x, single(-1))
    tests = (re.fullmatch(r"([A-Za-z_]\w*)==(\d+)", t, re.ASCII) for t in expression.split("||"))
    return single(np.any([values[test[1]] == int(test[2]) for test in tests], axis=0))


def opensearch(path, columns, absent):
    """`absent` is "zero" up to version 3.1, "right" from 3.2 and "follows" from 3.8."""
    request = strict_json(path.read_text())
    assert set(request) == {"model"}
    assert set(request["model"]) == {"name", "model"}
    assert request["model"]["model"]["type"] == "model/xgboost+json"
    values = {name: single(column) for name, column in columns.items()}
    if absent == "zero":
        values = {name: np.where(np.isnan(x), single(0), x) for name, x in values.items()}
    features = feature_set(path)
    assert [feature["name"] for feature in features[: len(columns)]] == list(columns)
    assert "{{" not in json.dumps(features)  # it would open a Mustache tag
    for feature in features[len(columns) :]:
        assert feature["template_language"] == "derived_expression"
        assert feature["name"] not in values
        values[feature["name"]] = derived(feature["template"], values)
    split_keys = {"nodeid", "depth", "split", "split_condition", "yes", "no", "missing", "children"}

    def score(node):
        if "leaf" in node:
            assert set(node) == {"nodeid", "leaf"}
            return single(node["leaf"])
        assert set(node) == split_keys
        yes, no = node["children"]
        assert node["yes"] == yes["nodeid"] != no["nodeid"] == node["no"]
        assert node["missing"] in (node["yes"], node["no"])
        x = values[node["split"]]
        left = single(node["split_condition"]) > x
        if absent == "follows" and node["missing"] == node["yes"]:
            left |= np.isnan(x)
        return np.where(left, score(yes), score(no))

    trees = strict_json(request["model"]["model"]["definition"])
    return total(map(score, trees), columns, np.float32)


def elasticsearch(path, columns):
    request = strict_json(path.read_text())
    assert set(request) == {"inference_config", "definition"}  # "input" is refused for rankers
    extractors = request["inference_config"]["learning_to_rank"]["feature_extractors"]
    assert [entry["query_extractor"]["feature_name"] for entry in extractors] == list(columns)
    assert "{{" not in json.dumps(extractors)  # it would open a Mustache tag
    values = {name: single(column).astype(float) for name, column in columns.items()}
    for preprocessor in request["definition"]["preprocessors"]:
        encoding = preprocessor["target_mean_encoding"]
        assert encoding["feature_name"] not in values
        distinct, inverse = np.unique(values[encoding["field"]], return_inverse=True)
        found = [encoding["target_map"].get(str(x), encoding["default_value"]) for x in distinct]
        values[encoding["feature_name"]] = np.where(np.isnan(distinct), np.nan, found)[inverse]
    ensemble = request["definition"]["trained_model"]["ensemble"]
    assert ensemble["target_type"] == "regression"

    def score(tree, index, seen):
        assert index not in seen  # a shared node is refused as a cycle
        seen.add(index)
        node = tree["tree_structure"][index]
        assert node["node_index"] == index
        if "left_child" not in node:
            return node["leaf_value"]
        assert node["decision_type"] == "lte"
        x = values[tree["feature_names"][node["split_feature"]]]
        left = np.where(np.isfinite(x), x <= node["threshold"], node["default_left"])
        return np.where(
            left, score(tree, node["left_child"], seen), score(tree, node["right_child"], seen)
        )

    weights = ensemble["aggregate_output"]["weighted_sum"]["weights"]
    trees = zip(weights, ensemble["trained_models"], strict=True)
    scores = (weight * score(entry["tree"], 0, set()) for weight, entry in trees)
    return single(total(scores, columns, np.float64))


def solr(path, columns):
    model = strict_json(path.read_text())
    assert model["class"] == "org.apache.solr.ltr.model.MultipleAdditiveTreesModel"
    knows_missing = model["params"].get("isNullSameAsZero", True) is False
    store = strict_json(path.with_suffix(".features.json").read_text())
    assert {feature["store"] for feature in store} == {model["store"]}
    defaults = {feature["name"]: feature["params"].get("defaultValue", "0") for feature in store}
    assert len(defaults) == len(store)
    values = {}
    for feature in model["features"]:
        x = single(columns[feature["name"]])
        x = np.where(np.isnan(x), single(defaults[feature["name"]]), x)
        if "norm" in feature:
            assert feature["norm"]["class"] == "org.apache.solr.ltr.norm.StandardNormalizer"
            average, spread = (java_float(feature["norm"]["params"][key]) for key in ("avg", "std"))
            assert spread > 0
            with np.errstate(over="ignore"):
                x = (x - average) / spread
        values[feature["name"]] = x

    def score(node):
        if "feature" not in node:
            assert set(node) == {"value"}
            return java_float(node["value"])
        assert set(node) - {"missing"} == {"feature", "threshold", "left", "right"}
        assert ("missing" in node) == knows_missing
        x = values[node["feature"]]
        left = x <= java_float(node["threshold"]) + single(1e-6)
        if knows_missing and node["missing"] == "left":
            left |= np.isnan(x)
        return np.where(left, score(node["left"]), score(node["right"]))

    trees = (java_float(tree["weight"]) * score(tree["root"]) for tree in model["params"]["trees"])
    return total(trees, columns, np.float32)


def ranklib(path, columns):
    lines = path.read_text(encoding="ascii").splitlines()
    assert lines[0] == "## LambdaMART"
    xml = "".join(line.strip() for line in lines if not line.startswith("##"))
    values = dict(enumerate((np.where(np.isnan(x), 0, x) for x in columns.values()), start=1))

    def score(split):
        parts = split.childNodes  # read by position, text nodes included
        if parts[0].nodeName != "feature":
            return java_float(parts[0].firstChild.nodeValue)
        x = single(values[int(parts[0].firstChild.nodeValue)])
        left = x <= java_float(parts[1].firstChild.nodeValue)
        return np.where(left, score(parts[2]), score(parts[3]))

    trees = minidom.parseString(xml).getElementsByTagName("tree")
    scores = (java_float(tree.getAttribute("weight")) * score(tree.firstChild) for tree in trees)
    return total(scores, columns, np.float32)


def vespa(path, columns):
    """A categorical column holds text here, and "" where it is unset."""
    model = strict_json(path.read_text())
    assert model["objective"] == "lambdarank"
    roots = [tree["tree_structure"] for tree in model["tree_info"]]

    def categorical(node):
        if "left_child" not in node:
            return set()
        own = {node["split_feature"]} if node["decision_type"] == "==" else set()
        return own | categorical(node["left_child"]) | categorical(node["right_child"])

    found = sorted(set().union(*map(categorical, roots)))
    strings = dict(zip(found, model["pandas_categorical"], strict=False))

    def score(node):
        if "left_child" not in node:
            return node["leaf_value"]
        name = model["feature_names"][node["split_feature"]]
        # Anything else would be parsed as arithmetic, or not at all.
        assert re.fullmatch(r"(?!\d|true$|false$)\w+(\([\w.,]+\)[\w.]*)?", name, re.ASCII), name
        x = columns[name]
        if node["decision_type"] == "==":
            assert not node["default_left"]
            own = [strings[node["split_feature"]][int(c)] for c in node["threshold"].split("||")]
            assert not re.search(r'["\\\n]', "".join(own))  # it would end the quoted string
            left = np.isin(x, own)
        else:
            left = ~(x >= node["threshold"]) if node["default_left"] else x < node["threshold"]
        return np.where(left, score(node["left_child"]), score(node["right_child"]))

    return total(map(score, roots), columns, np.float64)


ENGINES = {
    "lightgbm": [real_lightgbm],
    "onnx": [real_onnx],
    "opensearch": [partial(opensearch, absent=rule) for rule in ("zero", "right", "follows")],
    "elasticsearch": [elasticsearch],
    "solr": [solr],
    "ranklib": [ranklib],
    "vespa": [vespa],
}


def sent(matrix, serving):
    """The columns that an application sends for `matrix`, following only `serving`."""
    columns = {}
    for name, column in zip(serving["features"], matrix.T, strict=True):
        if name in serving.get("bins", ()):
            below = (np.array(serving["bins"][name]) < column[:, None]).sum(axis=1)
            column = np.where(np.isnan(column), np.nan, below)
        elif "bins" in serving:  # a query's score cannot be negative
            column = np.maximum(column, 0)
        if name in serving.get("category_strings", ()):
            strings = serving["category_strings"][name]
            column = np.array(["" if np.isnan(code) else strings[int(code)] for code in column])
        elif serving["missing"][name] is not None:
            column = np.where(np.isnan(column), serving["missing"][name], column)
        columns[serving["renamed"].get(name, name)] = column
    for indicator in serving.get("indicators", ()):
        codes = [serving["categories"][indicator["feature"]].index(v) for v in indicator["values"]]
        column = matrix[:, serving["features"].index(indicator["feature"])]
        assert indicator["name"] not in columns
        columns[indicator["name"]] = np.isin(column, codes).astype(float)
    return columns


def check_matrix(serving):
    """The check's rows, with categories as their codes."""

    def coded(name, value):
        known = serving["categories"].get(name)
        return known.index(value) if known and value is not None else value

    rows = [row["features"] for row in serving["check"]]
    return np.array(
        [[coded(name, row[name]) for name in serving["features"]] for row in rows], float
    )


def assert_check_passes(path, serving):
    expected = [row["score"] for row in serving["check"]]
    for engine in ENGINES[serving["format"]]:
        scores = engine(path, sent(check_matrix(serving), serving))
        np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-4)
