"""ΔΔG for each edge, from the results of its runs."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hrex._inputs import Fields
from hrex._results import State, read_states
from hrex._text import align
from hrex.campaign._conditions import mismatch
from hrex.campaign._plan import Look, look_at

KJ_PER_KCAL = 4.184
LEAST_ERROR = 1e-4  # kJ/mol; an edge between identical states has none, and would get an infinite weight
_SIGNIFICANT_ERRORS = 3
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
    repeats: dict[str, list[Estimate]] = field(default_factory=dict, repr=False)
    """Each leg's ΔG from each repeat that gave one."""
    folders: list[Path] = field(default_factory=list, repr=False, compare=False)
    """Of its finished runs."""
    unfinished: list[str] = field(default_factory=list, repr=False)
    """The runs that have neither finished nor failed."""
    times: dict[str, float] = field(default_factory=dict, repr=False)
    """What each leg has sampled in a state, in ps, over all its repeats."""
    gpu_seconds: dict[str, float] = field(default_factory=dict, repr=False, compare=False)
    """Each leg's share of the device's time, with its scouts and equilibration."""
    left_out: dict[str, float] = field(default_factory=dict, repr=False)
    """The part of each leg's time that its estimates leave out in any case."""


class Outcome(NamedTuple):
    """Of a run. With neither a result nor the cause of a failure, it is still to finish."""

    folder: Path
    result: Fields | None
    cause: str | None
    looks: Sequence[Look] = ()
    """Only of a run in rounds. It may have both a result and a cause, if it failed while it grew."""

    @property
    def leg(self) -> str:
        return self.folder.name.rpartition("-")[0]


def combine(repeats: list[Estimate], weights: Sequence[float] | None = None) -> Estimate | None:
    """Their mean. Its error comes from their own or from their scatter, whichever is larger: a motion that is slower
    than a run shows only in the scatter, and that of a few repeats can be small by chance. The weights are never made
    from their errors, which would favour the run that has missed most."""
    if not repeats:
        return None
    shares = np.array(weights or [1] * len(repeats), float)
    shares /= shares.sum()
    values, errors = np.array([(repeat.value, repeat.error) for repeat in repeats]).T
    mean = float(shares @ values)
    scatter = math.sqrt(shares @ (values - mean) ** 2 / max(len(values) - 1, 1))
    return Estimate(mean, max(math.hypot(*shares * errors), scatter))


def difference(first: Estimate, second: Estimate) -> Estimate:
    return Estimate(first.value - second.value, math.hypot(first.error, second.error))


def is_significant(deviation: Estimate) -> bool:
    return abs(deviation.value) > _SIGNIFICANT_ERRORS * max(deviation.error, LEAST_ERROR)


def summarize(ligand_a: str, ligand_b: str, leg_names: list[str], outcomes: list[Outcome]) -> EdgeResult:
    repeats: dict[str, list[Estimate]] = {name: [] for name in leg_names}
    weights: dict[str, list[float]] = {name: [] for name in leg_names}
    times, seconds, left_out = (dict.fromkeys(leg_names, 0.0) for _ in range(3))
    failures, warnings, finished, unfinished = [], [], [], []
    ladders: list[tuple[str, list[State]]] = []
    for outcome in outcomes:
        (folder, result, cause, looks), leg = outcome, outcome.leg
        if cause and (result is None or looks):
            failures.append(f"{folder.name}: {cause}")
        if result is None:
            unfinished += [] if cause else [folder.name]
            continue
        finished.append(folder)
        warnings += [f"{folder.name}: {warning}" for warning in result["warnings"]]
        look = look_at(result)
        seconds[leg] += look.seconds
        if look.delta_g is None or look.error is None:
            failures.append(f"{folder.name}: its samples do not determine ΔG, or its temperatures differ")
        else:
            repeats[leg].append(Estimate(look.delta_g, look.error))
            weights[leg].append(look.counted_time if looks else 1.0)
            times[leg] += look.time
            left_out[leg] += look.left_out
            ladders.append((leg, read_states(result["states"])))
    legs = {name: combine(repeats[name], weights[name]) for name in leg_names}
    first, second = legs.values()
    ddg = difference(first, second) if first and second else None
    if cause := mismatch(ladders):
        ddg, failures = None, [*failures, cause]
    return EdgeResult(
        ligand_a, ligand_b, ddg, legs, failures, warnings, repeats, finished, unfinished, times, seconds, left_out
    )


def text_cells(*names: str) -> list[str]:
    """Quotes a name that a spreadsheet would take for a formula."""
    return [f"'{name}" if name.startswith(("=", "+", "-", "@")) else name for name in names]


def number_cells(estimate: Estimate | None) -> list[str]:
    """The value and its error in kJ/mol, and then in kcal/mol."""
    pair = (estimate.value, estimate.error) if estimate else ()
    return [f"{number / unit:.4f}" for unit in (1, KJ_PER_KCAL) for number in pair] or [""] * 4


def as_text(estimate: Estimate | None, *, kcal: bool = False) -> str:
    unit = KJ_PER_KCAL if kcal else 1
    return f"{estimate.value / unit:.2f} ± {estimate.error / unit:.2f}" if estimate else ""


def tsv_of(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    return text.getvalue()


def is_table(start: bytes) -> bool:
    """Whether a file begins as `to_tsv` begins it."""
    return start.startswith(tsv_of([_HEADER.split()]).encode())


def to_tsv(edges: Iterable[EdgeResult]) -> str:
    rows = [_HEADER.split()]
    for edge in edges:
        names, notes = text_cells(edge.ligand_a, edge.ligand_b), " | ".join(edge.failures + edge.warnings)
        rows.append([*names, "-".join(edge.legs), *number_cells(edge.ddg), notes])
    return tsv_of(rows)


def to_text(edges: Iterable[EdgeResult]) -> str:
    rows, notes = [["ligand_a", "ligand_b", "legs", "ΔΔG, kJ/mol", "kcal/mol"]], []
    for edge in edges:
        numbers = as_text(edge.ddg), as_text(edge.ddg, kcal=True)
        rows.append([edge.ligand_a, edge.ligand_b, "-".join(edge.legs), *numbers])
        notes += [f"{edge.ligand_a} → {edge.ligand_b}, {note}" for note in edge.failures + edge.warnings]
    return "\n".join([*align(rows, labels=3), *([""] if notes else []), *notes])
