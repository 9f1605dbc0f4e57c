"""A poisoned device. On the CPU a rigged engine fails; on a GPU, the fault that test builds have."""

import pytest

from daemon_lab import query
from harness import DEVICE, wait_until
from toy_systems import argon_run, spring_replicas, spring_run
from wire_client import RefusedError

POISON = 666


def start_poisonable(lab):
    server = {"checkpoint_seconds": 0.05}
    if DEVICE == "cpu":
        return lab.start(server=server, rig={"poison_seed": POISON, "step_microseconds": 20})
    return lab.start(server=server, env={"HREX_TEST_POISON_SEED": str(POISON)})


def restarts(daemon):
    return daemon.log().count("listening on") - 1


def test_the_culprit_is_found_and_the_others_finish_unchanged(lab):
    daemon, client = start_poisonable(lab)
    runs = [argon_run(client, time=30, seed=seed) for seed in (1, 2)] + [spring_run(client, time=30)]
    jobs = [client.submit(**fields)["job"] for fields in runs]
    culprit = jobs[-1] + 1
    client.send("submit", **argon_run(client, time=100, seed=POISON))
    wait_until(lambda: f"job {culprit} is failed" in daemon.log(), "the culprit to fail", timeout=120)
    wait_until(lambda: restarts(daemon) == daemon.log().count("the device failed"), "the last restart")
    client = lab.connect(daemon.address)
    error = client.wait(culprit)["error"]
    assert error["code"] == "device_failed"
    assert "twice" in error["message"]
    assert query(daemon, "SELECT id, strikes FROM jobs WHERE strikes > 0") == [(culprit, 2)]
    outcomes = [client.outcome(job) for job in jobs]
    assert restarts(daemon) in (2, 3), "once in company, perhaps, and twice alone"
    runs = [argon_run(client, time=30, seed=seed) for seed in (1, 2)] + [spring_run(client, time=30)]
    assert outcomes == [client.outcome(client.submit(**fields)["job"]) for fields in runs]


def test_a_clients_replicas_are_lost_and_no_run_is_blamed(lab):
    daemon, client = start_poisonable(lab)
    instance = client.hello()["instance"]
    job = client.submit(**spring_run(client, time=1e7))["job"]
    for failures in 1, 2:
        wait_until(lambda client=client: client.watch(job=job)["status"] == "running", "the job to run")
        _, replicas = spring_replicas(client, seed=POISON)
        with pytest.raises(RefusedError, match="device_failed"):
            client.step(replicas=replicas, steps=100)
        wait_until(lambda failures=failures: restarts(daemon) == failures, "a restart")
        client = lab.connect(daemon.address)
        assert client.refusal("read_replicas", replicas=replicas).code == "replica_lost"
    assert client.hello()["instance"] != instance
    assert query(daemon, "SELECT strikes FROM jobs") == [(0,)]
    assert client.cancel(job=job)["status"] == "cancelled"
