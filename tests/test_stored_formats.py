"""What users stored with a release still opens. Never regenerate these fixtures: add new ones.

The rows are from the simulated shop, with two categorical features and missing values. Those of
format 2 are from its log, with positions and unknown labels.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import skmlltr
from skmlltr._certify.goal import Goal
from skmlltr.cli import main
from skmlltr.cli.run_folder.folder import RunFolder


class Stored:
    def __init__(self, version):
        self.folder = Path(__file__).parent / "fixtures" / f"format_{version}"
        rows = pd.read_csv(self.folder / "rows.csv")
        self.X, self.y = rows.iloc[:, :5], rows[["relevance", "revenue"]]
        self.columns = dict(rows.filter(["qid", "position"]).items())
        # Python reads them exactly.
        self.scores = pd.read_csv(self.folder / "scores.csv", dtype=str).map(float)
        self.score = json.loads((self.folder / "score.json").read_text())

    def load(self, name):
        return skmlltr.load(self.folder / f"{name}.skmlltr")


FORMATS = {version: Stored(version) for version in (1, 2)}
every_format = pytest.mark.parametrize("stored", FORMATS.values(), ids=FORMATS)


@every_format
@pytest.mark.parametrize("name", FORMATS[1].score)
def test_a_model_gives_the_scores_that_it_gave(stored, name, tmp_path):
    stored.load(name).save(tmp_path / "again")
    inherited = 4 * (stored is FORMATS[2] and name == "GuardrailRanker")  # production's trees
    for ranker in (stored.load(name), skmlltr.load(tmp_path / "again")):
        assert type(ranker).__name__ == ("LSRanker" if name.startswith("front_") else name)
        assert_array_equal(ranker.predict(stored.X), stored.scores[name])
        score = ranker.score(stored.X, stored.y, **stored.columns)
        assert score == pytest.approx(stored.score[name], abs=1e-12)
        assert ranker.label_names_ == list(stored.y)
        assert list(ranker.feature_names_in_) == list(stored.X)
        assert ranker.n_iter_ + inherited == ranker.booster_.num_trees()


@every_format
def test_goals_and_their_outcomes_are_kept(stored):
    load = stored.load
    assert load("LSRanker").preference_ == pytest.approx([2 / 3, 1 / 3])
    assert load("EPORanker").history_["val_ndcg"].shape == (4, 2)
    assert load("ECALRanker").feasible_ is False
    assert load("ECALRanker").constraints_["relevance"]["asked"] == 0.01
    assert load("GuardrailRanker").max_drop == {"relevance": 0.2}
    assert "interval" in load("GuardrailRanker").constraints_["relevance"]
    assert load("front_selected").weights_.sum() == pytest.approx(1)


def test_measures_propensities_and_chosen_settings_are_kept():
    load = FORMATS[2].load
    assert load("SLARanker").measures_ == {"relevance": "ndcg@10", "revenue": "mean@3"}
    assert load("SLARanker").minimize == ["revenue"]
    assert load("LSRanker").propensities_["revenue"][:2] == pytest.approx([1, 0.74126865])
    assert load("WCRanker").settings_["learning_rate"]["relevance"] == 0.25


def test_old_learnt_propensities_are_doubted():
    doubts = FORMATS[2].load("LSRanker")._propensity_doubts["revenue"]
    assert doubts["confounding"][1] > 0.1
    sweep = RunFolder(FORMATS[2].folder / "sweep").held_out()
    assert {axis.label for axis in sweep.axes if axis.confounded} == {"revenue"}


@every_format
def test_a_front_still_holds_every_weighting(stored):
    front, X = stored.load("FrontRanker"), stored.X
    selected = stored.load("front_selected").weights_
    assert_array_equal(front.at([1, 3]).predict(X), stored.scores["front_at"])
    assert_array_equal(front.at(selected).predict(X), stored.scores["front_selected"])
    assert front.predict_front(X).shape == (len(X), len(front.front_weights_))


@every_format
@pytest.mark.parametrize(("drop", "chosen"), [("5%", 2), ("20%", 0), ("60%", 3)])
def test_a_sweep_folder_still_selects_and_predicts(stored, drop, chosen, tmp_path, monkeypatch):
    shutil.copytree(stored.folder / "sweep", tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    status = main(f"select run --primary revenue --max-drop relevance={drop} --out m".split())
    assert status == (3 if skmlltr.load("m").certificate_.verdict == "keep" else 0)
    assert main(["predict", "m", str(stored.folder / "rows.csv"), "--out", "scores.csv"]) == 0
    scores = pd.read_csv("scores.csv", converters={"score": float})["score"]
    assert_array_equal(scores, stored.scores[f"candidate-{chosen}"])


@every_format
def test_an_old_sweep_is_judged_on_the_figures_that_it_kept(stored, tmp_path):
    folder = stored.folder / "sweep"
    with np.load(folder / "held_out.npz") as old:
        figures = old["ndcg" if stored is FORMATS[1] else "figures"][..., 0]
        production = (old["reference"] if stored is FORMATS[1] else old["references"][0])[:, 0]
        row = old["indices"].tolist().index(2)
    command = f"select {folder} --primary relevance --max-drop relevance=50% --out {tmp_path}/m"
    main(command.split())
    certificate = skmlltr.load(tmp_path / "m").certificate_
    [limit] = certificate.limits
    assert (limit.measure, limit.reference_name) == ("ndcg@10", "production")
    assert limit.reached == pytest.approx(np.nanmean(figures[row]))
    assert limit.reference == pytest.approx(np.nanmean(production))
    assert "from an earlier release" in str(certificate)
    assert main(f"report {folder} --out {tmp_path}/page.html".split()) == 0
    assert "from an earlier release" in (tmp_path / "page.html").read_text("utf-8")


@every_format
@pytest.mark.parametrize(
    ("limit", "status", "message"),
    [("--at-most", 2, "--minimize"), ("--at-least", 2, "--min-ndcg"), ("--min-ndcg", 0, "")],
)
def test_an_old_sweep_takes_no_limit_in_a_doubtful_unit(
    stored, limit, status, message, tmp_path, capsys
):
    goal = f"--primary revenue {limit} relevance=0.3 --out {tmp_path}/m"
    assert main(f"select {stored.folder}/sweep {goal}".split()) in ((status,) if status else (0, 3))
    assert message in capsys.readouterr().err
    assert (tmp_path / "m").exists() == (not status)


def test_a_sweep_folder_of_format_3_still_selects_by_segment(tmp_path):
    """Its rows were simulated, with users, two countries and a reference. It has no pictures."""
    folder = Path(__file__).parent / "fixtures" / "sweep_format_3"
    goal = "--primary revenue --min-ndcg relevance=0.7@DE,relevance=0.2@each"
    assert main(f"select {folder} {goal} --out {tmp_path}/m".split()) == 0
    chosen = skmlltr.load(tmp_path / "m")
    rows = pd.read_csv(folder / "scores.csv", converters={"score": float})
    assert_array_equal(chosen.predict(rows.drop(columns="score")), rows["score"])
    certificate = chosen.certificate_
    assert (certificate.n_queries, certificate.n_users) == (120, 60)
    reached = {limit.segment: limit.reached for limit in certificate.limits}
    assert reached == pytest.approx({"DE": 0.876051, "FR": 0.506350}, abs=1e-6)
    assert main(f"report {folder} --out {tmp_path}/page.html".split()) == 0


def test_models_of_format_3_keep_their_certificates_and_candidates():
    folder = Path(__file__).parent / "fixtures" / "model_format_3"
    rows = pd.read_csv(folder / "rows.csv")
    scores = pd.read_csv(folder / "scores.csv", dtype=str).map(float)
    certificates = json.loads((folder / "certificates.json").read_text())
    models = {path.stem: skmlltr.load(path) for path in folder.glob("*.skmlltr")}
    assert models.keys() == {"guardrail", "front", "selected"}
    for name, model in models.items():
        assert_array_equal(model.predict(rows[model.feature_names_in_]), scores[name])
    for name, stored in certificates.items():
        found = models[name].certificate_.to_dict()
        assert found | {"reasons": None} == stored | {"reasons": None}  # the wording may improve
    guardrail = models["guardrail"]
    assert_array_equal(guardrail.rank(rows), scores["rank"])
    looser = guardrail._reselect(Goal.read(guardrail.label_names_, "revenue", max_drop=[0.1, None]))
    assert_array_equal(looser.predict(rows), scores["reselected"])
