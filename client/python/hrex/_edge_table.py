"""A table with a row for each edge between two ligands, as people and spreadsheets save it."""

import contextlib
import csv
import json
import re
from collections.abc import Iterator

from hrex.errors import BadInput

LIGANDS = ("ligand_a", "ligand_b")
_ALIASES = {"from": "ligand_a", "to": "ligand_b", "liganda": "ligand_a", "ligandb": "ligand_b"}
_LONGEST_NAME = 100  # bytes; two must fit in a file's name

Row = tuple[int, list[str]]
"""A line's number, and its cells."""


def check_name(what: str, name: str) -> None:
    if len(name.encode()) > _LONGEST_NAME or re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", name):
        raise BadInput(f"{what} must have at most {_LONGEST_NAME} bytes, and no control characters")


def folder_name(ligand_a: str, ligand_b: str) -> str:
    return ",".join(re.sub(r"[%/,]", lambda found: f"%{ord(found[0]):02X}", name) for name in (ligand_a, ligand_b))


def _column(cell: str) -> str:
    name = re.sub(r"[\s-]+", "_", cell.strip("# \t").lower())
    return _ALIASES.get(name, name)


def _rows(lines: list[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _find_header(lines: list[str]) -> tuple[int, str]:
    """Its line, and the separator. Titles may stand above it."""
    for index, line in enumerate(lines):
        for separator in "\t,; ":
            _, cells = next(_rows([line], separator))
            if set(LIGANDS) <= set(map(_column, cells)):
                return index, separator
    raise BadInput("no line is a header with the columns ligand_a and ligand_b")


@contextlib.contextmanager
def naming(place: object) -> Iterator[None]:
    """Puts a file or a line before the message of a refusal."""
    try:
        yield
    except UnicodeError as error:
        raise BadInput(f"{place}: save it as UTF-8 text ({error})") from error
    except (BadInput, csv.Error) as error:
        raise BadInput(f"{place}: {error}") from error


def read_table(content: bytes) -> tuple[Row, list[Row]]:
    """The header, with its names in lower case, and the rows that are neither blank, remarks nor the header again."""
    lines = content.decode(json.detect_encoding(content)).splitlines(keepends=True)
    start, separator = _find_header(lines)
    (line, titles), *rows = ((start + number, cells) for number, cells in _rows(lines[start:], separator))
    columns = list(map(_column, titles))
    rows = [row for row in rows if any(row[1]) and not row[1][0].startswith("#")]
    return (line, columns), [row for row in rows if list(map(_column, row[1])) != columns]


def name_cells(columns: list[str], cells: list[str]) -> dict[str, str]:
    """The cells of a row that are not empty, by their columns."""
    if any(cells[len(columns) :]):
        raise BadInput(f"the row has {len(cells)} cells, but the header has {len(columns)}")
    row = {name: cell for name, cell in zip(columns, cells, strict=False) if cell}
    for name in LIGANDS:
        if name not in row:
            raise BadInput(f"{name} is empty")
        check_name(name, row[name])
    return row
