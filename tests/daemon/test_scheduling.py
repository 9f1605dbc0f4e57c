"""Batching, slices, admission and workers. They use the CPU engine, whose sizes are known, whatever the test device."""

from typing import NamedTuple

import numpy as np
import pytest

from daemon_lab import query
from harness import wait_until
from toy_systems import BEAD_POSITIONS, SPRING_POSITIONS, bead_states, bead_tables, spring_replicas, spring_run
from wire_client import RefusedError, f64

ENDLESS = 1e7


class Call(NamedTuple):
    replicas: float
    amount: float
    idle_seconds: float
    in_phase: float


def traced(path, name):
    lines = [line.split() for line in path.read_text().splitlines()]
    return [Call(*map(float, numbers)) for first, *numbers in lines if first == name]


def mean_batch(calls):
    return sum(call.replicas * call.amount for call in calls) / sum(call.amount for call in calls)


def test_clients_with_one_replica_each_share_their_calls(lab, tmp_path):
    trace = tmp_path / "trace"
    daemon, first = lab.start(rig={"step_microseconds": 100, "trace": trace})
    _, together = spring_replicas(first, states=[0] * 8, seed=1)
    clients = [lab.connect(daemon.address) for _ in range(8)]
    apart = [spring_replicas(client, states=[0], seed=1, streams=[i])[1] for i, client in enumerate(clients)]
    for _ in range(6):
        sent = [
            client.send("step", replicas=replicas, steps=1000, fields=["energy_matrix"])
            for client, replicas in zip(clients, apart, strict=True)
        ]
        rows = [client.receive(request)["energies"] for client, request in zip(clients, sent, strict=True)]
    assert mean_batch(traced(trace, "step")) > 6
    assert max(call.replicas for call in traced(trace, "matrix")) > 1
    assert b"".join(rows) == first.step(replicas=together, steps=6000, fields=["energy_matrix"])["energies"]


@pytest.mark.measures_resources
def test_clients_that_meet_to_exchange_come_together_again_after_one_was_late(lab, tmp_path):
    trace = tmp_path / "trace"
    daemon, first = lab.start(rig={"step_microseconds": 100, "trace": trace})
    _, replicas = spring_replicas(first, states=[0] * 4)
    clients = [lab.connect(daemon.address) for _ in replicas]
    for client, replica in zip(clients, replicas, strict=True):
        client.step(replicas=[replica], steps=400)
    start = len(traced(trace, "step"))
    for _ in range(12):
        sent = []
        for client, replica in zip(clients, replicas, strict=True):
            client.write_replicas(replicas=[replica], states=[0])
            sent.append(client.send("step", replicas=[replica], steps=400))
        for client, request in zip(clients, sent, strict=True):
            client.receive(request)
    assert mean_batch(traced(trace, "step")[start:]) > 3


def test_runs_of_one_system_share_their_calls(lab, tmp_path):
    trace = tmp_path / "trace"
    _, client = lab.start(rig={"step_microseconds": 40, "trace": trace})
    runs = [spring_run(client, time=ENDLESS, exchange_every=every) for every in (0.102, 0.11, 0.13)]
    jobs = [client.submit(**fields)["job"] for fields in runs]
    wait_until(lambda: client.watch(job=jobs[-1])["progress"] > 0, "all to run")
    start = len(traced(trace, "step"))
    wait_until(lambda: len(traced(trace, "step")) > start + 50, "more steps")
    assert {(call.replicas, call.in_phase) for call in traced(trace, "step")[start + 10 : start + 50]} == {(9, True)}


@pytest.mark.measures_resources
def test_long_work_is_sliced_and_queued_ahead(lab, tmp_path):
    trace = tmp_path / "trace"
    _, client = lab.start(rig={"step_microseconds": 100, "trace": trace})
    _, replicas = spring_replicas(client)
    client.step(replicas=replicas, steps=5000)
    calls = traced(trace, "step")
    assert sum(call.amount for call in calls) == 5000
    assert len(calls) >= 25
    assert sum(call.idle_seconds == 0 for call in calls) > len(calls) / 2


def test_a_profile_is_the_mean_of_its_slices(lab, tmp_path):
    trace = tmp_path / "trace"
    _, client = lab.start(rig={"step_microseconds": 100, "trace": trace})
    reply = client.profile(replicas=spring_replicas(client)[1], steps=401)
    assert len(traced(trace, "step")) > 3
    assert (reply["microseconds"]["pairs"], reply["pairs_inside"]) == (pytest.approx(200), 401)


