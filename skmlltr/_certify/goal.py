"""What the user asks for: a label to make best, and limits on the labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from skmlltr._data.categories import Category, plain
from skmlltr._data.per_label import Label, PerLabel, checked_number, label_position, per_label
from skmlltr._measures.scoring import Axis
from skmlltr._support.errors import InfeasibleError
from skmlltr._support.wording import phrase, spelled

USUAL_CONFIDENCE = 0.9
ROUNDING = 1e-9  # of a measure's span: far above the rounding of a sum, far below any noise
EACH_OTHER = "*"  # as a segment: each one that the limit does not name
KINDS = ("max_drop", "min_gain", "min_ndcg", "at_least", "at_most")


@dataclass(frozen=True)
class Limit:
    kind: str  # one of KINDS
    label: str
    amount: float
    segment: Category | None = None  # None for all queries together

    @property
    def relative(self) -> bool:
        """Whether the amount is a share of a reference's measure."""
        return self.kind in ("max_drop", "min_gain")

    def axis(self, labels: Sequence[str]) -> int:
        """Its position among the labels' own measures, followed by their NDCGs."""
        return labels.index(self.label) + len(labels) * (self.kind == "min_ndcg")

    def sign(self, axis: Axis) -> int:
        """1 for a floor, and -1 for a cap."""
        if self.relative:
            return axis.sign
        return -1 if self.kind == "at_most" else 1

    def __str__(self) -> str:
        share = f"{100 * self.amount:g}%"
        place = "each segment" if self.segment == EACH_OTHER else self.segment
        where = "" if place is None else f" in {place}"
        return {
            "max_drop": f"{self.label} at most {share} worse",
            "min_gain": f"{self.label} at least {share} better",
            "min_ndcg": f"NDCG of {self.label} at least {self.amount:g}",
            "at_least": f"{self.label} at least {self.amount:g}",
            "at_most": f"{self.label} at most {self.amount:g}",
        }[self.kind] + where


