"""Reads ligands and proteins as gufe's components, and refuses those that would give a wrong System."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gufe
import numpy as np
from rdkit import Chem, rdBase
from scipy.spatial import KDTree

from hrex._edge_table import check_name
from hrex._inputs import Reals
from hrex._sdf import read_records, read_text
from hrex.errors import BadInput
from hrex.plan._workers import Failure, cause_of

_CHARGES = "atom.dprop.PartialCharge"
_CONTACT, _OVERLAP = 0.6, 0.1  # nm, between the nearest heavy atoms of a ligand and a protein
_LONGEST_BOND, _THINNEST = 3.0, 0.01  # Å
_LIPIDS = re.compile(r"(PO|DO|DP|DM|DL|DS)P[CEGSA]?|PC|PE|PGR|OL|PA|CHL1?")
_FEWEST_LIPIDS_OF_A_MEMBRANE = 20


class Ligands:
    """Those that can be used, and why the others cannot, by their names."""

    def __init__(self) -> None:
        self.usable: dict[str, Any] = {}
        self.refused: dict[str, str] = {}

    def add(self, ligand: Any) -> None:
        name = ligand.name
        if name in self.refused or self.usable.setdefault(name, ligand) != ligand:
            self.refuse(name, "two different molecules or poses have this name: keep one, or rename them")

    def refuse(self, name: str, cause: str) -> None:
        if self.usable.pop(name, None) is not None or name not in self.refused:
            self.refused[name] = cause


def positions_of(component: Any) -> Reals:
    """In nm."""
    return np.array(component.to_rdkit().GetConformer().GetPositions() / 10)


def elements_of(component: Any) -> Any:
    molecule = component.to_rdkit()
    return np.array([molecule.GetAtomWithIdx(atom).GetAtomicNum() for atom in range(molecule.GetNumAtoms())])


def moved(component: Any, positions: Reals) -> Any:
    molecule = component.to_rdkit()
    molecule.GetConformer().SetPositions(np.ascontiguousarray(10 * positions))
    return type(component).from_rdkit(molecule, component.name)


def with_charges(molecule: Any, name: str, charges: Sequence[float] | None) -> Any:
    """Drops the RDKit molecule's other data, so that a new measurement in the SDF file does not make it another."""
    molecule = Chem.Mol(molecule)
    for holder in (molecule, *molecule.GetAtoms()):
        for key in holder.GetPropNames():
            holder.ClearProp(key)
    molecule.SetProp("_Name", name)
    if charges is not None:
        molecule.SetProp(_CHARGES, "\n".join(map(repr, charges)))
    return gufe.SmallMoleculeComponent(molecule, name)


def charged_like(component: Any, others: Sequence[Any]) -> Any:
    """A molecule that brings no charges takes those of a copy among the `others`, with its order of atoms. OpenFE
    refuses copies whose charges differ, as those from two poses would."""
    molecule = component.to_rdkit()
    model = next((each.to_rdkit() for each in others if each.smiles == component.smiles), None)
    if model is None or molecule.HasProp(_CHARGES):
        return component
    renumbered = Chem.RenumberAtoms(molecule, molecule.GetSubstructMatch(model))
    return with_charges(renumbered, component.name, list(map(float, model.GetProp(_CHARGES).split())))


def _is_drawing(molecule: Any) -> bool:
    """Some programs mark every record as 3D. But no atom with four bonds lies in one plane with its neighbours."""
    positions = molecule.GetConformer().GetPositions()
    if all(atom.GetDegree() < 4 for atom in molecule.GetAtoms()):
        return not molecule.GetConformer().Is3D()
    return bool(np.linalg.svd(positions - positions.mean(axis=0), compute_uv=False)[2] < _THINNEST)


