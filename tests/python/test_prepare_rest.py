"""`hrex prepare --rest`, against Systems whose parameters are scaled by hand through OpenMM's own interface."""

import copy
import csv
import json
import re
import shlex

import numpy as np
import openmm
import pytest
from openmm import app, unit

import water_files
from client_support import unpacked
from harness import CASES, ROOT
from test_prepare_openfe import make_openfe_folder

MD = unit.md_unit_system
HOT = ("--max-temperature", 900)


def case_inputs(name):
    return [CASES / name / file for file in ("system.xml.gz", "state.xml.gz", "topology.pdb.gz")]


def load_case(name):
    system, state = (openmm.XmlSerializer.deserialize(unpacked(name, file)) for file in ("system.xml", "state.xml"))
    system.setDefaultPeriodicBoxVectors(*state.getPeriodicBoxVectors())
    return system, state.getPositions(asNumpy=True).value_in_unit(unit.nanometer)


def open_context(system, positions):
    context = openmm.Context(system, openmm.VerletIntegrator(1), openmm.Platform.getPlatformByName("Reference"))
    context.setPositions(positions)
    context.computeVirtualSites()
    return context


def evaluate(context, row):
    for name in row.keys() & dict(context.getParameters()).keys():
        context.setParameter(name, row[name])
    state = context.getState(getEnergy=True, getForces=True)
    return state.getPotentialEnergy().value_in_unit_system(MD), state.getForces(asNumpy=True).value_in_unit_system(MD)


def save(folder, system, positions, **parameters):
    context = open_context(system, positions)
    for name, value in parameters.items():
        context.setParameter(name, value)
    paths = folder / "system.xml", folder / "state.xml"
    for path, thing in zip(paths, (system, context.getState(getPositions=True, getParameters=True)), strict=True):
        path.write_text(openmm.XmlSerializer.serialize(thing))
    return paths


def read_ladder(out):
    rows = csv.DictReader((out / "ladder.tsv").read_text().splitlines(), delimiter="\t")
    return [{name: float(cell) for name, cell in row.items() if name != "label"} for row in rows]


def scales(out):
    return np.array([1 + row["rest_s"] for row in read_ladder(out)])


# ---- REST2 by hand ----


def weighted(weight, force):
    first, _, rest = force.getEnergyFunction().partition(";")
    force.setEnergyFunction(f"({first})*{weight}" + (f";{rest}" if rest.strip() else ""))


def scale_nonbonded(force, factor):
    for i in range(force.getNumParticles()):
        charge, sigma, epsilon = force.getParticleParameters(i)
        force.setParticleParameters(i, charge * factor([i]) ** 0.5, sigma, epsilon * factor([i]))
    for n in range(force.getNumParticleParameterOffsets()):
        name, i, charge, sigma, epsilon = force.getParticleParameterOffset(n)
        force.setParticleParameterOffset(n, name, i, charge * factor([i]) ** 0.5, sigma, epsilon * factor([i]))
    pairs = [force.getExceptionParameters(n) for n in range(force.getNumExceptions())]
    for n, (i, j, product, sigma, epsilon) in enumerate(pairs):
        force.setExceptionParameters(n, i, j, product * factor([i, j]), sigma, epsilon * factor([i, j]))
    for n in range(force.getNumExceptionParameterOffsets()):
        name, pair, product, sigma, epsilon = force.getExceptionParameterOffset(n)
        by = factor(pairs[pair][:2])
        force.setExceptionParameterOffset(n, name, pair, product * by, sigma, epsilon * by)


def scale_torsions(force, factor):
    """The first parameters of a periodic torsion are its periodicity and phase."""
    first = 6 if isinstance(force, openmm.PeriodicTorsionForce) else 4
    for n in range(force.getNumTorsions()):
        term = force.getTorsionParameters(n)
        force.setTorsionParameters(n, *term[:first], *(value * factor(term[:4]) for value in term[first:]))


def scale_cmap(force, factor):
    for n in range(force.getNumTorsions()):
        index, *atoms = force.getTorsionParameters(n)
        size, energies = force.getMapParameters(index)
        scaled = force.addMap(size, np.array(energies.value_in_unit_system(MD)) * factor(atoms))
        force.setTorsionParameters(n, scaled, *atoms)


