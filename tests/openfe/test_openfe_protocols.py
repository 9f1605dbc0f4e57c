"""The protocols and their page, against the real OpenFE. .ci/openfe runs these."""

import importlib
import itertools
import json
import logging
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("openfecli", reason="needs OpenFE from conda-forge: run .ci/openfe")

import gufe
import openmm
from openfe.protocols import openmm_afe, openmm_md, openmm_rfe
from openfe.protocols.openmm_utils.multistate_analysis import MultistateEquilFEAnalysis
from openff.units import unit
from openmmtools import multistate
from openmmtools.multistate.utils import SimulationNaNError
from rdkit import Chem
from rdkit.Chem import AllChem

import hrex.openfe
import openfe
from harness import CASES, DEVICE, ROOT
from hrex.openfe.__main__ import main as convert_files
from hrex.openmmtools import ReplicaExchangeSampler
from hrex.prepare import main as prepare

PAGE = (ROOT / "docs" / "openfe.md").read_text()
PLATFORM = DEVICE.split(":")[0]


@pytest.fixture(autouse=True)
def fewer_bootstraps(monkeypatch):
    """OpenFE's thousand take longer than the sampling."""
    estimate = MultistateEquilFEAnalysis._get_free_energy

    def quick(analyzer, u_ln, counts, bootstraps, units):
        return estimate(analyzer, u_ln, counts, min(20, bootstraps), units)

    monkeypatch.setattr(MultistateEquilFEAnalysis, "_get_free_energy", staticmethod(quick))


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


@pytest.fixture(scope="module")
def ligands(tmp_path_factory):
    path = tmp_path_factory.mktemp("ligands") / "ligands.sdf"
    a, b = molecule("methanol", "CO"), molecule("fluoromethane", "CF")
    AllChem.AlignMol(b, a, atomMap=[(index, index) for index in range(5)])
    with Chem.SDWriter(str(path)) as writer:
        writer.write(a)
        writer.write(b)
    return path


def components(ligands):
    return [openfe.SmallMoleculeComponent(each) for each in Chem.SDMolSupplier(str(ligands), removeHs=False)]


def shorten(simulation, output, each, iterations):
    simulation.time_per_iteration = each * unit.picosecond
    simulation.equilibration_length = max(1, iterations // 10) * each * unit.picosecond
    simulation.production_length = iterations * each * unit.picosecond
    simulation.real_time_analysis_interval = output.checkpoint_interval = iterations // 2 * each * unit.picosecond
    output.positions_write_frequency = iterations // 4 * each * unit.picosecond


def shorten_relative(settings, iterations=100):
    settings.protocol_repeats = 2
    settings.engine_settings.compute_platform = PLATFORM
    settings.forcefield_settings.nonbonded_method = "nocutoff"
    settings.lambda_settings.lambda_windows = settings.simulation_settings.n_replicas = 5
    settings.simulation_settings.minimization_steps = 100
    shorten(settings.simulation_settings, settings.output_settings, 0.2, iterations)
    return settings


def edge(ligands, protocol, **others):
    a, b = components(ligands)
    mapping = next(openfe.KartografAtomMapper().suggest_mappings(a, b))
    ends = (openfe.ChemicalSystem({"ligand": each, **others}) for each in (a, b))
    return openfe.Transformation(*ends, protocol, mapping)


def execute(transformation, folder):
    """As quickrun does."""
    options = {"keep_shared": True, "raise_error": False, "n_retries": 2}
    done = gufe.protocols.execute_DAG(transformation.create(), shared_basedir=folder, scratch_basedir=folder, **options)
    assert done.ok(), done.protocol_unit_failures[-1].traceback
    return transformation.protocol.gather([done])


def shell(script, folder):
    paths = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "client" / "python"),
    }
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=os.environ | paths, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def quickrun(ligands, tmp_path_factory):
    """The page's example, shortened: its folder, and what it printed."""
    folder = tmp_path_factory.mktemp("quickrun")
    example = blocks("python")[0].replace("Protocol(settings)", "Protocol(shorten_relative(settings))")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        (folder / "ligands.sdf").symlink_to(ligands)
        exec(example, {"shorten_relative": shorten_relative})
    return folder, shell(blocks("sh")[0], folder)


