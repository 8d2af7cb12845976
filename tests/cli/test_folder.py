"""Interrupting, resuming and replacing a sweep."""

import json
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from skmlltr import LSRanker
from skmlltr.cli.run_folder import folder as _folder

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format_1" / "sweep"


class Fits:
    """Counts fits, and presses Ctrl-C at the one after `limit`."""

    def __init__(self, monkeypatch):
        self.count, self.limit = 0, None
        train = LSRanker._train

        def counted(ranker, job):
            if self.count == self.limit:
                self.limit = None
                raise KeyboardInterrupt
            self.count += 1
            return train(ranker, job)

        monkeypatch.setattr(LSRanker, "_train", counted)


@pytest.fixture
def fits(monkeypatch):
    return Fits(monkeypatch)


def contents(folder):
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def assert_same_run(folder, unbroken):
    found, expected = contents(folder), contents(unbroken)
    assert found.keys() == expected.keys()
    for name in found.keys() - {"results.csv", "report.html", "held_out.npz"}:
        assert found[name] == expected[name], name
    a, b = (pd.read_csv(Path(f, "results.csv")).assign(mean_fit_time=0) for f in (folder, unbroken))
    pd.testing.assert_frame_equal(a, b, check_exact=True)


def test_a_killed_sweep_resumes_to_the_same_results(run, refused, sweep_command, swept, fits):
    words = [sys.executable, "-m", "skmlltr", *shlex.split(sweep_command), "-q", "--out", "run"]

    def finished():
        return len(list(_folder.RunFolder(Path("run")).fits.glob("[!.]*.npz")))

    with subprocess.Popen(words) as process:
        deadline = time.monotonic() + 300
        while finished() < 3 and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.002)
        process.kill()
    done = finished()
    assert done >= 3
    assert "unfinished" in refused("select run --primary revenue --out m")
    assert "Resuming" in run(f"{sweep_command} --out run").err
    assert fits.count == 5 * 2 + len(list((swept / "models").iterdir())) - done
    assert_same_run("run", swept)


@pytest.mark.parametrize("version", [1, 2])
def test_the_same_command_takes_up_an_earlier_releases_sweep(
    version, run, refused, sweep_command, swept, fits
):
    fits.limit = 2
    run(f"{sweep_command} --out run", status=130)
    file = Path("run/.skmlltr-unfinished/plan.json")
    digest = json.loads(file.read_text())["settings"]["data_sha256"]
    old = json.loads((FORMAT_1.parents[1] / f"format_{version}/sweep/run.json").read_text())
    del old["results"]
    file.write_text(json.dumps(old))
    assert "unfinished sweep" in refused(f"{sweep_command} --out run")  # of other data
    old["settings"]["data_sha256"] = digest
    file.write_text(json.dumps(old))
    assert "An earlier release began" in run(f"{sweep_command} --out run").err
    assert_same_run("run", swept)


def test_other_settings_or_data_never_mix(run, refused, sweep_command, log, fits):
    shutil.copy(log, "log.csv")
    command = sweep_command.replace(shlex.quote(str(log)), "log.csv") + " --out run"
    fits.limit = 2
    assert "resumes" in run(command, status=130).err
    before = contents("run")
    assert "learning_rate was 'auto', and is 0.2" in refused(f"{command} --learning-rate 0.2")
    assert "drop was" in refused(f"{command} --drop price")
    Path("log.csv").write_text("\n".join(log.read_text().splitlines()[:-1]))
    assert "the file has changed" in refused(command)
    assert contents("run") == before
    assert "Resuming" not in run(f"{command} --overwrite").err


def test_overwrite_replaces_only_a_sweeps_files(run, refused, sweep_command, swept, fits):
    shutil.copytree(swept, "run")
    mine = {"notes.txt": b"mine", "models/best.skmlltr": b"mine too"}
    for name, content in mine.items():
        Path("run", name).write_bytes(content)
    before = contents("run")
    command = f"{sweep_command} --trade-offs 1 --out run"
    assert "--overwrite" in refused(command)
    refused(f"{command} --overwrite --cv 1000")
    assert contents("run") == before

    fits.limit = 2
    run(f"{command} --overwrite", status=130)
    assert contents("run").items() >= before.items()
    assert "Resuming" in run(f"{command} --overwrite").err
    assert contents("run").items() >= mine.items()
    listed = set(pd.read_csv("run/results.csv")["model"].dropna())
    assert {f"models/{path.name}" for path in Path("run/models").glob("cand*")} == listed


@pytest.mark.parametrize("name", ["results.csv", "run.json", "models"])
def test_others_files_are_never_replaced(refused, sweep_command, name):
    Path(name).write_text("{}")
    assert name in refused(f"{sweep_command} --out . --overwrite")
    assert contents(".") == {name: b"{}"}


