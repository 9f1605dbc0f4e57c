"""The data folder: flipped bits, an old schema, a disk that is really full, and a file system without locks."""

import errno
import os
import socket
import subprocess
from pathlib import Path

import pytest

from daemon_lab import query
from harness import wait_until
from toy_systems import SPRING_TABLE, argon_run, spring_run, spring_xml

OFTEN = {"checkpoint_seconds": 0.005}


def flip_bit(daemon, table, column, where="1", after=b""):
    """The lowest bit of the first byte, or of the one that follows `after`."""
    ((rowid, value),) = query(daemon, f"SELECT rowid, {column} FROM {table} WHERE {where}")
    data = bytearray(value.encode() if isinstance(value, str) else value)
    data[data.index(after) + len(after)] ^= 1
    flipped = data.decode() if isinstance(value, str) else data
    query(daemon, f"UPDATE {table} SET {column} = ? WHERE rowid = ?", flipped, rowid)


def flip_input(daemon, name, after=b""):
    flip_bit(daemon, "blobs", "data", f"name IN (SELECT blob FROM inputs WHERE name = '{name}')", after)


def test_a_damaged_system_serves_nobody_and_an_upload_mends_it(lab):
    daemon, client = lab.start()
    job = client.submit(**spring_run(client, time=1, frames_every=0.5))["job"]
    client.finish(job)
    daemon.stop()
    flip_input(daemon, "system", after=b"(r-0.")
    client = lab.start_again(daemon)
    assert "system of job 1 is damaged" in client.refusal("fetch_input", job=job, input="system").message
    client.extend(job=job, time=1)
    assert "system of job 1 is damaged" in client.wait(job)["error"]["message"]

    fields = spring_run(client, time=2, frames_every=0.5)
    assert client.fetch_input(job=job, input="system")["data"] == spring_xml().encode()
    client.resume(job=job)
    assert client.outcome(job) == client.outcome(client.submit(**fields)["job"])


def test_a_submit_mends_the_inputs_that_it_shares(lab):
    daemon, client = lab.start()
    fields = spring_run(client, time=1)
    job = client.submit(**fields)["job"]
    flip_input(daemon, "table", after=b"k\n")
    assert "table of job 1 is damaged" in client.refusal("fetch_input", job=job, input="table").message
    client.submit(**fields)
    assert client.fetch_input(job=job, input="table")["data"] == SPRING_TABLE.encode()


@pytest.mark.parametrize(
    ("table", "column", "row", "after", "op", "complaint"),
    [
        ("samples", "reduced_energies", "sample = 3", b"", "result", "sample 3 of job"),
        ("samples", "volumes", "sample = 9", b"", "fetch_samples", "sample 9 of job"),
        ("frames", "positions", "track = 0 AND frame = 1", b"", "fetch_frames", "frame 1 of track 0"),
        ("ladders", "states", "1", b'"k":100', "result", "ladder of job"),
    ],
)
def test_a_flipped_bit_is_never_served(daemon, client, table, column, row, after, op, complaint):
    job = client.submit(**spring_run(client, time=1, frames_every=0.5))["job"]
    client.wait(job)
    flip_bit(daemon, table, column, f"job = {job} AND {row}", after)
    refusal = client.refusal(op, job=job, **({"track": 0} if op == "fetch_frames" else {}))
    assert refusal.code == "storage_failed"
    assert complaint in refusal.message
    assert client.fetch_samples(job=job, count=3)["count"] == 3


def test_a_damaged_estimate_is_made_again(daemon, client):
    job = client.submit(**spring_run(client, time=1))["job"]
    delta_g = client.finish(job)["delta_g"]
    flip_bit(daemon, "estimates", "estimate", f"job = {job}", after=b'"delta_g":')
    assert client.result(job=job)["delta_g"] == delta_g


def test_a_checkpoint_with_a_wrong_count_is_not_used(lab):
    daemon, client = lab.start()
    job = client.submit(**spring_run(client, time=1, frames_every=0.5))["job"]
    client.finish(job)
    query(daemon, "UPDATE checkpoints SET frames = frames + 1")
    client.extend(job=job, time=1)
    assert client.outcome(job) == client.outcome(client.submit(**spring_run(client, time=2, frames_every=0.5))["job"])


