"""The methods by name, and the options that become a ranker's parameters."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from skmlltr._support.names import suggestion
from skmlltr._support.wording import flag_of
from skmlltr.cli._options import Repeated, literal, panel, per_label, share
from skmlltr.estimators import RANKERS
from skmlltr.estimators._seam import BaseRanker, Settings, check_settings, takes_reference

# A method is called after its file, and a rule of one's own cannot be typed.
METHODS = {
    kind.__module__.rpartition("._")[2].replace("_", "-"): kind
    for kind in RANKERS.values()
    if not hasattr(kind, "rule")
}
LIMITS = ("max_drop", "at_least", "at_most", "min_ndcg")
_OWN_OPTION = {
    "random_state": "--seed",
    "n_jobs": "--jobs",
    "verbose": "--quiet",
    "qid_column": "--qid",
    "categorical_features": "--categorical",
    "measure": "--measure",
    "minimize": "--minimize",
    "position_biased": "--position-biased",
    "missing_labels": "--unknown-label or --fill-label",
}
_setting, trade_off = panel("Model"), panel("Trade-off")


def _default(name: str, help: str, metavar: str) -> object:
    """An option that leaves the ranker's own default in place unless it is given."""
    return _setting(help, flag_of(name), metavar=metavar, show_default=str(getattr(Settings, name)))


def _choosable(help: str, metavar: str, kind: type[int | float]) -> object:
    """An option that takes a number, or leaves the choice to the ranker."""

    def number(text: str) -> float | str:
        try:
            return "auto" if text.lower() == "auto" else kind(text)
        except ValueError:
            raise typer.BadParameter(
                f"{text!r} is neither auto nor a valid {kind.__name__}"
            ) from None

    return _setting(help, metavar=f"{metavar}|auto", parser=number, show_default="auto")


Primary = Annotated[
    str | None, trade_off("The label to make as good as possible.", metavar="LABEL")
]
Relative = Annotated[
    bool, trade_off("Read --bounds as multiples of the cost of --reference.", "--relative")
]


@dataclass(kw_only=True)
class Limits:
    """Limits on held-out measures."""

    max_drop: Annotated[
        Repeated,
        trade_off(
            "How much worse (0.01 or 1%) a label's measure may be than each reference's or, "
            "without one, than that of the label's own model.",
            metavar="LABEL=X",
        ),
    ] = None
    at_least: Annotated[
        Repeated, trade_off("A floor, in the units of a label's measure.", metavar="LABEL=X")
    ] = None
    at_most: Annotated[
        Repeated, trade_off("A cap, on a label of which less is better.", metavar="LABEL=X")
    ] = None
    min_ndcg: Annotated[Repeated, trade_off("A floor on a label's NDCG.", metavar="LABEL=X")] = None
    confidence: Annotated[
        str | None,
        trade_off(
            "How sure it must be that those limits hold; 'none' trusts the estimate.",
            metavar="P",
            show_default="0.9",
        ),
    ] = None

    def given(self) -> dict[str, object]:
        limits = without_none(**{n: per_label(getattr(self, n), flag_of(n)) for n in LIMITS})
        if self.confidence is None:
            return limits
        level = share(self.confidence)
        if level is None and self.confidence.lower() not in ("none", "null"):
            raise ValueError(f"--confidence must be a number or 'none', got {self.confidence!r}.")
        return limits | {"confidence": level}


