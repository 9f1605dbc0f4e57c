"""Makes a System and a State from what a reader found."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import openmm
from openmm import app, unit

from hrex._inputs import Reals, to_reals
from hrex.errors import BadInput
from hrex.prepare._files import STATE, SYSTEM, TOPOLOGY, make_state, reading
from hrex.prepare._readers import Structure, read

_CONSTRAINTS = {"none": None, "hbonds": app.HBonds, "allbonds": app.AllBonds}
_WATERS = {"HOH", "WAT", "SOL", "TIP3", "TIP4"}
_FEWEST_WATERS_OF_A_SOLVENT = 100


@dataclass(frozen=True)
class Settings:
    """The options of the command, by their names there."""

    box: Sequence[float] | None = None
    include: Path | None = None
    nonbonded: str | None = None
    cutoff: float | None = None
    switch: float | None = None
    constraints: str = "hbonds"
    flexible_water: bool = False
    hydrogen_mass: float | None = None
    pressure: float | None = None
    temperature: float | None = None


def _choose_method(structure: Structure, settings: Settings) -> str:
    has_box = structure.topology.getPeriodicBoxVectors() is not None
    if not has_box and settings.nonbonded in ("pme", "reaction-field"):
        raise BadInput(f"{settings.nonbonded} needs a box, and the files have none: give --box")
    waters = sum(residue.name in _WATERS for residue in structure.topology.residues())
    if not has_box and not settings.nonbonded and waters >= _FEWEST_WATERS_OF_A_SOLVENT:
        raise BadInput(f"the files have {waters} waters but no box: give --box, or --nonbonded vacuum for a droplet")
    if settings.nonbonded == "obc2" and structure.kind != "Amber":
        raise BadInput("obc2 needs Amber files: OpenMM's other readers give no implicit solvent that hrexd has")
    return settings.nonbonded or ("pme" if has_box else "vacuum")


def _periodic_options(method: str, structure: Structure, settings: Settings) -> dict[str, Any]:
    is_charmm = structure.kind == "CHARMM"
    cutoff = settings.cutoff or (1.2 if is_charmm else 1.0)
    switch = settings.switch if settings.switch is not None else max(0, cutoff - 0.2) if is_charmm else 0
    if not 0 <= switch < cutoff:
        raise BadInput(f"--switch must be below the cutoff of {cutoff:g} nm")
    width = np.diag(_box(structure)).min()
    if cutoff > width / 2:
        raise BadInput(f"a cutoff of {cutoff:g} nm needs a box twice as wide, not of {width:g} nm: lower --cutoff")
    return {
        "nonbondedMethod": app.PME if method == "pme" else app.CutoffPeriodic,
        "nonbondedCutoff": cutoff * unit.nanometer,
        **({"switchDistance": switch * unit.nanometer} if switch else {}),
    }


def _create_system(structure: Structure, settings: Settings) -> Any:
    method = _choose_method(structure, settings)
    options = {"constraints": _CONSTRAINTS[settings.constraints], "rigidWater": not settings.flexible_water}
    if settings.flexible_water and settings.constraints != "none":
        raise BadInput("--flexible-water needs --constraints none, as the others hold water's bonds too")
    if settings.temperature and not settings.pressure:
        raise BadInput("only a barostat stores a temperature: add --pressure, or give the temperature to hrex run")
    if method in ("pme", "reaction-field"):
        options |= _periodic_options(method, structure, settings)
    elif settings.cutoff or settings.switch or settings.pressure:
        raise BadInput(f"--cutoff, --switch and --pressure are for periodic systems, and this one is {method}")
    if method == "obc2":
        options["implicitSolvent"] = app.OBC2
    if settings.hydrogen_mass:
        options["hydrogenMass"] = settings.hydrogen_mass * unit.dalton
    with reading(structure.source):
        system = structure.create_system(**options)
    if settings.pressure:
        system.addForce(openmm.MonteCarloBarostat(settings.pressure, settings.temperature or 300))
    return system


def _box(structure: Structure) -> Reals:
    return to_reals("box", structure.topology.getPeriodicBoxVectors(), "nanometer")


def _make_whole(structure: Structure, system: Any) -> Reals:
    """GROMACS wraps atom by atom, but OpenMM's bonded forces take positions as they are."""
    positions, box = structure.positions.copy(), _box(structure)
    pairs = [(one.index, other.index) for one, other in structure.topology.bonds()]
    pairs += [system.getConstraintParameters(i)[:2] for i in range(system.getNumConstraints())]
    neighbours: list[list[int]] = [[] for _ in positions]
    for one, other in pairs:
        neighbours[one].append(other)
        neighbours[other].append(one)
    inverse, is_placed = np.linalg.inv(box), np.zeros(len(positions), bool)
    for first in range(len(positions)):
        waiting = [] if is_placed[first] else [first]
        is_placed[first] = True
        while waiting:
            atom = waiting.pop()
            new = [other for other in neighbours[atom] if not is_placed[other]]
            positions[new] -= np.rint((positions[new] - positions[atom]) @ inverse) @ box
            is_placed[new] = True
            waiting += new
    return positions


def convert(paths: Sequence[Path], settings: Settings) -> dict[str, bytes]:
    structure = read(paths, settings.box, settings.include)
    system = _create_system(structure, settings)
    has_box = structure.topology.getPeriodicBoxVectors() is not None
    positions = _make_whole(structure, system) if has_box else structure.positions
    xml, pdb = openmm.XmlSerializer.serialize(system), io.StringIO()
    app.PDBFile.writeFile(structure.topology, positions * unit.nanometer, pdb)
    undated = (line for line in pdb.getvalue().splitlines(keepends=True) if not line.startswith("REMARK"))
    state = make_state(ElementTree.fromstring(xml), positions, structure.source)
    return {SYSTEM: xml.encode(), STATE: state.encode(), TOPOLOGY: "".join(undated).encode()}
