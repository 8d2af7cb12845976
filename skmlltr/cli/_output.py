"""The options that every command has for what it writes and prints."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from skmlltr.cli._options import panel
from skmlltr.cli._terminal import json_text, printable, tell
from skmlltr.cli.tables.joining import parts

_output = panel("Output")


@dataclass(kw_only=True)
class Output:
    overwrite: Annotated[bool, _output("Replace files that already exist.", "--overwrite")] = False
    as_json: Annotated[bool, _output("Print the result as JSON.", "--json")] = False
    quiet: Annotated[bool, _output("Show no progress.", "--quiet", "-q")] = False

    def check(
        self, path: Path | None, others: Iterable[Path | str | None] = (), flag: str = "--out"
    ) -> None:
        """Refuse a file that could not or should not be written, before any work is done."""
        if path is None:
            return
        if path.is_dir():
            raise ValueError(f"{flag} must name a file, and {path} is a folder.")
        if not path.parent.is_dir():
            raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.")
        if not os.access(path.parent, os.W_OK):
            raise ValueError(f"Cannot write {path}: the folder {path.parent} is read-only.")
        if path.exists() and not path.is_file():
            raise ValueError(f"{flag} must name an ordinary file, and {path} is not one.")
        used = (part for other in others if other for part in parts(Path(other)))
        if any(_is_same(path, part) for part in used):
            raise ValueError(f"{flag} names {path}, which this command reads or already writes.")
        if path.exists() and not self.overwrite:
            raise ValueError(f"{path} already exists. Choose another {flag}, or give --overwrite.")

    def progress(self, message: str) -> None:
        if not self.quiet:
            tell(message)

    def result(self, document: Mapping[str, object], lines: Iterable[str]) -> None:
        print(json_text(document) if self.as_json else "\n".join(map(printable, lines)), flush=True)


def _is_same(one: Path, other: Path) -> bool:
    both_exist = one.exists() and other.exists()
    return one.samefile(other) if both_exist else one.resolve() == other.resolve()
