"""ΔΔG for each edge, from the results of its runs."""

import csv
import io
import math
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from hrex._results import State, read_states
from hrex._text import align
from hrex.campaign._conditions import mismatch
from hrex.campaign._network import Edge
from hrex.campaign._plan import Run

_KJ_PER_KCAL = 4.184
_HEADER = "ligand_a ligand_b legs ddg_kj_mol error_kj_mol ddg_kcal_mol error_kcal_mol notes"


@dataclass(frozen=True)
class Estimate:
    """In kJ/mol."""

    value: float
    error: float


@dataclass(frozen=True)
class EdgeResult:
    ligand_a: str
    ligand_b: str
    ddg: Estimate | None
    """The first of `legs` minus the second; None unless both have an estimate, at one temperature and pressure."""
    legs: dict[str, Estimate | None]
    """Each leg's ΔG, from those of its repeats that gave one."""
    failures: list[str]
    warnings: list[str]


def combine(repeats: list[Estimate]) -> Estimate | None:
    """Their mean. Its error comes from their own or from their scatter, whichever is larger: a motion that is slower
    than a run shows only in the scatter, and that of a few repeats can be small by chance."""
    if not repeats:
        return None
    values = [repeat.value for repeat in repeats]
    own = math.hypot(*(repeat.error for repeat in repeats)) / len(repeats)
    scatter = statistics.stdev(values) / math.sqrt(len(values)) if len(values) > 1 else 0
    return Estimate(statistics.fmean(values), max(own, scatter))


def summarize(edge: Edge, runs: list[Run], causes: Mapping[str, str]) -> EdgeResult:
    repeats: dict[str, list[Estimate]] = {leg.name: [] for leg in edge.legs}
    failures, warnings = [], []
    ladders: list[tuple[str, list[State]]] = []
    for run in runs:
        if (result := run.result()) is None:
            failures.append(f"{run.folder.name}: {causes.get(run.key, f'{run.folder} is missing')}")
            continue
        warnings += [f"{run.folder.name}: {warning}" for warning in result["warnings"]]
        if result["delta_g"] is None or result["delta_g_error"] is None:
            failures.append(f"{run.folder.name}: its samples do not determine ΔG, or its temperatures differ")
        else:
            repeats[run.leg.name].append(Estimate(result["delta_g"], result["delta_g_error"]))
            ladders.append((run.leg.name, read_states(result["states"])))
    legs = {name: combine(estimates) for name, estimates in repeats.items()}
    first, second = legs.values()
    ddg = Estimate(first.value - second.value, math.hypot(first.error, second.error)) if first and second else None
    if cause := mismatch(ladders):
        ddg, failures = None, [*failures, cause]
    return EdgeResult(edge.ligand_a, edge.ligand_b, ddg, legs, failures, warnings)


def _as_text(cell: str) -> str:
    """Quotes a name that a spreadsheet would take for a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def is_table(start: bytes) -> bool:
    """Whether a file begins as `to_tsv` begins it."""
    return start.startswith("\t".join(_HEADER.split()).encode() + b"\n")


def to_tsv(edges: Iterable[EdgeResult]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerow(_HEADER.split())
    for edge in edges:
        pair = (edge.ddg.value, edge.ddg.error) if edge.ddg else ()
        numbers = [f"{number / unit:.4f}" for unit in (1, _KJ_PER_KCAL) for number in pair] or [""] * 4
        names = _as_text(edge.ligand_a), _as_text(edge.ligand_b)
        writer.writerow([*names, "-".join(edge.legs), *numbers, " | ".join(edge.failures + edge.warnings)])
    return text.getvalue()


def to_text(edges: Iterable[EdgeResult]) -> str:
    rows, notes = [["ligand_a", "ligand_b", "legs", "ΔΔG, kJ/mol", "kcal/mol"]], []
    for edge in edges:
        ddg = edge.ddg
        numbers = [f"{ddg.value / unit:.2f} ± {ddg.error / unit:.2f}" if ddg else "" for unit in (1, _KJ_PER_KCAL)]
        rows.append([edge.ligand_a, edge.ligand_b, "-".join(edge.legs), *numbers])
        notes += [f"{edge.ligand_a} → {edge.ligand_b}, {note}" for note in edge.failures + edge.warnings]
    return "\n".join([*align(rows, labels=3), *([""] if notes else []), *notes])
