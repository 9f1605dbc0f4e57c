import bz2
import gzip
import re

import numpy as np
import pytest

from client_support import expected, ladder_arguments, state_xml, unpacked, write_spring
from harness import CASES, case_files

CASE = "rbfe-vacuum"


@pytest.fixture
def close(precision):
    return lambda values: pytest.approx(values, abs=0.002 if precision == "double" else 0.02)


def test_energy_and_forces_match_openmm(private_hrex, tmp_path, close, device):
    true = expected(CASE)
    settings = [word for name, value in true["parameters"].items() for word in ("--set", f"{name}={value}")]
    found = private_hrex.json("energy", *case_files(CASE), *settings, "--forces", tmp_path / "forces")
    assert found["energy"] == close(true["energy"])
    assert [name for name, _ in found["by_force"]] == [name for name, _ in true["by_force"]]
    assert [energy for _, energy in found["by_force"]] == close([energy for _, energy in true["by_force"]])
    assert "energies" not in found
    assert found["device"].startswith(device)
    forces, true_forces = np.loadtxt(tmp_path / "forces"), np.loadtxt(CASES / CASE / "forces.txt.gz")
    assert np.linalg.norm(forces - true_forces) < 1e-4 * np.linalg.norm(true_forces)


def test_a_ladder_gives_an_energy_for_each_row(hrex, close):
    found = hrex.json("energy", *ladder_arguments(CASE))
    assert found["energies"] == close(expected(CASE)["energies"])
    assert found["energy"] == close(found["energies"][0])


def test_text_output_names_the_device_and_the_total(hrex, device, close):
    done = hrex("energy", *ladder_arguments(CASE))
    assert f"Device: {device}" in done.stderr
    assert float(re.search(r"^Total +(\S+) kJ/mol$", done.stdout, re.M)[1]) == close(expected(CASE)["energies"][0])


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress])
def test_compression_is_known_by_content(hrex, tmp_path, pack):
    (tmp_path / "system").write_bytes(pack(unpacked(CASE, "system.xml").encode()))
    system, state = case_files(CASE)
    assert hrex.json("energy", tmp_path / "system", state) == hrex.json("energy", system, state)


def test_input_and_forces_can_be_pipes(hrex, tmp_path):
    system, state, *_ = write_spring(tmp_path)
    done = hrex("energy", system, "/dev/stdin", "--forces", "/dev/stdout", input=state.read_text())
    assert [float(word) for word in done.stdout.split()[:6]] == pytest.approx([100, 0, 0, -100, 0, 0])


def test_a_file_larger_than_a_chunk_is_uploaded(hrex, tmp_path):
    system, state, *_ = write_spring(tmp_path)
    system.write_text(system.read_text().replace("<Forces>", " " * 9_000_000 + "<Forces>"))
    assert hrex.json("energy", system, state)["energy"] == pytest.approx(5)


def test_the_ladder_overrides_set_which_overrides_the_state(hrex, tmp_path):
    system, state, *ladder = write_spring(tmp_path)
    state.write_text(state.read_text().replace("<Positions>", '<Parameters k="200"/><Positions>'))
    assert hrex.json("energy", system, state)["energy"] == pytest.approx(1)
    assert hrex.json("energy", system, state, "--set", "k=1", "--set=k=400")["energy"] == pytest.approx(2)
    assert hrex.json("energy", system, state, "--set", "k=400", *ladder)["energies"] == pytest.approx([5, 10, 20])


def test_an_overflow_is_null(hrex, tmp_path):
    arguments = write_spring(tmp_path, energy="k/r^12")
    arguments[1].write_text(state_xml([(0, 0, 0), (0, 0, 0)]))
    found = hrex.json("energy", *arguments)
    assert (found["energy"], found["by_force"], found["energies"]) == (None, [["CustomBondForce", None]], [None] * 3)


def test_nothing_stays_resident_even_after_a_failure(start_daemon, private_hrex, tmp_path):
    server = ("--server", start_daemon().address)
    arguments = write_spring(tmp_path)
    private_hrex("energy", *arguments, *server)
    private_hrex("energy", *arguments, *server, "--forces", tmp_path / "no" / "forces", status=2)
    assert [device["replicas"] for device in private_hrex.json("status", *server)["devices"]] == [0]


def test_bench_has_a_profile_only_on_a_gpu(hrex, device):
    profile = hrex.json("bench", *case_files("lj-switch"), "--replicas", "1", "--time", "4fs", "--no-minimize")[
        "profile"
    ]
    if device == "cpu":
        assert profile is None
    else:
        assert 0 < profile["pairs_inside"] < profile["pairs_evaluated"]


def test_bench_has_a_row_for_each_number_of_replicas(hrex, tmp_path):
    rows = hrex.json("bench", *write_spring(tmp_path), "--replicas", "5", "--time", "1ps", "--timestep", "4fs")["rows"]
    assert [row["replicas"] for row in rows] == [1, 2, 4, 5]
    for row in rows:
        assert row["ns_per_day"] * row["microseconds_per_replica_step"] == pytest.approx(4e-6 * 86400e6)
