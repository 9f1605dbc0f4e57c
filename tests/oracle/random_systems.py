"""Seeded random atoms, to which tests add forces."""

import itertools

import numpy as np
import openmm as mm

BOXES = {
    "cube": np.diag([2.4, 2.4, 2.4]),
    "brick": np.diag([2.1, 2.9, 2.5]),
    "skewed": np.array([[3.1, 0, 0], [0.9, 3.2, 0], [-1.1, 1.3, 3.0]]),
    "dodecahedron": np.array([[2.6, 0, 0], [0, 2.6, 0], [1.3, 1.3, 2.6 / np.sqrt(2)]]),
}
CUTOFF = 0.9
SPACING = 0.29


class Sample:
    """Atoms on a jittered lattice, so that none clash. `scattered` moves some of them by whole box vectors."""

    def __init__(self, rng, count, box="cube", scattered=False):
        self.rng = rng
        self.count = count
        self.box = BOXES[box] * rng.uniform(1, 1.02)  # a State's box is seldom the System's default
        self.system = mm.System()
        self.system.setDefaultPeriodicBoxVectors(*BOXES[box])
        for mass in rng.uniform(1, 30, count):
            self.system.addParticle(mass)
        side = max(2, int(np.ceil((2 * count) ** (1 / 3))))
        lattice = np.array(list(itertools.product(range(side), repeat=3))) * SPACING
        self.positions = rng.permutation(lattice)[:count] + rng.uniform(-0.04, 0.04, (count, 3)) - 0.3
        if scattered:
            self.positions += rng.integers(-1, 2, (count, 3)) @ self.box

    def add(self, force):
        self.system.addForce(force)
        return force

    def pick(self, count):
        return self.rng.choice(self.count, count, replace=False).tolist()

    def pairs(self, count):
        """Distinct pairs of atoms, each in either order."""
        every = self.rng.permutation(list(itertools.combinations(range(self.count), 2)))[:count]
        return [self.rng.permutation(pair).tolist() for pair in every]

    def numbers(self, count, low=0.5, high=2.0):
        return self.rng.uniform(low, high, count).tolist()

    def add_nonbonded(self, method):
        force = self.add(mm.NonbondedForce())
        force.setNonbondedMethod(getattr(mm.NonbondedForce, method))
        force.setCutoffDistance(CUTOFF)
        # Platforms differ in the grid that they derive, and in a skewed box in the sign of an even grid's last wave.
        force.setPMEParameters(3.1, *((21, 25, 27) if self.box[2, 0] else (20, 21, 24)))
        force.setLJPMEParameters(2.7, *((9, 15, 11) if self.box[2, 0] else (10, 9, 12)))
        for _ in range(self.count):
            force.addParticle(self.rng.uniform(-0.7, 0.8), self.rng.uniform(0.15, 0.3), self.rng.choice([0, 0.4, 0.9]))
        return force
