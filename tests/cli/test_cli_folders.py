"""What --out and --forces may replace, and that a folder's results change as a whole or not at all."""

import contextlib
import json
import os
import resource
import shutil
import signal
import sqlite3
import tarfile
from pathlib import Path

import pytest

from client_support import background, files_of, write_spring
from harness import Hrex, wait_until

SHORT = ("--time", "2ps")
NAMES = ("result.json", "samples.tsv", "replica_states.tsv", "reduced_energies.npy", "state-02.xml", "state-01.dcd")
REPORT = "<!DOCTYPE html>\n<style>\nbody { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; }"


@pytest.fixture(scope="module")
def spring(tmp_path_factory):
    return write_spring(tmp_path_factory.mktemp("spring"))


@pytest.fixture(scope="module")
def first(hrex, spring):
    return hrex.json("run", *spring, *SHORT)["job"]


@pytest.fixture(scope="module")
def second(hrex, spring):
    """Plain dynamics, so that most of its files have other names than the first's."""
    return hrex.json("run", *spring[:2], "--replicas", "2", "--time", "3ps")["job"]


@pytest.fixture
def out(hrex, first, tmp_path):
    """A folder with the first job's results."""
    hrex("results", first, "--out", tmp_path / "out")
    return tmp_path / "out"


def job_of(folder):
    """That of a folder that holds one job's results, whole, and nothing else."""
    result = json.loads((folder / "result.json").read_text())
    assert set(files_of(folder)) == set(result["files"])
    assert len((folder / "samples.tsv").read_text().splitlines()) == 1 + result["samples"] * result["replicas"]
    return result["job"]


@pytest.mark.parametrize("name", NAMES)
def test_a_users_own_file_is_not_replaced(hrex, spring, first, tmp_path, name):
    (tmp_path / name).write_text("mine\n")
    for words in (("results", first), ("wait", first), ("run", *spring, "--time", "1us")):
        assert f"{name} is in the way" in hrex(*words, "--out", tmp_path, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert (tmp_path / name).read_text() == "mine\n"
    assert hrex.json("status")["jobs"] == []


@pytest.mark.parametrize("name", ["samples.tsv", "state-00.xml", "result.json"])
def test_a_file_that_the_user_changed_is_not_replaced(hrex, first, out, name):
    text = (out / name).read_text()
    (out / name).write_text(text.replace("{", '{"sample": "batch 7",', 1) if name == "result.json" else text + "\n")
    before = files_of(out)
    assert f"{name} is in the way" in hrex("results", first, "--out", out, status=2).stderr
    assert files_of(out) == before


def test_another_job_removes_only_what_hrex_wrote(hrex, second, out):
    mine = {"state-00.xml": b"edited", "state-07.xml": b"<State/>", "notes.txt": b"n", "report.html": b"<p>mine</p>"}
    for name, content in mine.items():
        (out / name).write_bytes(content)
    written = hrex.json("results", second, "--out", out)["files"]
    assert {name: content for name, content in files_of(out).items() if name not in written} == mine


def test_a_copied_folder_is_still_recognised(hrex, second, out, tmp_path):
    shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copyfile)
    hrex("results", second, "--out", tmp_path / "copy")
    assert job_of(tmp_path / "copy") == second


def test_the_files_that_a_result_lists_are_not_taken_on_trust(hrex, second, out, tmp_path):
    precious = [out / "thesis.tex", out / "state-09.xml", tmp_path / "above.txt"]
    for path in precious:
        path.write_text("mine")
    result = json.loads((out / "result.json").read_text())
    result["files"] += ["thesis.tex", "state-09.xml", "../above.txt", str(tmp_path / "above.txt")]
    (out / "result.json").write_text(json.dumps({"files": result["files"]}))
    hrex("results", second, "--out", out, status=2)
    (out / "result.json").write_text(json.dumps({key: result[key] for key in result if "checksum" not in key}))
    hrex("results", second, "--out", out)
    assert [path.read_text() for path in precious] == ["mine"] * 3


