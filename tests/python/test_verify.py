import json

import numpy as np
import openmm
import pytest

from client_support import expected, ladder_arguments, state_xml, unpacked, write_spring
from example_support import load_example
from harness import CASES, DEVICE, PRECISION, case_files
from hrex import BadInput
from hrex.verify import _oracle, main, verify


@pytest.fixture
def check(daemon):
    return lambda *inputs, **options: verify(*inputs, server=daemon.address, precision=PRECISION, **options)


@pytest.fixture
def command(daemon, capsys):
    def call(*words, status=0):
        found = main([*map(str, words), "--server", daemon.address, "--device", DEVICE, "--precision", PRECISION])
        said = capsys.readouterr()
        assert found == status, said
        return said

    return call


@pytest.fixture
def spoil(monkeypatch):
    """Changes the System that OpenMM evaluates, once hrexd has its own: the two then really differ."""

    def install(change):
        evaluate = _oracle.Oracle.evaluate

        def spoilt(self, states):
            change({type(force).__name__: force for force in self._system.getForces()})
            return evaluate(self, states)

        monkeypatch.setattr(_oracle.Oracle, "evaluate", spoilt)

    return install


def faults(verdict):
    return [check.name for check in verdict.checks if not check.agrees]


@pytest.mark.parametrize(
    ("case", "platform"),
    [("rbfe-vacuum", "Reference"), ("lj-switch", "Reference"), ("triclinic-charged", "CPU"), ("rbfe-solvent", "CPU")],
)
def test_no_false_alarm(case, platform, check):
    ladder = CASES / case / "states.tsv"
    rows = "".join(ladder.read_text().splitlines(keepends=True)[i] for i in (0, 1, 6)) if ladder.exists() else None
    verdict = check(*case_files(case), rows)
    assert (faults(verdict), verdict.platform, len(verdict.energies)) == ([], platform, 2 if rows else 1)


def test_ljpme_inside_an_atm_force(check):
    """Both grids are pinned, though OpenMM will not name an inner force's, and the inner parameter is set."""
    system, pairs = openmm.System(), openmm.NonbondedForce()
    pairs.setNonbondedMethod(pairs.LJPME)
    for charge in 0.5, -0.5, 0.3, -0.3:
        system.addParticle(10)
        pairs.addParticle(charge, 0.3, 2)
    pairs.addGlobalParameter("charging", 0)
    pairs.addParticleParameterOffset("charging", 1, 0.4, 0, 0)
    system.addForce(pairs)
    load_example("alchemical_transfer").add_transfer(system, [0], (0.9, 0, 0))
    state = state_xml(np.array([(0, 0, 0), (0.4, 0, 0), (0.9, 0.3, 0), (0.3, 0.5, 0.2)]), 2.1)
    verdict = check(system, state, "Lambda1 Lambda2 charging\n0.3 0.3 0\n0.3 0.3 1\n")
    assert (faults(verdict), len(verdict.energies)) == ([], 2)


def test_the_command_reports_each_state(command):
    report = json.loads(command(*ladder_arguments("hydration-vacuum"), "--json").out)
    energies = expected("hydration-vacuum")["energies"]
    assert report["agree"]
    wanted = [energies[0], *np.subtract(energies[1:], energies[0])]
    assert [row["openmm"] for row in report["energies"]] == pytest.approx(wanted, abs=1e-3)


def test_one_wrong_charge_is_caught_and_its_force_named(spoil, command):
    def change(forces):
        charge, *rest = forces["NonbondedForce"].getParticleParameters(700)
        forces["NonbondedForce"].setParticleParameters(700, charge * 1.03, *rest)

    spoil(change)
    said = command(*case_files("triclinic-charged"), status=1).out
    differing = [line.split("  ")[0] for line in said.splitlines() if line.endswith("DIFFERS")]
    assert {"1 NonbondedForce", "force, rms", "energy"} <= set(differing)
    assert not any("Harmonic" in name for name in differing)
    assert "DISAGREE" in said


def test_a_fault_in_the_last_state_alone_is_caught(spoil, check, tmp_path):
    spoil(lambda forces: forces["CustomBondForce"].setEnergyFunction("0.5*k*r^2 + 0.1*step(k-3000)"))
    system, state, _, ladder = write_spring(tmp_path)
    verdict = check(system, state, ladder)
    assert [(each.name, each.state) for each in verdict.checks if not each.agrees] == [
        ("0 CustomBondForce", 2),
        ("energy minus state 0's", 2),
    ]


def test_a_wrong_force_is_caught_where_the_energy_is_right(spoil, check, tmp_path):
    spoil(lambda forces: forces["CustomBondForce"].setEnergyFunction("0.5*k*r^2 + 10*(r-0.1)"))
    assert faults(check(*write_spring(tmp_path)[:2])) == ["force, rms", "force on atom 0"]


