"""Measure everything on docs/performance.md in one run, and write that page.

It takes up to an hour and 5 GB of memory. Run nothing else meanwhile. On the machine that the page
names, sections can be measured again by themselves: python -m benchmarks.performance reading
"""

import os
import platform
import re
import sys
import textwrap
from pathlib import Path
from statistics import median

import lightgbm
import numba
import pandas as pd
import psutil
import sklearn
import xgboost

from benchmarks import (
    catching_up,
    distributed,
    fit,
    guardrail,
    letor,
    network,
    predict,
    startup,
    sweep,
    threads,
)
from benchmarks._data import mslr_shaped
from skmlltr._support.errors import collected_warnings

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def prose(text):
    paragraphs = (" ".join(part.split()) for part in text.strip().split("\n\n"))
    return "\n\n".join(textwrap.fill(part, 100, break_on_hyphens=False) for part in paragraphs)


def table(header, rows):
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *rows])


def introduction():
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    packages = (f"{p.__name__} {p.__version__}" for p in (lightgbm, xgboost, numba, sklearn))
    yield prose(f"""
        # Performance

        `python -m benchmarks.performance` measures every figure here, each ratio within one run,
        and writes this page. It needs the [real data](contributing.md#real-data).

        The machine: {names[0] if names else platform.processor()}, {os.cpu_count()} cores,
        {psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, Python
        {platform.python_version()}, {", ".join(packages)}. Timings vary, so read the ratios.

        Unless a section says otherwise, the data has MSLR's shape: copies of 120 MSLR-WEB
        queries with 132 float32 features, each copy's fractional values jittered by 2%. Fits
        grow 100 trees of {fit.N_LEAVES} leaves on {fit.N_THREADS} threads. A time is that of a
        whole `fit`, binning included, after a small warm-up fit.""")


def whole_job():
    with collected_warnings():
        times, memory = guardrail.times(), guardrail.memory()
    yield prose("""
        ## The guardrail against the job by hand

        The job by hand is four LightGBM value models, each stopped early, and a scan of their
        blends with production with a t test for each. Both jobs start from a log of the simulated
        shop in memory, and use 2 threads. A time is the least of 3 runs, which all take turns.""")
    rows = [
        [f"{size:,}", f"{own['guardrail']:.1f}", f"{own['by hand']:.1f}", f"{own['ratio']:.2f}"]
        for size, own in times.iterrows()
    ]
    yield table(["Queries", "Guardrail, seconds", "By hand, seconds", "Ratio"], rows)
    growth = " and then ".join(f"{x:.1f}" for x in 1 + times["guardrail"].pct_change()[1:])
    yield prose(f"""
        Ten times the queries take {growth} times as long. With a limit in each of 40 segments,
        20,000 queries take {times["40 segments over none"][20_000]:.2f} times as long as without.
        At 200,000 queries, peak memory is {memory["ratio"]:.2f} times `LGBMRanker`'s, each in a
        process that also holds the log.""")


def methods(n_rows=300_000, n_passes=3):
    data, names = mslr_shaped(n_rows), ["XGB", *distributed.METHODS]
    # The machine's speed drifts, so each fit is set against the peer's fits on either side of it.
    one_pass = [name for i in range(0, len(names), 2) for name in (*names[i : i + 2], "LGBM")]
    turns = ["LGBM", *one_pass * n_passes]
    fits = pd.DataFrame(fit.timed_fit(f"{name}Ranker", *data) for name in turns).assign(name=turns)
    peer = fits["seconds"].where(fits["name"] == "LGBM").interpolate()
    ratios = fits[["seconds", "tree_seconds", "binning_seconds"]].div(peer, axis=0)
    rows = []
    for name, own in fits.groupby("name", sort=False):
        ours, (whole, *parts) = name in distributed.METHODS, ratios.loc[own.index].to_numpy().T
        spread = "" if name == "LGBM" else f" ({whole.min():.2f} to {whole.max():.2f})"
        rows.append(
            [
                f"`{name}Ranker`" + ("" if own["feasible"].all() else ", missing its bounds"),
                "5" if ours else "1",
                f"{own['seconds'].median():.1f}",
                f"{median(whole):.2f}{spread}",
                *(f"{median(part):.2f}" if ours else "" for part in parts),
            ]
        )
    yield prose(f"""
        ## Five labels against one

        {len(data[0]):,} rows. The rankers take turns, and every third fit is `LGBMRanker`'s. A
        fit's ratio is to the two of those around it. Each figure is the median of {n_passes} fits,
        with their range in brackets. XGBoost grows leaf-wise here, on pairs with the top 30 rows,
        as the others do.""")
    yield table(["Ranker", "Labels", "Seconds", "Ratio", "Growing trees", "Binning"], rows)
    yield prose("""
        The last two columns are the parts of the ratio that are spent inside LightGBM, and so its
        floor. The rest is the solver and the kernel, which shares one sort and one sigmoid a pair
        among all labels. At this size skmlltr builds its bins from 50,000 rows, and `LGBMRanker`
        from 200,000.""")


