"""The files that `prepare` makes."""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from hrex._inputs import Reals, read_file
from hrex._output import check_replaceable, write_files
from hrex.errors import BadInput, HrexError

SYSTEM, STATE, LADDER, TOPOLOGY = "system.xml", "state.xml", "ladder.tsv", "topology.pdb"
MOST_STATES = 2048


@dataclass(frozen=True)
class Prepared:
    files: dict[str, bytes]
    inputs: Sequence[Path]
    run_options: str
    """Those of `hrex run` that suit the files."""
    remarks: Sequence[str] = ()


def read_lines(path: Path) -> list[str]:
    """With any line ends. Only comments and titles have other characters than ASCII, so their encoding is no matter."""
    content = read_file(path)
    encoding = json.detect_encoding(content)
    return re.split(r"\r\n|\r|\n", content.decode(encoding, errors="replace"))


@contextlib.contextmanager
def reading(*paths: Path) -> Iterator[None]:
    """Names the files in what a reader raises, which for a malformed file can be any exception."""
    try:
        yield
    except (HrexError, ImportError, FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:
        raise BadInput(f"cannot read {', '.join(map(str, paths))}: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    """Python's own words for a failed look-up or conversion mean nothing to the user."""
    if isinstance(error, KeyError) and error.args:
        return f"it lacks {error.args[0]}"
    if isinstance(error, ValueError) and (
        text := re.match(r"(?:could not convert|invalid literal).*?: (.*)", str(error))
    ):
        return f"it has {text[1]} where a number belongs"
    is_pythons = isinstance(error, LookupError | AttributeError | ArithmeticError | NameError | StopIteration)
    if (
        is_pythons
        or not str(error)
        or re.search(r"NoneType|unpack|operand|object|argument|index out of|Error", str(error))
    ):
        return "it is cut short, or not in the format that its name says"
    return str(error).strip().splitlines()[0]


def make_state(system: Element, positions: Reals, source: Path) -> str:
    """A State with the System's box."""
    atoms = len(system.findall("Particles/Particle"))
    if positions.shape != (atoms, 3):
        raise BadInput(f"{source} has positions of the shape {positions.shape}, but the System has {atoms} atoms")
    if not np.isfinite(positions).all():
        raise BadInput(f"{source} has a position that is not a number")
    state = Element("State", time="0", type="State", version="1")
    state.extend(system.findall("PeriodicBoxVectors"))
    rows = SubElement(state, "Positions")
    for x, y, z in positions.tolist():
        SubElement(rows, "Position", x=repr(x), y=repr(y), z=repr(z))
    ElementTree.indent(state, "\t")
    return ElementTree.tostring(state, "unicode", xml_declaration=True) + "\n"


def write_all(prepared: Prepared, out: Path, overwrite: bool) -> None:
    """Writes nothing if that would lose a file. Only `overwrite` replaces any, and never an input or a link."""
    files = {out / name: content for name, content in prepared.files.items()}
    changed = [path for path, content in files.items() if not (path.is_file() and path.read_bytes() == content)]
    for path in changed:
        check_replaceable(path, inputs=prepared.inputs, overwrite=True)
    if (taken := [path.name for path in changed if path.exists()]) and not overwrite:
        raise BadInput(f"{out} already holds another {', '.join(taken)}: choose another --out, or give --overwrite")
    out.mkdir(parents=True, exist_ok=True)
    write_files(files, inputs=prepared.inputs, overwrite=True)
