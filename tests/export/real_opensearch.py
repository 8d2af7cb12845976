"""The docs' steps in a real OpenSearch with the Learning to Rank plugin, which this file starts.

The file's name keeps it out of the ordinary suite. `make test-opensearch` runs it.
"""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

from skmlltr.export import export_model
from tests.export import engines, real
from tests.export.handwritten import Handwritten
from tests.export.real import TYPES, N, blocks, call, shell

PREPARE, UPLOAD, SCORE_CHECK_ROWS = blocks("OpenSearch")
UNMAPPED = ["price", "listed", "brand"]  # a number, a bin and a category


def start(prefix, folder, port):
    home, config = prefix / "libexec" / "opensearch", folder / "config"
    for name in "plugins", "extensions":  # empty folders, which the package leaves out
        (home / name).mkdir(exist_ok=True)
    if not any(home.glob("plugins/*ltr*")):
        pytest.exit(
            f"The OpenSearch in {prefix} has no Learning to Rank plugin. Get the zip of "
            "opensearch-learning-to-rank-base for its version, and install that with "
            f"{home}/bin/opensearch-plugin install file:///PATH/TO/ZIP",
            returncode=1,
        )
    shutil.copytree(home / "config", config)
    options = (config / "jvm.options").read_text().splitlines(keepends=True)
    (config / "jvm.options").write_text("".join(line for line in options if "logs/" not in line))
    user = "nobody" if os.geteuid() == 0 else None  # OpenSearch does not run as root
    for path in [folder, *folder.rglob("*")] if user else []:
        shutil.chown(path, user)
    settings = {
        "network.host": "127.0.0.1",
        "http.port": port,
        "transport.port": 0,
        "discovery.type": "single-node",
        "cluster.routing.allocation.disk.threshold_enabled": "false",
        "path.data": folder / "data",
        "path.logs": folder / "logs",
    }
    environment = {
        "PATH": os.environ["PATH"],
        "OPENSEARCH_JAVA_HOME": str(prefix / "lib" / "jvm"),
        "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
        "OPENSEARCH_PATH_CONF": str(config),
        "OPENSEARCH_TMPDIR": str(folder),
    }
    command = [home / "bin" / "opensearch", *(f"-E{key}={v}" for key, v in settings.items())]
    return subprocess.Popen(command, env=environment, user=user, cwd=folder)


@pytest.fixture(scope="module")
def port():
    port = real.free_port()
    with tempfile.TemporaryDirectory() as folder:
        server = start(Path(os.environ["OPENSEARCH_PREFIX"]).resolve(), Path(folder), port)
        with real.running(server, port, "/_cluster/health?wait_for_status=yellow"):
            yield port


def scores(port, index, query, ids):
    """Each document's score, or NaN where the query does not match."""
    search = {"query": query, "size": 2 * N, "_source": False}
    hits = call(port, "POST", f"/{index}/_search", search)["hits"]["hits"]
    found = {hit["_id"]: hit["_score"] for hit in hits}
    return np.array([found.get(str(each), np.nan) for each in ids])


def rescored(port, path, model, size=N, window=N, **params):
    query = {"query_weight": 0, "rescore_query": {"sltr": {"model": model, "params": params}}}
    search = {"size": size, "rescore": {"window_size": window, "query": query}}
    answer = call(port, "POST", path, search)
    assert not answer["_shards"]["failed"]
    return answer["hits"]["hits"]


def assert_scores(port, index, serving, expected, **params):
    hits = rescored(port, f"/{index}/_search", serving["model_name"], **params)
    found = {int(hit["_id"]): hit["_score"] - serving["score_shift"] for hit in hits}
    served = [found[row] for row in range(len(expected))]
    np.testing.assert_allclose(served, expected, rtol=0, atol=1e-4)


def upload(port, path):
    """The docs' commands that follow the export, for a model of another name."""
    _, commands = UPLOAD.split("\n", 1)
    shell(commands.replace("shop_v1", path.stem), path.parent, port, "")


@pytest.fixture(scope="module")
def fitted():
    return real.fitted_model(first_listed=1_700_000_000_000)


@pytest.fixture(scope="module")
def folder(port, fitted, tmp_path_factory):
    """Where the docs' commands have exported the model and uploaded it."""
    folder = tmp_path_factory.mktemp("steps")
    fitted[0].save(folder / "chosen.skmlltr")
    shell(PREPARE + UPLOAD, folder, port, "")
    return folder


def create(port, index, types, documents=()):
    mappings = {"properties": {field: {"type": kind} for field, kind in types.items()}}
    call(port, "PUT", f"/{index}", {"mappings": mappings, "settings": {"number_of_shards": 2}})
    lines = [line for i, each in enumerate(documents) for line in ({"index": {"_id": i}}, each)]
    if lines:
        assert not call(port, "POST", f"/{index}/_bulk?refresh=true", *lines)["errors"]


@pytest.fixture(scope="module", params=["mapped", "dynamic", "unmapped"])
def indexed(request, port, fitted):
    """An index and its rows: in declared fields, in guessed ones, or with some fields absent."""
    index = request.param
    X = fitted[1].assign(**dict.fromkeys(UNMAPPED if index == "unmapped" else [], np.nan))
    types = {
        "mapped": TYPES,
        "dynamic": {"balance": "double", "price": "double"},  # it would guess float32 for these
        "unmapped": {name: kind for name, kind in TYPES.items() if name not in UNMAPPED},
    }
    create(port, index, types[index], [real.document(row) for _, row in X.iterrows()])
    return index, X