def scale_custom_terms(force, factor):
    kind = "Bond" if isinstance(force, openmm.CustomBondForce) else "Torsion"
    getattr(force, f"addPer{kind}Parameter")("weight")
    weighted("weight", force)
    for n in range(getattr(force, f"getNum{kind}s")()):
        *atoms, values = getattr(force, f"get{kind}Parameters")(n)
        getattr(force, f"set{kind}Parameters")(n, *atoms, [*values, factor(atoms)])


def scale_custom_pairs(force, factor):
    force.addPerParticleParameter("weight")
    weighted("sqrt(weight1*weight2)", force)
    for i in range(force.getNumParticles()):
        force.setParticleParameters(i, [*force.getParticleParameters(i), factor([i])])


def scale_solvated_charges(force, factor):
    for i in range(force.getNumParticles()):
        charge, *others = force.getParticleParameters(i)
        values = [charge * factor([i]) ** 0.5, *others]
        force.setParticleParameters(i, *([values] if isinstance(force, openmm.CustomGBForce) else values))


SCALERS = {
    openmm.NonbondedForce: scale_nonbonded,
    openmm.PeriodicTorsionForce: scale_torsions,
    openmm.RBTorsionForce: scale_torsions,
    openmm.CMAPTorsionForce: scale_cmap,
    openmm.CustomBondForce: scale_custom_terms,
    openmm.CustomTorsionForce: scale_custom_terms,
    openmm.CustomNonbondedForce: scale_custom_pairs,
    openmm.GBSAOBCForce: scale_solvated_charges,
    openmm.CustomGBForce: scale_solvated_charges,
}


def by_hand(original, hot, s, leave):
    def factor(atoms):
        return s if set(atoms) <= set(hot) else s**0.5 if set(atoms) & set(hot) else 1

    system = copy.deepcopy(original)
    for index, force in enumerate(system.getForces()):
        if type(force) in SCALERS and index not in leave:
            SCALERS[type(force)](force, factor)
    return system


@pytest.fixture
def check(out, exact_client):
    """Each state, on OpenMM and on hrexd. The first is compared with the untouched original."""

    def call(original, positions, hot, leave=(), finish=lambda system: system):
        written = open_context(openmm.XmlSerializer.deserialize((out / "system.xml").read_text()), positions)
        expected = []
        for row in read_ladder(out):
            system = by_hand(original, hot, 1 + row["rest_s"], leave) if expected else original
            energy, forces = evaluate(open_context(finish(system), positions), row)
            found = evaluate(written, row)
            assert found[0] == pytest.approx(energy, rel=1e-10, abs=1e-6)
            np.testing.assert_allclose(found[1], forces, rtol=1e-8, atol=1e-5)
            expected.append(energy)
        assert np.ptp(expected) > 1
        assert on_hrexd(exact_client, out) == pytest.approx(expected, rel=1e-7, abs=1e-4)

    return call


def on_hrexd(client, out):
    ladder = client.load_system(out / "system.xml").define_states(out / "ladder.tsv")
    return ladder.create_replicas(out / "state.xml").evaluate().energies


# ---- Energies ----


def test_alanine_in_water_has_the_energies_of_the_case_that_was_scaled_by_a_script(
    prepare, out, tmp_path, exact_client
):
    expected = json.loads((CASES / "alanine-rest2/expected.json").read_text())
    system, positions = load_case("alanine-water")
    system.getForce(3).setPMEParameters(expected["pme"]["alpha"], *expected["pme"]["grid"])
    prepare(*save(tmp_path, system, positions), "--rest", "0-21", "--max-temperature", 1000, "--windows", 2)
    first, last = on_hrexd(exact_client, out)
    original = exact_client.load_system(tmp_path / "system.xml").define_states().create_replicas(out / "state.xml")
    assert first == pytest.approx(original.evaluate().energies[0], abs=1e-5)
    assert last - first == pytest.approx(expected["energies"][-1] - expected["energies"][0], abs=1e-3)


