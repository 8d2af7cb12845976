"""The saved-model file: a zip archive of one JSON document. Nothing in it is ever executed."""

import base64
import hashlib
import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, fields
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from skmlltr._candidates.family import Mixes, Route
from skmlltr._certify.certificate import Certificate, Gain, LimitRecord
from skmlltr._certify.evaluation import Evaluation, Sample, Totals
from skmlltr._certify.goal import Goal, Limit
from skmlltr._data.features import Schema
from skmlltr._lightgbm.forest import Forest
from skmlltr._measures.scoring import Axis
from skmlltr._support.files import atomic_path
from skmlltr._version import __version__
from skmlltr.estimators._state import ATTRIBUTES, FORMAT_VERSION, MIGRATIONS, State

MAX_BYTES = 2**30
_MEMBER = "skmlltr.json"
_SCHEMA_KEYS = ("names", "n_features", "categories", "own_codes", "lists")
# These are stored by their names and those of their fields, so renaming one needs a migration.
_RECORDS = (
    Certificate,
    Gain,
    LimitRecord,
    Goal,
    Limit,
    Evaluation,
    Sample,
    Totals,
    Axis,
    Mixes,
    Route,
    Forest,
)
_RECORD_TYPES: dict[str, type] = {kind.__name__: kind for kind in _RECORDS}


def save_ranker(ranker: BaseEstimator, path: str | os.PathLike[str]) -> None:
    # A subclass from outside the package is stored as the ranker that it extends.
    kind = next(cls for cls in type(ranker).__mro__ if cls.__module__.startswith("skmlltr."))
    parameters = {field.name: getattr(ranker, field.name) for field in fields(kind)}
    fitted = vars(ranker)
    document = {
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "class": kind.__name__,
        "parameters": {name: encoded(value) for name, value in parameters.items()},
        "fitted": {
            key: encoded(fitted[name]) for key, name in ATTRIBUTES.items() if name in fitted
        },
    }
    text = json.dumps(document)
    check_size(len(text), path)
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        # ZipInfo has a fixed date, so equal models give equal files.
        archive.writestr(zipfile.ZipInfo(_MEMBER), text, zipfile.ZIP_DEFLATED)


def load_ranker(path: str | os.PathLike[str], classes: Mapping[str, type]) -> BaseEstimator:
    document = _read_document(path)
    try:
        parameters, fitted = (
            {name: decoded(value) for name, value in document[part].items()}
            for part in ("parameters", "fitted")
        )
        for version in range(document["format_version"], FORMAT_VERSION):
            parameters, fitted = MIGRATIONS[version](parameters, fitted)
        attributes = {ATTRIBUTES[key]: value for key, value in fitted.items()}
        return classes[document["class"]](**parameters)._adopt(attributes)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise ValueError(
            f"{path} is a damaged skmlltr model, or needs a newer release than {__version__}. "
            f"It was written by {document.get('written_by')}, and reading it gave: {error!r}"
        ) from error


def _read_document(path: str | os.PathLike[str]) -> State:
    with open(path, "rb") as file:
        with _foreign_on_error(path):
            archive = zipfile.ZipFile(file)
            size = archive.getinfo(_MEMBER).file_size
        check_size(size, path)
        with _foreign_on_error(path), archive.open(_MEMBER) as member:
            document = json.loads(member.read(size))  # bounded, even if the archive lies
            version = int(document["format_version"])
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, from a newer skmlltr "
            f"({document.get('written_by')}). This one reads up to {FORMAT_VERSION}: upgrade it."
        )
    return document


@contextmanager
def _foreign_on_error(path: str | os.PathLike[str]) -> Iterator[None]:
    unzipping = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)
    try:
        yield
    except (*unzipping, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} is not a saved skmlltr model, or it is truncated or damaged ({error})."
        ) from error


def check_size(size: int, path: str | os.PathLike[str]) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"{path}: the model takes {size:,} bytes; the limit is {MAX_BYTES:,}.")


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def encoded(value: object) -> object:
    """JSON's own values as they are, and anything else as {kind: content}."""
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case os.PathLike():
            return os.fspath(value)
        case _ if isinstance(value, _RECORDS):
            content = {field.name: encoded(getattr(value, field.name)) for field in fields(value)}
            return {"record": [type(value).__name__, content]}
        case list() | range() | set() | pd.Index():
            return [encoded(item) for item in value]
        case tuple():
            return {"tuple": encoded(list(value))}
        case Mapping() | pd.Series():
            return {"dict": [[encoded(key), encoded(item)] for key, item in value.items()]}
        case np.ndarray() if value.dtype.kind in "biuf":
            little_endian = value.astype(value.dtype.newbyteorder("<"))
            digits = base64.b64encode(little_endian.tobytes()).decode()
            return {"numbers": [little_endian.dtype.str, value.shape, digits]}
        case np.ndarray():
            return {"array": ["object", value.shape, encoded(value.ravel().tolist())]}
        case np.random.RandomState():
            return {"random_state": encoded(value.get_state())}
        case Schema():
            return {"schema": encoded(dict(zip(_SCHEMA_KEYS, astuple(value), strict=True)))}
        case lightgbm.Booster():
            text = value.model_to_string()
            return {"booster": [_checksum(text), text]}
        case _ if callable(value):
            return f"{getattr(value, '__name__', type(value).__name__)} (code is not saved)"
    raise TypeError(f"Cannot save a value of type {type(value).__name__}: {value!r}.")


def decoded(value: object) -> Any:
    match value:
        case list():
            return [decoded(item) for item in value]
        case {"tuple": items}:
            return tuple(decoded(items))
        case {"dict": pairs}:
            return dict(decoded(pairs))
        case {"array": [dtype, shape, items]} if np.dtype(dtype).kind in "biufO":
            return np.array(decoded(items), dtype=dtype).reshape(shape)
        case {"numbers": [dtype, shape, content]} if np.dtype(dtype).kind in "biuf":
            return np.frombuffer(base64.b64decode(content), dtype).reshape(shape).copy()
        case {"record": [kind, content]}:
            return _RECORD_TYPES[kind](**{name: decoded(item) for name, item in content.items()})
        case {"random_state": state}:
            generator = np.random.RandomState()
            generator.set_state(decoded(state))
            return generator
        case {"schema": content}:
            found = decoded(content)
            return Schema(*(found[key] for key in _SCHEMA_KEYS if key in found))
        case {"booster": [checksum, text]}:
            if checksum != _checksum(text):  # LightGBM's parser can crash on a damaged tree
                raise ValueError("the trees do not match their checksum")
            return lightgbm.Booster(model_str=text)
        case dict():
            raise ValueError(f"unknown kind of value {list(value)}")
    return value
