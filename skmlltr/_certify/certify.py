"""Choosing among candidates, and the certificate of the one that is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from skmlltr._certify import bounds
from skmlltr._certify.bounds import Slack
from skmlltr._certify.certificate import Certificate
from skmlltr._certify.checks import Check, Stratum, checks_of, gain_check
from skmlltr._certify.evaluation import Evaluation
from skmlltr._certify.goal import Goal
from skmlltr._certify.records import as_production, certificate_of, primary_levels

# A verdict of "ship" can be wrong in two ways, which share its risk. With a quarter, the gain's
# interval at the usual confidence is the familiar one of 95%.
GAIN_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Choice:
    picks: np.ndarray  # the ranking that is chosen for each segment
    default: int  # and that for a segment which the held-out queries did not have
    certificate: Certificate


@dataclass(frozen=True, eq=False)
class _Trial:
    """Some candidates against some checks."""

    passed: np.ndarray
    level: float | None  # at which each was tested
    nearest: int  # the candidate that misses by the least


def certify(evaluation: Evaluation, goal: Goal) -> Choice:
    """The candidate that is best on the primary label among those that meet the limits.

    If none does, it is production or else the nearest, and the verdict is "keep". The chance of
    a verdict of "ship" with a limit broken, or with no true gain, is at most 1 - `confidence`.
    """
    checks = checks_of(goal, evaluation)
    gain = gain_check(goal, evaluation)
    separate = _separate_strata(evaluation, checks)
    shared = [check for check in checks if check.segments not in separate]
    level = limit_level(goal, len(separate) + bool(shared))
    picks = evaluation.everywhere(evaluation.candidates)
    levels = dict.fromkeys(checks, level)
    if separate:
        order = _preference(evaluation, goal, shared, picks)
        for stratum, own in separate.items():
            trial = _try(evaluation, own, picks, level)
            levels |= dict.fromkeys(own, trial.level)
            picks[np.ix_(~trial.passed, np.array(stratum))] = _substitute(
                evaluation, own, trial, order
            )
        defaults = _route_others(evaluation, separate, picks, order)
    else:
        defaults = picks[:, 0]

    trial = _try(evaluation, shared, picks, level)
    levels |= dict.fromkeys(shared, trial.level)
    passed = trial.passed.copy()
    for check in checks if separate else ():
        passed &= check.slack(evaluation, picks).spare(levels[check]) >= 0
    rivals = picks[passed] if passed.any() else picks[[trial.nearest]]
    gain_levels = _gain_levels(evaluation, goal, gain, rivals)
    best = trial.nearest
    if passed.any():
        best = _best(evaluation, goal, gain, picks, passed, gain_levels[1] if gain_levels else None)
    certificate = certificate_of(evaluation, goal, picks[best], levels, gain, gain_levels)
    if _keeps_production(evaluation, checks, certificate):
        assert evaluation.production is not None
        same = evaluation.everywhere([evaluation.production])[0]
        alone = dict.fromkeys(checks, limit_level(goal))
        kept = certificate_of(evaluation, goal, same, alone, gain, gain_levels)
        return Choice(same, evaluation.production, as_production(kept, rejected=certificate))
    return Choice(picks[best], int(defaults[best]), certificate)


def limit_level(goal: Goal, n_trials: int = 1) -> float | None:
    """The level of the limits in each of several trials, any of which could pass falsely."""
    if goal.confidence is None:
        return None
    return 1 - (1 - goal.confidence) * (1 - GAIN_SHARE) / max(n_trials, 1)


def _try(
    evaluation: Evaluation, checks: Sequence[Check], picks: np.ndarray, level: float | None
) -> _Trial:
    if not checks:
        return _Trial(np.ones(len(picks), dtype=bool), level, 0)
    slacks = [check.slack(evaluation, picks) for check in checks]
    if level is not None and evaluation.ladder:
        return _Trial(bounds.fixed_sequence(slacks, level), level, 0)
    if level is not None:
        level = bounds.step_down(slacks, level)
    return _Trial(bounds.holds(slacks, level), level, _nearest(slacks))


def _nearest(slacks: Sequence[Slack]) -> int:
    """The candidate whose worst limit is missed by the least share of its measure's span."""
    worst = np.min([slack.estimate.mean / slack.rounding for slack in slacks], axis=0)
    return int(worst.argmax())


