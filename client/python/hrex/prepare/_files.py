"""The files that `prepare` makes."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from hrex._inputs import Reals
from hrex.errors import BadInput

SYSTEM, STATE, LADDER, TOPOLOGY = "system.xml", "state.xml", "ladder.tsv", "topology.pdb"


@contextlib.contextmanager
def reading(*paths: Path) -> Iterator[None]:
    """Names the files in what a reader raises, which for a malformed file can be any exception."""
    try:
        yield
    except (BadInput, FileNotFoundError):
        raise
    except Exception as error:
        raise BadInput(f"cannot read {', '.join(map(str, paths))}: {type(error).__name__}: {error}") from error


def make_state(system: Element, positions: Reals, source: Path) -> str:
    """A State with the System's box."""
    atoms = len(system.findall("Particles/Particle"))
    if positions.shape != (atoms, 3):
        raise BadInput(f"{source} has positions of the shape {positions.shape}, but the System has {atoms} atoms")
    state = Element("State", time="0", type="State", version="1")
    state.extend(system.findall("PeriodicBoxVectors"))
    rows = SubElement(state, "Positions")
    for x, y, z in positions.tolist():
        SubElement(rows, "Position", x=repr(x), y=repr(y), z=repr(z))
    ElementTree.indent(state, "\t")
    return ElementTree.tostring(state, "unicode", xml_declaration=True) + "\n"


def write_all(files: Mapping[str, bytes], out: Path, overwrite: bool) -> None:
    """Writes nothing if that would lose a file."""
    taken = [name for name, content in files.items() if (out / name).exists() and (out / name).read_bytes() != content]
    if taken and not overwrite:
        raise BadInput(f"{out} already holds another {', '.join(taken)}: choose another --out, or give --overwrite")
    out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (out / name).write_bytes(content)
