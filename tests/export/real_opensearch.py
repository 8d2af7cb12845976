"""The docs' steps in a real OpenSearch, which `make test-opensearch` installs and this file starts.

The file's name keeps it out of the ordinary suite. conda-forge's build has no Learning to Rank
plugin, so unless one has been added to it, `StandIn` plays the plugin's part.
"""

import json
import os
import shutil
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

from skmlltr.export import _opensearch, export_model
from tests.export import engines, real
from tests.export.real import TYPES, N, blocks, call, shell

PREPARE, UPLOAD, SCORE_CHECK_ROWS = blocks("OpenSearch")
UNMAPPED = ["price", "listed", "brand"]  # a number, a bin and a category


def start(prefix, folder, port):
    home, config = prefix / "libexec" / "opensearch", folder / "config"
    for name in "plugins", "extensions":  # empty folders, which the package leaves out
        (home / name).mkdir(exist_ok=True)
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


class StandIn(BaseHTTPRequestHandler):
    """Stores models and rescores: the real server computes the features, engines.py the trees."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        port, store = self.server.engine_port, self.server.store
        answer = {}
        match self.path.split("/")[1:]:
            case ["_ltr"]:
                store.mkdir()
            case ["_ltr", "_featureset", name]:
                (store / f"{name}.features.json").write_bytes(body)
            case ["_ltr", "_featureset", name, "_createmodel"]:
                assert json.loads(body)["model"]["name"] == name
                (store / f"{name}.json").write_bytes(body)
            case [index, "_search"]:
                answer = self.rescored(index, json.loads(body))
            case _:
                answer = call(port, self.command, self.path, *map(json.loads, body.splitlines()))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_PUT = do_POST

    def rescored(self, index, search):
        port = self.server.engine_port
        rescore = search.pop("rescore")
        assert rescore["query"]["query_weight"] == 0
        path = self.server.store / f"{rescore['query']['rescore_query']['sltr']['model']}.json"
        answer = call(port, "POST", f"/{index}/_search", search)
        hits = answer["hits"]["hits"][: rescore["window_size"]]
        columns = {
            feature["name"]: scores(port, index, feature["template"], [hit["_id"] for hit in hits])
            for feature in engines.feature_set(path)
            if feature["template_language"] == "mustache"
        }
        assert not np.isnan(list(columns.values())).any()  # versions disagree on absent features
        for hit, score in zip(hits, engines.opensearch(path, columns, "right"), strict=True):
            hit["_score"] = float(score)
        return answer


@pytest.fixture(scope="module")
def plugin_port(port, tmp_path_factory):
    if any("ltr" in each["component"] for each in call(port, "GET", "/_cat/plugins?format=json")):
        yield port
        return
    with HTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.engine_port = port
        server.store = tmp_path_factory.mktemp("plugin") / "store"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture(scope="module")
def fitted():
    return real.fitted_model(first_listed=1_700_000_000_000)


@pytest.fixture(scope="module")
def folder(plugin_port, fitted, tmp_path_factory):
    """Where the docs' commands have exported the model and uploaded it."""
    folder = tmp_path_factory.mktemp("steps")
    fitted[0].save(folder / "chosen.skmlltr")
    shell(PREPARE + UPLOAD, folder, plugin_port, "")
    return folder


def create(port, index, types, documents=()):
    mappings = {"properties": {field: {"type": kind} for field, kind in types.items()}}
    call(port, "PUT", f"/{index}", {"mappings": mappings})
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


def test_opensearch_gives_predicts_scores(plugin_port, indexed, fitted, folder):
    index, X = indexed
    serving = json.loads((folder / "serving.json").read_text())
    assert list(serving["bins"]) == ["balance", "listed", "stock"]
    model = {"query_weight": 0, "rescore_query": {"sltr": {"model": "shop_v1", "params": {}}}}
    search = {"size": N, "rescore": {"window_size": N, "query": model}}
    hits = call(plugin_port, "POST", f"/{index}/_search", search)["hits"]["hits"]
    found = {int(hit["_id"]): hit["_score"] - serving["score_shift"] for hit in hits}
    served = [found[row] for row in range(N)]
    np.testing.assert_allclose(served, fitted[0].predict(X), rtol=0, atol=1e-4)


@pytest.mark.parametrize(("timestamps", "passes"), [("long", True), ("float", False)])
def test_the_check(port, plugin_port, folder, timestamps, passes, tmp_path):
    serving = json.loads((folder / "serving.json").read_text())
    for row in serving["check"]:  # as the docs say to do for a boolean field
        for name in "promoted", "used":
            if row["features"][name] is not None:
                row["features"][name] = row["features"][name] in (1, "True")
    (tmp_path / "serving.json").write_text(json.dumps(serving))
    create(port, f"check-{timestamps}", TYPES | {"listed": timestamps})
    shell(SCORE_CHECK_ROWS, tmp_path, plugin_port, f"check-{timestamps}")
    assert len(json.loads((tmp_path / "scores.json").read_text())) == len(serving["check"])
    assert real.check_passes(tmp_path) == passes


def test_the_pipeline_caps_the_rescored_page(port, tmp_path):
    rng = np.random.default_rng(0)
    items = [{"seller": f"s{rng.integers(15)}", "model": rng.random()} for _ in range(100)]
    create(port, "sellers", {"seller": "keyword", "model": "float"}, items)
    (create_pipeline,) = blocks("Page caps")
    shell(create_pipeline, tmp_path, port, "sellers")
    model = {"function_score": {"field_value_factor": {"field": "model"}}}
    rescore = {"window_size": 100, "query": {"query_weight": 0, "rescore_query": model}}
    path = "/sellers/_search?search_pipeline=one_per_seller"
    hits = call(port, "POST", path, {"size": 10, "rescore": rescore})["hits"]["hits"]
    items.sort(key=lambda item: -item["model"])
    expected = real.capped_page()(items, {"seller": 1}, 10)
    assert expected != items[:10]
    assert [hit["_source"] for hit in hits] == expected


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


def test_lucene_reads_the_expressions_as_the_evaluator_does(port, fitted, tmp_path, monkeypatch):
    """The plugin compiles a derived feature as a Lucene expression, as the server does a script."""
    monkeypatch.setattr(_opensearch, "_MOST_COPIED_NODES", 1)
    export_model(fitted[0], tmp_path / "model.json", format="opensearch")
    features = engines.feature_set(tmp_path / "model.json")
    names = [feature["name"] for feature in features[: len(TYPES)]]
    expressions = sorted((feature["template"] for feature in features[len(TYPES) :]), key=len)
    assert "?" in "".join(expressions)
    assert "||" in "".join(expressions)
    # Expressions are compiled once each, and the server allows 75 scripts in five minutes.
    chosen = {text for text in expressions if "?" in text} | set(expressions[-20:])
    call(port, "PUT", "/one")
    call(port, "POST", "/one/_bulk?refresh=true", {"index": {}}, {})
    for value in engines.single([0, 1, 2, 3, 4, 1e38]):
        script = {"lang": "expression", "params": dict.fromkeys(names, float(value))}
        fields = {str(i): {"script": script | {"source": text}} for i, text in enumerate(chosen)}
        (hit,) = call(port, "POST", "/one/_search", {"script_fields": fields})["hits"]["hits"]
        for i, text in enumerate(chosen):
            assert hit["fields"][str(i)] == [engines.derived(text, dict.fromkeys(names, value))]
