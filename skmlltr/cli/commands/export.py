"""``skmlltr export``"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from skmlltr._support.errors import InfeasibleError
from skmlltr._support.names import listed
from skmlltr.cli._models import load_model
from skmlltr.cli._options import ModelFile, Repeated, names, option
from skmlltr.cli._output import Output
from skmlltr.cli._saving import verdict_of
from skmlltr.cli._terminal import table
from skmlltr.export._export import (
    CACHE_MB,
    FORMATS,
    WITH_FEATURE_SET,
    export_model,
    feature_set_path,
)


def export(
    *,
    model: ModelFile,
    to: Annotated[str, option(f"One of {', '.join(FORMATS)}.", metavar="ENGINE")],
    out: Annotated[Path, option("The file to write.", metavar="FILE")],
    cache_mb: Annotated[
        float, option("OpenSearch's ltr.caches.max_mem, which the model must fit.", metavar="MB")
    ] = CACHE_MB,
    category_columns: Annotated[
        Repeated,
        option("The columns of a LightGBM model that had the category dtype.", metavar="COLS"),
    ] = None,
    force: Annotated[bool, option('Export it even if its verdict is "keep".', "--force")] = False,
    output: Output,
) -> None:
    """Write a model in the format of a serving engine, and say what serving needs.

    `skmlltr export model.skmlltr --to opensearch --out model.json`
    """
    output.check(out, [model])
    if to.lower() in WITH_FEATURE_SET:
        output.check(feature_set_path(out), [model])
    ranker = load_model(model)
    if verdict_of(ranker) == "keep" and not force:
        headline = ranker.certificate_.reasons[0]
        raise InfeasibleError(f"{model} was not exported. {headline} --force exports it anyway.")
    serving = export_model(
        ranker, out, format=to.lower(), cache_mb=cache_mb, category_columns=names(category_columns)
    )
    output.result({"out": out} | serving, [f"Wrote {out}", *_instructions(serving)])


def _instructions(serving: Mapping[str, Any]) -> Iterator[str]:
    if "feature_set" in serving:
        yield f"Wrote {serving['feature_set']}, the features"
    yield f"For: {serving['engine_versions']}"
    if serving["format"] == "vespa":
        yield f"Put it in the application package as models/{serving['model_name']}.json"
    elif "model_name" in serving:
        yield f"Model name: {serving['model_name']}"
    yield (
        f"Features: {len(serving['features'])}, as {serving['precision']}, in this order: "
        f"{listed(serving['features'], 4)}"
    )
    if serving["score_shift"]:
        yield f"The engine's scores are those of predict plus {serving['score_shift']!r}."
    if serving["renamed"]:
        yield from ["", "The engine knows these features by other names:"]
        yield from table(["feature", "name in the file"], serving["renamed"].items(), left=2)
    yield ""
    if serving["format"] in ("opensearch", "elasticsearch", "solr"):
        yield "Each feature is read from the document's field of that name. Replace the definition"
        yield "of any that is not a field, as docs/export.md shows."
    else:
        yield from _how_to_send(serving)
    yield "--json gives all of this in full, with rows to check the engine's scores against."


def _how_to_send(serving: Mapping[str, Any]) -> Iterator[str]:
    if 0 in serving["missing"].values():
        yield "Send 0 for a missing value, unless the feature is listed below."
    stand_ins = [[name, repr(value)] for name, value in serving["missing"].items() if value]
    if stand_ins:
        yield from table(["missing feature", "send"], stand_ins)
    how = {
        "ranklib": "the indicators that follow the features",
        "vespa": "a value's text in category_strings",
    }.get(serving["format"], "a value's position in its categories, counted from 0")
    for name in serving["categories"]:
        yield f"{name!r} is categorical: send {how}."