def _check_structure(molecule: Any) -> None:
    positions = molecule.GetConformer().GetPositions()
    if len(parts := Chem.GetMolFrags(molecule)) != 1:
        raise BadInput(f"it is {len(parts)} molecules: remove any salt or water")
    if not np.isfinite(positions).all() or KDTree(positions).query_pairs(0.5):
        raise BadInput("its coordinates are missing, or two of its atoms are in one place")
    if _is_drawing(molecule):
        raise BadInput("it is a flat drawing, and needs coordinates in 3D")
    if lacking := sum(atom.GetTotalNumHs() for atom in molecule.GetAtoms()):
        raise BadInput(f"it lacks {lacking} of its hydrogens, or a formal charge")
    if any(atom.GetNumRadicalElectrons() for atom in molecule.GetAtoms()):
        raise BadInput("it is a radical: a hydrogen or a formal charge may be missing")
    for a, b in ((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in molecule.GetBonds()):
        if (length := np.linalg.norm(positions[a] - positions[b])) > _LONGEST_BOND:
            raise BadInput(f"its atoms {a + 1} and {b + 1} are bonded, but lie {length / 10:.2f} nm apart")


def _parse(record: str, **options: bool) -> Any:
    supplier = Chem.SDMolSupplier()
    supplier.SetData(f"{record}\n$$$$\n", removeHs=False, **options)
    return next(supplier, None)


def _read_molecule(record: str, name: str) -> Any:
    check_name("its name", name)
    if (count := len(re.findall(r"^M  END", record, flags=re.MULTILINE))) > 1:
        raise BadInput(f"its record holds {count} molecules: end each with a line of $$$$")
    if (molecule := _parse(record)) is None:
        if (raw := _parse(record, sanitize=False)) is not None:
            Chem.SanitizeMol(raw)  # says what is wrong with it
        raise BadInput("its record is cut short, or not in the SDF format")
    _check_structure(molecule)
    charges = list(map(float, molecule.GetProp(_CHARGES).split())) if molecule.HasProp(_CHARGES) else None
    if charges and not np.isfinite(charges).all():
        raise BadInput("one of its partial charges is not a number")
    return with_charges(molecule, name, charges if charges and any(charges) else None)


def read_molecules(path: Path) -> Iterator[tuple[str, Any]]:
    """Each record's name, and its component or a Failure."""
    for name, record in read_records(path):
        try:
            with rdBase.BlockLogs():
                found = _read_molecule(record.rstrip() + "\n", name)
        except (BadInput, ValueError, RuntimeError) as error:
            found = Failure(cause_of(error))
        yield name, found


def read_ligands(paths: Sequence[Path]) -> Ligands:
    ligands = Ligands()
    for path in paths:
        for name, found in read_molecules(path):
            if isinstance(found, Failure):
                ligands.refuse(name, found.cause)
            else:
                ligands.add(found)
    return ligands


def to_sdf(ligands: Sequence[Any]) -> str:
    text = io.StringIO()
    with Chem.SDWriter(text) as writer:
        for ligand in ligands:
            molecule = ligand.to_rdkit()
            molecule.SetProp("_Name", ligand.name)
            writer.write(molecule)
    return text.getvalue()


def read_protein(path: Path, has_membrane: bool) -> Any:
    kind = gufe.ProteinMembraneComponent if has_membrane else gufe.ProteinComponent
    text = read_text(path)
    try:
        if "_atom_site." in text:
            protein = kind.from_pdbx_file(io.StringIO(text))
        elif re.search(r"^(ATOM  |HETATM)", text, flags=re.MULTILINE):
            protein = kind.from_pdb_file(io.StringIO(text))
        else:
            raise ValueError("it has no atoms, as a PDB or mmCIF file would")
    except Exception as error:  # gufe's reader raises all kinds
        cause = re.sub(r"Unknown ion: (.+) at index", r"no bond is known for the atom \1", cause_of(error)).rstrip(".")
        advice = "It needs all its hydrogens, those of its waters too, and no ligand. A cofactor goes in --cofactors"
        raise BadInput(f"cannot read {path}: {cause}. {advice}") from error
    residues = Counter(residue.name for residue in protein.to_openmm_topology().residues())
    lipids = sum(count for name, count in residues.items() if _LIPIDS.fullmatch(name))
    if lipids >= _FEWEST_LIPIDS_OF_A_MEMBRANE and not has_membrane:
        raise BadInput(f"{path} holds a membrane, which must keep its own water and cell: give --protein-membrane")
    return protein


class Pocket:
    """Tells whether a molecule is posed in the protein, among the cofactors."""

    def __init__(self, components: Sequence[Any]) -> None:
        self._tree = KDTree(np.vstack([positions_of(each)[elements_of(each) > 1] for each in components]))

    def misfit(self, ligand: Any) -> str | None:
        distance = self._tree.query(positions_of(ligand)[elements_of(ligand) > 1])[0].min()
        if distance > _CONTACT:
            return f"it lies {distance:.1f} nm from the protein, and needs a pose in the protein's coordinates"
        if distance < _OVERLAP:
            return f"one of its atoms lies {distance:.2f} nm from one of the protein, its waters or a cofactor"
        return None
