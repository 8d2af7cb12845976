"""Opening files that may be packed, and turning their bytes into text."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import filterfalse, islice
from pathlib import Path
from typing import IO, Any

MAX_LINE_LENGTH = 4_000_000
BLOCK = 1 << 16  # bytes or characters: enough to tell how a file was saved
_ENCODINGS = ("utf_8", "utf_16", "cp1252")  # the strictest first: almost any bytes are cp1252


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """Open a file, through gzip if it is a ``.gz``, or the one file that a ``.zip`` holds."""
    packing = {".gz": "gzip", ".zip": "zip"}.get(path.suffix.lower())
    try:
        if packing == "zip":
            with zipfile.ZipFile(path) as archive:
                names = [n for n in archive.namelist() if Path(n).name[0] != "." and n[-1] != "/"]
                if len(names) != 1:
                    raise ValueError(f"{path} holds {len(names)} files, not one. Unpack it.")
                stream: Any = archive.open(names[0])
        else:
            stream = gzip.open(path) if packing else path.open("rb")  # noqa: SIM115
    except (zipfile.BadZipFile, RuntimeError) as error:  # the second: encrypted, or oddly packed
        raise ValueError(f"{path} cannot be unzipped: {error}.") from None
    try:
        with stream:
            yield stream
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a whole {packing} file: {error}.") from None


@contextmanager
def open_text(path: Path, encoding: str | None, errors: str = "strict") -> Iterator[IO[str]]:
    """`open_bytes` as text, with any line ends and without UTF-8's byte-order mark."""
    encoding = encoding or encoding_of(path)
    with open_bytes(path) as stream:
        yield io.TextIOWrapper(stream, "utf_8_sig" if is_utf8(encoding) else encoding, errors)


def is_utf8(encoding: str) -> bool:
    return "é".encode(encoding, "replace").endswith("é".encode())


def encoding_of(path: Path) -> str:
    """Judged by the first block that is not ASCII, since no other tells the encoding."""
    with open_bytes(path) as stream:
        blocks = iter(partial(stream.read, BLOCK), b"")
        block = next(filterfalse(bytes.isascii, blocks), b"")
        for pair in islice(iter(partial(stream.read, 2), b""), BLOCK):  # on to a whole letter
            if block[-2:].isascii():
                break
            block += pair
        while path.suffix == ".gz" and stream.read(BLOCK):  # DuckDB skips gzip's checksum
            pass
    return encoding_of_bytes(block)


def encoding_of_bytes(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    # Tables look like noise to its measures of prose, so those are switched off.
    matches = from_bytes(
        sample, cp_isolation=[*_ENCODINGS], threshold=1e9, preemptive_behaviour=False
    )
    possible = {name for match in matches for name in match.could_be_from_charset}
    return min(_ENCODINGS, key=lambda name: name not in possible)
