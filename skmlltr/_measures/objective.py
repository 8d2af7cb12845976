"""From scores to the labels' costs and derivatives."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.interpolate import CubicSpline

from skmlltr._data.ranking_data import RankingData
from skmlltr._kernels.blending import blend, inner_products
from skmlltr._kernels.jit import blocks, in_parts
from skmlltr._kernels.lambdas import lambdas
from skmlltr._kernels.ordering import ranked_rows
from skmlltr._kernels.ties import add_tie_costs
from skmlltr._measures.reading import Measures
from skmlltr._measures.stack import Stack, stacks
from skmlltr._support.names import listed

_BLOCK_ROWS = 2048  # so that a few labels' gradients stay in the first-level cache
# Scales of the scores, from almost tied to far apart. A spline finds the least cost between them.
_SCALES = np.array([1 / 64, 1 / 4, 1 / 2, 3 / 4, 1, 1.5, 2, 3, 4, 6, 10, 16, 32])


@dataclass(frozen=True)
class Loss:
    """The shape of the pairwise loss."""

    sigmoid: float = 1.0
    truncation_level: int = 30
    normalize: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.sigmoid < np.inf:
            raise ValueError(f"sigmoid must be positive and finite, got {self.sigmoid!r}.")
        level = self.truncation_level
        if not isinstance(level, int | np.integer) or level < 1:
            raise ValueError(f"truncation_level must be an integer >= 1, got {level!r}.")


class _Pass:
    """The kernel's pass over one stack, and the buffers that it fills."""

    def __init__(self, stack: Stack, weights: np.ndarray) -> None:
        self.stack = stack
        self.weights = weights.take(stack.labels, axis=1)
        self.costs = np.empty_like(self.weights)
        self.ranked_rows = stack.rows
        self.derivatives = np.empty((2, len(stack.labels), len(stack.rows)), dtype=np.float32)

    def run(self, scores: np.ndarray, noise: np.ndarray, loss: Loss, truncation: int) -> None:
        stack = self.stack
        self.ranked_rows = ranked_rows(stack.offsets, stack.rows, scores)
        noisy_ranks = np.empty(len(noise), dtype=np.uint32)
        if noise.size:
            noisy_ranks[ranked_rows(stack.offsets, stack.rows, scores + noise)] = self._ranks
        cut_ties = np.empty(len(self.costs), dtype=np.int64)
        in_parts(
            lambdas, stack.offsets, stack.discounts, self.ranked_rows, noisy_ranks, scores,
            stack.gains, stack.widths, self.weights, float(loss.sigmoid), truncation,
            bool(loss.normalize) or None, self.derivatives, self.costs, cut_ties,
        )  # fmt: skip
        if cut_ties.min() < truncation:
            self.costs += self.tie_costs(scores, self.ranked_rows, loss, truncation, cut_ties)

    def tie_costs(
        self,
        scores: np.ndarray,
        ranked: np.ndarray,
        loss: Loss,
        truncation: int,
        first_ranks: np.ndarray,
    ) -> np.ndarray:
        """Queries x labels: the cost of the pairs whose upper row is at `first_ranks` or below."""
        stack = self.stack
        costs = np.zeros((len(stack.labels), len(first_ranks)))
        scratch = np.empty(len(scores))
        for at, discounts in enumerate(stack.discounts):
            sums = np.append(0, discounts.cumsum(dtype=np.float64))
            in_parts(
                add_tie_costs, stack.offsets, ranked, stack.rows_by_gain[at], scores,
                stack.gains[at], stack.widths[at], sums, float(loss.sigmoid), truncation,
                first_ranks, scratch, costs[at],
            )  # fmt: skip
        return costs.T

    @cached_property
    def _ranks(self) -> np.ndarray:
        offsets = self.stack.offsets
        return (np.arange(offsets[-1]) - offsets[:-1].repeat(np.diff(offsets))).astype(np.uint32)


