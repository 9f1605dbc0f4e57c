"""`hrex plan` against the real OpenFE, with a few residues for a protein. .ci/openfe runs these."""

import copy
import gzip
import io
import itertools
import os
import signal
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("openfecli", reason="needs OpenFE from conda-forge: run .ci/openfe")

import gufe
import networkx
import openmm
from openfe.protocols.openmm_rfe import RelativeHybridTopologyProtocol
from openff.toolkit import ForceField
from openff.units import Quantity
from openmm import app, unit
from rdkit import Chem
from rdkit.Chem import AllChem
from scipy.spatial.distance import cdist

import openfe
from hrex.campaign._folder import read_structures
from hrex.campaign._network import open_plan, read_network
from hrex.errors import BadInput, Unsupported
from hrex.plan import _folder, _given, _molecules, _network, _openfe, _planner, main
from hrex.prepare import main as prepare
from plan_support import edges_of, hinge, molecule, sdf, settings_of, tyk2_ligands

COMPLEX = ("--protein", "hinge.pdb", "--ligands", "ligands.sdf")


def read_xml(path):
    return openmm.XmlSerializer.deserialize(gzip.open(path, "rt").read())


def force_of(system, kind):
    """A copy, since a force dies with its System."""
    return next((copy.deepcopy(force) for force in system.getForces() if isinstance(force, kind)), None)


def frame_of(leg):
    state = read_xml(leg / "state.xml.gz")
    return state.getPositions(asNumpy=True) / unit.nanometer, state.getPeriodicBoxVectors(asNumpy=True) / unit.nanometer


def topology_of(leg):
    return app.PDBFile(gzip.open(leg / "topology.pdb.gz", "rt"))


def ladder_of(path):
    names, *rows = (line.split("\t") for line in path.read_text().splitlines())
    return [dict(zip(names, map(float, row), strict=True)) for row in rows]


def net_charge(system, progress):
    nonbonded = force_of(system, openmm.NonbondedForce)
    fixed = sum(nonbonded.getParticleParameters(atom)[0]._value for atom in range(nonbonded.getNumParticles()))
    offsets = map(nonbonded.getParticleParameterOffset, range(nonbonded.getNumParticleParameterOffsets()))
    return fixed + progress * sum(offset[2] for offset in offsets)


def component(made):
    return gufe.SmallMoleculeComponent(Chem.Mol(made))


def in_pocket(name, smiles):
    """With its ring where the pyridine of TYK2's ligands binds the hinge."""
    made, (host,) = molecule(name, smiles), tyk2_ligands("ejm_31")
    ring = host.GetSubstructMatch(Chem.MolFromSmarts("c1(NC(=O)c)ccncc1"))
    AllChem.AlignMol(made, host, atomMap=list(enumerate([*ring[5:], ring[0]])))
    return made


@pytest.fixture
def plan(tmp_path, monkeypatch, capfd):
    """Runs the command in a folder with hinge.pdb, and returns what it said."""
    monkeypatch.chdir(tmp_path)
    Path("hinge.pdb").write_text(hinge())

    def call(*words, status=0, out="plan"):
        found = main([*map(str, words), "--out", out])
        said = capfd.readouterr().err
        assert found == status, said
        return said

    return call


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    """The folder of an edge of TYK2, with a cofactor and a crystal water."""
    folder = tmp_path_factory.mktemp("tight")
    water = [("O", -4, 26, -38), ("H1", -3.04, 26, -38), ("H2", -4.24, 26.93, -38)]
    lines = [
        f"HETATM  900 {n:>4} HOH W   1    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00{n[0]:>12}\n" for n, x, y, z in water
    ]
    (folder / "hinge.pdb").write_text(hinge().replace("END\n", "TER\n" + "".join(lines)))
    (folder / "ligands.sdf").write_text(sdf(*tyk2_ligands("ejm_31", "ejm_42")))
    (folder / "cofactor.sdf").write_text(sdf(molecule("acetate", "CC(=O)[O-]", at=(-12, 25, -28))))
    inputs = {"protein": "hinge.pdb", "ligands": "ligands.sdf", "cofactors": "cofactor.sdf", "out": "plan"}
    words = [word for flag, name in inputs.items() for word in (f"--{flag}", str(folder / name))]
    assert main([*words, "--force-field", "openff-2.3.0", "--gap", "1.2", "--set", "temperature=310K"]) == 0
    return folder / "plan" / "legs" / "ejm_31,ejm_42"


