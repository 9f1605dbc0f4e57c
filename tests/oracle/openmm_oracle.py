"""Compares `hrex energy` with OpenMM on one System and frame."""

import copy
import dataclasses

import numpy as np
import openmm as mm
from openmm import unit

import harness

# Errors are shares of the sum of the energies' sizes, and of the rms force.
TOLERANCES = {"double": {"energy": 2e-7, "forces": 2e-7}, "mixed": {"energy": 2e-5, "forces": 1e-4}}

# OpenMM integrates a CustomNonbondedForce's long-range correction in single precision, to about this share.
LONG_RANGE_ERROR = 1e-5


@dataclasses.dataclass
class Result:
    by_force: np.ndarray
    energies: np.ndarray  # one for each row of the ladder
    forces: np.ndarray


def _with_own_groups(system):
    """A copy in which each force's energy can be asked for alone."""
    system = copy.deepcopy(system)
    for index, force in enumerate(system.getForces()):
        force.setForceGroup(index)
        if isinstance(force, mm.NonbondedForce):
            force.setReciprocalSpaceForceGroup(-1)
    return system


def _open(system, positions, box, platform):
    context = mm.Context(system, mm.VerletIntegrator(0.001), mm.Platform.getPlatformByName(platform))
    if box is not None:
        context.setPeriodicBoxVectors(*box)
    context.setPositions(positions)
    context.computeVirtualSites()
    return context


def _energy(context, groups=-1):
    return context.getState(getEnergy=True, groups=groups).getPotentialEnergy().value_in_unit(unit.kilojoule_per_mole)


def _set_row(context, row):
    for name, value in row.items():
        context.setParameter(name, value)


def _ask_openmm(context, rows):
    _set_row(context, rows[0])
    by_force = [_energy(context, {index}) for index in range(context.getSystem().getNumForces())]
    forces = context.getState(getForces=True).getForces(asNumpy=True)
    energies = [sum(by_force)]
    for row in rows[1:]:
        _set_row(context, row)
        energies.append(_energy(context))
    return Result(
        np.array(by_force), np.array(energies), forces.value_in_unit(unit.kilojoule_per_mole / unit.nanometer)
    )


def _ask_hrex(hrex, folder, system, state, rows):
    (folder / "system.xml").write_text(mm.XmlSerializer.serialize(system))
    (folder / "state.xml").write_text(mm.XmlSerializer.serialize(state))
    lines = [["temperature", *rows[0]], *([300, *row.values()] for row in rows)]
    (folder / "states.tsv").write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))
    files = [folder / "system.xml", folder / "state.xml", "--ladder", folder / "states.tsv"]
    reply = hrex.json("energy", *files, "--forces", folder / "forces.txt")
    by_force = np.array([energy for _, energy in reply["by_force"]], dtype=float)
    return Result(by_force, np.array(reply["energies"], dtype=float), np.loadtxt(folder / "forces.txt", ndmin=2))


def _long_range_size(system, positions, box, rows, platform, expected):
    """How much of each row's energy OpenMM knows only to LONG_RANGE_ERROR."""
    bare = copy.deepcopy(system)
    corrected = [
        f for f in bare.getForces() if isinstance(f, mm.CustomNonbondedForce) and f.getUseLongRangeCorrection()
    ]
    if not corrected:
        return 0
    for force in corrected:
        force.setUseLongRangeCorrection(False)
    return np.abs(_ask_openmm(_open(bare, positions, box, platform), rows).energies - expected.energies).max()


def measure_errors(hrex, folder, system, positions, box=None, rows=({},), platform="Reference"):
    """Returns each kind of error as a share of what is allowed. `rows` are dictionaries of global parameters."""
    grouped = _with_own_groups(system)
    context = _open(grouped, positions, box, platform)
    state = context.getState(getPositions=True, getParameters=True)
    found = _ask_hrex(hrex, folder, system, state, rows)
    expected = _ask_openmm(context, rows)

    tolerance = TOLERANCES[harness.PRECISION if platform == "Reference" else "mixed"]
    size = max(1, np.abs(expected.by_force).sum(), np.abs(expected.energies).max())
    allowed = tolerance["energy"] * size
    allowed += LONG_RANGE_ERROR * _long_range_size(grouped, positions, box, rows, platform, expected)
    real = [not system.isVirtualSite(atom) for atom in range(system.getNumParticles())]
    force_size = max(np.sqrt(np.sum(real)), np.linalg.norm(expected.forces[real]))
    return {
        "by_force": np.abs(found.by_force - expected.by_force).max(initial=0) / allowed,
        "energies": np.abs(found.energies - expected.energies).max() / allowed,
        "forces": np.linalg.norm((found.forces - expected.forces)[real]) / force_size / tolerance["forces"],
    }
