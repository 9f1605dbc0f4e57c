"""Makes hrexd's inputs from Amber, CHARMM or GROMACS files, or from the set-up folder of an OpenFE transformation.
With --rest, it adds REST2 to those, or to a System and a State in XML."""

import argparse
import math
import shlex
import sys
from pathlib import Path
from typing import Any

from hrex._text import complain
from hrex.errors import BadInput, HrexError
from hrex.prepare import _openfe, _rest, _serialized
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
        help="a topology, coordinates and any parameters; OpenFE's folder and JSON file; or XML and PDB files",
    )
    add("--out", type=Path, default=Path(), metavar="DIR", help="(the current folder)")
    add("--overwrite", action="store_true", default=False, help="replace files that are there")
    add("--temperature", type=_positive, metavar="K", help="of the barostat (300), or of the ladder")
    add("--windows", type=int, metavar="N", help="of the ladder (OpenFE's transformation's, or as --rest needs)")
    add = parser.add_argument_group("REST2").add_argument
    add("--rest", metavar="SELECTION", help="the atoms to heat: 0-21,30 or @FILE, or as MDTraj selects: 'resname LIG'")
    add("--max-temperature", type=_positive, metavar="K", help="that they feel in the hottest state")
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


def _refuse_other_options(options: dict[str, Any], cause: str) -> None:
    if extra := sorted(options.keys() - {"windows", "temperature"}):
        raise BadInput(f"--{extra[0].replace('_', '-')} does not apply: {cause}")


def _convert(paths: list[Path], options: dict[str, Any], for_rest: bool) -> Prepared:
    if any(path.is_dir() for path in paths):
        _refuse_other_options(options, "OpenFE has made the System already")
        return _openfe.convert(paths, **options)
    if _serialized.are_given(paths):
        if not for_rest:
            raise BadInput("hrex run takes XML files as they are; prepare takes them only with --rest")
        _refuse_other_options(options, "the System is made already")
        return _serialized.convert(paths)
    if for_rest:  # its ladder holds these, and only a barostat needs the temperature too
        of_ladder = {"windows"} if "pressure" in options else {"windows", "temperature"}
        options = {name: value for name, value in options.items() if name not in of_ladder}
    if "windows" in options:
        raise BadInput("--windows is for an OpenFE set-up folder, or for --rest")
    from hrex.prepare import _build  # only this needs OpenMM

    return _build.convert(paths, _build.Settings(**options))


def _prepare(paths: list[Path], options: dict[str, Any]) -> Prepared:
    selection, hottest = options.pop("rest", None), options.pop("max_temperature", None)
    if (selection is None) != (hottest is None):
        raise BadInput("--rest and --max-temperature need each other")
    prepared = _convert(paths, options, for_rest=selection is not None)
    if selection is None:
        return prepared
    return _rest.heat(prepared, selection, hottest, options.get("temperature"), options.get("windows"))


def main(argv: list[str]) -> int:
    options = vars(_parser().parse_args(argv))
    paths, out, overwrite = (options.pop(name) for name in ("paths", "out", "overwrite"))
    try:
        prepared = _prepare(paths, options)
        write_all(prepared, out, overwrite)
    except (HrexError, OSError, ImportError) as error:
        return complain("prepare", error)
    inputs = [out / SYSTEM, out / STATE, *(["--ladder", out / LADDER] if LADDER in prepared.files else [])]
    print(*prepared.remarks, f"Wrote {', '.join(prepared.files)} in {out}. To run it:", sep="\n", file=sys.stderr)
    print(f"hrex run {shlex.join(map(str, inputs))} {prepared.run_options} --out {shlex.quote(str(out / 'run'))}")
    return 0
