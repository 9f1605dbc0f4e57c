"""The drop-in sampler, against the real openmmtools. .ci/openfe runs these."""

import copy
import inspect
import re
import signal
import threading

import numpy as np
import pytest

pytest.importorskip("openmmtools", reason="needs openmmtools from conda-forge: run .ci/openfe")

import netCDF4
import openmm
from openmm import unit
from openmmtools import alchemy, cache, mcmc, multistate, states
from openmmtools.multistate.utils import SimulationNaNError

import hrex
from harness import DEVICE, case_files, wait_until
from hrex._inputs import read_file
from hrex._private import is_served
from hrex.openmmtools import ReplicaExchangeSampler, _driver, _resident, run_together

ROOM = 300 * unit.kelvin
STIFFNESSES = [100, 200, 400, 800]
ATOMS = 4


class Spring(states.GlobalParameterState):
    stiffness = states.GlobalParameterState.GlobalParameter("stiffness", standard_value=1.0)


@pytest.fixture(autouse=True)
def shared_daemon(daemon, monkeypatch):
    monkeypatch.setenv("HREX_SERVER", daemon.address)


def springs(stiffnesses=STIFFNESSES, energy="stiffness * (x^2 + y^2 + z^2) / 2"):
    system, force = openmm.System(), openmm.CustomExternalForce(energy)
    force.addGlobalParameter("stiffness", 1.0)
    for _ in range(ATOMS):
        force.addParticle(system.addParticle(12))
    system.addForce(force)
    base = states.ThermodynamicState(system, ROOM)
    return [states.CompoundThermodynamicState(base, [Spring(stiffness=value)]) for value in stiffnesses]


def langevin(n_steps=50, timestep=0.01, **options):
    return mcmc.LangevinDynamicsMove(timestep * unit.picosecond, 5 / unit.picosecond, n_steps, **options)


def splitting(order, timestep=0.01, **options):
    return mcmc.LangevinSplittingDynamicsMove(
        timestep * unit.picosecond, 5 / unit.picosecond, 10, splitting=order, **options
    )


def make(path, ladder=None, *, start=None, unsampled=None, kind=ReplicaExchangeSampler, report=None, **options):
    sampler = kind(**{"mcmc_moves": langevin(), "number_of_iterations": 10, "online_analysis_interval": None} | options)
    reporter = multistate.MultiStateReporter(str(path / "run.nc"), **{"checkpoint_interval": 5} | (report or {}))
    start = start or states.SamplerState(np.full((ATOMS, 3), 0.1) * unit.nanometer)
    sampler.create(ladder or springs(), start, reporter, unsampled_thermodynamic_states=unsampled)
    return sampler, reporter


def openmm_energies(ladder, sampler_states, platform="Reference"):
    contexts = cache.ContextCache(platform=openmm.Platform.getPlatformByName(platform))
    energies = np.empty((len(sampler_states), len(ladder)))
    for column, state in enumerate(ladder):
        context, _ = contexts.get_context(state)
        for row, sampler_state in enumerate(sampler_states):
            sampler_state.apply_to_context(context)
            energies[row, column] = state.reduced_potential(context)
    return energies


def assert_stored_energies_fit_positions(reporter, iteration):
    sampled, unsampled = reporter.read_thermodynamic_states()
    energies, _, unsampled_energies = reporter.read_energies(iteration)
    expected = openmm_energies(sampled + unsampled, reporter.read_sampler_states(iteration))
    np.testing.assert_allclose(np.hstack([energies, unsampled_energies]), expected, rtol=1e-5, atol=1e-5)


def held_ladders():
    with hrex.connect() as client:
        return len(client.resident()["ladders"])


def test_analyzer_finds_the_exact_free_energy(tmp_path):
    sampler, reporter = make(tmp_path, unsampled=springs([90, 900]), number_of_iterations=400)
    sampler.equilibrate(5)
    sampler.run()
    analyzer = multistate.ReplicaExchangeAnalyzer(reporter)
    free_energies, errors = analyzer.get_free_energy()
    assert errors[0, -1] < 0.5
    assert free_energies[0, -1] == pytest.approx(1.5 * ATOMS * np.log(10), abs=5 * errors[0, -1])
    assert all(len(set(path)) == len(STIFFNESSES) for path in reporter.read_replica_thermodynamic_states().T)


