"""Writing the certificate of one candidate, once the tests have been decided."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import Literal

import numpy as np

from skmlltr._certify import words
from skmlltr._certify.bounds import MIN_GROUPS, Estimate, Slack, ab_test_size
from skmlltr._certify.certificate import Certificate, Gain, LimitRecord
from skmlltr._certify.checks import REST, Check, every_segment
from skmlltr._certify.evaluation import Evaluation
from skmlltr._certify.goal import EACH_OTHER, USUAL_CONFIDENCE, Goal
from skmlltr._support.names import counted, listed
from skmlltr._support.wording import spelled

USUAL_INTERVAL = 0.95  # for a gain that no test is made of


def certificate_of(
    evaluation: Evaluation,
    goal: Goal,
    picks: np.ndarray,
    levels: Mapping[Check, float | None],
    gain_check: Check | None,
    gain_levels: tuple[float, float] | None,
) -> Certificate:
    """`picks` names a ranking for each segment, and `levels` those at which it was tested.

    `gain_levels` are the confidence of the gain's interval, and the level of each of its ends.
    """
    sample = evaluation.sample
    picks = picks[np.newaxis]
    # Any one of the limits could be called broken by chance.
    breaking = None if goal.confidence is None else 1 - (1 - goal.confidence) / max(len(levels), 1)
    limits = tuple(_record(evaluation, x, picks, level, breaking) for x, level in levels.items())
    gain = None
    verdict = "unclear"
    size = None
    if gain_check is not None:
        gain, verdict = _gain(evaluation, gain_check, picks, gain_levels)
        if gain.amount > np.max(gain_check.slack(evaluation, picks).estimate.bias):
            size = _ab_test_size(evaluation, gain_check, picks)
    pooled = next((check.segments for check in levels if check.segment_name is REST), ())
    return Certificate(
        verdict=verdict if all(limit.met for limit in limits) else "keep",  # type: ignore[arg-type]
        goal=goal,
        gain=gain,
        limits=limits,
        n_queries=sample.n_queries,
        n_users=sample.n_users,
        ab_test_size=size,
        changes=_changes(evaluation, goal, picks),
        pooled_segments=tuple(sample.segments[at] for at in pooled),
        notes=(
            *_bias_notes(evaluation, list(levels), gain_check, picks),
            *_notes(evaluation, goal),
        ),
    )


def as_production(certificate: Certificate, rejected: Certificate) -> Certificate:
    """Production's certificate, with the reason why the best candidate did not replace it."""
    missed = [limit for limit in rejected.limits if not limit.met]
    notes = [f"The nearest new model missed a limit. {words.miss(limit)}" for limit in missed[:1]]
    if not missed and rejected.gain is not None and rejected.gain.amount:
        notes = [f"With the best new model within the limits, {words.gain_sentence(rejected.gain)}"]
    notes = notes or ["More held-out queries, or a looser limit, may help."]
    return replace(certificate, is_production=True, notes=(*notes, *certificate.notes))


def after(certificate: Certificate, earlier: Certificate | None) -> Certificate:
    """With the changes since the first of a line, if its reference has a certificate too."""
    if earlier is None:
        return certificate
    before = earlier.changes_since_first or earlier.changes
    since_first = {
        label: (1 + before[label]) * (1 + change) - 1
        for label, change in certificate.changes.items()
        if label in before
    }
    return replace(certificate, changes_since_first=since_first)


def primary_levels(evaluation: Evaluation, goal: Goal, picks: np.ndarray) -> Estimate:
    """The primary label's measure under each row of `picks`, with more the better."""
    sample = evaluation.sample
    position = sample.labels.index(goal.primary)
    level = evaluation.level(picks, every_segment(sample), position)
    sign = sample.axes[position].sign
    return replace(level, mean=sign * level.mean, errors=sign * level.errors)


def _record(
    evaluation: Evaluation,
    check: Check,
    picks: np.ndarray,
    level: float | None,
    breaking: float | None,
) -> LimitRecord:
    sample = evaluation.sample
    limit = check.limit
    position = limit.axis(sample.labels)
    axis = sample.axes[position]
    sign = limit.sign(axis)
    slack = check.slack(evaluation, picks)
    reached = _mean(evaluation, check, picks)
    margin = float(slack.margin(level)[0])
    low, high = np.clip([reached - margin, reached + margin], *axis.extent).tolist()
    status: Literal["holds", "broken", "unclear"] = "holds"
    if slack.spare(level)[0] < 0:
        status = "broken" if slack.reversed().spare(breaking)[0] > 0 else "unclear"
    return LimitRecord(
        label=limit.label,
        kind=limit.kind,
        amount=limit.amount,
        segment=check.segment_name,
        measure=axis.measure,
        bound="at least" if sign > 0 else "at most",
        asked=reached - sign * float(slack.estimate.mean[0]) if limit.relative else limit.amount,
        reached=reached,
        interval=(low, high),
        status=status,
        reference=_reference_mean(evaluation, check) if limit.relative else None,
        reference_name=check.reference_name,
        n_queries=int(sample.counts[list(check.segments), position].sum()),
        advice="" if status == "holds" else _advice(limit.label, slack, level),
    )


