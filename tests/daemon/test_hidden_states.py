"""The default sampling as a job: its scout, its twins, and what is stored of them."""

import random
import time

import numpy as np
import pytest

from daemon_lab import query
from harness import wait_until
from toy_systems import nonbonded_xml, spring_run, system_xml

KT = 0.00831446261815324 * 300
TILTS = [-2, 0, 2]
TURNING, DOUBLE = (1, 2, 3, 4), (0, 1, 2, 3)
CHAIN = np.array([[0.15, 0, 0], [0, 0, 0], [0, 0, 0.134], [0.15, 0, 0.134], [0.15, -0.15, 0.134]])


def atoms_xml(atoms):
    return " ".join(f'p{i + 1}="{atom}"' for i, atom in enumerate(atoms))


def chain_forces(rows=1):
    """Five carbons, C-C=C-C-C. Both torsions have two wells behind barriers of 20 kT, and nothing else feels them.

    The wells of the single bond are at +-90 degrees. The global `k` tilts them, as does the column `tilt`.
    """
    bonds = "".join(
        f'<Bond {atoms_xml((i, i + 1))} d="{length}" k="20000"/>' for i, length in enumerate([0.15, 0.134, 0.15, 0.15])
    )
    angles = "".join(f'<Angle {atoms_xml((i, i + 1, i + 2))} a="1.6" k="300"/>' for i in range(3))
    turning = f'<Torsion {atoms_xml(TURNING)} param1="0"/>' * rows
    return (
        f'<Force type="HarmonicBondForce" version="2" usesPeriodic="0"><Bonds>{bonds}</Bonds></Force>'
        f'<Force type="HarmonicAngleForce" version="2" usesPeriodic="0"><Angles>{angles}</Angles></Force>'
        '<Force type="PeriodicTorsionForce" version="2" usesPeriodic="0"><Torsions>'
        f'<Torsion {atoms_xml(DOUBLE)} k="25" periodicity="2" phase="{np.pi}"/></Torsions></Force>'
        '<Force type="CustomTorsionForce" name="turning" version="3" usesPeriodic="0"'
        f' energy="(25*(1+cos(2*theta))+(k+tilt)*sin(theta))/{rows}">'
        '<PerTorsionParameters><Parameter name="tilt"/></PerTorsionParameters>'
        f'<GlobalParameters><Parameter name="k" default="0"/></GlobalParameters><Torsions>{turning}</Torsions></Force>'
    )


SETTINGS = {"seed": 1, "timestep": 0.005, "friction": 10, "exchange_every": 0.1, "frames_every": 0.1}


def chain_run(client, **fields):
    system = client.load_system(xml=system_xml([12] * 5, chain_forces()))["system"]
    table = "k\n" + "".join(f"{tilt}\n" for tilt in TILTS)
    return {"system": system, "positions": CHAIN, "table": table} | SETTINGS | fields


def solvated_run(client, **fields):
    """The chain in a box with two waters that it does not feel, on a ladder of parameter tables."""
    rows = 5
    pairs = [((o + a, o + b), d) for o in (5, 8) for a, b, d in [(0, 1, 0.1), (0, 2, 0.1), (1, 2, 0.1 * 2**0.5)]]
    pair_force = nonbonded_xml('<Particle eps="0" q="0" sig=".3"/>' * 11, "", cutoff=0.3)
    constraints = "".join(f'<Constraint d="{d}" {atoms_xml(atoms)}/>' for atoms, d in pairs)
    xml = system_xml([12] * 5 + [16, 1, 1] * 2, chain_forces(rows) + pair_force, constraints=constraints)
    water = np.array([[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0]])
    inputs = {
        "system": client.load_system(xml=xml)["system"],
        "positions": np.concatenate([CHAIN, water + 0.6, water + 1.2]),
        "overrides": [{"table": "turning"}],
        "override_values": np.array([[[tilt]] * rows for tilt in TILTS], dtype=float),
    }
    return inputs | SETTINGS | fields


