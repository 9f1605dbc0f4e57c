"""Runs docs/tutorial.md: three ligands from an SDF file to the report. The protein is cut down to the few residues that
they bind, and the runs to a few steps. .ci/openfe runs this."""

import gzip
import re
import shutil
from urllib.parse import unquote

import pytest

pytest.importorskip("openfecli", reason="needs OpenFE from conda-forge: run .ci/openfe")

import hrex
from harness import ROOT
from openfe_lab import shell
from plan_support import TYK2, edges_of, hinge, sdf, settings_of, tyk2_ligands

LIGANDS = ("ejm_31", "ejm_42", "ejm_50")
BRIEFLY = "--timestep 0.1fs --exchange-every 0.2fs --equilibrate 0ps --no-minimize"
SHORTER = {
    "--out plan": "--out plan --gap 1 --set lambda_windows=3",
    "--out tyk2": f"--out tyk2 --min-time 1.2fs --budget 0.01s --sampling plain {BRIEFLY}",
    "--time 10ps": f"--time 0.6fs {BRIEFLY}",
}


def blocks(language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S))


def test_three_ligands_from_sdf_to_report(tmp_path, daemon, monkeypatch):
    shutil.copytree(TYK2, tmp_path, dirs_exist_ok=True)
    (tmp_path / "protein.pdb.gz").write_bytes(gzip.compress(hinge().encode()))
    (tmp_path / "ligands.sdf").write_text(sdf(*tyk2_ligands(*LIGANDS)))
    monkeypatch.setenv("HREX_SERVER", daemon.address)
    monkeypatch.setenv("NUMEXPR_NUM_THREADS", "2")  # Python warns of a fork beside this pool, which users have
    (tmp_path / "look.py").write_text(blocks("python"))
    script = blocks("sh")
    for whole, short in SHORTER.items():
        assert script.count(whole) == 1
        script = script.replace(whole, short)
    said = shell(script, tmp_path)
    assert "Planned 3 edges between 3 ligands, with 1 cycle." in said and "DeprecationWarning" not in said
    assert set(LIGANDS) < set(shell("python look.py", tmp_path).split())

    for a, b in edges_of(tmp_path / "plan"):
        assert settings_of(tmp_path / f"plan/legs/{a},{b}/complex")["cell"]["kind"] == "tight"
    for name in ("tyk2", "hasty"):
        result, page = hrex.load(tmp_path / name), (tmp_path / name / "report.html").read_text()
        assert sorted(ligand.name for ligand in result.ligands) == list(LIGANDS) and len(result.cycles) == 1
        assert sum(ligand.dg.value for ligand in result.ligands) == pytest.approx(0, abs=1e-6)
        assert all(each in page for each in (*LIGANDS, "RMSE"))
        assert all((tmp_path / name / link).is_file() for link in map(unquote, re.findall(r'href="(runs/.*?)"', page)))
        assert any(result.doubts(edge) for edge in result.edges)  # runs this short must not pass for sound
