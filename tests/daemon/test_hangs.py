"""A worker that hangs: on a device that never finishes (hang_seed), or in a call that never returns (block_seed)."""

import re

import pytest

from daemon_lab import query
from harness import wait_until
from test_users import Campus
from toy_systems import spring_run

HANG = 13


def await_status(client, job, status):
    wait_until(lambda: client.watch(job=job)["status"] == status, f"job {job} to be {status}")


@pytest.mark.parametrize("fault", ["hang_seed", "block_seed"])
def test_commands_are_stored_and_answered_while_the_worker_hangs(lab, tmp_path, fault):
    trace = tmp_path / "trace"
    daemon, client = lab.start(rig={fault: HANG, "trace": trace}, server={"hang_seconds": 1000})
    job = client.submit(**spring_run(client, time=1, seed=HANG))["job"]
    wait_until(trace.exists, "the first step")
    assert client.pause(job=job)["status"] == "paused"
    assert client.cancel(job=job)["status"] == "cancelled"
    assert client.wait(job)["status"] == "cancelled"
    daemon.kill()
    client = lab.start_again(daemon)
    assert client.watch(job=job)["status"] == "cancelled"
    client.finish(client.submit(**spring_run(client, time=1))["job"])


def test_a_run_that_stops_late_stays_cancelled_and_can_go_on(lab, tmp_path):
    trace = tmp_path / "trace"
    daemon, client = lab.start(rig={"step_microseconds": 7e5, "trace": trace})
    job = client.submit(**spring_run(client, time=0.02, exchange_every=0.002))["job"]
    wait_until(trace.exists, "the first step")
    assert client.cancel(job=job)["status"] == "cancelled"
    wait_until(lambda: query(daemon, "SELECT steps > 0 FROM jobs") == [(1,)], "its last checkpoint")
    assert query(daemon, "SELECT status FROM jobs") == [("cancelled",)]
    daemon.stop()
    daemon.env["HREX_TEST_STEP_MICROSECONDS"] = "0"
    client = lab.start_again(daemon)
    client.resume(job=job)
    unbroken = client.submit(**spring_run(client, time=0.02, exchange_every=0.002))["job"]
    assert client.outcome(job) == client.outcome(unbroken)


@pytest.mark.parametrize(("fault", "length"), [("block_seed", 0.4), ("hang_seed", 0.3)], ids=["alone", "in one batch"])
def test_the_job_that_hung_is_quarantined_and_the_other_goes_on(lab, fault, length):
    campus = Campus(lab, rig={fault: HANG, "step_microseconds": 100}, server={"hang_seconds": 2})
    daemon, ada, ben = campus.daemon, campus.connect("ada"), campus.connect("ben")
    bystander = ben.submit(**spring_run(ben, time=1e7, exchange_every=10))["job"]
    await_status(ben, bystander, "running")
    culprit = ada.submit(**spring_run(ada, length, time=1e7, seed=HANG))["job"]
    wait_until(lambda: "is quarantined" in daemon.log(), "the quarantine", timeout=120)
    daemon.kill()
    starts = daemon.log().count("listening on tcp")
    daemon.start()
    campus.address = wait_until(lambda: re.findall(r"listening on (tcp:\S+)", daemon.log())[starts:], "the port")[0]
    ada, ben, eve = (campus.connect(name) for name in ("ada", "ben", "eve"))
    assert ada.watch(job=culprit)["error"]["code"] == "device_failed"
    await_status(ben, bystander, "running")
    assert query(daemon, "SELECT id FROM jobs WHERE strikes > 0") == [(culprit,)]
    assert "only an admin" in ada.refusal("resume", job=culprit).message
    assert eve.resume(job=culprit)["status"] == "queued"
    daemon.kill()
