"""A System that stays on the server."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
from typing_extensions import Unpack

from hrex import errors
from hrex._choice import ChosenLadder, SearchOptions, choose
from hrex._connection import Connection, join_pages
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
    to_real,
    to_reals,
    to_xml,
)
from hrex._replicas import Ladder
from hrex._results import build
from hrex._tables import ParameterTable, Tables, find_table, override_fields


class StateOptions(TypedDict, total=False):
    """As the protocol's define_states takes them, but for `tables`, which stands for its overrides."""

    set: Mapping[str, Quantity]
    tables: Tables | None
    temperature: Quantity
    pressure: Quantity
    device: str | None
    precision: str | None


class ChoiceOptions(StateOptions, SearchOptions, total=False):
    """Those of the rows, and those of the search between them."""


class System:
    """A System on the server, from `Client.load_system`."""

    def __init__(
        self,
        connection: Connection,
        xml: bytes,
        device: str | None,
        precision: str | None,
        velocity_forces: Sequence[Fields] = (),
    ) -> None:
        self._connection = connection
        self._xml = xml  # the server may let go of a System that has not been used for long
        self._velocity_forces = velocity_forces
        self._device_fields = to_fields(device=device, precision=precision)
        self._own_values: dict[str, Reals] = {}
        reply = self._load()
        self.id: str = reply["system"]
        self.atom_count: int = reply["atoms"]
        self.periodic: bool = reply["periodic"]
        self.has_barostat: bool = reply["barostat"]
        self.degrees_of_freedom: int = reply["degrees_of_freedom"]
        self.default_box: Reals = array(reply, "default_box", 3, 3)
        self.parameters: dict[str, float] = reply["parameters"]
        self.forces: list[Fields] = reply["forces"]
        """The `type`, `name` and `group` of each, in the XML's order."""
        self.tables = {each["name"]: build(ParameterTable, each) for each in reply["parameter_tables"]}
        self.notes: list[str] = reply["notes"]
        """Where hrexd departs from the letter of the XML, such as in leaving the centre of mass free."""
        self.has_velocity_force: bool = reply["velocity_force"]

    def __repr__(self) -> str:
        return f"<hrex.System {self.id[:12]}: {self.atom_count} atoms, {len(self.forces)} forces>"

    def _load(self) -> Fields:
        try:
            reply = self._connection.call("load_system", system=hashlib.sha256(self._xml).hexdigest())
        except errors.NotFound:
            reply = self._connection.call("load_system", xml=self._xml)
        for force in self._velocity_forces:
            reply = self._connection.call("add_velocity_force", system=reply["system"], **force)
        return reply

    def _ask(self, op: str, **fields: Any) -> Fields:
        try:
            return self._connection.call(op, system=self.id, **fields)
        except errors.NotFound:
            self._load()
            return self._connection.call(op, system=self.id, **fields)

    def _call(self, op: str, fields: Fields) -> Fields:
        return self._ask(op, **self._device_fields | fields)

    def _own(self, table: str) -> Reals:
        if table not in self._own_values:
            shape = find_table(self.tables, table).shape
            pages = join_pages(lambda **page: self._ask("read_parameters", table=table, **page))
            self._own_values[table] = array(pages, "values", *shape)
        return self._own_values[table]

    def _state_fields(self, ladder: Table | None, options: Mapping[str, Any]) -> Fields:
        """The fields of a request that defines states, with whatever else `options` holds."""
        others = {name: value for name, value in options.items() if name != "tables"}
        overrides = override_fields(options.get("tables"), self.tables, self._own)
        return table_fields(ladder) | overrides | to_fields(**others)

    def read_table(self, name: str) -> Reals:
        """[row, column]: the System's own values in one of its `tables`."""
        return self._own(name).copy()

    def masses(self) -> Reals:
        return array(self._ask("load_system", fields=["masses"]), "masses")

    def molecules(self) -> Integers:
        """Each atom's molecule."""
        return array(self._ask("load_system", fields=["molecules"]), "molecules", dtype="<i4")

    def define_states(
        self, ladder: Table | None = None, *, state: Xml | None = None, **options: Unpack[StateOptions]
    ) -> Ladder:
        """One state for each row of `ladder`, or a single one. A parameter comes from the ladder, else `set`, else the
        OpenMM State `state`, else the System. `tables` gives each state its own values in some parameter tables, and
        needs no `ladder`."""
        frame = None if state is None else to_xml(state)
        return Ladder(self, self._call("define_states", self._state_fields(ladder, {"frame": frame, **options})))

    def choose_ladder(
        self,
        state: Xml | Quantity,
        rows: Table | None = None,
        *,
        progress: bool | None = None,
        **options: Unpack[ChoiceOptions],
    ) -> ChosenLadder:
        """Samples states between the `rows`, or between those of `tables`, until neighbours overlap by `overlap`.
        `state` is an OpenMM State, or positions."""
        start = start_fields(state)
        of_rows = {name: value for name, value in options.items() if name in StateOptions.__annotations__}
        of_search = {name: value for name, value in options.items() if name not in of_rows}
        defined = self._call("define_states", self._state_fields(rows, {"frame": start.get("frame"), **of_rows}))
        with Ladder(self, defined) as ladder:
            return choose(ladder, start | to_fields(**of_search), progress)

    def with_velocity_force(
        self,
        *,
        radial: str | None = None,
        pair: Sequence[str] | None = None,
        body: Sequence[str] | None = None,
        definitions: str | None = None,
        cutoff: Quantity | None = None,
        parameters: Mapping[str, Quantity] | None = None,
        globals: Mapping[str, Quantity] | None = None,
        periodic: bool = True,
        thermostat: bool = False,
        name: str | None = None,
    ) -> "System":
        """A new System with one more force, whose expressions may read velocities and random numbers. `parameters`
        holds a number for each particle, or one for all; `globals` holds defaults."""
        force = to_fields(
            radial=radial, pair=pair, body=body, definitions=definitions, cutoff=cutoff, name=name
        ) | to_fields(periodic=periodic, thermostat=thermostat)
        if parameters:
            values = [self._per_particle(key, value) for key, value in parameters.items()]
            force |= {"parameters": list(parameters), "parameter_values": np.array(values)}
        if globals:
            force["globals"] = {key: to_real(key, value, None) for key, value in globals.items()}
        device = self._device_fields.get("device"), self._device_fields.get("precision")
        return System(self._connection, self._xml, *device, (*self._velocity_forces, force))

    def _per_particle(self, name: str, value: Quantity) -> Reals:
        values = to_reals(name, value, None)
        if values.shape not in ((), (self.atom_count,)):
            raise errors.BadInput(f"{name}: needs 1 number or {self.atom_count}, but has the shape {values.shape}")
        return np.broadcast_to(values, self.atom_count)

    def free(self) -> None:
        """Its ladders and jobs go on."""
        self._connection.call("free_system", system=self.id)