def test_a_tight_cell_has_its_gap_and_holds_the_protein(tight):
    positions, box = frame_of(leg := tight / "complex")
    structure, system = topology_of(leg), read_xml(leg / "system.xml.gz")
    assert structure.getPositions(asNumpy=True) / unit.nanometer == pytest.approx(positions, abs=6e-5)
    atoms = list(structure.topology.atoms())
    solute = positions[[atom.index for atom in atoms if atom.residue.name not in ("HOH", "NA", "CL")]]
    images = [each @ box for each in itertools.product(range(-2, 3), repeat=3) if any(each)]
    assert 1.2 < min(cdist(solute, solute + each).min() for each in images) < 1.35
    assert {"COF", "LIG", "TYR"} < {atom.residue.name for atom in atoms}
    assert net_charge(system, 0) == pytest.approx(0, abs=1e-4)

    restraint = force_of(system, openmm.OrientationRestraintForce)
    assert list(restraint.getParticles()) == [atom.index for atom in atoms if atom.name == "CA"]
    reference = np.array(restraint.getReferencePositions() / unit.nanometer)[list(restraint.getParticles())]
    assert reference == pytest.approx(positions[list(restraint.getParticles())], abs=1e-5)
    assert force_of(system, openmm.MonteCarloBarostat).getFrequency() == 100
    assert not force_of(read_xml(tight / "solvent" / "system.xml.gz"), openmm.OrientationRestraintForce)

    def handedness(points):
        return np.linalg.det(points[1:4] - points[0])

    given = app.PDBFile(io.StringIO(hinge())).getPositions(asNumpy=True) / unit.nanometer
    assert cdist(given, given) == pytest.approx(cdist(*[positions[: len(given)]] * 2), abs=1e-5)
    assert handedness(given[::20]) == pytest.approx(handedness(positions[::20]), abs=1e-4)


def test_a_leg_has_its_settings_and_the_ligands_own_charges(tight):
    settings = settings_of(tight / "complex")
    assert settings["options"] == {"timestep": 0.004, "friction": 1, "constraint_tolerance": 1e-6, "spacing": "even"}
    assert settings["cell"]["kind"] == "tight" and settings["force_fields"][-1] == "openff-2.3.0"
    nonbonded = force_of(read_xml(tight / "complex" / "system.xml.gz"), openmm.NonbondedForce)
    own = [atom.GetDoubleProp("PartialCharge") for atom in tyk2_ligands("ejm_31")[0].GetAtoms()]
    charges = [nonbonded.getParticleParameters(atom)[0]._value for atom in settings["ligand_atoms"][: len(own)]]
    assert charges == pytest.approx(own, abs=1e-6)
    (edge,) = read_network(tight.parents[1] / "network.tsv")
    assert [(leg.name, leg.has_raw_pocket) for leg in edge.legs] == [("complex", True), ("solvent", False)]