def test_opensearch_gives_predicts_scores(port, indexed, fitted, folder):
    index, X = indexed
    serving = json.loads((folder / "serving.json").read_text())
    assert list(serving["bins"]) == ["balance", "listed", "stock"]
    assert "price_missing_low" in (folder / "shop_v1.features.json").read_text()
    assert_scores(port, index, serving, fitted[0].predict(X))


@pytest.mark.parametrize(("timestamps", "passes"), [("long", True), ("float", False)])
def test_the_check(port, folder, timestamps, passes, tmp_path):
    serving = json.loads((folder / "serving.json").read_text())
    for row in serving["check"]:  # as the docs say to do for a boolean field
        for name in "promoted", "used":
            if row["features"][name] is not None:
                row["features"][name] = row["features"][name] in (1, "True")
    (tmp_path / "serving.json").write_text(json.dumps(serving))
    create(port, f"check-{timestamps}", TYPES | {"listed": timestamps})
    shell(SCORE_CHECK_ROWS, tmp_path, port, f"check-{timestamps}")
    assert len(json.loads((tmp_path / "scores.json").read_text())) == len(serving["check"])
    assert real.check_passes(tmp_path) == passes


@pytest.fixture(scope="module")
def products(port, fitted):
    """The first 100 rows, in an index of this name, with a seller and a title each."""
    X = fitted[1][:100]
    documents = [
        real.document(row) | {"seller": f"s{i % 15}", "title": "red shoes" if i % 2 else "hat"}
        for i, row in X.iterrows()
    ]
    create(port, "products", TYPES | {"seller": "keyword", "title": "text"}, documents)
    return X


def test_an_upload_leaves_the_live_model_as_it_is(port, fitted, folder, products, tmp_path):
    newer = Handwritten().fit([(0, 1.0, "left", 0.0, 1.0)], names=["price"])
    serving = export_model(newer, tmp_path / "shop_v2.json", format="opensearch")
    upload(port, tmp_path / "shop_v2.json")
    assert_scores(port, "products", serving, products["price"] > 1)

    export_model(newer, tmp_path / "shop_v1.json", format="opensearch")
    with pytest.raises(subprocess.CalledProcessError):  # the name is taken
        upload(port, tmp_path / "shop_v1.json")
    live = json.loads((folder / "serving.json").read_text())
    assert_scores(port, "products", live, fitted[0].predict(products))


def test_the_longest_split_allowed(port, folder, tmp_path):
    tree = (0, set(range(0, 2000, 2)), "right", 0.0, 1.0)
    ranker = Handwritten().fit([tree], names=["shop"], categories={0: [*range(2000)]})
    serving = export_model(ranker, tmp_path / "long.json", format="opensearch")
    upload(port, tmp_path / "long.json")
    create(port, "shops", {"shop": "integer"}, [{"shop": shop} for shop in (0, 1, 1998, 1999)])
    assert_scores(port, "shops", serving, [0, 1, 0, 1])


def test_a_feature_that_is_not_a_field(port, folder, products, tmp_path):
    ranker = Handwritten().fit([(0, 0.0, "zero", 0.0, 1.0)], names=["title_match"])
    serving = export_model(ranker, tmp_path / "matches.json", format="opensearch")
    feature_set = json.loads(Path(serving["feature_set"]).read_text())
    (query,) = blocks("Feature queries", "json")
    feature_set["featureset"]["features"][0].update(params=["keywords"], template=json.loads(query))
    Path(serving["feature_set"]).write_text(json.dumps(feature_set))
    upload(port, tmp_path / "matches.json")
    assert_scores(port, "products", serving, products.index % 2, keywords='red "shoes"')


def test_the_pipeline_caps_the_rescored_page(port, fitted, folder, products):
    (create_pipeline,) = blocks("Page caps")
    shell(create_pipeline, folder, port, "products")
    path = "/products/_search?search_pipeline=one_per_seller"
    hits = rescored(port, path, "shop_v1", size=10, window=100)
    best_first = np.argsort(-fitted[0].predict(products))
    items = [{"id": str(row), "seller": row % 15} for row in best_first]
    expected = real.capped_page()(items, {"seller": 1}, 10)
    assert expected != items[:10]
    assert [hit["_id"] for hit in hits] == [item["id"] for item in expected]


def test_elasticsearchs_features_give_predicts_scores(port, indexed, fitted, tmp_path):
    index, X = indexed
    ranker = fitted[0]
    path = tmp_path / "model.json"
    serving = export_model(ranker, path, format="elasticsearch")
    config = json.loads(path.read_text())["inference_config"]["learning_to_rank"]
    extractors = [entry["query_extractor"] for entry in config["feature_extractors"]]
    columns = {e["feature_name"]: scores(port, index, e["query"], range(N)) for e in extractors}
    served = engines.elasticsearch(path, columns) - serving["score_shift"]
    np.testing.assert_allclose(served, ranker.predict(X), rtol=0, atol=1e-4)
