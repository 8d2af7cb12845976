"""The trees of a front, and the leaf values that each anchor gives them."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from skmlltr._candidates.distilling import Standardiser, distilled
from skmlltr._candidates.history import described
from skmlltr._candidates.value_model import is_for_value_model, value_model, with_fine_prices
from skmlltr._goals.criterion import Criterion
from skmlltr._lightgbm.forest import Forest
from skmlltr._lightgbm.leaves import with_all_leaf_values
from skmlltr._lightgbm.scores import scores_of
from skmlltr._support.lattice import Lattice, mixed
from skmlltr._training.job import Job
from skmlltr._training.shared_trees import SharedTrees
from skmlltr._training.train import train
from skmlltr._training.tuning import tuned

# Beside LambdaMART. From 0.3 to 0.5, the first three fronts of docs/held-out.md moved by under 1%.
_VALUE_SHARE = 0.4
_VALUE_TREES = 35  # for a label, or twice that where they stand alone. All get at most half

Front = tuple[dict[str, Any], np.ndarray]  # the attributes at equal weights, and anchors x leaves


def grow_front(job: Job, anchors: Lattice) -> Front:
    if job.open:
        return _with_value_models(job, anchors)
    return _lambdamart(job, anchors, np.ones(anchors.n_labels, dtype=bool))


def _lambdamart(job: Job, anchors: Lattice, paired: np.ndarray) -> Front:
    """On the labels in the mask `paired`. An anchor's leaves shrink with its weight on others."""
    job = tuned(job, paired)
    own = Lattice(int(paired.sum()), anchors.divisions)
    trees = SharedTrees(job, own, paired)
    fitted = train(job, Criterion(1.0 * paired, job.stopping), trees.rule, ensemble=trees).fitted
    values = trees.leaf_values(fitted["n_iter_"])
    if paired.all():
        return fitted, values
    parts = anchors.points[:, paired]
    shares = [weights.sum() * own.shares(weights + (not weights.any())) for weights in parts]
    return fitted, np.array(shares) @ values


def _with_value_models(job: Job, anchors: Lattice) -> Front:
    """LambdaMART's trees, and then those of each label's value, which count by its weight."""
    labels = range(anchors.n_labels)
    job = with_fine_prices(job, labels)
    paired = np.array([not is_for_value_model(job, label) for label in labels])
    wishes = np.where(paired, _VALUE_TREES, 2 * _VALUE_TREES)
    counts = (wishes * min(job.n_rounds / 2 / wishes.sum(), 1)).astype(int).tolist()
    units = Standardiser.of(job.data)
    teachers = [units.standard(value_model(job, label)) for label in labels]

    forest = job.empty_forest()
    settings = job.chosen
    scale = 1.0
    leaf_values = [np.empty((len(anchors.points), 0))]
    alphas = [np.empty((0, len(labels)))]
    if paired.any():
        shorter = replace(job, n_rounds=job.n_rounds - sum(counts))
        fitted, values = _lambdamart(shorter, anchors, paired)
        forest = Forest.of(fitted["booster_"])
        settings = fitted["settings_"]
        alike = np.mean([teacher.scores for teacher in compress(teachers, paired)], axis=0)
        scale = units.spread(scores_of(forest, job.data.features)) / units.spread(alike)
        leaf_values = [(1 - _VALUE_SHARE) * values]
        alphas = [fitted["history_"]["alpha"]]
    for label in labels:
        student = distilled(job, teachers[label], counts[label], job.label_names[label]).forest
        weights = scale * anchors.points[:, label] * (_VALUE_SHARE if paired[label] else 1)
        leaf_values.append(np.outer(weights, student.numbers("leaf_value")))
        forest = forest.with_trees([*forest.trees, *student.trees])
        alphas.append(np.eye(len(labels))[[label] * len(student.trees)])
    by_anchor = np.hstack(leaf_values)
    equal = mixed(anchors.shares(np.ones(len(labels))), by_anchor)
    booster = with_all_leaf_values(forest, equal).booster()
    return described(job, booster, np.vstack(alphas), settings), by_anchor
