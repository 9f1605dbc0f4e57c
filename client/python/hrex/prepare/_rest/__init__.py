"""REST2 (Wang, Friesner and Berne, 2011): heats some atoms of a System by scaling their energy, and writes a ladder."""

import csv
import dataclasses
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from hrex.errors import BadInput, Unsupported
from hrex.prepare._files import LADDER, MOST_STATES, STATE, SYSTEM, TOPOLOGY, Prepared, reading
from hrex.prepare._rest import _pairs, _spacing, _terms
from hrex.prepare._rest._selection import select
from hrex.prepare._rest._terms import SQRT_S, S
from hrex.prepare._rest._xml import child

Row = dict[str, float]
_MOST_HEATING = 100  # past this, hot atoms hardly repel each other

_STRUCTURAL = re.compile(
    r"(HarmonicBond|HarmonicAngle|Velocity)Force|CMMotionRemover|AndersenThermostat|MonteCarlo\w*Barostat"
)
_RESTRAINTS = re.compile(
    r"Custom(Angle|External|CompoundBond|CentroidBond|CV)Force|(RMSD|RG|OrientationRestraint)Force"
)


@dataclasses.dataclass
class _Scaling:
    hot: set[int]
    products: _pairs.Products = dataclasses.field(default_factory=dict)
    unscaled: list[str] = dataclasses.field(default_factory=list)
    """The names of the custom forces that are left alone."""

    def scale_all(self, forces: Sequence[Element]) -> list[Element]:
        """The forces keep their places, and those that took over their hot terms follow."""
        results = [self._scale(force) for force in forces]
        return [result[0] for result in results] + [force for result in results for force in result[1:]]

    def _scale(self, force: Element) -> list[Element]:
        kind = force.attrib["type"]
        if kind in _terms.TYPES and _terms.is_scaled(force):
            return [force, *_terms.split_off_hot_terms(force, self.hot)]
        if kind == "NonbondedForce":
            self.products |= _pairs.scale_nonbonded(force, self.hot)
        elif kind == "CustomNonbondedForce":
            _pairs.scale_custom_nonbonded(force, self.hot)
        elif kind in ("CustomGBForce", "GBSAOBCForce"):
            force = force if kind == "CustomGBForce" else _pairs.obc_as_custom_gb(force)
            _pairs.scale_custom_gb(force, self.hot)
        elif kind == "ATMForce":  # each force inside has a bare <Force> around it
            inner = self.scale_all(force.findall("Forces/Force/Force"))
            del (holder := child(force, "Forces"))[:]
            for each in inner:
                SubElement(holder, "Force").append(each)
        elif kind in _terms.TYPES or _RESTRAINTS.fullmatch(kind):
            self.unscaled.append(force.get("name", kind))
        elif not _STRUCTURAL.fullmatch(kind):
            raise Unsupported(f"--rest cannot scale the System's {kind}, which hrexd does not run")
        return [force]


def _defaults(system: Element) -> Row:
    return {
        each.attrib["name"]: float(each.attrib["default"])
        for each in system.iterfind("Forces//GlobalParameters/Parameter")
    }


def _own_temperature(system: Element, state: Element) -> float:
    """As a run would find it."""
    saved = {name: value for each in state.iterfind("Parameters") for name, value in each.attrib.items()}
    candidates = [saved.get("AndersenTemperature")]
    candidates += [value for name, value in saved.items() if name.endswith("MonteCarloTemperature")]
    candidates += [state.get("temperature")]
    candidates += [each.get("temperature") for each in system.iterfind("Forces/Force[@type='AndersenThermostat']")]
    candidates += [each.get("temperature") for each in system.iterfind("Forces/Force")]
    return float(next(filter(None, candidates), 300))


def _least_scale(temperature: float, max_temperature: float) -> float:
    if max_temperature <= temperature:
        raise BadInput(f"--max-temperature is in K, and must be above the System's {temperature:g} K")
    if max_temperature > _MOST_HEATING * temperature:
        raise BadInput(f"--max-temperature may be at most {_MOST_HEATING} times the System's {temperature:g} K")
    return temperature / max_temperature


