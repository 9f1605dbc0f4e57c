"""The benchmark and the validation still run, and their statistics are right. Nothing here judges a speed."""

import json
import subprocess
import sys

import numpy as np
import pytest

from harness import BIN, ROOT

sys.path.insert(0, str(ROOT / "bench"))
import estimators


def run_script(script, *words, tmp_path):
    kept = tmp_path / "kept.json"
    options = ["--hrex", BIN / "hrex", "--device", "cpu", "--cases", tmp_path, "--json", kept]
    done = subprocess.run([sys.executable, ROOT / "bench" / script, *words, *options], capture_output=True, text=True)
    assert kept.exists(), done.stderr
    return done.stdout, json.loads(kept.read_text())


def test_a_row_is_measured_or_skipped_and_plotted(tmp_path):
    table, kept = run_script("run.py", "vacuum-1", "dhfr", "--scale", "0.05", tmp_path=tmp_path)
    assert f"| {kept['vacuum-1']['against'] / kept['vacuum-1']['hrexd']:.2f}× |" in table
    assert "skipped: no case dhfr" in table
    subprocess.run([sys.executable, ROOT / "bench" / "plot.py", tmp_path / "kept.json", tmp_path], check=True)
    assert "OpenMM" in (tmp_path / "size.svg").read_text()


def test_a_check_is_made_or_skipped(tmp_path):
    table, kept = run_script("validate.py", "error-bars", "drift", "--scale", "0.01", tmp_path=tmp_path)
    assert 0.1 < float(kept["error-bars"]["lines"][0]["found"]) < 3
    assert "skipped: no case dhfr" in table


def test_the_boltzmann_slope_and_its_error():
    random = np.random.default_rng(1)
    misses = []
    for _ in range(60):
        cold, warm = (random.gamma(50, thermal, (12, 60)) for thermal in (2.5, 2.8))
        slope = estimators.jackknife(estimators.log_ratio_slope, cold, warm)
        misses.append((slope.value - (1 / 2.5 - 1 / 2.8)) / slope.error)
    assert np.mean(misses) == pytest.approx(0, abs=0.4)
    assert np.std(misses) == pytest.approx(1.1, abs=0.3)


def test_umbrellas_are_reweighted_to_the_exact_distribution():
    """Springs of unit stiffness on a standard normal coordinate."""
    centres = np.linspace(-6, 6, 7)
    x = np.random.default_rng(1).normal(centres / 2, 0.5**0.5, (4000, len(centres))).ravel()
    weights = estimators.mbar_weights((x[:, None] - centres) ** 2 / 2)
    assert weights[x > 3].sum() == pytest.approx(0.00135, rel=0.1)
    assert weights @ x**2 == pytest.approx(1, abs=0.04)
