#!/usr/bin/env python3
"""Compares a campaign on the TYK2 network with OpenFE's published results, and with experiment.

    bench/tyk2_ranking.py docs/data/tyk2.csv --from tyk2 --plot docs/images/tyk2.svg

With --from, the edges of these campaigns' folders first go into the table, which keeps its rows of other edges. Runs of
the same leg in those folders are pooled. The published values, with their sources, are in docs/data. It needs hrex and
matplotlib.
"""

import argparse
import csv
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hrex._sdf import read_records
from hrex.campaign import EdgeResult, Estimate
from hrex.campaign._folder import read_outcomes
from hrex.campaign._ligands import analyze
from hrex.campaign._moderation import summarize_all
from hrex.campaign._table import KJ_PER_KCAL, Outcome, difference

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT / "docs" / "data"
LEGS = ["complex", "solvent"]
OF_A_LEG = ("dg_kcal_mol", "error_kcal_mol", "ns", "runs")
HEADER = ["ligand_a", "ligand_b", "ddg_kcal_mol", "error_kcal_mol", "gpu_seconds", "warnings"]

Point = tuple[Estimate, Estimate]
"""The reference and hrexd's value, in kcal/mol."""


def merge(folders: Iterable[Path]) -> list[EdgeResult]:
    """Runs with one seed are one run, which two folders may have at different lengths."""
    edges: dict[tuple[str, str], dict[tuple[str, int], tuple[float, Outcome]]] = {}
    for a, b, _, outcomes in (edge for folder in folders for edge in read_outcomes(folder)):
        runs = edges.setdefault((a, b), {})
        for outcome, result in ((each, each.result) for each in outcomes if each.result):
            identity = outcome.leg, result["seed"]
            if identity not in runs or runs[identity][0] < result["time"]:
                runs[identity] = result["time"], outcome
    return summarize_all([(a, b, LEGS, [run for _, run in runs.values()]) for (a, b), runs in sorted(edges.items())])


def in_kcal(estimate: Estimate | None) -> list[str]:
    return [f"{number / KJ_PER_KCAL:.3f}" for number in (estimate.value, estimate.error)] if estimate else ["", ""]


def read_table(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(line for line in path.read_text().splitlines() if not line.startswith("#")))


def row_of(edge: EdgeResult) -> list[str]:
    row = [edge.ligand_a, edge.ligand_b, *in_kcal(edge.ddg)]
    row += [f"{sum(edge.gpu_seconds.values()):.1f}", str(len(edge.warnings))]
    for leg in LEGS:
        row += [*in_kcal(edge.legs[leg]), f"{edge.times[leg] / 1000:.3f}", str(len(edge.repeats[leg]))]
    return row


def update_table(path: Path, edges: list[EdgeResult]) -> None:
    """The table outlasts the folders of earlier parts, so an edge without a ΔΔG replaces no row."""
    earlier = [list(row.values()) for row in read_table(path)] if path.exists() else []
    rows = {(row[0], row[1]): row for row in earlier + [row_of(edge) for edge in edges if edge.ddg]}
    with path.open("w", newline="") as stream:
        table = csv.writer(stream, lineterminator="\n")
        table.writerow(HEADER + [f"{leg}_{name}" for leg in LEGS for name in OF_A_LEG])
        table.writerows(sorted(rows.values()))


def estimate_in(row: Mapping[str, str], value: str, error: str = "", sign: int = 1) -> Estimate:
    return Estimate(sign * float(row[value]), float(row.get(error, 0)))


def centred(points: list[Point]) -> list[Point]:
    """ΔG is known only up to a constant, so hrexd's mean is moved to the reference's."""
    shift = float(np.mean([reference.value - own.value for reference, own in points]))
    return [(reference, Estimate(own.value + shift, own.error)) for reference, own in points]


def rms(points: list[Point]) -> float:
    return float(np.sqrt(np.mean([(own.value - reference.value) ** 2 for reference, own in points])))


def rms_in_errors(points: list[Point]) -> float:
    """About 1 if both sides' errors are honest."""
    return float(np.sqrt(np.mean([(miss.value / miss.error) ** 2 for miss in (difference(*each) for each in points)])))


def excess_costs_of_growing(edges: Mapping[tuple[str, str], Point]) -> list[float]:
    """How far hrexd lies above the reference, from the smaller ligand to the larger. A pocket that has not relaxed
    shifts these all the same way, which no cycle shows."""
    heavy_atom = re.compile(r"^(?: +-?\d+\.\d+){3} (?!H )[A-Z]", re.MULTILINE)
    sizes = {name: len(heavy_atom.findall(text)) for name, text in read_records(ROOT / "examples/tyk2/ligands.sdf")}
    return [
        float(np.sign(sizes[b] - sizes[a]) * (own.value - reference.value))
        for (a, b), (reference, own) in edges.items()
        if sizes[a] != sizes[b]
    ]


