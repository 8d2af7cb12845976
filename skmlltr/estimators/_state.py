"""What a saved model holds. The keys are the file's, so the attributes can be renamed freely."""

from collections.abc import Callable
from typing import Any

from skmlltr._data.positions import hidden_bias

Fitted = dict[str, object]  # by attribute name
State = dict[str, Any]  # by key, as a file has it

FORMAT_VERSION = 3

ATTRIBUTES = {
    "trees": "booster_",
    "features": "_schema",
    "labels": "label_names_",
    "measures": "measures_",
    "propensities": "propensities_",
    "propensity_doubts": "_propensity_doubts",
    "settings": "settings_",
    "scored_labels": "_scored",
    "added_trees": "n_iter_",
    "failed_solves": "n_fallbacks_",
    "training_costs": "train_costs_",
    "history": "history_",
    "preference": "preference_",
    "feasible": "feasible_",
    "constraints": "constraints_",
    "anchors": "anchors_",
    "anchor_leaf_values": "_leaf_values",
    "untrained_costs": "_untrained_costs",
    "front_weights": "front_weights_",
    "selected_weights": "weights_",
    "certificate": "certificate_",
    "reference_certificate": "_earlier",
    "candidates": "_mixes",
    "fitted_queries": "_fitted_queries",
    "had_users": "_had_users",
    "segment_column": "_segment_column",
    "columns": "_columns",
}

_FORMAT_1_KEYS = {
    "booster_": "trees",
    "_schema": "features",
    "label_names_": "labels",
    "_scored": "scored_labels",
    "n_iter_": "added_trees",
    "n_fallbacks_": "failed_solves",
    "train_costs_": "training_costs",
    "history_": "history",
    "preference_": "preference",
    "feasible_": "feasible",
    "constraints_": "constraints",
    "anchors_": "anchors",
    "_leaf_values": "anchor_leaf_values",
    "_untrained_costs": "untrained_costs",
    "front_weights_": "front_weights",
    "weights_": "selected_weights",
}


def _from_format_1(parameters: State, state: State) -> tuple[State, State]:
    """Every label was measured by NDCG."""
    state = {key: state[old] for old, key in _FORMAT_1_KEYS.items() if old in state}
    ndcg = f"ndcg@{parameters['k']}"
    state["settings"] = {}
    state["measures"] = dict.fromkeys(state["labels"], ndcg)
    state |= {"propensities": {}, "propensity_doubts": {}}
    history = state.get("history", {})
    if "val_ndcg" in history:
        history["val_measure"] = history["val_ndcg"].copy()
    for limit in state.get("constraints", {}).values():
        limit |= {"measure": ndcg, "bound": "at least"} if "interval" in limit else {}
    return parameters | {"measure": "ndcg"}, state


def _from_format_2(parameters: State, state: State) -> tuple[State, State]:
    """Propensities were learnt from the features alone. Known ones have no errors."""
    for label, doubts in state["propensity_doubts"].items():
        if len(doubts["errors"]) or doubts["confounded"]:
            doubts["unexplained"] = 1.0
            doubts["confounding"] = hidden_bias(state["propensities"][label])
    return parameters, state


# Each takes the parameters and the state of its format version to the next.
MIGRATIONS: dict[int, Callable[[State, State], tuple[State, State]]] = {
    1: _from_format_1,
    2: _from_format_2,
}