class Objective:
    """The LambdaMART cost of each label's measure, with buffers that each evaluation fills anew."""

    def __init__(self, data: RankingData, measures: Measures, loss: Loss) -> None:
        self.data = data
        self.measures = measures
        self.loss = loss
        self._truncation = min(int(loss.truncation_level), int(data.queries.sizes.max()))
        key = (Objective, measures, self._truncation)
        found = data.derived(key, lambda: stacks(data, measures, self._truncation))

        # Each label's weights average 1 over all queries, so that its cost is a mean over those
        # where it is known. LightGBM would silently stop splitting on very small Hessians.
        sums = np.append(data.weights.sum(axis=0), data.weights.any(axis=1).sum())
        *weight_sums, self._n_queries = data.reducer.total(sums)
        if not self._n_queries:
            raise ValueError("Every training query has a sample_weight of zero, or no known label.")
        self.weights = data.weights * (self._n_queries / np.where(weight_sums, weight_sums, 1))
        self._order = np.argsort([label for stack in found for label in stack.labels])
        self._passes = [_Pass(stack, self.weights) for stack in found]
        self.untrained_costs = self._mean([p.stack.untrained * p.weights for p in self._passes])
        self.last_costs = self.untrained_costs
        self._blended = np.empty((2, data.labels.n_rows), dtype=np.float32)
        self.noise = np.empty(0, dtype=np.float32)  # on the ranks: none, or a value a row

    def require_trainable(self, trained: np.ndarray | bool = True) -> None:
        labels = self.data.labels
        constant = listed(compress(labels.names, trained & (self.untrained_costs == 0)))
        if constant:
            raise ValueError(
                f"Label {constant} is constant within every query, so there is no order to learn "
                f"from its {labels.n_rows} sample(s). Check qid, or leave the label out."
            )

    def on_raw_costs(self, unit_free: np.ndarray | float = 1.0) -> np.ndarray:
        return on_raw_costs(unit_free, self.untrained_costs)

    def evaluate(self, scores: np.ndarray) -> np.ndarray:
        """Each label's cost. `gram` and `derivatives` then refer to these scores."""
        for own in self._passes:
            own.run(scores, self.noise, self.loss, self._truncation)
        self.last_costs = self._mean([own.costs * own.weights for own in self._passes])
        if not np.isfinite(self.last_costs).all():
            raise FloatingPointError("The scores are too large for their cost to be computed.")
        return self.last_costs

    def costs(self, scores: np.ndarray) -> np.ndarray:
        """As `evaluate`, for a fit that can do without derivatives and the time to compile them."""
        from_the_top = np.zeros(len(self.weights), dtype=np.int64)
        by_pass = []
        for own in self._passes:
            ranked = ranked_rows(own.stack.offsets, own.stack.rows, scores)
            costs = own.tie_costs(scores, ranked, self.loss, self._truncation, from_the_top)
            by_pass.append(costs * own.weights)
        return self._mean(by_pass)

    @cached_property
    def reference_costs(self) -> np.ndarray | None:
        """The costs of the reference's order. Of several references, each label's lowest."""

        def least() -> np.ndarray:
            return np.min([self._order_costs(scores) for scores in self.data.references], axis=0)

        key = (self.measures, self.loss)
        return self.data.derived(key, least) if len(self.data.references) else None

    def gram(self) -> np.ndarray:
        """Inner products of the labels' gradients, as a mean over queries."""
        gradients = self._passes[0].derivatives[0]
        if len(self._passes) > 1:
            gradients = np.zeros(self.data.labels.values.shape, dtype=np.float32)
            for own in self._passes:
                gradients[np.ix_(np.array(own.stack.labels), own.ranked_rows)] = own.derivatives[0]
        n_labels, n_rows = gradients.shape
        offsets = blocks(n_rows, _BLOCK_ROWS)
        products = np.empty((len(offsets) - 1, n_labels, n_labels))
        in_parts(inner_products, offsets, gradients, products)
        return self.data.reducer.total(products.sum(axis=0)) / self._n_queries

    def derivatives(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gradient and Hessian under `weights`, one a label or one a query and label.

        The two arrays are overwritten by the next call.
        """
        self._blended[:] = 0
        for own in self._passes:
            per_query = np.empty_like(own.weights)
            per_query[:] = weights[..., own.stack.labels]
            arguments = own.derivatives, per_query, own.ranked_rows, self._blended
            in_parts(blend, own.stack.offsets, *arguments)
        return self._blended[0], self._blended[1]

    def _order_costs(self, scores: np.ndarray) -> np.ndarray:
        """The costs of an order: of its ranks as normal scores, at each label's best scale."""
        margins = self.data.queries.normal_scores(scores) / self.loss.sigmoid
        curve = CubicSpline(_SCALES, [self.evaluate(margins * scale) for scale in _SCALES])
        return curve(np.geomspace(_SCALES[0], _SCALES[-1], 1000)).min(axis=0).clip(min=0)

    def _mean(self, by_pass: list[np.ndarray]) -> np.ndarray:
        sums = np.concatenate([np.ascontiguousarray(part).sum(axis=0) for part in by_pass])
        return self.data.reducer.total(sums[self._order]) / self._n_queries


def on_raw_costs(unit_free: np.ndarray | float, untrained_costs: np.ndarray) -> np.ndarray:
    """The preference that weighs each cost over its untrained cost. No cost gets no weight."""
    preference = unit_free / np.where(untrained_costs > 0, untrained_costs, np.inf)
    return preference / preference.sum(axis=-1, keepdims=True)