def exact(tilt):
    """The free energy, and the share of the well at +90 degrees."""
    angles = np.linspace(-np.pi, np.pi, 2000, endpoint=False)
    weights = np.exp(-(25 * (1 + np.cos(2 * angles)) + tilt * np.sin(angles)) / KT)
    return -KT * np.log(weights.sum()), weights[angles > 0].sum() / weights.sum()


def dihedrals(client, job, track, atoms):
    frames = client.fetch_all("fetch_frames", job=job, track=track)
    count = len(frames["samples"]) // 8
    a, b, c, d = np.frombuffer(frames["positions"], "<f4").reshape(count, -1, 3)[:, atoms].transpose(1, 0, 2)
    near, far = np.cross(b - a, c - b), np.cross(c - b, d - c)
    return np.arctan2(np.linalg.norm(c - b, axis=1) * np.sum((b - a) * far, axis=1), np.sum(near * far, axis=1))


def test_the_single_bond_turns_and_the_double_bond_does_not(daemon, client):
    job = client.submit(**chain_run(client, time=100))["job"]
    result = client.finish(job)
    assert result["hidden_states"]["twins"] > 0
    assert result["timings"]["scouting"] > 0
    assert result["delta_g_error"] < 0.5  # a run that stays in its first well is 4 kJ/mol off
    assert result["delta_g"] == pytest.approx(exact(2)[0] - exact(-2)[0], abs=3.5 * result["delta_g_error"])
    for track, tilt in enumerate(TILTS):
        upper = dihedrals(client, job, track, TURNING) > 0
        error = upper.reshape(10, -1).mean(axis=1).std(ddof=1) / np.sqrt(10)
        assert error < 0.08
        assert upper.mean() == pytest.approx(exact(tilt)[1], abs=4 * error)
        assert np.abs(dihedrals(client, job, track, DOUBLE)).max() < np.pi / 2

    (motion,) = result["motions"]
    assert motion["converged"] and motion["transitions"] > 20
    for shares, tilt in zip(motion["populations"], TILTS, strict=True):
        assert shares[1] == pytest.approx(exact(tilt)[1], abs=0.1)
    assert (motion["kind"], motion["atoms"]) == ("torsion", list(TURNING))
    assert [well["bottom"] for well in motion["wells"]] == pytest.approx([-np.pi / 2, np.pi / 2], abs=0.3)

    page = client.fetch_samples(job=job, count=50)
    states = np.frombuffer(page["series"]["walker_states"], "<i4").reshape(50, -1)
    angles = np.frombuffer(page["series"]["motion_angles"], "<f4").reshape(50, -1)
    assert np.sort(np.frombuffer(page["states"], "<i4").reshape(50, 3)).tolist() == [[0, 1, 2]] * 50
    assert angles[states == 1] == pytest.approx(dihedrals(client, job, 1, TURNING)[:50], abs=1e-4)

    client.delete(job=job)
    left = "SELECT (SELECT count(*) FROM series) + (SELECT count(*) FROM findings) + (SELECT count(*) FROM counters)"
    wait_until(lambda: query(daemon, left) == [(0,)], "the job's rows to go")


def test_twins_are_made_of_the_states_that_a_pilot_has_moved(client):
    result = client.finish(
        client.submit(**chain_run(client, table="k\n-2\n-1.9\n2\n", time=100, spacing="even"))["job"]
    )
    tilts = [state["parameters"]["k"] for state in result["states"]]
    assert tilts[::2] == [-2, 2] and abs(tilts[1]) < 1 and result["hidden_states"]["twins"] > 0
    for tilt, found, error in zip(tilts, result["free_energies"], result["free_energy_errors"], strict=True):
        assert error < 0.5 and found == pytest.approx(exact(tilt)[0] - exact(-2)[0], abs=3.5 * error)


