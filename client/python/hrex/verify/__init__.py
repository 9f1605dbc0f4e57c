"""Compares hrexd with your own OpenMM on your system: each force's energy, the forces, and every state's energy."""

import argparse
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hrex._client import Client, connect
from hrex._inputs import Quantity, Reals, Table, Xml, to_xml
from hrex._replicas import Evaluation, Ladder
from hrex._text import complain
from hrex.errors import HrexError
from hrex.verify._checks import CLASH, TOLERANCES, Check, Tolerances, compare, compare_forces, doubt, largest, worst
from hrex.verify._verdict import Verdict

if TYPE_CHECKING:
    from hrex.verify._oracle import Oracle, Reference

__all__ = ["Check", "Verdict", "main", "verify"]

_MOST_EXCESS = 1000  # kJ/mol above the lowest state, of the one that the others are compared with


def verify(
    system: Xml,
    state: Xml,
    ladder: Table | None = None,
    *,
    set: Mapping[str, Quantity] | None = None,
    platform: str | None = None,
    server: str | None = None,
    server_key: str | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> Verdict:
    """`platform` is OpenMM's: by default Reference, or CPU in a triclinic box."""
    system_xml, state_xml = to_xml(system), to_xml(state)
    with connect(server, server_key=server_key, device=device, precision=precision) as client:
        oracle = _make_oracle(client, system_xml, state_xml, platform)
        loaded = client.load_system(oracle.pinned_system)
        with loaded.define_states(ladder, state=state_xml, set=set or {}) as states:
            replica = states.create_replicas(state_xml, states=[0])
            ours = replica[[0] * len(states)].evaluate(np.arange(len(states)), forces=True, by_force=True)
            energies = replica.energies()[0]  # as exchanges get them, which is another path than `evaluate`
    with np.errstate(invalid="ignore", over="ignore"):
        return _judge(states, ours, energies, oracle)


def _make_oracle(client: Client, system: bytes, state: bytes, platform: str | None) -> "Oracle":
    from hrex.verify._oracle import Oracle

    # hrexd reads the files first: its messages name the line, and OpenMM can crash on what is malformed.
    with client.load_system(system).define_states(state=state) as trial:
        trial.create_replicas(state)
    return Oracle(system, state, platform)


def _judge(states: Ladder, ours: Evaluation, energies: Reals, oracle: "Oracle") -> Verdict:
    theirs = oracle.evaluate([state.parameters for state in states.states])
    tolerances = TOLERANCES["double" if states.precision == oracle.precision == "double" else "mixed"]
    by_force = [
        _check_force(f"{index} {force['name'] or force['type']}", index, ours, theirs, oracle, tolerances)
        for index, force in enumerate(states.system.forces)
    ]
    forces = [
        compare_forces(state, ours.forces[state], reference.forces, oracle.real_atoms, tolerances)
        for state, reference in enumerate(theirs)
    ]
    return Verdict(
        device=states.device,
        precision=states.precision,
        openmm_version=oracle.version,
        platform=oracle.platform,
        platform_precision=oracle.precision,
        pme_grid=oracle.pme_grid,
        openmm_scatter=float(np.ptp(theirs[0].shifted.sum(axis=1))),
        by_force=by_force,
        forces=[worst(kind) for kind in zip(*forces, strict=True)],
        energies=_check_states(energies, theirs, tolerances),
    )


def _check_force(
    name: str, index: int, ours: Evaluation, theirs: list["Reference"], oracle: "Oracle", tolerances: Tolerances
) -> Check:
    checks = []
    for state, reference in enumerate(theirs):
        missing, cancelled = (reference.background, reference.self_energy) if index == oracle.pme_index else (0, 0)
        allowed = tolerances.energy.at(abs(reference.by_force[index]) + cancelled)
        allowed += tolerances.position * reference.largest_forces[index] + doubt(reference.shifted[:, index])
        checks.append(compare(name, state, ours.by_force[state, index], reference.by_force[index], allowed, missing))
    return worst(checks)


def _check_states(ours: Reals, theirs: list["Reference"], tolerances: Tolerances) -> list[Check]:
    """Free energies rest on the differences between states, so those are held closer than the totals could be. They
    are taken from the first state that has no clash, even a mild one, which would be part of every difference."""
    totals = np.array([reference.by_force.sum() for reference in theirs])
    sound = np.flatnonzero((ours < CLASH) & (totals < CLASH))
    sound = sound[totals[sound] <= totals[sound].min(initial=CLASH) + _MOST_EXCESS]
    checks = []
    for state, reference in enumerate(theirs):
        if not len(sound) or state == (base := sound[0]):
            allowed = tolerances.energy.at(np.abs(reference.by_force).sum() + reference.self_energy)
            allowed += tolerances.position * largest(reference.forces)
            allowed += doubt(reference.shifted.sum(axis=1))
            checks.append(compare("energy", state, ours[state], totals[state], allowed, reference.background))
        else:
            change, missing = totals[state] - totals[base], reference.background - theirs[base].background
            varying = np.abs(reference.by_force[reference.by_force != theirs[base].by_force]).sum()
            allowed = tolerances.difference.at(change) + tolerances.cancellation * (reference.self_energy + varying)
            allowed += tolerances.position * largest(reference.forces - theirs[base].forces)
            allowed += doubt((reference.shifted - theirs[base].shifted).sum(axis=1))
            name = f"energy minus state {base}'s"
            checks.append(compare(name, state, ours[state] - ours[base], change, allowed, missing))
    return checks


def _assignment(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=NUMBER") from None


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="hrex verify", description=__doc__)
    parser.add_argument("system", type=Path, metavar="SYSTEM")
    parser.add_argument("state", type=Path, metavar="STATE")
    parser.add_argument("--ladder", type=Path, metavar="FILE", help="check every state of this ladder")
    parser.add_argument("--set", type=_assignment, action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--platform", metavar="NAME", help="OpenMM's (Reference, or CPU in a triclinic box)")
    parser.add_argument("--server", metavar="ADDRESS", help="(HREX_SERVER)")
    parser.add_argument("--server-key", metavar="FILE", help="a tcp server's public key (HREX_SERVER_KEY)")
    parser.add_argument("--device", metavar="auto|cpu|cuda[:N]")
    parser.add_argument("--precision", choices=list(TOLERANCES))
    parser.add_argument("--json", action="store_true", help="print one object")
    options = vars(parser.parse_args(argv))
    as_json, options["set"] = options.pop("json"), dict(options["set"])
    try:
        verdict = verify(**options)
    except (HrexError, OSError, ImportError) as error:
        return complain("verify", error)
    print(json.dumps(verdict.to_json()) if as_json else verdict)
    return 0 if verdict.agree else 1
