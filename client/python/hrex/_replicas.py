"""Ladders and replicas that stay on the server, for a driver of one's own."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypedDict

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Unpack

from hrex import errors
from hrex._batch import Batch, BatchOptions, Evaluator
from hrex._connection import Connection, Pending, join_pages
from hrex._inputs import Fields, Indices, Integers, Quantity, Reals, Xml, array, start_fields, to_fields
from hrex._neighbours import Clusters, Neighbours
from hrex._results import read_states
from hrex._tables import ParameterTable


class LoadedSystem(Protocol):
    """What a ladder's users read of the `System` that made it."""

    _connection: Connection
    atom_count: int
    periodic: bool
    parameters: dict[str, float]
    forces: list[Fields]
    tables: dict[str, ParameterTable]

    def molecules(self) -> Integers: ...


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


class LocalOptions(TypedDict, total=False):
    """As the protocol's step_local takes them."""

    move_steps: int
    min_radius: Quantity
    max_radius: Quantity
    stiffness: Quantity
    nearby_states: int | None


class WaterOptions(TypedDict, total=False):
    """As the protocol's exchange_water takes them."""

    radius: Quantity
    proposals: int
    chain_proposals: int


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
class SteppedLocally(Stepped):
    free_atoms: Reals
    """[replica]: the mean over the moves."""
    moves: int


@dataclass(frozen=True, eq=False)
class WaterExchange:
    """For each replica."""

    passed: Integers
    """The proposals that the cheap energy accepted."""
    accepted: Integers
    """Those of them that the full energy kept."""
    inside: Integers
    """The waters in the sphere at the end."""


@dataclass(frozen=True, eq=False)
class Minimization:
    energies: Reals
    rms_forces: Reals
    evaluations: Integers


_DTYPES = {"states": "<i4", "steps": "<i8", "evaluations": "<i4", "passed": "<i8", "accepted": "<i8", "inside": "<i4"}
_STEPPED = {"steps": (), "kinetic_energies": (), "volumes": (), "energies": (-1,), "reduced_energies": (-1,)}


def _read_arrays(replies: Iterable[Fields], count: int, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Any]:
    """Joins the arrays of replies that together cover `count` replicas."""
    pages = list(replies)
    joined = {name: b"".join(page.get(name) or b"" for page in pages) for name in shapes}
    return {name: array(joined, name, count, *shape, dtype=_DTYPES.get(name, "<f8")) for name, shape in shapes.items()}


