"""How often a verdict of "ship" is given on the simulated shop, and how often it is wrong.

It is wrong if a limit is broken, or the primary label does not gain, on fresh queries. Each draw
has a new log of 2,000 queries, unless its case says otherwise. Position bias has its own program,
benchmarks/coverage_positions.py.
"""

import argparse
import functools
from dataclasses import dataclass, field

import lightgbm
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks._folds import Part
from skmlltr import FrontRanker, GuardrailRanker, InfeasibleError, LSRanker, ParetoSweep
from skmlltr._data.page_cap import PageCap
from skmlltr._data.queries import Queries
from skmlltr._support.errors import collected_warnings
from skmlltr.datasets import make_shop_search
from skmlltr.metrics import ranking_score

TWO_PERCENT = {"max_drop": {"relevance": 0.02}}
N_FRESH = 2500


@dataclass(frozen=True)
class Case:
    limits: dict = field(default_factory=lambda: TWO_PERCENT)
    traffic: str = "independent"  # or "users" who return, or "repeats" of head queries
    n_segments: int = 0
    production_saw_log: bool = False
    front_saw_log: bool = False
    page_cap: dict | None = None
    primary: str = "revenue"
    n_estimators: int | str = 20  # of a guardrail. A number only sets the size
    entry_points: tuple = ("guardrail",)


EVERY = ("guardrail", "front", "sweep")
CASES = {
    "independent": Case(n_estimators="auto", entry_points=EVERY),
    "users": Case(traffic="users", n_estimators="auto", entry_points=EVERY),
    "coin": Case(primary="coin"),
    "repeats": Case({"max_drop": {"relevance": 0.03}}, traffic="repeats"),
    "flattered": Case({"at_least": {"relevance": 0.875}}, production_saw_log=True),
    "fitted": Case({"at_least": {"relevance": 0.875}}, front_saw_log=True, entry_points=("front",)),
    "rare": Case({"max_drop": {"rare": 0.05}}),
    "units": Case({"at_most": {"days": 2.2}}),
    "3-segments": Case({"max_drop": {"relevance": {0: 0.01, "*": 0.04}}}, n_segments=3),
    "40-segments": Case({"max_drop": {"relevance": {"*": 0.03}}}, n_segments=40),
    "cap": Case(page_cap={"seller": 2}),
}


