"""Putting features into LightGBM's bins, once for all the fits that can share them."""

import threading
from weakref import WeakKeyDictionary

import lightgbm
import numpy as np

from skmlltr._data.features import Features
from skmlltr._lightgbm.parameters import BINNING, BINNING_DEFAULTS, Parameters

_LIGHTGBM_SAMPLE_ROWS = 200_000  # its default bin_construct_sample_cnt
_MOST_ROWS = 2**31 - 1
_MOST_COPIED_CELLS = 2**24  # reading in batches saves memory, but takes about a second longer
_LOCKS: WeakKeyDictionary[Features, threading.Lock] = WeakKeyDictionary()


class _Batches(lightgbm.Sequence):
    """A part of a dense matrix, which LightGBM reads without a copy of it all being made."""

    batch_size = 2**15

    def __init__(self, features: Features) -> None:
        assert features.rows is not None
        self._whole = features.whole
        self._rows = features.rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, at: int | slice | list[int]) -> np.ndarray:
        rows = self._whole[self._rows[at]]
        return rows.astype(np.float64) if rows.ndim == 1 else rows  # it samples only in float64


def binned(
    features: Features, parameters: Parameters, reference: lightgbm.Dataset | None = None
) -> lightgbm.Dataset:
    """The features in LightGBM's bins, which they keep: those of `reference`, or their own."""
    settings = _settings(parameters, features.n_rows, features.is_dense_numbers)
    # Linear trees keep the values too, and LightGBM crashes if those come in batches.
    batched = _is_large_part(features) and not parameters.get("linear_tree")

    def construct() -> lightgbm.Dataset:
        return lightgbm.Dataset(
            _Batches(features) if batched else features.matrix,
            reference=reference,
            categorical_feature=sorted(features.schema.categories),
            params=(settings if reference is None else reference.get_params())
            | {name: parameters[name] for name in ("verbosity", "num_threads")},
        ).construct()

    key = repr(sorted(_chosen(parameters).items())) if reference is None else reference
    with _LOCKS.setdefault(features, threading.Lock()):  # a sweep's fits start together
        if key not in features.bins:
            features.bins[key] = construct()
    return features.bins[key]


def sample_rows(parameters: Parameters, n_rows: int, dense_numbers: bool) -> np.ndarray:
    """The rows, in order, from which `binned` finds the bins of a table of this size and kind."""
    if n_rows > _MOST_ROWS:
        raise ValueError(f"LightGBM trains on at most {_MOST_ROWS:,} rows, not on {n_rows:,}.")
    empty = lightgbm.Dataset(None, params=_settings(parameters, n_rows, dense_numbers))
    return empty._create_sample_indices(total_nrow=n_rows)  # public only in the C API


def _is_large_part(features: Features) -> bool:
    is_part = isinstance(features.whole, np.ndarray) and features.rows is not None
    is_large = features.n_rows * features.schema.n_features > _MOST_COPIED_CELLS
    return is_part and is_large and features.n_rows > _LIGHTGBM_SAMPLE_ROWS


def _chosen(parameters: Parameters) -> Parameters:
    return BINNING_DEFAULTS | {name: parameters[name] for name in BINNING & parameters.keys()}


def _settings(parameters: Parameters, n_rows: int, dense_numbers: bool) -> Parameters:
    """Where LightGBM would sample rows anyway, dense numbers get a quarter of its sample.

    That is still some 200 rows a bin. Rare categories and sparse features need the full sample.
    """
    if not dense_numbers or n_rows <= _LIGHTGBM_SAMPLE_ROWS:
        return _chosen(parameters)
    return {"bin_construct_sample_cnt": _LIGHTGBM_SAMPLE_ROWS // 4} | _chosen(parameters)
