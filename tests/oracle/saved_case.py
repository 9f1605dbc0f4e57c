"""A folder with hrex's inputs and OpenMM's results for them. Checking one takes only NumPy."""

import numpy as np

import harness

SYSTEM, STATE, LADDER, EXPECTED = "system.xml.xz", "state.xml.xz", "states.tsv", "expected.npz"

# Errors are shares of the sum of the energies' sizes, and of the rms force.
TOLERANCES = {"double": {"energy": 2e-7, "forces": 2e-7}, "mixed": {"energy": 2e-5, "forces": 1e-4}}

# OpenMM integrates a CustomNonbondedForce's long-range correction in single precision, to about this share.
LONG_RANGE_ERROR = 1e-5

# OpenMM sums the Ewald method's waves directly, and hrexd interpolates them from a mesh.
EWALD_SUM_FORCE_ERROR = 2e-5


def ask_hrex(hrex, folder, scratch):
    """Returns each force's energy, each state's energy, and the forces on the atoms."""
    files = [folder / SYSTEM, folder / STATE, "--ladder", folder / LADDER]
    reply = hrex.json("energy", *files, "--forces", scratch / "forces.txt")
    by_force = np.array([energy for _, energy in reply["by_force"]], dtype=float)
    return by_force, np.array(reply["energies"], dtype=float), np.loadtxt(scratch / "forces.txt", ndmin=2)


def compare(found, folder):
    """Returns each kind of error in what ask_hrex found, as a share of what is allowed."""
    by_force, energies, forces = found
    with np.load(folder / EXPECTED) as file:
        expected = dict(file)
    tolerance = TOLERANCES[harness.PRECISION if expected["is_double"] else "mixed"]
    size = max(1, np.abs(expected["by_force"]).sum(), np.abs(expected["energies"]).max())
    allowed = tolerance["energy"] * size + LONG_RANGE_ERROR * expected["long_range_size"]
    real = expected["is_real"]
    force_size = max(np.sqrt(np.sum(real)), np.linalg.norm(expected["forces"][real]))
    force_tolerance = max(tolerance["forces"], EWALD_SUM_FORCE_ERROR if expected.get("has_ewald_sum") else 0)
    return {
        "by_force": np.abs(by_force - expected["by_force"]).max(initial=0) / allowed,
        "energies": np.abs(energies - expected["energies"]).max() / allowed,
        "forces": np.linalg.norm((forces - expected["forces"])[real]) / force_size / force_tolerance,
    }


def refusal(error):
    """The features that a failed call of hrex named as unsupported, if that was why it failed."""
    return str(error).partition("does not support: ")[2].strip()
