"""A System is fitted to its State and its box, on every route: runs, ladders, replicas and frames."""

import contextlib
import os
import pwd
import sqlite3
from pathlib import Path

import numpy as np
import openmm
import pytest

import hrex as library
from client_support import GAS_CONSTANT
from harness import DEVICE, Daemon

BAR = 0.0602214076  # kJ/mol/nm³


def to_state(system, positions, box=None, **parameters):
    context = openmm.Context(system, openmm.VerletIntegrator(0.001), openmm.Platform.getPlatformByName("Reference"))
    if box is not None:
        context.setPeriodicBoxVectors(*box)
    context.setPositions(positions)
    for name, value in parameters.items():
        context.setParameter(name, value)
    return context.getState(getPositions=True, getParameters=True, getEnergy=True)


def energy_of(state):
    return state.getPotentialEnergy().value_in_unit(openmm.unit.kilojoule_per_mole)


def with_charges(charges, edge, method, *forces):
    system, nonbonded = openmm.System(), openmm.NonbondedForce()
    system.setDefaultPeriodicBoxVectors(*edge * np.eye(3))
    nonbonded.setNonbondedMethod(method)
    nonbonded.setCutoffDistance(0.9)
    for charge in charges:
        system.addParticle(40)
        nonbonded.addParticle(charge, 0.3, 0)
    for force in (nonbonded, *forces):
        system.addForce(force)
    return system


def first_energy(client, system, start, **options):
    """That of a run's one sample, after a step too short to change it."""
    times = {"time": 1e-7, "timestep": 1e-7, "exchange_every": 1e-7, "equilibrate": 0}
    job = client.submit(system, start, minimize=False, **times, **options)
    return job.wait().samples.potential_energies[0, 0]


# ---- Barostats ----

GAS_ATOMS = 30
GAS = np.random.default_rng(1).uniform(0, 5, (GAS_ATOMS, 3))


def ideal_gas(*forces):
    return with_charges([0] * GAS_ATOMS, 5, openmm.NonbondedForce.CutoffPeriodic, *forces)


def mean_volume(temperature, pressure):
    return (GAS_ATOMS + 1) * GAS_CONSTANT * temperature / (pressure * BAR)


BAROSTATS = {
    "isotropic": (openmm.MonteCarloBarostat, (4, 100, 1), {"MonteCarloTemperature": 310, "MonteCarloPressure": 8}),
    "anisotropic": (
        openmm.MonteCarloAnisotropicBarostat,
        ((4, 4, 4), 100, False, False, True, 1),
        {"AnisotropicMonteCarloTemperature": 310, "MonteCarloPressureZ": 8},
    ),
    "membrane": (
        openmm.MonteCarloMembraneBarostat,
        (4, 500, 100, openmm.MonteCarloMembraneBarostat.XYIsotropic, openmm.MonteCarloMembraneBarostat.ZFixed, 1),
        {"MembraneMonteCarloTemperature": 310, "MembraneMonteCarloPressure": 8, "MembraneMonteCarloSurfaceTension": 0},
    ),
}


def gas_and_state(kind):
    make, arguments, parameters = BAROSTATS[kind]
    system = ideal_gas(make(*arguments))
    return system, to_state(system, GAS, **parameters)


@pytest.mark.parametrize("kind", BAROSTATS)
def test_a_run_has_the_barostat_settings_of_its_state(client, kind):
    samples = client.submit(*gas_and_state(kind), time="20ps", exchange_every="20fs", seed=1).wait().samples
    assert samples.volumes.mean() == pytest.approx(mean_volume(310, 8), rel=0.04)


def test_replicas_have_the_barostat_settings_of_their_ladders_state(client):
    system, state = gas_and_state("membrane")
    replicas = client.load_system(system).define_states(state=state).create_replicas(state, states=[0] * 4, seed=1)
    replicas.step(500)
    volumes = [replicas.step(20).volumes for _ in range(125)]
    assert np.mean(volumes) == pytest.approx(mean_volume(310, 8), rel=0.04)


def test_the_order_is_ladder_option_state_system(client):
    system, state = gas_and_state("isotropic")

    def conditions(ladder=None, **options):
        (found,) = client.load_system(system).define_states(ladder, **options).states
        return found.temperature, found.pressure

    assert conditions() == (100, 4)
    assert conditions(state=state) == (310, 8)
    assert conditions(state=state, temperature=320) == (320, 8)
    assert conditions(state=state, pressure=2) == (310, 2)
    assert conditions({"temperature": [330], "pressure": [3]}, state=state, temperature=320, pressure=2) == (330, 3)


