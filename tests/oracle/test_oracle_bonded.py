"""Forces made of terms, against OpenMM."""

import numpy as np
import openmm as mm
import pytest

from random_systems import Sample

ROWS = [{"s": 0.3}, {"s": 0.0}, {"s": 1.0}]
TERMS = 40

periodic_or_not = pytest.mark.parametrize("periodic", [False, True])


def make_sample(rng, periodic):
    return Sample(rng, 33, "skewed", scattered=periodic)


@periodic_or_not
def test_standard_terms(rng, agree, periodic):
    sample = make_sample(rng, periodic)
    bonds, angles = sample.add(mm.HarmonicBondForce()), sample.add(mm.HarmonicAngleForce())
    torsions, series = sample.add(mm.PeriodicTorsionForce()), sample.add(mm.RBTorsionForce())
    sample.add(mm.HarmonicBondForce())
    sample.add(mm.CMMotionRemover())
    for _ in range(TERMS):
        bonds.addBond(*sample.pick(2), *sample.numbers(2))
        angles.addAngle(*sample.pick(3), *sample.numbers(2))
        torsions.addTorsion(*sample.pick(4), int(rng.integers(1, 7)), *sample.numbers(2, -3, 3))
        series.addTorsion(*sample.pick(4), *sample.numbers(6, -2, 2))
    for force in (bonds, angles, torsions, series):
        force.setUsesPeriodicBoundaryConditions(periodic)
    agree(sample)


@periodic_or_not
@pytest.mark.parametrize(
    ("kind", "arity", "energy"),
    [
        ("Bond", 2, "s*a*(1 - exp(-b*d))^2 + select(step(d), erfc(r), log(r)/sqrt(a)) + r^s; d = r - 0.6"),
        ("Angle", 3, "a*(cos(theta) - cos(b))^2 - s*tanh(theta)^3 + atan2(theta, a) + max(theta, b)^-1.5"),
        ("Torsion", 4, "a*min(d, 2*pi - d)^2 + s*theta*sin(2*theta + b); d = abs(theta - b); pi = 3.14159265"),
    ],
    ids=["bond", "angle", "torsion"],
)
def test_custom_terms(rng, agree, periodic, kind, arity, energy):
    sample = make_sample(rng, periodic)
    force = sample.add(getattr(mm, f"Custom{kind}Force")(energy))
    force.setUsesPeriodicBoundaryConditions(periodic)
    force.addGlobalParameter("s", 0.5)
    force.addEnergyParameterDerivative("s")
    for name in "ab":
        getattr(force, f"addPer{kind}Parameter")(name)
    for _ in range(TERMS):
        getattr(force, f"add{kind}")(*sample.pick(arity), sample.numbers(2))
    agree(sample, rows=ROWS)


def test_every_function_of_the_language(rng, agree):
    sample = make_sample(rng, False)
    names = "sqrt exp log sin cos sec csc tan cot asin acos atan sinh cosh tanh erf erfc abs square cube recip"
    energies = [f"{name}(r/3)" for name in names.split()]
    energies += ["r*floor(4*r) - r*ceil(-3*r)", "-r^2^0.5*delta(step(r - 0.7))", "r/2/r^-2 - -r - 1e-1"]
    for energy in energies:
        force = sample.add(mm.CustomBondForce(energy))
        for _ in range(3):
            force.addBond(*sample.pick(2), [])
    agree(sample)


@periodic_or_not
def test_cmap(rng, agree, periodic):
    sample = make_sample(rng, periodic)
    force = sample.add(mm.CMAPTorsionForce())
    force.setUsesPeriodicBoundaryConditions(periodic)
    for size in (24, 3, 7):
        force.addMap(size, sample.numbers(size * size, -5, 5))
    for _ in range(TERMS):
        atoms = sample.pick(5)
        force.addTorsion(int(rng.integers(3)), *atoms[:4], *atoms[1:])
    agree(sample)


