"""Most topologies tell an atom's element only by its mass, which repartitioning and united atoms change."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

MASSES = {
    **{"H": 1.008, "Li": 6.94, "B": 10.81, "C": 12.011, "N": 14.007, "O": 15.999, "F": 18.998, "Na": 22.99},
    **{"Mg": 24.305, "Si": 28.085, "P": 30.974, "S": 32.06, "Cl": 35.45, "K": 39.098, "Ca": 40.078, "Mn": 54.938},
    **{"Fe": 55.845, "Cu": 63.546, "Zn": 65.38, "Se": 78.97, "Br": 79.904, "I": 126.904},
}
"""Of the elements that are common in biomolecular systems."""

_HYDROGEN = MASSES["H"]
_LIGHTEST_HYDROGEN, _HEAVIEST_HYDROGEN = 0.9, 6.5  # between a Drude particle and lithium


def natural_masses(names: Sequence[str], masses: Sequence[float], bonds: Iterable[tuple[int, int]]) -> list[float]:
    """Each atom's mass as its element has it."""
    neighbours: dict[int, set[int]] = defaultdict(set)
    for one, other in bonds:
        neighbours[one].add(other)
        neighbours[other].add(one)
    initials = [name.lstrip("0123456789")[:1].upper() for name in names]
    # A carbon may be lighter than its hydrogens, but then it has several neighbours.
    hydrogens = {
        atom
        for atom, others in neighbours.items()
        if _LIGHTEST_HYDROGEN < masses[atom] < _HEAVIEST_HYDROGEN
        and (initials[atom] == "H" or sum(masses[other] > _LIGHTEST_HYDROGEN for other in others) == 1)
    }
    natural = list(masses)
    for atom, others in neighbours.items():
        if atom in hydrogens:
            natural[atom] = _HYDROGEN
        elif masses[atom] > _LIGHTEST_HYDROGEN:
            natural[atom] += sum(masses[other] - _HYDROGEN for other in others & hydrogens)
    return list(map(_without_united_hydrogens, initials, natural))


def _without_united_hydrogens(initial: str, mass: float) -> float:
    if initial in ("C", "N", "O", "S"):
        count = (mass - MASSES[initial]) / _HYDROGEN
        if 1 <= round(count) <= 4 and abs(count - round(count)) < 0.05:
            return MASSES[initial]
    return mass