def simulated(case, n_queries, seed, fresh=False):
    """A log with the labels and columns that the case needs, and each row's user."""
    rng = np.random.default_rng(seed)
    X, y, qid = make_shop_search(n_queries, random_state=rng)
    user = None
    if case.traffic == "repeats" and not fresh:  # by Zipf's law, under new ids
        chances = 1 / np.arange(20, 20 + n_queries)
        drawn = rng.choice(n_queries, n_queries, p=chances / chances.sum())
        starts = np.searchsorted(qid, np.arange(n_queries + 1))
        rows = np.concatenate([np.arange(starts[query], starts[query + 1]) for query in drawn])
        X, y = (table.iloc[rows].reset_index(drop=True) for table in (X, y))
        qid = np.repeat(np.arange(n_queries), np.diff(starts)[drawn])
    if case.traffic == "users":  # each has about ten queries, and a taste for dear or cheap items
        user = (
            np.arange(n_queries)[qid]
            if fresh
            else rng.integers(n_queries // 10, size=n_queries)[qid]
        )
        taste = rng.standard_normal(n_queries)[user] * np.log(X["price_ratio"])
        y["relevance"] = np.clip(np.round(y["relevance"] + 0.5 * taste), 0, 4)
    y["coin"] = 1.0 * (rng.random(len(y)) < 0.1)
    y["days"] = np.clip(np.round(X["distance_km"] / 100 + rng.normal(0, 0.5, len(y))), 1, 14)
    # The log has it in about 12 of 600 held-out queries. Fresh queries have its expected value.
    chance = 0.0004 * y["relevance"] ** 2
    y["rare"] = 7.3 * (chance if fresh else rng.random(len(y)) < chance)
    if case.n_segments:  # of 40, the first has 70% of the queries and the next two 10% each
        many = [0.7, 0.1, 0.1, *[0.1 / 37] * 37]
        countries = rng.choice(case.n_segments, n_queries, p=many if case.n_segments > 3 else None)
        X["country"] = pd.Categorical(countries[qid], range(case.n_segments))
    if case.page_cap:  # sellers specialise in a range of prices
        X["seller"] = np.round(2 * np.log(X["price_ratio"]))
    limited = [label for by_label in case.limits.values() for label in by_label]
    return Part(X, y[[*limited, case.primary]], qid), user


def features(log):
    return log.X.drop(columns=["country", "seller"], errors="ignore")


def production_of(log, **settings):
    model = lightgbm.LGBMRanker(verbose=-1, n_jobs=1, **settings)
    return model.fit(features(log), log.y["relevance"].astype(int), group=np.bincount(log.qid))


@functools.cache
def innocent_production(number):
    return production_of(simulated(Case(), 2000, [number, 0])[0], n_estimators=60, num_leaves=8)


@functools.cache
def front_of(name, number):
    log, user = simulated(CASES[name], 2000, [number, 1])
    return log.fit(FrontRanker(n_jobs=1, random_state=number), user=user), log


def chosen(name, entry_point, draw):
    """The model of one draw, and production."""
    case = CASES[name]
    log, user = simulated(case, 1000 if case.production_saw_log else 2000, [draw, 2])
    production = production_of(log) if case.production_saw_log else innocent_production(draw // 25)
    goal = {"primary": case.primary, **case.limits}
    given = {"reference_model": production, "user": user}
    if entry_point == "guardrail":
        size = {"n_estimators": case.n_estimators, "n_jobs": 1, "random_state": draw}
        ranker = GuardrailRanker(**goal, **size, page_cap=case.page_cap)
        return log.fit(ranker, **given, segment="country" if case.n_segments else None), production
    if entry_point == "sweep":  # it takes a minute
        sweep = ParetoSweep(LSRanker(n_jobs=1), n_jobs=1, random_state=draw)
        return log.fit(sweep, **given).select(**goal), production
    front, fitted = front_of(name, draw // 25)
    if case.front_saw_log:  # a third of the log
        again = fitted.qid < 1000
        pairs = zip(log, fitted, strict=True)
        X, y = (pd.concat([new, old[again]]) for new, old in list(pairs)[:2])
        log = Part(X, y, np.append(log.qid, fitted.qid[again] + 2000))
    return front.select(log.X, log.y, qid=log.qid, **goal, **given), production


def outcome(name, entry_point, draw):
    case = CASES[name]
    try:
        with collected_warnings():  # the verdict says the same
            model, production = chosen(name, entry_point, draw)
    except InfeasibleError:
        return {"ship": 0, "wrong": 0}
    certificate = model.certificate_
    if certificate.verdict != "ship":
        return {"ship": 0, "wrong": 0}
    fresh = simulated(case, N_FRESH, [draw, 3], fresh=True)[0]
    old = production.predict(features(fresh))
    if case.page_cap:
        old = PageCap.read(case.page_cap, fresh.X, 10).served(Queries(fresh.qid), old)[1]

    def measured(label, measure, scores):
        return ranking_score(fresh.y[label], scores, qid=fresh.qid, measure=measure)

    def served(X):
        return -model.rank(X, qid=fresh.qid) if case.page_cap else model.predict(X)

    new, broken = served(fresh.X), False
    for limit in certificate.limits:
        own = new
        if limit.segment is not None:  # the shop is the same everywhere, so all queries can tell
            segment = (
                certificate.pooled_segments[0] if limit.segment == "the rest" else limit.segment
            )
            own = served(fresh.X.assign(country=segment))
        asked = limit.amount
        if limit.kind == "max_drop":
            asked = (1 - limit.amount) * measured(limit.label, limit.measure, old)
        reached = measured(limit.label, limit.measure, own)
        broken |= reached > asked if limit.kind == "at_most" else reached < asked
    after, before = (measured(case.primary, certificate.gain.measure, x) for x in (new, old))
    gain = 0 if case.primary == "coin" else after / before - 1
    return {"ship": 1, "wrong": int(broken or gain <= 0), "gain %": 100 * gain}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--entry-points", nargs="+", choices=EVERY, default=EVERY)
    arguments = parser.parse_args()
    for name in arguments.cases or CASES:
        for entry_point in [x for x in CASES[name].entry_points if x in arguments.entry_points]:
            draws = (delayed(outcome)(name, entry_point, x) for x in range(arguments.draws))
            found = pd.DataFrame(Parallel(arguments.jobs, "multiprocessing")(draws))
            gain = found.get("gain %", pd.Series()).mean()
            print(
                f"{name}, {entry_point}: ship in {found['ship'].sum()} of {len(found)}, wrong in "
                f"{found['wrong'].sum()}; mean gain when shipped {gain:.1f}%",
                flush=True,
            )
