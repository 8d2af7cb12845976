"""The verdict on a model, and the figures behind it."""

import json
from dataclasses import asdict, dataclass, field
from html import escape
from typing import Any, Literal

from skmlltr._certify import words
from skmlltr._certify.goal import Goal
from skmlltr._data.categories import Category


@dataclass(frozen=True, kw_only=True)
class LimitRecord:
    """One limit against one reference, in one segment."""

    label: str
    kind: str  # the argument that set it, such as "max_drop"
    amount: float  # as it was given there
    segment: Category | None  # None for all queries together
    measure: str
    bound: str  # "at least" or "at most"
    asked: float
    reached: float
    interval: tuple[float, float]  # each end is a one-sided bound
    status: Literal["holds", "broken", "unclear"]
    reference: float | None  # the reference's measure
    reference_name: str | None
    n_queries: int
    advice: str = ""  # what would settle a limit that does not hold

    @property
    def met(self) -> bool:
        return self.status == "holds"


@dataclass(frozen=True, kw_only=True)
class Gain:
    """By how much the primary label is better. If the label is minimised, less is better."""

    label: str
    measure: str
    change: float  # as a share of `reference`: 0.05 is 5% better
    interval: tuple[float, float]
    amount: float  # in the units of the measure
    amount_interval: tuple[float, float]
    confidence: float  # of the two-sided intervals
    reached: float
    reference: float
    reference_name: str | None  # None for the model of the limited labels alone


@dataclass(frozen=True, kw_only=True, repr=False)
class Certificate:
    """Whether to ship a model, judged on held-out queries. `print` gives it in plain words.

    Attributes
    ----------
    verdict : {"ship", "keep", "unclear"}
        "ship": every limit holds and the primary label gains, all at once at the goal's
        confidence. "keep": a limit is not certified, or the estimated gain is not above 0.
        "unclear": the limits hold, but the gain cannot be told from noise.
    goal : Goal
        Its `primary` label, `limits` and `confidence`.
    gain : Gain or None
        The primary label's `change` as a share and its `interval`, and the same in the label's
        units as `amount` and `amount_interval`. None if there was nothing to compare with.
    limits : tuple of LimitRecord
        One for each limit, reference and segment: what was `asked` and `reached`, an `interval`,
        and a `status` of "holds", "broken" or "unclear".
    n_queries, n_users : int
        What was judged. `n_users` is None without `user`.
    ab_test_size : int or None
        The users, or else queries, on each side of an A/B test that would see the gain with 80%
        power.
    changes : dict
        By how much each limited label is better than the first reference, as a share.
    changes_since_first : dict or None
        If that reference was itself certified: the same since the first model of that line.
    pooled_segments : tuple
        The segments that were too small to certify alone, and were judged together as the rest.
    notes : tuple of str
        Anything else that the reader should know.
    """

    verdict: Literal["ship", "keep", "unclear"]
    goal: Goal
    gain: Gain | None = None
    limits: tuple[LimitRecord, ...] = ()
    n_queries: int = 0
    n_users: int | None = None
    ab_test_size: int | None = None
    changes: dict[str, float] = field(default_factory=dict)
    changes_since_first: dict[str, float] | None = None
    pooled_segments: tuple[Category, ...] = ()
    is_production: bool = False  # whether the model is the first reference itself
    notes: tuple[str, ...] = ()

    @property
    def feasible(self) -> bool:
        is_judged = bool(self.limits) or not self.goal.limits
        return is_judged and all(limit.met for limit in self.limits)

    @property
    def constraints(self) -> dict[str, dict[str, Any]]:
        """Each limited label's tightest limit, as `constraints_` has it."""
        keys = ("measure", "bound", "asked", "reached", "met", "interval", "reference", "n_queries")
        tightest = {}
        for label in self.goal.limited:
            limit = min((x for x in self.limits if x.label == label), key=_room, default=None)
            if limit is not None:
                tightest[label] = {key: getattr(limit, key) for key in keys}
        return tightest

    @property
    def reasons(self) -> list[str]:
        """The verdict and its reasons, a sentence or two each."""
        return words.reasons(self)

    def withdrawn(self, parameter: str) -> "Certificate":
        """What is left once this parameter has changed the model's pages: the goal, to check."""
        note = (
            f"{parameter} was changed, so the model serves other pages than those that were "
            "judged. Fit it again, or judge it with skmlltr.check."
        )
        return Certificate(verdict="keep", goal=self.goal, n_users=self.n_users, notes=(note,))

    def to_dict(self) -> dict[str, Any]:
        """In plain JSON types. A figure that is unknown or infinite is None."""
        content = asdict(self) | {"reasons": self.reasons}
        return dict(json.loads(json.dumps(content), parse_constant=lambda _: None))

    def __str__(self) -> str:
        rows = words.table(self)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*self.reasons, "", *lines]).rstrip()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        paragraphs = "".join(f"<p>{escape(reason)}</p>" for reason in self.reasons)
        rows = ""
        for number, row in enumerate(words.table(self)):
            tag = "td" if number else "th"
            rows += "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
        # The class keeps a notebook from reading a label between two $ signs as a formula.
        return f'<div class="tex2jax_ignore">{paragraphs}<table>{rows}</table></div>'


def _room(limit: LimitRecord) -> tuple[bool, float]:
    low, high = limit.interval
    room = low - limit.asked if limit.bound == "at least" else limit.asked - high
    return limit.met, room / (abs(limit.asked) or 1)