@pytest.mark.parametrize("reassign", [False, True])
def test_each_state_has_its_own_temperature(tmp_path, reassign):
    ladder = springs([400] * 3)
    for state, temperature in zip(ladder, (300, 400, 550), strict=True):
        state.temperature = temperature * unit.kelvin
    sampler, reporter = make(
        tmp_path, ladder, mcmc_moves=langevin(reassign_velocities=reassign), number_of_iterations=200
    )
    sampler.equilibrate(5)
    sampler.run()
    energies, visited = reporter.read_energies()[0], reporter.read_replica_thermodynamic_states()
    for state in range(3):
        assert energies[visited == state, state].mean() == pytest.approx(1.5 * ATOMS, abs=1)


@pytest.mark.parametrize("order", ["V R O R V", "R O R V", "V0 R R O R R V0"])
def test_a_splitting_that_is_taken_samples_springs_exactly(tmp_path, order):
    """As in openmmtools, whatever the time step. At this one, O V R V O would give 1.5 times the energy."""
    move = splitting(order, timestep=0.2)
    sampler, reporter = make(tmp_path, springs([400] * 4), mcmc_moves=move, number_of_iterations=100)
    sampler.run()
    assert reporter.read_energies()[0][1:].mean() == pytest.approx(1.5 * ATOMS, abs=0.6)  # five standard errors
    assert ReplicaExchangeSampler.from_storage(reporter).mcmc_moves[0].splitting == order


def test_the_files_have_the_layout_of_openmmtools_own(tmp_path):
    def layout(kind):
        report = {"analysis_particle_indices": (1, 2), "position_interval": 3, "velocity_interval": 4}
        sampler, reporter = make(tmp_path / kind.__module__, kind=kind, report=report, unsampled=springs([90]))
        sampler.run()
        found = {"options": reporter.read_dict("options"), "moves": reporter.read_dict("mcmc_moves")}
        reporter.close()
        for path in (tmp_path / kind.__module__).iterdir():
            with netCDF4.Dataset(path) as file:
                found[path.name] = sorted(file.groups)
                for name, variable in file.variables.items():
                    found[path.name, name] = (variable.dtype, np.ma.getmaskarray(variable[:]).tolist())
        return found

    assert layout(ReplicaExchangeSampler) == layout(multistate.ReplicaExchangeSampler)


def test_frames_belong_to_their_iterations(tmp_path):
    report = {"analysis_particle_indices": range(ATOMS), "position_interval": 3, "velocity_interval": 0}
    sampler, reporter = make(tmp_path, report=report)
    sampler.run()
    for iteration in (3, 6, 9):
        frames = reporter.read_sampler_states(iteration, analysis_particles_only=True)
        np.testing.assert_allclose(reporter.read_energies(iteration)[0], openmm_energies(springs(), frames), rtol=1e-5)


def test_either_sampler_resumes_the_other(tmp_path):
    sampler, reporter = make(tmp_path, number_of_iterations=20)
    sampler.run(7)
    for kind, checkpoint in [(multistate.ReplicaExchangeSampler, 5), (ReplicaExchangeSampler, 10)]:
        reporter.close()
        sampler = kind.from_storage(reporter.filepath)
        reporter = sampler._reporter
        assert sampler.iteration == checkpoint
        sampler.run(7)
    sampler.extend(8)
    assert (sampler.iteration, sampler.is_completed) == (25, True)
    for iteration in range(0, 26, 5):
        assert_stored_energies_fit_positions(reporter, iteration)


def test_unsampled_states_may_have_other_systems(tmp_path):
    quartic = springs([300, 500], "stiffness * (x^4 + y^2)")
    sampler, reporter = make(tmp_path, unsampled=[quartic[0], *springs([50]), quartic[1]])
    sampler.run()
    for iteration in (0, 5, 10):
        assert_stored_energies_fit_positions(reporter, iteration)


