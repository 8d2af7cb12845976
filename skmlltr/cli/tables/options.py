"""The options that say how to read a data file."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pandas as pd

from skmlltr.cli._models import features, load_models, with_features
from skmlltr.cli._options import panel
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.formats import FORMATS
from skmlltr.cli.tables.joining import read_files
from skmlltr.estimators._for_commands import raw_scores

_file = panel("File, where it cannot be detected")
Validation = Annotated[
    list[Path] | None, panel("Model")("Held-out queries, as in DATA.", metavar="FILE")
]


@dataclass(kw_only=True)
class FileOptions:
    format: Annotated[
        str | None,
        _file(f"One of {', '.join(FORMATS)}.", metavar="NAME"),
    ] = None
    encoding: Annotated[
        str | None, _file("If it is not UTF-8, UTF-16 or cp1252.", metavar="NAME")
    ] = None
    decimal: Annotated[str | None, _file("A point or a comma.", metavar="MARK")] = None
    separator: Annotated[str | None, _file("One character, or 'tab'.", metavar="CHAR")] = None

    def read(self, paths: Sequence[Path], columns: Columns) -> pd.DataFrame:
        """The files' rows, with the scores of each reference model."""
        models = load_models(columns.reference_model)
        table = read_files(paths, with_features(columns, *models.values()), **vars(self))
        table.attrs["features"] = columns.features
        for name, model in models.items():
            if name in table:
                raise ValueError(f"{name!r} names both a model and a column. Rename the model.")
            try:
                scores = raw_scores(model, features(model, table))
            except ValueError as error:
                raise ValueError(f"--reference-model {name}: {error}") from None
            with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
                table[name] = scores
        return table
