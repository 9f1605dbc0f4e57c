"""Edges that the user gives: as a table, as a gufe LigandNetwork, or as OpenFE's planned transformations."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gufe
import numpy as np
from gufe.tokenization import GufeTokenizable
from openfe.protocols.openmm_rfe import RelativeHybridTopologyProtocol
from rdkit import Chem
from scipy.spatial import KDTree

from hrex._edge_table import LIGANDS, check_name, name_cells, naming, read_table
from hrex._inputs import read_file, suggestion
from hrex.errors import BadInput
from hrex.plan._folder import Pair
from hrex.plan._legs import Leg
from hrex.plan._molecules import Ligands, elements_of, positions_of
from hrex.plan._workers import cause_of

AtomMap = dict[int, int]

_SAME_PLACE = 1e-3  # nm
_MAP_COLUMNS = ("atom_map_a_to_b", "atom_map", "mapping")


@dataclass(frozen=True)
class GivenEdge:
    pair: Pair
    atom_map: AtomMap | None
    molecules: tuple[Any, Any] | None = None
    """Whose atoms the map numbers, if not those of the SDF file."""


def _load(path: Path, content: bytes) -> Any:
    try:
        text = content.decode(json.detect_encoding(content))
        if text.lstrip().startswith("<"):
            return gufe.LigandNetwork.from_graphml(text)
        return GufeTokenizable.from_json(content=text)
    except Exception as error:  # gufe's reader raises all kinds
        raise BadInput(f"{path} is not a file of gufe's that this OpenFE reads: {cause_of(error)}") from error


def _read_map(text: str) -> AtomMap:
    numbers = list(map(int, re.findall(r"\d+", text)))
    atom_map = dict(zip(numbers[::2], numbers[1::2], strict=False))
    if re.search(r"[^\d\s,;:\[\](){}\"']", text) or not numbers or 2 * len(set(atom_map.values())) != len(numbers):
        raise BadInput("an atom map must pair each atom at most once, as in [[0, 0], [1, 3]]")
    return atom_map


def _read_table(path: Path, content: bytes) -> Iterator[GivenEdge]:
    with naming(path):
        (_, columns), rows = read_table(content)
        for line, cells in rows:
            with naming(f"line {line}"):
                row = name_cells(columns, cells)
                text = next((row[name] for name in _MAP_COLUMNS if name in row), None)
                yield GivenEdge((row[LIGANDS[0]], row[LIGANDS[1]]), _read_map(text) if text else None)


def read_edges(path: Path) -> list[GivenEdge]:
    content = read_file(path)
    if content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"[[", b"[\n", b"[\r", b"{", b"<")):
        if not isinstance(network := _load(path, content), gufe.LigandNetwork):
            raise BadInput(f"{path} holds no LigandNetwork. For what OpenFE has planned, give --transformations")
        edges = []
        for each in network.edges:
            a, b = each.componentA, each.componentB
            edges.append(GivenEdge((a.name, b.name), each.componentA_to_componentB, (a, b)))
        edges.sort(key=lambda edge: edge.pair)
    else:
        edges = list(_read_table(path, content))
    if not edges:
        raise BadInput(f"{path} has no edge")
    return edges


def ligands_of(edges: Sequence[GivenEdge]) -> Ligands:
    """Those that a LigandNetwork holds."""
    ligands = Ligands()
    for edge in edges:
        if edge.molecules is None:
            raise BadInput("a table of edges needs --ligands")
        for molecule in edge.molecules:
            _check_named(molecule)
            ligands.add(molecule)
    return ligands


def _check_named(ligand: Any) -> None:
    if not ligand.name.strip():
        raise BadInput(f"the ligand {ligand.smiles} has no name")
    check_name(f"the name of the ligand {ligand.smiles}", ligand.name)


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.lower())


def drop_unused(ligands: Ligands, edges: Sequence[GivenEdge]) -> list[str]:
    """Returns the names of those that no edge has."""
    named = {_loosely(name) for edge in edges for name in edge.pair}
    unused = [name for name in (*ligands.usable, *ligands.refused) if _loosely(name) not in named]
    for name in unused:
        ligands.usable.pop(name, None)
        ligands.refused.pop(name, None)
    return unused


def find_name(name: str, ligands: Ligands) -> str:
    """Letter case, and -, _ or a space, need not match, unless that leaves a choice."""
    known = [*ligands.usable, *ligands.refused]
    alike = [name] if name in known else [each for each in known if _loosely(each) == _loosely(name)]
    if len(alike) != 1:
        raise BadInput(f"no ligand is named {name}{suggestion(name, known)}")
    return alike[0]


def _renumbering(old: Any, new: Any) -> list[int]:
    """For each atom of `old`, its number in `new`: the same molecule, whose atoms may be in another order."""
    if Chem.MolToSmiles(old.to_rdkit(), False) != Chem.MolToSmiles(new.to_rdkit(), False):
        raise BadInput(f"{new.name} is another molecule in the network than in the SDF file")
    distances, nearest = KDTree(positions_of(new)).query(positions_of(old))
    if distances.max() < _SAME_PLACE and np.array_equal(elements_of(new)[nearest], elements_of(old)):
        return list(nearest.tolist())

    def bonds(ligand: Any) -> set[frozenset[int]]:
        return {frozenset((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx())) for bond in ligand.to_rdkit().GetBonds()}

    if np.array_equal(elements_of(new), elements_of(old)) and bonds(new) == bonds(old):
        return list(range(len(nearest)))
    raise BadInput(f"{new.name} has another pose and another order of atoms in the network than in the SDF file")


def atom_map_between(edge: GivenEdge, a: Any, b: Any) -> AtomMap | None:
    """The edge's own map, if it has one, by the atoms of these ligands."""
    if edge.atom_map is None or edge.molecules is None:
        return edge.atom_map
    in_a, in_b = map(_renumbering, edge.molecules, (a, b))
    return {in_a[old]: in_b[new] for old, new in edge.atom_map.items()}