def test_charmm_with_a_region_that_ends_within_a_cmap(prepare, check, tmp_path):
    system, positions = load_case("charmm36")
    system.getForce(4).setPMEParameters(2.2, 24, 24, 24)
    hot = [*range(24), len(positions) - 1]  # two residues and a bit, and an ion with an NBFIX
    said = prepare(*save(tmp_path, system, positions), "--rest", f"0-23,{hot[-1]}", *HOT, "--windows", 2)
    assert "Not scaled, as bonds, impropers or restraints: CustomTorsionForce." in said.err
    check(system, positions, hot, leave=[2])


def peptide(tmp_path, *files, waters=0, **options):
    (tmp_path / "peptide.pdb").write_text(unpacked("alanine-water", "topology.pdb"))
    pdb = app.PDBFile(str(tmp_path / "peptide.pdb"))
    model = app.Modeller(pdb.topology, pdb.positions)
    model.delete(list(model.topology.residues())[3 + waters :])
    force_field = app.ForceField(*files)
    model.addExtraParticles(force_field)
    system = force_field.createSystem(model.topology, **options)
    return system, np.array(model.positions.value_in_unit(unit.nanometer))


def test_cmap_virtual_sites_and_ryckaert_torsions(prepare, check, tmp_path):
    system, positions = peptide(tmp_path, "amber19/protein.ff19SB.xml", "amber19/opc.xml", waters=3)
    assert system.isVirtualSite(25)
    system.addForce(torsions := openmm.RBTorsionForce())
    for atoms in ((1, 4, 6, 8), (8, 14, 16, 18)):
        torsions.addTorsion(*atoms, 1, -2, 3, 4, -5, 6)
    prepare(*save(tmp_path, system, positions), "--rest", "0-16,22-24", *HOT)
    check(system, positions, [*range(17), *range(22, 26)])


def test_ljpme(prepare, check, tmp_path):
    system, positions = peptide(tmp_path, "amber96.xml", "tip3p.xml", waters=20, nonbondedMethod=app.LJPME)
    [pairs] = (force for force in system.getForces() if isinstance(force, openmm.NonbondedForce))
    pairs.setPMEParameters(2.6, 24, 24, 24)
    pairs.setLJPMEParameters(2.6, 16, 16, 16)
    prepare(*save(tmp_path, system, positions), "--rest", "0-16", *HOT, "--windows", 3)
    check(system, positions, range(17))


def with_transfer(plain):
    system, transfer = copy.deepcopy(plain), openmm.ATMForce(0.2, 0.4, 0.1, 0, 0, 200, 100, 0.0625, 1)
    for atom in range(system.getNumParticles()):
        transfer.addParticle(openmm.Vec3(0, 0, 2 * (atom < 22)))
    for index in reversed(range(system.getNumForces())):
        if isinstance(force := system.getForce(index), openmm.NonbondedForce | openmm.PeriodicTorsionForce):
            transfer.addForce(copy.deepcopy(force))
            system.removeForce(index)
    system.addForce(transfer)
    return system


def test_the_forces_inside_an_atm_force(prepare, check, tmp_path):
    system, positions = peptide(tmp_path, "amber96.xml", "tip3p.xml", waters=3)
    prepare(*save(tmp_path, with_transfer(system), positions), "--rest", "0-16", *HOT, "--windows", 3)
    check(system, positions, range(17), finish=with_transfer)


@pytest.mark.parametrize("method", [openmm.GBSAOBCForce.NoCutoff, openmm.GBSAOBCForce.CutoffNonPeriodic])
def test_obc_follows_the_charges(method, prepare, check, tmp_path):
    system, positions = peptide(tmp_path, "amber96.xml", "amber96_obc.xml")
    [solvent] = (force for force in system.getForces() if isinstance(force, openmm.GBSAOBCForce))
    solvent.setNonbondedMethod(method)
    solvent.setCutoffDistance(0.6)
    solvent.setSurfaceAreaEnergy(0)
    solvent.setParticleParameters(1, -0.3, 0.4, 1.0)  # it engulfs its hydrogens
    prepare(*save(tmp_path, system, positions), "--rest", "0-11", *HOT)
    check(system, positions, range(12))


