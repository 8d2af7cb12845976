"""What a fitted sweep leaves: its files, and the table that is printed."""

import json
import platform
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from skmlltr._report.report import Report, example_goal
from skmlltr._version import __version__
from skmlltr.cli._options import as_item
from skmlltr.cli._output import Output
from skmlltr.cli._reports import typed, write_report
from skmlltr.cli._terminal import digits, figure, json_text, plain, table, title
from skmlltr.cli.run_folder import folder
from skmlltr.cli.tables.writing import write_csv
from skmlltr.model_selection import ParetoFrontDisplay, ParetoSweep
from skmlltr.model_selection._sweep.held_out import HeldOut
from skmlltr.model_selection._sweep.page import sweep_report
from skmlltr.model_selection._sweep.summary import result_rows, summary

_LETTERS_IN_A_PANEL = 25  # a longer name needs smaller type
_LIBRARIES = ("lightgbm", "numpy", "pandas", "numba", "joblib", "scikit-learn", "cvxpy", "clarabel")


def plan_of(sweep: ParetoSweep, settings: Mapping[str, Any]) -> dict[str, Any]:
    """All that decides the results. `settings` has the method, the data and how it was read."""
    parameters = sweep.estimator.get_params() | sweep.get_params(deep=False)
    for name in ("estimator", "n_jobs", "verbose", "refit", "error_score"):
        del parameters[name]
    versions = {"skmlltr": __version__} | {name: version(name) for name in _LIBRARIES}
    return {"settings": {**settings, **parameters}, "versions": versions}


def record_of(sweep: ParetoSweep, plan: dict[str, Any], source: str, size: dict[str, int]) -> Any:
    """The content of run.json."""
    settings = plan["settings"]
    results = {"source": source, "simulated": False, "data": size, "method": settings["method"]}
    results |= {"k": sweep.estimator.k, **summary(sweep, settings["references"])}
    record = plain(folder.FORMAT | plan | {"results": results})
    record["versions"]["python"] = platform.python_version()
    for index, candidate in enumerate(record["results"]["candidates"]):
        candidate["model"] = folder.model_file(index) if index in sweep._models else None
    return record


def write_files(sweep: ParetoSweep, record: Mapping[str, Any], stage: Path, out: Path) -> None:
    """Write all of a run to `stage`. The report's commands are for its final place, `out`."""
    from matplotlib.figure import Figure

    for index, model in sweep._models.items():
        model.set_params(n_jobs=None).save(stage / folder.model_file(index))
    sweep._held_out.save(stage / folder.HELD_OUT)
    write_csv(_spreadsheet(sweep, record["results"]), stage / folder.RESULTS)
    size = {3: (14, 5), 4: (14, 9)}.get(len(sweep.label_names_), (8, 6))  # a panel a pair
    room = max(1, max(map(len, sweep.label_names_)) / _LETTERS_IN_A_PANEL)
    axes = Figure(figsize=(room * size[0], room * size[1]), layout="constrained").subplots()
    picture = ParetoFrontDisplay.from_sweep(sweep, ax=axes).figure_
    picture.savefig(stage / folder.PICTURE, dpi=130 / room)
    write_report(folder_report(record, sweep._held_out, out), stage / folder.REPORT)
    (stage / folder.RECORD).write_text(json_text(record) + "\n", "utf-8")


def folder_report(record: Mapping[str, Any], held_out: HeldOut, out: Path) -> Report:
    stated = record["settings"]
    settings = {name: json.dumps(value, ensure_ascii=False) for name, value in stated.items()}
    report = sweep_report(record["results"], held_out, stated.get("primary"))
    return replace(
        report,
        select=["skmlltr", "select", typed(out)],
        simulated=record["results"]["simulated"],
        details={**report.details, **settings, **record["versions"]},
    )


def show(record: Mapping[str, Any], out: Path, output: Output) -> None:
    report = out.absolute() / folder.REPORT
    output.result(
        {"out": out, "report": report, **record["results"]},
        [*_lines(record["results"], out), f"Report: {report}"],
    )


def measure_title(run: Mapping[str, Any], label: str) -> str:
    return title(run["measures"][label]) + ", less is better" * (label in run["minimize"])


def _lines(run: Mapping[str, Any], out: Path) -> Iterator[str]:
    best = run["candidates"][run["best"]]["measured"]
    specs = {label: digits(best[label] or 0) for label in run["labels"]}

    def cells(point: Mapping[str, Any]) -> list[str]:
        keys = ("measured", "measured_std") if run["folds"] > 1 else ("measured",)
        return [" +/- ".join(figure(point[key][n], specs[n]) for key in keys) for n in specs]

    in_order = sorted(run["candidates"], key=lambda c: -(c["measured"][run["labels"][0]] or 0))
    rows = [[str(c["candidate"]), c["trade_off"], _standing(c), *cells(c)] for c in in_order]
    rows += [["", f"reference: {one['column']}", "", *cells(one)] for one in run["references"]]
    folds = f"held-out mean +/- standard deviation over {run['folds']} folds"
    figures = folds if run["folds"] > 1 else "mean over the validation queries"
    yield f"{run['method']} on {run['source']}: {figures}"
    titles = [f"{label} ({measure_title(run, label)})" for label in run["labels"]]
    yield from ["", *table(["candidate", "trained for", "front", *titles], rows, left=3), ""]
    goal = example_goal(run["measures"])
    [limit] = goal.limits
    limits = ["--primary", goal.primary, "--max-drop", as_item(f"{limit.label}={limit.amount:.0%}")]
    command = ["skmlltr", "select", typed(out), *limits, "--out", "chosen.skmlltr"]
    yield f"Choose by a rule, as in: {shlex.join(command)}"
    yield f"Table, picture and models: {out}"


def _standing(candidate: Mapping[str, object]) -> str:
    return "yes" if candidate["on_front"] else "no" if candidate["feasible"] else "infeasible"


def _spreadsheet(sweep: ParetoSweep, run: Mapping[str, Any]) -> pd.DataFrame:
    """`cv_results_` with the figures that matter first, and one number a cell."""
    rows = []
    for row, candidate in zip(plain(result_rows(sweep)), run["candidates"], strict=True):
        first = {name: candidate[name] for name in ("candidate", "trade_off", "model")}
        first["is_pareto"] = row["is_pareto"]
        for name in [*run["labels"], *(f"ndcg_{label}" for label in run["labels"])]:
            first |= dict.fromkeys([f"mean_test_{name}", f"std_test_{name}"])
        position = dict(zip(run["labels"], row.pop("position") or (), strict=False))
        spread = {"position": position, **row.pop("params")}
        for name, values in spread.items():
            if isinstance(values, dict):
                row.pop(f"param_{name}", None)
                row |= {f"{name}_{key}": value for key, value in values.items()}
        del row["name"], row["error"]
        rows.append(first | row)
    return pd.DataFrame(rows)