@pytest.mark.parametrize(
    "energy",
    ["s*((x - a)^2 + (y - b)^2 + (z - c)^2)", "a*z + s", "s", "s*(periodicdistance(x, y, z, a, b, c) - 0.1)^2"],
)
def test_external(rng, agree, energy):
    sample = make_sample(rng, "periodic" in energy)
    force = sample.add(mm.CustomExternalForce(energy))
    force.addGlobalParameter("s", 0.5)
    for name in "abc":
        force.addPerParticleParameter(name)
    for atom in sample.pick(20):
        force.addParticle(atom, sample.numbers(3))
    force.addParticle(0, sample.positions[0])  # a restraint starts at its reference point
    agree(sample, rows=ROWS)


def points(*numbers):
    return ", ".join(f"x{n}, y{n}, z{n}" for n in numbers)


COMPOUND_ENERGIES = {
    "atoms": "a*(distance(@1,@2) - b)^2 + s*angle(@2,@3,@5)*cos(dihedral(@5,@3,@1,@4) - b) + distance(@2,@1)",
    "coordinates": "a*(x1 - x2)*(y3 - y4) + s*z5*angle(@1,@2,@3)",
    "points": f"a*pointdistance({points(1)}, 0.1, b, z2) + s*pointangle({points(1, 2, 3)})^2"
    f" + sin(pointdihedral({points(5, 2, 3, 4)}) + b)",
}


def fill_compound(sample, force, choices, periodic):
    force.setUsesPeriodicBoundaryConditions(periodic)
    force.addGlobalParameter("s", 0.5)
    for name in "ab":
        force.addPerBondParameter(name)
    for _ in range(10):
        force.addBond(sample.rng.choice(choices, 5, replace=False).tolist(), sample.numbers(2))


@periodic_or_not
@pytest.mark.parametrize("kind", COMPOUND_ENERGIES)
def test_compound_bonds(rng, agree, periodic, kind):
    sample = make_sample(rng, periodic)
    force = sample.add(mm.CustomCompoundBondForce(5, COMPOUND_ENERGIES[kind].replace("@", "p")))
    fill_compound(sample, force, sample.count, periodic)
    agree(sample, rows=ROWS)


@periodic_or_not
@pytest.mark.parametrize("kind", COMPOUND_ENERGIES)
def test_centroid_bonds(rng, agree, periodic, kind):
    sample = make_sample(rng, periodic)
    force = sample.add(mm.CustomCentroidBondForce(5, COMPOUND_ENERGIES[kind].replace("@", "g")))
    for size in (1, 2, 3, 5, 8, 13, 33):
        force.addGroup(sample.pick(size), sample.numbers(size) if size % 3 else [])
    fill_compound(sample, force, force.getNumGroups(), periodic)
    agree(sample, rows=ROWS)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
@pytest.mark.parametrize("kind", ["discrete", "continuous", "periodic"])
def test_tabulated_functions(rng, agree, kind, dimensions):
    sample = make_sample(rng, False)
    sizes = [6, 4, 5][:dimensions]
    values = rng.uniform(-3, 3, sizes[::-1])
    if kind == "periodic":
        values = np.pad(values[(slice(-1),) * dimensions], (0, 1), mode="wrap")
    arguments = [*(sizes if dimensions > 1 else []), values.ravel().tolist()]
    coordinates = ["x1", "y1", "z1"][:dimensions]
    if kind == "discrete":
        table = getattr(mm, f"Discrete{dimensions}DFunction")(*arguments)
        coordinates = [f"2*({name} + 0.3)" for name in coordinates]
    else:
        ranges = [-0.4, 0.7, -0.25, 1.1, -0.1, 0.9][: 2 * dimensions]  # some atoms lie outside
        table = getattr(mm, f"Continuous{dimensions}DFunction")(*arguments, *ranges, kind == "periodic")
    force = sample.add(mm.CustomCompoundBondForce(1, f"(2 + x1)*table({', '.join(coordinates)})"))
    force.addTabulatedFunction("unused", mm.Discrete1DFunction([7, 8, 9]))
    force.addTabulatedFunction("table", table)
    for atom in range(sample.count):
        force.addBond([atom], [])
    agree(sample)
