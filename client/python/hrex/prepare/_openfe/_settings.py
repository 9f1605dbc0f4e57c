"""Finds a set-up's settings in the JSON file of its transformation, or of quickrun's results. This needs no OpenFE."""

import contextlib
import io
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hrex._inputs import Fields, Reals, read_file
from hrex.errors import BadInput
from hrex.prepare._files import reading

_PICOSECONDS = {"femtosecond": 1e-3, "picosecond": 1.0, "nanosecond": 1e3, "microsecond": 1e6}
_RATES = {f"1 / {unit}": 1 / size for unit, size in _PICOSECONDS.items()}
_PLACES = ("*.json", "transformations/*.json", "results/*.json")  # the last two are those of OpenFE's tutorials
_SAME_POSITION = 1e-4  # nm


@dataclass(frozen=True, eq=False)
class Setup:
    folder: Path
    positions: Reals
    temperature: float | None
    """The barostat's. A vacuum leg has none."""


@dataclass(frozen=True)
class Settings:
    temperature: float
    windows: int
    schedule: str
    run_options: str
    structure: str = "hybrid_system.pdb"
    source: Path | None = field(default=None, compare=False)


def _objects(node: Any, having: str) -> Iterator[Fields]:
    if isinstance(node, dict) and having in node:
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _objects(child, having)


def _number(group: Fields, name: str, units: dict[str, float]) -> float:
    if (unit := group[name]["unit"]) not in units:
        raise ValueError(f"{name} is in {unit}, not in {' or '.join(units)}")
    return float(group[name]["magnitude"]) * units[unit]


def _time(group: Fields, name: str, unit: str) -> str:
    return f"{_number(group, name, _PICOSECONDS) / {'fs': 1e-3, 'ps': 1, 'ns': 1e3}[unit]:.12g}{unit}"


def _convert(saved: Fields, source: Path) -> Settings:
    simulation, integrator, ladder = (saved[f"{name}_settings"] for name in ("simulation", "integrator", "lambda"))
    options = (
        f"--time {_time(simulation, 'production_length', 'ns')}",
        f"--equilibrate {_time(simulation, 'equilibration_length', 'ns')}",
        f"--timestep {_time(integrator, 'timestep', 'fs')}",
        f"--exchange-every {_time(simulation, 'time_per_iteration', 'ps')}",
        f"--friction {_number(integrator, 'langevin_collision_rate', _RATES):.12g}",
        f"--constraint-tolerance {float(integrator['constraint_tolerance']):.12g}",
    )
    temperature = _number(saved["thermo_settings"], "temperature", {"kelvin": 1})
    windows, schedule = int(ladder["lambda_windows"]), str(ladder["lambda_functions"]).lower()
    structure = str(saved["output_settings"]["output_structure"])
    return Settings(temperature, windows, schedule, " ".join(options), structure, source)


def _has_ligands(mapping: Fields, by_key: Fields, positions: Reals) -> bool:
    """OpenFE leaves all of ligand B, and the unmapped atoms of A, where their conformers have them."""
    ligands = (by_key.get(mapping[name].get(":gufe-key:")) or mapping[name] for name in ("componentA", "componentB"))
    a, b = (np.load(io.BytesIO(ligand["conformer"][0].encode("latin-1"))) / 10 for ligand in ligands)
    wanted = [*b, *np.delete(a, list(map(int, mapping["componentA_to_componentB"])), axis=0)]
    return all((np.abs(positions - point) < _SAME_POSITION).all(axis=1).any() for point in wanted)


def _misfit(document: Any, settings: Settings, setup: Setup) -> str | None:
    """Why a transformation's file is not that of this set-up."""
    by_key = dict(document) if isinstance(document, list) else {}
    mappings = list(_objects(document, "componentA_to_componentB"))
    if not any(_has_ligands(mapping, by_key, setup.positions) for mapping in mappings):
        return "its ligands are others"
    if any(_objects(document, "positive_ion")) != (setup.temperature is not None):
        return "only one of the two has a solvent"
    if setup.temperature and not math.isclose(setup.temperature, settings.temperature, rel_tol=1e-6):
        return f"it has {settings.temperature:g} K, and the System's barostat {setup.temperature:g} K"
    return None


def read_settings(path: Path, setup: Setup) -> Settings:
    with reading(path):
        content = read_file(path)
        document = json.loads(content)
        found = {_convert(each, path) for each in _objects(document, "alchemical_settings")}
        if len(found) != 1:
            raise BadInput(f"{path} has {len(found)} sets of OpenFE's settings: name the file of one transformation")
        (settings,) = found
        is_its_result = "SetupUnit" in (name := setup.folder.resolve().name) and f"{name}/".encode() in content
        if not is_its_result and (cause := _misfit(document, settings, setup)):
            raise BadInput(f"{path} is not the transformation of {setup.folder}: {cause}")
    return settings


def find_settings(setup: Setup) -> Settings | None:
    """In the nearest folder that has any which fit: the set-up's own, quickrun's work folder, or the one above."""
    folder = setup.folder.resolve()
    for base in (folder, folder.parent, folder.parent.parent):
        found: list[Settings] = []
        for path in sorted(path for place in _PLACES for path in base.glob(place) if path.is_file()):
            with contextlib.suppress(BadInput, OSError):
                found.append(read_settings(path, setup))
        if other := next((each for each in found if each != found[0]), None):
            raise BadInput(f"{found[0].source} and {other.source} fit {setup.folder}, with other settings: name one")
        if found:
            return found[0]
    return None