def test_custom_gb_follows_the_charges(prepare, check, tmp_path):
    system, positions = peptide(tmp_path, "amber96.xml", "implicit/gbn2.xml", sasaMethod=None, implicitSolventKappa=1)
    prepare(*save(tmp_path, system, positions), "--rest", "0-11", *HOT)
    check(system, positions, range(12))


def test_with_all_atoms_hot_all_but_bonds_and_angles_is_scaled_by_s(prepare, out, tmp_path, exact_client):
    system, positions = peptide(tmp_path, "amber96.xml", "amber96_obc.xml")
    prepare(*save(tmp_path, system, positions), "--rest", "0-21", *HOT)
    for force in system.getForces():
        force.setForceGroup(isinstance(force, openmm.HarmonicBondForce | openmm.HarmonicAngleForce))
    context = open_context(system, positions)
    soft, stiff = (context.getState(getEnergy=True, groups={n}).getPotentialEnergy()._value for n in (0, 1))
    assert on_hrexd(exact_client, out) == pytest.approx(stiff + scales(out) * soft, abs=1e-4)


def test_a_hybrid_keeps_its_states_lambdas(prepare, check, out, tmp_path):
    system, positions = load_case("rbfe-vacuum")
    lambdas = dict.fromkeys(open_context(system, positions).getParameters(), 0.3)
    lambdas = {name: value for name, value in lambdas.items() if name.startswith("lambda_electro")}
    prepare(*save(tmp_path, system, positions, **lambdas), "--rest", "15-42", *HOT)
    assert all(row.items() >= lambdas.items() for row in read_ladder(out))
    check(system, positions, range(15, 43), leave=[0])


def test_openfes_ladder_is_heated_in_the_middle(prepare, check, out, tmp_path):
    make_openfe_folder(tmp_path / "edge", "rbfe-vacuum", "state.xml")
    prepare(tmp_path / "edge", "--rest", "15-42", "--max-temperature", 4 * 298.15, "--windows", 5)
    assert scales(out) == pytest.approx([1, 0.5, 0.25, 0.5, 1])
    assert [row["lambda_bonds"] for row in read_ladder(out)] == [0, 0.25, 0.5, 0.75, 1]
    check(*load_case("rbfe-vacuum"), range(15, 43), leave=[0])


# ---- The ladder ----


def test_the_printed_command_runs_and_neighbours_swap(prepare, hrex):
    said = prepare(*case_inputs("alanine-vacuum"), "--rest", "all", "--max-temperature", 1500)
    words = [*shlex.split(said.out)[1:], "--time", "20ps", "--exchange-every", "0.1ps", "--sampling", "plain"]
    acceptance = hrex.json(*words, "--seed", 1)["acceptance"]
    assert 0.25 < min(acceptance) <= max(acceptance) < 0.75


def test_an_ion_in_water_gets_more_states_than_a_neutral_atom(prepare, out, tmp_path):
    system, positions = load_case("alanine-water")
    [pairs] = (force for force in system.getForces() if isinstance(force, openmm.NonbondedForce))
    counts = []
    for charge in (0, 1):
        pairs.setParticleParameters(0, charge, 0.3, 0.5)
        prepare(*save(tmp_path, system, positions), "--rest", 0, *HOT, "--overwrite")
        counts.append(len(scales(out)))
    assert counts[0] == 2 < 5 < counts[1]
    steps = np.diff(np.sqrt(scales(out)))  # the solvent's linear response makes these equal
    assert steps == pytest.approx(steps.mean(), rel=0.02)


def test_the_temperature_is_the_states_unless_it_is_given(prepare, out, tmp_path):
    system, positions = load_case("alanine-vacuum")
    system.addForce(openmm.AndersenThermostat(280, 1))
    paths = save(tmp_path, system, positions, AndersenTemperature=310)
    for words, kelvin in ([], 310), (["--temperature", 350], 350):
        prepare(*paths, "--rest", "0-21", *HOT, *words, "--overwrite")
        assert {row["temperature"] for row in read_ladder(out)} == {kelvin}
        assert scales(out)[[0, -1]] == pytest.approx([1, kelvin / 900])


