"""Around a cycle of edges, ΔΔG must add up to zero."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hrex.campaign._table import EdgeResult, Estimate, is_significant


@dataclass(frozen=True)
class Cycle:
    ligands: list[str]
    """In order; the last leads back to the first."""
    edges: list[EdgeResult]
    closure: Estimate
    """The sum of ΔΔG in that direction."""

    @property
    def closes(self) -> bool:
        return not is_significant(self.closure)

    @property
    def path(self) -> str:
        return " → ".join([*self.ligands, self.ligands[0]])


def _candidates(edges: Sequence[EdgeResult]) -> Iterator[int]:
    """The cycles that one more edge makes of each ligand's tree of shortest paths. Bit i stands for edge i."""
    neighbours = defaultdict(list)
    for index, edge in enumerate(edges):
        neighbours[edge.ligand_a].append((edge.ligand_b, index))
        neighbours[edge.ligand_b].append((edge.ligand_a, index))
    for root in neighbours:
        paths, queue = {root: 0}, [root]
        for ligand in queue:
            for other, index in neighbours[ligand]:
                if other not in paths:
                    paths[other] = paths[ligand] | 1 << index
                    queue.append(other)
                elif cycle := paths[ligand] ^ paths[other] ^ 1 << index:
                    yield cycle


def _walk(edges: list[EdgeResult]) -> Cycle:
    ligands, ordered, total, variance = [edges[0].ligand_a], [], 0.0, 0.0
    while edges:
        edge = edges.pop(next(i for i, each in enumerate(edges) if ligands[-1] in (each.ligand_a, each.ligand_b)))
        assert edge.ddg
        is_forward = edge.ligand_a == ligands[-1]
        total += edge.ddg.value if is_forward else -edge.ddg.value
        variance += edge.ddg.error**2
        ligands.append(edge.ligand_b if is_forward else edge.ligand_a)
        ordered.append(edge)
    return Cycle(ligands[:-1], ordered, Estimate(total, math.sqrt(variance)))


def find_cycles(edges: Sequence[EdgeResult]) -> list[Cycle]:
    """The shortest cycles of which all others are sums (Horton's minimum cycle basis). All edges must have a ΔΔG."""
    cycles = []
    pivots: dict[int, int] = {}
    for candidate in sorted(set(_candidates(edges)), key=lambda bits: (bits.bit_count(), bits)):
        rest = candidate
        while rest.bit_length() in pivots:
            rest ^= pivots[rest.bit_length()]
        if rest:
            pivots[rest.bit_length()] = rest
            cycles.append(_walk([edge for index, edge in enumerate(edges) if candidate >> index & 1]))
    return cycles
