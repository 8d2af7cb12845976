"""How far a refitted model may be from the folds' models, which are the ones that were measured.

On the simulated shop, a refitted model's true relevance lay 1.3 to 2 standard errors (root mean
square) from its out-of-fold estimate. Held-out queries cannot show this, since the refitted model
has seen them all. But it and a fold's model can be compared on the queries that both were trained
on, which flatter them about alike. The root mean square of these differences is a further error.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse

from skmlltr._certify.evaluation import Evaluation
from skmlltr._data.groups import BATCHES
from skmlltr.model_selection._sweep.runner import ALL, Runner


def with_refit_errors(evaluation: Evaluation, runner: Runner, indices: Sequence[int]) -> Evaluation:
    """The first rankings are the candidates with these `indices`."""
    if runner.data.validates is not None:  # then no model is refitted
        return evaluation
    held_out_weights = evaluation.sample.weights[..., :BATCHES].sum(axis=-1)
    n_splits = len(runner.splits)
    errors = np.zeros((len(evaluation.rankings), *held_out_weights.shape, n_splits))
    for fold in range(n_splits):
        for ranking, gaps in enumerate(_gaps(runner, fold, indices)):
            errors[ranking, ..., fold] = gaps * held_out_weights / np.sqrt(n_splits)
    rankings = [
        replace(totals, shifts=np.concatenate([totals.shifts, own], axis=-1))
        for totals, own in zip(evaluation.rankings, errors, strict=True)
    ]
    return replace(evaluation, rankings=rankings)


def _gaps(runner: Runner, fold: int, indices: Sequence[int]) -> Iterator[np.ndarray]:
    """For each candidate, segments x axes: its refitted model's means less this fold's model's."""
    data = runner.data.checked
    queries, trained_on = data.queries.take(np.flatnonzero(runner.splits[fold][0]))
    is_whole = queries.sizes == data.queries.sizes[trained_on]  # a split by time may cut some
    weights = (runner.scoring.weights * runner.scoring.counted)[trained_on]
    weights[~is_whole] = 0
    codes = data.segments.codes[trained_on] if data.segments else np.zeros_like(trained_on)
    n_segments = len(data.segments.names) if data.segments else 1
    members = scipy.sparse.eye_array(n_segments, format="csr")[codes].T
    totals = members @ weights
    for index in indices:
        refitted = runner.outcomes[ALL, index].figures["trained_on"][trained_on]
        gaps = np.nan_to_num(refitted - runner.outcomes[fold, index].figures["trained_on"])
        yield members @ (weights * gaps) / np.where(totals > 0, totals, 1)