def test_the_energies_are_those_of_openfes_own_system(tight, tmp_path, private_hrex):
    """OpenFE's unit gets the leg's protein, cofactor and solvent as they stand, and so adds none of its own."""
    positions, box = frame_of(leg := tight / "complex")
    settings, structure = settings_of(leg), topology_of(leg)
    residues = list(structure.topology.residues())
    rest = app.Modeller(structure.topology, positions * unit.nanometer)
    rest.delete([residue for residue in residues if residue.name in ("LIG", "COF")])
    app.PDBFile.writeFile(rest.topology, rest.positions, str(tmp_path / "rest.pdb"))
    solvated = gufe.SolvatedPDBComponent.from_pdb_file(tmp_path / "rest.pdb", box_vectors=Quantity(box, "nanometer"))
    cofactor = component(Chem.SDMolSupplier(str(tight.parents[2] / "cofactor.sdf"), removeHs=False)[0])
    a, b = map(component, tyk2_ligands("ejm_31", "ejm_42"))
    own = RelativeHybridTopologyProtocol.default_settings()
    own.forcefield_settings.small_molecule_forcefield, own.protocol_repeats = "openff-2.3.0", 1
    own.thermo_settings.temperature = Quantity(310, "kelvin")
    ends = [gufe.ChemicalSystem({"ligand": each, "protein": solvated, "cofactor": cofactor}) for each in (a, b)]
    mapping = gufe.LigandAtomMapping(a, b, dict(settings["atom_map_a_to_b"]))
    first = (
        RelativeHybridTopologyProtocol(own).create(stateA=ends[0], stateB=ends[1], mapping=mapping).protocol_units[0]
    )
    made = first.run(dry=True, scratch_basepath=tmp_path, shared_basepath=tmp_path)

    def by_kind(topology):
        return np.argsort([{"LIG": 1, "COF": 2}.get(atom.residue.name, 0) for atom in topology.atoms()], kind="stable")

    reordered = np.empty_like(positions)
    reordered[by_kind(made["hybrid_factory"].omm_hybrid_topology)] = positions[by_kind(structure.topology)]
    np.save(tmp_path / "hybrid_positions.npy", reordered)
    assert prepare([str(tmp_path), "--windows", "11", "--temperature", "310", "--out", str(tmp_path / "prepared")]) == 0
    ladder = ladder_of(tmp_path / "prepared" / "ladder.tsv")
    assert ladder_of(leg / "ladder.tsv") == [pytest.approx(state) for state in ladder]

    def energies(folder, suffix):
        files = (folder / f"{name}.xml{suffix}" for name in ("system", "state"))
        return private_hrex.json("energy", *files, "--ladder", folder / "ladder.tsv")["energies"]

    expected = energies(tmp_path / "prepared", "")
    assert energies(leg, ".gz") == pytest.approx(expected, abs=1e-3)
    assert np.ptp(expected) > 10


def test_a_change_of_charge_keeps_its_room_and_gets_an_ion(plan):
    ligands = in_pocket("aniline", "c1ccccc1N"), in_pocket("anilinium", "c1ccccc1[NH3+]")
    Path("ligands.sdf").write_text(sdf(*ligands, in_pocket("trianion", "c1c([O-])cc([O-])cc1[O-]")))
    said = plan(*COMPLEX, status=1)
    assert "ligand trianion: it has no edge" in said and "the net charge changes by -3" in said
    for name in ("complex", "solvent"):
        settings = settings_of(leg := Path("plan/legs/aniline,anilinium", name))
        assert (settings["charge_change"], settings["cell"]["kind"], settings["protocol"]["time"]) == (1, "roomy", 2e4)
        assert len(ladder_of(leg / "ladder.tsv")) == 22
        system = read_xml(leg / "system.xml.gz")
        assert [net_charge(system, 0), net_charge(system, 1)] == pytest.approx([0, 0], abs=1e-4)
        assert not force_of(system, openmm.OrientationRestraintForce)


def test_a_membranes_cell_is_kept(plan):
    """To OpenFE, any solvated protein can be one in a membrane."""
    structure = app.PDBFile("hinge.pdb")
    solvated = app.Modeller(structure.topology, structure.positions)
    solvated.addSolvent(app.ForceField("amber14-all.xml", "amber14/tip3p.xml"), boxSize=(2.6, 2.7, 2.8))
    ligands = in_pocket("benzene", "c1ccccc1"), in_pocket("toluene", "c1ccccc1C")
    near = cdist(np.array(solvated.positions / unit.angstrom), ligands[1].GetConformer().GetPositions()).min(axis=1) < 2
    solvated.delete({atom.residue for atom in solvated.topology.atoms() if near[atom.index] and atom.index > 120})
    app.PDBFile.writeFile(solvated.topology, solvated.positions, "membrane.pdb")
    Path("ligands.sdf").write_text(sdf(*ligands))
    plan("--protein-membrane", "membrane.pdb", "--ligands", "ligands.sdf")
    system = read_xml((leg := Path("plan/legs/benzene,toluene/complex")) / "system.xml.gz")
    assert frame_of(leg)[1] == pytest.approx(np.diag([2.6, 2.7, 2.8])) and settings_of(leg)["cell"]["kind"] == "given"
    assert force_of(system, openmm.MonteCarloMembraneBarostat) and not force_of(
        system, openmm.OrientationRestraintForce
    )


