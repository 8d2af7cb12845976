"""The models that a guardrail mixes: the one that it builds on, and one of each label's value.

Each part is a weighted sum of a few blocks of trees, which together keep within `max_trees`. So any
mix of the parts is one plain model, and what is certified is what ships.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skmlltr._candidates.distilling import Standardiser, distilled
from skmlltr._candidates.value_model import ValueModel, value_model
from skmlltr._lightgbm.forest import Forest, Tree
from skmlltr._lightgbm.monotone import broken_constraints
from skmlltr._support.lattice import mixed
from skmlltr._training.job import Job

_BASE = -1  # in place of a label
_LEAST_NEW = 0.25  # the share of `max_trees` that the new trees need
_FIRST_SHARE = 0.5  # of `max_trees`, for the first trees of a base that is too large to keep
_MOSTLY_THERE = 0.97  # the correlation from which a large base's first trees are worth keeping
_ALIKE = 0.7  # from this correlation, a part is the base plus trees for their difference
# By default. More trees did not follow a value model any better.
_TREES_OF_A_LIMIT = 45
_TREES_OF_THE_PRIMARY = 90
_TREES_OF_THE_BASE = 60
_TREES_OF_ITS_REST = 25  # where the base's first trees are kept


@dataclass(frozen=True, eq=False)
class Parts:
    """The first part is the base, if there is one. The labels' follow, each with spread 1."""

    empty: Forest  # a model without trees
    blocks: Sequence[Sequence[Tree]]  # the base's own trees come first, and may be none
    block_labels: Sequence[int]  # the label that each was grown for, or `_BASE`
    training_scores: Sequence[np.ndarray]  # each block's
    block_scores: np.ndarray  # blocks x validation rows
    weights: np.ndarray  # parts x blocks
    base_shares: np.ndarray  # how much of the base each part holds
    scale: float  # the spread of the base's own scores

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """Of a weighted sum of the blocks, on the training and then the validation rows."""
        training = sum(map(np.multiply, weights, self.training_scores))
        return np.append(training, mixed(weights, self.block_scores))


@dataclass(frozen=True, eq=False)
class Base:
    """The model to build on: `init_model`, or else the first reference."""

    scores: np.ndarray  # of the training rows
    held_out_scores: np.ndarray
    trees: Sequence[Tree]  # none if they are unknown, or would break a monotone constraint


def base_of(job: Job) -> Base | None:
    data = job.data
    validation = job.validation
    if job.initial is not None:
        scores, held_out = np.split(job.scores_of(job.initial), [data.labels.n_rows])
        return Base(scores, held_out, Forest.of(job.initial).trees)
    if validation is None or not (len(data.references) and len(validation.references)):
        return None
    if job.production is None:  # nothing is known of the scale of its scores
        scores = data.queries.normal_scores(data.references[0])
        return Base(scores, validation.queries.normal_scores(validation.references[0]), [])
    forest = Forest.of(job.production)
    breaks = broken_constraints(forest, job.parameters.get("monotone_constraints", ()))
    return Base(data.references[0], validation.references[0], [] if breaks else forest.trees)


def grow_parts(job: Job, base: Base | None, labels: Sequence[int], max_trees: int) -> Parts:
    """The last of `labels` is the primary one."""
    units = Standardiser.of(job.data)
    n_rows = job.data.labels.n_rows
    empty = job.empty_forest()
    teachers = {label: units.standard(value_model(job, label)) for label in labels}
    wishes = dict.fromkeys(labels, _TREES_OF_A_LIMIT) | {labels[-1]: _TREES_OF_THE_PRIMARY}
    scale = units.spread(base.scores) if base else 1.0
    kept, kept_scores = _kept(job, empty, base, max_trees, len(labels))
    is_whole = base is not None and 0 < len(base.trees) == len(kept)
    if base is not None and not is_whole:
        teachers = {_BASE: ValueModel(base.scores / scale)} | teachers
        wishes = {_BASE: _TREES_OF_ITS_REST if kept else _TREES_OF_THE_BASE} | wishes
    elif base is None:  # each part must stand alone
        wishes = dict.fromkeys(labels, _TREES_OF_THE_PRIMARY)
    room = min(max_trees - len(kept), sum(wishes.values()) if job.open else job.n_rounds)

    blocks = [kept]
    scores = [kept_scores]
    alone = np.eye(len(teachers) + 1)
    weights = [alone[0] / scale] if is_whole else []
    base_shares = [1.0] if is_whole else []
    for block, (label, teacher) in enumerate(teachers.items(), start=1):
        # The base starts from its own first trees, and a part that is much like it from the base.
        origin = weights[0] if base and label != _BASE else alone[0]
        start = (origin[:block] @ scores)[:n_rows]
        spread = units.spread(start)
        likeness = units.covariance(start, teacher.scores) / spread
        slope = likeness / spread if likeness > _ALIKE else 0.0
        share = max(round(room * wishes[label] / sum(wishes.values())), 1)
        share = max(min(share, room - len(wishes) + 1), min(room, 1))
        name = "production" if label == _BASE else job.label_names[label]
        student = distilled(job, teacher, share, name, slope * start)
        room -= len(student.forest.trees)
        del wishes[label]
        blocks.append(student.forest.trees)
        scores.append(student.scores)
        weights.append(slope * origin + alone[block])
        base_shares.append(1.0 if label == _BASE else slope)
    return Parts(
        empty=empty,
        blocks=blocks,
        block_labels=[_BASE, *teachers],
        training_scores=[own[:n_rows] for own in scores],
        block_scores=np.array([own[n_rows:] for own in scores]),
        weights=np.array(weights),
        base_shares=np.array(base_shares),
        scale=scale,
    )


def _kept(
    job: Job, empty: Forest, base: Base | None, max_trees: int, n_labels: int
) -> tuple[Sequence[Tree], np.ndarray]:
    """The base's trees that stay as they are, and their training and held-out scores."""
    n_scores = sum(side.labels.n_rows for side in (job.data, job.validation) if side)
    if base is None or not base.trees:
        return [], np.zeros(n_scores)
    if len(base.trees) <= max_trees - max(_LEAST_NEW * max_trees, n_labels):
        return base.trees, np.append(base.scores, base.held_out_scores)
    # Boosting's first trees say the most, but in a model of several parts they say only one thing.
    first = base.trees[: int((max_trees - n_labels) * _FIRST_SHARE)]
    units = Standardiser.of(job.data)
    scores = job.scores_of(empty.with_trees(first))
    spreads = units.spread(scores) * units.spread(base.scores)
    if units.covariance(scores, base.scores) / spreads > _MOSTLY_THERE:
        return first, scores
    return [], np.zeros(n_scores)
