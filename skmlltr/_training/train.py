"""The only loop. It knows its parts by what they do, and never which method it runs."""

from typing import Any, NamedTuple

import numpy as np

from skmlltr._goals.criterion import Criterion, Record
from skmlltr._support.errors import warn_convergence
from skmlltr._support.progress import progress_bar
from skmlltr._support.wording import spelled
from skmlltr._training.ensembles import Ensemble, OneModel
from skmlltr._training.job import Job
from skmlltr._training.monitor import Monitor
from skmlltr._training.per_round import RankNoise
from skmlltr._training.rules import RoundState, Rule, Steering
from skmlltr._training.sampling import QuerySampler


class Trained(NamedTuple):
    fitted: dict[str, Any]  # a ranker's attributes
    path: list[Record]  # every round, kept or not


def train(
    job: Job,
    criterion: Criterion,
    rule: Rule,
    smoothing: float = 0.0,
    ensemble: Ensemble | None = None,
) -> Trained:
    """Grow trees under `rule`, and keep those that `criterion` chooses."""
    job.objective.require_trainable(criterion.trained)
    ensemble = ensemble or OneModel(job)
    steering = Steering(rule, criterion.trained, smoothing)
    monitor, stalled_rounds = _boost(job, criterion, steering, ensemble)

    records = monitor.records
    path = list(records)
    monitor.keep(criterion.choose(records))
    monitor.land()
    if not records[-1].honoured:
        monitor.keep(criterion.retreat(records))

    history = monitor.history()
    n_trees = len(monitor.factors)
    n_fallbacks = getattr(rule, "n_fallbacks", 0)
    diverged = ensemble.diverged(history["alpha"], np.array([record.cost for record in records]))
    _warn(n_fallbacks, stalled_rounds, len(path) - 1, n_trees, diverged)
    fitted = {
        "booster_": ensemble.booster(monitor.factors),
        "train_costs_": records[-1].cost,
        "history_": history,
        "n_iter_": n_trees,
        "n_fallbacks_": n_fallbacks,
        "settings_": job.chosen,
        "_scored": criterion.scored,
    }
    return Trained(criterion.outcome(records[-1]) | fitted, path)


def _boost(
    job: Job, criterion: Criterion, steering: Steering, ensemble: Ensemble
) -> tuple[Monitor, int]:
    """The record of the rounds, and how many of them found no split."""
    objective = job.objective
    draws_labels = getattr(steering.rule, "draws_labels", False)
    sampler = QuerySampler.of(job.data, job.rng, job.subsample, draws_labels)
    noise = RankNoise(job.rank_noise, job.data.labels.n_rows, job.rng) if job.rank_noise else None
    objective.noise = noise() if noise else objective.noise
    monitor = Monitor(objective, criterion, ensemble.scores)
    stalled_rounds = 0
    with progress_bar(range(job.n_rounds), unit="tree", shown=job.verbose) as progress:
        for round in progress:
            objective.noise = noise() if noise else objective.noise
            alpha = steering(RoundState(round, monitor.records[-1].cost, objective.gram))
            if ensemble.grow(alpha, sampler):
                monitor.add(alpha, ensemble.scores, job.n_rounds - round - 1)
            else:
                stalled_rounds += 1
            if job.verbose:
                progress.set_postfix_str(monitor.status(), refresh=False)
            if criterion.finished(monitor.records):
                break
    return monitor, stalled_rounds


def _warn(
    n_fallbacks: int, stalled_rounds: int, n_grown: int, n_trees: int, diverged: bool
) -> None:
    if n_fallbacks:
        warn_convergence(
            f"The solver failed on {n_fallbacks} of the per-round subproblems. Those rounds "
            "kept the previous solution; n_fallbacks_ has the count."
        )
    if stalled_rounds:
        warn_convergence(
            f"LightGBM could not split in {stalled_rounds} round(s), so this fit added "
            f"{n_trees} tree(s){'' if n_trees else ' and learned nothing'}. Lower "
            f"{spelled('min_child_samples')}, min_child_weight or the regularisation, or add data."
        )
    if n_grown and not n_trees:
        warn_convergence(
            f"No new tree improved on {spelled('init_model')}, so the result is that model."
        )
    if diverged:
        warn_convergence(
            "Training diverged: the costs ended far above those of an untrained model. Lower "
            f"{spelled('learning_rate')}, or raise min_child_weight or reg_lambda."
        )
