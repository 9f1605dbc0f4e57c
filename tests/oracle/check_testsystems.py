#!/usr/bin/env python3
"""Compares hrex with OpenMM on the systems that export_testsystems.py saved, and prints the counts. Needs only NumPy.

    HREX_TEST_DEVICE=cuda HREX_TEST_PRECISION=mixed tests/oracle/check_testsystems.py build/testsystems/* --jobs 8

HREX_BIN works as in the tests. Exits with 1 if a system disagrees, or fails for any reason but a feature that hrexd
refuses by name.
"""

import argparse
import collections
import contextlib
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import harness
import saved_case


def check(folder):
    """Returns an outcome and its details. Each system has its own daemon, so that one's failure spares the rest."""
    try:
        with contextlib.closing(harness.Daemon()) as daemon, tempfile.TemporaryDirectory() as scratch:
            found = saved_case.ask_hrex(harness.Hrex(daemon.start().address), folder, Path(scratch))
    except AssertionError as error:
        features = saved_case.refusal(error)
        return ("refused", features) if features else ("FAILED", str(error).strip().splitlines()[-1])
    if not (folder / saved_case.EXPECTED).exists():
        return "FAILED", "OpenMM's results are missing: export it again"
    errors = saved_case.compare(found, folder)
    outcome = "agrees" if all(share <= 1 for share in errors.values()) else "DIFFERS"
    return outcome, "  ".join(f"{kind} {share:.2g}" for kind, share in errors.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--jobs", type=int, default=1, help="systems to check at a time")
    arguments = parser.parse_args()
    counts = collections.Counter()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for folder, (outcome, details) in zip(arguments.folders, pool.map(check, arguments.folders), strict=True):
            counts[outcome] += 1
            print(f"{outcome:10} {folder.name:45} {details}", flush=True)
    print(f"{counts.total()} systems;", ", ".join(f"{outcome}: {count}" for outcome, count in counts.most_common()))
    print(f"Figures are shares of the allowed error, on {harness.DEVICE} in {harness.PRECISION} precision.")
    sys.exit(bool(counts["DIFFERS"] or counts["FAILED"]))


if __name__ == "__main__":
    main()
