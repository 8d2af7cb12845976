"""Shortening the last few trees so that a fit ends on its target.

Costs jitter around a target from round to round. Each of the last trees moved them in a known
direction, so a small linear programme says which trees to shorten to cancel the final miss.
"""

from collections.abc import Callable, Sequence

import numpy as np

from skmlltr._goals.criterion import Target
from skmlltr._support.minimax import minimise_largest

# Found by trial on the data sets of docs/methods.md.
LANDING_ROUNDS = 20  # twice the default smoothing's delay. Each keeps a float32 a row in memory
_SHORTEST = 0.1  # above zero, so that a model has as many working trees as were asked for
_ATTEMPTS = 8  # each evaluates the costs once


def landing_factors(
    target: Target,
    evaluate: Callable[[np.ndarray], np.ndarray],
    scores: np.ndarray,
    steps: Sequence[np.ndarray],
    path: np.ndarray,
) -> np.ndarray:
    """A factor in (0, 1] for each of `steps`, which led through the costs `path` to `scores`."""
    slopes, offsets = target.penalty(path[-1])
    used = slopes.any(axis=0)  # so that a label that is switched off changes no rounding
    slopes = slopes[:, used]
    effects = np.diff(path[:, used], axis=0).T  # of each step on each cost
    costs = path[-1]
    factors = np.ones(len(steps))
    longest_change = 1.0
    for _ in range(_ATTEMPTS):
        penalties = slopes @ costs[used] + offsets
        least = np.maximum(_SHORTEST - factors, -longest_change)
        most = np.minimum(1 - factors, longest_change)
        change = minimise_largest(slopes @ effects, penalties, least, most)
        if not change.any():
            break
        trial = scores.copy()
        for factor, step in zip(factors + change, steps, strict=True):
            if factor != 1:
                trial -= (1 - factor) * step
        found = evaluate(trial)
        # Broyden's update: correct the effects by what this trial showed.
        surprise = (found - costs)[used] - effects @ change
        effects += np.outer(surprise, change) / (change @ change)
        if (slopes @ found[used] + offsets).max() < penalties.max():
            factors += change
            costs = found
        else:
            longest_change = np.abs(change).max() / 2
        if target.reached(costs):
            break
    return factors
