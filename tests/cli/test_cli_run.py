import json
import os
import pty
import re
import resource
import signal
import subprocess

import mdtraj
import numpy as np
import openmm
import pytest
from mdtraj.formats import DCDTrajectoryFile

from client_support import GAS_CONSTANT, ladder_arguments, spring_free_energies, unpacked, write_spring
from harness import CASES, case_files


def read_state(path):
    state = openmm.XmlSerializer.deserialize(path.read_text())
    return state, state.getPositions(asNumpy=True).value_in_unit(openmm.unit.nanometer)


def read_dcd(path):
    with DCDTrajectoryFile(str(path)) as file:
        return file.read()[0] / 10


def test_free_energies_match_the_exact_ones(private_hrex, tmp_path):
    found = private_hrex.json("run", *write_spring(tmp_path), "--time", "100ps", "--exchange-every", "0.1ps",
                              "--timestep", "10fs", "--friction", "10", "--seed", "1")  # fmt: skip
    errors = np.array(found["free_energy_errors"])
    assert 0 < errors[-1] < 0.25
    assert np.all(np.abs(found["free_energies"] - spring_free_energies()) <= 4 * errors)
    assert (found["delta_g"], found["delta_g_error"]) == (found["free_energies"][-1], errors[-1])
    assert len(found["acceptance"]) == 2
    assert min(found["acceptance"]) > 0.3
    assert found["ns_per_day"] > 0


def test_until_error_stops_early(hrex, tmp_path):
    found = hrex.json("run", *write_spring(tmp_path), "--time", "1us", "--equilibrate", "1ps", "--timestep", "10fs",
                      "--until-error", "0.4", "--min-time", "30ps", "--seed", "1")  # fmt: skip
    assert found["delta_g_error"] <= 0.4
    assert 30 <= found["samples"] < 10**5


def test_defaults_and_the_recorded_seed(hrex, tmp_path):
    arguments = (*write_spring(tmp_path), "--time", "10ps")
    first = hrex.json("run", *arguments)
    settings = ("timestep", "friction", "constraint_tolerance", "exchange_every", "equilibrate", "samples", "minimize")
    assert [first[name] for name in settings] == pytest.approx([0.002, 1, 1e-5, 1, 1, 10, True])
    assert hrex.json("run", *arguments, "--seed", first["seed"])["digest"] == first["digest"]
    assert hrex.json("run", *arguments)["digest"] != first["digest"]


@pytest.mark.parametrize(
    "time", [["2ps"], ["2 ps"], ["2", "ps"], ["0.002ns"], ["2000FS"], ["2e-6us"], ["2e-6µs"]], ids=" ".join
)
def test_spellings_of_a_time(hrex, tmp_path, time):
    assert hrex.json("run", *write_spring(tmp_path), "--time", *time)["time"] == pytest.approx(2)


def test_free_energies_are_null_where_temperatures_differ(hrex, tmp_path):
    arguments = write_spring(tmp_path)
    arguments[-1].write_text("temperature\n300\n330\n")
    found = hrex.json("run", *arguments, "--time", "5ps")
    assert [found[key] for key in ("free_energies", "free_energy_errors", "delta_g", "delta_g_error")] == [None] * 4
    assert "G/kT" in hrex("results", found["job"]).stdout


def test_a_terminal_gets_a_bar_and_a_summary(hrex, tmp_path):
    ours, theirs = pty.openpty()
    command = hrex.command("run", *write_spring(tmp_path), "--time", "20ps")
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, text=True, env=os.environ | {"TERM": "xterm"})
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 0
    assert "\r[" in shown
    assert "ΔG = " in done.stdout
    assert "kcal/mol" in done.stdout


@pytest.fixture(scope="module")
def ladder_run(hrex, tmp_path_factory):
    out = tmp_path_factory.mktemp("run") / "new" / "folder"
    result = hrex.json("run", *ladder_arguments("hydration-vacuum"), "--time", "0.6ps", "--exchange-every", "0.1ps",
                       "--frames-every", "0.2ps", "--seed", "2", "--out", out)  # fmt: skip
    return result, out


def test_out_holds_the_result_and_the_samples(ladder_run):
    result, out = ladder_run
    count = result["replicas"]
    assert json.loads((out / "result.json").read_text()) == result
    assert sorted(path.name for path in out.iterdir()) == sorted(result["files"])
    reduced = np.load(out / "reduced_energies.npy")
    assert reduced.shape == (6, count, count)
    paths = np.loadtxt(out / "replica_states.tsv", skiprows=1)
    assert paths[:, 0] == pytest.approx(result["equilibrate"] + 0.1 * np.arange(1, 7))
    states = paths[:, 1:].astype(int)
    assert np.all(np.sort(states) == np.arange(count))
    samples = np.genfromtxt(out / "samples.tsv", names=True)
    assert np.all(samples["state"] == states.ravel())
    own = np.take_along_axis(reduced, states[..., None], 2).ravel()
    kt = GAS_CONSTANT * result["states"][0]["temperature"]
    assert samples["potential_energy"] == pytest.approx(own * kt, abs=1e-3)


