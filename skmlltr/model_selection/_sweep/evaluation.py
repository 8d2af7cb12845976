"""The roles of a sweep's rankings: models on offer, baselines among them, and references."""

from collections.abc import Mapping, Sequence

import numpy as np

from skmlltr._certify.evaluation import Evaluation, Evaluator
from skmlltr._data.groups import BATCHES
from skmlltr._measures.scoring import Figures


def evaluation_of(
    evaluator: Evaluator,
    models: Sequence[Figures],
    baselines: Sequence[int | None],
    references: Mapping[str, Figures],
) -> Evaluation:
    """`baselines` has the one label that each model was trained on, if it is a baseline."""
    sample = evaluator.sample
    rankings = [evaluator(figures) for figures in (*models, *references.values())]
    own_models = {}
    for label, name in enumerate(sample.labels):
        own = [at for at, trained_on in enumerate(baselines) if trained_on == label]
        sums = np.array([rankings[at].sums[:, label, :BATCHES].sum() for at in own])
        if own:  # under a grid there are several, and a drop is measured from the best
            own_models[name] = own[np.argmax(sample.axes[label].sign * sums)]
    return Evaluation(
        sample=sample,
        rankings=rankings,
        candidates=list(range(len(models))),
        references={name: len(models) + at for at, name in enumerate(references)},
        own_models=own_models,
    )
