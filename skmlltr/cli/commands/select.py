"""``skmlltr select``"""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from skmlltr._certify.goal import Goal
from skmlltr.cli._methods import Limits, Primary, trade_off
from skmlltr.cli._models import features, load_model, with_features
from skmlltr.cli._options import Overwrite, Repeated, argument, option, per_label
from skmlltr.cli._terminal import Terminal, figure, limit_lines, table
from skmlltr.cli.run_folder.folder import RunFolder, model_file
from skmlltr.cli.run_folder.results import measure_title
from skmlltr.cli.tables.columns import JudgingColumns
from skmlltr.cli.tables.options import FileOptions
from skmlltr.cli.tables.targets import targets
from skmlltr.cli.tables.writing import check_output
from skmlltr.estimators._seam import BaseRanker, announce

Choice = tuple[Any, dict[str, Any], list[str]]  # the model, and why, as JSON and as lines


def select(
    *,
    source: Annotated[Path, argument("A sweep's folder, or a model of --method front.", "RUN")],
    out: Annotated[Path, option("Where to save the chosen model.", metavar="FILE")],
    overwrite: Overwrite = False,
    data: Annotated[
        list[Path] | None,
        option("For a front model: held-out queries to judge on.", metavar="FILE"),
    ] = None,
    terminal: Terminal,
    primary: Primary = None,
    limits: Limits,
    at: Annotated[
        Repeated,
        trade_off("For a front model: take these weights, with no judging.", metavar="LABEL=X"),
    ] = None,
    columns: JudgingColumns,
    file: FileOptions,
) -> None:
    """Choose the model that is best on one label, within limits on the others.

    `skmlltr select run --primary revenue --max-drop relevance=1% --out chosen.skmlltr`

    The Columns and File options describe --data. A sweep's folder needs none of them.
    """
    rule, weights = limits.given(), per_label(at, "--at")
    if not source.exists():
        raise ValueError(f"There is no folder or file {source}.")
    if data is None and (columns != JudgingColumns() or file != FileOptions()):
        raise ValueError("The options for columns and files describe --data, which is not given.")
    if weights is None and primary is None:
        raise ValueError("Name the label to make as good as possible in --primary.")
    if source.is_dir():
        if data or weights:
            raise ValueError("--data and --at are for a front model, not for a sweep's folder.")
        check_output(out, overwrite, RunFolder(source).files())
        chosen, document, lines = _from_sweep(RunFolder(source), primary, rule)
    else:
        check_output(out, overwrite, [source, *(data or ())])
        front = load_model(source)
        if not hasattr(front, "at"):
            raise ValueError(f"{source} is one model, not a sweep's folder or a front model.")
        if weights is not None and not (data or primary or rule):
            given = [weights.get(label, 0.0) for label in front.label_names_]
            chosen, document, lines = _described(front.at(weights), given)
        elif weights is None and data is not None:
            chosen, document, lines = _from_front(front, data, columns, file, primary, rule)
        else:
            raise ValueError("A front model takes either --at, or --data, --primary and limits.")
    chosen.save(out)
    lines += [*limit_lines(document["constraints"]), "", f"Saved to {out}"]
    terminal.result({"model": out} | document, lines)


def _from_sweep(folder: RunFolder, primary: str | None, rule: dict[str, Any]) -> Choice:
    run = folder.record()["results"]
    held_out = folder.held_out()
    choice = held_out.choose(Goal.read(run["labels"], primary, **rule))
    announce(choice.certificate, "raise")
    index = int(held_out.indices[choice.default])
    candidate = run["candidates"][index]
    kept = ("candidate", "trade_off", "params", "measured", "ndcg")
    document = {name: candidate[name] for name in kept} | {"measures": run["measures"]}
    rows = [
        [name, measure_title(run, name), figure(x)] for name, x in candidate["measured"].items()
    ]
    return (
        held_out.model(choice, lambda index: load_model(folder.path / model_file(index))),
        document | {"constraints": choice.certificate.constraints},
        [
            f"Chose candidate {index} ({candidate['trade_off']}).",
            "",
            *table(["label", "measure", "held out"], rows, left=2),
        ],
    )


def _from_front(
    front: Any,
    data: list[Path],
    columns: JudgingColumns,
    file: FileOptions,
    primary: str | None,
    rule: dict[str, object],
) -> Choice:
    roles = columns.completed(front)
    rows = file.read(data, with_features(roles, front))
    found = targets(rows, roles)
    front.set_params(missing_labels=roles.missing_labels)
    chosen = front.select(features(front, rows), **found, primary=primary, **rule)
    return _described(chosen, chosen.weights_)


def _described(chosen: BaseRanker, weights: Iterable[float]) -> Choice:
    shares = dict(zip(chosen.label_names_, weights, strict=True))
    return (
        chosen,
        {"weights": shares, "constraints": getattr(chosen, "constraints_", {})},
        table(["label", "weight"], [[label, figure(share)] for label, share in shares.items()]),
    )
