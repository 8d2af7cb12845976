"""Judging a fitted model on further queries."""

import os
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from skmlltr._candidates.flattery import reference_figures
from skmlltr._certify.certificate import Certificate
from skmlltr._certify.certify import certify
from skmlltr._certify.evaluation import Evaluation, Evaluator
from skmlltr._certify.goal import KINDS, USUAL_CONFIDENCE, Goal
from skmlltr._certify.records import after
from skmlltr._data.features import Features
from skmlltr._data.fitted_queries import new_queries
from skmlltr._data.labels import are_unnamed, label_frame
from skmlltr._data.per_label import Label, OneOrPerLabel, PerLabel, one_or_per_label
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table
from skmlltr._kernels.jit import thread_count, threads
from skmlltr._lightgbm.parameters import Parameters
from skmlltr._measures.reading import Measures
from skmlltr._measures.scoring import Scoring
from skmlltr._support.names import listed
from skmlltr._support.wording import spelled
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._certified import earlier_certificate
from skmlltr.estimators._docs import documented
from skmlltr.estimators._guardrail import GuardrailRanker
from skmlltr.estimators._positions import check_leaks
from skmlltr.estimators._references import References, loaded
from skmlltr.estimators._settings import fitted_measures, held_out_measures, watched


@documented
def check(
    model: BaseRanker | str | os.PathLike[str],
    X: Table,
    y: Table,
    *,
    qid: Table = None,
    reference_scores: Table = None,
    reference_model: References = None,
    sample_weight: Table = None,
    position: Table = None,
    user: Table = None,
    segment: Table = None,
    primary: Label | None = None,
    max_drop: PerLabel | None = None,
    min_gain: PerLabel | None = None,
    min_ndcg: PerLabel | None = None,
    at_least: PerLabel | None = None,
    at_most: PerLabel | None = None,
    confidence: float | str | None = "stored",
    measure: OneOrPerLabel | None = None,
    page_cap: Mapping[str, int] | None = None,
) -> Certificate:
    """Judge a model's stored goal on other queries, such as next week's.

    Parameters
    ----------
    model : fitted ranker, or its file
    X, y, qid, reference_scores, reference_model, sample_weight, position, user, segment
        As in `fit`. y needs only the labels of the goal. A limit that is relative needs a
        reference. Queries that the model was fitted on are left out.
    primary, max_drop, min_gain, min_ndcg, at_least, at_most, confidence : optional
        As in `GuardrailRanker`. Any limit that is given replaces all the stored ones, so a model
        without a certificate can be checked too.
    measure, page_cap : optional
        In place of the model's own.

    Returns
    -------
    Certificate
        The `status` of each of its `limits` is "holds", "broken" or "unclear".
    """
    stated = {
        "primary": primary, "max_drop": max_drop, "min_gain": min_gain, "min_ndcg": min_ndcg,
        "at_least": at_least, "at_most": at_most, "confidence": confidence,
    }  # fmt: skip
    ranker = fitted_ranker(model)
    frame = label_frame(y)
    if are_unnamed(frame.columns) and frame.shape[1] == len(ranker.label_names_):
        frame = frame.set_axis(ranker.label_names_, axis=1)
    ranker, goal, stored_segment = checked_as(ranker, list(frame), stated, measure, page_cap)
    segment = stored_segment if segment is None else segment
    models = loaded(reference_model)
    data = ranker._held_out(
        X, frame[ranker.label_names_], qid, reference_scores=reference_scores, user=user,
        reference_model=models or None, sample_weight=sample_weight, position=position,
        segment=segment,
    )  # fmt: skip
    require_every_reference(ranker, stated, data)
    with threads(ranker.n_jobs):
        evaluation = _with_own_models(ranker, goal, data)
    return after(certify(evaluation, goal).certificate, earlier_certificate(models))


