import csv
import io
import re
import shlex
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import skmlltr
from skmlltr.cli import main
from skmlltr.cli._app import COMMANDS
from skmlltr.cli._goal import GoalOptions
from skmlltr.cli._options import as_item, names, per_label
from skmlltr.cli.tables.writing import write_csv
from skmlltr.datasets import make_shop_search

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "cli.md").read_text("utf-8")
NAMES = st.text("ab=,;\"' \t\n+-@%1", min_size=1).filter(lambda name: name == name.strip())


def test_help_and_version(run):
    overview = run("").out
    assert all(command in overview for command in COMMANDS)
    assert run("--version").out == f"skmlltr {skmlltr.__version__}\n"
    [line] = run("trian", status=2).err.splitlines()
    assert "trian" in line


def test_help_imports_no_numerical_library():
    program = "import sys, skmlltr.cli as cli; cli.main(['--help']); exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


def test_the_package_offers_every_public_name():
    starred = {}
    exec("from skmlltr import *", starred)
    for module in (skmlltr.estimators, skmlltr.model_selection):
        assert all(starred[name] is getattr(module, name) for name in module.__all__)
    assert {"InfeasibleError", "__version__"} <= set(skmlltr.__all__) <= set(dir(skmlltr))
    assert not hasattr(skmlltr, "Ranker")


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_documented(run, command):
    documented = MANUAL + (DOCS / "files.md").read_text("utf-8")
    shown = re.sub(r"\x1b\[[0-9;]*m", "", run(f"{command} --help").out)
    options = set(re.findall(r"--[a-z-]*[a-z]\b", shown))
    assert "--json" in options
    assert options <= set(re.findall(r"--[a-z-]+", documented))


def shell_blocks(page):
    return re.findall(r"^```sh\n(.*?)^```", page, re.M | re.S)


def commands_in(blocks):
    return [shlex.split(line) for line in "".join(blocks).replace("\\\n", "").splitlines()]


def test_the_tutorials_commands_run(run):
    """On a small simulated log with the columns of Online Retail."""
    X, y, qid = make_shop_search(300, random_state=0)
    names = ["times_bought", "share_of_baskets", "days_since_bought", "item_sales_28d", "price"]
    log = X[["title_match", "rating", "stock", "click_rate", "price"]].set_axis(names, axis=1)
    log["bought"] = 1 * (y["relevance"] > 0)
    log["quantity"] = log["bought"] * (1 + qid % 3)
    log["revenue"] = log["bought"] * X["price"] ** 0.5  # with little noise
    log["time"] = np.datetime64("2011-03-01") + qid
    log["country"] = np.array(["DE", "FR"])[qid % 2]
    ids = {"basket": qid, "user": qid % 250, "item": log.index.astype(str), "family": "gifts"}
    log.assign(**ids).to_parquet("online_retail.parquet")

    splitting, *blocks = shell_blocks((DOCS / "tutorial.md").read_text("utf-8"))
    exec(splitting.removeprefix("python - <<'END'").removesuffix("END\n"), {})
    for program, command, *words in commands_in(blocks):
        assert program == "skmlltr"
        smaller = "--n-estimators 12 --num-leaves 6 --jobs 1" if command == "train" else ""
        printed = run(command, *takewhile(lambda word: word != ">", words), *smaller.split()).out
    assert printed.startswith("Passed")
    assert Path("model.features.json").exists()


