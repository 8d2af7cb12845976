"""From a sweep's fits to its table of results."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from skmlltr._measures.scoring import Scoring
from skmlltr._support.errors import warn_caller
from skmlltr._support.names import listed
from skmlltr.metrics import pareto_mask
from skmlltr.model_selection._sweep.runner import ALL, Runner


def results_table(runner: Runner, error_score: float) -> dict[str, np.ndarray]:
    """`cv_results_`."""
    names = runner.scoring.names
    candidates = runner.candidates
    folds = range(len(runner.splits))
    indices = range(len(candidates))
    fits = list(map(runner.fits_of, indices))
    feasible = np.array(list(map(runner.is_feasible, indices)))
    warnings = [next((text for fit in row for text in fit.warnings), None) for row in fits]
    errors = [next((fit.error for fit in row if fit.error), None) for row in fits]
    if not feasible.any():
        cause = next(filter(None, [*errors, *warnings]))
        raise ValueError(f"No candidate could be fitted. The first cause: {cause}")

    figure = partial(_figure, runner)
    means = np.full((len(candidates), len(folds), len(runner.scoring.measures)), error_score)
    for (fold, index), outcome in runner.outcomes.items():
        if fold != ALL and outcome.error is None:
            means[index, fold] = _fold_mean(runner, fold, outcome.held_out.values)
    complete = np.array([all(runner.outcomes[f, i].error is None for f in folds) for i in indices])
    params = [c.params(runner.trade_off(ALL, index) or {}) for index, c in enumerate(candidates)]
    positions = [None if c.position is None else tuple(c.position.tolist()) for c in candidates]
    baselines = [None if c.baseline is None else names[c.baseline] for c in candidates]
    titles = [f"trade-off {at}" if x is None else f"{x} only" for at, x in enumerate(baselines)]
    n_fallbacks = [sum(fit.figures.get("n_fallbacks", 0) for fit in row) for row in fits]

    table = {
        "params": objects(params),
        "name": objects(titles),
        "position": objects(positions),
        "baseline": objects(baselines),
    }
    for key in sorted({key for candidate in candidates for key in candidate.setting}):
        table[f"param_{key}"] = objects([candidate.setting.get(key) for candidate in candidates])
    train_cost = figure("train_cost", len(names))
    test_cost = figure("test_cost", len(names))
    table |= _label_columns(names, means, train_cost, test_cost, complete)
    table |= {
        "mean_test_mwl": figure("test_mwl").mean(axis=1),
        "mean_train_ray_error": figure("ray_error").mean(axis=1),
        "mean_fit_time": figure("fit_time").mean(axis=1),
        "n_fallbacks": np.array(n_fallbacks),
        "feasible": feasible,
        "warning": objects(warnings),
        "error": objects(errors),
        "is_pareto": np.zeros(len(candidates), dtype=bool),
    }
    points = merits(table, runner.scoring)[feasible]
    table["is_pareto"][feasible] = pareto_mask(points, maximize=True)
    return table


def merits(table: dict[str, np.ndarray], scoring: Scoring) -> np.ndarray:
    """Each candidate's mean held-out measures, free of units."""
    means = [table[f"mean_test_{name}"] for name in scoring.names]
    return scoring.unit_free(np.column_stack(means))


def _fold_mean(runner: Runner, fold: int, per_query: np.ndarray) -> np.ndarray:
    weights = runner.scoring.weights[runner.splits[fold][1]]
    return runner.scoring.reducer.mean(per_query, weights)


def check_names(names: Sequence[str]) -> None:
    """A label's name must not make its column the same as another."""
    taken = {"mwl", *(f"{kind}_{name}" for kind in ("ndcg", "cost") for name in names)}
    clashing = listed(name for name in names if name in taken)
    if clashing:
        raise ValueError(
            f"Rename the label {clashing}: cv_results_ uses that name for another figure."
        )


def objects(values: Sequence[object]) -> np.ndarray:
    return np.fromiter(values, dtype=object, count=len(values))


