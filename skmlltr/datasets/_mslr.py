"""MSLR-WEB10K and MSLR-WEB30K, with four of their features turned into labels."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from skmlltr._support.names import counted, listed, suggestion
from skmlltr.datasets._letor import LetorFile, read_letor
from skmlltr.datasets._letor_side_files import warn_of_row_files

N_FEATURES = 136
FEATURE_OF_LABEL = {"click": 134, "dwell": 136, "quality": 132, "quality2": 133}
LABELS = ("relevance", *FEATURE_OF_LABEL)
# The 1-based number, in the file, of each column of X.
FEATURE_NUMBERS = tuple(n for n in range(1, N_FEATURES + 1) if n not in FEATURE_OF_LABEL.values())

_WORST_QUALITY = 255


def load_mslr(
    path: str | os.PathLike[str], *, labels: Sequence[str] = LABELS
) -> tuple[np.ndarray, pd.DataFrame, np.ndarray]:
    """Read a file of Microsoft's MSLR-WEB10K or MSLR-WEB30K as a multi-label problem.

    Parameters
    ----------
    path : str or path-like
        A file such as ``Fold1/train.txt``, plain or gzipped, with its raw feature values.
    labels : sequence of str, default=("relevance", "click", "dwell", "quality", "quality2")
        The columns of `y`. ``relevance`` is the file's label, ``click`` feature 134, ``dwell``
        feature 136, ``quality`` 255 minus feature 132, and ``quality2`` 255 minus feature 133.

    Returns
    -------
    X : ndarray of shape (n_rows, 132), float32
        Features 1 to 131, and 135. The other four are left out whichever labels are chosen.
    y : pandas.DataFrame of shape (n_rows, n_labels)
        The labels.
    qid : ndarray of shape (n_rows,)
        The query ids.

    See Also
    --------
    load_letor : Read any file of this format, with all its features.
    """
    labels = [labels] if isinstance(labels, str) else list(labels)
    for name in labels:
        if name not in LABELS:
            raise ValueError(f"MSLR has no label {name!r}. {suggestion(str(name), LABELS)}")
    if not labels or len(set(labels)) < len(labels):
        raise ValueError(f"labels must name one or more of {listed(LABELS)}, each once.")
    warn_of_row_files(Path(path))
    file = read_letor(Path(path))
    return *split_labels(file, path, labels), file.qid


def split_labels(
    file: LetorFile, path: object, labels: Sequence[str] = LABELS
) -> tuple[np.ndarray, pd.DataFrame]:
    X = file.X
    # A file that leaves zeros out may lack the click features, but a quality score is rarely 0.
    if not FEATURE_OF_LABEL["quality2"] <= X.shape[1] <= N_FEATURES:
        raise ValueError(
            f"{path} has {counted(X.shape[1], 'feature')}, but MSLR has {N_FEATURES}. "
            "Read it as a plain LETOR file."
        )
    if X.shape[1] < N_FEATURES:
        X = np.pad(X, [(0, 0), (0, N_FEATURES - X.shape[1])])
    y = {name: file.y if name == "relevance" else _label(X, name, path) for name in labels}
    return X.take(np.subtract(FEATURE_NUMBERS, 1), axis=1), pd.DataFrame(y)


def _label(X: np.ndarray, name: str, path: object) -> np.ndarray:
    number = FEATURE_OF_LABEL[name]
    feature = X[:, number - 1].astype(np.float64)
    is_quality = name.startswith("quality")
    valid = (feature >= 0) & np.isfinite(feature)
    if is_quality:
        valid &= feature <= _WORST_QUALITY
    if name != "dwell":  # a fraction shows that the file was normalised
        valid &= feature == np.floor(feature)
    if not valid.all():
        row = int(valid.argmin())
        raise ValueError(
            f"{path}: label {name!r} comes from feature {number}, which is {feature[row]:g} in "
            f"row {row + 1}. MSLR has no such value; the file must hold its raw features."
        )
    return _WORST_QUALITY - feature if is_quality else feature
