"""The rankers, one class a method."""

import os

from skmlltr._certify.certificate import Certificate
from skmlltr._training.rules import RoundState
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._check import check
from skmlltr.estimators._custom import CustomRuleRanker
from skmlltr.estimators._ec_al import ECALRanker
from skmlltr.estimators._ec_dbgd import ECDBGDRanker
from skmlltr.estimators._epo import EPORanker
from skmlltr.estimators._front import FrontRanker
from skmlltr.estimators._guardrail import GuardrailRanker
from skmlltr.estimators._ls import LSRanker
from skmlltr.estimators._sla import SLARanker
from skmlltr.estimators._stock import foreign_model_error, load_lightgbm, writer_of
from skmlltr.estimators._storage import load_ranker
from skmlltr.estimators._wc import WCRanker
from skmlltr.estimators._wc_mgda import WCMGDARanker

__all__ = [
    "Certificate",
    "CustomRuleRanker",
    "ECALRanker",
    "ECDBGDRanker",
    "EPORanker",
    "FrontRanker",
    "GuardrailRanker",
    "LSRanker",
    "RoundState",
    "SLARanker",
    "WCMGDARanker",
    "WCRanker",
    "check",
    "load",
]

RANKERS = {name: globals()[name] for name in __all__ if name.endswith("Ranker")}


def load(path: str | os.PathLike[str]) -> BaseRanker:
    """Read a ranker that `save` wrote, with this release or an earlier one.

    A model file of LightGBM's own opens as an `LSRanker` with one unnamed label.

    Raises a `ValueError` if the file is truncated, not a saved ranker, or from a newer release.
    """
    writer = writer_of(path)
    if writer == "LightGBM":
        return load_lightgbm(path)
    if writer in ("skmlltr", None):
        return load_ranker(path, RANKERS)
    raise foreign_model_error(path, writer)
