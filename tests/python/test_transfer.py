"""The alchemical transfer method, in whole runs."""

import numpy as np
import openmm
import pytest

import hrex
from client_support import GAS_CONSTANT
from example_support import load_example

example = load_example("alchemical_transfer")


def exact_binding():
    """-kT ln of the mean of exp(-U/kT) over the spring's own distribution, by quadrature."""
    thermal, axis = GAS_CONSTANT * 300, np.linspace(-0.45, 0.45, 60)
    points = np.stack(np.meshgrid(axis, axis, axis), axis=-1).reshape(-1, 3)
    sixth = (example.SIGMA / np.linalg.norm(points[:, None] - np.array(example.RING), axis=2)) ** 6
    energies = 4 * example.EPSILON * (sixth**2 - sixth).sum(axis=1)
    weights = np.exp(-example.STIFFNESS / 2 * (points**2).sum(axis=1) / thermal)
    return -thermal * np.log(np.average(np.exp(-energies / thermal), weights=weights))


def test_the_example_finds_the_exact_binding_free_energy(client):
    found, error = example.binding(client, "60ps")
    assert error < 0.4
    assert found == pytest.approx(exact_binding(), abs=3 * error)


def test_a_state_of_the_second_leg_starts_from_a_clash(client):
    """The guest's u1 is 1e11 kJ/mol, where OpenMM's soft-plus formula overflows."""
    system = example.ring_and_guest()
    example.add_transfer(system, [8], (0.34, 0, 0))
    ladder = client.load_system(system).define_states(set={"Lambda1": 0.1, "Lambda2": 0.5, "Direction": -1})
    replicas = ladder.create_replicas(np.array([*example.RING, (0, 0.01, 0.01)]))
    assert 1e10 < replicas.evaluate().energies[0] < 1e13
    replicas.minimize()
    minimized = replicas.evaluate(forces=True)
    assert minimized.energies[0] < 837  # the soft core's ceiling
    assert np.linalg.norm(minimized.forces[0, 8]) < 20


def test_frames_have_energies_and_forces_but_no_du_dp(exact_client):
    system = example.ring_and_guest()
    example.add_transfer(system, [8], (0, 0, 0.2))
    positions = np.array([*example.RING, (0.01, 0.02, 0.03)])
    context = openmm.Context(system, openmm.VerletIntegrator(1), openmm.Platform.getPlatformByName("Reference"))
    context.setPositions(positions)
    context.setParameter("Lambda2", 0.3)
    expected = context.getState(energy=True, forces=True)
    ladder = exact_client.load_system(system).define_states(set={"Lambda2": 0.3})
    found = ladder.evaluate_frames(positions[None], du_dx=True)
    assert found.u.item() == pytest.approx(expected.getPotentialEnergy()._value)
    assert -found.du_dx.reshape(-1, 3) == pytest.approx(expected.getForces(asNumpy=True)._value, abs=1e-5)
    with pytest.raises(hrex.HrexError, match="du/dp does not take a System with an ATMForce"):
        ladder.evaluate_frames(positions[None], du_dp=["Lambda2"])


def test_clients_see_only_the_outer_forces(client):
    system = example.ring_and_guest()
    example.add_transfer(system, [8], (0, 0, 5))
    system.addForce(openmm.HarmonicBondForce())
    loaded = client.load_system(system)
    assert [force["type"] for force in loaded.forces] == ["CustomExternalForce", "ATMForce", "HarmonicBondForce"]
    with pytest.raises(hrex.HrexError, match="local MD does not take a System with an ATMForce"):
        client.submit(loaded, np.array([*example.RING, (0, 0, 0)]), time=1, local_atoms=[8])
