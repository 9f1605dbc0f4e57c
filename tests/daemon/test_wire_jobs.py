"""Runs: what they give, what is stored, and the commands that change them."""

import json
import math
import re

import numpy as np
import pytest

from daemon_lab import query
from harness import ROOT, wait_until
from toy_systems import SPRING_TABLE, argon_run, spring_run, spring_xml
from wire_client import f64, i32

THERMAL_ENERGY = 0.00831446261815324 * 300
ENDLESS = 1e7


def spring_free_energy(stiffness, length=0.3):
    variance = THERMAL_ENERGY / stiffness
    return -THERMAL_ENERGY * math.log(math.sqrt(variance) * (length**2 + variance))


def await_progress(client, job):
    wait_until(lambda: client.watch(job=job)["progress"] > 0, "the job to step")


def test_a_run_gives_the_exact_free_energy_and_all_it_stored(client):
    job = client.submit(**spring_run(client, time=300, friction=10, frames_every=30, name='it\'s "x"; --'))["job"]
    result = client.finish(job)
    json.dumps(result, allow_nan=False)
    assert 0 < result["delta_g_error"] < 0.05
    exact = spring_free_energy(2000) - spring_free_energy(1000)
    assert result["delta_g"] == pytest.approx(exact, abs=4 * result["delta_g_error"])
    assert result["free_energies"][-1] == result["delta_g"]
    assert result["reduced_free_energies"][-1] == pytest.approx(result["delta_g"] / THERMAL_ENERGY)
    assert len(result["acceptance"]) == 2
    assert np.sum(result["overlap"], axis=1) == pytest.approx(1)
    assert result["ns_per_day"] == pytest.approx(3 * 0.3 * 86400 / result["timings"]["sampling"])
    assert (result["samples"], result["frames"], result["name"]) == (3000, 10, 'it\'s "x"; --')
    assert client.result(job=job) | {"id": 0} == result | {"id": 0}

    samples = client.fetch_all("fetch_samples", job=job)
    states, reduced = i32(samples["states"], 3000, 3), f64(samples["reduced_energies"], 3000, 3, 3)
    assert (np.sort(states) == [0, 1, 2]).all()
    for track, stiffness in enumerate([1000, 1500, 2000]):
        frames = client.fetch_all("fetch_frames", job=job, track=track)
        numbers = np.frombuffer(frames["samples"], "<i8")
        positions = np.frombuffer(frames["positions"], "<f4").reshape(10, 2, 3)
        energies = 0.5 * stiffness * (np.linalg.norm(positions[:, 0] - positions[:, 1], axis=1) - 0.3) ** 2
        replicas = np.argmax(states[numbers] == track, axis=1)
        assert energies / THERMAL_ENERGY == pytest.approx(reduced[numbers, replicas, track], abs=1e-3)
        last = client.fetch_last(job=job, track=track)
        assert (last["state"], last["replica"], last["parameters"]) == (track, replicas[-1], {"k": stiffness})
        assert f64(last["positions"], 2, 3) == pytest.approx(positions[-1], abs=1e-5)
        assert last["time"] == pytest.approx(300)
    assert client.fetch_all("fetch_input", job=job, input="system")["data"].decode() == spring_xml()
    assert client.fetch_input(job=job, input="table", start=2, count=4)["data"].decode() == SPRING_TABLE[2:6]
    assert client.refusal("fetch_input", job=job, input="frame").code == "not_found"
    assert client.refusal("fetch_last", job=job, track=3).field == "track"


def test_pages_fit_the_message_limit(lab):
    _, client = lab.start(limits={"message_bytes": "4K"})
    job = client.submit(**spring_run(client, time=20))["job"]
    client.finish(job)
    assert 1 < client.fetch_samples(job=job)["count"] < 20
    states = i32(client.fetch_all("fetch_samples", job=job)["states"], 200, 3)
    assert (i32(client.fetch_samples(job=job, start=197, count=2)["states"], 2, 3) == states[197:199]).all()
    assert client.fetch_samples(job=job, start=999)["count"] == 0