def test_the_manuals_commands_run(run):
    X, y, qid = make_shop_search(500, random_state=0)
    log = X.iloc[:, 3:9].assign(qid=qid, relevance=y["relevance"], product_id=range(len(X)))
    log["revenue"] = (y["relevance"] > 0) * (qid % 7 + X["price"] ** 0.5)  # with little noise
    log["country"] = np.array(["DE", "FR"])[qid % 2]
    log["seller"] = np.arange(len(X)) % 11
    log[qid < 400].to_parquet("log.parquet")
    log[qid >= 400].to_parquet("next-week.parquet")
    settings = {"objective": "lambdarank", "num_leaves": 3, "verbose": -1, "num_threads": 1}
    served = X.iloc[:, 3:9].assign(country=log["country"].astype("category"))
    earlier = lightgbm.Dataset(served, y["relevance"], group=np.bincount(qid))
    lightgbm.train(settings, earlier, 1).save_model("live.txt")
    commands = commands_in(shell_blocks(MANUAL))
    assert {words[1] for words in commands} == set(COMMANDS)
    smaller = {
        "demo": "--queries 30",
        "train": "--n-estimators 12 --num-leaves 6 --jobs 1",
        "sweep": "--n-estimators 4 --cv 2 --trade-offs 1 --jobs 1",
    }
    for program, command, *words in commands:
        assert program == "skmlltr"
        run(command, *words, *smaller.get(command, "").split())


@pytest.mark.parametrize(
    ("saved_as", "options"),
    [
        ({"sep": ";", "decimal": ","}, "--decimal ,"),
        ({"sep": "\t", "encoding": "utf-16", "lineterminator": "\r\n"}, "--encoding utf-16"),
        ({"encoding": "utf-8-sig", "quoting": csv.QUOTE_ALL}, ""),
    ],
)
def test_a_spreadsheets_file_trains_the_clean_files_model(
    run, shop, quick, model, saved_as, options
):
    text = shop.to_csv(index=False, **saved_as).splitlines(keepends=True)
    untidy = "".join(["Search log\n", "\n", *text[:9], "\n", *text[9:]])
    Path("saved.csv").write_bytes(untidy.encode(saved_as.get("encoding", "utf-8")))
    command = "train saved.csv --method ls --out m " + quick[quick.index("--qid") :]
    for stated in {"", options}:
        run(f"{command} {stated} --overwrite")
        assert Path("m").read_bytes() == model.read_bytes()


@given(st.lists(NAMES, min_size=1, unique=True))
def test_any_name_can_be_typed(typed):
    assert names([",".join(map(as_item, typed))]) == typed
    pairs = [as_item(f"{name}=0.5") for name in typed]
    assert per_label(pairs, "--max-drop") == dict.fromkeys(typed, 0.5)


@given(NAMES, st.lists(NAMES, min_size=1))
@example("self", ["=1+1", "-1"])
def test_no_cell_of_a_csv_is_a_formula(header, cells):
    write_csv(pd.DataFrame({header: cells}), file := io.StringIO())
    read = [row[0] for row in csv.reader(io.StringIO(file.getvalue()))]
    for written, found in zip([header, *cells], read, strict=True):
        assert found in (written, f"'{written}")
        assert found[0] not in "=+-@" or re.fullmatch(r"[+-]1+", found)


@pytest.mark.parametrize(("typed", "level"), [("0.95", 0.95), ("95%", 0.95), ("None", None)])
def test_confidence_may_be_a_percentage(typed, level):
    assert GoalOptions(confidence=typed).given() == {"confidence": level}


@pytest.mark.parametrize("command", ["train --set", "sweep --set", "sweep --grid"])
def test_lightgbm_adds_no_line_to_an_error(quick, tmp_path, capfd, command):
    words = shlex.split(f"{command} booster_params.path_smooth=-1 {quick} -q --out")
    assert main([*words, str(tmp_path / "out")]) == 2
    [line] = capfd.readouterr().err.splitlines()
    assert line.endswith("booster_params: Check failed: (path_smooth) >= (0.0)")


def test_progress_and_errors_still_show_beside_booster_params(quick, tmp_path):
    words = shlex.split(f"sweep {quick} --method ls --set booster_params.path_smooth=x --out run")
    ended = subprocess.run(
        [sys.executable, "-m", "skmlltr", *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert ended.returncode == 2
    assert ended.stderr.startswith("Sweeping ls")
    assert "Fatal" not in ended.stderr
    assert ended.stderr.endswith("booster_params: Unknown token x\n")
