"""Features that hold what is not known when a query is ranked."""

from collections.abc import Collection, Iterable

import numpy as np
import scipy.sparse

from skmlltr._data.features import Features
from skmlltr._data.queries import Queries
from skmlltr._data.ranking_data import RankingData
from skmlltr._support.wording import phrase

_PROBED_ROWS = 400
_FEWEST_REPEATS = 10  # of a position, so that no feature follows the positions by chance

_PAIRS = 600  # of rows of one query, the first with more of a label than the second
_FEWEST_PAIRS = 20
_FEWEST_QUERIES = 30  # with fewer, a good feature could order every pair by luck
_ALWAYS = 0.98
_MOSTLY_ZERO = 0.5
# An `order_share`. No feature of the simulated shop, Online Retail or KuaiRand goes above 0.8.
_GIVEN_AWAY = 0.95


def refuse_position_feature(data: RankingData) -> None:
    """Raise if a feature is the position, or rises or falls with it and nothing else."""
    exposure = data.labels.exposure
    if exposure is None:
        return
    shown = np.flatnonzero(exposure.positions)
    rows = np.random.default_rng(0).choice(shown, min(len(shown), _PROBED_ROWS), replace=False)
    rows = rows[exposure.positions[rows].argsort()]
    steps = np.sign(np.diff(exposure.positions[rows]))
    if not steps.any() or (steps == 0).sum() < _FEWEST_REPEATS:
        return
    columns, values = _filled_columns(data.features, rows)
    with np.errstate(invalid="ignore"):
        moves = np.sign(np.diff(values, axis=0)).T
    follows = (moves == steps).all(axis=1) | (moves == -steps).all(axis=1)
    if follows.any():
        raise ValueError(
            f"The feature {_name(data.features, columns[follows.argmax()])} is the position at "
            "which a row was shown, which is not known until it is ranked. "
            + phrase(python="Drop it from X.", command="Name it in --drop.")
        )


def find_leak(data: RankingData, labels: Iterable[int], known: Collection[int]) -> str | None:
    """A message about the first feature, not among `known`, that gives one of these labels away."""
    for label in labels:
        values = data.labels.values[label]
        higher, lower = _pairs(values, data.queries)
        if len(np.unique(data.queries.codes[higher])) < _FEWEST_QUERIES:
            continue
        columns, cells = _filled_columns(data.features, np.append(higher, lower))
        above, below = np.split(np.nan_to_num(cells, copy=False), 2)
        # An outcome is 0 where nothing happened. An amount that is never 0 is like a price.
        is_feature = any(np.allclose(column, values[higher]) for column in above.T)
        if is_feature and data.labels.ranges[label, 0] > 0 and not data.labels.grades[label]:
            continue
        is_zero = values[lower] == 0
        suspect = order_share(above, below) >= _GIVEN_AWAY
        # A few zeros are more likely a kind of page on which nothing is measured than a funnel.
        if is_zero.sum() >= _FEWEST_PAIRS and np.mean(values == 0) > _MOSTLY_ZERO:
            suspect |= is_funnel_step(above[is_zero], below[is_zero])
        for column in columns[suspect]:
            if column not in known:
                return _leak_message(data.features, column, data.labels.names[label])
    return None


def order_share(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """For each column, the share of pairs in its commoner order, less the share in the other."""
    return np.abs(np.mean(above > below, axis=0) - np.mean(above < below, axis=0))


def is_funnel_step(with_label: np.ndarray, without: np.ndarray) -> np.ndarray:
    """Whether each column always precedes the label, as a click a purchase, or only follows it."""
    filled = np.mean(with_label != 0, axis=0)
    filled_without = np.mean(without != 0, axis=0)
    is_earlier = (filled >= _ALWAYS) & (filled_without < 0.5)
    is_common = np.count_nonzero(with_label, axis=0) >= _FEWEST_PAIRS
    return is_earlier | (is_common & (filled_without <= (1 - _ALWAYS) * filled))


def _pairs(values: np.ndarray, queries: Queries) -> tuple[np.ndarray, np.ndarray]:
    """Random rows, and for each a row of its query with a lower value."""
    rng = np.random.default_rng(0)
    least = np.fmin.reduceat(values[queries.rows], queries.offsets[:-1])
    rows = np.flatnonzero(values > least[queries.codes])
    rows = rng.choice(rows, min(len(rows), _PAIRS), replace=False)
    codes = queries.codes[rows]
    others = queries.rows[queries.offsets[codes] + rng.integers(queries.sizes[codes])]
    is_lower = values[others] < values[rows]
    return rows[is_lower], others[is_lower]


def _leak_message(features: Features, column: int, label: str) -> str:
    name = features.schema.names[column] if features.schema.names else int(column)
    advice = phrase(
        python=f"drop it from X. If it is known by then, set known_features=[{name!r}]",
        command="name it in --drop. If it is known by then, name it in --keep-feature",
    )
    as_mean = phrase(python=f"measure={{{label!r}: 'mean'}}", command=f"--measure {label}=mean")
    return (
        f"The feature {_name(features, column)} gives the label {label!r} away, so held-out "
        f"figures would be far too good. If it is not known until after ranking, {advice}. "
        f"For a label's share or mean on the page, set {as_mean}."
    )


def _filled_columns(features: Features, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the columns that are not almost empty in these rows, and their values."""
    matrix = features.take(rows).matrix
    if not scipy.sparse.issparse(matrix):
        return np.arange(matrix.shape[1]), matrix
    columns = np.flatnonzero(np.bincount(matrix.indices) >= _FEWEST_REPEATS)
    return columns, matrix[:, columns].toarray()


def _name(features: Features, column: int) -> str:
    names = features.schema.names
    return repr(names[column]) if names else f"in column {column}"