def test_an_interruption_among_the_last_files_resumes(run, sweep_command, swept, fits, monkeypatch):
    move = shutil.move

    def move_until_the_report(source, target):
        if source.name == "report.html":
            raise KeyboardInterrupt
        move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "move", move_until_the_report)
        run(f"{sweep_command} --out run", status=130)
    assert not Path("run/run.json").exists()
    fits.count = 0
    run(f"{sweep_command} --out run --jobs 2")
    assert fits.count == 0
    assert_same_run("run", swept)


def test_a_second_sweep_is_refused_while_one_runs(run, refused, sweep_command, swept, monkeypatch):
    train, refusals = LSRanker._train, []

    def train_beside_another(ranker, job):
        monkeypatch.setattr(LSRanker, "_train", train)
        for more in ("", "--overwrite --learning-rate 0.2"):
            refusals.append(refused(f"{sweep_command} --out run {more}"))
        return train(ranker, job)

    monkeypatch.setattr(LSRanker, "_train", train_beside_another)
    run(f"{sweep_command} --out run --quiet")
    assert ["Another sweep is running in run" in line for line in refusals] == [True, True]
    assert_same_run("run", swept)
    assert not list(Path("run").rglob(".*"))


@pytest.mark.parametrize("name", ["plan.json", "sweep.json", "fold0-*.npz", "all-*.skmlltr"])
def test_what_is_damaged_is_done_again(run, sweep_command, swept, fits, name):
    fits.limit = 5 * 2 + 1
    run(f"{sweep_command} --out run", status=130)
    damaged = next(Path("run").rglob(name))
    damaged.write_bytes(damaged.read_bytes()[:20])
    run(f"{sweep_command} --out run")
    assert_same_run("run", swept)


def test_a_run_with_a_damaged_record_can_be_overwritten(run, refused, sweep_command, swept):
    shutil.copytree(swept, "run")
    Path("run/run.json").write_text('{"form')
    assert "--overwrite" in refused(f"{sweep_command} --out run")
    run(f"{sweep_command} --out run --overwrite")
    assert_same_run("run", swept)


def test_overwrite_keeps_files_private_and_follows_no_link(run, sweep_command, swept, fits):
    folder = _folder.RunFolder(Path(shutil.copytree(swept, "run")))
    for path in folder.files():
        path.chmod(0o600)
    linked = Path("run/results.csv").rename("kept.csv")
    Path("run/results.csv").symlink_to(linked.absolute())
    command = f"{sweep_command} --trade-offs 4 --out run --overwrite"
    fits.limit = 2
    run(command, status=130)
    assert folder.fits.parent.stat().st_mode & 0o077 == 0
    run(command)
    assert contents("run").keys() - contents(swept).keys()
    assert {path.stat().st_mode & 0o777 for path in folder.files()} == {0o600}
    assert linked.read_bytes() == (swept / "results.csv").read_bytes()


def test_the_folder_speaks_of_each_labels_own_measure(run, swept):
    results = json.loads((swept / "run.json").read_text())["results"]
    assert results["measures"] == {"relevance": "ndcg@10", "revenue": "value@10"}
    table = pd.read_csv(swept / "results.csv")
    for key, column in [("measured", "mean_test_revenue"), ("ndcg", "mean_test_ndcg_revenue")]:
        assert [c[key]["revenue"] for c in results["candidates"]] == pytest.approx(table[column])
    printed = run("select --primary revenue --out m", swept).out
    assert f"revenue value@10 {table['mean_test_revenue'].max():.2f}" in " ".join(printed.split())


def test_a_folder_of_format_1_opens_whole(run):
    old = json.loads((FORMAT_1 / "run.json").read_text())
    chosen = run("select --primary revenue --max-drop relevance=20% --out m --json", FORMAT_1).json
    assert chosen["measured"] == chosen["ndcg"] == old["results"]["candidates"][0]["ndcg"]
    assert chosen["constraints"]["relevance"]["measure"] == "ndcg@10"


def test_select_takes_a_floor_in_a_labels_units(run, swept):
    revenue = pd.read_csv(swept / "results.csv")["mean_test_revenue"]
    between = revenue.nlargest(2).mean()
    command = f"select {swept} --confidence none --out m --overwrite --json --primary"
    chosen = run(f"{command} relevance --at-least revenue={between}", status=3).json
    assert chosen["candidate"] == revenue.idxmax()  # which gains no relevance over itself
    assert "--minimize" in run(f"{command} revenue --at-most revenue={between}", status=2).err
