"""Turns what users have (files, OpenMM objects, quantities, arrays) into the fields of requests."""

import bz2
import difflib
import lzma
import os
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hrex._run_options import OPTIONS
from hrex.errors import BadInput

Fields: TypeAlias = dict[str, Any]
Reals: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.signedinteger[Any]]
Indices: TypeAlias = Sequence[int] | Integers
FilePath: TypeAlias = str | os.PathLike[str]

# OpenMM and pint are optional, so their types cannot be named.
Quantity: TypeAlias = Any
"""A number or array in OpenMM's units, or a quantity of openmm.unit or openff.units. A time may be text, as "5ns"."""
Xml: TypeAlias = Any
"""An openmm.System or openmm.State, its XML as str or bytes, or the path of a plain or compressed file."""
Table: TypeAlias = Any
"""A ladder: a file's path or text, a mapping or DataFrame from names to columns, or a mapping for each state."""

_UNIT_NAMES = {
    "ps": "picosecond",
    "/ps": "dimensionless/picosecond",
    "nm": "nanometer",
    "kJ/mol": "kilojoule/mole",
    "kJ/mol/nm^4": "kilojoule/mole" + 4 * "/nanometer",
}
_UNITS = {
    **{name: _UNIT_NAMES[option.unit] for name, option in OPTIONS.items() if option.unit},
    **dict.fromkeys(("positions", "boxes", "cutoff", "distance", "radius", "min_radius", "max_radius"), "nanometer"),
    "stiffness": _UNIT_NAMES["kJ/mol/nm^4"],
    "velocities": "nanometer/picosecond",
    "temperature": "kelvin",
    "pressure": "bar",
    "tolerance": "kilojoule/mole/nanometer",
}
_ARRAYS = ("positions", "velocities", "boxes")
_INDEX_LISTS = {"replicas", "states", "streams", "steps", "atoms"} | {
    name for name, option in OPTIONS.items() if option.type in ("atoms", "torsions")
}
_FEMTOSECONDS = {"fs": 1, "ps": 1e3, "ns": 1e6, "us": 1e9, "µs": 1e9, "μs": 1e9, "ms": 1e12}
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b": lambda: zlib.decompressobj(16 + zlib.MAX_WBITS),
    b"BZh": bz2.BZ2Decompressor,
    b"\xfd7zXZ": lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ),
}


def _in_openmm_unit(value: Any, unit: str | None) -> Any:
    import openmm.unit

    if unit is None:
        return value.value_in_unit_system(openmm.unit.md_unit_system)
    wanted, *divisors = (getattr(openmm.unit, name) for name in unit.split("/"))
    for divisor in divisors:
        wanted = wanted / divisor
    return value.value_in_unit(wanted)


def _strip_unit(value: Any, unit: str | None) -> Any:
    if hasattr(value, "value_in_unit"):
        return _in_openmm_unit(value, unit)
    if hasattr(value, "m_as"):
        return value.m_as(unit or "dimensionless")
    if isinstance(value, list | tuple) and not all(isinstance(item, float | int) for item in value):
        return [_strip_unit(item, unit) for item in value]
    return value


def _parse_time(text: str) -> float:
    number, unit = text.strip()[:-2], text.strip()[-2:]
    if unit.lower() not in _FEMTOSECONDS:
        raise ValueError(f"{text!r} needs a unit of fs, ps, ns or us")
    scale = _FEMTOSECONDS[unit.lower()]
    return float(number) / 1000 if scale == 1 else float(number) * (scale / 1000)


def to_reals(name: str, value: Quantity, unit: str | None) -> Reals:
    """The numbers in a unit; with none, those of a global parameter, in OpenMM's system of units."""
    try:
        bare = _parse_time(value) if unit == "picosecond" and isinstance(value, str) else _strip_unit(value, unit)
        return np.asarray(bare, dtype="<f8")
    except (TypeError, ValueError) as error:
        raise BadInput(f"{name}: {error}") from error


def to_floats(name: str, value: Quantity, unit: str) -> NDArray[Any]:
    """Like `to_reals`, but an array of any floats stays as it is, however large."""
    try:
        bare = np.asarray(_strip_unit(value, unit))
    except (TypeError, ValueError) as error:
        raise BadInput(f"{name}: {error}") from error
    return bare if bare.dtype.kind == "f" else to_reals(name, bare, None)


def to_real(name: str, value: Quantity, unit: str | None) -> float:
    reals = to_reals(name, value, unit)
    if reals.ndim:
        raise BadInput(f"{name}: must be one number")
    return float(reals)


def to_indices(name: str, value: Any) -> Integers:
    """Whole numbers from 0, in any shape."""
    try:
        indices = np.asarray(sorted(value) if isinstance(value, set | frozenset) else value)
    except (TypeError, ValueError) as error:
        raise BadInput(f"{name}: {error}") from error
    if indices.size and indices.dtype.kind not in "iu":
        raise BadInput(f"{name}: must be integers, not {indices.dtype}")
    if indices.size and not 0 <= indices.min() <= indices.max() < 2**31:
        raise BadInput(f"{name}: {indices.min() if indices.min() < 0 else indices.max()} is not an index")
    return indices.astype("<i4")


