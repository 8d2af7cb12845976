"""Running a sweep's fits: a fold at a time, its baselines first, on threads that share its bins."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import joblib
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from tqdm.auto import tqdm

from skmlltr._kernels.jit import thread_count
from skmlltr._measures.reading import Measures
from skmlltr._measures.scoring import Scoring
from skmlltr._support.wording import keeping_wording
from skmlltr.estimators._seam import BaseRanker
from skmlltr.model_selection._split import Split
from skmlltr.model_selection._sweep.candidates import Candidate
from skmlltr.model_selection._sweep.checkpoint import Checkpoint
from skmlltr.model_selection._sweep.fitting import Outcome, failure, run_fit
from skmlltr.model_selection._sweep.folds import Fold, SweepData
from skmlltr.model_selection._sweep.pipelines import assembled, taken_apart

ALL = -1  # the number of the "fold" that trains on all the data
_FITS_AT_ONCE = 4  # by default. Each needs buffers for every row, and more would mostly wait
Key = tuple[int, int]  # fold, candidate


@dataclass(eq=False)
class Runner:
    """Fills `outcomes`. Only the folds that the workers are busy with are held in memory."""

    data: SweepData
    splits: Sequence[Split]
    candidates: Sequence[Candidate]
    scoring: Scoring  # of all the data, under the sweep's own measures
    most_threads: int | None
    seed: int
    n_jobs: int | None
    catch: bool
    checkpoint: Checkpoint | None
    progress: tqdm
    outcomes: dict[Key, Outcome] = field(default_factory=dict)
    _transformers: dict[int, Pipeline | None] = field(default_factory=dict)  # by refitted candidate

    def run(self, folds: Iterable[int], indices: Iterable[int]) -> None:
        """Fit these candidates on these folds, unless that is done."""
        groups: dict[tuple[int, int], list[Key]] = {}
        indices = list(indices)
        for fold in folds:
            for index in indices:
                if fold == ALL and self.data.validates is not None:  # that fit is the final one
                    self.outcomes[ALL, index] = self.outcomes[0, index]
                elif (fold, index) not in self.outcomes:
                    group = (fold, self.candidates[index].encoding)
                    groups.setdefault(group, []).append((fold, index))
        batch: list[Key] = []
        for keys in groups.values():
            batch += keys
            if len(batch) >= self._workers():
                self._run_batch(batch)
                batch = []
        self._run_batch(batch)

    def trade_off(self, fold: int, index: int) -> dict[str, object] | None:
        """The candidate's parameters in this fold, or None if a baseline that it needs failed."""
        candidate = self.candidates[index]
        anchors = [self.outcomes[fold, anchor].figures for anchor in candidate.anchors]
        if not all(anchors):
            return None
        costs = np.array([figures["train_cost"] for figures in anchors])
        reference = anchors[0].get("reference_train_cost") if anchors else None
        return candidate.trade_off(self.scoring.names, costs, reference)

    def estimator(self, index: int) -> BaseEstimator:
        """A refitted candidate, behind any transformers."""
        model = self.outcomes[ALL, index].model
        assert model is not None
        return assembled(self.candidates[index].estimator, self._transformers.get(index), model)

    def _run_batch(self, keys: Sequence[Key]) -> None:
        folds: dict[tuple[int, int], tuple[Fold | Outcome, Pipeline | None]] = {}
        baselines = [key for key in keys if self.candidates[key[1]].baseline is not None]
        others = [key for key in keys if self.candidates[key[1]].baseline is None]
        for stage in (baselines, others):
            tasks = []
            for key in stage:
                fold, candidate = key[0], self.candidates[key[1]]
                if self.checkpoint and (stored := self.checkpoint.get(_name(key))):
                    self._record(key, stored)
                elif (trade_off := self.trade_off(*key)) is None:
                    self._record(key, Outcome(error="A single-label baseline failed."))
                else:
                    if (group := (fold, candidate.encoding)) not in folds:
                        folds[group] = self._prepare(fold, candidate)
                    prepared, transformers = folds[group]
                    if isinstance(prepared, Fold) and prepared.final:
                        self._transformers[key[1]] = transformers
                    if isinstance(prepared, Outcome):
                        self._record(key, prepared)
                    else:
                        tasks.append(
                            (
                                key,
                                self._seeded(candidate.ranker(trade_off, self.scoring.names)),
                                prepared,
                            )
                        )
            self._run_tasks(tasks)

    def _prepare(self, fold: int, candidate: Candidate) -> tuple[Fold | Outcome, Pipeline | None]:
        try:
            split = None if fold == ALL else self.splits[fold]
            prepared, transformers = self.data.fold(candidate.estimator, split)
        except Exception as error:
            # Without transformers, the fault is in X and not in a candidate.
            if not self.catch or taken_apart(candidate.estimator)[0] is None:
                raise
            return failure(error), None
        # Rays from a good reference all end beside it, and in reverse order if none can beat it.
        from_zero = any(each.generates_preference for each in self.candidates)
        return replace(prepared, fits_see_references=not from_zero), transformers

    def _seeded(self, ranker: BaseRanker) -> BaseRanker:
        return ranker.set_params(random_state=self.seed) if ranker.random_state is None else ranker

    def _run_tasks(self, tasks: Sequence[tuple[Key, BaseRanker, Fold]]) -> None:
        workers = self._workers()
        local = getattr(_backend(), "supports_sharedmem", False)
        # The last few fits would leave cores idle, so they run apart, on more threads each.
        # LightGBM's thread count is process-wide: fits that overlap must agree on it.
        cores = thread_count(self.most_threads if self.n_jobs is None and local else None)
        full = len(tasks) - len(tasks) % workers if local else len(tasks)
        for wave in filter(None, (tasks[:full], tasks[full:])):
            share = max(cores // (min(workers, len(wave)) if local else workers), 1)
            n_threads = min(share, thread_count(self.most_threads))
            parallel = joblib.Parallel(
                workers,
                prefer="threads",
                return_as="generator_unordered",
                batch_size=1,
                mmap_mode="c",
            )
            calls = (
                joblib.delayed(keeping_wording(_keyed_fit))(
                    key, ranker, fold, self.scoring.measures, n_threads, self.catch
                )
                for key, ranker, fold in wave
            )
            for key, outcome in parallel(calls):
                if self.checkpoint:
                    self.checkpoint.put(_name(key), outcome)
                self._record(key, outcome)

    def _workers(self) -> int:
        n_jobs = self.n_jobs
        if n_jobs is None and joblib.parallel.get_active_backend()[1] is None:
            n_jobs = min(thread_count(self.most_threads), _FITS_AT_ONCE)
        with joblib.parallel_config(prefer="threads"):
            return joblib.effective_n_jobs(n_jobs)

    def _record(self, key: Key, outcome: Outcome) -> None:
        self.outcomes[key] = outcome
        self.progress.update()


def _backend() -> object:
    return joblib.parallel.get_active_backend(prefer="threads")[0]


def _keyed_fit(
    key: Key, ranker: BaseRanker, fold: Fold, watched: Measures, n_threads: int, catch: bool
) -> tuple[Key, Outcome]:
    return key, run_fit(ranker, fold, watched, n_threads, catch)


def _name(key: Key) -> str:
    fold, index = key
    return f"{'all' if fold == ALL else f'fold{fold}'}-candidate{index}"
