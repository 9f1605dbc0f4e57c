"""Makes a System and a State from what a reader found."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import openmm
from openmm import app, unit
from openmm.app.internal.unitcell import computePeriodicBoxVectors, reducePeriodicBoxVectors

from hrex._inputs import Reals, to_reals
from hrex.errors import BadInput
from hrex.prepare import _coordinates
from hrex.prepare._files import STATE, SYSTEM, TOPOLOGY, Prepared, make_state, reading
from hrex.prepare._readers import Structure, read, read_coordinates

IMPLICIT_SOLVENTS = {"hct": app.HCT, "obc1": app.OBC1, "obc2": app.OBC2, "gbn": app.GBn, "gbn2": app.GBn2}
_CONSTRAINTS = {"none": None, "hbonds": app.HBonds, "allbonds": app.AllBonds}
_MOST_STRETCH = 0.3  # nm, of a bond in coordinates that have no names to check


@dataclass(frozen=True)
class Settings:
    """The options of the command, by their names there."""

    box: Sequence[float] | None = None
    ignore_names: bool = False
    include: Path | None = None
    define: Sequence[str] = ()
    reference: Path | None = None
    nonbonded: str | None = None
    salt: float | None = None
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
    waters = _coordinates.count_waters(structure.topology)
    if not has_box and not settings.nonbonded and waters >= _coordinates.FEWEST_WATERS_OF_A_SOLVENT:
        raise BadInput(f"the files have {waters} waters but no box: give --box, or --nonbonded vacuum for a droplet")
    if settings.nonbonded in IMPLICIT_SOLVENTS and structure.kind != "Amber":
        raise BadInput(f"{settings.nonbonded} needs Amber files, whose radii and charges it was made for")
    if settings.salt and settings.nonbonded not in IMPLICIT_SOLVENTS:
        raise BadInput(
            "--salt is for implicit solvent: name a model with --nonbonded, or build the ions into the files"
        )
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


def _create_system(structure: Structure, settings: Settings, positions: Reals) -> Any:
    method = _choose_method(structure, settings)
    options: dict[str, Any] = {
        "constraints": _CONSTRAINTS[settings.constraints],
        "rigidWater": not settings.flexible_water,
    }
    if settings.flexible_water and settings.constraints != "none":
        raise BadInput("--flexible-water needs --constraints none, as the others hold water's bonds too")
    if settings.temperature and not settings.pressure:
        raise BadInput("only a barostat stores a temperature: add --pressure, or give the temperature to hrex run")
    if method in ("pme", "reaction-field"):
        options |= _periodic_options(method, structure, settings)
    elif settings.cutoff or settings.switch or settings.pressure:
        raise BadInput(f"--cutoff, --switch and --pressure are for periodic systems, and this one is {method}")
    if method in IMPLICIT_SOLVENTS:
        options["implicitSolvent"] = IMPLICIT_SOLVENTS[method]
        options["implicitSolventSaltConc"] = (settings.salt or 0) * unit.molar
    if settings.hydrogen_mass:
        options["hydrogenMass"] = settings.hydrogen_mass * unit.dalton
    if settings.reference:
        options["reference"] = _read_reference(settings.reference, structure, settings, positions)
    with reading(structure.source):
        system = structure.create_system(**options)
    if settings.hydrogen_mass:
        _check_masses(system, structure)
    if settings.pressure:
        system.addForce(openmm.MonteCarloBarostat(settings.pressure, settings.temperature or 300))
    return system


def _box(structure: Structure) -> Reals:
    return to_reals("box", structure.topology.getPeriodicBoxVectors(), "nanometer")


def _given_box(numbers: Sequence[float]) -> Reals:
    if len(numbers) not in (3, 6):
        raise BadInput("--box takes three lengths in nm, and then three angles in degrees unless those are 90")
    angles = np.radians(numbers[3:] or [90] * 3)
    if angles.max() >= np.pi or np.sum(np.cos(angles) ** 2) - 2 * np.cos(angles).prod() > 1 - 1e-6:
        raise BadInput("--box has three angles that no box can have")
    return to_reals("box", computePeriodicBoxVectors(*numbers[:3], *angles), "nanometer")


def _place_in_box(structure: Structure, settings: Settings) -> Reals:
    """Gives the topology its box, and returns positions with whole molecules."""
    box = own = structure.box
    if settings.box:
        box = _given_box(settings.box)
        _coordinates.check_box(box, own, structure.coordinates, _coordinates.count_waters(structure.topology))
    if box is None:
        structure.topology.setPeriodicBoxVectors(None)
        return structure.coordinates.positions
    if np.triu(box, 1).any():
        raise BadInput(f"{structure.coordinates.path}: the box's first vector must lie along x, and its second in xy")
    structure.topology.setPeriodicBoxVectors(reducePeriodicBoxVectors([openmm.Vec3(*row) for row in box.tolist()]))
    bonds = [(one.index, other.index) for one, other in structure.topology.bonds()]
    wrapping = _box(structure) if own is None or not settings.box else own
    return _coordinates.make_whole(
        structure.coordinates.positions, wrapping, bonds, structure.ties, structure.place_of_bond
    )


def _read_reference(path: Path, structure: Structure, settings: Settings, positions: Reals) -> Reals:
    """Each in the image of the box that its atom is in."""
    if path.suffix.lower() not in (".gro", ".pdb"):
        raise BadInput(f"--reference takes a .gro or .pdb file, not {path}")
    reference = read_coordinates(path, structure.kind)
    if len(reference.positions) != len(positions):
        raise BadInput(f"{path} has {len(reference.positions)} atoms, but {structure.source} has {len(positions)}")
    if not settings.ignore_names:
        _coordinates.check_names(reference, structure.topology, structure.source)
    if (box := structure.box) is None:
        return reference.positions
    nearest: Reals = reference.positions - np.rint((reference.positions - positions) @ np.linalg.inv(box)) @ box
    return nearest


def _check_masses(system: Any, structure: Structure) -> None:
    for atom in structure.topology.atoms():
        if (
            atom.element
            and not system.isVirtualSite(atom.index)
            and system.getParticleMass(atom.index) <= 0 * unit.dalton
        ):
            raise BadInput(f"--hydrogen-mass leaves no mass for atom {atom.index + 1}, {atom.name}: lower it")


def _check_bond_lengths(system: Any, structure: Structure, positions: Reals) -> None:
    """The only sign of another order, where the coordinates have no names."""
    bonds = [system.getConstraintParameters(index) for index in range(system.getNumConstraints())]
    for force in system.getForces():
        if isinstance(force, openmm.HarmonicBondForce):
            bonds += map(force.getBondParameters, range(force.getNumBonds()))
    for one, other, length, *_ in bonds:
        found, rest = math.dist(positions[one], positions[other]), length.value_in_unit(unit.nanometer)
        if found > rest + _MOST_STRETCH:
            raise BadInput(
                f"atoms {one + 1} and {other + 1} are {found:.2f} nm apart in {structure.coordinates.path}, but have a "
                f"bond of {rest:.2f} nm in {structure.source}: the atoms must be in the same order. If they are, give "
                "--ignore-names"
            )


def _make_pdb(topology: Any, positions: Reals) -> bytes:
    for residue in topology.residues():  # viewers and selections know water and hydrogens by the PDB's names
        for atom in residue.atoms():
            atom.name = _coordinates.standard_label(residue.name, atom.name)[1]
        residue.name = _coordinates.standard_label(residue.name, "")[0]
    pdb = io.StringIO()
    app.PDBFile.writeFile(topology, positions * unit.nanometer, pdb)
    return "".join(line for line in pdb.getvalue().splitlines(keepends=True) if not line.startswith("REMARK")).encode()


def convert(paths: Sequence[Path], settings: Settings) -> Prepared:
    defines = dict(each.partition("=")[::2] for each in [*settings.define, *["FLEXIBLE"] * settings.flexible_water])
    structure = read(paths, settings.include, defines)
    if structure.kind != "GROMACS" and (settings.include or settings.define or settings.reference):
        raise BadInput("--include, --define and --reference are for GROMACS files")
    coordinates = structure.coordinates
    if not np.isfinite(coordinates.positions).all():
        raise BadInput(f"{coordinates.path} has a position that is not a number")
    if not settings.ignore_names:
        _coordinates.check_names(coordinates, structure.topology, structure.source)
    positions = _place_in_box(structure, settings)
    system = _create_system(structure, settings, positions)
    if not (coordinates.labels or settings.ignore_names):
        _check_bond_lengths(system, structure, positions)
    xml = openmm.XmlSerializer.serialize(system)
    state = make_state(ElementTree.fromstring(xml), positions, coordinates.path)
    with reading(coordinates.path):
        files = {SYSTEM: xml.encode(), STATE: state.encode(), TOPOLOGY: _make_pdb(structure.topology, positions)}
    timestep = "1fs" if settings.constraints == "none" else "4fs" if (settings.hydrogen_mass or 1) >= 3 else "2fs"
    inputs = [*paths, *structure.included, *([settings.reference] if settings.reference else [])]
    return Prepared(files, inputs, f"--time 1ns --timestep {timestep}")
