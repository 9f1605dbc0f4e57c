"""Orientation restraints, RMSDs and radii of gyration, against OpenMM."""

import numpy as np
import openmm as mm
import pytest
from scipy.spatial.transform import Rotation

import saved_case
from openmm_oracle import save_inputs
from random_systems import Sample


def turned(sample, angle, noise):
    axis = sample.rng.normal(size=3)
    rotation = Rotation.from_rotvec(angle * axis / np.linalg.norm(axis))
    return rotation.apply(sample.positions) + sample.rng.normal(0, noise, (sample.count, 3)) + [5, -2, 9]


@pytest.mark.parametrize("angle", [0.02, 1, 3.1])
def test_orientation(rng, agree, angle):
    sample = Sample(rng, 700, "skewed", scattered=True)
    for atoms in [], sample.pick(3), sample.pick(300):
        sample.add(mm.OrientationRestraintForce(1e4, turned(sample, angle, 0.03), atoms))
    agree(sample)


def test_rmsd_and_radius_of_gyration(rng, agree):
    sample = Sample(rng, 300, "skewed")
    sample.positions += [40, 0, -70]
    for atoms in [], sample.pick(2), sample.pick(3), sample.pick(40):
        sample.add(mm.RMSDForce(turned(sample, 2, 0.05), atoms))
        sample.add(mm.RGForce(atoms))
    sample.add(mm.RMSDForce(-sample.positions))  # no rotation gives a mirror image
    agree(sample)


def test_a_group_on_its_reference_feels_nothing(rng, hrex, tmp_path):
    sample = Sample(rng, 20)
    sample.add(mm.RMSDForce(turned(sample, 2, 0)))
    sample.add(mm.RMSDForce(sample.positions, [4]))
    sample.add(mm.RGForce([7]))
    save_inputs(tmp_path, sample.system, sample.positions)
    by_force, _, forces = saved_case.ask_hrex(hrex, tmp_path, tmp_path)
    assert not by_force.any()
    assert not forces.any()


@pytest.mark.parametrize(
    ("force", "message"),
    [
        (mm.RGForce([1, 2, 1]), "atom 1 is given twice"),
        (mm.RGForce([1, 5]), "the index of one of the 5 atoms"),
        (mm.RMSDForce(np.eye(3), [0, 1, 2]), "3 reference positions, but the System has 5 atoms"),
        (mm.OrientationRestraintForce(1, np.outer(range(5), [1.0, 2, 3])), "lie along one line"),
    ],
)
def test_bad_groups_are_refused(rng, hrex, tmp_path, force, message):
    sample = Sample(rng, 5)
    save_inputs(tmp_path, sample.system, sample.positions)
    sample.add(force)
    (tmp_path / "bad.xml").write_text(mm.XmlSerializer.serialize(sample.system))
    assert message in hrex("energy", tmp_path / "bad.xml", tmp_path / saved_case.STATE, status=2).stderr
