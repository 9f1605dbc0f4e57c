#!/usr/bin/env python3
"""Saves each system in openmmtools.testsystems, with OpenMM's energies and forces, for check_testsystems.py.

    micromamba create -y -p build/openmmtools -c conda-forge openmmtools
    build/openmmtools/bin/python tests/oracle/export_testsystems.py build/testsystems [NAME...]

A system that hrexd refuses gets its inputs alone, as OpenMM's Reference platform is slow on some. HREX_BIN works as in
the tests.
"""

import argparse
import contextlib
import inspect
import sys
import tempfile
from pathlib import Path

import numpy as np
import openmm as mm
from openmm import unit
from openmmtools import testsystems

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import harness
import saved_case
from openmm_oracle import save_expected, save_inputs

# Many systems start on a lattice or at a minimum, where forces vanish and pairs sit exactly on the cutoff.
JITTER_NM = 0.002

# This crystal's two ions need a thermal displacement: after the usual one their forces still cancel to 2% of the force
# between them, and no mesh gives that remainder to the allowed share. docs/inputs.md has the error there.
OWN_JITTER_NM = {"SodiumChlorideCrystal": 0.02}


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


def is_refused(hrex, folder):
    try:
        with tempfile.TemporaryDirectory() as scratch:
            saved_case.ask_hrex(hrex, folder, Path(scratch))
    except AssertionError as error:
        return bool(saved_case.refusal(error))
    return False


def export(hrex, name, folder):
    np.random.seed(1)
    sample = getattr(testsystems, name)()
    positions = np.array(sample.positions.value_in_unit(unit.nanometer), dtype=float)
    positions += np.random.default_rng(1).normal(0, OWN_JITTER_NM.get(name, JITTER_NM), positions.shape)
    positions = positions.round(6)  # halves the files
    pin_meshes(sample.system)
    folder.mkdir(parents=True, exist_ok=True)
    save_inputs(folder, sample.system, positions)
    if not is_refused(hrex, folder):
        save_expected(folder, sample.system, positions)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=all_names())
    arguments = parser.parse_args()
    with contextlib.closing(harness.Daemon()) as daemon:
        hrex = harness.Hrex(daemon.start().address)
        for name in arguments.names:
            export(hrex, name, arguments.folder / name)
            print(name, flush=True)


if __name__ == "__main__":
    main()
