"""ATMForce, against OpenMM."""

import copy

import numpy as np
import openmm as mm
import pytest

from random_systems import CUTOFF, Sample

SOFT_PLUS = [
    {"Lambda1": 0.1, "Lambda2": 0.4, "Direction": 1},
    {"Lambda1": 0.0, "Lambda2": 0.0, "Direction": 1},
    {"Lambda1": 0.5, "Lambda2": 0.5, "Direction": -1},
]


def soft_plus():
    """OpenMM's own formula, with the numbers that AToM-OpenMM and femto usually give it."""
    return mm.ATMForce(0.1, 0.4, 0.024, 460, 3, 837, 418, 1 / 16, 1)


def hold_all(sample, atm, displacements):
    """Moves the System's forces into `atm`. `displacements` maps atoms to two vectors, or to two or four atoms."""
    while sample.system.getNumForces():
        atm.addForce(copy.deepcopy(sample.system.getForce(0)))
        sample.system.removeForce(0)
    for atom in range(sample.count):
        given = displacements.get(atom, np.zeros((2, 3)))
        if np.ndim(given) == 2:
            atm.addParticle(mm.Vec3(*given[0]), mm.Vec3(*given[1]))
        else:
            offset = mm.ParticleOffsetDisplacement(*given)
            atm.addParticle(offset)
            offset.thisown = False  # the force frees it
    sample.add(atm)


def add_bonds(sample, count):
    bonds = sample.add(mm.HarmonicBondForce())
    for pair in sample.pairs(count):
        bonds.addBond(*pair, 0.5, 3)
    return bonds


@pytest.mark.parametrize("method", ["NoCutoff", "CutoffPeriodic", "PME", "LJPME"])
def test_fixed_displacements(rng, agree, method):
    sample = Sample(rng, 65, "skewed", scattered=method != "NoCutoff")
    force = sample.add_nonbonded(method)
    force.setExceptionsUsePeriodicBoundaryConditions(True)
    force.addException(0, 1, 0.1, 0.2, 0.3)
    force.addException(2, 30, 0, 1, 0)
    force.addGlobalParameter("s", 0.5)
    force.addParticleParameterOffset("s", 1, 0.3, 0.01, 0.1)
    shift = rng.uniform(1, 2, 3)
    hold_all(sample, soft_plus(), dict.fromkeys(range(5), (shift, 0 * shift)) | {9: (-shift, 0.01 * shift)})
    add_bonds(sample, 20).setUsesPeriodicBoundaryConditions(method != "NoCutoff")
    agree(sample, rows=[row | {"s": s} for row, s in zip(SOFT_PLUS, (0.2, 0.2, 1), strict=True)])


@pytest.mark.parametrize("energy", ["u0 + k*(u1 - u0)", "k*u1", "u0*cos(u1/300) + sqrt(u1^2 + k)"])
def test_offsets_and_any_formula(rng, agree, energy):
    sample = Sample(rng, 40, "brick")
    sample.add_nonbonded("PME")
    pairs = sample.add(mm.CustomNonbondedForce("3*a1*a2*exp(-4*r)"))
    pairs.addPerParticleParameter("a")
    pairs.setNonbondedMethod(pairs.CutoffPeriodic)
    pairs.setCutoffDistance(CUTOFF)
    for value in sample.numbers(sample.count):
        pairs.addParticle([value])
    add_bonds(sample, 30)
    centroids = sample.add(mm.CustomCentroidBondForce(2, "20*distance(g1, g2)^2"))
    centroids.addBond([centroids.addGroup([0, 5, 6]), centroids.addGroup([2, 7])])
    atm = mm.ATMForce(energy)
    atm.addGlobalParameter("k", 0.3)
    hold_all(sample, atm, {0: (1, 0), 1: (0, 1), 2: (3, 2, 4, 2), 3: (4, 3, 2, 3), 4: (2, 4, 3, 4)})
    agree(sample, rows=[{"k": 0.6}, {"k": 0}])


@pytest.mark.parametrize("inner", ["nothing", "custom pairs", "still atoms"])
def test_without_a_nonbonded_force(rng, agree, inner):
    sample = Sample(rng, 40)
    if inner != "nothing":
        pairs = sample.add(mm.CustomNonbondedForce("90*(0.9-r)^2"))
        pairs.setNonbondedMethod(pairs.CutoffPeriodic)
        pairs.setCutoffDistance(CUTOFF)
        for _ in range(sample.count):
            pairs.addParticle([])
    hold_all(sample, soft_plus(), {} if inner == "still atoms" else {3: ((0.5, 0.2, 0), (0, 0, 0))})
    add_bonds(sample, 20).setUsesPeriodicBoundaryConditions(True)
    agree(sample, rows=SOFT_PLUS)


def test_implicit_solvent_and_sites(rng, agree):
    sample = Sample(rng, 30)
    sample.system.setParticleMass(2, 0)
    sample.system.setVirtualSite(2, mm.TwoParticleAverageSite(0, 1, 0.5, 0.5))
    sample.add_nonbonded("NoCutoff").setParticleParameters(2, 0.1, 0.1, 0)
    solvent = sample.add(mm.GBSAOBCForce())
    for charge in sample.numbers(sample.count, -0.5, 0.5):
        solvent.addParticle(charge, 0.15, 0.8)
    hold_all(sample, soft_plus(), dict.fromkeys(range(3), ((2, 0, 0), (0, 0, 0))))
    agree(sample, rows=SOFT_PLUS)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("gap", [0.08, 0.02])
def test_a_displaced_atom_clashes(rng, agree, gap, direction):
    sample = Sample(rng, 65)
    force = sample.add_nonbonded("PME")
    for atom in 0, 1:
        force.setParticleParameters(atom, 0.2, 0.3, 0.6)
    onto_other = sample.positions[1] - sample.positions[0] + gap / np.sqrt(3)
    hold_all(sample, soft_plus(), {0: (onto_other, np.zeros(3))[::direction]})
    agree(sample, rows=[row | {"Direction": direction} for row in SOFT_PLUS])
