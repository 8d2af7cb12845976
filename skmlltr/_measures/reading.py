"""From a user's settings to one measure a label."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral

import numpy as np

from skmlltr._data.labels import Labels
from skmlltr._data.per_label import (
    Label,
    OneOrPerLabel,
    PerLabel,
    label_position,
    one_or_per_label,
)
from skmlltr._measures.average_precision import AveragePrecision
from skmlltr._measures.mean import Mean
from skmlltr._measures.measure import Measure
from skmlltr._measures.ndcg import Ndcg
from skmlltr._measures.recall import Recall
from skmlltr._measures.reciprocal_rank import ReciprocalRank
from skmlltr._measures.value import Value
from skmlltr._support.names import listed
from skmlltr._support.wording import spelled

Measures = tuple[Measure, ...]
Minimize = Label | PerLabel | None

KINDS = {kind.name: kind for kind in (Ndcg, Value, Mean, AveragePrecision, ReciprocalRank, Recall)}


def _read_ndcgs(names: Sequence[str], k: int, gain: OneOrPerLabel) -> tuple[Ndcg, ...]:
    if not isinstance(k, Integral) or k < 1:
        raise ValueError(f"{spelled('k')} must be a positive integer, got {k!r}.")
    kinds = one_or_per_label(gain, names, "gain", "linear")
    for kind in kinds:
        if kind not in ("linear", "exponential"):
            raise ValueError(f"{spelled('gain')} must be 'linear' or 'exponential', got {kind!r}.")
    return tuple(Ndcg(int(k), exponential=kind == "exponential") for kind in kinds)


def read_measures(
    names: Sequence[str],
    grades: Sequence[bool],
    measure: OneOrPerLabel,
    minimize: Minimize,
    k: int,
    gain: OneOrPerLabel,
) -> Measures:
    """`grades` says which labels "auto" takes for grades."""
    measures = []
    ndcgs = _read_ndcgs(names, k, gain)
    texts = one_or_per_label(measure, names, "measure", "auto")
    less = minimized(minimize, names)
    for name, text, ndcg, is_less, is_grade in zip(names, texts, ndcgs, less, grades, strict=True):
        found = re.fullmatch(r"\s*([a-z]+)(?:@0*([1-9][0-9]{0,8}))?\s*", str(text).lower())
        if not found or found[1] not in (*KINDS, "auto"):
            raise ValueError(
                f"The measure of {name!r} must be 'auto' or one of {listed(KINDS)}, with any "
                f"positive cut-off as in 'value@5', got {text!r}."
            )
        automatic = Mean if is_less else Ndcg if is_grade or ndcg.exponential else Value
        kind = KINDS.get(found[1], automatic)
        cut_off = int(found[2] or k)
        own = (ndcg.exponential,) if kind is Ndcg else ()
        measures.append(kind(cut_off, is_less, *own, stated=found[1] != "auto"))
    return tuple(measures)


def with_ndcgs(own: Measures, names: Sequence[str], k: int, gain: OneOrPerLabel) -> Measures:
    """What is measured on held-out queries: the labels' own measures, then each label's NDCG."""
    return own + _read_ndcgs(names, k, gain)


def minimized(setting: Minimize, names: Sequence[str]) -> list[bool]:
    """From one label, a list of them, or a flag a label."""
    given = np.atleast_1d(np.array([] if setting is None else setting, dtype=object)).tolist()
    if isinstance(setting, Mapping) or (
        given and all(isinstance(x, bool | np.bool_) for x in given)
    ):
        return [bool(flag) for flag in one_or_per_label(setting, names, "minimize", False)]
    positions = {label_position(label, names, "minimize") for label in given}
    return [position in positions for position in range(len(names))]


def checked(measures: Measures, labels: Labels) -> Measures:
    for at, (measure, name) in enumerate(zip(measures, labels.names, strict=True)):
        fault = measure.fault(labels.values[at], labels.widths[at])
        if fault:
            raise ValueError(f"Label {name!r} {fault}")
        if at in labels.propensities and not measure.takes_row_weights:
            raise ValueError(
                f"Label {name!r} depends on being seen, and {measure.name} cannot be corrected for "
                "that, since it is no sum over rows. Use ndcg, value, mean or recall."
            )
    return measures


def measures_of(
    labels: Labels, measure: OneOrPerLabel, minimize: Minimize, k: int, gain: OneOrPerLabel
) -> Measures:
    return checked(read_measures(labels.names, labels.grades, measure, minimize, k, gain), labels)
