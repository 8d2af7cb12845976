"""``skmlltr report``"""

from pathlib import Path
from typing import Annotated

from skmlltr.cli._models import load_model
from skmlltr.cli._options import argument, option
from skmlltr.cli._output import Output
from skmlltr.cli._reports import guardrail_report, report_lines, write_report
from skmlltr.cli.run_folder.folder import REPORT, RunFolder
from skmlltr.cli.run_folder.results import folder_report


def report(
    *,
    source: Annotated[
        Path, argument("A model that train certified, or a sweep's folder.", "SOURCE")
    ],
    out: Annotated[
        Path | None,
        option("Where to write it.", metavar="FILE", show_default="MODEL.html or RUN/report.html"),
    ] = None,
    output: Output,
) -> None:
    """Write the page for those who decide, with no data and no training.

    `skmlltr report new.skmlltr`
    """
    if source.is_dir():
        folder = RunFolder(source)
        record = folder.record()
        own = source / REPORT
        output.overwrite |= out is None and not own.is_symlink()
        out = out or own
        output.check(out, set(folder.files()) - {own})
        page = folder_report(record, folder.held_out(), source)
    else:
        page = guardrail_report(load_model(source), source, source.name)
        out = out or source.with_suffix(".html")
        output.check(out, [source])
    write_report(page, out)
    output.result({"report": out}, report_lines(out))
