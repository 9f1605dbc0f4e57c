"""Evaluates many frames in many states, as a stream of requests that keeps the socket and the device busy."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hrex._connection import Connection, Pending
from hrex._inputs import Fields, Indices, Integers, Quantity, Reals, suggestion, to_floats, to_indices, to_reals
from hrex._tables import ParameterTable
from hrex.errors import BadInput, HrexError

Floats: TypeAlias = NDArray[np.floating[Any]]

_UNDER_WAY = 4  # requests: enough to keep the socket, the server's host and its device at work
_REQUEST_BYTES = 4 << 20  # with its reply. For rbfe-solvent on an H100, half and twice this were both slower
_MOST_RESULTS = 1 << 16  # of a request
_FRAMES_AT_ONCE = 128  # on a GPU, which is fastest with a multiple of it


class BatchOptions(TypedDict, total=False):
    states: Indices | None
    du_dx: bool
    du_dp: bool | str | Iterable[str]


@dataclass(frozen=True, eq=False)
class Batch:
    """Each array leads with [frame, state], or with [pair]."""

    u: Reals
    """Potential energies. A clash is +inf, and its derivatives then mean nothing."""
    du_dx: Floats
    """[..., atom, 3], float32 if the positions were. It has no atoms unless it was asked for."""
    du_dp: dict[str, Reals]
    """By name: [...] for a global parameter, and [..., row, column] for a table."""


@dataclass(frozen=True, eq=False)
class _Request:
    frames: slice | Integers
    fields: Fields
    destination: Any
    """Of its results, as an index into the leading axes."""


def _one_run(indices: Integers) -> slice | Integers:
    """Distinct ascending indices as a slice if they have no gap, since that takes no copy."""
    return slice(int(indices[0]), int(indices[-1]) + 1) if indices[-1] - indices[0] < len(indices) else indices


def _wanted_shapes(
    du_dp: bool | str | Iterable[str], parameters: Iterable[str], tables: Mapping[str, ParameterTable]
) -> dict[str, tuple[int, ...]]:
    """In the order of a reply's row: globals, and then tables."""
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(parameters, ())
    ambiguous = shapes.keys() & tables.keys()
    shapes |= {name: table.shape for name, table in tables.items()}
    if not isinstance(du_dp, Iterable):
        du_dp = shapes if du_dp else ()
    names = [du_dp] if isinstance(du_dp, str) else list(du_dp)
    for name in names:
        if name not in shapes:
            raise BadInput(f"du_dp: the System has no global parameter or table {name!r}{suggestion(name, shapes)}")
        if name in ambiguous:
            raise BadInput(f"du_dp: {name!r} is both a global parameter and a force's name; rename the force")
    return {name: shapes[name] for name in sorted(names, key=lambda name: len(shapes[name]))}


class _Block:
    """Frames, and their results as they arrive."""

    def __init__(self, atom_count: int, positions: Quantity, boxes: Quantity | None, first: int = 0) -> None:
        self.first = first  # among all the caller's frames
        frames = to_floats("positions", positions, "nanometer")
        if frames.ndim not in (2, 3) or frames.shape[-2:] != (atom_count, 3):
            raise BadInput(f"positions: must be [frames, {atom_count} atoms, 3], but have the shape {frames.shape}")
        self.positions = frames if frames.ndim == 3 else frames[None]
        self.dtype = np.dtype("<f4" if frames.dtype.kind == "f" and frames.itemsize == 4 else "<f8")
        self.boxes = None if boxes is None else to_reals("boxes", boxes, "nanometer")
        if self.boxes is not None and self.boxes.shape not in ((3, 3), (len(self), 3, 3)):
            raise BadInput(f"boxes: must be [3, 3] or [{len(self)} frames, 3, 3], not {self.boxes.shape}")
        self.frame_bytes = 3 * atom_count * self.dtype.itemsize
        self.results: dict[str, NDArray[Any]] = {}

    def __len__(self) -> int:
        return len(self.positions)

    def fields(self, frames: slice | Integers) -> Fields:
        return {
            "positions": self.positions[frames].astype(self.dtype, copy=False),
            "boxes": self.boxes if self.boxes is None or self.boxes.ndim == 2 else self.boxes[frames],
            "single_positions": self.dtype.itemsize == 4,
            "single_gradients": self.dtype.itemsize == 4,
        }

    def take(self, request: _Request, pending: Pending[Fields]) -> None:
        try:
            reply = pending.result()
        except HrexError as error:  # the server counts only the frames of that request
            if error.frame is not None:
                cause = str(error).removeprefix(f"{error.field}: frame {error.frame}: ")
                error.frame = int(self.first + np.arange(len(self))[request.frames][error.frame])
                error.args = (f"{error.field}: frame {error.frame}: {cause}",)
            raise
        for name, whole in self.results.items():
            if whole.size:
                part = np.frombuffer(reply[name], whole.dtype)
                shape = (
                    whole[request.destination].shape
                    if isinstance(request.destination, tuple)
                    else (-1, *whole.shape[1:])
                )
                whole[request.destination] = part.reshape(shape)


