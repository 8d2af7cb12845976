"""Choosing the settings that the user left open, from short trials on held-out queries.

Labels differ too much for one setting: a rare one overfits long before a dense one is learnt. So
each label has its own trials, which all fits on the same data share.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import ndtr

from skmlltr._certify.bounds import Estimate
from skmlltr._data.groups import Groups
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.reducer import random_keys
from skmlltr._data.times import latest_first
from skmlltr._goals.criterion import Criterion
from skmlltr._lightgbm.parameters import PASSED_ON
from skmlltr._lightgbm.scores import scores_of
from skmlltr._measures.objective import Objective
from skmlltr._support.errors import collected_warnings
from skmlltr._training.job import Job
from skmlltr._training.per_round import LabelSettings, RankNoise
from skmlltr._training.rules import only_label
from skmlltr._training.train import train


class Capacity(NamedTuple):
    """How large a model one label can have before it overfits."""

    length: float  # the learning rate times the trees
    leaves: float
    columns: float
    penalty: float  # a leaf takes half of its Newton step with about this many informative rows


# Found by trial on the first three fronts of docs/held-out.md.
_CAUTIOUS = Capacity(length=16, leaves=4, columns=0.5, penalty=30)
_BOLD = Capacity(length=16, leaves=40, columns=0.8, penalty=5)
_DOUBT = 1.0  # standard errors by which the bold trial must lead to count for half
_BOLD_STRETCH = 2.0  # large trees peak early at a trial's high learning rate
_RANK_NOISE = 3.0  # in units of the loss's margin. 2 to 10 did about equally well
_TRIAL_RATE = 0.4
_TRIAL_ROUNDS = 70
_TRIAL_PATIENCE = 25
_SHORTEST = 8.0
_SLOWEST_RATE = 0.05
_FASTEST_RATE = 0.25
_HELD_OUT = 0.3
_FEWEST_QUERIES = 30
_FEWEST_COLUMNS = 8

# These bound the time, whatever the size of the data.
_SAMPLE_ROWS = 100_000
_MOST_LEAVES = 63
_GROWTH = 1 / 3  # of both length and leaves with the rows, so that their product lags behind
_FEWEST_TREES = 100  # which a ray takes to settle
_MOST_TREES = 2000

_THEIRS = {ours: theirs for theirs, ours in PASSED_ON.items()}


def tuned(job: Job, trained: np.ndarray) -> Job:
    """The job with its open settings chosen for the labels in the mask `trained`."""
    if not job.open:
        return job
    job.objective.require_trainable(trained)
    job = replace(job, rank_noise=_RANK_NOISE / job.objective.loss.sigmoid)
    capacities = {at: _shared_capacity(job, at) for at in np.flatnonzero(trained).tolist()}
    lengths = [capacity.length for capacity in capacities.values()]
    count = min(max(round(max(lengths) / _SLOWEST_RATE), _FEWEST_TREES), job.n_rounds)
    if "learning_rate" not in job.open:
        middle = float(np.exp(np.log(lengths).mean()))
        count = min(max(round(middle / job.parameters["learning_rate"]), 1), _MOST_TREES)

    own = {at: _settings(job, capacity, count) for at, capacity in capacities.items()}
    chosen = job.chosen | {"n_estimators": count, "rank_noise": job.rank_noise}
    by_label = {}
    for name in filter(_THEIRS.get, job.open):
        chosen[name] = {job.label_names[at]: own[at][name] for at in own}
        by_label[_THEIRS[name]] = np.ones(len(trained))
        by_label[_THEIRS[name]][trained] = [values[name] for values in own.values()]
    settings = LabelSettings(by_label, job.objective.untrained_costs)
    parameters = job.parameters | settings.mixed(job.objective.on_raw_costs(1.0 * trained))
    return replace(
        job, parameters=parameters, n_rounds=count, label_settings=settings, open=(), chosen=chosen
    )


def _settings(job: Job, capacity: Capacity, n_trees: int) -> dict[str, float]:
    fewest = _FEWEST_COLUMNS / job.data.features.schema.n_features
    return {
        "learning_rate": min(capacity.length / n_trees, _FASTEST_RATE),
        "num_leaves": round(capacity.leaves),
        "colsample_bytree": min(max(capacity.columns, fewest), 1.0),
        "reg_lambda": capacity.penalty,
    }


def _shared_capacity(job: Job, label: int) -> Capacity:
    settings = repr(job.parameters | {"num_threads": 0, "subsample": job.subsample})
    objective = job.objective
    key = (Capacity, label, objective.measures, objective.loss, job.open, job.initial, settings)
    return job.data.derived(key, lambda: _capacity(job, label))


def _capacity(job: Job, label: int) -> Capacity:
    """Between the two trials, and nearer to the bold one the more clearly it wins."""
    rng = np.random.default_rng([job.parameters["seed"], 1])
    job = replace(job, rng=rng, patience=_TRIAL_PATIENCE, verbose=False, n_rounds=_TRIAL_ROUNDS)
    objective = job.objective
    reducer = job.data.reducer
    sample, n_rows = _telling_queries(job.data, label, rng)
    if reducer.total(sample.sum()) < _FEWEST_QUERIES:
        return _in_units(_CAUTIOUS, job, label)

    sample[0] |= not sample.any()  # a shard cannot be empty
    rest, held_out = job.data.take(sample).split(_HELD_OUT, rng)
    objective = Objective(rest, objective.measures, objective.loss)
    trial = replace(job, objective=objective, validation=held_out, watched=objective.measures)
    cautious, before = _trial(trial, label, _CAUTIOUS)
    bold, after = _trial(trial, label, _BOLD)
    groups = Groups.batched(held_out.fingerprints, held_out.users, reducer)
    lead = Estimate.over(after - before, held_out.weights[:, label], groups, reducer)
    share = ndtr(lead.mean / lead.standard_error - _DOUBT) if lead.standard_error > 0 else 0
    bold = bold._replace(length=bold.length * _BOLD_STRETCH)
    capacity = Capacity(*(np.power(cautious, 1 - share) * np.power(bold, share)).tolist())
    growth = float(n_rows / reducer.total(np.array(rest.labels.n_rows))) ** _GROWTH
    length = max(capacity.length, _SHORTEST) * growth
    leaves = min(capacity.leaves * growth, _MOST_LEAVES)
    return _in_units(capacity._replace(length=length, leaves=leaves), job, label)


def _in_units(capacity: Capacity, job: Job, label: int) -> Capacity:
    """With the penalty times the gradient's variance over the Hessian, which amounts inflate."""
    objective = job.objective
    n_rows = job.data.labels.n_rows
    objective.noise = RankNoise(job.rank_noise, n_rows, job.rng)()
    objective.evaluate(np.zeros(n_rows))
    gradient, hessian = objective.derivatives(np.eye(len(job.label_names))[label])
    sums = np.array([part.sum(dtype=np.float64) for part in (gradient**2, hessian)])
    variance, curvature = job.data.reducer.total(sums).tolist()
    return (
        capacity._replace(penalty=capacity.penalty * variance / curvature) if variance else capacity
    )