def test_openmm_evaluates_an_unsampled_state_that_hrexd_lacks(tmp_path, caplog):
    system, force = springs()[0].get_system(), openmm.CustomCVForce("3 * inner")
    nested = openmm.CustomCVForce("spring")
    nested.addCollectiveVariable("spring", copy.deepcopy(system.getForce(0)))
    force.addCollectiveVariable("inner", nested)
    system.addForce(force)
    sampler, reporter = make(tmp_path, unsampled=[states.ThermodynamicState(system, ROOM)])
    sampler.run()
    energies, _, unsampled = reporter.read_energies()
    np.testing.assert_allclose(unsampled[..., 0], 4 * energies[..., 0], rtol=1e-5)
    assert "CustomCVForce" in caplog.text


def test_a_solvated_ladder_agrees_with_openmm(tmp_path):
    system, frame = (openmm.XmlSerializer.deserialize(read_file(path).decode()) for path in case_files("hydration"))
    ladder = states.create_thermodynamic_state_protocol(
        system,
        {"lambda_electrostatics": [1, 0], "lambda_sterics": [1, 0.7], "pressure": [1 * unit.bar, 200 * unit.bar]},
        {"temperature": ROOM},
        alchemy.AlchemicalState.from_system(system),
    )
    box = frame.getPeriodicBoxVectors(asNumpy=True)
    start = states.SamplerState(frame.getPositions(asNumpy=True) + 3 * box[2], box_vectors=box)
    sampler, reporter = make(tmp_path, ladder, start=start, mcmc_moves=langevin(13, 0.002), number_of_iterations=2)
    sampler.run()
    energies, expected = reporter.read_energies(2)[0], openmm_energies(ladder, sampler.sampler_states, "CPU")
    np.testing.assert_allclose(energies, expected, rtol=1e-4)  # the two round the PME grid differently
    np.testing.assert_allclose(np.diff(energies), np.diff(expected), atol=0.02)
    context = ladder[0].create_context(openmm.VerletIntegrator(0.001), openmm.Platform.getPlatformByName("Reference"))
    for last in sampler.sampler_states:
        last.apply_to_context(context)
        wrapped = context.getState(getPositions=True, enforcePeriodicBox=True).getPositions(asNumpy=True)
        np.testing.assert_allclose(last.positions / unit.nanometer, wrapped / unit.nanometer, atol=1e-9)


def test_a_surface_tension_is_in_the_energies_if_all_states_share_it(tmp_path):
    system, modes = openmm.System(), openmm.MonteCarloMembraneBarostat
    system.addForce(gas := openmm.NonbondedForce())
    gas.setNonbondedMethod(gas.CutoffPeriodic)
    gas.setCutoffDistance(0.3)
    for _ in range(ATOMS):
        system.addParticle(12)
        gas.addParticle(0, 0.3, 0)
    system.addForce(modes(1, 0, ROOM, modes.XYIsotropic, modes.ZFree))

    def ladder(*tensions):
        pressure, tension = 20 * unit.bar, unit.bar * unit.nanometer
        return [states.ThermodynamicState(system, ROOM, pressure, each * tension) for each in tensions]

    start = states.SamplerState(np.eye(ATOMS, 3) * unit.nanometer, box_vectors=2 * np.eye(3) * unit.nanometer)
    with pytest.raises(hrex.Unsupported, match="surface_tension differs"):
        make(tmp_path, ladder(10, 20), start=start)
    sampler, reporter = make(tmp_path, ladder(10, 10), start=start, number_of_iterations=5)
    sampler.run()
    assert_stored_energies_fit_positions(reporter, 5)


def test_minimize_stores_the_minimum(tmp_path):
    sampler, reporter = make(tmp_path)
    sampler.minimize(tolerance=0.01 * unit.kilocalorie_per_mole / unit.nanometer)
    for stored in reporter.read_sampler_states(0):
        assert np.abs(stored.positions / unit.nanometer).max() < 1e-3


def test_assigned_sampler_states_are_used(tmp_path):
    sampler, reporter = make(tmp_path)
    sampler.minimize()
    sampler.sampler_states = [
        states.SamplerState(np.ones((ATOMS, 3)) * unit.angstrom, box_vectors=np.eye(3) * unit.nanometer)
    ] * len(STIFFNESSES)
    sampler.run(1)
    assert reporter.read_energies(0)[0][0, 0] == pytest.approx(100 * 0.03 * ATOMS / 2 / 2.494339)