def test_bad_ligands_are_named(tmp_path):
    good = molecule("good", "c1ccccc1O")
    flat, uncharged = molecule("flat", "CCO"), molecule("wrong charges", "CCN")
    AllChem.Compute2DCoords(flat)
    uncharged.SetProp("atom.dprop.PartialCharge", " ".join(["0.1"] * uncharged.GetNumAtoms()))
    stray = molecule("stray", "CS", at=(20, 0, 0))
    stray.GetConformer().SetAtomPosition(5, (0, 0, 0))
    records = {
        "needs coordinates in 3D": sdf(flat).replace("flat", "marked").replace("  2D", "  3D"),
        "atoms 2 and 6 are bonded": sdf(stray),
        "record holds 2 molecules": sdf(molecule("open", "CBr")).replace("$$$$\n", "") + sdf(good),
        "no control characters": sdf(molecule("two\u2028lines", "CI")),
        "2 molecules": sdf(molecule("salt", "C[NH3+].[Cl-]")),
        "lacks 6 of its hydrogens": sdf(Chem.RemoveHs(molecule("bare", "CCO"))),
        "flat drawing": sdf(flat),
        "Sum of partial charges": sdf(uncharged),
        "valence": sdf(molecule("texas", "CC")).replace("  1  2  1  0", "  1  2  2  0"),
        "cut short": sdf(molecule("cut", "CCC"))[:200] + "\n$$$$\n",
        "two different molecules": sdf(molecule("twin", "CO"), molecule("twin", "CN")),
        "at most 100 bytes": sdf(molecule("x" * 101, "CF")),
    }
    (path := tmp_path / "some.sdf").write_text(sdf(good) + "".join(records.values()) + sdf(good, molecule("", "CCl")))
    ligands = _molecules.read_ligands([path])
    assert list(ligands.usable) == ["good", "some-16"]
    for expected, cause in zip(records, ligands.refused.values(), strict=True):
        assert expected in cause


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_give_the_same_ligands_and_edges(encoding, tmp_path):
    text = sdf(*tyk2_ligands("ejm_31", "ejm_42"))
    (tmp_path / "clean.sdf").write_text(text)
    (tmp_path / "saved.sdf").write_text(text.replace("$$$$\n", "$$$$\n\n"), encoding, newline="\r\n")
    clean, saved = (_molecules.read_ligands([tmp_path / name]) for name in ("clean.sdf", "saved.sdf"))
    assert len(clean.usable) == 2 and saved.usable == clean.usable
    table = 'My edges\n\nFrom;To;Atom map;score\nEJM-31;ejm 42;"[[0, 1], [2, 3]]";0,9\n;;;\n'
    (tmp_path / "edges.csv").write_text(table, encoding, newline="\r\n")
    (edge,) = _given.read_edges(tmp_path / "edges.csv")
    assert [_given.find_name(name, clean) for name in edge.pair] == ["ejm_31", "ejm_42"]
    assert edge.atom_map == {0: 1, 2: 3}


def test_files_that_cat_has_joined_lose_no_ligand(tmp_path):
    a, b, c, d = (molecule(*each) for each in (("a", "CO"), ("b", "CN"), ("", "CF"), ("d", "CCl")))
    text = Chem.MolToMolBlock(a) + sdf(b).rstrip() + sdf(c).rstrip() + Chem.MolToMolBlock(d) + "$$$$\n\x1a"
    (path := tmp_path / "all.sdf.gz").write_bytes(gzip.compress(text.encode()))
    ligands = _molecules.read_ligands([path])
    assert {name: each.smiles for name, each in ligands.usable.items()} == {
        "a": "CO",
        "b": "CN",
        "all-3": "CF",
        "d": "CCl",
    }
    assert not ligands.refused and list(read_structures(path)) == list(ligands.usable)


def test_a_gufe_networks_maps_follow_the_atoms_of_the_sdf_file(tmp_path):
    a, b = tyk2_ligands("ejm_31", "ejm_42")
    atom_map = {atom: atom for atom in range(19)}
    network = gufe.LigandNetwork([gufe.LigandAtomMapping(component(a), component(b), atom_map)])
    network.to_json(tmp_path / "network.json")
    (tmp_path / "network.graphml").write_text(network.to_graphml())
    last = b.GetNumAtoms() - 1
    backwards = gufe.SmallMoleculeComponent(Chem.RenumberAtoms(b, list(range(last, -1, -1))), "ejm_42")
    for name in ("network.json", "network.graphml"):
        (edge,) = _given.read_edges(tmp_path / name)
        assert _given.atom_map_between(edge, component(a), backwards) == {atom: last - atom for atom in atom_map}
    with pytest.raises(BadInput, match="another molecule"):
        _given.atom_map_between(edge, component(a), component(a))


