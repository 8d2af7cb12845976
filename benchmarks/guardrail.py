"""The default guardrail beside what a team would do by hand.

gain      its gain on new queries over that of production plus a value model, at a limit of 2%
releases  four releases in a row, each within 1% of the live and the first model
segments  0.5% in one of three segments and 4% in the others, beside 0.5% for all
time      its time over that of the job by hand, and that of 40 segments over none
memory    its peak memory over LGBMRanker's

The real data is read from the folder SKMLLTR_DATA.
"""

import argparse
import re
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

from benchmarks import _data
from benchmarks._folds import Part, shop
from benchmarks.held_out_cases import only, rows, scoring, shares
from benchmarks.held_out_peers import by_query, ranker, tuned
from benchmarks.value_peers import certified_share, value_models
from skmlltr import GuardrailRanker
from skmlltr._support.errors import collected_warnings

CASES = {  # the data, the limited label and the primary one
    "shop": ("shop", "relevance", "revenue"),
    "baskets": ("baskets", "bought", "revenue"),
    "watching": ("kuairand", "is_click", "play_seconds"),
    "likes": ("kuairand", "is_click", "is_like"),
    "rare-limit": ("kuairand", "is_like", "play_seconds"),
}
SHOP = CASES["shop"][1:]
DROP = 0.02
PRODUCTION_GRID = [{"num_leaves": leaves, "learning_rate": 0.07} for leaves in (6, 20)]


def split(case, seed):
    """Queries to train on, to certify on and to test on, and the users of the first two."""
    source, *labels = CASES[case]
    if source == "shop":
        return [shop(count, labels, [seed, count]) for count in (1900, 500, 6000)], (None, None)
    X, y, qid, user = _data.baskets() if source == "baskets" else (*_data.kuairand(), None)
    tenth = shares(Part(X, y, qid if user is None else user), 10, seed)
    sides = [tenth < 4, tenth == 4, tenth > 4]
    users = [None if user is None else user[side] for side in sides[:2]]
    return [rows(only(Part(X, y, qid), labels), side) for side in sides], users


def production_of(part):
    """A tuned LGBMRanker of the first label, with at most 200 trees."""
    return tuned(ranker, by_query(only(part, part.y.columns[:1])), PRODUCTION_GRID, 200)


def guardrail(drop=DROP, **settings):
    return GuardrailRanker(
        primary=1, max_drop={0: drop}, random_state=0, **{"n_jobs": 1} | settings
    )


def changes(test, scores, production):
    measure = scoring(test)
    return 100 * (measure(scores) / measure(production) - 1)


def gains(case, seed):
    (train, validation, test), (user, user_val) = split(case, seed)
    production = production_of(train)
    old = production.predict(test.X)
    ours = train.fit(
        guardrail(), validation, reference_model=production, user=user, user_val=user_val
    )
    trees = {"trees": ours.booster_.num_trees(), "ship": ours.certificate_.verdict == "ship"}
    found = {"guardrail": (ours.predict(test.X), trees)}
    for name, model in value_models(train, CASES[case][2]).items():
        pair = production.predict(validation.X), model(validation.X)
        share = certified_share(*pair, validation, DROP, user_val)
        found[name] = (old + share * model(test.X), {})
    for name, (scores, more) in found.items():
        limited, primary = changes(test, scores, old)
        broken = limited < -100 * DROP
        yield {"model": name, "gain %": primary, "limited %": limited, "broken": broken} | more


def gain(*cases, splits=range(4)):
    ratios = {}
    for case in cases or CASES:
        table = pd.DataFrame(row for seed in splits for row in gains(case, seed))
        means = table.astype({"ship": float}).groupby("model", sort=False).mean()
        ratios[case] = means["gain %"]["guardrail"] / means["gain %"].drop("guardrail").max()
        print(case, means.round(2).to_string(), sep="\n", flush=True)
    return pd.Series(ratios | {"geometric mean": np.exp(np.log(list(ratios.values())).mean())})


def releases(n_lines=2):
    """Each release has a new, larger log. A model goes live only if its verdict is "ship"."""
    test, table = shop(6000, SHOP, 0), []
    for line in range(int(n_lines)):
        first = live = production_of(shop(1500, SHOP, [line, 0]))
        for number in range(1, 5):
            references = first if live is first else {"live": live, "first": first}
            log = shop(2000 * number, SHOP, [line, number])
            new = log.fit(guardrail(0.01), reference_model=references)
            verdict = new.certificate_.verdict
            live = new if verdict == "ship" else live
            relevance, revenue = changes(test, live.predict(test.X), first.predict(test.X))
            table.append((line, number, verdict, revenue, relevance, live.booster_.num_trees()))
    columns = ["line", "release", "verdict", "revenue %", "relevance %", "trees"]
    return pd.DataFrame(table, columns=columns)


