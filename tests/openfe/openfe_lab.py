"""Tiny transformations for each of OpenFE's protocols, and ways to run them and to check their files."""

import contextlib
import io
import itertools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import gufe
import numpy as np
import openmm
from openff.units import unit
from openmmtools import multistate, testsystems
from rdkit import Chem
from rdkit.Chem import AllChem

import openfe
from harness import BIN, DEVICE, ROOT

PLATFORM = DEVICE.split(":")[0]
PAGE = (ROOT / "docs" / "openfe.md").read_text()
WINDOWS = 3
CUTOFF = 0.6 * unit.nanometer


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)


def molecule(name, smiles):
    """With charges, so that no test needs AmberTools."""
    made = Chem.AddHs(Chem.MolFromSmiles(smiles))
    AllChem.EmbedMolecule(made, randomSeed=1)
    AllChem.ComputeGasteigerCharges(made)
    made.SetProp("atom.dprop.PartialCharge", " ".join(atom.GetProp("_GasteigerCharge") for atom in made.GetAtoms()))
    made.SetProp("_Name", name)
    return made


def acids():
    """Their hydroxyl groups turn slowly."""
    a, b = molecule("formic", "OC=O"), molecule("fluoroformic", "OC(=O)F")
    for each in (a, b):
        hydrogen = next(atom.GetIdx() for atom in each.GetAtomWithIdx(0).GetNeighbors() if atom.GetSymbol() == "H")
        AllChem.SetDihedralDeg(each.GetConformer(), 2, 1, 0, hydrogen, 0)
    AllChem.AlignMol(b, a, atomMap=[(index, index) for index in range(3)])
    return a, b


def ligands():
    return [openfe.SmallMoleculeComponent(each) for each in acids()]


def dipeptide():
    """As a protein, just far enough from the ligands."""
    alanine = testsystems.AlanineDipeptideVacuum()
    positions = np.array(alanine.positions.value_in_unit(openmm.unit.angstrom))
    moved = (positions - positions.mean(axis=0) + [0, 0, 5.5]) * openmm.unit.angstrom
    openmm.app.PDBFile.writeFile(alanine.topology, moved, text := io.StringIO())
    return openfe.ProteinComponent.from_pdb_file(io.StringIO(text.getvalue()), name="dipeptide")


def shorten(simulation, output, each, iterations):
    simulation.n_replicas = WINDOWS
    simulation.time_per_iteration = each * unit.picosecond
    simulation.equilibration_length = max(1, iterations // 10) * each * unit.picosecond
    simulation.production_length = iterations * each * unit.picosecond
    simulation.real_time_analysis_interval = output.checkpoint_interval = iterations // 2 * each * unit.picosecond
    simulation.real_time_analysis_minimum_time = simulation.real_time_analysis_interval
    output.positions_write_frequency = iterations // 4 * each * unit.picosecond


def shorten_relative(settings, iterations=100):
    settings.protocol_repeats = 2
    settings.engine_settings.compute_platform = PLATFORM
    settings.forcefield_settings.nonbonded_method = "nocutoff"
    settings.lambda_settings.lambda_windows = WINDOWS
    shorten(settings.simulation_settings, settings.output_settings, 0.2, iterations)
    return settings


def shrink_box(solvation, force_field):
    solvation.box_shape = solvation.solvent_padding = None
    solvation.box_size = np.full(3, 1.6) * unit.nanometer
    force_field.nonbonded_cutoff = CUTOFF


def edge(protocol, **others):
    a, b = ligands()
    mapping = next(openfe.KartografAtomMapper().suggest_mappings(a, b))
    return openfe.Transformation(
        *(openfe.ChemicalSystem({"ligand": each, **others}) for each in (a, b)), protocol, mapping
    )


def short_settings(protocol, legs, **lambdas):
    """Only the first stretch of the way: on a short run without overlap, MBAR can take minutes."""
    settings = protocol.default_settings()
    settings.protocol_repeats = 1

    def group(leg, name):
        return getattr(settings, f"{leg}_{name}_settings", None) or getattr(settings, f"{name}_settings")

    for name in type(settings).model_fields:
        if name.endswith("lambda_settings"):
            setattr(settings, name, type(getattr(settings, name))(**lambdas))
    for leg in legs:
        group(leg, "engine").compute_platform = PLATFORM
        shorten(group(leg, "simulation"), group(leg, "output"), 0.008, 20)
        plain = group(leg, "equil_simulation")
        plain.minimization_steps = 50
        plain.equilibration_length = plain.production_length = 0.02 * unit.picosecond
        group(leg, "forcefield").nonbonded_cutoff = CUTOFF
        if leg != "vacuum":
            plain.equilibration_length_nvt = 0.02 * unit.picosecond
            shrink_box(group(leg, "solvation"), group(leg, "forcefield"))
        group(leg, "equil_output").trajectory_write_interval = 0.02 * unit.picosecond
    return settings


def execute(dag, folder):
    """As quickrun does, but in this process."""
    folders = {f"{name}_basedir": folder for name in ("shared", "scratch", "cache")}
    done = gufe.protocols.execute_DAG(dag, keep_shared=True, raise_error=False, n_retries=2, **folders)
    assert done.ok(), done.protocol_unit_failures[-1].traceback
    return done


def fewer_bootstraps(folder):
    """Words to put before a command. OpenFE's thousand bootstraps take longer than the set-up and the sampling."""
    (folder / "sitecustomize.py").write_text(
        "import pymbar\n"
        "create = pymbar.MBAR.__init__\n"
        "def quick(*arguments, n_bootstraps=0, **options):\n"
        "    create(*arguments, n_bootstraps=min(n_bootstraps, 20), **options)\n"
        "pymbar.MBAR.__init__ = quick\n"
    )
    return f"PYTHONPATH=$PYTHONPATH:{folder}"


def environment():
    return os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{BIN}:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "client" / "python"),
    }


