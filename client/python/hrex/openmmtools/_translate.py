"""Turns openmmtools' moves and states into hrexd's terms, and refuses those that have none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from openmm import unit
from openmmtools import mcmc, states

from hrex._inputs import Integers, Reals, to_real, to_reals
from hrex.errors import Unsupported


@dataclass(frozen=True)
class Move:
    """A Langevin move, without units."""

    n_steps: int
    timestep: float
    collision_rate: float
    constraint_tolerance: float
    reassign_velocities: bool
    n_restart_attempts: int


def _check_splitting(move: Any) -> None:
    """hrexd's step is V R O R. Kicks (V) at the end of a step join those at the start of the next, and a drift (R) or
    the thermostat (O) in several parts is the same as in one. So all that match visit positions as that does."""
    parts = move.splitting.upper().split()
    has_one_kind_of_kick = len({part for part in parts if part.startswith("V")}) == 1  # else they split the forces
    order = "".join(re.sub(r"^V\d+$", "V", part) + " " for part in parts)
    if not (has_one_kind_of_kick and re.fullmatch(r"(?:V )*((?:R )+)(?:O )+\1(?:V )*", order)):
        raise Unsupported(f"mcmc_moves: the splitting {move.splitting!r} does not sample as hrexd's 'V R O R V' does")
    for name in ("measure_shadow_work", "measure_heat"):
        if getattr(move, name):
            raise Unsupported(f"mcmc_moves: hrexd cannot {name}")


def _read_move(move: Any) -> Move:
    if type(move) is mcmc.SequenceMove and len(move.move_list) == 1:
        return _read_move(move.move_list[0])
    if type(move) is mcmc.LangevinSplittingDynamicsMove:
        _check_splitting(move)
    elif type(move) is not mcmc.LangevinDynamicsMove:
        raise Unsupported(f"mcmc_moves: hrexd cannot apply a {type(move).__name__}; use one LangevinDynamicsMove")
    return Move(
        int(move.n_steps),
        to_real("timestep", move.timestep, "picosecond"),
        to_real("collision_rate", move.collision_rate, "dimensionless/picosecond"),
        move.constraint_tolerance,
        bool(move.reassign_velocities),
        move.n_restart_attempts,
    )


def read_moves(moves: Any) -> Move:
    """The one move that all states share."""
    first, *others = map(_read_move, [moves] if isinstance(moves, mcmc.MCMCMove) else moves)
    for name in (field.name for field in fields(Move)):
        if any(getattr(other, name) != getattr(first, name) for other in others):
            raise Unsupported(f"mcmc_moves: {name} differs between states, but hrexd steps them all alike")
    return first


class _ParameterRecorder:
    """Stands in for a Context, to learn which global parameters a composable state sets."""

    def __init__(self, defaults: dict[str, float]) -> None:
        self.parameters = dict(defaults)

    def getParameters(self) -> dict[str, float]:
        return self.parameters

    def getParameter(self, name: str) -> float:
        return self.parameters[name]

    def setParameter(self, name: str, value: Any) -> None:
        if name not in self.parameters:
            raise KeyError(name)
        self.parameters[name] = to_real(name, value, None)


def read_state(state: Any, defaults: dict[str, float]) -> dict[str, Any]:
    """A row of a ladder. `defaults` has the global parameters of the state's System."""
    plain = (states.ThermodynamicState.apply_to_context, states.CompoundThermodynamicState.apply_to_context)
    if type(state).apply_to_context not in plain:
        raise Unsupported(f"{type(state).__name__} overrides apply_to_context, but hrexd has no Context")
    recorder = _ParameterRecorder(defaults)
    for part in getattr(state, "_composable_states", ()):
        try:
            part.apply_to_context(recorder)
        except AttributeError as error:
            raise Unsupported(f"{type(part).__name__} does more to a Context than set global parameters") from error
    row = {**recorder.parameters, "temperature": state.temperature}
    return row if state.pressure is None else {**row, "pressure": state.pressure}


def require_one_system(sampled: Sequence[Any]) -> None:
    for index, state in enumerate(sampled):
        if not state.is_state_compatible(sampled[0]):
            raise Unsupported(
                f"thermodynamic_states: state {index} has another System than state 0. On hrexd, sampled states differ"
                " only in temperature, pressure and what a GlobalParameterState sets"
            )


def require_one_surface_tension(everyone: Sequence[Any]) -> None:
    if any(state.surface_tension != everyone[0].surface_tension for state in everyone):
        raise Unsupported("surface_tension differs between states, but on hrexd it belongs to the System")


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Each array has the replica as its first index."""

    positions: Reals
    velocities: Reals
    boxes: Reals


def wrap_molecules(positions: Reals, box: Reals, molecules: Integers) -> Reals:
    """Moves each molecule's centre into the box, as OpenMM's enforcePeriodicBox does. `molecules` has each atom's, and
    counts from 0 without gaps."""
    sizes = np.bincount(molecules)
    centres = np.column_stack([np.bincount(molecules, axis) / sizes for axis in positions.T])
    shifts = np.zeros_like(centres)
    for axis in (2, 1, 0):
        shifts += np.outer(np.floor((centres[:, axis] - shifts[:, axis]) / box[axis, axis]), box[axis])
    return positions - shifts.take(molecules, axis=0)


def read_sampler_states(sampler_states: Sequence[Any]) -> Coordinates:
    """Velocities that are missing are zero."""
    positions = np.array([to_reals("positions", each.positions, "nanometer") for each in sampler_states])
    boxes = np.array([to_reals("box_vectors", each.box_vectors, "nanometer") for each in sampler_states])
    velocities = np.zeros_like(positions)
    for row, each in zip(velocities, sampler_states, strict=True):
        if each.velocities is not None:
            row[:] = to_reals("velocities", each.velocities, "nanometer/picosecond")
    return Coordinates(positions, velocities, boxes)


def update_sampler_state(sampler_state: Any, coordinates: Coordinates, replica: int) -> None:
    sampler_state.positions = unit.Quantity(coordinates.positions[replica], unit.nanometer)
    sampler_state.velocities = unit.Quantity(coordinates.velocities[replica], unit.nanometer / unit.picosecond)
    sampler_state.box_vectors = unit.Quantity(coordinates.boxes[replica], unit.nanometer)
