"""Production as a model: the scores that it gives to the user's rows."""

from collections.abc import Iterable, Mapping

import numpy as np
from lightgbm import Booster

from skmlltr._data.features import Features
from skmlltr._data.tables import Table
from skmlltr._kernels.jit import thread_count
from skmlltr._lightgbm.forest import Forest, as_numbers
from skmlltr._support.wording import spelled
from skmlltr.estimators._initial import Model, continued
from skmlltr.estimators._settings import Settings, learn_features, read_features

_FEWEST_ROWS_TO_TELL = 200  # fewer may miss much of a feature's range by chance

References = Model | Mapping[str, Model] | None


def each_of(models: Model | Mapping[str, Model]) -> list[Model]:
    if not (listed := list(models.values()) if isinstance(models, Mapping) else [models]):
        raise ValueError("reference_model is an empty dict.")
    return listed


def refuse_transformers(models: References, steps: Iterable[object]) -> None:
    """Nothing says which features such a model reads, and the wrong ones would loosen a limit."""
    if models is not None and any(step not in (None, "passthrough") for step in steps):
        raise ValueError(
            "reference_model cannot be used behind transformers, since it may have been trained on "
            "the features before or after them. Pass its predictions as reference_scores."
        )


def reference_scores_of(
    models: References, scores: Table, ranker: Settings, X: Table, features: Features | None = None
) -> Table:
    """A column for each of `models`, or else `scores`. `features` are those of X, if known."""
    if models is None:
        return scores
    if scores is not None:
        raise ValueError(f"Give either {spelled('reference_model')} or reference scores, not both.")
    features, columns = features or learn_features(ranker, X), []
    for model in each_of(models):
        booster, schema = continued(model, features.schema, "reference_model")
        own = features if schema == features.schema else read_features(ranker, X, schema)
        _refuse_rescaled(booster, own.matrix)
        threads = thread_count(ranker.n_jobs)
        columns.append(booster.predict(own.matrix, raw_score=True, num_threads=threads))
    return np.column_stack(columns)


def _refuse_rescaled(booster: Booster, matrix: Table) -> None:
    """Raise if most splits on numbers, weighed by their gain, send all of these rows one way.

    Behind a Pipeline's scaler, production would rank badly, and a limit would be too easy to meet.
    """
    if not isinstance(matrix, np.ndarray) or len(matrix) < _FEWEST_ROWS_TO_TELL:
        return
    forest = Forest.of(booster)
    features, thresholds, gains = (
        as_numbers(" ".join(tree.get(field, "") for tree in forest.trees))
        for field in ("split_feature", "threshold", "split_gain")
    )
    columns = features.astype(int)
    least = np.fmin.reduce(matrix)[columns]
    most = np.fmax.reduce(matrix)[columns]
    # A split may also ask for a category, or for a missing value, which LightGBM writes as 1e300.
    asks_size = ~np.isin(columns, forest.categorical_features()) & (thresholds < 1e300)
    out_of_range = (least < most) & ((thresholds < least) | (thresholds > most))
    if len(gains) != len(columns):  # a model converted from another library may have no gains
        return
    if gains[asks_size & out_of_range].sum() > gains[asks_size].sum() / 2:
        raise ValueError(
            f"{spelled('reference_model')} was trained on features of another scale: most of its "
            "splits send every row of X the same way. It cannot be used behind transformers. "
            f"Pass its predictions as {spelled('reference_scores')}."
        )
