"""Measuring mixes of a guardrail's parts on the held-out queries."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skmlltr._candidates.distilling import distilled
from skmlltr._candidates.family import Mixes, Route
from skmlltr._candidates.flattery import FLATTERY_KEPT, opposed_axes, reference_figures
from skmlltr._candidates.parts import Base, Parts
from skmlltr._candidates.value_model import ValueModel
from skmlltr._certify.evaluation import Evaluation, Evaluator, Totals
from skmlltr._data.groups import BATCHES
from skmlltr._data.ranking_data import RankingData
from skmlltr._lightgbm.forest import Tree
from skmlltr._support.lattice import mixed
from skmlltr._training.job import Job

_STUDENT_TREES = 150
_LEAST_OF_INITIAL = 0.02  # `init_model` is part of every mix


class Mixer:
    """Holds the references and every mix that was looked at. A mix has a weight for each part."""

    def __init__(self, job: Job, parts: Parts, base: Base | None, doubts_base: bool) -> None:
        """With `doubts_base`, each mix is also measured as if the base had not seen its queries."""
        assert job.validation is not None
        assert job.stopping.validation is not None
        validation = job.validation
        self._parts = parts
        self._base = base
        self._scoring = job.stopping.validation
        self._evaluator = Evaluator.of(validation, self._scoring)
        self._route = Route.of(validation.segments, validation.features.schema)
        self._keeps_base = job.initial is not None
        self._innocent = None
        if base is not None and doubts_base:
            student = distilled(
                job, ValueModel(base.scores / parts.scale), _STUDENT_TREES, "production"
            )
            self._innocent = student.scores[len(base.scores) :]

        self.n_parts = len(parts.weights)
        self.mixes: list[np.ndarray] = []
        self._positions: dict[tuple[float, ...], int] = {}
        self._references = {name: at for at, name in enumerate(validation.reference_names)}
        self._base_reference = None
        if base is not None and self._references:
            differs = not np.array_equal(base.held_out_scores, validation.references[0])
            if job.initial is None or not validation.reducer.any(differs):
                self._base_reference = 0
        self._rankings = []
        for at, scores in enumerate(validation.references):
            if at == self._base_reference:
                totals = self._base_totals(validation, scores)
            else:
                totals = self._evaluator(reference_figures(validation, self._scoring, scores))
            self._rankings.append(totals)

    def measured(self, mix: np.ndarray) -> Totals:
        """Without making it a candidate."""
        totals = self._totals(mixed(mix @ self._parts.weights, self._parts.block_scores))
        return replace(totals, flattery=self._flattery(totals, mix))

    def add(self, mix: np.ndarray) -> int:
        """Make it a candidate, and return its position among the rankings."""
        mix = mix / mix.sum()
        if self._keeps_base:
            mix[0] = max(mix[0], _LEAST_OF_INITIAL)
        if tuple(mix) not in self._positions:
            self._positions[tuple(mix)] = len(self._rankings)
            self._rankings.append(self.measured(mix))
            self.mixes.append(mix)
        return self._positions[tuple(mix)]

    def evaluation(self, **roles: object) -> Evaluation:
        """`roles` are further fields of `Evaluation`."""
        return Evaluation(
            sample=self._evaluator.sample,
            rankings=list(self._rankings),
            candidates=list(range(len(self._references), len(self._rankings))),
            references=self._references,
            base=self._base_reference,
            routable=self._route.routable if self._route else [],
            **roles,  # type: ignore[arg-type]
        )

    def finished(
        self, evaluation: Evaluation, production: Sequence[Tree], origin_labels: Sequence[str]
    ) -> Mixes:
        parts = self._parts
        weights = np.array(self.mixes) @ parts.weights
        # A ranking has no scale, so the base's trees can stay as they are, in every segment.
        weights /= np.where(weights[:, :1] > 0, weights[:, :1], 1)
        return Mixes(
            evaluation=evaluation,
            empty=parts.empty,
            blocks=parts.blocks,
            weights=np.pad(weights, ((len(self._references), 0), (0, 0))),
            production=production,
            route=self._route,
            origin_labels=origin_labels,
        )

    def _totals(self, scores: np.ndarray) -> Totals:
        return self._evaluator(self._scoring.figures(scores))

    def _base_totals(self, validation: RankingData, scores: np.ndarray) -> Totals:
        """If the base seems hurt on a label that it does not oppose, that is noise."""
        totals = self._totals(scores)
        flattery = self._flattery(totals, np.eye(self.n_parts)[0])
        is_hurt = flattery * [axis.sign for axis in self._scoring.axes] < 0
        if is_hurt.any():
            flattery[is_hurt & ~opposed_axes(validation, self._scoring, scores)] = 0
        return replace(totals, flattery=flattery)

    def _flattery(self, own: Totals, mix: np.ndarray) -> np.ndarray:
        """By how much the mix's sums owe to the base having seen these queries. NaN if unknown."""
        parts = self._parts
        share = mix @ parts.base_shares
        if self._base is None or not share:
            return own.flattery
        if self._innocent is None:
            return np.full_like(own.flattery, np.nan)
        others = (mix @ parts.weights - share * parts.weights[0]) @ parts.block_scores
        bases = (self._innocent, self._base.held_out_scores / parts.scale)
        innocent, guilty = (self._totals(others + share * base) for base in bases)
        excess = own.sums - innocent.sums + FLATTERY_KEPT * (guilty.sums - innocent.sums)
        return np.asarray(excess[..., :BATCHES].sum(axis=-1))