def checking(
    ranker: BaseRanker,
    goal: Goal,
    measure: OneOrPerLabel | None,
    page_cap: Mapping[str, int] | None,
    unknown: Iterable[str],
    **arguments: Table,
) -> tuple[RankingData, Callable[[RankingData], Evaluation]]:
    """The queries that `check` would judge, and the function that evaluates the model on them.

    `arguments` are the data, and `unknown` the labels that were not judged where they are missing.
    """
    judge = _with_labels(ranker, list(arguments["y"]), goal, measure, page_cap)
    judge.missing_labels = dict.fromkeys(unknown, "unknown")
    return judge._held_out(**arguments), partial(_with_own_models, judge, goal)


def fitted_ranker(model: BaseRanker | str | os.PathLike[str]) -> BaseRanker:
    ranker = loaded({"model": model})["model"]
    if not isinstance(ranker, BaseRanker) or not hasattr(ranker, "booster_"):
        raise TypeError(f"check takes a fitted skmlltr ranker or a model's file, got {model!r}.")
    return ranker


def checked_as(
    ranker: BaseRanker,
    labels: list[str],
    stated: dict[str, Table],
    measure: OneOrPerLabel | None,
    page_cap: Mapping[str, int] | None,
) -> tuple[BaseRanker, Goal, str | None]:
    """A copy that measures the goal's labels, the goal, and any segment column that it needs."""
    goal = goal_to_check(ranker, labels, stated)
    names = [name for name in labels if name in (goal.primary, *goal.limited)]
    by_segment = any(limit.segment is not None for limit in goal.limits)
    column = getattr(ranker, "_segment_column", None) if by_segment else None
    return _with_labels(ranker, names, goal, measure, page_cap), goal, column


def fair_queries(ranker: BaseRanker, data: RankingData, own: Measures) -> tuple[np.ndarray, int]:
    """The mask of the queries that a verdict may rest on, and how many the ranker was fitted on.

    Data that would flatter it in another way is refused. `own` has each label's measure.
    """
    certificate = getattr(ranker, "certificate_", None)
    had_users = getattr(ranker, "_had_users", False) or (certificate and certificate.n_users)
    if had_users and data.users is None:
        raise ValueError(
            f"The model was made with {spelled('user')}, so give that here too, or the intervals "
            "would be too narrow. If no user returns, give the query ids as the users."
        )
    found = new_queries(data, getattr(ranker, "_fitted_queries", np.empty(0, np.uint64)))
    tested = ranker.measures_ if certificate else ()  # when it was certified
    untested = {at: own[at] for at, name in enumerate(data.labels.names) if name not in tested}
    check_leaks(ranker, data, untested, certifies=True)
    return found


def evaluated(
    ranker: BaseRanker, data: RankingData, scores_of: Callable[[Features], Iterable[np.ndarray]]
) -> tuple[RankingData, Evaluation]:
    """The queries that are new to the ranker, and what some candidates reach on them.

    `scores_of` gives each candidate's scores on some features. The references follow them.
    """
    own = held_out_measures(ranker, data.labels)
    new, n_seen = fair_queries(ranker, data, own)
    if n_seen:
        data = data.side(new[data.queries.codes])
    scoring = Scoring(data, watched(own, ranker, data.labels.names))
    evaluator = Evaluator.of(data, scoring)
    rankings = [evaluator(scoring.figures(x)) for x in scores_of(data.features)]
    count = len(rankings)
    rankings += [evaluator(reference_figures(data, scoring, x)) for x in data.references]
    return data, Evaluation(
        sample=replace(evaluator.sample, n_seen=n_seen),
        rankings=rankings,
        candidates=list(range(count)),
        references={name: count + at for at, name in enumerate(data.reference_names)},
    )


def goal_to_check(ranker: BaseRanker, labels: list[str], stated: dict[str, Table]) -> Goal:
    """The stored goal, with whatever is `stated` in its place."""
    certificate = getattr(ranker, "certificate_", None)
    stored = certificate.goal.arguments() if certificate else {"confidence": USUAL_CONFIDENCE}
    if not certificate and hasattr(ranker, "max_drop"):  # a guardrail from before certificates
        stored = {x: getattr(ranker, x) for x in ("primary", "confidence", *KINDS)}
    given = {name: value for name, value in stated.items() if value is not None}
    given["confidence"] = stated["confidence"]
    if given["confidence"] == "stored":
        del given["confidence"]
    if given.keys() & KINDS:
        stored = {name: value for name, value in stored.items() if name not in KINDS}
    arguments = stored | given
    if not any(arguments.get(kind) is not None for kind in ("primary", *KINDS)):
        raise ValueError(
            f"The model has no stored goal. Give {spelled('primary')} and a limit such as "
            f"{spelled('max_drop')}."
        )
    goal = Goal.read(labels, **{"primary": labels[0], **arguments})
    return goal if "primary" in arguments else replace(goal, primary=[*goal.limited, *labels][0])


