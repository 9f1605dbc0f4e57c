"""The order that Amber's LEaP gives the atoms of impropers, which changes their angles. GROMACS imitates it where a
force field defines a macro, as its amber14sb and amber19sb do."""

from collections.abc import Sequence

from hrex.prepare._gromacs._force_field import WILDCARD, AtomType, Entry, Names, fits
from hrex.prepare._gromacs._functions import Atoms

MACRO = "_FF_AMBER_LEAP_ATOM_REORDERING"
IMPROPERS = (2, 4)  # function types


class LeapOrder:
    """Of one function type. It depends on all earlier impropers, even in molecule types that are not used."""

    def __init__(self) -> None:
        self._first_names: set[Names] = set()
        self._first_atoms: set[Atoms] = set()

    def reorder(self, atoms: Atoms, types: Sequence[AtomType], entry: Entry) -> Atoms:
        is_forward = fits(entry.names, tuple(each.bonded_name for each in types))
        names = tuple("" if name == WILDCARD else name for name in entry.names[:: 1 if is_forward else -1])
        if any(entry.values[1:2]) and names > names[::-1]:
            atoms, names = atoms[::-1], names[::-1]
        if names not in self._first_names and atoms not in self._first_atoms:
            self._first_names.add(names)
            self._first_atoms.add(atoms)
            return atoms
        first, second, last = (atom for _, atom in sorted((names[each], atoms[each]) for each in (0, 1, 3)))
        return first, second, atoms[2], last