@pytest.mark.parametrize("with_barostat", [True, False])
def test_a_saved_state_carries_its_conditions_on(client, tmp_path, with_barostat):
    system = ideal_gas(openmm.MonteCarloBarostat(4, 100, 25 * with_barostat))
    conditions = {"temperature": 320} | ({"pressure": 7} if with_barostat else {})
    job = client.submit(system, GAS, time="20fs", exchange_every="20fs", **conditions)
    job.wait()
    job.save(tmp_path)
    (saved,) = tmp_path.rglob("*.xml")
    (found,) = client.load_system(system).define_states(state=saved).states
    assert (found.temperature, found.pressure) == (320, conditions.get("pressure"))


def test_a_barostat_that_is_off_takes_no_pressure(client):
    system = client.load_system(ideal_gas(openmm.MonteCarloBarostat(4, 100, 0)))
    assert not system.has_barostat
    for attempt in (
        lambda: system.define_states({"pressure": [1, 2]}),
        lambda: system.define_states(pressure=1),
        lambda: client.submit(system, GAS, {"pressure": [1, 2]}, time="1ps"),
    ):
        with pytest.raises(library.BadInput, match="no barostat that is on"):
            attempt()
    samples = client.submit(system, GAS, time="20fs", exchange_every="20fs").wait().samples
    assert samples.reduced_energies.item() == 0  # there is no pV


def test_a_barostat_moves_massless_atoms_with_the_box(client):
    system = ideal_gas(openmm.MonteCarloBarostat(4, 300, 1))
    system.setParticleMass(0, 0)
    replicas = client.load_system(system).define_states().create_replicas(GAS, seed=1)
    stretch = np.cbrt(replicas.step(100).volumes[0]) / 5
    assert abs(stretch - 1) > 0.01
    assert replicas.read().positions[0, 0] == pytest.approx(GAS[0] * stretch, rel=1e-5)


# ---- The centre of mass ----


def with_remover(force, masses=(12, 12)):
    system = openmm.System()
    for mass in masses:
        system.addParticle(mass)
    force.addGlobalParameter("k", 1000)
    system.addForce(force)
    system.addForce(openmm.CMMotionRemover())
    return system


def restrained():
    force = openmm.CustomExternalForce("k*(x^2 + y^2 + z^2)/2")
    force.addParticle(0)
    force.addParticle(1)
    return with_remover(force)


def compound(energy):
    force = openmm.CustomCompoundBondForce(2, energy)
    force.addBond([0, 1])
    return with_remover(force)


def centroid(energy):
    force = openmm.CustomCentroidBondForce(2, energy)
    force.addBond([force.addGroup([0]), force.addGroup([1])])
    return with_remover(force)


def anchored():
    force = openmm.CustomBondForce("k*r^2/2")
    force.addBond(0, 1)
    force.addBond(0, 2)
    return with_remover(force, (0, 12, 12))


@pytest.mark.parametrize("make", [restrained, anchored])
def test_a_tied_system_samples_all_its_coordinates(client, make):
    """Six coordinates on springs, so ΔG = 3 kT ln 4. Without the centre of mass it would be half that."""
    system = make()
    start = np.random.default_rng(1).normal(0, 0.05, (system.getNumParticles(), 3))
    options = {"time": "100ps", "timestep": "10fs", "exchange_every": "100fs", "friction": 10, "seed": 1}
    result = client.submit(system, start, {"k": [1000, 2000, 4000]}, **options).wait()
    assert result.delta_g == pytest.approx(3 * GAS_CONSTANT * 300 * np.log(4), abs=0.5)
    assert result.details["degrees_of_freedom"] == 6
    assert "the centre of mass is left free" in result.details["notes"][0]


@pytest.mark.parametrize(
    ("system", "is_tied"),
    [
        (restrained(), True),
        (anchored(), True),
        (compound("k*z1^2"), True),
        (compound("k*(x1 + x2)^2"), True),
        (compound("k*pointdistance(x1, y1, z1, 0, 0, 1)^2"), True),
        (centroid("k*(y2 - 1)^2"), True),
        (compound("k*distance(p1, p2)^2"), False),
        (compound("k*(x1 - x2)^2"), False),
        (compound("k*pointdistance(x1, y1, z1, x2, y2, z2)^2"), False),
        (centroid("k*(z2 - z1 - 1)^2"), False),
    ],
)
def test_momentum_is_removed_only_where_it_is_conserved(client, system, is_tied):
    loaded = client.load_system(system)
    start = 0.1 * np.eye(3)[: loaded.atom_count]
    replicas = loaded.define_states(set={"k": 0}).create_replicas(start, velocities=np.ones_like(start), friction=0)
    replicas.step(2)
    assert replicas.read().velocities[0, -1] == pytest.approx([float(is_tied)] * 3, abs=1e-5)
    assert (loaded.degrees_of_freedom, len(loaded.notes)) == ((6, 1) if is_tied else (3, 0))


