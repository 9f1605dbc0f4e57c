"""From a request to a plan. Whatever fails is left out by name, and the rest goes on."""

import dataclasses
import functools
import itertools
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import gufe
import networkx
import numpy as np
from openfe.protocols.openmm_rfe import RelativeHybridTopologyProtocol
from openfe.setup import RBFEAlchemicalNetworkPlanner, RHFEAlchemicalNetworkPlanner
from tqdm import tqdm

from hrex._inputs import Fields
from hrex._printable import printable
from hrex.errors import BadInput
from hrex.plan import _cell, _given, _network, _openfe
from hrex.plan._folder import Folder, Pair, digest
from hrex.plan._legs import Leg, build
from hrex.plan._molecules import (
    Ligands,
    Pocket,
    positions_of,
    read_ligands,
    read_molecules,
    read_protein,
    to_sdf,
    with_charges,
)
from hrex.plan._request import Request
from hrex.plan._settings import as_requested
from hrex.plan._workers import Failure, cause_of, default_jobs, run_tasks

_EDGES_LEGS = (["complex", "solvent"], ["solvent", "vacuum"])
_OPENFE_VOLUME_STEPS, _VOLUME_STEPS = 25, 100  # between volume moves: the ensemble is the same, and a step is cheaper
_FAR_APART = 0.2  # nm, between atoms that are mapped onto each other


def _say(text: str) -> None:
    tqdm.write(printable(text), file=sys.stderr)


