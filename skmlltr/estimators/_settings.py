"""The constructor arguments that all rankers share, their checks, and the job that they make."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import compress
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from lightgbm import Booster
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from skmlltr._certify.goal import KINDS, read_limits
from skmlltr._data.categories import feature_position
from skmlltr._data.columns import without_columns
from skmlltr._data.features import Features, Schema
from skmlltr._data.labels import Labels
from skmlltr._data.landmarks import holds_any, telling_landmarks
from skmlltr._data.page_cap import checked_caps
from skmlltr._data.per_label import OneOrPerLabel, PerLabel
from skmlltr._data.positions import Biased
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table
from skmlltr._kernels.jit import thread_count
from skmlltr._lightgbm.monotone import check_monotone_settings, check_monotone_start
from skmlltr._lightgbm.parameters import DEFAULTS, FIXED, PASSED_ON, Parameters, further_parameters
from skmlltr._measures.measure import Measure
from skmlltr._measures.objective import Loss, Objective
from skmlltr._measures.reading import (
    Measures,
    Minimize,
    checked,
    minimized,
    read_measures,
    with_ndcgs,
)
from skmlltr._support.wording import spelled
from skmlltr._training.job import Job

# What n_estimators="auto" may choose, and what these are beside a number of trees: LightGBM's own.
_UNTUNED = {"learning_rate": 0.1, "num_leaves": 31, "colsample_bytree": 1.0, "reg_lambda": 0.0}
_CHOOSABLE = ("n_estimators", "max_bin", *_UNTUNED)
# On MSLR's 132 features, coarse bins saved a fifth of the time at no loss on held-out queries. On
# the shop's 18 they saved nothing, and blurred the dearest prices.
_BINS = 255
_COARSE_BINS = 63
_MANY_FEATURES = 64

_POSITIVE = (Real, lambda x: 0 < x < np.inf, "a positive number")
_NON_NEGATIVE = (Real, lambda x: 0 <= x < np.inf, "a non-negative number")
_SHARE = (Real, lambda x: 0 < x <= 1, "above 0 and at most 1")
_COUNT = (Integral, lambda x: x >= 1, "a positive integer")
_FLAG = (bool | np.bool_, lambda _: True, "True or False")
_VALID: dict[str, tuple[Any, Any, str]] = {
    "n_estimators": _COUNT,
    "learning_rate": _POSITIVE,
    "num_leaves": (Integral, lambda x: 2 <= x <= 131072, "an integer from 2 to 131072"),
    "max_depth": (Integral, lambda _: True, "an integer (-1 for no limit)"),
    "min_child_samples": (Integral, lambda x: x >= 0, "a non-negative integer"),
    "min_child_weight": _NON_NEGATIVE,
    "subsample": _SHARE,
    "colsample_bytree": _SHARE,
    "reg_alpha": _NON_NEGATIVE,
    "reg_lambda": _NON_NEGATIVE,
    "max_bin": (Integral, lambda x: x >= 2, "an integer of at least 2"),
    "booster_params": (Mapping | None, lambda _: True, "None or a dict"),
    "sigmoid": _POSITIVE,
    "truncation_level": _COUNT,
    "lambdarank_norm": _FLAG,
    "k": _COUNT,
    "qid_column": (str | None, lambda _: True, "the name of a column"),
    "early_stopping_rounds": (Integral | None, lambda x: x is None or x >= 1, "None or positive"),
    "validation_fraction": (Real, lambda x: 0 < x < 1, "between 0 and 1"),
    "verbose": (Integral, lambda _: True, "an integer (above 0 for a progress bar)"),
    "smoothing": (Real, lambda x: 0 <= x < 1, "at least 0 and below 1"),
    "relative": _FLAG,
    "max_trees": _COUNT,
    "on_infeasible": (str, lambda x: x in ("warn", "raise"), "'warn' or 'raise'"),
}


@dataclass(kw_only=True, eq=False, repr=False)
class Settings(BaseEstimator):
    n_estimators: int | str = 100
    learning_rate: float | str = "auto"
    num_leaves: int | str = "auto"
    max_depth: int = -1
    min_child_samples: int = 20
    min_child_weight: float = 1e-3
    subsample: float = 1.0
    colsample_bytree: float | str = "auto"
    reg_alpha: float = 0.0
    reg_lambda: float | str = "auto"
    max_bin: int | str = "auto"
    monotone_constraints: PerLabel | None = None
    categorical_features: str | Sequence[str | int] | None = "from_dtype"
    known_features: Sequence[str | int] | None = None
    booster_params: Mapping[str, object] | None = None
    measure: OneOrPerLabel = "auto"
    minimize: Minimize = None
    missing_labels: OneOrPerLabel = "raise"
    position_biased: Biased = None
    propensity: PerLabel | None = None
    gain: OneOrPerLabel = "linear"
    sigmoid: float = 1.0
    truncation_level: int = 30
    lambdarank_norm: bool = False
    k: int = 10
    page_cap: Mapping[str, int] | None = None
    qid_column: str = "qid"
    early_stopping_rounds: int | None = None
    validation_fraction: float = 0.2
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None
    verbose: int = 0

    _most_auto_trees: ClassVar[int] = 140  # keeps a sweep within twice the time of one of 100
    _certifies: ClassVar[bool] = False  # whether `fit` judges the model on held-out queries


def check_settings(ranker: Settings) -> None:
    for name, value in ranker.get_params(deep=False).items():
        may_be_auto = name in (*_CHOOSABLE, "max_trees")
        if name in _VALID and not (may_be_auto and isinstance(value, str) and value == "auto"):
            kind, holds, description = _VALID[name]
            description += " or 'auto'" * may_be_auto
            if not (isinstance(value, kind) and holds(value)):
                raise ValueError(f"{spelled(name)} must be {description}, got {value!r}.")
    further_parameters(ranker.booster_params)
    checked_caps(ranker.page_cap)


def shared_settings(ranker: Settings, names: Sequence[str]) -> Parameters:
    """The arguments that give another kind of ranker the same trees and measures."""
    shared = {field.name: getattr(ranker, field.name) for field in fields(Settings)}
    return shared | {"minimize": _minimize(ranker, names)}


def has_limits(ranker: Settings) -> bool:
    return any(getattr(ranker, name, None) is not None for name in KINDS)


def learn_features(ranker: Settings, X: Table) -> Features:
    X = without_columns(X, ranker.page_cap or ())
    return Features.learn(X, ranker.qid_column, ranker.categorical_features)


def read_features(ranker: Settings, X: Table, schema: Schema) -> Features:
    if ranker.page_cap:
        X = without_columns(X, set(ranker.page_cap) - set(schema.names or ()))
    return Features.read(X, ranker.qid_column, schema, type(ranker).__name__)


def measures(ranker: Settings, labels: Labels) -> Measures:
    return _measures(ranker, labels.names, labels.grades)


def fitted_measures(ranker: Settings) -> Measures:
    """Under the ranker's present settings, with "auto" as its training data decided it."""
    return tuple(measures_among(ranker, {}).values())


