"""The models that a sweep compares."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterGrid

from skmlltr._data.labels import Labels
from skmlltr._data.per_label import is_balanced, label_position, label_weights, numbers_per_label
from skmlltr._support.names import listed
from skmlltr._support.wording import spelled
from skmlltr.estimators import LSRanker
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._constrained import ConstrainedRanker
from skmlltr.estimators._settings import Settings, check_settings, measures, shared_settings
from skmlltr.model_selection._sweep.pipelines import taken_apart
from skmlltr.model_selection._sweep.trade_offs import bounds_at, positions, preference_at

MAX_CANDIDATES = 10_000
_SAME_FOR_ALL = ("missing_labels", "position_biased", "propensity")
_SHARED = [field.name for field in fields(Settings)]


@dataclass(frozen=True, eq=False)
class Candidate:
    """One row of the results. A generated trade-off gets its numbers from each fold's baselines."""

    setting: dict[str, object]  # its point of param_grid
    estimator: BaseEstimator  # with that setting, unfitted
    encoding: int  # candidates with the same number see the same features
    own: dict[str, object]  # the ranker's parameters that are the same in every fold
    position: np.ndarray | None = None
    baseline: int | None = None  # the one label that it trains on
    between: tuple[int, ...] = ()  # for a generated trade-off, the indices of its baselines

    @property
    def template(self) -> BaseRanker:
        return taken_apart(self.estimator)[1]

    @property
    def generates_preference(self) -> bool:
        return bool(self.between) and _swept_parameter(self.template) == "preference"

    def trade_off(
        self, names: Sequence[str], costs: np.ndarray, reference: np.ndarray | None
    ) -> dict[str, object]:
        """The ranker's parameters, given the training costs of its baselines and the reference."""
        if not self.between:
            return self.own
        assert self.position is not None
        if self.generates_preference:
            return {"preference": _by_name(preference_at(self.position, costs), names)}
        bounds = bounds_at(self.position, costs, names.index(self.own["primary"]))
        if self.template.relative:
            bounds = bounds / reference
        return self.own | {"bounds": _by_name(bounds, names)}

    def ranker(self, trade_off: Mapping[str, object], names: Sequence[str]) -> BaseRanker:
        ranker = self.template
        if self.baseline is not None and _swept_parameter(ranker) != "preference":
            ranker = LSRanker(**shared_settings(ranker, names))
        return clone(ranker).set_params(**trade_off)

    def params(self, trade_off: Mapping[str, object]) -> dict[str, object]:
        prefix = taken_apart(self.estimator)[2]
        return self.setting | {prefix + name: value for name, value in trade_off.items()}


def list_candidates(
    estimator: BaseEstimator,
    trade_offs: object,
    param_grid: object,
    names: Sequence[str],
    has_reference: bool,
) -> list[Candidate]:
    """Each grid point's trade-offs in order, and then the baselines."""
    grid = ParameterGrid({} if param_grid is None else param_grid)
    asked = _read_trade_offs(trade_offs, len(names))
    total = len(grid) * (asked if isinstance(asked, int) else len(asked))
    if total > MAX_CANDIDATES:
        raise ValueError(f"That is {total:,} candidates, and the limit is {MAX_CANDIDATES:,}.")
    spread = positions(asked, len(names)) if isinstance(asked, int) else ()

    encodings: dict[Hashable, int] = {}
    families: dict[Hashable, int] = {}  # grid points with equal shared settings share baselines
    candidates: list[Candidate] = []
    baselines: list[Candidate] = []
    for setting in grid:
        configured = clone(estimator).set_params(**clone(setting, safe=False))
        _, ranker, prefix = taken_apart(configured)
        _check_grid_point(setting, ranker, prefix, taken_apart(estimator)[1])
        encoding = encodings.setdefault(_encoding_key(setting, ranker, prefix), len(encodings))
        point = Candidate(
            setting, configured, encoding, _fixed_parameters(ranker, names, has_reference)
        )
        family = (encoding, repr(shared_settings(ranker, names)))
        if family not in families:
            families[family] = len(baselines)
            baselines += _baselines(point, prefix, names)
        kind = _swept_parameter(ranker)
        if kind is None or prefix + kind in setting:
            _check_grid_only(ranker, kind, trade_offs, param_grid)
            if kind is not None:
                _check_trade_off(kind, setting[prefix + kind], point.own, names)
            candidates.append(point)
        elif isinstance(asked, int):
            between = tuple(range(families[family], families[family] + len(names)))
            candidates += [replace(point, position=place, between=between) for place in spread]
        else:
            for value in asked:
                _check_trade_off(kind, value, point.own, names)
                candidates.append(replace(point, own=point.own | {kind: value}))
    shifted = (
        replace(c, between=tuple(len(candidates) + a for a in c.between)) for c in candidates
    )
    return [*shifted, *baselines]


