"""Growing one tree on all shards, or taking it from a checkpoint."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from skmlltr._data.features import Features
from skmlltr._lightgbm.forest import Forest, Tree, as_numbers
from skmlltr._lightgbm.grower import Grower
from skmlltr._lightgbm.parameters import Parameters

_TREES_AT_ONCE = 16  # a pass reads every feature, and holds 12 bytes a row for each tree


class ResumingGrower(Grower):
    """Replays the `earlier` trees before it grows any, and passes each new one to `keep`."""

    def __init__(
        self,
        features: Features,
        parameters: Parameters,
        validation: Features | None,
        earlier: Sequence[Tree | None],
        keep: Callable[[Tree | None], None],
    ) -> None:
        super().__init__(features, parameters, validation)
        self._earlier = iter(earlier)
        self._keep = keep
        trees = [tree for tree in earlier if tree]
        parts = [features, validation] if validation else [features]
        self._replay = _with_leaves(Forest.of(self.booster), trees, parts, parameters)
        self._replayed: list[Tree] = []
        self._newest: tuple[Tree, np.ndarray] | None = None
        self._start = np.zeros(sum(part.n_rows for part in parts))

    def grow(self, gradient: np.ndarray, hessian: np.ndarray, **parameters: float) -> bool:
        for earlier in self._earlier:
            if earlier is not None:
                tree, leaves = self._newest = next(self._replay)
                self._replayed.append(tree)
                self._start += as_numbers(tree["leaf_value"])[leaves]
            return earlier is not None
        self._newest = None
        grown = super().grow(gradient, hessian, **parameters)
        last = self.booster.num_trees() - 1
        self._keep(Forest.of(self.booster, last, 1).trees[0] if grown else None)
        return grown

    def scores(self) -> np.ndarray:
        return self._start + super().scores()

    def newest_tree(self, before: np.ndarray) -> tuple[Tree, np.ndarray]:
        return self._newest or super().newest_tree(before)

    def forest(self) -> Forest:
        forest = super().forest()
        return forest.with_trees([*self._replayed, *forest.trees])


def _with_leaves(
    empty: Forest, trees: list[Tree], parts: list[Features], parameters: Parameters
) -> Iterator[tuple[Tree, np.ndarray]]:
    for first in range(0, len(trees), _TREES_AT_ONCE):
        batch = trees[first : first + _TREES_AT_ONCE]
        model = empty.with_trees(batch).booster()
        options = {"pred_leaf": True, "num_threads": parameters["num_threads"]}
        leaves = [model.predict(part.matrix, **options) for part in parts]
        columns = np.vstack([np.reshape(part, (-1, len(batch))) for part in leaves]).T
        yield from zip(batch, map(np.ascontiguousarray, columns), strict=True)
