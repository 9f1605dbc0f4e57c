"""Temperature exchange of the villin headpiece in GBn2 implicit solvent: its energy and heat capacity in each state."""

from pathlib import Path
from typing import Any

import numpy as np

import hrex

CASE = Path(__file__).parent / "cases" / "villin-gbn2"
GAS_CONSTANT = 0.00831446261815324  # kJ/mol/K


def melt(client: hrex.Client, ladder: Any = CASE / "states.tsv", **options: Any) -> list[tuple[float, float, float]]:
    """Each temperature, with the mean potential energy and the heat capacity that its variance gives."""
    result = client.submit(CASE / "system.xml.gz", CASE / "state.xml.gz", ladder, **options).wait()
    rows = []
    for index, state in enumerate(result.states):
        energies = result.samples.potential_energies[result.samples.states == index]
        capacity = np.var(energies) / (GAS_CONSTANT * state.temperature**2)
        rows.append((state.temperature, float(np.mean(energies)), float(capacity)))
    return rows


def main() -> None:
    with hrex.connect() as client:
        for temperature, energy, capacity in melt(client, time="5ns", timestep="4fs"):
            print(f"{temperature:5.0f} K {energy:8.0f} kJ/mol {capacity:6.1f} kJ/mol/K")


if __name__ == "__main__":
    main()