def test_a_job_keeps_the_phases_of_its_steps(lab):
    def pause_once_profiled(client, before):
        wait_until(lambda: client.result(job=job)["step_microseconds"] != before, "a profile")
        client.pause(job=job)
        return client.result(job=job)["step_microseconds"], query(daemon, "SELECT profiled_steps FROM jobs")[0][0]

    daemon, client = lab.start(rig={"step_microseconds": 10})
    job = client.submit(**spring_run(client, time=ENDLESS, exchange_every=20))["job"]
    first, steps = pause_once_profiled(client, {})
    assert list(first) == list(client.profile(replicas=spring_replicas(client)[1], steps=1)["microseconds"])
    assert first["pairs"] > 0
    assert dict(query(daemon, "SELECT phase, microseconds FROM step_timings")) == first
    daemon.stop()
    query(daemon, "UPDATE step_timings SET microseconds = 7 WHERE phase = 'mesh'")
    client = lab.start_again(daemon)
    client.resume(job=job)
    later, all_steps = pause_once_profiled(client, first | {"mesh": 7})
    assert later["mesh"] == pytest.approx(7 * steps / all_steps)


def test_a_batch_of_frames_is_sliced_and_lets_other_work_in(lab, tmp_path):
    trace = tmp_path / "trace"
    _, client = lab.start(rig={"step_microseconds": 1000, "trace": trace})
    ladder, replicas = spring_replicas(client)
    batch = client.send("evaluate_frames", ladder=ladder, positions=np.tile(SPRING_POSITIONS, (100000, 1)))
    wait_until(lambda: trace.exists() and len(traced(trace, "frames")) > 8, "a few slices")
    client.evaluate_frames(ladder=ladder, positions=SPRING_POSITIONS)
    client.step(replicas=replicas, steps=30)
    client.minimize(replicas=replicas, max_evaluations=3)
    assert all(call.amount < 100 and call.amount % 3 == 0 for call in traced(trace, "frames")), "whole frames"
    client.free_states(ladder=ladder)
    with pytest.raises(RefusedError, match="cancelled: the ladder was freed"):
        client.receive(batch)


def test_a_context_works_on_while_a_method_compiles(lab, tmp_path):
    trace, gate = tmp_path / "trace", tmp_path / "gate"
    _, client = lab.start(rig={"compiler_gate": gate, "trace": trace})
    _, (first, second, third) = spring_replicas(client)
    searches = [client.send("clusters", replicas=[replica], distance=1) for replica in (first, second)]
    submission = client.send("submit", **spring_run(client, time=1, local_atoms=[0]))
    wait_until(trace.exists, "the compiler to start")
    client.step(replicas=[third], steps=10)
    client.finish(client.submit(**spring_run(client, time=1))["job"])
    assert client.early_replies == {}
    gate.touch()
    assert [client.receive(search)["results"][0]["clusters"] for search in searches] == [1, 1]
    client.finish(client.receive(submission)["job"])
    assert len(traced(trace, "prepare")) == 2


def test_a_method_that_does_not_compile_is_refused_alone(lab, tmp_path):
    gate = tmp_path / "gate"
    gate.write_text("fail")
    _, client = lab.start(rig={"compiler_gate": gate})
    _, replicas = spring_replicas(client)
    assert "compiler failed" in client.refusal("clusters", replicas=replicas, distance=1).message
    assert "compiler failed" in client.refusal("submit", **spring_run(client, time=1, local_atoms=[0])).message
    assert client.jobs()["jobs"] == []
    client.step(replicas=replicas, steps=1)
    gate.write_text("")
    client.clusters(replicas=replicas, distance=1)


def measure(lab):
    """The bytes of an empty context, and of a replica."""
    _, client = lab.start(device="cpu")
    ladder, _ = spring_replicas(client, states=[0])
    one = client.status()["devices"][0]["bytes_in_use"]
    client.create_replicas(ladder=ladder, positions=SPRING_POSITIONS, states=[0] * 100)
    replica = (client.status()["devices"][0]["bytes_in_use"] - one) // 100
    return one - replica, replica


def test_what_cannot_fit_is_passed_and_what_never_can_is_refused(lab):
    context, replica = measure(lab)
    room = context + 150 * replica
    _, client = lab.start(device="cpu", server={"device_bytes": room}, limits={"disk_bytes": "1T"})
    error = client.refusal("submit", **spring_run(client, time=1, table=None, replicas=200))
    assert error.code == "out_of_memory"
    assert f"has {room} bytes" in error.message
    first, second, small = (
        client.submit(**spring_run(client, time=time, table=None, replicas=replicas))["job"]
        for time, replicas in ((ENDLESS, 100), (1, 100), (1, 1))
    )
    client.finish(small)
    assert client.watch(job=second)["reason"] == "waiting for memory on the device"
    assert [client.watch(job=job, timeout=0.05)["status"] for job in (first, second)] == ["running", "queued"]
    _, replicas = spring_replicas(client)
    client.step(replicas=replicas, steps=1)
    client.pause(job=first)
    client.finish(second)
    assert client.status()["devices"][0]["bytes_in_use"] <= room


