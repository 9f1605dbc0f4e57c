"""Energies and forces from the user's own OpenMM, set up so that they can be compared."""

import copy
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import openmm
from openmm import unit

from hrex._inputs import Reals
from hrex.errors import BadInput
from hrex.verify._checks import largest

Parameters = Mapping[str, float]

_COULOMB = 138.93545764438198  # kJ/mol nm/e²
_MADELUNG = 2.837297479  # of a cubic lattice of like charges in a neutralising background
_RECIPROCAL_GROUP, _IDLE_GROUP = 30, 31  # each force that is being evaluated has one of those below
_PAIR_FORCES = (openmm.NonbondedForce, openmm.CustomNonbondedForce)
_SHIFTS = 7


@dataclass(frozen=True, eq=False)
class Reference:
    """One state."""

    by_force: Reals
    forces: Reals
    largest_forces: Reals
    """That of each force alone."""
    shifted: Reals
    """[shift, force]: each energy with the system moved through the box, minus that in `by_force`."""
    background: float
    """The net-charge term if this OpenMM lacks it, and then it is not in `by_force`; else 0."""
    self_energy: float
    """The size of PME's self term, which other sums cancel: their rounding goes with it."""


def _deserialize(xml: bytes, kind: Any) -> Any:
    try:
        made = openmm.XmlSerializer.deserialize(xml.decode("utf-8-sig"))
    except (openmm.OpenMMException, ValueError) as error:
        raise BadInput(f"OpenMM {openmm.__version__} cannot read the {kind.__name__}: {error}") from error
    if not isinstance(made, kind):
        raise BadInput(f"a {type(made).__name__} was given where a {kind.__name__} belongs")
    return made


def _choose_platform(name: str | None, is_triclinic: bool) -> Any:
    platforms = map(openmm.Platform.getPlatform, range(openmm.Platform.getNumPlatforms()))
    available = {platform.getName().lower(): platform for platform in platforms}
    wanted = (name or ("CPU" if is_triclinic else "Reference")).lower()
    if wanted not in available:
        names = ", ".join(platform.getName() for platform in available.values())
        raise BadInput(f"this OpenMM has no platform {name or 'CPU'}, only {names}")
    if wanted == "reference" and is_triclinic:
        raise BadInput("OpenMM's Reference platform can miss pairs in a triclinic box: choose another, such as CPU")
    return available[wanted]


