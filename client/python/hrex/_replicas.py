"""Systems, ladders and replicas that stay on the server, for a driver of one's own."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
from typing_extensions import Unpack

from hrex import errors
from hrex._connection import Connection, Pending
from hrex._inputs import (
    Fields,
    Integers,
    Quantity,
    Reals,
    Table,
    Xml,
    array,
    start_fields,
    table_fields,
    to_fields,
    to_xml,
)
from hrex._results import read_states

Indices = Sequence[int] | Integers


class DynamicsOptions(TypedDict, total=False):
    velocities: Quantity
    boxes: Quantity
    timestep: Quantity
    friction: Quantity
    constraint_tolerance: float
    seed: int | None


class ReplicaOptions(DynamicsOptions, total=False):
    """As the protocol's create_replicas takes them."""

    states: Indices
    streams: Indices
    steps: Indices
    thermalize: bool
    constrain: bool


class StateOptions(TypedDict, total=False):
    """As the protocol's define_states takes them."""

    set: Mapping[str, Quantity]
    temperature: Quantity
    pressure: Quantity
    device: str | None
    precision: str | None


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Each array has the replica as its first index."""

    positions: Reals
    velocities: Reals
    boxes: Reals
    states: Integers
    steps: Integers
    kinetic_energies: Reals
    volumes: Reals


@dataclass(frozen=True, eq=False)
class Evaluation:
    energies: Reals
    by_force: Reals
    """[replica, force]; it and `forces` have no columns unless they were asked for."""
    forces: Reals


@dataclass(frozen=True, eq=False)
class Stepped:
    steps: Integers
    kinetic_energies: Reals
    volumes: Reals
    energies: Reals
    """[replica, state]; it and `reduced_energies` have no columns unless they were asked for."""
    reduced_energies: Reals


@dataclass(frozen=True, eq=False)
class Minimization:
    energies: Reals
    rms_forces: Reals
    evaluations: Integers


_DTYPES = {"states": "<i4", "steps": "<i8", "evaluations": "<i4"}


def _read_arrays(replies: Iterable[Fields], count: int, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Any]:
    """Joins the arrays of replies that together cover `count` replicas."""
    pages = list(replies)
    joined = {name: b"".join(page.get(name) or b"" for page in pages) for name in shapes}
    return {name: array(joined, name, count, *shape, dtype=_DTYPES.get(name, "<f8")) for name, shape in shapes.items()}


class System:
    """A System on the server, from `Client.load_system`."""

    def __init__(self, connection: Connection, xml: bytes, device: str | None, precision: str | None) -> None:
        self._connection = connection
        self._xml = xml  # the server may let go of a System that has not been used for long
        self._place = to_fields(device=device, precision=precision)
        self.id = hashlib.sha256(xml).hexdigest()
        reply = self._describe()
        self.atom_count: int = reply["atoms"]
        self.periodic: bool = reply["periodic"]
        self.has_barostat: bool = reply["barostat"]
        self.degrees_of_freedom: int = reply["degrees_of_freedom"]
        self.default_box: Reals = array(reply, "default_box", 3, 3)
        self.parameters: dict[str, float] = reply["parameters"]
        self.forces: list[Fields] = reply["forces"]
        """The `type`, `name` and `group` of each, in the XML's order."""

    def _describe(self, *fields: str) -> Fields:
        try:
            return self._connection.call("load_system", system=self.id, fields=fields)
        except errors.NotFound:
            return self._connection.call("load_system", xml=self._xml, fields=fields)

    def _call(self, op: str, fields: Fields) -> Fields:
        fields = {**self._place, **fields, "system": self.id}
        try:
            return self._connection.call(op, **fields)
        except errors.NotFound:
            self._describe()
            return self._connection.call(op, **fields)

    def masses(self) -> Reals:
        return array(self._describe("masses"), "masses")

    def molecules(self) -> Integers:
        """Each atom's molecule."""
        return array(self._describe("molecules"), "molecules", dtype="<i4")

    def define_states(
        self, ladder: Table | None = None, *, state: Xml | None = None, **options: Unpack[StateOptions]
    ) -> "Ladder":
        """One state for each row of `ladder`, or a single one. A parameter comes from the ladder, else `set`, else the
        OpenMM State `state`, else the System."""
        frame = None if state is None else to_xml(state)
        return Ladder(self, self._call("define_states", table_fields(ladder) | to_fields(frame=frame, **options)))

    def free(self) -> None:
        """Its ladders and jobs go on."""
        self._connection.call("free_system", system=self.id)


class Ladder:
    """States of one System on one device. As a context manager, it frees itself and its replicas."""

    def __init__(self, system: System, reply: Fields) -> None:
        self._connection = system._connection
        self.system = system
        self.id: int = reply["ladder"]
        self.device: str = reply["device"]
        self.model: str = reply["model"]
        self.precision: str = reply["precision"]
        self.states = read_states(reply["states"])

    def __len__(self) -> int:
        return len(self.states)

    def __enter__(self) -> "Ladder":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            self.free()
        except errors.HrexError:
            if kind is None:  # else it would hide the cause
                raise

    def create_replicas(self, start: Xml | Quantity, **options: Unpack[ReplicaOptions]) -> "Replicas":
        """By default, one in each state. `start` is an OpenMM State, or positions for all or for each."""
        reply = self._connection.call("create_replicas", ladder=self.id, **start_fields(start), **to_fields(**options))
        return Replicas(self, reply["replicas"], reply["seed"])

    def free(self) -> None:
        self._connection.call("free_states", ladder=self.id)


