"""The request that creates a trained model for Elasticsearch's learning_to_rank rescorer."""

import re
import sys
from collections.abc import Sequence

from skmlltr.export._file import File, as_json
from skmlltr.export._queries import Queries
from skmlltr.export._rewrite import non_negative
from skmlltr.export._trees import Leaf, Model, Node, Split, thresholds, with_splits

_LONGEST_MODEL_ID = 64


def write(model: Model) -> File:
    queries = Queries(model, _can_hold)
    names = queries.names
    own_names = names[: len(model.features)]
    trees, shift = non_negative(queries.trees)
    ensemble = {
        "feature_names": names,
        "target_type": "regression",
        "trained_models": [{"tree": _tree(tree, names)} for tree in trees],
        "aggregate_output": {"weighted_sum": {"weights": [1.0] * len(trees)}},
    }
    extractors = [
        {"query_extractor": {"feature_name": name, "query": queries.query(feature, None)}}
        for feature, name in enumerate(own_names)
    ]
    indicators = [
        _indicator(name, names[feature], codes) for name, feature, codes in queries.indicators
    ]
    request = {
        "inference_config": {"learning_to_rank": {"feature_extractors": extractors}},
        "definition": {"preprocessors": indicators, "trained_model": {"ensemble": ensemble}},
    }
    model_id = re.sub(r"[^a-z0-9_.-]", "_", model.name.lower())[:_LONGEST_MODEL_ID].strip("_.-")
    return File(
        as_json(request).encode(),
        engine_versions="Elasticsearch 8.15 and later, or 8.18 and later with a phrase feature",
        precision="float32",
        names=own_names,
        missing=[None] * len(own_names),
        score_shift=shift,
        extra={"model_name": model_id or "model", "bins": queries.named_bins},
    )


def _can_hold(name: str) -> bool:
    # An extractor is a Mustache template, and its "exists" query expands wildcards.
    return bool(name.strip()) and "{{" not in name and "*" not in name


def _indicator(name: str, source: str, codes: Sequence[int]) -> dict[str, object]:
    # This preprocessor is a plain table, which looks up the text of a query's float score.
    table = {f"{code}.0": 1 for code in codes}
    encoding = {"field": source, "feature_name": name, "target_map": table, "default_value": 0}
    return {"target_mean_encoding": encoding}


def _tree(root: Node, names: list[str]) -> dict[str, object]:
    """A tree that names only its own features, since a model can have thousands of indicators."""
    own = sorted(thresholds([root])) or [0]
    (root,) = with_splits([root], lambda split: split._replace(feature=own.index(split.feature)))
    return {
        "feature_names": [names[feature] for feature in own],
        "target_type": "regression",
        "tree_structure": _flat(root, []),
    }


def _flat(node: Node, nodes: list[dict[str, object]]) -> list[dict[str, object]]:
    """Append the subtree to `nodes`, each node at its own index."""
    entry: dict[str, object] = {"node_index": len(nodes)}
    nodes.append(entry)
    if isinstance(node, Leaf):
        entry["leaf_value"] = node.value
        return nodes
    assert isinstance(node, Split)
    entry["split_feature"] = node.feature
    entry["decision_type"] = "lte"
    entry["threshold"] = min(max(node.threshold, -sys.float_info.max), sys.float_info.max)
    entry["default_left"] = node.missing_left
    for side, child in ("left_child", node.left), ("right_child", node.right):
        entry[side] = len(nodes)
        _flat(child, nodes)
    return nodes
