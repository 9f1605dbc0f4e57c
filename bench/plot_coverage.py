"""Draws docs/validation.md's plot of coverage from the runs that error_coverage.py has kept."""

import argparse
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from error_coverage import read_runs

SAMPLINGS = ("auto", "default sampling", "#0072b2"), ("plain", "--sampling plain", "#d55e00")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("svg", type=Path)
    options = parser.parse_args()
    runs = read_runs(options.csv)
    cases = list(dict.fromkeys(run.case for run in runs))
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    misses, coverage = figure.subplots(1, 2, width_ratios=(3, 2))
    sigmas = np.linspace(0, 5, 251)
    coverage.plot(sigmas, [100 * math.erf(x / math.sqrt(2)) for x in sigmas], "k:", label="honest errors")
    for shift, (sampling, label, colour) in zip((-0.17, 0.17), SAMPLINGS, strict=True):
        own = [run for run in runs if run.sampling == sampling]
        rows = [cases.index(run.case) + shift for run in own]
        misses.plot([run.miss for run in own], rows, "o", color=colour, markersize=4, alpha=0.7)
        coverage.plot(sigmas, [100 * np.mean([run.sigmas < x for run in own]) for x in sigmas], colour, label=label)
    misses.set_xscale("symlog", linthresh=1)
    misses.set_xticks([-10, -3, -1, 0, 1, 3, 10], ["−10", "−3", "−1", "0", "1", "3", "10"])
    misses.set_yticks(range(len(cases)), cases)
    misses.set(xlabel="ΔG less its converged value, kJ/mol", ylim=(len(cases) - 0.5, -0.5))
    coverage.set(xlabel="stated errors", ylabel="runs within that many, %", xlim=(0, 5), ylim=(0, 101))
    coverage.legend(loc="lower right")
    for axes in misses, coverage:
        axes.grid(alpha=0.2)
    figure.savefig(options.svg, metadata={"Date": None})


if __name__ == "__main__":
    main()