def _advice(label: str, slack: Slack, level: float | None) -> str:
    estimate = slack.estimate
    surplus = float(estimate.mean[0])
    bias = float(np.max(estimate.bias))
    if not slack.knowable:
        return (
            f"The log cannot tell position from relevance for {label}. Give "
            f"{spelled('propensity')}, or log some queries in a partly random order."
        )
    if estimate.n_groups < MIN_GROUPS:
        return (
            f"There are too few independent queries: a bound takes at least {MIN_GROUPS} in which "
            f"{label} varies, and one user's queries or copies of one query count once."
        )
    if slack.reversed().spare(level or USUAL_CONFIDENCE)[0] > 0:
        return "More held-out queries would not help: loosen the limit, or train a stronger model."
    if surplus <= 0:
        return "The miss is within noise, so more held-out queries may help. If not, loosen it."
    if surplus <= bias:
        return slack.bias_cause
    factor = ((float(slack.margin(level)[0]) - bias) / (surplus - bias)) ** 2
    return f"About {np.ceil(10 * factor) / 10:,.1f} times as many held-out queries would settle it."


def _gain(
    evaluation: Evaluation, check: Check, picks: np.ndarray, levels: tuple[float, float] | None
) -> tuple[Gain, str]:
    """The gain, and the verdict if every limit holds."""
    confidence, level = levels or (USUAL_INTERVAL, (1 + USUAL_INTERVAL) / 2)
    slack = check.slack(evaluation, picks)
    axis = evaluation.sample.axes[check.limit.axis(evaluation.sample.labels)]
    reached = _mean(evaluation, check, picks)
    reference = _reference_mean(evaluation, check)
    amount = axis.sign * (reached - reference)
    ends = amount + np.append(-slack.margin(level), slack.reversed().margin(level))
    with np.errstate(divide="ignore", invalid="ignore"):
        change, low, high = (np.append(amount, ends) / abs(reference)).tolist()
    gain = Gain(
        label=axis.label,
        measure=axis.measure,
        change=change,
        interval=(low, high),
        amount=amount,
        amount_interval=(float(ends[0]), float(ends[1])),
        confidence=confidence,
        reached=reached,
        reference=reference,
        reference_name=check.reference_name,
    )
    surplus = slack.estimate.mean[0] - slack.rounding
    if surplus <= 0:
        return gain, "keep"
    return gain, "ship" if surplus > slack.margin(levels and level)[0] else "unclear"


def _ab_test_size(evaluation: Evaluation, check: Check, picks: np.ndarray) -> int | None:
    sample = evaluation.sample
    assert check.reference is not None
    both = np.vstack([evaluation.everywhere([check.reference]), picks])
    position = check.limit.axis(sample.labels)
    n_units = sample.n_users or int(sample.counts[:, position].sum())
    size = ab_test_size(evaluation.level(both, check.segments, position), n_units)
    if size is None or sample.n_users:
        return size
    return round(size * sample.n_queries / n_units)  # not every query counts for the measure


def _changes(evaluation: Evaluation, goal: Goal, picks: np.ndarray) -> dict[str, float]:
    if not evaluation.references:
        return {}
    sample = evaluation.sample
    changes = {}
    both = np.vstack([evaluation.everywhere([*evaluation.references.values()][:1]), picks])
    for label in goal.limited:
        position = sample.labels.index(label)
        old, new = evaluation.level(both, every_segment(sample), position).mean.tolist()
        if abs(old) > 0:
            changes[label] = sample.axes[position].sign * (new - old) / abs(old)
    return changes


def _bias_notes(
    evaluation: Evaluation, checks: list[Check], gain: Check | None, picks: np.ndarray
) -> list[str]:
    """Why an interval is wider than the number of queries would make it."""
    notes = {}
    for check in filter(None, [*checks, gain]):
        slack = check.slack(evaluation, picks)
        bias = float(np.max(slack.estimate.bias))
        # A limit that the bias takes away says so in its own advice.
        most = np.inf if check is gain else slack.estimate.mean[0]
        if not slack.exact[0] and slack.estimate.standard_error[0] < bias < most:
            label = check.limit.label
            notes[label] = f"{label} may look better than it is by {bias:.2g}. {slack.bias_cause}"
    return list(notes.values())


def _notes(evaluation: Evaluation, goal: Goal) -> list[str]:
    sample = evaluation.sample
    notes = []
    if sample.axes[sample.labels.index(goal.primary)].confounded:
        notes.append(
            f"The log cannot tell position from relevance for {goal.primary}, so its gain is a "
            f"guess. Give {spelled('propensity')}, or log some queries in a partly random order."
        )
    absent = list(compress(sample.segments, sample.segment_sizes == 0))
    if absent and any(limit.segment == EACH_OTHER for limit in goal.limits):
        notes.append(f"Not judged, since they have no held-out query: {listed(absent, most=50)}.")
    if sample.n_seen:
        seen = counted(sample.n_seen, "query", "queries")
        verb = "was" if sample.n_seen == 1 else "were"
        notes.append(f"{seen} that the model was fitted on {verb} left out.")
    return notes


def _mean(evaluation: Evaluation, check: Check, picks: np.ndarray) -> float:
    position = check.limit.axis(evaluation.sample.labels)
    return float(evaluation.level(picks, check.segments, position).mean[0])


def _reference_mean(evaluation: Evaluation, check: Check) -> float:
    assert check.reference is not None
    return _mean(evaluation, check, evaluation.everywhere([check.reference]))
