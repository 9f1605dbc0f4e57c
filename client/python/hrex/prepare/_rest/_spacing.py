"""Spaces the states at equal thermodynamic length, by an estimate that needs no dynamics.

The length is the integral over ln s of the standard deviation of du / d ln s, where u is the reduced energy. Its
variance has a part for each hot atom, which does not change with s, and a part from the solvent's response to the hot
charges. By linear response, that is s |ΔG| / 2kT for a polar solvation free energy ΔG. It is what makes an ion need
more states than a neutral molecule of its size.
"""

import math
from collections.abc import Mapping
from xml.etree.ElementTree import Element

import numpy as np

from hrex._inputs import Reals

_GAS_CONSTANT = 0.00831446261815324  # kJ/mol/K
_COULOMB = 138.935458  # kJ/mol nm / e^2

# These two are rough. Peptides and ligands in vacuum showed from 0.2 to 0.9 for each atom, and alanine dipeptide in
# water a variance of about 25 at s = 1, which the radius is chosen to match.
_VARIANCE_PER_ATOM = 0.55
_BORN_RADIUS = 0.18  # nm

_STEP = 1.3  # standard deviations between neighbours, at which 36% of swaps are accepted
_MOST_PAIRS_AT_ONCE = 1 << 21
_MOST_CHARGES = 10_000  # their pairs take some seconds; any others are taken to be like them


def _vectors(parent: Element | None) -> Reals:
    return np.array([[float(row.attrib[axis]) for axis in "xyz"] for row in ([] if parent is None else parent)])


def _solvation_energy(charges: Reals, positions: Reals, box: Reals) -> float:
    """Minus ΔG, by Still's formula with one Born radius for all atoms."""
    total, fractions, rows = 0.0, positions @ np.linalg.inv(box), _MOST_PAIRS_AT_ONCE // len(charges)
    for first in range(0, len(charges), rows):
        gaps = fractions[first : first + rows, None] - fractions
        squares = np.square((gaps - np.rint(gaps)) @ box).sum(axis=2)
        kernel = (squares + _BORN_RADIUS**2 * np.exp(-squares / (4 * _BORN_RADIUS**2))) ** -0.5
        total += float(charges[first : first + rows] @ kernel @ charges)
    return max(0.0, _COULOMB * total / 2)


def solvent_variance(
    system: Element, state: Element, hot: set[int], parameters: Mapping[str, float], temperature: float
) -> float:
    """At s = 1. It is 0 without explicit solvent: where there is no box, or most atoms are hot."""
    force = system.find("Forces//Force[@type='NonbondedForce']")
    if force is None or int(force.attrib["method"]) < 2:
        return 0.0
    charges = np.array([float(row.attrib["q"]) for row in force.iterfind("Particles/Particle")])
    if 2 * len(hot) > len(charges):
        return 0.0
    for offset in force.iterfind("ParticleOffsets/Offset"):
        charges[int(offset.attrib["particle"])] += parameters[offset.attrib["parameter"]] * float(offset.attrib["q"])
    box = _vectors(state.find("PeriodicBoxVectors"))
    box = box if box.size else _vectors(system.find("PeriodicBoxVectors"))
    atoms = sorted(hot)[:_MOST_CHARGES]
    energy = _solvation_energy(charges[atoms], _vectors(state.find("Positions"))[atoms], box) * len(hot) / len(atoms)
    return energy / (2 * _GAS_CONSTANT * temperature)


def space_evenly(hot_atoms: int, solvent: float, least_s: float, count: int | None) -> Reals:
    """The values of s, from 1 down to `least_s`. Without `count`, there are as many as good overlap takes."""
    logs = np.linspace(0, math.log(least_s), 1001)
    deviations = np.sqrt(_VARIANCE_PER_ATOM * hot_atoms + solvent * np.exp(logs))
    lengths = np.append(0, np.cumsum(-np.diff(logs) * (deviations[1:] + deviations[:-1]) / 2))
    count = count or 1 + math.ceil(lengths[-1] / _STEP)
    scales: Reals = np.exp(np.interp(np.linspace(0, lengths[-1], count), lengths, logs))
    return scales
