"""The host-guest case as the alchemical transfer method runs it, and its speed."""

import copy
from dataclasses import replace

import numpy as np
import openmm

import timing
from cases import Case, Fields
from hrexd import Client, serve
from setting import Row, Setting

GUEST = range(126, 156)
KCAL = 4.184
# AToM-OpenMM's usual schedule for one leg, as Lambda1 and Lambda2.
LEG = [(0.0, tenths / 10) for tenths in range(6)] + [(tenths / 10, 0.5) for tenths in range(1, 6)]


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


def as_transfer(case: Case) -> Case:
    """Its u1 has the guest half a diagonal of the box away. The case's Boresch restraint stays on, and acts on the
    guest where it is. The ladder runs through both legs, from the bound guest to the displaced one."""
    system = openmm.XmlSerializer.deserialize(case.system)
    atm = openmm.ATMForce(0, 0, 0.1 / KCAL, 110 * KCAL, 0, 200 * KCAL, 100 * KCAL, 1 / 16, 1)
    atm.addForce(plain_nonbonded(system))
    displacement = openmm.Vec3(*case.box.sum(axis=0) / 2)
    for atom in range(case.atoms):
        atm.addParticle(displacement * (atom in GUEST))
    system.addForce(atm)
    conditions = {name: case.ladder[0][name] for name in ("temperature", "pressure")} | {"lambda_restraints": 1.0}
    legs = [(*pair, 1.0) for pair in LEG] + [(*pair, -1.0) for pair in reversed(LEG)]
    ladder = [conditions | dict(zip(("Lambda1", "Lambda2", "Direction"), row, strict=True)) for row in legs]
    return replace(case, system=openmm.XmlSerializer.serialize(system), ladder=ladder)


def half_way(client: Client, case: Case, steps: int) -> Case:
    """Walks up the first leg, so that there is room for the guest in both places, and every state can start."""
    replicas = client.create_replicas(case, states=[0], constrain=True)
    client.call("minimize", replicas=replicas)
    for state in range(len(LEG)):
        client.call("write_replicas", replicas=replicas, states=[state], thermalize=True, constrain=True)
        client.call("step", replicas=replicas, steps=steps)
    frame = client.call("read_replicas", replicas=replicas, fields=["positions"])
    client.call("free_replicas", replicas=replicas)
    positions, box = (np.frombuffer(frame[name]).reshape(-1, 3) for name in ("positions", "boxes"))
    return replace(case, positions=positions, box=box)


def prepared(setting: Setting, client: Client) -> Case:
    return half_way(client, as_transfer(setting.library.load("host-guest")), max(25, round(500 * setting.scale)))


def measure(setting: Setting) -> Fields:
    """One leg: more than a dozen processes gain OpenMM nothing."""
    if setting.target.device == "cpu":
        return {"skipped": "it samples a nanosecond of solvent, which takes a GPU"}
    with serve(setting.target) as client:
        case = prepared(setting, client)
    leg = replace(case, ladder=case.ladder[: len(LEG)])
    return timing.server_run(setting, leg) | {"against": timing.openmm_run(setting, leg)}


ROWS = {"transfer": Row("host-guest with an ATMForce, 11 states", measure, "OpenMM under MPS", 2)}
