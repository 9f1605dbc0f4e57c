"""Maps atoms between ligands and chooses the edges, with OpenFE's mappers and planners."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gufe
import networkx
import numpy as np
from kartograf.atom_aligner import align_mol_shape
from openfe.protocols.openmm_rfe import RelativeHybridTopologyProtocol
from openfe.setup import ligand_network_planning, lomap_scorers
from scipy.spatial.transform import Rotation

import openfe
from hrex._inputs import Fields
from hrex.errors import BadInput
from hrex.plan._folder import Folder, Pair, digest
from hrex.plan._molecules import moved, positions_of
from hrex.plan._workers import Failure, cause_of

SCORE = "lomap_score"  # a mapping's annotation; the planners add their own "score", and refuse to replace one
_LONGEST_CYCLE = 6  # edges, of a cycle that is closed in order to check an edge
_MAPPERS = {  # as OpenFE's planning commands set them
    "kartograf": lambda: openfe.KartografAtomMapper(map_hydrogens_on_hydrogens_only=True),
    "lomap": lambda: openfe.LomapAtomMapper(time=20, threed=True, max3d=1.0, element_change=True, shift=False),
}


class _KnownMappings(gufe.AtomMapper):  # type: ignore[misc]
    """Hands a planner the mappings that were found on all cores."""

    def __init__(self, mappings: Mapping[Pair, Any]) -> None:
        self._mappings = mappings

    def suggest_mappings(self, a: Any, b: Any) -> Iterator[Any]:
        if mapping := self._mappings.get((a.name, b.name)) or self._mappings.get((b.name, a.name)):
            yield mapping

    def _to_dict(self) -> Fields:
        return {"pairs": sorted(self._mappings), "identity": id(self)}

    @classmethod
    def _from_dict(cls, _: Fields) -> "_KnownMappings":
        raise TypeError("known mappings are not stored")

    @classmethod
    def _defaults(cls) -> Fields:
        return {}


def check_charges(a: Any, b: Any, has_protein: bool) -> None:
    change = b.total_charge - a.total_charge
    if change and not has_protein:
        raise BadInput("the net charge changes, for which OpenFE has no correction between water and vacuum")
    if abs(change) > 1:
        raise BadInput(f"the net charge changes by {change}, and OpenFE can make up for only 1")


def superposed(mapping: Any) -> Any:
    """Moves ligand B's mapped atoms onto A's, as a whole. Without a protein, the ligands need not share a frame."""
    atom_map = mapping.componentA_to_componentB
    target, positions = positions_of(mapping.componentA)[list(atom_map)], positions_of(mapping.componentB)
    mapped = positions[list(atom_map.values())]
    rotation = Rotation.align_vectors(target - target.mean(axis=0), mapped - mapped.mean(axis=0))[0]
    placed = np.round(rotation.apply(positions - mapped.mean(axis=0)) + target.mean(axis=0), 5)
    return gufe.LigandAtomMapping(mapping.componentA, moved(mapping.componentB, placed), atom_map)


def _best_map(a: Any, b: Any, mapper: str, has_protein: bool) -> Fields:
    """Its `atoms` and LOMAP's `score`, or the `cause` why OpenFE's protocol would take none."""
    protocol = RelativeHybridTopologyProtocol(RelativeHybridTopologyProtocol.default_settings())
    found: list[Fields] = []
    cause = f"{mapper} finds no atom map"
    for pose in [b] if has_protein else [b, align_mol_shape(b, ref_mol=a)]:
        try:
            check_charges(a, b, has_protein)
            for suggested in _MAPPERS[mapper]().suggest_mappings(a, pose):
                mapping = gufe.LigandAtomMapping(a, b, suggested.componentA_to_componentB)
                ends = [gufe.ChemicalSystem({"ligand": each, "solvent": gufe.SolventComponent()}) for each in (a, b)]
                protocol.validate(stateA=ends[0], stateB=ends[1], mapping=mapping)
                atoms = sorted([int(old), int(new)] for old, new in mapping.componentA_to_componentB.items())
                found.append({"atoms": atoms, "score": float(lomap_scorers.default_lomap_score(mapping))})
        except Exception as error:  # the mappers raise all kinds
            cause = cause_of(error)
    return max(found, key=lambda each: (each["score"], len(each["atoms"])), default={"cause": cause})


def find_mappings(
    pairs: Sequence[Pair], ligands: Mapping[str, Any], mapper: str, has_protein: bool, folder: Folder
) -> dict[Pair, Any]:
    """A scored mapping or a Failure for each pair. A task has one ligand B, so that ligands which are added at the end
    leave the earlier tasks as they were."""
    partners: dict[str, list[str]] = {}
    for a, b in pairs:
        partners.setdefault(b, []).append(a)

    def work(b: str) -> list[Fields]:
        return [_best_map(ligands[a], ligands[b], mapper, has_protein) for a in partners[b]]

    def inputs(b: str) -> str:
        return digest("maps", [ligands[name].key for name in (b, *partners[b])], mapper, has_protein)

    results = folder.compute({b: (inputs(b), functools.partial(work, b)) for b in reversed(partners)}, "atom maps")
    mappings = {}
    for a, b in pairs:
        found = {"cause": results[b].cause} if isinstance(results[b], Failure) else results[b][partners[b].index(a)]
        if "cause" in found:
            mappings[a, b] = Failure(found["cause"])
        else:
            score = {SCORE: found["score"]}
            mappings[a, b] = gufe.LigandAtomMapping(ligands[a], ligands[b], dict(found["atoms"]), score)
    return mappings


def _score(mapping: Any) -> float:
    return float(mapping.annotations[SCORE])


def _planned(ligands: list[Any], mappings: Mapping[Pair, Any], method: str) -> Iterator[Pair]:
    """Of ligands that the mappings connect."""
    common = {"ligands": ligands, "mappers": [_KnownMappings(mappings)], "scorer": _score}
    if method == "lomap":
        network = ligand_network_planning.generate_lomap_network(**common, allow_disconnected=True)
    else:
        network = ligand_network_planning.generate_minimal_spanning_network(**common, progress=False)
    return ((edge.componentA.name, edge.componentB.name) for edge in network.edges)


def choose_edges(
    ligands: Mapping[str, Any], mappings: Mapping[Pair, Any], method: str, earlier: Sequence[Pair]
) -> list[Pair]:
    """Keeps the `earlier` edges, and adds the planner's edges to the other ligands. Where that leaves parts apart, or
    an edge that no cycle checks, the best edges that mend it are added too."""
    old = set(itertools.chain(*earlier))
    chosen = networkx.Graph(list(earlier))
    chosen.add_nodes_from(ligands)
    for part in networkx.connected_components(networkx.Graph(list(mappings))):
        members = [ligand for name, ligand in ligands.items() if name in part]
        if not old >= part:
            chosen.add_edges_from(pair for pair in _planned(members, mappings, method) if not old >= set(pair))
    best_first = sorted(mappings, key=lambda pair: -_score(mappings[pair]))
    for pair in best_first:
        if not networkx.has_path(chosen, *pair):
            chosen.add_edge(*pair)
    if method != "spanning":
        bridges = set(map(frozenset, networkx.bridges(chosen)))
        for pair in best_first:
            if bridges and not chosen.has_edge(*pair):
                path = set(map(frozenset, itertools.pairwise(networkx.shortest_path(chosen, *pair))))
                if path & bridges and len(path) < _LONGEST_CYCLE:
                    chosen.add_edge(*pair)
                    bridges -= path
    return [*earlier, *(pair for pair in mappings if chosen.has_edge(*pair) and not _among(pair, earlier))]


def _among(pair: Pair, pairs: Sequence[Pair]) -> bool:
    return pair in pairs or pair[::-1] in pairs
