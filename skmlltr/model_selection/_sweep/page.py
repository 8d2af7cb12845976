"""The report of a sweep, from its summary and held-out figures."""

from collections.abc import Mapping
from dataclasses import replace
from html import escape
from typing import Any

from skmlltr._report.report import Model, Report, example_for
from skmlltr.model_selection._sweep.held_out import HeldOut
from skmlltr.model_selection._sweep.summary import summary

_FRAME_HEIGHT = 1000  # pixels: the verdict, the limits and the chart


def sweep_report(run: Mapping[str, Any], held_out: HeldOut, primary: str | None = None) -> Report:
    """`run` is as in run.json."""
    evaluation = held_out.evaluation
    names = [reference["column"] for reference in run["references"]]
    references = dict(zip(names, evaluation.references.values(), strict=True))
    candidates = {f"Candidate {one['candidate']}": one for one in run["candidates"]}
    offered = [f"Candidate {index}" for index in held_out.indices]
    folds = {"Held out": f"by cross-validation in {run['folds']} folds"} if run["folds"] > 1 else {}
    failures = [
        f"{name} failed to train or missed its target in training, so it cannot be chosen."
        for name, candidate in candidates.items()
        if not candidate["feasible"]
    ]
    return Report(
        source=run["source"],
        evaluation=replace(evaluation, references=references),
        goal=example_for(evaluation, primary),
        is_example=True,
        models=[Model(name=name, warning=candidates[name]["warning"] or "") for name in offered],
        earlier=held_out.earlier,
        segment_column=held_out.segment_column,
        breakdowns=held_out.breakdowns,
        warnings=[*held_out.notes, *failures],
        details=folds | {name: _detail(one, name in offered) for name, one in candidates.items()},
    )


def notebook_frame(sweep: Any) -> str:
    """The page in a frame, so that it and the notebook leave each other's styles alone."""
    held_out = sweep._held_out
    run = summary(sweep, list(held_out.evaluation.references)) | {"source": "ParetoSweep"}
    page = replace(sweep_report(run, held_out), in_notebook=True).html()
    return (
        f'<iframe title="Should we ship?" sandbox="allow-scripts" width="100%" '
        f'height="{_FRAME_HEIGHT}" style="border: 0" srcdoc="{escape(page)}"></iframe>'
    )


def _detail(candidate: Mapping[str, Any], is_offered: bool) -> str:
    trained = f"Trained for {candidate['trade_off'] or 'the given settings'}."
    if is_offered:
        return trained
    reason = "Another is as good on every label." if candidate["feasible"] else candidate["warning"]
    return f"{trained} Not on offer. {reason or 'A bound was missed.'}"