class Oracle:
    def __init__(self, system: bytes, state: bytes, platform: str | None) -> None:
        self._system = _deserialize(system, openmm.System)
        frame = _deserialize(state, openmm.State)
        self._positions = frame.getPositions(asNumpy=True).value_in_unit(unit.nanometer)
        self._box = frame.getPeriodicBoxVectors(asNumpy=True).value_in_unit(unit.nanometer)
        is_triclinic = self._system.usesPeriodicBoundaryConditions() and bool(np.tril(self._box, -1).any())
        self._shifts = np.random.default_rng(0).random((_SHIFTS if is_triclinic else 1, 3)) @ self._box
        self._platform = _choose_platform(platform, is_triclinic)
        self._properties = {"Precision": "double"} if "Precision" in self._platform.getPropertyNames() else {}
        self.version: str = openmm.__version__
        self.platform: str = self._platform.getName()
        self.precision = "double" if self._properties or self.platform == "Reference" else "mixed"
        self.real_atoms = np.flatnonzero([not self._system.isVirtualSite(i) for i in range(len(self._positions))])
        self.pme_index: int | None = None
        self.pme_grid: tuple[int, ...] | None = None
        self.pinned_system = system
        self._adds_no_background = False
        self._parts = [_parts(force) for force in self._system.getForces()]
        for index, parts in enumerate(self._parts):
            for part in parts:
                if isinstance(part, openmm.NonbondedForce) and part.getNonbondedMethod() in (part.PME, part.LJPME):
                    self._pin_pme(index, part)
        if self.pme_index is not None:
            self._system = _deserialize(self.pinned_system, openmm.System)
            self._parts = [_parts(force) for force in self._system.getForces()]

    def _context(self, system: Any) -> Any:
        try:
            return openmm.Context(system, openmm.VerletIntegrator(0.001), self._platform, self._properties)
        except openmm.OpenMMException as error:
            raise BadInput(f"OpenMM's {self.platform} platform refuses the System: {error}") from error

    def _pin_pme(self, index: int, force: Any) -> None:
        """To what the platform picks, since it may round a grid even if that is given."""
        force.setReciprocalSpaceForceGroup(_RECIPROCAL_GROUP)
        alone = openmm.System()  # a force inside another cannot be asked for its grid
        alone.setDefaultPeriodicBoxVectors(*self._system.getDefaultPeriodicBoxVectors())
        for _ in self._positions:
            alone.addParticle(1)
        asked = copy.deepcopy(force)
        alone.addForce(asked)
        context = self._context(alone)
        context.setPositions(self._positions)
        _evaluate(context, _RECIPROCAL_GROUP)  # the CPU platform settles its grid only now
        self._alpha, *grid = asked.getPMEParametersInContext(context)
        pinned = dict(zip(("alpha", "nx", "ny", "nz"), (self._alpha, *grid), strict=True))
        if force.getNonbondedMethod() == force.LJPME:
            pinned.update(
                zip(("ljAlpha", "ljnx", "ljny", "ljnz"), asked.getLJPMEParametersInContext(context), strict=True)
            )
        self.pinned_system = _with_nonbonded_attributes(openmm.XmlSerializer.serialize(self._system), pinned).encode()
        self.pme_index, self.pme_grid = index, tuple(grid)
        self._adds_no_background = self._lacks_background()
        charges = (force.getParticleParameters(atom)[0] for atom in range(force.getNumParticles()))
        self._charges = np.array([charge.value_in_unit(unit.elementary_charge) for charge in charges])
        self._offsets = [force.getParticleParameterOffset(i) for i in range(force.getNumParticleParameterOffsets())]

    def _lacks_background(self) -> bool:
        """Asks the platform itself, with one ion in a cube: the exact energy of that is known."""
        edge, alpha = 2.0, 3.0
        system, force = openmm.System(), openmm.NonbondedForce()
        system.addParticle(1)
        system.setDefaultPeriodicBoxVectors(*np.eye(3) * edge)
        force.addParticle(1, 1, 0)
        force.setNonbondedMethod(force.PME)
        force.setCutoffDistance(0.9)
        force.setPMEParameters(alpha, 24, 24, 24)
        system.addForce(force)
        context = self._context(system)
        context.setPositions(np.zeros((1, 3)))
        excess = _evaluate(context, 0)[0] + _COULOMB * _MADELUNG / (2 * edge)
        return excess > -_background(1, edge**3, alpha) / 2

    def _ewald_terms(self, parameters: Parameters) -> tuple[float, float]:
        if self.pme_index is None:
            return 0, 0
        charges = self._charges.copy()
        for name, atom, scale, *_ in self._offsets:
            charges[atom] += parameters[name] * scale
        missing = _background(charges.sum(), np.diag(self._box).prod(), self._alpha) if self._adds_no_background else 0
        return missing, float(_COULOMB * self._alpha / math.sqrt(math.pi) * (charges @ charges))

    def _blank(self, parameters: Parameters) -> Reference:
        by_force, forces = np.zeros(self._system.getNumForces()), np.zeros_like(self._positions)
        shifted = np.zeros((len(self._shifts), len(by_force)))
        return Reference(by_force, forces, np.zeros_like(by_force), shifted, *self._ewald_terms(parameters))

    def _context_for(self, indices: range) -> Any:
        for index, force in enumerate(self._system.getForces()):
            force.setForceGroup(index - indices.start if index in indices else _IDLE_GROUP)
        context = self._context(self._system)
        if self._system.usesPeriodicBoundaryConditions():
            context.setPeriodicBoxVectors(*self._box)
        self._set_positions(context)
        return context

    def _set_positions(self, context: Any, shift: Reals | float = 0) -> None:
        context.setPositions(self._positions + shift)
        context.computeVirtualSites()

    def _evaluate_pairs(self, context: Any, group: int) -> tuple[Reals, Reals]:
        """In a small triclinic box, even the CPU platform of some releases misses pairs, and which ones depends on
        where the atoms lie. So a sum over pairs is taken at several shifts, which leave its true value alone."""
        answers = []
        for shift in self._shifts:
            self._set_positions(context, shift)
            answers.append(_evaluate(context, group))
        self._set_positions(context)
        energies, forces = zip(*answers, strict=True)
        return np.array(energies), np.median(forces, axis=0)

    def _evaluate_force(self, context: Any, index: int, group: int) -> tuple[Reals, Reals]:
        """Its energy at each shift, or just one, and its forces."""
        if len(self._shifts) > 1 and any(isinstance(part, _PAIR_FORCES) for part in self._parts[index]):
            energies, forces = self._evaluate_pairs(context, group)
        else:
            energies, forces = map(np.array, _evaluate(context, group))
        energy, mesh_forces = _evaluate(context, _RECIPROCAL_GROUP) if index == self.pme_index else (0, 0)
        return energies + energy, forces + mesh_forces

    def _add_force(self, context: Any, index: int, group: int, states: list[tuple[Parameters, Reference]]) -> None:
        parts = [part for part in self._parts[index] if hasattr(part, "getNumGlobalParameters")]
        names = [part.getGlobalParameterName(i) for part in parts for i in range(part.getNumGlobalParameters())]
        for values, alike in itertools.groupby(states, lambda state: [state[0][name] for name in names]):
            for name, value in zip(names, values, strict=True):
                context.setParameter(name, value)
            energies, forces = self._evaluate_force(context, index, group)
            for _, reference in alike:
                reference.by_force[index] = np.median(energies)
                reference.shifted[:, index] = energies - reference.by_force[index]
                reference.forces[:] += forces
                reference.largest_forces[index] = largest(forces)

    def evaluate(self, states: Sequence[Parameters]) -> list[Reference]:
        count = self._system.getNumForces()
        found = [(parameters, self._blank(parameters)) for parameters in states]
        for first in range(0, count, _RECIPROCAL_GROUP):
            indices = range(first, min(count, first + _RECIPROCAL_GROUP))
            context = self._context_for(indices)
            for group, index in enumerate(indices):
                self._add_force(context, index, group, found)
        return [reference for _, reference in found]


def _parts(force: Any) -> list[Any]:
    """The force, and copies of an ATMForce's inner forces: OpenMM hands those out without their classes."""
    count = force.getNumForces() if isinstance(force, openmm.ATMForce) else 0
    return [force, *(openmm.XmlSerializer.clone(force.getForce(index)) for index in range(count))]


def _with_nonbonded_attributes(xml: str, values: Mapping[str, float]) -> str:
    def rewrite(tag: re.Match[str]) -> str:
        return re.sub(f' ({"|".join(values)})="[^"]*"', lambda old: f' {old[1]}="{values[old[1]]!r}"', tag[0])

    return re.sub(r'<Force [^>]*type="NonbondedForce"[^>]*>', rewrite, xml)


def _evaluate(context: Any, group: int) -> tuple[float, Reals]:
    answer = context.getState(getEnergy=True, getForces=True, groups={group})
    energy, forces = answer.getPotentialEnergy(), answer.getForces(asNumpy=True)
    return energy.value_in_unit_system(unit.md_unit_system), forces.value_in_unit_system(unit.md_unit_system)


def _background(charge: float, volume: float, alpha: float) -> float:
    return float(-_COULOMB * math.pi * charge**2 / (2 * volume * alpha**2))
