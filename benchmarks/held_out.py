"""The default rankers beside one-label models that are blended by hand, on new queries.

front      FrontRanker's hypervolume over each blend's, at 21 weightings
sweep      the same for the command line's default sweep, at as many weightings as it has models
goals      a cap and a floor on KuaiRand, beside the best hand-weighted sum
time       the time of "auto" over that of 100 trees, on rows of MSLR shape
sweep-time the same for a whole sweep of the simulated shop

All runs on one thread, and times are CPU seconds. The real data is read from SKMLLTR_DATA.
"""

import argparse
import itertools

import numpy as np
import pandas as pd
from sklearn.base import clone

from benchmarks._data import mslr_shaped
from benchmarks._folds import Part, shop
from benchmarks.held_out_cases import N_FOLDS, only, rows, scoring, shares, split, stored, timed
from benchmarks.held_out_peers import PEERS, peer
from benchmarks.value_peers import spread
from skmlltr import FrontRanker, GuardrailRanker, LSRanker, ParetoSweep, WCMGDARanker
from skmlltr._support.errors import collected_warnings
from skmlltr._support.lattice import Lattice
from skmlltr.metrics import hypervolume

CASES = {
    "shop": ("shop", "relevance", "revenue"),
    "likes": ("kuairand", "is_click", "is_like"),
    "mslr": ("mslr", "relevance", "quality"),
    "watching": ("kuairand", "play_seconds", "long_view"),
    "three": ("kuairand", "is_click", "is_like", "play_seconds"),
    "mq2008": ("mq2008", "relevance", "f45"),
}
OURS = {"n_jobs": 1, "random_state": 0}
N_WEIGHTINGS, N_RESAMPLES = 21, 300


@stored
def front_scores(case, fold):
    data, *labels = CASES[case]
    train, test = split(data, fold)
    front, seconds = timed(only(train, labels).fit, FrontRanker(**OURS))
    front.front_weights_ = Lattice.within(len(labels), N_WEIGHTINGS).points
    return front.predict_front(test.X).T, seconds


@stored
def sweep_scores(case, fold):
    """Each candidate on all training queries. Cross-validation changes none, so it is cut short."""
    data, *labels = CASES[case]
    train, test = (only(part, labels) for part in split(data, fold))
    cv = [tuple(np.flatnonzero(shares(train, 20, seed=2) == share) for share in (0, 1))]
    ranker = WCMGDARanker(n_estimators="auto", **OURS)
    with collected_warnings():
        candidates = train.fit(ParetoSweep(ranker, cv=cv, refit=False)).cv_results_["params"]
        fits = [timed(train.fit, clone(ranker).set_params(**each)) for each in candidates]
    return np.array([fit.predict(test.X) for fit, _ in fits]), sum(seconds for _, seconds in fits)


def blend_scores(name, case, fold, count):
    data, *labels = CASES[case]
    scores, seconds = zip(*(peer(name, data, fold, label) for label in labels), strict=True)
    standard = [each / spread(each, split(data, fold)[1].qid) for each in scores]
    return Lattice.within(len(labels), count).points @ standard, sum(seconds)


def gains(case, scores_of):
    """Models x test queries x labels, over a random ranking; and the mean seconds of a fold."""
    (data, *labels), parts, times = CASES[case], [], []
    for fold in range(N_FOLDS[data]):
        measure = scoring(only(split(data, fold)[1], labels))
        scores, seconds = scores_of(fold)
        parts.append([measure.per_query(s) - measure.per_query(0 * s) for s in scores])
        times.append(seconds)
    return np.concatenate(parts, axis=1), np.mean(times)


def volumes(by_query):
    """The hypervolume on the test queries, then on resamples that are the same for all rankers."""
    n_queries, n_labels = by_query.shape[1:]
    counts = np.random.default_rng(0).poisson(size=(N_RESAMPLES, n_queries))
    counts = np.vstack([np.ones(n_queries), counts])
    means = counts @ np.nan_to_num(by_query) / (counts @ ~np.isnan(by_query[0]))
    origin = np.zeros(n_labels)
    return np.array([hypervolume(m, ref_point=origin, maximize=True) for m in means.swapaxes(0, 1)])


