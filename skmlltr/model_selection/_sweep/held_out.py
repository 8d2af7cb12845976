"""What choosing among a sweep's models needs, without the data or the models."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from skmlltr._candidates.family import Route, assembled
from skmlltr._certify.certificate import Certificate
from skmlltr._certify.certify import Choice, certify
from skmlltr._certify.evaluation import Evaluation
from skmlltr._certify.goal import Goal
from skmlltr._certify.records import after
from skmlltr._lightgbm.forest import Forest, Tree
from skmlltr._measures.scoring import Axis
from skmlltr._report.segments import Breakdown
from skmlltr._support.errors import InfeasibleError
from skmlltr._support.wording import spelled
from skmlltr.estimators._certified import announce, certified
from skmlltr.estimators._storage import decoded, encoded
from skmlltr.model_selection._sweep.checkpoint import read_arrays, write_arrays
from skmlltr.model_selection._sweep.old_formats import CAVEAT, old_evaluation
from skmlltr.model_selection._sweep.pipelines import showing_certificate, taken_apart

_RECORDS = ("evaluation", "route", "segment_column", "earlier", "notes")


@dataclass(frozen=True, eq=False, kw_only=True)
class HeldOut:
    """The models on offer, as they did out of fold. The fields' names are the file's."""

    evaluation: Evaluation  # its first rankings are the models on offer, and the references follow
    indices: np.ndarray  # of those models, in cv_results_
    route: Route | None = None  # if each segment can have a model of its own
    segment_column: str | None = None
    earlier: Certificate | None = None  # that of the first reference
    breakdowns: Sequence[Breakdown] = ()
    notes: Sequence[str] = ()  # for every certificate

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
        notes = (*certificate.notes, *self.notes)
        if not certificate.feasible:
            notes = (f"The nearest is candidate {self.indices[choice.default]}.", *notes)
        return replace(choice, certificate=replace(certificate, notes=notes))

    def model(self, choice: Choice, refitted: Callable[[int], BaseEstimator]) -> BaseEstimator:
        """A new model with the choice's certificate. `refitted` gives a model by its index."""
        estimator = deepcopy(refitted(int(self.indices[choice.default])))
        ranker = taken_apart(estimator)[1]
        outdated = ["_mixes", "_earlier"]  # a guardrail's own choice is overruled
        fitted = certified(choice.certificate)
        if self.segment_column:
            fitted["_segment_column"] = self.segment_column

        def trees_of(ranking: int) -> Sequence[Tree]:
            return Forest.of(refitted(int(self.indices[ranking])).booster_).trees

        if (choice.picks != choice.default).any():
            trees = assembled(choice, trees_of, self.route, ranker._schema)
            booster = Forest.of(ranker.booster_).with_trees(trees).booster()
            fitted |= {"booster_": booster, "n_iter_": len(trees)}
            outdated += ["history_", "train_costs_"]
        kept = {name: value for name, value in ranker._fitted().items() if name not in outdated}
        ranker._adopt(kept | fitted)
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
    def load(cls, path: str | os.PathLike[str], record: Mapping[str, Any] | None = None) -> Self:
        """A file of format 1 or 2 needs the `record` in its folder's run.json."""
        arrays = read_arrays(path)
        try:
            if "evaluation" in arrays:
                records = {name: decoded(json.loads(bytes(arrays[name]))) for name in _RECORDS}
            else:
                records = {"evaluation": old_evaluation(arrays, record or {}), "notes": (CAVEAT,)}
            breakdowns = [Breakdown(**x) for x in json.loads(str(arrays.get("breakdowns", "[]")))]
            return cls(**records, indices=arrays["indices"], breakdowns=breakdowns)
        except (KeyError, TypeError) as error:
            raise ValueError(f"{path} does not hold a sweep's held-out figures.") from error
