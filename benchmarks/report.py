"""The size of a large report, how fast it answers, and how often it chooses as `certify` does.

Run as ``python -m benchmarks.report [--candidates N] [--queries N] [--segments N]``. It needs
Playwright, and chromium on the PATH. The held-out figures are simulated. The page's time for one
change of limit is given as a ratio to that of `certify` for the same limit.
"""

import argparse
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from skmlltr._certify.certify import certify
from skmlltr._certify.evaluation import Evaluation, Evaluator
from skmlltr._certify.goal import EACH_OTHER, Goal, Limit
from skmlltr._data.segments import Segments
from skmlltr._measures.scoring import Axis, Figures
from skmlltr._report.report import Report

N_CHANGES = 10
_AXES = [
    Axis("relevance", "ndcg@10"),
    Axis("revenue", "value@10", 1, (0, np.inf), (0, 90), (0, 90)),
]
_MOVED = 0.2  # of the queries, from one candidate to the next
_CHANGE = """(drop) => {
    const start = performance.now();
    const field = document.querySelector("[name=amount]");
    field.value = drop;
    field.dispatchEvent(new Event("input", {bubbles: true}));
    const {picks, certificate} = view.choice;
    view = null; // so that the table of other limits does not run beside certify
    return [picks, certificate.verdict, (performance.now() - start) / 1000];
}"""


def simulated_evaluation(n_candidates: int, n_queries: int, n_segments: int) -> Evaluation:
    """Each candidate reorders some queries of the one before. The last has 10% less relevance."""
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.uniform(0.6, 0.9, n_queries), rng.gamma(2, 15, n_queries)])
    segments = Segments(list(range(n_segments)), rng.integers(n_segments, size=n_queries))
    ranges = np.tile(0.2 * values, 2)
    fingerprints = np.arange(n_queries, dtype=np.uint64)
    evaluator = Evaluator(_AXES * 2, np.ones_like(ranges), ranges, fingerprints, None, segments)
    rankings = []
    for _ in range(n_candidates + 1):
        rankings.append(evaluator(Figures(np.tile(values, 2), np.empty((0, *ranges.shape)))))
        steps = rng.normal(1, 3, values.shape) * (rng.random((n_queries, 1)) < _MOVED)
        values = values + steps * [-0.075, 10] / (_MOVED * n_candidates)
    return Evaluation(
        sample=evaluator.sample,
        rankings=rankings,
        candidates=range(1, n_candidates + 1),
        references={"production": 0},
        routable=range(n_segments),
    )


def measure(page, path: Path, evaluation: Evaluation, segment: str | None) -> str:
    def goal(drop: float) -> Goal:
        return Goal("revenue", (Limit("max_drop", "relevance", drop / 100, segment),))

    path.write_text(Report(source="", evaluation=evaluation, goal=goal(2)).html(), "utf-8")
    page.goto("about:blank")
    page.goto(path.as_uri())
    page.evaluate("ready")
    ratios = []
    n_same = 0
    for drop in np.random.default_rng(1).uniform(1, 8, N_CHANGES).round(2).tolist():
        picks, verdict, seconds = page.evaluate(_CHANGE, drop)
        start = time.perf_counter()
        choice = certify(evaluation, goal(drop))
        ratios.append(seconds / (time.perf_counter() - start))
        n_same += (picks, verdict) == (choice.picks.tolist(), choice.certificate.verdict)
    return (
        f"{path.stat().st_size / 1e6:.2f} MB, {np.median(ratios):.2f} of the time of certify, "
        f"and its choice for {n_same} of {N_CHANGES} limits"
    )


def main() -> None:
    from playwright.sync_api import sync_playwright

    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in [("candidates", 300), ("queries", 40_000), ("segments", 40)]:
        parser.add_argument(f"--{name}", type=int, default=default)
    evaluation = simulated_evaluation(*vars(parser.parse_args()).values())
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for family, ladder in [("ladder", True), ("search", False)]:
            for where, segment in [("overall", None), ("in each segment", EACH_OTHER)]:
                own = replace(evaluation, ladder=ladder)
                print(f"{family}, {where}: {measure(page, Path(folder, 'r.html'), own, segment)}")


if __name__ == "__main__":
    main()
