"""Cases that are built on the spot."""

import re
from dataclasses import replace
from itertools import product
from typing import Any
from xml.etree import ElementTree

import numpy as np
import openmm
from scipy.spatial.transform import Rotation

from cases import Array, Case, pin_mesh


def lattice(shape: tuple[int, int, int], spacing: float) -> Array:
    return spacing * np.array(list(product(*map(range, shape))), dtype=np.float64)


def make_case(system: Any, positions: Array, edge: float, timestep: float) -> Case:
    box = edge * np.eye(3)
    system.setDefaultPeriodicBoxVectors(*box)
    return Case(openmm.XmlSerializer.serialize(system), positions, box, timestep)


def water() -> Case:
    """343 rigid TIP3P molecules on a lattice, with PME and a barostat."""
    side, spacing, bond, angle = 7, 0.312, 0.09572, np.radians(104.52)
    shape = bond * np.array([[0, 0, 0], [1, 0, 0], [np.cos(angle), np.sin(angle), 0]])
    system, pairs = openmm.System(), openmm.NonbondedForce()
    pairs.setNonbondedMethod(openmm.NonbondedForce.PME)
    pairs.setCutoffDistance(0.9)
    for oxygen in range(0, 3 * side**3, 3):
        for mass, charge, epsilon in (15.99943, -0.834, 0.635968), (1.007947, 0.417, 0), (1.007947, 0.417, 0):
            system.addParticle(mass)
            pairs.addParticle(charge, 0.3150752, epsilon)
        for a, b in (0, 1), (0, 2), (1, 2):
            system.addConstraint(oxygen + a, oxygen + b, float(np.linalg.norm(shape[a] - shape[b])))
            pairs.addException(oxygen + a, oxygen + b, 0, 1, 0)
    system.addForce(pairs)
    system.addForce(openmm.MonteCarloBarostat(1, 300, 25))
    turns = Rotation.from_quat(np.random.default_rng(1).standard_normal((side**3, 4))).as_matrix()
    positions = lattice((side, side, side), spacing)[:, None] + shape @ turns
    return make_case(system, positions.reshape(-1, 3), side * spacing, 0.002).at(pressure=1)


def argon_cluster() -> Case:
    """3,072 Lennard-Jones atoms without a cutoff."""
    positions = lattice((16, 16, 12), 0.37)
    system, pairs = openmm.System(), openmm.NonbondedForce()
    for _ in positions:
        system.addParticle(39.9)
        pairs.addParticle(0, 0.34, 0.996)
    system.addForce(pairs)
    return make_case(system, positions, 10, 0.004).at(temperature=60)


def spring(stiffnesses: list[float]) -> Case:
    """Two atoms with the energy k r^2 / 2, whose free energy is 1.5 kT ln k."""
    system, bond = openmm.System(), openmm.CustomBondForce("k*r^2/2")
    bond.addGlobalParameter("k", 1)
    bond.addBond(system.addParticle(12), system.addParticle(12))
    system.addForce(bond)
    case = make_case(system, lattice((2, 1, 1), 0.1), 10, 0.004)  # a step of 20 fs would bias frequent swaps
    return replace(case, ladder=[{"temperature": 300, "k": k} for k in stiffnesses])


def repeat_list(lines: str, atoms: int, copies: int) -> str:
    """Repeats XML elements, moving the atom indices in each copy on to its own atoms."""
    index = re.compile(r'( p\d=")(\d+)')
    template = index.sub(r"\1%d", lines)
    indices = np.array([int(number) for _, number in index.findall(lines)], dtype=np.int64)
    return "".join(template % tuple((indices + copy * atoms).tolist()) for copy in range(copies))


def tiled(case: Case, counts: tuple[int, int, int]) -> Case:
    """Copies of a box, side by side. It knows only dhfr's kinds of force."""
    offsets = lattice(counts, 1) @ case.box
    box = case.box * np.array(counts)[:, None]
    root = ElementTree.fromstring(case.system)
    for element, vector in zip(root.iterfind("PeriodicBoxVectors/*"), box.tolist(), strict=True):
        element.attrib = dict(zip("xyz", map(repr, vector), strict=True))
    system = re.sub(
        r"(<(Particles|Constraints|Bonds|Angles|Torsions|Exceptions)>)(.*?)(</\2>)",
        lambda found: found[1] + repeat_list(found[3], case.atoms, len(offsets)) + found[4],
        pin_mesh(ElementTree.tostring(root, encoding="unicode"), 0, [0, 0, 0]),
        flags=re.DOTALL,
    )
    return replace(case, system=system, positions=(offsets[:, None] + case.positions).reshape(-1, 3), box=box)


def with_umbrellas(case: Case, solute_atoms: int, windows: int) -> Case:
    """Windows along the RMSD of the first atoms from where they start, with their radius of gyration held."""
    system, solute = openmm.XmlSerializer.deserialize(case.system), list(range(solute_atoms))
    radius = np.sqrt(case.positions[solute].var(axis=0).sum())
    force = openmm.CustomCVForce(f"20000*(rmsd - rmsd0)^2 + 5000*(rg - {radius})^2")
    force.addGlobalParameter("rmsd0", 0.1)
    force.addCollectiveVariable("rmsd", openmm.RMSDForce(case.positions, solute))
    force.addCollectiveVariable("rg", openmm.RGForce(solute))
    system.addForce(force)
    ladder = [case.ladder[0] | {"rmsd0": 0.1 + 0.01 * window} for window in range(windows)]
    return replace(case, system=openmm.XmlSerializer.serialize(system), ladder=ladder)
