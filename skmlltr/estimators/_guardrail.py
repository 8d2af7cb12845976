"""The best measure on one label, under limits on the others' held-out measures."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self, cast

import numpy as np
from lightgbm import Booster
from sklearn.base import clone

from skmlltr._candidates.family import Mixes
from skmlltr._candidates.flattery import opposed_axes
from skmlltr._candidates.history import described
from skmlltr._candidates.mixing import Mixer
from skmlltr._candidates.parts import Base, Parts, base_of, grow_parts
from skmlltr._candidates.proposals import proposed
from skmlltr._candidates.value_model import with_fine_prices
from skmlltr._certify.certificate import Certificate
from skmlltr._certify.certify import Choice, certify
from skmlltr._certify.checks import checks_of
from skmlltr._certify.evaluation import Evaluation, Evaluator
from skmlltr._certify.goal import KINDS, Goal
from skmlltr._certify.records import after
from skmlltr._data.features import Schema
from skmlltr._data.per_label import Label, PerLabel
from skmlltr._goals.criterion import Criterion
from skmlltr._lightgbm.forest import Tree
from skmlltr._support.wording import phrase, spelled
from skmlltr._training.job import Job
from skmlltr._training.rules import only_label
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._certified import announce, certified
from skmlltr.estimators._docs import documented
from skmlltr.estimators._settings import has_limits
from skmlltr.estimators._state import Fitted

USUAL_MAX_TREES = 200


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class GuardrailRanker(BaseRanker):
    """Makes one label best under limits on the others, and says whether to ship the result.

    It models each label's expected value, and measures mixes of these models and production on
    held-out queries. It keeps the best mix that those queries certify. They are `X_val`, or else a
    `validation_fraction` of the queries, which are then not trained on.

    Parameters
    ----------
    primary : str or int, default=None
        The label to make best. Required with several labels, and so is a limit.
    {limits}
    max_trees : "auto" or int, default="auto"
        The most trees in the model. "auto" is 200, or the number of production's trees or
        `n_estimators` if that is larger.
    on_infeasible : {"warn", "raise"}, default="warn"
        If a limit is not met: warn and keep the nearest model, or raise a `ValueError`.
    {shared}

    Attributes
    ----------
    certificate_ : Certificate
        The verdict ("ship", "keep" or "unclear"), the gain and each limit. Any verdict but "ship"
        also gives a warning.
    feasible_ : bool
        Whether every limit is met.
    constraints_ : dict
        For each limited label's name, its tightest limit: the "measure", the "bound" ("at least"
        or "at most"), what was "asked" and "reached", an "interval" whose ends are one-sided
        bounds, whether it is "met", the "reference" and "n_queries".
    {fitted}
    """

    n_estimators: int | str = "auto"
    primary: Label | None = None
    max_drop: PerLabel | None = None
    min_gain: PerLabel | None = None
    min_ndcg: PerLabel | None = None
    at_least: PerLabel | None = None
    at_most: PerLabel | None = None
    confidence: float | None = 0.9
    max_trees: int | str = "auto"
    on_infeasible: str = "warn"
    # More than a fifth, since a smaller margin is worth more than the queries lost to training.
    validation_fraction: float = 0.3

    _takes_reference: ClassVar[bool] = True
    _certifies: ClassVar[bool] = True
    _most_auto_trees: ClassVar[int] = USUAL_MAX_TREES

    def _train(self, job: Job) -> Fitted:
        names = job.label_names
        goal = self._goal(names)
        validation = job.validation
        scoring = job.stopping.validation
        if not goal.limits and not (validation and len(validation.references)):
            return self._uncertified(job, goal)
        assert validation is not None
        assert scoring is not None
        labels = [*(label for label in goal.limited if label != goal.primary), goal.primary]
        positions = list(map(names.index, labels))
        job.objective.require_trainable(np.isin(names, labels))
        _check_before_training(job, goal)

        job = with_fine_prices(job, positions)
        base = base_of(job)
        max_trees = self._max_trees(job, base, len(labels))
        parts = grow_parts(job, base, positions, max_trees)
        mixer = Mixer(job, parts, base, base is not None and _doubts(base, job, goal))
        evaluation = proposed(mixer, goal, labels, job.rng)
        production: list[Tree] = []
        if base is not None and evaluation.base == 0 and 0 < len(base.trees) <= max_trees:
            evaluation = replace(evaluation, production=0)
            production = list(base.trees)
        mixes = mixer.finished(evaluation, production, origin_labels=labels[:-1])

        choice = certify(evaluation, goal)
        fitted, sources = _chosen(mixes, choice, validation.features.schema, job.earlier)
        announce(cast(Certificate, fitted["certificate_"]), self.on_infeasible)
        alphas = _alphas(parts, sources[sources > 0], positions, len(names))
        settings = job.chosen | {"max_trees": max_trees}
        is_routed = (choice.picks != choice.default).any()
        is_one_mix = not is_routed and choice.default != evaluation.production
        scores = parts.scores(mixes.weights[choice.default]) if is_one_mix else None
        fitted |= described(job, cast(Booster, fitted["booster_"]), alphas, settings, scores)
        return fitted | {"_scored": np.equal(names, goal.primary), "_earlier": job.earlier}

    def _reselect(self, goal: Goal) -> Self:
        """The model that `fit` would choose for another goal among the same candidates."""
        stated = dict.fromkeys(KINDS) | goal.arguments()
        goal.check_reachable(self._mixes.evaluation.sample.axes)
        choice = certify(self._mixes.evaluation_for(goal), goal)
        chosen = _chosen(self._mixes, choice, self._schema, self._earlier)[0]
        kept = {x: y for x, y in self._fitted().items() if x not in ("history_", "train_costs_")}
        kept["_scored"] = np.equal(self.label_names_, goal.primary)
        ranker: Self = clone(self).set_params(**stated, minimize=self._minimized())
        return ranker._adopt(kept | chosen)

    def _minimized(self) -> list[str]:
        sample = self._mixes.evaluation.sample
        return [axis.label for axis in sample.axes[: len(sample.labels)] if axis.sign < 0]

    def _goal(self, names: tuple[str, ...]) -> Goal:
        if len(names) > 1 and (self.primary is None or not has_limits(self)):
            example = phrase(
                python=f"primary={names[0]!r}, max_drop={{{names[1]!r}: 0.01}}",
                command=f"--primary {names[0]} --max-drop {names[1]}=1%",
            )
            raise ValueError(
                f"With several labels, a guardrail needs {spelled('primary')} and "
                f"{spelled('max_drop')} or another limit, as in {example}."
            )
        stated = {kind: getattr(self, kind) for kind in KINDS}
        return Goal.read(names, self.primary, self.confidence, **stated)

    def _uncertified(self, job: Job, goal: Goal) -> Fitted:
        """With no limit and no reference there is nothing to judge, so this is LambdaMART."""
        if goal.least_gain:
            raise ValueError(f"{spelled('min_gain')} needs a reference to measure the gain from.")
        if not isinstance(self.max_trees, str):
            n_initial = job.initial.num_trees() if job.initial else 0
            if n_initial >= self.max_trees:
                raise ValueError(
                    f"{spelled('init_model')} has {n_initial} trees, so {spelled('max_trees')} "
                    f"leaves no room. To compress it, give it as {spelled('reference_model')}."
                )
            job = replace(job, n_rounds=min(job.n_rounds, int(self.max_trees) - n_initial))
        alone = Criterion(1.0 * np.equal(job.label_names, goal.primary), job.stopping)
        certificate = Certificate(verdict="unclear", goal=goal)
        return self._trained(job, alone, only_label) | certified(certificate)

    def _max_trees(self, job: Job, base: Base | None, n_labels: int) -> int:
        if isinstance(self.max_trees, str):
            known = job.initial or job.production
            return max(USUAL_MAX_TREES, known.num_trees() if known else 0, job.n_rounds)
        fewest = n_labels + (base is not None)
        if self.max_trees < fewest:
            raise ValueError(
                f"{spelled('max_trees')} must be at least {fewest}: a tree for each label of the "
                f"goal, and one for any model to build on. It is {self.max_trees}."
            )
        return int(self.max_trees)


def _check_before_training(job: Job, goal: Goal) -> None:
    """Raise now what the judge would raise once the models are trained."""
    validation = job.validation
    scoring = job.stopping.validation
    assert validation is not None
    assert scoring is not None
    if len(job.data.references) and not len(validation.references):
        raise ValueError(
            "With X_val, the goal is judged against reference_scores_val: pass the reference's "
            "scores for the validation rows too."
        )
    goal.check_reachable(scoring.axes)
    sample = Evaluator.of(validation, scoring).sample
    own_models = dict.fromkeys(sample.labels, 0)
    checks_of(goal, Evaluation(sample=sample, rankings=[], candidates=[], own_models=own_models))


def _doubts(base: Base, job: Job, goal: Goal) -> bool:
    """Whether a test could pass because the base has seen the held-out queries.

    One that is measured from the base itself can only on a label that the base may hurt.
    """
    assert job.validation is not None
    assert job.stopping.validation is not None
    from_others = job.initial is not None or len(job.validation.references) > 1
    if from_others or not all(limit.relative for limit in goal.limits):
        return True
    return bool(opposed_axes(job.validation, job.stopping.validation, base.held_out_scores).any())


def _chosen(
    mixes: Mixes, choice: Choice, schema: Schema, earlier: Certificate | None
) -> tuple[Fitted, np.ndarray]:
    """The fitted attributes that depend on the goal, and the block of each of the model's trees."""
    forest, sources = mixes.build(choice, schema)
    fitted = certified(after(choice.certificate, earlier))
    fitted |= {"booster_": forest.booster(), "n_iter_": int(np.count_nonzero(sources))}
    return fitted | {"_mixes": mixes}, sources


def _alphas(parts: Parts, sources: np.ndarray, labels: list[int], n_labels: int) -> np.ndarray:
    """Each new tree's label weights. Those that stand in for production serve every label."""
    alone = np.eye(n_labels)
    by_block = np.vstack([alone, alone[labels].mean(axis=0)])[list(parts.block_labels)]
    return np.asarray(by_block[sources])
