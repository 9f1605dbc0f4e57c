"""hrex hands some commands over to the Python package."""

import os
import subprocess
import sys

import pytest

from harness import BIN, ROOT


def hrex(folder, *words, **variables):
    environment = os.environ | {"HREX_PYTHON": sys.executable, "PYTHONPATH": str(ROOT / "client/python")} | variables
    return subprocess.run([BIN / "hrex", *words], cwd=folder, env=environment, capture_output=True, text=True)


def test_arguments_and_the_exit_status_pass_through(tmp_path):
    (tmp_path / "argparse.py").write_text("raise SystemExit('imported from the current folder')")
    done = hrex(tmp_path, "campaign", "no such.tsv", "--out", "out", "--time", "1ps")
    assert done.returncode == 2
    assert "hrex campaign: " in done.stderr and "no such.tsv" in done.stderr
    assert hrex(tmp_path, "help", "campaign").stdout.startswith("usage: hrex campaign")


@pytest.mark.parametrize(
    ("missing", "advice"), [("hrex", "needs the Python package hrex"), ("matplotlib", "as hrex[report]")]
)
def test_a_missing_package_is_named(missing, advice, tmp_path):
    (tmp_path / f"{missing}.py").write_text(f"raise ModuleNotFoundError('No module', name={missing!r})")
    done = hrex(tmp_path, "report", "out", PYTHONPATH=f"{tmp_path}:{ROOT / 'client/python'}")
    assert done.returncode == 1
    assert advice in done.stderr and "Traceback" not in done.stderr


def test_a_missing_python_is_named(tmp_path):
    done = hrex(tmp_path, "verify", HREX_PYTHON="", PATH=str(tmp_path))
    assert done.returncode == 1
    assert "verify needs the Python package hrex, but python3 does not start" in done.stderr
