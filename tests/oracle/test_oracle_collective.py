"""CustomCVForce, against OpenMM."""

import gzip

import numpy as np
import openmm as mm
import pytest

import saved_case
from harness import case_files
from openmm_oracle import measure_errors, save_inputs
from random_systems import CUTOFF, Sample

ROWS = [{"s": 0.3, "inner": 1.0}, {"s": 0.0, "inner": 0.4}, {"s": 1.0, "inner": 2.0}]


def collective(energy, **variables):
    force = mm.CustomCVForce(energy)
    force.addGlobalParameter("s", 0.5)
    for name, variable in variables.items():
        force.addCollectiveVariable(name, variable)
    return force


def bonds(sample, count, periodic):
    force = mm.CustomBondForce("inner/(1 + exp(5*(r - length)))")
    force.addGlobalParameter("inner", 1)
    force.addPerBondParameter("length")
    force.setUsesPeriodicBoundaryConditions(periodic)
    for pair in sample.pairs(count):
        force.addBond(*pair, sample.numbers(1))
    return force


def centroids(sample, periodic):
    force = mm.CustomCentroidBondForce(3, "distance(g1, g2) + angle(g1, g2, g3)")
    force.setUsesPeriodicBoundaryConditions(periodic)
    force.addBond([force.addGroup(sample.pick(size)) for size in (1, 5, 20)])
    return force


@pytest.mark.parametrize("periodic", [False, True])
def test_every_kind_of_variable(rng, agree, periodic):
    sample = Sample(rng, 40, "skewed", scattered=periodic)
    angle, torsion, standard = mm.CustomAngleForce("theta"), mm.CustomTorsionForce("theta"), mm.PeriodicTorsionForce()
    compound, external = mm.CustomCompoundBondForce(3, "distance(p1, p3)*z2"), mm.CustomExternalForce("x + y^2")
    angle.addAngle(*sample.pick(3))
    torsion.addTorsion(*sample.pick(4))
    standard.addTorsion(*sample.pick(4), 2, 0.3, 4)
    compound.addBond(sample.pick(3))
    external.addParticle(7)
    for force in angle, torsion, standard, compound:
        force.setUsesPeriodicBoundaryConditions(periodic)
    reference = sample.positions + rng.normal(0, 0.1, (sample.count, 3))
    first = collective(
        "30*(rmsd - s)^2 + table(a, t)*rg + q*sin(c) + e*turn/u + d*g; u = 9 + p",
        rmsd=mm.RMSDForce(reference, sample.pick(20)),
        rg=mm.RGForce(),
        turn=mm.OrientationRestraintForce(50, reference),
        a=angle,
        t=torsion,
        p=standard,
        c=compound,
        e=external,
        q=bonds(sample, 300, periodic),
        unread=centroids(sample, periodic),
        d=centroids(sample, periodic),
        g=centroids(sample, periodic),
    )
    first.addTabulatedFunction("table", mm.Continuous2DFunction(4, 5, sample.numbers(20), 0, 3.2, -3.2, 3.2))
    sample.add(first)
    sample.add(centroids(sample, periodic))
    sample.add(collective("s*d^2", d=centroids(sample, periodic)))
    sample.add(collective("3*s"))
    sample.add(collective("(1 + none)^2", none=mm.CustomBondForce("r")))
    agree(sample, rows=ROWS)


def contacts(sample, method, groups=()):
    force = mm.CustomNonbondedForce("inner*w1*w2/(1 + (r/0.5)^6)")
    force.addGlobalParameter("inner", 1)
    force.addPerParticleParameter("w")
    force.setNonbondedMethod(getattr(force, method))
    force.setCutoffDistance(CUTOFF)
    for weight in sample.numbers(sample.count):
        force.addParticle([weight])
    for pair in sample.pairs(30):
        force.addExclusion(*pair)
    for group in groups:
        force.addInteractionGroup(*group)
    return force


@pytest.mark.parametrize("method", ["NoCutoff", "CutoffNonPeriodic", "CutoffPeriodic"])
def test_coordination_numbers(rng, agree, method):
    sample = Sample(rng, 40, "brick", scattered=method == "CutoffPeriodic")
    switched = contacts(sample, method, [(range(12), range(8, 40)), (range(5), range(3, 20))])
    switched.setUseSwitchingFunction(True)
    switched.setSwitchingDistance(0.6)
    sample.add(collective("(n - 20*s)^2", n=switched))
    sample.add(collective("n^2/1000", n=contacts(sample, method)))
    agree(sample, rows=ROWS)


def test_a_peptide_in_water(hrex, tmp_path):
    system, state = (
        mm.XmlSerializer.deserialize(gzip.decompress(path.read_bytes()).decode()) for path in case_files("charmm36")[:2]
    )
    positions = state.getPositions(asNumpy=True)._value
    reference = positions + np.random.default_rng(1).normal(0, 0.05, positions.shape)
    for index in reversed(range(system.getNumForces())):
        if isinstance(system.getForce(index), mm.NonbondedForce | mm.CustomNonbondedForce | mm.MonteCarloBarostat):
            system.removeForce(index)
    system.addForce(
        collective("5000*((rmsd - s)^2 + (rg - 2*s)^2)", rmsd=mm.RMSDForce(reference), rg=mm.RGForce(range(20)))
    )
    errors = measure_errors(hrex, tmp_path, system, positions, rows=[{"s": 0.1}, {"s": 0.4}])
    assert max(errors.values()) <= 1


def refusal(hrex, folder, sample, *forces):
    save_inputs(folder, sample.system, sample.positions)
    for force in forces:
        sample.add(force)
    (folder / "bad.xml").write_text(mm.XmlSerializer.serialize(sample.system))
    return hrex("energy", folder / "bad.xml", folder / saved_case.STATE, status=2).stderr


def test_other_variables_are_refused_by_name(rng, hrex, tmp_path):
    sample = Sample(rng, 10)
    corrected = contacts(sample, "CutoffPeriodic")
    corrected.setUseLongRangeCorrection(True)
    force = collective("a + b + c", a=mm.NonbondedForce(), b=collective("s"), c=corrected)
    assert saved_case.refusal(refusal(hrex, tmp_path, sample, force)) == (
        "NonbondedForce as a collective variable; CustomCVForce as a collective variable; "
        "a long-range correction in a collective variable"
    )


def test_a_fault_in_a_variable_has_its_line(rng, hrex, tmp_path):
    message = refusal(hrex, tmp_path, Sample(rng, 3), collective("a", a=mm.CustomBondForce("r*lenght")))
    assert "CustomBondForce: line 22" in message
    assert "lenght" in message


def test_too_many_pairs_are_refused(rng, hrex, tmp_path):
    sample = Sample(rng, 1100)
    sample.pairs = lambda count: []
    message = refusal(hrex, tmp_path, sample, collective("n", n=contacts(sample, "NoCutoff")))
    assert "smaller interaction groups" in message
