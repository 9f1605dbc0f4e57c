"""A binding free energy by the alchemical transfer method, for an atom in a rigid ring: small enough to integrate."""

import copy
from collections.abc import Iterable, Sequence

import numpy as np
import openmm

import hrex

RING = [(0.38 * np.cos(angle), 0.38 * np.sin(angle), 0.0) for angle in np.arange(8) * np.pi / 4]
SIGMA, EPSILON = 0.34, 3.0  # nm, kJ/mol
STIFFNESS = 400.0  # kJ/mol/nm², of the spring that defines the site
LAMBDAS = 0.0, 0.05, 0.2, 0.5


def add_transfer(system: openmm.System, ligand: Iterable[int], displacement: Sequence[float]) -> None:
    """Moves the NonbondedForce into an ATMForce, with the usual soft core, whose u1 has the ligand displaced."""
    atm = openmm.ATMForce(0, 0, 0.024, 460, 0, 837, 418, 1 / 16, 1)
    index = next(i for i, force in enumerate(system.getForces()) if isinstance(force, openmm.NonbondedForce))
    atm.addForce(copy.deepcopy(system.getForce(index)))
    system.removeForce(index)
    moved = set(ligand)
    for atom in range(system.getNumParticles()):
        atm.addParticle(openmm.Vec3(*displacement) * (atom in moved))
    system.addForce(atm)


def both_legs() -> list[dict[str, float]]:
    """From the bound state to the half-way one, and on to the ligand's being displaced."""
    legs = [(value, 1) for value in LAMBDAS] + [(value, -1) for value in reversed(LAMBDAS)]
    return [{"Lambda1": value, "Lambda2": value, "Direction": direction} for value, direction in legs]


def ring_and_guest() -> openmm.System:
    system, pairs = openmm.System(), openmm.NonbondedForce()
    for mass in [0] * len(RING) + [40]:
        system.addParticle(mass)
        pairs.addParticle(0, SIGMA, EPSILON)
    site = openmm.CustomExternalForce(f"{STIFFNESS / 2} * (x^2 + y^2 + z^2)")
    site.addParticle(len(RING))
    system.addForce(pairs)
    system.addForce(site)
    return system


def binding(client: hrex.Client, time: str = "1ns") -> tuple[float, float]:
    """The free energy of bringing the guest from afar into the site, and its error, in kJ/mol."""
    system = ring_and_guest()
    add_transfer(system, [len(RING)], (0, 0, 5))
    positions = np.array([*RING, (0, 0, 0)])
    job = client.submit(
        system, positions, both_legs(), time=time, timestep=0.004, exchange_every=0.4, friction=5, seed=1
    )
    result = job.wait(progress=False)
    assert result.delta_g is not None and result.delta_g_error is not None
    return -result.delta_g, result.delta_g_error


def main() -> None:
    with hrex.connect() as client:
        print("ΔG = {:.2f} ± {:.2f} kJ/mol, without the standard-state term".format(*binding(client)))


if __name__ == "__main__":
    main()