class Ladder:
    """States of one System on one device. As a context manager, it frees itself and its replicas."""

    def __init__(self, system: LoadedSystem, reply: Fields) -> None:
        self._connection = system._connection
        self.system = system
        self.id: int = reply["ladder"]
        self.device: str = reply["device"]
        self.model: str = reply["model"]
        self.precision: str = reply["precision"]
        self.states = read_states(reply["states"])

    def __repr__(self) -> str:
        return f"<hrex.Ladder {self.id}: {len(self)} states on {self.device}, {self.precision} precision>"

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

    def evaluate_frames(
        self,
        positions: Quantity,
        boxes: Quantity | None = None,
        *,
        pairs: ArrayLike | None = None,
        **options: Unpack[BatchOptions],
    ) -> Batch:
        """Every frame in each of `states` (by default, all), or else the `pairs` of a frame and a state. `du_dx` adds
        the gradient. `du_dp` names the global parameters and tables to differentiate by; True is all of them.

        Beyond its results it holds a few megabytes, so `positions` may be a memory map of any size. float32 positions
        travel as they are, which is faster. `boxes` has one for each frame, or one for all.
        """
        if pairs is not None and options.get("states") is not None:
            raise errors.BadInput("pairs: name their own states, so leave out `states`")
        return Evaluator(self._connection, self, **options).evaluate(positions, boxes, pairs)

    def stream_frames(
        self, frames: Quantity | Iterable[Any], boxes: Quantity | None = None, **options: Unpack[BatchOptions]
    ) -> Iterator[Batch]:
        """The same for frames or results that do not fit in memory. An array is cut into blocks of a few megabytes;
        any other iterable gives the blocks itself, each as positions or as (positions, boxes). Yields a batch for each
        block, in order, and reads a few blocks ahead."""
        return Evaluator(self._connection, self, **options).stream(frames, boxes)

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

    def __repr__(self) -> str:
        return f"<hrex.Replicas: {len(self)} of ladder {self.ladder.id}>"

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int | slice | Indices) -> "Replicas":
        return Replicas(self.ladder, np.atleast_1d(np.array(self.ids)[index]), self.seed)

    def _call(self, op: str, **fields: Any) -> Fields:
        return self._connection.call(op, replicas=self.ids, **to_fields(**fields))

    def _batches(self, vectors: int) -> Iterator[slice]:
        """Splits the replicas so that no reply, with this many arrays of vectors for each, outgrows a message."""
        size = max(1, self._connection.message_bytes // (24 * vectors * self.ladder.system.atom_count + 4096))
        return (slice(first, first + size) for first in range(0, len(self) or 1, size))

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

    def _matrix(self, field: str, states: Indices | None, ladder: Ladder | None, nearby: int | None) -> Reals:
        ladder_id = None if ladder is None else ladder.id
        reply = self._call("energy_matrix", states=states, ladder=ladder_id, nearby_states=nearby)
        return array(reply, field, len(self), -1)

    def energies(
        self, states: Indices | None = None, *, ladder: Ladder | None = None, nearby_states: int | None = None
    ) -> Reals:
        """[replica, state]: the potential energy in each of `states`; by default, all. Here and elsewhere, a state
        further than `nearby_states` from a replica's own is not evaluated, and is NaN."""
        return self._matrix("energies", states, ladder, nearby_states)

    def reduced_energies(
        self, states: Indices | None = None, *, ladder: Ladder | None = None, nearby_states: int | None = None
    ) -> Reals:
        """The same as (U + pV) / kT."""
        return self._matrix("reduced_energies", states, ladder, nearby_states)

    def _reader(self, kind: Callable[..., Any], shapes: Mapping[str, tuple[int, ...]]) -> Callable[[Fields], Any]:
        return lambda reply: kind(**_read_arrays([reply], len(self), shapes))

    def _step_fields(self, steps: int, energies: bool) -> Fields:
        return {"replicas": self.ids, "steps": steps, "fields": ["energy_matrix"] if energies else None}

    def start_step(self, steps: int, *, energies: bool = False, nearby_states: int | None = None) -> Pending[Stepped]:
        """Like `step`, but returns at once, so that the host can work while the device does."""
        fields = self._step_fields(steps, energies) | {"nearby_states": nearby_states}
        return self._connection.start("step", fields, self._reader(Stepped, _STEPPED))

    def step(self, steps: int, *, energies: bool = False, nearby_states: int | None = None) -> Stepped:
        """LangevinMiddle dynamics, with the System's barostat; or velocity Verlet if it has a velocity force.
        `energies` adds every replica's in every state."""
        return self.start_step(steps, energies=energies, nearby_states=nearby_states).result()

    def step_local(
        self, steps: int, atoms: Indices, *, energies: bool = False, **options: Unpack[LocalOptions]
    ) -> SteppedLocally:
        """Local MD, in moves that each free only the atoms near one of `atoms`."""
        fields = self._step_fields(steps, energies) | to_fields(atoms=atoms, **options)
        reply = self._connection.call("step_local", **fields)
        return SteppedLocally(**_read_arrays([reply], len(self), {**_STEPPED, "free_atoms": ()}), moves=reply["moves"])

    def exchange_water(self, atoms: Indices, **options: Unpack[WaterOptions]) -> WaterExchange:
        """Monte Carlo moves of waters into and out of a sphere about the centroid of `atoms`."""
        reply = self._call("exchange_water", atoms=atoms, **options)
        return WaterExchange(**_read_arrays([reply], len(self), dict.fromkeys(("passed", "accepted", "inside"), ())))

    def minimize(self, tolerance: Quantity | None = None, max_evaluations: int | None = None) -> Minimization:
        """At a fixed box, to an rms force of `tolerance` (10 kJ/mol/nm). It leaves the velocities zero."""
        reply = self._call("minimize", tolerance=tolerance, max_evaluations=max_evaluations)
        shapes = dict.fromkeys(("energies", "rms_forces", "evaluations"), ())
        return Minimization(**_read_arrays([reply], len(self), shapes))

    def exchange(self, round: int | None = None, *, nearby_states: int | None = None) -> tuple[Integers, Reals]:
        """Tries swaps between all pairs, or with `nearby_states` between neighbours. Returns each replica's state
        afterwards, and the reduced energies."""
        reply = self._call("exchange", round=round, nearby_states=nearby_states)
        return array(reply, "states", dtype="<i4"), array(reply, "reduced_energies", len(self), -1)

    def _indices(self, found: bytes | Fields) -> Integers:
        """An array that is in the reply, or waits to be downloaded."""
        if isinstance(found, bytes):
            return array({"data": found}, "data", dtype="<i4")
        pages = join_pages(lambda **page: self._connection.call("download", download=found["download"], **page))
        return array(pages, "data", dtype="<i4")

    def neighbours(
        self,
        distance: Quantity,
        *,
        atoms: Indices | None = None,
        periodic: bool | None = None,
        max_pairs: int | None = None,
    ) -> list[Neighbours]:
        """For each replica, the pairs of `atoms` (by default, of all) that are at most `distance` apart."""
        reply = self._call("neighbours", distance=distance, atoms=atoms, periodic=periodic, max_pairs=max_pairs)
        return [Neighbours(self._indices(each["starts"]), self._indices(each["partners"])) for each in reply["results"]]

    def clusters(
        self, distance: Quantity, *, atoms: Indices | None = None, periodic: bool | None = None
    ) -> list[Clusters]:
        """For each replica, the groups of atoms that such pairs join."""
        reply = self._call("clusters", distance=distance, atoms=atoms, periodic=periodic)
        return [Clusters(self._indices(each["labels"]), each["clusters"], each["pairs"]) for each in reply["results"]]

    def free(self) -> None:
        self._call("free_replicas")
