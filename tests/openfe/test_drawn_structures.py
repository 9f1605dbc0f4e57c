"""The structures in a campaign's report. This is among the OpenFE tests for the sake of their RDKit."""

import base64
import html
import re
from xml.etree import ElementTree

import pytest

pytest.importorskip("rdkit", reason="needs RDKit: run .ci/openfe")

from rdkit import Chem
from rdkit.Chem import AllChem

from hrex.campaign._folder import read_structures
from hrex.campaign._ligands import analyze
from hrex.campaign._table import EdgeResult, Estimate
from hrex.report._campaign_page import write_campaign_page

SMILES = {"ethanol": "CCO", 'a "ring" <b>': "C1CCCCC1"}


def test_each_ligand_is_drawn_as_itself(tmp_path):
    with Chem.SDWriter(str(tmp_path / "ligands.sdf")) as writer:
        for name, smiles in SMILES.items():
            molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
            AllChem.EmbedMolecule(molecule, randomSeed=1)
            molecule.SetProp("_Name", name)
            writer.write(molecule)
    structures = read_structures(tmp_path / "ligands.sdf") | {"damaged": "\n\n\nno atoms\nM  END\n"}
    legs = dict.fromkeys(("complex", "solvent"))
    edges = [EdgeResult("ethanol", other, Estimate(1, 1), legs, [], []) for other in list(structures)[1:]]
    page = write_campaign_page("acids", analyze(edges), structures, None, tmp_path)

    bonds = {}
    for image in re.findall(r"<img [^>]*>", page):
        if (name := html.unescape(re.search(r'alt="(.*?)"', image)[1])) in structures:
            drawing = ElementTree.fromstring(base64.b64decode(re.search(r'base64,(.*?)"', image)[1]))
            classes = " ".join(part.get("class", "") for part in drawing.iter())
            bonds[name] = len(set(re.findall(r"bond-\d+", classes)))
    assert bonds == dict(zip(SMILES, (2, 6), strict=True))  # without the hydrogens
    assert re.search(r"no readable structure with the title: damaged<", page)
