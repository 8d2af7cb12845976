"""Writing files whole or not at all, with the permissions of those that they replace."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_IRWXG


@contextmanager
def atomic_path(path: str | os.PathLike[str], like: Path | None = None) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has finished without error.

    As `open` would, this follows a link, and keeps the old file's permissions (or takes `like`'s).
    """
    given = Path(path)
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {given}: there is no folder {target.parent}.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {given}: it is a folder.")
    if given.exists() and not given.is_file():
        raise OSError(f"Cannot write {given}: it is a device or a pipe, not a file.")
    # Only we can enter the folder, so it does not matter how a writer creates the file.
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as private:
        scratch = Path(private, given.name)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        copy_permissions(like or target, scratch)
        scratch.replace(target)


def copy_permissions(old: Path, new: Path) -> None:
    """Give `new` the owner, group, mode and access list of `old`, if there is such a file."""
    if not old.exists():
        return
    was = old.stat()
    if hasattr(os, "chown"):  # not on Windows
        with suppress(OSError):  # the group takes membership, and the owner takes root
            os.chown(new, -1, was.st_gid)
            os.chown(new, was.st_uid, -1)
    shutil.copystat(old, new)
    os.utime(new)
    if new.stat().st_gid != was.st_gid:
        new.chmod(was.st_mode & ~S_IRWXG)
