"""Jobs on a server and in a private run's folder: leaving them, stopping them and coming back."""

import contextlib
import os
import signal
import sqlite3
from pathlib import Path

import pytest

from client_support import background, write_spring
from harness import Hrex, case_files, wait_until

ENDLESS = ("--time", "1us", "--equilibrate", "0ps", "--frames-every", "0ps")


@pytest.fixture
def spring(tmp_path):
    return write_spring(tmp_path)


def status_of(hrex, job, *more):
    return next(listed["status"] for listed in hrex.json("jobs", *more)["jobs"] if listed["job"] == job)


def test_detach_and_come_back(hrex, spring, tmp_path):
    job = int(hrex("run", *spring, "--time", "3ps", "--detach", "--name", "a 'label'").stdout)
    result = hrex.json("wait", job)
    assert (result["status"], result["samples"]) == ("done", 3)
    assert hrex.json("results", job, "--out", tmp_path / "out")["digest"] == result["digest"]
    assert (tmp_path / "out" / "state-02.dcd").exists()
    assert "a 'label'" in hrex("jobs").stdout
    assert sum(row["device_seconds"] for row in hrex.json("usage", "--days", "2")["users"]) > 0
    assert "HOURS" in hrex("usage").stdout
    assert "deleted" in hrex("delete", job).stdout
    hrex("results", job, status=2)


def test_pause_resume_cancel(hrex, spring):
    job = hrex.json("run", *spring, *ENDLESS, "--detach")["job"]
    assert hrex.json("pause", job)["status"] == "paused"
    assert "paused" in hrex("status").stdout
    assert hrex.json("resume", job)["status"] in ("queued", "running")
    assert hrex.json("delete", job, status=1)["error"]["code"] == "conflict"
    assert "cancelled" in hrex("cancel", job).stdout
    assert hrex.json("wait", job, status=1)["error"]["code"] == "cancelled"


def test_a_key_runs_once(hrex, spring):
    arguments = ("run", *spring, "--time", "2ps", "--key", "edge-1")
    assert hrex.json(*arguments)["job"] == hrex.json(*arguments)["job"]
    assert hrex.json(*arguments, "--seed", "5", status=1)["error"]["code"] == "conflict"


@pytest.mark.parametrize(
    ("number", "outcome"), [(signal.SIGINT, {"cancelled"}), (signal.SIGHUP, {"queued", "running"})]
)
def test_ctrl_c_cancels_a_run_but_a_hangup_leaves_it(hrex, spring, tmp_path, number, outcome):
    with background(hrex, tmp_path, "run", *spring, *ENDLESS) as process:
        process.await_words("%")
        process.send_signal(number)
        assert process.wait(60) == -number
    job = hrex.json("jobs")["jobs"][-1]
    assert job["status"] in outcome
    assert f"{'resume' if number == signal.SIGINT else 'wait'} {job['job']}" in process.said()
    if number != signal.SIGINT:
        hrex("cancel", job["job"])


def test_ctrl_c_only_stops_waiting(hrex, spring, tmp_path):
    job = hrex.json("run", *spring, *ENDLESS, "--detach")["job"]
    hrex("pause", job)
    for words in (("wait", job), ("status", "--watch")):
        with background(hrex, tmp_path, *words) as process:
            if words[0] == "wait":
                process.await_words("paused")
            else:
                assert any("paused" in line for line in process.stdout)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT
    assert status_of(hrex, job) == "paused"
    hrex("cancel", job)


def test_a_waiting_client_outlives_the_daemon(start_daemon, spring, tmp_path):
    daemon = start_daemon()
    hrex = Hrex(daemon.address)
    job = hrex.json("run", *spring, *ENDLESS, "--detach")["job"]
    hrex("pause", job)
    with background(hrex, tmp_path, "wait", job) as process:
        process.await_words("paused")
        daemon.kill()
        process.await_words("trying again")
        daemon.start()
        process.await_words("Connected again")
        hrex("cancel", job)
        assert process.wait(60) == 1
    assert "was cancelled" in process.said()


