"""Docstring text that all rankers share."""

import inspect
from typing import TypeVar

Documented = TypeVar("Documented")

_PARTS = {
    "preference": """\
preference : "balanced", dict or sequence, default="balanced"
    Non-negative weights that multiply the labels' costs. A zero, or leaving a label out of a
    dict, switches it off. "balanced" is one over each label's untrained cost.""",
    "smoothing": """\
smoothing : float in [0, 1)
    The share of the previous round's label weights that carries over; 0 is no smoothing.""",
    "bounds": """\
primary : str or int, default=None
    The label whose cost is minimised. Required with several labels.
bounds : dict or sequence, default=None
    Upper bounds on the other labels' training costs. Required with several labels. A label
    that is left out, or None, is reported but not trained on.
relative : bool, default=False
    Whether `bounds` are multiples of the costs of `reference_scores`.
on_infeasible : {"warn", "raise"}, default="warn"
    If a bound is missed: warn and keep the nearest model, or raise a `ValueError`.""",
    "limits": """\
max_drop : dict or sequence, default=None
    The share (0.01 is 1%) by which a label's measure may be worse than each reference's. Without a
    reference, it is measured from the model of that label alone. Any limit may be a dict by
    segment, such as `{"DE": 0.005, "*": 0.02}`, where "*" stands for each of the others.
min_gain : dict or sequence, default=None
    The share by which a label's measure must be better than each reference's. For the primary
    label, it raises the bar for a verdict of "ship".
min_ndcg : dict or sequence, default=None
    Floors on NDCG.
at_least, at_most : dict or sequence, default=None
    Floors and caps in the units of a label's measure. A label with a cap is minimised.
confidence : float or None, default=0.9
    The chance of a verdict of "ship" for a model that misses a limit, or has no gain, on new
    queries from the same source is at most 1 - `confidence`. With None the estimates decide.""",
    "shared": """\
n_estimators : int or "auto"
    Boosting rounds, one tree each. "auto" chooses them, and each setting below that is "auto", by
    trials on held-out training queries. It is the default of `GuardrailRanker` and `FrontRanker`;
    that of the others is 100.
learning_rate : float or "auto", default="auto"
    Shrinks each tree. With a number of trees, "auto" is 0.1.
num_leaves : int or "auto", default="auto"
    The most leaves a tree may have. With a number of trees, "auto" is 31.
max_depth : int, default=-1
    The greatest depth of a tree; zero or less is no limit.
min_child_samples : int, default=20
    The fewest rows in a leaf.
min_child_weight : float, default=1e-3
    The least sum of Hessians in a leaf.
subsample : float, default=1.0
    The share of whole queries that each tree is grown on.
colsample_bytree : float or "auto", default="auto"
    The share of features that each tree may use. With a number of trees, "auto" is 1.
reg_alpha : float, default=0.0
    The L1 penalty on leaf values.
reg_lambda : float or "auto", default="auto"
    The L2 penalty on leaf values. With a number of trees, "auto" is 0.
max_bin : int or "auto", default="auto"
    The most bins for a feature. "auto" is 255, or 63 under `n_estimators="auto"` on wide data.
monotone_constraints : dict or sequence, default=None
    1 (rising), -1 (falling) or 0 (free), by feature name or position. An `init_model` or
    `booster_params` that could break them is refused.
categorical_features : "from_dtype", list or None, default="from_dtype"
    The columns with a categorical dtype, or these names or positions, or this mask.
known_features : list, default=None
    Features that are known when a query is ranked, although they give a label away. No certificate
    is given with any other such feature. A label that is measured by its mean needs no entry.
booster_params : dict, default=None
    Further LightGBM parameters. Those that would corrupt training are refused.
measure : str, dict or sequence, default="auto"
    What a label is trained on and judged by: "ndcg", "value", "mean", "map", "mrr" or "recall",
    with any cut-off as in "value@5". "auto" is "mean" for a label that is minimised, "ndcg" for a
    grade and "value" for any other. It may be given per label.
minimize : label or list of labels, default=None
    The labels where less is better.
missing_labels : "raise", "unknown", float, dict or sequence, default="raise"
    What a missing label means: an error, a row that was not judged, or this number. It may be
    given per label.
position_biased : label or list of labels, default=None
    The labels that depend on a row being seen, such as clicks. They are corrected for `position`.
propensity : sequence, or dict of them by label, default=None
    Known chances of being seen, by position. Later positions have the last. None learns them.
gain : {"linear", "exponential"}, dict or sequence, default="linear"
    Under NDCG, a label's gain is `y` or `2**y - 1`. It may be given per label.
sigmoid : float, default=1.0
    The steepness of the pairwise loss.
truncation_level : int, default=30
    A pair counts if one of its rows ranks this high.
lambdarank_norm : bool, default=False
    Whether to normalise each query's gradients as LightGBM's lambdarank does.
k : int, default=10
    The cut-off of NDCG, and of any measure without its own.
page_cap : dict, default=None
    `{"seller": 2}` allows at most 2 rows with one value of that column of X in the top `k`. The
    column is not a feature. `rank` and every held-out measure apply the cap; `predict` does not.
qid_column : str, default="qid"
    The column of X that may hold the query ids. It is never a feature.
early_stopping_rounds : int, default=None
    Stop once the validation measures have not risen for this many rounds that honour the
    preference, bounds or limits, and keep the best such round.
validation_fraction : float, default=0.2
    The share of queries held out when validation data is needed and none is passed. The default
    of `GuardrailRanker` is 0.3.
n_jobs : int, default=None
    Threads. None is every core that the process may use, or `OMP_NUM_THREADS` if that is fewer.
random_state : int, RandomState or None, default=None
    Seeds all sampling and the validation split.
verbose : int, default=0
    Above 0, shows a progress bar.""",
    "fitted": """\
booster_ : lightgbm.Booster
    The whole model, as a plain lambdarank one.
train_costs_ : ndarray of shape (n_labels,)
    The final model's training costs.
history_ : dict of ndarray of shape (n_trees, n_labels)
    "alpha" has the label weights that each tree was grown on. "cost" and, with validation
    data, "val_measure" and "val_ndcg" are measured once that tree was added.
n_iter_ : int
    The number of rounds, a tree each, that this fit kept, and of rows in the history.
settings_ : dict
    What `n_estimators="auto"` chose. The settings of the trees are dicts by label.
n_fallbacks_ : int
    How often a per-round subproblem could not be solved. Above 0, `fit` warns.
feature_importances_ : ndarray of shape (n_features,)
    Each feature's share of the total split gain.
feature_names_in_ : ndarray of str
    The feature names, if X was a table.
n_features_in_ : int
    The number of features.
measures_ : dict
    Each label's measure, such as "value@10".
propensities_ : dict
    Each position-biased label's chances of being seen, by position. The first is 1.
label_names_ : list of str
    The names of the labels; "0", "1", ... for an array.""",
    "preference_": """\
preference_ : ndarray of shape (n_labels,)
    The preference that was used, summing to 1.""",
    "constraints_": """\
feasible_ : bool
    Whether every bound is met.
constraints_ : dict
    For each bounded label's name: "asked" and "reached" (training costs), and "met".""",
}


def documented(owner: Documented) -> Documented:
    """Replace each line of the docstring that is just `{part}` by that shared part."""
    lines = inspect.cleandoc(owner.__doc__ or "").split("\n")
    owner.__doc__ = "\n".join(_PARTS[x[1:-1]] if x.startswith("{") else x for x in lines)
    return owner
