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
from hrex.prepare._files import LADDER, STATE, SYSTEM, Prepared, write_all

__all__ = ["main"]


def _positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


_positive.__name__ = "positive number"  # argparse says: invalid positive number value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("hrex prepare", description=__doc__, argument_default=argparse.SUPPRESS)
    add = parser.add_argument
    add(
        "paths",
        type=Path,
        nargs="+",
        metavar="PATH",
        help="a topology, coordinates and any parameters; or OpenFE's folder and JSON file",
    )
    add("--out", type=Path, default=Path(), metavar="DIR", help="(the current folder)")
    add("--overwrite", action="store_true", default=False, help="replace files that are there")
    add("--temperature", type=_positive, metavar="K", help="of the barostat (300), or of OpenFE's ladder")
    add = parser.add_argument_group("OpenFE").add_argument
    add("--windows", type=int, metavar="N", help="(the transformation's)")
    add = parser.add_argument_group("Amber, CHARMM and GROMACS").add_argument
    methods = ["pme", "reaction-field", "vacuum", "hct", "obc1", "obc2", "gbn", "gbn2"]
    add("--nonbonded", choices=methods, help="(pme with a box, else vacuum)")
    add("--salt", type=_positive, metavar="MOLAR", help="in implicit solvent (none)")
    add("--cutoff", type=_positive, metavar="NM", help="(1.0; CHARMM 1.2)")
    add("--switch", type=float, metavar="NM", help="where Lennard-Jones starts to fade, or 0 (0; CHARMM cutoff - 0.2)")
    add("--constraints", choices=["none", "hbonds", "allbonds"], help="(hbonds)")
    add("--flexible-water", action="store_true")
    add("--hydrogen-mass", type=_positive, metavar="DALTON")
    add("--pressure", type=_positive, metavar="BAR", help="adds a barostat")
    add("--box", type=_positive, nargs="+", metavar="X", help="three lengths in nm, and perhaps three angles")
    add("--ignore-names", action="store_true", help="trust that the coordinates are in the topology's order")
    add = parser.add_argument_group("GROMACS").add_argument
    add("--define", action="append", metavar="NAME[=VALUE]", help="as -D in an .mdp file, such as POSRES")
    add("--reference", type=Path, metavar="FILE", help="the positions that restraints pull towards")
    add("--include", type=Path, metavar="DIR", help="where GROMACS's force fields are")
    return parser


def _convert(paths: list[Path], options: dict[str, Any]) -> Prepared:
    if any(path.is_dir() for path in paths):
        if extra := sorted(options.keys() - {"windows", "temperature"}):
            raise BadInput(f"--{extra[0].replace('_', '-')} does not apply: OpenFE has made the System already")
        return _openfe.convert(paths, **options)
    if "windows" in options:
        raise BadInput("--windows is for an OpenFE set-up folder")
    from hrex.prepare import _build  # only this needs OpenMM

    return _build.convert(paths, _build.Settings(**options))


def main(argv: list[str]) -> int:
    options = vars(_parser().parse_args(argv))
    paths, out, overwrite = (options.pop(name) for name in ("paths", "out", "overwrite"))
    try:
        prepared = _convert(paths, options)
        write_all(prepared, out, overwrite)
    except (HrexError, OSError, ImportError) as error:
        return complain("prepare", error)
    inputs = [out / SYSTEM, out / STATE, *(["--ladder", out / LADDER] if LADDER in prepared.files else [])]
    print(*prepared.remarks, f"Wrote {', '.join(prepared.files)} in {out}. To run it:", sep="\n", file=sys.stderr)
    print(f"hrex run {shlex.join(map(str, inputs))} {prepared.run_options} --out {shlex.quote(str(out / 'run'))}")
    return 0