def held_out_measures(ranker: Settings, labels: Labels) -> Measures:
    """Of these labels, checked. The training data has decided "auto" for those that it had."""
    by_name = measures_among(ranker, dict(zip(labels.names, labels.grades, strict=True)))
    return checked(tuple(by_name[name] for name in labels.names), labels)


def measures_among(ranker: Settings, grades: Mapping[str, bool]) -> dict[str, Measure]:
    """Of any fitted labels, and then of further ones, for which `grades` settles "auto"."""
    known = {n: text.startswith("ndcg") for n, text in getattr(ranker, "measures_", {}).items()}
    known |= {name: grade for name, grade in grades.items() if name not in known}
    return dict(zip(known, _measures(ranker, list(known), list(known.values())), strict=True))


def watched(own: Measures, ranker: Settings, names: Sequence[str]) -> Measures:
    """What is measured on held-out queries: the labels' own measures, then their NDCGs."""
    return with_ndcgs(own, names, ranker.k, ranker.gain)


def objective(ranker: Settings, data: RankingData) -> Objective:
    loss = Loss(ranker.sigmoid, ranker.truncation_level, ranker.lambdarank_norm)
    return Objective(data, measures(ranker, data.labels), loss)


def draw_seed(ranker: Settings) -> int:
    return int(check_random_state(ranker.random_state).randint(2**31 - 1))


def training_part(ranker: Settings, data: RankingData) -> RankingData:
    """What a seeded ranker would train on, if it were given no validation data."""
    return _parts(ranker, data, None, np.random.default_rng(draw_seed(copy.deepcopy(ranker))))[0]


def held_out_part(ranker: Settings, data: RankingData) -> RankingData:
    """What a seeded guardrail would be judged on, if it were given no validation data."""
    rng = np.random.default_rng(draw_seed(copy.deepcopy(ranker)))
    return _parts(ranker, data, None, rng)[1] or data


