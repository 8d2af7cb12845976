"""The page for those who decide, from an evaluation and a goal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape

from skmlltr._certify.certificate import Certificate
from skmlltr._certify.certify import certify
from skmlltr._certify.evaluation import Evaluation
from skmlltr._certify.goal import Goal, Limit
from skmlltr._report.segments import Breakdown

_EXAMPLE_DROP = 0.02


@dataclass(frozen=True, kw_only=True)
class Model:
    """A candidate that the reader knows by name."""

    name: str
    note: str = ""
    file: str | None = None
    warning: str = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Report:
    source: str  # the data or the model, for the title
    evaluation: Evaluation
    goal: Goal | None = None  # at opening. None gives an example
    models: Sequence[Model] = ()  # one for each candidate, or none
    select: Sequence[str] = ()  # the command that saves the choice, up to its goal
    in_notebook: bool = False
    fixed_primary: bool = False
    fixed_labels: bool = False  # whether other limited labels would mean other candidates
    earlier: Certificate | None = None  # that of the first reference
    segment_column: str | None = None
    breakdowns: Sequence[Breakdown] = ()
    warnings: Sequence[str] = ()
    details: Mapping[str, str] = field(default_factory=dict)  # for the closed section
    simulated: bool = False
    engines: Mapping[str, str] = field(default_factory=dict)  # and their files' suffixes

    def html(self) -> str:
        choice = certify(self.evaluation, self.goal or example_goal(self.evaluation))
        return f"<!doctype html><meta charset=utf-8><pre>{escape(str(choice.certificate))}</pre>"


def example_goal(evaluation: Evaluation, primary: str | None = None) -> Goal:
    """By default the last amount is primary, or else the last label. One other has a limit."""
    labels = evaluation.sample.labels
    axes = evaluation.sample.axes[: len(labels)]
    amounts = [axis.label for axis in axes if axis.measure.startswith("value")]
    primary = primary or (amounts or labels)[-1]
    comparable = labels if evaluation.references else evaluation.own_models
    others = [label for label in labels if label != primary and label in comparable]
    return Goal(primary, tuple(Limit("max_drop", label, _EXAMPLE_DROP) for label in others[:1]))
