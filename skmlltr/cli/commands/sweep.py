"""``skmlltr sweep``"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from skmlltr.cli._goal import Primary
from skmlltr.cli._lightgbm_errors import blaming_booster_params
from skmlltr.cli._log import Log, as_validation
from skmlltr.cli._measuring import MeasureOptions
from skmlltr.cli._methods import (
    ModelOptions,
    Relative,
    check_relative,
    trade_off,
    without_none,
)
from skmlltr.cli._models import load_models
from skmlltr.cli._options import (
    Data,
    Overwrite,
    Repeated,
    literal,
    names,
    option,
    per_label,
)
from skmlltr.cli._report_options import facets_of, source_of
from skmlltr.cli._terminal import Terminal, tell
from skmlltr.cli.run_folder.folder import RunFolder
from skmlltr.cli.run_folder.running import run_sweep
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.joining import digest
from skmlltr.cli.tables.options import FileOptions, Validation
from skmlltr.cli.tables.roles import refuse_guesses, with_segments
from skmlltr.estimators._base import BaseRanker
from skmlltr.model_selection import ParetoSweep

_EACH = "Each use is one candidate, in place of generated ones."


def sweep(
    *,
    data: Data,
    out: Annotated[Path, option("The folder for the results and models.", metavar="FOLDER")],
    overwrite: Overwrite = False,
    cv: Annotated[
        int | None, option("Folds, split by query.", metavar="N", min=2, show_default="5")
    ] = None,
    validation: Validation = None,
    terminal: Terminal,
    roles: Columns,
    measures: MeasureOptions,
    trade_offs: Annotated[
        int | None,
        trade_off("How many to try: by default 5 for two labels, and 25 for more.", metavar="N"),
    ] = None,
    preference: Annotated[
        Repeated, trade_off(f"Weights on the labels' costs. {_EACH}", metavar="LABEL=X")
    ] = None,
    primary: Primary = None,
    bounds: Annotated[
        Repeated, trade_off(f"Upper bounds on training costs. {_EACH}", metavar="LABEL=X")
    ] = None,
    relative: Relative = False,
    grid: Annotated[
        Repeated,
        trade_off(
            "Values of a parameter to try with each trade-off, as in num_leaves=15,63.",
            metavar="NAME=X,Y",
        ),
    ] = None,
    model: ModelOptions,
    file: FileOptions,
) -> None:
    """Cross-validate a range of trade-offs, and write the front, its models and a report.

    If a sweep is interrupted, the same command resumes it.

    `skmlltr sweep log.csv --labels relevance,revenue --out run`
    """
    model = model.with_method("wc-mgda")
    folder = RunFolder(out)
    folder.check(overwrite)
    if cv and validation:
        raise ValueError("Give either --cv or --validation, which takes the place of the folds.")
    if model.method == "front":
        raise ValueError("--method front needs no sweep. Use skmlltr train, then skmlltr select.")
    if model.method == "guardrail" and not grid:
        raise ValueError("A guardrail sweep needs limits: --grid max_drop.LABEL=0.01,0.03,0.1.")
    stated = without_none(primary=primary, relative=relative or None)
    ranker = model.ranker(stated, roles)
    varied = _grid(model, ranker, grid or [])
    search = ParetoSweep(
        ranker,
        trade_offs=_trade_offs(model, ranker, trade_offs, preference=preference, bounds=bounds),
        param_grid=varied or None,
        **without_none(cv=cv),
        random_state=model.seed,
    )
    check_relative(ranker, roles.references)

    table = file.read(data, roles)
    refuse_guesses(table, roles)
    log = Log.for_training(table, with_segments(table, roles, as_feature=False))
    labels = list(log.targets["y"])
    if len(labels) == 1:
        raise ValueError(
            f"A sweep trades off two or more labels, and has only {labels[0]!r}. Name more in "
            "--labels, or fit this one with skmlltr train."
        )
    if getattr(ranker, "primary", "") is None and "primary" not in varied:
        ranker.primary = labels[0]
        tell(f"No --primary was given, so the first label, {ranker.primary!r}, is the primary.")
    ranker.set_params(**measures.parameters(labels, file.format))
    production = log.runnable(load_models(roles.reference_model))
    arguments = log.arguments(production)
    judged = log
    if validation:
        judged = log.validation(validation, file)
        arguments |= as_validation(judged.arguments(production))
    read = [*data, *(validation or ()), *map(Path, roles.reference_model)]
    settings = {"method": model.method, "data_sha256": digest(read)} | vars(file) | asdict(roles)
    settings |= {"reference": next(iter(roles.references), None), "references": roles.references}
    with blaming_booster_params(bool(ranker.booster_params) or "booster_params" in varied):
        run_sweep(
            search,
            arguments,
            about={"source": source_of(data), "simulated": False, "data": log.size},
            settings=settings,
            folder=folder,
            overwrite=overwrite,
            jobs=model.jobs,
            terminal=terminal,
            facets=facets_of(judged.table, roles, roles.segment[1:]),
        )


def _trade_offs(
    model: ModelOptions, ranker: BaseRanker, count: int | None, **listed: Repeated
) -> Any:
    chosen: Any = "auto" if count is None else count
    for name, texts in listed.items():
        if getattr(ranker, name, None) not in (None, "balanced"):
            raise ValueError(f"--set: a sweep varies {name}. List its values with --{name}.")
        if texts:
            model.require(name)
            if count is not None:
                raise ValueError(f"Give either --trade-offs or --{name}.")
            chosen = [per_label([text], f"--{name}") for text in texts]
    return chosen


def _grid(model: ModelOptions, ranker: Any, texts: list[str]) -> dict[str, list[object]]:
    """Each ``NAME=X,Y``, and each ``NAME.KEY=X,Y`` as values of an entry of the dict NAME."""
    grid: dict[str, list[Any]] = {}
    for text in texts:
        name, key, spelled = model.assignment(text, "--grid", grid)
        values = [literal(item) for item in names([spelled])]
        if not values:
            raise ValueError(f"--grid gives no value for {name}.")
        if key is not None:
            fixed = getattr(ranker, name)
            bases = grid.get(name, [fixed if isinstance(fixed, dict) else {}])
            values = [base | {key: value} for base in bases for value in values]
        grid[name] = values
    return grid
