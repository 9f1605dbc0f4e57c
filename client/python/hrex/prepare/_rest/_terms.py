"""Scales bonded terms: each moves to a custom force whose energy has the factor s, or √s if only some atoms are hot."""

import copy
import math
import re
from collections.abc import Callable, Sequence
from xml.etree.ElementTree import Element, SubElement

from hrex.prepare._rest._xml import add_global, child, custom_force, declare, numbered, times

S, SQRT_S = "rest_s", "rest_sqrt"
"""The global parameters that hold s - 1 and √s - 1. A NonbondedForce can only add to its values, hence the -1."""

_FOUR = ("p1", "p2", "p3", "p4")
_EIGHT = ("a1", "a2", "a3", "a4", "b1", "b2", "b3", "b4")

# These tell a force field's custom terms from its bonds and harmonic impropers, and from restraints.
_PERIODIC = re.compile(r"\b(cos|sin)\s*\(")
_LENNARD_JONES_OR_COULOMB = re.compile(r"\^\s*\(?\s*-?(6|12)\b|/\s*r\b")

Rewriter = Callable[[Element, Sequence[Element]], list[Element]]
"""From a force and some of its terms, makes custom forces that have just those terms, unscaled."""


def _as_custom_torsions(force: Element, terms: Sequence[Element], energy: str, parameters: Sequence[str]) -> Element:
    custom = custom_force("CustomTorsionForce", 3, force, ["PerTorsionParameters", "Torsions"], energy=energy)
    custom.attrib.setdefault("usesPeriodic", "0")
    declare(child(custom, "PerTorsionParameters"), parameters)
    rows = child(custom, "Torsions")
    for term in terms:
        values = numbered("param", (term.attrib[name] for name in parameters))
        SubElement(rows, "Torsion", {**{name: term.attrib[name] for name in _FOUR}, **values})
    return custom


def _rewrite_periodic(force: Element, terms: Sequence[Element]) -> list[Element]:
    return [_as_custom_torsions(force, terms, "k*(1+cos(periodicity*theta-phase))", ["periodicity", "phase", "k"])]


def _rewrite_ryckaert(force: Element, terms: Sequence[Element]) -> list[Element]:
    energy = "c0+c*(c1+c*(c2+c*(c3+c*(c4+c*c5)))); c=-cos(theta)"
    return [_as_custom_torsions(force, terms, energy, [f"c{power}" for power in range(6)])]


def _periodic_table(cmap: Element) -> Element:
    """The same bicubic spline as the map's. A periodic table repeats its first row and column at its end."""
    size, energies = int(cmap.attrib["size"]), [each.attrib["e"] for each in cmap]
    axes = {
        axis + name: value
        for axis in "xy"
        for name, value in {"size": str(size + 1), "min": "0", "max": repr(2 * math.pi)}.items()
    }
    table = Element("Function", axes, name="cmap", type="Continuous2DFunction", version="2", periodic="1")
    values = SubElement(table, "Values")
    for y in range(size + 1):
        for x in range(size + 1):
            SubElement(values, "Value", v=energies[x % size + size * (y % size)])
    return table


def _rewrite_cmap(force: Element, terms: Sequence[Element]) -> list[Element]:
    """A force for each map in use."""
    maps, forces = force.findall("Maps/Map"), {}
    energy = "cmap(dihedral(p1,p2,p3,p4), dihedral(p5,p6,p7,p8))"
    for term in terms:
        if (index := int(term.attrib["map"])) not in forces:
            lists = ["PerBondParameters", "Bonds", "Functions"]
            forces[index] = custom_force("CustomCompoundBondForce", 3, force, lists, energy=energy, particles="8")
            forces[index].attrib.setdefault("usesPeriodic", "0")
            child(forces[index], "Functions").append(_periodic_table(maps[index]))
        SubElement(child(forces[index], "Bonds"), "Bond", dict(numbered("p", (term.attrib[name] for name in _EIGHT))))
    return list(forces.values())


def _rewrite_custom(force: Element, terms: Sequence[Element]) -> list[Element]:
    twin = copy.deepcopy(force)
    child(twin, f"{terms[0].tag}s")[:] = terms
    return [twin]


# For each type: the list of its terms, their atoms, what its energy must have to be scaled, and its rewriter.
_KINDS: dict[str, tuple[str, Sequence[str], re.Pattern[str] | None, Rewriter]] = {
    "PeriodicTorsionForce": ("Torsions", _FOUR, None, _rewrite_periodic),
    "RBTorsionForce": ("Torsions", _FOUR, None, _rewrite_ryckaert),
    "CMAPTorsionForce": ("Torsions", _EIGHT, None, _rewrite_cmap),
    "CustomTorsionForce": ("Torsions", _FOUR, _PERIODIC, _rewrite_custom),
    "CustomBondForce": ("Bonds", _FOUR[:2], _LENNARD_JONES_OR_COULOMB, _rewrite_custom),
}
TYPES = tuple(_KINDS)


def parameter_for(term: Element, atoms: Sequence[str], hot: set[int]) -> str | None:
    """The one that scales this term, if any does."""
    count = sum(int(term.attrib[name]) in hot for name in atoms)
    return S if count == len(atoms) else SQRT_S if count else None


def is_scaled(force: Element) -> bool:
    pattern = _KINDS[force.attrib["type"]][2]
    return pattern is None or bool(pattern.search(force.attrib["energy"]))


def split_off_hot_terms(force: Element, hot: set[int]) -> list[Element]:
    """Takes the terms with hot atoms out of `force`, and returns the forces that have them now."""
    tag, atoms, _, rewrite = _KINDS[force.attrib["type"]]
    terms: dict[str | None, list[Element]] = {S: [], SQRT_S: [], None: []}
    for term in child(force, tag):
        terms[parameter_for(term, atoms, hot)].append(term)
    child(force, tag)[:] = terms[None]
    scaled = []
    for parameter, suffix in ((S, "hot"), (SQRT_S, "partly hot")):
        for custom in rewrite(force, terms[parameter]) if terms[parameter] else []:
            custom.set("energy", times(f"(1+{parameter})", custom.attrib["energy"]))
            custom.set("name", f"{force.get('name', force.attrib['type'])} ({suffix})")
            add_global(custom, parameter)
            scaled.append(custom)
    return scaled
