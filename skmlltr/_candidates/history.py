"""The costs and held-out measures along a model whose trees were not grown on those costs."""

from itertools import pairwise

import numpy as np
from lightgbm import Booster

from skmlltr._data.ranking_data import RankingData
from skmlltr._data.reducer import random_keys
from skmlltr._lightgbm.parameters import Parameters
from skmlltr._measures.objective import Objective
from skmlltr._measures.scoring import Scoring
from skmlltr._training.job import Job

# These give the shape of a curve. Every query after every tree would take as long as the fit.
_SAMPLE_QUERIES = 60
_POINTS = 24


def described(
    job: Job,
    booster: Booster,
    alphas: np.ndarray,
    settings: Parameters,
    scores: np.ndarray | None = None,
) -> dict[str, object]:
    """The fitted attributes of a model whose last trees were grown on these label weights.

    `scores` are its own on the training and then the validation rows, if they are known. The
    history is measured on a sample of the queries and of the trees, and shifted to end at the
    figures of all queries.
    """
    n_trees, n_labels = alphas.shape
    n_rows = job.data.labels.n_rows
    if scores is None:
        scores = job.scores_of(booster)
    costs = job.objective.costs(scores[:n_rows])
    counts = np.unique(np.linspace(min(n_trees, 1), n_trees, _POINTS).round().astype(int))
    sample = _sample(job.data, job.rng)
    objective = Objective(sample, job.objective.measures, job.objective.loss)
    path = list(map(objective.costs, _scores_after(booster, sample, counts)))
    history = {"cost": _ending_at(costs, path, counts), "alpha": alphas}
    if job.validation is not None and job.stopping.validation is not None:
        sample = _sample(job.validation, job.rng)
        path = list(map(Scoring(sample, job.watched), _scores_after(booster, sample, counts)))
        means = _ending_at(job.stopping.validation(scores[n_rows:]), path, counts)
        history |= {"val_measure": means[:, :n_labels], "val_ndcg": means[:, -n_labels:]}
    return {
        "booster_": booster,
        "train_costs_": costs,
        "history_": history,
        "n_iter_": n_trees,
        "n_fallbacks_": 0,
        "settings_": settings | {"n_estimators": n_trees} if job.open else {},
    }


def _sample(data: RankingData, rng: np.random.Generator) -> RankingData:
    uncounted = ~data.counted_queries
    keys = (uncounted.astype(np.uint64), random_keys(data.query_keys, rng))
    return data.side(data.reducer.least(_SAMPLE_QUERIES, *keys)[data.queries.codes])


def _scores_after(booster: Booster, data: RankingData, counts: np.ndarray) -> np.ndarray:
    """The rows' scores after each count of the model's new trees, which are its last."""
    matrix = data.features.matrix
    ends = booster.num_trees() - counts[-1] + counts
    steps = [
        booster.predict(matrix, start, end - start, num_threads=1)
        for start, end in pairwise([0, *ends.tolist()])
    ]
    return np.cumsum(steps, axis=0)


def _ending_at(end: np.ndarray, path: list[np.ndarray], counts: np.ndarray) -> np.ndarray:
    """A row for each new tree, between the figures after these counts of them."""
    every = np.arange(counts[-1]) + 1
    changes = np.nan_to_num(np.subtract(path, path[-1]))
    return end + np.column_stack([np.interp(every, counts, column) for column in changes.T])
