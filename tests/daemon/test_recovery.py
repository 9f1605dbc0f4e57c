"""Nothing is lost: kills, restarts, damage and a full disk."""

import os
import random
import resource
import subprocess
import sys
import time

import pytest

from daemon_lab import query
from harness import wait_until
from toy_systems import argon_run, spring_replicas, spring_run
from wire_client import RefusedError

OFTEN = {"checkpoint_seconds": 0.005}
KILLS = int(os.environ.get("HREX_TEST_KILLS", "100"))


def endless_run(client):
    return client.submit(**argon_run(client, time=1e6, equilibrate=2, frames_every=4))["job"]


def await_samples(client, job, more=1):
    wanted = client.watch(job=job)["samples"] + more
    wait_until(lambda: client.watch(job=job)["samples"] >= wanted, "samples to be stored")


def assert_same_as_unbroken(client, job):
    """An endless job's samples and frames, against those of a fresh one that is as long."""
    samples = client.cancel(job=job)["samples"]
    assert samples > 0
    fresh = client.submit(**argon_run(client, time=0.2 * samples, equilibrate=2, frames_every=4))["job"]
    _, fresh_samples, fresh_frames = client.outcome(fresh)
    assert client.fetch_all("fetch_samples", job=job) == fresh_samples
    assert client.fetch_all("fetch_frames", job=job, track=0) == fresh_frames
    assert client.fetch_last(job=job, track=1) | {"id": 0} == client.fetch_last(job=fresh, track=1) | {"id": 0}


def test_kills_at_random_moments_change_no_bit(lab):
    """The run is extended whenever it ends, so that every kill finds it unfinished, at any speed."""
    daemon, client = lab.start(server=OFTEN)
    fields = argon_run(client, time=20, equilibrate=2, frames_every=4)
    job = client.submit(**fields)["job"]
    moments = random.Random(1)
    for _ in range(KILLS):
        time.sleep(moments.uniform(0, 0.03))
        daemon.kill()
        client.close()
        client = lab.start_again(daemon)
        state = client.watch(job=job)
        if state["total_samples"] - state["samples"] < 100:
            client.extend(job=job, time=40)
        if moments.random() < 0.5:
            wait_until(lambda client=client: client.watch(job=job)["status"] != "queued", "the job to resume")
    broken = client.outcome(job)
    unbroken = client.submit(**argon_run(client, time=client.result(job=job)["time"], equilibrate=2, frames_every=4))
    assert broken == client.outcome(unbroken["job"])
    assert query(daemon, "PRAGMA integrity_check") == [("ok",)]


def test_sigterm_checkpoints_and_answers_everyone(lab):
    daemon, client = lab.start(server={"checkpoint_seconds": 1000})
    job, paused = endless_run(client), endless_run(client)
    client.pause(job=paused)
    _, replicas = spring_replicas(client)
    steps = client.send("step", replicas=replicas, steps=10**12)
    watch = client.send("watch", job=job, timeout=60)
    wait_until(lambda: client.watch(job=job)["ns_per_day"], "the job to sample")
    wait_until(lambda: client.watch(job=job)["progress"] > 3e-6, "a few samples")
    assert client.watch(job=job)["samples"] == 0
    daemon.stop()
    assert "did not stop in time" not in daemon.log()
    assert client.receive(watch)["job"] == job
    with pytest.raises(RefusedError, match="cancelled: the server is stopping"):
        client.receive(steps)
    assert not daemon.socket.exists()

    daemon.start()
    assert client.watch(job=job)["samples"] > 0, "the same socket reconnects"
    assert client.watch(job=paused)["status"] == "paused"
    assert client.refusal("step", replicas=replicas, steps=1).code == "replica_lost"
    wait_until(lambda: client.watch(job=job)["status"] == "running", "the job to resume")
    assert_same_as_unbroken(client, job)


