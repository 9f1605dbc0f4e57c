"""Finds out which program's files are given, and reads them: Amber's and CHARMM's through OpenMM's readers."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from openmm import app

from hrex._inputs import Reals, to_reals
from hrex.errors import BadInput
from hrex.prepare._coordinates import Coordinates, Pair, usable_box
from hrex.prepare._elements import natural_masses
from hrex.prepare._files import reading
from hrex.prepare._gromacs import GromacsTopology, read_gro

_AMBER, _CHARMM, _GROMACS = (".prmtop", ".parm7", ".parm"), (".psf",), (".top",)
_AMBER_COORDINATES = (".inpcrd", ".rst7", ".rst", ".restrt", ".ncrst", ".crd", ".prmcrd")
_CHARMM_PARAMETERS = (".rtf", ".top", ".prm", ".par", ".str", ".inp")


@dataclass(frozen=True, eq=False)
class Structure:
    kind: str
    source: Path
    topology: Any
    create_system: Callable[..., Any]
    """It takes the box from `topology`."""
    coordinates: Coordinates
    box: Reals | None
    """That of the coordinates, or else of the topology."""
    place_of_bond: Callable[[int, int], str]
    ties: Sequence[Pair] = ()
    included: Sequence[Path] = ()


def _having(paths: Sequence[Path], suffixes: Sequence[str]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in suffixes]


def _only(paths: Sequence[Path], suffixes: Sequence[str], what: str) -> Path:
    found = _having(paths, suffixes)
    if len(found) != 1:
        raise BadInput(f"needs one file of {what} ({', '.join(suffixes)}), but {len(found)} are given")
    return found[0]


def _to_box(vectors: Any) -> Reals | None:
    """OpenMM's readers give None or False for no box."""
    return None if vectors is None or vectors is False else to_reals("box", vectors, "nanometer")


def read_coordinates(path: Path, kind: str) -> Coordinates:
    with reading(path):
        if path.suffix.lower() == ".gro":
            return read_gro(path)
        if path.suffix.lower() == ".pdb":
            file = app.PDBFile(str(path))
            box = file.topology.getPeriodicBoxVectors()
            labels = [(atom.residue.name, atom.name) for atom in file.topology.atoms()]
        elif kind == "Amber":
            file = app.AmberInpcrdFile(str(path))
            box, labels = file.boxVectors, None
        elif path.suffix.lower() == ".rst":
            file, box, labels = app.CharmmRstFile(str(path)), None, None
        else:
            file = app.CharmmCrdFile(str(path))
            box, labels = None, list(zip(file.resname, file.attype, strict=True))
        return Coordinates(path, to_reals(str(path), file.positions, "nanometer"), _to_box(box), labels)


def _is_amber(path: Path) -> bool:
    """Amber's topologies are named .top too."""
    with path.open("rb") as stream:
        return stream.read(64).lstrip().startswith((b"%VERSION", b"%FLAG"))


def _identify(paths: Sequence[Path]) -> tuple[str, Path, Path, list[Path]]:
    """The kind, and the files of topology, coordinates and parameters. CHARMM has .top files too."""
    amber = _AMBER + (_GROMACS if any(map(_is_amber, _having(paths, _GROMACS))) else ())
    kinds = (
        ("Amber", amber, _AMBER_COORDINATES),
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


def _set_elements(topology: Any, masses: Sequence[float]) -> None:
    atoms, bonds = list(topology.atoms()), [(one.index, other.index) for one, other in topology.bonds()]
    by_mass = functools.cache(app.Element.getByMass)
    for atom, mass in zip(atoms, natural_masses([atom.name for atom in atoms], masses, bonds), strict=True):
        atom.element = by_mass(mass) if mass > 0.9 else None


def _read_amber(path: Path) -> tuple[Any, Callable[..., Any]]:
    file = app.AmberPrmtopFile(str(path))
    sections = file._prmtop._raw_data
    if any(float(value) for name in ("IPOL", "AMOEBA_FORCEFIELD") for value in sections.get(name, ())):
        raise BadInput(f"{path} is of a polarisable force field, and those are not supported")
    if "ATOMIC_NUMBER" not in sections:  # OpenMM then goes by names, and takes a nitrogen NA for sodium
        _set_elements(file.topology, file._prmtop.getMasses())
        file.elements = [atom.element for atom in file.topology.atoms()]
    return file.topology, file.createSystem


def _read_charmm(path: Path, parameter_files: Sequence[Path]) -> tuple[Any, Callable[..., Any]]:
    file, parameters = app.CharmmPsfFile(str(path)), app.CharmmParameterSet(*map(str, parameter_files))
    topology = file.topology
    _set_elements(topology, [to_reals("mass", atom.mass, "dalton").item() for atom in file.atom_list])

    def create_system(**options: Any) -> Any:
        file.box_vectors = topology.getPeriodicBoxVectors()
        return file.createSystem(parameters, **options)

    return topology, create_system


def read(paths: Sequence[Path], include: Path | None, defines: Mapping[str, str]) -> Structure:
    for path in paths:
        path.stat()
    kind, source, coordinate_file, parameters = _identify(paths)
    if kind == "CHARMM" and not parameters:
        raise BadInput(f"{source} needs its parameter files too ({', '.join(_CHARMM_PARAMETERS)})")
    coordinates = read_coordinates(coordinate_file, kind)
    count, box = len(coordinates.positions), usable_box(coordinates.box)
    with reading(source, *parameters):
        if kind == "GROMACS":
            top = GromacsTopology(source, include, defines, coordinates)
            parts = top.topology, top.create_system, coordinates, box, top.place_of_bond, top.ties(), top.files
            return Structure(kind, source, *parts)
        topology, create_system = _read_amber(source) if kind == "Amber" else _read_charmm(source, parameters)
    if count != topology.getNumAtoms():
        raise BadInput(f"{coordinate_file} has {count} atoms, but {source} has {topology.getNumAtoms()}")
    box = usable_box(_to_box(topology.getPeriodicBoxVectors())) if box is None else box
    return Structure(kind, source, topology, create_system, coordinates, box, lambda *_: str(source))
