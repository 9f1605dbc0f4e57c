"""GROMACS's .gro coordinates, with any number of decimals."""

from pathlib import Path

import numpy as np

from hrex.errors import BadInput
from hrex.prepare._coordinates import Coordinates
from hrex.prepare._files import read_lines
from hrex.prepare._gromacs._source import Line, is_number

_LABELS = 20  # the characters before x
_BOX_ORDER = ([0, 1, 2, 0, 0, 1, 1, 2, 2], [0, 1, 2, 1, 2, 0, 2, 0, 1])  # each number's vector and axis


def read_gro(path: Path) -> Coordinates:
    """The first frame."""
    lines = read_lines(path)
    if not (fields := "".join(lines[1:2]).split()):
        raise Line(path, 2).fault("the number of atoms is missing: the file is empty or cut short")
    count = Line(path, 2, fields=tuple(fields)).integer(0)
    if not count or len(lines) < count + 3:
        raise BadInput(f"{path} is cut short: it has {len(lines)} lines for a title, {count} atoms and a box")
    rows = lines[2 : 2 + count]
    points = [column for column, character in enumerate(rows[0]) if character == "." and column >= _LABELS]
    width = points[1] - points[0] if len(points) >= 3 else 8
    positions = np.empty((count, 3))
    for index, row in enumerate(rows):
        cells = [row[_LABELS + axis * width :][:width].strip() for axis in range(3)]
        if not all(is_number(cell) and "." in cell for cell in cells) or len(row.rstrip()) < _LABELS + 3 * width:
            raise Line(path, index + 3).fault(f"x, y and z must take {width} characters each, after the first 20")
        positions[index] = [float(cell) for cell in cells]
    last = Line(path, count + 3, fields=tuple(lines[count + 2].split()))
    if len(last.fields) not in (3, 9) or not all(map(is_number, last.fields)):
        raise last.fault(f"the box, of 3 or 9 numbers, must follow the {count} atoms that line 2 announces")
    box = np.zeros((3, 3))
    box[_BOX_ORDER] = [*last.reals(0), *[0] * 6][:9]
    labels = [(row[5:10].strip(), row[10:15].strip()) for row in rows]
    return Coordinates(path, positions, box, labels, longest_name=5)
