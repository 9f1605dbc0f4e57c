"""An OpenMM Topology and System for the molecules of a GROMACS topology."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import openmm
from openmm import app, unit

from hrex._inputs import Reals, to_reals
from hrex.errors import BadInput
from hrex.prepare._coordinates import Coordinates, Pair
from hrex.prepare._elements import natural_masses
from hrex.prepare._gromacs._force_field import Entry
from hrex.prepare._gromacs._functions import Term, add_term, make_site
from hrex.prepare._gromacs._molecule import Molecule, pair_of
from hrex.prepare._gromacs._nonbonded import Nonbonded, split_pairs
from hrex.prepare._gromacs._source import Source
from hrex.prepare._gromacs._topology import Topology

_ELEMENT_MASS_TOLERANCE = 0.2  # dalton; a bead of a coarse-grained model is no element


def _elements(molecule: Molecule) -> list[Any]:
    names, masses = [atom.name for atom in molecule.atoms], [atom.mass for atom in molecule.atoms]
    elements = []
    for atom, mass in zip(molecule.atoms, natural_masses(names, masses, molecule.bonds), strict=True):
        if atom.mass and 1 <= (atom.type.atomic_number or 0) <= 116:
            elements.append(app.Element.getByAtomicNumber(atom.type.atomic_number))
        elif mass:
            nearest = app.Element.getByMass(mass)
            elements.append(nearest if abs(nearest.mass / unit.dalton - mass) < _ELEMENT_MASS_TOLERANCE else None)
        else:
            elements.append(None)
    return elements


def _is_water(elements: list[Any]) -> bool:
    return sorted(each.symbol for each in elements if each) == ["H", "H", "O"]


def _constrain(molecule: Molecule, elements: list[Any], which: Any) -> tuple[dict[Pair, float], list[Term]]:
    """The topology's constraints with those that `which` adds, and the terms that are left."""
    constraints, terms = dict(molecule.constraints), []
    for each in sorted(molecule.terms, key=lambda each: len(each.atoms)):
        has_hydrogen = any(elements[atom] is app.element.hydrogen for atom in each.atoms)
        sides = [constraints.get(pair_of(each.atoms[1], end)) for end in each.atoms[::2]]
        if which and each.function.is_chemical_bond and (has_hydrogen or which is app.AllBonds):
            constraints.setdefault(pair_of(*each.atoms), each.values[0])
        elif which and each.line.section == "angles" and _is_water(elements) and sides[0] and sides[1]:
            one, other, cosine = sides[0], sides[1], math.cos(math.radians(each.values[0]))
            constraints.setdefault(pair_of(*each.atoms[::2]), math.sqrt(one**2 + other**2 - 2 * one * other * cosine))
        elif each.function.convert:
            terms += each.function.convert(each.atoms, each.values)
    return constraints, terms


def _masses(molecule: Molecule, elements: list[Any], hydrogen_mass: float | None, is_water_rigid: bool) -> list[float]:
    masses = [atom.mass for atom in molecule.atoms]
    if hydrogen_mass and not (is_water_rigid and _is_water(elements)):
        for pair in molecule.bonds:
            heavy, light = sorted(pair, key=lambda atom: elements[atom] is app.element.hydrogen)
            if elements[light] is app.element.hydrogen is not elements[heavy] and heavy not in molecule.sites:
                masses[heavy] -= hydrogen_mass - masses[light]
                masses[light] = hydrogen_mass
    return masses


