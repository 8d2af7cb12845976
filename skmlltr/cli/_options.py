"""Declaring options once for several commands, and reading the lists that they hold."""

import csv
import functools
import inspect
import json
import math
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import field, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from skmlltr._support.wording import flag_of
from skmlltr.cli.tables.cells import parse_number


def option(help: str, *names: str, metavar: str = " ", **more: Any) -> object:
    """An option. One without a `metavar` is a switch."""
    return typer.Option(*names, help=help, metavar=metavar, **more)


def panel(title: str) -> Callable[..., object]:
    """`option`, for those that ``--help`` lists under a title."""
    return functools.partial(option, rich_help_panel=title)


def argument(help: str, metavar: str) -> object:
    return typer.Argument(help=help, metavar=metavar, show_default=False)


Repeated = list[str] | None
Data = Annotated[
    list[Path],
    argument("CSV, TSV, JSON Lines, Parquet, LETOR or MSLR files, or folders of them.", "DATA..."),
]
ModelFile = Annotated[Path, argument("A saved model.", "MODEL")]


def parsed(option: object, parse: Callable[[Iterable[str]], object]) -> Any:
    """A group's field for a repeated option. It holds what `parse` makes of the option's texts."""
    metadata = {"option": Annotated[Repeated, option], "parse": parse}
    return field(default_factory=lambda: parse([]), metadata=metadata)


def _options_of(group: Any) -> list[inspect.Parameter]:
    """The fields of a dataclass that are options, as Typer needs them."""
    options = []
    for each in fields(group):
        annotation = each.metadata.get("option", each.type)
        if get_origin(annotation) is Annotated:
            default = None if "parse" in each.metadata else each.default
            kind = inspect.Parameter.KEYWORD_ONLY
            options.append(
                inspect.Parameter(each.name, kind, default=default, annotation=annotation)
            )
    return options


def _filled(group: Any, values: dict[str, Any]) -> object:
    """The dataclass, with its options taken out of `values`."""
    own = {option.name: values.pop(option.name) for option in _options_of(group)}
    for each in fields(group):
        if "parse" in each.metadata:
            own[each.name] = each.metadata["parse"](own[each.name] or [])
    return group(**own)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each dataclass parameter of a command as its fields, which are options."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += _options_of(parameter.annotation)
        else:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

    def flat(**values: object) -> None:
        made = {name: _filled(group, values) for name, group in groups.items()}
        command(**values, **made)

    flat.__name__ = command.__name__
    flat.__doc__ = command.__doc__
    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flat


def as_typed(context: typer.Context, *groups: Any) -> list[str]:
    """The options of these groups that the command was given, each as one word."""
    words = []
    for name in (each.name for group in groups for each in fields(group)):
        given = context.params[name]
        texts = [given] if isinstance(given, str) else given or []
        words += [f"{flag_of(name)}={text}" for text in texts]
    return words


def names(texts: Iterable[str] | None) -> list[str]:
    """The items of a repeated, comma-separated option. An item with a comma is in double quotes."""
    try:
        rows = [next(csv.reader([text], skipinitialspace=True)) for text in texts or ()]
    except csv.Error:
        raise ValueError(f"A line break in a list must be in double quotes: {texts!r}.") from None
    return [item.strip() for row in rows for item in row if item.strip()]


def as_item(text: str) -> str:
    """How to type one item for `names`."""
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',"\r\n') else text


def shell_list(items: Iterable[str]) -> str:
    """How to type these items for `names` at a shell."""
    return shlex.quote(",".join(map(as_item, items)))


def pairs(
    texts: Iterable[str] | None, flag: str, form: str, read: Callable[[str], Any]
) -> dict[str, Any]:
    """The ``NAME=VALUE`` items of an option. `read` gives None for a value that is not allowed."""
    found: dict[str, Any] = {}
    for item in names(texts):
        name, _, spelled = (part.strip() for part in item.rpartition("="))
        value = read(spelled)
        if not name or value is None:
            raise ValueError(f"{flag} takes {form}; got {item!r}.")
        if found.setdefault(name, value) != value:
            raise ValueError(f"{flag} names {name!r} twice.")
    return found


def per_label(texts: Sequence[str] | None, flag: str) -> dict[str, float] | None:
    return pairs(texts, flag, "LABEL=NUMBER, as in relevance=0.5", share) or None


def share(text: str) -> float | None:
    """A finite number, which may be typed as a percentage, or None if the text is not one."""
    value = parse_number(text.removesuffix("%"), ".")
    if value is None or not math.isfinite(value):
        return None
    return value / 100 if text.endswith("%") else value


def literal(text: str) -> object:
    """A setting's value: JSON, Python's True, False or None, or else the text itself."""
    words = {"true": True, "false": False, "none": None}
    try:
        return words[text.lower()] if text.lower() in words else json.loads(text)
    except json.JSONDecodeError:
        return text
