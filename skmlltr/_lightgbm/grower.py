"""Growing trees with LightGBM, one a call, on derivatives that it is handed."""

import lightgbm
import numpy as np

from skmlltr._data.features import Features
from skmlltr._lightgbm.binning import binned
from skmlltr._lightgbm.forest import Forest, Tree
from skmlltr._lightgbm.leaves import leaves_from_scores
from skmlltr._lightgbm.parameters import Parameters


class Grower:
    """A LightGBM booster, and the scores of its trees on the training and validation rows.

    LightGBM sees no labels and no queries, so the rows stay in the caller's order.
    """

    def __init__(
        self, features: Features, parameters: Parameters, validation: Features | None = None
    ) -> None:
        dataset = binned(features, parameters)
        if not any(map(dataset.feature_num_bin, range(features.schema.n_features))):
            raise ValueError(
                f"No tree can be grown: every feature is constant, or all but constant, over the "
                f"{features.n_rows} sample(s) of X."
            )
        self.booster = lightgbm.Booster(_with_layout(parameters, features), dataset)
        if validation is not None:
            self.booster.add_valid(binned(validation, parameters, dataset), "validation")
        self._kept: list[int] = []
        self._further: Parameters = {}
        self._parts = [features, validation]
        self._n_threads = parameters["num_threads"]

    def grow(self, gradient: np.ndarray, hessian: np.ndarray, **parameters: float) -> bool:
        """Add a tree under these further parameters, and say whether there was any split."""
        if parameters != self._further:
            # A reset also restarts the draws of extra_trees, which would then repeat themselves.
            seed = self.booster.params["seed"] // 2 + len(self._kept)
            self.booster.reset_parameter(parameters | {"extra_seed": seed})
            self._further = parameters
        derivatives = _exactly_summable(gradient), _exactly_summable(hessian)
        stalled = self.booster.update(fobj=lambda *_: derivatives)
        if not stalled:
            self._kept.append(self.booster.num_trees() - 1)
        return not stalled

    def scores(self) -> np.ndarray:
        """The sum of the trees so far: the training rows, then any validation rows."""
        parts = []

        def collect(scores: np.ndarray, _: lightgbm.Dataset) -> list[tuple[str, float, bool]]:
            parts.append(scores)
            return []

        self.booster.eval_train(collect)
        self.booster.eval_valid(collect)
        return np.concatenate(parts)

    def newest_tree(self, before: np.ndarray) -> tuple[Tree, np.ndarray]:
        """The tree and each row's leaf, given the `scores` before it."""
        newest: Parameters = {"start_iteration": self._kept[-1], "num_iteration": 1}
        (tree,) = Forest.of(self.booster, **newest).trees
        leaves = leaves_from_scores(tree, before, self.scores())
        start = 0
        for part in filter(None, self._parts):
            doubtful = np.flatnonzero(leaves[start : start + part.n_rows] < 0)
            if len(doubtful):
                rows = part.take(doubtful).matrix
                found = self.booster.predict(
                    rows, pred_leaf=True, num_threads=self._n_threads, **newest
                )
                leaves[start + doubtful] = np.ravel(found)
            start += part.n_rows
        return tree, leaves

    def forest(self) -> Forest:
        """The trees that `grow` made, without the empty one that a stalled first round leaves."""
        forest = Forest.of(self.booster)
        return forest.with_trees([forest.trees[index] for index in self._kept])


def _with_layout(parameters: Parameters, features: Features) -> Parameters:
    """Choose how histograms are built, which LightGBM would do by timing both ways once."""
    if parameters.get("force_row_wise") or parameters.get("force_col_wise"):
        return dict(parameters)
    # By rows is faster until the histograms, of which each thread has a copy, outgrow the cache.
    by_rows = features.schema.n_features <= 500 and parameters["num_threads"] <= 16
    return {**parameters, "force_row_wise": by_rows, "force_col_wise": not by_rows}


def _exactly_summable(values: np.ndarray) -> np.ndarray:
    """Drop the bits below float64's resolution at the values' total.

    Every sum that LightGBM takes is then exact, so the number of threads cannot change a tree.
    """
    _, exponent = np.frexp(np.abs(values).sum())
    scale = np.float32(2) ** min(52 - int(exponent), 120)
    scaled = values * scale
    return np.divide(np.rint(scaled, out=scaled), scale, out=scaled)
