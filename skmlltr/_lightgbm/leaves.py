"""Giving a tree that is already grown the leaf values of other derivatives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from skmlltr._kernels.jit import blocks, in_parts
from skmlltr._kernels.leaves import look_up
from skmlltr._lightgbm.forest import Forest, Tree, as_field, as_numbers
from skmlltr._lightgbm.parameters import Parameters

OWN_LEAF_VALUES = ("linear_tree", "path_smooth")  # settings that no Newton step can follow
_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class NewtonStep:
    """LightGBM's rule for leaf values, made safe for a tree that was grown for something else."""

    learning_rate: np.ndarray  # these two are models x 1
    l2: np.ndarray
    l1: float
    least_hessian: float
    longest_step: float
    sigmoid: float
    directions: np.ndarray | None

    @classmethod
    def of(cls, by_model: Sequence[Parameters], sigmoid: float) -> Self:
        parameters = by_model[0]
        for name in OWN_LEAF_VALUES:
            if parameters.get(name):
                raise ValueError(
                    f"FrontRanker cannot use {name} in booster_params: it sets each leaf to a "
                    "constant of its own. ParetoSweep can."
                )
        directions = np.array(parameters.get("monotone_constraints", [0]))
        longest_step = float(parameters.get("max_delta_step", 0))
        return cls(
            np.array([[own["learning_rate"]] for own in by_model]),
            np.array([[own["lambda_l2"]] for own in by_model]),
            parameters["lambda_l1"],
            max(parameters["min_sum_hessian_in_leaf"], 1e-15),
            longest_step if longest_step > 0 else np.inf,
            sigmoid,
            directions if directions.any() else None,
        )

    def __call__(self, tree: Tree, sums: np.ndarray) -> np.ndarray:
        """Leaf values, from each leaf's sums of gradients and Hessians (models x 2 x leaves)."""
        # With next to no Hessian in a leaf, a Newton step has no bound. None may exceed both the
        # tree's own longest and 2 / sigmoid, the longest that a first tree can take.
        own = np.abs(as_numbers(tree["leaf_value"])).max() / float(tree["shrinkage"])
        longest = min(max(own, 2 / self.sigmoid), self.longest_step)
        steps = self._steps(sums, longest)
        if self.directions is not None:
            steps = steps.clip(*self._monotone_bounds(tree, sums, longest))
        return self.learning_rate * steps

    def _steps(self, sums: np.ndarray, longest: float) -> np.ndarray:
        gradient = sums[:, 0]
        hessian = sums[:, 1]
        pull = -np.sign(gradient) * np.maximum(np.abs(gradient) - self.l1, 0)
        return (pull / (np.maximum(hessian, self.least_hessian) + self.l2)).clip(-longest, longest)

    def _monotone_bounds(self, tree: Tree, sums: np.ndarray, longest: float) -> np.ndarray:
        """Each leaf's least and greatest step. A constrained split sets a level between sides."""
        assert self.directions is not None
        children = _children(tree)
        totals = _node_totals(tree, sums)
        steps = self._steps(totals, longest)
        bounds = np.empty((2, *steps.shape))
        bounds[0] = -np.inf
        bounds[1] = np.inf
        features = as_numbers(tree["split_feature"]).astype(int)
        for node, direction in enumerate(self.directions[features]):
            bounds[..., children[node]] = bounds[..., [node]]
            if direction:
                low, high = children[node, ::direction]
                in_order = steps[:, low] <= steps[:, high]
                level = np.where(in_order, (steps[:, low] + steps[:, high]) / 2, steps[:, node])
                bounds[1, :, low] = bounds[0, :, high] = level.clip(*bounds[..., node])
        return bounds[..., len(children) :]


def with_all_leaf_values(forest: Forest, values: np.ndarray) -> Forest:
    """`values` are those of the leaves of all trees, end to end."""
    by_tree = np.split(values, forest.numbers("num_leaves").cumsum(dtype=int))
    return forest.with_trees(list(map(_with_leaf_values, forest.trees, by_tree)))


def _with_leaf_values(tree: Tree, values: np.ndarray) -> Tree:
    """The tree with these leaf values, and their means over rows in its inner nodes."""
    counts = as_numbers(tree["leaf_count"])
    sums, sizes = _node_totals(tree, np.array([values * counts, counts]))[:, : len(values) - 1]
    inner = sums / np.maximum(sizes, 1)
    return tree | {"leaf_value": as_field(values), "internal_value": as_field(inner)}


def _children(tree: Tree) -> np.ndarray:
    """Each split's two children, as positions among the splits followed by the leaves."""
    children = np.array([tree[side].split() for side in ("left_child", "right_child")], dtype=int).T
    return np.where(children < 0, len(children) + ~children, children)


def _node_totals(tree: Tree, by_leaf: np.ndarray) -> np.ndarray:
    """The last axis summed under each split, followed by its own values."""
    children = _children(tree)
    totals = np.concatenate([by_leaf[..., 1:], by_leaf], axis=-1)
    for node, (left, right) in reversed(list(enumerate(children.tolist()))):
        totals[..., node] = totals[..., left] + totals[..., right]  # children follow their parent
    return totals


def leaves_from_scores(tree: Tree, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Each row's leaf, told by how the tree moved its score; -1 where rounding leaves a doubt."""
    values = as_numbers(tree["leaf_value"])
    order = np.argsort(values)
    ranked = values[order]
    rounding = 16 * np.spacing(max(after.max(), -after.min()) + np.abs(values).max())
    # LightGBM also stores any value below 1e-35 as zero.
    close = np.diff(ranked) <= max(rounding, 1e-34)
    order[np.append(close, False) | np.append(False, close)] = -1
    leaves = np.empty(len(after), dtype=np.int32)
    edges = (ranked[1:] + ranked[:-1]) / 2
    in_parts(look_up, blocks(len(after), _BLOCK_ROWS), after - before, edges, order, leaves)
    return leaves
