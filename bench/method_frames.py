"""Batch evaluation from Python, against a loop of OpenMM's setPositions and getState on the same frames."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cases import Array, Case, Fields
from hrexd import connect, hrex
from setting import Row, Setting

CASE = "rbfe-solvent"
SAMPLED = 8  # frames of dynamics, which the batch repeats, each time moved as a whole
REPEATS = 3  # the fastest counts, on both sides


def make_frames(ladder: hrex.Ladder, case: Case, count: int) -> tuple[Any, Array]:
    """As a trajectory file holds them: in float32, and each with its box."""
    replicas = ladder.create_replicas(case.positions, boxes=case.box, states=[0] * SAMPLED, seed=1)
    replicas.step(25)
    snapshot = replicas.read()
    replicas.free()
    which = np.arange(count) % SAMPLED
    shifts = np.random.default_rng(1).uniform(-1, 1, (count, 1, 3)).astype(np.float32)
    return snapshot.positions.astype(np.float32)[which] + shifts, snapshot.boxes[which]


def fastest(work: Callable[[], Any]) -> tuple[float, Any]:
    """The first call also compiles and allocates."""
    result, times = work(), []
    for _ in range(REPEATS):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times), result


def time_openmm(
    setting: Setting, case: Case, states: list[dict[str, float]], frames: Array, boxes: Array, du_dx: bool
) -> tuple[float, Array, Array]:
    """Seconds, u and the last du/dx. The state changes least often, since that costs OpenMM more than a frame does."""
    import openmm

    properties = {"Precision": setting.target.precision or "mixed"} if setting.platform == "CUDA" else {}
    platform = openmm.Platform.getPlatformByName(setting.platform)
    system = openmm.XmlSerializer.deserialize(case.system)
    context = openmm.Context(system, openmm.VerletIntegrator(0.001), platform, properties)
    positions, cells = frames.astype(float), [[openmm.Vec3(*row) for row in box] for box in boxes.tolist()]

    def loop() -> tuple[Array, Array]:
        u, forces = np.empty((len(frames), len(states))), np.zeros(frames.shape[1:])
        for column, parameters in enumerate(states):
            for name, value in parameters.items():
                context.setParameter(name, value)
            for row, (frame, cell) in enumerate(zip(positions, cells, strict=True)):
                context.setPeriodicBoxVectors(*cell)
                context.setPositions(frame)
                state = context.getState(energy=True, forces=du_dx)
                u[row, column] = state.getPotentialEnergy()._value
                forces = state.getForces(asNumpy=True)._value if du_dx else forces
        return u, -forces

    seconds, (u, gradient) = fastest(loop)
    return seconds, u, gradient


def measure(setting: Setting, *, every_state: bool = False, du_dx: bool = False, du_dp: bool = False) -> Fields:
    case = setting.library.load(CASE, pinned=True)
    ours, theirs = (4096, 256) if setting.platform == "CUDA" else (16, 8)
    count = max(2, round(setting.scale * ours / (8 if du_dp else 1)))
    with connect(setting.target) as client:
        ladder = client.load_system(case.system).define_states(case.ladder if every_state else case.ladder[:1])
        frames, boxes = make_frames(ladder, case, count)
        seconds, batch = fastest(partial(ladder.evaluate_frames, frames, boxes, du_dx=du_dx, du_dp=du_dp))
        states = [dict(state.parameters) for state in ladder.states]
    result: Fields = {"hrexd": 1e6 * seconds / batch.u.size, "against": None, "pairs": batch.u.size}
    if not setting.with_peer or du_dp:
        return result
    some = min(count, max(2, round(setting.scale * theirs / (4 if every_state else 1))))
    seconds, u, gradient = time_openmm(setting, case, states, frames[:some], boxes[:some], du_dx)
    if not np.allclose(batch.u[:some], u, rtol=2e-5, atol=0.05):
        raise ValueError(f"energies differ from OpenMM's by up to {np.abs(batch.u[:some] - u).max():.3g} kJ/mol")
    if du_dx and np.linalg.norm(batch.du_dx[some - 1, -1] - gradient) > 1e-3 * np.linalg.norm(gradient):
        raise ValueError("du/dx differs from OpenMM's")
    return result | {"against": 1e6 * seconds / u.size}


PEER = "OpenMM, setPositions and getState"
ROWS = {
    "frames": Row(f"u of a frame of {CASE}", measure, PEER, least_ratio=10),
    "frames-states": Row("u of a frame in each of 11 states", partial(measure, every_state=True), PEER, least_ratio=10),
    "frames-du-dx": Row("u and du/dx of a frame", partial(measure, du_dx=True), PEER, least_ratio=10),
    "frames-du-dp": Row("u and du/dp of a frame, by every parameter", partial(measure, du_dp=True)),
}
