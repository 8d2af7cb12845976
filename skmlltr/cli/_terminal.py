"""Text for a terminal: messages, tables, figures and JSON."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
from tqdm import tqdm

_MOST_PLACES = 10  # beyond them a figure is rounding error


def tell(message: str) -> None:
    """One line on standard error, above any progress bar."""
    tqdm.write(printable(" ".join(message.strip().splitlines())), file=sys.stderr)


def printable(text: str) -> str:
    """Spell out control characters, so that a column's name cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> list[str]:
    """Lines of aligned columns: the first `left` of them to the left, the others to the right."""
    cells = [[printable(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return [
        "  ".join(
            cell.ljust(widths[at]) if at < left else cell.rjust(widths[at])
            for at, cell in enumerate(row)
        ).rstrip()
        for row in cells
    ]


def title(measure: str) -> str:
    return measure.replace("ndcg", "NDCG")


def figure(value: float | None, spec: str | None = None) -> str:
    return "n/a" if value is None or math.isnan(value) else format(value, spec or digits(value))


def digits(scale: float) -> str:
    """The format for figures of this size: four places, or four digits if it is large or tiny."""
    power = math.floor(math.log10(abs(scale))) if 0 < abs(scale) < math.inf else 0
    return f",.{4 if -2 <= power <= 0 else min(max(3 - power, 0), _MOST_PLACES)}f"


def json_text(document: Any) -> str:
    return json.dumps(plain(document), indent=2, allow_nan=False)


def plain(value: object) -> Any:
    """The same content in JSON's types, with None for NaN and infinity."""
    match value:
        case np.ndarray() | np.generic():
            return plain(value.tolist())
        case Mapping():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case float():
            return value if math.isfinite(value) else None
        case PurePath():
            return str(value)
    return value
