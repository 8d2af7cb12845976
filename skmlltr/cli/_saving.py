"""Saving a model and printing its verdict. Both `train` and `select` end here."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import typer

from skmlltr._certify.certificate import Certificate
from skmlltr._support.names import counted
from skmlltr.cli._ending import NOT_MET
from skmlltr.cli._output import Output
from skmlltr.cli._reports import report_lines
from skmlltr.cli._terminal import tell
from skmlltr.estimators._base import BaseRanker


def verdict_of(ranker: BaseRanker) -> str | None:
    """None for a model that held-out queries have not judged."""
    return getattr(getattr(ranker, "certificate_", None), "verdict", None)


def save(ranker: BaseRanker, out: Path) -> Path:
    """Where the model went. One that should not be shipped never replaces the file at `out`."""
    if not ranker.booster_.num_trees():
        raise ValueError("No tree was grown, so there is no model to save.")
    if _is_rejected(ranker) and out.exists():
        out = out.with_stem(f"{out.stem}.rejected")
    ranker.set_params(n_jobs=None, verbose=0).save(out)
    return out


def finish(
    ranker: BaseRanker,
    saved: Path,
    report: Path | None,
    output: Output,
    document: Mapping[str, Any],
    lines: Sequence[str],
) -> None:
    """Print the certificate, the command's own `lines` and the files, and set the exit status."""
    certificate: Certificate | None = getattr(ranker, "certificate_", None)
    n_trees = ranker.booster_.num_trees()
    outcome = {
        "model": saved,
        "report": report,
        "trees": n_trees,
        "certificate": certificate and certificate.to_dict(),
        "feasible": getattr(ranker, "feasible_", True),
        "constraints": getattr(ranker, "constraints_", {}),
    }
    files = [f"Saved {counted(n_trees, 'tree')} to {saved}", *report_lines(report)]
    blocks = [str(certificate or "").splitlines(), lines, files]
    output.result(
        {**outcome, **document}, [line for block in blocks if block for line in ["", *block]][1:]
    )
    if verdict_of(ranker) == "keep":
        tell(f'warning: The verdict is "keep", so do not ship {saved}. export will refuse it.')
    elif verdict_of(ranker) == "unclear":
        tell(f'warning: The verdict is "unclear": {saved} is not known to be better.')
    if _is_rejected(ranker):
        raise typer.Exit(NOT_MET)


def _is_rejected(ranker: BaseRanker) -> bool:
    return verdict_of(ranker) == "keep" or not getattr(ranker, "feasible_", True)
