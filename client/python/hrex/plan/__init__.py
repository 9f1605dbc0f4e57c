"""Sets up both legs of every edge of a ligand network with OpenFE, as a plan that `hrex campaign` runs."""

import argparse
import importlib.util
import logging
import warnings
from pathlib import Path
from typing import Any

from hrex._text import complain
from hrex.errors import BadInput, HrexError
from hrex.plan._request import GAP, Request

__all__ = ["main"]

_GAPS = (1.0, 5.0)  # nm; the least is a little more than the cutoff


def _parser() -> argparse.ArgumentParser:
    def one_of(*choices: str) -> dict[str, Any]:
        return {"type": str.lower, "choices": choices, "metavar": "|".join(choices)}  # as the completion reads them

    parser = argparse.ArgumentParser("hrex plan", description=__doc__, argument_default=argparse.SUPPRESS)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--protein", type=Path, metavar="PDB", help="with its hydrogens; without one, the plan is for solvation")
    add("--protein-membrane", type=Path, metavar="PDB", help="a protein in its membrane, water and cell")
    add = parser.add_argument
    add("--ligands", type=Path, nargs="+", action="extend", metavar="SDF", help="in their poses, with hydrogens")
    add("--cofactors", type=Path, nargs="+", action="extend", metavar="SDF", help="part of every complex")
    add("--edges", type=Path, metavar="FILE", help="a table of ligand_a and ligand_b, or a gufe LigandNetwork")
    add(
        "--transformations",
        type=Path,
        nargs="+",
        action="extend",
        metavar="PATH",
        help="what OpenFE has planned, in place of the files above",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="the same command goes on with what is there")
    add("--overwrite", action="store_true", help="replace legs that were made from other inputs")
    add("--jobs", type=int, metavar="N", help="processes (one for each core)")
    add = parser.add_argument_group("methods").add_argument
    add("--mapper", help="(kartograf)", **one_of("kartograf", "lomap"))
    add("--network", help="with cycles, or with none (lomap)", **one_of("lomap", "spanning"))
    add("--force-field", metavar="NAME", help="of ligands and cofactors, such as openff-2.3.0 (OpenFE's default)")
    add("--charges", help="for molecules that bring none (am1bcc)", **one_of("am1bcc", "nagl"))
    add("--cell", help="of the complex; roomy is OpenFE's own (tight)", **one_of("tight", "roomy"))
    add("--gap", type=float, metavar="NM", help=f"between the protein's images in a tight cell ({GAP})")
    add(
        "--set",
        dest="settings",
        action="append",
        metavar="NAME=VALUE",
        help="any of OpenFE's settings, such as temperature=310K or lambda_windows=15",
    )
    return parser


def _check(options: argparse.Namespace) -> Request:
    def refuse(names: tuple[str, ...], cause: str) -> None:
        if given := [name for name in names if name in options]:
            raise BadInput(f"--{given[0].replace('_', '-')} {cause}")

    request = Request(**vars(options))
    if request.transformations:
        inputs = ("protein", "protein_membrane", "ligands", "cofactors", "edges", "mapper", "network")
        refuse(inputs, "does not go with --transformations, which hold their own molecules and edges")
    elif not request.ligands and not request.edges:
        raise BadInput("needs --ligands, or --transformations")
    elif not request.protein and not request.protein_membrane:
        refuse(("cofactors", "gap"), "needs a protein")
    if request.edges:
        refuse(("network",), "does not go with --edges")
    if request.cell == "roomy":
        refuse(("gap",), "is for a tight cell")
    if not _GAPS[0] <= request.gap <= _GAPS[1]:
        raise BadInput(f"--gap must be from {_GAPS[0]} to {_GAPS[1]} nm, not {request.gap:g}")
    if request.jobs is not None and request.jobs < 1:
        raise BadInput("--jobs must be at least 1")
    for path in request.inputs:
        path.stat()
    return request


def _plan(request: Request) -> bool:
    if not all(map(importlib.util.find_spec, ("gufe", "openfe"))):
        raise HrexError("needs OpenFE in this Python. It comes from conda-forge: conda install -c conda-forge openfe")
    logging.disable(logging.ERROR)  # OpenFE's libraries log what they then raise, and much about GPUs and analysis
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            from hrex.plan._planner import make_plan  # takes seconds

            warnings.simplefilter("ignore")  # scikit-mol's import has turned deprecations back on
            return make_plan(request)
    finally:
        logging.disable(logging.NOTSET)


def main(argv: list[str]) -> int:
    options = _parser().parse_args(argv)
    try:
        return 0 if _plan(_check(options)) else 1
    except (HrexError, OSError, ImportError) as error:
        return complain("plan", error)
    except KeyboardInterrupt:
        return complain("plan", HrexError("stopped; the same command goes on from here"))
