"""Even spacing as a job: its pilot, the ladder that it stores, and what is refused."""

import json

import numpy as np
import pytest

from daemon_lab import query
from harness import stand_in_host, wait_until
from toy_systems import BEAD_POSITIONS, bead_states, bead_tables, spring_run, system_xml

KT = 0.00831446261815324 * 300
STIFFNESS = 1000
SETTINGS = {"seed": 1, "timestep": 0.005, "friction": 20, "exchange_every": 0.1, "spacing": "even", "time": 100}


def table_of(rows):
    return "a b\n" + "".join(f"{a} {b}\n" for a, b in rows)


def well_run(client, rows, **fields):
    """One atom in a well whose centre is at (a^3, b / 10, 0), and whose floor is at 5 a."""
    force = (
        f'<Force type="CustomExternalForce" version="1" energy="{STIFFNESS / 2}*((x-a^3)^2+(y-b/10)^2+z^2)+5*a">'
        '<PerParticleParameters/><GlobalParameters><Parameter name="a" default="0"/><Parameter name="b" default="0"/>'
        '</GlobalParameters><Particles><Particle index="0"/></Particles></Force>'
    )
    system = client.load_system(xml=system_xml([12], force))["system"]
    return {"system": system, "positions": np.zeros((1, 3)), "table": table_of(rows)} | SETTINGS | fields


def rows_of(result):
    return np.array([[state["parameters"][name] for name in "ab"] for state in result["states"]])


def gaps_of(rows):
    """Between the centres of neighbours, in standard deviations."""
    centres = np.column_stack([rows[:, 0] ** 3, rows[:, 1] / 10])
    return np.linalg.norm(np.diff(centres, axis=0), axis=1) / np.sqrt(KT / STIFFNESS)


STRAIGHT = [(round(0.1 * i, 1), 0) for i in range(9)]


def test_states_move_to_equal_distances_and_the_free_energy_is_exact(daemon, client):
    job = client.submit(**well_run(client, STRAIGHT))["job"]
    result = client.finish(job)
    rows, given = rows_of(result), gaps_of(np.array(STRAIGHT))
    assert (result["spacing"], result["warnings"]) == ("even", [])
    assert rows[[0, -1]].tolist() == [[0, 0], [0.8, 0]]
    assert given.max() / given.mean() > 2.6
    assert gaps_of(rows) == pytest.approx(given.mean(), rel=0.35)
    assert min(result["acceptance"]) > 0.2
    for a, found, error in zip(rows[:, 0], result["free_energies"], result["free_energy_errors"], strict=True):
        assert found == pytest.approx(5 * a, abs=4 * error)
    assert (result["samples"], result["timings"]["scouting"] > 0) == (1000, True)

    plain = client.finish(client.submit(**well_run(client, STRAIGHT, spacing="given"))["job"])
    assert rows_of(plain).tolist() == [list(row) for row in STRAIGHT]
    assert result["delta_g_error"] < 0.8 * plain["delta_g_error"]

    ((stored,),) = query(daemon, "SELECT states FROM ladders WHERE job = ?", job)
    assert json.loads(stored) == result["states"]
    ((places,),) = query(daemon, "SELECT data FROM findings WHERE name = 'places'")
    assert np.frombuffer(places) == pytest.approx(10 * rows[:, 0])


def test_a_corner_stays_and_its_sides_share_the_states_by_their_lengths(client):
    bent = [(0, b / 4) for b in range(5)] + [(0.3, 1), (0.6, 1)]
    rows = rows_of(client.finish(client.submit(**well_run(client, bent))["job"])).tolist()
    assert rows.index([0, 1]) == 2  # the sides are 2 and 4.3 standard deviations long
    assert all(a == 0 or b == 1 for a, b in rows)
    assert rows == sorted(rows) and len(rows) == 7


@pytest.mark.parametrize(
    ("rows", "time"),
    [
        (STRAIGHT, 19),
        ([(0, 0), (0.3, 0)], 20),
        ([(0.1 * i, (0.1 * i) ** 2) for i in range(5)], 20),
        ([(0, 0), (0.3, 0), (0.1, 0), (0.1, 0), (0.1, 1)], 20),
    ],
    ids=["a short run", "two states", "a curve", "a turn and a repeated row"],
)
def test_there_is_no_pilot_where_it_could_not_help(client, rows, time):
    result = client.finish(client.submit(**well_run(client, rows, time=time))["job"])
    assert (result["spacing"], result["timings"]["scouting"]) == ("given", 0)
    assert rows_of(result).tolist() == [list(row) for row in rows]


def test_a_pause_a_kill_and_an_extension_change_no_bit(lab):
    daemon, client = lab.start(server={"checkpoint_seconds": 0.02})
    fields = {"timestep": 0.001, "equilibrate": 1, "repeats": 2, "frames_every": 1}
    expected = client.outcome(client.submit(**well_run(client, STRAIGHT, time=21, **fields))["job"])
    submit = well_run(client, STRAIGHT, time=20, key="again", **fields)
    job = client.submit(**submit)["job"]
    wait_until(lambda: client.watch(job=job)["phase"] != "preparation", "the pilot to start")
    client.pause(job=job)
    client.resume(job=job)
    wait_until(lambda: client.watch(job=job)["phase"] != "scouting", "the pilot to end")
    daemon.kill()
    client.close()
    client = lab.start_again(daemon)
    client.finish(job)
    assert client.submit(**submit)["job"] == job
    client.extend(job=job, time=1)
    assert client.outcome(job) == expected


@pytest.mark.usefixtures("needs_stand_in")
def test_the_cuda_engine_moves_and_samples_the_states_as_the_cpu_engine_does(lab):
    """Both engines draw the same noise."""
    results = {}
    for device in "cpu", "cuda":
        _, client = lab.start(device=device, env=stand_in_host(shuffle=1))
        fields = {"time": 20, "timestep": 0.05, "exchange_every": 0.5, "precision": "double"}
        results[device] = client.finish(client.submit(**well_run(client, STRAIGHT[::2], **fields))["job"])
    card, cpu = results["cuda"], results["cpu"]
    assert (card["device"], card["spacing"]) == ("cuda:0", "even")
    assert rows_of(card)[2, 0] > 0.55  # from 0.4; the middle is at 0.63
    assert rows_of(card) == pytest.approx(rows_of(cpu), abs=1e-5)
    assert card["free_energies"] == pytest.approx(cpu["free_energies"], abs=1e-3)


def test_a_pilot_that_blows_up_leaves_the_states_and_the_run_names_the_fault(client):
    job = client.submit(**well_run(client, STRAIGHT, timestep=0.25, exchange_every=25, friction=0, time=2500))["job"]
    assert client.wait(job)["status"] == "failed"
    result = client.result(job=job)
    assert "replica" in result["error"]["message"] and "the pilot blew up" in result["warnings"][0]
    assert rows_of(result).tolist() == [list(row) for row in STRAIGHT]


def test_what_cannot_be_respaced_is_refused(client):
    with_tables = bead_states(client, bead_tables(3)) | {"positions": BEAD_POSITIONS} | SETTINGS
    for fields, cause in [
        (with_tables, "parameter tables"),
        (spring_run(client, spacing="even", time=20, switch_time=1), "switches"),
        (well_run(client, [(i / 100, 0) for i in range(65)]), "at most 64 states"),
    ]:
        assert cause in str(client.refusal("submit", **fields))
