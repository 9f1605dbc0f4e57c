"""Turns the input files into legs: checks the molecules, and maps the edges."""

import dataclasses
import functools
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import gufe
from openfe.protocols.openmm_rfe import RelativeHybridTopologyProtocol
from openfe.setup import RBFEAlchemicalNetworkPlanner, RHFEAlchemicalNetworkPlanner

from hrex.errors import BadInput
from hrex.plan import _given, _network, _openfe
from hrex.plan._folder import Folder, Pair, digest
from hrex.plan._legs import Leg
from hrex.plan._molecules import (
    Ligands,
    Pocket,
    charged_like,
    read_ligands,
    read_molecules,
    read_protein,
    with_charges,
)
from hrex.plan._remarks import Remarks
from hrex.plan._request import Request
from hrex.plan._settings import as_requested
from hrex.plan._workers import Failure, cause_of


def _legs_of(mapping: Any, protein: Any, cofactors: Sequence[Any], settings: Any) -> list[Leg]:
    """OpenFE's planner takes any leg with "vacuum" in a ligand's name for one in vacuum, so it gets other names."""
    a = gufe.SmallMoleculeComponent(mapping.componentA.to_rdkit(), "ligand A")
    b = gufe.SmallMoleculeComponent(mapping.componentB.to_rdkit(), "ligand B")
    edge = gufe.LigandNetwork([gufe.LigandAtomMapping(a, b, mapping.componentA_to_componentB)])
    kind = RBFEAlchemicalNetworkPlanner if protein else RHFEAlchemicalNetworkPlanner
    surroundings = {"protein": protein, "cofactors": cofactors} if protein else {}
    planner = kind(ligand_network_planner=lambda **_: edge, protocol=RelativeHybridTopologyProtocol(settings))
    network = planner(ligands=edge.nodes, solvent=gufe.SolventComponent(), **surroundings)
    return [dataclasses.replace(leg, mapping=mapping) for leg in _given.legs_of(network)]


