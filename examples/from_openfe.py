#!/usr/bin/env python3
"""Make the State and the ladder that hrex needs from the set-up folder of an OpenFE relative transformation.

OpenFE's HybridTopologySetupUnit saves the System and bare positions. This adds the System's box to the positions, and
writes OpenFE's default lambda schedule as a table. It needs only NumPy.
"""

import argparse
import bz2
import shlex
import sys
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

SYSTEM, POSITIONS = "hybrid_system.xml.bz2", "hybrid_positions.npy"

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


def find_setup(folder: Path) -> Path:
    """The one folder, at or under `folder`, that holds a hybrid System."""
    found = [folder] if (folder / SYSTEM).exists() else sorted(path.parent for path in folder.rglob(SYSTEM))
    if not found:
        raise ValueError(f"{folder} holds no {SYSTEM}: name the folder of a HybridTopologySetupUnit")
    if len(found) > 1:
        raise ValueError(f"{folder} holds {len(found)} set-up folders; name one, such as {found[0]}")
    return found[0]


def read_system(path: Path) -> Element:
    try:
        return ElementTree.fromstring(bz2.decompress(path.read_bytes()))
    except (OSError, ValueError, ElementTree.ParseError) as error:
        raise ValueError(f"{path}: {error}") from error


def make_state(system: Element, positions_file: Path) -> str:
    positions = np.load(positions_file)
    atoms = len(system.findall("Particles/Particle"))
    if positions.shape != (atoms, 3):
        raise ValueError(f"{positions_file} has the shape {positions.shape}, but the System has {atoms} atoms")
    state = Element("State", time="0", type="State", version="1")
    state.extend(system.findall("PeriodicBoxVectors"))
    rows = SubElement(state, "Positions")
    for x, y, z in positions.tolist():
        SubElement(rows, "Position", x=repr(x), y=repr(y), z=repr(z))
    ElementTree.indent(state, "\t")
    return ElementTree.tostring(state, "unicode", xml_declaration=True) + "\n"


def make_ladder(system: Element, windows: int, temperature: float | None) -> str:
    if temperature is None:
        barostat = system.find("Forces/Force[@pressure][@temperature]")
        temperature = DEFAULT_TEMPERATURE if barostat is None else float(barostat.attrib["temperature"])
    present = {parameter.get("name") for parameter in system.findall("Forces/Force/GlobalParameters/Parameter")}
    names = [name for name in SCHEDULE if name in present]
    if not names:
        raise ValueError(f"{SYSTEM} has none of OpenFE's lambda parameters")
    lines = ["\t".join(["temperature", *names])]
    for progress in np.linspace(0, 1, windows):
        values = [temperature, *(np.interp(progress, SCHEDULE[name], (0, 1)) for name in names)]
        lines.append("\t".join(f"{value:.12g}" for value in values))
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"the folder with {SYSTEM} and {POSITIONS}, or one above it")
    parser.add_argument("--out", type=Path, default=Path(), help="where to write state.xml and ladder.tsv")
    parser.add_argument("--windows", type=int, default=11, help="default: 11; OpenFE uses 22 if the charge changes")
    parser.add_argument("--temperature", type=float, help=f"in K; default: the barostat's, or {DEFAULT_TEMPERATURE}")
    arguments = parser.parse_args()
    if arguments.windows < 2:
        parser.error("--windows must be at least 2")
    state_file, ladder_file = arguments.out / "state.xml", arguments.out / "ladder.tsv"
    try:
        setup = find_setup(arguments.folder)
        system = read_system(setup / SYSTEM)
        state = make_state(system, setup / POSITIONS)
        ladder = make_ladder(system, arguments.windows, arguments.temperature)
        arguments.out.mkdir(parents=True, exist_ok=True)
        state_file.write_text(state)
        ladder_file.write_text(ladder)
    except (OSError, ValueError, EOFError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    inputs = shlex.join([str(setup / SYSTEM), str(state_file), "--ladder", str(ladder_file)])
    print("With OpenFE's default settings, the run is:", file=sys.stderr)
    print(
        f"hrex run {inputs} --time 5ns --equilibrate 1ns --timestep 4fs --exchange-every 2.5ps"
        f" --constraint-tolerance 1e-6 --out {shlex.quote(str(arguments.out / 'run'))}"
    )


if __name__ == "__main__":
    main()
