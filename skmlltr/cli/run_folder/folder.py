"""A sweep's folder: reading it, resuming in it, and safely replacing an earlier run."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from skmlltr._support.files import atomic_path, copy_permissions
from skmlltr.cli._terminal import json_text, plain, tell
from skmlltr.model_selection._sweep.held_out import HeldOut

FORMAT = {"format": "skmlltr sweep", "format_version": 3}
RECORD = "run.json"
RESULTS = "results.csv"
PICTURE = "front.png"
REPORT = "report.html"
HELD_OUT = "held_out.npz"
MODELS = "models"
_MODEL_NAME = re.compile(r"candidate-[0-9]+\.skmlltr")
_LOCK = "lock"


def model_file(candidate: int) -> str:
    return f"{MODELS}/candidate-{candidate:d}.skmlltr"


class RunFolder:
    """All work is done in a hidden subfolder, so an earlier run lasts until the new one is whole.

    run.json arrives last, and marks the run as finished.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._work = path / ".skmlltr-unfinished"
        self.fits = self._work / "fits"
        self._plan = self._work / "plan.json"
        self._stage = self._work / "stage"
        # While run.json is being replaced, this marks the files as ours and keeps its permissions.
        self._publishing = self._work / "publishing"

    @property
    def finished(self) -> bool:
        return _document(self.path / RECORD) is not None

    def record(self) -> dict[str, Any]:
        """The content of a finished run's run.json, in the present format."""
        record = _document(self.path / RECORD)
        if record is None and self._plan.exists():
            raise ValueError(f"The sweep in {self.path} is unfinished. Run it again to resume it.")
        if record is None:
            raise ValueError(f"{self.path} holds no sweep: its {RECORD} is missing or damaged.")
        if record.get("format_version") == 1:
            return _from_format_1(record)
        if record.get("format_version") not in (2, 3):  # they differ only in held_out.npz
            raise ValueError(f"The sweep in {self.path} is from a newer skmlltr: upgrade this one.")
        return record

    def held_out(self) -> HeldOut:
        return HeldOut.load(self.path / HELD_OUT, self.record())

    def files(self) -> list[Path]:
        """The files here that have the names that a sweep writes."""
        named = [self.path / name for name in (RECORD, RESULTS, PICTURE, REPORT, HELD_OUT)]
        return [path for path in [*named, *self._models()] if os.path.lexists(path)]

    def check(self, overwrite: bool) -> None:
        """Refuse a folder in which a sweep would destroy something."""
        for folder in (self.path, self.path / MODELS):
            if folder.exists() and not folder.is_dir():
                raise ValueError(f"A sweep needs {folder} as a folder, but it is a file.")
        publishing = self._publishing.exists()
        # A run whose run.json is damaged is still known by its other files.
        recognised = (self.path / HELD_OUT).exists() and self._models() and not publishing
        finished = self.finished or recognised
        if finished and not overwrite:
            raise ValueError(
                f"{self.path} already holds a finished sweep. Choose another --out, or give "
                "--overwrite."
            )
        if not (finished or publishing) and self.files():
            raise ValueError(
                f"{self.files()[0]} is in the way, and is not part of a sweep. Move it, or "
                "choose another --out."
            )

    @contextmanager
    def working(self, plan: Mapping[str, object], overwrite: bool) -> Iterator[bool]:
        """Open the store of fits, and yield whether it holds some from the same `plan`."""
        plan = plain({**FORMAT, **plan})
        with self._locked():
            self.check(overwrite)  # another sweep may have finished while the data was read
            earlier = _document(self._plan) if self._has_fits() else None
            if earlier and _is_from_earlier_release(earlier, plan):
                tell("An earlier release began this sweep. A certificate needs new fits of it.")
            elif earlier not in (None, plan) and not overwrite:
                raise ValueError(
                    f"{self.path} holds an unfinished sweep with {_difference(earlier, plan)}. "
                    "Repeat its command to resume it, choose another --out, or give --overwrite."
                )
            if earlier != plan and self.fits.exists():
                shutil.rmtree(self.fits)
            with atomic_path(self._plan) as scratch:
                scratch.write_text(json_text(plan), "utf-8")
            try:
                yield earlier == plan
            except Exception:
                if not (self._has_fits() or self._publishing.exists()):
                    self._clear_work()
                raise

    @contextmanager
    def publishing(self, overwrite: bool) -> Iterator[Path]:
        """Yield an empty folder, whose files then take the place of the earlier run's."""
        shutil.rmtree(self._stage, ignore_errors=True)
        (self._stage / MODELS).mkdir(parents=True)
        yield self._stage
        self.check(overwrite)  # hours may have passed
        self._publishing.touch()
        copy_permissions(self.path / RECORD, self._publishing)
        (self.path / RECORD).unlink(missing_ok=True)
        (self.path / MODELS).mkdir(exist_ok=True)
        old_models = self._models()
        names = [new.relative_to(self._stage) for new in RunFolder(self._stage).files()]
        for name in names[1:]:  # all but run.json
            old = self.path / name
            renumbered = name.parent.name == MODELS and old_models and not old.exists()
            self._publish(name, like=old_models[0] if renumbered else old)
        for old in set(old_models) - {self.path / name for name in names}:
            old.unlink()
        self._publish(Path(RECORD), like=self._publishing)
        self._clear_work()

    def _publish(self, name: Path, like: Path) -> None:
        target = self.path / name
        like = like.resolve()
        if target.is_symlink():  # what it points to is not the sweep's to replace
            target.unlink()
        with atomic_path(target, like) as scratch:
            shutil.move(self._stage / name, scratch)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Keep other sweeps out. The system lifts the lock of a process that is killed."""
        created = not self.path.exists()
        self._work.mkdir(mode=0o700, parents=True, exist_ok=True)  # the old files may be private
        try:
            held = filelock.FileLock(self._work / _LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise ValueError(
                f"Another sweep is running in {self.path}. Wait for it, or choose another --out."
            ) from None
        try:
            yield
        finally:
            with held, suppress(OSError):  # Windows removes the file on release instead
                (self._work / _LOCK).unlink()
            with suppress(OSError):  # unless they are empty, they stay
                self._work.rmdir()
                if created:
                    self.path.rmdir()

    def _clear_work(self) -> None:
        """Remove all but the lock, which would let the next sweep in too early."""
        for path in list(self._work.iterdir()):
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name != _LOCK:
                path.unlink()

    def _models(self) -> list[Path]:
        return sorted(p for p in self.path.glob(f"{MODELS}/*") if _MODEL_NAME.fullmatch(p.name))

    def _has_fits(self) -> bool:
        return any(self.fits.glob("[!.]*.npz"))


def _document(path: Path) -> dict[str, object] | None:
    """A JSON file's content, if a sweep wrote it."""
    try:
        content = json.loads(path.read_text("utf-8"))
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return None
    ours = isinstance(content, dict) and content.get("format") == FORMAT["format"]
    return content if ours else None


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """Every measure was NDCG, and there was at most one reference."""
    run = record["results"]
    run["measures"] = dict.fromkeys(run["labels"], f"ndcg@{run['k']}")
    run["minimize"] = []
    run["references"] = [run["reference"]] if run["reference"] else []
    for point in run["candidates"] + run["references"]:
        point.update(measured=point["ndcg"], measured_std=point["std"])
    return record | FORMAT


def _is_from_earlier_release(earlier: Any, plan: Mapping[str, Any]) -> bool:
    """Whether it is a sweep of the same data in an older format, whose settings had other names."""
    digests = [one.get("settings", {}).get("data_sha256") for one in (earlier, plan)]
    return earlier.get("format_version") in (1, 2) and digests[0] == digests[1]


def _difference(earlier: Any, plan: Mapping[str, Any]) -> str:
    for part in ("settings", "versions"):
        was = earlier.get(part, {})
        now = plan[part]
        for name in [*was, *now]:
            if was.get(name) != now.get(name):
                if name == "data_sha256":
                    return "other data (the file has changed)"
                return f"other {part} ({name} was {was.get(name)!r}, and is {now.get(name)!r})"
    return "another format"
