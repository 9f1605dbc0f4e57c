import re
import shlex

import numpy as np
import openmm
import pytest
from openmm import app, unit

import water_files
from hrex.prepare import main
from water_files import ANGSTROMS, amber, charmm, gromacs

FLEXIBLE = ["--constraints", "none", "--flexible-water"]
each_format = pytest.mark.parametrize("write", [amber, charmm, gromacs])


def load(out, name):
    return openmm.XmlSerializer.deserialize((out / name).read_text())


def force_of(system, kind):
    (found,) = (force for force in system.getForces() if isinstance(force, kind))
    return found


@each_format
def test_the_energy_is_that_of_the_force_field(write, prepare, out, tmp_path, hrex):
    prepare(*write(tmp_path), *FLEXIBLE)
    energy = hrex.json("energy", out / "system.xml", out / "state.xml")["energy"]
    assert energy == pytest.approx(water_files.vacuum_energy(), abs=2e-3)
    assert app.PDBFile(str(out / "topology.pdb")).topology.getNumAtoms() == 6


@pytest.mark.parametrize(("write", "cutoff", "switch"), [(amber, 1, None), (charmm, 1.2, 1), (gromacs, 1, None)])
def test_a_box_gives_pme_and_a_command_that_runs(write, cutoff, switch, prepare, out, tmp_path, hrex):
    said = prepare(*write(tmp_path, edge=30), "--pressure", 2, "--temperature", 310)
    system = load(out, "system.xml")
    nonbonded = force_of(system, openmm.NonbondedForce)
    assert nonbonded.getNonbondedMethod() == nonbonded.PME
    assert nonbonded.getCutoffDistance() / unit.nanometer == pytest.approx(cutoff)
    found = nonbonded.getSwitchingDistance() / unit.nanometer if nonbonded.getUseSwitchingFunction() else None
    assert found == pytest.approx(switch)
    assert system.getNumConstraints() == (4 if write is amber else 6)  # Amber makes water rigid by an H-H bond
    assert load(out, "state.xml").getPeriodicBoxVolume() / unit.nanometer**3 == pytest.approx(27)
    (state,) = hrex.json(*shlex.split(said.out)[1:], "--time", "0.02ps", "--no-minimize")["states"]
    assert (state["temperature"], state["pressure"]) == (310, 2)


def test_a_molecule_that_the_box_cuts_is_made_whole(prepare, out, tmp_path):
    prepare(*gromacs(tmp_path, edge=30, angstroms=(ANGSTROMS - 1.1) % 30))
    positions = load(out, "state.xml").getPositions(asNumpy=True) / unit.angstrom
    for water in (slice(0, 3), slice(3, 6)):
        assert np.diff(positions[water], axis=0) == pytest.approx(np.diff(ANGSTROMS[water], axis=0))


def test_options_reach_the_system(prepare, out, tmp_path):
    prepare(*amber(tmp_path), "--nonbonded", "obc2", "--hydrogen-mass", 3, *FLEXIBLE)
    system = load(out, "system.xml")
    assert force_of(system, openmm.GBSAOBCForce).getNumParticles() == 6
    assert system.getParticleMass(1) == 3 * unit.dalton
    prepare(*amber(tmp_path), "--nonbonded", "obc1", "--salt", 0.15, "--overwrite")
    system = load(out, "system.xml")
    assert "kappa=0.93" in force_of(system, openmm.CustomGBForce).getEnergyTermParameters(0)[0]
    box = ["--box", 3, 3, 3, 60, 60, 90]
    prepare(*charmm(tmp_path), *box, "--nonbonded", "reaction-field", "--cutoff", 0.9, "--switch", 0, "--overwrite")
    nonbonded = force_of(load(out, "system.xml"), openmm.NonbondedForce)
    assert (nonbonded.getNonbondedMethod(), nonbonded.getUseSwitchingFunction()) == (nonbonded.CutoffPeriodic, False)
    assert load(out, "state.xml").getPeriodicBoxVolume() / unit.nanometer**3 == pytest.approx(27 / 2**0.5)


def test_other_files_are_not_overwritten(prepare, out, tmp_path):
    prepare(*amber(tmp_path))
    before = (out / "system.xml").read_bytes()
    prepare(*amber(tmp_path))
    assert "--overwrite" in prepare(*amber(tmp_path), *FLEXIBLE, status=2).err
    assert (out / "system.xml").read_bytes() == before


def test_neither_an_input_nor_a_link_is_overwritten(prepare, out, tmp_path):
    topology, _ = amber(tmp_path)
    prepare(*amber(tmp_path))
    with (out / "topology.pdb").open("a") as pdb:
        pdb.write("REMARK my own\n")
    assert "is an input" in prepare(topology, out / "topology.pdb", "--overwrite", status=2).err
    assert (out / "topology.pdb").read_text().endswith("my own\n")
    (out / "state.xml").unlink()
    (out / "state.xml").symlink_to(tmp_path / "elsewhere")
    assert "symbolic link" in prepare(*amber(tmp_path), "--overwrite", status=2).err
    assert not (tmp_path / "elsewhere").exists()


