"""``skmlltr report``"""

from pathlib import Path
from typing import Annotated

from skmlltr.cli._models import load_model
from skmlltr.cli._options import Overwrite, argument, option
from skmlltr.cli._reporting import guardrail_report, write_report
from skmlltr.cli._terminal import Terminal
from skmlltr.cli.run_folder.folder import REPORT, RunFolder
from skmlltr.cli.run_folder.results import folder_report
from skmlltr.cli.tables.writing import check_output


def report(
    *,
    source: Annotated[
        Path, argument("A model that train certified, or a sweep's folder.", "SOURCE")
    ],
    out: Annotated[
        Path | None,
        option("Where to write it.", metavar="FILE", show_default="MODEL.html or RUN/report.html"),
    ] = None,
    overwrite: Overwrite = False,
    terminal: Terminal,
) -> None:
    """Write the page for those who decide, with no data and no training.

    `skmlltr report new.skmlltr`
    """
    if source.is_dir():
        folder = RunFolder(source)
        record = folder.record()
        own = source / REPORT
        replacing = overwrite or (out is None and not own.is_symlink())
        out = out or own
        check_output(out, replacing, set(folder.files()) - {own})
        page = folder_report(record, folder.held_out(), source)
    else:
        page = guardrail_report(load_model(source), source)
        out = out or source.with_suffix(".html")
        check_output(out, overwrite, [source])
    write_report(page, out)
    terminal.result({"report": out}, [f"Report: {out.absolute()}"])
