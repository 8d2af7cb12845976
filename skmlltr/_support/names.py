"""Naming things in error messages."""

import difflib
from collections.abc import Iterable, Sequence


def listed(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(name: str, known: Sequence[str]) -> str:
    """A sentence that offers the known name nearest to a misspelt one, or lists them."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f"Did you mean {by_folded[nearest[0]]!r}?" if nearest else f"There are: {listed(known)}."


def counted(count: int, noun: str, plural: str = "") -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