def test_pauses_kills_and_extensions_change_no_bit(lab):
    """In a box, so the scout has a System of its own. It also has nearby states and both moves."""
    daemon, client = lab.start(server={"checkpoint_seconds": 0.02})
    moves = {"local_atoms": [2], "local_steps": 5, "water_atoms": [2], "water_radius": 0.5, "water_proposals": 2}
    fields = {"nearby_states": 1, "equilibrate": 2} | moves
    unbroken = client.submit(**solvated_run(client, time=21, **fields))["job"]
    expected = client.outcome(unbroken)
    assert client.result(job=unbroken)["hidden_states"]["twins"] == 2
    assert client.result(job=unbroken)["moves"]["local_moves"] == 3 * 210  # those of the user's replicas
    assert query(daemon, "SELECT local_moves FROM jobs") == [(3 * 210,)]

    job = client.submit(**solvated_run(client, time=20, **fields))["job"]
    wait_until(lambda: client.watch(job=job)["phase"] != "preparation", "the scout to start")
    client.pause(job=job)
    client.resume(job=job)
    wait_until(lambda: client.watch(job=job)["phase"] != "scouting", "the scout to end")
    moments = random.Random(1)
    for _ in range(4):
        time.sleep(moments.uniform(0, 0.2))
        daemon.kill()
        client.close()
        client = lab.start_again(daemon)
        wait_until(lambda client=client: client.watch(job=job)["status"] != "queued", "the job to resume")
        assert client.watch(job=job)["phase"] != "scouting"
    client.finish(job)
    client.extend(job=job, time=1)
    assert client.outcome(job) == expected
    series = "SELECT sample, name, data FROM series WHERE job = ? ORDER BY sample, name"
    assert query(daemon, series, job) == query(daemon, series, unbroken)


def test_damage_to_a_series_or_to_the_scouts_finding_is_found(lab):
    daemon, client = lab.start()
    job = client.submit(**chain_run(client, time=50))["job"]
    client.finish(job)
    query(daemon, "UPDATE series SET data = zeroblob(length(data)) WHERE sample = 7 AND name = 'motion_angles'")
    query(daemon, "DELETE FROM series WHERE sample = 12 AND name = 'walker_states'")
    assert client.fetch_samples(job=job, count=7)["count"] == 7
    assert "sample 7 " in str(client.refusal("fetch_samples", job=job))
    assert "sample 12 " in str(client.refusal("fetch_samples", job=job, start=8))
    query(daemon, "UPDATE findings SET data = zeroblob(length(data)) WHERE name = 'profiles'")
    client.extend(job=job, time=1)
    assert "scout" in client.wait(job)["error"]["message"]


def test_hidden_replicas_count_against_the_limits(lab):
    daemon, client = lab.start(limits={"replicas": 5})
    plain, enhanced = (client.submit(**chain_run(client, time=ps))["job"] for ps in (19, 50))
    assert client.finish(enhanced)["hidden_states"]["twins"] == 2
    costs = "SELECT hidden_replicas, fixed_bytes, sample_bytes FROM jobs WHERE id = ?"
    ((plain_costs,), (enhanced_costs,)) = (query(daemon, costs, job) for job in (plain, enhanced))
    assert (plain_costs[0], enhanced_costs[0]) == (0, 2)
    assert all(more > less for more, less in zip(enhanced_costs, plain_costs, strict=True))


@pytest.mark.parametrize("table", ["temperature\n300\n900\n", "k\n1000\n1500\n"])
def test_a_ladder_with_nothing_to_help_keeps_its_bits(client, table):
    fields = {"table": table, "time": 20, "timestep": 0.01, "equilibrate": 2, "frames_every": 1}
    plain, auto = (client.submit(**spring_run(client, sampling=way, **fields))["job"] for way in ("plain", "auto"))
    assert client.outcome(auto) == client.outcome(plain)


def test_independent_states_have_no_twins_and_no_exchanges(client):
    job = client.submit(**chain_run(client, time=20, sampling="independent"))["job"]
    result = client.finish(job)
    states = np.frombuffer(client.fetch_samples(job=job)["states"], "<i4").reshape(-1, len(TILTS))
    assert (states == range(len(TILTS))).all()
    assert (result["acceptance"], result["motions"]) == ([0, 0], [])