def test_a_run_survives_a_batch_that_runs_out_of_memory(lab):
    daemon, client = lab.start(rig={"greedy_seed": 13, "step_microseconds": 20})
    job = client.submit(**spring_run(client, time=ENDLESS, exchange_every=1e5))["job"]
    _, greedy = spring_replicas(client, seed=13)
    wait_until(lambda: client.watch(job=job)["progress"] > 0, "the job to step")
    assert client.refusal("step", replicas=greedy, steps=10).code == "out_of_memory"
    wait_until(lambda: daemon.log().count(f"job {job} is running") == 2, "the job to go on")
    client.cancel(job=job)
    assert client.wait(client.submit(**spring_run(client, time=1, seed=13))["job"])["error"]["code"] == "out_of_memory"


def test_idle_replicas_leave_the_device_and_come_back_unnoticed(lab):
    context, replica = measure(lab)
    positions = []
    for room in 10 * (context + 100 * replica), context + 150 * replica:
        _, client = lab.start(device="cpu", server={"device_bytes": room})
        groups = [spring_replicas(client, length, states=[0, 1] * 50, seed=1)[1] for length in (0.3, 0.3, 0.4)]
        client.free_replicas(replicas=[groups[0].pop()])
        for _ in range(3):
            for replicas in groups:
                client.step(replicas=replicas, steps=5)
                client.exchange(replicas=replicas[:2])
                assert client.status()["devices"][0]["bytes_in_use"] <= room
            client.finish(client.submit(**spring_run(client, time=0.1, table=None, replicas=100))["job"])
        positions.append([list(f64(client.read_replicas(replicas=replicas)["positions"])) for replicas in groups])
    assert client.status()["devices"][0]["replicas"] == 100
    assert positions[0] == positions[1]


def test_ladders_with_tables_and_batches_take_turns_in_little_memory(lab):
    context, replica = measure(lab)
    results = []
    for room in 100 * (context + 100 * replica), context + 150 * replica:
        _, client = lab.start(device="cpu", server={"device_bytes": room})
        ladder = client.define_states(**bead_states(client, bead_tables(3)))["ladder"]
        beads = client.create_replicas(ladder=ladder, positions=BEAD_POSITIONS, states=[0, 1, 2] * 10, seed=1)[
            "replicas"
        ]
        _, springs = spring_replicas(client, states=[0] * 140)
        for _ in range(3):
            client.step_local(replicas=beads, atoms=[0], steps=5)
            batch = client.evaluate_frames(ladder=ladder, positions=np.tile(BEAD_POSITIONS, (99, 1)), tables=["bonds"])
            client.step(replicas=springs, steps=1)
            assert client.status()["devices"][0]["bytes_in_use"] <= room
        results.append((batch["parameter_gradients"], client.energy_matrix(replicas=beads)["energies"]))
    assert client.status()["devices"][0]["replicas"] == 30
    assert results[0] == results[1]


def test_two_workers_on_one_device_share_the_jobs(lab):
    _, client = lab.start("--device", "cpu", device="cpu")
    jobs = [client.submit(**spring_run(client, time=ENDLESS))["job"] for _ in range(2)]
    wait_until(lambda: [device["replicas"] for device in client.status()["devices"]] == [3, 3], "a job on each")
    short = [client.submit(**spring_run(client, time=5))["job"] for _ in range(2)]
    assert client.outcome(short[0]) == client.outcome(short[1])
    assert [client.cancel(job=job)["status"] for job in jobs] == ["cancelled"] * 2


def test_jobs_past_a_users_running_limit_wait_their_turn(lab):
    _, client = lab.start(limits={"running_jobs": 1})
    first, second, third = (client.submit(**spring_run(client, time=time))["job"] for time in (ENDLESS, 1, 1))
    client.free_system(system=client.watch(job=first)["system"])
    assert client.watch(job=second, timeout=0.2)["reason"] == "waiting for its owner's other jobs"
    client.cancel(job=first)
    assert client.outcome(second) == client.outcome(third)
    assert client.watch(job=second)["finished"] <= client.watch(job=third)["started"]
    wait_until(lambda: client.status()["devices"][0]["bytes_in_use"] == 0, "the system to leave")
