"""Each kind of bad input names the file or flag and the cause, exits with 2, and leaves the daemon serving."""

import bz2
import gzip
import re

import pytest

from client_support import ladder_arguments, unpacked, write_spring
from harness import case_files


@pytest.fixture(params=["energy", "run"])
def refuse(request, hrex):
    def check(*arguments, naming):
        timing = ("--time", "1ps") if request.param == "run" else ()
        done = hrex(request.param, *arguments, *timing, status=2)
        assert done.stdout == ""
        for words in naming:
            assert str(words) in done.stderr
        assert hrex.json("status")["jobs"] == []

    return check


def edited(folder, case, name, edit):
    (folder / name).write_text(edit(unpacked(case, name)))
    return folder / name


def test_truncated_xml(refuse, tmp_path):
    system, state = case_files("alanine-vacuum")
    cut_system = edited(tmp_path, "alanine-vacuum", "system.xml", lambda xml: xml[:3000])
    cut_state = edited(tmp_path, "alanine-vacuum", "state.xml", lambda xml: xml[:1000])
    refuse(cut_system, state, naming=[f"{cut_system}: ", "line"])
    refuse(system, cut_state, naming=[f"{cut_state}: ", "line"])


def test_wrong_atom_count(refuse):
    state = case_files("rbfe-vacuum")[1]
    refuse(case_files("alanine-vacuum")[0], state, naming=[f"{state}: ", "22", "43"])


def test_nan(refuse, tmp_path):
    state = edited(
        tmp_path, "alanine-vacuum", "state.xml", lambda xml: re.sub('Position x="[^"]*', 'Position x="nan', xml)
    )
    refuse(case_files("alanine-vacuum")[0], state, naming=[f"{state}: ", "nan"])


def test_unknown_parameter(refuse, tmp_path):
    refuse(*case_files("rbfe-vacuum"), "--set", "lambda_bond=1", naming=["--set: ", "lambda_bond"])
    ladder = tmp_path / "ladder.tsv"
    ladder.write_text("lambda_bond\n0\n1\n")
    refuse(*case_files("rbfe-vacuum"), "--ladder", ladder, naming=[f"{ladder}: ", "lambda_bonds"])


def test_unknown_force(refuse, tmp_path):
    system = edited(
        tmp_path, "alanine-vacuum", "system.xml", lambda xml: xml.replace("HarmonicAngleForce", "AmoebaVdwForce")
    )
    refuse(system, case_files("alanine-vacuum")[1], naming=[f"{system}: ", "AmoebaVdwForce"])


def test_box_under_twice_the_cutoff(refuse, tmp_path):
    state = edited(tmp_path, "lj-switch", "state.xml", lambda xml: re.sub('<A x="[^"]*', '<A x="1', xml))
    refuse(case_files("lj-switch")[0], state, naming=[f"{state}: ", "cutoff"])


def test_files_in_the_wrong_order(refuse):
    system, state = case_files("alanine-vacuum")
    refuse(state, system, naming=[f"{state}: ", "State"])


def test_unreadable_files(refuse, tmp_path):
    system, state = case_files("alanine-vacuum")
    xml = unpacked("alanine-vacuum", "system.xml").encode()
    for name, content, cause in [
        ("empty", b"", "empty"),
        ("cut.gz", gzip.compress(xml)[:1000], "cut short"),
        ("cut.bz2", bz2.compress(xml)[:1000], "cut short"),
    ]:
        (tmp_path / name).write_bytes(content)
        refuse(tmp_path / name, state, naming=[f"{tmp_path / name}: ", cause])
    refuse(system, tmp_path / "missing", naming=["missing: No such file"])
    refuse(system, tmp_path, naming=[f"{tmp_path}: ", "folder"])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--time 5", "--time: '5' is ambiguous"),
        ("--time 5s", "--time: 's' is not a unit"),
        ("--time 2,5ns", "comma"),
        ("--time=-1ns", "--time: '-1ns' is out of range"),
        ("--time nan", "--time: 'nan' is not a finite number"),
        ("--time 0ps", "--time: "),
        ("--timestep 0fs", "--timestep: "),
        ("--temperature 25C", "--temperature: '25C' is not a number in K"),
        ("--temperature=-3", "temperature is -3 K"),
        ("--pressure 1", "barostat"),
        ("--replicas 0", "--replicas: '0'"),
        ("--replicas 2.5", "--replicas: '2.5'"),
        ("--seed=-1", "--seed: '-1'"),
        ("--set k", "--set: 'k' is not NAME=VALUE"),
        ("--set k=1x", "--set k: '1x' is not a number"),
        ("--device gpu", "--device: 'gpu'"),
        ("--precision single", "--precision: 'single'"),
        ("--frames-atoms 5-2", "--frames-atoms: '2'"),
        ("--frames-atoms 22", "frames cannot have atom 22"),
        ("--forces f", "--forces is not an option of run"),
        ("--tim 1ps", "--tim: unknown option"),
        ("--out /dev/null/run", "/dev/null/run"),
        ("--server localhost", "'localhost' is not an address"),
        ("extra", "'extra' is one argument too many"),
    ],
)
def test_bad_flags(hrex, flags, words):
    assert words in hrex("run", *case_files("alanine-vacuum"), *flags.split(), status=2).stderr


def test_bad_commands(private_hrex):
    assert "Usage" in private_hrex(status=2).stderr
    assert "'walk' is not a command" in private_hrex("walk", status=2).stderr
    assert "needs SYSTEM STATE" in private_hrex("run", "system.xml", status=2).stderr
    assert "--server" in private_hrex("wait", 1, status=2).stderr
    assert (
        "--detach needs a server" in private_hrex("run", *ladder_arguments("rbfe-vacuum"), "--detach", status=2).stderr
    )


def test_an_error_is_one_json_object_too(hrex):
    assert hrex.json("wait", 99999, status=2)["error"]["code"] == "not_found"
    assert hrex.json("run", "--time", "5", status=2)["error"]["code"] == "bad_input"
    assert "caf?" in hrex.json("energy", "caf\udce9", "x", status=2, errors="replace")["error"]["message"]


def test_other_failures_exit_with_1(hrex, private_hrex, tmp_path):
    arguments = write_spring(tmp_path)
    for client in (hrex, private_hrex):
        assert client.json("energy", *arguments, "--device", "cuda:99", status=1)["error"]["code"] == "no_device"
    nowhere = f"ipc://{tmp_path}/s"
    assert nowhere in hrex("status", "--server", nowhere, status=1).stderr


def test_a_replica_that_blows_up_is_named(hrex, tmp_path):
    arguments = write_spring(tmp_path, energy="-k*r^4")
    error = hrex.json("run", *arguments, "--time", "10ps", "--no-minimize", status=1)["error"]
    assert error["code"] == "blown_up"
    for noun in ("replica", "step", "atom"):
        assert re.search(rf"{noun} \d+", error["message"])
