"""A MultipleAdditiveTreesModel for Solr's model store, and its features for the feature store."""

import json
import math
import re
from collections.abc import Sequence

import numpy as np

from skmlltr._data.categories import Category
from skmlltr._lightgbm.forest import ZERO
from skmlltr.export import _float32
from skmlltr.export._file import File, as_indexed, as_json, engine_names, url_name
from skmlltr.export._indicators import described, with_indicators
from skmlltr.export._rewrite import non_negative
from skmlltr.export._trees import Leaf, Model, Node, Split, features_with_missing, thresholds

# Solr adds this to each threshold, in float32.
_SLACK = np.float32(1e-6)


def write(model: Model) -> File:
    _float32.refuse_too_fine(model)
    model_name = url_name(model.name)
    fields = engine_names(model.features, bool)
    trees, indicators = with_indicators(model.trees, fields)
    trees, shift = non_negative(trees)
    names = [*fields, *(indicator.name for indicator in indicators)]
    with_missing = features_with_missing(trees)

    store = [
        _number(field, feature in with_missing)
        for feature, field in enumerate(fields)
        if feature not in model.categories
    ]
    for name, feature, codes in indicators:
        values = [model.categories[feature][code] for code in codes]
        store.append(_indicator(name, fields[feature], values))
    features = {entry["name"]: {"name": entry["name"]} for entry in store}
    written = {}
    for feature, used in thresholds(trees).items():
        scale, written[feature] = _fit_thresholds(used, names[feature])
        if scale != 1:
            features[names[feature]]["norm"] = {
                "class": "org.apache.solr.ltr.norm.StandardNormalizer",
                "params": {"avg": "0", "std": repr(1 / scale)},
            }

    def convert(node: Node) -> dict[str, object]:
        if isinstance(node, Leaf):
            return {"value": repr(node.value)}
        assert isinstance(node, Split)
        entry = {"feature": names[node.feature], "threshold": written[node.feature][node.threshold]}
        # Older versions reject this key, and newer ones fail on a NaN where it is absent.
        if with_missing:
            entry["missing"] = "left" if node.missing_left else "right"
        return entry | {"left": convert(node.left), "right": convert(node.right)}

    params: dict[str, object] = {"isNullSameAsZero": False} if with_missing else {}
    params["trees"] = [{"weight": "1", "root": convert(tree)} for tree in trees]
    document = {
        "class": "org.apache.solr.ltr.model.MultipleAdditiveTreesModel",
        "name": model_name,
        "store": model_name,
        "features": list(features.values()),
        "params": params,
    }
    left_missing = with_missing | model.categories.keys()
    return File(
        as_json(document).encode(),
        engine_versions="Solr 9.2 and later" if with_missing else "Solr 7.0 and later",
        precision="float32",
        names=fields,
        missing=[None if j in left_missing else 0.0 for j in range(len(fields))],
        score_shift=shift,
        extra={"model_name": model_name, "indicators": described(model, indicators)},
        feature_set=as_json([entry | {"store": model_name} for entry in store]).encode(),
    )


def _number(field: str, can_be_missing: bool) -> dict[str, object]:
    # A SolrFeature with {!func}field would turn negative and missing values into 0.
    return {
        "name": field,
        "class": "org.apache.solr.ltr.feature.FieldValueFeature",
        "params": {"field": field, "defaultValue": "NaN" if can_be_missing else "0"},
    }


def _indicator(name: str, field: str, values: Sequence[Category]) -> dict[str, object]:
    texts = (json.dumps(v) if isinstance(v, bool) else str(as_indexed(v)) for v in values)
    any_of = " OR ".join(f'"{_escaped(text)}"' for text in texts)
    return {
        "name": name,
        "class": "org.apache.solr.ltr.feature.SolrFeature",
        "params": {"q": f"{_escaped(field)}:({any_of})^=1"},
    }


def _escaped(text: str) -> str:
    """The text, with no meaning to Solr's query syntax or to its ${macros}."""
    return re.sub(r"\W", r"\\\g<0>", text)


def _fit_thresholds(used: set[float], name: str) -> tuple[float, dict[float, str]]:
    """A factor for the feature, and the text to write for each threshold to undo Solr's slack.

    Close to zero, the slack swallows a threshold's digits. Multiplying the feature by a power of
    two, which loses nothing, lifts the thresholds out of its reach.
    """
    # A threshold that all finite values pass stays above those that overflow when multiplied.
    wanted = {t: _float32.floor(t) if t < _float32.LARGEST else math.inf for t in used}
    largest = max((abs(t) for t in wanted.values() if math.isfinite(t)), default=1.0)
    highest = 2.0 ** min(126, max(0, 127 - math.frexp(largest)[1]))
    # Rounding skips a few values at any one factor. At worst, the split at zero moves a little.
    exact = [(scale, 0.0) for scale in (1.0, highest, highest / 2)]
    for scale, tolerance in [*exact, (highest, ZERO / 8)]:
        written = {t: _less_slack(want * scale) for t, want in wanted.items()}
        if all(_plus_slack(written[t]) >= (wanted[t] - tolerance) * scale for t in used):
            # JSON spells infinity as Java reads it.
            return scale, {t: json.dumps(value) for t, value in written.items()}
    raise ValueError(
        f"Solr adds 1e-6 to every threshold, and feature {name!r} has thresholds both too small "
        "to survive that and too large to be scaled up. Take its logarithm and train again."
    )


def _plus_slack(threshold: float) -> float:
    return float(np.float32(threshold) + _SLACK)


def _less_slack(wanted: float) -> float:
    """The float32 that Solr turns into `wanted`, or else into the nearest value below it."""
    nearest = float(np.float32(wanted) - _SLACK)
    around = _float32.step(nearest, -math.inf), nearest, _float32.step(nearest, math.inf)
    return max((t for t in around if _plus_slack(t) <= wanted), key=_plus_slack)
