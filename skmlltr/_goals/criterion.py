"""How training judges a round: by its held-out measures, each as much as it matters."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Protocol

import numpy as np

from skmlltr._measures.scoring import Scoring


@dataclass(frozen=True, eq=False)
class Record:
    """A model after some trees, and the label weights of the last of them."""

    alpha: np.ndarray
    cost: np.ndarray
    held_out: np.ndarray | None = None  # the mean of each of the validation's measures
    merit: float = 0.0
    honoured: bool = True  # whether it is what the criterion asks for


class Target(Protocol):
    """Where in cost space a fit is asked to end."""

    def reached(self, costs: np.ndarray) -> bool:
        """Whether these costs need no further adjustment."""

    def penalty(self, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A and b such that max(A @ costs + b) is what to lower, scaled for costs like `near`."""


@dataclass(frozen=True)
class Stopping:
    """What a criterion may stop on. With `patience`, it keeps its best round."""

    validation: Scoring | None = None
    patience: int | None = None
    fewest_trees: int = 1  # 0 where early stopping may keep the model that is continued
    damped: Scoring | None = None  # `validation`, with no query outweighing the others


class Criterion:
    """Judges each round, and says when to stop and how many trees to keep."""

    target: Target | None = None

    def __init__(self, importance: np.ndarray, stopping: Stopping) -> None:
        self.importance = importance / importance.max()
        self.stopping = stopping
        self.trained = self.scored = importance > 0
        self.validation = stopping.validation
        if self.validation and stopping.patience:
            ranges = [axis.reachable for axis in compress(self.validation.axes, self.scored)]
            if not any(least < most for least, most in ranges):
                raise ValueError(
                    "Cannot stop early: no validation query has a positive label, or labels that "
                    "differ."
                )

    def honours(self, costs: np.ndarray) -> bool:
        return True

    def record(self, alpha: np.ndarray, costs: np.ndarray, validation_scores: np.ndarray) -> Record:
        if self.validation is None:
            return Record(alpha, costs, honoured=self.honours(costs))
        per_query = self.validation.per_query(validation_scores)
        judge = self.stopping.damped or self.validation
        merit = float(np.nansum(self.importance * judge.unit_free(judge.mean(per_query))))
        return Record(alpha, costs, self.validation.mean(per_query), merit, self.honours(costs))

    def finished(self, records: Sequence[Record]) -> bool:
        """Whether patience has run out. Only the rounds that honour the criterion use it up."""
        honoured = self._honoured(records)
        if self.stopping.patience is None or not honoured:
            return False
        since_best = len(honoured) - 1 - honoured.index(self._best_of(honoured, records))
        return since_best >= self.stopping.patience

    def leads(self, records: Sequence[Record]) -> int:
        """The number of trees of the best honoured round so far, or else of all rounds."""
        return self._best_of(self._honoured(records) or [len(records) - 1], records)

    def choose(self, records: Sequence[Record]) -> int:
        """How many trees to keep. The last round competes too, since it may yet be landed."""
        last = len(records) - 1
        return (
            self._best_of([self.leads(records), last], records) if self.stopping.patience else last
        )

    def retreat(self, records: Sequence[Record]) -> int:
        """How many trees to keep if, after landing, the last round is not honoured."""
        return self.leads(records) if self.stopping.patience else len(records) - 1

    def outcome(self, record: Record) -> dict[str, object]:
        """The fitted attributes that say how the kept model does. A miss is reported."""
        return {}

    def _honoured(self, records: Sequence[Record]) -> list[int]:
        return [n for n in range(self.stopping.fewest_trees, len(records)) if records[n].honoured]

    @staticmethod
    def _best_of(lengths: Sequence[int], records: Sequence[Record]) -> int:
        return max(lengths, key=lambda length: records[length].merit)
