"""Small inputs for `hrex plan`, cut from the tutorial's."""

import gzip
import json

import numpy as np
from rdkit import Chem
from rdkit.Chem import AllChem

import openfe_lab
from harness import ROOT

TYK2 = ROOT / "examples" / "tyk2"

# A cap's atoms, by those of the residue that it replaces.
CAPS = {
    "ACE": {"C": "C", "O": "O", "CA": "CH3", "N": "H1", "HA": "H2", "CB": "H3"},
    "NME": {"N": "N", "H": "H", "CA": "C", "C": "H1", "HA2": "H2", "HA3": "H3"},
}


def hinge(first=978, last=984):
    """The few residues of TYK2 that its ligands bind, with caps in place of the first and the last."""
    whole = gzip.decompress((TYK2 / "protein.pdb.gz").read_bytes()).decode()
    records = [line for line in whole.splitlines() if line.startswith("ATOM")]
    atoms = {
        (int(line[22:26]), line[12:16].strip()): (line[17:20], np.array(line[30:54].split(), float), line[77])
        for line in records
        if first <= int(line[22:26]) <= last
    }
    lines = []
    for (number, name), (residue, position, element) in atoms.items():
        if number in (first, last):
            residue = "ACE" if number == first else "NME"
            if not (name := CAPS[residue].get(name)):
                continue
            if name[0] == "H" != element:
                bond = position - (carbon := atoms[number, "CA"][1])
                position, element = carbon + 1.09 * bond / np.linalg.norm(bond), "H"
        place = "".join(f"{x:8.3f}" for x in position)
        lines.append(f"ATOM  {len(lines) + 1:5} {name:>4} {residue} A{number:4}    {place}  1.00  0.00{element:>12}\n")
    return "".join(lines) + "END\n"


def tyk2_ligands(*names):
    found = {each.GetProp("_Name"): each for each in Chem.SDMolSupplier(str(TYK2 / "ligands.sdf"), removeHs=False)}
    return [found[name] for name in names]


def molecule(name, smiles, like=None, at=(0, 0, 0)):
    """Its first six atoms lie on those of `like`."""
    made = openfe_lab.molecule(name, smiles)
    if like:
        AllChem.AlignMol(made, like, atomMap=[(index, index) for index in range(6)])
    else:
        made.GetConformer().SetPositions(made.GetConformer().GetPositions() + at)
    return made


def sdf(*molecules):
    return "".join(Chem.SDWriter.GetText(each) for each in molecules)


def settings_of(leg):
    return json.loads((leg / "settings.json").read_text())


def edges_of(plan):
    return [tuple(line.split("\t")[:2]) for line in (plan / "network.tsv").read_text().splitlines()[1:]]
