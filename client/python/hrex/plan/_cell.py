"""The tight cell of a complex, and the restraint that keeps the protein turned to fit it. Lengths are in nm."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import openmm
from openff.units import Quantity
from openmm import app
from rdkit import Chem

from hrex._inputs import Fields, Reals
from hrex.errors import Unsupported
from hrex.plan import _openfe
from hrex.plan._lattice import least_gap, tightest_cell, volume
from hrex.plan._molecules import elements_of, moved, positions_of

_WATER_VOLUME = 0.0304  # nm³, of a TIP3P molecule at 298 K and 1 bar
_SOLUTE_VOLUME = 1.2e-3  # nm³ for each dalton: a protein's 0.73 cm³/g
_HEIGHT_MARGIN = 0.4  # over twice the cutoff, for the volume's fluctuations
_CONTACT = 0.3
_LONGEST_PUSH = 0.1  # of a water towards the solute, where OpenMM leaves 0.35 to the nearest heavy atom

_STIFFNESS = 2e4  # kJ/mol, at which the protein turns by 0.6° rms about each axis at 298 K
_FASTEST_LIBRATION = 25.0  # rad/ps, a tenth of a radian in a step of 4 fs
_CARBON_MASS = 10.0  # a Cα's, after it has given some to its hydrogen


def _alpha_carbons(topology: Any) -> list[int]:
    return [atom.index for atom in topology.atoms() if atom.name == "CA" and atom.element == app.element.carbon]


def _stiffness(anchors: Reals) -> float:
    """Less for a peptide, whose few Cα atoms would swing too fast for the time step."""
    centred = anchors - anchors.mean(axis=0)
    least_inertia = _CARBON_MASS * np.linalg.eigvalsh(centred.T @ centred)[:2].sum()
    return float(f"{min(_STIFFNESS, least_inertia * _FASTEST_LIBRATION**2):.3g}")


def restrain_orientation(system: Any, topology: Any, positions: Reals) -> None:
    """The force depends only on the rotation that fits the Cα atoms best. Whatever the protein's shape, its weight
    summed over all orientations is the same, so it favours no conformation and no alchemical state."""
    atoms = _alpha_carbons(topology)
    reference = np.zeros_like(positions)  # OpenMM wants a row for every atom, and reads only these
    reference[atoms] = positions[atoms]
    system.addForce(openmm.OrientationRestraintForce(_stiffness(positions[atoms]), reference.tolist(), atoms))


def check_openmm() -> None:
    if not hasattr(openmm, "OrientationRestraintForce"):
        raise Unsupported("a tight cell needs OrientationRestraintForce: install OpenMM 8.4, or give --cell roomy")


def in_cell(settings: Any, box: Reals) -> Any:
    settings = settings.unfrozen_copy()
    solvation = settings.solvation_settings
    solvation.solvent_padding = solvation.box_shape = None
    solvation.box_vectors = Quantity(box, "nanometer")
    return settings


def turned(component: Any, rotation: Reals) -> Any:
    return moved(component, positions_of(component) @ rotation)


def squeeze(hybrid: _openfe.Hybrid, box: Reals, scale: float) -> tuple[Reals, Reals]:
    """The positions and the box, with the added solvent drawn towards the solute as whole molecules. The void is a
    seventh of a tight cell: left to the barostat alone, the water would spend its first picoseconds stretched enough
    to form bubbles."""
    positions, ligand = hybrid.positions.copy(), set(hybrid.ligand_atoms)
    movable, leaders = [], []
    for residue in hybrid.topology.residues():
        first, *others = residue.atoms()
        is_solvent = residue.name == "HOH" or (not others and residue.name == first.element.symbol.upper())
        if is_solvent and first.index > hybrid.ligand_atoms[0] and first.index not in ligand:
            movable += [atom.index for atom in (first, *others)]
            leaders += [first.index] * (1 + len(others))
    solute = np.delete(positions, movable, axis=0)
    centre = (solute.min(axis=0) + solute.max(axis=0)) / 2
    scale = max(scale, 1 - _LONGEST_PUSH / np.linalg.norm(solute - centre, axis=1).max())
    positions[movable] += (scale - 1) * (positions[leaders] - centre)
    return positions, scale * box


def _settled_volume(topology: Any) -> float:
    """What the barostat will make of a freshly filled cell. An ion takes next to no room."""
    residues = [[atom.element for atom in residue.atoms() if atom.element] for residue in topology.residues()]
    waters = sum(len(elements) == 3 for elements in residues)
    mass = sum(each.mass / each.mass.unit for elements in residues if len(elements) > 3 for each in elements)
    return float(waters * _WATER_VOLUME + mass * _SOLUTE_VOLUME)


def _roomy_volume(points: Reals, settings: Any) -> float:
    solvation = settings.solvation_settings
    radius = np.linalg.norm(points - (points.min(axis=0) + points.max(axis=0)) / 2, axis=1).max()
    shape = {"dodecahedron": 0.7071, "octahedron": 0.7698}.get(solvation.box_shape, 1.0)
    return float(shape * (2 * radius + solvation.solvent_padding.m_as("nanometer")) ** 3)


def choose_cell(
    protein: Any, cofactors: Sequence[Any], ligands: Sequence[Any], solvent: Any, settings: Any, gap: float
) -> Fields:
    """The `rotation` of the solute, the `box` to fill, and the `scale` to which that will shrink and then have the gap.
    Empty if OpenFE's own cell is as small, or if there is no protein to hold."""
    if len(_alpha_carbons(protein.to_openmm_topology())) < 4:
        return {}
    own, is_heavy = positions_of(protein), elements_of(protein) > 1
    molecules = map(list, Chem.GetMolFrags(protein.to_rdkit()))
    fixed = [atom for atoms in molecules if is_heavy[atoms].sum() > 1 for atom in atoms]  # waters and ions can move
    others = [positions_of(each) for each in (*cofactors, *ligands)]
    solute, everything = np.vstack([own[fixed], *others]), np.vstack([own, *others])
    least_height = 2 * settings.forcefield_settings.nonbonded_cutoff.m_as("nanometer") + _HEIGHT_MARGIN
    rotation, settled = tightest_cell(solute, gap, least_height)
    if least_gap(everything @ rotation, settled, _CONTACT) < _CONTACT:  # the file's waters would meet their images
        rotation, settled = tightest_cell(everything, gap, least_height)

    # OpenMM leaves a void around a solute, which the barostat closes. A trial shows how much more room to fill.
    trial = [turned(each, rotation) for each in (protein, *cofactors, ligands[0])]
    void = volume(settled) - _settled_volume(_openfe.assemble(trial[0], solvent, trial[1:], in_cell(settings, settled)))
    scale = (1 + max(void, 0) / volume(settled)) ** (-1 / 3)
    if volume(settled / scale) >= _roomy_volume(everything, settings):
        return {}
    return {"rotation": rotation.tolist(), "box": (settled / scale).tolist(), "scale": scale}
