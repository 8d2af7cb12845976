"""Simulated evaluations, with all that makes a judge's work hard."""

from dataclasses import replace

import numpy as np

from skmlltr._certify.evaluation import Evaluation, Evaluator
from skmlltr._data.segments import Segments
from skmlltr._measures.scoring import Axis, Figures

AXES = [
    Axis("relevance", "ndcg@10"),
    Axis("returns", "mean@10", sign=-1),
    Axis("revenue", "value@10", 1, (0, np.inf), (0, 90), (0, 90)),
]
SEGMENTS = {"DE": 0.35, "FR": 0.3, "IT": 0.2, "LU": 0.06, "MT": 0.05, "CY": 0.04}


def evaluation(
    *, n_candidates=12, n_queries=600, n_references=1, segments=False, users=False, biased=False,
    gain=8.0, axes=AXES, seed=0, **roles,
):  # fmt: skip
    """Bolder candidates earn up to `gain` more, and lose up to 10% of relevance and 20% on returns.

    The first two are the same ranking, and the first is the first reference on half of the queries.
    """
    rng = np.random.default_rng(seed)
    usual = rng.uniform([0.6, 0.2, 0], [0.9, 0.4, 0], (n_queries, 3))
    usual[:, 2] = rng.gamma(2, 15, n_queries)
    usual[rng.random(n_queries) < 0.1, 0] = np.nan
    skewed = rng.gamma(0.4, 2.5, usual.shape)

    def figures(boldness, noise):
        change = boldness * skewed * [-0.075, 0.06, gain] + noise * [0.02, 0.01, 4]
        values = np.tile(usual + change, 2)
        if not biased:
            return Figures(values, np.empty((0, *values.shape)))
        return Figures(
            values, values * rng.normal(1, 0.002, (2, 1, 6)), values * rng.normal(1, 0.002, 6)
        )

    noises = rng.normal(size=(n_candidates + n_references, *usual.shape))
    noises[0, ::2] = 0
    noises[n_candidates : n_candidates + 1] = 0
    boldness = np.append(np.linspace(0, 1, n_candidates) ** 2, np.zeros(n_references))
    if n_candidates == 1:
        boldness[0] = 1
    rankings = [figures(*pair) for pair in zip(boldness, noises, strict=True)]
    if n_candidates > 2:
        rankings[1] = rankings[0]

    codes = rng.choice(len(SEGMENTS), n_queries, p=list(SEGMENTS.values()))
    evaluator = Evaluator(
        [*axes, *(Axis(axis.label, "ndcg@10") for axis in axes)],
        np.outer(rng.uniform(0.5, 1.5, n_queries), np.ones(6)),
        np.tile(usual * 0.2, 2),
        rng.integers(n_queries * (3 if users else 10**6), size=n_queries).astype(np.uint64),
        rng.integers(n_queries // 2, size=n_queries).astype(np.uint64) if users else None,
        Segments(list(SEGMENTS), codes) if segments else None,
    )
    totals = list(map(evaluator, rankings))
    if biased:
        totals = [replace(x, flattery=rng.normal(0, 0.1, x.flattery.shape)) for x in totals]
        totals[-n_references - 1].flattery[0, 1] = np.nan
    names = ["production", "last year"][:n_references]
    return Evaluation(
        sample=evaluator.sample,
        rankings=totals,
        candidates=list(range(n_candidates)),
        references={name: n_candidates + at for at, name in enumerate(names)},
        **roles,
    )
