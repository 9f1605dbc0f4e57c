"""A private folder knows a run by what it is, whoever asks for it and however."""

import contextlib
import json
import sqlite3

import pytest

import hrex as library
from client_support import STIFFNESSES, write_spring
from harness import DEVICE

LADDER = {"k": STIFFNESSES}


@pytest.fixture
def spring(tmp_path):
    """Its System, State and ladder. It has two more parameters, for `set`."""
    system, state, _, ladder = write_spring(tmp_path, "0.5*k*(r-a)^2+b")
    more = '<Parameter default="0" name="a"/><Parameter default="0" name="b"/></GlobalParameters>'
    bond = """<Force forceGroup="0" type="HarmonicBondForce" usesPeriodic="0" version="2"><Bonds>
        <Bond d=".1" k="5" p1="0" p2="1"/><Bond d=".1" k="6" p1="0" p2="1"/></Bonds></Force></Forces>"""
    system.write_text(system.read_text().replace("</GlobalParameters>", more).replace("</Forces>", bond))
    return system, state, ladder


@pytest.fixture
def submit(client, spring):
    """Returns the job that the server gives for a run with `reuse`."""

    def job_for(ladder=LADDER, time="1ps", **options):
        return client.submit(*spring[:2], ladder, time=time, reuse=True, **options).id

    return job_for


def test_both_clients_find_each_others_runs_in_any_order(private_hrex, spring, tmp_path):
    system, state, ladder = spring
    out = tmp_path / "out"

    def command(*flags):
        return private_hrex.json("run", system, state, "--ladder", ladder, "--out", out, *flags)["job"]

    assert command("--set", "a=0.1", "--set", "b=2", "--time", "1ps") == 1
    assert command("--time", "1000fs", "--set", "b=2", "--timestep", "2fs", "--set", "a=0.1") == 1
    assert library.run(system, state, LADDER, time=1, set={"b": 2, "a": 0.1}, out=out, device=DEVICE).job == 1
    assert library.run(system, state, LADDER, time=2, out=out, device=DEVICE).job == 2
    assert command("--time", "2ps") == 2


def test_the_form_of_the_inputs_does_not_matter(submit, spring):
    first = submit()
    assert submit(spring[2]) == submit({"temperature": 300, **LADDER}, set={"a": 0}, friction=1) == first
    whole = submit(tables={"HarmonicBondForce": [[0.1, 5], [0.1, 7]]})
    assert submit(tables={"HarmonicBondForce": library.Override([7.0], rows=[1], column="k")}) == whole != first


def test_every_difference_makes_another_run(submit):
    differences = [
        {},
        {"time": "2ps"},
        {"seed": 0},
        {"seed": 1},
        {"equilibrate": 0},
        {"minimize": False},
        {"sampling": "plain"},
        {"repeats": 2},
        {"frame_atoms": [1]},
        {"set": {"b": 1}},
        {"temperature": 310},
        {"velocities": [[0, 0, 1], [0, 0, -1]]},
        {"tables": {"HarmonicBondForce": [[0.1, 5], [0.1, 8]]}},
        {"tables": {"HarmonicBondForce": [[0.1, 5], [0.1, 9]]}},
        {"name": "labelled"},
    ]
    jobs = [submit(**{"friction": 2} | each) for each in differences]
    assert len(set(jobs)) == len(jobs)
    assert [submit(**{"friction": 2} | each) for each in differences] == jobs


def test_a_key_takes_the_same_run_in_other_words(client, spring):
    first = client.submit(*spring, time="1ps", key="mine").id
    assert client.submit(*spring[:2], LADDER, time="1ps", timestep="2fs", key="mine").id == first
    with pytest.raises(library.Conflict, match="other fields"):
        client.submit(*spring, time="1ps", timestep="1fs", key="mine")


@pytest.mark.skipif(DEVICE != "cpu", reason="the device is part of a run's identity")
def test_an_identity_outlives_new_options(daemon, submit):
    """Users' databases hold such hashes, so this one must never be updated."""
    job = submit(seed=5)
    with contextlib.closing(sqlite3.connect(daemon.data / "hrexd.db")) as database:
        ((identity,),) = database.execute("SELECT identity FROM jobs WHERE id = ?", [job])
    assert identity == "f18b72e607564aae7ec1633fd5ed78168209f4a2b6fc7914dddd3358ed9bacb1"


def test_the_stored_spec_has_the_options_as_they_are_used(client, spring):
    spec = json.loads(client.submit(*spring, time="20.4ps", seed=3).input("options"))
    assert (spec["time"], spec["equilibrate"], spec["timestep"], spec["seed"]) == (20, 2, 0.002, 3)
    assert (spec["sampling"], spec["repeats"], spec["find_equilibration"]) == ("auto", 1, True)
    assert "local_stiffness" not in spec
    given = json.loads(client.submit(*spring, time="20ps", equilibrate="2ps").input("options"))
    assert (given["equilibrate"], given["find_equilibration"]) == (2, False)