def test_each_state_has_a_dcd_and_a_state_that_others_read(ladder_run, hrex):
    result, out = ladder_run
    reduced = np.load(out / "reduced_energies.npy")
    states = np.loadtxt(out / "replica_states.tsv", skiprows=1)[:, 1:]
    for index in (0, result["replicas"] - 1):
        trajectory = mdtraj.load(out / f"state-{index:02}.dcd", top=CASES / "hydration-vacuum" / "topology.pdb.gz")
        assert (trajectory.n_frames, trajectory.unitcell_vectors) == (3, None)
        state, positions = read_state(out / f"state-{index:02}.xml")
        assert dict(state.getParameters()) == result["states"][index]["parameters"]
        assert state.getVelocities(asNumpy=True).shape == positions.shape
        # The last frame is that of the last sample, before its exchange.
        replica = list(states[-1]).index(index)
        system, _ = case_files("hydration-vacuum")
        lasts = [out / f"state-{k:02}.xml" for k in range(result["replicas"])]
        [same] = [path for path in lasts if np.allclose(read_state(path)[1], trajectory.xyz[-1], atol=1e-5)]
        energies = hrex.json("energy", system, same, *ladder_arguments("hydration-vacuum")[2:])["energies"]
        kt = GAS_CONSTANT * result["states"][0]["temperature"]
        assert energies == pytest.approx(reduced[-1, replica] * kt, abs=0.02)


def test_frames_can_follow_replicas(ladder_run, hrex, tmp_path):
    result, out = ladder_run
    hrex("results", result["job"], "--out", tmp_path, "--frames-by", "replica")
    states = np.loadtxt(out / "replica_states.tsv", skiprows=1)[1::2, 1:].astype(int)
    assert len(set(states[:, 3])) > 1
    by_state = [read_dcd(out / f"state-{state:02}.dcd")[frame] for frame, state in enumerate(states[:, 3])]
    assert np.array_equal(read_dcd(tmp_path / "replica-03.dcd"), by_state)


def test_frames_have_boxes_whole_molecules_and_chosen_atoms(hrex, tmp_path):
    case = "triclinic-charged"
    (tmp_path / "atoms.txt").write_text("30-299\r\n")
    shifted = re.sub(r'(?<=<Position x=")[^"]*', lambda x: str(float(x[0]) + 1), unpacked(case, "state.xml"))
    (tmp_path / "state.xml").write_text(shifted)
    result = hrex.json("run", case_files(case)[0], tmp_path / "state.xml", "--time", "2fs", "--no-minimize",
                       "--frames-atoms", f"@{tmp_path}/atoms.txt", "--out", tmp_path / "wrapped")  # fmt: skip
    hrex("results", result["job"], "--no-wrap", "--out", tmp_path / "bare")
    topology = mdtraj.load_topology(CASES / case / "topology.pdb.gz").subset(range(30, 300))
    wrapped, bare = (mdtraj.load(tmp_path / name / "replica-00.dcd", top=topology) for name in ("wrapped", "bare"))
    state, positions = read_state(tmp_path / "bare" / "replica-00.xml")
    box = state.getPeriodicBoxVectors(asNumpy=True).value_in_unit(openmm.unit.nanometer)
    assert wrapped.unitcell_vectors[0] == pytest.approx(box, abs=1e-5)
    assert bare.xyz[0] == pytest.approx(positions[30:300], abs=1e-5)
    cells = (wrapped.xyz[0] - bare.xyz[0]) @ np.linalg.inv(box)
    assert cells == pytest.approx(cells.round(), abs=1e-4)
    assert cells.round().any()
    for water in (residue for residue in topology.residues if residue.is_water):
        atoms = [atom.index for atom in water.atoms]
        assert np.ptp(cells.round()[atoms], axis=0).max() == 0
        centre = wrapped.xyz[0, atoms].mean(axis=0)
        assert np.all((centre >= -1e-5) & (centre <= box.diagonal() + 1e-5))


@pytest.mark.usefixtures("recwarn")  # MDAnalysis warns of its own plans
def test_mdanalysis_reads_the_boxes_and_times(hrex, tmp_path):
    import MDAnalysis

    case = "lj-switch"
    timing = ("--time", "12fs", "--equilibrate", "4fs", "--exchange-every", "2fs", "--frames-every", "4fs")
    hrex("run", *case_files(case), *timing, "--no-minimize", "--out", tmp_path)
    topology, path = CASES / case / "topology.pdb.gz", tmp_path / "replica-00.dcd"
    frames, same = MDAnalysis.Universe(topology, path).trajectory, mdtraj.load(path, top=topology)
    assert [frame.time for frame in frames] == pytest.approx([0.008, 0.012, 0.016], rel=1e-5)
    assert frames[2].positions / 10 == pytest.approx(same.xyz[2], abs=1e-6)
    assert frames[2].triclinic_dimensions / 10 == pytest.approx(same.unitcell_vectors[2], abs=1e-5)


def test_a_full_disk_leaves_the_old_files_whole(ladder_run, hrex, tmp_path):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    words = ("results", ladder_run[0]["job"], "--out", tmp_path)
    hrex(*words)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "cannot write" in hrex(*words, status=1, preexec_fn=fill_disk).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_another_run_replaces_only_the_files_of_the_last(hrex, tmp_path):
    system, state, *ladder = write_spring(tmp_path)
    hrex("run", system, state, *ladder, "--time", "2ps", "--out", tmp_path)
    found = hrex.json(
        "run", system, state, "--replicas", "2", "--time", "2ps", "--frames-every", "0ps", "--out", tmp_path
    )
    assert found["acceptance"] == []
    assert {path.name for path in tmp_path.iterdir()} == {
        *("system.xml", "state.xml", "ladder.tsv", "replica-00.xml", "replica-01.xml"),
        *("result.json", "reduced_energies.npy", "replica_states.tsv", "samples.tsv"),
    }