def test_plain_dynamics_and_ladders_of_temperatures(client):
    plain = client.finish(client.submit(**spring_run(client, time=1, table=None, replicas=4, frame_atoms=[1]))["job"])
    assert (plain["replicas"], plain["acceptance"]) == (4, [])
    assert client.fetch_frames(job=plain["job"], track=3)["atoms"] == 1
    assert list(i32(client.fetch_input(job=plain["job"], input="frame_atoms")["data"])) == [1]
    tempering = client.finish(client.submit(**argon_run(client, time=2))["job"])
    assert [tempering[key] for key in ("free_energies", "free_energy_errors", "delta_g", "delta_g_error")] == [None] * 4
    assert tempering["equilibrate"] == pytest.approx(0.2)


def test_a_random_seed_is_recorded(client):
    first = client.finish(client.submit(**spring_run(client, time=1, seed=None))["job"])
    second = client.finish(client.submit(**spring_run(client, time=1, seed=None))["job"])
    again = client.finish(client.submit(**spring_run(client, time=1, seed=first["seed"]))["job"])
    assert first["digest"] == again["digest"] != second["digest"]


def test_a_retried_submit_runs_once(client):
    fields = spring_run(client, time=1, seed=None, key="once")
    replies = [client.receive(request) for request in [client.send("submit", **fields) for _ in range(4)]]
    assert len({reply["job"] for reply in replies}) == 1
    assert sorted(reply["existing"] for reply in replies) == [False, True, True, True]
    client.finish(replies[0]["job"])
    client.free_system(system=fields["system"])
    assert client.submit(**fields | {"table": client.send_ahead(SPRING_TABLE.encode())})["status"] == "done"
    assert client.refusal("submit", **fields | {"time": 2}).code == "conflict"


def test_company_pauses_and_extension_change_no_bit(client):
    fields = argon_run(client, time=20, equilibrate=1, frames_every=2)
    alone = client.outcome(client.submit(**fields)["job"])
    company = client.submit(**argon_run(client, time=ENDLESS, seed=2, exchange_every=0.068))["job"]
    job = client.submit(**fields | {"time": 4})["job"]
    client.finish(job)
    commands = [("extend", {"time": 6}), ("pause", {}), ("extend", {"time": 4}), ("resume", {})]
    commands += [("extend", {"time": 6}), ("cancel", {}), ("resume", {})]
    replies = [client.receive(request) for request in [client.send(op, job=job, **more) for op, more in commands]]
    assert replies[0]["total_samples"] == 50
    assert [replies[i]["status"] for i in (1, 2, 5)] == ["paused", "paused", "cancelled"]
    assert client.outcome(job) == alone
    client.cancel(job=company)


def test_a_job_is_paused_fetched_cancelled_and_deleted(daemon, client):
    job = client.submit(**spring_run(client, length=0.31, time=ENDLESS))["job"]
    await_progress(client, job)
    running = client.watch(job=job, timeout=0.05)
    assert (running["status"], running["phase"]) == ("running", "sampling")
    assert running["eta"] > 0
    assert job in [line["job"] for line in client.status()["jobs"]]
    assert client.refusal("delete", job=job).code == "conflict"
    paused = client.pause(job=job)
    assert paused["samples"] == client.fetch_samples(job=job)["total"] > 0
    assert client.watch(job=job, timeout=0.05)["progress"] == paused["progress"]
    assert client.result(job=job)["digest"] is None
    watch = client.send("watch", job=job, timeout=60)
    assert client.cancel(job=job)["status"] == client.receive(watch)["status"] == "cancelled"
    assert client.refusal("pause", job=job).code == "conflict"
    system = running["system"]
    assert query(daemon, "SELECT count(*) FROM blobs WHERE name = ?", system) == [(1,)]
    client.delete(job=job)
    for op in "watch", "result", "cancel", "delete":
        assert client.refusal(op, job=job).code == "not_found"
    assert query(daemon, "SELECT count(*) FROM samples WHERE job = ?", job) == [(0,)]
    assert query(daemon, "SELECT count(*) FROM blobs WHERE name = ? OR name LIKE ?", system, f"%/{job}/%") == [(0,)]


