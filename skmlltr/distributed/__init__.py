"""Training, predicting and judging on a Dask cluster. Needs the `dask` extra."""

from skmlltr.distributed._fit import fit
from skmlltr.distributed._judging import check, evaluate, predict, select

__all__ = ["check", "evaluate", "fit", "predict", "select"]