def test_what_fails_costs_the_others_nothing_and_a_plan_goes_on(plan, monkeypatch):
    """Of solvation, from ligands that share no frame."""
    smiles = {"benzene": "c1ccccc1", "#2, a/b": "c1ccccc1C", "phenol": "c1ccccc1O", "silane": "c1ccccc1[SiH3]"}
    ligands = [molecule(name, each, at=(9 * place, 0, 0)) for place, (name, each) in enumerate(smiles.items())]
    Path("ligands.sdf").write_text(sdf(*ligands))
    rows = ["benzene\t#2, a/b", "benzene\tphenol", "benzene\tsilane", "benzene\tphenl"]
    Path("edges.tsv").write_text("\n".join(["ligand_a\tligand_b", *rows]))
    words, build = ("--ligands", "ligands.sdf", "--edges", "edges.tsv"), _planner.build

    def crash_once(leg, cell):
        if (leg.pair[1], leg.name) == ("phenol", "solvent"):
            os.kill(os.getpid(), signal.SIGKILL)
        return build(leg, cell)

    with monkeypatch.context() as patch:
        patch.setattr(_planner, "build", crash_once)
        said = plan(*words, status=1)
    assert "ligand silane: openff-" in said and "no ligand is named phenl" in said
    assert "edge benzene to phenol: its solvent leg failed: its process died (Killed)" in said
    (edge,) = read_network(Path("plan/network.tsv"))
    assert (edge.ligand_b, [leg.name for leg in edge.legs]) == ("#2, a/b", ["solvent", "vacuum"])
    positions = frame_of(edge.legs[1].state.parent)[0]
    assert np.sort(cdist(positions, positions), axis=1)[:, 1].max() < 0.16  # the two ligands lie on each other

    before = {path: path.stat().st_mtime_ns for path in Path("plan/legs").glob("*/*/*")}
    Path("edges.tsv").write_text("\n".join(["ligand_a\tligand_b", *rows[:2]]))
    plan(*words)
    assert edges_of(Path("plan")) == [("benzene", "#2, a/b"), ("benzene", "phenol")]
    assert before == {path: path.stat().st_mtime_ns for path in before} and len(before) == 15

    assert "4 legs, such as" in plan(*words, "--set", "lambda_windows=5", status=2)
    with Path("plan/network.tsv").open("a") as table:
        table.write("# my remark\n")
    assert "network.tsv is in the way" in plan(*words, "--overwrite", status=2)
    assert before == {path: path.stat().st_mtime_ns for path in before}


def test_a_ligand_without_charges_gets_them_once(plan, monkeypatch):
    own, bare = molecule("benzene", "c1ccccc1"), molecule("phenol", "c1ccccc1O")
    bare.ClearProp("atom.dprop.PartialCharge")
    Path("ligands.sdf").write_text(sdf(own, bare))

    def stand_in(offmol, method, **_):
        if offmol.partial_charges is None:
            with open("calls", "a") as calls:
                print(method, file=calls)
            offmol.assign_partial_charges("mmff94")

    monkeypatch.setattr(_openfe, "_assign_charges", stand_in)
    plan("--ligands", "ligands.sdf", "--charges", "nagl")
    assert Path("calls").read_text() == "nagl\n"
    written = _molecules.read_ligands([Path("plan/ligands.sdf")]).usable["phenol"].to_openff().partial_charges.m
    assert written[6] == pytest.approx(-0.5325)  # MMFF94's, of a phenol's oxygen
    for leg in Path("plan/legs").glob("*/*"):
        nonbonded = force_of(read_xml(leg / "system.xml.gz"), openmm.NonbondedForce)
        offsets = map(nonbonded.getParticleParameterOffset, range(nonbonded.getNumParticleParameterOffsets()))
        change = {atom: charge for _, atom, charge, *_ in offsets}
        last = [nonbonded.getParticleParameters(atom)[0]._value + charge for atom, charge in change.items()]
        assert min(last) == pytest.approx(written[6], abs=1e-4)


