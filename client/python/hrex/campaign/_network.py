"""The network file: a row for each edge, with the folders of its two legs. A plan is a folder that has one."""

import difflib
import functools
import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from hrex._edge_table import LIGANDS, name_cells, naming, read_table
from hrex._inputs import Fields, suggestion, to_fields, to_real
from hrex._run_options import OPTIONS
from hrex.errors import BadInput

_LEGS = ("complex", "solvent", "vacuum")  # ΔΔG is an earlier one's ΔG minus the next one's
_COLUMNS = (*LIGANDS, *_LEGS, "time")
_IGNORED = ("", "notes", "note", "comment", "comments", "remarks", "description")
_SETTINGS_FORMAT = 1
_OF_THE_CAMPAIGN = {"time", "min_time", "until_error", "repeats", "replicas", "seed"}
_OPTIONS_OF_A_LEG = sorted({*OPTIONS, "temperature", "pressure", "set"} - _OF_THE_CAMPAIGN)


@dataclass(frozen=True)
class Leg:
    name: str
    system: Path
    state: Path
    ladder: Path
    topology: Path | None = None
    options: Fields = field(default_factory=dict, hash=False)
    """Of its runs, unless the campaign is given others."""
    changes_charge: bool = False
    has_raw_pocket: bool = False
    """Its plan built it from a protein that has not yet moved in water."""

    def _read_checksums(self) -> list[str]:
        return [hashlib.sha256(path.read_bytes()).hexdigest() for path in (self.system, self.state, self.ladder)]

    @functools.cached_property
    def checksums(self) -> list[str]:
        """Of its files as the campaign found them."""
        return self._read_checksums()

    def check_unchanged(self) -> None:
        if self.checksums != self._read_checksums():
            raise BadInput(f"the files in {self.system.parent} have changed since the campaign began")


@dataclass(frozen=True)
class Edge:
    ligand_a: str
    ligand_b: str
    legs: tuple[Leg, Leg]
    time: float | None
    """In ps, if it has its own."""


def _check_header(columns: list[str]) -> None:
    for name in columns:
        if name not in _COLUMNS + _IGNORED:
            near = "".join(f"; the nearest is {other}" for other in difflib.get_close_matches(name, _COLUMNS, 1))
            raise BadInput(f"the column {name!r} is none of {', '.join(_COLUMNS)} and notes{near}")
        if name in _COLUMNS and columns.count(name) > 1:
            raise BadInput(f"the column {name} is there twice")


def _find_file(folder: Path, *names: str) -> Path:
    candidates = (folder / f"{name}{suffix}" for name in names for suffix in ("", ".gz", ".bz2", ".xz"))
    found = [path for path in candidates if path.is_file()]
    if not found:
        raise BadInput(f"{folder} holds no {names[0]}" if folder.is_dir() else f"there is no folder {folder}")
    if len(found) > 1:
        raise BadInput(f"{folder} holds both {found[0].name} and {found[1].name}: remove one")
    return found[0]


def _read_settings(path: Path) -> tuple[Fields, bool, bool]:
    """The last three fields of a Leg. Another program's file of this name is passed over."""
    content = path.read_bytes() if path.is_file() else b""
    text = content.decode(json.detect_encoding(content), errors="replace")
    if not all(re.search(rf'"{key}"\s*:', text) for key in ("format", "options")):
        return {}, False, False
    try:
        settings = json.loads(text)
        if settings["format"] > _SETTINGS_FORMAT:
            raise BadInput("it was written by a later release of hrex")
        if unknown := sorted(settings["options"].keys() - set(_OPTIONS_OF_A_LEG)):
            raise BadInput(f"{unknown[0]} is not an option of a leg{suggestion(unknown[0], _OPTIONS_OF_A_LEG)}")
        return to_fields(**settings["options"]), bool(settings.get("charge_change")), bool(settings.get("raw_pocket"))
    except (BadInput, ValueError, LookupError, TypeError, AttributeError) as error:
        raise BadInput(f"{path}: {error}") from error


def _read_leg(name: str, folder: Path) -> Leg:
    files = (("system.xml",), ("state.xml",), ("ladder.tsv", "states.tsv"))
    system, state, ladder = (_find_file(folder, *names) for names in files)
    topology = next((path for file in ("topology.pdb.gz", "topology.pdb") if (path := folder / file).is_file()), None)
    return Leg(name, system, state, ladder, topology, *_read_settings(folder / "settings.json"))


def _read_edge(columns: list[str], cells: list[str], base: Path) -> Edge:
    row = name_cells(columns, cells)
    named = tuple(name for name in _LEGS if name in row)
    if named not in (_LEGS[:2], _LEGS[1:]):
        raise BadInput(f"an edge needs complex and solvent, or solvent and vacuum, but has {list(named) or 'no leg'}")
    first, second = (_read_leg(name, base / Path(row[name]).expanduser()) for name in named)
    if first.system.samefile(second.system):
        raise BadInput(f"{first.name} and {second.name} are the same folder")
    time = to_real("time", row["time"], "picosecond") if "time" in row else None
    return Edge(row["ligand_a"], row["ligand_b"], (first, second), time)


def open_plan(path: Path) -> tuple[Path, Path | None]:
    """The network file and the ligands' structures of a plan's folder. Any other path is a network file itself."""
    if not path.is_dir():
        return path, None
    network, ligands = path / "network.tsv", path / "ligands.sdf"
    if not network.is_file():
        raise BadInput(
            f"{path} holds no network.tsv: name a network's table, or a folder that `hrex plan` has finished"
        )
    return network, ligands if ligands.is_file() else None


def read_network(path: Path) -> list[Edge]:
    edges: dict[tuple[str, str], Edge] = {}
    with naming(path):
        (line, columns), rows = read_table(path.read_bytes())
        with naming(f"line {line}"):
            _check_header(columns)
        for line, cells in rows:
            with naming(f"line {line}"):
                edge = _read_edge(columns, cells, path.absolute().parent)
                if edges.setdefault((edge.ligand_a, edge.ligand_b), edge) is not edge:
                    raise BadInput(f"{edge.ligand_a} to {edge.ligand_b} is there twice; for repeats, give --repeats")
        if not edges:
            raise BadInput("there is no edge under the header")
    return list(edges.values())
