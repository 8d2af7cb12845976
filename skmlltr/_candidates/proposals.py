"""Which mixes to put before the judge: a ladder for one limited label, and otherwise a search."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skmlltr._candidates.mixing import Mixer
from skmlltr._certify import bounds
from skmlltr._certify.certify import limit_level
from skmlltr._certify.checks import Check, checks_of, every_segment
from skmlltr._certify.evaluation import Evaluation, Sample
from skmlltr._certify.goal import Goal, Limit
from skmlltr._certify.records import primary_levels
from skmlltr._data.groups import BATCHES
from skmlltr._support.lattice import Lattice
from skmlltr._support.minimax import minimise_largest

# The primary label's weight against 1 for the rest, from 0.02 to 45. The mix turns through a right
# angle in steps that grow, so that a tight limit is spent about as fully as a loose one.
_RUNGS = np.tan(np.linspace(0.11, 1, 125, endpoint=False) ** 2 * np.pi / 2)
_RAMP = 0.25  # the rung by which the limited label's own model has its full share
_OWN_SHARE = 0.4  # beside the base. From 0.25 to 0.5, the gain moved by under 2% of itself
_CLEARLY = 2.0  # standard errors

# Each stage scatters the logarithms of the best weights so far by this much. The last moves a
# measure by less than its standard error. Found by trial on the simulated shop.
_SCATTERS = (1.0, 1.0, 0.5, 0.5, 0.25, 0.12)
_MIXES_A_PART = 5  # in each stage
_CORRECTIONS = 4  # in each stage
_MOST_FIRST_MIXES = 130
_SPARE = 1e-4  # of a measure's span, so that a mix that is aimed at a limit passes it
_REVIVED = 0.05  # of a scatter: the share from which a part that has none starts again
_PENALTY = 100.0  # on a missed limit, both free of units: far above what missing one could gain
_STRETCHES = np.geomspace(1 / 12, 6, 24)  # of one weight, for the limits that were not asked for


def proposed(
    mixer: Mixer, goal: Goal, labels: Sequence[str], rng: np.random.Generator
) -> Evaluation:
    """`labels` are those that have a part, with the primary label last."""
    evaluation = mixer.evaluation()
    parts = dict(zip(labels, np.eye(mixer.n_parts)[-len(labels) :], strict=True))
    all_oppose = all(_opposes_primary(limit, goal, evaluation.sample) for limit in goal.limits)
    if len(labels) == 2 and all_oppose and not _base_leads(mixer, goal):
        for mix in _ladder(mixer, goal, *parts.values()):
            mixer.add(mix)
        first = mixer.evaluation().candidates[0]
        return mixer.evaluation(own_models={labels[0]: first}, ladder=True)

    roles: dict[str, object] = {}
    if not evaluation.references:
        base = np.eye(mixer.n_parts)[0] * (mixer.n_parts > len(labels))
        roles["own_models"] = {label: mixer.add(base + parts[label]) for label in goal.limited}
        if len(labels) > 2:  # the origin of one label is its own model
            limited = np.mean([parts[label] for label in labels[:-1]], axis=0)
            roles["origin"] = mixer.add(base + limited)
    _search(mixer, _loosest(goal) if len(evaluation.routable) else goal, roles, rng)
    return mixer.evaluation(**roles)


def _opposes_primary(limit: Limit, goal: Goal, sample: Sample) -> bool:
    """Whether more of the primary label's part can only make this limit harder to meet."""
    axis = sample.axes[limit.axis(sample.labels)]
    return limit.label != goal.primary and limit.sign(axis) == axis.sign


def _base_leads(mixer: Mixer, goal: Goal) -> bool:
    """Whether the base is clearly the better model of the primary label. A ladder would drop it."""
    if mixer.n_parts == 2:
        return False
    base, _, primary = np.eye(3)
    evaluation = replace(mixer.evaluation(), rankings=list(map(mixer.measured, (base, primary))))
    return _lead(evaluation, goal.primary, 0, 1) > _CLEARLY


def _lead(evaluation: Evaluation, label: str, one: int, other: int, unfair: float = 0.0) -> float:
    """By how many standard errors one ranking beats the other, after taking off an unfair part."""
    check = Check(Limit("max_drop", label, 0), every_segment(evaluation.sample), reference=other)
    estimate = check.slack(evaluation, evaluation.everywhere([one])).estimate
    return float((estimate.mean[0] - unfair) / (estimate.standard_error[0] or np.inf))


def _ladder(mixer: Mixer, goal: Goal, own: np.ndarray, primary: np.ndarray) -> list[np.ndarray]:
    """From the best model of the limited label to that of the primary one."""
    if mixer.n_parts == 2:
        return [own, *(own + rung * primary for rung in _RUNGS), primary]
    base = np.eye(3)[0]
    share, is_safe = _own_share(mixer, goal, base, own)
    only_drops = all(limit.kind == "max_drop" and limit.amount > 0 for limit in goal.limits)
    evaluation = mixer.evaluation()
    rungs = np.append(0, _RUNGS)
    shares = np.full(len(rungs), share)
    # Production meets such limits for certain, so the ladder leaves it in small steps.
    if only_drops and evaluation.base == 0 and len(evaluation.references) == 1 and not is_safe:
        rungs = _RUNGS
        shares = share * np.minimum(_RUNGS / _RAMP, 1)
    mixes = np.column_stack([1 - shares, shares, rungs])
    return [*mixes, primary]