@pytest.mark.parametrize("write", [water_files.amber, water_files.charmm, water_files.gromacs])
def test_other_programs_files(write, prepare, out, tmp_path):
    said = prepare(*write(tmp_path, edge=30), "--rest", "resid 0", *HOT, "--temperature", 310, "--windows", 3)
    assert "heats 3 atoms" in said.err
    assert [row["temperature"] for row in read_ladder(out)] == [310] * 3


# ---- Selections and refusals ----


def test_ways_to_select_the_same_atoms(prepare, out, tmp_path):
    (tmp_path / "atoms.txt").write_bytes("\ufeff# alanine\r\n6-10\r\n\r\n11;12 13,14\t15\r\n".encode())
    written = set()
    for selection in ("6-15", "6 - 9, 15,10-14,7", "resname ALA", "protein and resid 1", f"@{tmp_path}/atoms.txt"):
        assert "heats 10 atoms" in prepare(*case_inputs("alanine-vacuum"), "--rest", selection, *HOT).err
        written.add((out / "system.xml").read_text())
    assert len(written) == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--rest 0-22 --max-temperature 900", "no atom 22; the System has 22"),
        ("--rest 0-99999999999 --max-temperature 900", "no atom 99999999999"),
        ("--rest 9-3 --max-temperature 900", "backwards"),
        ("--rest 1.5 --max-temperature 900", "'1.5' is not an atom's number"),
        ("--rest '' --max-temperature 900", "names no atom"),
        ("--rest 'resname LIG' --max-temperature 900", "the residues are ACE, ALA, NME"),
        ("--rest 'ligand and' --max-temperature 900", "is no list of atoms or selection"),
        ("--rest @missing --max-temperature 900", "missing"),
        ("--rest 0-5 --max-temperature 100", "is in K, and must be above the System's 300 K"),
        ("--rest 0-5 --max-temperature 900 --windows 1", "from 2 to 2048"),
        ("--rest 0-5 --max-temperature 900 --cutoff 1", "--cutoff does not apply"),
        ("--rest 0-5 --max-temperature 1e300", "at most 100 times"),
        ("--rest 0-5", "need each other"),
        ("", "only with --rest"),
    ],
)
def test_bad_options(words, cause, prepare, out):
    assert cause in prepare(*case_inputs("alanine-vacuum"), *shlex.split(words), status=2).err
    assert not out.exists()


def test_bad_files(prepare, out, tmp_path):
    system, state, pdb = case_inputs("alanine-vacuum")
    _, other_state, other_pdb = case_inputs("hydration-vacuum")
    (cut := tmp_path / "cut.xml").write_text(unpacked("alanine-vacuum", "system.xml")[:900])
    for paths, cause in [
        ([system, state], "needs its PDB file too"),
        ([system, pdb], "there is no State"),
        ([system, state, state], "a second state"),
        ([system, other_state, pdb], "the State has 13 positions"),
        ([system, state, other_pdb], "the PDB file has 13 atoms"),
        ([cut, state, pdb], f"cannot read {cut}"),
        (case_inputs("alanine-rest2"), "already has rest_"),
    ]:
        assert cause in prepare(*paths, "--rest", "protein", *HOT, status=2).err
    assert not out.exists()


def test_a_force_that_cannot_be_scaled_is_named(prepare, tmp_path):
    xml = unpacked("alanine-vacuum", "system.xml").replace("</Forces>", '<Force type="DrudeForce"/></Forces>')
    (tmp_path / "system.xml").write_text(xml)
    said = prepare(tmp_path / "system.xml", case_inputs("alanine-vacuum")[1], "--rest", "0-5", *HOT, status=2)
    assert "DrudeForce, which hrexd does not run" in said.err


def test_the_example_of_the_docs(prepare, out, monkeypatch):
    monkeypatch.chdir(ROOT)
    page = (ROOT / "docs/rest2.md").read_text()
    [command] = re.findall(r"^hrex prepare (.*) --out rest$", page, re.M)
    prepare(*shlex.split(command.replace("$case", "examples/cases/alanine-water")))
    [shown] = re.findall(r"^```tsv\n(.*?)^```", page, re.M | re.S)
    expected = np.loadtxt(shown.splitlines(), skiprows=1, usecols=range(3))
    assert [list(row.values()) for row in read_ladder(out)] == pytest.approx(expected, abs=1e-3)
