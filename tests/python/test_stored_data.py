"""What the first release stored opens whole, and its unfinished runs go on as they began.

That release wrote unfinished_in_first_release.tar.xz, which must never be made again. It holds:

    moves/, plain/   folders of `hrex run`, stopped by Ctrl-C; the first has local MD and water exchange
    python/          a folder of hrex.run with water exchange, likewise
    server/          a daemon's data, with the run of moves/ three times: done, paused, and under way when it stopped
    campaign/        a campaign of network/, with one run finished and one under way
    unbroken/        what that release gave for each run when nothing stopped it
"""

import contextlib
import json
import os
import pwd
import shutil
import sqlite3
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest

import harness
import hrex
from campaign_support import local_client
from client_support import files_of
from hrex import campaign

RUN = (
    "run system.xml state.xml --ladder ladder.tsv --set scale=2 --set length=0.12 --time 4ps --exchange-every 0.1ps "
    "--seed 1 --device cpu"
)
MOVES = (
    "--local-atoms 0 --local-steps 30 --local-move-steps 10 --local-min-radius 0.6 --local-max-radius 0.9 "
    "--water-atoms 0 --water-radius 0.5 --water-every 20 --water-proposals 30 --water-chain-proposals 10"
)

pytestmark = pytest.mark.skipif(harness.DEVICE != "cpu", reason="these runs began on the CPU")


def query(database, sql, *values):
    with contextlib.closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(sql, values).fetchall()


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("unfinished_in_first_release.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    for database in tmp_path.rglob("hrexd.db"):
        query(database, "UPDATE jobs SET owner = ?", pwd.getpwuid(os.getuid()).pw_name)
    monkeypatch.chdir(tmp_path)


def submission_time(folder, job):
    return query(Path(folder) / "hrexd.db", "SELECT submitted FROM jobs WHERE id = ?", job)[0][0]


def assert_went_on(folder, name, *, job, submitted, stored_samples):
    """It is the stored job, its stored samples are intact, and the later ones follow the unbroken run."""
    found, unbroken = (json.loads(Path(each, "result.json").read_text()) for each in (folder, f"unbroken/{name}"))
    assert (found["status"], found["job"], found["submitted"]) == ("done", job, pytest.approx(submitted, abs=1e-3))
    energies, expected = (np.load(Path(each, "reduced_energies.npy")) for each in (folder, f"unbroken/{name}"))
    assert energies.shape == expected.shape
    np.testing.assert_array_equal(energies[:stored_samples], expected[:stored_samples])
    # Another host's maths library may round differently, and such a difference grows as a run goes on.
    np.testing.assert_allclose(energies[: stored_samples + 4], expected[: stored_samples + 4], atol=1e-6)
    for attempts in "local_moves", "water_proposed", "water_chains":
        assert found["moves"][attempts] == unbroken["moves"][attempts]
    return found, unbroken


@pytest.mark.parametrize(("name", "stored_samples"), [("plain", 5), ("moves", 12)])
def test_a_folder_of_the_command_line_goes_on(name, stored_samples):
    submitted = submission_time(f"{name}/hrexd", 1)
    words = f"{RUN} {MOVES if name == 'moves' else ''} --out {name}".split()
    subprocess.run([harness.BIN / "hrex", *words], check=True, timeout=600)
    assert_went_on(name, name, job=1, submitted=submitted, stored_samples=stored_samples)


@pytest.mark.parametrize("more", ["", "--sampling plain --repeats 1"])
def test_a_folder_goes_on_with_its_options_reordered_or_spelt_out(more):
    submitted = submission_time("plain/hrexd", 1)
    reordered = RUN.replace("--set scale=2 --set length=0.12", "--set length=0.12 --set scale=2")
    subprocess.run([harness.BIN / "hrex", *f"{reordered} {more} --out plain".split()], check=True, timeout=600)
    found, _ = assert_went_on("plain", "plain", job=1, submitted=submitted, stored_samples=5)
    assert (found["sampling"], found["find_equilibration"]) == ("plain", False)


def test_python_goes_on_with_a_folder_of_the_command_line():
    submitted = submission_time("plain/hrexd", 1)
    settings = {"time": "4ps", "exchange_every": "0.1ps", "seed": 1, "device": "cpu"}
    hrex.run("system.xml", "state.xml", "ladder.tsv", set={"length": 0.12, "scale": 2}, **settings, out="plain")
    assert_went_on("plain", "plain", job=1, submitted=submitted, stored_samples=5)


def test_a_folder_of_python_goes_on():
    submitted = submission_time("python/hrexd", 1)
    water = {"water_atoms": [0], "water_radius": 0.5, "water_every": 20, "water_proposals": 30}
    settings = {"time": "4ps", "exchange_every": "0.1ps", "seed": 1, "device": "cpu"}
    hrex.run("system.xml", "state.xml", "ladder.tsv", **settings, **water, out="python")
    assert_went_on("python", "python", job=1, submitted=submitted, stored_samples=10)


def test_a_daemons_runs_with_moves_go_on():
    submitted = {job: submission_time("server", job) for job in (1, 2, 3)}
    with contextlib.closing(harness.Daemon()) as daemon:
        shutil.move("server", daemon.data)
        command = harness.Hrex(daemon.start().address)
        command("results", 1, "--out", "done")
        found, unbroken = assert_went_on("done", "moves", job=1, submitted=submitted[1], stored_samples=40)
        assert (found["digest"], found["moves"]) == (unbroken["digest"], unbroken["moves"])
        assert found["delta_g"] == pytest.approx(unbroken["delta_g"], abs=1e-9)
        command("wait", 3, "--out", "restarted")
        assert_went_on("restarted", "moves", job=3, submitted=submitted[3], stored_samples=8)
        assert command.json("results", 2)["status"] == "paused"
        command("resume", 2, "--out", "resumed")
        assert_went_on("resumed", "moves", job=2, submitted=submitted[2], stored_samples=7)


def test_a_campaign_goes_on():
    runs = Path("campaign/runs/a,b")
    finished, submitted = files_of(runs / "complex-1"), submission_time("campaign/daemons/1/hrexd", 2)
    settings = {"time": "20ps", "exchange_every": "0.5ps", "seed": 1, "device": "cpu"}
    with contextlib.closing(harness.Daemon()) as daemon, pytest.raises(hrex.BadInput, match="have checkpoints in"):
        campaign.run("network/network.tsv", out="campaign", server=daemon.address, repeats=1, **settings)
    with local_client(1, processes=False) as client:
        (edge,) = campaign.run("network/network.tsv", client, out="campaign", repeats=1, **settings)
    assert edge.failures == []
    assert files_of(runs / "complex-1") == finished
    found, _ = assert_went_on(runs / "solvent-1", "solvent-1", job=2, submitted=submitted, stored_samples=14)
    assert edge.ddg.value == pytest.approx(json.loads(finished["result.json"])["delta_g"] - found["delta_g"])
