"""CustomGBForce against OpenMM: its own models of implicit solvent, and all else that the class allows."""

import itertools
from pathlib import Path

import openmm as mm
import pytest
from openmm import app, unit
from openmm.app.internal import customgbforces

from openmm_oracle import measure_errors
from random_systems import CUTOFF, Sample

METHODS = ["NoCutoff", "CutoffNonPeriodic", "CutoffPeriodic"]
MODELS = ["HCT", "OBC1", "OBC2", "GBn", "GBn2"]
ALONE, INCLUDED, ALL = (
    mm.CustomGBForce.SingleParticle,
    mm.CustomGBForce.ParticlePair,
    mm.CustomGBForce.ParticlePairNoExclusions,
)
ROWS = [{"s": 0.3, "t": 0.9}, {"s": 0.0, "t": 1.0}, {"s": 1.0, "t": 0.0}]


def make_sample(rng, method):
    sample = Sample(rng, 65, "skewed", scattered=method == "CutoffPeriodic")
    nonbonded = sample.add_nonbonded(method)
    for pair in sample.pairs(30):
        nonbonded.addException(*pair, 0, 1, 0)
    return sample


def add_force(sample, force, method):
    force.setNonbondedMethod(getattr(mm.CustomGBForce, method))
    force.setCutoffDistance(CUTOFF)
    return sample.add(force)


def add_plain_force(sample, method, exclusions=0):
    force = add_force(sample, mm.CustomGBForce(), method)
    force.addGlobalParameter("s", 0.5)
    force.addGlobalParameter("t", 0.25)
    force.addPerParticleParameter("a")
    force.addPerParticleParameter("b")
    for _ in range(sample.count):
        force.addParticle([sample.rng.uniform(0.1, 0.3), sample.rng.uniform(-1, 1)])
    for pair in sample.pairs(exclusions):
        force.addExclusion(*pair)
    return force


# Every model meets every method, and each of either is taken both with salt and without.
@pytest.mark.parametrize(
    ("model", "method", "kappa"),
    [(*both, 1.3 * (number % 2)) for number, both in enumerate(itertools.product(MODELS, METHODS))],
)
def test_amber_models(rng, agree, model, method, kappa):
    sample = make_sample(rng, method)
    kind = getattr(customgbforces, f"GBSA{model}Force")
    force = add_force(sample, kind(70, 1.5, "ACE", None if method == "NoCutoff" else CUTOFF, kappa), method)
    for _ in range(sample.count):
        shape = [rng.uniform(0.5, 0.9), rng.uniform(0.3, 0.9), rng.uniform(0.2, 0.4)] if model == "GBn2" else []
        force.addParticle([rng.uniform(-1, 1), rng.choice([0.12, 0.155, 0.18]), rng.choice([-0.7, 0.7, 1.4]), *shape])
    force.finalize()
    agree(sample)


@pytest.mark.parametrize(
    "path", sorted((Path(app.__file__).parent / "data" / "implicit").glob("*.xml")), ids=lambda path: path.stem
)
def test_force_field_files_on_a_peptide(hrex, tmp_path, path):
    pdb = app.PDBFile(str(Path(app.__file__).parent / "data" / "test.pdb"))
    peptide = app.Modeller(pdb.topology, pdb.positions)
    peptide.delete(list(peptide.topology.residues())[4:])
    system = app.ForceField("amber14/protein.ff14SB.xml", str(path)).createSystem(
        peptide.topology, ignoreExternalBonds=True, implicitSolventKappa=1 / unit.nanometer
    )
    assert max(measure_errors(hrex, tmp_path, system, peptide.positions).values()) <= 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("summed", [INCLUDED, ALL])
def test_exclusions_positions_and_chains_of_values(rng, agree, method, summed):
    sample = make_sample(rng, method)
    force = add_plain_force(sample, method, exclusions=300)
    force.addTabulatedFunction("bump", mm.Continuous1DFunction([1, 3, 2, 0.5, 0], 0, 0.6))
    force.addComputedValue("n", "(s + a2)*bump(r) + max(a1, 0.5 - r)*exp(-2*r)/r", summed)
    force.addComputedValue("u", "tanh(0.1*n) + t*sin(x + z)*a", ALONE)
    force.addComputedValue("w", "u^2*cos(y) + b", ALONE)
    force.addComputedValue("fixed", "s*b^2", ALONE)
    force.addEnergyTerm("9*w*u + n*t + sin(x)*y", ALONE)
    force.addEnergyTerm("a*n^2", ALONE)
    force.addEnergyTerm("20*(w1*u2 + w2*u1 + fixed1*fixed2)/r^2", INCLUDED)
    force.addEnergyTerm("s*(n1 + n2)*b1*b2*exp(-r^2)", ALL)
    agree(sample, rows=ROWS)


@pytest.mark.parametrize("terms", [[], [("s*x^2*n", ALONE)], [("t*b1*b2/r", ALL)]], ids=["none", "atom", "pair"])
def test_passes_without_work(rng, agree, terms):
    sample = make_sample(rng, "NoCutoff")
    force = add_plain_force(sample, "NoCutoff")
    force.addComputedValue("n", "a2", ALL)
    for term in terms:
        force.addEnergyTerm(*term)
    agree(sample, rows=ROWS)


def random_choices(rng, depth):
    """An expression of r whose choices change at distances that depend on the parameters, of either sign."""
    if depth == 0:
        return rng.choice(["r", "(r - 3*a1)", "(a2 + b1 - r)", "r*b2", "(0.7 - r*a2)", "(s - r)", "b1"])
    form = rng.choice(["step({})*{}", "abs({}) - {}", "min({}, {})", "max({}, {})", "select(step({}), {}, a1)"])
    return f"({form.format(random_choices(rng, depth - 1), random_choices(rng, depth - 1))})"


@pytest.mark.parametrize("number", range(3))
def test_far_pairs_take_the_right_branches(rng, agree, number):
    sample = make_sample(rng, "NoCutoff")
    sample.positions *= 1.6
    force = add_plain_force(sample, "NoCutoff")
    force.addComputedValue("n", " + ".join(random_choices(rng, 3) for _ in range(4)), ALL)
    force.addEnergyTerm("b*n", ALONE)
    agree(sample, rows=ROWS)


def test_as_many_terms_and_values_as_are_allowed(rng, agree):
    sample = Sample(rng, 9)
    force = add_plain_force(sample, "NoCutoff")
    force.addComputedValue("n", " + ".join(f"sin({k + 1}*a2)/(r + {k})" for k in range(59)), ALL)
    for k in range(8):
        force.addComputedValue(f"v{k}_", f"cos(n/{k + 1})", ALONE)
        force.addEnergyTerm(f"v{k}_1*v{k}_2*exp(-{k}*r)", ALL)
    agree(sample)


def test_forces_that_differ_in_their_method(rng, agree):
    sample = make_sample(rng, "CutoffPeriodic")
    for method in METHODS:
        force = add_plain_force(sample, method)
        force.addComputedValue("n", "a2*exp(-r)", ALL)
        force.addEnergyTerm("30*s*b1*b2/sqrt(r^2 + n1*n2)", ALL)
    agree(sample, rows=ROWS)
