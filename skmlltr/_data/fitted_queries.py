"""Which queries a model was fitted on, so that they never certify it."""

import numpy as np

from skmlltr._data.landmarks import holds_any, landmarks, telling_landmarks
from skmlltr._data.ranking_data import RankingData

MOST_KEPT = 100_000  # hashes, which take 0.8 MB of a saved model
_LOW_BITS = np.uint64(2**32 - 1)


def fitted_queries(
    training: RankingData, held_out: RankingData | None = None, inherited: np.ndarray | None = None
) -> np.ndarray:
    """A mark for each, in rising order: its landmark if that is telling, or else an exact mark.

    Of a large log the lowest are kept, which are a fair sample. `inherited` are those of a model
    that this one builds on.
    """
    found = list(map(_marks, filter(None, (training, held_out))))
    found += [] if inherited is None else [inherited]
    lowest = np.unique(np.concatenate(found))[:MOST_KEPT]
    return np.unique(np.concatenate(training.reducer.gathered(lowest)))[:MOST_KEPT]


def _marks(data: RankingData) -> np.ndarray:
    def marks() -> np.ndarray:
        own = landmarks(data)
        is_telling = np.isin(own, telling_landmarks(data))
        return np.where(is_telling, own, _exact_marks(data, own))[data.counted_queries]

    return data.derived(_marks, marks)


def _exact_marks(data: RankingData, own: np.ndarray) -> np.ndarray:
    """Only copies share one. It starts as the landmark does, so both are in the same sample."""
    return np.asarray((own & ~_LOW_BITS) | (data.fingerprints & _LOW_BITS))


def new_queries(data: RankingData, fitted: np.ndarray) -> tuple[np.ndarray, int]:
    """The mask of the queries that are known to be new, and how many fitted ones were found."""
    fingerprints = data.fingerprints
    reducer = data.reducer
    own = landmarks(data)
    seen = holds_any(data, fitted) | np.isin(_exact_marks(data, own), fitted)
    n_seen = int(reducer.total(seen.sum()))
    if not n_seen:
        return ~seen, 0
    known = (own | _LOW_BITS) <= fitted[-1] if len(fitted) == MOST_KEPT else True
    new = known & ~seen
    counts = np.array([len(np.unique(fingerprints[side])) for side in (seen, new)])
    distinct_seen, distinct_new = reducer.total(counts)
    if distinct_seen >= distinct_new:
        raise ValueError(
            f"The model was fitted on {distinct_seen / (distinct_seen + distinct_new):.0%} of "
            "these queries, so they would flatter it. Pass queries that took no part in its fit."
        )
    return new, n_seen