def require_every_reference(
    ranker: BaseRanker, stated: dict[str, Table], data: RankingData
) -> None:
    """The stored limits hold against each of the model's references, so none may be left out."""
    certificate = getattr(ranker, "certificate_", None)
    if certificate is None or any(stated.get(kind) is not None for kind in KINDS):
        return
    names = dict.fromkeys(x.reference_name for x in certificate.limits if x.reference_name)
    if 0 < len(data.references) < len(names):
        raise ValueError(
            f"The limits are measured from {listed(names)}. Give each in "
            f"{spelled('reference_model')} or {spelled('reference_scores')}. To check against "
            "fewer, state the limits again."
        )


def _with_labels(
    ranker: BaseRanker,
    names: list[str],
    goal: Goal,
    measure: OneOrPerLabel | None,
    page_cap: Mapping[str, int] | None,
) -> BaseRanker:
    """A copy of the ranker with these as its labels. Those that it knows keep their settings."""
    fitted = ranker.label_names_

    def kept(values: Iterable[object]) -> dict[str, object]:
        return {name: own for name, own in zip(fitted, values, strict=True) if name in names}

    measures = fitted_measures(ranker)
    texts = kept(str(own) if own.stated else None for own in measures)
    stated = {name for name, text in texts.items() if text}
    given = one_or_per_label(measure or {}, names, spelled("measure"), None)
    texts |= {name: text for name, text in zip(names, given, strict=True) if text}
    # A label whose measure was stated in the fit keeps its direction, even under a cap.
    capped = {x.label: True for x in goal.limits if x.kind == "at_most" and x.label not in stated}
    judge = copy(ranker).set_params(
        measure=texts,
        minimize=kept(own.minimize for own in measures) | capped,
        gain=kept(one_or_per_label(ranker.gain, fitted, "gain", None)),
        missing_labels=kept(
            one_or_per_label(ranker.missing_labels, fitted, "missing_labels", None)
        ),
        page_cap=page_cap or ranker.page_cap,
    )
    if getattr(ranker, "propensities_", None):
        judge.position_biased = []  # positions are welcome even if no label of the goal needs them
    if isinstance(judge, GuardrailRanker):
        judge.at_most = None
    for attribute in ("measures_", "propensities_"):
        by_label = getattr(ranker, attribute, {})
        setattr(judge, attribute, {name: own for name, own in by_label.items() if name in names})
    judge.label_names_ = names
    return judge


def _with_own_models(ranker: BaseRanker, goal: Goal, data: RankingData) -> Evaluation:
    """The model's evaluation. A guardrail that had no reference is judged as it was in `fit`."""
    mixes = getattr(ranker, "_mixes", None)
    own_models: dict[str, int] = {}
    boosters = [ranker.booster_]
    origin = None
    if mixes is not None and not mixes.evaluation.references and not len(data.references):
        for label, ranking in mixes.evaluation.own_models.items():
            own_models[label] = len(boosters)
            boosters.append(mixes.alone(ranking))
        if mixes.evaluation_for(goal).origin is not None:
            origin = len(boosters)
            boosters.append(mixes.alone(mixes.evaluation.origin))
    options: Parameters = {"raw_score": True, "num_threads": thread_count(ranker.n_jobs)}

    def scores_of(features: Features) -> list[np.ndarray]:
        return [np.asarray(booster.predict(features.matrix, **options)) for booster in boosters]

    evaluation = evaluated(ranker, data, scores_of)[1]
    return replace(evaluation, candidates=[0], own_models=own_models, origin=origin)
