"""Lennard-Jones and electrostatics in four dimensions: an atom's w takes the place of a soft core."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from hrex._inputs import Integers, Quantity, Reals, to_indices, to_real, to_reals
from hrex.errors import BadInput
from hrex.potentials._bonded import Terms, terms
from hrex.potentials._potential import Potential, check_atoms, to_rows, to_tuples

Electrostatics = Literal["reaction_field", "erfc"]

CUTOFF = 1.2
_COULOMB = 138.935456  # kJ/mol nm/e², as timemachine rounds it
_ATOM_COLUMNS = ("q", "s", "e", "w")
_PAIR_COLUMNS = ("qq", "sig", "eps", "dw")
_SCREENED = {
    "reaction_field": "1/d+d^2/(2*rc^3)-1.5/rc",
    "erfc": f"select(step(d-1.2), 0, erfc(2*d)/d*cos({math.pi / 2!r}*(d/1.2)^8)^3)",
}


def _pair_energy(coulomb: str, cutoff: float, electrostatics: Electrostatics) -> str:
    if electrostatics not in _SCREENED:
        raise BadInput(f"electrostatics: {electrostatics!r} is not one of {', '.join(_SCREENED)}")
    energy = f"select(step(d-rc), 0, select(eps, 4*eps*((sig/d)^12-(sig/d)^6), 0) + {coulomb})"
    return f"{energy}; f={_SCREENED[electrostatics]}; d=sqrt(r^2+dw^2); rc={cutoff!r}"


def to_cutoff(cutoff: Quantity) -> float:
    if not 0 < (length := to_real("cutoff", cutoff, "nanometer")) < math.inf:
        raise BadInput(f"cutoff: is {length}, but must be positive")
    return length


def atom_parameters(charges: Quantity, sigmas: Quantity, epsilons: Quantity, w: Quantity = 0.0) -> Reals:
    """Rows (q, s, e, w) = (charge·√138.935456, σ/2, √ε, w). An atom is whole at w = 0, and absent at the cutoff."""
    charge, sigma = to_reals("charges", charges, None), to_reals("sigmas", sigmas, "nanometer")
    epsilon = to_reals("epsilons", epsilons, "kilojoule/mole")
    if (epsilon < 0).any():
        raise BadInput("epsilons: must not be negative")
    columns = charge * math.sqrt(_COULOMB), sigma / 2, np.sqrt(epsilon), to_reals("w", w, "nanometer")
    try:
        return np.stack(np.broadcast_arrays(*columns), axis=-1)
    except ValueError as error:
        raise BadInput(f"charges, sigmas, epsilons and w have the shapes {[c.shape for c in columns]}") from error


def pair_parameters(parameters: ArrayLike, pairs: ArrayLike, removed: ArrayLike = (0, 0)) -> Reals:
    """Rows (qq, sig, eps, dw) for `pair_list`, mixed from the atoms' rows. `removed` holds the fractions that are taken
    from each pair's electrostatics and Lennard-Jones: (1/6, 1/2) for Amber's 1-4 pairs."""
    rows, indices = to_rows("parameters", parameters, _ATOM_COLUMNS), to_tuples("pairs", pairs, 2)
    check_atoms("pairs", indices, len(rows))
    kept = 1 - to_rows("removed", removed, ("electrostatics", "Lennard-Jones"), len(indices))
    (qi, si, ei, wi), (qj, sj, ej, wj) = rows[indices[:, 0]].T, rows[indices[:, 1]].T
    return np.column_stack([kept[:, 0] * qi * qj, si + sj, kept[:, 1] * ei * ej, wi - wj])


def pair_list(
    indices: ArrayLike,
    parameters: ArrayLike,
    *,
    cutoff: Quantity = CUTOFF,
    electrostatics: Electrostatics = "reaction_field",
    name: str = "NonbondedPairListPrecomputed",
) -> Terms:
    """The nonbonded energy of atoms (i, j), with rows (qq, sig, eps, dw) that are already mixed and scaled.

    `electrostatics` is a conducting reaction field, or timemachine's older erfc(2d)/d, switched off at 1.2 nm.
    """
    energy = _pair_energy("select(qq, qq*f, 0)", to_cutoff(cutoff), electrostatics)
    return terms(name, "bond", energy, " ".join(_PAIR_COLUMNS), 2, indices, parameters)


@dataclass(frozen=True, eq=False)
class _Atoms(Potential):
    cutoff: float
    electrostatics: Electrostatics

    def check(self, atom_count: int) -> None:
        if len(self.parameters) != atom_count:
            raise BadInput(f"{self.name}: has {len(self.parameters)} rows, but there are {atom_count} atoms")

    def _force(self, rows: Reals, periodic: bool) -> Any:
        import openmm

        energy = _pair_energy("q1*q2*f", self.cutoff, self.electrostatics)
        force = openmm.CustomNonbondedForce(f"{energy}; sig=s1+s2; eps=e1*e2; dw=w1-w2")
        force.setName(self.name)
        force.setNonbondedMethod(force.CutoffPeriodic if periodic else force.CutoffNonPeriodic)
        force.setCutoffDistance(self.cutoff)
        for column in _ATOM_COLUMNS:
            force.addPerParticleParameter(column)
        for row in rows.tolist():
            force.addParticle(row)
        return force


@dataclass(frozen=True, eq=False)
class _AllPairs(_Atoms):
    """What is left of the partly removed pairs is a pair list, whose rows follow from the atoms'."""

    left_out: Integers
    exclusions: Integers
    scaled: Integers
    removed: Reals

    def _rows(self) -> Reals:
        return self._without_left_out(self.parameters.copy(), [0, 2])

    def _without_left_out(self, table: Reals, columns: list[int]) -> Reals:
        table[..., self.left_out[:, None], columns] = 0
        return table

    def _remainder(self) -> Terms:
        rows = pair_parameters(self._rows(), self.scaled, self.removed)
        name = f"{self.name}ScaledExclusions"
        return pair_list(self.scaled, rows, cutoff=self.cutoff, electrostatics=self.electrostatics, name=name)

    def tables(self) -> dict[str, Reals]:
        return {self.name: self._rows()} | (self._remainder().tables() if len(self.scaled) else {})

    def forces(self, periodic: bool = True) -> list[Any]:
        force = self._force(self._rows(), periodic)
        for pair in self.exclusions.tolist():
            force.addExclusion(*pair)
        return [force, *(self._remainder().forces(periodic) if len(self.scaled) else ())]

    def gradient(self, du_dp: Mapping[Any, Reals]) -> Reals:
        total, rows = np.array(du_dp[self.name]), self._rows()
        if len(self.scaled):
            by_pair, kept, ones = du_dp[self._remainder().name], 1 - self.removed, np.ones(len(self.scaled))
            for own, other, sign in ((*self.scaled.T, 1), (*self.scaled.T[::-1], -1)):
                derivatives = np.column_stack(
                    [kept[:, 0] * rows[other, 0], ones, kept[:, 1] * rows[other, 2], sign * ones]
                )
                np.add.at(np.moveaxis(total, -2, 0), own, np.moveaxis(by_pair * derivatives, -2, 0))
        return self._without_left_out(total, [0, 1, 2, 3])