def _best(
    evaluation: Evaluation,
    goal: Goal,
    gain: Check | None,
    picks: np.ndarray,
    passed: np.ndarray,
    gain_level: float | None,
) -> int:
    """The best estimate. Along a ladder the truth rises, so a bolder one wins if it is as good."""
    primary = primary_levels(evaluation, goal, picks)
    best = int(np.where(passed, primary.mean, -np.inf).argmax())
    if not evaluation.ladder or gain is None:
        return best
    slack = gain.slack(evaluation, picks)
    gaining = passed & (slack.estimate.mean > slack.rounding)
    if not gaining.any() and gain.limit.amount:  # then show how much of that gain is within reach
        any_gain = replace(gain, limit=replace(gain.limit, amount=0))
        return _best(evaluation, goal, any_gain, picks, passed, gain_level)
    if not gaining.any():  # then nothing is worth a drop
        return 0 if all(limit.kind == "max_drop" for limit in goal.limits) else best
    noise = np.linalg.norm(primary.errors - primary.errors[best], axis=1)
    as_good = gaining & (primary.mean + noise >= primary.mean[best])
    certain = as_good & (slack.estimate.mean - slack.rounding > slack.margin(gain_level))
    return int(np.flatnonzero(certain if certain.any() else as_good)[-1])


def _gain_levels(
    evaluation: Evaluation, goal: Goal, gain: Check | None, rivals: np.ndarray
) -> tuple[float, float] | None:
    """The confidence of the gain's interval, and the level of each end among these `rivals`."""
    if gain is None or goal.confidence is None:
        return None
    errors = gain.slack(evaluation, np.unique(rivals, axis=0)).estimate.errors
    risk = (1 - goal.confidence) * GAIN_SHARE
    return round(1 - 2 * risk, 12), bounds.simultaneous(errors, 1 - risk)


def _keeps_production(
    evaluation: Evaluation, checks: Sequence[Check], certificate: Certificate
) -> bool:
    """Whether production is the better answer: no gain is certified, and it has what was asked."""
    if evaluation.production is None or certificate.gain is None:
        return False
    if certificate.feasible and certificate.gain.amount > 0:
        return False
    picks = evaluation.everywhere([evaluation.production])
    wishes = [check.slack(evaluation, picks) for check in checks if check.limit.kind != "max_drop"]
    return all(slack.evidence[0] >= 0 for slack in wishes)


def _separate_strata(evaluation: Evaluation, checks: Sequence[Check]) -> dict[Stratum, list[Check]]:
    """The checks of each stratum that can have a candidate of its own."""
    strata: dict[Stratum, list[Check]] = {}
    n_segments = len(evaluation.sample.weights)
    if len(evaluation.routable) and len(evaluation.candidates) > 1:
        for check in checks:
            if check.segment_name is not None and len(check.segments) < n_segments:
                strata.setdefault(check.segments, []).append(check)
    return strata


def _preference(
    evaluation: Evaluation, goal: Goal, shared: Sequence[Check], picks: np.ndarray
) -> np.ndarray:
    """The candidates from the least wanted to the most, on all queries together.

    If each segment chose by its own gain, the luck of all of them would add up.
    """
    if evaluation.ladder:
        return np.arange(len(picks))
    slacks = [check.slack(evaluation, picks) for check in shared]
    fitting = bounds.holds(slacks, None) if slacks else np.ones(len(picks))
    return np.lexsort((primary_levels(evaluation, goal, picks).mean, fitting))


def _substitute(
    evaluation: Evaluation, checks: Sequence[Check], trial: _Trial, order: np.ndarray
) -> int:
    """The ranking that a stratum gets in place of a candidate that fails there."""
    if trial.passed.any():
        return evaluation.candidates[order[trial.passed[order]][-1]]
    production = evaluation.production
    if production is not None and all(check.limit.kind == "max_drop" for check in checks):
        return production
    return evaluation.candidates[trial.nearest]


def _route_others(
    evaluation: Evaluation,
    separate: dict[Stratum, list[Check]],
    picks: np.ndarray,
    order: np.ndarray,
) -> np.ndarray:
    """Give each row's safest ranking to the segments that no tree can name, and return it."""
    boldness = np.full(len(evaluation.rankings), -1)
    boldness[np.take(evaluation.candidates, order)] = np.arange(len(order))
    safest = picks[np.arange(len(picks)), boldness[picks].argmin(axis=1)]
    others = set(range(picks.shape[1])) - set(evaluation.routable)
    others |= set(np.flatnonzero(evaluation.sample.segment_sizes == 0).tolist())
    for stratum in separate:
        if others.intersection(stratum):
            others.update(stratum)
    picks[:, sorted(others)] = safest[:, np.newaxis]
    return safest