def test_no_mixing_and_locality(tmp_path):
    sampler, reporter = make(tmp_path / "none", replica_mixing_scheme=None)
    sampler.run()
    assert (reporter.read_replica_thermodynamic_states() == range(4)).all()
    sampler, reporter = make(tmp_path / "near", replica_mixing_scheme="swap-neighbors", locality=1)
    sampler.extend(30)
    visited = reporter.read_replica_thermodynamic_states()
    assert np.abs(np.diff(visited, axis=0)).max() == 1
    assert (reporter.read_energies()[1] == (np.abs(visited[..., None] - np.arange(4)) <= 1)).all()


def test_a_run_stops_at_its_target_error(tmp_path):
    options = {"online_analysis_interval": 42, "online_analysis_target_error": 100, "number_of_iterations": np.inf}
    sampler, reporter = make(tmp_path, **options)
    sampler.run()
    assert (sampler.iteration % 42, sampler.is_completed) == (0, True)
    np.testing.assert_allclose(reporter.read_energies(-1)[0], openmm_energies(springs(), sampler.sampler_states), 1e-5)
    assert "ns_per_day" in (tmp_path / "run_real_time_analysis.yaml").read_text()


def steps_taken():
    with hrex.connect() as client:
        replicas = max(client.resident()["ladders"], key=lambda ladder: ladder["ladder"])["replicas"]
        return np.frombuffer(client.call("read_replicas", replicas=replicas)["steps"], "<i8").min()


def before_writing(reporter, iteration, action):
    write = reporter.write_last_iteration

    def hooked(number):
        if number == iteration:
            action()
        write(number)

    reporter.write_last_iteration = hooked


def test_the_device_goes_on_while_the_file_is_stuck(tmp_path):
    sampler, reporter = make(tmp_path, number_of_iterations=30)
    before_writing(reporter, 1, lambda: wait_until(lambda: steps_taken() == 30 * 50, "all steps"))
    sampler.run()
    assert_stored_energies_fit_positions(reporter, 30)


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_goes_on(tmp_path, request, kind):
    before = signal.signal(kind, signal.default_int_handler)  # a background shell ignores SIGINT
    request.addfinalizer(lambda: signal.signal(kind, before))
    sampler, reporter = make(tmp_path, number_of_iterations=20)
    before_writing(reporter, 7, lambda: signal.raise_signal(kind))
    with pytest.raises(KeyboardInterrupt):
        sampler.run()
    assert sampler.iteration == reporter.read_last_iteration(last_checkpoint=False) < 20
    assert "hrex driver" not in [thread.name for thread in threading.enumerate()]
    sampler.run()
    assert_stored_energies_fit_positions(reporter, 20)


def test_a_run_outlives_its_server(tmp_path, start_daemon, monkeypatch, caplog):
    monkeypatch.setattr(_driver, "_BACKLOG_BYTES", 0)  # so that it cannot have finished before the kill
    server = start_daemon()
    sampler, reporter = make(tmp_path, server=server.address, unsampled=springs([90]), number_of_iterations=40)
    before_writing(reporter, 3, lambda: (server.kill(), server.start()))
    sampler.run()
    assert "when the server is back" in caplog.text
    assert_stored_energies_fit_positions(reporter, 40)


def test_a_fault_is_retried(tmp_path, monkeypatch, caplog):
    step, calls = hrex.Replicas.step, iter(range(1000))

    def faulty(replicas, *arguments, **options):
        if next(calls) in (3, 9):
            replicas[0].write(velocities=np.full((ATOMS, 3), 1e12))
        return step(replicas, *arguments, **options)

    monkeypatch.setattr(hrex.Replicas, "step", faulty)
    sampler, reporter = make(tmp_path, mcmc_moves=langevin(n_restart_attempts=1))
    sampler.run()
    assert caplog.text.count("going back") == 2
    assert reporter.read_energies()[0].max() < 1000
    assert_stored_energies_fit_positions(reporter, 10)


