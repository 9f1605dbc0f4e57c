import numpy as np
import openmm as mm
import pytest

import hrex as library
from example_support import load_example

ALONE, ALL = mm.CustomGBForce.SingleParticle, mm.CustomGBForce.ParticlePairNoExclusions
POSITIONS = np.array([[0.1, 0, 0], [0.4, 0.4, 0]])  # 0.5 nm apart


def two_atoms(values=(), terms=(), copies=1):
    system = mm.System()
    system.addParticle(12)
    system.addParticle(12)
    for _ in range(copies):
        force = mm.CustomGBForce()
        force.addGlobalParameter("g", 2)
        force.addPerParticleParameter("a")
        force.addParticle([3])
        force.addParticle([5])
        for value in values:
            force.addComputedValue(*value)
        for term in terms:
            force.addEnergyTerm(*term)
        system.addForce(force)
    return system


def evaluate(client, system, positions=POSITIONS, **options):
    with client.load_system(system).define_states({"temperature": [300]}) as ladder:
        return ladder.evaluate_frames(positions[np.newaxis], **options)


def test_energy_terms_need_no_computed_value(client):
    found = evaluate(client, two_atoms(terms=[("g*a*x^2", ALONE), ("a1*a2*r", ALL)]), du_dx=True)
    assert found.u.item() == pytest.approx(0.06 + 1.6 + 7.5)
    assert found.du_dx.ravel() == pytest.approx([1.2 - 9, -12, 0, 8 + 9, 12, 0], abs=1e-4)


def test_a_sum_that_is_not_a_number_gives_no_finite_energy(client):
    assert evaluate(client, two_atoms([("n", "sqrt(r - 1)", ALL)], [("n", ALONE)])).u.item() == np.inf


def test_atoms_at_one_point(exact_client):
    smooth = evaluate(
        exact_client, two_atoms([("n", "a2*sin(r)/r", ALL)], [("n", ALONE)]), np.zeros((2, 3)), du_dx=True
    )
    assert smooth.u.item() == pytest.approx(8)
    assert not smooth.du_dx.any()
    assert evaluate(exact_client, two_atoms(terms=[("a1*a2/r", ALL)]), np.zeros((2, 3))).u.item() > 1e13


def test_a_derivative_by_its_global_is_refused(client):
    with pytest.raises(library.Unsupported, match="no derivative by g, since the System's CustomGBForce reads it"):
        evaluate(client, two_atoms(terms=[("g*a", ALONE)]), du_dp=["g"])


SUM = ("n", "r", ALL)
NINE_VALUES = [SUM, *((f"v{k}_", f"sin({k + 1}*n)", ALONE) for k in range(9))]


@pytest.mark.parametrize(
    ("system", "error", "message"),
    [
        (two_atoms([("n", "a", ALONE)]), library.BadInput, r"<Value>: the first computed value must be a sum"),
        (two_atoms([SUM, ("m", "r", ALL)]), library.BadInput, "<Value>: only the first computed value may be a sum"),
        (two_atoms([SUM], [("n*r", ALL)]), library.BadInput, 'expression: unknown variable "n"; the nearest is'),
        (two_atoms([SUM, ("m", "later", ALONE), ("later", "n", ALONE)]), library.BadInput, 'variable "later"'),
        (two_atoms([SUM], [("n", ALONE)] * 65), library.LimitExceeded, "65 energy terms are past the limit of 64"),
        (two_atoms(copies=9), library.LimitExceeded, "past the limit of 8 CustomGBForces"),
        (
            two_atoms(NINE_VALUES, [(f"r*v{k}_1*v{k}_2", ALL) for k in range(9)]),
            library.LimitExceeded,
            "past the limit of 8 computed values",
        ),
        (
            two_atoms([("n", "+".join(f"sin({k + 1}*a2)*r" for k in range(61)), ALL)]),
            library.LimitExceeded,
            "past the limit of 60 parts",
        ),
    ],
)
def test_bad_input_gets_its_line_and_cause(client, system, error, message):
    with pytest.raises(error, match=rf"CustomGBForce: line \d+.*{message}"):
        client.load_system(system)


def test_the_example_runs(client):
    lengths = {"sampling": "plain", "time": "0.008ps", "exchange_every": "0.004ps", "equilibrate": 0, "timestep": "4fs"}
    rows = load_example("implicit_solvent").melt(client, {"temperature": [280, 300]}, minimize=False, **lengths)
    assert [row[0] for row in rows] == [280, 300]
    assert [row[1] for row in rows] == pytest.approx([-2969] * 2, abs=500)  # its frame's energy, before two steps
