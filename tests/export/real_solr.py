"""The docs' steps in a real Solr, which `make test-solr` installs and this file starts.

The file's name keeps it out of the ordinary suite.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pytest

from skmlltr.export import export_model
from tests.export import real
from tests.export.real import N, blocks, call, shell

N_SELLERS = 7
FIELD_TYPES = {"keyword": "string", "boolean": "boolean", "integer": "pint"}
PREPARE, UPLOAD, SCORE_CHECK_ROWS = blocks("Solr")


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    prefix = Path(os.environ["SOLR_PREFIX"]).resolve()
    install = prefix / "libexec" / "apache-solr"
    home = tmp_path_factory.mktemp("solr")
    shutil.copy(install / "server/solr/solr.xml", home)
    shutil.copytree(install / "server/solr/configsets/_default", home / "products")
    (home / "products" / "core.properties").touch()
    port = real.free_port()
    environment = {
        "PATH": os.environ["PATH"],
        "SOLR_JAVA_HOME": str(prefix / "lib" / "jvm"),
        "SOLR_HEAP": "512m",
        "SOLR_OPTS": "-XX:TieredStopAtLevel=1",
        "SOLR_HOME": str(home),
        "SOLR_LOGS_DIR": str(home / "logs"),
        "SOLR_PID_DIR": str(home),
        "SOLR_HOST_BIND": "127.0.0.1",
        "SOLR_MODULES": "ltr",
        "STOP_PORT": str(real.free_port()),
    }
    # --force lets it run as root, as in a container.
    command = [install / "bin/solr", "start", "-f", "--force", "--user-managed", "-p", str(port)]
    server = subprocess.Popen(command, env=environment, cwd=home)
    with real.running(server, port, "/solr/products/admin/ping"):
        yield port


@pytest.fixture(scope="module")
def fitted():
    return real.fitted_model(first_listed=0)  # Solr holds no timestamp


@pytest.fixture(scope="module")
def folder(port, fitted, tmp_path_factory):
    """Where the docs' commands have exported the model, and uploaded it to a filled collection."""
    ranker, X = fitted
    types = real.TYPES | {"seller": "keyword"}
    fields = [{"name": name, "type": FIELD_TYPES.get(t, f"p{t}")} for name, t in types.items()]
    call(port, "POST", "/solr/products/schema", {"add-field": fields})
    # Guessing fields would also rename "shop id".
    no_guessing = {"set-user-property": {"update.autoCreateFields": "false"}}
    call(port, "POST", "/solr/products/config", no_guessing)
    X = X.assign(id=[f"row-{i}" for i in range(N)], seller=np.arange(N) % N_SELLERS)
    rows = [real.document(row) for _, row in X.iterrows()]
    for half in rows[: N // 2], rows[N // 2 :]:  # two segments
        call(port, "POST", "/solr/products/update?commit=true", half)
    folder = tmp_path_factory.mktemp("steps")
    ranker.save(folder / "chosen.skmlltr")
    shell(PREPARE + UPLOAD, folder, port, "products")
    return folder


def search(port, model, efi="", **more):
    rerank = f"{{!ltr model={model} reRankDocs={N} {efi}}}"
    query = urlencode({"q": "id:row-*", "rows": N, "fl": "id,score", "rq": rerank} | more)
    hits = call(port, "GET", f"/solr/products/select?{query}")["response"]["docs"]
    return {int(hit["id"].removeprefix("row-")): hit["score"] for hit in hits}


def assert_scores(found, expected, serving):
    scores = np.array([found[row] for row in range(N)]) - serving["score_shift"]
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-4)


def upload_edited(port, ranker, path, edit):
    """Upload a model beside the live one, with `edit` applied to each feature's definition."""
    serving = export_model(ranker, path, format="solr")
    features = json.loads(Path(serving["feature_set"]).read_text())
    edited = [edit(feature, serving) | {"store": path.stem} for feature in features]
    call(port, "PUT", "/solr/products/schema/feature-store", edited)
    call(port, "PUT", "/solr/products/schema/model-store", json.loads(path.read_text()))
    return serving


def test_solr_gives_predicts_scores(port, fitted, folder):
    ranker, X = fitted
    serving = json.loads((folder / "serving.json").read_text())
    assert_scores(search(port, "shop_v1"), ranker.predict(X), serving)


def test_the_check_passes(port, folder):
    shell(SCORE_CHECK_ROWS, folder, port, "products")
    assert real.check_passes(folder)


def test_the_check_fails_for_features_that_lose_negative_values(port, fitted, folder, tmp_path):
    def as_function(feature, _):
        if feature["name"] != "balance":
            return feature
        kind = "org.apache.solr.ltr.feature.SolrFeature"
        return feature | {"class": kind, "params": {"q": "{!func}balance"}}

    serving = upload_edited(port, fitted[0], tmp_path / "wrong.json", as_function)
    (tmp_path / "serving.json").write_text(json.dumps(serving))
    shell(SCORE_CHECK_ROWS.replace("shop_v1", "wrong"), tmp_path, port, "products")
    assert not real.check_passes(tmp_path)


def test_a_category_that_comes_with_the_search(port, fitted, folder, tmp_path):
    ranker, X = fitted
    (example,) = blocks("Solr", "json")

    def from_the_search(feature, _):
        name = feature["name"]
        return json.loads(example.replace("country_in_1", name)) if "zone_" in name else feature

    serving = upload_edited(port, ranker, tmp_path / "shop_v2.json", from_the_search)
    own = [indicator for indicator in serving["indicators"] if indicator["feature"] == "zone"]
    for zone in 1.0, 20.0, 300.0, 7.0:
        efi = " ".join(f"efi.{each['name']}=1" for each in own if zone in each["values"])
        assert_scores(search(port, "shop_v2", efi), ranker.predict(X.assign(zone=zone)), serving)
    assert_scores(search(port, "shop_v1"), ranker.predict(X), serving)  # still live


@pytest.mark.parametrize(
    "one_per_seller",
    [
        {"fq": "{!collapse field=seller}"},
        {"group": "true", "group.field": "seller", "group.main": "true"},
    ],
)
def test_solrs_own_ways_are_no_page_cap(port, folder, one_per_seller):
    """The docs warn of these. If this ever fails, they can recommend one instead."""
    best_of_each = {}
    for row in search(port, "shop_v1"):
        best_of_each.setdefault(row % N_SELLERS, row)
    page = search(port, "shop_v1", **one_per_seller)
    assert len(page) == N_SELLERS
    assert set(page) != set(best_of_each.values())
