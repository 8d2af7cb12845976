"""The costs and held-out measures along a model whose trees were not grown on those costs."""

import numpy as np
from lightgbm import Booster

from skmlltr._data.ranking_data import RankingData
from skmlltr._data.reducer import lots
from skmlltr._lightgbm.parameters import Parameters
from skmlltr._measures.objective import Objective
from skmlltr._measures.scoring import Scoring
from skmlltr._training.job import Job

_SAMPLE_QUERIES = 60  # for the shape of a curve. All queries would take as long as the fit


def described(
    job: Job,
    booster: Booster,
    alphas: np.ndarray,
    settings: Parameters,
    scores: np.ndarray | None = None,
) -> dict[str, object]:
    """The fitted attributes of a model whose last trees were grown on these label weights.

    `scores` are its own on the training and then the validation rows, if they are known. The
    history is measured on a sample of the queries, and shifted to end at the figures of all.
    """
    n_trees, n_labels = alphas.shape
    n_rows = job.data.labels.n_rows
    if scores is None:
        scores = job.all_scores_of(booster)
    costs = job.objective.evaluate(scores[:n_rows])
    sample = _sample(job.data, job.rng)
    objective = Objective(sample, job.objective.measures, job.objective.loss)
    path = list(map(objective.evaluate, _scores_along(booster, sample, n_trees)))
    history = {"cost": _ending_at(costs, path), "alpha": alphas}
    if job.validation is not None and job.stopping.validation is not None:
        sample = _sample(job.validation, job.rng)
        path = list(map(Scoring(sample, job.watched), _scores_along(booster, sample, n_trees)))
        means = _ending_at(job.stopping.validation(scores[n_rows:]), path)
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
    keys = (uncounted.astype(np.uint64), lots(data.query_keys, rng))
    return data.side(data.reducer.least(_SAMPLE_QUERIES, *keys)[data.queries.codes])


def _scores_along(booster: Booster, data: RankingData, n_trees: int) -> np.ndarray:
    """The rows' scores after each of the last `n_trees` trees."""
    matrix, first = data.features.matrix, booster.num_trees() - n_trees
    steps = [booster.predict(matrix, first + at, 1, num_threads=1) for at in range(n_trees)]
    start = booster.predict(matrix, 0, first, num_threads=1) if first else 0
    return start + np.cumsum(np.reshape(steps, (n_trees, matrix.shape[0])), axis=0)


def _ending_at(end: np.ndarray, path: list[np.ndarray]) -> np.ndarray:
    rows = np.reshape(path, (-1, len(end)))
    return end + np.nan_to_num(rows - rows[-1:])
