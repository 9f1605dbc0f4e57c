"""From a request to a plan. Whatever fails is left out by name, and the rest goes on."""

import dataclasses
import functools
import itertools
import shlex
from collections.abc import Iterable, Mapping, Sequence

import gufe
import networkx
import numpy as np

from hrex._inputs import Fields
from hrex.errors import BadInput
from hrex.plan import _cell
from hrex.plan._folder import Folder, Pair, digest
from hrex.plan._legs import Leg, build
from hrex.plan._molecules import (
    positions_of,
    to_sdf,
)
from hrex.plan._remarks import Remarks
from hrex.plan._request import Request
from hrex.plan._settings import as_requested
from hrex.plan._sources import Sources
from hrex.plan._workers import Failure, default_jobs, run_tasks

_EDGES_LEGS = (["complex", "solvent"], ["solvent", "vacuum"])
_OPENFE_VOLUME_STEPS, _VOLUME_STEPS = 25, 100  # between volume moves: the ensemble is the same, and a step is cheaper
_FAR_APART = 0.2  # nm, between atoms that are mapped onto each other
_ATTEMPTS = 3


class _Planner:
    def __init__(self, request: Request, folder: Folder) -> None:
        self._request, self._folder, self._remarks = request, folder, Remarks()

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

    def _remark_on(self, leg: Leg) -> None:
        atom_map, (a, b) = leg.mapping.componentA_to_componentB, leg.ligands
        shifts = np.linalg.norm(positions_of(a)[list(atom_map)] - positions_of(b)[list(atom_map.values())], axis=1)
        if leg.name == "complex" and shifts.max(initial=0) > _FAR_APART:
            self._remarks.say(
                f"Check the poses of {a.name} and {b.name}: their mapped atoms are up to {shifts.max():.2f} nm apart."
            )
        if a.total_charge != b.total_charge and not leg.settings.alchemical_settings.explicit_charge_correction:
            self._remarks.say(
                f"The net charge changes from {a.name} to {b.name}, and its settings ask for no correction."
            )

    def _group(self, legs: Iterable[Leg]) -> dict[Pair, list[Leg]]:
        edges: dict[Pair, dict[str, Leg]] = {}
        for leg in map(self._adapt, legs):
            edges.setdefault(leg.pair, {})[leg.key] = leg
        whole = {}
        for pair, own in edges.items():
            ordered = sorted(own.values(), key=lambda leg: leg.name)
            if (names := [leg.name for leg in ordered]) in _EDGES_LEGS:
                whole[pair] = ordered
                self._remark_on(ordered[0])
            else:
                self._remarks.leave_out(pair, f"it needs complex and solvent, or solvent and vacuum, but has {names}")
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
                self._remarks.leave_out(leg.pair, f"its {leg.name} leg failed: {outcome.cause}")
                failed.add(leg.pair)
            else:
                self._folder.write_leg(leg.pair, leg.name, *outcome)
        return failed

    def _plan_edges(self) -> dict[Pair, list[Leg]]:
        """Where an edge of its own choice fails, it tries others in its place."""
        sources = Sources(self._request, self._folder, self._remarks)
        earlier, failed = self._folder.earlier_edges, set[Pair]()
        for _ in range(1 if self._request.edges or self._request.transformations else _ATTEMPTS):
            edges = self._group(sources.legs(earlier, failed))
            failures = self._build([leg for legs in edges.values() for leg in legs])
            earlier, failed = [pair for pair in edges if pair not in failures], failed | failures
            if not failures or not earlier:
                break
        return {pair: edges[pair] for pair in earlier}

    def run(self) -> bool:
        edges = self._plan_edges()
        if not edges:
            raise BadInput("no edge could be planned" if self._remarks.left_out else "an edge needs two ligands")
        ligands = {each.name: each for legs in edges.values() for each in legs[0].ligands}
        left_out = [f"{label}: {cause}" for label, cause in self._remarks.left_out.items()]
        names = {pair: [leg.name for leg in legs] for pair, legs in edges.items()}
        self._folder.write_network(names, to_sdf(list(ligands.values())), left_out)
        self._summarize(edges)
        return not left_out

    def _summarize(self, edges: Mapping[Pair, list[Leg]]) -> None:
        graph = networkx.MultiGraph(list(edges))
        parts = sorted(networkx.connected_components(graph), key=len, reverse=True)
        for part in parts[1:]:
            self._remarks.say(
                f"No edge joins {', '.join(sorted(part))} to the other ligands, so they will be ranked apart."
            )
        sizes: dict[tuple[str, str], list[int]] = {}
        for leg in itertools.chain(*edges.values()):
            stored = self._folder.stored_settings(leg.pair, leg.name) or {}
            sizes.setdefault((leg.name, stored["cell"]["kind"]), []).append(stored["atoms"])
        cycles = len(edges) - len(graph) + len(parts)
        self._remarks.say(
            f"Planned {_count(len(edges), 'edge')} between {len(graph)} ligands, with {_count(cycles, 'cycle')}."
        )
        for (name, kind), atoms in sorted(sizes.items()):
            cell = "" if kind == "none" else f", in a {kind} cell"
            self._remarks.say(f"  {_count(len(atoms), name + ' leg')} of up to {max(atoms):,} atoms{cell}")
        if self._remarks.left_out:
            self._remarks.say(f"Left out, for the causes above: {', '.join(self._remarks.left_out)}.")
        self._remarks.say("To run it:")
        print(f"hrex campaign {shlex.quote(str(self._request.out))} --out results")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def make_plan(request: Request) -> bool:
    """Returns whether nothing was left out."""
    folder = Folder(request.out, request.inputs, request.jobs or default_jobs())
    with folder.locked():
        return _Planner(request, folder).run()
