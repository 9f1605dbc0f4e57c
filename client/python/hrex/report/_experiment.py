"""Reads a table of measured affinities, as a user types or exports it, or as OpenFE's benchmarks have it."""

import csv
import json
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hrex._inputs import Fields
from hrex.campaign._table import KJ_PER_KCAL, Estimate
from hrex.errors import BadInput

_KT = 0.0083144626 * 298.15  # kJ/mol, at the temperature that is assumed of an assay
_ENERGY_UNITS = {"kj": 1.0, "kcal": KJ_PER_KCAL}
_MOLAR = {"m": 1.0, "mm": 1e-3, "um": 1e-6, "μm": 1e-6, "nm": 1e-9, "pm": 1e-12}
_NAME_WORDS = {"ligand", "name", "compound", "molecule", "id"}
_ERROR_WORDS = {"error", "err", "uncertainty", "sd", "se", "sem", "std", "stdev", "sigma"}
_MEASURED_WORDS = {"exp", "expt", "experiment", "experimental", "measured"}
_CONSTANTS = {"ki", "kd", "ic50"}
_UNMEASURED = re.compile(r"|-+|[–—?]|#?n\.?/?[ad]\.?|nan|null|none|[<>≤≥].*", re.IGNORECASE)
_EXAMPLES = "such as dG (kcal/mol), dG (kJ/mol), Ki (nM) or pIC50"


@dataclass(frozen=True)
class Experiment:
    values: dict[str, Estimate]
    """ΔG by the campaign's names for its ligands. An error that was not given is zero."""
    remarks: list[str]
    """About the rows that were left out."""


@dataclass(frozen=True)
class _Column:
    index: int
    title: str
    kind: str  # energy, concentration, logarithm or error
    unit: float | None


def _words(cell: str) -> set[str]:
    text = unicodedata.normalize("NFKC", cell).lower()
    text = re.sub(r"δ|∆|delta", "d", " ".join(re.findall(r"(?:[^\W_]|∆)+", text)))
    return set(re.sub(r"\b([dkmnpuμ]) (?=(g|dg|j|m|i|d|ki|kd|ic50)\b)", r"\1", text).split())  # as in "n M" or "p Ki"


def _classify(index: int, title: str) -> _Column | None:
    words = _words(title)
    if words & {"ddg", "log", "log10", "ln"}:
        return None
    energy = next((factor for unit, factor in _ENERGY_UNITS.items() if {unit, f"{unit}mol"} & words), None)
    if words & _ERROR_WORDS:
        return _Column(index, title, "error", energy)
    if words & {f"p{name}" for name in _CONSTANTS}:
        return _Column(index, title, "logarithm", 1)
    if words & _CONSTANTS:
        return _Column(index, title, "concentration", next((_MOLAR[unit] for unit in _MOLAR if unit in words), None))
    return _Column(index, title, "energy", energy) if "dg" in words or (energy and words & _MEASURED_WORDS) else None


def _only(columns: list[_Column]) -> _Column | None:
    """Columns that say that they are measured win over others."""
    columns = [each for each in columns if _words(each.title) & _MEASURED_WORDS] or columns
    if len(columns) > 1:
        raise BadInput(f"both {columns[0].title!r} and {columns[1].title!r} could be meant: remove or rename one")
    return columns[0] if columns else None


