"""OpenFE's HybridTopologySetupUnit saves a System and bare positions, but no State and no ladder."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from hrex._inputs import read_file
from hrex.errors import BadInput
from hrex.prepare._files import LADDER, STATE, SYSTEM, make_state, reading

HYBRID_SYSTEM, _POSITIONS = "hybrid_system.xml.bz2", "hybrid_positions.npy"
RUN_OPTIONS = "--time 5ns --equilibrate 1ns --timestep 4fs --exchange-every 2.5ps --constraint-tolerance 1e-6"

# Each parameter rises from 0 to 1 over this stretch of the transformation. No atom is ever charged without its
# Lennard-Jones core: the old atoms lose their charges first, and the new atoms gain theirs last.
SCHEDULE = {
    "lambda_sterics_core": (0, 1),
    "lambda_electrostatics_core": (0, 1),
    "lambda_sterics_insert": (0, 0.5),
    "lambda_sterics_delete": (0.5, 1),
    "lambda_electrostatics_insert": (0.5, 1),
    "lambda_electrostatics_delete": (0, 0.5),
    "lambda_bonds": (0, 1),
    "lambda_angles": (0, 1),
    "lambda_torsions": (0, 1),
}
DEFAULT_TEMPERATURE = 298.15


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


def _make_ladder(system: Element, windows: int, temperature: float | None) -> str:
    if temperature is None:
        barostat = system.find("Forces/Force[@pressure][@temperature]")
        temperature = DEFAULT_TEMPERATURE if barostat is None else float(barostat.attrib["temperature"])
    present = {parameter.get("name") for parameter in system.findall("Forces/Force/GlobalParameters/Parameter")}
    names = [name for name in SCHEDULE if name in present]
    if not names:
        raise BadInput(f"{HYBRID_SYSTEM} has none of OpenFE's lambda parameters")
    lines = ["\t".join(["temperature", *names])]
    for progress in np.linspace(0, 1, windows):
        values = [temperature, *(np.interp(progress, SCHEDULE[name], (0, 1)) for name in names)]
        lines.append("\t".join(f"{value:.12g}" for value in values))
    return "\n".join(lines) + "\n"


def convert(folder: Path, windows: int = 11, temperature: float | None = None) -> dict[str, bytes]:
    if windows < 2:
        raise BadInput("--windows must be at least 2")
    setup = _find_setup(folder)
    with reading(setup / HYBRID_SYSTEM):
        xml = read_file(setup / HYBRID_SYSTEM)
        system = ElementTree.fromstring(xml)
    with reading(setup / _POSITIONS):
        positions = np.load(setup / _POSITIONS)
    return {
        SYSTEM: xml,
        STATE: make_state(system, positions, setup / _POSITIONS).encode(),
        LADDER: _make_ladder(system, windows, temperature).encode(),
    }
