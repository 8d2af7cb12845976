"""Boosting a loss on single rows, for as long as it helps on queries that a tree did not see."""

import numpy as np

from skmlltr._candidates.losses import Loss, dot
from skmlltr._candidates.quadratic import quadratic_fit
from skmlltr._data.features import Features
from skmlltr._data.reducer import random_keys
from skmlltr._lightgbm.grower import Grower
from skmlltr._lightgbm.parameters import PASSED_ON, Parameters
from skmlltr._lightgbm.scores import scores_of
from skmlltr._support.progress import progress_bar
from skmlltr._training.job import Job

# Chosen on other splits of the first four cases in docs/held-out.md.
_RATE = 0.1
_FASTEST_RATE = 0.4
_LENGTH = 10.0  # the least product of the rate and the rounds, where few rounds are allowed
_LEAVES = 12
_MOST_LEAVES = 63
_COLUMNS = 0.7  # the share of the features that a tree sees
_PENALTY = 10.0
_IN_BAG = 0.6  # the share of the queries that a tree sees
_PATIENCE = 16
_MOST_ROUNDS = 120
_USUAL_ROWS = 50_000  # beyond these, leaves and rate grow with the log
_FEWEST_COLUMNS = 8
_LONGEST_STEP = 3.0  # on a log scale, or in standard deviations
_EXPLAINED = 1e-5  # of the best round's improvement: the label is all but exactly known


class Learner:
    """Grows each tree on a new random bag of queries, and stops once the others stop improving.

    So no query is lost to early stopping.
    """

    def __init__(self, job: Job, name: str, exact: bool) -> None:
        """`exact` is for a label that the features may well determine."""
        self.job = job
        self.name = name
        self.n_trees = 0
        self._exact = exact
        self._most_rounds = _MOST_ROUNDS if job.open else job.n_rounds

    def fit(self, loss: Loss, start: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The scores of all training rows: `start`, plus a quadratic function, plus trees.

        The loss is that of `rows`, or of all.
        """
        if not self._exact:
            fitted = np.arange(len(start)) if rows is None else rows
            start = start + quadratic_fit(self.job.data, loss, start, fitted, self.job.rng)
        return self.boost(loss, start, rows)

    def boost(self, loss: Loss, start: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """As `fit`, with trees alone."""
        data = self.job.data
        fitted = slice(None) if rows is None else rows
        grower = self._grower(data.features if rows is None else data.features.take(rows))
        improvement = self._grow(grower, loss, start[fitted], data.queries.codes[fitted])
        if rows is None:
            return start + grower.scores()
        return start + scores_of(grower.forest(), data.features) if improvement > 0 else start

    def _grow(self, grower: Grower, loss: Loss, start: np.ndarray, codes: np.ndarray) -> float:
        """Grow the trees, and return by how much they lowered the loss outside their bags."""
        job = self.job
        data = self.job.data
        groups = data.fingerprints if data.users is None else data.users
        share = _IN_BAG if job.subsample == 1 else job.subsample
        patience = job.patience or _PATIENCE
        # Random thresholds suit smooth effects and the best ones sharp effects, so they take turns.
        alternates = not self._exact and "extra_trees" not in job.parameters

        scores = start
        gradient, hessian = loss(scores)
        improvements: list[float] = []
        rounds = range(self._most_rounds)  # most fits stop early, so the bar is cleared
        for round in progress_bar(rounds, desc=self.name, leave=False, shown=job.verbose):
            bag = (random_keys(groups, job.rng) <= share * 2.0**64).take(codes)
            in_bag = (part.astype(np.float32) * bag for part in (gradient, hessian))
            turn = {"extra_trees": round % 2 == 1} if alternates else {}
            self.n_trees += grower.grow(*in_bag, **turn)
            old_scores = scores
            old_gradient = gradient
            scores = start + grower.scores()
            gradient, hessian = loss(scores)
            step = (scores - old_scores) * ~bag
            fall = -(dot(step, old_gradient) + dot(step, gradient)) / 2  # by the trapezoid rule
            improvements.append(float(data.reducer.total(fall)))
            recent = sum(improvements[-patience:])
            if len(improvements) >= patience and recent <= _EXPLAINED * max(*improvements, 0):
                break
        return sum(improvements)

    def _grower(self, features: Features) -> Grower:
        job = self.job
        n_rows = float(job.data.reducer.total(np.array(features.n_rows)))
        growth = max(n_rows / _USUAL_ROWS, 1) ** (1 / 3)
        columns = min(max(_COLUMNS, _FEWEST_COLUMNS / features.schema.n_features), 1.0)
        rate = max(_RATE * np.sqrt(growth), _LENGTH / self._most_rounds)
        automatic = {
            "learning_rate": min(float(rate), _FASTEST_RATE),
            "num_leaves": round(min(_LEAVES * growth, _MOST_LEAVES)),
            "feature_fraction": 1.0 if self._exact else columns,
            "lambda_l2": _PENALTY,
        }
        # The trees that ship keep the monotone constraints. These only teach them.
        own = {"max_delta_step": _LONGEST_STEP, "monotone_constraints": None}
        return job.data.reducer.grower(Grower)(features, settled(job, automatic) | own)


def settled(job: Job, automatic: Parameters) -> Parameters:
    """The job's parameters, with these in place of any that the user left on "auto"."""
    left_open = {
        name: value for name, value in automatic.items() if PASSED_ON[name] in job.automatic
    }
    return job.parameters | left_open
