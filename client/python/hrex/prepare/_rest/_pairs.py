"""Scales the forces over all pairs, in place: by s between hot atoms, and by √s between a hot atom and another."""

import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement

from hrex.prepare._rest._terms import SQRT_S, S, parameter_for
from hrex.prepare._rest._xml import add_global, child, custom_force, declare, numbered, times

Products = dict[str, tuple[str, str]]
"""Global parameters that must be the product of two others."""

_IS_HOT = "rest_hot"
_PAIR_FACTOR = f"(1+{SQRT_S}*{_IS_HOT}1)*(1+{SQRT_S}*{_IS_HOT}2)"
_ATOM_FACTOR = f"(1+{S}*{_IS_HOT})"
_SINGLE_PARTICLE, _ALL_PAIRS = "0", "2"  # types of a CustomGBForce's terms
_COULOMB = 138.93545764438198  # kJ/mol nm / e^2


def _add_offsets(force: Element, kind: str, factors: dict[int, dict[str, str]]) -> Products:
    """`factors` has the parameter that scales each hot row's "q" and "eps". An offset that a row already has must be
    scaled too, by a new offset whose parameter is the product of the two."""
    rows, offsets = child(force, f"{kind.title()}s"), child(force, f"{kind.title()}Offsets")
    parts: list[tuple[int, Element, str | None]] = [(index, rows[index], None) for index in factors]
    parts += [(int(each.attrib[kind]), each, each.attrib["parameter"]) for each in offsets]
    products: Products = {}
    added: dict[tuple[str, int], dict[str, float]] = {}
    for index, values, own_parameter in parts:
        for column, parameter in factors.get(index, {}).items():
            if value := float(values.attrib[column]):
                name = f"{parameter}_times_{own_parameter}" if own_parameter else parameter
                if own_parameter:
                    products[name] = parameter, own_parameter
                added.setdefault((name, index), {"q": 0.0, "sig": 0.0, "eps": 0.0})[column] += value
    for (name, index), sums in added.items():
        add_global(force, name)
        SubElement(offsets, "Offset", {"parameter": name, kind: str(index)} | {k: repr(v) for k, v in sums.items()})
    return products


def scale_nonbonded(force: Element, hot: set[int]) -> Products:
    force.set("version", "4")  # the first ones have no offsets
    for name, default in {"exceptionsUsePeriodic": "0", "ljAlpha": "0", "ljnx": "0", "ljny": "0", "ljnz": "0"}.items():
        force.attrib.setdefault(name, default)
    child(force, "GlobalParameters")
    exceptions = {
        index: {"q": parameter, "eps": parameter}
        for index, row in enumerate(child(force, "Exceptions"))
        if (parameter := parameter_for(row, ("p1", "p2"), hot))
    }
    particles = {index: {"q": SQRT_S, "eps": S} for index in sorted(hot)}  # ε mixes geometrically
    return _add_offsets(force, "particle", particles) | _add_offsets(force, "exception", exceptions)


def _mark_hot_atoms(force: Element, hot: set[int]) -> None:
    parameters = child(force, "PerParticleParameters")
    declare(parameters, [_IS_HOT])
    for index, particle in enumerate(child(force, "Particles")):
        particle.set(f"param{len(parameters)}", str(int(index in hot)))
    add_global(force, SQRT_S)


def scale_custom_nonbonded(force: Element, hot: set[int]) -> None:
    _mark_hot_atoms(force, hot)
    force.set("energy", times(_PAIR_FACTOR, force.attrib["energy"]))


def scale_custom_gb(force: Element, hot: set[int]) -> None:
    """For the polar terms this is the same as charges times √s. The Born radii stay as they are."""
    _mark_hot_atoms(force, hot)
    add_global(force, S)
    for term in child(force, "EnergyTerms"):
        factor = _ATOM_FACTOR if term.attrib["type"] == _SINGLE_PARTICLE else _PAIR_FACTOR
        term.set("expression", times(factor, term.attrib["expression"]))


def _add_expressions(parent: Element, tag: str, rows: Sequence[tuple[str, str]], names: Sequence[str] = ()) -> None:
    for index, (kind, expression) in enumerate(rows):
        SubElement(parent, tag, {"name": names[index]} if names else {}, type=kind, expression=expression)


def obc_as_custom_gb(obc: Element) -> Element:
    """A GBSAOBCForce has no global parameters, so this makes a CustomGBForce with the same energy."""
    lists = ["PerParticleParameters", "ComputedValues", "EnergyTerms", "Particles", "Exclusions", "Functions"]
    force = custom_force("CustomGBForce", 2, obc, lists, method=obc.attrib["method"], cutoff=obc.attrib["cutoff"])
    declare(child(force, "PerParticleParameters"), ["charge", "radius", "scale"])
    particles = child(force, "Particles")
    for row in child(obc, "Particles"):
        SubElement(particles, "Particle", dict(numbered("param", (row.attrib[name] for name in ("q", "r", "scale")))))

    descreening = (
        "select(step(r+sr2-or1), 0.5*(1/L-1/U+0.25*(r-sr2^2/r)*(1/U^2-1/L^2)+0.5*log(L/U)/r+engulfed), 0);"
        "engulfed=2*(1/or1-1/L)*step(sr2-r-or1); U=r+sr2; L=max(or1, abs(r-sr2));"
        "sr2=scale2*(radius2-0.009); or1=radius1-0.009"
    )
    born_radius = "1/(1/or-tanh(psi-0.8*psi^2+4.85*psi^3)/radius); psi=I*or; or=radius-0.009"
    values = [(_ALL_PAIRS, descreening), (_SINGLE_PARTICLE, born_radius)]
    _add_expressions(child(force, "ComputedValues"), "Value", values, ["I", "B"])

    screening = _COULOMB * (1 / float(obc.attrib["soluteDielectric"]) - 1 / float(obc.attrib["solventDielectric"]))
    tension = 4 * math.pi * float(obc.get("surfaceAreaEnergy", "2.25936"))
    shift = 0.0 if obc.attrib["method"] == "0" else 1 / float(obc.attrib["cutoff"])
    own = f"{tension!r}*(radius+0.14)^2*(radius/B)^6-0.5*({screening!r})*charge^2/B"
    pair = f"-({screening!r})*charge1*charge2*(1/f-{shift!r}); f=sqrt(r^2+B1*B2*exp(-r^2/(4*B1*B2)))"
    _add_expressions(child(force, "EnergyTerms"), "Term", [(_SINGLE_PARTICLE, own), (_ALL_PAIRS, pair)])
    return force
