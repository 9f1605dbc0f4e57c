"""The sections of a topology that give parameters by atom type, and GROMACS's rules for looking them up."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from hrex.prepare._gromacs._functions import ATOM_COUNTS
from hrex.prepare._gromacs._source import Line, is_number

_TABLES = {"bondtypes": "bonds", "constrainttypes": "constraints", "angletypes": "angles", "dihedraltypes": "dihedrals"}
_UNUSED = ("implicit_genborn_params", "implicit_surface_params")  # by GROMACS too
SECTIONS = ("defaults", "atomtypes", "pairtypes", "nonbond_params", "cmaptypes", *_TABLES, *_UNUSED)
WILDCARD = "X"

Names = tuple[str, ...]


@dataclass(frozen=True)
class AtomType:
    name: str
    bonded_name: str
    atomic_number: int | None
    mass: float
    charge: float
    is_shell: bool
    lennard_jones: tuple[float, float]
    """Sigma and epsilon; under combination rule 1, C6 and C12."""


@dataclass(frozen=True)
class Entry:
    """A line of parameters for these types."""

    names: Names
    values: tuple[float, ...]
    line: Line


def _leading_numbers(fields: Sequence[str]) -> tuple[float, ...]:
    return tuple(map(float, itertools.takewhile(is_number, fields)))


def _either_way(names: Names) -> Names:
    return min(names, names[::-1])


def _is_particle_type(text: str) -> bool:
    return len(text) == 1 and text.isalpha()


class ForceField:
    def __init__(self) -> None:
        self.combination_rule = 0
        self.atom_types: dict[str, AtomType] = {}
        self.coulomb_scale = self._lennard_jones_scale = 1.0
        self._generates_pairs = False
        self._tables: dict[tuple[str, int], dict[Names, list[Entry]]] = defaultdict(dict)
        self._matches: dict[tuple[int, Names], list[Entry]] = {}
        self._cmaps: list[Entry] = []

    def read(self, line: Line) -> None:
        if line.section == "defaults":
            self._read_defaults(line)
        elif not self.combination_rule:
            raise line.fault("[ defaults ] must come first")
        elif line.section == "atomtypes":
            self._read_atom_type(line)
        elif line.section == "cmaptypes":
            self._read_cmap(line)
        elif line.section == "dihedraltypes":
            self._read_dihedral(line)
        elif line.section not in _UNUSED:
            section = _TABLES.get(line.section, line.section)
            count = ATOM_COUNTS.get(section, 2)
            if line.integer(count) != 1 and section == "nonbond_params":
                raise line.fault("only function type 1, Lennard-Jones, is supported")
            entry = Entry(line.fields[:count], _leading_numbers(line.fields[count + 1 :]), line)
            self._tables[section, line.integer(count)][_either_way(entry.names)] = [entry]

    def _read_defaults(self, line: Line) -> None:
        if self.combination_rule:
            raise line.fault("there are defaults already: two force fields are included")
        if line.integer(0) != 1:
            raise line.fault("only the non-bonded function type 1, Lennard-Jones, is supported")
        if line.integer(1) not in (1, 2, 3):
            raise line.fault("the combination rule must be 1, 2 or 3")
        generates = "".join(line.fields[2:3]).lower()[:1]
        if generates not in ("", "y", "n"):
            raise line.fault("gen-pairs must be yes or no")
        self.combination_rule, self._generates_pairs = line.integer(1), generates == "y"
        given = line.reals(3)
        self._lennard_jones_scale, self.coulomb_scale, power, *_ = (*given, *(1.0, 1.0, 12.0)[len(given) :])
        if power != 12:
            raise line.fault(f"a repulsion with the power {power:g} is not supported, only 12")

    def _read_atom_type(self, line: Line) -> None:
        """A bonded type and an atomic number may each be left out: the particle type's column tells."""
        column = next((each for each in (5, 3, 4) if _is_particle_type(line.field(each))), None)
        if column is None or line.fields[column].upper() not in "ASVD":
            raise line.fault("the particle type (A, S, V or D) must follow the mass and the charge")
        name, *optional = line.fields[: column - 2]
        has_number = bool(optional) and optional[-1].lstrip("-").isdecimal()
        number = int(optional.pop()) if has_number else None
        mass, charge, first, second = (line.real(column + offset) for offset in (-2, -1, 1, 2))
        if second < 0 or (first < 0 and self.combination_rule == 1):
            raise line.fault("negative Lennard-Jones parameters cannot be combined")
        is_changed = name in self.atom_types and self.atom_types[name].lennard_jones != (first, second)
        if is_changed and any(name in names for names in self._tables["nonbond_params", 1]):
            raise line.fault(f"{name} is redefined after its [ nonbond_params ]")
        is_shell = line.fields[column].upper() == "S"
        self.atom_types[name] = AtomType(name, (*optional, name)[0], number, mass, charge, is_shell, (first, second))

    def _read_dihedral(self, line: Line) -> None:
        """Two types stand for the inner atoms, or for the outer ones of a harmonic improper."""
        count = 2 if len(line.field(2)) == 1 and line.field(2).isdecimal() else 4
        number, names = line.integer(count), line.fields[:count]
        if count == 2:
            names = (names[0], WILDCARD, WILDCARD, names[1]) if number == 2 else (WILDCARD, *names, WILDCARD)
        entry = Entry(names, _leading_numbers(line.fields[count + 1 :]), line)
        table = self._tables["dihedrals", 1 if number == 9 else number]
        block = table.setdefault(_either_way(names), [])
        is_last = next(reversed(table)) == _either_way(names)
        if number != 9 and len(block) < 2:
            block[:] = [Entry(block[0].names if block else names, entry.values, line)]
        elif number == 9 and (not block or (is_last and block[0].names == names)):
            block += [entry] * all(entry.values != each.values for each in block)
        elif len(block) > 1 or block[0].values != entry.values:
            raise line.fault(f"{' '.join(names)} has other parameters already, from {block[0].line}")

    def _read_cmap(self, line: Line) -> None:
        size, entry = line.integer(6), Entry(line.fields[:5], line.reals(8), line)
        if line.integer(5) != 1 or line.integer(7) != size or len(entry.values) != size**2 or size < 4 or size % 2:
            raise line.fault("a map needs function type 1, an even size twice, and a value for each point")
        earlier = next((each for each in self._cmaps if each.names == entry.names), entry)
        if earlier.values != entry.values:
            raise line.fault(f"{' '.join(entry.names)} has another map already, from {earlier.line}")
        self._cmaps.append(entry)

    def look_up(self, section: str, number: int, types: Sequence[AtomType]) -> list[Entry]:
        """Several only for a dihedral of many terms."""
        names = tuple(each.bonded_name for each in types)
        if section != "dihedrals" or number == 5:
            return self._tables[section, number].get(_either_way(names), [])
        if (number, names) not in self._matches:
            blocks = self._tables["dihedrals", 1 if number == 9 else number].items()
            fitting = [block for key, block in blocks if fits(key, names) or fits(key[::-1], names)]
            self._matches[number, names] = min(fitting, key=lambda block: block[0].names.count(WILDCARD), default=[])
        return self._matches[number, names]

    def find_cmap(self, types: Sequence[AtomType], residues: Sequence[str]) -> Entry | None:
        """A map may be for one residue, as in XC-ALA, or for any, as in C-*."""
        names = [each.bonded_name for each in types]
        accepted = [(name, f"{name}-*", f"{name}-{residue}") for name, residue in zip(names, residues, strict=True)]
        return next((each for each in self._cmaps if all(map(tuple.__contains__, accepted, each.names))), None)

    def coefficients(self, first: float, second: float) -> tuple[float, float]:
        """C6 and C12, from parameters as the topology writes them. A negative sigma means no attraction."""
        if self.combination_rule == 1:
            return first, second
        return 4 * second * max(first, 0) ** 6, 4 * second * first**12

    def _given(self, section: str, one: AtomType, other: AtomType) -> tuple[float, float] | None:
        for entry in self._tables[section, 1].get(_either_way((one.name, other.name)), []):
            if len(entry.values) < 2 or entry.values[2:] not in ((), entry.values[:2]):
                raise entry.line.fault("it needs two parameters, and perturbed topologies are not supported")
            return self.coefficients(*entry.values[:2])
        return None

    def is_combined(self, one: AtomType, other: AtomType) -> bool:
        """Whether the combination rule alone gives their interaction."""
        return one.lennard_jones[0] >= 0 <= other.lennard_jones[0] and not self._given("nonbond_params", one, other)

    def nonbonded(self, one: AtomType, other: AtomType) -> tuple[float, float]:
        """C6 and C12."""
        if given := self._given("nonbond_params", one, other):
            return given
        (first, depth), (second, other_depth) = one.lennard_jones, other.lennard_jones
        size = (abs(first) + abs(second)) / 2 if self.combination_rule == 2 else math.sqrt(abs(first * second))
        return self.coefficients(-size if min(first, second) < 0 else size, math.sqrt(depth * other_depth))

    def pair(self, one: AtomType, other: AtomType) -> tuple[float, float] | None:
        """C6 and C12 of a line of [ pairs ] that has no parameters."""
        given = self._given("pairtypes", one, other)
        if given or not self._generates_pairs:
            return given
        c6, c12 = self.nonbonded(one, other)
        return self._lennard_jones_scale * c6, self._lennard_jones_scale * c12


def fits(pattern: Names, names: Names) -> bool:
    return all(wanted in (WILDCARD, name) for wanted, name in zip(pattern, names, strict=True))
