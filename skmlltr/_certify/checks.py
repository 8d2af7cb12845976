"""From a goal's limits to what is tested: one check for each limit, reference and segment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from skmlltr._certify.bounds import Estimate, Slack
from skmlltr._certify.evaluation import Evaluation, Sample, Totals
from skmlltr._certify.goal import EACH_OTHER, ROUNDING, Goal, Limit
from skmlltr._data.categories import Category, encode
from skmlltr._data.groups import BATCHES
from skmlltr._support.names import suggestion
from skmlltr._support.wording import spelled

MIN_SEGMENT = 50  # groups. With fewer, hardly any change of ranking passes a limit of 2%
MIN_REST = 20  # groups. With fewer, the small segments can only be judged with a larger one
# Two rankings that differ on a query differ by about this share of what its order can change.
TYPICAL_CHANGE = 0.25
REST = "the rest"

_FLATTERED = (
    "An earlier model may have been trained on these queries, which would flatter the new one. "
    "Training with this limit on later queries may settle it, and an A/B test would."
)
_CONFOUNDED = (
    "That may come from the order in which results were shown. The scores that made that order, "
    "as a reference, or known chances of being seen would settle it."
)

Stratum = tuple[int, ...]  # segments that are judged together


@dataclass(frozen=True)
class Check:
    limit: Limit
    segments: Stratum
    segment_name: Category | None = None  # None for all queries
    reference: int | None = None  # the ranking that a relative limit is measured from
    reference_name: str | None = None

    def slack(self, evaluation: Evaluation, picks: np.ndarray) -> Slack:
        """For each row of `picks`, which names a ranking for each segment."""
        sample = evaluation.sample
        segments = list(self.segments)
        position = self.limit.axis(sample.labels)
        axis = sample.axes[position]
        sign = self.limit.sign(axis)
        weights = sample.weights[segments, position].sum(axis=0)
        total_weight = weights[:BATCHES].sum() or 1.0
        own = evaluation.totals(picks, segments, position)
        asked = self._asked(evaluation, weights)
        estimate = Estimate.of(sign * (own.sums - asked.sums), weights, BATCHES)

        # Only a batch whose order matters is evidence. One more such batch might have shown a
        # loss that these did not, which for a rare label is most of the doubt.
        stakes = sample.stakes[segments, position, :BATCHES].sum(axis=0)
        n_telling = np.count_nonzero(stakes)
        unseen_loss = TYPICAL_CHANGE * np.sqrt(stakes.sum() / max(n_telling, 1))
        confounding = np.maximum(sign * (asked.confounding - own.confounding), 0)
        flattery = np.zeros(len(picks))
        # Having seen the queries helps the base more than anything that is built on it, unless it
        # hurts the base on this label.
        is_from_base = self.reference is not None and self.reference == evaluation.base
        if not is_from_base or (sign * asked.flattery < 0).any():
            unknown_is_worst = np.nan_to_num(sign * (own.flattery - asked.flattery), nan=np.inf)
            flattery = np.maximum(unknown_is_worst, 0)
        estimate = replace(
            estimate,
            n_groups=min(estimate.n_groups, float(n_telling)),
            shifts=(own.shifts - asked.shifts) / total_weight,
            unseen_loss=unseen_loss / total_weight,
            bias=(confounding + flattery) / total_weight,
        )
        exact = (picks[:, segments] == self.reference).all(axis=1)
        cause = _FLATTERED if flattery.sum() > confounding.sum() else _CONFOUNDED
        return Slack(estimate, exact, ROUNDING * axis.span, not axis.confounded, cause)

    def _asked(self, evaluation: Evaluation, weights: np.ndarray) -> Totals:
        """The totals of a ranking that is exactly on the limit."""
        if self.reference is None:
            return Totals(self.limit.amount * weights, *np.zeros((3, 1)))
        position = self.limit.axis(evaluation.sample.labels)
        base = evaluation.totals(evaluation.everywhere([self.reference]), self.segments, position)
        better = evaluation.sample.axes[position].sign * np.sign(base.sums[0, :BATCHES].sum())
        change = -self.limit.amount if self.limit.kind == "max_drop" else self.limit.amount
        return Totals(*((1 + better * change) * part for part in base.parts))


def checks_of(goal: Goal, evaluation: Evaluation) -> list[Check]:
    sample = evaluation.sample
    goal.check_units(sample.axes)
    named = {limit: segment_of(limit, sample) for limit in goal.limits if _names_segment(limit)}
    strata = _strata(sample, set(named.values()))
    checks = []
    for limit in goal.limits:
        if limit.segment is None:
            places: dict[Stratum, Category | None] = {every_segment(sample): None}
        elif limit in named:
            places = {(named[limit],): sample.segments[named[limit]]}
        else:
            _require_segments(limit, sample)
            taken = [(named[x],) for x in named if (x.kind, x.label) == (limit.kind, limit.label)]
            places = {stratum: name for stratum, name in strata.items() if stratum not in taken}
        references = evaluation.references_for(limit.label) if limit.relative else {None: None}
        for segments, segment_name in places.items():
            _require_queries(limit, sample, segments, segment_name)
            for name, reference in references.items():
                checks.append(Check(limit, segments, segment_name, reference, name))
    return checks


def gain_check(goal: Goal, evaluation: Evaluation) -> Check | None:
    """The primary label's gain as one more limit, if there is anything to measure it from."""
    limit = Limit("min_gain", goal.primary, goal.least_gain)
    segments = every_segment(evaluation.sample)
    _require_queries(limit, evaluation.sample, segments, None)
    for name, reference in evaluation.references.items():
        return Check(limit, segments, None, reference, name)
    own_models = [evaluation.own_models.get(x) for x in goal.limited if x != goal.primary]
    for origin in (evaluation.origin, *own_models):
        if origin is not None:
            return Check(limit, segments, None, origin)
    return None


