"""The network file: a row for each edge, with the folders of its two legs. A plan is a folder that has one."""

import csv
import difflib
import functools
import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hrex._inputs import Fields, suggestion, to_fields, to_real
from hrex._run_options import OPTIONS
from hrex.errors import BadInput

_LIGANDS = ("ligand_a", "ligand_b")
_LEGS = ("complex", "solvent", "vacuum")  # ΔΔG is an earlier one's ΔG minus the next one's
_COLUMNS = (*_LIGANDS, *_LEGS, "time")
_ALIASES = {"from": "ligand_a", "to": "ligand_b", "liganda": "ligand_a", "ligandb": "ligand_b"}
_IGNORED = ("", "notes", "note", "comment", "comments", "remarks", "description")
_LONGEST_NAME = 100  # bytes; two must fit in a file's name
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

    @functools.cached_property
    def checksums(self) -> list[str]:
        return [hashlib.sha256(path.read_bytes()).hexdigest() for path in (self.system, self.state, self.ladder)]


@dataclass(frozen=True)
class Edge:
    ligand_a: str
    ligand_b: str
    legs: tuple[Leg, Leg]
    time: float | None
    """In ps, if it has its own."""


def _column(cell: str) -> str:
    name = re.sub(r"[\s-]+", "_", cell.strip("# \t").lower())
    return _ALIASES.get(name, name)


def _rows(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _find_header(lines: list[str]) -> tuple[int, str]:
    """Its line, and the separator. Titles may stand above it."""
    for index, line in enumerate(lines):
        for separator in "\t,; ":
            _, cells = next(_rows([line], separator))
            if set(_LIGANDS) <= set(map(_column, cells)):
                return index, separator
    raise BadInput("no line is a header with the columns ligand_a and ligand_b")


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


def _read_settings(path: Path) -> tuple[Fields, bool]:
    """A leg's options, and whether it changes the net charge. Another program's file of this name is passed over."""
    content = path.read_bytes() if path.is_file() else b""
    text = content.decode(json.detect_encoding(content), errors="replace")
    if not all(re.search(rf'"{key}"\s*:', text) for key in ("format", "options")):
        return {}, False
    try:
        settings = json.loads(text)
        if settings["format"] > _SETTINGS_FORMAT:
            raise BadInput("it was written by a later release of hrex")
        if unknown := sorted(settings["options"].keys() - set(_OPTIONS_OF_A_LEG)):
            raise BadInput(f"{unknown[0]} is not an option of a leg{suggestion(unknown[0], _OPTIONS_OF_A_LEG)}")
        return to_fields(**settings["options"]), bool(settings.get("charge_change"))
    except (BadInput, ValueError, LookupError, TypeError, AttributeError) as error:
        raise BadInput(f"{path}: {error}") from error


def _read_leg(name: str, folder: Path) -> Leg:
    files = (("system.xml",), ("state.xml",), ("ladder.tsv", "states.tsv"))
    system, state, ladder = (_find_file(folder, *names) for names in files)
    topology = next((path for file in ("topology.pdb.gz", "topology.pdb") if (path := folder / file).is_file()), None)
    return Leg(name, system, state, ladder, topology, *_read_settings(folder / "settings.json"))


def _read_edge(columns: list[str], cells: list[str], base: Path) -> Edge:
    if any(cells[len(columns) :]):
        raise BadInput(f"the row has {len(cells)} cells, but the header has {len(columns)}")
    row = {name: cell for name, cell in zip(columns, cells, strict=False) if cell}
    for name in _LIGANDS:
        if name not in row:
            raise BadInput(f"{name} is empty")
        if len(row[name].encode()) > _LONGEST_NAME or re.search(r"[\x00-\x1f\x7f-\x9f]", row[name]):
            raise BadInput(f"{name} must have at most {_LONGEST_NAME} bytes, and no control characters")
    named = tuple(name for name in _LEGS if name in row)
    if named not in (_LEGS[:2], _LEGS[1:]):
        raise BadInput(f"an edge needs complex and solvent, or solvent and vacuum, but has {list(named) or 'no leg'}")
    first, second = (_read_leg(name, base / Path(row[name]).expanduser()) for name in named)
    if first.system.samefile(second.system):
        raise BadInput(f"{first.name} and {second.name} are the same folder")
    time = to_real("time", row["time"], "picosecond") if "time" in row else None
    return Edge(row["ligand_a"], row["ligand_b"], (first, second), time)


def _read_edges(lines: list[str], base: Path) -> list[Edge]:
    start, separator = _find_header(lines)
    edges: dict[tuple[str, str], Edge] = {}
    columns: list[str] = []
    for number, cells in _rows(lines[start:], separator):
        try:
            if not columns:
                _check_header(columns := list(map(_column, cells)))
            elif any(cells) and not cells[0].startswith("#") and list(map(_column, cells)) != columns:
                edge = _read_edge(columns, cells, base)
                if edges.setdefault((edge.ligand_a, edge.ligand_b), edge) is not edge:
                    raise BadInput(f"{edge.ligand_a} to {edge.ligand_b} is there twice; for repeats, give --repeats")
        except BadInput as error:
            raise BadInput(f"line {start + number}: {error}") from error
    if not edges:
        raise BadInput("there is no edge under the header")
    return list(edges.values())


def open_plan(path: Path) -> tuple[Path, Path | None]:
    """The network file and the ligands' structures of a plan's folder. Any other path is a network file itself."""
    if not path.is_dir():
        return path, None
    network, ligands = path / "network.tsv", path / "ligands.sdf"
    if not network.is_file():
        raise BadInput(f"{path} holds no network.tsv: name a network's table, or a folder that `hrex plan` has written")
    return network, ligands if ligands.is_file() else None


def read_network(path: Path) -> list[Edge]:
    content = path.read_bytes()
    try:
        text = content.decode(json.detect_encoding(content))
        return _read_edges(text.splitlines(keepends=True), path.absolute().parent)
    except UnicodeError as error:
        raise BadInput(f"{path}: save it as UTF-8 text ({error})") from error
    except (BadInput, csv.Error) as error:
        raise BadInput(f"{path}: {error}") from error
