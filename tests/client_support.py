"""Small inputs whose answers are known, and helpers for commands that are left running."""

import bz2
import contextlib
import gzip
import json
import lzma
import subprocess

import numpy as np

from harness import CASES, case_files, wait_until

GAS_CONSTANT = 0.00831446261815324  # kJ/mol/K
STIFFNESSES = (1000.0, 2000.0, 4000.0)


def unpacked(case, name):
    return gzip.decompress((CASES / case / f"{name}.gz").read_bytes()).decode()


def expected(case):
    return json.loads((CASES / case / "expected.json").read_text())


def ladder_arguments(case):
    return *case_files(case), "--ladder", CASES / case / "states.tsv"


def state_xml(positions, edge=3):
    rows = "".join(f'<Position x="{x}" y="{y}" z="{z}"/>' for x, y, z in positions)
    return f'<State time="0" type="State" version="1">{box_xml(edge)}<Positions>{rows}</Positions></State>'


def box_xml(edge):
    return (
        f'<PeriodicBoxVectors><A x="{edge}" y="0" z="0"/><B x="0" y="{edge}" z="0"/><C x="0" y="0" z="{edge}"/>'
        "</PeriodicBoxVectors>"
    )


def write_spring(folder, energy="0.5*k*r^2"):
    """Two atoms on a spring of no length and a ladder of stiffnesses k, so G = (3/2) kT ln k. Returns arguments."""
    (folder / "system.xml").write_text(f"""<System type="System" version="1">{box_xml(3)}
        <Particles><Particle mass="12"/><Particle mass="12"/></Particles><Constraints/>
        <Forces><Force energy="{energy}" forceGroup="0" type="CustomBondForce" usesPeriodic="0" version="3">
            <PerBondParameters/><GlobalParameters><Parameter default="1000" name="k"/></GlobalParameters>
            <EnergyParameterDerivatives/><Bonds><Bond p1="0" p2="1"/></Bonds>
        </Force></Forces></System>""")
    (folder / "state.xml").write_text(state_xml([(0, 0, 0), (0.1, 0, 0)]))
    (folder / "ladder.tsv").write_text("k\n" + "".join(f"{k}\n" for k in STIFFNESSES))
    return folder / "system.xml", folder / "state.xml", "--ladder", folder / "ladder.tsv"


def spring_free_energies(temperature=300):
    return 1.5 * GAS_CONSTANT * temperature * np.log(np.array(STIFFNESSES) / STIFFNESSES[0])


@contextlib.contextmanager
def background(hrex, folder, *words):
    """Yields the process, with `said()` for its standard error so far and `await_words(text)`."""
    log = folder / "stderr.txt"
    with log.open("w") as stream:
        process = subprocess.Popen(hrex.command(*words), stdout=subprocess.PIPE, stderr=stream, text=True)

    def await_words(text):
        wait_until(lambda: text in log.read_text() or process.poll() is not None, repr(text))
        assert text in log.read_text()

    process.said, process.await_words = log.read_text, await_words
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def files_of(folder):
    """The content of each file that lies directly in a folder, by name."""
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def damaged_copies(content):
    """Yields compressed forms of `content` that must be refused, each with a name for its damage."""
    half = len(content) // 2
    for module in (gzip, bz2, lzma):
        whole, head, tail = (module.compress(part) for part in (content, content[:half], content[half:]))
        checksum = {gzip: -8, bz2: -3, lzma: -28}[module]
        yield f"{module.__name__}: checksum", flipped(whole, checksum)
        yield f"{module.__name__}: data", flipped(whole, len(whole) // 2)
        yield f"{module.__name__}: last bytes missing", whole[:-2]
        yield f"{module.__name__}: start of a later stream", whole + flipped(tail, 0)
        yield f"{module.__name__}: checksum of a later stream", head + flipped(tail, checksum)
    yield "gzip: length", flipped(gzip.compress(content), -4)
    yield "gzip: a digit", gzip.compress(content, 0).replace(b'mass="12"', b'mass="13"', 1)


def flipped(content, index):
    changed = bytearray(content)
    changed[index] ^= 1
    return bytes(changed)


def tie_to_space(system):
    """Adds a restraint and a CMMotionRemover to the file of write_spring's System."""
    forces = """<Force energy="100*x^2" forceGroup="0" type="CustomExternalForce" version="1">
        <PerParticleParameters/><GlobalParameters/><Particles><Particle index="0"/></Particles></Force>
        <Force forceGroup="0" frequency="1" type="CMMotionRemover" version="1"/></Forces>"""
    system.write_text(system.read_text().replace("</Forces>", forces))