def to_box(box: Quantity) -> Reals:
    """Three vectors, from those or from the edges of a rectangular box."""
    vectors = to_reals("box", box, "nanometer")
    if vectors.shape not in ((), (3,), (3, 3)):
        raise BadInput(f"box: needs one edge, three edges or three vectors, but has the shape {vectors.shape}")
    return vectors if vectors.ndim == 2 else np.eye(3) * vectors


def _convert(name: str, value: Any) -> Any:
    if name in _ARRAYS:
        vectors = to_reals(name, value, _UNITS[name])
        if vectors.ndim not in (2, 3) or vectors.shape[-1] != 3:
            raise BadInput(f"{name}: must be rows of x, y and z, but has the shape {vectors.shape}")
        return vectors
    if name in _UNITS:
        return to_real(name, value, _UNITS[name])
    if name == "set":
        return {key: to_real(key, number, None) for key, number in value.items()}
    if name == "record":
        return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if name in _INDEX_LISTS:
        try:
            return np.asarray(sorted(value) if isinstance(value, set | frozenset) else value).tolist()
        except ValueError as error:
            raise BadInput(f"{name}: its rows differ in length") from error
    # A quantity under a misspelt name must still be sent, so that the server can say that the name is wrong.
    return _strip_unit(value, None) if hasattr(value, "value_in_unit") else value


def suggestion(name: object, names: Iterable[str]) -> str:
    """The end of a message about a name that is not there."""
    known = list(names)
    nearest = difflib.get_close_matches(str(name), known, 1)
    return f"; the nearest name is {nearest[0]!r}" if nearest else f"; it has {', '.join(known[:20]) or 'none'}"


def to_fields(**values: Any) -> Fields:
    """Fields by their names in the protocol, without units and without those that are None."""
    return {name: _convert(name, value) for name, value in values.items() if value is not None}


def _decompress(content: bytes, make_decompressor: Callable[[], Any]) -> bytes:
    """Every stream of a file. bz2.decompress and lzma.decompress would drop a damaged one that follows the first."""
    pieces = []
    while content:
        decompressor = make_decompressor()
        pieces.append(decompressor.decompress(content))
        if not decompressor.eof:
            raise EOFError("it ends before its checksum")
        content = decompressor.unused_data.lstrip(b"\0")
    return b"".join(pieces)


def read_file(path: FilePath) -> bytes:
    content = Path(path).read_bytes()
    for magic, make_decompressor in _DECOMPRESSORS.items():
        if content.startswith(magic):
            try:
                return _decompress(content, make_decompressor)
            except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
                raise BadInput(f"{path}: the file is damaged or cut short ({error})") from error
    return content


def to_xml(source: Xml) -> bytes:
    if isinstance(source, bytes):
        return source
    if isinstance(source, str) and source.lstrip("\ufeff \t\r\n").startswith("<"):
        return source.encode()
    if isinstance(source, str | os.PathLike):
        return read_file(source)
    if not type(source).__module__.startswith("openmm"):
        raise BadInput(f"a {type(source).__name__} is not an OpenMM System or State, its XML, or a file's path")
    import openmm

    return str(openmm.XmlSerializer.serialize(source)).encode()


def files_among(*sources: Any) -> list[Path]:
    """Those of a call's System, State and ladder that name files."""
    return [Path(each).absolute() for each in sources if isinstance(each, str | os.PathLike) and os.path.isfile(each)]


def start_fields(start: Xml | Quantity | None) -> Fields:
    """A State in any form gives `frame`; anything else is taken for positions."""
    if start is None:
        return {}
    if isinstance(start, str | bytes | os.PathLike) or hasattr(start, "getPositions"):
        return {"frame": to_xml(start)}
    return to_fields(positions=start)


def _columns_of(rows: Sequence[Mapping[str, Quantity]]) -> dict[str, list[Quantity]]:
    for index, row in enumerate(rows):
        if not hasattr(row, "keys"):
            raise BadInput("ladder: its columns need names, as in {'lambda_sterics': [1, 0.5, 0]}")
        if row.keys() != rows[0].keys():
            raise BadInput(f"ladder: state {index} has {sorted(row)}, but state 0 has {sorted(rows[0])}")
    return {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}


def table_fields(table: Table | None) -> Fields:
    if table is None:
        return {}
    if isinstance(table, bytes) or (isinstance(table, str) and "\n" in table):
        return {"table": table}
    if isinstance(table, str | os.PathLike):
        return {"table": read_file(table)}
    if isinstance(table, np.ndarray) and table.dtype.names:  # as numpy.genfromtxt gives it
        table = {name: table[name] for name in table.dtype.names}
    named = dict(table) if hasattr(table, "keys") else _columns_of(list(table))
    units = {name: _UNITS[name] for name in ("temperature", "pressure")}
    columns = [np.atleast_1d(to_reals(name, column, units.get(name))) for name, column in named.items()]
    if not columns or any(column.ndim > 1 for column in columns) or len({c.size for c in columns} - {1}) > 1:
        raise BadInput("ladder: needs columns of one length, with a number for each state")
    return {"columns": list(named), "values": np.column_stack(np.broadcast_arrays(*columns))}


def array(reply: Mapping[str, Any], field: str, *shape: int, dtype: str = "<f8") -> NDArray[Any]:
    """A typed array of a reply, as a copy that can be written to."""
    return np.frombuffer(reply[field], dtype).reshape(shape or -1).copy()
