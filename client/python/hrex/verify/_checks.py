"""How closely two correct programs agree, and the comparisons themselves."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hrex._inputs import Integers, Reals

# Past this, in kJ/mol or kJ/mol/nm, atoms overlap. The digits then depend on the last bits of a distance, hrexd may
# report an overflow, and the state has no weight whatever the exact figure.
CLASH = 1e7
_STRAIN = 1e4  # kJ/mol/nm, several times any thermal force. A few atoms past it would make up the whole rms


@dataclass(frozen=True)
class Tolerance:
    absolute: float
    relative: float

    def at(self, size: float) -> float:
        return self.absolute + self.relative * abs(size)


@dataclass(frozen=True)
class Tolerances:
    energy: Tolerance
    difference: Tolerance
    cancellation: float
    """The share of the sums that cancel in a difference between states that is added to its allowance."""
    position: float
    """How far rounding may move an atom, in nm. Times an energy's own largest force, it is added to its allowance."""
    rms_force: Tolerance
    one_force: Tolerance


def largest(forces: Reals) -> float:
    return float(np.abs(forces[np.isfinite(forces)]).max(initial=0))


# By the lesser precision of the two sides. Even in double, OpenMM integrates long-range corrections to 1e-5 only. In
# mixed, a pair at the cutoff may count on one side alone, which shows in the force on its atoms.
TOLERANCES = {
    "double": Tolerances(
        energy=Tolerance(2e-3, 2e-7),
        difference=Tolerance(2e-3, 1e-5),
        cancellation=0,
        position=0,
        rms_force=Tolerance(1e-3, 1e-6),
        one_force=Tolerance(0.02, 1e-5),
    ),
    "mixed": Tolerances(
        energy=Tolerance(0.02, 5e-6),
        difference=Tolerance(0.05, 1e-4),
        cancellation=5e-8,
        position=1e-6,
        rms_force=Tolerance(0.1, 2e-4),
        one_force=Tolerance(5, 1e-3),
    ),
}


@dataclass(frozen=True)
class Check:
    """One comparison. With no `error`, atoms clash, and there is no number to compare."""

    name: str
    state: int
    hrexd: float
    openmm: float
    error: float | None
    allowed: float
    net_charge_term: float = 0
    """The part of `hrexd` that this OpenMM lacks. It is not counted as error."""

    @property
    def share(self) -> float:
        """Of the allowed error."""
        if self.error is None:
            return 0
        return self.error / self.allowed if math.isfinite(self.error + self.allowed) else math.inf

    @property
    def agrees(self) -> bool:
        return self.share <= 1


def doubt(shifted: Reals) -> float:
    """What an allowance grows by, where OpenMM gives these values for one and the same energy."""
    return 2 * float(np.ptp(shifted))


def _is_beyond_compare(ours: Reals | float, theirs: Reals | float) -> Any:
    """Also where OpenMM has no number: it can make NaN of atoms that coincide, even if they do not interact."""
    return np.isnan(theirs) | (~np.less(ours, CLASH) & (np.abs(theirs) >= CLASH))


def compare(name: str, state: int, ours: float, theirs: float, allowed: float, missing: float = 0) -> Check:
    ours, theirs = float(ours), float(theirs)
    error = None if _is_beyond_compare(ours, theirs) else abs(ours - missing - theirs)
    return Check(name, state, ours, theirs, error, float(allowed), missing)


def compare_forces(state: int, ours: Reals, theirs: Reals, atoms: Integers, tolerances: Tolerances) -> list[Check]:
    """The rms over `atoms`, and the worst of them: one wrong term among many atoms hardly shows in the rms."""
    sizes = np.linalg.norm([ours, theirs, ours - theirs], axis=2)
    atoms = atoms[~_is_beyond_compare(sizes[0, atoms], sizes[1, atoms])]
    if not len(atoms):
        return [Check("force", state, math.nan, math.nan, None, math.nan)] * 2
    relaxed = atoms[sizes[1, atoms] < _STRAIN]
    our_rms, their_rms, rms_error = np.sqrt(np.mean(sizes[:, relaxed if len(relaxed) else atoms] ** 2, axis=1)).tolist()
    allowed = tolerances.one_force.absolute + tolerances.one_force.relative * sizes[1]
    atom = atoms[np.argmax(sizes[2, atoms] / allowed[atoms])]
    our_size, their_size, error = sizes[:, atom].tolist()
    return [
        Check("force, rms", state, our_rms, their_rms, rms_error, tolerances.rms_force.at(their_rms)),
        Check(f"force on atom {atom}", state, our_size, their_size, error, float(allowed[atom])),
    ]


def worst(checks: Iterable[Check]) -> Check:
    return max(checks, key=lambda check: (check.error is not None, check.share))