def test_a_database_of_schema_2_opens_whole(lab):
    """version2.sql is a dump of one, with runs that are done, paused, running and queued. Never make it again."""
    daemon = lab.prepare_from_dump("version2.sql")
    query(daemon, "UPDATE jobs SET water_passed = 7 WHERE id = 1")
    energies = query(daemon, "SELECT job, reduced_energies FROM samples ORDER BY job, sample")
    ((positions,),) = query(daemon, "SELECT positions FROM frames WHERE job = 1 AND track = 2")
    client = lab.start_again(daemon)
    result = client.result(job=1)
    assert query(daemon, "PRAGMA user_version") == [(3,)]
    assert (result["digest"], result["samples"]) == ("5b5c0d3d3ae5d77f6a7783d8dcc5fc89", 5)
    assert (result["moves"]["water_passed"], result["moves"]["water_accepted"]) == (7, 0)
    assert (result["delta_g"], result["overlap"][0][2]) == pytest.approx((0.158193219041, 0.332737425743), abs=1e-11)
    assert client.fetch_frames(job=1, track=2)["positions"] == positions
    assert client.fetch_input(job=1, input="system")["data"] == spring_xml().encode()
    assert client.watch(job=2)["status"] == "paused"
    client.resume(job=2)
    assert [client.finish(job)["samples"] for job in (2, 3, 4)] == [6, 6, 6]
    for job in 1, 2, 3:
        stored = b"".join(data for owner, data in energies if owner == job)
        assert client.fetch_samples(job=job)["reduced_energies"].startswith(stored)
    assert client.usage()["disk_bytes"] == 4 * 1805 + (5 + 6 + 6) * 348 + 6 * 224


# ---- A full disk ----


class SmallDisk:
    """Gives a daemon a data folder of its own size, in a mount namespace that only it sees."""

    def __init__(self, lab, daemon, size):
        daemon.data.mkdir()
        script = f'mount -t tmpfs -o size={size} tmpfs "$0" && echo mounted && exec cat'
        command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, daemon.data]
        holder = lab.stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        if holder.stdout.readline() != b"mounted\n":
            pytest.skip("this host allows no user namespaces")
        daemon.command[:0] = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        self.filler = Path(f"/proc/{holder.pid}/root{daemon.data}/filler")

    def fill(self):
        with self.filler.open("ab", buffering=0) as file, pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
            while True:
                file.write(bytes(4096))


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_on_a_full_disk_jobs_are_cancelled_and_deleted_and_the_daemon_starts(lab, end):
    daemon = lab.prepare(server=OFTEN, limits={"disk_bytes": "1T"})
    disk = SmallDisk(lab, daemon, "64m")
    client = lab.start_again(daemon)
    done = client.submit(**spring_run(client, time=400))["job"]
    client.wait(done)
    first, second = (client.submit(**argon_run(client, time=1e6, equilibrate=0))["job"] for _ in range(2))
    wait_until(lambda: client.watch(job=second)["samples"] > 0, "samples to be stored")
    wait_until(lambda: disk.fill() or client.status()["storage_error"], "the disk to be full")
    assert client.cancel(job=first)["status"] == "cancelled"

    getattr(daemon, end)()
    disk.fill()
    client = lab.start_again(daemon)
    disk.fill()
    assert client.watch(job=first)["status"] == "cancelled"
    assert client.result(job=done)["samples"] == client.fetch_samples(job=done)["count"] == 4000
    assert client.cancel(job=second)["status"] == "cancelled"
    for job in first, done:
        disk.fill()
        client.delete(job=job)
    assert [job["job"] for job in client.jobs()["jobs"]] == [second]

    disk.filler.unlink()
    samples = client.resume(job=second)["samples"]
    wait_until(lambda: client.watch(job=second)["samples"] > samples, "the job to go on")


def test_deleting_makes_room_on_a_disk_that_jobs_have_filled(lab):
    daemon = lab.prepare(server=OFTEN, limits={"disk_bytes": "1T"})
    SmallDisk(lab, daemon, "8m")
    client = lab.start_again(daemon)
    job = client.submit(**spring_run(client, time=1e5, exchange_every=0.002, table="k\n" + "1000\n" * 40))["job"]
    wait_until(lambda: client.status()["storage_error"], "the disk to be full")
    client.cancel(job=job)
    client.delete(job=job)
    assert client.finish(client.submit(**spring_run(client, time=100))["job"])["samples"] == 1000


@pytest.mark.parametrize(("arguments", "quota"), [((), 16 << 20), (("--private",), 64 << 20)])
def test_the_default_quota_follows_the_disk(lab, arguments, quota):
    daemon = lab.prepare(*arguments)
    SmallDisk(lab, daemon, "64m")
    client = lab.start_again(daemon)
    assert f"disk_bytes = {quota}" in client.refusal("submit", **spring_run(client, time=1e6)).message


# ---- No locks ----


def refusal_to_start(daemon):
    done = subprocess.run(daemon.command, env=os.environ | daemon.env, capture_output=True, text=True, timeout=60)
    assert done.returncode != 0
    return done.stderr


def test_without_locks_one_daemon_at_a_time_works(lab):
    daemon, client = lab.start(rig={"no_locks": 1})
    host_file = daemon.data / "hrexd.host"
    job = client.submit(**spring_run(client, time=1, frames_every=0.5))["job"]
    outcome = client.outcome(job)
    assert host_file.read_text() == socket.gethostname()
    assert "another hrexd is using" in refusal_to_start(daemon)
    daemon.kill()
    assert lab.start_again(daemon).outcome(job) == outcome
    daemon.stop()
    assert not host_file.exists()

    host_file.write_text("node7")
    message = refusal_to_start(daemon)
    assert "has no locks, and an hrexd on node7" in message
    assert f"remove {host_file}" in message
    assert host_file.exists()
