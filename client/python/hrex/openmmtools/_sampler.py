"""The sampler. Its arrays and sampler states are the truth: each call sends them to the device, and updates them."""

import contextlib
import copy
import logging
import math
import signal
import time
from collections.abc import Callable, Generator, Iterable
from typing import Any, TypeAlias

import mpiplus
import numpy as np
from openmm import unit
from openmmtools import mcmc, multistate

from hrex import errors
from hrex._inputs import Integers, Quantity, Reals
from hrex.openmmtools._driver import Driver, Iteration, Mixing, Plan, Stretch
from hrex.openmmtools._resident import Resident, ServerChoice
from hrex.openmmtools._translate import Coordinates, read_moves, read_sampler_states, update_sampler_state

_log = logging.getLogger("hrex")

Work: TypeAlias = Generator[None, None, None]
"""Yields whenever another sampler may have a turn. NetCDF is not thread-safe, so one thread writes for all."""

_EVALUATIONS_TO_CONVERGE = 10_000
_TERMINATION = (signal.SIGINT, signal.SIGTERM)
_HOOKS_NEVER_CALLED = (
    "_propagate_replicas",
    "_propagate_replica",
    "_minimize_replica",
    "_compute_energies",
    "_compute_replica_energies",
)
_HOOKS_THAT_SEE_COORDINATES = ("_report_iteration", "_report_iteration_items", "_update_analysis")


def _is_due(iteration: int, *intervals: int | None) -> bool:
    return any(interval and iteration % interval == 0 for interval in intervals)


