"""Labels that are known on the same rows, and so share one pass of the LambdaMART kernel."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skmlltr._data.ranking_data import RankingData
from skmlltr._kernels.gains import normalize_gains
from skmlltr._kernels.jit import in_parts
from skmlltr._kernels.lanes import padded
from skmlltr._measures.damping import damping
from skmlltr._measures.measure import Measure
from skmlltr._measures.reading import Measures
from skmlltr._measures.top import Listing

# Clicks are few and noisy, and steep discounts let still fewer pairs count. So theirs halve only at
# this multiple of k, which added about 0.005 of true NDCG on the logs of benchmarks/logs.py.
_CLICK_REACH = 1.5


@dataclass(frozen=True, eq=False)
class Stack:
    """What the kernel needs before it sees a score. Row-wise arrays are in the order of `rows`."""

    labels: list[int]
    offsets: np.ndarray
    rows: np.ndarray
    gains: np.ndarray
    widths: np.ndarray
    discounts: np.ndarray
    untrained: np.ndarray  # queries x labels

    @classmethod
    def of(cls, data: RankingData, measures: Measures, labels: list[int], truncation: int) -> Self:
        queries = data.queries
        offsets = queries.offsets
        rows = queries.rows
        known = ~np.isnan(data.labels.values[labels[0]])
        if not known.all():
            rows = rows[known[rows]]
            offsets = np.append(0, np.bincount(queries.codes[rows], None, len(queries)).cumsum())

        gains = np.empty((len(labels), len(rows)), dtype=np.float32)
        weighted = data.labels.widths.size or data.labels.propensities.keys() & labels
        widths = np.ones((len(labels), len(rows) if weighted else 0), dtype=np.float32)
        discounts = np.empty((len(labels), padded(int(queries.sizes.max()))))
        untrained = np.zeros((len(labels), len(queries)))
        for at, label in enumerate(labels):
            measure = measures[label]
            listing, discounts[at], norms = _swap_weights(data, label, measure, truncation)
            if listing.widths.size:
                widths[at] = listing.widths[rows]
            in_parts(
                normalize_gains, offsets, rows, measure.sign * listing.gains, widths[at],
                np.where(norms > 0, norms, 1), discounts[at], truncation, gains[at], untrained[at],
            )  # fmt: skip
        return cls(labels, offsets, rows, gains, widths, discounts.astype(np.float32), untrained.T)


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
