"""Production as a model: the scores that it gives to the user's rows, and any trees to build on."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

from skmlltr._data.columns import without_columns
from skmlltr._data.features import Features, Schema, stored_spellings
from skmlltr._data.page_cap import checked_caps
from skmlltr._data.query_column import query_column
from skmlltr._data.tables import Table, as_array, as_frame
from skmlltr._kernels.jit import threads
from skmlltr._lightgbm.forest import Forest, as_numbers
from skmlltr._lightgbm.scores import scores_of
from skmlltr._support.names import listed
from skmlltr._support.wording import spelled
from skmlltr.estimators._initial import Model, continued
from skmlltr.estimators._settings import Settings

_FEWEST_ROWS_TO_TELL = 200  # fewer may miss much of a feature's range by chance
_LEAST_GAIN = 0.01  # a feature with less of production's gain hardly changes its ranking
_MOST_OUTSIDE = 0.2  # the share of rows that drift may take beyond a feature's training range

Reference = Any  # a `Model`, or any other object with `predict`
References = Reference | Mapping[str, Reference] | None


def loaded(models: References) -> dict[str, Reference]:
    """Each model under its name, with any file read."""
    if models is None:
        return {}
    by_name = models if isinstance(models, Mapping) else {"production": models}
    if not by_name:
        raise ValueError("reference_model is an empty dict.")
    from skmlltr.estimators import load  # which needs every ranker

    paths = (str, os.PathLike)
    return {str(x): load(own) if isinstance(own, paths) else own for x, own in by_name.items()}


def reference_scores_of(
    models: References, scores: Table, ranker: Settings, X: Table, features: Features | None = None
) -> Table:
    """A named column for each of `models`, or else `scores`. `features` may hold X, read."""
    by_name = loaded(models)
    if not by_name:
        return scores
    if scores is not None:
        raise ValueError(f"Give either {spelled('reference_model')} or reference scores, not both.")
    return pd.DataFrame({name: _scores(own, ranker, X, features) for name, own in by_name.items()})


def trees_to_build_on(model: Reference, schema: Schema) -> tuple[lightgbm.Booster | None, Schema]:
    """The model over these features, if it is a sum of LightGBM trees that can read them."""
    with suppress(ValueError):  # its scores are enough to build on
        if isinstance(model, Model):
            return _among(model, schema)
    return None, schema


def _scores(model: Reference, ranker: Settings, X: Table, features: Features | None) -> np.ndarray:
    if not isinstance(model, Model):
        return _foreign_scores(model, ranker, X)
    _refuse_tighter_cap(model, ranker)
    caps = set(ranker.page_cap or ())
    unread = caps - set(_feature_names(model))  # a page cap's column may be production's feature
    X = without_columns(X, unread)
    if features is None or unread != caps:
        features = Features.learn(X, ranker.qid_column, ranker.categorical_features)
    booster, schema = _among(_summed(model), features.schema)
    if schema != features.schema:
        features = Features.read(X, ranker.qid_column, schema, spelled("reference_model"))
    _refuse_transformed(booster, features)
    with threads(ranker.n_jobs):
        return scores_of(booster, features)


def _refuse_tighter_cap(model: Model, ranker: Settings) -> None:
    """Under a looser cap than its own, production would be measured on pages that nobody sees."""
    caps = checked_caps(ranker.page_cap)
    for column, most in checked_caps(getattr(model, "page_cap", None)).items():
        if most < caps.get(column, np.inf):
            raise ValueError(
                f"{spelled('reference_model')} serves pages with at most {most} of one {column!r}. "
                f"Set that in {spelled('page_cap')} here too. To loosen the cap, give minus "
                f"production's ranks as {spelled('reference_scores')} instead."
            )


def _summed(model: Model) -> Model:
    """A random forest as the sum of its trees, which ranks as their mean does."""
    booster = getattr(model, "booster_", model)
    if not isinstance(booster, lightgbm.Booster):
        return model
    forest = Forest.of(booster)
    if forest.header.pop("average_output", None) is None:
        return model
    return forest.booster()


def _feature_names(model: Model) -> tuple[str, ...]:
    """Empty if the model was fitted without names, or not at all."""
    if isinstance(model, lightgbm.Booster):
        names = model.feature_name()
    else:
        names = getattr(model, "feature_names_in_", [])
    return () if list(names[:1]) == ["Column_0"] else tuple(map(str, names))


def _among(model: Model, schema: Schema) -> tuple[lightgbm.Booster, Schema]:
    """As `continued`, for a model that may read only some of the features, in any order."""
    names = _feature_names(model)
    ours = schema.names or ()
    where = {spelling: at for at, name in enumerate(ours) for spelling in stored_spellings(name)}
    where |= {name: at for at, name in enumerate(ours)}
    if not ours or not names or [where.get(name) for name in names] == list(range(len(ours))):
        return continued(model, schema, "reference_model")
    missing = [name for name in names if name not in where]
    if missing:
        raise ValueError(
            f"{spelled('reference_model')} reads features that X does not have: {listed(missing)}. "
            f"Add them, or pass its predictions as {spelled('reference_scores')}."
        )
    positions = [where[name] for name in names]
    booster, own = continued(model, schema.part(positions, names), "reference_model")
    forest = Forest.of(booster).with_features([f"f{at}" for at in range(len(ours))], positions)
    return forest.booster(), schema.with_part(positions, own)


def _foreign_scores(model: Reference, ranker: Settings, X: Table) -> np.ndarray:
    """Those of any object with `predict`, on the columns that it names, or else on the features."""
    if not hasattr(model, "predict"):
        raise ValueError(
            f"{spelled('reference_model')} must be a fitted model with a predict method, or a "
            f"model's file, got {type(model).__name__}."
        )
    frame = as_frame(X)
    if frame is not None:
        # scikit-learn's name for them, CatBoost's, and that of XGBoost's Booster
        attributes = ("feature_names_in_", "feature_names_", "feature_names")
        found = (getattr(model, attribute, None) for attribute in attributes)
        names = next((list(own) for own in found if own is not None), [])
        if names and set(names) <= set(frame):
            X = frame[names]
        else:
            unread = {query_column(frame.columns, ranker.qid_column), *(ranker.page_cap or ())}
            X = without_columns(frame, [name for name in unread if name])
    if hasattr(model, "classes_") and hasattr(model, "predict_proba"):  # its predict gives classes
        scores = as_array(model.predict_proba(X))[:, 1:]
    else:
        scores = as_array(getattr(model, "inplace_predict", model.predict)(X))
    if scores.size != np.shape(X)[0]:
        raise ValueError(
            f"{spelled('reference_model')} must give one score a row, not shape {scores.shape}."
        )
    return scores.ravel()


def _refuse_transformed(booster: lightgbm.Booster, features: Features) -> None:
    """Raise if a feature that production relies on has another scale than in its training.

    Behind a Pipeline's scaler, production would rank badly, and a limit would be too easy to meet.
    """
    if not isinstance(features.whole, np.ndarray) or features.n_rows < _FEWEST_ROWS_TO_TELL:
        return
    forest = Forest.of(booster)
    columns, thresholds, gains = map(forest.numbers, ("split_feature", "threshold", "split_gain"))
    if len(gains) != len(columns):  # a model converted from another library may have no gains
        return
    matrix = features.matrix
    ranges = forest.header["feature_infos"].split()  # "[least:most]" for a number
    numeric = [column for column, text in enumerate(ranges) if text.startswith("[")]
    gains = gains * np.isin(columns, numeric) * (thresholds < 1e300)  # 1e300 splits off the missing
    shares = gains / (gains.sum() or 1)
    for column in numeric:
        splits = columns == column
        if shares[splits].sum() <= _LEAST_GAIN:
            continue
        old_range = as_numbers(ranges[column].strip("[]").replace(":", " "))
        if _is_rescaled(matrix[:, column], old_range, thresholds[splits], shares[splits]):
            name = repr(features.schema.names[column]) if features.schema.names else column
            raise ValueError(
                f"{spelled('reference_model')} was trained on feature {name} at another scale, "
                f"from {old_range[0]:.3g} to {old_range[1]:.3g}. It cannot be used behind "
                f"transformers. Pass its predictions as {spelled('reference_scores')}."
            )


def _is_rescaled(
    values: np.ndarray, old_range: np.ndarray, thresholds: np.ndarray, shares: np.ndarray
) -> bool:
    """Whether the values now fill 0 to 1, are outside the old range, or defeat most splits.

    `shares` are those of the splits in the model's gain.
    """
    values = values[np.isfinite(values)]
    # A scaler gives varied fractions, whereas a feature such as the month can simply move on.
    if (values == values.round()).all() or np.ptp(values) == 0:
        return False
    least, most = old_range
    is_normalised = (values.min(), values.max()) == (0, 1) and (least, most) != (0, 1)
    if is_normalised or np.mean(values < least) > _MOST_OUTSIDE:
        return True
    # A clock or a count may grow, but hardly decides most of a ranking.
    if values.max() > most and shares.sum() < 0.5:
        return False
    one_way = (thresholds < values.min()) | (thresholds > values.max())
    return bool(np.mean(values > most) > _MOST_OUTSIDE or shares[one_way].sum() > shares.sum() / 2)
