"""Each ligand's ΔG, by maximum likelihood over the network (Xu, J. Chem. Inf. Model. 59, 4720, 2019)."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hrex._inputs import Reals
from hrex._text import align
from hrex.campaign._cycles import Cycle, find_cycles
from hrex.campaign._table import (
    LEAST_ERROR,
    EdgeResult,
    Estimate,
    as_text,
    difference,
    is_significant,
    number_cells,
    text_cells,
    tsv_of,
)

_HEADER = ("ligand", "legs", "part", "dg_kj_mol", "error_kj_mol", "dg_kcal_mol", "error_kcal_mol", "notes")


@dataclass(frozen=True)
class LigandResult:
    name: str
    legs: str
    """complex-solvent for binding, or solvent-vacuum for solvation."""
    part: int | None
    """Ligands can be compared only within a part, which edges with a ΔΔG connect. The largest is 1."""
    dg: Estimate | None
    """Relative to the mean of its part. None, as is `part`, if no edge with a ΔΔG ties it to another ligand."""


@dataclass(frozen=True)
class CampaignResult:
    edges: list[EdgeResult]
    ligands: list[LigandResult]
    """By part, and then from the lowest ΔG."""
    cycles: list[Cycle]
    """Those that do not close come first."""
    remark: str = ""
    """Where a campaign in rounds stands."""

    def doubts(self, edge: EdgeResult) -> list[str]:
        """The reasons to distrust an edge."""
        cycles = [cycle for cycle in self.cycles if any(edge is each for each in cycle.edges)]
        found = [_describe_miss(cycle) for cycle in cycles if not cycle.closes]
        for leg, repeats in edge.repeats.items():
            if any(is_significant(difference(*pair)) for pair in itertools.combinations(repeats, 2)):
                found.append(f"the repeats of the {leg} leg disagree: {', '.join(map(as_text, repeats))} kJ/mol")
        return found + edge.failures + edge.warnings


def _describe_miss(cycle: Cycle) -> str:
    return f"the cycle {cycle.path} misses closure by {as_text(cycle.closure)} kJ/mol"


def _names(edges: Iterable[EdgeResult]) -> list[str]:
    return list(dict.fromkeys(name for edge in edges for name in (edge.ligand_a, edge.ligand_b)))


def _kinds(edges: Iterable[EdgeResult]) -> dict[str, list[EdgeResult]]:
    kinds: dict[str, list[EdgeResult]] = {}
    for edge in edges:
        kinds.setdefault("-".join(edge.legs), []).append(edge)
    return kinds


def _parts(edges: list[EdgeResult]) -> Iterator[list[EdgeResult]]:
    while edges:
        part, names = [], {edges[0].ligand_a}
        while joined := [edge for edge in edges if {edge.ligand_a, edge.ligand_b} & names]:
            edges = [edge for edge in edges if not {edge.ligand_a, edge.ligand_b} & names]
            names.update(_names(joined))
            part += joined
        yield part


def parts_of(edges: Iterable[EdgeResult]) -> list[tuple[str, list[EdgeResult]]]:
    """The edges with a ΔΔG, in connected parts of one kind, each with the names of its legs."""
    return [(legs, part) for legs, alike in _kinds(edges).items() for part in _parts([e for e in alike if e.ddg])]


def _solve(edges: Sequence[EdgeResult]) -> tuple[dict[str, int], Reals, Reals]:
    """Weighted least squares over one connected part, with the mean held at zero. Returns each ligand's row, the
    edges' ΔΔG in units of their errors, and the matrix that takes those to the ligands' ΔG."""
    columns = {name: column for column, name in enumerate(_names(edges))}
    design, targets = np.zeros((len(edges), len(columns))), np.zeros(len(edges))
    for row, edge in enumerate(edges):
        assert edge.ddg
        weight = 1 / max(edge.ddg.error, LEAST_ERROR)
        design[row, columns[edge.ligand_a]] -= weight
        design[row, columns[edge.ligand_b]] += weight
        targets[row] = weight * edge.ddg.value
    # Pinning the first ligand leaves a matrix of full rank, so that no weak edge can pass for the free constant.
    solution = np.vstack([np.zeros(len(edges)), np.linalg.pinv(design[:, 1:])])
    return columns, targets, solution - solution.mean(axis=0)


def covariance_of(edges: Sequence[EdgeResult]) -> tuple[dict[str, int], Reals]:
    """Each ligand's row, and the covariance of the ligands of one connected part."""
    rows, _, solution = _solve(edges)
    return rows, solution @ solution.T


def _fit(edges: Sequence[EdgeResult]) -> dict[str, Estimate]:
    rows, targets, solution = _solve(edges)
    values, errors = solution @ targets, np.linalg.norm(solution, axis=1)
    return {name: Estimate(float(values[row]), float(errors[row])) for name, row in rows.items()}


def analyze(edges: list[EdgeResult], remark: str = "") -> CampaignResult:
    kinds, parts = _kinds(edges), parts_of(edges)
    fits = [(legs, _fit(part)) for legs, part in parts if len(_names(part)) > 1]
    ligands = [
        LigandResult(name, legs, number, fit[name])
        for number, (legs, fit) in enumerate(sorted(fits, key=lambda each: -len(each[1])), 1)
        for name in sorted(fit, key=lambda name: fit[name].value)
    ]
    placed = {(ligand.name, ligand.legs) for ligand in ligands}
    for legs, alike in kinds.items():
        ligands += [LigandResult(name, legs, None, None) for name in _names(alike) if (name, legs) not in placed]
    cycles = [cycle for _, part in parts for cycle in find_cycles(part)]
    cycles.sort(key=lambda cycle: (cycle.closes, -abs(cycle.closure.value)))
    return CampaignResult(edges, ligands, cycles, remark)


def ligand_notes(result: CampaignResult) -> list[str]:
    """One for each of its ligands."""
    doubted = [edge for edge in result.edges if edge.ddg and result.doubts(edge)]

    def note(ligand: LigandResult) -> str:
        if ligand.dg is None:
            return "no edge with a ΔΔG ties it to another ligand"
        own = [each for each in doubted if ligand.name in _names([each]) and "-".join(each.legs) == ligand.legs]
        return "edges to distrust: " + ", ".join(f"{each.ligand_a} → {each.ligand_b}" for each in own) if own else ""

    return list(map(note, result.ligands))


def is_ranking(start: bytes) -> bool:
    """Whether a file begins as `ranking_tsv` begins it."""
    return start.startswith(tsv_of([_HEADER]).encode())


def ranking_tsv(result: CampaignResult) -> str:
    rows = [
        [*text_cells(ligand.name), ligand.legs, str(ligand.part or ""), *number_cells(ligand.dg), note]
        for ligand, note in zip(result.ligands, ligand_notes(result), strict=True)
    ]
    return tsv_of([_HEADER, *rows])


def ranking_text(result: CampaignResult) -> str:
    rows = [["ligand", "part", "ΔG, kJ/mol", "kcal/mol"]]
    rows += [
        [each.name, str(each.part), as_text(each.dg), as_text(each.dg, kcal=True)] for each in result.ligands if each.dg
    ]
    return "\n".join(["", "ΔG is relative to the mean of a connected part.", *align(rows), ""]) if rows[1:] else ""


def closure_warnings(result: CampaignResult) -> list[str]:
    return [f"Warning: {_describe_miss(cycle)}" for cycle in result.cycles if not cycle.closes]
