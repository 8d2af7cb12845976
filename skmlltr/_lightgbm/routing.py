"""One model that gives each value of a categorical feature its own trees."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from skmlltr._lightgbm.forest import Tree

_CATEGORICAL = 1  # the bit in a split's decision_type
_SPLIT_FIELDS = ("split_feature", "split_gain", "decision_type")
_NODE_FIELDS = ("value", "weight", "count")
_LINEAR_FIELDS = ("leaf_const", "num_features", "leaf_features", "leaf_coeff")
_NOTHING: Tree = {"num_leaves": "1", "num_cat": "0", "leaf_value": "0"}


def routed(
    feature: int, trees_by_codes: Mapping[tuple[int, ...], Sequence[Tree]], default: Sequence[Tree]
) -> list[Tree]:
    """As many trees as the longest list has. Any other code, or a missing one, gets `default`."""
    trees = []
    for tree, *others in zip_longest(default, *trees_by_codes.values(), fillvalue=_NOTHING):
        differing = [(x, own) for x, own in zip(trees_by_codes, others, strict=True) if own != tree]
        trees.append(_balanced(feature, differing, tree))
    return trees


def _balanced(feature: int, branches: list[tuple[tuple[int, ...], Tree]], default: Tree) -> Tree:
    """Each split halves the branches, so that a row passes few more splits than in one tree."""
    if not branches:
        return default
    half = (len(branches) + 1) // 2
    left = _balanced(feature, branches[1:half], branches[0][1])
    right = _balanced(feature, branches[half:], default)
    return _joined(feature, [code for codes, _ in branches[:half] for code in codes], left, right)


def _joined(feature: int, codes: Sequence[int], left: Tree, right: Tree) -> Tree:
    """A new root that sends these codes left. Splits and leaves are numbered on, left first."""
    words = np.zeros(max(codes) // 32 + 1, dtype=np.uint32)
    np.bitwise_or.at(
        words, np.floor_divide(codes, 32), np.uint32(1) << np.uint32(np.mod(codes, 32))
    )
    fields: dict[str, list[object]] = {
        "split_feature": [feature],
        "split_gain": [0],
        "decision_type": [_CATEGORICAL],
        "threshold": [0],
        "left_child": [0],
        "right_child": [0],
        "cat_boundaries": [0, len(words)],
        "cat_threshold": [*words.tolist()],
    }
    fields |= {f"{node}_{name}": [] for node in ("leaf", "internal") for name in _NODE_FIELDS}
    is_linear = "1" in (left.get("is_linear"), right.get("is_linear"))
    fields |= {name: [] for name in _LINEAR_FIELDS if is_linear}
    for side, tree in (("left_child", left), ("right_child", right)):
        fields[side][0] = _append(fields, tree)
    values, weights, counts = (np.array(fields[f"leaf_{x}"], dtype=float) for x in _NODE_FIELDS)
    root = (np.average(values, weights=counts), weights.sum(), int(counts.sum()))
    for name, value in zip(_NODE_FIELDS, root, strict=True):
        fields[f"internal_{name}"].insert(0, value)
    head = {"num_leaves": str(len(values)), "num_cat": str(len(fields["cat_boundaries"]) - 1)}
    body = {name: " ".join(map(str, own)) for name, own in fields.items()}
    return head | body | {"is_linear": str(int(is_linear)), "shrinkage": "1"}


def _append(fields: dict[str, list[object]], tree: Tree) -> int:
    """Add a tree's splits and leaves, and return the number of its root."""
    own = {name: text.split() for name, text in tree.items()}
    n_splits, n_leaves = len(fields["threshold"]), len(fields["leaf_value"])
    n_sets, n_words = len(fields["cat_boundaries"]) - 1, len(fields["cat_threshold"])
    size = len(own["leaf_value"])
    for name in _NODE_FIELDS:  # SHAP divides by the counts, which a constant tree lacks
        fields[f"leaf_{name}"] += own.get(f"leaf_{name}") or [1] * size
    if "leaf_const" in fields:
        plain: dict[str, Any] = {"leaf_const": own["leaf_value"], "num_features": [0] * size}
        for name in _LINEAR_FIELDS:
            fields[name] += (own if tree.get("is_linear") == "1" else plain).get(name, [])
    if size == 1:
        return ~n_leaves
    for name in (*_SPLIT_FIELDS, *(f"internal_{name}" for name in _NODE_FIELDS)):
        fields[name] += own[name]
    for side in ("left_child", "right_child"):
        children = np.array(own[side], dtype=int)
        fields[side] += np.where(children < 0, children - n_leaves, children + n_splits).tolist()
    for kind, threshold in zip(own["decision_type"], own["threshold"], strict=True):
        is_set = int(kind) & _CATEGORICAL  # then the threshold is the number of a set of codes
        fields["threshold"].append(int(threshold) + n_sets if is_set else threshold)
    fields["cat_boundaries"] += [int(end) + n_words for end in own.get("cat_boundaries", [])[1:]]
    fields["cat_threshold"] += own.get("cat_threshold", [])
    return n_splits