NEWEST = "name = (SELECT printf('checkpoint/%d/%d/{}', job, max(number)) FROM checkpoints)"
DAMAGE = {
    "portable part": f"UPDATE blobs SET data = zeroblob(length(data)) WHERE {NEWEST.format('portable')}",
    "engine part": f"UPDATE blobs SET data = substr(data, 2) WHERE {NEWEST.format('engine')}",
    "both checkpoints": "DELETE FROM blobs WHERE name LIKE 'checkpoint/%'",
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_checkpoint_falls_back(lab, damage):
    daemon, client = lab.start(server=OFTEN)
    job = endless_run(client)
    for _ in range(3):
        await_samples(client, job)
    daemon.stop()
    (older,), _ = query(daemon, "SELECT samples FROM checkpoints ORDER BY number")
    query(daemon, damage)
    client = lab.start_again(daemon)
    wait_until(lambda: client.watch(job=job)["status"] == "running", "the job to resume")
    assert f"goes back to sample {0 if damage.startswith('DELETE') else older}\n" in daemon.log()
    await_samples(client, job)
    assert_same_as_unbroken(client, job)


def test_a_job_waits_for_the_kind_of_device_that_it_ran_on(lab):
    daemon, client = lab.start(device="cpu")
    job = endless_run(client)
    daemon.stop()
    assert query(daemon, "SELECT wanted_device FROM jobs") == [("cpu",)]
    query(daemon, "UPDATE jobs SET wanted_device = 'cuda'")
    client = lab.start_again(daemon)
    wait_until(lambda: "has no 'cuda'" in client.watch(job=job)["reason"], "the job to say why it waits")
    assert client.cancel(job=job)["status"] == "cancelled"


def test_a_database_of_the_first_release_opens_whole(lab):
    """version1.sql is a dump of one, with a run that is done and one that is paused. It must never be made again."""
    daemon = lab.prepare_from_dump("version1.sql")
    ((digest, states),) = query(daemon, "SELECT digest, s.states FROM jobs JOIN samples s ON id = job AND sample = 4")
    client = lab.start_again(daemon)
    result = client.result(job=1)
    assert (result["digest"], result["samples"], result["frames"]) == (digest, 5, 1)
    assert result["delta_g"] == pytest.approx(0.1581932)
    assert (result["estimator"], result["moves"]["local_moves"], result["step_microseconds"]) == ("mbar", 0, {})
    assert query(daemon, "PRAGMA user_version") == [(3,)]
    assert client.fetch_samples(job=1, start=4)["states"] == states
    assert client.fetch_last(job=1, track=2)["step"] == 250
    client.extend(job=1, time=0.5)
    client.resume(job=2)
    assert [client.finish(job)["samples"] for job in (1, 2)] == [10, 5]


def limit_files(daemon, size):
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_a_full_disk_pauses_jobs_until_there_is_room(lab):
    daemon, client = lab.start(server=OFTEN)
    job = endless_run(client)
    await_samples(client, job)
    limit_files(daemon, 4096)
    wait_until(lambda: client.watch(job=job)["status"] == "paused", "the job to pause")
    assert client.watch(job=job)["reason"] == client.status()["storage_error"]
    assert "disk is full" in client.watch(job=job)["reason"]
    assert client.refusal("submit", **spring_run(client, time=1)).code == "storage_failed"
    stalled = client.watch(job=job, timeout=0.1)["progress"]
    assert client.watch(job=job, timeout=0.1)["progress"] == stalled
    assert client.result(job=job)["samples"] > 0
    limit_files(daemon, resource.RLIM_INFINITY)
    await_samples(client, job, 5)
    assert client.status()["storage_error"] is None

    limit_files(daemon, 4096)
    assert client.refusal("cancel", job=job).code == "storage_failed"
    limit_files(daemon, resource.RLIM_INFINITY)
    await_samples(client, job, 5)
    limit_files(daemon, 4096)
    daemon.stop()
    client = lab.start_again(daemon)
    await_samples(client, job, 5)
    assert_same_as_unbroken(client, job)


def test_a_private_daemon_says_it_is_ready_and_ends_with_its_parent(lab):
    daemon = lab.prepare("--private", "--ready-fd", "1")
    parent_code = "import subprocess, sys; subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", parent_code, *daemon.command], **pipes) as parent:
        assert parent.stdout.readline() == b"ready\n"
        client = lab.connect(daemon.address)
        job = endless_run(client)
        wait_until(lambda: client.watch(job=job)["progress"] > 3e-6, "a few samples")
        assert daemon.socket.stat().st_mode & 0o777 == 0o700
        assert not daemon.database.with_name("hrexd.db-shm").exists()
        parent.kill()
        assert parent.stderr.read() == b"", "the daemon has closed it, and logged nothing"
    assert query(daemon, "SELECT samples > 0 FROM jobs") == [(1,)]
    client = lab.start_again(daemon)
    assert client.watch(job=job, timeout=0.05)["status"] == "paused"
    client.resume(job=job)
    wait_until(lambda: client.watch(job=job)["status"] == "running", "the job to resume")