def shell(script, folder):
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=environment(), **output)
    assert done.returncode == 0, done.stdout[-5000:]
    return done.stdout


def read_results(path):
    """The outputs of each of quickrun's analysis units."""
    saved = json.loads(path.read_text(), cls=gufe.tokenization.JSON_HANDLER.decoder)
    return [each["outputs"] for each in saved["unit_results"].values() if "unit_estimate" in each["outputs"]]


def open_files(outputs, folder=Path()):
    trajectory, checkpoint = folder / outputs["trajectory"], outputs["checkpoint"].name
    return contextlib.closing(multistate.MultiStateReporter(str(trajectory), "r", checkpoint_storage=checkpoint))


def pin_grid(system):
    """To that of OpenMM's CUDA platform, which hrexd has too."""
    force = next(force for force in system.getForces() if isinstance(force, openmm.NonbondedForce))
    if force.getNonbondedMethod() == force.PME:
        tolerance = force.getEwaldErrorTolerance()
        alpha = np.sqrt(-np.log(2 * tolerance)) / (force.getCutoffDistance() / openmm.unit.nanometer)
        edges = np.diag([vector / openmm.unit.nanometer for vector in system.getDefaultPeriodicBoxVectors()])
        least = np.ceil(2 * alpha * edges / (3 * tolerance**0.2)).astype(int).tolist()
        force.setPMEParameters(alpha, *(next(n for n in itertools.count(size) if 210**n % n == 0) for size in least))
    return system


def assert_energies_are_openmms(files, iterations, frames_only=False):
    """Of every replica in every state: from the checkpoints, or from the frames if those have all atoms."""
    ladder = files.read_thermodynamic_states()[0]
    system = pin_grid(ladder[0].get_system())
    context = openmm.Context(system, openmm.VerletIntegrator(0.001), openmm.Platform.getPlatformByName("Reference"))
    for iteration in iterations:
        frames = files.read_sampler_states(iteration, analysis_particles_only=frames_only)
        expected = np.empty((len(frames), len(ladder)))
        for (column, state), (row, frame) in itertools.product(enumerate(ladder), enumerate(frames)):
            state.apply_to_context(context)
            frame.apply_to_context(context)
            expected[row, column] = state.reduced_potential(context)
        energies = files.read_energies(iteration)[0]
        np.testing.assert_allclose(energies, expected, rtol=1e-5, atol=5e-3)  # the file has single precision
        np.testing.assert_allclose(np.diff(energies), np.diff(expected), rtol=1e-4, atol=5e-3)