def _heat_the_middle(ladder: bytes, max_temperature: float) -> tuple[list[Row], list[float]]:
    """The ends of an alchemical ladder stay as they are, and so does its ΔG."""
    table = csv.DictReader(ladder.decode().splitlines(), delimiter="\t")
    rows = [{name: float(cell) for name, cell in row.items()} for row in table]
    if len(rows) < 3:
        raise BadInput("--rest heats the windows between the two ends, so it needs 3 or more")
    heights = 1 - abs(np.linspace(-1, 1, len(rows)))
    return rows, list(_least_scale(rows[0]["temperature"], max_temperature) ** (heights / heights.max()))


def _write_ladder(rows: list[Row], scales: list[float], products: _pairs.Products, values: Mapping[str, float]) -> str:
    """A product is only right for the values of its factors, so the ladder fixes those too."""
    lines = []
    for row, s in zip(rows, scales, strict=True):
        cells = row | {own: row.get(own, values[own]) for _, own in products.values()}
        scaling = {S: s - 1, SQRT_S: math.sqrt(s) - 1}
        cells |= {name: value for name, value in scaling.items() if name in values}
        cells |= {name: scaling[ours] * cells[own] for name, (ours, own) in products.items()}
        lines.append([*(f"{value + 0.0:.15g}" for value in cells.values()), f"{row['temperature'] / s:.0f} K"])
    return "".join("\t".join(line) + "\n" for line in [[*cells, "label"], *lines])


def heat(
    prepared: Prepared, selection: str, max_temperature: float, temperature: float | None, windows: int | None
) -> Prepared:
    """`temperature` and `windows` count only if there is no ladder yet."""
    if windows is not None and not 2 <= windows <= MOST_STATES:
        raise BadInput(f"there must be from 2 to {MOST_STATES} windows, not {windows}")
    if taken := re.search(rf"\b({S}|{SQRT_S}|rest_hot)\b".encode(), prepared.files[SYSTEM]):
        raise BadInput(f"the System already has {taken[0].decode()}: give --rest the one from before it was heated")
    with reading(Path("the System and its State")):
        system, state = (ElementTree.fromstring(prepared.files[name]) for name in (SYSTEM, STATE))
        hot = select(selection, system, prepared.files.get(TOPOLOGY))
        values = _defaults(system)
        for saved in state.iterfind("Parameters"):
            values |= {name: float(value) for name, value in saved.attrib.items() if name in values}
        if LADDER in prepared.files:
            rows, scales = _heat_the_middle(prepared.files[LADDER], max_temperature)
        else:
            temperature = temperature or _own_temperature(system, state)
            solvent = _spacing.solvent_variance(system, state, hot, values, temperature)
            scales = list(_spacing.space_evenly(len(hot), solvent, _least_scale(temperature, max_temperature), windows))
            rows = [{"temperature": temperature}] * len(scales)
        scaling, forces = _Scaling(hot), child(system, "Forces")
        forces[:] = scaling.scale_all(list(forces))
    values = _defaults(system) | values
    if not (scaling.products or S in values or SQRT_S in values):
        raise BadInput("--rest: the selected atoms have no torsion or nonbonded energy to scale")
    ElementTree.indent(system, "\t")
    files = {
        SYSTEM: ElementTree.tostring(system, "utf-8", xml_declaration=True) + b"\n",
        LADDER: _write_ladder(rows, scales, scaling.products, values).encode(),
    }
    remarks = [f"REST2 heats {len(hot)} atoms to {max_temperature:g} K, in a ladder of {len(rows)} states."]
    if scaling.unscaled:
        remarks.append(f"Not scaled, as bonds, impropers or restraints: {', '.join(dict.fromkeys(scaling.unscaled))}.")
    return dataclasses.replace(prepared, files=prepared.files | files, remarks=[*prepared.remarks, *remarks])