class GromacsTopology:
    def __init__(self, path: Path, include: Path | None, defines: Mapping[str, str], coordinates: Coordinates) -> None:
        source = Source(path, include, defines)
        parsed = Topology(source)
        if (own := sum(len(kind.atoms) * copies for kind, copies in parsed.molecules)) != len(coordinates.positions):
            raise BadInput(f"{coordinates.path} has {len(coordinates.positions)} atoms, but {path} has {own}")
        self.files, self._force_field = source.files, parsed.force_field
        converted = {kind: Molecule(kind, self._force_field) for kind in dict(parsed.molecules)}
        self._molecules = [(converted[kind], copies) for kind, copies in parsed.molecules]
        self._elements = {molecule: _elements(molecule) for molecule in converted.values()}
        self.topology = self._make_topology()

    def _copies(self) -> Iterator[tuple[Molecule, int]]:
        """Each with the index of its first atom."""
        offset = 0
        for molecule, copies in self._molecules:
            for _ in range(copies):
                yield molecule, offset
                offset += len(molecule.atoms)

    def _make_topology(self) -> Any:
        topology = app.Topology()
        for molecule, _ in self._copies():
            chain, atoms, label = topology.addChain(), [], None
            for atom, element in zip(molecule.atoms, self._elements[molecule], strict=True):
                if label != (label := (atom.residue_number, atom.residue)):
                    residue = topology.addResidue(atom.residue, chain)
                atoms.append(topology.addAtom(atom.name, element, residue))
            for one, other in molecule.bonds:
                topology.addBond(atoms[one], atoms[other])
        return topology

    def ties(self) -> list[Pair]:
        return [(one + offset, other + offset) for each, offset in self._copies() for one, other in each.ties]

    def place_of_bond(self, one: int, other: int) -> str:
        molecule, offset = next((each, offset) for each, offset in self._copies() if one < offset + len(each.atoms))
        return str(molecule.bonds[pair_of(one - offset, other - offset)])

    def create_system(
        self,
        constraints: Any,
        rigidWater: bool,
        nonbondedMethod: Any = app.NoCutoff,
        nonbondedCutoff: Any = None,
        switchDistance: Any = None,
        hydrogenMass: Any = None,
        reference: Reals | None = None,
    ) -> Any:
        """With the keywords of OpenMM's readers. `reference` has the positions that restraints pull towards."""
        system = openmm.System()
        if box := self.topology.getPeriodicBoxVectors():
            system.setDefaultPeriodicBoxVectors(*box)
        if not rigidWater and (settles := [line for molecule in self._elements for line in molecule.settles]):
            raise settles[0].fault("this water is rigid even with FLEXIBLE defined, so --flexible-water cannot apply")
        bonded: dict[str, Any] = {}
        nonbonded, offset = Nonbonded(self._force_field, self._elements), 0
        for molecule, copies in self._molecules:
            elements = self._elements[molecule]
            lengths, terms = _constrain(molecule, elements, constraints)
            masses = _masses(molecule, elements, hydrogenMass and hydrogenMass / unit.dalton, len(lengths) == 3)
            exceptions, pairs = split_pairs(molecule)
            for _ in range(copies):
                _add_particles(system, molecule, masses, lengths)
                nonbonded.add(molecule, exceptions, offset)
                for term in terms + pairs:
                    add_term(bonded, term, offset)
                offset += len(masses)
        forces = [*nonbonded.finish(nonbondedMethod, nonbondedCutoff, switchDistance), *bonded.values()]
        restraints = self._restraints(reference, to_reals("box", box, "nanometer") if nonbondedCutoff else None)
        for force in (*forces, *self._cmaps(), *(restraints or [openmm.CMMotionRemover()])):
            system.addForce(force)
        return system

    def _cmaps(self) -> list[Any]:
        force = openmm.CMAPTorsionForce()
        maps: dict[Entry, int] = {}
        for molecule, offset in self._copies():
            for atoms, entry in molecule.cmaps:
                if entry not in maps:  # GROMACS's start at -180° with ψ running fastest, and OpenMM's at 0 with φ
                    size = math.isqrt(len(entry.values))
                    grid = np.roll(np.reshape(entry.values, (size, size)), size // 2, (0, 1))
                    maps[entry] = force.addMap(size, grid.T.ravel().tolist())
                force.addTorsion(maps[entry], *(atom + offset for atom in (*atoms[:4], *atoms[1:])))
        return [force] if maps else []

    def _restraints(self, reference: Reals | None, box: Reals | None) -> list[Any]:
        """`box` is None unless the System is periodic."""
        restraints = [(each, offset) for molecule, offset in self._copies() for each in molecule.position_restraints]
        if not restraints:
            if reference is not None:
                raise BadInput("--reference has no use without [ position_restraints ]: is --define POSRES missing?")
            return []
        if reference is None:
            raise restraints[0][0].line.fault("give the positions to restrain to, as for grompp -r, with --reference")
        uneven = [each.line for each, _ in restraints if len(set(each.values)) > 1]
        if box is not None and uneven and np.tril(box, -1).any():
            raise uneven[0].fault("force constants that differ between the axes need a rectangular box")
        force = _make_restraint_force(box is not None, bool(uneven))
        for each, offset in restraints:
            force.addParticle(each.atoms[0] + offset, [*each.values, *reference[each.atoms[0] + offset]])
        return [force]


def _add_particles(system: Any, molecule: Molecule, masses: list[float], lengths: Mapping[Pair, float]) -> None:
    offset = system.getNumParticles()
    for mass in masses:
        system.addParticle(mass)
    for (one, other), length in lengths.items():
        system.addConstraint(one + offset, other + offset, length)
    for atom, site in molecule.sites.items():
        parents = [parent + offset for parent in site.atoms[1:]]
        system.setVirtualSite(atom + offset, make_site(site.number, parents, site.values))


def _make_restraint_force(is_periodic: bool, is_uneven: bool) -> Any:
    if not is_periodic:
        energy = "kx * (x - x0)^2 + ky * (y - y0)^2 + kz * (z - z0)^2"
    elif is_uneven:
        points = {"x": "x, y0, z0", "y": "x0, y, z0", "z": "x0, y0, z"}
        energy = " + ".join(f"k{axis} * periodicdistance({point}, x0, y0, z0)^2" for axis, point in points.items())
    else:
        energy = "kx * periodicdistance(x, y, z, x0, y0, z0)^2"
    force = openmm.CustomExternalForce(f"0.5 * ({energy})")
    force.setName("position restraints")
    for name in ("kx", "ky", "kz", "x0", "y0", "z0"):
        force.addPerParticleParameter(name)
    return force
