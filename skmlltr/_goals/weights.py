"""A preference as fixed weights on the labels' costs."""

from skmlltr._data.per_label import PerLabel, is_balanced, label_weights
from skmlltr._goals.criterion import Criterion, Record, Stopping
from skmlltr._measures.objective import Objective


class Weights(Criterion):
    def __init__(
        self, preference: str | PerLabel, objective: Objective, stopping: Stopping
    ) -> None:
        self.names = objective.data.labels.names
        self.untrained = objective.untrained_costs
        if is_balanced(preference):
            objective.require_trainable()
            self.preference = objective.on_raw_costs()
        else:
            weights = label_weights(preference, self.names)
            objective.require_trainable(weights > 0)
            self.preference = weights / weights.sum()
        # Under a balanced preference, all labels matter alike on held-out queries.
        super().__init__(self.preference * self.untrained, stopping)

    def outcome(self, record: Record) -> dict[str, object]:
        return {"preference_": self.preference}
