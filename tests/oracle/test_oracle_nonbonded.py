"""Pair forces, implicit solvent and virtual sites, against OpenMM."""

import openmm as mm
import pytest

from random_systems import CUTOFF, Sample

ROWS = [{"s": 0.3, "t": 0.9}, {"s": 0.0, "t": 1.0}, {"s": 1.0, "t": 0.0}]
CUTOFF_METHODS = ["NoCutoff", "CutoffNonPeriodic", "CutoffPeriodic"]
SOFT_CORE = "s*4*e*x*(x - 1); x = 1/(0.5*(1 - t) + (r/d)^6); d = (sigma1 + sigma2)/2; e = sqrt(epsilon1*epsilon2)"


def make_sample(rng, method, count=65, box="skewed"):
    return Sample(rng, count, box, scattered=method in ("CutoffPeriodic", "PME", "LJPME"))


def add_globals(force):
    force.addGlobalParameter("s", 0.5)
    force.addGlobalParameter("t", 0.25)


def add_exceptions(sample, force):
    for index, pair in enumerate(sample.pairs(30)):
        force.addException(*pair, *((0, 1, 0) if index % 2 else sample.numbers(3, 0.1, 0.3)))


@pytest.mark.parametrize("switched", [False, True])
@pytest.mark.parametrize("method", [*CUTOFF_METHODS, "PME", "LJPME"])
def test_nonbonded_with_offsets(rng, agree, method, switched):
    sample = make_sample(rng, method)
    force = sample.add_nonbonded(method)
    force.setUseSwitchingFunction(switched)
    force.setSwitchingDistance(0.6)
    force.setReactionFieldDielectric(40)
    force.setExceptionsUsePeriodicBoundaryConditions(True)
    add_exceptions(sample, force)
    add_globals(force)
    for name in "st":
        for atom in rng.choice(8, 5, replace=False).tolist():
            force.addParticleParameterOffset(name, atom, rng.uniform(-1, 1), *sample.numbers(2, 0, 0.03))
        for index in rng.choice(8, 5, replace=False).tolist():
            force.addExceptionParameterOffset(name, index, rng.uniform(-1, 1), 0, 0.2 * (index % 2 == 0))
    agree(sample, rows=ROWS)


@pytest.mark.parametrize(("box", "tolerance"), [("cube", 5e-4), ("brick", 0.02), ("brick", 1e-6)])
def test_ewald_sum(rng, agree, box, tolerance):
    """A loose tolerance cuts waves that matter, so only OpenMM's very cut agrees."""
    sample = Sample(rng, 65, box, scattered=True)
    force = sample.add_nonbonded("Ewald")
    force.setEwaldErrorTolerance(tolerance)
    force.setExceptionsUsePeriodicBoundaryConditions(True)
    add_exceptions(sample, force)
    add_globals(force)
    force.addParticleParameterOffset("s", 3, 0.8, 0, 0)
    force.addParticleParameterOffset("t", 4, -0.5, 0, 0)
    agree(sample, rows=ROWS)


def test_ljpme_with_its_own_grid_and_close_exclusions(rng, agree):
    """Only charges vary, so the states share the dispersion mesh. The tolerance sizes it, to 9 points a side."""
    sample = Sample(rng, 65)
    force = sample.add_nonbonded("LJPME")
    force.setLJPMEParameters(0, 0, 0, 0)
    force.setEwaldErrorTolerance(1.3e-3)
    add_globals(force)
    for atom, gap in (0, 0.03), (2, 0.12), (4, 0.33), (6, 0.36):
        sample.positions[atom + 1] = sample.positions[atom] + gap / 3**0.5
        for one in atom, atom + 1:
            force.setParticleParameters(one, 0.2, 0.16, 50)
        force.addException(atom, atom + 1, 0, 1, 0)
        force.addParticleParameterOffset("s", atom, 0.4, 0, 0)
    agree(sample, rows=ROWS)


def test_repeated_offsets_add_up(rng, agree):
    sample = make_sample(rng, "PME", box="cube")
    force = sample.add_nonbonded("PME")
    add_globals(force)
    for charge in (0.5, 0.25):
        force.addParticleParameterOffset("s", 3, charge, 0, 0.1)
    agree(sample, rows=ROWS, platform="CPU")  # the Reference platform keeps only the last of them


@pytest.mark.parametrize("method", ["CutoffPeriodic", "PME"])
def test_exceptions_that_ignore_the_box(rng, agree, method):
    sample = make_sample(rng, method, box="brick")
    force = sample.add_nonbonded(method)
    force.setUseDispersionCorrection(False)
    add_exceptions(sample, force)
    agree(sample)


@pytest.mark.parametrize("count", [1, 2, 31, 32, 33, 65])
def test_counts_around_a_warp(rng, agree, count):
    sample = make_sample(rng, "PME", count, "cube")
    sample.add_nonbonded("PME")
    add_pairs(sample, SOFT_CORE, "CutoffPeriodic")
    # A lone charge feels no force but the mesh's rounding, of which a relative error means nothing.
    sample.add(mm.CustomExternalForce("10*x")).addParticle(0, [])
    agree(sample, rows=ROWS)


def test_small_dodecahedron(rng, agree):
    sample = make_sample(rng, "PME", 100, "dodecahedron")
    sample.add_nonbonded("PME")
    agree(sample, platform="CPU")  # the Reference platform misses pairs in such boxes


