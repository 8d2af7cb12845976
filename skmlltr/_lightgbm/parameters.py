"""Which LightGBM parameters a user may add, and which ones shape the bins."""

from collections.abc import Mapping
from typing import Any

from skmlltr._support.names import suggestion

Parameters = dict[str, Any]  # LightGBM's, which users add to

DEFAULTS = {"verbosity": -1, "deterministic": True}

FIXED = {"objective": "none", "metric": "None"}

# With a seed of their own and no pre-filter, bins serve any seed and any min_child_samples.
BINNING_DEFAULTS = {"data_random_seed": 1, "feature_pre_filter": False}
BINNING = {
    *BINNING_DEFAULTS,
    "max_bin",
    "max_bin_by_feature",
    "min_data_in_bin",
    "bin_construct_sample_cnt",
    "is_enable_sparse",
    "enable_bundle",
    "use_missing",
    "zero_as_missing",
    "forcedbins_filename",
    "linear_tree",
    "device_type",
}

# LightGBM's name -> the ranker's argument that sets it.
PASSED_ON = {
    "learning_rate": "learning_rate",
    "num_leaves": "num_leaves",
    "max_depth": "max_depth",
    "min_data_in_leaf": "min_child_samples",
    "min_sum_hessian_in_leaf": "min_child_weight",
    "feature_fraction": "colsample_bytree",
    "lambda_l1": "reg_alpha",
    "lambda_l2": "reg_lambda",
    "max_bin": "max_bin",
}
_SET_BY = PASSED_ON | {
    "num_iterations": "n_estimators",
    "monotone_constraints": "monotone_constraints",
    "categorical_feature": "categorical_features",
    "label_gain": "gain",
    "sigmoid": "sigmoid",
    "lambdarank_truncation_level": "truncation_level",
    "lambdarank_norm": "lambdarank_norm",
    "eval_at": "k",
    "early_stopping_round": "early_stopping_rounds",
    "num_threads": "n_jobs",
    "seed": "random_state",
}
_REFUSED = {
    "the ranker supplies the objective and the metric": (
        "objective metric num_class is_unbalance scale_pos_weight pos_bagging_fraction "
        "neg_bagging_fraction lambdarank_position_bias_regularization"
    ),
    "the ranker stops early by itself, on early_stopping_rounds alone": (
        "early_stopping_min_delta first_metric_only"
    ),
    "it corrupts training under a custom objective; subsample draws whole queries": (
        "bagging_by_query"
    ),
    "training across machines is set up by skmlltr.distributed.fit": (
        "tree_learner num_machines machines machine_list_filename local_listen_port pre_partition"
    ),
    "data and models come through the arguments of fit": (
        "label_column weight_column group_column ignore_column input_model"
    ),
    "bins are shared between fits, so no fit's settings may filter them": "feature_pre_filter",
}


def further_parameters(booster_params: Mapping[str, object] | None) -> Parameters:
    """`booster_params` under LightGBM's main names, once they are known to be safe."""
    if not booster_params:
        return {}
    from lightgbm.basic import _ConfigAliases  # LightGBM lists its aliases nowhere else

    aliases = _ConfigAliases._get_all_param_aliases()
    main_names = {alias: main for main, names in aliases.items() for alias in names}
    further = {}
    for name, value in booster_params.items():
        if name not in main_names:
            raise ValueError(
                f"booster_params has {name!r}, which LightGBM does not know. "
                f"{suggestion(str(name), list(main_names))}"
            )
        reason = _refusal(main_names[name], value)
        if reason:
            raise ValueError(f"booster_params cannot set {name}={value!r}: {reason}.")
        if main_names[name] in further:
            raise ValueError(f"booster_params sets {main_names[name]!r} under two names.")
        further[main_names[name]] = value
    if "bagging_fraction" in further and "bagging_freq" not in further:
        raise ValueError(
            "booster_params samples rows, which LightGBM ignores without bagging_freq. "
            "Set that too, or sample whole queries with the ranker's own argument subsample."
        )
    return further


def _refusal(name: str, value: object) -> str | None:
    if name in _SET_BY:
        return f"use the ranker's own argument {_SET_BY[name]}"
    if name == "boosting" and str(value).lower() not in ("gbdt", "gbrt", "goss"):
        return "each round must add one tree and leave the earlier ones as they are"
    return next((reason for reason, names in _REFUSED.items() if name in names.split()), None)
