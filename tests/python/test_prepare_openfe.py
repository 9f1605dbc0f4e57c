import bz2
import shlex
import subprocess
import sys

import numpy as np
import openmm

from client_support import unpacked
from harness import CASES, ROOT


def make_openfe_folder(folder, case, state_name):
    """What a HybridTopologySetupUnit leaves, made from a case that came from one."""
    setup = folder / "shared_HybridTopologySetupUnit-0_attempt_0"
    setup.mkdir(parents=True)
    (setup / "hybrid_system.xml.bz2").write_bytes(bz2.compress(unpacked(case, "system.xml").encode()))
    state = openmm.XmlSerializer.deserialize(unpacked(case, state_name))
    np.save(setup / "hybrid_positions.npy", state.getPositions(asNumpy=True).value_in_unit(openmm.unit.nanometer))
    return setup


def from_openfe(*words):
    return subprocess.run(
        [sys.executable, ROOT / "examples" / "from_openfe.py", *words], capture_output=True, text=True
    )


def test_from_openfe_makes_the_state_and_openfes_ladder(hrex, tmp_path):
    case = CASES / "rbfe-solvent"
    setup = make_openfe_folder(tmp_path / "edge", case.name, "raw-state.xml")
    assert from_openfe(tmp_path / "edge", "--out", tmp_path).returncode == 0
    assert (tmp_path / "system.xml").read_text() == unpacked(case.name, "system.xml")
    assert (tmp_path / "ladder.tsv").read_text() == (CASES / "rbfe-vacuum" / "states.tsv").read_text()
    openmm.XmlSerializer.deserialize((tmp_path / "state.xml").read_text())
    system = setup / "hybrid_system.xml.bz2"
    assert hrex.json("energy", system, tmp_path / "state.xml") == hrex.json("energy", system, case / "raw-state.xml.gz")


def test_the_command_that_from_openfe_prints_runs(hrex, tmp_path):
    setup = make_openfe_folder(tmp_path / "an edge", "rbfe-vacuum", "state.xml")
    _, *words = shlex.split(from_openfe(setup, "--out", tmp_path, "--windows", "2").stdout)
    result = hrex.json(*words, "--time", "0.2ps", "--equilibrate", "0ps", "--exchange-every", "0.1ps", "--no-minimize")
    assert [state["temperature"] for state in result["states"]] == [298.15] * 2
    assert (tmp_path / "run" / "result.json").exists()


def test_from_openfe_refuses_a_wrong_folder(tmp_path):
    assert "holds no hybrid_system" in from_openfe(tmp_path).stderr
    setup = make_openfe_folder(tmp_path / "a", "rbfe-vacuum", "state.xml")
    make_openfe_folder(tmp_path / "b", "rbfe-vacuum", "state.xml")
    assert "2 set-up folders" in from_openfe(tmp_path).stderr
    np.save(setup / "hybrid_positions.npy", np.zeros((5, 3)))
    done = from_openfe(setup, "--out", tmp_path)
    assert (done.returncode, "43 atoms" in done.stderr) == (2, True)
    (setup / "hybrid_positions.npy").write_bytes(b"")
    assert "cannot read" in from_openfe(setup, "--out", tmp_path).stderr
    assert "--cutoff does not apply" in from_openfe(setup, "--cutoff", "1").stderr
