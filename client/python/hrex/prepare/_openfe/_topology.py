"""A PDB file with every atom, in the System's order, as the frames have them. OpenFE's own lacks the water, and has the
new ligand's atoms in another place."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from hrex._inputs import Reals
from hrex.prepare._elements import MASSES, natural_masses
from hrex.prepare._files import read_lines

_ROUNDING = 1e-3  # Å, of a PDB file's coordinates
_MOST_SERIALS, _MOST_RESIDUES = 100_000, 10_000  # that fit in their columns


def _match(lines: Sequence[str], angstroms: Reals) -> dict[int, str]:
    """The record of each atom that has one, found by its position."""
    order = np.argsort(angstroms[:, 0])
    sorted_x, records = angstroms[order, 0], dict[int, str]()
    for line in lines:
        if line.startswith(("ATOM", "HETATM")):
            point = np.array([float(line[column : column + 8]) for column in (30, 38, 46)])
            near = order[slice(*np.searchsorted(sorted_x, point[0] + np.array([-_ROUNDING, _ROUNDING])))]
            atoms = near[(np.abs(angstroms[near] - point) < _ROUNDING).all(axis=1)].tolist()
            if free := [atom for atom in atoms if atom not in records]:
                records[min(free)] = line
    return records


def _elements(system: Element) -> list[str]:
    """Empty for a virtual site."""
    masses = [float(particle.attrib["mass"]) for particle in system.findall("Particles/Particle")]
    links = system.findall("Constraints/Constraint") + system.findall("Forces/Force[@type='HarmonicBondForce']/Bonds/*")
    natural = natural_masses([""] * len(masses), masses, [(int(x.attrib["p1"]), int(x.attrib["p2"])) for x in links])
    nearest = {mass: min(MASSES, key=lambda symbol: abs(MASSES[symbol] - mass)) for mass in set(natural)}
    return [nearest[mass] if mass else "" for mass in natural]


def _make_records(elements: Sequence[str], known: dict[int, str]) -> dict[int, str]:
    """For the other atoms, without serial numbers and coordinates."""
    records: dict[int, str] = {}
    number, residue, names = 0, "", list[str]()
    for atom in (atom for atom in range(len(elements)) if atom not in known):
        if elements[atom] and not names:
            is_water = elements[atom : atom + 3] == ["O", "H", "H"]
            number += 1
            residue, names = ("HOH", ["O", "H1", "H2"]) if is_water else ("UNK", [elements[atom]])
        name = names.pop(0) if names else "M"
        label = f"{name if len(elements[atom]) == 2 else ' ' + name:4} {residue} W{number % _MOST_RESIDUES:4}"
        records[atom] = f"HETATM{'':6}{label}{'':28}  1.00  0.00{elements[atom]:>12}"
    return records


def _place(record: str, serial: int, angstroms: Reals) -> str:
    coordinates = "".join(f"{x:8.3f}"[:8] for x in angstroms)
    return f"{record[:6]}{serial % _MOST_SERIALS:5}{record[11:30]}{coordinates}{record[54:]}"


def _cell(system: Element) -> Iterator[str]:
    if system.find("Forces/Force[@type='NonbondedForce'][@method='0']") is None:
        box = 10 * np.array(
            [[float(row.attrib[axis]) for axis in "xyz"] for row in system.findall("PeriodicBoxVectors/*")]
        )
        lengths = np.linalg.norm(box, axis=1)
        cosines = [box[i] @ box[j] / (lengths[i] * lengths[j]) for i, j in ((1, 2), (0, 2), (0, 1))]
        angles = np.degrees(np.arccos(cosines))
        yield f"CRYST1{''.join(f'{x:9.3f}' for x in lengths)}{''.join(f'{x:7.2f}' for x in angles)} P 1           1"


def _bonds(lines: Sequence[str], known: dict[int, str]) -> Iterator[str]:
    serials = {line[6:11].strip(): atom + 1 for atom, line in known.items() if atom + 1 < _MOST_SERIALS}
    for line in lines:
        old = [line[column : column + 5].strip() for column in range(6, len(line.rstrip()), 5)]
        if line.startswith("CONECT") and all(serial in serials for serial in old):
            yield "CONECT" + "".join(f"{serials[serial]:5}" for serial in old)


def make_pdb(system: Element, positions: Reals, partial: Path) -> bytes:
    lines, angstroms = read_lines(partial) if partial.exists() else [], 10 * positions
    known = _match(lines, angstroms)
    records = known | _make_records(_elements(system), known)
    atoms = (_place(line, atom + 1, angstroms[atom]) for atom, line in sorted(records.items()))
    return "\n".join([*_cell(system), *atoms, *_bonds(lines, known), "END\n"]).encode()
