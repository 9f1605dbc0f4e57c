"""OpenMM at its best: a process for each replica, which share a card through NVIDIA's MPS."""

import math
import multiprocessing
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import pairwise
from threading import BrokenBarrierError
from typing import Any

import numpy as np
import openmm

from cases import GAS_CONSTANT, Array, Case, Row

BAROSTAT_PARAMETERS = {"temperature": "MonteCarloTemperature", "pressure": "MonteCarloPressure"}


@dataclass(frozen=True)
class Plan:
    """Replica exchange if the case has a ladder. Under a barostat, its states must share a temperature and pressure."""

    platform: str  # CUDA or CPU
    copies: int = 1  # of a single state
    precision: str = "mixed"
    steps: int = 625  # of an iteration
    warm_up: int = 200  # steps
    seconds: float = math.inf  # it stops after this long,
    iterations: float = math.inf  # or after this many
    friction: float = 1
    constraint_tolerance: float = 1e-5
    minimize: bool = False
    seed: int = 1


@dataclass
class Trace:
    """What one replica recorded after each iteration."""

    steps_per_second: float = 0
    potential_energies: list[float] = field(default_factory=list)
    kinetic_energies: list[float] = field(default_factory=list)
    volumes: list[float] = field(default_factory=list)


def exchange(reduced: Array, states: list[int], random: np.random.Generator) -> None:
    u, count = reduced.tolist(), len(states)
    picks = random.integers(count, size=(count * count, 2)).tolist()
    for (a, b), allowance in zip(picks, random.exponential(size=count * count).tolist(), strict=True):
        if u[a][states[b]] + u[b][states[a]] - u[a][states[a]] - u[b][states[b]] < allowance:
            states[a], states[b] = states[b], states[a]


class Replica:
    def __init__(self, case: Case, plan: Plan, index: int) -> None:
        self.ladder = case.ladder
        first, seed = case.ladder[0], 1000 * plan.seed + index
        system = openmm.XmlSerializer.deserialize(case.system)
        self.integrator = openmm.LangevinMiddleIntegrator(first["temperature"], plan.friction, case.timestep)
        self.integrator.setConstraintTolerance(plan.constraint_tolerance)
        self.integrator.setRandomNumberSeed(seed)
        properties = {"Precision": plan.precision} if plan.platform == "CUDA" else {"Threads": "1"}
        platform = openmm.Platform.getPlatformByName(plan.platform)
        self.context = openmm.Context(system, self.integrator, platform, properties)
        self.context.setPeriodicBoxVectors(*case.box)
        self.context.setPositions(case.positions)
        for column, name in BAROSTAT_PARAMETERS.items():
            if column in first and name in self.context.getParameters():
                self.context.setParameter(name, first[column])
        self.enter(first)
        if plan.minimize:
            openmm.LocalEnergyMinimizer.minimize(self.context, 10, 100)
        self.context.applyConstraints(plan.constraint_tolerance)
        self.context.setVelocitiesToTemperature(first["temperature"], seed)
        self.walk_to(index % len(case.ladder), case.timestep)
        self.integrator.step(plan.warm_up)
        self.context.getState(energy=True)

    def enter(self, row: Row) -> None:
        for name in row.keys() - BAROSTAT_PARAMETERS.keys():
            self.context.setParameter(name, row[name])

    def take_temperature(self, row: Row) -> None:
        ratio = row["temperature"] / self.integrator.getTemperature()._value
        if ratio != 1:
            self.integrator.setTemperature(row["temperature"])
            velocities = self.context.getState(velocities=True).getVelocities(asNumpy=True)._value
            self.context.setVelocities(velocities * math.sqrt(ratio))

    def walk_to(self, state: int, timestep: float) -> None:
        """Goes down the ladder in short steps, so that atoms which appear have time to make room."""
        self.integrator.setStepSize(timestep / 4)
        for start, end in pairwise(self.ladder[: state + 1]):
            for tenths in range(1, 11):
                self.enter({name: start[name] + tenths / 10 * (end[name] - start[name]) for name in end})
                self.integrator.step(20)
        self.integrator.setStepSize(timestep)
        self.enter(self.ladder[state])
        self.take_temperature(self.ladder[state])

    def record(self, trace: Trace) -> None:
        state = self.context.getState(energy=True)
        trace.potential_energies.append(state.getPotentialEnergy()._value)
        trace.kinetic_energies.append(state.getKineticEnergy()._value)
        trace.volumes.append(state.getPeriodicBoxVolume()._value)

    def reduced_energies(self) -> Array:
        """Without pV, which is the same in all states. States that differ only in temperature share an evaluation."""
        energies: dict[tuple[float, ...], float] = {}
        reduced = []
        for row in self.ladder:
            parameters = tuple(value for name, value in row.items() if name != "temperature")
            if parameters not in energies:
                self.enter(row)
                energies[parameters] = self.context.getState(energy=True).getPotentialEnergy()._value
            reduced.append(energies[parameters] / (GAS_CONSTANT * row["temperature"]))
        return np.array(reduced)


