"""The parts of a message that Python and the command line spell differently."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

_on_command_line = ContextVar("on_command_line", default=False)

_RENAMED_OPTIONS = {
    "sample_weight": "--weight",
    "reference_scores": "--reference",
    "reference_scores_val": "--reference",
    "categorical_features": "--categorical",
    "known_features": "--keep-feature",
    "qid_column": "--qid",
    "X_val": "--validation",
    "y": "--labels",
    "n_jobs": "--jobs",
}
_SAME_NAME_OPTIONS = {
    "at_least", "at_most", "bounds", "cache_mb", "confidence", "cv", "early_stopping_rounds",
    "gain", "init_model", "k", "learning_rate", "max_drop", "max_trees", "measure",
    "min_child_samples", "min_gain", "min_ndcg", "minimize", "n_estimators", "num_leaves",
    "page_cap", "position", "position_biased", "preference", "primary", "reference_model",
    "segment", "time", "trade_offs", "user", "local_listen_port", "category_columns",
}  # fmt: skip


def flag_of(parameter: str) -> str:
    return _RENAMED_OPTIONS.get(parameter, "--" + parameter.replace("_", "-"))


def spelled(parameter: str) -> str:
    """The parameter's name, or on the command line its option, if it has one."""
    has_option = parameter in _RENAMED_OPTIONS or parameter in _SAME_NAME_OPTIONS
    return flag_of(parameter) if has_option and _on_command_line.get() else parameter


def row_number(index: Any) -> int:
    """Python counts rows from 0, and the command line from 1."""
    return int(index) + 1 if _on_command_line.get() else int(index)


def phrase(*, python: str, command: str) -> str:
    """For advice that differs by more than a name."""
    return command if _on_command_line.get() else python


@contextmanager
def command_line_wording(wanted: bool = True) -> Iterator[None]:
    token = _on_command_line.set(wanted)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def keeping_wording(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, wording its messages as here even when another thread or process runs it."""
    return partial(_call, _on_command_line.get(), function)


def _call(on_command_line: bool, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with command_line_wording(on_command_line):
        return function(*args, **kwargs)