def with_segments(part, count, largest=None):
    """With a feature `country`. The first one has the share `largest` of the queries, if given."""
    chances = None if largest is None else [largest, *[(1 - largest) / (count - 1)] * (count - 1)]
    countries = np.random.default_rng(count).choice(count, part.qid.max() + 1, p=chances)
    return part._replace(X=part.X.assign(country=pd.Categorical(countries[part.qid], range(count))))


def segments(n_draws=2):
    test, table = with_segments(shop(9000, SHOP, 0), 3), []
    for seed in range(int(n_draws)):
        production = production_of(shop(2000, SHOP, [seed, 0]))
        old = production.predict(test.X.drop(columns="country"))
        log = with_segments(shop(6000, SHOP, [seed, 1]), 3)
        for name, drop in {"0.5% for all": 0.005, "by segment": {0: 0.005, "*": 0.04}}.items():
            model = log.fit(guardrail(drop), reference_model=production, segment="country")
            scores = model.predict(test.X)
            row = {"goal": name, "draw": seed, "revenue %": changes(test, scores, old)[1]}
            for country in range(3):
                own = (test.X["country"] == country).to_numpy()
                row[f"relevance % in {country}"] = changes(rows(test, own), scores[own], old[own])[
                    0
                ]
            table.append(row)
    return pd.DataFrame(table)


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def by_hand(log, production, n_threads=2):
    certifies = shares(log, 5, seed=2) == 0
    validation = rows(log, certifies)
    old = production.predict(validation.X, num_threads=n_threads)
    for model in value_models(rows(log, ~certifies), "revenue", n_threads).values():
        certified_share(old, model(validation.X), validation, DROP)


def times(*sizes):
    """Wall time on two threads, the least of three runs. All take turns, as the machine drifts."""
    production = production_of(shop(2000, SHOP, 0))
    shop(100, SHOP, 0).fit(guardrail(n_estimators=3), reference_model=production)  # the kernels
    given = {"reference_model": production}
    jobs = {}
    for size in map(int, sizes or (2000, 20_000, 200_000)):
        log = shop(size, SHOP, 1)
        jobs[size, "guardrail"] = partial(log.fit, guardrail(n_jobs=2), **given)
        jobs[size, "by hand"] = partial(by_hand, log, production)
        if size <= 20_000:
            forty, limits = with_segments(log, 40), guardrail({"*": DROP}, n_jobs=2)
            jobs[size, "40 segments"] = partial(forty.fit, limits, **given, segment="country")
    runs = [{name: seconds(job) for name, job in jobs.items()} for _ in range(3)]
    least = [(*name, min(run[name] for run in runs)) for name in jobs]
    table = pd.DataFrame(least).pivot(index=0, columns=1, values=2)
    table["ratio"] = table["guardrail"] / table["by hand"]
    table["40 segments over none"] = table.get("40 segments", np.nan) / table["guardrail"]
    return table


def peak_megabytes(is_ours, size):
    production, log = production_of(shop(500, SHOP, 0)), shop(size, SHOP, 1)
    with collected_warnings():
        if is_ours:
            log.fit(guardrail(n_jobs=2), reference_model=production)
        else:
            model = lightgbm.LGBMRanker(verbose=-1, n_jobs=2)
            model.fit(log.X, log.y["relevance"], group=np.bincount(log.qid))
    # ru_maxrss would start from the peak of the parent process.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def memory(size=200_000):
    """Each in a process of its own, which also holds the log."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        ours, theirs = pool.map(peak_megabytes, (True, False), [int(size)] * 2)
    return pd.Series({"guardrail MB": ours, "LGBMRanker MB": theirs, "ratio": ours / theirs})


PARTS = {"gain": gain, "releases": releases, "segments": segments, "time": times, "memory": memory}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("arguments", nargs="*", help="cases, a number of draws, or sizes")
    parser.add_argument("--splits", type=int, nargs="+", help="the seeds of gain's splits")
    given = parser.parse_args()
    options = {"splits": given.splits} if given.splits else {}
    with collected_warnings():  # the verdicts are in the tables
        print(PARTS[given.part](*given.arguments, **options).round(3).to_string())