def scale(n_rows=3_800_000):
    cases = [("WCMGDARanker", n_rows // 10), ("WCMGDARanker", n_rows), ("LGBMRanker", n_rows)]
    small, large, peer = runs = [fit.measure(*case, 100, "log") for case in cases]
    rows = [
        [f"`{name}`", labels, f"{run['rows']:,}", f"{run['seconds']:.1f}", f"{run['peak_gb']:.2f}"]
        for (name, _), labels, run in zip(cases, "551", runs, strict=True)
    ]
    growth = large["seconds"] / small["seconds"] * small["rows"] / large["rows"]
    yield prose("""
        ## At the size of MSLR-WEB30K

        These rows have simulated positions, row weights and unknown labels. `LGBMRanker` takes the
        weights, and 0 for an unknown label.""")
    yield table(["Ranker", "Labels", "Rows", "Seconds", "Peak memory, GB"], rows)
    yield prose(f"""
        The large fit takes {growth:.2f} times what linear growth from the small one predicts. Its
        peak memory is {large["peak_gb"] / peer["peak_gb"]:.2f} times `LGBMRanker`'s. Peaks are of
        the whole process, and include {large["x_gb"]:.2f} GB for `X`.""")


def automatic():
    run = catching_up.measure()
    yield prose(f"""
        ## Reaching LightGBM's quality

        On {run["rows"]:,} rows of the simulated shop, a default `LGBMRanker` ends at a held-out
        NDCG@10 of {run["peer_ndcg"]:.4f}. `LSRanker(n_estimators="auto")` gets there in
        {run["caught_up"]:.2f} of its time, of which {run["first_tree"]:.2f} go to trials and bins.
        It ends at {run["ndcg"]:.4f} after {run["whole"]:.2f}.

        LightGBM's quantised gradients and its sampling by gradient size (GOSS) are left off, since
        they usually gave up 0.5% to 1.5% of a label's gain over a random ranking. `booster_params`
        switches either on.""")


def reading():
    run = letor.measure()
    yield prose(f"""
        ## Reading LETOR files

        On a simulated file of {run["rows"]:,} rows and {run["file_mb"]:.0f} MB, `load_letor` is
        {run["speedup"]:.1f} times as fast as scikit-learn's `load_svmlight_file`, by the medians
        of {letor.N_PASSES} reads in turn. For an array of {run["array_mb"]:.1f} MB it allocates at
        most {run["peak_mb"]:.1f} MB, against {run["sklearn_peak_mb"]:.0f} MB.""")


def sweeping(n_passes=3):
    runs = [sweep.measure() for _ in range(n_passes)]
    run, ratio = runs[0], median(run["ratio"] for run in runs)
    yield prose(f"""
        ## Sweeps

        A `ParetoSweep` of {run["fits"]} fits on {run["rows"]:,} rows, at the default `n_jobs`,
        takes {ratio:.2f} of the time of the same fits run one by one, each on {run["threads"]}
        threads. That is the median of {n_passes} runs.""")


def waiting():
    ratios = predict.measure()
    start = startup.measure()
    shop, mslr = threads.measure().values()
    yield prose(f"""
        ## Predicting, starting and sharing the machine

        `predict` on a pandas frame of 100 rows takes {ratios["floats"]:.2f} of the bare booster's
        time on an array with 18 features, and {ratios["wide"]:.2f} with 132, by the fastest of many
        calls in turn. A column of integers makes the first figure {ratios["with_integers"]:.2f},
        and one of categories, which must be matched by value, {ratios["with_a_category"]:.2f}.

        `skmlltr --help` takes {start["ratio"]:.2f} of the time of `import lightgbm`, by the medians
        of {startup.N_PASSES} processes. The first guardrail `train` after an install takes
        {start["compile_seconds"]:.1f} seconds more than the second, by the median of
        {startup.N_INSTALLS} empty caches. It compiles the kernels, and caches them in the first
        writable place among `NUMBA_CACHE_DIR`, the package's folder, the user's cache folder and
        the temporary folder.

        Beside one busy process, a fit on two cores takes {shop["beside_busy"]:.2f} times as long as
        alone on {shop["rows"]:,} rows of the simulated shop, and {mslr["beside_busy"]:.2f} times on
        {mslr["rows"]:,} rows of MSLR's shape, by the medians of 3 fits. On Linux, a fit that is
        displaced from its cores stops LightGBM's threads from spinning while they wait. The
        kernels run on those same threads. On Python's, these two fits would take
        {shop["python_threads"]:.2f} and {mslr["python_threads"]:.2f} times as long.""")


def cluster():
    run = distributed.measure()
    rows = [
        [
            f"`{name}Ranker`",
            *(f"{result[f'cost_gap{kind}']:.2%}" for kind in ("", "_by_weight", "_by_chance")),
            " and ".join(map(str, result.get("bounds_met", []))),
            f"{result['coordination_ms']:.1f}",
        ]
        for name, result in run["methods"].items()
    ]
    yield prose(f"""
        ## Dask

        {run["workers"]} workers on loopback against one process, on {run["rows"]:,} rows and five
        labels, all under NDCG. A gap is the largest relative difference in a training cost. The
        first is at the default settings. The second is with `min_child_samples=1,
        min_child_weight=5`, which works against its
        [cause](distributed.md#differences-from-one-process). The third, for scale, is between two
        fits in one process that build their bins from different rows.

        Bounds met, of {run["bounds"]}, are those of the one process and of the workers.
        Coordination is the time for a round's sums once every worker has arrived.""")
    gaps = ["Gap", "Gap, floor on weight", "Gap without Dask"]
    yield table(["Ranker", *gaps, "Bounds met", "Coordination, ms a round"], rows)
    others = ", ".join(f"{gap:.1%}" for gap in run["methods"]["SLA"]["cost_gap_other_seeds"])
    yield prose(f"""
        Only `SLARanker` draws at random here. The table has `random_state=0`; the next seeds
        give gaps of {others}.""")
    yield from across_a_link(network.measure(), run["methods"]["LS"]["coordination_ms"])


def across_a_link(run, trip_ms):
    def gaps(values):
        return " and ".join(f"{gap:+.1%}" for gap in values)

    rows = [
        [
            f"`{name}`",
            gaps(case["gaps"]),
            gaps(case["gaps_by_chance"]),
            f"{case['trips']:.0f}",
            f"{case['bytes']:,.0f}",
            f"{case['link_bytes'] / 1e6:.2f}",
        ]
        for name, case in run["cases"].items()
    ]
    yield prose(f"""
        ### Across a network

        `python -m benchmarks.network`, which needs root, puts 2 workers in two network namespaces.
        They train on {run["rows"]:,} rows of the simulated shop, with {run["features"]} features
        and 31 leaves. A gap is from one process, in the NDCG of relevance and the value of revenue
        on {network.N_FRESH:,} fresh queries. For scale, one process is also compared with itself at
        `max_bin=254`. Traffic is what one worker sends
        in a round.""")
    traffic = ["Trips to the client", "Bytes to the client", "MB in all"]
    yield table(["Ranker", "Gaps", "Gaps without Dask", *traffic], rows)
    resumed, plain = run["resumed"], run["cases"]["LSRanker()"]
    yield prose(f"""
        A worker was then killed with {resumed["kept"]} of `LSRanker`'s {resumed["trees"]} trees in
        the checkpoint. The fit resumed on the other, and its gaps from the unbroken fit were
        {gaps(resumed["gaps"])}.

        The figures below are estimates. No traffic of a round grows with the rows. Nearly all of
        it is LightGBM's histograms, which grow with features, bins and leaves. A worker sends all
        but its own share of them, so each of 100 would send about
        {plain["link_bytes"] * 1.98 / 1e6:.1f} MB a round, in some 14 exchanges a split.

        The client answers the workers in turn, so a trip of {trip_ms:.1f} ms with 2 takes at worst
        {trip_ms * 50 / 1000:.1f} s with 100. That, and not bytes, is the limit at such a size, so
        prefer a few large workers. A Gram matrix adds a trip to a round, validation another,
        `subsample` about four, and each anchor of a front one.""")


def main(chosen):
    parts = (
        introduction,
        whole_job,
        methods,
        scale,
        automatic,
        reading,
        sweeping,
        waiting,
        cluster,
    )
    sections = {part.__name__: part for part in parts}
    if set(chosen) - sections.keys():
        raise SystemExit(f"The sections are: {', '.join(sections)}.")
    texts = {}
    if chosen:
        texts = dict(zip(sections, re.split(r"\n\n(?=## )", PAGE.read_text().strip()), strict=True))
    for name in chosen or sections:
        texts[name] = "\n\n".join(sections[name]())
        print(texts[name], end="\n\n", flush=True)
    PAGE.write_text("\n\n".join(texts.values()) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
