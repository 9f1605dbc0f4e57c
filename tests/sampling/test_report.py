"""python -m hrex report, on real runs and on samples made to look wrong."""

import dataclasses
import html
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pymbar
import pytest

from harness import CASES, case_files, wait_until
from hrex import report
from hrex.report import _analysis, _page, _run

NAME = '<script>alert("a & b")</script>'
LADDER = (*case_files("hydration-vacuum"), "--ladder", CASES / "hydration-vacuum" / "states.tsv")
QUICK = ("--exchange-every", "20fs", "--seed", 1)


@pytest.fixture(scope="module")
def folder(hrex, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    hrex("run", *LADDER, *QUICK, "--time", "2ps", "--equilibrate", "0.2ps", "--name", NAME, "--out", out)
    return out


@pytest.fixture(scope="module")
def run(folder):
    return _run.load(folder, None, None)


def page_of(*arguments, out):
    assert report.main([*map(str, arguments), "--out", str(out)]) == 0
    return out.read_text(encoding="utf-8")


def test_the_page_stands_alone_and_gives_the_result(folder, run):
    assert report.main([str(folder)]) == 0
    page = (folder / "report.html").read_text(encoding="utf-8")
    kilojoules, kilocalories = (float(re.search(rf"([-\d.]+) ± [\d.]+ {unit}/mol", page)[1]) for unit in ("kJ", "kcal"))
    assert kilojoules == pytest.approx(run.result["delta_g"], abs=0.006)
    assert kilocalories == pytest.approx(run.result["delta_g"] / 4.184, abs=0.006)
    assert re.findall(r'(?:src|href)="([^:"]*)', page) == ["data"] * 5
    assert "<script" not in page
    assert html.escape(NAME) in page


def test_a_job_on_a_server_gives_the_same_words(folder, run, daemon, tmp_path):
    pages = (
        page_of(folder, out=tmp_path / "a"),
        page_of(run.result["job"], "--server", daemon.address, out=tmp_path / "b"),
    )
    assert len({re.sub(r"<img[^>]*>", "", page) for page in pages}) == 1


def test_convergence_is_mbar_on_parts_of_the_run(run):
    curves = _analysis.convergence(run)
    for found, part in (curves.forward[2], run.reduced_energies[:30]), (curves.reverse[4], run.reduced_energies[50:]):
        expected = pymbar.MBAR(part.reshape(-1, 15).T, [len(part)] * 15, solver_protocol="robust").f_k
        assert found == pytest.approx(float(expected[-1] - expected[0]), abs=1e-4)


def test_dropped_samples_are_shown_and_left_out_of_the_convergence(run):
    energies = run.reduced_energies.copy()
    energies[:20] += np.arange(15)
    cut = dataclasses.replace(run, result=run.result | {"dropped_samples": 20}, reduced_energies=energies)
    curves = _analysis.convergence(cut)
    assert curves.gap_between_halves < 3
    assert curves.periods[:4].mean() - curves.periods[4:].mean() == pytest.approx(14, abs=2)
    page = _page.write_page(cut)
    assert 'alt="Equilibration"' in page and "the first 0.0004 ns" in page


def test_each_slow_motion_is_drawn_and_the_unconverged_come_first(run):
    motion = {
        "kind": "torsion",
        "scale": 1,
        "barrier": 31.5,
        "wells": [{"from": -3.1, "bottom": -1, "to": 0}, {"from": 0, "bottom": 1, "to": -3.1}],
        "transitions": 1234,
        "populations": [[0.3, 0.7]] * 15,
        "repeat_populations": [[[0.2, 0.8]] * 15, [[0.4, 0.6]] * 15],
        "populations_over_time": [[[0.2, 0.8]] * 20, [[0.4, 0.6]] * 20],
    }
    motions = [
        motion | {"atoms": [1, 2, 3, 4], "converged": True},
        motion | {"atoms": [5, 6, 7, 8], "converged": False},
    ]
    page = _page.write_page(dataclasses.replace(run, result=run.result | {"motions": motions}))
    assert re.findall(r'alt="Torsion ([^"]*)', page) == [
        f"{atoms} {view}" for atoms in ("5-6-7-8", "1-2-3-4") for view in ("over time", "by state")
    ]


def test_round_trips():
    states = np.array([[0, 1, 2, 1, 2, 0, 2], [1, 2, 1, 0, 0, 1, 1], [2, 0, 2, 0, 2, 1, 0]]).T
    assert _analysis.round_trips(states, 3).tolist() == [1, 0, 2]


def test_each_kind_of_doubt_is_told(run):
    energies = run.reduced_energies.copy()
    energies[:50] += 0.2 * np.arange(15)
    trouble = {
        "status": "failed",
        "error": {"message": "replica 3 blew up"},
        "warnings": ["states 1 and 2 barely overlap"],
        "retries": [{"replica": 4, "step": 77}],
    }
    stuck = np.tile(np.arange(15), (100, 1))
    page = _page.write_page(
        dataclasses.replace(run, result=run.result | trouble, reduced_energies=energies, states=stuck)
    )
    for words in "Do not trust", "replica 3 blew up", "States 1 and 2", "at step 77", "No replica has", "two halves":
        assert words in page


def test_an_unknown_free_energy_is_not_shown_as_a_number(run):
    lists = "free_energies", "free_energy_errors", "reduced_free_energies", "reduced_free_energy_errors"
    unknown = {name: [*run.result[name][:-1], None] for name in lists} | {"delta_g": None, "delta_g_error": None}
    assert "ΔG is unknown" in _page.write_page(dataclasses.replace(run, result=run.result | unknown))


@pytest.mark.parametrize(
    ("options", "headline"),
    [(["--ladder", CASES / "alanine-vacuum" / "states.tsv"], "A ladder of temperatures"), ([], "Plain dynamics")],
)
def test_runs_without_a_delta_g(hrex, tmp_path, options, headline):
    hrex("run", *case_files("alanine-vacuum"), *options, "--time", "20fs", "--no-minimize", "--out", tmp_path)
    assert headline in page_of(tmp_path, out=tmp_path / "page")


def test_a_job_without_samples(hrex, daemon, tmp_path):
    job = hrex.json("run", *LADDER, "--time", "1000ns", "--detach")["job"]
    hrex("cancel", job)
    assert "No samples yet" in page_of(job, "--server", daemon.address, out=tmp_path / "page")


def test_a_private_run_in_progress(private_hrex, tmp_path):
    at_once = "--equilibrate", "0ps", "--sampling", "plain"
    command = private_hrex.command("run", *LADDER, *QUICK, "--time", "100ns", *at_once, "--out", tmp_path)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            page = tmp_path / "report.html"
            wait_until(lambda: report.main([str(tmp_path)]) == 0 and "ΔG = " in page.read_text("utf-8"), "a report")
            assert "running, at 0%" in page.read_text("utf-8")
        finally:
            process.terminate()


def test_a_folder_that_is_not_a_run_is_refused(folder, tmp_path, capsys):
    assert report.main([str(tmp_path)]) == 2
    assert "hrex results" in capsys.readouterr().err
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    result = json.loads((folder / "result.json").read_text())
    (tmp_path / "result.json").write_text(json.dumps(result | {"samples": 7}))
    assert report.main([str(tmp_path)]) == 2


def test_a_page_replaces_nothing_but_a_page(folder, tmp_path, capsys):
    (tmp_path / "notes.html").write_text("my own")
    (tmp_path / "link.html").symlink_to(tmp_path / "elsewhere")
    for path in (tmp_path / "notes.html", folder / "result.json", folder / "state-00.xml"):
        before = path.read_bytes()
        assert report.main([str(folder), "--out", str(path)]) == 2
        assert path.read_bytes() == before
    assert report.main([str(folder), "--out", str(tmp_path / "link.html")]) == 2
    assert "symbolic link" in capsys.readouterr().err and not (tmp_path / "elsewhere").exists()
    (tmp_path / "copy.html").write_text(page_of(folder, out=tmp_path / "page.html") + "\n")
    assert page_of(folder, out=tmp_path / "copy.html").endswith("</html>\n")


def test_thinning_keeps_evenly_spaced_samples(folder, run, daemon, monkeypatch):
    monkeypatch.setattr(_run, "_MOST_ENERGIES", 8000)
    monkeypatch.setattr(_run, "_ENERGIES_IN_A_BLOCK", 1600)
    for thinned in _run.load(folder, None, None), _run.load(run.result["job"], daemon.address, None):
        np.testing.assert_array_equal(thinned.reduced_energies, run.reduced_energies[::3])
        np.testing.assert_array_equal(thinned.states, run.states)


def test_a_long_run_takes_little_memory(folder, run, tmp_path):
    samples, count = 200_000, 15
    (tmp_path / "result.json").write_text(json.dumps(run.result | {"samples": samples}))
    np.lib.format.open_memmap(tmp_path / "reduced_energies.npy", "w+", float, (samples, count, count))  # sparse
    sample = "".join(f"{state}\t-1.5\n" for state in range(count))
    (tmp_path / "samples.tsv").write_text("state\tpotential_energy\n" + sample * samples)
    script = "import pathlib; from hrex.report import _run; _run.load(pathlib.Path(), None, None); "
    script += "print(open('/proc/self/status').read())"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    status = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) < 250_000  # the energies alone have 360 MB
