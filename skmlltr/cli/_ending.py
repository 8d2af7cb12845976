"""How a command ends: its warnings, its one line of error, and its exit status."""

import io
import sys
import warnings
from collections.abc import Callable
from typing import Any

import typer
from lightgbm.basic import LightGBMError

from skmlltr._support.errors import InfeasibleError, VerdictWarning
from skmlltr._support.wording import command_line_wording
from skmlltr.cli._terminal import tell

BAD_INPUT = 2
NOT_MET = 3
_UsageError: Any = typer.BadParameter.__base__  # Typer's own or Click's, depending on the release


def status_of(command: Callable[[], int]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    told: set[str] = set()

    def warn_once(message: Warning | str, *_: Any) -> None:
        if str(message) not in told:
            told.add(str(message))
            tell(f"warning: {message}")

    with warnings.catch_warnings(), command_line_wording():
        warnings.showwarning = warn_once  # type: ignore[assignment]
        warnings.simplefilter("ignore", VerdictWarning)  # the commands print the certificate
        try:
            return command()
        except _UsageError as error:
            place = error.ctx.command_path if error.ctx else "skmlltr"
            return _fail(f"{error.format_message().rstrip('.')} (see '{place} --help')")
        except InfeasibleError as error:
            return _fail(error, NOT_MET)
        except OSError as error:
            return _fail(f"{error.filename}: {error.strerror}." if error.filename else error)
        except (ValueError, ImportError, LightGBMError) as error:
            return _fail(error)
        except MemoryError:
            return _fail("There is not enough memory. Use fewer rows, columns or --jobs.", 1)


def _fail(cause: object, status: int = BAD_INPUT) -> int:
    tell(f"error: {cause}")
    return status
