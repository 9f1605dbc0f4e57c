"""Makes the dhfr case from examples/benchmarks/5dfr_solv-cube_equil.pdb, a file in OpenMM's source tree."""

import argparse
import gzip
from pathlib import Path

import openmm
from openmm import app, unit

ABOUT = """\
DHFR benchmark, amber99sb + TIP3P, PME 0.9 nm, HBonds, hydrogen mass 1.5, NVT.
OpenMM's ForceField on its 5dfr_solv-cube_equil.pdb (OpenMM: MIT and LGPL).
Timestep 4 fs at 300 K.
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pdb", type=Path)
    parser.add_argument("cases", type=Path, help="the folder in which to make dhfr/")
    arguments = parser.parse_args()
    pdb = app.PDBFile(str(arguments.pdb))
    system = app.ForceField("amber99sb.xml", "tip3p.xml").createSystem(
        pdb.topology, nonbondedMethod=app.PME, nonbondedCutoff=0.9, constraints=app.HBonds, hydrogenMass=1.5 * unit.amu
    )
    context = openmm.Context(system, openmm.VerletIntegrator(0.001), openmm.Platform.getPlatformByName("Reference"))
    context.setPositions(pdb.positions)
    folder = arguments.cases / "dhfr"
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in ("system", system), ("state", context.getState(positions=True)):
        (folder / f"{name}.xml.gz").write_bytes(gzip.compress(openmm.XmlSerializer.serialize(content).encode()))
    (folder / "about.txt").write_text(ABOUT)


if __name__ == "__main__":
    main()
