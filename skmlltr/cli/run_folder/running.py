"""Running a sweep into a folder."""

import platform
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from skmlltr._kernels.jit import thread_count
from skmlltr._report.segments import Facets
from skmlltr._support.errors import InfeasibleError
from skmlltr._version import __version__
from skmlltr.cli._log import in_words
from skmlltr.cli._terminal import Terminal, plain, tell
from skmlltr.cli.run_folder.folder import FORMAT, RunFolder, model_file
from skmlltr.cli.run_folder.results import show, write_files
from skmlltr.model_selection import ParetoSweep
from skmlltr.model_selection._sweep.summary import summary

_LIBRARIES = ("lightgbm", "numpy", "pandas", "numba", "joblib", "scikit-learn", "cvxpy", "clarabel")


def run_sweep(
    sweep: ParetoSweep,
    arguments: Mapping[str, Any],
    *,
    about: Mapping[str, Any],
    settings: Mapping[str, Any],
    folder: RunFolder,
    overwrite: bool,
    jobs: int | None,
    terminal: Terminal,
    facets: Facets,
) -> None:
    """Fit or resume a `ParetoSweep`, write its folder and print its front.

    `about` says what the data is. `settings` holds all that decides the results, other than the
    parameters of `sweep`: the method's name, a digest of the data and how it was read.
    """
    parameters = sweep.estimator.get_params() | sweep.get_params(deep=False)
    for name in ("estimator", "n_jobs", "verbose", "refit", "error_score"):
        del parameters[name]
    versions = {"skmlltr": __version__} | {name: version(name) for name in _LIBRARIES}
    plan = {"settings": {**settings, **parameters}, "versions": versions}
    sweep.set_params(
        n_jobs=thread_count(jobs),
        estimator__n_jobs=None if jobs is None else 1,
        verbose=int(not terminal.quiet),
    )

    with folder.working(plan, overwrite) as resumed:
        terminal.progress(
            f"{'Resuming the sweep of' if resumed else 'Sweeping'} {settings['method']} on "
            f"{about['source']}: {in_words(about['data'])}."
        )
        try:
            sweep._fit(**arguments, checkpoint=folder.fits, facets=facets)
        except KeyboardInterrupt:
            tell("Stopped. The same command resumes from the finished fits.")
            raise
        results = {**about, "method": settings["method"], "k": sweep.estimator.k}
        results |= summary(sweep, settings.get("references", ()))
        for index, candidate in enumerate(results["candidates"]):
            candidate["model"] = model_file(index) if index in sweep._models else None
        versions["python"] = platform.python_version()
        record = plain(FORMAT | plan | {"results": results})
        with folder.publishing(overwrite) as stage:
            write_files(sweep, record, stage, folder.path)
    show(record, folder.path, terminal)
    if not any(c["feasible"] for c in results["candidates"] if c["baseline_for"] is None):
        raise InfeasibleError("Every trade-off missed its limits. Only the baselines were saved.")
