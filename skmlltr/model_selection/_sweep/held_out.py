"""What choosing among a sweep's models needs, without the data or the models."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from skmlltr._candidates.family import Route
from skmlltr._certify.certificate import Certificate
from skmlltr._certify.certify import Choice, certify
from skmlltr._certify.evaluation import Evaluation, Evaluator
from skmlltr._certify.goal import Goal
from skmlltr._certify.records import after
from skmlltr._measures.scoring import Axis, Figures
from skmlltr._report.segments import Breakdown
from skmlltr._support.errors import InfeasibleError
from skmlltr._support.wording import spelled
from skmlltr.estimators._seam import announce, certify_in_place, decoded, encoded
from skmlltr.model_selection._sweep.checkpoint import read_arrays, write_arrays
from skmlltr.model_selection._sweep.pipelines import showing_certificate, taken_apart

_RECORDS = ("evaluation", "route", "segment_column", "earlier")


@dataclass(frozen=True, eq=False, kw_only=True)
class HeldOut:
    """The models on offer, as they did out of fold. The fields' names are the file's."""

    evaluation: Evaluation  # its first rankings are the models on offer, and the references follow
    indices: np.ndarray  # of those models, in cv_results_
    route: Route | None = None  # if each segment can have a model of its own
    segment_column: str | None = None
    earlier: Certificate | None = None  # that of the first reference
    breakdowns: Sequence[Breakdown] = ()

    @property
    def axes(self) -> Sequence[Axis]:
        """The labels' own measures, then their NDCGs."""
        return self.evaluation.sample.axes

    def choose(self, goal: Goal) -> Choice:
        """The choice, whatever its verdict. Its rankings are positions in `indices`."""
        if not len(self.indices):
            raise InfeasibleError("The sweep has no refitted model to choose.")
        measurable = self.evaluation.own_models
        for limit in goal.limits:
            if limit.relative and not self.evaluation.references and limit.label not in measurable:
                raise ValueError(
                    f"{spelled(limit.kind)} has nothing to measure from: the baseline of "
                    f"{limit.label!r} failed to fit. Use {spelled('at_least')}."
                )
        goal.check_reachable(self.axes)
        choice = certify(self.evaluation, goal)
        certificate = after(choice.certificate, self.earlier)
        if not certificate.feasible:
            nearest = f"The nearest is candidate {self.indices[choice.default]}."
            certificate = replace(certificate, notes=(nearest, *certificate.notes))
        return replace(choice, certificate=certificate)

    def model(self, choice: Choice, refitted: Callable[[int], BaseEstimator]) -> BaseEstimator:
        """A new model with the choice's certificate. `refitted` gives a model by its index."""
        estimator = deepcopy(refitted(int(self.indices[choice.default])))
        rankers = {
            ranking: taken_apart(refitted(int(self.indices[ranking])))[1]
            for ranking in set(choice.picks.tolist()) - {choice.default}
        }
        rankers[choice.default] = taken_apart(estimator)[1]
        certify_in_place(rankers, choice, self.route, self.segment_column)
        return showing_certificate(estimator)

    def select(self, goal: Goal, refitted: Callable[[int], BaseEstimator]) -> BaseEstimator:
        """The chosen model. A missed limit is an error, and any other doubt is a warning."""
        choice = self.choose(goal)
        announce(choice.certificate, "raise")
        return self.model(choice, refitted)

    def save(self, path: str | os.PathLike[str]) -> None:
        texts = {name: json.dumps(encoded(getattr(self, name))).encode() for name in _RECORDS}
        breakdowns = json.dumps(list(map(vars, self.breakdowns)), default=np.ndarray.tolist)
        write_arrays(path, vars(self) | texts | {"breakdowns": breakdowns})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        arrays = read_arrays(path)
        try:
            if "ndcg" in arrays:
                arrays = _from_format_1(arrays)
            found = json.loads(str(arrays.pop("breakdowns", "[]")))
            if "axes" in arrays:
                records = {"evaluation": _from_format_2(arrays)}
            else:
                records = {name: decoded(json.loads(arrays.pop(name))) for name in _RECORDS}
            breakdowns = [Breakdown(**one) for one in found]
            return cls(**records, indices=arrays["indices"], breakdowns=breakdowns)
        except (KeyError, TypeError) as error:
            raise ValueError(f"{path} does not hold a sweep's held-out figures.") from error


def evaluation_of(
    evaluator: Evaluator,
    models: Sequence[Figures],
    baselines: Sequence[int | None],
    references: Mapping[str, Figures],
) -> Evaluation:
    """`baselines` has the one label that each model was trained on, if it is a baseline."""
    sample = evaluator.sample
    rankings = [evaluator(figures) for figures in (*models, *references.values())]
    own_models = {}
    for label, name in enumerate(sample.labels):
        own = [at for at, trained_on in enumerate(baselines) if trained_on == label]
        merits = [sample.axes[label].sign * rankings[at].sums[:, label].sum() for at in own]
        if own:  # under a grid there are several, and a drop is measured from the best
            own_models[name] = own[np.argmax(merits)]
    return Evaluation(
        sample=sample,
        rankings=rankings,
        candidates=list(range(len(models))),
        references={name: len(models) + at for at, name in enumerate(references)},
        own_models=own_models,
    )


def _from_format_1(old: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Every measure was NDCG, and there was one weight a query and at most one reference."""
    axes = [{"label": label, "measure": "ndcg"} for label in old["label_names"].tolist()] * 2
    references = old["reference"][np.newaxis] if "reference" in old else old["ndcg"][:0]
    return {name: old[name] for name in ("indices", "baseline_of")} | {
        "axes": np.array(json.dumps(axes)),
        "figures": np.tile(old["ndcg"], 2),
        "weights": np.outer(old["weights"], np.ones(len(axes))),
        "references": np.tile(references, 2),
    }


def _from_format_2(old: dict[str, np.ndarray]) -> Evaluation:
    """It had a row a query. Beside the axes, a row held them again under each propensity error."""
    axes = [Axis(**axis) for axis in json.loads(str(old.pop("axes")))]

    def named(table: np.ndarray) -> Figures:
        blocks = table.reshape(len(table), -1, len(axes)).swapaxes(0, 1)
        return Figures(blocks[0], blocks[1:])

    models = list(map(named, old["figures"]))
    # Learnt propensities may have been too steep, and the figures to allow for that were not kept.
    learnt = np.any([np.abs(own.shifted - own.values) > 0 for own in models], axis=(0, 1, 2))
    axes = [replace(x, confounded=True) if learnt[at] else x for at, x in enumerate(axes)]
    references = {f"reference {at + 1}": named(own) for at, own in enumerate(old["references"])}
    # What a query's order can change was not kept. The rankings show at least a part of it.
    ranges = np.ptp([figures.values for figures in (*models, *references.values())], axis=0)
    distinct = pd.util.hash_array(np.arange(len(ranges)))
    evaluator = Evaluator(axes, old["weights"], ranges, distinct)
    return evaluation_of(evaluator, models, old["baseline_of"].tolist(), references)
