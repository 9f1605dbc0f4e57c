"""The thread that keeps the device busy. It mixes and steps, and never touches a file.

It hands over iterations in stretches. Coordinates leave the device only at the end of a stretch, and a fault goes back
to its start, so what has been handed over is never taken back.
"""

import contextlib
import itertools
import logging
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from openmmtools.multistate.utils import SimulationNaNError

from hrex import errors
from hrex._inputs import Integers, Reals
from hrex.openmmtools._resident import Resident
from hrex.openmmtools._translate import Coordinates, Move

_log = logging.getLogger("hrex")

_LONGEST_STRETCH = 50
_STRETCH_SECONDS = 10
_BACKLOG_BYTES = 512 << 20
_POLL_SECONDS = 0.02
_SECONDS_FOR_RESTART = 300
_SERVER_LOST = (errors.Unreachable, errors.Cancelled, errors.DeviceFailed, errors.ReplicaLost, errors.NotFound)


@dataclass(frozen=True, eq=False)
class Mixing:
    states: Integers
    accepted: Integers
    proposed: Integers


@dataclass(frozen=True, eq=False)
class Iteration:
    mixing: Mixing
    energies: Reals
    unsampled_energies: Reals


@dataclass(frozen=True, eq=False)
class Stretch:
    iterations: list[Iteration]
    coordinates: Coordinates
    """After the last iteration."""


@dataclass(frozen=True, eq=False)
class Plan:
    """Iterations are numbered from `after` + 1 to `last`."""

    after: int
    last: float
    move: Move
    mix: Callable[[Integers, Reals], Mixing]
    needs_coordinates: Callable[[int], bool]


class _Stopped(Exception):
    pass


class Driver:
    """A context manager. `start` holds the iteration to go on from."""

    def __init__(self, resident: Resident, plan: Plan, start: Stretch) -> None:
        self._resident, self._plan = resident, plan
        self._done, self._latest = plan.after, start
        self._longest = _LONGEST_STRETCH
        size = 2 * start.coordinates.positions.nbytes + 3 * _LONGEST_STRETCH * start.iterations[-1].energies.nbytes
        self._backlog: queue.Queue[Stretch | Exception] = queue.Queue(max(2, _BACKLOG_BYTES // size))
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._work, name="hrex driver", daemon=True)

    def __enter__(self) -> "Driver":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        del self._resident  # Numba, which compiles the first mixing, leaves the thread's frames in a reference cycle

    def take(self) -> Stretch | None:
        """The next stretch, or None if it does not come within a moment. Raises what ended the thread."""
        try:
            item = self._backlog.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            return None
        if isinstance(item, Exception):
            raise item
        return item

    def _hand_over(self, item: Stretch | Exception) -> None:
        while not self._stop.is_set():
            with contextlib.suppress(queue.Full):
                return self._backlog.put(item, timeout=_POLL_SECONDS)

    def _work(self) -> None:
        try:
            self._go_back()
            while self._done < self._plan.last:
                self._latest = self._persevere()
                self._done += len(self._latest.iterations)
                self._hand_over(self._latest)
        except Exception as error:
            self._hand_over(error)

    def _go_back(self) -> None:
        states = self._latest.iterations[-1].mixing.states
        self._resident.start_dynamics(self._latest.coordinates, states, self._plan.move)

    def _persevere(self) -> Stretch:
        restarts = 0
        while True:
            try:
                return self._run_stretch()
            except (errors.BlownUp, errors.ConstraintsFailed) as error:
                if restarts == self._plan.move.n_restart_attempts:
                    message = f"after iteration {self._done} and {restarts} restart attempts: {error}"
                    raise SimulationNaNError(message) from error
                _log.warning("%s; going back to iteration %d", error, self._done)
                restarts += 1
                self._longest = 1  # what has failed once may fail often: lose less from now on
                self._go_back()
            except _SERVER_LOST as error:
                if self._resident.is_private and isinstance(error, errors.Unreachable):
                    raise
                _log.warning("%s; going back to iteration %d when the server is back", error, self._done)
                self._await_server()

    def _await_server(self) -> None:
        deadline = time.monotonic() + _SECONDS_FOR_RESTART
        while not self._stop.wait(0.5):
            try:
                self._resident.define()
                return self._go_back()
            except _SERVER_LOST:
                if time.monotonic() > deadline:
                    raise

    def _run_stretch(self) -> Stretch:
        deadline = time.monotonic() + _STRETCH_SECONDS
        iterations = self._latest.iterations[-1:]
        for number in itertools.count(self._done + 1):
            iterations.append(self._iterate(iterations[-1]))
            is_long = number - self._done >= self._longest or time.monotonic() > deadline
            if is_long or number >= self._plan.last or self._plan.needs_coordinates(number):
                break
        return Stretch(iterations[1:], self._resident.read())

    def _iterate(self, previous: Iteration) -> Iteration:
        if self._stop.is_set():
            raise _Stopped
        replicas, move = self._resident.replicas, self._plan.move
        mixing = self._plan.mix(previous.mixing.states, previous.energies)
        replicas.write(states=mixing.states, thermalize=move.reassign_velocities, constrain=move.reassign_velocities)
        energies = replicas.step(move.n_steps, energies=True).reduced_energies
        return Iteration(mixing, energies, self._resident.unsampled_energies())