def draw(axes: Any, points: list[Point], quantity: str, reference: str) -> None:
    (x, x_errors), (y, y_errors) = np.array(
        [[(each.value, each.error) for each in point] for point in points]
    ).transpose(1, 2, 0)
    ends = np.array([min(*x, *y) - 0.6, max(*x, *y) + 0.6])
    axes.fill_between(ends, ends - 0.5, ends + 0.5, color="0.9", linewidth=0)
    axes.plot(ends, ends, color="0.4", linewidth=0.8)
    axes.errorbar(x, y, y_errors, x_errors, fmt="o", color="#0072b2", markersize=4, elinewidth=1)
    axes.set(xlim=ends, ylim=ends, aspect="equal", title=f"rms {rms(points):.2f} kcal/mol")
    axes.set(xlabel=f"{quantity}, {reference} (kcal/mol)", ylabel=f"{quantity}, hrexd (kcal/mol)")


def compare(rows: list[dict[str, str]]) -> dict[tuple[str, str], list[Point]]:
    """Prints the figures, and returns the points of each plot. Only the largest connected part has ligands in them."""
    seconds = sum(float(row["gpu_seconds"]) for row in rows)
    ddg = {
        (row["ligand_a"], row["ligand_b"]): estimate_in(row, HEADER[2], HEADER[3])
        for row in rows
        if row["ddg_kcal_mol"]
    }
    result = analyze([EdgeResult(a, b, value, dict.fromkeys(LEGS), [], []) for (a, b), value in ddg.items()])
    own = {ligand.name: ligand.dg for ligand in result.ligands if ligand.dg and ligand.part == 1}
    published = {row["ligand"]: row for row in read_table(DATA / "tyk2-published-ligands.csv")}
    openfe = {name: estimate_in(published[name], "openfe_dg", "openfe_error") for name in own}
    measured = {name: estimate_in(published[name], "measured_dg") for name in own}
    published_edges = {
        pair[::sign]: estimate_in(row, "openfe_ddg", "openfe_error", sign)
        for row in read_table(DATA / "tyk2-published-edges.csv")
        for pair in [(row["ligand_a"], row["ligand_b"])]
        for sign in (1, -1)
    }
    edges = {pair: (published_edges[pair], ddg[pair]) for pair in ddg if pair in published_edges}
    plots = {
        ("ΔΔG", "OpenFE 1.9.1"): list(edges.values()),
        ("ΔG", "OpenFE 1.9.1"): centred([(openfe[name], own[name]) for name in own]),
        ("ΔG", "measured"): centred([(measured[name], own[name]) for name in own]),
    }
    print(f"{len(ddg)} edges and {len(own)} ligands in {seconds / 60:.1f} GPU minutes. In kcal/mol:")
    print(f"the largest error of a ligand: {max(dg.error for dg in own.values()):.2f}")
    for (quantity, reference), points in plots.items():
        print(f"{quantity} against {reference}, rms: {rms(points):.2f}" if points else f"no {quantity} to compare")
    print(f"OpenFE's ΔG against measured, rms: {rms(centred([(measured[name], openfe[name]) for name in own])):.2f}")
    in_errors = [rms_in_errors(points) for (_, name), points in plots.items() if points and name != "measured"]
    print("the differences from OpenFE over their errors, rms:", " and ".join(f"{each:.2f}" for each in in_errors))
    if len(excess := excess_costs_of_growing(edges)) > 1:
        error = np.std(excess, ddof=1) / np.sqrt(len(excess))
        print(
            f"growing a ligand, on {len(excess)} edges, costs {np.mean(excess):.2f} ± {error:.2f} more than in OpenFE"
        )
    for cycle in result.cycles:
        print(f"the cycle {cycle.path} closes to {cycle.closure.value:.2f} ± {cycle.closure.error:.2f}")
    return {titles: points for titles, points in plots.items() if points}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path, help="each edge's result and GPU seconds")
    parser.add_argument("--from", dest="folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--plot", type=Path, metavar="SVG")
    options = parser.parse_args()
    if options.folders:
        edges = merge(options.folders)
        if not any(edge.ddg for edge in edges):
            parser.error("no edge in these folders has a ΔΔG")
        update_table(options.table, edges)
    plots = compare(read_table(options.table))
    if options.plot:
        figure = Figure(figsize=(3.4 * len(plots), 3.6), layout="constrained")
        for axes, (titles, points) in zip(figure.subplots(1, len(plots)), plots.items(), strict=True):
            draw(axes, points, *titles)
        figure.savefig(options.plot, metadata={"Date": None} if options.plot.suffix == ".svg" else None)


if __name__ == "__main__":
    main()