def add_pairs(sample, energy, method):
    force = sample.add(mm.CustomNonbondedForce(energy))
    force.setNonbondedMethod(getattr(mm.CustomNonbondedForce, method))
    force.setCutoffDistance(CUTOFF)
    add_globals(force)
    for name in ("sigma", "epsilon", "kind"):
        force.addPerParticleParameter(name)
    for kind in sample.rng.integers(4, size=sample.count):
        force.addParticle([0.2 + 0.03 * kind, 3.0 * kind, kind])
    return force


@pytest.mark.parametrize("switched", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("method", CUTOFF_METHODS)
def test_custom_pairs(rng, agree, method, grouped, switched):
    sample = make_sample(rng, method)
    force = add_pairs(sample, SOFT_CORE, method)
    force.setUseLongRangeCorrection(True)
    force.setUseSwitchingFunction(switched and method != "NoCutoff")
    force.setSwitchingDistance(0.5)
    for pair in sample.pairs(200):
        force.addExclusion(*pair)
    if grouped:
        few = sample.pick(9)
        for sets in [(few, few), (few, range(sample.count)), (sample.pick(30), sample.pick(30)), (few, [])]:
            force.addInteractionGroup(*map(set, sets))
    agree(sample, rows=ROWS)


def test_tables_of_pair_types_beside_pme(rng, agree):
    sample = make_sample(rng, "PME")
    nonbonded = sample.add_nonbonded("PME")
    force = add_pairs(sample, "(a(kind1, kind2)/r)^12 - s*b(kind1, kind2)/r^6 + t*well(r)", "CutoffPeriodic")
    for name, scale in [("a", 0.15), ("b", 0.002)]:
        values = rng.uniform(0.5, 1, (4, 4)) * scale
        force.addTabulatedFunction(name, mm.Discrete2DFunction(4, 4, (values + values.T).ravel().tolist()))
    force.addTabulatedFunction("well", mm.Continuous1DFunction([3, 1, -1, -0.5, 0], 0, CUTOFF))
    force.setUseLongRangeCorrection(True)
    nonbonded.setExceptionsUsePeriodicBoundaryConditions(True)
    for pair in sample.pairs(100):
        nonbonded.addException(*pair, 0, 1, 0)
        force.addExclusion(*pair)
    agree(sample, rows=ROWS)


def test_pair_forces_with_different_cutoffs(rng, agree):
    sample = make_sample(rng, "PME", box="cube")
    sample.add_nonbonded("PME")
    add_pairs(sample, SOFT_CORE, "CutoffPeriodic").setCutoffDistance(1.15)
    add_pairs(sample, "t*(kind1 + kind2)*exp(-r)", "CutoffPeriodic").setCutoffDistance(0.5)
    agree(sample, rows=ROWS)


def test_computed_values(rng, agree):
    sample = make_sample(rng, "CutoffPeriodic")
    force = add_pairs(sample, "weight1*weight2*((sigma1 + sigma2)/r)^6", "CutoffPeriodic")
    force.addComputedValue("weight", "select(kind, s*root, t); root = sqrt(epsilon)")
    force.setUseLongRangeCorrection(True)
    agree(sample, rows=ROWS)


@pytest.mark.parametrize("surface_energy", [0, 2.5])
@pytest.mark.parametrize("method", CUTOFF_METHODS)
def test_implicit_solvent(rng, agree, method, surface_energy):
    sample = make_sample(rng, method, box="brick")
    force = sample.add(mm.GBSAOBCForce())
    force.setNonbondedMethod(getattr(mm.GBSAOBCForce, method))
    force.setCutoffDistance(CUTOFF)
    force.setSoluteDielectric(2)
    force.setSolventDielectric(60)
    force.setSurfaceAreaEnergy(surface_energy)
    for _ in range(sample.count):
        force.addParticle(rng.uniform(-1, 1), rng.uniform(0.1, 0.35), rng.uniform(0.6, 0.95))
    agree(sample)


SITES = {
    "two": lambda atoms: mm.TwoParticleAverageSite(*atoms[:2], 0.3, 0.7),
    "three": lambda atoms: mm.ThreeParticleAverageSite(*atoms[:3], 0.2, 0.5, 0.3),
    "out_of_plane": lambda atoms: mm.OutOfPlaneSite(*atoms[:3], 0.3, 0.4, -0.8),
    "local": lambda atoms: mm.LocalCoordinatesSite(
        atoms, [0.1, 0.2, 0.3, 0.4], [-1, 0.5, 0.5, 0], [0, -1, 0.25, 0.75], mm.Vec3(0.05, -0.03, 0.08)
    ),
}


@pytest.mark.parametrize("kind", SITES)
def test_virtual_sites_and_fixed_atoms(rng, agree, kind):
    sample = Sample(rng, 33)
    force = sample.add_nonbonded("PME")
    sample.system.setParticleMass(7, 0)
    for site in range(5):
        sample.system.setParticleMass(site, 0)
        sample.system.setVirtualSite(site, SITES[kind]((5 + rng.choice(8, 4, replace=False)).tolist()))
        force.setParticleParameters(site, rng.uniform(-0.5, 0.5), 0.1, 0)
    agree(sample)


@pytest.mark.parametrize(
    "barostat",
    [
        lambda: mm.MonteCarloBarostat(1, 300),
        lambda: mm.MonteCarloAnisotropicBarostat(mm.Vec3(1, 2, 3), 300),
        lambda: mm.MonteCarloMembraneBarostat(1, 200, 300, 0, 0),
    ],
    ids=["isotropic", "anisotropic", "membrane"],
)
def test_a_barostat_adds_no_energy(rng, agree, barostat):
    sample = Sample(rng, 10)
    sample.add(barostat())
    sample.add_nonbonded("CutoffPeriodic")
    agree(sample)
