"""Taking a Pipeline apart into its transformers and its ranker, and putting it back together."""

import copy

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from skmlltr._data.tables import Table
from skmlltr.estimators._base import BaseRanker


class CertifiedPipeline(Pipeline):
    """A Pipeline that shows the certificate of its ranker, for as long as that has one."""

    certificate_ = property(lambda self: self[-1].certificate_)
    feasible_ = property(lambda self: self[-1].feasible_)
    constraints_ = property(lambda self: self[-1].constraints_)


def showing_certificate(estimator: BaseEstimator) -> BaseEstimator:
    if not isinstance(estimator, Pipeline):
        return estimator
    *earlier, (name, last) = estimator.steps
    steps = [*earlier, (name, showing_certificate(last))]
    return CertifiedPipeline(steps, memory=estimator.memory, verbose=estimator.verbose)


def taken_apart(estimator: BaseEstimator) -> tuple[Pipeline | None, BaseRanker, str]:
    """Any transformers, the ranker, and the prefix of the ranker's parameters."""
    steps = []
    ranker = estimator
    prefix = ""
    while isinstance(ranker, Pipeline):
        *earlier, (name, ranker) = ranker.steps
        steps += [step for _, step in earlier]
        prefix += f"{name}__"
    if not isinstance(ranker, BaseRanker):
        raise TypeError(
            "ParetoSweep takes a skmlltr ranker, or a Pipeline that ends in one, not "
            f"{ranker!r}. To compare other rankers, use ParetoFrontDisplay.from_scores."
        )
    numbered = [(f"step{number}", step) for number, step in enumerate(steps)]
    return Pipeline(numbered) if steps else None, ranker, prefix


def assembled(
    estimator: BaseEstimator, transformers: Pipeline | None, ranker: BaseRanker
) -> BaseEstimator:
    """An estimator with the layout and step names of `estimator`, made of the given parts."""
    parts = iter([step for _, step in transformers.steps] if transformers else [])

    def filled(template: BaseEstimator) -> BaseEstimator:
        if not isinstance(template, Pipeline):
            return ranker
        *earlier, (name, last) = template.steps
        pipeline = copy.copy(template)
        pipeline.steps = [(step_name, next(parts)) for step_name, _ in earlier]
        pipeline.steps.append((name, filled(last)))
        return pipeline

    return filled(estimator)


def routed(transformers: Pipeline, method: str, **metadata: Table) -> dict[str, Table]:
    """The metadata that the transformers have asked for."""
    if not get_config()["enable_metadata_routing"]:
        return {}
    given = {name: value for name, value in metadata.items() if value is not None}
    wanted = transformers.get_metadata_routing().consumes(method, given)
    return {name: given[name] for name in wanted}


def transformed(transformers: Pipeline | None, X: Table, **metadata: Table) -> Table:
    if transformers is None:
        return X
    return transformers.transform(X, **routed(transformers, "transform", **metadata))