def test_gather_lists_each_repeat_of_quickrun(quickrun):
    folder, printed = quickrun
    assert len(re.findall(r"^vacuum\tmethanol\tfluoromethane\t-?\d", printed, re.M)) == 2
    assert len(list(folder.glob("work/shared_SamplingUnit*/repeat_?/simulation_real_time_analysis.yaml"))) == 2
    assert len(list(folder.glob("work/*/structural_analysis.npz"))) == 2


def what_was_sampled(trajectory):
    reporter = multistate.MultiStateReporter(str(trajectory), "r", checkpoint_storage="checkpoint.chk")
    ladder = reporter.read_thermodynamic_states()[0]
    return {
        "states": [(state.temperature, state.pressure, state._composable_states) for state in ladder],
        "intervals": (reporter.checkpoint_interval, reporter._storage_analysis.PositionInterval),
        "atoms": reporter.analysis_particle_indices,
        "iterations": reporter.read_last_iteration(),
        "moves": reporter.read_dict("mcmc_moves"),
        "options": reporter.read_dict("options"),
    }


def test_the_run_agrees_with_openfe_on_openmm(quickrun, ligands, tmp_path):
    settings = shorten_relative(openmm_rfe.RelativeHybridTopologyProtocol.default_settings())
    settings.protocol_repeats, settings.engine_settings.compute_platform = 1, "cpu"
    stock = execute(edge(ligands, openmm_rfe.RelativeHybridTopologyProtocol(settings)), tmp_path)
    ((expected, _),) = stock.get_individual_estimates()
    saved = json.loads((quickrun[0] / "results" / "edge.json").read_text(), cls=gufe.tokenization.JSON_HANDLER.decoder)
    ours = gufe.ProtocolResult.from_dict(saved["protocol_result"]).get_individual_estimates()
    assert len(ours) == 2
    for estimate, _ in ours:  # each of these short runs has a standard error of 0.12 kcal/mol
        assert abs(estimate - expected) < 1 * unit.kilocalorie_per_mole
    files = next(quickrun[0].glob("work/*/repeat_0/simulation.nc")), next(tmp_path.glob("*/simulation.nc"))
    assert what_was_sampled(files[0]) == what_was_sampled(files[1])


def nonbonded(system):
    return next(force for force in system.getForces() if isinstance(force, openmm.NonbondedForce))


def pin_grid(system):
    """To that of OpenMM's CUDA platform, which hrexd has too."""
    force = nonbonded(system)
    if force.getNonbondedMethod() == force.PME:
        tolerance = force.getEwaldErrorTolerance()
        alpha = np.sqrt(-np.log(2 * tolerance)) / (force.getCutoffDistance() / openmm.unit.nanometer)
        edges = np.diag([vector / openmm.unit.nanometer for vector in system.getDefaultPeriodicBoxVectors()])
        least = np.ceil(2 * alpha * edges / (3 * tolerance**0.2)).astype(int).tolist()
        force.setPMEParameters(alpha, *(next(n for n in itertools.count(size) if 210**n % n == 0) for size in least))
    return system


def background_energy(context):
    """PME's term for a net charge, as hybrid windows have. OpenMM 8.2 lacks it."""
    force = nonbonded(context.getSystem())
    if force.getNonbondedMethod() != force.PME:
        return 0 * openmm.unit.kilojoule_per_mole
    offsets = map(force.getParticleParameterOffset, range(force.getNumParticleParameterOffsets()))
    charge = sum(force.getParticleParameters(atom)[0]._value for atom in range(force.getNumParticles()))
    charge += sum(context.getParameter(name) * change for name, _, change, *_ in offsets)
    volume, alpha = context.getState().getPeriodicBoxVolume()._value, force.getPMEParametersInContext(context)[0]
    return -138.935458 * np.pi * charge**2 / (2 * volume * alpha**2) * openmm.unit.kilojoule_per_mole


