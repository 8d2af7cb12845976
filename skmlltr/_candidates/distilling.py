"""Compressing any scores into a given number of plain trees."""

from typing import NamedTuple

import numpy as np

from skmlltr._candidates.losses import QueryLevels, SquaredError
from skmlltr._candidates.value_model import tree_settings
from skmlltr._data.ranking_data import RankingData
from skmlltr._lightgbm.forest import Forest
from skmlltr._support.progress import progress_bar
from skmlltr._training.job import Job

# The targets have no noise, so trees can be large and steps long. Chosen on the development
# splits of docs/held-out.md.
_LEAVES = 48
_LENGTH, _SLOWEST, _FASTEST = 12.0, 0.1, 0.5  # the learning rate is the length over the trees
_CLOSE_ENOUGH = 1e-3  # of the variance: far less than any model's own error


class Student(NamedTuple):
    forest: Forest
    scores: np.ndarray  # of the training rows, then of any validation rows


class Standardiser:
    """Puts scores of the training rows in units of their standard deviation within queries."""

    def __init__(self, data: RankingData) -> None:
        self._reducer = data.reducer
        self.weights = 1.0 * data.counted_queries[data.queries.codes]
        self.levels = QueryLevels(data.queries.codes, self.weights)
        self.n_rows = float(data.reducer.total(self.weights.sum()))

    def covariance(self, one: np.ndarray, other: np.ndarray) -> float:
        """Of scores that may go on with those of the validation rows."""
        count = len(self.weights)
        products = self.weights * self.levels.centred(one[:count]) @ other[:count]
        return float(self._reducer.total(products)) / self.n_rows

    def spread(self, scores: np.ndarray) -> float:
        centred = self.levels.centred(scores[: len(self.weights)])
        return float(np.sqrt(self.covariance(centred, centred))) or 1.0


def distilled(job: Job, targets: np.ndarray, n_trees: int, name: str) -> Student:
    """At most `n_trees` trees that rank the training rows as `targets` do, which have spread 1."""
    units = job.data.derived(Standardiser, lambda: Standardiser(job.data))
    loss = SquaredError(targets, units.weights, units.levels)
    automatic = {
        "learning_rate": float(np.clip(_LENGTH / max(n_trees, 1), _SLOWEST, _FASTEST)),
        "num_leaves": _LEAVES,
        "feature_fraction": 1.0,
        "lambda_l2": 0.0,
    }
    # The user's rate and penalty are for learning from labels. The size of the trees holds here.
    always = {name: automatic[name] for name in ("learning_rate", "lambda_l2")}
    parameters = (
        tree_settings(job, automatic) | always | {"extra_trees": False, "max_delta_step": 0}
    )
    grower = job.new_grower(parameters)
    scores = grower.scores()
    hessian = units.weights.astype(np.float32)
    for _ in progress_bar(range(n_trees), desc=f"compressing {name}", shown=job.verbose):
        gradient = loss(scores[: len(targets)])[0]
        if job.data.reducer.total(gradient @ gradient) < _CLOSE_ENOUGH * units.n_rows:
            break
        if not grower.grow(gradient.astype(np.float32), hessian):
            break
        scores = grower.scores()
    return Student(grower.forest(), scores)
