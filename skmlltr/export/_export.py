"""The way in: check the ranker, write its file, and say how to serve it."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from lightgbm import Booster
from sklearn.base import BaseEstimator

from skmlltr._support.files import atomic_path
from skmlltr._support.names import suggestion
from skmlltr.export import _elasticsearch, _lightgbm, _onnx, _opensearch, _ranklib, _solr, _vespa
from skmlltr.export._file import File
from skmlltr.export._opensearch import CACHE_MB
from skmlltr.export._source import read_model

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
# The engines that read LETOR files, and the number there that each takes for its first column.
_FIRST_LETOR_NUMBER = {"lightgbm": 0, "ranklib": 1}


def export_model(
    ranker: BaseEstimator | Booster,
    path: str | os.PathLike[str],
    *,
    format: str,
    cache_mb: float = CACHE_MB,
) -> dict[str, Any]:
    """Write a fitted ranker in the format of a serving engine.

    Parameters
    ----------
    ranker : skmlltr ranker, LightGBM estimator or lightgbm.Booster
        A fitted model. Of a pipeline, pass the last step; of a sweep or a front, the chosen model.
    path : str or path-like
        The file to write. An existing one is replaced, and only by a complete export.
        Its stem gives the model's name. OpenSearch's feature set goes beside it, as
        ``STEM.features.json``.
    format : {"lightgbm", "onnx", "opensearch", "elasticsearch", "solr", "ranklib", "vespa"}
        The engine.
    cache_mb : float, default=10
        For OpenSearch, the cluster's ``ltr.caches.max_mem`` in MB. A larger model is refused.

    Returns
    -------
    dict
        What serving needs, ready for :func:`json.dumps`:

        ``format``
            The format written.
        ``features``
            The feature names, in the order of the engine's columns.
        ``renamed``
            For each name that the engine cannot hold, the name that the file uses.
        ``categories``
            For each categorical feature, its values. Send a value's position in the list, and an
            unlisted value as missing. Vespa takes the text at that position of
            ``category_strings`` instead.
        ``missing``
            For each feature, the number to send when it is missing, or None to leave it missing.
        ``precision``
            ``"float32"`` or ``"float64"``: what the engine rounds features to.
        ``score_shift``
            The engine's score minus that of ``predict``.
        ``engine_versions``
            The versions that the file suits.
        ``model_name``
            For OpenSearch, Elasticsearch, Solr and Vespa: the stem, as the engine can hold it.
        ``bins``
            For OpenSearch and Elasticsearch: the thresholds of each feature that a query's score
            cannot hold. Its query gives the number of thresholds below the value.
        ``feature_set``
            For OpenSearch: the path of the feature set.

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
        raise ValueError(f"cache_mb must be a positive number, got {cache_mb!r}.")
    write = (
        partial(_opensearch.write, cache_mb=cache_mb)
        if format == "opensearch"
        else _WRITERS[format]
    )
    model = read_model(ranker, Path(path).stem)
    if format in _FIRST_LETOR_NUMBER:
        model = model.numbered_as_letor(_FIRST_LETOR_NUMBER[format])
    with ExitStack() as complete:
        scratch = complete.enter_context(atomic_path(path))
        try:
            file = write(model)
        except ValueError as reason:
            raise ValueError(f"Cannot export to {format}: {reason}") from None
        scratch.write_bytes(file.content)
        if file.feature_set:
            complete.enter_context(atomic_path(feature_set_path(path))).write_bytes(
                file.feature_set
            )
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
        **({"feature_set": str(feature_set_path(path))} if file.feature_set else {}),
    }


def feature_set_path(path: str | os.PathLike[str]) -> Path:
    return Path(path).with_suffix(".features.json")