def job(
    ranker: Settings, data: RankingData, validation: RankingData | None, initial: Booster | None
) -> Job:
    seed = draw_seed(ranker)
    rng = np.random.default_rng(seed)
    data, validation = _parts(ranker, data, validation, rng)
    tunes = isinstance(ranker.n_estimators, str)
    # Clicks are so noisy that a search for the best threshold mostly finds luck. Random ones added
    # about 0.01 of true NDCG on the logs of benchmarks/logs.py.
    noisy: Parameters = {"extra_trees": True} if data.labels.propensities else {}
    parameters = noisy | lightgbm_parameters(ranker, data.features.schema, seed)
    if initial is not None:
        check_monotone_start(initial, parameters, data.features.schema)
    left_open = _automatic(ranker) if tunes else ()
    return Job(
        objective=objective(ranker, data),
        validation=validation,
        watched=watched(measures(ranker, data.labels), ranker, data.labels.names),
        initial=initial,
        parameters=parameters,
        n_rounds=ranker._most_auto_trees if tunes else int(ranker.n_estimators),
        automatic=_automatic(ranker),
        open=tuple(name for name in left_open if name != "max_bin"),
        chosen={"max_bin": parameters["max_bin"]} if "max_bin" in left_open else {},
        subsample=ranker.subsample,
        patience=ranker.early_stopping_rounds,
        verbose=ranker.verbose > 0,
        rng=rng,
    )


def lightgbm_parameters(ranker: Settings, schema: Schema, seed: int = 0) -> Parameters:
    coarse = "n_estimators" in _automatic(ranker) and schema.n_features >= _MANY_FEATURES
    usual = _UNTUNED | {"max_bin": _COARSE_BINS if coarse else _BINS}
    values = vars(ranker) | {name: usual.get(name) for name in _automatic(ranker)}
    own = {theirs: values[ours] for theirs, ours in PASSED_ON.items()}
    own |= {"num_threads": thread_count(ranker.n_jobs), "seed": seed}
    if ranker.monotone_constraints is not None:
        own["monotone_constraints"] = _directions(ranker.monotone_constraints, schema)
    # Sound Newton steps are about 2. Where Hessians vanish, uncapped ones make a fit diverge.
    defaults = DEFAULTS | {"max_delta_step": 10 / ranker.sigmoid}
    parameters = defaults | further_parameters(ranker.booster_params) | own | FIXED
    check_monotone_settings(parameters)
    return parameters


def _automatic(ranker: Settings) -> tuple[str, ...]:
    values = {name: getattr(ranker, name) for name in _CHOOSABLE}
    return tuple(name for name, x in values.items() if isinstance(x, str) and x == "auto")


def _measures(ranker: Settings, names: Sequence[str], grades: Sequence[bool]) -> Measures:
    less = _minimize(ranker, names)
    return read_measures(names, grades, ranker.measure, less, ranker.k, ranker.gain)


def _minimize(ranker: Settings, names: Sequence[str]) -> Minimize:
    """A label with a cap is minimised too."""
    caps = read_limits("at_most", getattr(ranker, "at_most", None), names)
    if not caps:
        return ranker.minimize
    is_capped = np.isin(names, [cap.label for cap in caps])
    return list(compress(names, is_capped | minimized(ranker.minimize, names)))


def _parts(
    ranker: Settings, data: RankingData, validation: RankingData | None, rng: np.random.Generator
) -> tuple[RankingData, RankingData | None]:
    """The queries to train on, and any to validate on."""
    certifies = ranker._certifies and (has_limits(ranker) or len(data.references) > 0)
    if validation is None:
        if certifies or ranker.early_stopping_rounds is not None:
            return data.fingerprinted().judged().split(ranker.validation_fraction, rng)
    elif ranker._certifies:
        data = _without_copies(data.fingerprinted(), validation)
    return data.judged(), validation


def _without_copies(data: RankingData, validation: RankingData) -> RankingData:
    known = np.unique(np.concatenate(data.reducer.gathered(telling_landmarks(validation))))
    copies = data.repeats(validation.fingerprints) | holds_any(data, known)
    if not data.reducer.any(copies.any()):
        return data
    if not data.reducer.any(not copies.all()):
        raise ValueError(
            f"Every training query is also in {spelled('X_val')}, so none is left to train on. "
            "A certificate needs queries that the model has not seen: pass others, or none."
        )
    return data.side(~copies[data.queries.codes])


def _directions(constraints: Table, schema: Schema) -> list[int]:
    what = "monotone_constraints"
    if not isinstance(constraints, Mapping | pd.Series):
        if np.shape(constraints) != (schema.n_features,):
            raise ValueError(
                f"{what} must be a dict, or have one value for each of the {schema.n_features} "
                f"features, got {constraints!r}."
            )
        constraints = dict(enumerate(constraints))
    directions = [0] * schema.n_features
    for feature, direction in constraints.items():
        position = feature_position(feature, schema.names, schema.n_features, what)
        if direction not in (-1, 0, 1):
            raise ValueError(f"{what} must be -1, 0 or 1, but is {direction!r} for {feature!r}.")
        if direction and position in schema.categories:
            raise ValueError(f"{what} cannot apply to the categorical feature {feature!r}.")
        directions[position] = int(direction)
    return directions
