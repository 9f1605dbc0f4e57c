"""hrex run --until-error."""

import pytest

from harness import CASES, case_files


@pytest.fixture(scope="module")
def run(hrex, tmp_path_factory):
    ladder = tmp_path_factory.mktemp("ladder") / "states.tsv"
    ladder.write_text("lambda_electrostatics\n1\n0.5\n0\n")
    fixed = *case_files("hydration-vacuum"), "--ladder", ladder, "--seed", 1, "--exchange-every", "20fs"
    return lambda *words: hrex.json("run", *fixed, "--equilibrate", "1ps", *words)


def test_it_stops_early_where_a_run_of_that_length_would(run):
    options = "--time", "1ns", "--min-time", "0.2ps", "--until-error", 0.15, "--sampling", "plain"
    stopped = run(*options)
    assert stopped["status"] == "done"
    assert stopped["delta_g_error"] <= 0.15
    assert stopped["effective_samples"] >= 50
    assert 50 <= stopped["samples"] < 20_000
    assert run(*options)["digest"] == stopped["digest"]
    plain = run("--time", f"{20 * stopped['samples']}fs", "--sampling", "plain")
    assert (plain["digest"], plain["delta_g"]) == (stopped["digest"], stopped["delta_g"])


def test_it_runs_for_the_minimum_time(run):
    assert run("--time", "1ns", "--min-time", "20ps", "--until-error", 100)["samples"] == 1000


def test_it_ends_on_time_and_says_so_if_the_error_is_not_reached(run):
    result = run("--time", "2ps", "--until-error", 1e-4)
    assert result["samples"] == 100
    assert any("0.0001" in warning for warning in result["warnings"])


@pytest.mark.parametrize("ladder", [[], ["--ladder", CASES / "alanine-vacuum" / "states.tsv"]])
def test_it_needs_a_delta_g(hrex, ladder):
    done = hrex("run", *case_files("alanine-vacuum"), *ladder, "--time", "1ps", "--until-error", 1, status=2)
    assert "--until-error" in done.stderr
