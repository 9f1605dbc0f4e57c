"""Work that cannot be cut into short slices is refused, and dear work that can be is cut. On the CPU engine's rates."""

import itertools
import re

import numpy as np
import pytest

from daemon_lab import query
from toy_systems import nonbonded_xml, spring_replicas, spring_run, system_xml, water_inputs

NO_CUTOFF, CUTOFF, EWALD, PME = 0, 2, 3, 4


def gas_xml(atoms, method, edge, grid=0, tolerance=".0005"):
    force = nonbonded_xml(
        '<Particle eps="1" q=".1" sig=".34"/><Particle eps="1" q="-.1" sig=".34"/>' * (atoms // 2), "", 1
    )
    force = force.replace('method="2"', f'method="{method}"').replace('".0005"', f'"{tolerance}"')
    if grid:
        force = force.replace('alpha="0"', 'alpha="3"', 1)
        force = force.replace(' nx="0" ny="0" nz="0"', f' nx="{grid}" ny="{grid}" nz="{grid}"')
    return system_xml([40] * atoms, force, edge=edge)


def lattice(side):
    return 0.5 * np.array(list(itertools.product(range(side), repeat=3)), dtype=float)


def gas_run(client, side, method, edge=None, **options):
    xml = gas_xml(side**3, method, edge or side / 2, **options)
    inputs = {"system": client.load_system(xml=xml)["system"], "positions": lattice(side)}
    return inputs | {"temperature": 300, "time": 0.002, "minimize": False}


def assert_too_dear(error, *words):
    assert error.code == "limit_exceeded", error.message
    for word in ("step_seconds", *words):
        assert word in error.message


@pytest.mark.parametrize(
    ("side", "method", "options", "cause", "remedy"),
    [
        (30, NO_CUTOFF, {}, "NoCutoff", "Give it a cutoff"),
        (2, PME, {"edge": 4, "grid": 400}, "PME grid has 6.4e+07 points", "smaller grid"),
        (2, EWALD, {"edge": 14}, "Ewald sum", "Use PME"),
    ],
)
def test_a_system_whose_step_is_too_long_is_refused(lab, side, method, options, cause, remedy):
    _, client = lab.start(device="cpu")
    fields = gas_run(client, side, method, **options)
    assert_too_dear(client.refusal("submit", **fields), cause, remedy)
    assert_too_dear(client.refusal("define_states", system=fields["system"], temperature=300), cause, remedy)
    assert client.jobs()["jobs"] == []


def test_a_crowded_frame_is_refused_wherever_it_is_given(lab):
    _, client = lab.start(device="cpu")
    fields = gas_run(client, 34, CUTOFF)
    spread = fields["positions"]
    crowded = np.ones_like(spread)
    ladder = client.define_states(system=fields["system"], temperature=300)["ladder"]
    replicas = client.create_replicas(ladder=ladder, positions=spread)["replicas"]
    for op, request in [
        ("submit", fields | {"positions": crowded}),
        ("create_replicas", {"ladder": ladder, "positions": crowded}),
        ("write_replicas", {"replicas": replicas, "positions": crowded}),
        ("write_replicas", {"replicas": replicas, "boxes": 2.1 * np.eye(3)}),
        ("evaluate_frames", {"ladder": ladder, "positions": np.stack([spread, crowded])}),
    ]:
        assert_too_dear(client.refusal(op, **request), "on top of each other")
    assert client.read_replicas(replicas=replicas)["positions"] == spread.tobytes()
    client.evaluate(replicas=replicas)


def test_a_frame_that_an_atm_force_crowds_is_refused(lab):
    """In u1, each atom is moved onto the first."""
    _, client = lab.start(device="cpu")
    spread = lattice(34)
    head, pairs, tail = re.split("</?Forces>", gas_xml(len(spread), CUTOFF, 17))
    moves = "".join(f'<Particle type="offset" pi0="-1" pj0="-1" pi1="{atom}" pj1="0"/>' for atom in range(len(spread)))
    atm = f'<Force type="ATMForce" version="0" energy="u1"><Forces><Force>{pairs}</Force></Forces>'
    xml = f"{head}<Forces>{atm}<Particles>{moves}</Particles></Force></Forces>{tail}"
    ladder = client.define_states(system=client.load_system(xml=xml)["system"], temperature=300)["ladder"]
    assert_too_dear(client.refusal("create_replicas", ladder=ladder, positions=spread), "on top of each other")


def test_a_move_or_a_profile_that_is_too_long_is_refused(lab):
    _, client = lab.start(device="cpu", server={"step_seconds": 1e-4})
    _, replicas = spring_replicas(client, states=[0] * 500)
    assert_too_dear(client.refusal("profile", replicas=replicas, steps=1), "fewer replicas")
    run = spring_run(client, time=2, exchange_every=2, local_atoms=[0], local_steps=500, local_move_steps=500)
    assert_too_dear(client.refusal("submit", **run), "local move of 500 steps", "fewer steps")
    client.step(replicas=replicas[:2], steps=1)


def test_a_stored_run_that_is_too_dear_fails_until_the_limit_is_raised(lab):
    daemon, client = lab.start(device="cpu")
    job = client.submit(**gas_run(client, 10, CUTOFF) | {"time": 1e4})["job"]
    while client.watch(job=job, timeout=0.02)["progress"] == 0:
        pass
    daemon.stop()
    assert query(daemon, "SELECT steps > 0 FROM jobs") == [(1,)]
    config = daemon.folder / "hrexd.conf"
    config.write_text("[server]\nstep_seconds = 4e-4\n")  # enough for its atoms, but not for their pairs
    error = lab.start_again(daemon).wait(job)["error"]
    assert (error["code"], "where they are now" in error["message"]) == ("limit_exceeded", True)
    daemon.stop()
    config.write_text("")
    client = lab.start_again(daemon)
    client.resume(job=job)
    while (status := client.watch(job=job, timeout=0.02)["status"]) == "queued":
        pass
    assert status == "running"


def test_cutting_work_by_replicas_changes_no_bit(lab, tmp_path):
    moves = {"local_atoms": [0], "local_move_steps": 5, "water_atoms": [0], "water_radius": 0.6, "water_every": 20}
    moves |= {"water_proposals": 15, "water_chain_proposals": 10}
    results, widths = [], []
    for step_seconds in 2, 1e-4:
        trace = tmp_path / f"trace-{step_seconds}"
        _, client = lab.start(server={"step_seconds": step_seconds}, rig={"trace": trace})
        inputs = water_inputs(client)
        states = {"system": inputs["system"], "table": "temperature\n300\n310\n320\n"}
        job = client.submit(**inputs | states | moves, seed=1, time=0.24, exchange_every=0.08)["job"]
        outcome = client.outcome(job), client.result(job=job)["moves"]
        ladder = client.define_states(**states)["ladder"]
        replicas = client.create_replicas(ladder=ladder, positions=inputs["positions"], seed=1)["replicas"]
        replies = [
            client.minimize(replicas=replicas, max_evaluations=10),
            client.step(replicas=replicas, steps=10),
            client.step_local(replicas=replicas, atoms=[0], steps=10, move_steps=5),
            client.exchange_water(replicas=replicas, atoms=[0], radius=0.6, proposals=15, chain_proposals=10),
            client.read_replicas(replicas=replicas),
        ]
        results.append((outcome, [reply | {"id": None} for reply in replies]))
        widths.append(min(int(line.split()[1]) for line in trace.read_text().splitlines() if line.startswith("step")))
    assert widths == [3, 1]
    assert results[0] == results[1]
