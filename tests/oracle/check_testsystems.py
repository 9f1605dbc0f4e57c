#!/usr/bin/env python3
"""Compares hrex with OpenMM on every system in openmmtools.testsystems, and prints the counts.

    micromamba create -y -p build/openmmtools -c conda-forge openmmtools
    build/openmmtools/bin/python tests/oracle/check_testsystems.py [NAME...]

HREX_BIN, HREX_TEST_DEVICE and HREX_TEST_PRECISION work as in the tests. Exits with 1 if a system disagrees, or fails
for any reason but a feature that hrexd refuses by name.
"""

import argparse
import collections
import contextlib
import inspect
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import openmm as mm
from openmm import unit
from openmmtools import testsystems

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import harness
from openmm_oracle import measure_errors

REFUSAL = "does not support: "

# Many systems start on a lattice or at a minimum, where forces vanish and pairs sit exactly on the cutoff.
JITTER_NM = 0.002


def all_names():
    classes = inspect.getmembers(testsystems, inspect.isclass)
    return [name for name, kind in classes if issubclass(kind, testsystems.TestSystem) and kind.__base__ is not object]


def pin_meshes(system):
    """Fixes each PME grid at a size that every platform takes unchanged."""
    for force in system.getForces():
        if not isinstance(force, mm.NonbondedForce) or force.getNonbondedMethod() != mm.NonbondedForce.PME:
            continue
        tolerance = force.getEwaldErrorTolerance()
        alpha = np.sqrt(-np.log(2 * tolerance)) / force.getCutoffDistance().value_in_unit(unit.nanometer)
        box = [vector.value_in_unit(unit.nanometer) for vector in system.getDefaultPeriodicBoxVectors()]
        force.setPMEParameters(alpha, *(8 * int(1 + alpha * box[i][i] / (12 * tolerance**0.2)) for i in range(3)))


def check(hrex, name):
    """Returns an outcome and its details."""
    try:
        np.random.seed(1)
        sample = getattr(testsystems, name)()
        positions = np.array(sample.positions.value_in_unit(unit.nanometer), dtype=float)
    except Exception as error:
        return "not built", f"{type(error).__name__}: {error}"
    positions += np.random.default_rng(1).normal(0, JITTER_NM, positions.shape)
    pin_meshes(sample.system)
    try:
        with tempfile.TemporaryDirectory() as folder:
            errors = measure_errors(hrex, Path(folder), sample.system, positions)
    except mm.OpenMMException as error:
        return "not built", f"OpenMM: {error}"
    except AssertionError as error:
        message = str(error).strip().splitlines()[-1]
        return ("refused", message.split(REFUSAL)[1]) if REFUSAL in message else ("FAILED", message)
    outcome = "agrees" if all(share <= 1 for share in errors.values()) else "DIFFERS"
    return outcome, "  ".join(f"{kind} {share:.2g}" for kind, share in errors.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=all_names())
    names = parser.parse_args().names
    os.environ.setdefault("OPENMM_CPU_THREADS", "1")
    counts = collections.Counter()
    with contextlib.closing(harness.Daemon()) as daemon:
        hrex = harness.Hrex(daemon.start().address)
        for name in names:
            outcome, details = check(hrex, name)
            counts[outcome] += 1
            print(f"{outcome:10} {name:45} {details}", flush=True)
    print(f"{len(names)} systems;", ", ".join(f"{outcome}: {count}" for outcome, count in counts.most_common()))
    print(f"Figures are shares of the allowed error, on {harness.DEVICE} in {harness.PRECISION} precision.")
    sys.exit(bool(counts["DIFFERS"] or counts["FAILED"]))


if __name__ == "__main__":
    main()
