"""Evaluations of made-up figures, whose truth is known."""

import numpy as np

from skmlltr._certify.evaluation import Evaluation, Evaluator
from skmlltr._certify.goal import Goal
from skmlltr._data.segments import Segments
from skmlltr._measures.scoring import Axis, Figures

LABELS = ["guarded", "primary"]
AXES = [Axis(label, "value@10", extent=(-np.inf, np.inf)) for label in LABELS] * 2


def goal(confidence=0.9, **limits):
    return Goal.read(LABELS, "primary", confidence, **limits)


def evaluation(reference, candidates, *, users=None, copies=None, segments=None, **roles):
    """Each ranking is queries x the two labels. `segments` are whole numbers from 0."""
    count = len(reference)
    fingerprints = np.arange(count) if copies is None else copies
    evaluator = Evaluator(
        AXES,
        np.ones((count, 4)),
        np.tile(np.ptp([reference, *candidates], axis=0), 2),
        fingerprints.astype(np.uint64),
        None if users is None else users.astype(np.uint64),
        None if segments is None else Segments(list(range(segments.max() + 1)), segments),
    )
    figures = [Figures(np.tile(x, 2), np.empty((0, count, 4))) for x in (reference, *candidates)]
    return Evaluation(
        sample=evaluator.sample,
        rankings=list(map(evaluator, figures)),
        candidates=list(range(1, len(figures))),
        references={"production": 0},
        **roles,
    )


def ladder(rng, drops, gains, n_queries=400, groups=None, noise=0.1):
    """Production at 1, and candidates with these true changes. Their noise adds up along the row.

    Queries of one of the `groups` have the same noise.
    """
    groups = np.arange(n_queries) if groups is None else groups
    steps = rng.normal(size=(len(drops), groups.max() + 1, 2))[:, groups]
    walk = noise * steps.cumsum(axis=0) / np.sqrt(len(drops))
    reference = 1 + 0.2 * rng.normal(size=(groups.max() + 1, 2))[groups]
    changes = np.column_stack([-np.asarray(drops), gains])[:, np.newaxis]
    return reference, list(reference + changes + walk)