def aims(runner: Runner) -> dict[str, np.ndarray]:
    """The trade-offs' rays and bounds as `ParetoFrontDisplay` takes them: means over the folds."""
    n_labels = len(runner.scoring.names)
    trade_offs = [candidate.baseline is None for candidate in runner.candidates]
    rays = _figure(runner, "ray", 2, n_labels)[trade_offs].mean(axis=1)
    bounds = _figure(runner, "bounds", n_labels)[trade_offs].mean(axis=1)
    found = {"rays": rays, "bounds": bounds}
    return {name: values for name, values in found.items() if not np.isnan(values).all()}


def _figure(runner: Runner, name: str, *shape: int) -> np.ndarray:
    """Candidates x folds x `shape`, with NaN where a fit has no such figure."""
    values = np.full((len(runner.candidates), len(runner.splits), *shape), np.nan)
    for (fold, index), outcome in runner.outcomes.items():
        if fold != ALL:
            values[index, fold] = outcome.figures.get(name, np.nan)
    return values


def _label_columns(
    names: Sequence[str],
    means: np.ndarray,
    train_cost: np.ndarray,
    test_cost: np.ndarray,
    complete: np.ndarray,
) -> dict[str, np.ndarray]:
    """Each array is candidates x folds x labels; `means` has the labels' NDCGs last."""
    columns = {}
    for label, name in enumerate(names):
        for key, axis in {name: label, f"ndcg_{name}": len(names) + label}.items():
            values = means[..., axis]
            # A fold in which no query has a positive label is NaN for all, and does not count.
            counts = ~np.isnan(values[complete]).any(axis=0)
            counted = values[:, counts] if counts.any() else values
            columns[f"mean_test_{key}"] = counted.mean(axis=1)
            columns[f"std_test_{key}"] = counted.std(axis=1)
            columns |= {f"split{i}_test_{key}": split for i, split in enumerate(values.T)}
        columns[f"mean_train_cost_{name}"] = train_cost[:, :, label].mean(axis=1)
        columns[f"std_train_cost_{name}"] = train_cost[:, :, label].std(axis=1)
        columns[f"mean_test_cost_{name}"] = test_cost[:, :, label].mean(axis=1)
    return columns


def reference_results(runner: Runner, per_query: np.ndarray) -> dict[str, float]:
    """The reference's row of results, on the same folds and training rows as the baselines'."""
    names = runner.scoring.names
    folds = enumerate(runner.splits)
    means = np.array([[_fold_mean(runner, fold, per_query[test]) for fold, (_, test) in folds]])
    costs = [_figure(runner, f"reference_{side}_cost", len(names)) for side in ("train", "test")]
    fitted = np.isfinite(costs[0]).all(axis=(1, 2))
    is_baseline = [candidate.baseline is not None for candidate in runner.candidates]
    first = [np.argmax(fitted * np.add(1, is_baseline))]
    columns = _label_columns(names, means, costs[0][first], costs[1][first], np.array([True]))
    return {name: float(column[0]) for name, column in columns.items()}


def warn_of_fits(table: dict[str, np.ndarray]) -> None:
    """One warning for all that failed, and one for all that fell short."""
    total = len(table["error"])
    failed = table["error"].astype(bool)
    if failed.any():
        warn_caller(
            f"{failed.sum()} of {total} candidates failed to fit, and cannot be on the front. "
            f"cv_results_['error'] has the causes. The first: {table['error'][failed][0]}",
            FitFailedWarning,
        )
    missed = np.flatnonzero(~table["feasible"] & ~failed).tolist()
    warned = np.flatnonzero(table["warning"]).tolist()
    if warned:
        infeasible = f" Left off the front for missing a limit: {listed(missed)}."
        first = (missed or warned)[0]
        warn_caller(
            f"Fits of {len(warned)} of {total} candidates gave a warning; the results' column "
            f"'warning' has each one's first.{infeasible if missed else ''} "
            f"Candidate {first}: {table['warning'][first]}",
            ConvergenceWarning,
        )
