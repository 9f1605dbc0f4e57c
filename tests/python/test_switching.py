"""Nonequilibrium switching as a job: through the command line and Python, and in its report."""

import numpy as np
import pymbar
import pytest

import hrex as library
from client_support import GAS_CONSTANT, spring_free_energies, write_spring
from example_support import load_example, run_page
from harness import CASES
from hrex import report

KT = GAS_CONSTANT * 300
SPRING = {"timestep": 0.005, "friction": 20, "switch_time": 0.2, "switch_hold": 2, "exchange_every": 0.1, "seed": 1}


def flags(options):
    times = ("time", "timestep", "exchange_every", "switch_time", "switch_every")
    return [f"--{name.replace('_', '-')}={value}{'ps' * (name in times)}" for name, value in options.items()]


def test_springs_give_their_exact_free_energy_in_every_form(hrex, client, tmp_path):
    out, options = tmp_path / "out", SPRING | {"time": 100, "repeats": 2}
    printed = hrex("run", *write_spring(tmp_path), *flags(options), "--keep-all-samples", "--out", out).stdout
    assert "Switches: 1994 of 0.2 ps each way" in printed
    saved = library.load(out)
    result = client.job(saved.job).result()
    assert result.estimator == "switching"
    assert [state.parameters["k"] for state in result.states] == [1000, 4000]
    assert result.delta_g_error < 0.1
    assert result.delta_g == pytest.approx(spring_free_energies()[-1], abs=3 * result.delta_g_error)
    assert not result.warnings

    work = result.work
    np.testing.assert_allclose(work.times, result.samples.times[:-3])
    assert result.details["switches"]["mean_work"] == pytest.approx([work.forward.mean(), work.reverse.mean()])
    bennett = pymbar.bar(work.forward.ravel() / KT, work.reverse.ravel() / KT)
    assert result.delta_g == pytest.approx(KT * bennett["Delta_f"], abs=1e-6)
    assert result.delta_g_error > 0.999 * KT * bennett["dDelta_f"]
    for name in ("times", "forward", "reverse"):
        np.testing.assert_allclose(getattr(saved.work, name), getattr(work, name), rtol=1e-10)

    page = report.render(result)
    assert "Work distributions" in page
    assert "No warnings" in page
    assert "Overlap" not in page
    for words in ([str(out)], [str(saved.job), "--server", hrex.server]):
        assert report.main([*words, "--out", str(tmp_path / "page.html")]) == 0
        assert "1,994 each way" in (tmp_path / "page.html").read_text()

    hrex("run", *write_spring(tmp_path), "--time", "1ps", "--out", out)
    assert not (out / "work.tsv").exists()
    assert library.load(out).work is None


def test_a_switch_of_one_move_does_the_work_of_its_frame(client, tmp_path):
    """The move comes before the first step, so the work is the frame's energy in one end less that in the other."""
    system, state, _, ladder = write_spring(tmp_path)
    result = client.submit(system, state, ladder, time=0.04, switch_time=0.002, switch_every=0.006, repeats=2).wait()
    starts = np.isin(np.round(result.samples.times, 6), np.round(result.work.times, 6))
    energies, states = result.samples.reduced_energies[starts], result.samples.states[starts]
    for end, work in enumerate((result.work.forward, result.work.reverse)):
        own = energies[states == end].reshape(6, 2, 2)
        np.testing.assert_allclose(work, KT * (own[..., 1 - end] - own[..., end]), rtol=1e-4, atol=1e-4)


def test_it_stops_at_an_error_bar_though_no_switch_had_ended_at_the_first_look(client, tmp_path):
    system, state, _, ladder = write_spring(tmp_path)
    result = client.submit(system, state, ladder, time=1000, min_time=0.1, until_error=0.3, **SPRING).wait()
    assert result.delta_g_error <= 0.3
    assert 50 < len(result.work.times) < 2000


def test_poor_overlap_is_named(client, tmp_path):
    system, state, _, ladder = write_spring(tmp_path, energy="5000*(r-k/10000)^2")
    result = client.submit(system, state, ladder, time=2, switch_time=0.002, exchange_every=0.002).wait()
    assert any("barely overlaps" in warning and "longer switch_time" in warning for warning in result.warnings)
    assert result.delta_g_error is None or result.delta_g_error > 2 * KT
    assert "Do not trust" in report.render(result)


def test_the_path_is_part_of_what_a_run_is(private_hrex, tmp_path):
    def job_with(middle):
        files = write_spring(tmp_path)
        (tmp_path / "ladder.tsv").write_text(f"k\n1000\n{middle}\n4000\n")
        return private_hrex.json("run", *files, *flags(SPRING), "--time", "1ps", "--out", tmp_path / "out")["job"]

    assert [job_with(middle) for middle in (2000, 3000, 2000.0)] == [1, 2, 1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--switch-every 1ps", "--switch-every: it needs"),
        ("--switch-hold 5", "--switch-hold: it needs"),
        ("--switch-time 9ps", "--switch-time: no switch would end"),
        ("--switch-time 1ps --switch-every 11ps", "--switch-every: it is longer than the run's time"),
        ("--switch-time 1ps --switch-hold 501", "--switch-hold: a whole switch has only 500 steps"),
        ("--switch-time 5ps --switch-hold 1", "--switch-hold: each move of a switch has a state"),
        ("--switch-time 5ps --switch-every 1ps --repeats 1000", "--switch-every: each switch that is under way"),
        ("--switch-time 1ps --nearby-states 1", "--nearby-states: a run with"),
        ("--switch-time 1ps --local-atoms 0", "cannot take local MD"),
    ],
)
def test_bad_options_are_named(hrex, tmp_path, words, message):
    assert message in hrex("run", *write_spring(tmp_path), "--time", "10ps", *words.split(), status=2).stderr


def test_a_ladder_that_is_no_path_is_refused(hrex, tmp_path):
    files, words = write_spring(tmp_path), ("--time", "10ps", "--switch-time", "1ps")
    assert "--switch-time: it needs a ladder" in hrex("run", *files[:2], *words, status=2).stderr
    (tmp_path / "ladder.tsv").write_text("k\ttemperature\n1000\t300\n2000\t400\n4000\t300\n")
    assert "states 0 and 1 differ" in hrex("run", *files, *words, status=2).stderr


def test_the_example_and_the_page_run(client, tmp_path):
    options = {"time": 1, "switch_time": 0.2, "switch_every": 0.2, "switch_hold": 2, "seed": 1}
    assert load_example("switching").switch(client, CASES / "hydration-vacuum", **options).startswith("3 switches")
    assert run_page("switching.md", tmp_path)
