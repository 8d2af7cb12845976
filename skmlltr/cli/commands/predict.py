"""``skmlltr predict``"""

import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd

from skmlltr._data.page_cap import PageCap
from skmlltr._data.queries import Queries
from skmlltr._support.files import atomic_path
from skmlltr._support.names import counted
from skmlltr.cli._models import features, load_model, with_features
from skmlltr.cli._options import Data, ModelFile, Repeated, names, option
from skmlltr.cli._output import Output
from skmlltr.cli._terminal import printable
from skmlltr.cli.tables.cells import database
from skmlltr.cli.tables.columns import Columns, Features, Qid
from skmlltr.cli.tables.formats import DOCUMENT, labels_of_format
from skmlltr.cli.tables.options import FileOptions
from skmlltr.cli.tables.values import column, query_columns, query_ids, require
from skmlltr.cli.tables.writing import write_csv

_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".zip", ".bz2", ".xz", ".zst")


def predict(
    *,
    model: ModelFile,
    data: Data,
    out: Annotated[
        Path | None,
        option("A .csv, .tsv or .parquet file. By default, CSV is printed.", metavar="FILE"),
    ] = None,
    output: Output,
    ids: Annotated[
        Repeated, option("Columns to copy to the output.", "--id", metavar="COLS")
    ] = None,
    qid: Qid = None,
    listed: Features = None,
    file: FileOptions,
) -> None:
    """Score each row of the data, in its own order.

    If the data has the query id, each row also gets its rank, under the model's page cap.

    `skmlltr predict model.skmlltr new.csv --id product_id --out scores.csv`
    """
    output.check(out, [model, *data])
    if out and out.suffix.lower() in _NOT_WRITTEN:
        raise ValueError(f"Cannot write {out.suffix} files. Use .csv, .tsv or .parquet.")
    ranker = load_model(model)
    copied = names(ids)
    caps = ranker.page_cap or {}
    query = qid or ranker.qid_column or "qid"
    roles = Columns(qid=query, features=names(listed), page_cap=caps, copied=[*copied, DOCUMENT])
    rows = file.read(data, with_features(roles, ranker))
    if labels_of_format(rows) and rows[DOCUMENT].any() and DOCUMENT not in copied:
        copied.append(DOCUMENT)
    parts = query_columns(rows, query)
    ranked = qid is not None or set(parts) <= set(rows)
    added = {"score": ranker.predict(features(ranker, rows))}
    if ranked:
        added["rank"] = _ranks(rows, roles, added["score"], ranker.k)
        copied = [*(name for name in parts if name not in copied), *copied]
    for name in set(copied) & set(added):
        raise ValueError(f"Cannot copy the column {name!r}: the output has its own. Rename it.")
    scored = pd.DataFrame({name: column(rows, name, "--id") for name in copied} | added)

    if out is not None:
        _write(scored, out)
        line = f"Wrote {counted(len(scored), 'row')} to {out}"
        output.result({"out": out, "rows": len(scored)}, [line])
    elif output.as_json:
        output.result({"predictions": scored.to_dict("records")}, [])
    else:
        if sys.stdout.isatty():
            scored = scored.map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
        write_csv(scored, sys.stdout)


def _ranks(rows: pd.DataFrame, roles: Columns, scores: np.ndarray, k: int) -> np.ndarray:
    queries = Queries.read(query_ids(rows, roles.qid), len(rows))
    require(rows.columns, roles.page_cap, "The model's page cap")
    cap = PageCap.read(roles.page_cap, rows[list(roles.page_cap)], k)
    return cap.served(queries, scores)[0] if cap else queries.positions(scores)


def _write(scored: pd.DataFrame, out: Path) -> None:
    name = out.name.lower()
    with atomic_path(out) as scratch:
        if name.endswith((".parquet", ".pq")):
            with database(f"Cannot write {out}") as connection:
                connection.from_df(scored).write_parquet(str(scratch.absolute()))
        else:
            tabbed = name.removesuffix(".gz").endswith((".tsv", ".tab"))
            packing = "gzip" if name.endswith(".gz") else None
            write_csv(scored, scratch, sep="\t" if tabbed else ",", compression=packing)