shared: dict[str, Any] = {}  # in each process: a barrier, and a board for the energy matrix and the time


def join_group(barrier: Any, board: Any) -> None:
    shared.update(barrier=barrier, board=np.frombuffer(board))


def sample(case: Case, plan: Plan, index: int) -> Trace:
    barrier, board, count = shared["barrier"], shared["board"], len(case.ladder)
    matrix = board[:-1].reshape(count, count)
    replica, trace = Replica(case, plan, index), Trace()
    states, random = list(range(count)), np.random.default_rng(plan.seed)  # all processes make the same swaps
    barrier.wait()
    began, elapsed, iterations = time.perf_counter(), 0.0, 0
    while elapsed < plan.seconds and iterations < plan.iterations:
        replica.integrator.step(plan.steps)
        iterations += 1
        if count == 1:
            replica.record(trace)
            elapsed = time.perf_counter() - began
            continue
        matrix[index] = replica.reduced_energies()
        if index == 0:
            board[-1] = time.perf_counter() - began  # one clock, so that all stop after the same iteration
        barrier.wait()
        reduced, elapsed = matrix.copy(), board[-1]
        barrier.wait()
        exchange(reduced, states, random)
        replica.enter(case.ladder[states[index]])
        replica.take_temperature(case.ladder[states[index]])
    trace.steps_per_second = iterations * plan.steps / (time.perf_counter() - began)
    return trace


def sample_or_abort(case: Case, plan: Plan, index: int) -> Trace | None:
    try:
        return sample(case, plan, index)
    except BrokenBarrierError:
        return None  # the process that broke it raises the cause
    except Exception as error:
        shared["barrier"].abort()
        raise RuntimeError(f"OpenMM: {error}") from None


@contextmanager
def multi_process_service(thread_share: int) -> Iterator[None]:
    """A private MPS server. It needs no privilege and changes no setting of the card."""
    with tempfile.TemporaryDirectory(prefix="mps-") as folder:
        places = {"CUDA_MPS_PIPE_DIRECTORY": folder, "CUDA_MPS_LOG_DIRECTORY": folder}
        for_clients = places | {"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": str(thread_share)}
        server_environment = os.environ | places
        subprocess.run(["nvidia-cuda-mps-control", "-d"], env=server_environment, check=True)
        os.environ.update(for_clients)
        try:
            yield
        finally:
            for name in for_clients:
                del os.environ[name]
            subprocess.run(["nvidia-cuda-mps-control"], input=b"quit\n", env=server_environment, check=False)


def run(case: Case, plan: Plan) -> list[Trace]:
    states = len(case.ladder)
    count = states if states > 1 else plan.copies
    spawn = multiprocessing.get_context("spawn")
    group = spawn.Barrier(count), spawn.RawArray("d", states * states + 1)
    # On an H100, 18% of the threads each was best for 11 processes and 13% for 15: twice the card in all.
    service = multi_process_service(round(200 / count)) if plan.platform == "CUDA" and count > 1 else nullcontext()
    with service, ProcessPoolExecutor(count, spawn, join_group, group) as pool:
        traces = list(pool.map(sample_or_abort, [case] * count, [plan] * count, range(count)))
    return [trace for trace in traces if trace]
