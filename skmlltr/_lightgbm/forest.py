"""LightGBM's model text as a list of trees that can be cut, rescaled and joined."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import lightgbm
import numpy as np

Tree = dict[str, str]

# The bits of a split's decision_type.
CATEGORICAL = 1
DEFAULT_LEFT = 2
ZERO_IS_MISSING = 4
NAN_IS_MISSING = 8
# LightGBM reads every value up to this size as zero. It is 1e-35 in float32.
ZERO = 1.0000000180025095e-35

_END_OF_TREES = "end of trees\n"
_OUTPUT_FIELDS = ("leaf_value", "internal_value", "shrinkage", "leaf_const", "leaf_coeff")
_FEATURE_FIELDS = {"split_feature", "leaf_features"}
_UNUSED_FEATURE = {"feature_infos": "none", "monotone_constraints": "0"}
_CATEGORICAL_SETTING = re.compile(r"(?<=^\[categorical_feature: )[\d,]+(?=\]$)", re.M)
_NETWORK_SETTINGS = re.compile(
    r"^\[(machines|num_machines|local_listen_port|tree_learner|time_out|pre_partition): .*\n", re.M
)


@dataclass(frozen=True)
class Forest:
    """A model's trees, between the text that precedes and follows them."""

    header: dict[str, str]
    trees: Sequence[Tree]
    footer: str

    @classmethod
    def of(
        cls, booster: lightgbm.Booster, start_iteration: int = 0, num_iteration: int | None = None
    ) -> Self:
        return cls.parse(booster.model_to_string(num_iteration, start_iteration))

    @classmethod
    def parse(cls, text: str) -> Self:
        body, footer = text.split(_END_OF_TREES, 1)
        header, *trees = (_fields(part) for part in re.split(r"^Tree=\d+\n", body, flags=re.M))
        if "\naverage_output\n" in body:  # the one line without a value
            header["average_output"] = ""
        return cls(header, trees, footer)

    def with_trees(self, trees: Sequence[Tree]) -> Self:
        return replace(self, trees=trees)

    def numbers(self, field: str) -> np.ndarray:
        """One field of every tree, end to end."""
        return as_numbers(" ".join(tree.get(field, "") for tree in self.trees))

    def with_features(self, names: Sequence[str], positions: Sequence[int]) -> Self:
        """The model over the columns `names`, among which its own features are at `positions`."""
        header = self.header | {
            "feature_names": " ".join(names),
            "max_feature_idx": str(len(names) - 1),
        }
        for name in _UNUSED_FEATURE.keys() & header.keys():
            own = dict(zip(positions, header[name].split(), strict=True))
            header[name] = " ".join(own.get(j, _UNUSED_FEATURE[name]) for j in range(len(names)))

        def moved(features: Iterable[int | str], separator: str = " ") -> str:
            return separator.join(str(positions[int(feature)]) for feature in features)

        trees = [
            tree | {name: moved(tree[name].split()) for name in _FEATURE_FIELDS & tree.keys()}
            for tree in self.trees
        ]
        footer = _CATEGORICAL_SETTING.sub(moved(self.categorical_features(), ","), self.footer)
        return replace(self, header=header, trees=trees, footer=footer)

    def categorical_features(self) -> list[int]:
        """The positions of the features that LightGBM was told are categorical."""
        # Only the settings list a constant one, and only the header one that was given by name.
        told = [int(j) for js in _CATEGORICAL_SETTING.findall(self.footer) for j in js.split(",")]
        infos = enumerate(self.header["feature_infos"].split())
        return sorted({*told, *(j for j, info in infos if not info.startswith(("[", "none")))})

    def category_lists(self) -> list[list[object]]:
        """The values of each pandas column of the category dtype, in the order of their codes."""
        _, found, lists = self.footer.rpartition("\npandas_categorical:")
        if not found and self.footer.rstrip().endswith("\nend of parameters"):
            return []  # only LightGBM's Python package writes that line
        return json.loads(lists) or []

    def booster(self, objective: str = "lambdarank") -> lightgbm.Booster:
        """A free-standing model that any LightGBM tool takes for one with that objective."""
        header = self.header | {"objective": objective}
        header.pop("tree_sizes", None)  # optional, and stale once a tree has changed
        footer = _NETWORK_SETTINGS.sub("", self.footer)
        footer = footer.replace("[objective: custom]", "[objective: lambdarank]")
        trees = (f"Tree={index}\n{_text(tree)}" for index, tree in enumerate(self.trees))
        text = "".join(["tree\n", _text(header), *trees, _END_OF_TREES, footer])
        return lightgbm.Booster(model_str=text)


def scaled(tree: Tree, factor: float) -> Tree:
    """The tree with its output multiplied by `factor`."""
    if factor == 1:
        return tree
    outputs = (name for name in _OUTPUT_FIELDS if name in tree)
    return tree | {name: as_field(as_numbers(tree[name]) * factor) for name in outputs}


def as_numbers(field: str) -> np.ndarray:
    return np.array(field.split(), dtype=np.float64)


def as_field(numbers: np.ndarray) -> str:
    return " ".join(map(repr, numbers.tolist()))


def _fields(text: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in text.split("\n") if "=" in line)


def _text(fields: Mapping[str, str]) -> str:
    return "".join(f"{name}={value}\n" for name, value in fields.items()) + "\n\n"
