"""The experiments of Mahapatra, Dong, Chen and Momma (arXiv 2207.03060), on any ranking data.

The defaults are the paper's sizes. Each finished fit is kept under --out, so the same command
resumes after an interruption. It ends by writing report.md, fits.csv and two figures there.

    python -m benchmarks.paper MSLR-WEB30K/ --out run/
    python -m benchmarks.paper mq2008.txt --label-feature f45=1-45 --out run/
    python -m benchmarks.paper shop --queries 500 --trees 100 --out run/
"""

import argparse
import json
import time
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
from tqdm.auto import tqdm

from benchmarks._paper_data import label_feature, read_folds
from benchmarks._paper_reference import preference_from, reference_costs
from benchmarks._paper_report import write_report
from skmlltr import (
    ECALRanker,
    ECDBGDRanker,
    EPORanker,
    LSRanker,
    SLARanker,
    WCMGDARanker,
    WCRanker,
)
from skmlltr._kernels.jit import thread_count
from skmlltr._support.errors import collected_warnings
from skmlltr._support.files import atomic_path
from skmlltr.metrics import lambdamart_cost, ndcg_score
from skmlltr.model_selection._sweep.trade_offs import bounds_at, positions, preference_at

SMOOTHED = {"WC": WCRanker, "EPO": EPORanker, "WC-MGDA": WCMGDARanker, "EC-DBGD": ECDBGDRanker}
METHODS = {"LS": (LSRanker, {}), "SLA": (SLARanker, {}), "EC-AL": (ECALRanker, {})}
for _name, _ranker in SMOOTHED.items():
    METHODS[f"{_name} unsmoothed"] = (_ranker, {"smoothing": 0.0})
    METHODS[_name] = (_ranker, {"smoothing": 0.9})
FROM_REFERENCE = {f"{name} from reference": METHODS[name] for name in ("WC", "WC-MGDA")}


class OutOfTime(Exception):
    pass


class Fit(NamedTuple):
    method: str
    labels: tuple[int, ...]  # positions in y; the first is the primary one
    trade_off: int
    ranker: type
    parameters: dict
    reference: np.ndarray | None = None  # scores of the training rows


