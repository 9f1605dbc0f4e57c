"""hrexd's potential energy as a function that JAX can differentiate."""

import contextlib
import threading
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from typing_extensions import Unpack

from hrex._inputs import Indices, Quantity, Xml, suggestion, to_indices, to_reals
from hrex._replicas import Ladder
from hrex._system import StateOptions, System
from hrex._tables import Override, find_table
from hrex.errors import BadInput, HrexError

__all__ = ["Energy"]

Parameters = Mapping[str, Any]


class Energy:
    """`energy(positions, parameters, boxes)` gives u[frame], as a `jax.custom_vjp` that also works under `jax.jit`.

    `parameters` maps global parameters to numbers, and tables to [row, column]; what it leaves out keeps its value.
    `rows` restricts a table to some rows, which is faster. The other keywords are those of `define_states`.

    First derivatives by positions and parameters exist, in reverse mode. Those of a frame with a clash are zero. Turn
    on `jax_enable_x64`: float32 holds too few digits of a large system's energy.
    """

    def __init__(
        self,
        system: System,
        *,
        rows: Mapping[str, Indices] | None = None,
        state: Xml | None = None,
        **options: Unpack[StateOptions],
    ) -> None:
        self._system, self._options = system, options
        self._rows = {name: self._check_rows(name, chosen) for name, chosen in (rows or {}).items()}
        self._ladder: Ladder = system.define_states(state=state, **options)
        if len(self._ladder) > 1:
            self.close()
            raise BadInput("tables: must be those of one state")
        self._defined: Parameters = {}
        self._lock = threading.Lock()  # XLA may run two calls at once, and each replaces the ladder
        self._globals = self._ladder.states[0].parameters
        self._function = jax.custom_vjp(lambda *arguments: self._call_back(False, (), *arguments)[0])
        self._function.defvjp(self._forward, _backward, symbolic_zeros=True)

    def __enter__(self) -> "Energy":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with contextlib.suppress(HrexError):
            self._ladder.free()

    def _check_rows(self, name: str, rows: Indices) -> Any:
        chosen, count = to_indices(f"rows of {name}", rows).ravel(), find_table(self._system.tables, name).rows
        if len(np.unique(chosen)) < len(chosen) or (chosen >= count).any():
            raise BadInput(f"rows of {name}: must be distinct, and below {count}")
        return chosen

    def _rows_of(self, name: str) -> Any:
        return self._rows[name] if name in self._rows else np.arange(self._system.tables[name].rows)

    def _shape_of(self, name: str) -> tuple[int, ...]:
        if name in self._globals:
            return ()
        if name not in self._system.tables:
            known = [*self._globals, *self._system.tables]
            raise BadInput(f"the System has no global parameter or table {name!r}{suggestion(name, known)}")
        return len(self._rows_of(name)), len(self._system.tables[name].columns)

    def parameters(self, *names: str) -> dict[str, Any]:
        """Values to start from: those of the global parameters, and the System's own rows of the tables."""
        return {
            name: jnp.asarray(
                self._system.read_table(name)[self._rows_of(name)] if self._shape_of(name) else self._globals[name]
            )
            for name in names
        }

    def __call__(self, positions: Any, parameters: Parameters | None = None, boxes: Quantity | None = None) -> Any:
        """`positions` is [frame, atom, 3], or [atom, 3] for one number."""
        x = jnp.asarray(positions)
        if x.ndim not in (2, 3) or x.shape[-2:] != (self._system.atom_count, 3):
            raise BadInput(f"positions: must be [frames, {self._system.atom_count}, 3], but have the shape {x.shape}")
        values = {name: jnp.asarray(value, float) for name, value in (parameters or {}).items()}
        for name, value in values.items():
            if value.shape != self._shape_of(name):
                raise BadInput(f"{name}: must have the shape {self._shape_of(name)}, but has {value.shape}")
        if not isinstance(boxes, jax.Array):
            boxes = jnp.asarray(self._system.default_box if boxes is None else to_reals("boxes", boxes, "nanometer"))
        return self._function(x, values, boxes)

    def _define(self, values: Parameters) -> Ladder:
        """The last ladder stays until the next is there, so that the server keeps their kernels loaded."""
        is_same = values.keys() == self._defined.keys()
        if is_same and all(np.array_equal(value, self._defined[name]) for name, value in values.items()):
            return self._ladder
        tables = dict(self._options.get("tables") or {})
        tables |= {name: Override(value, self._rows_of(name)) for name, value in values.items() if value.ndim}
        chosen = self._globals | {name: value for name, value in values.items() if not value.ndim}
        ladder = self._system.define_states(**self._options | {"set": chosen, "tables": tables})
        self.close()
        self._ladder, self._defined = ladder, {name: value.copy() for name, value in values.items()}
        return ladder

    def _call_back(self, by_x: bool, names: tuple[str, ...], x: Any, values: Parameters, boxes: Any) -> Any:
        """u, du/dx or None, and du/dp by name."""
        frames, real = x.shape[:-2], jnp.result_type(float)
        u = jax.ShapeDtypeStruct(frames, real)
        du_dx = jax.ShapeDtypeStruct(x.shape, x.dtype) if by_x else None
        du_dp = {name: jax.ShapeDtypeStruct(frames + values[name].shape, real) for name in names}

        def evaluate(*arguments: Any) -> Any:
            x, values, boxes = jax.tree.map(np.asarray, arguments)
            with self._lock:
                batch = self._define(values).evaluate_frames(x, boxes, du_dx=by_x, du_dp=names)
            by_name = {
                name: each[:, :, self._rows[name]] if name in self._rows else each for name, each in batch.du_dp.items()
            }
            for each in (batch.du_dx, *by_name.values()):
                each[~np.isfinite(batch.u)] = 0  # a clash has no weight, and zero times NaN would spoil the sum
            found = batch.u, batch.du_dx if by_x else None, by_name
            return jax.tree.map(lambda a, b: a.reshape(b.shape).astype(b.dtype, copy=False), found, (u, du_dx, du_dp))

        return jax.pure_callback(evaluate, (u, du_dx, du_dp), x, values, boxes, vmap_method="sequential")

    def _forward(self, x: Any, values: Parameters, boxes: Any) -> tuple[Any, Any]:
        """Asks for only those derivatives that the caller differentiates by."""
        if boxes.perturbed:
            raise BadInput("boxes: there is no derivative by them")
        names = tuple(name for name, each in values.items() if each.perturbed)
        plain = {name: each.value for name, each in values.items()}
        u, du_dx, du_dp = self._call_back(x.perturbed, names, x.value, plain, boxes.value)
        return u, (du_dx, dict.fromkeys(values) | du_dp)


def _backward(residuals: Any, weights: Any) -> tuple[Any, Any, None]:
    du_dx, du_dp = residuals
    if isinstance(weights, jax.custom_derivatives.SymbolicZero):
        weights = jnp.zeros(weights.shape, weights.dtype)
    by_x = None if du_dx is None else (weights[..., None, None] * du_dx).astype(du_dx.dtype)
    by_p = {name: None if each is None else jnp.tensordot(weights, each, weights.ndim) for name, each in du_dp.items()}
    return by_x, by_p, None
