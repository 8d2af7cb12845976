"""What changes from round to round under n_estimators="auto"."""

from dataclasses import dataclass

import numpy as np

from skmlltr._lightgbm.parameters import Parameters

_NOISE_WINDOWS = 2**16


@dataclass(frozen=True, eq=False)
class LabelSettings:
    """The LightGBM parameters that were chosen for each label, such as its learning rate."""

    by_label: dict[str, np.ndarray]
    untrained_costs: np.ndarray

    def mixed(self, alpha: np.ndarray) -> Parameters:
        """Those of a tree with label weights `alpha`: geometric means, by share of the cost."""
        shares = alpha * self.untrained_costs / (alpha @ self.untrained_costs)
        mixed = {name: float(np.prod(values**shares)) for name, values in self.by_label.items()}
        if "num_leaves" in mixed:
            mixed["num_leaves"] = round(mixed["num_leaves"])
        if "lambda_l2" in mixed:  # follows the gradient's variance over the Hessian, which add up
            mixed["lambda_l2"] = float(shares * alpha @ self.by_label["lambda_l2"])
        return mixed


class RankNoise:
    """Logistic noise for the ranks that weigh the pairs, as in YetiRank (Gulin et al., 2011)."""

    def __init__(self, scale: float, n_rows: int, rng: np.random.Generator) -> None:
        (self._rng,) = rng.spawn(1)  # shards draw different counts, and must keep `rng` in step
        self._pool = self._rng.logistic(0, scale, n_rows + _NOISE_WINDOWS).astype(np.float32)

    def __call__(self) -> np.ndarray:
        """A value a row. It is a random slice of one long draw, which is faster than a new one."""
        start = self._rng.integers(_NOISE_WINDOWS)
        return self._pool[start : start - _NOISE_WINDOWS]
