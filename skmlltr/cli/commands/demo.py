"""``skmlltr demo``"""

from pathlib import Path
from typing import Annotated

from skmlltr.cli._options import Overwrite, option
from skmlltr.cli._terminal import Terminal
from skmlltr.cli.run_folder.folder import REPORT, RunFolder
from skmlltr.cli.run_folder.results import show
from skmlltr.cli.run_folder.running import run_sweep
from skmlltr.datasets import make_shop_log
from skmlltr.estimators import EPORanker
from skmlltr.model_selection import ParetoSweep

# With these, the first fold has a judgment and a purchase to learn from at any number of queries.
_JUDGED, _POSITION_BIAS = 0.5, 0.5


def demo(
    *,
    out: Annotated[Path, option("The folder to write.", metavar="FOLDER")] = Path("skmlltr-demo"),
    queries: Annotated[int, option("How many searches to simulate.", metavar="N", min=30)] = 1500,
    overwrite: Overwrite = False,
    terminal: Terminal,
) -> None:
    """Sweep relevance against revenue on the log of a simulated shop, and write a report."""
    folder = RunFolder(out)
    if folder.finished and not overwrite:
        record = folder.record()
        if record["settings"].get("simulated_queries") == queries and (out / REPORT).exists():
            terminal.progress(f"{out} already holds this demo. --overwrite runs it afresh.")
            return show(record, out, terminal)
    folder.check(overwrite)
    terminal.progress("The first run on a machine also compiles the training code.")
    X, log, _ = make_shop_log(
        queries, position_bias=_POSITION_BIAS, judged_fraction=_JUDGED, random_state=0
    )
    # Not the default method, which would look only beyond production, at one end of the front.
    ranker = EPORanker(n_estimators=40, learning_rate=0.18, num_leaves=8, min_child_samples=50)
    ranker.set_params(missing_labels={"relevance": "unknown"}, position_biased=["revenue"])
    columns = {name: log[name].to_numpy() for name in ("qid", "position")}
    columns["reference_scores"] = log["logged_score"].to_numpy()
    run_sweep(
        ParetoSweep(ranker, cv=3, random_state=0),
        X,
        {"y": log[["relevance", "revenue"]], "time": log["shown_at"].to_numpy(), **columns},
        about={"source": "a simulated shop", "simulated": True},
        settings={"method": "epo", "simulated_queries": queries, "references": ["production"]},
        folder=folder,
        overwrite=overwrite,
        jobs=None,
        terminal=terminal,
    )
