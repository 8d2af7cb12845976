"""The options that state a goal: the label to make best, and limits on the labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from skmlltr._certify.goal import EACH_OTHER, KINDS
from skmlltr._support.wording import flag_of
from skmlltr.cli._options import Repeated, names, option, panel, share

_LIMIT = re.compile(r"(?P<label>.+?)=(?P<amount>[^=@]+)(@(?P<segment>.+))?", re.DOTALL)

further_limit = panel("Further limits")
Primary = Annotated[str | None, option("The label to make as good as possible.", metavar="LABEL")]


def _limit(help: str) -> object:
    return further_limit(help, metavar="LABEL=X")


@dataclass(kw_only=True)
class GoalOptions:
    primary: Primary = None
    max_drop: Annotated[
        Repeated,
        option(
            "How much worse than production a label may get: relevance=2%. By --segment: "
            "relevance=0.5%@DE, relevance=2%@each.",
            metavar="LABEL=X",
        ),
    ] = None
    min_gain: Annotated[Repeated, _limit("How much better than production it must get.")] = None
    at_least: Annotated[Repeated, _limit("A floor, in the units of the label's measure.")] = None
    at_most: Annotated[Repeated, _limit("A cap, on a label of which less is better.")] = None
    min_ndcg: Annotated[Repeated, _limit("A floor on the label's NDCG.")] = None
    confidence: Annotated[
        str | None,
        further_limit("How sure the verdict must be, or 'none'.", metavar="P", show_default="0.9"),
    ] = None

    @property
    def limits(self) -> dict[str, dict[str, Any]]:
        """For each kind of limit that was given, each label's amount or amounts by segment."""
        found = {kind: _amounts(getattr(self, kind), flag_of(kind)) for kind in KINDS}
        return {kind: amounts for kind, amounts in found.items() if amounts}

    @property
    def labels(self) -> list[str]:
        """The limited labels, and then the primary one."""
        limited = [label for amounts in self.limits.values() for label in amounts]
        return list(dict.fromkeys(filter(None, [*limited, self.primary])))

    @property
    def by_segment(self) -> bool:
        amounts = (amount for own in self.limits.values() for amount in own.values())
        return any(isinstance(amount, dict) for amount in amounts)

    def given(self) -> dict[str, Any]:
        """Those that were given, as arguments of a guardrail, `select` or `check`."""
        given: dict[str, Any] = self.limits
        if self.primary is not None:
            given["primary"] = self.primary
        if self.confidence is not None:
            given["confidence"] = share(self.confidence)
            if given["confidence"] is None and self.confidence.lower() not in ("none", "null"):
                raise ValueError(
                    f"--confidence must be a number, such as 0.95, or 'none'; got "
                    f"{self.confidence!r}."
                )
        return given


def _amounts(texts: Sequence[str] | None, flag: str) -> dict[str, Any]:
    by_label: dict[str, dict[str | None, float]] = {}
    for item in names(texts):
        parts = _LIMIT.fullmatch(item)
        amount = share(parts["amount"].strip()) if parts else None
        if parts is None or amount is None:
            raise ValueError(
                f"{flag} takes LABEL=NUMBER or LABEL=NUMBER@SEGMENT, as in relevance=0.5% or "
                f"relevance=2%@each; got {item!r}."
            )
        label = parts["label"].strip()
        segment = parts["segment"] and parts["segment"].strip()
        segment = EACH_OTHER if segment == "each" else segment
        amounts = by_label.setdefault(label, {})
        if segment in amounts:
            raise ValueError(f"{flag} names {label!r} twice.")
        amounts[segment] = amount
        if None in amounts and len(amounts) > 1:
            raise ValueError(
                f"{flag} limits {label!r} both over all queries and by segment. For the segments "
                f"that you do not name, add @each, as in {label}=2%@each."
            )
    return {label: amounts.get(None, amounts) for label, amounts in by_label.items()}
