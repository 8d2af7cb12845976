"""The seam between the loop and the methods: costs go in, label weights come out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike


class RoundState:
    """What a rule sees in one boosting round.

    Attributes
    ----------
    round : int
        The round, from 0.
    costs : ndarray of shape (n_labels,)
        Each label's LambdaMART cost before this round's tree.
    gram : ndarray of shape (n_labels, n_labels)
        Inner products of the labels' gradients, over the number of queries. It is computed when
        first read, which must happen during the call of the rule.
    """

    def __init__(self, round: int, costs: np.ndarray, gram: Callable[[], np.ndarray]) -> None:
        self.round = round
        self.costs = costs
        self._gram = gram

    @cached_property
    def gram(self) -> np.ndarray:
        return self._gram()


Rule = Callable[[RoundState], ArrayLike]


@dataclass
class FixedWeights:
    weights: np.ndarray
    draws_labels: bool = False  # then the weights are each query's chances of its one label

    def __call__(self, state: RoundState) -> np.ndarray:
        return self.weights


def only_label(state: RoundState) -> ArrayLike:
    """What every method comes to when one label is trained."""
    return [1.0]


class Steering:
    """A rule as the loop uses it: checked, normalised, smoothed, and shown only trained labels."""

    def __init__(self, rule: Rule, trained: np.ndarray, smoothing: float = 0.0) -> None:
        self.rule = rule
        self.trained = trained
        self.smoothing = smoothing
        self._alpha: np.ndarray | None = None

    def __call__(self, state: RoundState) -> np.ndarray:
        trained = self.trained
        seen = RoundState(
            state.round,
            state.costs[trained],
            lambda: state.gram[np.ix_(trained, trained)],
        )
        alpha = np.zeros(len(trained))
        alpha[trained] = _on_simplex(self.rule(seen), seen)
        if self._alpha is not None:
            alpha = self.smoothing * self._alpha + (1 - self.smoothing) * alpha
        self._alpha = alpha
        return alpha


class PartlyFixed:
    """`rule` divides the share of the `steered` labels among them. The others keep `weights`."""

    def __init__(
        self, rule: Rule, steered: np.ndarray, weights: np.ndarray, untrained: np.ndarray
    ) -> None:
        self._steering = Steering(rule, steered)
        self._weights = weights
        self._untrained = untrained

    @property
    def n_fallbacks(self) -> int:
        return getattr(self._steering.rule, "n_fallbacks", 0)

    def __call__(self, state: RoundState) -> np.ndarray:
        alpha = self._steering(state)
        steered = self._steering.trained
        share = (self._weights * steered) @ self._untrained
        return np.where(steered, alpha * share / (alpha @ self._untrained), self._weights)


def _on_simplex(answer: ArrayLike, state: RoundState) -> np.ndarray:
    weights = np.asarray(answer)
    one_a_label = weights.shape == state.costs.shape and weights.dtype.kind in "biuf"
    if not (one_a_label and weights.min() >= 0 and 0 < weights.max() < np.inf):
        raise ValueError(
            f"The rule must return {len(state.costs)} finite non-negative weights, not all zero. "
            f"In round {state.round} it returned {answer!r}."
        )
    weights = weights.astype(np.float64) / weights.max()
    return weights / weights.sum()