def _own_share(mixer: Mixer, goal: Goal, base: np.ndarray, own: np.ndarray) -> tuple[float, bool]:
    """The new model's share beside the base, and whether that mix is clearly above the base.

    Two models of one label are usually best together, so they are mixed unless one alone is
    clearly better. A choice that followed the noise would spoil the ladder's fixed order.
    """
    shares = (0.0, _OWN_SHARE, 1.0)
    rankings = [mixer.measured((1 - share) * base + share * own) for share in shares]
    evaluation = replace(mixer.evaluation(), rankings=rankings)
    sample = evaluation.sample
    position = sample.labels.index(goal.limited[0])
    # A floor or a cap is judged without the base's flattery, so that must not count here either.
    flattery = np.array([totals.flattery[:, position].sum() for totals in rankings])
    flattery *= sample.axes[position].sign / sample.weights[:, position, :BATCHES].sum()
    if any(limit.relative for limit in goal.limits):
        flattery[:] = 0

    def lead(one: int, other: int) -> float:
        return _lead(evaluation, goal.limited[0], one, other, flattery[one] - flattery[other])

    best = max((0, 2), key=lambda alone: lead(alone, 1))
    best = best if lead(best, 1) > _CLEARLY else 1
    return shares[best], best > 0 and lead(best, 0) > _CLEARLY


def _loosest(goal: Goal) -> Goal:
    """With the limits by segment as one over all queries, since each segment chooses for itself."""
    loosest: dict[tuple[str, str], Limit] = {}
    for limit in goal.limits:
        known = loosest.setdefault((limit.kind, limit.label), limit)
        choose = max if limit.kind in ("max_drop", "at_most") else min
        amount = choose(known.amount, limit.amount)
        loosest[limit.kind, limit.label] = Limit(limit.kind, limit.label, amount)
    return replace(goal, limits=tuple(loosest.values()))


def _search(mixer: Mixer, goal: Goal, roles: dict[str, object], rng: np.random.Generator) -> None:
    """Close in on the best mix within the limits. Every look counts in the test."""
    n_parts = mixer.n_parts
    for mix in Lattice.within(n_parts, min(4 * n_parts**2, _MOST_FIRST_MIXES)).points:
        mixer.add(mix)
    checks = checks_of(goal, mixer.evaluation(**roles))

    def losses(rankings: Sequence[int], level: float | None) -> np.ndarray:
        """Minus the primary measure: by itself, and with the penalty for each check."""
        evaluation = mixer.evaluation(**roles)
        picks = evaluation.everywhere(rankings)
        sample = evaluation.sample
        spans = [sample.axes[check.limit.axis(sample.labels)].span for check in checks]
        spares = [check.slack(evaluation, picks).spare(level) for check in checks]
        misses = [_SPARE - spare / span for spare, span in zip(spares, spans, strict=True)]
        span = sample.axes[sample.labels.index(goal.primary)].span
        merit = primary_levels(evaluation, goal, picks).mean / span
        return np.transpose(_PENALTY * np.array([np.zeros(len(picks)), *misses]) - merit)

    def best() -> tuple[np.ndarray, float | None]:
        evaluation = mixer.evaluation(**roles)
        level = limit_level(goal)
        if level is not None and checks:
            picks = evaluation.everywhere(evaluation.candidates)
            level = bounds.step_down([check.slack(evaluation, picks) for check in checks], level)
        return mixer.mixes[losses(evaluation.candidates, level).max(axis=1).argmin()], level

    for scatter in _SCATTERS if n_parts > 1 else ():
        centre, level = best()
        centre = np.maximum(centre, _REVIVED * scatter)
        steps = scatter * rng.standard_normal((_MIXES_A_PART * n_parts, n_parts))
        found = losses([mixer.add(centre * np.exp(step)) for step in steps], level)
        # The best mix is in a corner of the limits, which scattering seldom hits. Planes through
        # the losses point there, and each look corrects their height.
        if np.isfinite(found).all():
            heights, slopes = _planes(steps, found)
            box = np.full(n_parts, scatter)
            for _ in range(_CORRECTIONS):
                step = minimise_largest(slopes, heights, -box, box)
                heights = losses([mixer.add(centre * np.exp(step))], level)[0] - slopes @ step

    centre = np.maximum(best()[0], _REVIVED * _SCATTERS[-1])
    first, last = np.eye(n_parts)[[0, -1]]
    for part in (first, last) if n_parts > 1 else ():
        for stretch in _STRETCHES:
            mixer.add(centre * stretch**part)


def _planes(steps: np.ndarray, losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each loss's height and slopes, which sum to 0 since scaling all weights changes nothing."""
    terms = np.linalg.lstsq(np.column_stack([np.ones(len(steps)), steps]), losses)[0]
    return terms[0], (terms[1:] - terms[1:].mean(axis=0)).T
