"""A quadratic function of the features, from which a value model's trees start.

Trees need many noisy steps to follow a smooth effect. A ridge regression gets it with one
coefficient, and leaves them the thresholds, the categories and the missing values.
"""

from typing import NamedTuple

import numpy as np

from skmlltr._candidates.losses import Loss, dot
from skmlltr._candidates.normal_features import BLOCK_ROWS, UNIT, normal_features
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.reducer import random_keys

_MOST_CROSSED = 18  # features whose products with each other are terms. All have their squares
_FITTED_ROWS = 45_000  # some 250 rows a term. The trees see all
_CONSTANT = 3  # as a feature. Its products are the linear terms, which so get a ninth the penalty
_PENALTIES = 30 * 4.0 ** np.arange(7)
_FOLDS = 3
_LINEAR_STEPS = 3  # which are cheap, and bring a logistic loss near enough for one full step
_HALVINGS = 4


class _Terms(NamedTuple):
    """The products of the features `left[i]` and `right[i]`. Feature 0 is the constant."""

    left: np.ndarray
    right: np.ndarray


def quadratic_fit(
    data: RankingData, loss: Loss, start: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """What to add to `start` on every row. The loss is that of the scores of `rows`."""
    features = data.derived(normal_features, lambda: normal_features(data))
    if not len(features):
        return np.zeros(len(start))
    n_features = 1 + len(features)
    regression = _Regression(data, features, loss, start[rows], rows, rng)
    every = np.arange(n_features)
    for _ in range(_LINEAR_STEPS):
        if not regression.step(_Terms(0 * every, every)):
            break
    is_crossed = np.isin(every, regression.most_interacting())
    left, right = np.triu_indices(n_features)
    kept = (left == 0) | (left == right) | (is_crossed[left] & is_crossed[right])
    regression.step(_Terms(left[kept], right[kept]))
    blocks = map(_with_constant, np.hsplit(features, range(BLOCK_ROWS, len(start), BLOCK_ROWS)))
    return np.concatenate([_quadratic_form(regression.coefficients, block) for block in blocks])


class _Regression:
    """Newton steps on a sample of the queries, each with the penalty that cross-validates best."""

    def __init__(
        self,
        data: RankingData,
        features: np.ndarray,
        loss: Loss,
        scores: np.ndarray,
        rows: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._reducer = data.reducer
        self._loss = loss
        self._scores = scores
        codes = data.queries.codes[rows]
        groups = data.fingerprints if data.users is None else data.users
        share = _FITTED_ROWS / data.reducer.total(np.array(len(rows)))
        drawn = random_keys(data.query_keys, rng) <= share * 2.0**64
        drawn &= data.queries.sizes <= _FITTED_ROWS
        folds = (random_keys(groups, rng) % _FOLDS)[codes]
        sample = np.flatnonzero(drawn[codes])
        self._sample = sample[np.lexsort((codes[sample], folds[sample]))]
        self._fold_ends = np.searchsorted(folds[self._sample], np.arange(_FOLDS + 1))
        self._codes = codes[self._sample]
        self._features = _with_constant(features[:, rows[self._sample]])
        self._gradient, self._hessian = self._derivatives(scores)
        self.coefficients = np.zeros((len(self._features), len(self._features)))

    def step(self, terms: _Terms) -> bool:
        """Take a step along these terms, unless it would not help on other queries."""
        sums = np.array([self._reducer.total(self._sums(terms, fold)) for fold in range(_FOLDS)])
        direction = np.zeros_like(self.coefficients)
        direction[terms] = _ridge(sums[:, :-1], sums[:, -1])
        change = _quadratic_form(direction, self._features)
        descent = -self._reducer.total(dot(change, self._gradient))
        for length in 0.5 ** np.arange(_HALVINGS if descent > 0 else 0):
            scores = self._scores.copy()
            scores[self._sample] += length * change
            gradient, hessian = self._derivatives(scores)
            if self._reducer.total(dot(change, gradient)) < descent / 2:  # or it has overshot
                self._scores = scores
                self._gradient = gradient
                self._hessian = hessian
                self.coefficients += length * direction
                return True
        return False

    def most_interacting(self) -> np.ndarray:
        """The features whose products would explain most of what is left."""
        slopes = self._reducer.total(self._features * self._gradient @ self._features.T)
        return 1 + np.argsort(-np.square(slopes[1:, 1:]).sum(axis=1), kind="stable")[:_MOST_CROSSED]

    def _derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient, hessian = self._loss(scores)
        return gradient[self._sample], hessian[self._sample]

    def _sums(self, terms: _Terms, fold: int) -> np.ndarray:
        """A fold's Hessian in the terms' coefficients, with its gradient as one more row."""
        rows = slice(*self._fold_ends[fold : fold + 2])
        features = self._features[:, rows]
        weights = self._hessian[rows]
        values = np.empty((len(terms.left), len(weights)))
        roots = np.sqrt(weights)
        weighted = features * roots
        for value, left, right in zip(values, *terms, strict=True):
            np.multiply(weighted[left], features[right], out=value)
        hessian = values @ values.T
        if self._loss.levels and len(weights):  # each query's own level takes its mean out
            firsts = np.flatnonzero(np.diff(self._codes[rows], prepend=-1))
            totals = np.add.reduceat(weights, firsts)
            sums = np.add.reduceat(values * roots, firsts, axis=1)
            hessian -= sums / np.where(totals > 0, totals, 1) @ sums.T
        gradient = (features * self._gradient[rows] @ features.T)[terms]
        return np.vstack([hessian, gradient])


def _ridge(hessians: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """The penalised Newton step from each fold's derivatives, or 0 if no penalty makes it help."""
    hessian = hessians.sum(axis=0)
    gradient = gradients.sum(axis=0)
    identity = np.eye(len(gradient))

    def held_out_change(penalty: float) -> float:
        change = 0.0
        for own_hessian, own_gradient in zip(hessians, gradients, strict=True):
            others = hessian - own_hessian + penalty * identity
            step = np.linalg.solve(others, own_gradient - gradient)
            change += step @ own_gradient + step @ own_hessian @ step / 2
        return change

    changes = list(map(held_out_change, _PENALTIES))
    if not min(changes) < 0:
        return np.zeros(len(gradient))
    return np.linalg.solve(hessian + _PENALTIES[np.argmin(changes)] * identity, -gradient)


def _with_constant(features: np.ndarray) -> np.ndarray:
    return np.vstack([np.full(features.shape[1], _CONSTANT), features / UNIT])


def _quadratic_form(coefficients: np.ndarray, features: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("ij,ij->j", coefficients @ features, features))
