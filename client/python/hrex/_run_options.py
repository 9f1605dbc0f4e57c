"""The options of a run. `make options` writes this from proto/run_options.def: change that."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

from numpy.typing import NDArray


class Option(NamedTuple):
    type: str
    flag: str
    placeholder: str | None = None
    switches_to: bool | None = None
    unit: str | None = None
    in_campaigns: bool = False


class RunKeywords(TypedDict, total=False):
    """All but the time, which is required. A real may be a quantity."""

    replicas: int | None
    equilibrate: Any
    until_error: Any
    min_time: Any
    timestep: Any
    exchange_every: Any
    nearby_states: int | None
    friction: Any
    constraint_tolerance: Any
    seed: int | None
    minimize: bool | None
    sampling: str | None
    spacing: str | None
    torsions: Sequence[Sequence[int]] | NDArray[Any] | None
    find_equilibration: bool | None
    leave_out: Any
    repeats: int | None
    switch_time: Any
    switch_every: Any
    switch_hold: int | None
    local_atoms: Sequence[int] | NDArray[Any] | None
    local_steps: int | None
    local_move_steps: int | None
    local_min_radius: Any
    local_max_radius: Any
    local_stiffness: Any
    water_atoms: Sequence[int] | NDArray[Any] | None
    water_radius: Any
    water_every: int | None
    water_proposals: int | None
    water_chain_proposals: int | None
    record: Sequence[str] | None
    frames_every: Any
    frame_atoms: Sequence[int] | NDArray[Any] | None


OPTIONS = {
    "replicas": Option(
        type="int",
        flag="--replicas",
        placeholder="N",
    ),
    "time": Option(
        type="real",
        flag="--time",
        placeholder="T",
        unit="ps",
        in_campaigns=True,
    ),
    "equilibrate": Option(
        type="real",
        flag="--equilibrate",
        placeholder="T",
        unit="ps",
        in_campaigns=True,
    ),
    "until_error": Option(
        type="real",
        flag="--until-error",
        placeholder="KJ_PER_MOL",
        unit="kJ/mol",
        in_campaigns=True,
    ),
    "min_time": Option(
        type="real",
        flag="--min-time",
        placeholder="T",
        unit="ps",
        in_campaigns=True,
    ),
    "timestep": Option(
        type="real",
        flag="--timestep",
        placeholder="T",
        unit="ps",
        in_campaigns=True,
    ),
    "exchange_every": Option(
        type="real",
        flag="--exchange-every",
        placeholder="T",
        unit="ps",
        in_campaigns=True,
    ),
    "nearby_states": Option(
        type="int",
        flag="--nearby-states",
        placeholder="N",
    ),
    "friction": Option(
        type="real",
        flag="--friction",
        placeholder="PER_PS",
        unit="/ps",
        in_campaigns=True,
    ),
    "constraint_tolerance": Option(
        type="real",
        flag="--constraint-tolerance",
        placeholder="X",
        in_campaigns=True,
    ),
    "seed": Option(
        type="int",
        flag="--seed",
        placeholder="N",
        in_campaigns=True,
    ),
    "minimize": Option(
        type="bool",
        flag="--no-minimize",
        switches_to=False,
        in_campaigns=True,
    ),
    "sampling": Option(
        type="choice",
        flag="--sampling",
        placeholder="auto|plain|independent",
        in_campaigns=True,
    ),
    "spacing": Option(
        type="choice",
        flag="--spacing",
        placeholder="given|even",
        in_campaigns=True,
    ),
    "torsions": Option(
        type="torsions",
        flag="--torsion",
        placeholder="A-B-C-D",
    ),
    "find_equilibration": Option(
        type="bool",
        flag="--keep-all-samples",
        switches_to=False,
    ),
    "leave_out": Option(
        type="real",
        flag="--leave-out",
        placeholder="T",
        unit="ps",
        in_campaigns=True,
    ),
    "repeats": Option(
        type="int",
        flag="--repeats",
        placeholder="N",
    ),
    "switch_time": Option(
        type="real",
        flag="--switch-time",
        placeholder="T",
        unit="ps",
    ),
    "switch_every": Option(
        type="real",
        flag="--switch-every",
        placeholder="T",
        unit="ps",
    ),
    "switch_hold": Option(
        type="int",
        flag="--switch-hold",
        placeholder="STEPS",
    ),
    "local_atoms": Option(
        type="atoms",
        flag="--local-atoms",
        placeholder="LIST",
    ),
    "local_steps": Option(
        type="int",
        flag="--local-steps",
        placeholder="N",
    ),
    "local_move_steps": Option(
        type="int",
        flag="--local-move-steps",
        placeholder="N",
    ),
    "local_min_radius": Option(
        type="real",
        flag="--local-min-radius",
        placeholder="NM",
        unit="nm",
    ),
    "local_max_radius": Option(
        type="real",
        flag="--local-max-radius",
        placeholder="NM",
        unit="nm",
    ),
    "local_stiffness": Option(
        type="real",
        flag="--local-stiffness",
        placeholder="K",
        unit="kJ/mol/nm^4",
    ),
    "water_atoms": Option(
        type="atoms",
        flag="--water-atoms",
        placeholder="LIST",
    ),
    "water_radius": Option(
        type="real",
        flag="--water-radius",
        placeholder="NM",
        unit="nm",
    ),
    "water_every": Option(
        type="int",
        flag="--water-every",
        placeholder="STEPS",
    ),
    "water_proposals": Option(
        type="int",
        flag="--water-proposals",
        placeholder="N",
    ),
    "water_chain_proposals": Option(
        type="int",
        flag="--water-chain-proposals",
        placeholder="N",
    ),
    "record": Option(
        type="texts",
        flag="--record",
        placeholder="WHAT",
    ),
    "frames_every": Option(
        type="real",
        flag="--frames-every",
        placeholder="T",
        unit="ps",
        in_campaigns=True,
    ),
    "frame_atoms": Option(
        type="atoms",
        flag="--frames-atoms",
        placeholder="LIST",
    ),
}
