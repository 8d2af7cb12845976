"""Production's scores on a cluster, where a shard holds its features only as codes and numbers."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from skmlltr._certify.certificate import Certificate
from skmlltr._data.features import Schema
from skmlltr._data.shard import Shard
from skmlltr.estimators._references import Reference, trees_to_build_on


def reads_shards(model: Reference, schema: Schema) -> bool:
    """Whether its trees can read the encoded rows. Any other model scores the partitions."""
    booster, needed = trees_to_build_on(model, schema)
    return booster is not None and needed == schema


def score_column(name: str) -> str:
    return f"the scores of reference_model[{name!r}]"


@dataclass(frozen=True)
class StoredScores:
    """Stands for a model whose scores came to the shard with the rows."""

    column: str
    certificate_: Certificate | None

    def predict(self, X: Shard) -> np.ndarray:
        assert X.columns is not None
        return X.columns[self.column].to_numpy()


def for_shards(models: Mapping[str, Reference], schema: Schema) -> dict[str, Reference]:
    return {
        name: model
        if reads_shards(model, schema)
        else StoredScores(score_column(name), getattr(model, "certificate_", None))
        for name, model in models.items()
    }
