"""The models that a guardrail mixes: the one that it builds on, and one of each label's value.

Each part is a weighted sum of a few blocks of trees, which together keep within `max_trees`. So any
mix of the parts is one plain model, and what is certified is what ships.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from skmlltr._candidates.distilling import Standardiser, distilled
from skmlltr._candidates.value_model import value_model
from skmlltr._data.ranking_data import RankingData
from skmlltr._lightgbm.forest import Forest, Tree
from skmlltr._lightgbm.monotone import broken_constraints
from skmlltr._training.job import Job

_LEAST_NEW = 0.25  # the share of `max_trees` that the new trees need
_KEPT_OF_LARGE = 0.25  # the share that the first trees of a larger base keep
_TREES_A_PART = 70  # by default. More did not follow a value model any better
_ALIKE = 0.7  # from this correlation, a part is the base plus trees for their difference


@dataclass(frozen=True, eq=False)
class Parts:
    """The first part is the base, if there is one. The labels' follow, each with spread 1."""

    empty: Forest  # a model without trees
    blocks: Sequence[Sequence[Tree]]  # the base's own trees come first, and may be none
    block_labels: Sequence[int]  # the label that each was grown for, or -1
    block_scores: np.ndarray  # blocks x validation rows
    weights: np.ndarray  # parts x blocks
    base_shares: np.ndarray  # how much of the base each part holds
    scale: float  # the base's spread, which the new model keeps
    n_teacher_trees: dict[str, int]


@dataclass(frozen=True, eq=False)
class Base:
    """The model to build on: `init_model`, or else the first reference."""

    scores: np.ndarray  # of the training rows
    held_out_scores: np.ndarray
    trees: Sequence[Tree]  # none if they are unknown, or would break a monotone constraint


def base_of(job: Job) -> Base | None:
    data, validation = job.data, job.validation
    if job.initial is not None:
        scores = job.scores_of(job.initial, data)
        held_out = job.scores_of(job.initial, validation) if validation else scores[:0]
        return Base(scores, held_out, Forest.of(job.initial).trees)
    if validation is None or not (len(data.references) and len(validation.references)):
        return None
    if job.production is None:
        return Base(_normal_scores(data), _normal_scores(validation), [])
    forest = Forest.of(job.production)
    breaks = broken_constraints(forest, job.parameters.get("monotone_constraints", ()))
    return Base(data.references[0], validation.references[0], [] if breaks else forest.trees)


def grow_parts(job: Job, base: Base | None, labels: Sequence[int], max_trees: int) -> Parts:
    data = job.data
    units = data.derived(Standardiser, lambda: Standardiser(data))
    n_rows = data.labels.n_rows
    n_scores = n_rows + (job.validation.labels.n_rows if job.validation else 0)
    empty = job.new_grower().forest()
    blocks: list[Sequence[Tree]] = [[]]
    scores = [np.zeros(n_scores)]
    targets: list[tuple[int, np.ndarray]] = []
    scale, is_whole = 1.0, False
    if base is not None:
        scale = units.spread(base.scores)
        is_whole = 0 < len(base.trees) <= max_trees - max(_LEAST_NEW * max_trees, len(labels))
        if is_whole:
            blocks[0], scores[0] = base.trees, np.append(base.scores, base.held_out_scores)
        else:
            blocks[0] = base.trees[: int(_KEPT_OF_LARGE * max_trees)]
            scores[0] = _scores(job, empty, blocks[0]) if blocks[0] else scores[0]
            targets.append((-1, base.scores / scale))
    teachers = {label: value_model(job, label) for label in labels}
    targets += [(label, own.scores / units.spread(own.scores)) for label, own in teachers.items()]

    room = max_trees - len(blocks[0])
    room = min(room, _TREES_A_PART * len(targets) if job.open else job.n_rounds)
    rows = [np.eye(len(targets) + 1)[0] / scale] if is_whole else []
    base_shares = [1.0] * is_whole
    for number, (label, target) in enumerate(targets, start=1):
        # A part that is much like the base starts from it, and the base from its own first trees.
        row = np.eye(len(targets) + 1)[0] if label < 0 or base is None else rows[0]
        start = row[:number] @ scores
        spread = units.spread(start)
        likeness = units.covariance(start, target) / spread
        slope = likeness / spread if likeness > (0 if label < 0 else _ALIKE) else 0.0
        name = "production" if label < 0 else job.label_names[label]
        share = max(room // (len(targets) + 1 - number), min(room, 1))
        student = distilled(job, target - slope * start[:n_rows], share, name)
        room -= len(student.forest.trees)
        base_shares.append(1.0 if label < 0 else slope)
        blocks.append(student.forest.trees)
        scores.append(student.scores)
        rows.append(slope * row + np.eye(len(targets) + 1)[number])
    return Parts(
        empty=empty,
        blocks=blocks,
        block_labels=[-1, *(label for label, _ in targets)],
        block_scores=np.array([own[n_rows:] for own in scores]),
        weights=np.array(rows),
        base_shares=np.array(base_shares) * (base is not None),
        scale=scale,
        n_teacher_trees={job.label_names[at]: own.n_trees for at, own in teachers.items()},
    )


def _scores(job: Job, empty: Forest, trees: Sequence[Tree]) -> np.ndarray:
    booster = empty.with_trees(trees).booster()
    sides = filter(None, (job.data, job.validation))
    return np.concatenate([job.scores_of(booster, side) for side in sides])


def _normal_scores(data: RankingData) -> np.ndarray:
    """The first reference's order within queries. Nothing is known of the scale of its scores."""
    queries = data.queries
    ranks = pd.Series(data.references[0]).groupby(queries.codes).rank().to_numpy()
    return ndtri((ranks - 0.5) / queries.sizes[queries.codes])
