"""What hrex tells its user: damaged files, a run's conditions, others' text, and what holds a device."""

import bz2
import contextlib
import gzip
import json
import lzma
import sqlite3

import numpy as np
import pytest

import hrex as library
from client_support import damaged_copies, tie_to_space, write_spring
from harness import DEVICE, Hrex, case_files, wait_until

STEERING = "\x1b\x9b\x9d\u202e\u2066"


def test_damaged_compressed_files_are_refused(hrex, tmp_path):
    system, state, *_ = write_spring(tmp_path)
    for damage, content in damaged_copies(system.read_bytes()):
        (tmp_path / "packed").write_bytes(content)
        assert "packed: the file is damaged" in hrex("energy", tmp_path / "packed", state, status=2).stderr, damage


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_several_streams_and_padding_are_read(hrex, tmp_path, module):
    system, state, *_ = write_spring(tmp_path)
    xml = system.read_bytes()
    system.write_bytes(module.compress(xml[:99]) + module.compress(xml[99:]) + bytes(512))
    assert hrex.json("energy", system, state)["energy"] == pytest.approx(5)


def test_a_run_says_its_conditions_and_notes(hrex, tmp_path):
    system, *rest = write_spring(tmp_path)
    tie_to_space(system)
    rest[-1].write_text("temperature\n310\n330\n")
    done = hrex("run", system, *rest, "--time", "2ps")
    for text in (done.stderr, done.stdout):
        assert "Temperature: 310 to 330 K; pressure: none" in text
        assert "centre of mass" in text


def test_a_saved_state_carries_its_conditions_on(hrex, tmp_path):
    system, state, *_ = write_spring(tmp_path)
    hrex("run", system, state, "--temperature", "310", "--time", "1ps", "--out", tmp_path)
    assert "Temperature: 310 K" in hrex("run", system, tmp_path / "replica-00.xml", "--time", "1ps").stdout

    system, state = case_files("triclinic-charged")
    brief = ("--time", "2fs", "--no-minimize")
    hrex("run", system, state, "--temperature", "310", "--pressure", "8", *brief, "--out", tmp_path)
    assert "Temperature: 310 K; pressure: 8 bar" in hrex("run", system, tmp_path / "replica-00.xml", *brief).stdout


def test_a_stored_name_cannot_steer_a_terminal(start_daemon, tmp_path):
    daemon = start_daemon()
    hrex = Hrex(daemon.address)
    spring = write_spring(tmp_path)
    for character in STEERING:
        assert character not in hrex("run", *spring, "--name", f"a{character}b", status=2).stderr
    hrex("pause", hrex.json("run", *spring, "--time", "1us", "--detach")["job"])
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.database)) as database, database:  # as earlier releases allowed
        database.execute("UPDATE jobs SET name = ?", [f"ΔG {STEERING} end"])
    daemon.start()
    for words in (["status"], ["jobs", "--all"]):
        shown = hrex(*words).stdout
        assert "ΔG ?" in shown
        assert not set(STEERING) & set(shown + hrex(*words, "--json").stdout)


def test_a_files_name_cannot_steer_a_terminal(hrex):
    assert not set(STEERING) & set(hrex("energy", STEERING, "state.xml", status=2).stderr)


def test_results_can_be_saved_without_an_estimate(hrex, tmp_path):
    job = hrex.json("run", *write_spring(tmp_path), "--time", "3ps", "--detach")["job"]
    wait_until(lambda: hrex.json("jobs")["jobs"][-1]["status"] == "done", "the job")
    assert "ΔG" not in hrex("results", job, "--no-estimate", "--out", tmp_path).stdout
    saved = json.loads((tmp_path / "result.json").read_text())
    assert saved["delta_g"] is None
    assert len((tmp_path / "replica_states.tsv").read_text().splitlines()) == 1 + saved["samples"]


@pytest.mark.parametrize("flag", ["--request", "--ladder", "--user"])
def test_what_holds_a_device_is_listed_and_stopped(hrex, daemon, tmp_path, flag):
    system, state, *_ = write_spring(tmp_path)
    with library.connect(daemon.address, device=DEVICE) as client:
        ladder = client.load_system(system).define_states({"k": [1000]})
        endless = ladder.create_replicas(state).start_step(10**9)
        [request] = wait_until(lambda: hrex.json("status")["requests"], "the step")
        shown = hrex("status").stdout
        assert all(word in shown for word in ("REQUEST", "step", str(ladder.id), "HOST MEMORY"))
        hrex("stop", flag, {"--request": request["request"], "--ladder": ladder.id, "--user": request["owner"]}[flag])
        with pytest.raises(library.HrexError):
            endless.result()
        assert client.status()["requests"] == []
        if flag == "--request":
            client.stop(ladder=ladder.id)
        wait_until(lambda: client.status()["ladders"] == [], "the ladder to be freed")


def test_stop_needs_one_target(hrex):
    for flags in ([], ["--request", "1", "--user", "ada"]):
        assert "needs one of" in hrex("stop", *flags, status=2).stderr


def test_an_estimate_that_does_not_fit_keeps_no_one_from_their_samples(start_daemon, tmp_path):
    daemon = start_daemon()
    hrex = Hrex(daemon.address)
    spring = write_spring(tmp_path)
    spring[-1].write_text("k\n" + "".join(f"{1000 + k}\n" for k in range(40)))
    brief = ("--time", "20fs", "--exchange-every", "2fs", "--frames-every", "0ps", "--no-minimize")
    job = hrex.json("run", *spring, *brief, "--detach")["job"]
    wait_until(lambda: hrex.json("jobs")["jobs"][0]["status"] == "done", "the job")
    daemon.stop()
    (tmp_path / "hrexd.conf").write_text("[limits]\nhost_bytes = 32K\n")
    daemon.command += ["--config", tmp_path / "hrexd.conf"]
    daemon.start()
    said = hrex("results", job, "--out", tmp_path).stderr
    assert "no estimate" in said
    assert "host_bytes" in said
    with library.connect(daemon.address) as client:
        result = client.job(job).result()
    assert "no estimate" in result.warnings[-1]
    assert result.samples.reduced_energies.shape == (10, 40, 40)
    assert np.array_equal(np.load(tmp_path / "reduced_energies.npy"), result.samples.reduced_energies)