def test_copies_of_a_cofactor_get_the_same_charges(plan, monkeypatch):
    """As in a dimer. OpenFE takes them only with equal charges in one order, but AM1-BCC's depend on the pose."""
    first, second = (molecule("methanol", "CO", at=(x, 25, -28)) for x in (-12, -16))
    second = Chem.RenumberAtoms(second, [5, 4, 3, 2, 1, 0])
    first.ClearProp("atom.dprop.PartialCharge")
    Path("cofactors.sdf").write_text(sdf(first, second))
    Path("ligands.sdf").write_text(sdf(*tyk2_ligands("ejm_31", "ejm_42")))

    def stand_in(offmol, **_):
        if offmol.partial_charges is None:
            charge = offmol.conformers[0].m[:, 0].mean() / 100
            offmol.partial_charges = Quantity([charge, -charge, 0, 0, 0, 0], "elementary_charge")

    def describe(leg, cell):
        cofactors = [each.to_rdkit() for each in leg.components(gufe.SmallMoleculeComponent)]
        found = [(each.GetAtomWithIdx(1), each.GetConformer().GetAtomPosition(1).x) for each in cofactors]
        oxygens = sorted((x, atom.GetSymbol(), atom.GetDoubleProp("PartialCharge")) for atom, x in found)
        return {}, {"key": leg.key, "cell": {"kind": "none"}, "atoms": 1, "oxygens": oxygens}

    monkeypatch.setattr(_openfe, "_assign_charges", stand_in)
    monkeypatch.setattr(_planner, "build", describe)
    plan(*COMPLEX, "--cofactors", "cofactors.sdf", "--cell", "roomy")
    x, charge = first.GetConformer().GetAtomPosition(1).x, pytest.approx(0.12, abs=1e-3)
    expected = [[pytest.approx(x + shift, abs=1e-3), "O", charge] for shift in (-4, 0)]
    assert settings_of(Path("plan/legs/ejm_31,ejm_42/complex"))["oxygens"] == expected


def test_a_failed_edge_is_replaced(plan, monkeypatch):
    smiles = {"benzene": "c1ccccc1", "toluene": "c1ccccc1C", "phenol": "c1ccccc1O"}
    Path("ligands.sdf").write_text(sdf(*(molecule(*each) for each in smiles.items())))

    def fail_one(leg, cell):
        if leg.pair == ("benzene", "toluene"):
            raise ValueError("no luck")
        return {}, {"key": leg.key, "cell": {"kind": "none"}, "atoms": 1}

    monkeypatch.setattr(_planner, "build", fail_one)
    assert "no luck" in plan("--ligands", "ligands.sdf", "--network", "spanning", "--mapper", "lomap", status=1)
    assert sorted(edges_of(Path("plan"))) == [("benzene", "phenol"), ("toluene", "phenol")]


