"""OpenFE's settings: changed as the user asks, and as hrexd's options."""

import contextlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from openff.units import Quantity

from hrex._inputs import Fields, suggestion
from hrex._output import file_checksum
from hrex.errors import BadInput
from hrex.plan._request import Request
from hrex.plan._workers import cause_of

_OPENFE_EXCHANGE_INTERVAL = 2.5  # ps. Exchanges are cheap in hrexd, whose own shorter interval mixes far better
_WINDOWS = ("lambda_windows", "n_replicas")  # OpenFE wants them equal
_OF_A_CAMPAIGN = {  # OpenFE's settings that a campaign does not follow, and its own options for them
    "production_length": "--time or --min-time",
    "equilibration_length": "--equilibrate",
    "protocol_repeats": "--repeats",
    "sampler_method": "--sampling",
    "early_termination_target_error": "--target-error",
    "positions_write_frequency": "--frames-every",
    "compute_platform": "--device",
    "gpu_device_index": "--device",
}


def _value(text: str, present: Any) -> Any:
    with contextlib.suppress(ValueError):
        parsed = json.loads(text)
        if isinstance(present, Quantity) and parsed is not None and not str(present.units).endswith("timestep"):
            raise BadInput(f"it needs its unit, as in {present:~}")
        return parsed * present.units if isinstance(present, Quantity) and parsed is not None else parsed
    return Quantity(text) if isinstance(present, Quantity) else text


def _name_in(assignment: str) -> str:
    return assignment.partition("=")[0].strip().rpartition(".")[2].replace("-", "_")


def _assign(settings: Any, assignments: Sequence[str]) -> None:
    groups = [settings, *(group for _, group in settings if hasattr(type(group), "model_fields"))]
    owners = {name: group for group in groups for name in type(group).model_fields}
    for assignment in assignments:
        name, (_, equals, text) = _name_in(assignment), assignment.partition("=")
        if not equals:
            raise BadInput(f"--set {assignment}: it must be NAME=VALUE")
        if name in _OF_A_CAMPAIGN:
            raise BadInput(f"--set {assignment}: that is the campaign's to decide, by its {_OF_A_CAMPAIGN[name]}")
        if name not in owners:
            raise BadInput(f"--set {assignment}: OpenFE has no such setting{suggestion(name, owners)}")
        try:
            for each in _WINDOWS if name in _WINDOWS else [name]:
                setattr(owners[each], each, _value(text.strip(), getattr(owners[each], each)))
        except Exception as error:  # pint and pydantic raise all kinds
            raise BadInput(f"--set {assignment}: {cause_of(error)}") from error


def as_requested(settings: Any, request: Request) -> Any:
    """A copy, with the user's changes."""
    settings = settings.unfrozen_copy()
    if request.force_field:
        settings.forcefield_settings.small_molecule_forcefield = request.force_field
    if request.charges:
        settings.partial_charge_settings.partial_charge_method = request.charges
        settings.partial_charge_settings.off_toolkit_backend = "rdkit" if request.charges == "nagl" else "ambertools"
    _assign(settings, request.settings)
    if settings.alchemical_settings.endstate_dispersion_correction:
        raise BadInput("endstate_dispersion_correction needs unsampled states, which a plan's legs do not have")
    if settings.lambda_settings.lambda_windows < 2:
        raise BadInput("lambda_windows must be at least 2")
    return settings


def force_fields(settings: Any) -> list[str]:
    return [*settings.forcefield_settings.forcefields, settings.forcefield_settings.small_molecule_forcefield]


def force_field_checksums(settings: Any) -> list[str]:
    """Of those that are the user's own files, which can change under one name."""
    return [file_checksum(Path(name)) for name in force_fields(settings) if os.path.isfile(name)]


def for_hrexd(settings: Any) -> Fields:
    """The part of a leg's settings.json that comes from OpenFE's settings."""
    simulation, integrator = settings.simulation_settings, settings.integrator_settings

    def picoseconds(time: Any) -> float:
        return round(float(time.m_as("picosecond")), 9)

    options = {
        "timestep": picoseconds(integrator.timestep),
        "friction": float(integrator.langevin_collision_rate.m_as("1 / picosecond")),
        "constraint_tolerance": integrator.constraint_tolerance,
    }
    if (interval := picoseconds(simulation.time_per_iteration)) != _OPENFE_EXCHANGE_INTERVAL:
        options["exchange_every"] = interval
    return {
        "options": options,
        "protocol": {
            "time": picoseconds(simulation.production_length),
            "equilibrate": picoseconds(simulation.equilibration_length),
            "repeats": settings.protocol_repeats,
        },
    }