def test_one_failure_does_not_stop_the_others(tmp_path):
    unstable, _ = make(tmp_path / "unstable", mcmc_moves=langevin(500, 5, n_restart_attempts=2))
    sound, reporter = make(tmp_path / "sound")
    with pytest.raises(SimulationNaNError, match="2 restart attempts"):
        run_together([unstable, sound], equilibrate=2)
    assert (unstable.iteration, sound.iteration) == (0, 10)
    assert_stored_energies_fit_positions(reporter, 10)


@pytest.fixture
def private_daemons(monkeypatch):
    """Those that this test's samplers start. An earlier test's sampler that awaits the collector has no share."""
    started = []

    def connect(server, **options):
        client = hrex.connect(server, **options)
        if client.is_private:
            started.append(client.address)
        return client

    monkeypatch.setattr(_resident, "_private_daemons", {})
    monkeypatch.setattr(_resident, "connect", connect)
    return started


def test_samplers_share_one_private_daemon(tmp_path, private_daemons):
    first, second = (make(tmp_path / name, server="private", device=DEVICE)[0] for name in "ab")
    run_together([first, second], 5)
    first.close()
    second.run()
    assert (first.iteration, second.iteration) == (5, 10)
    second.close()
    (address,) = private_daemons
    assert not is_served(address)
    first.run()
    first.close()
    assert first.iteration == 10
    assert [is_served(each) for each in private_daemons] == [False, False]


@pytest.mark.parametrize(
    ("cause", "options"),
    [
        ("Reinitializing", lambda: {"ladder": [states.CompoundThermodynamicState(*plain_and(Reinitializing))]}),
        ("precision", lambda: {"precision": "half"}),
    ],
)
def test_a_refused_sampler_ends_its_private_daemon(tmp_path, private_daemons, cause, options):
    with pytest.raises(hrex.HrexError) as refusal:  # which keeps the traceback, as a notebook does
        make(tmp_path, server="private", device=DEVICE, **options())
    assert [is_served(address) for address in private_daemons] == [False]
    assert cause in str(refusal.value)


def test_a_dropped_sampler_leaves_nothing_on_the_server(tmp_path, start_daemon, monkeypatch):
    monkeypatch.setenv("HREX_SERVER", start_daemon().address)
    sampler, _ = make(tmp_path, unsampled=springs([90]))
    mix, frames = ReplicaExchangeSampler._mix_replicas, []

    def mix_and_keep_the_frame(twin):  # as Numba does, but only the first time in a process
        frames.append(inspect.currentframe())
        return mix(twin)

    monkeypatch.setattr(ReplicaExchangeSampler, "_mix_replicas", mix_and_keep_the_frame)
    sampler.run()
    assert (len(frames), held_ladders()) == (10, 2)
    del sampler
    assert held_ladders() == 0


class Reinitializing(Spring):
    def apply_to_context(self, context):
        context.reinitialize()


class OwnDynamics(ReplicaExchangeSampler):
    def _propagate_replica(self, replica_id):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("GHMCMove", lambda: {"mcmc_moves": mcmc.GHMCMove()}),
        *(
            (re.escape(f"splitting '{order}'"), lambda order=order: {"mcmc_moves": splitting(order)})
            for order in ("O V R V O", "R V O V R", "V R O", "V R R O R V", "O { V R V } O", "V0 V1 R O R V1 V0")
        ),
        ("measure_heat", lambda: {"mcmc_moves": splitting("V R O R V", measure_heat=True)}),
        ("SequenceMove", lambda: {"mcmc_moves": mcmc.SequenceMove([langevin(), mcmc.MCRotationMove()])}),
        ("n_steps differs", lambda: {"mcmc_moves": [langevin(n) for n in (5, 5, 5, 6)]}),
        ("state 1 has another System", lambda: {"ladder": springs([1]) + springs([1], "stiffness * x^4")}),
        ("Reinitializing", lambda: {"ladder": [states.CompoundThermodynamicState(*plain_and(Reinitializing))]}),
        ("_propagate_replica", lambda: {"kind": OwnDynamics}),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_there_is_a_file(tmp_path, name, options):
    with pytest.raises(hrex.Unsupported, match=name):
        make(tmp_path, **options())
    assert not list(tmp_path.iterdir())


def plain_and(kind):
    return states.ThermodynamicState(springs()[0].get_system(), ROOM), [kind(stiffness=1)]
