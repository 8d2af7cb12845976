"""Saving and loading."""

import dataclasses
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal

import skmlltr
from skmlltr.estimators import _storage
from tests.estimators.samples import IGNORE_MISSED_TARGETS, RANKERS, branded, quick, splits_on

pytestmark = pytest.mark.filterwarnings(IGNORE_MISSED_TARGETS)
FIXTURES = Path(__file__).parents[1] / "fixtures"
X, y, qid = branded()

PREDICT_ALL = """
import pathlib, sys, numpy, pandas, skmlltr
folder = pathlib.Path(sys.argv[1])
X = pandas.read_pickle(folder / "X.pickle")
for path in folder.glob("*.skmlltr"):
    numpy.save(path.with_suffix(".npy"), skmlltr.load(path).predict(X))
"""


@pytest.fixture
def path(tmp_path):
    quick().fit(X, y, qid=qid).save(tmp_path / "model.skmlltr")
    return tmp_path / "model.skmlltr"


def read(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("skmlltr.json"))


def write(path, document, member="skmlltr.json"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, document if isinstance(document, str) else json.dumps(document))


def test_every_ranker_scores_exactly_the_same_in_a_new_process(tmp_path):
    rankers = {kind.__name__: quick(kind).fit(X, y, qid=qid) for kind in RANKERS}
    rankers["point on a front"] = rankers["FrontRanker"].at([1, 3])
    for name, ranker in rankers.items():
        assert splits_on(ranker, "brand")
        ranker.save(tmp_path / f"{name}.skmlltr")
    table = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    table.to_pickle(tmp_path / "X.pickle")
    run = subprocess.run([sys.executable, "-c", PREDICT_ALL, tmp_path], capture_output=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, b"", b"")
    for name, ranker in rankers.items():
        assert_array_equal(np.load(tmp_path / f"{name}.npy"), ranker.predict(table))


@pytest.mark.parametrize("kind", RANKERS)
def test_parameters_and_fitted_attributes_come_back(kind, tmp_path):
    ranker = quick(kind, gain={0: "exponential"}, monotone_constraints=(1, 0, 0, 0), k=np.int8(3))
    ranker.fit(*branded(seed=1)[:2], qid=qid, X_val=X, y_val=y, qid_val=qid)
    ranker.save(tmp_path / "first")
    loaded = skmlltr.load(tmp_path / "first")
    assert type(loaded) is kind
    assert loaded.get_params() == ranker.get_params()
    assert vars(loaded).keys() == vars(ranker).keys()
    for name in vars(ranker).keys() - {
        "booster_",
        "_mixes",
        "_training_queries",
    }:  # no ids are saved
        assert_equal(getattr(loaded, name), getattr(ranker, name))
    assert_array_equal(loaded.feature_importances_, ranker.feature_importances_)
    assert loaded.score(X, y, qid=qid) == ranker.score(X, y, qid=qid)


