"""Coulomb and Lennard-Jones forces, with just the exclusions and pairs that a topology has."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import openmm
from openmm import app

from hrex.prepare._coordinates import Pair
from hrex.prepare._gromacs._force_field import AtomType, ForceField
from hrex.prepare._gromacs._functions import Term
from hrex.prepare._gromacs._molecule import Molecule

Exceptions = dict[Pair, tuple[float, float, float]]
_EXCLUDED = (0.0, 1.0, 0.0)


def split_pairs(molecule: Molecule) -> tuple[Exceptions, list[Term]]:
    """NonbondedForce's exceptions, and the pairs that cannot be one: GROMACS adds each line of [ pairs ], even if the
    atoms are not excluded or are listed twice."""
    exceptions, others = dict.fromkeys(sorted(molecule.exclusions), _EXCLUDED), []
    for term in molecule.pairs:
        (charges, c6, c12), pair = term.values, (term.atoms[0], term.atoms[1])
        if exceptions.get(pair) is _EXCLUDED and c6 > 0 and c12 > 0:
            exceptions[pair] = charges, (c12 / c6) ** (1 / 6), c6**2 / (4 * c12)
        elif exceptions.get(pair) is _EXCLUDED and c6 == c12 == 0:
            exceptions[pair] = charges, 1.0, 0.0
        else:
            others.append(term)
    return exceptions, others


class Nonbonded:
    def __init__(self, force_field: ForceField, molecules: Iterable[Molecule]) -> None:
        types = list(dict.fromkeys(atom.type for molecule in molecules for atom in molecule.atoms))
        is_combined = all(force_field.is_combined(one, other) for one in types for other in types)
        self._standard, self._custom = openmm.NonbondedForce(), None
        self._parameters: dict[AtomType, list[float]] = {}
        if not is_combined:
            self._custom = _tabulated(force_field, types)
            self._parameters = {kind: [index] for index, kind in enumerate(types)}
        elif force_field.combination_rule != 2:
            self._custom = _custom("b1 * b2 / r^12 - a1 * a2 / r^6", "a", "b")
            self._parameters = {kind: list(map(math.sqrt, force_field.nonbonded(kind, kind))) for kind in types}

    def add(self, molecule: Molecule, exceptions: Exceptions, offset: int) -> None:
        for atom in molecule.atoms:
            self._standard.addParticle(atom.charge, *((1, 0) if self._custom else atom.type.lennard_jones))
            if self._custom:
                self._custom.addParticle(self._parameters[atom.type])
        for (one, other), values in exceptions.items():
            self._standard.addException(one + offset, other + offset, *values)
            if self._custom:
                self._custom.addExclusion(one + offset, other + offset)

    def finish(self, method: Any, cutoff: Any, switch: Any) -> list[Any]:
        forces = [self._standard, *([self._custom] if self._custom else [])]
        if method is not app.NoCutoff:
            for force in forces:
                force.setNonbondedMethod(force.CutoffPeriodic)
                force.setCutoffDistance(cutoff)
                if switch:
                    force.setUseSwitchingFunction(True)
                    force.setSwitchingDistance(switch)
            if self._custom:
                self._custom.setUseLongRangeCorrection(True)
        if method is app.PME:
            self._standard.setNonbondedMethod(self._standard.PME)
        return forces


def _custom(expression: str, *parameters: str) -> Any:
    force = openmm.CustomNonbondedForce(expression)
    force.setName("Lennard-Jones")
    for name in parameters:
        force.addPerParticleParameter(name)
    return force


def _tabulated(force_field: ForceField, types: Sequence[AtomType]) -> Any:
    force = _custom("c12(type1, type2) / r^12 - c6(type1, type2) / r^6", "type")
    tables = zip(*(force_field.nonbonded(one, other) for one in types for other in types), strict=True)
    for name, values in zip(("c6", "c12"), tables, strict=True):
        force.addTabulatedFunction(name, openmm.Discrete2DFunction(len(types), len(types), values))
    return force
