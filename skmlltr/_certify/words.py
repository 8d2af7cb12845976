"""A certificate in plain sentences, and as a table."""

from math import isfinite
from typing import TYPE_CHECKING

from skmlltr._support.names import counted, listed

if TYPE_CHECKING:
    from skmlltr._certify.certificate import Certificate, Gain, LimitRecord

_MOST_MISSES = 3  # that get a sentence. The table has them all


def reasons(certificate: "Certificate") -> list[str]:
    gain = certificate.gain
    missed = [limit for limit in certificate.limits if not limit.met]
    missed.sort(key=lambda limit: limit.status != "broken")
    lines = [_headline(certificate), *map(miss, missed[:_MOST_MISSES])]
    if gain is not None and not certificate.is_production:
        lines.append(gain_sentence(gain))
    lines += certificate.notes
    if certificate.changes_since_first:
        changes = (f"{x} is {_better(by)}" for x, by in certificate.changes_since_first.items())
        lines.append(f"Since the first model of this line, {' and '.join(changes)}.")
    if certificate.pooled_segments:
        small = listed(certificate.pooled_segments, most=50)
        lines.append(f"Judged together as the rest, since some are too small alone: {small}.")
    if certificate.n_queries:
        lines.append(_evidence(certificate))
    return lines


def table(certificate: "Certificate") -> list[list[str]]:
    """A header and a row for each limit. A column that says nothing is left out."""
    limits = certificate.limits
    columns = {
        "limit": [f"{x.label} {x.measure}" for x in limits],
        "segment": ["all" if x.segment is None else str(x.segment) for x in limits],
        "against": [x.reference_name or "" for x in limits],
        "asked": [f"{x.bound} {_number(x.asked)}" for x in limits],
        "reached": [_number(x.reached) for x in limits],
        "interval": [" to ".join(map(_number, x.interval)) for x in limits],
        "status": [x.status for x in limits],
    }
    if all(x.segment is None for x in limits):
        del columns["segment"]
    if len({x.reference_name for x in limits} - {None}) < 2:
        del columns["against"]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))] if limits else []


def gain_sentence(gain: "Gain") -> str:
    baseline = gain.reference_name or "the model of the limited labels alone"
    levels = f"{gain.measure} is {_number(gain.reached)}, against {_number(gain.reference)}"
    if not isfinite(gain.change):
        return f"{gain.label}: its {levels} for {baseline}."
    low, high = gain.interval
    interval = "too uncertain for an interval"
    if isfinite(low) and isfinite(high):
        interval = f"{100 * gain.confidence:.3g}% interval {low:+.1%} to {high:+.1%}"
    return f"{gain.label} is {_better(gain.change)} than {baseline} ({interval}): its {levels}."


def miss(limit: "LimitRecord") -> str:
    """Why a limit does not hold, and what would settle it."""
    where = "" if limit.segment is None else f" in {limit.segment}"
    side, end = ("low", 0) if limit.bound == "at least" else ("high", 1)
    worst = limit.interval[end]
    on_right_side = (limit.reached >= limit.asked) == (side == "low")
    doubt = (
        f", but may be as {side} as {_number(worst)}" if on_right_side and isfinite(worst) else ""
    )
    source = ""
    if limit.reference is not None:
        source = f", where {limit.reference_name or 'its own model'} has {_number(limit.reference)}"
    return (
        f"The {limit.measure} of {limit.label}{where} is about {_number(limit.reached)}{doubt}. "
        f"You asked for {limit.bound} {_number(limit.asked)}{source}. {limit.advice}"
    )


def _headline(certificate: "Certificate") -> str:
    goal = certificate.goal
    gain = certificate.gain
    sure = "by the estimates alone"
    if goal.confidence is not None:
        sure = f"at {100 * goal.confidence:g}% confidence"
    gains = f"gains more than {100 * goal.least_gain:g}%" if goal.least_gain else "gains"
    holds = "every limit holds" if goal.limits else "there is no limit"
    if certificate.verdict == "ship":
        return f"Ship: {goal.primary} {gains} and {holds}, {sure}."
    if certificate.verdict == "keep" and not certificate.n_queries:
        return "Keep what you have: this model is no longer certified."
    if certificate.is_production:
        return "Keep production: no better model was certified, so this model is production."
    if any(limit.status == "broken" for limit in certificate.limits):
        return f"Keep what you have: a limit is broken, {sure}."
    if not certificate.feasible:
        return f"Keep what you have: a limit could not be certified {sure}."
    if gain is None:
        but = f"{holds}, but " if goal.limits else ""
        return f"Unclear: {but}there is no reference to measure a gain from."
    if certificate.verdict == "keep":
        return f"Keep what you have: {holds}, but there is no sign that {goal.primary} {gains}."
    return (
        f"Unclear: {holds} {sure}, but whether {goal.primary} {gains} cannot be told from noise. "
        "More held-out queries, or an A/B test, would settle it."
    )


def _evidence(certificate: "Certificate") -> str:
    users = "" if certificate.n_users is None else f" from {counted(certificate.n_users, 'user')}"
    judged = (
        f"Judged on {counted(certificate.n_queries, 'held-out query', 'held-out queries')}{users}."
    )
    if certificate.ab_test_size is None:
        return judged
    rounded = int(float(f"{certificate.ab_test_size:.2g}"))
    size = counted(rounded, "user") if users else counted(rounded, "query", "queries")
    return f"{judged} An A/B test would need about {size} a side to see this gain."


def _better(change: float) -> str:
    return f"{abs(change):.1%} {'worse' if change < 0 else 'better'}"


def _number(value: float) -> str:
    if not isfinite(value):
        return "?"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:#.4g}"
