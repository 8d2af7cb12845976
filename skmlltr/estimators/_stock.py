"""The model files of other libraries. One of LightGBM's opens as a ranker."""

import os
import re
from pathlib import Path

import numpy as np
from lightgbm.basic import LightGBMError

from skmlltr._lightgbm.features import schema_from
from skmlltr._lightgbm.forest import Forest
from skmlltr._support.wording import phrase
from skmlltr.estimators._initial import check_additive
from skmlltr.estimators._ls import LSRanker
from skmlltr.estimators._storage import check_size

_START_LENGTH = 128
_FILE_STARTS = {
    "skmlltr": rb"PK.*skmlltr\.json",
    "LightGBM": rb"(\xef\xbb\xbf)?tree[\r\n]",
    "XGBoost": rb'\{\s*"learner":\s*\{\s*"attributes"'  # JSON
    rb"|\{.{2,9}learner\{"  # UBJSON
    rb'|\[\s*\{\s*"nodeid"|booster\[0\]:',  # dumps
    "CatBoost": rb'CBM1|\{\s*"(ctr_data|features_info)"',
    "pickle": rb"\x80[\x02-\x05]",
}


def writer_of(path: str | os.PathLike[str]) -> str | None:
    """The library that saved a model file, if its start tells. A model may have any name."""
    with open(path, "rb") as file:
        start = file.read(_START_LENGTH)
    return next((name for name, mark in _FILE_STARTS.items() if re.match(mark, start, re.S)), None)


def foreign_model_error(path: str | os.PathLike[str], writer: str) -> ValueError:
    advice = phrase(
        python="Load it with its own library, and pass its predictions as reference_scores.",
        command="Write its scores to a column of the data, and name that in --reference.",
    )
    return ValueError(
        f"{path} is not a saved skmlltr model or LightGBM model: {writer} wrote it. {advice}"
    )


def load_lightgbm(path: str | os.PathLike[str]) -> LSRanker:
    """It has one label, whose name the file does not hold, and no history."""
    check_size(os.path.getsize(path), path)
    try:
        forest = Forest.parse(Path(path).read_text("utf-8-sig"))
        forest.category_lists()  # the last line, without which categories would be misread
        booster = forest.booster(forest.header.get("objective", "lambdarank"))
    except (ValueError, LightGBMError) as error:
        raise ValueError(f"{path} is a truncated or damaged LightGBM model.") from error
    check_additive(forest, str(path))
    ranker = LSRanker()
    return ranker._adopt(
        {"booster_": booster, "_schema": schema_from(forest), "n_iter_": booster.num_trees()}
        | {
            "label_names_": ["0"],
            "measures_": {"0": f"ndcg@{ranker.k}"},
            "_scored": np.ones(1, bool),
        }
    )
