"""The only loop. It knows its parts by what they do, and never which method it runs."""

from dataclasses import dataclass

import lightgbm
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


@dataclass(frozen=True, eq=False)
class Trained:
    booster: lightgbm.Booster
    last: Record
    history: dict[str, np.ndarray]
    n_fallbacks: int
    path: list[Record]  # every round, kept or not


def train(
    job: Job,
    criterion: Criterion,
    rule: Rule,
    smoothing: float = 0.0,
    ensemble: Ensemble | None = None,
) -> Trained:
    """Grow trees under `rule`, and keep those that `criterion` chooses."""
    objective = job.objective
    objective.require_trainable(criterion.trained)
    ensemble, steering = ensemble or OneModel(job), Steering(rule, criterion.trained, smoothing)
    sampler = QuerySampler.of(
        job.data, job.rng, job.subsample, getattr(rule, "draws_labels", False)
    )
    noise = RankNoise(job.rank_noise, job.data.labels.n_rows, job.rng) if job.rank_noise else None
    objective.noise = noise() if noise else objective.noise
    monitor, stalled_rounds = Monitor(objective, criterion, ensemble.scores), 0
    records = monitor.records

    with progress_bar(range(job.n_rounds), unit="tree", shown=job.verbose) as progress:
        for round in progress:
            state = RoundState(round, records[-1].cost, objective.gram)
            objective.noise = noise() if noise else objective.noise
            if ensemble.grow(alpha := steering(state), sampler):
                monitor.add(alpha, ensemble.scores, job.n_rounds - round - 1)
            else:
                stalled_rounds += 1
            if job.verbose:
                progress.set_postfix_str(monitor.status(), refresh=False)
            if criterion.finished(records):
                break

    path = list(records)
    monitor.keep(criterion.choose(records))
    monitor.land()
    if not records[-1].honoured:
        monitor.keep(criterion.retreat(records))

    history, n_trees = monitor.history(), len(monitor.factors)
    if n_fallbacks := getattr(rule, "n_fallbacks", 0):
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
    if len(path) > 1 and not n_trees:
        warn_convergence(
            f"No new tree improved on {spelled('init_model')}, so the result is that model."
        )
    if ensemble.diverged(history["alpha"], np.array([record.cost for record in records])):
        warn_convergence(
            "Training diverged: the costs ended far above those of an untrained model. Lower "
            f"{spelled('learning_rate')}, or raise min_child_weight or reg_lambda."
        )
    return Trained(ensemble.booster(monitor.factors), records[-1], history, n_fallbacks, path)