def every_segment(sample: Sample) -> Stratum:
    return tuple(range(len(sample.weights)))


def _strata(sample: Sample, named: set[int]) -> dict[Stratum, Category]:
    """Each segment alone, but for the small ones, which are joined until they are enough."""
    sizes = sample.segment_sizes
    present = [at for at in range(len(sample.segments)) if sizes[at] or at in named]
    rest: list[int] = []
    for at in sorted(set(present) - named, key=lambda at: (sizes[at], at)):
        if sizes[at] < MIN_SEGMENT or 0 < sizes[rest].sum() < MIN_REST:
            rest.append(at)
    if len(rest) < 2:
        return {(at,): sample.segments[at] for at in present}
    alone: dict[Stratum, Category] = {
        (at,): sample.segments[at] for at in present if at not in rest
    }
    return {**alone, tuple(sorted(rest)): REST}


def _names_segment(limit: Limit) -> bool:
    return limit.segment not in (None, EACH_OTHER)


def segment_of(limit: Limit, sample: Sample) -> int:
    _require_segments(limit, sample)
    names = list(map(str, sample.segments))
    try:
        return int(encode(np.array([limit.segment], dtype=object), sample.segments, "segment")[0])
    except ValueError:  # no code, or a word where the segments are numbers
        raise ValueError(
            f"{spelled(limit.kind)} names the segment {limit.segment!r}, which the data does not "
            f"have. {suggestion(str(limit.segment), names)}"
        ) from None


def _require_segments(limit: Limit, sample: Sample) -> None:
    if not sample.segments:
        raise ValueError(
            f"{spelled(limit.kind)} sets a limit by segment on {limit.label!r}, so "
            f"{spelled('segment')} must say which segment each held-out query is in."
        )


def _require_queries(
    limit: Limit, sample: Sample, segments: Sequence[int], name: Category | None
) -> None:
    if not sample.counts[list(segments), limit.axis(sample.labels)].any():
        where = "" if name is None else f" in {name}"
        raise ValueError(
            f"{limit.label!r} cannot be judged: no held-out query{where} has a positive "
            f"{limit.label!r}. Hold out more queries."
        )