def child_of(process):
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())


def await_two_samples(hrex, out):
    def picoseconds():
        return 1e6 * hrex.json("jobs", *out)["jobs"][0]["progress"]

    before = picoseconds()
    wait_until(lambda: picoseconds() > before + 2, "two more samples")


def test_a_private_run_goes_on_after_ctrl_c_and_after_a_crash(private_hrex, spring, tmp_path):
    out = ("--out", tmp_path / "out")
    arguments = ("run", *spring, *ENDLESS, "--seed", "3")
    for ending in ("ctrl-c", "crash", "ctrl-c"):
        with background(private_hrex, tmp_path, *arguments, *out) as process:
            process.await_words("Job 1")
            await_two_samples(private_hrex, out)
            if ending == "crash":
                os.kill(child_of(process), signal.SIGKILL)
                assert (process.wait(60), "ended unexpectedly" in process.said()) == (1, True)
            else:
                process.send_signal(signal.SIGINT)
                assert process.wait(60) == -signal.SIGINT
    assert "begun before" in process.said()
    samples = private_hrex.json("results", 1, *out)["samples"]
    assert samples >= 4
    whole = (*arguments, "--time", f"{samples}ps", "--out", tmp_path / "whole")
    private_hrex(*whole)
    assert (tmp_path / "out" / "samples.tsv").read_text() == (tmp_path / "whole" / "samples.tsv").read_text()
    assert "already done" in private_hrex(*whole).stderr


def test_a_private_folder_keeps_its_jobs(private_hrex, spring, tmp_path):
    out = ("--out", tmp_path / "out")
    with background(private_hrex, tmp_path, "run", *spring, *ENDLESS, *out) as process:
        process.await_words("Job 1")
        assert private_hrex.json("results", 1, *out)["status"] in ("queued", "running")
        assert "in progress" in private_hrex("run", *spring, *out, status=1).stderr
        process.terminate()
        process.wait(60)
    assert private_hrex.json("run", *spring, "--time", "2ps", "--equilibrate", "1ps", "--seed", "4", *out)["job"] == 2
    assert status_of(private_hrex, 1, *out) == "paused"
    extended = private_hrex.json("extend", 2, "--time", "3ps", *out)
    whole = private_hrex.json("run", *spring, "--time", "5ps", "--equilibrate", "1ps", "--seed", "4")
    assert (extended["samples"], extended["digest"]) == (5, whole["digest"])


def test_a_command_has_the_fingerprint_that_the_first_release_stored_for_it(private_hrex, tmp_path):
    flags = ("--time", "0.1ps", "--set", "lambda_sterics=1", "--no-minimize", "--seed", "7", "--device", "cpu")
    private_hrex("run", *case_files("hydration-vacuum"), *flags, "--precision", "double", "--out", tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "hrexd" / "hrexd.db")) as database:
        ((fingerprint,),) = database.execute("SELECT fingerprint FROM jobs")
    assert fingerprint == "529f6e0602214e7e5bcc792c475ccefc1b6e039574a21ca61c63c44176723939"


def test_a_failure_right_after_the_private_daemon_is_forked_does_not_hang(private_hrex):
    def one_core():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # so that hrex fails before its child has run

    for _ in range(20):
        private_hrex("energy", "missing", "missing", status=2, timeout=60, preexec_fn=one_core)


def test_a_private_daemon_leaves_nothing_behind(private_hrex, spring, tmp_path, monkeypatch):
    temporary = tmp_path / ("long" * 30)  # too long to hold a socket
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    private_hrex("energy", *spring)
    private_hrex("energy", *spring, "--set", "unknown=1", status=2)
    with background(private_hrex, tmp_path, "run", *spring, *ENDLESS) as process:
        process.await_words("Job 1")
        daemon = child_of(process)
        assert any(temporary.iterdir())
        process.send_signal(signal.SIGINT)
        process.wait(60)
    wait_until(lambda: not Path(f"/proc/{daemon}").exists(), "the daemon to end")
    assert not any(temporary.iterdir())