def test_the_first_format_still_loads():
    """Never regenerate these files: they stand for the models that users have saved."""
    ranker = skmlltr.load(FIXTURES / "format_1.skmlltr")
    rows = pd.read_csv(FIXTURES / "format_1_scores.csv", converters={"score": float})
    expected = rows.pop("score")
    assert_array_equal(ranker.predict(rows), expected)
    assert type(ranker) is skmlltr.ECALRanker
    assert ranker.bounds == {"revenue": 100.0}
    assert ranker.label_names_ == ["relevance", "revenue"]
    assert list(ranker.feature_names_in_) == ["bm25:title", "brand", "list price", "noise"]
    assert splits_on(ranker, "brand")
    assert ranker.feasible_
    assert ranker.constraints_["revenue"]["met"]
    assert {name: values.shape for name, values in ranker.history_.items()} == dict.fromkeys(
        ["cost", "alpha", "val_ndcg", "val_measure"], (4, 2)
    )
    labels = pd.DataFrame({"relevance": expected.rank(), "revenue": 1})
    assert ranker.score(rows, labels, qid=rows.index // 8) == pytest.approx(1)


@pytest.mark.parametrize(
    "parameters",
    [
        {"preference": pd.Series({"revenue": 2.0, "relevance": 1.0})},
        {"preference": np.array([1, 2], dtype=np.float32)},
        {"gain": np.array(["exponential", "linear"])},
        {"categorical_features": pd.Index(["brand"])},
        {"categorical_features": range(1, 2)},
        {"random_state": np.random.RandomState(0), "subsample": 0.5},
    ],
)
def test_a_loaded_ranker_refits_like_the_original(parameters, tmp_path):
    ranker = quick(**parameters).fit(X, y, qid=qid)
    ranker.save(tmp_path / "model")
    refitted = skmlltr.load(tmp_path / "model").fit(X, y, qid=qid)
    assert_array_equal(refitted.predict(X), ranker.fit(X, y, qid=qid).predict(X))


def test_awkward_names_and_categories_stay_text(tmp_path):
    awkward = ["end of trees\n", "\npandas_categorical:[]", 'a"\\\0b', "Tree=0\n"]
    table = X.assign(brand=X["brand"].cat.rename_categories(awkward)).set_axis(awkward, axis=1)
    ranker = quick().fit(table, y.set_axis(awkward[:2], axis=1), qid=qid)
    ranker.save(tmp_path / "modèle 1")
    loaded = skmlltr.load(str(tmp_path / "modèle 1"))
    assert loaded.label_names_ == awkward[:2]
    assert_array_equal(loaded.predict(table), ranker.predict(table))


def test_code_is_never_saved(tmp_path):
    @dataclasses.dataclass(kw_only=True, eq=False, repr=False)
    class Mine(skmlltr.CustomRuleRanker):
        extra: int = 1

    ranker = quick(Mine, rule=lambda state: state.costs).fit(X, y, qid=qid)
    ranker.save(tmp_path / "model")
    loaded = skmlltr.load(tmp_path / "model")
    assert type(loaded) is skmlltr.CustomRuleRanker
    assert_array_equal(loaded.predict(X), ranker.predict(X))
    with pytest.raises(ValueError, match="code is not saved"):
        loaded.fit(X, y, qid=qid)


def test_equal_models_give_equal_files(path):
    quick().fit(X, y, qid=qid).save(path.with_name("again"))
    assert path.with_name("again").read_bytes() == path.read_bytes()


def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def fill_the_disk(*_):
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(zipfile.ZipFile, "writestr", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        skmlltr.load(path).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_missing_files_and_folders(path):
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        skmlltr.load(path).save(path.parent / "absent" / "model")
    with pytest.raises(IsADirectoryError, match="it is a folder"):
        skmlltr.load(path).save(path.parent)
    with pytest.raises(FileNotFoundError):
        skmlltr.load(path.with_name("absent"))


def test_a_truncated_file_is_an_error(path):
    whole = path.read_bytes()
    for length in [*range(0, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated or damaged"):
            skmlltr.load(path)


def test_a_flipped_bit_never_gives_other_scores(path):
    whole, expected = path.read_bytes(), skmlltr.load(path).predict(X)
    refused = 0
    for position in [*range(45), *range(45, len(whole), 101), *range(-80, 0)]:
        damaged = bytearray(whole)
        damaged[position] ^= 1 << position % 8
        path.write_bytes(damaged)
        try:
            scores = skmlltr.load(path).predict(X)
        except ValueError:
            refused += 1
        else:
            assert_array_equal(scores, expected)  # the archive's dates and flags do not matter
    assert refused > 50


def test_a_foreign_file_is_an_error(path):
    ranker = skmlltr.load(path)
    for save in (
        lambda: path.write_bytes(pickle.dumps(ranker)),
        lambda: write(path, "{}", member="other.json"),
        lambda: write(path, "[1, 2]"),
        lambda: write(path, "[" * 100_000),
        lambda: write(path, {"format_version": "one"}),
    ):
        save()
        with pytest.raises(ValueError, match="is not a saved skmlltr model"):
            skmlltr.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, r"format version 99, from a newer skmlltr \(9.0\).*upgrade"),
        ({"class": "LaterRanker"}, "needs a newer release.*written by 9.0.*LaterRanker"),
        ({"parameters": {"later": 1}}, "needs a newer release.*'later'"),
        ({"fitted": {}}, "damaged"),
        ({"parameters": {"k": {"array": ["U500000000", [1], ["a"]]}}}, "damaged"),
    ],
)
def test_a_newer_or_incomplete_file_is_an_error(path, change, message):
    write(path, read(path) | {"written_by": "9.0"} | change)
    with pytest.raises(ValueError, match=message):
        skmlltr.load(path)


@pytest.mark.parametrize("field", ["num_leaves=", "left_child=", "split_feature=", "leaf_value="])
def test_damaged_trees_never_reach_lightgbm(path, field, capfd):
    write(path, json.dumps(read(path)).replace(field, f"{field}99999 "))
    with pytest.raises(ValueError, match="trees do not match their checksum"):
        skmlltr.load(path)
    assert capfd.readouterr() == ("", "")


def test_the_size_limit_holds_for_saving_and_loading(path, monkeypatch):
    ranker = skmlltr.load(path)
    monkeypatch.setattr(_storage, "MAX_BYTES", 1000)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    for call in (skmlltr.load, ranker.save):
        with pytest.raises(ValueError, match="the limit is 1,000"):
            call(path)
