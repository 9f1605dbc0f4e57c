"""The free energy of alanine dipeptide in vacuum over its two backbone torsions, from a grid of umbrellas."""

import gzip
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import openmm

import hrex

CASE = Path(__file__).parent / "cases" / "alanine-vacuum"
TORSIONS = {"phi": (4, 6, 8, 14), "psi": (6, 8, 14, 16)}


def add_umbrellas(system: openmm.System) -> None:
    umbrellas = openmm.CustomCVForce("k*(2 - cos(phi - phi0) - cos(psi - psi0))")
    umbrellas.addGlobalParameter("k", 40)
    for name, atoms in TORSIONS.items():
        torsion = openmm.CustomTorsionForce("theta")
        torsion.addTorsion(*atoms)
        umbrellas.addCollectiveVariable(name, torsion)
        umbrellas.addGlobalParameter(f"{name}0", 0)
    system.addForce(umbrellas)


def sample(windows: int, **options: Any) -> hrex.Result:
    """A run records the variables of a CustomCVForce unasked."""
    system = openmm.XmlSerializer.deserialize(gzip.decompress((CASE / "system.xml.gz").read_bytes()).decode())
    add_umbrellas(system)
    centres = np.linspace(-np.pi, np.pi, windows, endpoint=False)
    ladder = [{"temperature": 300, "phi0": phi, "psi0": psi} for phi, psi in product(centres, centres)]
    return hrex.run(system, CASE / "state.xml.gz", ladder, **options)


def main() -> None:
    result = sample(12, time="200ps", out="umbrellas")
    surface = result.surface("phi", "psi")
    phi, psi = np.meshgrid(*np.degrees(surface.centres), indexing="ij")
    for side in phi < 0, phi > 0:
        at = np.unravel_index(np.nanargmin(np.where(side, surface.free_energies, np.nan)), phi.shape)
        value, error = surface.free_energies[at], surface.errors[at]
        print(f"phi {phi[at]:4.0f}, psi {psi[at]:4.0f}: {value:.1f} +- {error:.1f} kJ/mol")
    print("hrex report umbrellas draws the surface")


if __name__ == "__main__":
    main()
