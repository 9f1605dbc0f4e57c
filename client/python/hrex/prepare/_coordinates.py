"""Checks coordinates against a topology, and a box against the coordinates. Makes cut molecules whole."""

import functools
import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from openmm import app

from hrex._inputs import Reals
from hrex.errors import BadInput

FEWEST_WATERS_OF_A_SOLVENT = 100
_NARROWEST_BOX = 0.6  # nm. For no box GROMACS writes zeros, PDB files a cube of 1 Å, and pdb2gmx the molecule's extent
_MOST_WATERS_IN_A_CUBIC_NM = 50  # liquid water has 33

Pair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Coordinates:
    path: Path
    positions: Reals
    box: Reals | None
    labels: Sequence[tuple[str, str]] | None = None
    """Each atom's residue and name, if the format has them."""
    longest_name: int = 4
    """Where the format cuts names off."""


def usable_box(box: Reals | None) -> Reals | None:
    return box if box is not None and np.diag(box).min() >= _NARROWEST_BOX else None


@functools.cache
def standard_label(residue: str, name: str) -> tuple[str, str]:
    """As the PDB has it, where OpenMM knows that: HOH and O for SOL and OW."""
    app.PDBFile._loadNameReplacementTables()
    residue = app.PDBFile._residueNameReplacements.get(residue, residue)
    return residue, app.PDBFile._atomNameReplacements.get(residue, {}).get(name, name)


def count_waters(topology: Any) -> int:
    return sum(standard_label(residue.name, "")[0] in ("HOH", "TIP3", "TIP4") for residue in topology.residues())


@functools.cache
def _spellings(residue: str, name: str, length: int) -> frozenset[str]:
    """Old PDB files have 1HB for HB1, and some programs add an ion's charge."""
    forms = name, standard_label(residue, name)[1], re.sub(r"^(\d)(.+)", r"\2\1", name), name.rstrip("+-")
    return frozenset(form[:length].upper() for form in forms)


def _twins(topology: Any) -> dict[int, list[Any]]:
    """For each hydrogen, all on the same atom. Conventions differ on which of them has which name."""
    groups: dict[int, list[Any]] = {}
    for bond in topology.bonds():
        for atom, other in (bond, bond[::-1]):
            if atom.element is app.element.hydrogen is not other.element:
                groups.setdefault(other.index, []).append(atom)
    return {atom.index: group for group in groups.values() for atom in group}


def check_names(coordinates: Coordinates, topology: Any, source: Path) -> None:
    """Residues are often renamed, so a residue's name counts only where the topology has it for another."""
    length, twins = coordinates.longest_name, _twins(topology)
    residues = {standard_label(residue.name, "")[0] for residue in topology.residues() if len(residue) > 1}
    for atom, (residue, name) in zip(topology.atoms(), coordinates.labels or (), strict=False):
        own = atom.residue.name
        found = _spellings(own, name, length) | _spellings(residue, name, length)
        fits = any(found & _spellings(own, each.name, length) for each in twins.get(atom.index, [atom]))
        theirs, ours = standard_label(residue, "")[0], standard_label(own, "")[0]
        is_cut_off = len(theirs) >= 3 and ours.startswith(theirs)
        if not fits or (theirs != ours and {theirs, ours} <= residues and not is_cut_off):
            raise BadInput(
                f"atom {atom.index + 1} is {name} of {residue} in {coordinates.path}, but {atom.name} of {own} in "
                f"{source}: the atoms must be in the same order. If they are, give --ignore-names"
            )


def _edges(box: Reals) -> str:
    return " × ".join(f"{length:.4g}" for length in np.linalg.norm(box, axis=1)) + " nm"


def check_box(given: Reals, own: Reals | None, coordinates: Coordinates, waters: int) -> None:
    """A solute may get a larger box than its file has, but a solvent fills just one."""
    said, is_solvated = f"--box gives {_edges(given)}", waters >= FEWEST_WATERS_OF_A_SOLVENT
    if own is not None:
        ratios = np.linalg.norm(given, axis=1) / np.linalg.norm(own, axis=1)
        cells = given @ np.linalg.inv(own)  # whole numbers, if the two make one lattice
        is_alike = np.abs(cells - np.rint(cells)).max() < 0.05 and round(abs(np.linalg.det(np.rint(cells)))) == 1
        if np.abs(ratios / 10 - 1).max() < 0.2:
            raise BadInput(f"{said}, ten times the files' box of {_edges(own)}: it takes nm, not Å")
        if not is_alike and (is_solvated or ratios.max() > 4 or ratios.min() < 0.5):
            raise BadInput(f"{said}, which does not fit the size or shape of the files' box of {_edges(own)}")
    elif is_solvated:
        extent = np.ptp(coordinates.positions, axis=0)
        if (np.diag(given) > 2 * extent).all() or waters / np.linalg.det(given) > _MOST_WATERS_IN_A_CUBIC_NM:
            raise BadInput(f"{said}, but the {waters} waters of {coordinates.path} take up {_edges(np.diag(extent))}")


def make_whole(
    positions: Reals, box: Reals, bonds: Sequence[Pair], ties: Iterable[Pair], place: Callable[[int, int], str]
) -> Reals:
    """GROMACS wraps atom by atom, but OpenMM's bonded forces take positions as they are. `ties` may be long, and so
    join only what no bonds join. `place` says where a bond is written."""
    neighbours: list[dict[int, bool]] = [{} for _ in positions]
    for pairs, is_bond in ((ties, False), (bonds, True)):
        for one, other in pairs:
            neighbours[one][other] = neighbours[other][one] = is_bond
    whole, inverse, is_placed = positions.copy(), np.linalg.inv(box), [False] * len(positions)
    for first in range(len(positions)):
        waiting = deque([(first, first)])
        while waiting:
            atom, anchor = waiting.pop()
            if not is_placed[atom]:
                is_placed[atom] = True
                whole[atom] -= np.rint((whole[atom] - whole[anchor]) @ inverse) @ box
                for other, is_bond in neighbours[atom].items():
                    (waiting.append if is_bond else waiting.appendleft)((other, atom))
    ends = np.array(bonds, int).reshape(-1, 2)
    for one, other in ends[np.rint((whole[ends[:, 0]] - whole[ends[:, 1]]) @ inverse).any(axis=1)].tolist():
        raise BadInput(
            f"{place(one, other)}: the bond of atoms {one + 1} and {other + 1} joins a molecule to its own image in "
            f"the box of {_edges(box)}, and periodic molecules are not supported"
        )
    return whole
