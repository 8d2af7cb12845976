"""An export scores the LETOR file that its model was trained on."""

import lightgbm
import numpy as np
import pandas as pd
import pytest

import skmlltr
from skmlltr.cli import main
from skmlltr.export import export_model
from tests.export import engines

ROWS = pd.DataFrame(np.random.default_rng(0).integers(9, size=(400, 5)), columns=range(1, 6))
ROWS = ROWS.add_prefix("f").astype(float)
GRADES, QID = (ROWS["f2"] + 2 * ROWS["f5"]) // 6, np.arange(400) // 10


def write_rows(path, with_qid):
    lines = (
        f"{grade:.0f} {f'qid:{qid} ' * with_qid}"
        + " ".join(f"{number}:{value}" for number, value in enumerate(row, start=1))
        for grade, qid, row in zip(GRADES, QID, ROWS.to_numpy(), strict=True)
    )
    path.write_text("\n".join(lines))
    return path


@pytest.mark.parametrize("drop", [[], ["--drop", "f1,f3"]])
def test_features_keep_their_numbers(drop, tmp_path):
    data, model, out = write_rows(tmp_path / "train.txt", True), tmp_path / "m", tmp_path / "out"
    quick = ["--method", "ls", "--n-estimators", "4", "--jobs", "1", "--quiet"]
    assert main(["train", str(data), *quick, *drop, "--out", str(model)]) == 0
    ranker = skmlltr.load(model)
    expected = ranker.predict(ROWS[ranker.feature_names_in_])
    assert expected.std() > 0.01

    serving = export_model(ranker, out, format="ranklib")
    scores = engines.ranklib(out, dict(ROWS.items())) - serving["score_shift"]
    np.testing.assert_allclose(scores, expected, atol=1e-4)

    export_model(ranker, out, format="lightgbm")
    rows = write_rows(tmp_path / "rows.svm", False)  # LightGBM's own reader takes no qid
    np.testing.assert_array_equal(lightgbm.Booster(model_file=out).predict(rows), expected)


def test_linear_trees_constraints_and_categories_move_with_their_features(tmp_path):
    X = ROWS[["f5", "f2", "f4"]].astype({"f2": "category", "f4": "category"})
    settings = {"linear_tree": True, "monotone_constraints": [1, 0, 0], "min_data_per_group": 5}
    stock = lightgbm.LGBMRegressor(n_estimators=4, n_jobs=1, verbose=-1, **settings).fit(X, GRADES)
    options = {"format": "lightgbm", "category_columns": ["f2", "f4"]}
    serving = export_model(stock, tmp_path / "out", **options)
    assert serving["features"] == ["f0", "f1", "f2", "f3", "f4", "f5"]
    booster = lightgbm.Booster(model_file=tmp_path / "out")
    wide = X.reindex(columns=serving["features"])
    np.testing.assert_array_equal(booster.predict(wide), stock.predict(X))
    assert export_model(booster, tmp_path / "again", **options) == serving


@pytest.mark.parametrize("names", [["f0", "f1"], ["f2", "price"], ["f2", "f20240101"]])
def test_other_names_are_not_numbers(names, tmp_path):
    X = ROWS[["f2", "f5"]].set_axis(names, axis=1)
    ranker = skmlltr.LSRanker(n_estimators=1, n_jobs=1).fit(X, GRADES, qid=QID)
    assert export_model(ranker, tmp_path / "out", format="lightgbm")["features"] == names