@dataclass
class FoldRun:
    """One fold's fits. They run on threads, which share its features and their bins."""

    number: int
    train: object
    test: object
    options: argparse.Namespace
    deadline: float
    progress: tqdm

    def records(self):
        names, options = list(self.train.y), self.options
        everything = tuple(range(len(names)))
        single = [
            Fit("baseline", everything, label, LSRanker, {"preference": {name: 1}})
            for label, name in enumerate(names)
        ]
        records = self._run(single)
        costs = np.array([record["train_cost"] for record in records])

        pairs, triplets = label_sets(len(names), options)
        stopped = {"n_estimators": options.reference_trees}
        improvers = _chosen(FROM_REFERENCE, options)
        starts = pairs if improvers else []
        references = self._run([Fit("reference", pair, 0, LSRanker, stopped) for pair in starts])
        fits = []
        for sets, count in ((pairs, options.per_pair), (triplets, options.per_triplet)):
            for labels in sets:
                fits += _fits(_chosen(METHODS, options), labels, count, costs)
        records += references + self._run(fits)

        for pair, reference in zip(starts, references, strict=True):
            origin = np.array(reference["train_cost"])
            fits = _fits(improvers, pair, options.per_pair, costs, origin)
            if not all(self._path(fit).exists() for fit in fits):
                scores = np.load(self._scores_path(pair))
                fits = [fit._replace(reference=scores) for fit in fits]
            records += self._run(fits)
        return records

    def _run(self, fits):
        """The record of each fit: read if it is there, and made if not."""
        missing = [fit for fit in fits if not self._path(fit).exists()]
        self.progress.update(len(fits) - len(missing))
        # Past the deadline the remaining fits are skipped, so those under way can finish.
        calls = (joblib.delayed(self._make)(fit) for fit in missing)
        made = joblib.Parallel(self.options.jobs, require="sharedmem", batch_size=1)(calls)
        if not all(made):
            raise OutOfTime
        return [json.loads(self._path(fit).read_text()) for fit in fits]

    def _make(self, fit):
        if time.monotonic() > self.deadline:
            return False
        options, labels = self.options, list(fit.labels)
        ranker = fit.ranker(
            n_estimators=options.trees,
            learning_rate=options.learning_rate,
            num_leaves=options.leaves,
            min_child_samples=options.min_child_samples,
            min_child_weight=options.min_child_weight,
            max_bin=options.max_bin,
            measure="ndcg",  # as in the paper, for amounts too
            k=options.k,
            random_state=0,
            n_jobs=max(thread_count(None) // joblib.effective_n_jobs(options.jobs), 1),
        ).set_params(**fit.parameters)
        train, y = self.train, self.train.y.iloc[:, labels]
        with collected_warnings() as messages:
            ranker.fit(train.features, y, qid=train.qid, reference_scores=fit.reference)
        record = {
            "fold": self.number,
            "method": fit.method,
            "labels": list(y),
            "trade_off": fit.trade_off,
            "preference": getattr(ranker, "preference_", None),
            "bounds": fit.parameters.get("bounds"),
            "feasible": getattr(ranker, "feasible_", None),
            "warnings": messages,
            "train_cost": ranker.train_costs_,
            **self._test_figures(ranker, labels),
            "cost_by_round": ranker.history_["cost"],
        }
        if fit.method == "reference":
            with atomic_path(self._scores_path(fit.labels)) as scratch:
                np.save(scratch, ranker.predict(train.features))
            for key, part in (("train_cost", train), ("test_cost", self.test)):
                scores = ranker.predict(part.features)
                record[key] = reference_costs(ranker, part.y.iloc[:, labels], scores, part.qid)
        with atomic_path(self._path(fit)) as scratch:
            scratch.write_text(json.dumps(record, default=np.ndarray.tolist))
        self.progress.update()
        return True

    def _test_figures(self, ranker, labels):
        scores, y, qid = (
            ranker.predict(self.test.features),
            self.test.y.iloc[:, labels],
            self.test.qid,
        )
        return {
            "test_cost": lambdamart_cost(y, scores, qid=qid, measure="ndcg"),
            "test_ndcg": ndcg_score(y, scores, qid=qid, k=ranker.k),
        }

    def _path(self, fit):
        parts = [f"fold{self.number}", *fit.method.split(), *fit.labels, f"t{fit.trade_off}"]
        return self.options.out / "fits" / f"{'-'.join(map(str, parts))}.json"

    def _scores_path(self, pair):
        return self._path(Fit("reference", pair, 0, LSRanker, {})).with_suffix(".npy")


def label_sets(n_labels, options):
    """All pairs, and the triplets that hold the first label, as far as the options allow."""
    triplets = [(0, *others) for others in combinations(range(1, n_labels), 2)]
    return list(combinations(range(n_labels), 2))[: options.pairs], triplets[: options.triplets]


def _chosen(methods, options):
    return {name: method for name, method in methods.items() if name.split()[0] in options.methods}


def _fits(methods, labels, count, baseline_costs, origin=None):
    costs = baseline_costs[np.ix_(labels, labels)]
    fits = []
    for number, position in enumerate(positions(count, len(labels))):
        bounds = {"primary": 0, "bounds": [None, *bounds_at(position, costs, 0)[1:]]}
        preference = {"preference": preference_at(position, costs)}
        if origin is not None:
            preference = {"preference": preference_from(origin, position, costs)}
        for method, (ranker, own) in methods.items():
            aim = bounds if method.startswith("EC-") else preference
            fits.append(Fit(method, labels, number, ranker, own | aim))
    return fits


def _fits_a_fold(n_labels, options):
    pairs, triplets = map(len, label_sets(n_labels, options))
    methods, improvers = (len(_chosen(each, options)) for each in (METHODS, FROM_REFERENCE))
    a_pair = bool(improvers) + options.per_pair * (methods + improvers)
    return n_labels + pairs * a_pair + triplets * options.per_triplet * methods


def _claim(options):
    """Note the settings in the folder, or check that it was begun with the same ones."""
    free = ("out", "jobs", "seconds", "pairs", "triplets", "methods")
    settings = {name: value for name, value in vars(options).items() if name not in free}
    settings = json.loads(json.dumps(settings))
    path = options.out / "settings.json"
    (options.out / "fits").mkdir(parents=True, exist_ok=True)
    if not path.exists():
        with atomic_path(path) as scratch:
            scratch.write_text(json.dumps(settings, indent=2))
    begun = json.loads(path.read_text())
    if changed := [name for name in settings if settings[name] != begun.get(name)]:
        raise ValueError(f"{options.out} was begun with another {changed[0]}. Use a new --out.")


def _parser():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.paper",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("source", help="a folder with Fold1/train.txt and test.txt, a LETOR file, or 'shop'")
    add("--out", type=Path, required=True, help="the folder for results")
    add(
        "--label-feature",
        type=label_feature,
        action="append",
        metavar="NAME=[TOP-]N",
        help="a further label: the 1-based feature N, or TOP minus it. By default, MSLR's four",
    )
    names = [name for name in METHODS if " " not in name]
    add("--methods", nargs="+", choices=names, default=names, help="by default, all")
    add("--seconds", type=float, default=np.inf, help="start no fit after this long")
    for name, default, meaning in [
        ("jobs", -1, "fits at once; -1 is one a core"),
        ("folds", 3, "a file or the shop is cut by query into this many parts, and at least 3"),
        ("queries", 30_000, "the size of the simulated shop"),
        ("pairs", 10, "the most label pairs"),
        ("triplets", 6, "the most label triplets"),
        ("per-pair", 5, "trade-offs a pair"),
        ("per-triplet", 25, "trade-offs a triplet"),
        ("trees", 600, "trees a fit"),
        ("reference-trees", 50, "trees of the reference model"),
        ("learning-rate", 0.25, "shrinkage"),
        ("leaves", 50, "leaves a tree"),
        ("min-child-samples", 1000, "rows a leaf"),
        ("min-child-weight", 100.0, "Hessian a leaf"),
        ("max-bin", 255, "bins a feature"),
        ("k", 5, "the NDCG cut-off"),
    ]:
        add(f"--{name}", type=type(default), default=default, help=f"{meaning} ({default})")
    return parser


def run(options):
    if min(options.folds, options.pairs, options.per_pair, options.per_triplet) < 1:
        raise ValueError("--folds, --pairs, --per-pair and --per-triplet must be at least 1.")
    deadline, records = time.monotonic() + options.seconds, []
    with tqdm(unit="fit", disable=None) as progress:
        for number, (train, test) in enumerate(read_folds(options)):
            _claim(options)
            progress.total = options.folds * _fits_a_fold(train.y.shape[1], options)
            try:
                records += FoldRun(number, train, test, options, deadline, progress).records()
            except OutOfTime:
                done = len(list(options.out.glob("fits/fold*.json")))
                return f"{done} of {progress.total} fits are done. Run it again to go on."
    return write_report(records, options.out, options.k)


def main(arguments=None):
    try:
        print(run(_parser().parse_args(arguments)))
    except (ValueError, OSError) as error:
        raise SystemExit(f"Error: {error}") from None


if __name__ == "__main__":
    main()
