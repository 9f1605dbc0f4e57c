"""What the daemon makes of a run's samples, against pymbar on the files."""

import numpy as np
import pymbar
import pytest

from harness import case_files
from hrex import report

GAS_CONSTANT = 0.00831446261815324


def delta_g(energies, temperature):
    """`energies` is [sample, replica, state]."""
    states = energies.shape[2]
    rows = energies.reshape(-1, states)
    found = pymbar.MBAR(rows.T, [len(rows) // states] * states, solver_protocol="robust").f_k
    return float(found[-1] - found[0]) * GAS_CONSTANT * temperature


@pytest.fixture
def run(hrex, tmp_path):
    def run_ladder(table, *words):
        (tmp_path / "states.tsv").write_text(table)
        fixed = "--ladder", tmp_path / "states.tsv", "--seed", 1, "--exchange-every", "20fs", "--out", tmp_path / "out"
        result = hrex.json("run", *case_files("hydration-vacuum"), *fixed, *words)
        return result, np.load(tmp_path / "out" / "reduced_energies.npy")

    return run_ladder


def test_ends_at_one_temperature_give_a_delta_g_whatever_lies_between(run, tmp_path):
    table = "lambda_electrostatics\ttemperature\n1\t300\n0.5\t340\n0\t300\n"
    result, energies = run(table, "--time", "10ps", "--equilibrate", "1ps", "--until-error", 5)
    assert result["free_energies"] is None
    assert result["delta_g"] == pytest.approx(delta_g(energies, 300), abs=1e-4)
    assert result["delta_g_error"] == pytest.approx(result["reduced_free_energy_errors"][-1] * GAS_CONSTANT * 300)
    assert result["samples"] < 500
    assert report.main([str(tmp_path / "out")]) == 0
    assert f"ΔG = {result['delta_g']:.2f}" in (tmp_path / "out" / "report.html").read_text("utf-8")


# Under a weak thermostat, a molecule that starts at its minimum takes some ps to warm up.
WARMING = "temperature\n300\n330\n", "--time", "8ps", "--friction", 1


def test_a_run_drops_its_own_transient_and_its_files_keep_it(run):
    result, energies = run(*WARMING)
    dropped = result["dropped_samples"]
    assert 0 < dropped <= 200 and len(energies) == 400
    assert result["reduced_free_energies"][-1] == pytest.approx(delta_g(energies[dropped:], 1 / GAS_CONSTANT), abs=1e-5)


def test_the_terminal_tells_of_dropped_samples_and_of_each_repeat(hrex, tmp_path):
    ladder = tmp_path / "states.tsv"
    ladder.write_text("temperature\n300\n330\n")
    words = "run", *case_files("hydration-vacuum"), "--ladder", ladder, "--seed", 1, "--exchange-every", "20fs"
    assert "The estimate leaves out the first" in hrex(*words, *WARMING[1:]).stdout
    ladder.write_text("lambda_electrostatics\n1\n0\n")
    assert "Each repeat alone: " in hrex(*words, "--time", "0.2ps", "--repeats", 2).stdout


def test_a_given_equilibration_is_all_that_is_dropped(run):
    result, energies = run(*WARMING, "--equilibrate", "0.8ps")
    assert result["dropped_samples"] == 0
    assert result["reduced_free_energies"][-1] == pytest.approx(delta_g(energies, 1 / GAS_CONSTANT), abs=1e-5)


@pytest.mark.parametrize(("left_out", "dropped"), [("3ps", 150), ("1ns", 200)])
def test_the_samples_to_leave_out_are_at_most_half(run, left_out, dropped):
    result, energies = run(*WARMING, "--keep-all-samples", "--leave-out", left_out)
    assert result["dropped_samples"] == dropped
    assert result["reduced_free_energies"][-1] == pytest.approx(delta_g(energies[dropped:], 1 / GAS_CONSTANT), abs=1e-5)


def test_repeats_are_pooled_and_each_is_given(run):
    result, energies = run("lambda_electrostatics\n1\n0.5\n0\n", "--time", "2ps", "--repeats", 3)
    kept, temperature = energies[result["dropped_samples"] :], result["states"][0]["temperature"]
    each = [delta_g(repeat, temperature) for repeat in np.split(kept, 3, axis=1)]
    assert result["repeat_delta_g"] == pytest.approx(each, abs=1e-4)
    assert result["delta_g"] == pytest.approx(delta_g(kept, temperature), abs=1e-4)
    assert result["delta_g_error"] >= 1.3 * np.std(each, ddof=1) / np.sqrt(3)
