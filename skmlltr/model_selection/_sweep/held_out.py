"""What choosing among a sweep's models needs, without the data or the models."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from skmlltr._data.per_label import Label, PerLabel
from skmlltr._data.reducer import LOCAL
from skmlltr._goals.limits import Evidence, Limits
from skmlltr._goals.verdicts import USUAL_CONFIDENCE, Verdict
from skmlltr._measures.scoring import Axis
from skmlltr._report.segments import Breakdown
from skmlltr._support.errors import InfeasibleError
from skmlltr._support.wording import spelled
from skmlltr.model_selection._sweep.checkpoint import read_arrays, write_arrays


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Out-of-fold figures, NaN where a query does not count. The fields' names are the file's."""

    axes: Sequence[Axis]  # the labels' own measures, then their NDCGs
    indices: np.ndarray  # in cv_results_, of the models on offer
    baseline_of: np.ndarray  # a model's one label, or -1
    figures: np.ndarray  # models x queries x axes, with any further blocks as in `Evidence`
    weights: np.ndarray  # queries x axes
    references: np.ndarray  # any number x queries x axes
    breakdowns: Sequence[Breakdown] = ()

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.weights, list(self.references) or [self._baselines()], batched=True)

    def choose(
        self,
        primary: Label | None,
        *,
        confidence: float | None = USUAL_CONFIDENCE,
        **stated: PerLabel | None,
    ) -> tuple[int, Verdict]:
        """The index of the best candidate within the limits, and how it meets them."""
        limits = Limits.read(self.axes, primary, confidence=confidence, **stated)
        if not len(self.indices):
            raise InfeasibleError("The sweep has no refitted model to choose.")
        for label in limits.relative:
            if not len(self.references) and label not in self.baseline_of:
                raise ValueError(
                    f"{spelled('max_drop')} has nothing to measure from: the baseline of "
                    f"{self.axes[label].label!r} failed to fit. Use {spelled('at_least')}."
                )
        descriptions = [f"candidate {index}" for index in self.indices]
        evidence = self.evidence
        candidates = [limits.candidate(each, evidence) for each in self.figures]
        chosen, verdict = limits.choose(candidates, evidence, descriptions)
        return int(self.indices[chosen]), verdict

    def save(self, path: str | os.PathLike[str]) -> None:
        texts = {
            name: json.dumps(list(map(vars, getattr(self, name))), default=np.ndarray.tolist)
            for name in ("axes", "breakdowns")
        }
        write_arrays(path, vars(self) | texts)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        arrays = read_arrays(path)
        try:
            if "ndcg" in arrays:
                arrays = _from_format_1(arrays)
            axes = [Axis(**axis) for axis in json.loads(str(arrays.pop("axes")))]
            found = json.loads(str(arrays.pop("breakdowns", "[]")))
            return cls(axes, **arrays, breakdowns=[Breakdown(**one) for one in found])
        except (KeyError, TypeError) as error:
            raise ValueError(f"{path} does not hold a sweep's held-out figures.") from error

    def _baselines(self) -> np.ndarray:
        """Each label's figures under its own baseline: under a grid, the best of its baselines."""
        reference = np.full(self.figures.shape[1:], np.nan)
        for label in set(self.baseline_of.tolist()) - {-1}:
            own = self.figures[self.baseline_of == label, :, label].T
            means = self.axes[label].sign * LOCAL.mean(own, self.weights[:, [label]])
            best, columns = means.argmax(), slice(label, None, len(self.axes))
            reference[:, columns] = self.figures[self.baseline_of == label][best, :, columns]
        return reference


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