@dataclass(kw_only=True)
class ModelOptions:
    method: Annotated[
        str,
        _setting(
            "ls, sla, wc, epo or wc-mgda follow a preference; ec-al and ec-dbgd keep to bounds, "
            "and guardrail to held-out limits. For train also front: every trade-off from one fit.",
            metavar="NAME",
        ),
    ] = "wc-mgda"
    n_estimators: Annotated[
        str | None,
        _choosable(
            "Trees. auto chooses these, and all that you leave open, on held-out queries.", "N", int
        ),
    ] = None
    learning_rate: Annotated[str | None, _choosable("Shrinkage.", "X", float)] = None
    num_leaves: Annotated[str | None, _choosable("Leaves a tree.", "N", int)] = None
    min_child_samples: Annotated[
        int | None, _default("min_child_samples", "The fewest rows in a leaf.", "N")
    ] = None
    gain: Annotated[str | None, _default("gain", "linear or exponential.", "NAME")] = None
    k: Annotated[int | None, _default("k", "The cut-off of a measure that has none.", "N")] = None
    early_stopping_rounds: Annotated[
        int | None, _setting("Stop after this many trees without a held-out gain.", metavar="N")
    ] = None
    settings: Annotated[
        Repeated,
        _setting(
            "Any other parameter of the ranker, as in subsample=0.8, monotone_constraints.price=-1 "
            "or booster_params.extra_trees=true. May be repeated.",
            "--set",
            metavar="NAME=VALUE",
        ),
    ] = None
    seed: Annotated[int, _setting("Seeds all sampling and splitting.", metavar="N")] = 0
    jobs: Annotated[int | None, _setting("Cores to use.", metavar="N", show_default="all")] = None

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise ValueError(f"--seed must be from 0 to {2**32 - 1}, got {self.seed}.")
        self.method = self.method.lower().replace("_", "-")
        if self.method not in METHODS:
            hint = suggestion(self.method, list(METHODS))
            raise ValueError(f"Unknown --method {self.method!r}. {hint}")

    def ranker(self, trade_off: Mapping[str, object], **fixed: object) -> Any:
        """An unfitted ranker. `trade_off` holds parameters from the command's own options."""
        for name in trade_off:
            self.require(name)
        given = self._shared() | dict(trade_off)
        further: dict[str, Any] = {}
        for text in self.settings or ():
            name, key, value = self.assignment(text, "--set", further)
            if name in trade_off:
                raise ValueError(f"--set: {name} is also given by its own option.")
            further[name] = (
                literal(value) if key is None else further.get(name, {}) | {key: literal(value)}
            )
        given = {"n_estimators": "auto"} | given | further
        ranker = METHODS[self.method](**given, **fixed, random_state=self.seed)
        check_settings(ranker)
        return ranker

    def _shared(self) -> dict[str, object]:
        """The parameters that were given by options of the same name."""
        return without_none(**{n: value for n, value in vars(self).items() if hasattr(Settings, n)})

    def require(self, parameter: str) -> None:
        """Refuse the option of a parameter that this method does not have."""
        self._require(flag_of(parameter), lambda method: parameter in parameters(method))

    def require_reference(self) -> None:
        """Refuse --reference if this method cannot train from it."""
        self._require("--reference", lambda method: takes_reference(METHODS[method]))

    def _require(self, flag: str, takes: Callable[[str], bool]) -> None:
        if not takes(self.method):
            able = ", ".join(filter(takes, METHODS))
            raise ValueError(f"{flag} is not for --method {self.method}. It is for: {able}.")

    def assignment(
        self, text: str, flag: str, earlier: Mapping[str, Any]
    ) -> tuple[str, str | None, str]:
        """The parts of ``NAME=VALUE``, or of ``NAME.KEY=VALUE`` for an entry of the dict NAME."""
        if not (match := re.fullmatch(r"\s*([\w-]+)\s*(?:\.(.+))?=(.*)", text, re.DOTALL)):
            raise ValueError(f"{flag} takes NAME=VALUE, as in subsample=0.8; got {text!r}.")
        name, key = match[1].replace("-", "_"), match[2]
        if name not in parameters(self.method):
            hint = suggestion(name, parameters(self.method))
            raise ValueError(f"{flag}: {self.method} has no parameter {name!r}. {hint}")
        if name in self._shared():
            raise ValueError(f"{flag}: {name} is also given by its own option.")
        if name in _OWN_OPTION:
            raise ValueError(f"{flag}: use {_OWN_OPTION[name]} in place of {name}.")
        if name in earlier:
            before = earlier[name][0] if flag == "--grid" else earlier[name]
            if key is None or not isinstance(before, dict) or key in before:
                raise ValueError(f"{flag} names {name} twice.")
        return name, key, match[3]


def check_relative(ranker: BaseRanker, references: Sequence[str]) -> None:
    if getattr(ranker, "relative", False) and not references:
        raise ValueError(
            "--relative needs --reference, the scores that the bounds are relative to."
        )


def parameters(method: str) -> list[str]:
    return list(METHODS[method]().get_params())


def without_none(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
