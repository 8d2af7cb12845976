"""What one fit works on."""

from dataclasses import dataclass, field
from functools import cached_property

import lightgbm
import numpy as np

from skmlltr._certify.certificate import Certificate
from skmlltr._data.ranking_data import RankingData
from skmlltr._goals.criterion import Stopping
from skmlltr._lightgbm.forest import Forest
from skmlltr._lightgbm.grower import Grower
from skmlltr._lightgbm.parameters import Parameters
from skmlltr._lightgbm.scores import scores_of
from skmlltr._measures.damping import damped
from skmlltr._measures.objective import Objective
from skmlltr._measures.reading import Measures
from skmlltr._measures.scoring import Scoring
from skmlltr._training.per_round import LabelSettings


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    """Checked data, its objective, the settings of the trees, and any model to continue."""

    objective: Objective
    validation: RankingData | None
    watched: Measures  # on the validation queries
    initial: lightgbm.Booster | None
    parameters: Parameters
    n_rounds: int
    subsample: float
    patience: int | None
    verbose: bool
    rng: np.random.Generator
    production: lightgbm.Booster | None = None  # the first reference, if a goal may build on it
    earlier: Certificate | None = None  # that of the first reference
    automatic: tuple[str, ...] = ()  # the settings that the user left on "auto"
    open: tuple[str, ...] = ()  # the settings that `tuned` is to choose. It fills in the rest
    chosen: dict[str, object] = field(default_factory=dict)
    label_settings: LabelSettings | None = None
    rank_noise: float = 0.0

    @property
    def data(self) -> RankingData:
        return self.objective.data

    @property
    def label_names(self) -> tuple[str, ...]:
        return self.data.labels.names

    @cached_property
    def stopping(self) -> Stopping:
        fewest_trees = int(self.initial is None or not self.patience)
        if self.validation is None:
            return Stopping(None, self.patience, fewest_trees)
        scoring = Scoring(self.validation, self.watched)
        if not self.patience:
            return Stopping(scoring)
        judge = Scoring(damped(self.validation, self.watched), self.watched)
        return Stopping(scoring, self.patience, fewest_trees, judge)

    def parameters_for(self, alpha: np.ndarray) -> Parameters:
        """The parameters that depend on a tree's label weights."""
        return self.label_settings.mixed(alpha) if self.label_settings else {}

    def new_grower(self) -> Grower:
        validation = self.validation.features if self.validation else None
        return self.data.reducer.grower(Grower)(self.data.features, self.parameters, validation)

    def empty_forest(self) -> Forest:
        """A model of these features without trees."""
        return self.data.reducer.grower(Grower)(self.data.features, self.parameters).forest()

    def scores_of(self, model: lightgbm.Booster | Forest) -> np.ndarray:
        """Those of the training rows, and then of any validation rows."""
        sides = filter(None, (self.data, self.validation))
        return np.concatenate([scores_of(model, side.features) for side in sides])
