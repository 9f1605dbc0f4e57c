"""Sorts the lines of a topology into a force field, molecule types and the list of molecules."""

from dataclasses import dataclass, field

from hrex.errors import BadInput
from hrex.prepare._gromacs import _force_field, _leap
from hrex.prepare._gromacs._force_field import AtomType, ForceField
from hrex.prepare._gromacs._functions import ATOM_COUNTS, Atoms
from hrex.prepare._gromacs._source import Line, Source


@dataclass(frozen=True)
class Atom:
    type: AtomType
    residue_number: str
    residue: str
    name: str
    charge: float
    mass: float
    line: Line


@dataclass(eq=False)
class MoleculeType:
    name: str
    excluded_bonds: int
    """GROMACS's nrexcl."""
    atoms: list[Atom] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    """All after the atoms. They are judged only if the molecule is used."""
    reordered: dict[Line, Atoms] = field(default_factory=dict)

    def atoms_of(self, line: Line) -> Atoms:
        """From 0."""
        numbers = [line.integer(index) for index in range(ATOM_COUNTS.get(line.section, len(line.fields)))]
        if outside := [number for number in numbers if not 1 <= number <= len(self.atoms)]:
            raise line.fault(f"there is no atom {outside[0]}: {self.name} has {len(self.atoms)}")
        if line.section != "exclusions" and len(set(numbers)) < len(numbers):
            raise line.fault("it names one atom twice")
        return tuple(number - 1 for number in numbers)


def function_number(line: Line) -> int:
    column = ATOM_COUNTS[line.section]
    return line.integer(column) if len(line.fields) > column else 1


class Topology:
    def __init__(self, source: Source) -> None:
        self.force_field = ForceField()
        self.molecules: list[tuple[MoleculeType, int]] = []
        """With the number of copies."""
        self._types: list[MoleculeType] = []
        self._leap = {number: _leap.LeapOrder() for number in _leap.IMPROPERS}
        self._has_system = False
        for line in source.lines():
            if not line.fields:
                self._open_section(line)
                continue
            self._read(line)
            if line.section == "dihedrals" and _leap.MACRO in source.defines:
                self._reorder(line, self._types[-1])
        if not self.molecules:
            raise BadInput(f"{source.files[0]} lists nothing under [ molecules ]: it is cut short, or not a whole .top")

    def _open_section(self, line: Line) -> None:
        if line.section in _force_field.SECTIONS and self._types:
            raise line.fault("GROMACS takes this section only before the first [ moleculetype ]")
        if line.section in (*ATOM_COUNTS, "atoms", "exclusions") and (self._has_system or not self._types):
            raise line.fault("this section belongs to no [ moleculetype ]")
        if line.section == "intermolecular_interactions":
            raise line.fault("this section is not supported: put the molecules into one [ moleculetype ]")
        self._has_system |= line.section in ("system", "molecules")

    def _read(self, line: Line) -> None:
        if line.section in _force_field.SECTIONS:
            self.force_field.read(line)
        elif line.section == "moleculetype":
            if any(each.name == line.fields[0] for each in self._types):
                raise line.fault(f"{line.fields[0]} is defined twice")
            self._types.append(MoleculeType(line.fields[0], line.integer(1)))
        elif line.section == "atoms":
            self._types[-1].atoms.append(self._read_atom(line, len(self._types[-1].atoms) + 1))
        elif line.section == "molecules":
            self._read_molecules(line)
        elif self._types and not self._has_system:
            self._types[-1].lines.append(line)
        elif line.section != "system":
            raise line.fault("this section is not supported")

    def _read_atom(self, line: Line, number: int) -> Atom:
        line.field(5)  # the charge group, which means nothing, but must be there
        if line.integer(0) != number:
            raise line.fault(f"atoms must be numbered from 1 without gaps, and this one is number {number}")
        if not (kind := self.force_field.atom_types.get(line.fields[1])):
            raise line.fault(f"there is no atom type {line.fields[1]}")
        charge = line.real(6) if len(line.fields) > 6 else kind.charge
        mass = line.real(7) if len(line.fields) > 7 else kind.mass
        return Atom(kind, line.fields[2], line.fields[3], line.fields[4], charge, mass, line)

    def _read_molecules(self, line: Line) -> None:
        name, copies = line.fields[0], line.integer(1)
        found = [each for each in self._types if each.name == name]
        found = found or [each for each in self._types if each.name.lower() == name.lower()]
        if len(found) != 1 or not found[0].atoms:
            raise line.fault(f"there is no molecule type {name} with atoms")
        self.molecules += [(found[0], copies)] if copies else []

    def _reorder(self, line: Line, molecule: MoleculeType) -> None:
        if (number := function_number(line)) in self._leap:
            atoms = molecule.atoms_of(line)
            types = [molecule.atoms[atom].type for atom in atoms]
            for entry in self.force_field.look_up("dihedrals", number, types):
                molecule.reordered[line] = self._leap[number].reorder(atoms, types, entry)
