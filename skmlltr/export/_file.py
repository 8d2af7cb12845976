"""What the writer of each format returns, and the names it may use."""

import json
import re
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field

from skmlltr._data.categories import Category


@dataclass(frozen=True)
class File:
    """An exported model and the terms on which the engine gives the ranker's scores."""

    content: bytes
    engine_versions: str
    precision: str
    names: Sequence[str]  # The engine's name for each feature.
    missing: Sequence[float | None]  # What to send for a missing value; None is NaN or nothing.
    score_shift: float = 0.0
    extra: Mapping[str, object] = field(default_factory=dict)
    feature_set: bytes | None = None  # A second file, for an engine that keeps queries apart.


def as_json(document: object) -> str:
    return json.dumps(document, separators=(",", ":"), allow_nan=False)


def as_indexed(value: Category) -> Category:
    """A whole number as an integer, which an integer field takes. pandas may hold 20 as 20.0."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole else value


def free_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def url_name(name: str) -> str:
    """A model's name that needs no quoting in a URL or a query."""
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)


def engine_names(names: Sequence[str], can_hold: Callable[[str], object]) -> list[str]:
    """Keep the names that the engine can hold; make distinct plain identifiers of the others."""
    taken = {name for name in names if can_hold(name)}

    def replacement(name: str, position: int) -> str:
        plain = "_".join(re.findall(r"[A-Za-z0-9]+", name)) or str(position)
        if plain[0].isdigit() or not can_hold(plain):
            plain = f"feature_{plain}"
        while plain in taken:
            plain += f"_{position}"
        taken.add(plain)
        return plain

    return [name if can_hold(name) else replacement(name, i) for i, name in enumerate(names)]
