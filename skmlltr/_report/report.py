"""The page for those who decide, from an evaluation and a goal."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

import numpy as np

from skmlltr._certify import bounds, checks, records
from skmlltr._certify.certificate import Certificate
from skmlltr._certify.certify import GAIN_SHARE
from skmlltr._certify.evaluation import Evaluation
from skmlltr._certify.goal import EACH_OTHER, KINDS, ROUNDING, Goal, Limit
from skmlltr._data.groups import BATCHES
from skmlltr._measures.scoring import Axis
from skmlltr._report.packing import packed, packed_figures
from skmlltr._report.segments import MIN_QUERIES, Breakdown
from skmlltr._support.names import counted

_EXAMPLE_DROP = 0.02
_CONSTANTS = {
    "BATCHES": BATCHES,
    "CLEAR_FAILURE": bounds.CLEAR_FAILURE,
    "GAIN_SHARE": GAIN_SHARE,
    "HIGHEST_SIMULATED": bounds.HIGHEST_SIMULATED,
    "HOPELESS": bounds.HOPELESS,
    "KINDS": KINDS,
    "MIN_GROUPS": bounds.MIN_GROUPS,
    "MIN_QUERIES": MIN_QUERIES,
    "MIN_SEGMENT": checks.MIN_SEGMENT,
    "MIN_REST": checks.MIN_REST,
    "ROUNDING": ROUNDING,
    "TYPICAL_CHANGE": checks.TYPICAL_CHANGE,
    "USUAL_INTERVAL": records.USUAL_INTERVAL,
    "WINDOWS": bounds.WINDOWS,
}


@dataclass(frozen=True, kw_only=True)
class Model:
    """A candidate that the reader knows by name."""

    name: str
    file: str | None = None
    warning: str = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Report:
    source: str  # the data or the model, for the title
    evaluation: Evaluation
    goal: Goal  # at opening
    is_example: bool = False  # whether the user gave no limit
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
        import jinja2

        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, ""),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        template = environment.get_template("report.html")
        data = self._data() if len(self.evaluation.candidates) else None
        return template.render(report=self, constants=_CONSTANTS, data=data, counted=counted)

    def _data(self) -> dict[str, object]:
        """All that the script knows. It names labels and segments by their positions."""
        evaluation = self.evaluation
        sample = evaluation.sample
        labels = sample.labels
        goal = self.goal
        axes = sorted({*range(len(labels)), *(limit.axis(labels) for limit in goal.limits)})
        earlier = self.earlier and (self.earlier.changes_since_first or self.earlier.changes)
        return {
            "labels": labels,
            "axes": [_axis(sample.axes[at], at >= len(labels)) for at in axes],
            "segments": list(map(str, sample.segments)),
            "segmentSizes": sample.segment_sizes.tolist(),
            "segmentColumn": self.segment_column,
            "nQueries": sample.n_queries,
            "nUsers": sample.n_users,
            "candidates": list(map(int, evaluation.candidates)),
            "references": list(evaluation.references.items()),
            "ownModels": [evaluation.own_models.get(label) for label in labels],
            "origin": evaluation.origin,
            "base": evaluation.base,
            "production": evaluation.production,
            "ladder": evaluation.ladder,
            "routable": list(evaluation.routable),
            "figures": packed_figures(evaluation, axes) | {"normals": packed(bounds.NORMALS)},
            "opening": _opening(goal, evaluation),
            "isExample": self.is_example,
            "earlier": [(earlier or {}).get(label) for label in labels],
            "models": list(map(asdict, self.models)),
            "breakdowns": [
                _breakdown(breakdown)
                for breakdown in self.breakdowns
                if evaluation.references and breakdown.column != self.segment_column
            ],
            "select": list(self.select),
            "inNotebook": self.in_notebook,
            "fixedPrimary": self.fixed_primary,
            "fixedLabels": self.fixed_labels,
            "engines": dict(self.engines),
        }


def example_goal(measures: Mapping[str, str], primary: str | None = None) -> Goal:
    """By default the last amount is primary, or else the last label. One other has a limit."""
    amounts = [label for label, measure in measures.items() if measure.startswith("value")]
    if primary is None or primary not in measures:
        primary = [*measures, *amounts][-1]
    limits = [Limit("max_drop", label, _EXAMPLE_DROP) for label in measures if label != primary]
    return Goal(primary, tuple(limits[:1]))


def example_for(evaluation: Evaluation, primary: str | None = None) -> Goal:
    """Without its limit, if there is nothing to measure a drop from."""
    sample = evaluation.sample
    goal = example_goal({x.label: x.measure for x in sample.axes[: len(sample.labels)]}, primary)
    is_measurable = evaluation.references or set(goal.limited) <= set(evaluation.own_models)
    return goal if is_measurable else Goal(goal.primary)


def _axis(axis: Axis, is_ndcg: bool) -> dict[str, object]:
    def allows(kind: str, amount: float) -> bool:
        try:
            Goal(axis.label, (Limit(kind, axis.label, amount),)).check_units([axis, axis])
        except ValueError:
            return False
        return True

    kinds = ["min_ndcg"] if is_ndcg else [x for x in KINDS if x != "min_ndcg" and allows(x, 0)]
    is_score = not any(allows(kind, 2) for kind in ("at_least", "at_most"))
    return asdict(axis) | {"span": axis.span, "kinds": kinds, "isScore": is_score}


def _opening(goal: Goal, evaluation: Evaluation) -> dict[str, object]:
    """The goal as the page's controls hold it."""
    sample = evaluation.sample

    def place(limit: Limit) -> str:
        if limit.segment is None:
            return "all"
        return "each" if limit.segment == EACH_OTHER else str(checks.segment_of(limit, sample))

    bar = [Limit("min_gain", goal.primary, goal.least_gain)] if goal.least_gain else []
    limits = [
        {
            "label": str(sample.labels.index(limit.label)),
            "kind": limit.kind,
            "amount": f"{limit.amount * (100 if limit.relative else 1):.15g}",
            "place": place(limit),
        }
        for limit in (*goal.limits, *bar)
    ]
    primary = str(sample.labels.index(goal.primary))
    return {"primary": primary, "confidence": str(goal.confidence).lower(), "limits": limits}


def _breakdown(breakdown: Breakdown) -> dict[str, object]:
    """Against the first reference, from which the gain is measured."""
    levels = packed(breakdown.levels[0])
    changes = packed(np.asarray(breakdown.changes)[:, 0])
    return vars(breakdown) | {"levels": levels, "changes": changes}
