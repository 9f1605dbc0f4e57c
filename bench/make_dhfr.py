"""Makes the dhfr cases from examples/benchmarks/5dfr_solv-cube_equil.pdb, a file in OpenMM's source tree."""

import argparse
import gzip
from pathlib import Path

import openmm
from openmm import app, unit

WATERS = {"dhfr": "TIP3P", "dhfr-four-site": "TIP4P-Ew"}
ABOUT = """\
DHFR benchmark, amber99sb + {water}, PME 0.9 nm, HBonds, hydrogen mass 1.5, NVT.
OpenMM's ForceField on its 5dfr_solv-cube_equil.pdb (OpenMM: MIT and LGPL).
Timestep 4 fs at 300 K.
"""


def make_case(pdb: app.PDBFile, water: str, folder: Path) -> None:
    force_field = app.ForceField("amber99sb.xml", water.lower().replace("-", "") + ".xml")
    model = app.Modeller(pdb.topology, pdb.positions)
    model.addExtraParticles(force_field)
    system = force_field.createSystem(
        model.topology,
        nonbondedMethod=app.PME,
        nonbondedCutoff=0.9,
        constraints=app.HBonds,
        hydrogenMass=1.5 * unit.amu,
    )
    context = openmm.Context(system, openmm.VerletIntegrator(0.001), openmm.Platform.getPlatformByName("Reference"))
    context.setPositions(model.positions)
    context.computeVirtualSites()
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in ("system", system), ("state", context.getState(positions=True)):
        (folder / f"{name}.xml.gz").write_bytes(gzip.compress(openmm.XmlSerializer.serialize(content).encode()))
    (folder / "about.txt").write_text(ABOUT.format(water=water))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pdb", type=Path)
    parser.add_argument("cases", type=Path, help="the folder in which to make " + " and ".join(WATERS))
    arguments = parser.parse_args()
    pdb = app.PDBFile(str(arguments.pdb))
    for name, water in WATERS.items():
        make_case(pdb, water, arguments.cases / name)


if __name__ == "__main__":
    main()
