"""Refusing whatever would let a score move against `monotone_constraints`."""

from collections.abc import Sequence

import numpy as np
from lightgbm import Booster

from skmlltr._data.features import Schema
from skmlltr._lightgbm.forest import CATEGORICAL, ZERO_IS_MISSING, Forest, Tree, as_numbers
from skmlltr._lightgbm.parameters import Parameters
from skmlltr._support.names import listed
from skmlltr._support.wording import spelled

# The only safe value of each. Under any other, LightGBM 4.7 broke a constraint without a word.
_SAFE_SETTINGS = {
    "linear_tree": "false",
    "zero_as_missing": "false",
    "quant_train_renew_leaf": "false",
    "path_smooth": "0",
    "forcedsplits_filename": "",
    "monotone_constraints_method": "basic",
}
_ROUNDING = 1e-12


def check_monotone_settings(parameters: Parameters) -> None:
    if not any(parameters.get("monotone_constraints", ())):
        return
    for name, safe in _SAFE_SETTINGS.items():
        value = parameters.get(name)
        if value and str(value).lower() != safe:
            raise ValueError(
                f"LightGBM does not keep to monotone_constraints under {name}={value!r}. "
                f"Remove {name} from booster_params, or drop the constraints."
            )


def check_monotone_start(initial: Booster, parameters: Parameters, schema: Schema) -> None:
    broken = broken_constraints(Forest.of(initial), parameters.get("monotone_constraints", ()))
    if broken:
        names = schema.names or range(schema.n_features)
        raise ValueError(
            f"{spelled('init_model')} does not keep to monotone_constraints on "
            f"{listed(names[feature] for feature in broken)}, and new trees cannot undo that. "
            "Train without it, or from a model that was trained under the same constraints."
        )


def broken_constraints(forest: Forest, directions: Sequence[int]) -> list[int]:
    """The features along which some tree can move against its direction (1, -1, or 0 for free).

    The trees are read, since the settings that a model lists are only those of its last fit.
    """
    if not any(directions):
        return []
    return sorted({feature for tree in forest.trees for feature in _broken_in(tree, directions)})


def _broken_in(tree: Tree, directions: Sequence[int]) -> set[int]:
    """A split is in order if no leaf on its low side scores above any leaf on its high side."""
    features, kinds, lefts, rights = (
        as_numbers(tree[name]).astype(int)
        for name in ("split_feature", "decision_type", "left_child", "right_child")
    )
    values = as_numbers(tree["leaf_value"])
    scores = {~leaf: values[[leaf]] for leaf in range(len(values))}  # of the leaves under a child
    broken = set()
    for node in reversed(range(len(features))):  # children follow their parent
        left = scores.pop(lefts[node])
        right = scores.pop(rights[node])
        scores[node] = np.concatenate([left, right])
        direction = directions[features[node]]
        in_order = (direction * left).max() <= (direction * right).min() + _ROUNDING
        plain = tree.get("is_linear") != "1" and not kinds[node] & (CATEGORICAL | ZERO_IS_MISSING)
        if direction and not (in_order and plain):
            broken.add(int(features[node]))
    return broken
