"""Starts that a minimiser finds hard."""

import numpy as np
import openmm
import pytest


def hydrogen_inside_a_ring():
    """Part of an aromatic ring, held fixed. Its hydrogen starts on the wrong side, and a torsion keeps it in the plane,
    so its way out leads through the straight angle at which that torsion is undefined. The least energy is 0."""
    system = openmm.System()
    for mass in (0, 0, 0, 0, 3):
        system.addParticle(mass)
    bonds, angles, torsions = openmm.HarmonicBondForce(), openmm.HarmonicAngleForce(), openmm.PeriodicTorsionForce()
    bonds.addBond(2, 4, 0.11, 3e5)
    angles.addAngle(1, 2, 4, np.radians(120), 270)
    angles.addAngle(3, 2, 4, np.radians(120), 330)
    torsions.addTorsion(0, 1, 2, 4, 2, np.pi, 30)
    for force in (bonds, angles, torsions):
        system.addForce(force)

    def spoke(length, degrees, height=0):
        return np.array([length * np.cos(np.radians(degrees)), length * np.sin(np.radians(degrees)), height])

    neighbour = spoke(0.14, 180)
    return system, np.array(
        [neighbour + spoke(0.14, 120), neighbour, np.zeros(3), spoke(0.14, 60), spoke(0.11, 4, 0.001)]
    )


def test_an_atom_gets_across_a_straight_angle(client):
    system, positions = hydrogen_inside_a_ring()
    found = client.load_system(system).define_states().create_replicas(positions).minimize()
    assert found.rms_forces[0] <= 10
    assert found.energies[0] == pytest.approx(0, abs=0.05)


def one_atom(energy, mass=1):
    system, force = openmm.System(), openmm.CustomExternalForce(energy)
    force.addGlobalParameter("k", 0)
    force.addParticle(system.addParticle(mass))
    system.addForce(force)
    return system


def test_a_very_stiff_system_still_converges(client):
    ladder = client.load_system(one_atom("k*(x^2 + 0.5*y^2 + 0.3*z^2)/2")).define_states({"k": [1e9]})
    assert ladder.create_replicas([[0.01, 0.02, 0.03]]).minimize().rms_forces[0] <= 10


def test_a_run_reports_a_minimisation_that_ends_far_from_its_target(client):
    """In state 1 the atom is on a slope without end, with an rms force of 3000 / √3."""
    job = client.submit(one_atom("k*x", 12), [[0, 0, 0]], {"k": [0, 3000]}, time="20fs", exchange_every="10fs")
    (warning,) = (each for each in job.wait().warnings if "minimis" in each)
    assert "state 1 ended at an rms force of 1732 kJ/mol/nm, far above its target of 10" in warning


def test_a_minimum_that_flies_apart_is_retried_with_other_velocities(client):
    """The force is NaN just beyond the minimum, so about half of all starts blow up. There is no noise to help."""
    options = {"time": "10fs", "exchange_every": "10fs", "equilibrate": 0, "friction": 0, "replicas": 8, "seed": 1}
    result = client.submit(one_atom("1e-6*sqrt(1e-6 - x)", 12), [[0, 0, 0]], **options).wait()
    assert result.status == "done"
    assert result.details["retries"]
    assert sum("retried" in each for each in result.warnings) == 1
