#!/usr/bin/env python3
"""Short runs that between them use each kind of force, integrator and move. Two builds that do the same arithmetic
print the same lines on one device: a run's name, its `digest`, and a hash of its reduced energies.

    bench/digests.py build/bin --device cuda > new.txt
    bench/digests.py old/bin --device cuda | diff - new.txt

It needs only Python's standard library. What only a client can drive, such as derivatives, is not covered.
"""

import argparse
import gzip
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples" / "cases"

Edit = Callable[[str], str]


def replacing(pattern: str, replacement: str) -> Edit:
    def edit(xml: str) -> str:
        edited, count = re.subn(pattern, replacement, xml, count=1, flags=re.DOTALL)
        if count == 0:
            raise ValueError(f"the System has nothing like {pattern}")
        return edited

    return edit


def adding(forces: str) -> Edit:
    return replacing("</Forces>", f"{forces}</Forces>")


def with_barostat(kind: str, attributes: str) -> Edit:
    force = f'<Force type="{kind}" version="1" forceGroup="0" frequency="10" randomSeed="0" {attributes}/>'
    return replacing('<Force [^>]*type="MonteCarloBarostat"[^>]*/>', force)


def with_every_bond_constrained(xml: str) -> str:
    lengths = {(p1, p2): d for d, p1, p2 in re.findall(r'<(?:Bond|Constraint) d="(\S+)".*? p1="(\d+)" p2="(\d+)"', xml)}
    constraints = "".join(f'<Constraint d="{d}" p1="{p1}" p2="{p2}"/>' for (p1, p2), d in lengths.items())
    return replacing("<Constraints>.*</Constraints>", f"<Constraints>{constraints}</Constraints>")(xml)


def with_thin_water(xml: str) -> str:
    """Smaller and less polar, since in real water so short a run would accept no exchange."""
    return xml.replace('q="-.834" sig=".315', 'q="-.1" sig=".215').replace('q=".417"', 'q=".05"')


def with_velocity_force(xml: str) -> str:
    particles = "<Particle/>" * xml.count("<Particle mass=")
    return adding(f"""<Force type="VelocityForce" version="1" cutoff="0.6" definitions="w=1-r/0.6"
        radial="-4.5*w^2*vr + sqrt(9*kT/dt)*w*gaussian" pairx="0.1*w*(vx2-vx1)" bodyz="gaussian_z-vz">
        <PerParticleParameters/><GlobalParameters/><Particles>{particles}</Particles></Force>""")(xml)


RESTRAINTS = adding("""
    <Force type="CustomCentroidBondForce" version="3" forceGroup="0" groups="2" usesPeriodic="0"
           energy="50*(distance(g1,g2)-0.5)^2">
        <PerBondParameters/><GlobalParameters/><EnergyParameterDerivatives/><Functions/>
        <Groups><Group><Particle p="1"/><Particle p="4"/></Group><Group><Particle p="16"/><Particle p="18"/></Group>
        </Groups><Bonds><Bond g1="0" g2="1"/></Bonds></Force>
    <Force type="CustomCompoundBondForce" version="3" forceGroup="0" particles="3" usesPeriodic="0"
           energy="well(angle(p1,p2,p3))">
        <PerBondParameters/><GlobalParameters/><EnergyParameterDerivatives/><Bonds><Bond p1="1" p2="8" p3="18"/></Bonds>
        <Functions><Function name="well" type="Continuous1DFunction" version="2" min="0" max="3.2" periodic="0">
            <Values><Value v="9"/><Value v="3"/><Value v="0"/><Value v="4"/></Values></Function></Functions></Force>
    <Force type="CustomExternalForce" version="1" forceGroup="0" energy="2*(x^2+y^2)">
        <PerParticleParameters/><GlobalParameters/><Particles><Particle index="8"/></Particles></Force>
    <Force type="RBTorsionForce" version="2" forceGroup="0" usesPeriodic="0">
        <Torsions><Torsion c0="1" c1="2" c2="-1" c3="0.5" c4="0.2" c5="0.1" p1="4" p2="6" p3="8" p4="14"/></Torsions>
    </Force>""")
ANISOTROPIC = with_barostat(
    "MonteCarloAnisotropicBarostat",
    'temperature="300" pressurex="1" pressurey="1" pressurez="1" scalex="1" scaley="1" scalez="1"',
)
MEMBRANE = with_barostat(
    "MonteCarloMembraneBarostat", 'temperature="300" pressure="1" surfaceTension="10" xymode="0" zmode="0"'
)
TABLES = {
    "HarmonicBondForce": {"rows": [0], "column": "k", "values": [[2e5], [2.2e5]]},
    "NonbondedForce": {"rows": [0], "column": "charge", "values": [[0.1], [0.12]]},
}


@dataclass(frozen=True)
class Run:
    name: str
    case: str
    options: str = "--no-minimize"
    states: int = 0  # the first rows of the case's ladder
    edit: Edit | None = None
    tables: bool = False


LOCAL_MD = "--local-atoms 0-5 --local-move-steps 8 --local-min-radius 0.6 --local-max-radius 0.9"
WATER_EXCHANGE = "--water-atoms 0-5 --water-radius 0.7 --water-every 20 --water-proposals 200"

