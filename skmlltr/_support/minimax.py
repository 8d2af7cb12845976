"""Minimising the largest of several linear functions within a box."""

import numpy as np
import scipy.optimize


def minimise_largest(
    slopes: np.ndarray, values: np.ndarray, least: np.ndarray, most: np.ndarray
) -> np.ndarray:
    """The x between `least` and `most` with the lowest max(values + slopes @ x)."""
    result = scipy.optimize.linprog(
        np.append(np.zeros(len(least)), 1),
        A_ub=np.column_stack([slopes, -np.ones(len(slopes))]),
        b_ub=-values,
        bounds=[*zip(least, most, strict=True), (None, None)],
    )
    return result.x[:-1].clip(least, most) if result.success else np.zeros(len(least))
