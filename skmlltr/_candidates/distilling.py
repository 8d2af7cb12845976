"""Compressing any scores into a given number of plain trees."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skmlltr._candidates.learner import settled
from skmlltr._candidates.losses import QueryLevels, SquaredError, dot
from skmlltr._candidates.value_model import ValueModel
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.reducer import random_keys
from skmlltr._lightgbm.forest import Forest
from skmlltr._lightgbm.grower import Grower
from skmlltr._lightgbm.parameters import Parameters
from skmlltr._support.progress import progress_bar
from skmlltr._training.job import Job

# The targets have no noise, so trees can be large and steps long. Chosen on other splits of the
# first four cases in docs/held-out.md.
_LEAVES = 48
_LENGTH = 14.0  # the learning rate times the trees
_SLOWEST_RATE = 0.1
_FASTEST_RATE = 0.5
_TAIL = 0.7  # standard deviations, beyond which a product's error counts as a share of its value
_MOST_ROWS = 500_000  # on 1.5 million rows of the shop, a third gave the same gain as all
_CLOSE_ENOUGH = 5e-4  # of the variance: far less than any model's own error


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

    @classmethod
    def of(cls, data: RankingData) -> "Standardiser":
        return data.derived("standardiser", lambda: cls(data))

    def standard(self, model: ValueModel) -> ValueModel:
        return replace(model, scores=model.scores / self.spread(model.scores))

    def covariance(self, one: np.ndarray, other: np.ndarray) -> float:
        """Of scores that may go on with those of the validation rows."""
        count = len(self.weights)
        products = dot(self.weights * self.levels.centred(one[:count]), other[:count])
        return float(self._reducer.total(products)) / self.n_rows

    def spread(self, scores: np.ndarray) -> float:
        centred = self.levels.centred(scores[: len(self.weights)])
        return float(np.sqrt(self.covariance(centred, centred))) or 1.0


def distilled(
    job: Job, teacher: ValueModel, n_trees: int, name: str, start: np.ndarray | float = 0.0
) -> Student:
    """At most `n_trees` trees to add to `start`, so that it follows a teacher of spread near 1."""
    rows, sample = _sample(job.data)
    units = Standardiser.of(sample)
    targets = (teacher.scores - start)[rows]
    if teacher.is_product:
        weights = units.weights / (1 + (teacher.scores[rows] / _TAIL) ** 2)
        loss = SquaredError(targets, weights, None)
    else:
        loss = SquaredError(targets, units.weights, units.levels)
    grower = sample.reducer.grower(Grower)(sample.features, _parameters(job, teacher, n_trees))
    hessian = loss.weights.astype(np.float32)
    for _ in progress_bar(range(n_trees), desc=f"compressing {name}", shown=job.verbose):
        gradient = loss(grower.scores())[0]
        if job.data.reducer.total(dot(gradient, gradient)) < _CLOSE_ENOUGH * units.n_rows:
            break
        if not grower.grow(gradient.astype(np.float32), hessian):
            break
    forest = grower.forest()
    return Student(forest, job.scores_of(forest))


def _sample(data: RankingData) -> tuple[np.ndarray | slice, RankingData]:
    """The rows that students learn from: all, or those of random queries of a very large log."""
    share = _MOST_ROWS / data.reducer.total(np.array(data.labels.n_rows))
    if share >= 1:
        return slice(None), data
    drawn = random_keys(data.query_keys, np.random.default_rng(0)) <= share * 2.0**64
    drawn[0] |= not drawn.any()  # a shard cannot be empty
    rows = np.flatnonzero(drawn[data.queries.codes])
    return rows, data.derived(Student, lambda: data.take_rows(rows))


def _parameters(job: Job, teacher: ValueModel, n_trees: int) -> Parameters:
    """The user's rate and penalty are for learning from labels. The trees' size holds here too."""
    parameters = settled(job, {"num_leaves": _LEAVES, "feature_fraction": 1.0}) | {
        "learning_rate": float(np.clip(_LENGTH / max(n_trees, 1), _SLOWEST_RATE, _FASTEST_RATE)),
        "lambda_l2": 0.0,
        "extra_trees": False,
        "max_delta_step": 0,
    }
    if teacher.is_product:  # LightGBM counts a leaf's rows by their weights, which are small here
        parameters["min_data_in_leaf"] = 1
    return parameters