def minimized_by(rankers: Sequence[BaseRanker], labels: Labels) -> list[str]:
    """The labels of which less is better for any of `rankers`, as under a cap in the grid."""
    signs = np.min([[own.sign for own in measures(ranker, labels)] for ranker in rankers], axis=0)
    return [name for name, sign in zip(labels.names, signs, strict=True) if sign < 0]


def _check_grid_point(
    setting: Mapping[str, object], ranker: BaseRanker, prefix: str, original: BaseRanker
) -> None:
    check_settings(ranker)
    fixed = [name for name in _SAME_FOR_ALL if prefix + name in setting]
    if (ranker.page_cap or {}) != (original.page_cap or {}):
        fixed.append("page_cap")
    if ranker.page_cap and ranker.k != original.k:
        fixed.append("k")
    if fixed:
        raise ValueError(
            f"param_grid cannot vary {listed(fixed)}, since all candidates are judged on the same "
            "labels and pages. Set it on the ranker."
        )


def _baselines(point: Candidate, prefix: str, names: Sequence[str]) -> list[Candidate]:
    """The single-label models of a grid point. Its `params` name nothing that they ignore."""
    setting = {
        name: value
        for name, value in point.setting.items()
        if not name.startswith(prefix) or name.removeprefix(prefix) in _SHARED
    }
    return [
        replace(
            point, setting=setting, own={"preference": {name: 1.0}}, position=at, baseline=label
        )
        for label, (name, at) in enumerate(zip(names, np.eye(len(names)), strict=True))
    ]


def _swept_parameter(ranker: BaseRanker) -> str | None:
    return next((name for name in ("preference", "bounds") if hasattr(ranker, name)), None)


def _read_trade_offs(trade_offs: object, n_labels: int) -> int | list[object]:
    if isinstance(trade_offs, str) and trade_offs == "auto":
        return 5 if n_labels == 2 else 25
    if isinstance(trade_offs, Integral) and not isinstance(trade_offs, bool):
        if int(trade_offs) > 0:
            return int(trade_offs)
    elif isinstance(trade_offs, list | tuple | np.ndarray) and len(trade_offs):
        return list(trade_offs)
    raise ValueError(
        f"{spelled('trade_offs')} must be 'auto', a positive count, or a list of preferences or "
        f"bounds, got {trade_offs!r}."
    )


def _encoding_key(setting: Mapping[str, object], ranker: BaseRanker, prefix: str) -> Hashable:
    # ParameterGrid hands out the grid's own objects, so identity tells their values apart.
    earlier = [(name, id(setting[name])) for name in setting if not f"{name}__".startswith(prefix)]
    return (*sorted(earlier), ranker.qid_column, repr(ranker.categorical_features))


def _fixed_parameters(
    ranker: BaseRanker, names: Sequence[str], has_reference: bool
) -> dict[str, object]:
    if not isinstance(ranker, ConstrainedRanker):
        return {}
    if ranker.relative and not has_reference:
        raise ValueError(f"relative=True needs {spelled('reference_scores')}.")
    primary = 0 if ranker.primary is None else ranker.primary
    return {"primary": names[label_position(primary, names, "primary")]}


def _check_grid_only(
    ranker: BaseRanker, kind: str | None, trade_offs: object, param_grid: object
) -> None:
    """Where the grid alone says what varies, trade_offs must not say it too."""
    automatic = isinstance(trade_offs, str)
    if kind is not None and not automatic:
        raise ValueError(
            f"Both {spelled('trade_offs')} and param_grid set {kind}. Use one of them."
        )
    if kind is None and not (automatic and param_grid):
        raise ValueError(
            f"{type(ranker).__name__} has no preference or bounds to sweep. Leave "
            f"{spelled('trade_offs')} at "
            "'auto' and say what varies in param_grid, or sweep a ranker such as WCMGDARanker."
        )


def _check_trade_off(
    kind: str, value: object, own: Mapping[str, object], names: Sequence[str]
) -> None:
    if kind == "preference":
        if not is_balanced(value):
            label_weights(value, names, "Each preference of the sweep")
        return
    bounded = ~np.isnan(numbers_per_label(value, names, "Each set of bounds of the sweep"))
    if bounded[names.index(own["primary"])] or not bounded.any():
        raise ValueError(
            f"Each set of bounds must bound some label, and not the primary {own['primary']!r}, "
            f"got {value!r}."
        )


def _by_name(values: np.ndarray, names: Sequence[str]) -> dict[str, float]:
    return {name: float(v) for name, v in zip(names, values, strict=True) if not np.isnan(v)}
