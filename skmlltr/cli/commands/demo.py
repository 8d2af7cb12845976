"""``skmlltr demo``"""

import contextlib
import io
import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import lightgbm
import pandas as pd
import typer

from skmlltr._support.files import atomic_path
from skmlltr.cli._app import main
from skmlltr.cli._ending import NOT_MET
from skmlltr.cli._options import option
from skmlltr.cli._output import Output
from skmlltr.cli._reports import guardrail_report, write_report
from skmlltr.cli._terminal import json_text
from skmlltr.datasets import make_shop_search
from skmlltr.estimators import load

_RECORD = "demo.json"
_INPUTS = ("live.txt", "log.csv", "next-week.csv")
_OUTPUTS = ("new.skmlltr", "new.html", "model.json", "model.features.json", _RECORD)
_TRAIN = (
    "train log.csv --primary revenue --max-drop relevance=2% --reference-model live.txt "
    "--out new.skmlltr --report new.html"
)
_EXPORT = "export new.skmlltr --to opensearch --out model.json"
_CHECK = "check new.skmlltr next-week.csv --reference-model live.txt"


def demo(
    *,
    out: Annotated[Path, option("The folder to write.", metavar="FOLDER")] = Path("skmlltr-demo"),
    queries: Annotated[int, option("Searches in a week.", metavar="N", min=30)] = 3000,
    output: Output,
) -> None:
    """Train, export and check a model that replaces the ranker of a simulated shop."""
    record = None if output.overwrite else _finished(out, queries)
    if record:
        output.progress(f"{out} already holds this demo. --overwrite runs it afresh.")
    else:
        out.mkdir(parents=True, exist_ok=True)
        for name in (*_INPUTS, *_OUTPUTS):
            output.check(out / name)
            (out / name).unlink(missing_ok=True)
        with contextlib.chdir(out):
            record = {"queries": queries, **_run_all(queries, output)}
        with atomic_path(out / _RECORD) as scratch:
            scratch.write_text(json_text(record), "utf-8")
    report = out.absolute() / "new.html"
    output.result({"out": out, "report": report} | record, _lines(record, out, report))


def _finished(out: Path, queries: int) -> dict[str, Any] | None:
    with contextlib.suppress(OSError, ValueError, KeyError):
        record: dict[str, Any] = json.loads((out / _RECORD).read_text("utf-8"))
        if record["queries"] == queries and "check" in record and (out / "new.html").exists():
            return record
    return None


def _run_all(queries: int, output: Output) -> dict[str, Any]:
    output.progress("Simulating a shop. The first run on a machine also compiles some code.")
    _simulate(queries)
    certificate = _run(_TRAIN, output)["certificate"]
    page = guardrail_report(load("new.skmlltr"), Path("new.skmlltr"), "a simulated shop")
    write_report(replace(page, simulated=True), Path("new.html"))
    commands = [_TRAIN, _CHECK]
    if certificate["verdict"] != "keep":
        _run(_EXPORT, output)
        commands.insert(1, _EXPORT)
    return {"certificate": certificate, "check": _run(_CHECK, output), "commands": commands}


def _simulate(queries: int) -> None:
    """Production learnt relevance from an earlier week, with LightGBM's own lambdarank."""
    X, y, qid = make_shop_search(queries, random_state=0)
    repeatable = {"deterministic": True, "force_col_wise": True}
    settings = {"objective": "lambdarank", "verbose": -1, **repeatable}
    earlier = lightgbm.Dataset(X, y["relevance"], group=pd.Series(qid).value_counts(sort=False))
    lightgbm.train(settings, earlier, num_boost_round=60).save_model("live.txt")
    for seed, name in enumerate(["log.csv", "next-week.csv"], start=1):
        X, y, qid = make_shop_search(queries, random_state=seed)
        log = X.assign(qid=qid, relevance=y["relevance"], revenue=y["revenue"])
        log.to_csv(name, index=False, float_format="%.5g")


def _run(command: str, output: Output) -> Any:
    """What the command prints under --json."""
    output.progress(f"$ skmlltr {command}")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        status = main([*command.split(), "--json", *["--quiet"] * output.quiet])
    if status not in (0, NOT_MET):
        raise typer.Exit(status)
    return json.loads(printed.getvalue())


def _lines(record: dict[str, Any], out: Path, report: Path) -> list[str]:
    later = record["check"]["certificate"]
    status = later["limits"][0]["status"]
    outcome = {"holds": "holds", "broken": "is broken", "unclear": "is too close to call"}[status]
    return [
        *record["certificate"]["reasons"],
        "",
        f"On the next week's log, revenue changes by {later['gain']['change'] or 0:+.1%} and "
        f"relevance by {later['changes']['relevance']:+.1%}. The limit of 2% {outcome}.",
        f"The shop is simulated. These commands ran in {out}, and work on your own log too:",
        "",
        *(f"  skmlltr {command}" for command in record["commands"]),
        "",
        f"Report: {report}",
    ]