def _rows(lines: Sequence[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    if separator == " ":  # a unit in brackets belongs to the title before it
        lines = [re.sub(r" +(?=[(\[])", "\xa0", line.strip()) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _find_header(lines: list[str]) -> tuple[int, str, int, list[_Column]]:
    """Its line, the separator, the column of names, and those of numbers. Spaces come last, as titles have them too."""
    for separators in ("\t;,|", " "):
        for start, line in enumerate(lines):
            if separators == " " and re.search(r"[\t;,|]", line):
                continue
            for separator in separators:
                _, cells = next(_rows([line], separator))
                columns = [column for each in enumerate(cells) if (column := _classify(*each))]
                names = [i for i, cell in enumerate(cells) if _words(cell) & _NAME_WORDS and not _classify(i, cell)]
                if names and any(column.kind != "error" for column in columns):
                    best = min(names, key=lambda i: _words(cells[i]) == {"id"})
                    return start, separator, best, columns
    raise BadInput(f"no line is a header with a column named ligand, and one {_EXAMPLES}")


def _number(cell: str, column: _Column) -> float:
    text = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    if not re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d\d?)?", text):
        raise BadInput(f"{cell!r} under {column.title!r} is not a number")
    return float(text.replace(",", "."))


def _refuse_thousands(cell: str, has_decimal_commas: bool) -> None:
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell) and ("," in cell or has_decimal_commas):
        raise BadInput(f"the mark in {cell!r} could be for thousands or decimals: remove it, or add a 0 after decimals")


def _measurement(cell: str, error_cell: str, value: _Column, error: _Column | None) -> Estimate:
    assert value.unit
    number = _number(cell, value)
    spread = abs(_number(error_cell, error)) if error and not _UNMEASURED.fullmatch(error_cell) else 0
    if value.kind == "energy":
        result = Estimate(number * value.unit, spread * value.unit)
    elif value.kind == "logarithm":
        result = Estimate(-_KT * math.log(10) * number, _KT * math.log(10) * spread)
    elif number <= 0:
        raise BadInput(f"{value.title} must be positive, but is {cell}")
    else:
        result = Estimate(_KT * math.log(number * value.unit), _KT * spread / number)
    return Estimate(result.value, spread * error.unit) if error and error.unit else result


def _read_table(lines: list[str]) -> dict[str, Estimate | None]:
    start, separator, name_index, columns = _find_header(lines)
    value = _only([each for each in columns if each.kind != "error"])
    error = _only([each for each in columns if each.kind == "error"])
    if not value or value.unit is None:
        raise BadInput(f"line {start + 1}: the column of affinities needs its unit in its title, {_EXAMPLES}")
    found: dict[str, Estimate | None] = {}
    (_, header), *rows = _rows(lines[start:], separator)
    has_decimal_commas = separator == ";" or any("," in cell for _, row in rows for cell in row[value.index :][:1])
    for number, cells in rows:
        if not any(cells) or cells[0].startswith("#") or cells == header:
            continue
        try:
            if any(cells[len(header) :]) or (separator == " " and len(cells) < len(header)):
                raise BadInput(f"the row has {len(cells)} cells, but the header has {len(header)}")
            cells += [""] * len(header)
            name, cell, error_cell = cells[name_index], cells[value.index], cells[error.index] if error else ""
            if value.kind == "concentration":
                _refuse_thousands(cell, has_decimal_commas)
            measured = None if _UNMEASURED.fullmatch(cell) else _measurement(cell, error_cell, value, error)
            if measured and not name:
                raise BadInput(f"{cell} has no name under {header[name_index]!r}")
            if found.setdefault(name, measured) != measured:
                raise BadInput(f"{name} is there twice, with different values: keep one")
        except BadInput as cause:
            raise BadInput(f"line {start + number}: {cause}") from cause
    return found


def _energy(quantity: Fields) -> float:
    """As gufe serialises one."""
    unit = re.sub(r"s?(_per_| ?/ ?)mole?$", "", quantity["unit"].lower())
    factor = {"kilocalorie": KJ_PER_KCAL, "kilojoule": 1.0, **_ENERGY_UNITS}.get(unit)
    if not factor:
        raise BadInput(f"the unit {quantity['unit']!r} is neither kilocalories_per_mole nor kilojoules_per_mole")
    return float(quantity["magnitude"]) * factor


def _read_benchmark(text: str) -> dict[str, Estimate | None]:
    """The experimental_binding_data.json of OpenFE's benchmarks."""
    found: dict[str, Estimate | None] = {}
    for name, entry in json.loads(text).items():
        try:
            value = math.nan if entry["dg"] is None else _energy(entry["dg"])
            error = abs(_energy(entry["uncertainty"])) if entry.get("uncertainty") else 0
        except (LookupError, TypeError, ValueError, AttributeError) as cause:
            raise BadInput(f'{name} needs a "dg" with a "magnitude" and a "unit" ({cause})') from cause
        found[name] = Estimate(value, error if math.isfinite(error) else 0) if math.isfinite(value) else None
    return found


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).removeprefix("'").casefold())


def _match(table: dict[str, Estimate | None], ligands: Sequence[str]) -> Experiment:
    values: dict[str, Estimate] = {}
    unknown, unmeasured = [], []
    for name, measured in table.items():
        alike = {name} if name in ligands else {each for each in ligands if _folded(each) == _folded(name)}
        if len(alike) != 1:
            unknown.append(name or "(no name)")
        elif measured is None:
            unmeasured.append(name)
        elif values.setdefault(ligand := alike.pop(), measured) != measured:
            raise BadInput(f"{ligand} is there twice, with different values: keep one")
    if ligands and not values:
        raise BadInput(f"it has a value for none of the campaign's ligands, such as {ligands[0]}")
    reasons = {"not among the campaign's ligands": unknown, "with no value, or only a bound": unmeasured}
    remarks = [f"Left out of the comparison, {why}: {', '.join(names)}" for why, names in reasons.items() if names]
    return Experiment(values, remarks)


def read_experiment(path: Path, ligands: Sequence[str]) -> Experiment:
    content = path.read_bytes()
    try:
        text = content.decode(json.detect_encoding(content))
        is_json = re.match(r'\s*\{\s*"', text)
        return _match(_read_benchmark(text) if is_json else _read_table(text.splitlines(keepends=True)), ligands)
    except UnicodeError as error:
        raise BadInput(f"{path}: save it as UTF-8 text ({error})") from error
    except (BadInput, csv.Error, json.JSONDecodeError) as error:
        raise BadInput(f"{path}: {error}") from error