def test_an_amber_topology_may_be_named_top(prepare, out, tmp_path, hrex):
    topology, coordinates = amber(tmp_path)
    prepare(topology.rename(tmp_path / "water.top"), coordinates, *FLEXIBLE)
    energy = hrex.json("energy", out / "system.xml", out / "state.xml")["energy"]
    assert energy == pytest.approx(water_files.vacuum_energy(), abs=2e-3)


@each_format
def test_repartitioned_masses_keep_their_elements(write, prepare, out, tmp_path, monkeypatch):
    monkeypatch.setattr(water_files, "MASSES", [11.9674, 3.024, 3.024] * 2)
    topology, *others = write(tmp_path)
    text = topology.read_text().replace(" 1.008", " 3.024").replace(" 15.9994", " 11.9674")
    topology.write_text(text.replace("ATOMIC_NUMBER", "UNUSED"))
    prepare(topology, *others)
    records = [line for line in (out / "topology.pdb").read_text().splitlines() if line.startswith("HETATM")]
    assert [line[76:78].strip() for line in records] == ["O", "H", "H"] * 2
    assert load(out, "system.xml").getParticleMass(1) / unit.dalton == pytest.approx(3.024)


@pytest.mark.parametrize(("write", "oxygen"), [(gromacs, " OW"), (charmm, "OH2")])
def test_coordinates_with_other_names_are_refused(write, oxygen, prepare, tmp_path):
    words = write(tmp_path)
    words[1].write_text(words[1].read_text().replace(oxygen, " NA", 1))
    assert "atom 1 is NA of" in prepare(*words, status=2).err
    prepare(*words, "--ignore-names")


def test_nameless_coordinates_in_another_order_are_refused(prepare, tmp_path, monkeypatch):
    monkeypatch.setattr(water_files, "ANGSTROMS", np.roll(ANGSTROMS + np.repeat([[0], [3]], 3, axis=0), 1, axis=0))
    assert "the same order" in prepare(*amber(tmp_path), status=2).err


@each_format
def test_a_damaged_file_is_read_or_refused_in_words(write, out, tmp_path, capsys):
    words, random = write(tmp_path, edge=30), np.random.default_rng(1)
    for path in words[:2]:
        whole = path.read_text()
        numbers = list(re.finditer(r"[-\d.]+", whole))
        for _ in range(30):
            start, end = numbers[random.integers(len(numbers))].span()
            damage = random.choice(["", "x", "0", "-1", "99", "nan"]).rjust(end - start)
            path.write_text(whole[:start] + damage + whole[end:])
            assert main([*map(str, words), "--out", str(out), "--overwrite"]) in (0, 2)
            assert not re.search(r"Error|index out of|NoneType|Traceback", capsys.readouterr().err)
        path.write_text(whole)


@each_format
@pytest.mark.parametrize("which", [0, 1])
def test_a_file_that_is_cut_short_is_named(write, which, prepare, out, tmp_path):
    words = write(tmp_path)
    words[which].write_text(words[which].read_text()[:90])
    assert words[which].name in prepare(*words, status=2).err
    assert not out.exists()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda folder: amber(folder)[:1], "one file of Amber coordinates"),
        (lambda folder: amber(folder)[1:], "needs a topology"),
        (lambda folder: [*amber(folder), gromacs(folder)[1]], "water.gro has no use"),
        (lambda folder: [folder / "absent.prmtop"], "absent.prmtop"),
        (lambda folder: charmm(folder)[:2], "parameter files"),
        (lambda folder: gromacs(folder)[:2], "forcefield.itp"),
        (lambda folder: [*charmm(folder), "--nonbonded", "pme"], "give --box"),
        (lambda folder: [*charmm(folder), "--nonbonded", "obc2"], "needs Amber"),
        (lambda folder: [*amber(folder), "--salt", 0.1], "is for implicit solvent"),
        (lambda folder: [*charmm(folder), "--box", 3, 3], "three lengths"),
        (lambda folder: [*gromacs(folder, edge=30), "--box", 30, 30, 30], "ten times the files' box"),
        (lambda folder: [*amber(folder, edge=30), "--box", 30, 30, 30], "ten times the files' box"),
        (lambda folder: amber(folder, edge=15), "lower --cutoff"),
        (lambda folder: [*amber(folder, edge=30), "--switch", 1.1], "below the cutoff"),
        (lambda folder: [*amber(folder), "--pressure", 1], "for periodic systems"),
        (lambda folder: [*amber(folder), "--temperature", 280], "add --pressure"),
        (lambda folder: [*amber(folder), "--flexible-water"], "--constraints none"),
    ],
)
def test_what_cannot_be_meant_is_refused(make, cause, prepare, tmp_path):
    assert cause in prepare(*make(tmp_path), status=2).err
