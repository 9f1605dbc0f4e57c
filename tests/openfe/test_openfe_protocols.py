"""The protocols and their page, through OpenFE's own commands. .ci/openfe runs these."""

import importlib
import json
import re
import runpy
import shlex
import shutil
import sys

import numpy as np
import pytest

pytest.importorskip("openfecli", reason="needs OpenFE from conda-forge: run .ci/openfe")

import openmm
import pymbar
import yaml
from click.testing import CliRunner
from openfe.protocols import openmm_afe, openmm_md, openmm_rfe, openmm_septop
from openfe.protocols.restraint_utils.settings import BoreschRestraintSettings
from openfecli.commands import gather_abfe, gather_septop
from openff.units import unit
from openmmtools import multistate
from rdkit import Chem

import hrex.openfe
import openfe
from harness import CASES, ROOT
from hrex.openfe.__main__ import main as convert_files
from hrex.openmmtools import ReplicaExchangeSampler
from hrex.prepare import main as prepare
from openfe_lab import (
    WINDOWS,
    acids,
    assert_energies_are_openmms,
    blocks,
    dipeptide,
    edge,
    fewer_bootstraps,
    ligands,
    open_files,
    read_results,
    shell,
    short_settings,
    shorten_relative,
    shrink_box,
)

ANCHORS = {"host_restraint_ids": (8, 6, 4), "guest_restraint_ids": (1, 0, 2)}  # OpenFE's search needs a real protein


@pytest.fixture(scope="module")
def quickrun(tmp_path_factory):
    """The page's example, shortened, on a private daemon: its folder, and what it printed."""
    folder = tmp_path_factory.mktemp("quickrun")
    example = blocks("python")[0].replace("Protocol(settings)", "Protocol(shorten_relative(settings))")
    with Chem.SDWriter(str(folder / "ligands.sdf")) as writer:
        for acid in acids():
            writer.write(acid)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        exec(example, {"shorten_relative": shorten_relative})
    return folder, shell(blocks("sh")[0], folder)


def test_gather_lists_each_repeat_of_quickrun(quickrun):
    folder, printed = quickrun
    assert len(re.findall(r"^vacuum\tformic\tfluoroformic\t-?\d", printed, re.M)) == 2
    assert len(list(folder.glob("work/*/structural_analysis.npz"))) == 2
    assert "Non-CUDA" not in printed


def test_the_printed_command_lists_the_jobs(quickrun):
    folder, printed = quickrun
    listed = shell(re.search(r"hrex jobs .*", printed)[0], folder)
    assert len(re.findall(r"done.*formic to fluoroformic repeat \d", listed)) == 2


def test_the_files_hold_the_jobs_with_their_hidden_states(quickrun):
    folder = quickrun[0]
    analyses = read_results(folder / "results" / "edge.json")
    assert len(analyses) == 2
    for outputs in analyses:
        repeat = (folder / outputs["trajectory"]).parent
        with hrex.connect(folder=repeat.parent) as client:
            result = client.job(json.loads((repeat / "hrexd-job.json").read_text())["job"]).result()
        assert result.details["hidden_states"]["twins"] > 0
        with open_files(outputs, folder) as files:
            assert (files.read_energies()[0][1:] == result.samples.reduced_energies).all()
            assert (files.read_replica_thermodynamic_states()[1:] == result.samples.states).all()
            assert (
                np.diagonal(files.read_mixing_statistics()[0], 1, 1, 2)[2:] == result.samples.swaps_accepted[:-1]
            ).all()
            assert_energies_are_openmms(files, range(0, 101, 25), frames_only=True)
            assert_energies_are_openmms(files, [0, 100])
            kept = np.asarray(files.read_energies()[0][1 + result.details["dropped_samples"] :])
        exact = pymbar.MBAR(kept.reshape(-1, WINDOWS).T, [len(kept)] * WINDOWS).f_k[-1]
        assert result.reduced_free_energies[-1] == pytest.approx(exact, abs=1e-5)
        estimate, error = (
            outputs[name].m_as("kilojoule_per_mole") for name in ("unit_estimate", "unit_estimate_error")
        )
        # OpenFE keeps another part of the samples, and its error alone leaves out the slow torsion between them.
        assert estimate == pytest.approx(result.delta_g, abs=4 * np.hypot(error, result.delta_g_error))
        latest = yaml.safe_load((repeat / "simulation_real_time_analysis.yaml").read_text())[-1]
        assert latest["iteration"] == 100
        assert latest["mbar_analysis"]["free_energy_in_kT"] == result.reduced_free_energies[-1]


