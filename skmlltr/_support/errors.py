"""Errors that callers tell apart from bad input, and warnings that point at the caller."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from sklearn.exceptions import ConvergenceWarning

_PASSED_THROUGH = ("skmlltr", "sklearn", "joblib")
_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


class InfeasibleError(ValueError):
    """No model met the bounds or limits that were asked for."""

    certificate: Any = None  # the nearest model's, if held-out queries judged it


class VerdictWarning(ConvergenceWarning):
    """A model's certificate does not say "ship"."""


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however deep in a fit, pipeline or search this is."""
    messages = _collected.get()
    if messages is not None:
        messages.append(message)
        return
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _PASSED_THROUGH:
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gather this thread's `warn_caller` messages. `catch_warnings` would take every thread's."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


def warn_convergence(message: str) -> None:
    warn_caller(message, ConvergenceWarning)