class Sources:
    def __init__(self, request: Request, folder: Folder, remarks: Remarks) -> None:
        self._request, self._folder, self._remarks = request, folder, remarks
        self._generators: dict[str, Any] = {}

    def legs(self, earlier: Sequence[Pair], failed: Collection[Pair]) -> list[Leg]:
        """If the edges are hrex's to choose, it keeps the `earlier` ones and goes around those that `failed`."""
        if self._request.transformations:
            return self._legs_from_transformations()
        return self._legs_from_files(earlier, failed)

    def _generator(self, settings: Any) -> Any:
        """Made before the workers are forked, so that each need not read the force fields again."""
        if (key := repr(settings.forcefield_settings)) not in self._generators:
            try:
                self._generators[key] = _openfe.system_generator(settings)
            except Exception as error:  # OpenMM and OpenFF raise all kinds
                raise BadInput(f"cannot load the force fields: {cause_of(error)}") from error
        return self._generators[key]

    def _parametrize(self, molecules: Mapping[Any, Any]) -> dict[Any, Any]:
        """Takes each molecule's settings, and gives it back with its charges, or a Failure. All its legs then have the
        same charges, as they would not if each leg's set-up found them anew."""

        def task(molecule: Any, settings: Any) -> tuple[str, Any]:
            methods = repr(settings.partial_charge_settings), settings.forcefield_settings.small_molecule_forcefield
            work = functools.partial(_openfe.parametrize, molecule, settings, self._generator(settings))
            return digest("charges", molecule.key, methods), work

        results = self._folder.compute({each: task(each, own) for each, own in molecules.items()}, "ligands")
        return {
            each: found if isinstance(found, Failure) else with_charges(each.to_rdkit(), each.name, found)
            for each, found in results.items()
        }

    def _check_protein(self, protein: Any, settings: Any) -> None:
        def check() -> bool:
            protein.validate()
            return bool(_openfe.assemble(protein, None, [], settings))

        self._generator(settings)
        key = digest("protein", protein.key, settings.forcefield_settings.forcefields)
        if isinstance(outcome := self._folder.compute({"protein": (key, check)}, "protein")["protein"], Failure):
            raise BadInput(f"the protein cannot be set up: {outcome.cause}")

    def _read_cofactors(self, protein: Any, settings: Any) -> list[Any]:
        cofactors: list[Any] = []
        for path in self._request.cofactors:
            for name, found in read_molecules(path):
                if not isinstance(found, Failure):
                    (found,) = self._parametrize({charged_like(found, cofactors): settings}).values()
                if isinstance(found, Failure):
                    raise BadInput(f"the cofactor {name} in {path}: {found.cause}")
                cofactors.append(found)
        cofactors = list(dict.fromkeys(cofactors))
        for cofactor in cofactors:
            if cause := Pocket([protein, *(each for each in cofactors if each is not cofactor)]).misfit(cofactor):
                raise BadInput(f"the cofactor {cofactor.name}: {cause}")
        return cofactors

    def _screen(self, ligands: Ligands, receptor: Sequence[Any], settings: Any) -> None:
        if receptor:
            pocket = Pocket(receptor)
            for name, ligand in list(ligands.usable.items()):
                if cause := pocket.misfit(ligand):
                    ligands.refuse(name, cause)
        for ligand, found in self._parametrize(dict.fromkeys(ligands.usable.values(), settings)).items():
            if isinstance(found, Failure):
                ligands.refuse(ligand.name, found.cause)
            else:
                ligands.usable[ligand.name] = found
        for name, cause in ligands.refused.items():
            self._remarks.leave_out(name, cause)

    def _find_mappings(self, pairs: Sequence[Pair], ligands: Ligands, has_protein: bool) -> dict[Pair, Any]:
        return _network.find_mappings(pairs, ligands.usable, self._request.mapper, has_protein, self._folder)

    def _map_given(self, edges: Sequence[_given.GivenEdge], ligands: Ligands, has_protein: bool) -> dict[Pair, Any]:
        mappings: dict[Pair, Any] = {}
        for edge in edges:
            pair = edge.pair
            try:
                pair = _given.find_name(pair[0], ligands), _given.find_name(pair[1], ligands)
                if refused := [name for name in pair if name in ligands.refused]:
                    raise BadInput(f"{refused[0]} is left out")
                if pair[0] == pair[1]:
                    raise BadInput("it needs two ligands")
                a, b = (ligands.usable[name] for name in pair)
                _network.check_charges(a, b, has_protein)
                atom_map = _given.atom_map_between(edge, a, b)
                mapping = gufe.LigandAtomMapping(a, b, atom_map) if atom_map else None
                if mappings.setdefault(pair, mapping) != mapping:
                    del mappings[pair]
                    raise BadInput("it is given twice, with different atom maps")
            except (BadInput, ValueError) as error:
                self._remarks.leave_out(pair, cause_of(error))
        unmapped = [pair for pair, mapping in mappings.items() if mapping is None]
        return mappings | self._find_mappings(unmapped, ligands, has_protein)

    def _map_network(
        self, ligands: Ligands, has_protein: bool, earlier: Sequence[Pair], failed: Collection[Pair]
    ) -> dict[Pair, Any]:
        pairs = [pair[::-1] if pair[::-1] in earlier else pair for pair in itertools.combinations(ligands.usable, 2)]
        found = self._find_mappings(pairs, ligands, has_protein)
        sound = {
            pair: mapping for pair, mapping in found.items() if not isinstance(mapping, Failure) and pair not in failed
        }
        for name in ligands.usable:
            if (own := [pair for pair in pairs if name in pair]) and all(
                isinstance(found[pair], Failure) for pair in own
            ):
                self._remarks.leave_out(name, f"it has no edge; from {own[0][0]} to {own[0][1]}, {found[own[0]].cause}")
        kept = [pair for pair in earlier if pair in sound]
        return {pair: sound[pair] for pair in _network.choose_edges(ligands.usable, sound, self._request.network, kept)}

    def _legs_from_files(self, earlier: Sequence[Pair], failed: Collection[Pair]) -> list[Leg]:
        request = self._request
        settings = as_requested(RelativeHybridTopologyProtocol.default_settings(), request)
        edges = _given.read_edges(request.edges) if request.edges else []
        ligands = read_ligands(request.ligands) if request.ligands else _given.ligands_of(edges)
        protein, cofactors = None, []
        if path := request.protein or request.protein_membrane:
            protein = read_protein(path, has_membrane=bool(request.protein_membrane))
            self._check_protein(protein, settings)
            cofactors = self._read_cofactors(protein, settings)
        if edges and (unused := _given.drop_unused(ligands, edges)):
            self._remarks.say(f"No edge has {', '.join(unused)}.")
        self._screen(ligands, [protein, *cofactors] if protein else [], settings)
        if edges:
            mappings = self._map_given(edges, ligands, bool(protein))
        else:
            mappings = self._map_network(ligands, bool(protein), earlier, failed)
        legs = []
        for pair, mapping in mappings.items():
            try:
                if isinstance(mapping, Failure):
                    raise BadInput(mapping.cause)
                legs += _legs_of(mapping if protein else _network.superposed(mapping), protein, cofactors, settings)
            except (BadInput, ValueError) as error:
                self._remarks.leave_out(pair, cause_of(error))
        return legs

    def _legs_from_transformations(self) -> list[Leg]:
        legs = _given.read_transformations(self._request.transformations)
        molecules, ligands = dict[Any, Any](), Ligands()
        for leg in legs:
            settings = as_requested(leg.settings, self._request)
            molecules |= dict.fromkeys([*leg.ligands, *leg.components(gufe.SmallMoleculeComponent)], settings)
            for protein in leg.components(gufe.ProteinComponent):
                self._check_protein(protein, settings)
            for ligand in leg.ligands:
                ligands.add(ligand)
        charged = self._parametrize(molecules)
        for molecule, found in charged.items():
            if isinstance(found, Failure):
                ligands.refuse(molecule.name, found.cause)
        for name, cause in ligands.refused.items():
            self._remarks.leave_out(name, cause)
        sound = []
        for leg in legs:
            small = [*leg.ligands, *leg.components(gufe.SmallMoleculeComponent)]
            if refused := [each.name for each in small if each.name in ligands.refused]:
                self._remarks.leave_out(leg.pair, f"{refused[0]} is left out")
            else:
                sound.append(leg.with_molecules(lambda each: charged.get(each, each)))
        return sound