# ---- The mesh ----

SALT = (np.indices((4, 4, 4)).reshape(3, -1).T + np.random.default_rng(1).uniform(0, 0.6, (64, 3))) / 4


def salt(edge, method=openmm.NonbondedForce.PME):
    return with_charges([1, -1] * 32, edge, method)


def salt_energy(edge):
    converged = salt(edge, openmm.NonbondedForce.Ewald)
    converged.getForce(0).setEwaldErrorTolerance(1e-6)
    return energy_of(to_state(converged, edge * SALT))


def test_the_mesh_suits_the_real_box(client):
    edge, system = 4, salt(1.9)
    box, state = edge * np.eye(3), to_state(system, edge * SALT, edge * np.eye(3))
    loaded = client.load_system(system)
    found = [
        first_energy(client, system, state),
        first_energy(client, system, edge * SALT, boxes=box),
        loaded.define_states(state=state).create_replicas(state).energies().item(),
        loaded.define_states().create_replicas(state).energies().item(),
        loaded.define_states().evaluate_frames([edge * SALT], boxes=[box]).u.item(),
    ]
    assert found == pytest.approx([salt_energy(edge)] * len(found), abs=2)


def test_an_ewald_sum_has_the_waves_of_the_real_box(client):
    edge, system = 3, salt(1.8, openmm.NonbondedForce.Ewald)
    found = client.load_system(system).define_states().evaluate_frames([edge * SALT], boxes=[edge * np.eye(3)])
    assert found.u.item() == pytest.approx(salt_energy(edge), abs=2)


def test_the_mesh_stays_in_a_similar_box_and_where_it_is_pinned(exact_client):
    def energy(system, edge):
        ladder = exact_client.load_system(system).define_states()
        return ladder.create_replicas(edge * SALT, boxes=edge * np.eye(3)).energies().item()

    pinned = salt(3)
    pinned.getForce(0).setPMEParameters(np.sqrt(-np.log(1e-3)) / 0.9, 27, 27, 27)  # what the tolerance gives at 3 nm
    assert energy(salt(3), 3.1) == pytest.approx(energy(pinned, 3.1), rel=1e-9)
    assert energy(pinned, 5) == pytest.approx(energy_of(to_state(pinned, 5 * SALT, 5 * np.eye(3))), rel=1e-6)


def test_replicas_refuse_a_box_that_has_outgrown_their_mesh(client):
    ladder = client.load_system(salt(2)).define_states()
    replicas = ladder.create_replicas(2 * SALT)
    for attempt in (replicas.write, ladder.create_replicas):
        with pytest.raises(library.Conflict, match="needs a finer PME grid"):
            attempt(4 * SALT, boxes=4 * np.eye(3))
    assert replicas.energies().item() == pytest.approx(salt_energy(2), abs=2)


def test_a_run_keeps_its_fit_through_a_restart(start_daemon):
    system = salt(1.9)
    system.addForce(openmm.CMMotionRemover())
    system.setParticleMass(0, 0)
    inputs = system, to_state(system, 3 * SALT, 3 * np.eye(3))
    options = {"exchange_every": "4fs", "equilibrate": 0, "minimize": False, "seed": 1}
    daemon = start_daemon()
    with library.connect(daemon.address, device=DEVICE) as client:
        unbroken = client.submit(*inputs, time="16fs", **options).wait().samples.potential_energies
        job = client.submit(*inputs, time="8fs", **options).wait().job
    daemon.stop()
    with library.connect(daemon.start().address) as client:
        client.job(job).extend("8fs")
        assert np.array_equal(client.job(job).wait().samples.potential_energies, unbroken)


def test_a_run_that_began_without_a_fit_goes_on_without_one():
    """unfitted_run.sql is a dump of schema 2, and must never be made again. Its run has a restraint beside a
    CMMotionRemover, a barostat that is off, and a State with another temperature and box than the System's. The
    values are those of an unbroken run by the release that stored it."""
    with contextlib.closing(Daemon(device="cpu")) as daemon:
        daemon.data.mkdir()
        with contextlib.closing(sqlite3.connect(daemon.database)) as database, database:
            database.executescript(Path(__file__).with_name("unfitted_run.sql").read_text())
            database.execute("UPDATE jobs SET owner = ?", [pwd.getpwuid(os.getuid()).pw_name])
        with library.connect(daemon.start().address) as client:
            client.job(1).extend("80fs")
            found = client.job(1).wait().samples.reduced_energies.ravel()
    assert found == pytest.approx([-175.405657472, -178.025801486, -181.832531454, -186.793957977], abs=1e-7)


