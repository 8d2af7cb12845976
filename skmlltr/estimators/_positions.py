"""A ranker's propensities: learnt before it trains, and kept for the queries that judge it."""

from collections.abc import Mapping
from typing import Any

from skmlltr._data.categories import feature_positions
from skmlltr._data.labels import Labels
from skmlltr._data.leaks import find_leak, refuse_position_feature
from skmlltr._data.positions import Propensity
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table
from skmlltr._kernels.jit import thread_count
from skmlltr._measures.mean import Mean
from skmlltr._measures.measure import Measure
from skmlltr._support.errors import warn_caller
from skmlltr._support.wording import phrase
from skmlltr._training.propensities import with_learnt_propensities
from skmlltr.estimators._settings import Settings, measures
from skmlltr.estimators._state import Fitted


def examined(ranker: Settings, data: RankingData, certifies: bool = False) -> RankingData:
    """Training data, checked for features that cannot be served, and with its propensities."""
    refuse_position_feature(data)
    check_leaks(ranker, data, dict(enumerate(measures(ranker, data.labels))), certifies)
    return with_learnt_propensities(data, thread_count(ranker.n_jobs))


def check_leaks(
    ranker: Settings, data: RankingData, own: Mapping[int, Measure], certifies: bool
) -> None:
    """A feature that gives a label away gets a warning, or an error if it would be certified.

    `own` has the measures of the labels to test, by position.
    """
    schema = data.features.schema
    known = feature_positions(
        ranker.known_features, schema.names, schema.n_features, "known_features"
    )
    # A mean is taken of what is known of an item beforehand, such as its price.
    outcomes = [at for at, measure in own.items() if not isinstance(measure, Mean)]
    leak = find_leak(data, outcomes, known)
    if leak and certifies:
        raise ValueError(leak)
    if leak:
        warn_caller(leak)


def stated_bias(ranker: Settings) -> dict[str, Table]:
    """The arguments of `RankingData.read` for training data."""
    return {"position_biased": ranker.position_biased, "propensity": ranker.propensity}


def fitted_bias(fitted: Mapping[str, Any]) -> dict[str, Table]:
    """The arguments of `RankingData.read` for held-out data, from a ranker's attributes."""
    chances = fitted.get("propensities_", {})
    doubts = fitted.get("_propensity_doubts", {})
    found = {name: Propensity(chances[name], **doubts[name]) for name in chances}
    return {"position_biased": list(found), "propensity": found or None}


def check_correctable(ranker: Settings, corrects: bool, position: Table) -> None:
    """Held-out positions would be ignored if no label is known to depend on them."""
    if position is not None and not corrects and ranker.position_biased is None:
        raise ValueError(
            "Positions were given, but the ranker has no propensities to correct by, since its "
            "training data had no position. Give that its positions too, or use "
            + phrase(python="a scorer or metric with propensity=.", command="skmlltr evaluate.")
        )


def bias_attributes(labels: Labels) -> Fitted:
    found = {labels.names[label]: propensity for label, propensity in labels.propensities.items()}
    doubts = {name: vars(own).copy() for name, own in found.items()}
    chances = {name: own.pop("chances") for name, own in doubts.items()}
    return {"propensities_": chances, "_propensity_doubts": doubts}
