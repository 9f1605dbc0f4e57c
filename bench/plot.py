"""Draws the two plots of docs/performance.md from what `run.py sizes copies` measured."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

from cases import Fields
from run import COPIES, SIZES

PROGRAMS = ("hrexd", "hrexd", "#0072b2"), ("against", "OpenMM", "#d55e00")


def draw(path: Path, results: list[Fields], x: str, y: Callable[[Fields, float], float], **labels: str) -> None:
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.subplots()
    for key, program, colour in PROGRAMS:
        points = [(result[x], y(result, result[key])) for result in results if result.get(key)]
        if points:
            axes.loglog(*zip(*points, strict=True), "o-", label=program, color=colour)
    axes.set(**labels)
    axes.grid(which="both", alpha=0.2)
    axes.legend(title=", ".join({result["model"] for result in results}))
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("folder", type=Path, help="for size.svg and replicas.svg")
    options = parser.parse_args()
    results = json.loads(options.json.read_text())
    options.folder.mkdir(parents=True, exist_ok=True)
    draw(
        options.folder / "size.svg",
        [results[name] for name in SIZES if name in results],
        "atoms",
        lambda result, microseconds: 1000 * microseconds / result["atoms"],
        title="One replica",
        xlabel="atoms",
        ylabel="ns of wall clock per atom-step",
    )
    draw(
        options.folder / "replicas.svg",
        [results[name] for name in COPIES if name in results],
        "replicas",
        lambda result, microseconds: 86.4e6 * result["timestep"] / microseconds,
        title="rbfe-solvent; OpenMM has a process per replica, under MPS",
        xlabel="replicas",
        ylabel="ns/day, summed over replicas",
    )


if __name__ == "__main__":
    main()