def test_results_can_be_fetched_while_running(lab):
    _, client = lab.start(server={"checkpoint_seconds": 0.02})
    job = client.submit(**spring_run(client, time=ENDLESS, exchange_every=2))["job"]
    wait_until(lambda: client.watch(job=job)["samples"] > 20, "samples to be stored")
    result = client.result(job=job)
    assert result["status"] == "running"
    assert math.isfinite(result["delta_g"])
    assert client.fetch_last(job=job, track=0)["step"] > 0


def test_a_run_that_blows_up_fails_alone(daemon, client):
    doomed = client.submit(**spring_run(client, time=1e5, timestep=10, exchange_every=1e4))["job"]
    sound = client.submit(**spring_run(client, time=10))["job"]
    error = client.wait(doomed)["error"]
    assert error["code"] == "blown_up"
    assert re.search(r"replica \d.*step \d+.*atom \d", error["message"])
    retries = client.result(job=doomed)["retries"]
    assert len(retries) >= 20
    assert retries[0]["code"] == "blown_up"
    assert f"job {doomed}: replicas went back" in daemon.log()
    assert client.finish(sound)["retries"] == []


def test_a_run_stops_at_its_target_with_the_bits_of_one_that_long(client):
    fields = spring_run(client, time=1000, friction=10, frames_every=1)
    job = client.submit(**fields, until_error=0.03, min_time=1)["job"]
    result = client.finish(job)
    assert 0 < result["delta_g_error"] <= result["until_error"] == 0.03
    assert result["min_time"] < result["time"] < 1000
    assert (result["progress"], result["phase"]) == (1, "finished")
    assert client.outcome(job) == client.outcome(client.submit(**fields | {"time": result["time"]})["job"])
    client.extend(job=job, time=1)
    assert client.finish(job)["samples"] == result["samples"] + 10
    missed = client.finish(client.submit(**fields | {"time": 2}, until_error=1e-6)["job"])
    assert missed["samples"] == 20
    assert "the time ran out" in missed["warnings"][-1]


def test_jobs_are_listed_in_pages(client):
    jobs = [client.submit(**spring_run(client, time=0.1))["job"] for _ in range(3)]
    assert [line["job"] for line in client.jobs(count=2)["jobs"]] == jobs[:0:-1]
    assert client.jobs(before=jobs[1], count=1)["jobs"][0]["job"] == jobs[0]


def test_the_database_has_jobs_requests_and_usage(lab):
    daemon, client = lab.start()
    result = client.finish(client.submit(**argon_run(client, time=4))["job"])
    _, replicas = client.case_replicas("alanine-vacuum")
    client.step(replicas=replicas, steps=10)
    user, device = client.hello()["user"], result["device"]
    row = query(daemon, "SELECT owner, status, model, digest, sampling_seconds FROM jobs")
    assert row == [(user, "done", result["model"], result["digest"], result["timings"]["sampling"])]
    logged = wait_until(lambda: query(daemon, "SELECT owner, device, outcome FROM requests WHERE op = 'step'"), "a log")
    assert logged == [(user, device, "ok")]
    (usage,) = client.usage()["users"]
    assert (usage["user"], usage["device"], usage["requests"]) == (user, device, 3)
    assert usage["device_seconds"] > result["device_seconds"] > 0
    assert client.usage(since=4e9)["users"] == []
    manual = (ROOT / "docs" / "database.md").read_text()
    for example in re.findall(r"```sql\n(.*?)```", manual, re.DOTALL):
        assert query(daemon, example), example
    columns = query(daemon, "SELECT c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.sql LIKE '%KEY%'")
    assert [name for (name,) in columns if f"`{name}`" not in manual] == []
