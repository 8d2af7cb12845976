"""Limits on held-out measures: reading them, judging a model, and choosing among models."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, Self

import numpy as np

from skmlltr._data.per_label import Label, PerLabel, label_position, numbers_per_label
from skmlltr._data.reducer import LOCAL, Reducer
from skmlltr._goals.statistics import batch_errors, estimates, query_errors
from skmlltr._goals.stepwise import batch_draws, draws_like, step_down
from skmlltr._goals.verdicts import ROUNDING, Check, Verdict
from skmlltr._measures.scoring import Axis, unit_free
from skmlltr._support.errors import InfeasibleError
from skmlltr._support.wording import spelled


class Limit(NamedTuple):
    column: int
    sign: int  # 1 for a floor, and -1 for a cap
    amount: float
    relative: bool = False  # then the amount is a share of the reference's measure


@dataclass(frozen=True, eq=False)
class Evidence:
    """Held-out queries. Figures are queries x axes, with NaN where a query does not count.

    Further blocks of as many columns hold the same under each error of learnt propensities.
    """

    weights: np.ndarray
    references: Sequence[np.ndarray] = ()  # each column may come from a different model
    reducer: Reducer = LOCAL
    batched: bool = False  # whether to choose from only what a report holds, so that the two agree


class _Slack(NamedTuple):
    """A check's slack a query, up to a constant: a sum of factors times figures."""

    column: int
    terms: list[tuple[float, np.ndarray]]

    def errors(self, evidence: Evidence) -> np.ndarray:
        """Of its mean, by query or by batch. Term by term, since that is how a report has them."""
        weights, total = evidence.weights[:, [self.column]], np.zeros(1)
        for factor, figures in self.terms:
            errors = query_errors(figures, weights, evidence.reducer)[-1][:, 0]
            total = total + factor * (batch_errors(errors) if evidence.batched else errors)
        return total