# ---- Boxes and molecules ----

SKEWED = np.array([[3, 0, 0], [1, 3, 0], [-1, 1.2, 3]])


@pytest.mark.parametrize(
    "box",
    [
        SKEWED + 1e-17 * np.triu(np.ones(3), 1),
        np.array([[1, 0, 0], [2, 1, 0], [-1, 3, 1]]) @ SKEWED,
        np.diag([1, -1, -1]) @ SKEWED,
    ],
)
def test_any_form_of_a_box_gives_the_reduced_ones_energy(exact_client, box):
    system, positions = salt(3, openmm.NonbondedForce.CutoffPeriodic), SALT @ SKEWED
    state = to_state(system, positions, SKEWED)
    before, rest = openmm.XmlSerializer.serialize(state).split("<PeriodicBoxVectors>")
    vectors = "".join(f'<{name} x="{x}" y="{y}" z="{z}"/>' for name, (x, y, z) in zip("ABC", box, strict=True))
    xml = f"{before}<PeriodicBoxVectors>{vectors}{rest[rest.index('</PeriodicBoxVectors>') :]}"
    ladder = exact_client.load_system(system).define_states()
    found = [
        first_energy(exact_client, system, xml),
        ladder.create_replicas(xml).energies().item(),
        ladder.create_replicas(positions, boxes=box).energies().item(),
        ladder.evaluate_frames([positions], boxes=[box]).u.item(),
    ]
    assert found == pytest.approx([energy_of(state)] * len(found), rel=1e-6)


def test_a_turned_box_is_refused(client):
    with pytest.raises(library.BadInput, match="turn it back"):
        client.load_system(salt(3)).define_states().create_replicas(SALT, boxes=SKEWED.T)


CHAIN = np.array([[-0.1, -0.08, 0.1], [0.02, -0.02, 0.03], [0.05, 0.1, -0.05], [-0.06, 0.14, -0.14]])


def chain(constrained):
    bonds, torsions = openmm.HarmonicBondForce(), openmm.PeriodicTorsionForce()
    torsions.addTorsion(0, 1, 2, 3, 1, 1, 10)
    system = with_charges([0.3, -0.3, 0.2, -0.2], 3, openmm.NonbondedForce.CutoffPeriodic, bonds, torsions)
    system.getForce(0).createExceptionsFromBonds([(0, 1), (1, 2), (2, 3)], 0.5, 0.5)
    for atom, length in enumerate(np.linalg.norm(np.diff(CHAIN, axis=0), axis=1)):
        if constrained:
            system.addConstraint(atom, atom + 1, length)
        else:
            bonds.addBond(atom, atom + 1, 0.15, 1e5)
    return system


@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize("box", [3 * np.eye(3), SKEWED])
def test_a_molecule_that_the_box_cuts_is_made_whole(exact_client, constrained, box):
    system, cut = chain(constrained), (CHAIN @ np.linalg.inv(box) % 1) @ box
    ladder = exact_client.load_system(system).define_states()
    written = ladder.create_replicas(CHAIN, boxes=box)
    written.write(cut)
    found = [
        first_energy(exact_client, system, to_state(system, cut, box)),
        ladder.create_replicas(cut, boxes=box).energies().item(),
        written.energies().item(),
        ladder.evaluate_frames([cut], boxes=[box]).u.item(),
        ladder.evaluate_frames(np.float32([cut]), boxes=[box]).u.item(),
    ]
    assert found == pytest.approx([energy_of(to_state(system, CHAIN, box))] * len(found), abs=2e-3)


def test_exceptions_get_a_whole_molecule_though_its_bonds_are_periodic(exact_client):
    system = chain(constrained=False)
    for index in (1, 2):
        system.getForce(index).setUsesPeriodicBoundaryConditions(True)
    replicas = exact_client.load_system(system).define_states().create_replicas(CHAIN % 3)
    assert replicas.energies().item() == pytest.approx(energy_of(to_state(system, CHAIN)))


def test_a_long_restraint_is_not_taken_for_a_cut_bond(exact_client):
    restraint = openmm.HarmonicBondForce()
    restraint.addBond(0, 1, 2.6, 1000)
    system = with_charges([0, 0], 3, openmm.NonbondedForce.CutoffPeriodic, restraint)
    replicas = exact_client.load_system(system).define_states().create_replicas([[0, 0, 0], [2.7, 0, 0]])
    assert replicas.energies().item() == pytest.approx(5)