class _Planner:
    def __init__(self, request: Request, folder: Folder) -> None:
        self._request, self._folder = request, folder
        self._left_out: dict[str, str] = {}
        self._generators: dict[str, Any] = {}

    def _leave_out(self, what: str | Pair, cause: str) -> None:
        label = f"ligand {what}" if isinstance(what, str) else f"edge {what[0]} to {what[1]}"
        if label not in self._left_out:
            self._left_out[label] = cause
            _say(f"Left out {label}: {cause}")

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

    def _read_cofactors(self, settings: Any) -> list[Any]:
        cofactors = []
        for path in self._request.cofactors:
            for name, found in read_molecules(path):
                found = found if isinstance(found, Failure) else self._parametrize({found: settings})[found]
                if isinstance(found, Failure):
                    raise BadInput(f"the cofactor {name} in {path}: {found.cause}")
                cofactors.append(found)
        return list(dict.fromkeys(cofactors))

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
            self._leave_out(name, cause)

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
                self._leave_out(pair, cause_of(error))
        unmapped = [pair for pair, mapping in mappings.items() if mapping is None]
        return mappings | self._find_mappings(unmapped, ligands, has_protein)

    def _map_network(self, ligands: Ligands, has_protein: bool) -> dict[Pair, Any]:
        earlier = [pair for pair in self._folder.earlier_edges if ligands.usable.keys() >= set(pair)]
        pairs = [pair[::-1] if pair[::-1] in earlier else pair for pair in itertools.combinations(ligands.usable, 2)]
        found = self._find_mappings(pairs, ligands, has_protein)
        sound = {pair: mapping for pair, mapping in found.items() if not isinstance(mapping, Failure)}
        for name in ligands.usable:
            if (own := [pair for pair in pairs if name in pair]) and not any(pair in sound for pair in own):
                self._leave_out(name, f"it has no edge; from {own[0][0]} to {own[0][1]}, {found[own[0]].cause}")
        kept = [pair for pair in earlier if pair in sound]
        return {pair: sound[pair] for pair in _network.choose_edges(ligands.usable, sound, self._request.network, kept)}

    def _legs_from_files(self) -> list[Leg]:
        request = self._request
        settings = as_requested(RelativeHybridTopologyProtocol.default_settings(), request)
        edges = _given.read_edges(request.edges) if request.edges else []
        ligands = read_ligands(request.ligands) if request.ligands else _given.ligands_of(edges)
        protein, cofactors = None, []
        if path := request.protein or request.protein_membrane:
            protein = read_protein(path, has_membrane=bool(request.protein_membrane))
            self._check_protein(protein, settings)
            cofactors = self._read_cofactors(settings)
        if edges and (unused := _given.drop_unused(ligands, edges)):
            _say(f"No edge has {', '.join(unused)}.")
        self._screen(ligands, [protein, *cofactors] if protein else [], settings)
        mappings = (
            self._map_given(edges, ligands, bool(protein)) if edges else self._map_network(ligands, bool(protein))
        )
        kind = RBFEAlchemicalNetworkPlanner if protein else RHFEAlchemicalNetworkPlanner
        surroundings = {"protein": protein, "cofactors": cofactors} if protein else {}
        legs = []
        for pair, mapping in mappings.items():
            try:
                if isinstance(mapping, Failure):
                    raise BadInput(mapping.cause)
                edge = gufe.LigandNetwork([mapping if protein else _network.superposed(mapping)])
                protocol = RelativeHybridTopologyProtocol(settings)
                planner = kind(ligand_network_planner=lambda edge=edge, **_: edge, protocol=protocol)
                legs += _given.legs_of(planner(ligands=edge.nodes, solvent=gufe.SolventComponent(), **surroundings))
            except (BadInput, ValueError) as error:
                self._leave_out(pair, cause_of(error))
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
            self._leave_out(name, cause)
        sound = []
        for leg in legs:
            small = [*leg.ligands, *leg.components(gufe.SmallMoleculeComponent)]
            if refused := [each.name for each in small if each.name in ligands.refused]:
                self._leave_out(leg.pair, f"{refused[0]} is left out")
            else:
                sound.append(leg.with_molecules(lambda each: charged.get(each, each)))
        return sound

    def _adapt(self, leg: Leg) -> Leg:
        """Gives the leg the user's settings, and asks for a tight cell where that is sound."""
        settings = as_requested(leg.settings, self._request)
        if self._request.cell == "roomy" or leg.components(gufe.SolvatedPDBComponent):
            return dataclasses.replace(leg, settings=settings)
        if (steps := settings.integrator_settings.barostat_frequency).m == _OPENFE_VOLUME_STEPS:
            settings.integrator_settings.barostat_frequency = _VOLUME_STEPS * steps.units
            settings = as_requested(settings, self._request)
        is_padded = leg.components(gufe.SolventComponent) and settings.solvation_settings.solvent_padding is not None
        is_tight = leg.name == "complex" and is_padded and not leg.mapping.get_alchemical_charge_difference()
        return dataclasses.replace(leg, settings=settings, gap=self._request.gap if is_tight else None)

    def _group(self, legs: Iterable[Leg]) -> dict[Pair, list[Leg]]:
        edges: dict[Pair, dict[str, Leg]] = {}
        for leg in map(self._adapt, legs):
            edges.setdefault(leg.pair, {})[leg.key] = leg
        whole = {}
        for pair, own in edges.items():
            ordered = sorted(own.values(), key=lambda leg: leg.name)
            if (names := [leg.name for leg in ordered]) in _EDGES_LEGS:
                whole[pair] = ordered
                _remark_on(ordered[0])
            else:
                self._leave_out(pair, f"it needs complex and solvent, or solvent and vacuum, but has {names}")
        return whole

    def _choose_cells(self, legs: Sequence[Leg], pending: Sequence[Leg]) -> dict[Leg, Fields]:
        """One for all the legs of a protein, which holds all their ligands."""
        groups: dict[str, list[Leg]] = {}
        gap = self._request.gap
        for leg in (leg for leg in legs if leg.gap):
            keys = sorted(each.key for each in leg.surroundings.values())
            groups.setdefault(digest(keys, repr(leg.settings), gap), []).append(leg)
        cells: dict[Leg, Fields] = {}
        for key, members in groups.items():
            if any(leg in pending for leg in members):
                _cell.check_openmm()
                first, ligands = members[0], list(dict.fromkeys(each for leg in members for each in leg.ligands))
                (protein,), (solvent,) = map(first.components, (gufe.ProteinComponent, gufe.SolventComponent))
                cofactors = first.components(gufe.SmallMoleculeComponent)
                work = functools.partial(_cell.choose_cell, protein, cofactors, ligands, solvent, first.settings, gap)
                cell = self._folder.compute({key: (digest(key, [each.key for each in ligands]), work)}, "cell")[key]
                if isinstance(cell, Failure):
                    raise BadInput(f"cannot make a tight cell, so give --cell roomy: {cell.cause}")
                cells |= dict.fromkeys(members, cell)
        return cells

    def _build(self, legs: Sequence[Leg]) -> set[Pair]:
        """Returns the edges that failed."""
        stored = {leg: self._folder.stored_settings(leg.pair, leg.name) for leg in legs}
        pending = [leg for leg, settings in stored.items() if not settings or settings.get("key") != leg.key]
        if (others := [leg for leg in pending if stored[leg]]) and not self._request.overwrite:
            raise BadInput(
                f"{len(others)} legs, such as {self._folder.leg(others[0].pair, others[0].name)}, were made from other "
                "inputs or settings: choose another --out, or give --overwrite"
            )
        cells, failed = self._choose_cells(legs, pending), set()
        tasks = {leg: functools.partial(build, leg, cells.get(leg, {})) for leg in pending}
        for leg, outcome in run_tasks(tasks, self._folder.jobs, "legs"):
            if isinstance(outcome, Failure):
                self._leave_out(leg.pair, f"its {leg.name} leg failed: {outcome.cause}")
                failed.add(leg.pair)
            else:
                self._folder.write_leg(leg.pair, leg.name, *outcome)
        return failed

    def run(self) -> bool:
        edges = self._group(
            self._legs_from_transformations() if self._request.transformations else self._legs_from_files()
        )
        failed = self._build([leg for legs in edges.values() for leg in legs])
        edges = {pair: legs for pair, legs in edges.items() if pair not in failed}
        if not edges:
            raise BadInput("no edge could be planned" if self._left_out else "an edge needs two ligands")
        ligands = {each.name: each for legs in edges.values() for each in legs[0].ligands}
        left_out = [f"{label}: {cause}" for label, cause in self._left_out.items()]
        names = {pair: [leg.name for leg in legs] for pair, legs in edges.items()}
        self._folder.write_network(names, to_sdf(list(ligands.values())), left_out)
        self._summarize(edges)
        return not left_out

    def _summarize(self, edges: Mapping[Pair, list[Leg]]) -> None:
        graph = networkx.MultiGraph(list(edges))
        parts = sorted(networkx.connected_components(graph), key=len, reverse=True)
        for part in parts[1:]:
            _say(f"No edge joins {', '.join(sorted(part))} to the other ligands, so they will be ranked apart.")
        sizes: dict[tuple[str, str], list[int]] = {}
        for leg in itertools.chain(*edges.values()):
            stored = self._folder.stored_settings(leg.pair, leg.name) or {}
            sizes.setdefault((leg.name, stored["cell"]["kind"]), []).append(stored["atoms"])
        cycles = len(edges) - len(graph) + len(parts)
        _say(f"Planned {_count(len(edges), 'edge')} between {len(graph)} ligands, with {_count(cycles, 'cycle')}.")
        for (name, kind), atoms in sorted(sizes.items()):
            cell = "" if kind == "none" else f", in a {kind} cell"
            _say(f"  {_count(len(atoms), name + ' leg')} of up to {max(atoms):,} atoms{cell}")
        if self._left_out:
            _say(f"Left out, for the causes above: {', '.join(self._left_out)}.")
        _say("To run it:")
        print(f"hrex campaign {shlex.quote(str(self._request.out))} --out results")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _remark_on(leg: Leg) -> None:
    atom_map, (a, b) = leg.mapping.componentA_to_componentB, leg.ligands
    shifts = np.linalg.norm(positions_of(a)[list(atom_map)] - positions_of(b)[list(atom_map.values())], axis=1)
    if leg.name == "complex" and shifts.max(initial=0) > _FAR_APART:
        _say(f"Check the poses of {a.name} and {b.name}: their mapped atoms are up to {shifts.max():.2f} nm apart.")
    if a.total_charge != b.total_charge and not leg.settings.alchemical_settings.explicit_charge_correction:
        _say(f"The net charge changes from {a.name} to {b.name}, and its settings ask for no correction.")


def make_plan(request: Request) -> bool:
    """Returns whether nothing was left out."""
    folder = Folder(request.out, request.inputs, request.jobs or default_jobs())
    with folder.locked():
        return _Planner(request, folder).run()
