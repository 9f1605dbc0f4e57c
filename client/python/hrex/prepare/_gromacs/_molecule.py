"""One molecule type, with every parameter looked up. Atoms count from 0 within it."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from hrex.prepare._coordinates import Pair
from hrex.prepare._gromacs._force_field import Entry, ForceField
from hrex.prepare._gromacs._functions import ATOM_COUNTS, Atoms, Function, Term, find_function, state_a
from hrex.prepare._gromacs._source import Line
from hrex.prepare._gromacs._topology import Atom, MoleculeType, function_number

_SITE_SECTIONS = ("virtual_sites2", "virtual_sites3")


def pair_of(one: int, other: int) -> Pair:
    return min(one, other), max(one, other)


@dataclass(frozen=True)
class Interaction:
    line: Line
    number: int
    """Its function type."""
    function: Function
    atoms: Atoms
    values: tuple[float, ...]


class Molecule:
    def __init__(self, kind: MoleculeType, force_field: ForceField) -> None:
        self.atoms = kind.atoms
        self.terms: list[Interaction] = []
        self.pairs: list[Term] = []
        """With the product of the charges, C6 and C12."""
        self.cmaps: list[tuple[Atoms, Entry]] = []
        self.position_restraints: list[Interaction] = []
        self.sites: dict[int, Interaction] = {}
        self.constraints: dict[Pair, float] = {}
        self.settles: list[Line] = []
        self.bonds: dict[Pair, Line] = {}
        """As a viewer would draw them."""
        self.ties: list[Pair] = []
        """Atoms that interact as they stand, and so must be in one image of the box."""
        self.exclusions: set[Pair] = set()
        self._kind, self._force_field = kind, force_field
        self._neighbours: dict[int, set[int]] = defaultdict(set)
        for line in kind.lines:
            self._read(line)
        self._exclude_neighbours()
        for index, atom in enumerate(self.atoms):
            self._check_atom(atom, index in self.sites)
        self._check_sites()

    def _read(self, line: Line) -> None:
        if line.section == "exclusions":
            first, *others = self._kind.atoms_of(line)
            self.exclusions.update(pair_of(first, other) for other in others if other != first)
            self.ties += [(first, other) for other in others]
            return
        if line.section not in ATOM_COUNTS:
            raise line.fault("this section is not supported")
        atoms, number = self._kind.atoms_of(line), function_number(line)
        function = find_function(line, number)
        self.ties += itertools.pairwise(atoms)
        if function.is_chemical_bond:
            self.bonds[pair_of(*atoms)] = line
            self._neighbours[atoms[0]].add(atoms[1])
            self._neighbours[atoms[1]].add(atoms[0])
        if line.section == "cmap":
            self._add_cmap(line, atoms)
        elif line.section == "pairs":
            self._add_pair(line, number, function, atoms)
        elif function.parameters:
            for values in self._parameters(line, number, function, atoms):
                self._add(Interaction(line, number, function, self._kind.reordered.get(line, atoms), values))

    def _missing(self, line: Line, atoms: Atoms) -> Exception:
        names = " ".join(self.atoms[atom].type.name for atom in atoms)
        return line.fault(f"it has no parameters, and the force field has none for {names}")

    def _parameters(self, line: Line, number: int, function: Function, atoms: Atoms) -> list[tuple[float, ...]]:
        if given := line.reals(len(atoms) + 1):
            return [state_a(line, given, function)]
        if line.section in _SITE_SECTIONS:
            raise line.fault("a virtual site needs its parameters on its line: they are not worked out from the bonds")
        entries = self._force_field.look_up(line.section, number, [self.atoms[atom].type for atom in atoms])
        if not entries:
            raise self._missing(line, atoms)
        return [state_a(entry.line, entry.values, function) for entry in entries]

    def _add(self, each: Interaction) -> None:
        if each.line.section == "constraints":
            self._constrain(each.line, pair_of(*each.atoms), each.values[0])
        elif each.line.section == "settles":
            self._settle(each.line, each.atoms[0], *each.values)
        elif each.line.section == "position_restraints":
            self.position_restraints.append(each)
        elif each.line.section not in _SITE_SECTIONS:
            self.terms.append(each)
        elif self.sites.setdefault(each.atoms[0], each) is not each:
            raise each.line.fault(f"atom {each.atoms[0] + 1} is a virtual site already")

    def _constrain(self, line: Line, pair: Pair, length: float) -> None:
        if length <= 0:
            raise line.fault("flexible constraints, of length 0, are not supported")
        if self.constraints.setdefault(pair, length) != length:
            raise line.fault("these atoms are constrained to another length already")

    def _settle(self, line: Line, oxygen: int, bond: float, span: float) -> None:
        """Unlike other constraints, these make no exclusions."""
        if oxygen + 2 >= len(self.atoms):
            raise line.fault("two hydrogens must follow the atom that it names")
        self.settles.append(line)
        for hydrogen in (oxygen + 1, oxygen + 2):
            self._constrain(line, (oxygen, hydrogen), bond)
            self.bonds[oxygen, hydrogen] = line
        self._constrain(line, (oxygen + 1, oxygen + 2), span)

    def _add_cmap(self, line: Line, atoms: Atoms) -> None:
        if len(line.fields) > len(atoms) + 1:
            raise line.fault("it takes no parameters")
        five = [self.atoms[atom] for atom in atoms]
        if not (entry := self._force_field.find_cmap([each.type for each in five], [each.residue for each in five])):
            raise self._missing(line, atoms)
        self.cmaps.append((atoms, entry))

    def _add_pair(self, line: Line, number: int, function: Function, atoms: Atoms) -> None:
        one, other = (self.atoms[atom] for atom in atoms)
        charges = self._force_field.coulomb_scale * one.charge * other.charge
        if number == 2 or len(line.fields) > 3:
            values = state_a(line, line.reals(3), function)
            charges = math.prod(values[:3]) if number == 2 else charges
            coefficients = self._force_field.coefficients(*values[-2:])
        elif found := self._force_field.pair(one.type, other.type):
            coefficients = found
        else:
            raise self._missing(line, atoms)
        self.pairs.append(Term("pairs", pair_of(*atoms), (charges, *coefficients)))

    def _exclude_neighbours(self) -> None:
        for atom in list(self._neighbours):
            reached, edge = {atom}, {atom}
            for _ in range(min(self._kind.excluded_bonds, len(self.atoms))):
                edge = set().union(*(self._neighbours[each] for each in edge)) - reached
                reached |= edge
            self.exclusions.update((atom, other) for other in reached if other > atom)

    def _check_atom(self, atom: Atom, is_site: bool) -> None:
        line = atom.line
        if len(line.fields) > 8:
            given = line.reals(9)
            state_b = (*given, *(atom.type.charge, atom.type.mass)[len(given) :])
            if line.fields[8] != atom.type.name or state_b != (atom.charge, atom.mass):
                raise line.fault("state B differs from state A, and perturbed topologies are not supported")
        if atom.type.is_shell:
            raise line.fault(f"{atom.name} is a shell, and polarisable models are not supported")
        if is_site and atom.mass:
            raise line.fault(f"{atom.name} is a virtual site, but has a mass")
        if not is_site and atom.mass <= 0:
            raise line.fault(f"{atom.name} has no mass, but is not a virtual site")

    def _check_sites(self) -> None:
        for site in self.sites.values():
            if self._has_site(site.atoms[1:]):
                raise site.line.fault("a virtual site that is built on another is not supported")
        for line in self._kind.lines if self.sites else ():
            is_exempt = line.section in ("exclusions", "pairs", *_SITE_SECTIONS)
            is_exempt |= line.section == "bonds" and function_number(line) == 5
            if not is_exempt and self._has_site(self._kind.atoms_of(line)):
                raise line.fault("a bonded term on a virtual site is not supported: GROMACS drops some of those")

    def _has_site(self, atoms: Collection[int]) -> bool:
        return any(atom in self.sites for atom in atoms)
