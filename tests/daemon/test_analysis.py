"""`result`: its warnings, its memory, and that nothing else waits for it."""

import itertools

import numpy as np
import pytest

from daemon_lab import query
from harness import wait_until
from toy_systems import spring_run, system_xml
from wire_client import RefusedError

STATES, SAMPLES = 40, 500
SAMPLE_BYTES = 8 * STATES**2


def well_run(client, centres):
    """One atom in a harmonic well, 0.05 nm wide, around each of these points of a plane."""
    xml = system_xml(
        [10],
        '<Force energy="500*((x-a)^2+(y-b)^2+z^2)" forceGroup="0" name="well" type="CustomExternalForce" version="1">'
        '<PerParticleParameters/><GlobalParameters><Parameter default="0" name="a"/><Parameter default="0" name="b"/>'
        '</GlobalParameters><Particles><Particle index="0"/></Particles></Force>',
    )
    table = "a b\n" + "".join(f"{a} {b}\n" for a, b in centres)
    system = client.load_system(xml=xml)["system"]
    fields = {"positions": np.zeros((1, 3)), "time": 200, "equilibrate": 5, "exchange_every": 0.4, "friction": 10}
    return client.finish(client.submit(system=system, table=table, seed=1, timestep=0.01, **fields)["job"])


def test_a_grid_of_states_is_warned_of_only_where_it_falls_apart(client):
    columns = [0, 0.1, 0.2, 0.3, 0.4]
    result = well_run(client, itertools.product([0, 0.1, 0.2], columns))
    assert result["overlap"][4][5] < 1e-4
    assert result["warnings"] == []
    assert result["delta_g"] == pytest.approx(0, abs=4 * result["delta_g_error"])

    result = well_run(client, itertools.product([0, 0.1, 0.42], columns))
    (gap,) = (warning.split() for warning in result["warnings"] if "barely overlap" in warning)
    assert (int(gap[1]) // 5, int(gap[3]) // 5) == (1, 2)


def test_a_runs_own_warnings_need_no_estimate(daemon, client):
    job = client.submit(**spring_run(client, time=40))["job"]
    assert client.finish(job)["warnings"] == []
    query(daemon, "INSERT INTO warnings VALUES (?, 'the minimisation ended early')", job)
    for estimate in True, False:
        assert client.result(job=job, estimate=estimate)["warnings"] == ["the minimisation ended early"]


def test_retries_are_warned_of(client):
    """The energy is not a number wherever the bond is stretched by more than three times its usual spread."""
    xml = system_xml(
        [40] * 2,
        '<Force energy="500*(r-0.3)^2+1e-6*sqrt(0.46-r)" forceGroup="0" name="spring" type="CustomBondForce"'
        ' usesPeriodic="0" version="3"><PerBondParameters/><GlobalParameters/><EnergyParameterDerivatives/>'
        '<Bonds><Bond p1="0" p2="1"/></Bonds></Force>',
    )
    fields = {"system": client.load_system(xml=xml)["system"], "table": None, "exchange_every": 1, "friction": 10}
    job = client.submit(**spring_run(client, time=200) | fields)["job"]
    client.wait(job)
    result = client.result(job=job)
    (warning,) = result["warnings"]
    assert len(result["retries"]) > 0
    assert f"blew up and was retried {len(result['retries'])} time" in warning


def wide_run(client, states=STATES, samples=SAMPLES, **fields):
    table = "k\n" + "".join(f"{1000 + 10 * state}\n" for state in range(states))
    return client.submit(**spring_run(client, time=0.004 * samples, exchange_every=0.004, table=table) | fields)["job"]


def with_budget(lab, daemon, host_bytes):
    daemon.stop()
    query(daemon, "DELETE FROM estimates")
    (daemon.folder / "hrexd.conf").write_text(f"[limits]\nhost_bytes = {host_bytes}\n")
    return lab.start_again(daemon)


def test_an_estimate_fits_a_budget_that_its_samples_would_not(lab):
    daemon, client = lab.start()
    job = wide_run(client)
    whole = client.finish(job)
    pieced = with_budget(lab, daemon, SAMPLES * SAMPLE_BYTES // 5).result(job=job)
    for field in "free_energies", "free_energy_errors", "overlap", "acceptance":
        assert pieced[field] == whole[field]

    client = with_budget(lab, daemon, 5 * SAMPLE_BYTES)
    assert "host_bytes" in client.refusal("result", job=job).message
    result = client.result(job=job, estimate=False)
    assert (result["samples"], result["states"], result["delta_g"]) == (SAMPLES, whole["states"], None)
    assert len(client.fetch_all("fetch_samples", job=job)["reduced_energies"]) == SAMPLES * SAMPLE_BYTES
    assert client.status()["users"][0]["host_bytes"] < SAMPLE_BYTES


def test_downloads_pass_estimates_and_these_can_be_stopped(lab):
    daemon, client = lab.start()
    job = wide_run(client, states=512, samples=12)
    client.wait(job)
    results = [client.send("result", job=job) for _ in range(8)]
    assert client.fetch_samples(job=job, count=1)["count"] == 1
    waiting = [request["request"] for request in client.status()["requests"] if request["op"] == "result"]
    assert len(waiting) == len(results)
    for stop in [client.send("stop", request=request) for request in waiting]:
        client.receive(stop)
    for result in results:
        with pytest.raises(RefusedError, match="cancelled"):
            client.receive(result)
    assert query(daemon, "SELECT * FROM estimates") == []


def test_a_job_that_is_cancelled_while_its_error_bar_is_checked_can_go_on(lab):
    _, client = lab.start()
    job = wide_run(client, samples=SAMPLES + 1, min_time=0.004 * SAMPLES, until_error=1e-6)
    wait_until(lambda: client.watch(job=job)["samples"] >= SAMPLES, "the end of the first stage")
    assert client.cancel(job=job)["status"] == "cancelled"
    client.resume(job=job)
    assert client.wait(job)["samples"] == SAMPLES + 1
