"""The way in: check the ranker, write its file, and say how to serve it."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lightgbm import Booster
from sklearn.base import BaseEstimator

from skmlltr._support.errors import warn_caller
from skmlltr._support.files import atomic_path
from skmlltr._support.names import suggestion
from skmlltr._support.wording import spelled
from skmlltr.export import _elasticsearch, _lightgbm, _onnx, _opensearch, _ranklib, _solr, _vespa
from skmlltr.export._check import check_rows
from skmlltr.export._file import File
from skmlltr.export._opensearch import CACHE_MB
from skmlltr.export._source import read_model
from skmlltr.export._trees import Model

_WRITERS: dict[str, Callable[..., File]] = {
    "lightgbm": _lightgbm.write,
    "onnx": _onnx.write,
    "opensearch": _opensearch.write,
    "elasticsearch": _elasticsearch.write,
    "solr": _solr.write,
    "ranklib": _ranklib.write,
    "vespa": _vespa.write,
}
FORMATS = tuple(_WRITERS)
WITH_FEATURE_SET = ("opensearch", "solr")
_LIST_CATEGORIES = ("opensearch", "solr", "ranklib", "vespa")  # the others take plain codes
# The engines that read LETOR files, and the number there that each takes for its first column.
_FIRST_LETOR_NUMBER = {"lightgbm": 0, "ranklib": 1}


def export_model(
    ranker: BaseEstimator | Booster,
    path: str | os.PathLike[str],
    *,
    format: str,
    cache_mb: float = CACHE_MB,
    category_columns: Sequence[str] = (),
) -> dict[str, Any]:
    """Write a fitted ranker in the format of a serving engine.

    Parameters
    ----------
    ranker : skmlltr ranker, LightGBM estimator or lightgbm.Booster
        A fitted model. Of a pipeline, pass the last step; of a sweep or a front, the chosen model.
    path : str or path-like
        The file to write. An existing one is replaced, and only by a complete export.
        Its stem gives the model's name. For OpenSearch and Solr, the features go beside it, as
        ``STEM.features.json``.
    format : {"lightgbm", "onnx", "opensearch", "elasticsearch", "solr", "ranklib", "vespa"}
        The engine.
    cache_mb : float, default=10
        For OpenSearch, the cluster's ``ltr.caches.max_mem`` in MB. A larger model is refused.
    category_columns : list of str, optional
        For a model that LightGBM trained, the columns that had pandas' category dtype. LightGBM
        does not record their names, so the export asks for them if it cannot tell.

    Returns
    -------
    dict
        What serving needs, ready for :func:`json.dumps`: the features and how to send them, and
        rows with the scores that the engine must return. :doc:`/export` lists the keys.

    Raises
    ------
    ValueError
        If the format is unknown, `ranker` is a front, or the engine cannot express the model.
    TypeError
        If `ranker` is a pipeline, a sweep or a model that is not LightGBM's.
    """
    if format not in FORMATS:
        raise ValueError(f"Unknown format {format!r}. {suggestion(str(format), FORMATS)}")
    if not cache_mb > 0:
        raise ValueError(f"{spelled('cache_mb')} must be a positive number, got {cache_mb!r}.")
    model = read_model(ranker, Path(path).stem, category_columns)
    if format in _FIRST_LETOR_NUMBER:
        model = model.numbered_as_letor(_FIRST_LETOR_NUMBER[format])
    with ExitStack() as complete:
        scratch = complete.enter_context(atomic_path(path))
        file = _written(model, format, cache_mb)
        serving = _serving(model, format, file)
        scratch.write_bytes(file.content)
        if file.feature_set:
            beside = feature_set_path(path)
            complete.enter_context(atomic_path(beside)).write_bytes(file.feature_set)
            serving["feature_set"] = str(beside)
    page_cap = getattr(ranker, "page_cap", None) or {}
    serving["page_cap"] = {str(column): int(most) for column, most in page_cap.items()}
    for column, most in page_cap.items():
        warn_caller(
            f"The model was judged on pages with at most {most} of one {column!r}. The exported "
            "trees only give scores, so the engine or your application must apply that cap."
        )
    return serving


def feature_set_path(path: str | os.PathLike[str]) -> Path:
    return Path(path).with_suffix(".features.json")


def _written(model: Model, format: str, cache_mb: float) -> File:
    options = {"cache_mb": cache_mb} if format == "opensearch" else {}
    try:
        if format != "lightgbm":
            model.refuse_what_only_lightgbm_runs()
        if format in _LIST_CATEGORIES:
            model.refuse_undeclared_categories()
        return _WRITERS[format](model, **options)
    except ValueError as reason:
        raise ValueError(f"Cannot export to {format}: {reason}") from None


def _serving(model: Model, format: str, file: File) -> dict[str, Any]:
    features = list(model.features)
    return {
        "format": format,
        "features": features,
        "renamed": {old: new for old, new in zip(features, file.names, strict=True) if old != new},
        "categories": {features[i]: list(model.categories[i]) for i in sorted(model.categories)},
        "missing": dict(zip(features, file.missing, strict=True)),
        "precision": file.precision,
        "score_shift": file.score_shift,
        "engine_versions": file.engine_versions,
        **file.extra,
        # Only LightGBM's own format keeps a classifier's step from raw scores to probabilities.
        "check": check_rows(model, file.score_shift, raw_score=format != "lightgbm"),
    }