def test_legs_follow_a_force_fields_file_and_are_never_run_half_replaced(plan, monkeypatch):
    Path("ligands.sdf").write_text(sdf(molecule("benzene", "c1ccccc1"), molecule("vacuum dried", "c1ccccc1C")))
    Path("own.offxml").write_text(text := ForceField("openff-2.2.1.offxml").to_string())
    words, write_leg = ("--ligands", "ligands.sdf", "--force-field", "own.offxml"), _folder.Folder.write_leg

    def describe(leg, cell):
        method = leg.settings.forcefield_settings.nonbonded_method.lower()
        return {}, {"key": leg.key, "cell": {"kind": "none"}, "atoms": 1, "method": method}

    def stop_after_one(*arguments):
        write_leg(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(_planner, "build", describe)
    plan(*words)
    methods = {leg.name: settings_of(leg)["method"] for leg in Path("plan/legs/benzene,vacuum dried").iterdir()}
    assert methods == {"solvent": "pme", "vacuum": "nocutoff"}
    Path("own.offxml").write_text(text.replace('scale14="0.5"', 'scale14="0.6"'))
    assert "2 legs, such as" in plan(*words, status=2)
    with monkeypatch.context() as patch:
        patch.setattr(_folder.Folder, "write_leg", stop_after_one)
        assert "stopped" in plan(*words, "--overwrite", status=1)
    with pytest.raises(BadInput, match="has finished"):
        open_plan(Path("plan"))
    plan(*words, "--overwrite")
    assert edges_of(Path("plan")) == [("benzene", "vacuum dried")]


def test_openfes_transformations_keep_their_settings(plan):
    benzene = molecule("benzene", "c1ccccc1")
    settings = RelativeHybridTopologyProtocol.default_settings()
    settings.integrator_settings.timestep = Quantity(2, "femtosecond")
    settings.simulation_settings.time_per_iteration = Quantity(1, "picosecond")
    settings.lambda_settings.lambda_functions = "quarters"
    planner = openfe.setup.RHFEAlchemicalNetworkPlanner(
        mappers=[openfe.KartografAtomMapper()], protocol=RelativeHybridTopologyProtocol(settings)
    )
    network = planner(
        [component(benzene), component(molecule("phenol", "c1ccccc1O", benzene))], gufe.SolventComponent()
    )
    (folder := Path("planned/transformations")).mkdir(parents=True)
    network.to_json("network.json")
    for each in network.edges:
        each.to_json(folder / f"{each.name}.json")
    assert "but has ['vacuum']" in plan("--transformations", *folder.glob("*vacuum*"), status=2)
    plan("--transformations", "planned")
    plan("--transformations", "network.json")  # the same legs, or it would refuse to replace them
    (leg,) = Path("plan/legs").glob("*/solvent")
    assert [settings_of(leg)["options"][name] for name in ("timestep", "exchange_every")] == [0.002, 1]
    assert ladder_of(leg / "ladder.tsv")[1]["lambda_electrostatics_delete"] == pytest.approx(0.4)


def test_added_ligands_leave_the_earlier_edges_and_get_cycles():
    ligands = {f"l{n}": component(molecule(f"l{n}", "C" * (n + 1))) for n in range(8)}
    scores = np.random.default_rng(0).uniform(0.05, 0.9, 28)
    mappings = {
        (a, b): gufe.LigandAtomMapping(ligands[a], ligands[b], {0: 0}, {_network.SCORE: score})
        for (a, b), score in zip(itertools.combinations(ligands, 2), scores, strict=True)
    }
    first = {pair: each for pair, each in mappings.items() if max(pair) < "l5"}
    earlier = _network.choose_edges(dict(list(ligands.items())[:5]), first, "lomap", [])
    later = _network.choose_edges(ligands, mappings, "lomap", earlier)
    assert later[: len(earlier)] == earlier and all(max(pair) >= "l5" for pair in later[len(earlier) :])
    for edges, count in ((earlier, 5), (later, 8)):
        graph = networkx.Graph(edges)
        assert len(graph) == count and networkx.is_connected(graph) and not networkx.has_bridges(graph)
    assert _network.choose_edges(ligands, mappings, "lomap", later) == later
    assert len(_network.choose_edges(ligands, mappings, "spanning", [])) == 7


def test_what_concerns_all_ligands_is_refused_at_once(plan):
    Path("ligands.sdf").write_text(sdf(*tyk2_ligands("ejm_31"), molecule("astray", "c1ccccc1")))
    assert "cannot load the force fields" in plan(*COMPLEX, "--force-field", "openff-0", status=2)
    assert "lambda_windows" in plan(*COMPLEX, "--set", "lambda_window=3", status=2)
    assert "needs its unit" in plan(*COMPLEX, "--set", "temperature=300", status=2)
    assert "by its --time" in plan(*COMPLEX, "--set", "production_length=10ns", status=2)
    Path("cofactor.sdf").write_text(sdf(molecule("elsewhere", "CO")))
    assert "the cofactor elsewhere: it lies" in plan(*COMPLEX, "--cofactors", "cofactor.sdf", status=2)
    assert "is not an SDF file" in plan("--ligands", "hinge.pdb", status=2)
    assert "nm from the protein, and needs a pose" in plan(*COMPLEX, status=2)
    Path("hinge.pdb").write_text("".join(line for line in hinge().splitlines(True) if not line.endswith(" H\n")))
    assert "the protein cannot be set up" in plan(*COMPLEX, status=2)
    water = "TER\nHETATM  900  O   HOH W   7      -4.000  26.000 -38.000  1.00  0.00           O\n"
    Path("hinge.pdb").write_text(hinge().replace("END\n", water))
    assert "no bond is known for the atom O in residue HOH 7" in plan(*COMPLEX, status=2)


def test_a_missing_name_of_openfes_is_named():
    with pytest.raises(Unsupported, match=r"lacks openfe\.protocols\.openmm_rfe\.Gone"):
        _openfe._find("openmm_rfe.Gone")