@dataclass(frozen=True, eq=False)
class _Group(_Atoms):
    rows: Integers
    columns: Integers

    def forces(self, periodic: bool = True) -> list[Any]:
        force = self._force(self.parameters, periodic)
        force.addInteractionGroup(self.rows.tolist(), self.columns.tolist())
        return [force]


def to_atom_set(name: str, atoms: ArrayLike, count: int) -> Integers:
    indices = np.unique(to_indices(name, atoms))
    check_atoms(name, indices, count)
    return indices


def nonbonded(
    parameters: ArrayLike,
    exclusions: ArrayLike = (),
    removed: ArrayLike = (1, 1),
    *,
    atoms: ArrayLike | None = None,
    cutoff: Quantity = CUTOFF,
    electrostatics: Electrostatics = "reaction_field",
    name: str = "Nonbonded",
) -> Potential:
    """All pairs of `atoms` (by default, of the System), with a row of `atom_parameters` for every atom of the System.

    `removed` holds the fractions that are taken from each excluded pair's electrostatics and Lennard-Jones. If some
    are not (1, 1), there is a second force, whose name ends in ScaledExclusions.
    """
    rows, pairs = to_rows(name, parameters, _ATOM_COLUMNS), to_tuples("exclusions", exclusions, 2)
    check_atoms("exclusions", pairs, len(rows))
    distinct, counts = np.unique(np.sort(pairs), axis=0, return_counts=True)
    if (counts > 1).any():
        raise BadInput(f"exclusions: the pair {distinct[counts.argmax()].tolist()} is listed twice")
    fractions = to_rows("removed", removed, ("electrostatics", "Lennard-Jones"), len(pairs))
    partly, everyone = (fractions != 1).any(axis=1), np.arange(len(rows))
    left_out = np.setdiff1d(everyone, everyone if atoms is None else to_atom_set("atoms", atoms, len(rows)))
    return _AllPairs(
        name, rows, to_cutoff(cutoff), electrostatics, left_out, distinct, pairs[partly], fractions[partly]
    )


def interaction_group(
    parameters: ArrayLike,
    rows: ArrayLike,
    columns: ArrayLike | None = None,
    *,
    cutoff: Quantity = CUTOFF,
    electrostatics: Electrostatics = "reaction_field",
    name: str = "NonbondedInteractionGroup",
) -> Potential:
    """The pairs of an atom in `rows` and one in `columns` (by default, all others), with `nonbonded`'s parameters."""
    table = to_rows(name, parameters, _ATOM_COLUMNS)
    first = to_atom_set("rows", rows, len(table))
    others = np.setdiff1d(np.arange(len(table)), first)
    second = others if columns is None else to_atom_set("columns", columns, len(table))
    if (both := np.intersect1d(first, second)).size:
        raise BadInput(f"{name}: atom {both[0]} is in both rows and columns")
    return _Group(name, table, to_cutoff(cutoff), electrostatics, first, second)
