"""The requests that create a feature set and a model in the Learning to Rank plugin."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence

from skmlltr._support.wording import spelled
from skmlltr.export import _float32
from skmlltr.export._file import File, as_json, free_name, url_name
from skmlltr.export._indicators import Indicator
from skmlltr.export._queries import Queries
from skmlltr.export._rewrite import (
    LARGEST_PRESENT,
    SENTINEL,
    non_negative,
    refuse_values_near_sentinel,
)
from skmlltr.export._trees import (
    CategorySplit,
    Leaf,
    Model,
    Node,
    Split,
    features_with_missing,
    walk,
    with_splits,
)

CACHE_MB = 10  # the plugin's default for ltr.caches.max_mem
# What the plugin counts against that cache. A template is held twice, in UTF-16.
_BYTES_A_NODE = 32
_BYTES_A_CHARACTER = 4
# The trees are uploaded as one JSON string, and OpenSearch reads none that is longer.
_MOST_CHARACTERS = 50_000_000
# An expression has a term for each category. The plugin fails to compile 3,000 terms, and 10,000
# overflow its stack, which stops the node.
_MOST_CATEGORIES = 1000


def write(model: Model, cache_mb: float) -> File:
    queries = Queries(model, lambda name: name and "{{" not in name)
    refuse_values_near_sentinel(model, queries.trees)
    names = queries.names
    width = len(model.features)
    # Versions disagree on where an absent feature goes, but all agree on a number.
    marked = features_with_missing(model.trees) | model.categories.keys()
    missing = [SENTINEL if j in marked else queries.zero(j) for j in range(width)]
    expressions = {each.name: _any_of(each, queries, model) for each in queries.indicators}
    trees, twins = _with_twins(queries)
    expressions |= twins
    trees, shift = non_negative(trees)
    features = [
        *(_feature(names[j], "mustache", queries.query(j, missing[j])) for j in range(width)),
        *(_feature(name, "derived_expression", text) for name, text in expressions.items()),
    ]
    feature_set = as_json({"featureset": {"features": features}})
    definition = as_json([_node(tree, names, itertools.count(), 0) for tree in trees])
    _check_length(definition)  # first, since a larger cache would not help
    _check_cache(trees, feature_set, cache_mb)
    ranker = {"type": "model/xgboost+json", "definition": definition}
    model_name = url_name(model.name)
    return File(
        as_json({"model": {"name": model_name, "model": ranker}}).encode(),
        engine_versions="OpenSearch, or Elasticsearch with the o19s plugin, in any version",
        precision="float32",
        names=names[:width],
        missing=missing,
        score_shift=shift,
        extra={"model_name": model_name, "bins": queries.named_bins},
        feature_set=feature_set.encode(),
    )


def _feature(name: str, language: str, template: object) -> dict[str, object]:
    return {"name": name, "params": [], "template_language": language, "template": template}


def _variable(queries: Queries, feature: int) -> str:
    """The feature's name, changed if an expression cannot hold it."""
    if not re.fullmatch(r"[A-Za-z_]\w*", queries.names[feature], re.ASCII):
        queries.names[feature] = free_name(f"feature_{feature}", queries.names)
    return queries.names[feature]


def _any_of(indicator: Indicator, queries: Queries, model: Model) -> str:
    if len(indicator.codes) > _MOST_CATEGORIES:
        raise ValueError(
            f"a split names {len(indicator.codes):,} values of "
            f"{model.features[indicator.feature]!r}, and the plugin can test at most "
            f"{_MOST_CATEGORIES:,}. Train with a lower max_cat_threshold or fewer categories."
        )
    variable = _variable(queries, indicator.feature)
    return "||".join(f"{variable}=={code}" for code in indicator.codes)


def _with_twins(queries: Queries) -> tuple[list[Node], dict[str, str]]:
    """`SENTINEL` goes right, so a split that sends missing values left reads a twin that has -1.

    Returns the trees and each twin's expression, and adds the twins to the queries' names.
    """
    marked = features_with_missing(queries.trees)
    splits = (node for node in walk(queries.trees) if isinstance(node, Split))
    twin_of = {}
    expressions = {}
    for feature in sorted(marked & {split.feature for split in splits if split.missing_left}):
        variable = _variable(queries, feature)
        name = free_name(f"{variable}_missing_low", queries.names)
        expressions[name] = f"{variable}<={LARGEST_PRESENT:.0e}?{variable}:-1"
        twin_of[feature] = len(queries.names)
        queries.names.append(name)

    def change(node: Split | CategorySplit) -> Node:
        if isinstance(node, CategorySplit) or node.feature not in marked:
            return node
        feature = twin_of[node.feature] if node.missing_left else node.feature
        return node._replace(feature=feature, threshold=min(node.threshold, LARGEST_PRESENT))

    return with_splits(queries.trees, change), expressions


def _check_length(definition: str) -> None:
    if len(definition) > _MOST_CHARACTERS:
        raise ValueError(
            f"the trees take {len(definition):,} characters, and OpenSearch accepts at most "
            f"{_MOST_CHARACTERS:,}. Train fewer or smaller trees."
        )


def _check_cache(trees: Sequence[Node], feature_set: str, cache_mb: float) -> None:
    nodes = sum(1 for _ in walk(trees))
    needed = (nodes * _BYTES_A_NODE + len(feature_set) * _BYTES_A_CHARACTER) / 2**20
    if needed > cache_mb:
        size = math.ceil(needed)
        raise ValueError(
            f"the model's {nodes:,} nodes and its features need {size} MB, but the plugin caches "
            f"{cache_mb:g} MB, so every search would parse it again. Set ltr.caches.max_mem to "
            f"{size}mb or more on each node and export with {spelled('cache_mb')}={size}, "
            "or train fewer or smaller trees."
        )


def _node(node: Node, names: Sequence[str], ids: Iterator[int], depth: int) -> dict[str, object]:
    here = next(ids)
    if isinstance(node, Leaf):
        return {"nodeid": here, "leaf": node.value}
    assert isinstance(node, Split)
    yes = _node(node.left, names, ids, depth + 1)
    no = _node(node.right, names, ids, depth + 1)
    # The plugin tests "<", so it gets the first float32 that goes right.
    first_right = _float32.step(_float32.floor(node.threshold), math.inf)
    return {
        "nodeid": here,
        "depth": depth,
        "split": names[node.feature],
        "split_condition": min(first_right, _float32.LARGEST),
        "yes": yes["nodeid"],
        "no": no["nodeid"],
        "missing": (yes if node.missing_left else no)["nodeid"],
        "children": [yes, no],
    }
