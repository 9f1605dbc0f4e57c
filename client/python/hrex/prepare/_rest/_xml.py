"""Reads and writes the parts that OpenMM's custom forces share in their XML."""

from collections.abc import Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement


def child(parent: Element, tag: str) -> Element:
    """The first child with this tag, which is made if there is none."""
    found = parent.find(tag)
    return SubElement(parent, tag) if found is None else found


def custom_force(kind: str, version: int, like: Element, lists: Sequence[str], **attributes: str) -> Element:
    """An empty force to take over terms from `like`. OpenMM's reader needs each of its lists, even if empty."""
    shared: dict[str, str] = {name: like.attrib[name] for name in ("forceGroup", "usesPeriodic") if name in like.attrib}
    force = Element("Force", shared, type=kind, version=str(version), name=like.get("name", like.attrib["type"]))
    force.attrib |= attributes
    for tag in ("GlobalParameters", "EnergyParameterDerivatives", *lists):
        SubElement(force, tag)
    return force


def declare(parent: Element, names: Iterable[str]) -> None:
    for name in names:
        SubElement(parent, "Parameter", name=name)


def add_global(force: Element, name: str) -> None:
    """It is 0 by default, in which state the System is the original."""
    parameters = child(force, "GlobalParameters")
    if all(each.get("name") != name for each in parameters):
        SubElement(parameters, "Parameter", name=name, default="0")


def numbered(prefix: str, values: Iterable[str]) -> Mapping[str, str]:
    return {f"{prefix}{number}": value for number, value in enumerate(values, 1)}


def times(factor: str, expression: str) -> str:
    energy, semicolon, definitions = expression.partition(";")
    return f"{factor}*({energy}){semicolon}{definitions}"
