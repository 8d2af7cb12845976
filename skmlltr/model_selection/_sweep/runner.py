"""Running a sweep's fits: a fold at a time, its baselines first, on threads that share its bins."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import joblib
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from skmlltr._kernels.jit import thread_count
from skmlltr._measures.reading import Measures
from skmlltr._measures.scoring import Scoring
from skmlltr._support.progress import progress_bar
from skmlltr._support.wording import keeping_wording
from skmlltr.estimators._base import BaseRanker
from skmlltr.model_selection._split import Split
from skmlltr.model_selection._sweep.candidates import Candidate
from skmlltr.model_selection._sweep.checkpoint import Checkpoint
from skmlltr.model_selection._sweep.fitting import Outcome, failure, run_fit
from skmlltr.model_selection._sweep.folds import Fold, SweepData
from skmlltr.model_selection._sweep.pipelines import assembled, taken_apart

ALL = -1  # the number of the "fold" that trains on all the data
_FITS_AT_ONCE = 4  # by default. Each needs buffers for every row, and more would mostly wait
Key = tuple[int, int]  # fold, candidate
Task = tuple[Key, BaseRanker, Fold]
Prepared = tuple[Fold | Outcome, Pipeline | None]  # a fold or its failure, and its transformers


@dataclass(eq=False, kw_only=True)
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
    outcomes: dict[Key, Outcome] = field(default_factory=dict)
    _transformers: dict[int, Pipeline | None] = field(default_factory=dict)  # by refitted candidate
    _count_fit: Callable[[], object] = field(init=False)

    def run(self, refits: bool, shows_progress: bool) -> None:
        """Cross-validate every candidate, then fit the feasible ones on all the data.

        Those off the front are kept too. The front was found on the held-out queries, so a test
        that knew of it alone would take the luckiest of many candidates for one of a few.
        """
        everyone = range(len(self.candidates))
        most_fits = (len(self.splits) + (self.data.validates is None)) * len(everyone)
        with progress_bar(total=most_fits, unit="fit", shown=shows_progress) as progress:
            self._count_fit = progress.update
            self._fit(range(len(self.splits)), everyone)
            feasible = list(filter(self.is_feasible, everyone))
            # Even without a refit, generated `params` need the baselines of all the data.
            wanted = {index for candidate in self.candidates for index in candidate.between}
            if feasible:
                self._fit([ALL], sorted(wanted.union(feasible if refits else ())))
            progress.total = progress.n

    def fits_of(self, index: int) -> list[Outcome]:
        """A candidate's fits so far, each once."""
        keys = [(fold, index) for fold in (*range(len(self.splits)), ALL)]
        return list(dict.fromkeys(self.outcomes[key] for key in keys if key in self.outcomes))

    def is_feasible(self, index: int) -> bool:
        return all(outcome.figures.get("feasible", False) for outcome in self.fits_of(index))

    def trade_off(self, fold: int, index: int) -> dict[str, object] | None:
        """The candidate's parameters in this fold, or None if a baseline that it needs failed."""
        candidate = self.candidates[index]
        baselines = [self.outcomes[fold, at].figures for at in candidate.between]
        if not all(baselines):
            return None
        costs = np.array([figures["train_cost"] for figures in baselines])
        reference = baselines[0].get("reference_train_cost") if baselines else None
        return candidate.trade_off(self.scoring.names, costs, reference)

    def estimator(self, index: int) -> BaseEstimator:
        """A refitted candidate, behind any transformers."""
        model = self.outcomes[ALL, index].model
        assert model is not None
        return assembled(self.candidates[index].estimator, self._transformers.get(index), model)

    def _fit(self, folds: Iterable[int], indices: Sequence[int]) -> None:
        groups: dict[tuple[int, int], list[Key]] = {}
        for fold in folds:
            for index in indices:
                if fold == ALL and self.data.validates is not None:  # that fit is the final one
                    self.outcomes[ALL, index] = self.outcomes[0, index]
                else:
                    group = (fold, self.candidates[index].encoding)
                    groups.setdefault(group, []).append((fold, index))
        batch: list[Key] = []
        for keys in groups.values():
            batch += keys
            if len(batch) >= self._workers():
                self._run_batch(batch)
                batch = []
        self._run_batch(batch)

    def _run_batch(self, keys: Sequence[Key]) -> None:
        prepared: dict[tuple[int, int], Prepared] = {}  # by fold and encoding
        baselines = [key for key in keys if self.candidates[key[1]].baseline is not None]
        others = [key for key in keys if self.candidates[key[1]].baseline is None]
        for stage in (baselines, others):
            tasks = []
            for key in stage:
                task = self._task(key, prepared)
                if isinstance(task, Outcome):
                    self._record(key, task)
                else:
                    tasks.append(task)
            self._run_tasks(tasks)

    def _task(self, key: Key, prepared: dict[tuple[int, int], Prepared]) -> Task | Outcome:
        """The fit to make, or its outcome if that is known without fitting."""
        number, index = key
        candidate = self.candidates[index]
        stored = self.checkpoint.get(_name(key)) if self.checkpoint else None
        if stored is not None:
            return stored
        trade_off = self.trade_off(number, index)
        if trade_off is None:
            return Outcome(error="A single-label baseline failed.")
        if (number, candidate.encoding) not in prepared:
            prepared[number, candidate.encoding] = self._prepare(number, candidate)
        fold, transformers = prepared[number, candidate.encoding]
        if isinstance(fold, Outcome):
            return fold
        if fold.final:
            self._transformers[index] = transformers
        ranker = candidate.ranker(trade_off, self.scoring.names)
        if ranker.random_state is None:
            ranker.set_params(random_state=self.seed)
        return key, ranker, fold

    def _prepare(self, fold: int, candidate: Candidate) -> Prepared:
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

    def _run_tasks(self, tasks: Sequence[Task]) -> None:
        workers = self._workers()
        backend = joblib.parallel.get_active_backend(prefer="threads")[0]
        local = getattr(backend, "supports_sharedmem", False)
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
        self._count_fit()


def _keyed_fit(
    key: Key, ranker: BaseRanker, fold: Fold, watched: Measures, n_threads: int, catch: bool
) -> tuple[Key, Outcome]:
    return key, run_fit(ranker, fold, watched, n_threads, catch)


def _name(key: Key) -> str:
    fold, index = key
    return f"{'all' if fold == ALL else f'fold{fold}'}-candidate{index}"
