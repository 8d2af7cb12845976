"""``skmlltr sweep``"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from skmlltr._kernels.jit import thread_count
from skmlltr._support.errors import InfeasibleError
from skmlltr.cli._goal import Primary
from skmlltr.cli._lightgbm_errors import blaming_booster_params
from skmlltr.cli._log import Log
from skmlltr.cli._measuring import MeasureOptions
from skmlltr.cli._methods import ModelOptions, TradeOffOptions, trade_off, without_none
from skmlltr.cli._models import load_models
from skmlltr.cli._options import Data, Repeated, literal, names, option, per_label
from skmlltr.cli._output import Output
from skmlltr.cli._reports import source_of
from skmlltr.cli._terminal import tell
from skmlltr.cli.run_folder.folder import RunFolder
from skmlltr.cli.run_folder.results import plan_of, record_of, show, write_files
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.joining import digest
from skmlltr.cli.tables.options import FileOptions, Validation
from skmlltr.cli.tables.roles import checked_roles, known_features, with_segments
from skmlltr.cli.tables.targets import label_names
from skmlltr.estimators._base import BaseRanker
from skmlltr.model_selection import ParetoSweep


def sweep(
    *,
    data: Data,
    out: Annotated[Path, option("The folder for the results and models.", metavar="FOLDER")],
    cv: Annotated[
        int | None, option("Folds, split by query.", metavar="N", min=2, show_default="5")
    ] = None,
    validation: Validation = None,
    output: Output,
    roles: Columns,
    measures: MeasureOptions,
    trade_offs: Annotated[
        int | None,
        trade_off("How many to try: by default 5 for two labels, and 25 for more.", metavar="N"),
    ] = None,
    primary: Primary = None,
    listed: TradeOffOptions,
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
    model.method = model.method or "wc-mgda"
    folder = RunFolder(out)
    folder.check(output.overwrite)
    if cv and validation:
        raise ValueError("Give either --cv or --validation, which takes the place of the folds.")
    if model.method == "front":
        raise ValueError("--method front needs no sweep. Use skmlltr train, then skmlltr select.")
    if model.method == "guardrail" and not grid:
        raise ValueError("A guardrail sweep needs limits: --grid max_drop.LABEL=0.01,0.03,0.1.")
    stated = without_none(primary=primary, relative=listed.relative or None)
    ranker = model.ranker(stated, roles, n_jobs=None if model.jobs is None else 1)
    varied = _grid(model, ranker, grid or [])
    search = ParetoSweep(
        ranker,
        trade_offs=_trade_offs(model, ranker, trade_offs, listed),
        param_grid=varied or None,
        **without_none(cv=cv),
        random_state=model.seed,
        n_jobs=thread_count(model.jobs),
        verbose=int(not output.quiet),
    )

    table = file.read(data, roles)
    labels = label_names(table, roles)
    if len(labels) == 1:
        raise ValueError(
            f"A sweep trades off two or more labels, and has only {labels[0]!r}. Name more in "
            "--labels, or fit this one with skmlltr train."
        )
    roles = checked_roles(table, roles)
    log = Log.for_training(table, with_segments(table, roles, as_feature=False))
    if getattr(ranker, "primary", "") is None and "primary" not in varied:
        ranker.primary = labels[0]
        tell(f"No --primary was given, so the first label, {ranker.primary!r}, is the primary.")
    ranker.set_params(**measures.parameters(labels, file.format))
    ranker.known_features = known_features(table, roles, list(log.features))
    production = log.runnable(load_models(roles.reference_model))
    held_out = log.validation(validation, file) if validation else None
    arguments = log.arguments(production, held_out)
    read = [*data, *(validation or ()), *map(Path, roles.reference_model)]
    settings = {"method": model.method, "data_sha256": digest(read)} | vars(file) | asdict(roles)
    settings |= {"reference": next(iter(roles.references), None), "references": roles.references}
    plan = plan_of(search, settings)
    facets = (held_out or log).facets(roles.segment[1:])
    has_booster_params = bool(ranker.booster_params) or "booster_params" in varied

    with folder.working(plan, output.overwrite) as resumed:
        doing = "Resuming the sweep of" if resumed else "Sweeping"
        output.progress(f"{doing} {model.method} on {source_of(data)}: {log}.")
        try:
            with blaming_booster_params(has_booster_params):
                search._fit(**arguments, checkpoint=folder.fits, facets=facets)
        except KeyboardInterrupt:
            tell("Stopped. The same command resumes from the finished fits.")
            raise
        record = record_of(search, plan, source_of(data), log.size)
        with folder.publishing(output.overwrite) as stage:
            write_files(search, record, stage, out)
    show(record, out, output)
    if not any(c["feasible"] for c in record["results"]["candidates"] if c["baseline_for"] is None):
        raise InfeasibleError("Every trade-off missed its limits. Only the baselines were saved.")


def _trade_offs(
    model: ModelOptions, ranker: BaseRanker, count: int | None, listed: TradeOffOptions
) -> Any:
    chosen: Any = "auto" if count is None else count
    for name, texts in {"preference": listed.preference, "bounds": listed.bounds}.items():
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