class Replicas:
    """Replicas of one ladder, which every method handles together. Index it for a subset."""

    def __init__(self, ladder: Ladder, ids: Iterable[int], seed: int | None = None) -> None:
        self._connection = ladder._connection
        self.ladder = ladder
        self.ids = [int(each) for each in ids]
        self.seed = seed
        """As they were created."""

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int | slice | Indices) -> "Replicas":
        return Replicas(self.ladder, np.atleast_1d(np.array(self.ids)[index]), self.seed)

    def _call(self, op: str, **fields: Any) -> Fields:
        return self._connection.call(op, replicas=self.ids, **to_fields(**fields))

    def _batches(self, vectors: int) -> Iterator[slice]:
        """Splits the replicas so that no reply, with this many arrays of vectors for each, outgrows a message."""
        size = max(1, self._connection.message_bytes // (24 * vectors * self.ladder.system.atom_count + 4096))
        return (slice(first, first + size) for first in range(0, len(self), size))

    def read(self, *, positions: bool = True, velocities: bool = True) -> Snapshot:
        """An array that is not asked for has no atoms."""
        wanted = [name for name, asked in (("positions", positions), ("velocities", velocities)) if asked]
        replies = (self[batch]._call("read_replicas", fields=wanted) for batch in self._batches(len(wanted)))
        scalars = dict.fromkeys(("states", "steps", "kinetic_energies", "volumes"), ())
        shapes = {"positions": (-1, 3), "velocities": (-1, 3), "boxes": (3, 3), **scalars}
        return Snapshot(**_read_arrays(replies, len(self), shapes))

    def write(self, start: Xml | Quantity | None = None, **options: Unpack[ReplicaOptions]) -> None:
        """Changes only what is given. `states` moves replicas, and scales their velocities to the new temperature."""
        self._connection.call("write_replicas", replicas=self.ids, **start_fields(start), **to_fields(**options))

    def evaluate(
        self,
        states: Indices | None = None,
        *,
        ladder: Ladder | None = None,
        forces: bool = False,
        by_force: bool = False,
    ) -> Evaluation:
        """Each replica's potential energy in its own state, or in its entry of `states` (of `ladder`, if given)."""
        if states is not None and len(states) != len(self):
            raise errors.BadRequest(f"states: {len(states)} are given for {len(self)} replicas")
        wanted = [name for name, asked in (("forces", forces), ("by_force", by_force)) if asked]
        common = {"fields": wanted, "ladder": None if ladder is None else ladder.id}
        replies = (
            self[batch]._call("evaluate", states=None if states is None else states[batch], **common)
            for batch in self._batches(forces)
        )
        return Evaluation(**_read_arrays(replies, len(self), {"energies": (), "by_force": (-1,), "forces": (-1, 3)}))

    def _matrix(self, field: str, states: Indices | None, ladder: Ladder | None) -> Reals:
        reply = self._call("energy_matrix", states=states, ladder=None if ladder is None else ladder.id)
        return array(reply, field, len(self), -1)

    def energies(self, states: Indices | None = None, *, ladder: Ladder | None = None) -> Reals:
        """[replica, state]: the potential energy in each of `states`; by default, all."""
        return self._matrix("energies", states, ladder)

    def reduced_energies(self, states: Indices | None = None, *, ladder: Ladder | None = None) -> Reals:
        """The same as (U + pV) / kT."""
        return self._matrix("reduced_energies", states, ladder)

    def _reader(self, kind: Callable[..., Any], shapes: Mapping[str, tuple[int, ...]]) -> Callable[[Fields], Any]:
        return lambda reply: kind(**_read_arrays([reply], len(self), shapes))

    def start_step(self, steps: int, *, energies: bool = False) -> Pending[Stepped]:
        """Like `step`, but returns at once, so that the host can work while the device does."""
        shapes = {"steps": (), "kinetic_energies": (), "volumes": (), "energies": (-1,), "reduced_energies": (-1,)}
        fields = {"replicas": self.ids, "steps": steps, "fields": ["energy_matrix"] if energies else None}
        return self._connection.start("step", fields, self._reader(Stepped, shapes))

    def step(self, steps: int, *, energies: bool = False) -> Stepped:
        """LangevinMiddle dynamics, with the System's barostat. `energies` adds every replica's in every state."""
        return self.start_step(steps, energies=energies).result()

    def minimize(self, tolerance: Quantity | None = None, max_evaluations: int | None = None) -> Minimization:
        """At a fixed box, to an rms force of `tolerance` (10 kJ/mol/nm). It leaves the velocities zero."""
        reply = self._call("minimize", tolerance=tolerance, max_evaluations=max_evaluations)
        shapes = dict.fromkeys(("energies", "rms_forces", "evaluations"), ())
        return Minimization(**_read_arrays([reply], len(self), shapes))

    def exchange(self, round: int | None = None) -> tuple[Integers, Reals]:
        """Tries swaps between all pairs. Returns each replica's state afterwards, and the reduced energies."""
        reply = self._call("exchange", round=round)
        return array(reply, "states", dtype="<i4"), array(reply, "reduced_energies", len(self), -1)

    def free(self) -> None:
        self._call("free_replicas")
