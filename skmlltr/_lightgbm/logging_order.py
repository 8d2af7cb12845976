"""What explains the order in which a log's rows were shown: the features, or production's score."""

from dataclasses import dataclass
from typing import Self

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import ndtri

from skmlltr._data.ranking_data import RankingData
from skmlltr._lightgbm.scores import scores_of

# These keep the model of the order to about a twentieth of a fit's time. Every row has a position
# to learn from, so far fewer are needed than for clicks.
_SHARE = 0.08
_FEWEST_ROWS = 8000
_MOST_ROWS = 100_000
_TREES = {"learning_rate": 0.35, "num_leaves": 10, "max_bin": 63, "force_col_wise": True}
_BATCH = 10  # trees
_MOST_BATCHES = 30
_PROGRESS = 0.96  # a batch must cut the error to this share, or it is the last
_HELD_OUT = 0.2
_N_FEATURES = 5
_N_QUANTILES = 16

# Shares of the order's variance. On the simulated shop, the model left 0.02 of an order by a
# formula, 0.07 to 0.13 of one by boosted trees, and 0.27 with noise of half the scores' spread.
_LEAST_UNEXPLAINED = 0.15
_MODEL_ERROR = 0.02
_ABOUT_EQUAL = 0.05
_SPACING = 0.05  # as much as positions vary among rows of one score, because their rivals differ

_SCORE_LEVELS = (np.arange(512) + 0.5) / 512
_SCORE_KNOTS = np.array([-1.0, 0.0, 0.6, 1.2, 1.8])  # in standard deviations; clicks are at the top
_CURVE_ERROR = 0.05  # such curves removed all but this share of the score's effect, on the shop


@dataclass(frozen=True, eq=False)
class LoggingOrder:
    """A small model of the order, and the reference that explains it about as well or better."""

    booster: lightgbm.Booster | None  # None if no feature can be split on
    left_by_features: float  # the share of the order's variance, on held-out queries
    reference: int | None
    left_by_score: float

    @classmethod
    def learn(cls, data: RankingData, positions: np.ndarray, n_threads: int) -> Self:
        n_shown = np.count_nonzero(positions)
        share = min(np.clip(_SHARE * n_shown, _FEWEST_ROWS, _MOST_ROWS) / n_shown, 1)
        turn = np.random.default_rng(0).random(len(data.queries))[data.queries.codes] / share
        rows = np.flatnonzero((positions > 0) & (turn < 1))
        held = turn[rows] < _HELD_OUT
        if held.all() or not held.any():
            return cls(None, 1.0, None, 1.0)
        held_out = _Pages(data, positions, rows[held])
        booster, by_features = _model(_Pages(data, positions, rows[~held]), held_out, n_threads)
        by_score = [held_out.unexplained(-scores[rows[held]]) for scores in data.references]
        if min(by_score, default=np.inf) > by_features + _ABOUT_EQUAL:
            return cls(booster, by_features, None, 1.0)
        return cls(booster, by_features, int(np.argmin(by_score)), min(by_score))

    @property
    def follows_from_features(self) -> bool:
        """Without the score, such an order leaves no rows alike that were shown in other places."""
        return self.reference is None and self.left_by_features <= _LEAST_UNEXPLAINED

    @property
    def score_adds_to_features(self) -> bool:
        return self.left_by_score <= max(self.left_by_features - _ABOUT_EQUAL, _SPACING)

    @property
    def unexplained(self) -> float:
        """The share of the differences in position between rows alike that has no known cause."""
        if self.reference is None:
            return 1.0
        return self.left_by_score / (self.left_by_score + _SPACING)

    @property
    def missed(self) -> float:
        """About how much of what looks like noise in the order is an error of the controls."""
        if self.reference is not None:
            return _CURVE_ERROR
        return _MODEL_ERROR / max(self.left_by_features, _MODEL_ERROR)

    def controls(self, data: RankingData, rows: np.ndarray) -> np.ndarray:
        """Rows x terms: what is known of why each row was shown where it was."""
        terms = [np.empty((len(rows), 0))]
        if self.booster is not None:
            terms += _feature_terms(self.booster, data, rows)
        if self.reference is not None:
            terms += _score_terms(data.references[self.reference, rows], data, rows)
        return np.column_stack(terms)


