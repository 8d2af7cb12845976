"""A fit's sums and trees so far, in a file on the client.

Everything that a fit decides follows from these. So replaying them restores its state, whatever
the ranker, and on any number of workers.
"""

import json
import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import filelock
import numpy as np

from skmlltr._lightgbm.forest import Tree
from skmlltr._support.names import listed
from skmlltr._version import __version__

_HEADER = b"skmlltr checkpoint\n"


@dataclass(frozen=True)
class History:
    totals: deque[list[float]] = field(default_factory=deque)
    # By grower, with None for a round that found no split.
    trees: dict[int, list[Tree | None]] = field(default_factory=lambda: defaultdict(list))


@dataclass(frozen=True)
class Checkpoint:
    """After the header, a line of JSON says which fit this is. The others are sums and trees."""

    path: Path
    settings: Mapping[str, object]  # all that makes the fit, but for its data and `draws`
    draws: np.random.RandomState  # the fit's own, which a resumed fit takes from the file

    @contextmanager
    def open(self, digests: Mapping[str, object]) -> Iterator[tuple[History, BinaryIO]]:
        """What is there already, and the file to add to. It is removed once the block succeeds."""
        described = {"skmlltr's version": __version__, **self.settings, **digests}
        with np.printoptions(threshold=2**31, floatmode="unique"):
            texts = {k: re.sub(r" at 0x\w+", "", repr(v)) for k, v in described.items()}
        with ExitStack() as stack:
            try:
                lock = stack.enter_context(filelock.FileLock(f"{self.path}.lock", timeout=0))
            except filelock.Timeout:
                raise ValueError(f"Another fit is using the checkpoint {self.path}.") from None
            stack.callback(Path(lock.lock_file).unlink, missing_ok=True)
            with self.path.open("a+b") as file:
                yield self._resume(file, texts), file
            self.path.unlink()

    def _resume(self, file: BinaryIO, texts: dict[str, str]) -> History:
        file.seek(0)
        if file.read(len(_HEADER)) not in (b"", _HEADER):
            raise ValueError(f"{self.path} is not a checkpoint. Name a file that does not exist.")
        history = History()
        *lines, unfinished = file.read().split(b"\n")
        try:
            for grower, value in map(json.loads, lines[1:]):
                (history.totals if grower is None else history.trees[grower]).append(value)
            if history.trees:
                theirs, draws = json.loads(lines[0])
        except (ValueError, TypeError):
            raise ValueError(f"The checkpoint {self.path} is damaged. Delete it.") from None
        if not history.trees:  # so nothing is lost by starting afresh
            file.truncate(0)
            file.write(_HEADER + _line([texts, self.draws.get_state(legacy=False)]))
            return History()
        odd = [name for name in texts | theirs if texts.get(name) != theirs.get(name)]
        if odd:
            raise ValueError(
                f"The checkpoint {self.path} is of another fit, which differs in {listed(odd)}. "
                "Delete it, or name another file."
            )
        file.truncate(file.tell() - len(unfinished))
        self.draws.set_state(draws)
        return history


def record(file: BinaryIO, trees: Sequence[tuple[int, Tree | None]], total: object) -> None:
    """Lists are not kept: they say which workers there are, and each fit gathers its own."""
    file.writelines(map(_line, trees))
    if not isinstance(total, list):
        file.write(_line((None, total)))
    file.flush()
    if trees:
        os.fsync(file.fileno())


def _line(value: object) -> bytes:
    return json.dumps(value, default=lambda array: array.tolist()).encode() + b"\n"
