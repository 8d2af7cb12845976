"""``skmlltr select``"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from skmlltr._certify.goal import KINDS, Goal
from skmlltr._support.errors import InfeasibleError
from skmlltr._support.names import suggestion
from skmlltr.cli._goal import GoalOptions
from skmlltr.cli._log import Log
from skmlltr.cli._models import load_model, load_models
from skmlltr.cli._options import Repeated, argument, as_typed, option, panel, per_label
from skmlltr.cli._output import Output
from skmlltr.cli._reports import front_report, write_report
from skmlltr.cli._saving import finish, save
from skmlltr.cli._terminal import figure, table
from skmlltr.cli.run_folder.folder import RunFolder, model_file
from skmlltr.cli.run_folder.results import measure_title
from skmlltr.cli.tables.columns import JudgingColumns, remember
from skmlltr.cli.tables.options import FileOptions
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._certified import announce
from skmlltr.estimators._for_commands import candidates_of

_front = panel("For a model of --method front")


class Chosen(NamedTuple):
    model: Any
    document: dict[str, Any]  # which one it is, as JSON
    lines: list[str]  # and in words


def select(
    *,
    context: typer.Context,
    source: Annotated[
        Path, argument("A model that train certified, a sweep's folder, or a front.", "SOURCE")
    ],
    out: Annotated[Path, option("Where to save the chosen model.", metavar="FILE")],
    goal: GoalOptions,
    output: Output,
    data: Annotated[
        list[Path] | None, _front("Held-out queries to judge on.", metavar="FILE")
    ] = None,
    at: Annotated[Repeated, _front("Take these weights, unjudged.", metavar="LABEL=X")] = None,
    report: Annotated[
        Path | None, _front("Also write a page of what other limits give.", metavar="FILE")
    ] = None,
    columns: JudgingColumns,
    file: FileOptions,
) -> None:
    """Choose the model for other limits, among those that are already trained.

    `skmlltr select new.skmlltr --primary revenue --max-drop relevance=1% --out safer.skmlltr`

    Only a front needs --data, and the options for its columns and files. The exit status is 3 if
    the verdict is "keep".
    """
    stated = goal.given()
    weights = per_label(at, "--at")
    if not source.exists():
        raise ValueError(f"There is no folder or file {source}.")
    inputs = RunFolder(source).files() if source.is_dir() else [source, *(data or ())]
    output.check(out, [*inputs, *columns.reference_model])
    output.check(report, [*inputs, *columns.reference_model, out], "--report")
    model = None if source.is_dir() else load_model(source)
    if hasattr(model, "at"):
        if bool(weights) == bool(data) or (weights and stated):
            raise ValueError("A front model takes either --at, or --data, --primary and limits.")
    elif data or weights:
        raise ValueError(f"--data and --at are for a front model. {source} needs neither.")
    reading = as_typed(context, columns, file)
    if reading and not data:
        raise ValueError(
            f"Leave out {reading[0]}: it describes --data, and none is read. {source} keeps the "
            "columns, references and page cap that it was trained with."
        )
    if report and not data:
        raise ValueError(f"Here --report needs --data. Use: skmlltr report {source}")

    try:
        if model is None:
            chosen = _from_sweep(RunFolder(source), stated)
        elif weights:
            shares = [weights.get(label, 0.0) for label in model.label_names_]
            chosen = _with_weights(model.at(weights), shares)
        elif data:
            wanted = _goal(model.label_names_, stated)
            log = _held_out(model, data, columns, file)
            if report:  # first, since it shows what other limits would give if these are missed
                write_report(front_report(model, source, wanted, log, data, reading), report)
            chosen = _from_front(model, stated, log)
        else:
            chosen = _from_guardrail(model, source, stated)
    except InfeasibleError as error:
        if output.as_json and error.certificate:  # that of the nearest model
            output.result({"model": None, "certificate": error.certificate.to_dict()}, [])
        raise
    finish(chosen.model, save(chosen.model, out), report, output, chosen.document, chosen.lines)


def _goal(labels: Sequence[str], stated: dict[str, Any], has_segments: bool = True) -> Goal:
    if "primary" not in stated:
        raise ValueError("Name the label to make as good as possible in --primary.")
    for name in [stated["primary"], *(label for kind in KINDS for label in stated.get(kind, ()))]:
        if name not in labels:
            raise ValueError(
                f"These models were not trained on {name!r}. {suggestion(name, labels)} For "
                "another label, train again."
            )
    goal = Goal.read(labels, **stated)
    if not has_segments and any(limit.segment is not None for limit in goal.limits):
        raise ValueError("A limit is by segment, but these models were trained without --segment.")
    return goal


def _from_guardrail(guardrail: Any, source: Path, stated: dict[str, Any]) -> Chosen:
    kept = candidates_of(guardrail)
    if kept is None:
        raise ValueError(
            f"{source} is one model, with no candidates to choose among. Train one with --primary "
            "and a limit, or name a sweep's folder."
        )
    stored = guardrail.certificate_.goal.arguments()
    if stated.keys() & KINDS:  # new limits replace all the stored ones
        stored = {name: stored[name] for name in ("primary", "confidence")}
    goal = _goal(guardrail.label_names_, stored | stated, bool(kept.evaluation.sample.segments))
    chosen = guardrail._reselect(goal)
    announce(chosen.certificate_, "raise")
    return Chosen(chosen, {}, [])


def _from_sweep(folder: RunFolder, stated: dict[str, Any]) -> Chosen:
    record = folder.record()
    run = record["results"]
    held_out = folder.held_out()
    goal = _goal(run["labels"], stated, bool(held_out.evaluation.sample.segments))
    choice = held_out.choose(goal)
    announce(choice.certificate, "raise")
    model = held_out.model(choice, lambda index: load_model(folder.path / model_file(index)))
    remember(model, record["settings"])
    candidate = run["candidates"][held_out.indices[choice.default]]
    kept = ("candidate", "trade_off", "params", "measured", "ndcg")
    document = {name: candidate[name] for name in kept} | {"measures": run["measures"]}
    line = "Chose candidate {candidate} ({trade_off}).".format(**candidate)
    if len(set(choice.picks.tolist())) > 1:
        line += " Some segments have the trees of other candidates."
    rows = [[x, measure_title(run, x), figure(mean)] for x, mean in candidate["measured"].items()]
    return Chosen(model, document, [line, *table(["label", "measure", "held out"], rows, left=2)])


def _held_out(front: Any, data: list[Path], columns: JudgingColumns, file: FileOptions) -> Log:
    """The queries to judge on. The front is set to read them as their roles say."""
    roles = columns.completed(front)
    front.set_params(missing_labels=roles.missing_labels, page_cap=roles.page_cap or None)
    return Log.for_model(front, data, roles, file)


def _from_front(front: Any, stated: dict[str, Any], log: Log) -> Chosen:
    roles = log.roles
    arguments = log.arguments(log.runnable(load_models(roles.reference_model)))
    chosen = front.select(**arguments, **stated)
    remember(chosen, asdict(roles))
    return _with_weights(chosen, chosen.weights_)


def _with_weights(model: BaseRanker, weights: Iterable[float]) -> Chosen:
    shares = dict(zip(model.label_names_, weights, strict=True))
    rows = [[label, figure(share)] for label, share in shares.items()]
    return Chosen(model, {"weights": shares}, table(["label", "weight"], rows))
