"""What one sampler keeps on the server: its Systems, states and replicas."""

import contextlib
import logging
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from openmmtools.states import group_by_compatibility

from hrex import errors
from hrex._client import Client, connect
from hrex._inputs import Integers, Reals, to_xml
from hrex._private import is_served, server_address
from hrex._replicas import Ladder, Replicas
from hrex.openmmtools._translate import (
    Coordinates,
    Move,
    read_state,
    require_one_surface_tension,
    require_one_system,
    wrap_molecules,
)

_log = logging.getLogger("hrex")


@dataclass(frozen=True)
class ServerChoice:
    """As `hrex.connect` takes them."""

    server: str | None
    device: str | None
    precision: str | None


@dataclass(eq=False)
class _Unsampled:
    """Unsampled states that have one System."""

    columns: list[int]
    ladder: Ladder
    copies: Replicas | None = None
    """Where that System is not the sampled one, it needs replicas of its own."""


@dataclass(eq=False)
class _SharedDaemon:
    owner: Client
    samplers: int = 0
    """Counted, because a traceback that somebody keeps would hold a daemon that ended with its last reference."""

    @contextlib.contextmanager
    def share(self) -> Iterator[str]:
        self.samplers += 1
        try:
            yield self.owner.address
        finally:
            self.samplers -= 1
            if not self.samplers:
                self.owner.close()


# By device. Samplers of one process share a private daemon, so that they share the card; it ends with the last.
_private_daemons: dict[str | None, _SharedDaemon] = {}


def _join_private_daemon(device: str | None, held: contextlib.ExitStack) -> str:
    """Its address. The share comes before the probe, since the collector may close another sampler at any moment."""
    if known := _private_daemons.get(device):
        address = held.enter_context(known.share())
        if is_served(address):
            return address
    _private_daemons[device] = _SharedDaemon(connect("private", device=device))
    return held.enter_context(_private_daemons[device].share())


def _free(ladders: list[Ladder]) -> None:
    while ladders:
        with contextlib.suppress(errors.HrexError):  # then the server has lost it anyway
            ladders.pop().free()


class Resident:
    """One thread uses it at a time."""

    def __init__(self, choice: ServerChoice, sampled: Sequence[Any], unsampled: Sequence[Any]) -> None:
        require_one_system(sampled)
        require_one_surface_tension([*sampled, *unsampled])
        self._sampled, self._unsampled = sampled, unsampled
        address = server_address(choice.server, None)
        self.is_private = address is None
        self._ladders: list[Ladder] = []
        with contextlib.ExitStack() as held:
            address = address or _join_private_daemon(choice.device, held)
            self._client = held.enter_context(connect(address, device=choice.device, precision=choice.precision))
            held.callback(_free, self._ladders)
            self.define()
            self.close = weakref.finalize(self, held.pop_all().close)
        system = self._ladder.system
        self._molecules = system.molecules() if system.periodic else None
        _log.info("sampling on %s (%s), %s precision", self._ladder.device, self._ladder.model, self._ladder.precision)

    def _define_ladder(self, states: Sequence[Any], system: Any = None) -> Ladder:
        loaded = system or self._client.load_system(to_xml(states[0].get_system(remove_thermostat=True)))
        self._ladders.append(loaded.define_states([read_state(state, loaded.parameters) for state in states]))
        return self._ladders[-1]

    def define(self) -> None:
        """Sends the Systems and states: at first, and again if the server has restarted."""
        _free(self._ladders)
        self._replicas: Replicas | None = None
        self._ladder = self._define_ladder(self._sampled)
        self._groups: list[_Unsampled] = []
        left_to_openmm: list[int] = []
        for states, columns in zip(*group_by_compatibility(self._unsampled), strict=True):
            system = self._ladder.system if states[0].is_state_compatible(self._sampled[0]) else None
            try:
                self._groups.append(_Unsampled(columns, self._define_ladder(states, system)))
            except errors.Unsupported as error:
                _log.warning("OpenMM evaluates the unsampled states %s, which is slower: %s", columns, error)
                left_to_openmm += columns
        self.left_to_openmm = left_to_openmm

    @property
    def replicas(self) -> Replicas:
        assert self._replicas is not None
        return self._replicas

    def load(self, coordinates: Coordinates, states: Integers) -> None:
        options: dict[str, Any] = {"velocities": coordinates.velocities, "states": states}
        if self._ladder.system.periodic:
            options["boxes"] = coordinates.boxes
        self._boxes = coordinates.boxes
        if self._replicas is None:
            self._replicas = self._ladder.create_replicas(coordinates.positions, **options)
        else:
            self._replicas.write(coordinates.positions, **options)

    def start_dynamics(self, coordinates: Coordinates, states: Integers, move: Move) -> None:
        """With fresh noise. A replica at rest gets velocities for its temperature."""
        self.load(coordinates, states)
        self.replicas.write(
            timestep=move.timestep,
            friction=move.collision_rate,
            constraint_tolerance=move.constraint_tolerance,
            seed=int(np.random.default_rng().integers(1 << 63)),
        )
        at_rest = np.flatnonzero(~coordinates.velocities.any(axis=(1, 2)))
        if at_rest.size:
            self.replicas[at_rest].write(thermalize=True, constrain=True)

    def read(self) -> Coordinates:
        snapshot = self.replicas.read()
        boxes = snapshot.boxes if self._ladder.system.periodic else self._boxes
        return Coordinates(snapshot.positions, snapshot.velocities, boxes)

    def unsampled_energies(self) -> Reals:
        """[replica, unsampled state], reduced. Those that are left to OpenMM are NaN."""
        energies = np.full((len(self.replicas), len(self._unsampled)), np.nan)
        snapshot = None
        for group in self._groups:
            if group.ladder.system is self._ladder.system:
                energies[:, group.columns] = self.replicas.reduced_energies(ladder=group.ladder)
                continue
            snapshot = snapshot or self.replicas.read(velocities=False)
            boxes = snapshot.boxes if group.ladder.system.periodic else None
            if group.copies is None:
                states = [0] * len(self.replicas)
                group.copies = group.ladder.create_replicas(snapshot.positions, boxes=boxes, states=states)
            else:
                group.copies.write(snapshot.positions, boxes=boxes)
            energies[:, group.columns] = group.copies.reduced_energies()
        return energies

    def wrap(self, coordinates: Coordinates) -> Coordinates:
        """Any thread may call it."""
        if self._molecules is None:
            return coordinates
        frames = zip(coordinates.positions, coordinates.boxes, strict=True)
        return replace(coordinates, positions=np.array([wrap_molecules(*frame, self._molecules) for frame in frames]))
