"""A label's gains by least squares, with a free level for each query."""

import numpy as np

from skmlltr._measures.objective import Objective


class SquaredError:
    """Its scores are linear in the expected gain, where a pairwise loss's are near its logarithm.

    So a little of them, added to another model, moves the few rows that have most to earn.
    """

    def __init__(self, objective: Objective, label: int) -> None:
        data, stack = objective.data, objective.stack_of(label)
        at, self._codes = stack.labels.index(label), data.queries.codes
        self._weights, gains = np.zeros((2, data.labels.n_rows))
        self._weights[stack.rows] = stack.widths[at, stack.rows] if stack.widths.size else 1
        self._weights *= objective.weights[self._codes, label]
        self._totals = np.bincount(self._codes, self._weights)
        self._totals[self._totals == 0] = 1
        gains[stack.rows] = stack.gains[at, stack.rows]
        gains = self._centred(gains)
        sums = [(self._weights * np.abs(gains) ** power).sum() for power in range(3)]
        count, absolute, squared = data.reducer.total(np.array(sums))
        # In these units, the first steps are about those of the pairwise loss.
        self._targets = gains * count / absolute / objective.loss.sigmoid
        self.variance = float(squared * count / absolute**2)  # from 1 up, with heavier tails

    def derivatives(self, scores: np.ndarray, sampled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and Hessian, with a further weight for each query or for all."""
        weights = self._weights * np.broadcast_to(sampled, len(self._totals))[self._codes]
        gradient = weights * self._centred(scores - self._targets)
        return gradient.astype(np.float32), weights.astype(np.float32)

    def _centred(self, values: np.ndarray) -> np.ndarray:
        levels = np.bincount(self._codes, self._weights * values) / self._totals
        return values - levels[self._codes]
