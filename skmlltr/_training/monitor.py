"""The way that a fit has come, which can be cut short or have its last steps shortened."""

from collections import deque

import numpy as np

from skmlltr._goals.criterion import Criterion, Record
from skmlltr._measures.objective import Objective
from skmlltr._training.landing import LANDING_ROUNDS, landing_factors


class Monitor:
    """`records[n]` describes the model with n new trees, each scaled by its one of `factors`."""

    def __init__(self, objective: Objective, criterion: Criterion, scores: np.ndarray) -> None:
        self._objective = objective
        self._criterion = criterion
        self._n_rows = objective.data.labels.n_rows
        self._scores = scores
        self._steps = deque[np.ndarray](maxlen=LANDING_ROUNDS)
        self._leader = (0, scores, self._steps.copy())  # from where an earlier round can land
        self.records = [self._record(np.zeros(len(criterion.trained)))]
        self.factors: list[float] = []

    def add(self, alpha: np.ndarray, scores: np.ndarray, rounds_left: int) -> None:
        """Record a new tree, which has led to these scores."""
        lands = self._criterion.target is not None
        may_stop = self._criterion.stopping.patience is not None
        if lands and (may_stop or rounds_left < LANDING_ROUNDS):
            self._steps.append((scores - self._scores).astype(np.float32))
        self._arrive(alpha, scores, 1.0)
        if lands and may_stop and self._criterion.leads(self.records) == len(self.factors):
            self._leader = (len(self.factors), scores, self._steps.copy())

    def keep(self, n_trees: int) -> None:
        if n_trees < len(self.factors):
            del self.records[n_trees + 1 :], self.factors[n_trees:]
            length, self._scores, self._steps = self._leader
            if length != n_trees:
                self._steps = deque()

    def land(self) -> None:
        """Shorten the last trees where that ends nearer to the criterion's target."""
        target = self._criterion.target
        steps = list(self._steps)
        records = list(self.records)
        if target is None or not steps or target.reached(records[-1].cost):
            return
        path = np.array([record.cost for record in records[-len(steps) - 1 :]])
        factors = landing_factors(target, self._costs, self._scores, steps, path)
        # Walk the changed stretch again, so that the history is that of the returned model.
        unchanged = int(np.cumprod(factors == 1).sum())
        steps = steps[unchanged:]
        first = len(records) - len(steps)
        scores = self._scores
        for step in steps:
            scores = scores - step
        self.keep(first - 1)
        for step, factor, record in zip(steps, factors[unchanged:], records[first:], strict=True):
            scores = scores + factor * step
            self._arrive(record.alpha, scores, factor)

    def history(self) -> dict[str, np.ndarray]:
        """A row a tree, and a column a label."""
        records = self.records
        n_labels = len(self._criterion.trained)
        history = {"cost": [r.cost for r in records], "alpha": [r.alpha for r in records]}
        means = [record.held_out for record in records if record.held_out is not None]
        if means:
            history["val_measure"] = [row[:n_labels] for row in means]
            history["val_ndcg"] = [row[-n_labels:] for row in means]
        return {name: np.array(rows)[1:] for name, rows in history.items()}

    def status(self) -> str:
        record = self.records[-1]
        validation = self._criterion.validation
        what = "cost"
        values = record.cost
        names = self._objective.data.labels.names
        if validation is not None and record.held_out is not None:
            titles = dict.fromkeys(axis.title for axis in validation.axes[: len(names)])
            what = f"validation {' and '.join(titles)}"
            values = record.held_out
        return f"{what}: " + ", ".join(map("{} {:.4f}".format, names, values))

    def _arrive(self, alpha: np.ndarray, scores: np.ndarray, factor: float) -> None:
        self._scores = scores
        self.factors.append(factor)
        self.records.append(self._record(alpha))

    def _record(self, alpha: np.ndarray) -> Record:
        return self._criterion.record(
            alpha, self._costs(self._scores), self._scores[self._n_rows :]
        )

    def _costs(self, scores: np.ndarray) -> np.ndarray:
        return self._objective.evaluate(scores[: self._n_rows])