@pytest.mark.parametrize("name", [*NAMES, ".hrex-partial", "hrexd", "hrexd/hrexd.lock"])
def test_nothing_is_written_through_a_link(hrex, private_hrex, spring, first, tmp_path, name):
    link = tmp_path / "out" / name
    link.parent.mkdir(parents=True)
    link.symlink_to(tmp_path / "elsewhere")
    program, words = (private_hrex, ("run", *spring)) if "hrexd" in name else (hrex, ("results", first))
    assert name in program(*words, "--out", tmp_path / "out", status=2).stderr
    assert link.is_symlink()
    assert not (tmp_path / "elsewhere").exists()


def test_no_command_replaces_its_own_input(hrex, spring, out, tmp_path):
    system, state, _, ladder = write_spring(tmp_path)
    os.link(state, tmp_path / "alias.xml")
    before = files_of(tmp_path), files_of(out)
    for words in (
        ("energy", system, state, "--forces", system),
        ("energy", system, state, "--forces", tmp_path / "alias.xml"),
        ("ladder", system, state, "--ladder", ladder, "--out", tmp_path / "out" / ".." / "ladder.tsv"),
        ("run", system, out / "state-00.xml", "--ladder", ladder, "--out", out),
        ("run", system, out / "state-02.xml", "--out", out),  # which plain dynamics would remove
    ):
        assert "is an input" in hrex(*words, status=2).stderr
    assert (files_of(tmp_path), files_of(out)) == before


def test_forces_replace_only_forces(hrex, spring, tmp_path):
    words = ("energy", *spring[:2], "--forces")
    (tmp_path / "mine.txt").write_text("1 2 3\n")
    (tmp_path / "link.txt").symlink_to("forces.txt")
    hrex(*words, tmp_path / "forces.txt")
    hrex(*words, tmp_path / "forces.txt", "--set", "k=2000")
    assert "in the way" in hrex(*words, tmp_path / "mine.txt", status=2).stderr
    assert "symbolic link" in hrex(*words, tmp_path / "link.txt", status=2).stderr
    assert float((tmp_path / "forces.txt").read_text().split()[0]) == pytest.approx(200)
    assert (tmp_path / "mine.txt").read_text() == "1 2 3\n"
    assert float(hrex(*words, "/dev/stdout").stdout.split()[0]) == pytest.approx(100)


def test_a_job_without_samples_changes_nothing(hrex, spring, out):
    job = hrex.json("run", *spring, "--equilibrate", "1us", "--detach")["job"]
    hrex("cancel", job)
    before = files_of(out)
    assert "no samples" in hrex("results", job, "--out", out).stderr
    hrex("wait", job, "--out", out, status=1)
    assert files_of(out) == before


def test_a_report_stays_only_while_it_is_true(hrex, first, second, out):
    (out / "report.html").write_text(REPORT)
    hrex("results", first, "--frames-by", "replica", "--out", out)
    assert {"report.html", "state-00.dcd", "replica-00.dcd"} <= set(files_of(out))
    hrex("results", second, "--out", out)
    assert job_of(out) == second


def test_a_download_that_is_killed_changes_nothing(hrex, second, out):
    def die_at_the_last_file():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))  # only result.json is longer

    before = files_of(out)
    hrex("results", second, "--out", out, status=-signal.SIGXFSZ, preexec_fn=die_at_the_last_file)
    assert files_of(out) == before
    hrex("results", second, "--out", out)
    assert job_of(out) == second
    assert not (out / ".hrex-partial").exists()


def test_ctrl_c_during_a_download_leaves_one_jobs_results(hrex, spring, first, out, tmp_path):
    job = hrex.json("run", *spring[:2], "--replicas", "200", "--time", "2fs", "--no-minimize")["job"]
    begun = out / ".hrex-partial" / "new" / "samples.tsv"
    with background(hrex, tmp_path, "results", job, "--out", out) as process:
        wait_until(lambda: begun.exists() or process.poll() is not None, "the download")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) in (-signal.SIGINT, 0)
    assert job_of(out) in (first, job)
    assert not (out / ".hrex-partial").exists()