def _leg_of(transformation: Any) -> Leg:
    if not isinstance(transformation.protocol, RelativeHybridTopologyProtocol):
        raise BadInput(f"its protocol is {type(transformation.protocol).__name__}, not RelativeHybridTopologyProtocol")
    mapping = transformation.mapping
    mapping = mapping[0] if isinstance(mapping, list) and len(mapping) == 1 else mapping
    if not isinstance(mapping, gufe.LigandAtomMapping):
        raise BadInput("it must have one atom mapping")
    _check_named(mapping.componentA)
    _check_named(mapping.componentB)
    differences = transformation.stateA.component_diff(transformation.stateB)
    if list(map(list, differences)) != [[mapping.componentA], [mapping.componentB]]:
        raise BadInput("its two states must differ in just the ligands of its mapping")
    surroundings = {label: each for label, each in transformation.stateA.items() if each != mapping.componentA}
    return Leg(surroundings, mapping, transformation.protocol.settings)


def legs_of(network: Any) -> list[Leg]:
    """Those of an AlchemicalNetwork."""
    return sorted(map(_leg_of, network.edges), key=lambda leg: (leg.pair, leg.name))


def read_transformations(paths: Sequence[Path]) -> list[Leg]:
    """From files of Transformations or AlchemicalNetworks, or from the folder that OpenFE's planning commands wrote."""
    legs = []
    for path in paths:
        files = sorted(path.glob("transformations/*.json")) or sorted(path.glob("*.json")) if path.is_dir() else [path]
        if not files:
            raise BadInput(f"{path} holds no JSON file of a transformation")
        for file in files:
            loaded = _load(file, read_file(file))
            with naming(file):
                if isinstance(loaded, gufe.AlchemicalNetwork):
                    legs += legs_of(loaded)
                elif isinstance(loaded, gufe.Transformation):
                    legs.append(_leg_of(loaded))
                elif not path.is_dir():
                    raise BadInput("it holds no Transformation or AlchemicalNetwork. A LigandNetwork goes in --edges")
    return legs