class Evaluator:
    """One choice of a ladder, its states and the derivatives, for any number of frames."""

    def __init__(
        self,
        connection: Connection,
        ladder: Any,
        states: Indices | None = None,
        du_dx: bool = False,
        du_dp: bool | str | Iterable[str] = False,
    ) -> None:
        self._connection = connection
        self._atom_count: int = ladder.system.atom_count
        self._state_count = len(ladder)
        self._states = list(range(len(ladder))) if states is None else to_indices("states", states).ravel().tolist()
        self._du_dx = bool(du_dx)
        self._shapes = _wanted_shapes(du_dp, ladder.system.parameters, ladder.system.tables)
        self._width = sum(map(math.prod, self._shapes.values()))
        self._budget = min(_REQUEST_BYTES, connection.message_bytes // 2)
        self._fields = {
            "ladder": ladder.id,
            "fields": ["gradients"] if du_dx else None,
            "globals": [name for name, shape in self._shapes.items() if not shape] or None,
            "tables": [name for name, shape in self._shapes.items() if shape] or None,
        }

    def _costs(self, block: _Block) -> tuple[int, int]:
        """Bytes for a frame with its box, and for a result with its indices."""
        result = 16 + 8 * self._width + self._du_dx * block.frame_bytes
        return block.frame_bytes + 72, max(result, self._budget // _MOST_RESULTS)

    def _frames_in_a_request(self, block: _Block) -> int:
        frame, result = self._costs(block)
        count = max(1, self._budget // (frame + result * len(self._states)))
        return count - count % _FRAMES_AT_ONCE or count

    def _allot(self, block: _Block, *leading: int) -> None:
        block.results = {
            "energies": np.empty(leading, "<f8"),
            "gradients": np.empty((*leading, self._atom_count * self._du_dx, 3), block.dtype),
            "parameter_gradients": np.empty((*leading, self._width), "<f8"),
        }

    def _dense(self, block: _Block) -> Iterator[_Request]:
        self._allot(block, len(block), len(self._states))
        frames, states = self._frames_in_a_request(block), max(1, self._budget // self._costs(block)[1])
        for frame in range(0, len(block), frames):
            for state in range(0, len(self._states), states):
                destination = slice(frame, frame + frames), slice(state, state + states)
                yield _Request(destination[0], {"states": self._states[destination[1]]}, destination)

    def _sparse(self, block: _Block, pairs: Integers) -> Iterator[_Request]:
        """In the order of the frames, so that each travels once, and only if a pair names it."""
        self._allot(block, len(pairs))
        order = np.argsort(pairs[:, 0], kind="stable")
        frame, result = self._costs(block)
        spent = np.cumsum(result + frame * (np.diff(pairs[order, 0], prepend=-1) > 0))
        for destination in np.split(order, np.flatnonzero(np.diff(spent // self._budget)) + 1) if len(pairs) else ():
            frames, within = np.unique(pairs[destination, 0], return_inverse=True)
            yield _Request(
                _one_run(frames), {"pairs": np.column_stack([within, pairs[destination, 1]]).astype("<i4")}, destination
            )

    def _finish(self, block: _Block) -> Batch:
        energies, flat, du_dp, first = block.results["energies"], block.results["parameter_gradients"], {}, 0
        for name, shape in self._shapes.items():
            du_dp[name] = flat[..., first : first + math.prod(shape)].reshape((*energies.shape, *shape))
            first += math.prod(shape)
        return Batch(energies, block.results["gradients"], du_dp)

    def _stream(self, work: Iterable[tuple[_Block, Iterator[_Request]]]) -> Iterator[Batch]:
        """An entry without a request marks the end of its block."""
        queue: deque[tuple[_Block, tuple[_Request, Pending[Fields]] | None]] = deque()

        def settle(most: int) -> Iterator[Batch]:
            while queue and (queue[0][1] is None or sum(sent is not None for _, sent in queue) > most):
                block, sent = queue.popleft()
                if sent is None:
                    yield self._finish(block)
                else:
                    block.take(*sent)

        for block, requests in work:
            for request in requests:
                fields = self._fields | request.fields | block.fields(request.frames)
                queue.append((block, (request, self._connection.start("evaluate_frames", fields, dict, self._budget))))
                yield from settle(_UNDER_WAY - 1)
            queue.append((block, None))
        yield from settle(0)

    def _check_pairs(self, pairs: ArrayLike, frame_count: int) -> Integers:
        rows = to_indices("pairs", pairs)
        rows = rows if rows.size else rows.reshape(0, 2)
        if rows.ndim != 2 or rows.shape[1] != 2:
            raise BadInput(f"pairs: must be rows of a frame and a state, but have the shape {rows.shape}")
        for indices, what, count in zip(rows.T, ("frame", "state"), (frame_count, self._state_count), strict=True):
            if (past := np.flatnonzero(indices >= count)).size:
                raise BadInput(f"pairs: row {past[0]} names {what} {indices[past[0]]}, but there are {count}")
        return rows

    def evaluate(self, positions: Quantity, boxes: Quantity | None, pairs: ArrayLike | None) -> Batch:
        block = _Block(self._atom_count, positions, boxes)
        requests = self._dense(block) if pairs is None else self._sparse(block, self._check_pairs(pairs, len(block)))
        [batch] = self._stream([(block, requests)])
        return batch

    def _blocks(self, frames: Any, boxes: Quantity | None) -> Iterator[_Block]:
        if not hasattr(frames, "shape"):
            first = 0
            for item in frames:
                positions, own_boxes = item if isinstance(item, tuple) and len(item) == 2 else (item, boxes)
                yield (block := _Block(self._atom_count, positions, own_boxes, first))
                first += len(block)
            return
        whole = _Block(self._atom_count, frames, boxes)
        count = self._frames_in_a_request(whole)
        for first in range(0, len(whole), count):
            part = whole.fields(slice(first, first + count))
            yield _Block(self._atom_count, part["positions"], part["boxes"], first)

    def stream(self, frames: Any, boxes: Quantity | None) -> Iterator[Batch]:
        return self._stream((block, self._dense(block)) for block in self._blocks(frames, boxes))
