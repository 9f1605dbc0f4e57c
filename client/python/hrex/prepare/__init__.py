"""Makes hrexd's inputs from Amber, CHARMM or GROMACS files, or from the set-up folder of an OpenFE transformation."""

import argparse
import math
import shlex
import sys
from pathlib import Path
from typing import Any

from hrex._text import complain
from hrex.errors import BadInput, HrexError
from hrex.prepare import _openfe
from hrex.prepare._files import LADDER, STATE, SYSTEM, write_all

__all__ = ["main"]


def _positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


_positive.__name__ = "positive number"  # argparse says: invalid positive number value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m hrex prepare", description=__doc__, argument_default=argparse.SUPPRESS)
    add = parser.add_argument
    add("paths", type=Path, nargs="+", metavar="PATH", help="a topology, coordinates and any parameters; or a folder")
    add("--out", type=Path, default=Path(), metavar="DIR", help="(the current folder)")
    add("--overwrite", action="store_true", default=False, help="replace files that are there")
    add("--temperature", type=_positive, metavar="K", help="of the barostat (300), or of OpenFE's ladder")
    add = parser.add_argument_group("OpenFE").add_argument
    add("--windows", type=int, metavar="N", help="(11; OpenFE uses 22 if the charge changes)")
    add = parser.add_argument_group("Amber, CHARMM and GROMACS").add_argument
    add("--nonbonded", choices=["pme", "reaction-field", "vacuum", "obc2"], help="(pme with a box, else vacuum)")
    add("--cutoff", type=_positive, metavar="NM", help="(1.0; CHARMM 1.2)")
    add("--switch", type=float, metavar="NM", help="where Lennard-Jones starts to fade, or 0 (0; CHARMM cutoff - 0.2)")
    add("--constraints", choices=["none", "hbonds", "allbonds"], help="(hbonds)")
    add("--flexible-water", action="store_true")
    add("--hydrogen-mass", type=_positive, metavar="DALTON")
    add("--pressure", type=_positive, metavar="BAR", help="adds a barostat")
    add("--box", type=_positive, nargs="+", metavar="X", help="three lengths in nm, and perhaps three angles")
    add("--include", type=Path, metavar="DIR", help="where GROMACS's force fields are")
    return parser


def _convert(paths: list[Path], options: dict[str, Any]) -> tuple[dict[str, bytes], str]:
    """The files, and options that suit their run."""
    if len(paths) == 1 and paths[0].is_dir():
        if extra := sorted(options.keys() - {"windows", "temperature"}):
            raise BadInput(f"--{extra[0].replace('_', '-')} does not apply: OpenFE has made the System already")
        return _openfe.convert(paths[0], **options), _openfe.RUN_OPTIONS
    if "windows" in options:
        raise BadInput("--windows is for an OpenFE set-up folder")
    from hrex.prepare import _build  # only this needs OpenMM

    settings = _build.Settings(**options)
    timestep = "1fs" if settings.constraints == "none" else "4fs" if (settings.hydrogen_mass or 1) >= 3 else "2fs"
    return _build.convert(paths, settings), f"--time 1ns --timestep {timestep}"


def main(argv: list[str]) -> int:
    options = vars(_parser().parse_args(argv))
    paths, out, overwrite = (options.pop(name) for name in ("paths", "out", "overwrite"))
    try:
        files, run_options = _convert(paths, options)
        write_all(files, out, overwrite)
    except (HrexError, OSError, ImportError) as error:
        return complain("prepare", error)
    inputs = [out / SYSTEM, out / STATE, *(["--ladder", out / LADDER] if LADDER in files else [])]
    print(f"Wrote {', '.join(files)} in {out}. To run it:", file=sys.stderr)
    print(f"hrex run {shlex.join(map(str, inputs))} {run_options} --out {shlex.quote(str(out / 'run'))}")
    return 0
