"""The methods by name, and the options that become a ranker's parameters."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from skmlltr._support.names import suggestion
from skmlltr._support.wording import flag_of
from skmlltr.cli._options import Repeated, literal, panel, per_label
from skmlltr.cli.tables.columns import Columns
from skmlltr.estimators import RANKERS
from skmlltr.estimators._settings import Settings, check_settings

# A method is called after its file, and a rule of one's own cannot be typed.
METHODS = {
    kind.__module__.rpartition("._")[2].replace("_", "-"): kind
    for kind in RANKERS.values()
    if not hasattr(kind, "rule")
}
_OWN_OPTION = {
    "random_state": "--seed",
    "n_jobs": "--jobs",
    "verbose": "--quiet",
    "qid_column": "--qid",
    "categorical_features": "--categorical",
    "known_features": "--keep-feature",
    "measure": "--measure",
    "minimize": "--minimize",
    "page_cap": "--page-cap",
    "position_biased": "--position-biased",
    "missing_labels": "--unknown-label or --fill-label",
}
setting = panel("Model")
trade_off = panel("The paper's methods")


def _default(name: str, help: str, metavar: str) -> object:
    """An option that leaves the ranker's own default in place unless it is given."""
    return setting(help, flag_of(name), metavar=metavar, show_default=str(getattr(Settings, name)))


def with_auto(help: str, metavar: str, kind: type[int | float]) -> object:
    """An option that takes a number, or leaves the choice to the ranker."""

    def number(text: str) -> float | str:
        try:
            return "auto" if text.lower() == "auto" else kind(text)
        except ValueError:
            raise typer.BadParameter(
                f"{text!r} is neither auto nor a valid {kind.__name__}"
            ) from None

    return setting(help, metavar=f"{metavar}|auto", parser=number)


def _by_label(help: str) -> object:
    return trade_off(f"{help} In sweep, each use is one candidate.", metavar="LABEL=X")


@dataclass(kw_only=True)
class TradeOffOptions:
    preference: Annotated[Repeated, _by_label("Weights on the labels' costs.")] = None
    bounds: Annotated[Repeated, _by_label("Upper bounds on training costs.")] = None
    relative: Annotated[
        bool, trade_off("Read --bounds as multiples of production's cost.", "--relative")
    ] = False

    def given(self) -> dict[str, Any]:
        return without_none(
            preference=per_label(self.preference, "--preference"),
            bounds=per_label(self.bounds, "--bounds"),
            relative=self.relative or None,
        )


@dataclass(kw_only=True)
class ModelOptions:
    method: Annotated[
        str,
        setting(
            f"One of {', '.join(METHODS)}. By default guardrail in train with --primary, and "
            "else wc-mgda.",
            metavar="NAME",
            show_default=False,
        ),
    ] = ""
    n_estimators: Annotated[str | None, with_auto("Trees to train.", "N", int)] = None
    learning_rate: Annotated[str | None, with_auto("Shrinkage.", "X", float)] = None
    num_leaves: Annotated[str | None, with_auto("Leaves a tree.", "N", int)] = None
    min_child_samples: Annotated[
        int | None, _default("min_child_samples", "The fewest rows in a leaf.", "N")
    ] = None
    gain: Annotated[str | None, _default("gain", "linear or exponential.", "NAME")] = None
    k: Annotated[int | None, _default("k", "The length of a page.", "N")] = None
    early_stopping_rounds: Annotated[
        int | None, setting("Stop after N trees without a gain.", metavar="N")
    ] = None
    settings: Annotated[
        Repeated,
        setting("Any other parameter, as in subsample=0.8.", "--set", metavar="NAME=X"),
    ] = None
    seed: Annotated[int, setting("Seeds all sampling.", metavar="N")] = 0
    jobs: Annotated[int | None, setting("Cores to use.", metavar="N", show_default="all")] = None

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise ValueError(f"--seed must be from 0 to {2**32 - 1}, got {self.seed}.")
        self.method = self.method.lower().replace("_", "-")
        if self.method and self.method not in METHODS:
            hint = suggestion(self.method, list(METHODS))
            raise ValueError(f"Unknown --method {self.method!r}. {hint}")

    def ranker(self, stated: Mapping[str, object], roles: Columns, **fixed: object) -> Any:
        """An unfitted ranker. `stated` holds parameters from the command's own options."""
        for name in stated:
            self.require(name)
        further: dict[str, Any] = {}
        for text in self.settings or ():
            name, key, spelled = self.assignment(text, "--set", further)
            if name in stated:
                raise ValueError(f"--set: {name} is also given by its own option.")
            value = literal(spelled)
            further[name] = value if key is None else further.get(name, {}) | {key: value}
        ranker = METHODS[self.method](
            **{"n_estimators": "auto", **self._shared(), **stated, **further, **fixed},
            qid_column=roles.qid,
            missing_labels=roles.missing_labels,
            page_cap=roles.page_cap or None,
            random_state=self.seed,
        )
        check_settings(ranker)
        if getattr(ranker, "relative", False) and not roles.references:
            raise ValueError("--relative needs --reference, the scores that it is relative to.")
        return ranker

    def _shared(self) -> dict[str, object]:
        """The parameters that were given by options of the same name."""
        return without_none(**{n: value for n, value in vars(self).items() if hasattr(Settings, n)})

    def require(self, parameter: str) -> None:
        """Refuse the option of a parameter that this method does not have."""
        self._require(flag_of(parameter), lambda method: parameter in parameters(method))

    def require_reference(self) -> None:
        """Refuse --reference if this method cannot train from it."""
        self._require("A reference", lambda method: METHODS[method]._takes_reference)

    def _require(self, flag: str, takes: Callable[[str], bool]) -> None:
        if not takes(self.method):
            able = ", ".join(filter(takes, METHODS))
            raise ValueError(f"{flag} is not for --method {self.method}. It is for: {able}.")

    def assignment(
        self, text: str, flag: str, earlier: Mapping[str, Any]
    ) -> tuple[str, str | None, str]:
        """The parts of ``NAME=VALUE``, or of ``NAME.KEY=VALUE`` for an entry of the dict NAME."""
        match = re.fullmatch(r"\s*([\w-]+)\s*(?:\.(.+))?=(.*)", text, re.DOTALL)
        if not match:
            raise ValueError(f"{flag} takes NAME=VALUE, as in subsample=0.8; got {text!r}.")
        name = match[1].replace("-", "_")
        key = match[2]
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


def parameters(method: str) -> list[str]:
    return list(METHODS[method]().get_params())


def without_none(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
