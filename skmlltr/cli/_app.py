"""The list of commands. Only the one that is run is imported, so that help comes at once."""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated

import typer

from skmlltr._version import __version__

COMMANDS = {  # each is the function of that name in commands/NAME.py
    "demo": "See train, export and check on a simulated shop.",
    "train": "Train the best model within your limits, and say whether to ship it.",
    "export": "Write a model for a serving engine.",
    "check": "Judge a model's limits on new queries, as a gate for CI.",
    "select": "Choose the model for other limits, with no training.",
    "report": "Draw the report of a model or a sweep again.",
    "evaluate": "Measure and compare any models or scores.",
    "predict": "Score and rank each row of a file.",
    "sweep": "Cross-validate a method over a range of trade-offs.",
}
_HELP = ["--help", "-h"]


def main(args: Sequence[str] | None = None) -> int:
    """Run one command, by default that of ``sys.argv``, and return its exit status."""
    words = list(sys.argv[1:] if args is None else args) or ["--help"]
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": _HELP},
    )
    app.callback(invoke_without_command=True)(_skmlltr)
    for name, summary in COMMANDS.items():
        app.command(name, short_help=summary)(_imported(name) if name in words else lambda: None)

    def run() -> int:
        return typer.main.get_command(app).main(words, "skmlltr", standalone_mode=False) or 0

    if set(words) <= {*_HELP, "--version"}:
        return run()
    from skmlltr.cli._ending import status_of

    return status_of(run)


def _imported(name: str) -> Callable[..., None]:
    from skmlltr.cli._options import with_groups

    return with_groups(getattr(import_module(f"skmlltr.cli.commands.{name}"), name))


def _skmlltr(
    version: Annotated[
        bool, typer.Option("--version", metavar=" ", help="Show the version and exit.")
    ] = False,
) -> None:
    """Train a ranker that gains on one label within limits on others, and know if it is worth it.

    Start with `skmlltr demo`. On your own log the order is train, export, check. The exit status
    is 2 for bad input, and 3 for a model that should not be shipped.
    """
    if version:
        print(f"skmlltr {__version__}")
        raise typer.Exit
