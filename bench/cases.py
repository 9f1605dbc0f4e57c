"""The inputs that hrexd and OpenMM are both given."""

import csv
import gzip
import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Fields = dict[str, Any]
Row = dict[str, float]

GAS_CONSTANT = 0.00831446261815324  # kJ/mol/K
SHIPPED = Path(__file__).resolve().parent.parent / "examples" / "cases"


class MissingCaseError(Exception):
    pass


@dataclass(frozen=True)
class Case:
    system: str  # XML
    positions: Array
    box: Array
    timestep: float  # ps
    ladder: list[Row] = field(default_factory=lambda: [{"temperature": 300.0}])

    @property
    def atoms(self) -> int:
        return len(self.positions)

    def at(self, **row: float) -> "Case":
        """The first state alone, with these changes."""
        return replace(self, ladder=[self.ladder[0] | row])

    def with_states(self, count: int) -> "Case":
        """The ladder, interpolated to this many states."""
        old, new = np.linspace(0, 1, len(self.ladder)), np.linspace(0, 1, count)
        columns = {name: np.interp(new, old, [row[name] for row in self.ladder]) for name in self.ladder[0]}
        return replace(
            self, ladder=[{name: float(values[i]) for name, values in columns.items()} for i in range(count)]
        )


def read_text(path: Path) -> str:
    return gzip.decompress(path.read_bytes()).decode()


def vectors(parent: ElementTree.Element | None) -> Array:
    assert parent is not None
    return np.array([[float(child.attrib[axis]) for axis in "xyz"] for child in parent])


def pin_mesh(system: str, alpha: float, grid: list[int]) -> str:
    """Programs round the PME grid differently unless the System states it. Zeros leave it to the tolerance."""
    values = {"alpha": alpha, "nx": grid[0], "ny": grid[1], "nz": grid[2]}

    def pin(tag: re.Match[str]) -> str:
        return re.sub(r' (alpha|nx|ny|nz)="[^"]*"', lambda old: f' {old[1]}="{values[old[1]]}"', tag[0])

    return re.sub(r'<Force [^>]*type="NonbondedForce"[^>]*>', pin, system)


@dataclass(frozen=True)
class Library:
    """Folders of cases, each laid out like those in examples/cases. The first that has a case wins."""

    folders: list[Path]

    def names(self) -> list[str]:
        return sorted({path.parent.name for folder in self.folders for path in folder.glob("*/forces.txt.gz")})

    def folder(self, name: str) -> Path:
        for folder in self.folders:
            if (folder / name).is_dir():
                return folder / name
        raise MissingCaseError(f"no case {name}: name its folder with --cases")

    def expected(self, name: str) -> Fields:
        path = self.folder(name) / "expected.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def load(self, name: str, state_file: str = "state.xml.gz", pinned: bool = False) -> Case:
        """`pinned` writes in the PME parameters of its expected values, which hrexd's steps then keep too."""
        folder = self.folder(name)
        system = read_text(folder / "system.xml.gz")
        if pinned and (mesh := self.expected(name).get("pme")):
            system = pin_mesh(system, mesh["alpha"], mesh["grid"])
        state = ElementTree.fromstring(read_text(folder / state_file))
        timestep = re.search(r"Timestep ([\d.]+) fs", (folder / "about.txt").read_text())
        assert timestep, f"{folder}/about.txt gives no time step"
        positions, box = vectors(state.find("Positions")), vectors(state.find("PeriodicBoxVectors"))
        case = Case(system, positions, box, float(timestep[1]) / 1000)
        if not (folder / "states.tsv").exists():
            return case
        rows = csv.DictReader((folder / "states.tsv").read_text().splitlines(), delimiter="\t")
        return replace(case, ladder=[{column: float(cell) for column, cell in row.items()} for row in rows])