def test_openmmtools_goes_on_from_the_files(quickrun, tmp_path):
    repeat = shutil.copytree(next(quickrun[0].glob("work/*/repeat_0")), tmp_path / "repeat")
    files = multistate.MultiStateReporter(str(repeat / "simulation.nc"), checkpoint_storage="checkpoint.chk")
    sampler = multistate.ReplicaExchangeSampler.from_storage(files)
    sampler.extend(1)
    assert sampler.iteration == 101


def test_from_openfe_example_reads_a_real_setup_folder(quickrun, tmp_path, private_hrex):
    setup = next(quickrun[0].glob("work/shared_HybridTopologySetupUnit*"))
    script = shlex.join([sys.executable, str(ROOT / "examples" / "from_openfe.py"), str(setup)])
    inputs = shlex.split(shell(f"{script} 2>notes.txt", tmp_path))[2:6]
    schedule = openmm_rfe._rfe_utils.lambdaprotocol.LambdaProtocol(windows=WINDOWS)
    table = np.genfromtxt(tmp_path / "ladder.tsv", names=True)
    for name, function in schedule.functions.items():
        np.testing.assert_allclose(table[name], [function(value) for value in schedule.lambda_schedule], atol=1e-12)
    assert np.isfinite(private_hrex.json("energy", *inputs, cwd=tmp_path)["energies"]).all()


def test_prepare_takes_the_settings_from_quickruns_results(quickrun, tmp_path, capsys):
    setup = next(quickrun[0].glob("work/shared_HybridTopologySetupUnit*"))
    assert prepare([str(setup), str(quickrun[0] / "results" / "edge.json"), "--out", str(tmp_path)]) == 0
    assert "--time 0.02ns --equilibrate 0.002ns --timestep 4fs --exchange-every 0.2ps" in capsys.readouterr().out


@pytest.mark.parametrize(("leg", "functions"), [("solvent", "namd"), ("vacuum", "quarters")])
def test_prepare_keeps_the_settings_of_both_legs(tmp_path, capsys, leg, functions):
    settings = openmm_rfe.RelativeHybridTopologyProtocol.default_settings()
    settings.thermo_settings.temperature = 310 * unit.kelvin
    settings.integrator_settings.timestep = 2 * unit.femtosecond
    settings.lambda_settings.lambda_windows = settings.simulation_settings.n_replicas = 22
    settings.lambda_settings.lambda_functions = functions
    settings.forcefield_settings.nonbonded_method = "pme" if leg == "solvent" else "nocutoff"
    shrink_box(settings.solvation_settings, settings.forcefield_settings)
    solvent = {"solvent": openfe.SolventComponent(ion_concentration=0.5 * unit.molar)} if leg == "solvent" else {}
    transformation = edge(openmm_rfe.RelativeHybridTopologyProtocol(settings), **solvent)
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


def solvation():
    protocol = openmm_afe.AbsoluteSolvationProtocol
    lambdas = {"lambda_elec": [0, 0.05, 0.1], "lambda_vdw": [0, 0, 0.02], "lambda_restraints": [0, 0, 0]}
    settings = short_settings(protocol, ("solvent", "vacuum"), **lambdas)
    water = {"solvent": openfe.SolventComponent()}
    return protocol(settings), water | {"ligand": ligands()[0]}, water


def binding():
    protocol = openmm_afe.AbsoluteBindingProtocol
    lambdas = {"lambda_elec": [0, 0.05, 0.1], "lambda_vdw": [0, 0, 0.02], "lambda_restraints": [0.8, 0.9, 1]}
    settings = short_settings(protocol, ("solvent", "complex"), **lambdas)
    settings.restraint_settings = BoreschRestraintSettings(**ANCHORS)
    apo = {"solvent": openfe.SolventComponent(), "protein": dipeptide()}
    return protocol(settings), apo | {"ligand": ligands()[0]}, apo


def separated_topologies():
    lambdas = {
        "lambda_elec_A": [0, 0.05, 0.1],
        "lambda_elec_B": [1, 1, 1],
        "lambda_vdw_A": [0, 0, 0],
        "lambda_vdw_B": [1, 0.995, 0.99],
        "lambda_restraints_A": [0, 0.01, 0.02],
        "lambda_restraints_B": [1, 0.9, 0.8],
    }
    settings = short_settings(openmm_septop.SepTopProtocol, ("solvent", "complex"), **lambdas)
    settings.complex_restraint_settings_A = settings.complex_restraint_settings_B = BoreschRestraintSettings(**ANCHORS)
    apo = {"solvent": openfe.SolventComponent(), "protein": dipeptide()}
    return openmm_septop.SepTopProtocol(settings), *(apo | {"ligand": each} for each in ligands())


