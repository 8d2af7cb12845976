"""A model's raw scores on many rows. They equal LightGBM's own to the last bit."""

from itertools import pairwise

import lightgbm
import numpy as np
import scipy.sparse

from skmlltr._data.features import Features
from skmlltr._kernels.jit import blocks, current_threads, in_parts
from skmlltr._kernels.trees import SPLIT, add_trees
from skmlltr._lightgbm.forest import (
    CATEGORICAL,
    DEFAULT_LEFT,
    NAN_IS_MISSING,
    ZERO,
    ZERO_IS_MISSING,
    Forest,
)

_BLOCK_ROWS = 2048  # so that a block's columns stay in the second-level cache
_BLOCK_CELLS = 2**20  # so that trees on thousands of columns take little memory too


def scores_of(model: lightgbm.Booster | Forest, features: Features) -> np.ndarray:
    forest = model if isinstance(model, Forest) else Forest.of(model)
    is_linear = any(tree.get("is_linear") == "1" for tree in forest.trees)
    if is_linear or scipy.sparse.issparse(features.whole):  # the kernel reads dense columns
        predict = forest.booster().predict
        return np.asarray(predict(features.matrix, raw_score=True, num_threads=current_threads()))
    return np.asarray(scores_under(forest, forest.numbers("leaf_value")[np.newaxis], features)[0])


def scores_under(forest: Forest, leaf_values: np.ndarray, features: Features) -> np.ndarray:
    """The scores of each row of `leaf_values`, for one pass through the trees."""
    leaf_values = np.ascontiguousarray(leaf_values)
    roots, splits = _nodes(forest)
    used, splits["column"] = np.unique(splits["column"], return_inverse=True)
    words = forest.numbers("cat_threshold").astype(np.int64)
    most_leaves = int(forest.numbers("num_leaves").max(initial=1))
    scores = np.empty((len(leaf_values), features.n_rows))

    def fill(first: int, last: int, offsets: np.ndarray) -> None:
        waiting = np.empty((most_leaves, 3), dtype=np.int64)
        for start, end in pairwise(offsets[first : last + 1]):
            columns = features.take(np.arange(start, end)).dense_columns(used)
            columns = np.array(columns.T, dtype=np.float64, order="C")
            columns[np.abs(columns) <= ZERO] = 0
            own = np.zeros((len(scores), end - start))
            rows = np.arange(end - start, dtype=np.uint32)
            add_trees(columns, roots, splits, words, leaf_values, own, rows, rows.copy(), waiting)
            scores[:, start:end] = own

    block_rows = min(_BLOCK_ROWS, 1 + _BLOCK_CELLS // (1 + len(used)))
    in_parts(fill, blocks(features.n_rows, block_rows))
    return scores


def _nodes(forest: Forest) -> tuple[np.ndarray, np.ndarray]:
    """Each tree's root, and the splits. Splits and leaves are numbered on from tree to tree."""
    n_leaves = forest.numbers("num_leaves").astype(np.int64)
    first_leaves = n_leaves.cumsum() - n_leaves
    first_splits = first_leaves - np.arange(len(n_leaves))
    trees = np.repeat(np.arange(len(n_leaves)), n_leaves - 1)
    kinds = forest.numbers("decision_type").astype(np.int64)

    splits = np.zeros(len(trees), dtype=SPLIT)
    splits["column"] = forest.numbers("split_feature")
    splits["threshold"] = thresholds = forest.numbers("threshold")
    splits["also_missing"] = np.where(kinds & ZERO_IS_MISSING, 0, np.nan)
    knows_missing = kinds & (ZERO_IS_MISSING | NAN_IS_MISSING)  # if not, NaN goes where 0 goes
    splits["missing_left"] = np.where(knows_missing, kinds & DEFAULT_LEFT, thresholds >= 0)
    for side in ("left", "right"):
        children = forest.numbers(f"{side}_child")
        splits[side] = children + np.where(children < 0, -first_leaves[trees], first_splits[trees])

    # The threshold of a split on a category is the number of its set of codes within the tree.
    on_category = np.flatnonzero(kinds & CATEGORICAL)
    bounds = [np.array(tree.get("cat_boundaries", "0").split(), dtype=int) for tree in forest.trees]
    sizes = np.concatenate([np.zeros(0, dtype=int), *map(np.diff, bounds)])
    first_sets = np.cumsum([0, *(len(own) - 1 for own in bounds)])
    sets = first_sets[trees[on_category]] + thresholds[on_category].astype(np.int64)
    splits["n_words"][on_category] = sizes[sets]
    splits["first_word"][on_category] = (sizes.cumsum() - sizes)[sets]
    return np.where(n_leaves > 1, first_splits, ~first_leaves), splits
