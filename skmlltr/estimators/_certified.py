"""What a model with a certificate holds, and what its user is told."""

from collections.abc import Mapping

from skmlltr._certify.certificate import Certificate
from skmlltr._data.ranking_data import RankingData
from skmlltr._support.errors import InfeasibleError, VerdictWarning, warn_caller
from skmlltr.estimators._state import Fitted


def certified(certificate: Certificate) -> Fitted:
    return {
        "certificate_": certificate,
        "feasible_": certificate.feasible,
        "constraints_": certificate.constraints,
    }


def segment_attribute(data: RankingData) -> Fitted:
    """Which column is the segment, so that `check` need not be told."""
    column = data.segments and data.segments.column
    return {"_segment_column": column} if column else {}


def earlier_certificate(references: Mapping[str, object]) -> Certificate | None:
    """That of the first reference, if it has one."""
    return getattr(next(iter(references.values()), None), "certificate_", None)


def announce(certificate: Certificate, on_infeasible: str, nearest: str = "") -> None:
    """Warn of any verdict but "ship". With "raise", a missed limit is an error instead.

    `nearest` names the candidate that the certificate is of.
    """
    message = " ".join(certificate.reasons)
    if not certificate.feasible and on_infeasible == "raise":
        named = f" The nearest is {nearest}." if nearest else ""
        error = InfeasibleError(f"No candidate meets the limits.{named} {message}")
        error.certificate = certificate
        raise error
    if certificate.verdict != "ship":
        missed = "" if certificate.feasible else " A limit was not met, so feasible_ = False."
        warn_caller(message + missed, VerdictWarning)