@pytest.mark.parametrize(
    ("make", "gather", "legs"),
    [
        (solvation, gather_abfe, {"solvent", "vacuum"}),
        (binding, gather_abfe, {"solvent", "complex"}),
        (separated_topologies, gather_septop, {"solvent", "complex"}),
    ],
    ids=["solvation", "binding", "septop"],
)
def test_the_other_protocols_run_through_quickrun(make, gather, legs, tmp_path, start_daemon):
    protocol, *ends = make()
    stock = openfe.Transformation(*map(openfe.ChemicalSystem, ends), protocol)
    hrex.openfe.convert(stock).to_json(tmp_path / "a.json")
    daemon = start_daemon()
    variables = f"{fewer_bootstraps(tmp_path)} HREX_SERVER={daemon.address}"
    shell(f"{variables} openfe quickrun a.json -d work -o results/a.json", tmp_path)
    with hrex.connect(daemon.address) as client:
        assert {(job.status, re.search(r"(\w+) leg", job.name)[1]) for job in client.jobs()} == {
            ("done", leg) for leg in legs
        }
    listed = CliRunner().invoke(gather.PLUGIN.command, [str(tmp_path / "results"), "--report", "raw", "--tsv"]).output
    analyses = read_results(tmp_path / "results" / "a.json")
    assert {outputs["simtype"] for outputs in analyses} == legs
    for outputs in analyses:
        shown = re.search(rf"^{outputs['simtype']}\t[a-z\t]+(\S+)", listed, re.M)[1]
        assert float(shown) == pytest.approx(outputs["unit_estimate"].m, abs=0.06)
        assert "structural_analysis_error" not in outputs
        with open_files(outputs, tmp_path) as files:
            assert_energies_are_openmms(files, [0, 20])


@pytest.mark.parametrize(
    ("group", "changes"),
    [
        ("engine_settings", {"compute_platform": "opencl"}),
        ("engine_settings", {"gpu_device_index": [0, 1]}),
        ("simulation_settings", {"sampler_method": "sams"}),
        ("alchemical_settings", {"endstate_dispersion_correction": True}),
        ("output_settings", {"velocities_write_frequency": 100 * unit.picosecond}),
        ("integrator_settings", {"reassign_velocities": True, "langevin_collision_rate": 0 / unit.picosecond}),
    ],
)
def test_settings_are_refused_by_name(group, changes):
    settings = hrex.openfe.RelativeHybridTopologyProtocol.default_settings()
    for name, value in changes.items():
        setattr(getattr(settings, group), name, value)
    with pytest.raises(hrex.Unsupported, match=f"{group}.{next(iter(changes))}"):
        edge(hrex.openfe.RelativeHybridTopologyProtocol(settings)).create()


def test_a_refusal_names_the_leg():
    protocol, *ends = binding()
    settings = protocol.settings.unfrozen_copy()
    settings.complex_simulation_settings.sampler_method = "sams"
    with pytest.raises(hrex.Unsupported, match=r"complex_simulation_settings\.sampler_method"):
        hrex.openfe.convert(openfe.Transformation(*map(openfe.ChemicalSystem, ends), type(protocol)(settings)))


def test_planned_files_are_converted(tmp_path):
    (tmp_path / "transformations").mkdir()
    settings = shorten_relative(openmm_rfe.RelativeHybridTopologyProtocol.default_settings())
    edge(openmm_rfe.RelativeHybridTopologyProtocol(settings)).to_json(tmp_path / "transformations" / "a.json")
    shell(blocks("sh")[1], tmp_path)
    converted = openfe.Transformation.from_json(tmp_path / "on-hrexd" / "a.json")
    assert converted == edge(hrex.openfe.RelativeHybridTopologyProtocol(settings))


@pytest.mark.parametrize("fault", ["no counterpart of PlainMDProtocol", "not a valid", "exists already"])
def test_conversion_names_its_fault(tmp_path, capsys, fault):
    file = tmp_path / "a.json"
    edge(openmm_md.PlainMDProtocol(openmm_md.PlainMDProtocol.default_settings())).to_json(file)
    if fault == "not a valid":
        file.write_text('{"estimate": 1}')
    with pytest.raises(SystemExit, match="2"):
        convert_files([str(file), "--out", str(tmp_path if fault == "exists already" else tmp_path / "out")])
    assert fault in capsys.readouterr().err


def test_another_release_of_openfe_is_judged_by_what_it_has(monkeypatch):
    monkeypatch.setattr(openfe, "__version__", "2.0.0")
    runpy.run_module("hrex.openfe._legs")
    monkeypatch.delattr(openmm_rfe.HybridTopologyMultiStateSimulationUnit, "_run_simulation")
    with pytest.raises(ImportError, match=r"SimulationUnit\._run_simulation, which OpenFE 1\.13 has and 2\.0\.0 lacks"):
        runpy.run_module("hrex.openfe._legs")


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
    assert (len(blocks("python")), len(blocks("sh"))) == (2, 2), "each example needs a test"
