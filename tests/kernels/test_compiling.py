"""Where compiled kernels are kept, and what is said while they compile."""

import gc
import importlib.util
import os
import sys

import numba
import pytest
from numba.core import event

from skmlltr import GuardrailRanker
from skmlltr._kernels import jit
from skmlltr._support.errors import collected_warnings
from skmlltr.datasets import make_shop_search

SOURCE = """
from skmlltr._kernels.jit import kernel

@kernel()
def double(x):
    return 2 * x
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a kernel anew. A file stands where numba would make each of its cache folders."""
    (tmp_path / "module.py").write_text(SOURCE)
    (tmp_path / "__pycache__").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "__pycache__"))
    monkeypatch.setenv("HOME", str(tmp_path / "__pycache__"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def load():
        spec = importlib.util.spec_from_file_location("skmlltr.example", tmp_path / "module.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, spec.name, module)
        spec.loader.exec_module(module)
        return module.double

    return load


def is_compiled_again(load):
    assert load()(2) == 4
    again = load()
    assert again(3) == 6
    return not again.stats.cache_hits


@pytest.mark.skipif(sys.platform == "win32", reason="needs owners of folders")
class TestWithoutAWritablePackageOrHome:
    def test_a_kernel_is_compiled_once(self, load):
        assert not is_compiled_again(load)
        assert numba.config.CACHE_DIR == ""

    def test_a_folder_that_others_can_write_to_is_not_used(self, load, tmp_path):
        folder = tmp_path / f"skmlltr-kernels-{os.getuid()}"
        folder.mkdir()
        folder.chmod(0o777)
        assert is_compiled_again(load)
        assert not any(folder.iterdir())

    @pytest.mark.parametrize("watched", [True, False])
    def test_compiling_is_announced_and_loading_is_not(self, watched, load, monkeypatch, capsys):
        monkeypatch.setattr(jit, "is_watched", lambda: watched)
        for expected in (watched, False):
            with event.install_listener("numba:compile", jit._WhileCompiling()):
                load()(2)
            assert ("is compiling" in capsys.readouterr().err) == expected


def test_garbage_is_collected_again_after_compiling_even_if_that_fails(load):
    double = load()
    double(2)
    assert gc.isenabled()
    with pytest.raises(numba.TypingError):
        double(None)
    assert gc.isenabled()


def test_a_guardrail_does_not_compile_the_kernel_of_derivatives(monkeypatch):
    monkeypatch.setattr("skmlltr._kernels.lambdas._lambdas", None)
    X, y, qid = make_shop_search(60, random_state=0)
    y = y[["relevance", "revenue"]]
    ranker = GuardrailRanker(primary="revenue", max_drop={"relevance": 0.5}, n_estimators=4)
    with collected_warnings():
        ranker.fit(X, y, qid=qid)
    assert (ranker.train_costs_ > 0).all()
