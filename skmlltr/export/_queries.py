"""The queries that read a model's features in OpenSearch and Elasticsearch.

A feature is a query's score there: a float32 that cannot be negative. One that needs more is
replaced by its bin, the number of the model's thresholds below it, which loses nothing.
"""

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from skmlltr._data.categories import Category
from skmlltr.export import _float32
from skmlltr.export._file import engine_names, free_name
from skmlltr.export._indicators import with_indicators
from skmlltr.export._rewrite import SENTINEL
from skmlltr.export._trees import (
    UNBOUNDED,
    CategorySplit,
    Model,
    Node,
    Split,
    thresholds,
    with_splits,
)

# Users' text goes in the parameters. So there are three scripts in all, which matters because
# the engines limit how many they compile in a minute.
_READ = (
    "String field = params.field; "
    "if (doc.containsKey(field + '.keyword')) { field += '.keyword'; } "
    "if (!doc.containsKey(field) || doc[field].size() == 0) { return params.missing; } "
    "def value = doc[field].value; "
)
_AS_NUMBER = _READ + "double x = value instanceof Boolean ? (value ? 1 : 0) : value; "
_NUMBER = _AS_NUMBER + "return Math.max(x, 0);"  # with no threshold below 0, 0 goes where x goes
_BIN = _AS_NUMBER + (
    "int bin = Collections.binarySearch(params.bins, x + 0.0); return bin < 0 ? -bin - 1 : bin;"
)
_CODE = _READ + (
    "if (value instanceof Double && value == Math.rint(value)) { value = (long) value; } "
    "return params.codes.getOrDefault(String.valueOf(value).replace('{', '{ '), params.missing);"
)


class Queries:
    """The model as numeric trees over what queries can give.

    The trees read one score for each feature, and after those the `indicators`, which the engine
    derives from the scores.
    """

    def __init__(self, model: Model, can_hold: Callable[[str], object]) -> None:
        self._model = model
        self._fields = engine_names(model.features, can_hold)
        used = thresholds(model.trees)
        too_fine = _float32.too_fine(model)
        self.bins = {
            feature: sorted(t for t in used[feature] if t < UNBOUNDED)
            for feature in sorted(used)
            if feature in too_fine or min(used[feature]) < 0
        }
        self.named_bins = {model.features[j]: bins for j, bins in self.bins.items()}
        self.names = list(self._fields)
        # Under a new name, a query that gives the plain value cannot be used by mistake.
        for feature in self.bins:
            self.names[feature] = free_name(f"{self.names[feature]}_bin", self.names)
        binned = with_splits(model.trees, self._on_bins)
        self.trees, self.indicators = with_indicators(binned, self.names)
        self.names += [indicator.name for indicator in self.indicators]

    def _on_bins(self, node: Split | CategorySplit) -> Node:
        if isinstance(node, Split) and node.feature in self.bins and node.threshold < UNBOUNDED:
            last_left = bisect_left(self.bins[node.feature], node.threshold)
            return node._replace(threshold=last_left + 0.5)
        return node

    def zero(self, feature: int) -> float:
        """The score for a value of zero."""
        return float(bisect_left(self.bins.get(feature, []), 0))

    def query(self, feature: int, missing: float | None) -> dict[str, object]:
        """Score the field named after the feature. Without one, score `missing` or do not match."""
        field = self._fields[feature]
        params: dict[str, object] = {
            "field": field,
            "missing": SENTINEL if missing is None else missing,
        }
        source = _NUMBER
        if feature in self.bins:
            source = _BIN
            params["bins"] = self.bins[feature]
        elif feature in self._model.categories:
            source = _CODE
            params["codes"] = self._codes(feature)
        matching = {"exists": {"field": field}} if missing is None else {"match_all": {}}
        return {"script_score": {"query": matching, "script": {"source": source, "params": params}}}

    def _codes(self, feature: int) -> dict[str, int]:
        """The code for each text of a field. A category that no split names scores as missing."""
        named = sorted({c for _, own, codes in self.indicators if own == feature for c in codes})
        values = self._model.categories[feature]
        codes = {text: code for code in named for text in _other_spellings(values[code])}
        for value in values:
            codes.pop(str(value), None)
        codes |= {str(values[code]): code for code in named}
        # A query is a Mustache template, where "{{" would open a tag.
        return {text.replace("{", "{ "): code for text, code in codes.items()}


def _other_spellings(value: Category) -> list[str]:
    """How the script may see a category in a field of another type: boolean, integer or float."""
    truth = {"true": 1.0, "false": 0.0}.get(str(value).lower())
    try:
        number = float(value) if truth is None else truth
    except ValueError:
        return []
    if number in (0, 1):
        return [f"{number:.0f}", str(bool(number)).lower()]
    if number.is_integer():
        return [f"{number:.0f}"] if abs(number) < 2**53 else []  # a float rounds longer ids
    return [repr(number), repr(float(np.float32(number)))] if math.isfinite(number) else []
