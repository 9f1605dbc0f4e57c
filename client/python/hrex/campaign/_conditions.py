"""The legs of an edge close a thermodynamic cycle only if they are at one temperature and pressure."""

import contextlib
import math
from collections.abc import Iterable, Sequence

from hrex._client import Client, connect
from hrex._inputs import Fields
from hrex._results import State
from hrex.campaign._network import Edge, Leg
from hrex.errors import BadInput, HrexError

_ROUNDING = 1e-6  # as of a value that has been through single precision


def mismatch(ladders: Sequence[tuple[str, Sequence[State]]]) -> str | None:
    """Why these legs, each with its name, cannot be subtracted. A leg without a barostat suits any pressure."""
    for quantity, unit in (("temperature", "K"), ("pressure", "bar")):
        ends = [(name, getattr(states[end], quantity)) for name, states in ladders for end in (0, -1)]
        ends = [(name, value) for name, value in ends if value is not None]
        for name, value in ends:
            if not math.isclose(value, ends[0][1], rel_tol=_ROUNDING):
                found = f"{ends[0][1]:.7g} {unit} in the {ends[0][0]} leg, {value:.7g} {unit} in the {name} leg"
                return f"the {quantity}s differ ({found}), so there is no ΔΔG"
    return None


def _read_ladders(client: Client, legs: Iterable[Leg], fields: Fields) -> list[tuple[str, list[State]]]:
    ladders = []
    for leg in legs:
        given = leg.options | fields
        options: Fields = {name: given[name] for name in ("temperature", "pressure", "set") if name in given}
        with contextlib.suppress(HrexError):  # the leg's own runs will fail with the cause, and stop no other
            system = client.load_system(leg.system)
            try:
                with system.define_states(leg.ladder, state=leg.state, **options) as ladder:
                    ladders.append((leg.name, ladder.states))
            finally:
                system.free()
    return ladders


def _refuse_idle_temperature(edge: Edge, ladders: Sequence[tuple[str, Sequence[State]]], asked: float | None) -> None:
    """A ladder's column overrides the option, and every ladder of a plan has one that its user never wrote."""
    planned = {leg.name for leg in edge.legs if leg.options}
    for name, (first, *_) in ladders:
        if asked and name in planned and not math.isclose(first.temperature, asked, rel_tol=_ROUNDING):
            raise BadInput(
                f"{edge.ligand_a} to {edge.ligand_b} is planned at {first.temperature:.7g} K, which --temperature "
                f"cannot change: give `hrex plan --set temperature={asked:g}K`"
            )


def check_conditions(edges: Iterable[Edge], fields: Fields) -> None:
    """Asks a daemon, since the ladder, the options, the State and the System all have a say."""
    with connect("private", device="cpu") as client:
        for edge in edges:
            ladders = _read_ladders(client, edge.legs, fields)
            _refuse_idle_temperature(edge, ladders, fields.get("temperature"))
            if cause := mismatch(ladders):
                files = " and ".join(str(leg.ladder) for leg in edge.legs)
                raise BadInput(f"{edge.ligand_a} to {edge.ligand_b}: {cause}. Give one value in {files}")