def assert_energies_are_openmms(trajectory, checkpoint):
    """Of every replica in every state, at the last checkpoint."""
    reporter = multistate.MultiStateReporter(str(trajectory), "r", checkpoint_storage=checkpoint)
    last = reporter.read_last_iteration()
    assert last > 0
    ladder, frames = reporter.read_thermodynamic_states()[0], reporter.read_sampler_states(last)
    system = pin_grid(ladder[0].get_system())
    context = openmm.Context(system, openmm.VerletIntegrator(0.001), openmm.Platform.getPlatformByName("CPU"))
    expected = np.empty((len(frames), len(ladder)))
    for (column, state), (row, frame) in itertools.product(enumerate(ladder), enumerate(frames)):
        state.apply_to_context(context)
        frame.apply_to_context(context)
        expected[row, column] = state.reduced_potential(context) + background_energy(context) / state.kT
    energies = reporter.read_energies(last)[0]
    np.testing.assert_allclose(energies, expected, rtol=1e-5, atol=5e-3)  # the file has single precision
    np.testing.assert_allclose(np.diff(energies), np.diff(expected), rtol=1e-4, atol=5e-3)
    reporter.close()


def test_stored_energies_are_openmms(quickrun):
    (trajectory,) = quickrun[0].glob("work/*/repeat_1/simulation.nc")
    assert_energies_are_openmms(trajectory, "checkpoint.chk")


def test_from_openfe_example_reads_a_real_setup_folder(quickrun, tmp_path, private_hrex):
    setup = next(quickrun[0].glob("work/shared_HybridTopologySetupUnit*"))
    script = shlex.join([sys.executable, str(ROOT / "examples" / "from_openfe.py"), str(setup)])
    inputs = shlex.split(shell(script, tmp_path))[2:6]
    schedule = openmm_rfe._rfe_utils.lambdaprotocol.LambdaProtocol(windows=5)
    table = np.genfromtxt(tmp_path / "ladder.tsv", names=True)
    for name, function in schedule.functions.items():
        np.testing.assert_allclose(table[name], [function(value) for value in schedule.lambda_schedule], atol=1e-12)
    assert np.isfinite(private_hrex.json("energy", *inputs, cwd=tmp_path)["energies"]).all()


def test_prepare_takes_the_settings_from_quickruns_results(quickrun, tmp_path, capsys):
    setup = next(quickrun[0].glob("work/shared_HybridTopologySetupUnit*"))
    assert prepare([str(setup), str(quickrun[0] / "results" / "edge.json"), "--out", str(tmp_path)]) == 0
    assert "--time 0.02ns --equilibrate 0.002ns --timestep 4fs --exchange-every 0.2ps" in capsys.readouterr().out


@pytest.mark.parametrize(("leg", "functions"), [("solvent", "namd"), ("vacuum", "quarters")])
def test_prepare_keeps_the_settings_of_both_legs(ligands, tmp_path, capsys, leg, functions):
    settings = openmm_rfe.RelativeHybridTopologyProtocol.default_settings()
    settings.thermo_settings.temperature = 310 * unit.kelvin
    settings.integrator_settings.timestep = 2 * unit.femtosecond
    settings.lambda_settings.lambda_windows = settings.simulation_settings.n_replicas = 22
    settings.lambda_settings.lambda_functions = functions
    settings.forcefield_settings.nonbonded_method = "pme" if leg == "solvent" else "nocutoff"
    shrink_box(settings.solvation_settings, settings.forcefield_settings)
    solvent = {"solvent": openfe.SolventComponent(ion_concentration=0.5 * unit.molar)} if leg == "solvent" else {}
    transformation = edge(ligands, openmm_rfe.RelativeHybridTopologyProtocol(settings), **solvent)
    transformation.to_json(tmp_path / "edge.json")
    (folder := tmp_path / "setup").mkdir()
    setup = next(each for each in transformation.create().protocol_units if "Setup" in type(each).__name__)
    hybrid = setup.run(dry=True, scratch_basepath=folder, shared_basepath=folder)["hybrid_factory"].hybrid_topology
    assert prepare([str(folder), "--out", str(tmp_path)]) == 0
    assert "--timestep 2fs" in capsys.readouterr().out
    table = np.genfromtxt(tmp_path / "ladder.tsv", names=True)
    assert table["temperature"].tolist() == [310] * 22
    schedule = openmm_rfe._rfe_utils.lambdaprotocol.LambdaProtocol(functions, windows=22)
    for name, function in schedule.functions.items():
        np.testing.assert_allclose(table[name], [function(value) for value in schedule.lambda_schedule], atol=1e-11)
    made = openmm.app.PDBFile(str(tmp_path / "topology.pdb")).topology
    wanted = [(atom.residue.name, atom.element.symbol) for atom in sorted(hybrid.atoms, key=lambda atom: atom.index)]
    assert [(atom.residue.name, atom.element.symbol) for atom in made.atoms()] == wanted


