import bz2
import io
import json
import shlex
import subprocess
import sys

import numpy as np
import openmm
import pytest
from openmm import app

from client_support import unpacked
from harness import CASES, ROOT


def write_transformation(path, setup, kelvin=298.15, windows=11, femtoseconds=4, schedule="default", shift=0):
    """The parts of OpenFE's file that matter. With a `shift`, it is that of other ligands."""

    def quantity(magnitude, unit):
        return {"magnitude": magnitude, "unit": unit}

    conformer = io.BytesIO()
    np.save(conformer, 10 * np.load(setup / "hybrid_positions.npy")[:20] + shift)
    ligand = {"conformer": [conformer.getvalue().decode("latin-1"), {}]}
    settings = {
        "alchemical_settings": {},
        "thermo_settings": {"temperature": quantity(kelvin, "kelvin")},
        "lambda_settings": {"lambda_windows": windows, "lambda_functions": schedule},
        "output_settings": {"output_structure": "hybrid_system.pdb"},
        "integrator_settings": {
            "timestep": quantity(femtoseconds, "femtosecond"),
            "langevin_collision_rate": quantity(2, "1 / picosecond"),
            "constraint_tolerance": 1e-6,
        },
        "simulation_settings": {
            "production_length": quantity(20, "nanosecond"),
            "equilibration_length": quantity(500, "picosecond"),
            "time_per_iteration": quantity(1, "picosecond"),
        },
    }
    mapping = {"componentA": ligand, "componentB": ligand, "componentA_to_componentB": {"0": 0}}
    has_solvent = b"Barostat" in bz2.decompress((setup / "hybrid_system.xml.bz2").read_bytes())
    solvent = {"positive_ion": "Na+"} if has_solvent else {}
    path.write_text(json.dumps([["mapping", mapping], ["protocol", {"settings": settings}], ["solvent", solvent]]))
    return path


def make_openfe_folder(folder, case, state_name):
    """What a HybridTopologySetupUnit leaves, made from a case that came from one."""
    setup = folder / "shared_HybridTopologySetupUnit-0_attempt_0"
    setup.mkdir(parents=True)
    (setup / "hybrid_system.xml.bz2").write_bytes(bz2.compress(unpacked(case, "system.xml").encode()))
    state = openmm.XmlSerializer.deserialize(unpacked(case, state_name))
    np.save(setup / "hybrid_positions.npy", state.getPositions(asNumpy=True).value_in_unit(openmm.unit.nanometer))
    write_transformation(folder / "edge.json", setup)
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


def test_the_settings_are_the_transformations(prepare, out, tmp_path):
    setup = make_openfe_folder(tmp_path / "work", "rbfe-vacuum", "state.xml")
    write_transformation(tmp_path / "work/edge.json", setup, kelvin=310, windows=22, femtoseconds=2, schedule="namd")
    write_transformation(tmp_path / "work/another-edge.json", setup, shift=1)
    options = "--time 20ns --equilibrate 0.5ns --timestep 2fs --exchange-every 1ps --friction 2"
    assert options in prepare(setup).out
    ladder = np.genfromtxt(out / "ladder.tsv", names=True)
    assert ladder["temperature"].tolist() == [310] * 22
    assert ladder["lambda_sterics_insert"][[7, 14]] == pytest.approx([0.5, 1])


def test_settings_are_never_guessed(prepare, out, tmp_path):
    setup = make_openfe_folder(tmp_path / "work", "rbfe-vacuum", "state.xml")
    warmer = write_transformation(tmp_path / "work/warmer.json", setup, kelvin=310)
    assert "name one" in prepare(setup, status=2).err
    prepare(setup, warmer)
    assert (out / "ladder.tsv").read_text().count("\n310\t") == 11
    write_transformation(warmer, setup, shift=1)
    assert "ligands are others" in prepare(setup, warmer, status=2).err
    (tmp_path / "work/edge.json").unlink()
    assert "or give --windows and --temperature" in prepare(setup, status=2).err
    assert "--timestep 2fs" in prepare(setup, "--windows", 3, "--temperature", 280, "--overwrite").out
    assert (out / "ladder.tsv").read_text().count("\n280\t") == 3


def test_the_topology_has_every_atom_in_the_order_of_the_frames(prepare, out, tmp_path):
    setup = make_openfe_folder(tmp_path / "work", "rbfe-solvent", "raw-state.xml")
    whole = app.PDBFile(io.StringIO(unpacked("rbfe-solvent", "topology.pdb")))
    positions, text = np.load(setup / "hybrid_positions.npy"), io.StringIO()
    app.PDBFile.writeFile(whole.topology, 10 * positions, text)
    solutes = [line for line in text.getvalue().splitlines(keepends=True) if line[:6] == "HETATM" and "HOH" not in line]
    (setup / "hybrid_system.pdb").write_text("".join(solutes[:32] + solutes[-11:] + solutes[32:-11]))
    prepare(setup)
    made = app.PDBFile(str(out / "topology.pdb"))
    found, wanted = ([(x.residue.name, x.name, x.element) for x in each.topology.atoms()] for each in (made, whole))
    assert found == wanted
    assert made.getPositions(asNumpy=True) / openmm.unit.nanometer == pytest.approx(positions, abs=1e-4)
    assert made.topology.getUnitCellDimensions() == whole.topology.getUnitCellDimensions()