@dataclass(frozen=True)
class Goal:
    primary: str
    limits: tuple[Limit, ...] = ()
    confidence: float | None = USUAL_CONFIDENCE
    least_gain: float = 0.0  # the share that the primary label's gain must exceed

    @classmethod
    def read(
        cls,
        labels: Sequence[str],
        primary: Label | None,
        confidence: float | None = USUAL_CONFIDENCE,
        **stated: PerLabel | None,
    ) -> Self:
        """From the arguments of `select`. Those in `stated` are named as in `KINDS`."""
        if not (confidence is None or (isinstance(confidence, Real) and 0.5 <= confidence < 1)):
            raise ValueError(
                f"{spelled('confidence')} must be None, or at least 0.5 and below 1, got "
                f"{confidence!r}."
            )
        if primary is None and len(labels) > 1:
            raise ValueError(
                f"{spelled('primary')} must name the label to maximise, such as {labels[0]!r}."
            )
        name = labels[label_position(0 if primary is None else primary, labels, spelled("primary"))]
        limits = [limit for kind in KINDS for limit in read_limits(kind, stated.get(kind), labels)]
        limits.sort(key=lambda limit: labels.index(limit.label))
        _check_floors_below_caps(limits)
        bars = [x for x in limits if (x.kind, x.label, x.segment) == ("min_gain", name, None)]
        others = tuple(limit for limit in limits if limit not in bars)
        level = None if confidence is None else float(confidence)
        return cls(name, others, level, bars[0].amount if bars else 0.0)

    @property
    def limited(self) -> list[str]:
        """The labels that have a limit."""
        return list(dict.fromkeys(limit.label for limit in self.limits))

    def arguments(self) -> dict[str, Any]:
        """Those that `read` takes to give this goal."""
        stated: dict[str, Any] = {}
        bar = [Limit("min_gain", self.primary, self.least_gain)] if self.least_gain else []
        for limit in (*bar, *self.limits):
            by_label = stated.setdefault(limit.kind, {})
            if limit.segment is None:
                by_label[limit.label] = limit.amount
            else:
                by_label.setdefault(limit.label, {})[limit.segment] = limit.amount
        return {"primary": self.primary, **stated, "confidence": self.confidence}

    def check_units(self, axes: Sequence[Axis]) -> None:
        """Raise if a floor or a cap cannot be meant in the unit that its label is measured in."""
        labels = [axis.label for axis in axes[: len(axes) // 2]]
        for limit in self.limits:
            if not limit.relative:
                _check_unit(limit, axes[limit.axis(labels)])

    def check_reachable(self, axes: Sequence[Axis]) -> None:
        """Raise if even the ideal ranking misses a floor or a cap."""
        self.check_units(axes)
        labels = [axis.label for axis in axes[: len(axes) // 2]]
        for limit in self.limits:
            axis = axes[limit.axis(labels)]
            least, most = axis.reachable
            is_floor = limit.sign(axis) > 0
            beyond = limit.amount - most if is_floor else least - limit.amount
            if not limit.relative and limit.segment is None and beyond > ROUNDING * axis.span:
                raise InfeasibleError(
                    f"No ranking of these queries gives {axis.label!r} a {axis.title} of at "
                    f"{'least' if is_floor else 'most'} {limit.amount:g}. The reachable range is "
                    f"{least:.4g} to {most:.4g}."
                )


def read_limits(kind: str, setting: object, labels: Sequence[str]) -> list[Limit]:
    """One argument's: a number, or a dict of numbers by segment, for some labels."""
    amounts = per_label({} if setting is None else setting, labels, spelled(kind), None)
    limits = []
    for label, amount in zip(labels, amounts, strict=True):
        if isinstance(amount, Mapping | pd.Series):
            if not len(amount):
                raise ValueError(f"{spelled(kind)} names no segment for label {label!r}.")
            for segment, own in amount.items():
                limits.append(Limit(kind, label, _checked(kind, label, own), plain(segment)))
        elif amount is not None:
            limits.append(Limit(kind, label, _checked(kind, label, amount)))
    return limits


def _checked(kind: str, label: str, amount: object) -> float:
    number = checked_number(amount, label, kind, signed=kind in ("at_least", "at_most"))
    found = f"but is {amount} for label {label!r}."
    if kind == "max_drop" and number >= 1:
        raise ValueError(f"{spelled(kind)} is a share below 1 (0.01 is 1%), {found}")
    if kind == "min_ndcg" and number > 1:
        raise ValueError(f"{spelled(kind)} can be at most 1, {found}")
    return number


def _check_floors_below_caps(limits: Sequence[Limit]) -> None:
    caps = {(x.label, x.segment): x.amount for x in limits if x.kind == "at_most"}
    for floor in limits:
        cap = caps.get((floor.label, floor.segment), np.inf)
        if floor.kind == "at_least" and floor.amount > cap:
            raise ValueError(
                f"{spelled('at_least')} is above {spelled('at_most')} for {floor.label!r}."
            )


def _check_unit(limit: Limit, axis: Axis) -> None:
    name = spelled(limit.kind)
    label = limit.label
    as_mean = phrase(python=f"measure={{{label!r}: 'mean'}}", command=f"--measure {label}=mean")
    is_mean = axis.measure.startswith("mean")
    if limit.kind == "at_most" and not (axis.stated or is_mean):
        raise ValueError(
            f"{name} caps the mean of {label!r} over the top results, but these models were "
            f"trained to raise its {axis.title}. Fit them again with {label!r} in "
            f"{spelled('minimize')}."
        )
    if limit.kind == "at_least" and axis.binary and not (axis.stated or is_mean):
        raise ValueError(
            f"{name} is ambiguous for {label!r}, which may hold only 0 and 1. For its share of "
            f"the top results, set {as_mean}. For its NDCG, use {spelled('min_ndcg')}."
        )
    if axis.measure.startswith(("mean", "value")):
        return
    if limit.amount > 1 or (limit.amount < 0 and limit.kind == "at_most"):
        raise ValueError(
            f"{name} is {limit.amount:g} for {label!r}, but its {axis.title} lies between 0 and 1. "
            f"For a limit on the label's mean over the top results, set {as_mean}."
        )