class ReplicaExchangeSampler(multistate.ReplicaExchangeSampler):  # type: ignore[misc]
    """Takes what openmmtools' own takes, and `server`, `device` and `precision` as `hrex.connect` does."""

    _resident: Resident | None = None

    # openmmtools stores every positional parameter that has a default. These three stay out of the file.
    def __init__(
        self,
        *arguments: Any,
        server: str | None = None,
        device: str | None = None,
        precision: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(*arguments, **options)
        self._server_choice = ServerChoice(server, device, precision)
        if mpiplus.get_mpicomm() is not None:
            raise errors.Unsupported("MPI: hrexd steps all replicas together, so start one process")
        if hooks := self._overridden(_HOOKS_NEVER_CALLED):
            raise errors.Unsupported(f"{type(self).__name__} overrides {', '.join(hooks)}, but hrexd does that work")
        read_moves(self._mcmc_moves)

    @classmethod
    def from_storage(
        cls, storage: Any, *, server: str | None = None, device: str | None = None, precision: str | None = None
    ) -> "ReplicaExchangeSampler":
        """Goes on from the last checkpoint, whichever of the two samplers wrote it."""
        sampler: ReplicaExchangeSampler = super().from_storage(storage)
        sampler._server_choice = ServerChoice(server, device, precision)
        return sampler

    def minimize(
        self, tolerance: Quantity = 1.0 * unit.kilojoule_per_mole / unit.nanometer, max_iterations: int = 0
    ) -> None:
        """`max_iterations` counts evaluations of the forces; 0 allows 10,000."""
        with self._on_device() as resident:
            resident.load(read_sampler_states(self._sampler_states), self._replica_thermodynamic_states)
            resident.replicas.minimize(tolerance, max_iterations or _EVALUATIONS_TO_CONVERGE)
            self._set_coordinates(resident.read())
        self._restate_iteration()

    def equilibrate(self, n_iterations: int, mcmc_moves: Any = None) -> None:
        _finish([self._equilibrating(n_iterations, mcmc_moves)])

    def run(self, n_iterations: int | None = None) -> None:
        _finish([self._running(n_iterations)])

    def close(self) -> None:
        """Frees the device now, and not when the sampler is collected. A later call takes it again."""
        if self._resident is not None:
            self._resident.close()
            self._resident = None

    def _overridden(self, hooks: Iterable[str]) -> list[str]:
        return [name for name in hooks if getattr(type(self), name) is not getattr(ReplicaExchangeSampler, name)]

    @contextlib.contextmanager
    def _on_device(self) -> Generator[Resident, None, None]:
        if self.n_replicas == 0:
            raise RuntimeError("The simulation must be created first.")
        if self._resident is None:
            self._resident = Resident(self._server_choice, self._thermodynamic_states, self._unsampled_states)
        try:
            yield self._resident
        except errors.HrexError:
            self.close()
            raise

    def _pre_write_create(self, *arguments: Any, **options: Any) -> None:
        """What hrexd refuses is refused before there is a file."""
        super()._pre_write_create(*arguments, **options)
        read_moves(self._mcmc_moves)
        self.close()
        self._resident = Resident(self._server_choice, self._thermodynamic_states, self._unsampled_states)

    def _minimize_along_ladder(self, evaluations: int) -> None:
        """Starts each replica from the minimum of the one before, so that atoms appear gradually."""
        with self._on_device() as resident:
            resident.load(read_sampler_states(self._sampler_states), self._replica_thermodynamic_states)
            replicas = resident.replicas
            for index in range(len(replicas)):
                if index > 0:
                    replicas[index].write(replicas[index - 1].read(velocities=False).positions)
                replicas[index].minimize(max_evaluations=evaluations)
            self._set_coordinates(resident.read())

    def _set_coordinates(self, coordinates: Coordinates) -> None:
        assert self._resident is not None
        wrapped = self._resident.wrap(coordinates)
        for replica, sampler_state in enumerate(self._sampler_states):
            update_sampler_state(sampler_state, wrapped, replica)

    def _set_energies(self, energies: Reals, unsampled_energies: Reals) -> None:
        assert self._resident is not None
        self._energy_thermodynamic_states = energies.copy()
        self._energy_unsampled_states = unsampled_energies.copy()
        self._neighborhoods[:] = 0
        for replica, state in enumerate(self._replica_thermodynamic_states):
            self._neighborhoods[replica, self._neighborhood(state)] = 1
        for column in self._resident.left_to_openmm:
            state = self._unsampled_states[column]
            context, _ = self.energy_context_cache.get_context(state)
            for replica, sampler_state in enumerate(self._sampler_states):
                sampler_state.apply_to_context(context, ignore_velocities=True)
                self._energy_unsampled_states[replica, column] = state.reduced_potential(context)

    def _set_iteration(self, iteration: Iteration) -> None:
        self._replica_thermodynamic_states = iteration.mixing.states.copy()
        self._n_accepted_matrix, self._n_proposed_matrix = iteration.mixing.accepted, iteration.mixing.proposed
        self._set_energies(iteration.energies, iteration.unsampled_energies)

    def _compute_energies(self) -> None:
        with self._on_device() as resident:
            resident.load(read_sampler_states(self._sampler_states), self._replica_thermodynamic_states)
            self._set_energies(resident.replicas.reduced_energies(), resident.unsampled_energies())

    def _restate_iteration(self) -> None:
        """Stores new coordinates with the states and energies that go with them: a resumed run mixes by those."""
        self._compute_energies()
        with _termination_delayed():
            self._reporter.write_sampler_states(self._sampler_states, self._iteration)
            self._report_samples()
            self._reporter.sync()

    def _report_samples(self) -> None:
        self._reporter.write_replica_thermodynamic_states(self._replica_thermodynamic_states, self._iteration)
        self._reporter.write_energies(
            self._energy_thermodynamic_states, self._neighborhoods, self._energy_unsampled_states, self._iteration
        )

    def _coordinate_intervals(self) -> tuple[int, ...]:
        reporter = self._reporter
        frames = (reporter.position_interval, reporter.velocity_interval) if reporter.analysis_particle_indices else ()
        return (reporter.checkpoint_interval, *frames)

    def _report_iteration_items(self) -> None:
        """Writes what openmmtools does, but neither prepares coordinates that are not due nor repeats the moves."""
        if self._iteration == 0:
            super()._report_iteration_items()
            return
        if _is_due(self._iteration, *self._coordinate_intervals()):
            self._reporter.write_sampler_states(self._sampler_states, self._iteration)
        self._report_samples()
        self._reporter.write_mixing_statistics(self._n_accepted_matrix, self._n_proposed_matrix, self._iteration)

    def _attempt_swap(self, replica_i: Any, replica_j: Any) -> None:
        """For swap-neighbors openmmtools 0.25 passes arrays of one index, which recent NumPy takes for no number."""
        super()._attempt_swap(np.asarray(replica_i).item(), np.asarray(replica_j).item())

    def _mixer(self) -> Callable[[Integers, Reals], Mixing]:
        """openmmtools' own mixing, on a twin whose arrays the driver's thread has to itself."""
        twin = copy.copy(self)
        twin._reporter = twin._resident = None

        def mix(states: Integers, energies: Reals) -> Mixing:
            twin._replica_thermodynamic_states, twin._energy_thermodynamic_states = states.copy(), energies
            twin._n_accepted_matrix, twin._n_proposed_matrix = np.zeros((2, twin.n_states, twin.n_states), np.int64)
            return Mixing(twin._mix_replicas(), twin._n_accepted_matrix, twin._n_proposed_matrix)

        return mix

    def _drive(self, resident: Resident, plan: Plan) -> Driver:
        mixing = Mixing(self._replica_thermodynamic_states, self._n_accepted_matrix, self._n_proposed_matrix)
        now = Iteration(mixing, self._energy_thermodynamic_states, self._energy_unsampled_states)
        return Driver(resident, plan, Stretch([now], read_sampler_states(self._sampler_states)))

    def _equilibrating(self, n_iterations: int, mcmc_moves: Any = None) -> Work:
        moves = self._mcmc_moves if mcmc_moves is None else mcmc_moves
        if not isinstance(moves, mcmc.MCMCMove) and len(moves) != self.n_states:
            raise RuntimeError(f"There are {len(moves)} MCMCMoves for {self.n_states} ThermodynamicStates.")
        plan = Plan(0, n_iterations, read_moves(moves), self._mixer(), lambda _: False)
        self._compute_energies()
        done = 0
        with self._on_device() as resident, self._drive(resident, plan) as driver:
            while done < n_iterations:
                if stretch := driver.take():
                    with _termination_delayed():
                        self._set_coordinates(stretch.coordinates)
                        self._set_iteration(stretch.iterations[-1])
                    done += len(stretch.iterations)
                    _log.info("equilibration iteration %d/%d", done, n_iterations)
                yield
        self._restate_iteration()

    def _running(self, n_iterations: int | None) -> Work:
        if not self._iteration:
            self._compute_energies()
            self._report_samples()
            self._check_nan_energy()
        first, started = self._iteration, time.monotonic()
        last = min(self.number_of_iterations, math.inf if n_iterations is None else first + n_iterations)
        with self._on_device() as resident:
            # A run can reach its target error only at an analysis, and must have its coordinates then.
            intervals = (*self._coordinate_intervals(), self.online_analysis_interval)
            if resident.left_to_openmm or self._overridden(_HOOKS_THAT_SEE_COORDINATES):
                intervals = (1,)
            plan = Plan(first, last, read_moves(self._mcmc_moves), self._mixer(), lambda n: _is_due(n, *intervals))
            with self._drive(resident, plan) as driver:
                while not self._is_completed(last):
                    if stretch := driver.take():
                        self._record(stretch, first, last, started)
                        self._check_nan_energy()
                    yield

    def _record(self, stretch: Stretch, first: int, last: float, started: float) -> None:
        """Ctrl-C waits for the end of the stretch: only there do the coordinates belong to the iteration."""
        with _termination_delayed():
            self._set_coordinates(stretch.coordinates)
            for iteration in stretch.iterations:
                self._iteration += 1
                self._set_iteration(iteration)
                self._report_iteration()
                if iteration is stretch.iterations[-1]:
                    seconds = time.monotonic() - started
                    end = self._iteration if math.isinf(last) else last
                    self._update_timing(seconds / (self._iteration - first), seconds, first, end)
                self._update_analysis()
        _log.info("iteration %d/%s, %.1f ns/day", self._iteration, last, self._timing_data["ns_per_day"])


@contextlib.contextmanager
def _termination_delayed() -> Generator[None, None, None]:
    """Not mpiplus's, which keeps its handlers after an exception, and turns SIGTERM into a TypeError."""
    received: list[int] = []
    handlers = {kind: signal.signal(kind, lambda number, _: received.append(number)) for kind in _TERMINATION}
    try:
        yield
    finally:
        for kind, handler in handlers.items():
            signal.signal(kind, handler)
        for number in received:
            signal.raise_signal(number)


def _finish(works: list[Work]) -> None:
    """Gives each its turn until all have ended. A failure is raised only then, so that it costs the others nothing."""
    failures: list[Exception] = []
    with contextlib.ExitStack() as stack:
        active = [stack.enter_context(contextlib.closing(work)) for work in works]
        while active:
            work = active.pop(0)
            try:
                next(work)
            except StopIteration:
                pass
            except Exception as error:
                if active or failures:
                    _log.error("a sampler has failed: %s", error)
                failures.append(error)
            else:
                active.append(work)
    if failures:
        raise failures[0]


def run_together(
    samplers: Iterable[ReplicaExchangeSampler], n_iterations: int | None = None, *, equilibrate: int = 0
) -> None:
    """`equilibrate` and then `run` for each sampler, all at once, so that they share the card."""

    def work(sampler: ReplicaExchangeSampler) -> Work:
        if equilibrate:
            yield from sampler._equilibrating(equilibrate)
        yield from sampler._running(n_iterations)

    _finish([work(sampler) for sampler in dict.fromkeys(samplers)])
