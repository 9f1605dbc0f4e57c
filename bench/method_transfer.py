"""Cases as the alchemical transfer method runs them, and their speed."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import openmm

import timing
from cases import Case, Fields
from hrexd import Client, serve
from setting import Row, Setting

GUEST = range(126, 156)
KCAL = 4.184
Leg = Sequence[tuple[float, float, float]]
"""Lambda1, Lambda2, and Uh in kcal/mol, from an end state to the middle."""

# AToM-OpenMM's usual schedule.
LEG: Leg = [(0, tenths / 10, 110) for tenths in range(6)] + [(tenths / 10, 0.5, 110) for tenths in range(1, 6)]


def both_legs(leg: Leg, conditions: Fields) -> list[dict[str, float]]:
    return [
        conditions | {"Lambda1": first, "Lambda2": second, "Uh": turn * KCAL, "Direction": direction}
        for direction in (1, -1)
        for first, second, turn in leg[::direction]
    ]


def plain_nonbonded(system: openmm.System) -> openmm.NonbondedForce:
    """Takes the coupled guest back into the NonbondedForce, and that and the soft cores out of the System."""
    forces = [copy.deepcopy(force) for force in system.getForces()]
    taken = openmm.NonbondedForce, openmm.CustomNonbondedForce, openmm.CustomBondForce
    for index in reversed(range(len(forces))):
        if isinstance(forces[index], taken):
            system.removeForce(index)
    old, soft_core = (next(force for force in forces if isinstance(force, kind)) for kind in taken[:2])
    guest_pairs = [force for force in forces if isinstance(force, openmm.CustomBondForce)][-1]
    new = openmm.NonbondedForce()
    new.setNonbondedMethod(new.PME)
    new.setCutoffDistance(old.getCutoffDistance())
    for atom in range(old.getNumParticles()):
        new.addParticle(*old.getParticleParameters(atom))
    for index in range(old.getNumParticleParameterOffsets()):
        _, atom, charge, *_ = old.getParticleParameterOffset(index)
        new.setParticleParameters(atom, charge, *soft_core.getParticleParameters(atom))
    for index in range(old.getNumExceptions()):
        new.addException(*old.getExceptionParameters(index))
    bonds = map(guest_pairs.getBondParameters, range(guest_pairs.getNumBonds()))
    lennard_jones = {(first, second): values for first, second, values in bonds}
    for index in range(old.getNumExceptionParameterOffsets()):
        _, exception, product, *_ = old.getExceptionParameterOffset(index)
        pair = tuple(old.getExceptionParameters(exception)[:2])
        new.setExceptionParameters(exception, *pair, product, *lennard_jones.get(pair, (1, 0)))
    return new


def with_atm(case: Case, system: openmm.System, inner: openmm.Force, ligand: range, **conditions: float) -> Case:
    """Its u1 has the ligand half a diagonal of the box away. The ladder runs through both legs."""
    atm = openmm.ATMForce(0, 0, 0.1 / KCAL, 110 * KCAL, 0, 200 * KCAL, 100 * KCAL, 1 / 16, 1)
    atm.addForce(inner)
    displacement = openmm.Vec3(*case.box.sum(axis=0) / 2)
    for atom in range(case.atoms):
        atm.addParticle(displacement * (atom in ligand))
    system.addForce(atm)
    return replace(case, system=openmm.XmlSerializer.serialize(system), ladder=both_legs(LEG, conditions))


def host_and_guest(setting: Setting) -> Case:
    """The case's Boresch restraint stays on, and acts on the guest where it is."""
    case = setting.library.load("host-guest")
    system = openmm.XmlSerializer.deserialize(case.system)
    conditions = {name: case.ladder[0][name] for name in ("temperature", "pressure")}
    return with_atm(case, system, plain_nonbonded(system), GUEST, lambda_restraints=1.0, **conditions)


def protein(setting: Setting) -> Case:
    """Ten waters stand in for a ligand."""
    case = setting.library.load("dhfr")
    system = openmm.XmlSerializer.deserialize(case.system)
    index = next(i for i, force in enumerate(system.getForces()) if isinstance(force, openmm.NonbondedForce))
    inner = copy.deepcopy(system.getForce(index))
    system.removeForce(index)
    return with_atm(case, system, inner, range(case.atoms - 30, case.atoms), temperature=300.0)


def half_way(setting: Setting, client: Client, case: Case) -> Case:
    """Walks up the first leg, so that there is room for the ligand in both places, and every state can start."""
    replicas = client.create_replicas(case, states=[0], constrain=True)
    client.call("minimize", replicas=replicas)
    for state in range(len(case.ladder) // 2):
        client.call("write_replicas", replicas=replicas, states=[state], thermalize=True, constrain=True)
        client.call("step", replicas=replicas, steps=max(25, round(500 * setting.scale)))
    frame = client.call("read_replicas", replicas=replicas, fields=["positions"])
    client.call("free_replicas", replicas=replicas)
    positions, box = (np.frombuffer(frame[name]).reshape(-1, 3) for name in ("positions", "boxes"))
    return replace(case, positions=positions, box=box)


def measure(make: Callable[[Setting], Case], setting: Setting) -> Fields:
    """One leg: more than a dozen processes gain OpenMM nothing."""
    if setting.target.device == "cpu":
        return {"skipped": "it samples a nanosecond of solvent, which takes a GPU"}
    with serve(setting.target) as client:
        case = half_way(setting, client, make(setting))
    leg = replace(case, ladder=case.ladder[: len(LEG)])
    return timing.server_run(setting, leg) | {"against": timing.openmm_run(setting, leg)}


MPS = "OpenMM under MPS"
ROWS = {
    "transfer": Row("host-guest with an ATMForce, 11 states", partial(measure, host_and_guest), MPS, 2),
    "transfer-dhfr": Row("dhfr with an ATMForce, 11 states", partial(measure, protein), MPS, 2),
}