def test_a_failed_repeat_is_sampled_again_alone(ligands, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "gufekey")
    running, calls = ReplicaExchangeSampler._running, iter(range(10))

    def fails_once(sampler, n_iterations):
        if next(calls) == 0:
            raise SimulationNaNError("on purpose")
        return running(sampler, n_iterations)

    monkeypatch.setattr(ReplicaExchangeSampler, "_running", fails_once)
    settings = shorten_relative(hrex.openfe.RelativeHybridTopologyProtocol.default_settings(), iterations=20)
    settings.simulation_settings.sampler_method = "independent"
    result = execute(edge(ligands, hrex.openfe.RelativeHybridTopologyProtocol(settings)), tmp_path)
    files = [repeat[0].outputs["trajectory"] for repeat in result.data.values()]
    makers = sorted(re.match(r"shared_(\w+)", file.relative_to(tmp_path).parts[0])[1] for file in files)
    assert makers == ["RelativeRepeatUnit", "SamplingUnit"]
    assert any(name.endswith("SamplingUnit") and "iteration 20/20" in text for name, _, text in caplog.record_tuples)
    for file in files:
        reporter = multistate.MultiStateReporter(str(file), "r", checkpoint_storage="checkpoint.chk")
        assert (reporter.read_replica_thermodynamic_states() == np.tile(range(5), (21, 1))).all()


def shrink_box(solvation, force_field):
    """To a cube: in a dodecahedron this small, OpenMM 8.2's energy changes as the system is moved."""
    solvation.box_shape, solvation.solvent_padding = "cube", 0.8 * unit.nanometer
    force_field.nonbonded_cutoff = 0.6 * unit.nanometer


def solvation(ligands):
    """Only the first stretch of the way: on a short run without overlap, MBAR can take minutes."""
    settings = hrex.openfe.AbsoluteSolvationProtocol.default_settings()
    settings.protocol_repeats = 1
    settings.lambda_settings = type(settings.lambda_settings)(
        lambda_elec=[0, 0.05, 0.1, 0.15], lambda_vdw=[0] * 4, lambda_restraints=[0] * 4
    )
    shrink_box(settings.solvation_settings, settings.solvent_forcefield_settings)
    for leg in ("solvent", "vacuum"):
        simulation, plain = (getattr(settings, f"{leg}_{kind}simulation_settings") for kind in ("", "equil_"))
        simulation.n_replicas, simulation.minimization_steps = 4, 10
        shorten(simulation, getattr(settings, f"{leg}_output_settings"), 0.008, 20)
        plain.minimization_steps = 200
        plain.equilibration_length = plain.production_length = 0.04 * unit.picosecond
        getattr(settings, f"{leg}_engine_settings").compute_platform = PLATFORM
    settings.solvent_equil_simulation_settings.equilibration_length_nvt = 0.04 * unit.picosecond
    water = {"solvent": openfe.SolventComponent()}
    ends = openfe.ChemicalSystem({"ligand": components(ligands)[0], **water}), openfe.ChemicalSystem(water)
    return openfe.Transformation(*ends, openmm_afe.AbsoluteSolvationProtocol(settings))


def test_absolute_solvation_through_the_commands(ligands, tmp_path):
    hrex.openfe.convert(solvation(ligands)).to_json(tmp_path / "methanol.json")
    printed = shell(blocks("sh")[1], tmp_path)
    legs = dict(re.findall(r"^(solvent|vacuum)\tmethanol\t(\S+)", printed, re.M))
    total = json.loads((tmp_path / "solvation" / "methanol.json").read_text())["estimate"]["magnitude"]
    assert total == pytest.approx(float(legs["vacuum"]) - float(legs["solvent"]), abs=0.01)
    for leg in legs:
        (trajectory,) = tmp_path.glob(f"work/shared_SamplingUnit*/repeat_0/{leg}.nc")
        assert_energies_are_openmms(trajectory, f"{leg}_checkpoint.nc")