class Candidate(NamedTuple):
    """A model's verdict by itself, and the errors of its weakest check, if it is to be tested."""

    verdict: Verdict
    errors: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Limits:
    """The label to make best, and the limits. The axes are the labels' own, then their NDCGs."""

    axes: Sequence[Axis]
    primary: int
    each: Sequence[Limit]
    confidence: float | None

    @classmethod
    def read(
        cls,
        axes: Sequence[Axis],
        primary: Label | None,
        *,
        max_drop: PerLabel | None = None,
        min_ndcg: PerLabel | None = None,
        at_least: PerLabel | None = None,
        at_most: PerLabel | None = None,
        confidence: float | None,
    ) -> Self:
        names = [axis.label for axis in axes[: len(axes) // 2]]
        if not (confidence is None or (isinstance(confidence, Real) and 0.5 <= confidence < 1)):
            raise ValueError(
                f"{spelled('confidence')} must be None, or at least 0.5 and below 1, "
                f"got {confidence!r}."
            )
        if primary is None and len(names) > 1:
            raise ValueError(
                f"{spelled('primary')} must name the label to maximise, as in {names[0]!r}."
            )
        drops = numbers_per_label(max_drop, names, "max_drop").tolist()
        ndcgs = numbers_per_label(min_ndcg, names, "min_ndcg").tolist()
        floors = numbers_per_label(at_least, names, "at_least", signed=True).tolist()
        caps = numbers_per_label(at_most, names, "at_most", signed=True).tolist()
        each = []
        for label, name in enumerate(names):
            if drops[label] >= 1:
                raise ValueError(
                    f"{spelled('max_drop')} is a share below 1 (0.01 is 1%), but is "
                    f"{drops[label]:g} for {name!r}."
                )
            if ndcgs[label] > 1:
                raise ValueError(
                    f"{spelled('min_ndcg')} can be at most 1, but is {ndcgs[label]:g} for {name!r}."
                )
            if floors[label] > caps[label]:
                raise ValueError(
                    f"{spelled('at_least')} is above {spelled('at_most')} for {name!r}."
                )
            each += [
                Limit(label, axes[label].sign, drops[label], relative=True),
                Limit(len(names) + label, 1, ndcgs[label]),
                Limit(label, 1, floors[label]),
                Limit(label, -1, caps[label]),
            ]
        position = label_position(0 if primary is None else primary, names, "primary")
        each = [limit for limit in each if not np.isnan(limit.amount)]
        for limit in each:
            _check_reachable(limit, axes[limit.column])
        return cls(axes, position, each, confidence)

    @property
    def n_labels(self) -> int:
        return len(self.axes) // 2

    @property
    def guarded(self) -> np.ndarray:
        """The mask of the labels that have a limit."""
        return np.isin(range(self.n_labels), [one.column % self.n_labels for one in self.each])

    @property
    def relative(self) -> list[int]:
        """The labels that need a reference."""
        return [limit.column for limit in self.each if limit.relative]

    def judge(self, figures: np.ndarray, evidence: Evidence) -> Verdict:
        """The verdict on one model that was chosen without seeing these queries."""
        return self._judge(figures, evidence)[0]

    def candidate(self, figures: np.ndarray, evidence: Evidence) -> Candidate:
        verdict, slacks = self._judge(figures, evidence)
        tested = self.confidence is not None and verdict.checks
        return Candidate(verdict, slacks[verdict.weakest].errors(evidence) if tested else None)

    def choose(
        self, candidates: Sequence[Candidate], evidence: Evidence, descriptions: Sequence[str]
    ) -> tuple[int, Verdict]:
        """The candidate that is best on the primary label among those that meet the limits.

        The chance that any candidate passes falsely is at most 1 - `confidence`.
        """
        verdicts = [candidate.verdict for candidate in candidates]
        if np.isnan([verdict.primary for verdict in verdicts]).all():
            name = self.axes[self.primary].label
            raise ValueError(f"No held-out query has a positive {name!r}, the primary label.")
        if verdicts[0].confounded and self.each:
            raise InfeasibleError(f"No candidate can be chosen: {verdicts[0].explanation()}")
        if self.confidence is not None and verdicts[0].checks:
            errors = np.array([candidate.errors for candidate in candidates])
            total = evidence.reducer.total
            draws = (
                batch_draws(errors) if evidence.batched else draws_like(total(errors @ errors.T))
            )
            n_queries = int(total(np.array(len(evidence.weights))))
            verdicts = step_down(verdicts, draws, n_queries, self.confidence)
        if passed := [index for index, verdict in enumerate(verdicts) if verdict.feasible]:
            best = max(passed, key=lambda index: verdicts[index].primary)
            return best, verdicts[best]
        nearest = int(np.argmin([verdict.shortfall for verdict in verdicts]))
        raise InfeasibleError(
            f"No candidate meets the limits. The nearest is {descriptions[nearest]}: "
            f"{verdicts[nearest].explanation()}"
        )

    def _judge(self, figures: np.ndarray, evidence: Evidence) -> tuple[Verdict, list[_Slack]]:
        weights, reducer = evidence.weights, evidence.reducer
        pairs = [
            (limit, reference[:, limit.column :: len(self.axes)])
            for limit in self.each
            for reference in (evidence.references if limit.relative else [figures])
        ]
        columns = [limit.column for limit, _ in pairs]
        own = figures[:, columns]
        others = np.reshape([blocks[:, 0] for _, blocks in pairs], (-1, len(figures))).T
        levels = reducer.mean(others, weights[:, columns])
        differing = reducer.total(((np.abs(own - others) > 0) * weights[:, columns]).sum(axis=0))
        aims: list[tuple[float, float | None]] = []
        slacks, errors, parts = np.empty(own.shape), [], []
        for at, ((limit, reference), level) in enumerate(zip(pairs, levels.tolist(), strict=True)):
            share = 1 - limit.sign * limit.amount * float(np.sign(level))
            asked = share * reference if limit.relative else limit.amount
            blocks = limit.sign * (figures[:, limit.column :: len(self.axes)] - asked)
            slacks[:, at], moved = blocks[:, 0], blocks[:, 1:] - blocks[:, :1]
            errors.append(reducer.mean(moved, weights[:, [limit.column]]) if moved.size else moved)
            base = [(-limit.sign * share, reference[:, :1])] if limit.relative else []
            parts.append(
                _Slack(limit.column, [(limit.sign, figures[:, limit.column, None]), *base])
            )
            aims.append((share * level, level) if limit.relative else (limit.amount, None))
        judged = []
        for at, slack in enumerate(estimates(slacks, weights[:, columns], reducer)):
            limit, axis = pairs[at][0], self.axes[columns[at]]
            if not slack.n_queries:
                name = axis.label
                raise ValueError(
                    f"The limit on {name!r} cannot be judged: no held-out query has a positive "
                    f"{name!r}. Hold out more queries."
                )
            exact = limit.relative and not differing[at]
            judged.append(Check(axis, limit.sign, *aims[at], slack.widened(errors[at]), exact))
        primary = reducer.mean(figures[:, [self.primary]], weights[:, [self.primary]])
        merit = float(unit_free([self.axes[self.primary]], primary)[0])
        axes = [self.axes[column] for column in (self.primary, *columns)]
        confounded = [*dict.fromkeys(axis.label for axis in axes if axis.confounded)]
        return Verdict(merit, judged, self.confidence, confounded), parts


def _check_reachable(limit: Limit, axis: Axis) -> None:
    least, most = axis.reachable
    beyond = limit.amount - most if limit.sign > 0 else least - limit.amount
    if not limit.relative and beyond > ROUNDING * axis.span:
        raise InfeasibleError(
            f"No ranking of these queries gives {axis.label!r} a {axis.title} of at "
            f"{'least' if limit.sign > 0 else 'most'} {limit.amount:g}. The reachable range is "
            f"{least:.4g} to {most:.4g}."
        )
