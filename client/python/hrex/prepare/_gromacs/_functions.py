"""The list of the function types that are converted, and what each becomes in OpenMM."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import openmm

from hrex.prepare._gromacs._source import Line

COULOMB = 138.93545764438198  # kJ/mol nm/e²

ATOM_COUNTS = {
    **{"bonds": 2, "pairs": 2, "constraints": 2, "angles": 3, "dihedrals": 4, "cmap": 5, "settles": 1},
    **{"virtual_sites2": 3, "virtual_sites3": 4, "position_restraints": 1, "dihedral_restraints": 4},
}

_DEVIATION = f"deviation = abs(theta - theta0 - {math.tau} * floor((theta - theta0) / {math.tau} + 0.5))"
_STANDARD_FORCES = {
    "bonds": openmm.HarmonicBondForce,
    "angles": openmm.HarmonicAngleForce,
    "periodic dihedrals": openmm.PeriodicTorsionForce,
    "Ryckaert-Bellemans dihedrals": openmm.RBTorsionForce,
}
_CUSTOM_FORCES = {
    "GROMOS bonds": ("0.25 * k * (r^2 - r0^2)^2", "r0 k"),
    "Morse bonds": ("depth * (1 - exp(-beta * (r - r0)))^2", "r0 depth beta"),
    "pairs": (f"{COULOMB} * charges / r + c12 / r^12 - c6 / r^6", "charges c6 c12"),
    "GROMOS angles": ("0.5 * k * (cos(theta) - cos(theta0))^2", "theta0 k"),
    "restricted angles": ("0.5 * k * ((cos(theta) - cos(theta0)) / sin(theta))^2", "theta0 k"),
    "harmonic dihedrals": (f"0.5 * k * deviation^2; {_DEVIATION}", "theta0 k"),
    "dihedral restraints": (f"0.5 * k * max(0, deviation - width)^2; {_DEVIATION}", "theta0 width k"),
}
_NOUNS = {2: "Bond", 3: "Angle", 4: "Torsion"}  # in the names of OpenMM's classes and methods, by the number of atoms

Atoms = tuple[int, ...]


@dataclass(frozen=True)
class Term:
    force: str
    atoms: Atoms
    values: tuple[float, ...]


def add_term(forces: dict[str, Any], term: Term, offset: int) -> None:
    """To the force that it names, which is made if it is the first."""
    noun = _NOUNS[len(term.atoms)]
    if term.force not in forces:
        forces[term.force] = _make_force(term.force, noun)
    values = term.values if term.force in _STANDARD_FORCES else [term.values]
    getattr(forces[term.force], f"add{noun}")(*(atom + offset for atom in term.atoms), *values)


def _make_force(name: str, noun: str) -> Any:
    if name in _STANDARD_FORCES:
        return _STANDARD_FORCES[name]()
    expression, parameters = _CUSTOM_FORCES[name]
    force = getattr(openmm, f"Custom{noun}Force")(expression)
    force.setName(name)
    for parameter in parameters.split():
        getattr(force, f"addPer{noun}Parameter")(parameter)
    return force


Converter = Callable[[Atoms, Sequence[float]], list[Term]]


def _as(force: str, angles: int = 0) -> Converter:
    """With the parameters in GROMACS's order, of which the first few may be in degrees."""
    return lambda atoms, values: [Term(force, atoms, (*map(math.radians, values[:angles]), *values[angles:]))]


def _urey_bradley(atoms: Atoms, values: Sequence[float]) -> list[Term]:
    return _as("angles", 1)(atoms, values[:2]) + (_as("bonds")(atoms[::2], values[2:]) if values[3] else [])


def _periodic(atoms: Atoms, values: Sequence[float]) -> list[Term]:
    phase, k, multiplicity = math.radians(values[0]), values[1], int(values[2])
    if k and not multiplicity:  # a constant, which OpenMM's periodic force refuses
        return [Term("Ryckaert-Bellemans dihedrals", atoms, (k * (1 + math.cos(phase)), 0, 0, 0, 0, 0))]
    return [Term("periodic dihedrals", atoms, (abs(multiplicity), -phase if multiplicity < 0 else phase, k))] * bool(k)