def against_blends(case, scores_of):
    ours, seconds = gains(case, lambda fold: scores_of(case, fold))
    for name in PEERS:
        theirs, their_seconds = gains(case, lambda at, n=name: blend_scores(n, case, at, len(ours)))
        ratio, *resampled = volumes(ours) / volumes(theirs)
        low, high = np.quantile(resampled, [0.025, 0.975])
        figures = {"ratio": ratio, "low": low, "high": high}
        yield {"peer": name} | figures | {"seconds": seconds, "peer's": their_seconds}


def goals(fold):
    """The limits ask for videos a tenth shorter than at random, and twice the little-shown."""
    labels, measures = (
        ["play_seconds", "duration", "little_shown"],
        ["value@10", "mean@3", "mean@3"],
    )
    train, test = (only(part, labels) for part in split("kuairand", int(fold)))
    certifies = shares(test, 2, seed=3) == 0
    validation, fresh = rows(test, certifies), rows(test, ~certifies)
    measure = scoring(fresh, measures)
    _, cap, floor = scoring(train, measures)(np.zeros(len(train.qid))) * [1, 0.9, 2]
    ranker = GuardrailRanker(
        primary="play_seconds", at_most={"duration": cap}, at_least={"little_shown": floor},
        measure=measures, **OURS,
    )  # fmt: skip
    ours = measure(train.fit(ranker, validation).predict(fresh.X))
    regressed = peer("tuned LGBMRegressor", "kuairand", int(fold), "play_seconds")[0][~certifies]
    columns = np.array([regressed, -fresh.y["duration"], fresh.y["little_shown"]])
    columns /= columns.std(axis=1, keepdims=True)
    steps = np.geomspace(0.1, 3, 30)
    sums = np.array([measure([1, *pair] @ columns) for pair in itertools.product(steps, steps)])

    def best_sum(most, least):
        return max(sums[(sums[:, 1] <= most) & (sums[:, 2] >= least)], key=lambda row: row[0])

    found = {
        "asked": [np.nan, cap, floor],
        "GuardrailRanker": ours,
        "best sum that meets the limits": best_sum(cap, floor),
        "best sum that meets what it reached": best_sum(*ours[1:]),
    }
    return ({"ranker": name} | dict(zip(labels, row, strict=True)) for name, row in found.items())


def time(n_rows):
    X, y, qid = mslr_shaped(int(n_rows))
    data = Part(X, y[["relevance", "quality"]], qid)
    for ranker in (LSRanker(**OURS), FrontRanker(**OURS)):
        shop(50, ["relevance", "revenue"], 0).fit(clone(ranker))  # loads the kernels
        fixed, auto = (timed(data.fit, ranker.set_params(n_estimators=n))[1] for n in (100, "auto"))
        yield {"ranker": type(ranker).__name__, "100 trees": fixed, "ratio": auto / fixed}


def sweep_time(n_queries):
    data, seconds = shop(int(n_queries), ["relevance", "revenue"], 0), {}
    with collected_warnings():
        for n in (1, 100, "auto"):  # the first loads the kernels and the solver
            sweep = ParetoSweep(WCMGDARanker(n_estimators=n, **OURS), cv=3, n_jobs=1)
            seconds[n] = timed(data.fit, sweep)[1]
    yield {"100 trees": seconds[100], "ratio": seconds["auto"] / seconds[100]}


PARTS = {
    "front": (lambda case: against_blends(case, front_scores), CASES),
    "sweep": (lambda case: against_blends(case, sweep_scores), [c for c in CASES if c != "three"]),
    "goals": (goals, ["0", "1"]),
    "time": (time, ["3000000"]),
    "sweep-time": (sweep_time, ["1000"]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("cases", nargs="*", help="names, folds for goals, or sizes for times")
    arguments = parser.parse_args()
    run, every_case = PARTS[arguments.part]
    for case in arguments.cases or every_case:
        print(case, pd.DataFrame(run(case)).round(3).to_string(index=False), sep="\n", flush=True)
