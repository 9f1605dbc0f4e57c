#!/usr/bin/env python3
"""Runs cases whose free energy is known, with many seeds, and says how often the stated error covers the truth.

    bench/error_coverage.py build/bin examples/cases/rbfe-solvent --seeds 8 --csv docs/data/coverage.csv

A case's value is in its reference.json. It needs only Python's standard library.
"""

import argparse
import csv
import json
import math
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from itertools import groupby, product
from pathlib import Path


@dataclass(frozen=True)
class Run:
    """Free energies are in kJ/mol."""

    case: str
    sampling: str
    time: str
    seed: int
    miss: float
    stated_error: float
    reference_error: float

    @property
    def sigmas(self) -> float:
        return abs(self.miss) / math.hypot(self.stated_error, self.reference_error)


def read_runs(path: Path) -> list[Run]:
    with path.open(newline="") as file:
        rows = list(csv.reader(file))[1:]
    return [Run(row[0], row[1], row[2], int(row[3]), float(row[4]), float(row[5]), float(row[6])) for row in rows]


def keep_runs(path: Path, runs: list[Run]) -> None:
    """They take the place of the file's runs of the same cases with the same sampling."""
    replaced = {(run.case, run.sampling) for run in runs}
    kept = [run for run in (read_runs(path) if path.exists() else []) if (run.case, run.sampling) not in replaced]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, [field.name for field in fields(Run)], lineterminator="\n")
        writer.writeheader()
        writer.writerows(map(asdict, kept + runs))


@contextmanager
def serve(programs: Path, device: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="hrexd-") as folder:
        address = f"ipc://{folder}/socket"
        words = ["--listen", address, "--data", folder, "--device", device, "--ready-fd", "1"]
        with subprocess.Popen(
            [programs / "hrexd", *words], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as daemon:
            try:
                if not daemon.stdout or not daemon.stdout.read(1):
                    sys.exit("hrexd did not start")
                yield address
            finally:
                daemon.terminate()


def run_case(options: argparse.Namespace, address: str, case: Path, seed: int) -> Run:
    words: list[str | Path] = [
        "run",
        case / "system.xml.gz",
        case / "state.xml.gz",
        "--ladder",
        case / "states.tsv",
        "--json",
    ]
    words += ["--time", options.time, "--timestep", "4fs", "--sampling", options.sampling, "--seed", str(seed)]
    command = [options.programs / "hrex", *words, "--server", address]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{case.name}, seed {seed}: {done.stderr.strip()}")
    result, reference = json.loads(done.stdout), json.loads((case / "reference.json").read_text())
    miss, stated = result["delta_g"] - reference["delta_g"], result["delta_g_error"] or math.inf
    return Run(case.name, options.sampling, options.time, seed, round(miss, 3), round(stated, 3), reference["error"])


def summarise(name: str, runs: Sequence[Run]) -> str:
    misses = [run.miss for run in runs]
    return (
        f"| {name} | {len(runs)} | {statistics.fmean(misses):+.2f} | {statistics.stdev(misses):.2f} "
        f"| {math.hypot(*misses) / math.sqrt(len(runs)):.2f} | {statistics.median(r.stated_error for r in runs):.2f} "
        f"| {sum(run.sigmas < 2 for run in runs) / len(runs):.0%} | {max(run.sigmas for run in runs):.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", type=Path, help="the folder with hrex and hrexd")
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--sampling", default="auto")
    parser.add_argument("--time", default="1ns", help="for each state")
    parser.add_argument("--seeds", type=int, default=4, help="at least 2")
    parser.add_argument("--csv", type=Path, help="keeps every run, for plot_coverage.py")
    options = parser.parse_args()
    with serve(options.programs, options.device) as address, ThreadPoolExecutor(16) as pool:
        wanted = product(options.cases, range(1, options.seeds + 1))
        runs = list(pool.map(lambda pair: run_case(options, address, *pair), wanted))
    if options.csv:
        keep_runs(options.csv, runs)
    print("| case | runs | mean miss | spread | rms miss | median stated error | within 2σ | worst, in σ |")
    print("|---" * 8 + "|")
    for name, group in groupby(runs, lambda run: run.case):
        print(summarise(name, list(group)))
    print(summarise("all", runs))


if __name__ == "__main__":
    main()