def test_a_solvated_edge(ligands, tmp_path):
    settings = shorten_relative(hrex.openfe.RelativeHybridTopologyProtocol.default_settings())
    settings.protocol_repeats, settings.forcefield_settings.nonbonded_method = 1, "pme"
    shrink_box(settings.solvation_settings, settings.forcefield_settings)
    shorten(settings.simulation_settings, settings.output_settings, 0.02, 20)
    protocol = hrex.openfe.RelativeHybridTopologyProtocol(settings)
    assert np.isfinite(execute(edge(ligands, protocol, solvent=openfe.SolventComponent()), tmp_path).get_estimate().m)
    (trajectory,) = tmp_path.glob("shared_SamplingUnit*/repeat_0/simulation.nc")
    assert_energies_are_openmms(trajectory, "checkpoint.chk")


@pytest.mark.parametrize(
    ("group", "name", "value"),
    [
        ("engine_settings", "compute_platform", "opencl"),
        ("engine_settings", "gpu_device_index", [0, 1]),
        ("simulation_settings", "sampler_method", "sams"),
        ("alchemical_settings", "endstate_dispersion_correction", True),
    ],
)
def test_settings_are_refused_by_name(ligands, group, name, value):
    settings = hrex.openfe.RelativeHybridTopologyProtocol.default_settings()
    setattr(getattr(settings, group), name, value)
    with pytest.raises(hrex.Unsupported, match=f"{group}.{name}"):
        edge(ligands, hrex.openfe.RelativeHybridTopologyProtocol(settings)).create()


def test_planned_files_are_converted(ligands, tmp_path):
    (tmp_path / "transformations").mkdir()
    settings = shorten_relative(openmm_rfe.RelativeHybridTopologyProtocol.default_settings())
    edge(ligands, openmm_rfe.RelativeHybridTopologyProtocol(settings)).to_json(tmp_path / "transformations" / "a.json")
    shell(blocks("sh")[2], tmp_path)
    converted = openfe.Transformation.from_json(tmp_path / "on-hrexd" / "a.json")
    assert converted == edge(ligands, hrex.openfe.RelativeHybridTopologyProtocol(settings))


@pytest.mark.parametrize("fault", ["no counterpart of PlainMDProtocol", "not a valid", "exists already"])
def test_conversion_names_its_fault(ligands, tmp_path, capsys, fault):
    file = tmp_path / "a.json"
    edge(ligands, openmm_md.PlainMDProtocol(openmm_md.PlainMDProtocol.default_settings())).to_json(file)
    if fault == "not a valid":
        file.write_text('{"estimate": 1}')
    with pytest.raises(SystemExit, match="2"):
        convert_files([str(file), "--out", str(tmp_path if fault == "exists already" else tmp_path / "out")])
    assert fault in capsys.readouterr().err


def test_another_version_of_openfe_is_refused(monkeypatch):
    monkeypatch.setattr(openfe, "__version__", "1.10.0")
    with pytest.raises(ImportError, match=r"needs OpenFE 1\.9"):
        importlib.reload(hrex.openfe)


@pytest.mark.parametrize("what", ["host", "speed"])
def test_the_benchmark_runs(what, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "bench")
    monkeypatch.setattr(sys, "argv", ["", what, "--case", str(CASES / "rbfe-vacuum"), "--iterations", "2"])
    importlib.import_module("openfe_sampler").main()
    assert min(json.loads(capsys.readouterr().out.splitlines()[-1]).values()) > 0


def test_the_openmmtools_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks("python")[1], {})
    iterations = [ReplicaExchangeSampler.read_status(path).iteration for path in ("alanine.nc", "repeat2.nc")]
    assert iterations == [100, 50]
    assert (len(blocks("python")), len(blocks("sh"))) == (2, 3), "each example needs a test"