RUNS = [
    Run("vacuum-minimized", "rbfe-vacuum", "", states=11),
    Run("vacuum-replicas", "alanine-vacuum", "--replicas 3"),
    Run("no-friction", "alanine-vacuum", "--friction 0"),
    Run("umbrella", "alanine-umbrella", states=4),
    Run("nearby-states", "hydration-vacuum", "--nearby-states 1", states=6),
    Run("restraints", "alanine-vacuum", "", edit=RESTRAINTS),
    Run("constraint-network", "alanine-vacuum", "", edit=with_every_bond_constrained),
    Run("tables", "alanine-vacuum", tables=True),
    Run("tables-pme", "alanine-rest2", tables=True),
    Run("lennard-jones-minimized", "lj-switch", ""),
    Run("velocity-force", "lj-switch", edit=with_velocity_force),
    Run("reaction-field", "reaction-field"),
    Run("triclinic", "triclinic-charged"),
    Run("cmap-nbfix", "charmm36"),
    Run("custom-forces", "timemachine", "--no-minimize --timestep 0.5fs"),
    Run("rest2", "alanine-rest2", states=2),
    Run("hybrid-topology", "rbfe-solvent", states=3),
    Run("hydration", "hydration", states=2),
    Run("anisotropic-barostat", "hydration", edit=ANISOTROPIC),
    Run("membrane-barostat", "hydration", edit=MEMBRANE),
    Run("local-md", "hydration", f"--no-minimize {LOCAL_MD}", states=2),
    Run("water-exchange", "hydration", f"--no-minimize {WATER_EXCHANGE}", states=2, edit=with_thin_water),
    Run("both-moves", "hydration", f"--no-minimize {LOCAL_MD} {WATER_EXCHANGE}", edit=with_thin_water),
]
RUNS_OF_MORE_CASES = [
    Run("gbsa", "alanine-gbsa", "--replicas 2"),
    Run("gbsa-protein", "dhfr-gbsa"),
    Run("sites", "tip4pew"),
    Run("sites-cmap", "ff19sb-opc"),
    Run("host-guest", "host-guest", states=2),
    Run("constraint-network-protein", "dhfr-allbonds"),
]


def write_inputs(run: Run, case: Path, folder: Path) -> list[str | Path]:
    words: list[str | Path] = [case / "system.xml.gz", case / "state.xml.gz"]
    if run.edit:
        (folder / "system.xml").write_text(run.edit(gzip.decompress(Path(words[0]).read_bytes()).decode()))
        words[0] = folder / "system.xml"
    if run.states:
        rows = (case / "states.tsv").read_text().splitlines(keepends=True)
        (folder / "ladder.tsv").write_text("".join(rows[: 1 + run.states]))
        words += ["--ladder", folder / "ladder.tsv"]
    if run.tables:
        (folder / "tables.json").write_text(json.dumps(TABLES))
        words += ["--tables", folder / "tables.json"]
    return words


def outcome_of(run: Run, cases: Path, settings: argparse.Namespace) -> str:
    options = f"""--server private --json --seed 1 --frames-every 0ps --device {settings.device} {run.options}
        --equilibrate 0.04ps --exchange-every 0.04ps --time {40 * settings.samples}fs""".split()
    if settings.precision:
        options += ["--precision", settings.precision]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inputs = write_inputs(run, cases / run.case, folder)
        command = [settings.bin / "hrex", "run", *inputs, *options, "--out", folder / "out"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            return f"FAILED {done.stdout.strip() or done.stderr.strip()}"
        result = json.loads(done.stdout)
        if "--water-atoms" in options and result["moves"]["water_accepted"] == 0:
            return "FAILED to exchange any water, so its digest says nothing of that move"
        energies = hashlib.blake2b((folder / "out" / "reduced_energies.npy").read_bytes(), digest_size=8)
        return f"{result['digest']} {energies.hexdigest()}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bin", type=Path, help="the folder with hrex and hrexd")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=["mixed", "double"])
    parser.add_argument("--cases", type=Path, help="a folder of further cases, with GBSA, virtual sites and proteins")
    parser.add_argument("--samples", type=int, help="of each run, 0.04 ps apart (2 on the CPU, else 25)")
    parser.add_argument("--only", default="", metavar="REGEX", help="picks runs by name")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="runs side by side")
    settings = parser.parse_args()
    settings.samples = settings.samples or (2 if settings.device == "cpu" else 25)

    runs = [(run, EXAMPLES) for run in RUNS] + [(run, settings.cases) for run in RUNS_OF_MORE_CASES if settings.cases]
    runs = [(run, cases) for run, cases in runs if re.search(settings.only, run.name)]
    if not runs:
        parser.error(f"no run's name matches {settings.only}")
    failed = False
    with ThreadPoolExecutor(settings.jobs) as pool:
        outcomes = {run.name: pool.submit(outcome_of, run, cases, settings) for run, cases in runs}
        for name, outcome in outcomes.items():
            print(f"{name:27} {outcome.result()}", flush=True)
            failed |= outcome.result().startswith("FAILED")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
