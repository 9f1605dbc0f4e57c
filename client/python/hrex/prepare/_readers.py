"""Amber, CHARMM and GROMACS files, through OpenMM's readers."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from openmm import app, unit
from openmm.app.internal.unitcell import computePeriodicBoxVectors

from hrex._inputs import Reals, to_reals
from hrex.errors import BadInput
from hrex.prepare._files import reading

_AMBER, _CHARMM, _GROMACS = (".prmtop", ".parm7"), (".psf",), (".top",)
_AMBER_COORDINATES = (".inpcrd", ".rst7", ".rst", ".restrt", ".ncrst", ".crd", ".prmcrd")
_CHARMM_PARAMETERS = (".rtf", ".top", ".prm", ".par", ".str", ".inp")


@dataclass(frozen=True, eq=False)
class Structure:
    kind: str
    source: Path
    topology: Any
    create_system: Callable[..., Any]
    positions: Reals


def _having(paths: Sequence[Path], suffixes: Sequence[str]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in suffixes]


def _only(paths: Sequence[Path], suffixes: Sequence[str], what: str) -> Path:
    found = _having(paths, suffixes)
    if len(found) != 1:
        raise BadInput(f"needs one file of {what} ({', '.join(suffixes)}), but {len(found)} are given")
    return found[0]


def _box_vectors(box: Sequence[float]) -> Any:
    if len(box) not in (3, 6):
        raise BadInput("--box takes three lengths in nm, and then three angles in degrees unless those are 90")
    return computePeriodicBoxVectors(*box[:3], *np.radians(box[3:] or [90] * 3))


def _read_coordinates(path: Path, kind: str) -> tuple[Reals, Any]:
    """The positions, and the box or None."""
    with reading(path):
        if path.suffix.lower() == ".pdb":
            pdb = app.PDBFile(str(path))
            positions, box = pdb.getPositions(asNumpy=True), pdb.topology.getPeriodicBoxVectors()
        elif kind == "Amber":
            inpcrd = app.AmberInpcrdFile(str(path))
            positions, box = inpcrd.getPositions(asNumpy=True), inpcrd.boxVectors
        elif kind == "GROMACS":
            gro = app.GromacsGroFile(str(path))
            positions, box = gro.getPositions(asNumpy=True), gro.getPeriodicBoxVectors()
        else:
            reader = app.CharmmRstFile if path.suffix.lower() == ".rst" else app.CharmmCrdFile
            positions, box = reader(str(path)).positions, None
        # For no box, GROMACS writes zeros, and PDB files have a cube of 1 Å.
        has_box = box is not None and box[0][0] > 0.11 * unit.nanometer
        return to_reals(str(path), positions, "nanometer"), box if has_box else None


def _identify(paths: Sequence[Path]) -> tuple[str, Path, Path, list[Path]]:
    """The kind, and the files of topology, coordinates and parameters. CHARMM has .top files too."""
    kinds = (
        ("Amber", _AMBER, _AMBER_COORDINATES),
        ("CHARMM", _CHARMM, (".crd", ".cor", ".rst")),
        ("GROMACS", _GROMACS, (".gro",)),
    )
    for kind, topologies, coordinates in kinds:
        if _having(paths, topologies):
            named = _only(paths, topologies, "topology"), _only(paths, (*coordinates, ".pdb"), f"{kind} coordinates")
            parameters = _having(paths, _CHARMM_PARAMETERS) if kind == "CHARMM" else []
            if unused := [path for path in paths if path not in (*named, *parameters)]:
                raise BadInput(f"{unused[0]} has no use with a {kind} topology")
            return kind, *named, parameters
    raise BadInput("needs a topology: Amber's .prmtop or .parm7, CHARMM's .psf, or GROMACS's .top")


def read(paths: Sequence[Path], box: Sequence[float] | None, include: Path | None) -> Structure:
    for path in paths:
        path.stat()
    kind, source, coordinates, parameters = _identify(paths)
    if include and kind != "GROMACS":
        raise BadInput("--include is for GROMACS files")
    if kind == "CHARMM" and not parameters:
        raise BadInput(f"{source} needs its parameter files too ({', '.join(_CHARMM_PARAMETERS)})")
    positions, vectors = _read_coordinates(coordinates, kind)
    common = {"periodicBoxVectors": _box_vectors(box) if box else vectors}
    with reading(source, *parameters):
        if kind == "CHARMM":
            file = app.CharmmPsfFile(str(source), **common)
            create = functools.partial(file.createSystem, app.CharmmParameterSet(*map(str, parameters)))
        elif kind == "Amber":
            create = (file := app.AmberPrmtopFile(str(source), **common)).createSystem
        else:
            create = (file := app.GromacsTopFile(str(source), includeDir=include, **common)).createSystem
    if len(positions) != (atoms := file.topology.getNumAtoms()):
        raise BadInput(f"{coordinates} has {len(positions)} atoms, but {source} has {atoms}")
    return Structure(kind, source, file.topology, create, positions)