def _fourier(atoms: Atoms, values: Sequence[float]) -> list[Term]:
    f1, f2, f3, f4 = values
    powers = (f2 + (f1 + f3) / 2, (3 * f3 - f1) / 2, 4 * f4 - f2, -2 * f3, -4 * f4, 0)
    return [Term("Ryckaert-Bellemans dihedrals", atoms, powers)]


@dataclass(frozen=True)
class Function:
    parameters: int
    """Of state A."""
    convert: Converter | None = None
    """None for what is not simply a term of a force."""
    is_chemical_bond: bool = False
    """Such bonds make the exclusions."""


_FUNCTIONS = {
    ("bonds", 1): Function(2, _as("bonds"), is_chemical_bond=True),
    ("bonds", 2): Function(2, _as("GROMOS bonds"), is_chemical_bond=True),
    ("bonds", 3): Function(3, _as("Morse bonds"), is_chemical_bond=True),
    ("bonds", 5): Function(0, is_chemical_bond=True),
    ("bonds", 6): Function(2, _as("bonds")),
    ("pairs", 1): Function(2),
    ("pairs", 2): Function(5),
    ("angles", 1): Function(2, _as("angles", 1)),
    ("angles", 2): Function(2, _as("GROMOS angles", 1)),
    ("angles", 5): Function(4, _urey_bradley),
    ("angles", 10): Function(2, _as("restricted angles", 1)),
    ("dihedrals", 1): Function(3, _periodic),
    ("dihedrals", 2): Function(2, _as("harmonic dihedrals", 1)),
    ("dihedrals", 3): Function(6, _as("Ryckaert-Bellemans dihedrals")),
    ("dihedrals", 4): Function(3, _periodic),
    ("dihedrals", 5): Function(4, _fourier),
    ("dihedrals", 9): Function(3, _periodic),
    ("cmap", 1): Function(0),
    ("constraints", 1): Function(1, is_chemical_bond=True),
    ("constraints", 2): Function(1),
    ("settles", 1): Function(2),
    ("virtual_sites2", 1): Function(1),
    ("virtual_sites3", 1): Function(2),
    ("virtual_sites3", 2): Function(2),
    ("virtual_sites3", 3): Function(2),
    ("virtual_sites3", 4): Function(3),
    ("position_restraints", 1): Function(3),
    ("dihedral_restraints", 1): Function(3, _as("dihedral restraints", 2)),
}


def find_function(line: Line, number: int) -> Function:
    if (line.section, number) not in _FUNCTIONS:
        known = ", ".join(str(each) for section, each in _FUNCTIONS if section == line.section)
        raise line.fault(f"function type {number} is not supported, only {known}")
    return _FUNCTIONS[line.section, number]


def state_a(line: Line, values: tuple[float, ...], function: Function) -> tuple[float, ...]:
    """The parameters, of which state B may only be a repetition."""
    count = function.parameters
    if not count <= len(values) <= 2 * count:
        raise line.fault(f"it has {len(values)} parameters, but its function type takes {count}")
    if values[count:] != values[: len(values) - count]:
        raise line.fault("state B differs from state A, and perturbed topologies are not supported")
    if function.convert is _periodic and not values[2].is_integer():
        raise line.fault(f"the multiplicity {values[2]:g} is not a whole number")
    return values[:count]


def make_site(number: int, parents: Sequence[int], values: Sequence[float]) -> Any:
    """A virtual site of that function type."""
    if len(parents) == 2:
        return openmm.TwoParticleAverageSite(*parents, 1 - values[0], values[0])
    if number == 1:
        return openmm.ThreeParticleAverageSite(*parents, 1 - sum(values), *values)
    if number == 4:
        return openmm.OutOfPlaneSite(*parents, *values)
    first, distance = values
    if number == 2:  # along the line to a point between the other two parents
        x_weights, place = [-1, 1 - first, first], [distance, 0, 0]
    else:  # at an angle, in the parents' plane
        x_weights = [-1, 1, 0]
        place = [distance * math.cos(math.radians(first)), distance * math.sin(math.radians(first)), 0]
    return openmm.LocalCoordinatesSite(parents, [1, 0, 0], x_weights, [0, -1, 1], openmm.Vec3(*place))
