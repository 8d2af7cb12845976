"""The report of a front on held-out queries."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from skmlltr._certify.goal import Goal
from skmlltr._report.report import Report, example_goal
from skmlltr._support.wording import flag_of
from skmlltr.cli._log import Log
from skmlltr.cli._options import as_item
from skmlltr.cli._report_options import source_of
from skmlltr.cli._reporting import typed
from skmlltr.cli.tables.columns import JudgingColumns
from skmlltr.cli.tables.options import FileOptions
from skmlltr.estimators._for_commands import front_evaluator


def front_page(
    front: Any, saved: Path, goal: Goal | None, log: Log, data: Sequence[Path], file: FileOptions
) -> Report:
    """Its command repeats the options that `log` was read with. The default goal is an example."""
    evaluate = front_evaluator(front, **log.arguments())
    opening = goal or example_goal(front.measures_)
    options = {role.name: getattr(log.roles, role.name) for role in fields(JudgingColumns)}
    options |= {"data": list(map(typed, data)), **vars(file)}
    words = [
        f"{flag_of(name)}={text}" for name, own in options.items() for text in _texts(name, own)
    ]
    return Report(
        source=source_of(data),
        evaluation=evaluate(opening),
        goal=opening,
        is_example=goal is None,
        select=["skmlltr", "select", typed(saved), *words],
        fixed_primary=True,
        fixed_labels=True,
    )


def _texts(name: str, value: Any) -> list[str]:
    """What to type after an option, once for each use."""
    if not value:
        return []
    if isinstance(value, str):
        return [value]
    if name in ("data", "reference_model"):
        return list(value)
    if name == "map_label":
        pairs = [(label, *grade) for label, grades in value.items() for grade in grades.items()]
        return [f"{label}={as_item(f'{word}:{number}')}" for label, word, number in pairs]
    if isinstance(value, Mapping):
        value = [f"{key}={own}" if key else own for key, own in value.items()]
    return [",".join(map(as_item, value))]