def test_an_openmm_without_the_net_charge_term(check, monkeypatch):
    """Takes the term out of this OpenMM's answers, as 8.2 gives them."""
    evaluate = _oracle._evaluate

    def without_term(context, group):
        energy, forces = evaluate(context, group)
        is_probe = context.getSystem().getNumParticles() == 1
        missing = -3.031091 if is_probe else -12.7689 if group == _oracle._RECIPROCAL_GROUP else 0
        return energy - missing, forces

    assert check(*case_files("triclinic-charged")).energies[0].net_charge_term == 0
    monkeypatch.setattr(_oracle, "_evaluate", without_term)
    verdict = check(*case_files("triclinic-charged"))
    assert verdict.agree
    assert verdict.energies[0].net_charge_term == pytest.approx(-12.7689, abs=1e-3)
    assert "lacks PME's net-charge term" in str(verdict)


def test_more_forces_than_openmm_has_groups(check, tmp_path):
    path, state, *_ = write_spring(tmp_path)
    system = openmm.XmlSerializer.deserialize(path.read_text())
    for index in range(1, 40):
        force = openmm.HarmonicBondForce()
        force.addBond(0, 1, 0, 200 * index)
        system.addForce(force)
    verdict = check(system, state, set={"k": 400})
    assert verdict.agree
    assert [each.openmm for each in verdict.by_force] == pytest.approx([2, *range(1, 40)])


@pytest.mark.parametrize("platform", ["Reference", "CPU"])
@pytest.mark.parametrize("gap", [0, 1e-3, 0.1])
@pytest.mark.parametrize("lambdas", [[0, 0.5, 1], [1, 0.5, 0]])
def test_a_decoupled_atom_that_clashes_is_no_alarm(gap, lambdas, platform, check):
    system, force = openmm.System(), openmm.CustomNonbondedForce("on*4*(x^2-x); x=1/(0.5*(1-on)+(r/0.3)^6)")
    force.addGlobalParameter("on", 0)
    for _ in range(3):
        system.addParticle(12)
        force.addParticle([])
    system.addForce(force)
    context = openmm.Context(system, openmm.VerletIntegrator(1), openmm.Platform.getPlatformByName("Reference"))
    context.setPositions([(1, 1, 1), (1 + gap, 1, 1), (1, 1.4, 1)])
    verdict = check(system, context.getState(getPositions=True), {"on": lambdas}, platform=platform)
    assert faults(verdict) == []
    has_numbers = (gap, platform) != (0, "CPU")  # that platform gives NaN in every state
    assert (verdict.agree, verdict.energies[1].error is not None) == (has_numbers, has_numbers)
    json.dumps(verdict.to_json(), allow_nan=False)


@pytest.mark.parametrize("platform", ["Reference", "CPU"])
def test_a_clash_widens_no_other_tolerance(platform, check, spoil):
    def judge(gap):
        """Atoms 0 and 1 repel each other, and the others are on a spring."""
        system, pairs = openmm.System(), openmm.CustomNonbondedForce("4*(0.3/r)^12")
        spring = openmm.CustomBondForce("0.5*k*r^2")
        spring.addGlobalParameter("k", 1000)
        spring.addBond(2, 3)
        for _ in range(4):
            system.addParticle(12)
            pairs.addParticle([])
        pairs.addExclusion(2, 3)
        system.addForce(pairs)
        system.addForce(spring)
        state = state_xml([(0, 0, 0), (gap, 0, 0), (2, 2, 2), (2.1, 2, 2)])
        return check(system, state, {"k": [1000, 2000]}, platform=platform)

    assert faults(judge(0.135)) == []  # its force is 5 × 10⁶
    spoil(lambda forces: forces["CustomBondForce"].setEnergyFunction("0.5*k*r^2 + 2e-4*k + 2*(r-0.1)"))
    assert {"1 CustomBondForce", "force, rms", "energy minus state 0's"} <= set(faults(judge(0.135)))


def test_states_are_not_compared_with_one_that_has_a_mild_clash(check, spoil, tmp_path):
    spoil(lambda forces: forces["CustomBondForce"].setEnergyFunction("0.5*k*r^2 + 0.2*delta(k-2000)"))
    verdict = check(*write_spring(tmp_path)[:2], {"k": [1e8, 1000, 2000]})
    assert [(each.name, each.state) for each in verdict.energies if not each.agrees] == [("energy minus state 1's", 2)]


def test_the_reference_platform_is_refused_in_a_triclinic_box(check):
    with pytest.raises(BadInput, match="triclinic"):
        check(*case_files("triclinic-charged"), platform="reference")


def test_bad_input_is_named(command, tmp_path):
    system, state = case_files("alanine-vacuum")
    assert "no platform Abacus" in command(system, state, "--platform", "Abacus", status=2).err
    assert "absent.xml" in command(system, tmp_path / "absent.xml", status=2).err
    assert "22" in command(system, case_files("rbfe-vacuum")[1], status=2).err
    (tmp_path / "cut.xml").write_text(unpacked("alanine-vacuum", "system.xml")[:2000])
    assert "line" in command(tmp_path / "cut.xml", state, status=2).err
