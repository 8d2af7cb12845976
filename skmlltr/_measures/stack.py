"""Labels that are known on the same rows, and so share one pass of the LambdaMART kernel."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skmlltr._data.ranking_data import RankingData
from skmlltr._kernels.lanes import padded
from skmlltr._kernels.ordering import ranked_rows
from skmlltr._measures.damping import damping
from skmlltr._measures.measure import Measure
from skmlltr._measures.reading import Measures
from skmlltr._measures.top import Listing

# Clicks are few and noisy, and steep discounts let still fewer pairs count. So theirs halve only at
# this multiple of k, which added about 0.005 of true NDCG on the logs of benchmarks/logs.py.
_CLICK_REACH = 1.5


@dataclass(frozen=True, eq=False)
class Stack:
    """What the kernel needs before it sees a score."""

    labels: list[int]
    offsets: np.ndarray  # where each query starts in `rows`
    rows: np.ndarray  # those that are known, query after query
    rows_by_gain: np.ndarray  # labels x `rows`, with each query's in falling order of gain
    gains: np.ndarray  # labels x all rows: above their query's least, and over its norm
    widths: np.ndarray  # labels x all rows, or x none if every row counts alike
    discounts: np.ndarray  # labels x ranks
    untrained: np.ndarray  # queries x labels: the cost at constant scores

    @classmethod
    def of(cls, data: RankingData, measures: Measures, labels: list[int], truncation: int) -> Self:
        queries = data.queries
        offsets = queries.offsets
        rows = queries.rows
        known = ~np.isnan(data.labels.values[labels[0]])
        if not known.all():
            rows = rows[known[rows]]
            offsets = np.append(0, np.bincount(queries.codes[rows], None, len(queries)).cumsum())

        gains = np.empty((len(labels), len(known)), dtype=np.float32)
        rows_by_gain = np.empty((len(labels), len(rows)), dtype=rows.dtype)
        weighted = data.labels.widths.size or data.labels.propensities.keys() & labels
        widths = np.ones((len(labels), len(known) if weighted else 0), dtype=np.float32)
        discounts = np.empty((len(labels), padded(int(queries.sizes.max()))))
        untrained = np.empty((len(queries), len(labels)))
        for at, label in enumerate(labels):
            listing, discounts[at], norms = _swap_weights(data, label, measures[label], truncation)
            # Only differences matter, and float32 keeps them better without a common offset.
            listing = listing.above_least(measures[label].sign)
            listing = replace(
                listing, gains=listing.gains / np.where(norms, norms, 1)[queries.codes]
            )
            gains[at] = listing.gains
            if listing.widths.size:
                widths[at] = listing.widths
            mean_gaps = _mean_discount_gaps(discounts[at], truncation)[np.diff(offsets)]
            rows_by_gain[at] = ranked_rows(offsets, rows, listing.gains)
            gain_gaps = _summed_gain_gaps(listing, offsets, rows_by_gain[at])
            untrained[:, at] = np.log(2) * gain_gaps * mean_gaps
        discounts = discounts.astype(np.float32)
        return cls(labels, offsets, rows, rows_by_gain, gains, widths, discounts, untrained)


def _summed_gain_gaps(listing: Listing, offsets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Over each query's pairs. A gain counts for each row after it, and against each before."""
    codes = listing.queries.codes[rows]
    widths = listing.widths[rows] if listing.widths.size else np.ones(len(rows))
    before = np.append(0, widths.cumsum(dtype=np.float64))
    below_less_above = (
        (before[offsets[:-1]] + before[offsets[1:]])[codes] - before[:-1] - before[1:]
    )
    return np.bincount(codes, listing.gains[rows] * widths * below_less_above, len(offsets) - 1)


def _mean_discount_gaps(discounts: np.ndarray, truncation: int) -> np.ndarray:
    """For a query of each size from 0, over its pairs. One wholly below the truncation adds 0."""
    ranks = np.arange(len(discounts))
    n_above = ranks.clip(max=truncation)
    with_those_above = np.append(0, discounts.cumsum())[n_above] - n_above * discounts
    return np.append(0, with_those_above.cumsum() / ranks.cumsum().clip(min=1))


def _swap_weights(
    data: RankingData, label: int, measure: Measure, truncation: int
) -> tuple[Listing, np.ndarray, np.ndarray]:
    """The rows' gains, the ranks' discounts and the queries' norms, which weigh a pair's swap."""

    def mean(per_query: np.ndarray) -> float:
        return float(data.reducer.mean(per_query[:, np.newaxis], data.weights[:, [label]])[0])

    queries = data.queries
    length = padded(int(queries.sizes.max()))
    gains = measure.gains(data.labels.values[label]) * damping(data, label, measure)[queries.codes]
    listing = Listing(queries, gains, data.labels.widths[label])
    if label not in data.labels.propensities:
        discounts = measure.swap_discounts(length)
        return listing, discounts, measure.swap_norms(listing, discounts[:truncation], mean)

    listing = listing.as_seen(data.labels.chances(label), data.reducer)
    discounts = 1 / (1 + np.arange(length) / (_CLICK_REACH * measure.k))
    # One norm for all, since a query's own would cancel the correction of a single click.
    norm = mean(measure.swap_norms(listing, discounts[:truncation], mean))
    return listing, discounts, np.full(len(queries), norm)


def stacks(data: RankingData, measures: Measures, truncation: int) -> list[Stack]:
    """All labels, grouped by the rows on which they are known in any shard."""
    unknown = np.isnan(data.labels.values)
    differing = np.array([np.count_nonzero(unknown != label, axis=1) for label in unknown])
    leaders = (data.reducer.total(differing) == 0).argmax(axis=1)
    groups = (np.flatnonzero(leaders == leader).tolist() for leader in np.unique(leaders))
    return [Stack.of(data, measures, labels, truncation) for labels in groups]