def _telling_queries(
    data: RankingData, label: int, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """The mask of a sample of the queries in which the label varies, and the rows of them all."""
    queries = data.queries
    values = data.labels.values[label][data.queries.rows]
    least, most = (end.reduceat(values, queries.offsets[:-1]) for end in (np.fmin, np.fmax))
    telling = (most > least) & (data.weights[:, label] > 0)
    reducer = data.reducer
    count, n_rows = reducer.total(np.array([telling.sum(), queries.sizes[telling].sum()])).tolist()
    count = min(max(round(count * _SAMPLE_ROWS / max(n_rows, 1)), _FEWEST_QUERIES), count)
    late = [] if data.times is None else [latest_first(data.times, reducer)]
    keys = (~telling).astype(np.uint64), *late, random_keys(data.query_keys, rng)
    return reducer.least(count, *keys), n_rows


def _trial(job: Job, label: int, capacity: Capacity) -> tuple[Capacity, np.ndarray]:
    """A quick fit on one label: the length at which it peaks, and its held-out figures there."""
    settings = _settings(job, _in_units(capacity, job, label), _TRIAL_ROUNDS).items()
    parameters = {_THEIRS[name]: value for name, value in settings if name in job.open}
    job = replace(job, parameters=job.parameters | parameters | {"learning_rate": _TRIAL_RATE})
    with collected_warnings():  # the fit itself will say what is wrong
        fit = train(job, Criterion(np.eye(len(job.label_names))[label], job.stopping), only_label)
    assert job.validation is not None
    assert job.stopping.validation is not None
    scores = scores_of(fit.fitted["booster_"], job.validation.features)
    figures = job.stopping.validation.per_query(scores)

    # The peak of a jittery curve is mostly luck, so rounds count by how near to it they come.
    curve = np.array([record.merit for record in fit.path])
    smooth = uniform_filter1d(curve, 5, mode="nearest")
    late = curve[len(curve) // 2 :]
    chances = np.exp((smooth - smooth.max()) / (np.diff(late, prepend=late[0]).std() or 1.0))
    length = _TRIAL_RATE * float(np.average(range(len(curve)), weights=chances))
    return capacity._replace(length=length), job.watched[label].sign * figures[:, label]
