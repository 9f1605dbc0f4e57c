"""What the commands share in speaking to the user."""

import sys

from hrex import errors
from hrex._printable import printable

_EXTRAS = {
    "openmm": "openmm",
    "mdtraj": "openmm",
    "matplotlib": "report",
    "dask": "dask",
    "distributed": "dask",
    "cryptography": "dask",
}


def align(rows: list[list[str]], labels: int = 1) -> list[str]:
    """The lines of a table whose first `labels` columns are set left, and the others right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([*map(str.ljust, row[:labels], widths), *map(str.rjust, row[labels:], widths[labels:])]).rstrip()
        for row in rows
    ]


def complain(command: str, error: Exception) -> int:
    """Prints the error, and returns the exit status for it: 2 for bad input, as `hrex` has it."""
    extra = _EXTRAS.get((error.name or "").partition(".")[0]) if isinstance(error, ModuleNotFoundError) else None
    advice = f": install hrex with its extra, as hrex[{extra}]" if extra else ""
    print(*map(printable, f"hrex {command}: {error}{advice}".split("\n")), sep="\n", file=sys.stderr)
    refusals = (errors.BadInput, errors.BadRequest, errors.Unsupported, errors.LimitExceeded, errors.BoxTooSmall)
    return 2 if isinstance(error, (*refusals, FileNotFoundError, IsADirectoryError)) else 1
