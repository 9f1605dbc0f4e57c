"""OpenFE's HybridTopologySetupUnit saves a System, bare positions and part of a topology, but none of its settings."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from hrex._inputs import Reals, read_file
from hrex.errors import BadInput
from hrex.prepare._files import LADDER, MOST_STATES, STATE, SYSTEM, TOPOLOGY, Prepared, make_state, reading
from hrex.prepare._openfe._settings import Settings, Setup, find_settings, read_settings
from hrex.prepare._openfe._topology import make_pdb

HYBRID_SYSTEM, _POSITIONS = "hybrid_system.xml.bz2", "hybrid_positions.npy"

# In each of OpenFE's schedules, a parameter rises from 0 to 1 over this stretch of the transformation. No atom is ever
# charged without its Lennard-Jones core: the old atoms lose their charges first, and the new atoms gain theirs last.
_DEFAULT = {
    "lambda_sterics_core": (0.0, 1.0),
    "lambda_electrostatics_core": (0, 1),
    "lambda_sterics_insert": (0, 0.5),
    "lambda_sterics_delete": (0.5, 1),
    "lambda_electrostatics_insert": (0.5, 1),
    "lambda_electrostatics_delete": (0, 0.5),
    "lambda_bonds": (0, 1),
    "lambda_angles": (0, 1),
    "lambda_torsions": (0, 1),
}
_QUARTERS = {
    "lambda_electrostatics_delete": (0, 0.25),
    "lambda_sterics_delete": (0.25, 0.5),
    "lambda_sterics_insert": (0.5, 0.75),
    "lambda_electrostatics_insert": (0.75, 1),
}
_NAMD = {"lambda_sterics_insert": (0, 2 / 3), "lambda_sterics_delete": (1 / 3, 1)}
_SCHEDULES = {"default": _DEFAULT, "namd": _DEFAULT | _NAMD, "quarters": _DEFAULT | _QUARTERS}


def _find_setup(folder: Path) -> Path:
    """The one folder, at or under `folder`, that holds a hybrid System."""
    found = (
        [folder] if (folder / HYBRID_SYSTEM).exists() else sorted(path.parent for path in folder.rglob(HYBRID_SYSTEM))
    )
    if not found:
        raise BadInput(f"{folder} holds no {HYBRID_SYSTEM}: name the folder of a HybridTopologySetupUnit")
    if len(found) > 1:
        raise BadInput(f"{folder} holds {len(found)} set-up folders; name one, such as {found[0]}")
    return found[0]


def _make_ladder(system: Element, settings: Settings) -> str:
    if not 2 <= settings.windows <= MOST_STATES:
        raise BadInput(f"there must be from 2 to {MOST_STATES} windows, not {settings.windows}")
    if not (schedule := _SCHEDULES.get(settings.schedule)):
        raise BadInput(f"{settings.source}: lambda_functions is {settings.schedule}, not {' or '.join(_SCHEDULES)}")
    present = {parameter.get("name") for parameter in system.findall("Forces/Force/GlobalParameters/Parameter")}
    names = [name for name in schedule if name in present]
    if not names:
        raise BadInput(f"{HYBRID_SYSTEM} has none of OpenFE's lambda parameters")
    lines = ["\t".join(["temperature", *names])]
    for progress in np.linspace(0, 1, settings.windows):
        values = [settings.temperature, *(np.interp(progress, schedule[name], (0, 1)) for name in names)]
        lines.append("\t".join(f"{value:.12g}" for value in values))
    return "\n".join(lines) + "\n"


def _choose_settings(
    setup: Setup, named: Sequence[Path], system: Element, windows: int | None, temperature: float | None
) -> Settings:
    if found := read_settings(named[0], setup) if named else find_settings(setup):
        windows = found.windows if windows is None else windows
        return dataclasses.replace(found, windows=windows, temperature=temperature or found.temperature)
    temperature = temperature or setup.temperature
    if windows is None or temperature is None:
        lacking = " and ".join(["--windows"] * (windows is None) + ["--temperature"] * (temperature is None))
        raise BadInput(
            f"{setup.folder} does not hold OpenFE's settings, and no file near it does: "
            f"name the transformation's JSON file too, or give {lacking}"
        )
    timestep = "2fs" if system.find("Constraints/Constraint") is not None else "1fs"
    options = f"--time 5ns --equilibrate 1ns --timestep {timestep} --exchange-every 2.5ps --constraint-tolerance 1e-6"
    return Settings(temperature, windows, "default", options)


def convert(paths: Sequence[Path], windows: int | None = None, temperature: float | None = None) -> Prepared:
    folder, *named = sorted(paths, key=Path.is_dir, reverse=True)
    if len(named) > 1 or any(map(Path.is_dir, named)):
        raise BadInput("needs one set-up folder of OpenFE's, and at most one JSON file")
    folder = _find_setup(folder)
    with reading(folder / HYBRID_SYSTEM):
        xml = read_file(folder / HYBRID_SYSTEM)
        system = ElementTree.fromstring(xml)
        barostat = system.find("Forces/Force[@pressure][@temperature]")
        own_temperature = None if barostat is None else float(barostat.attrib["temperature"])
    with reading(folder / _POSITIONS):
        positions: Reals = np.load(folder / _POSITIONS)
        state = make_state(system, positions, folder / _POSITIONS)
    settings = _choose_settings(Setup(folder, positions, own_temperature), named, system, windows, temperature)
    with reading(structure := folder / settings.structure):
        pdb = make_pdb(system, positions, structure)
    files = {SYSTEM: xml, STATE: state.encode(), LADDER: _make_ladder(system, settings).encode(), TOPOLOGY: pdb}
    remark = f"The settings are from {settings.source}." if settings.source else "OpenFE's time step is not known."
    return Prepared(files, [*folder.glob("hybrid_*"), structure, *named], settings.run_options, [remark])