class _Pages:
    """The shown rows of some queries, and the normal scores of their logged order."""

    def __init__(self, data: RankingData, positions: np.ndarray, rows: np.ndarray) -> None:
        self.features = data.features.take(rows)
        self._query = pd.factorize(data.queries.codes[rows])[0]
        self._sizes = np.bincount(self._query)[self._query]
        self._logged = self._normal_scores(positions[rows])

    def derivatives(self, scores: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        """Of the squared error, with a free level for each query."""
        levels = np.bincount(self._query, scores)[self._query] / self._sizes
        return scores - levels - self._logged, np.ones(len(scores))

    def unexplained(self, places: np.ndarray) -> float:
        """The share of the logged order's variance that is left by this order, lowest first."""
        own = self._normal_scores(places)
        norms = (own @ own) * (self._logged @ self._logged)
        return round(float(1 - max(own @ self._logged, 0) ** 2 / (norms or 1)), 9)

    def _normal_scores(self, values: np.ndarray) -> np.ndarray:
        return ndtri((pd.Series(values).groupby(self._query).rank().to_numpy() - 0.5) / self._sizes)


def _model(
    train: _Pages, held_out: _Pages, n_threads: int
) -> tuple[lightgbm.Booster | None, float]:
    """Trees that give each row's place, and the share of the held-out order that they leave."""
    parameters = _TREES | {"objective": "none", "verbosity": -1, "num_threads": n_threads}
    categories = list(train.features.schema.categories)
    bins = lightgbm.Dataset(
        train.features.matrix, params=parameters, categorical_feature=categories
    ).construct()
    if not any(map(bins.feature_num_bin, range(bins.num_feature()))):
        return None, 1.0
    booster = lightgbm.Booster(parameters, bins)
    unexplained = 1.0
    places = np.zeros(held_out.features.n_rows)
    for _ in range(_MOST_BATCHES):
        start = booster.current_iteration()
        if any(booster.update(fobj=train.derivatives) for _ in range(_BATCH)):
            break
        places += booster.predict(held_out.features.matrix, start, num_threads=n_threads)
        before = unexplained
        unexplained = held_out.unexplained(places)
        if not _LEAST_UNEXPLAINED < unexplained < _PROGRESS * before:
            break
    return booster, unexplained


def _feature_terms(
    booster: lightgbm.Booster, data: RankingData, rows: np.ndarray
) -> list[np.ndarray]:
    """The model's place for each row, and its main features, which make up for its small size."""
    features = data.features.take(rows)
    places = scores_of(booster, features)
    terms = [places, np.abs(places)]
    leading = np.argsort(-booster.feature_importance("gain"), kind="stable")[:_N_FEATURES]
    for column in features.dense_columns(leading).T:
        edges = np.sort(column)[:: -(-len(rows) // _N_QUANTILES)]
        levels = ndtri((np.arange(len(edges) + 1) + 0.5) / (len(edges) + 1))
        terms.append(levels[edges.searchsorted(column)])
    return terms


def _score_terms(scores: np.ndarray, data: RankingData, rows: np.ndarray) -> list[np.ndarray]:
    """Curves in the score, both among all rows and within its query, whose scale may be its own."""
    quantiles = np.mean(data.reducer.gathered(np.quantile(scores, _SCORE_LEVELS)), axis=0)
    overall = np.interp(scores, quantiles, ndtri(_SCORE_LEVELS))
    query = pd.factorize(data.queries.codes[rows])[0]
    sizes = np.bincount(query)[query]
    centred = overall - np.bincount(query, overall)[query] / sizes
    spreads = np.sqrt(np.bincount(query, centred**2)[query] / sizes)
    within = centred / np.where(spreads > 0, spreads, 1)
    terms = []
    for values in (overall, within):
        terms += [values, (values[:, np.newaxis] - _SCORE_KNOTS).clip(min=0)]
    return terms