@pytest.mark.parametrize("stage", ["new", "ready"])
def test_a_replacement_that_lost_power_is_undone_or_finished(hrex, first, second, out, tmp_path, stage):
    hrex("results", second, "--out", tmp_path / "fresh")
    partial = out / ".hrex-partial"
    gone = list(files_of(out)) if stage == "ready" else ["result.json", "samples.tsv"]
    (partial / "old").mkdir(parents=True)
    for name in gone:
        (out / name).rename(partial / "old" / name)
    (tmp_path / "fresh").rename(partial / stage)
    if stage == "ready":
        (partial / stage / "samples.tsv").rename(out / "samples.tsv")
    hrex("results", first, "--dry-run", "--out", out)
    assert job_of(out) == (second if stage == "ready" else first)
    assert not partial.exists()


def test_a_private_run_wins_over_the_exported_server(start_daemon, private_hrex, spring, tmp_path, monkeypatch):
    daemon = start_daemon()
    server = Hrex(daemon.address)
    assert server.json("run", *spring, *SHORT, "--name", "served")["job"] == 1
    out = ("--out", tmp_path)
    private_hrex("run", *spring, *SHORT, "--name", "private", *out)
    monkeypatch.setenv("HREX_SERVER", daemon.address)
    assert private_hrex.json("results", 1, *out)["name"] == "private"
    assert "HREX_SERVER is not used" in private_hrex("delete", 1, *out).stderr
    assert private_hrex.json("jobs", *out)["jobs"] == []
    for word in ("delete", "cancel", "pause"):
        assert "holds no private run" in private_hrex(word, 1, "--out", tmp_path / "mistyped", status=2).stderr
    assert private_hrex.json("results", 1)["name"] == server.json("results", 1, *out)["name"] == "served"


@pytest.fixture
def old_folder(tmp_path):
    """The run below as the first release left it, with its database and its report.html. Never write it anew."""
    with tarfile.open(Path(__file__).with_name("folder_of_first_release.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "run"


def test_a_folder_of_the_first_release_goes_on(private_hrex, old_folder, tmp_path):
    inputs = tmp_path / "system.xml", tmp_path / "state.xml", "--ladder", tmp_path / "ladder.tsv"
    flags = ("--time", "3ps", "--seed", "1", "--device", "cpu", "--precision", "double", "--out", old_folder)
    before = files_of(old_folder)
    assert "already done" in private_hrex("run", *inputs, *flags).stderr
    assert set(files_of(old_folder)) == set(before)
    assert private_hrex.json("extend", 1, "--time", "2ps", "--out", old_folder)["samples"] == 5
    assert job_of(old_folder) == 1
    assert (old_folder / "samples.tsv").read_bytes().startswith(before["samples.tsv"])


def test_another_job_replaces_all_files_of_the_first_release(hrex, second, old_folder):
    hrex("results", second, "--out", old_folder)
    assert job_of(old_folder) == second


def test_a_private_run_needs_its_card_only_to_go_on(private_hrex, old_folder):
    with contextlib.closing(sqlite3.connect(old_folder / "hrexd" / "hrexd.db")) as database, database:
        database.execute("UPDATE jobs SET wanted_device = 'cuda:63', device = 'cuda:63', status = 'running'")
    found = private_hrex.json("results", 1, "--out", old_folder)
    assert (found["status"], found["samples"]) == ("paused", 3)
    for flags, words in (([], "hrexd: cuda:63"), (["--device", "cpu"], "began on cuda:63")):
        done = private_hrex("extend", 1, "--time", "1ps", "--out", old_folder, "--json", *flags, status=1, timeout=60)
        assert json.loads(done.stdout)["error"]["code"] == "no_device"
        assert words in done.stderr
