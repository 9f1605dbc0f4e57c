"""Who a client is, and what is theirs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import zmq

from campus import Campus
from harness import wait_until
from toy_systems import SPRING_POSITIONS, spring_replicas, spring_run


def test_tcp_needs_an_authorised_key(lab):
    campus = Campus(lab)
    assert "line 3: expected a key" in campus.daemon.log()
    assert (campus.daemon.data / "server.key").stat().st_mode & 0o077 == 0
    assert campus.handshake() == zmq.EVENT_DISCONNECTED
    assert campus.handshake(**campus.curve_options("newcomer")) == zmq.EVENT_HANDSHAKE_FAILED_AUTH
    ben = campus.connect("ben")
    assert (ben.hello()["user"], ben.hello()["admin"]) == ("ben", False)
    campus.reload("ada", "newcomer")
    assert campus.connect("newcomer").hello()["user"] == "newcomer"
    assert "withdrawn" in ben.refusal("hello").message
    key = (campus.daemon.data / "server.pub").read_text()
    campus.daemon.stop()
    assert (campus.daemon.start().data / "server.pub").read_text() == key


def test_what_a_user_has_is_theirs(lab):
    campus = Campus(lab)
    ada, ben, eve = (campus.connect(name) for name in ("ada", "ben", "eve"))
    ladder, replicas = spring_replicas(ada)
    fields = spring_run(ada, time=1e7, name="secret", key="mine")
    job = ada.submit(**fields)["job"]
    upload = ada.send_ahead(b"<System/>")

    assert ben.refusal("load_system", system=fields["system"]).code == "not_found"
    trespasses = [(op, {"job": job}) for op in ("result", "fetch_samples", "cancel", "pause", "resume", "delete")]
    trespasses += [(op, {"job": job, "track": 0}) for op in ("fetch_frames", "fetch_last")]
    trespasses += [("fetch_input", {"job": job, "input": "system"}), ("extend", {"job": job, "time": 1})]
    trespasses += [(op, {"replicas": replicas}) for op in ("read_replicas", "write_replicas", "free_replicas")]
    trespasses += [("free_states", {"ladder": ladder}), ("load_system", {"xml": upload})]
    trespasses += [("create_replicas", {"ladder": ladder, "positions": SPRING_POSITIONS})]
    trespasses += [
        (op, {"ladder": ladder, "positions": SPRING_POSITIONS}) for op in ("evaluate_frames", "choose_ladder")
    ]
    trespasses += [(op, {"replicas": replicas, "distance": 1}) for op in ("neighbours", "clusters")]
    trespasses += [("exchange_water", {"replicas": replicas, "atoms": [0]})]
    trespasses += [("step_local", {"replicas": replicas, "atoms": [0], "steps": 1})]
    assert {ben.refusal(op, **more).code for op, more in trespasses} == {"forbidden"}
    assert ben.refusal("read_parameters", system=fields["system"], table="spring").code == "not_found"
    assert ben.refusal("add_velocity_force", system=fields["system"], body=["1", "1", "1"]).code == "not_found"
    assert (ben.jobs()["jobs"], ben.resident()["ladders"]) == ([], [])
    for line in ben.status()["jobs"][0], ben.jobs(all=True)["jobs"][0], ben.watch(job=job):
        assert set(line) - {"id", "ok"} == {"job", "owner", "status", "progress", "eta", "device"}
    own = ben.submit(**spring_run(ben, time=1, key="mine"))
    assert not own["existing"]
    ben.finish(own["job"])

    assert eve.refusal("result", job=job).code == "forbidden"
    assert eve.cancel(job=job)["status"] == "cancelled"
    assert [row["user"] for row in ben.usage()["users"]] == ["ben"]
    assert [row["user"] for row in eve.usage()["users"]] == ["ada", "ben"]
    ada.step(replicas=replicas, steps=1)


def test_users_share_the_device_equally_whatever_they_submit(lab):
    campus = Campus(lab, rig={"step_microseconds": 200}, server={"checkpoint_seconds": 1000})
    ada, ben = campus.connect("ada"), campus.connect("ben")
    jobs = [(ada, ada.submit(**spring_run(ada, length, time=1e7, exchange_every=1))["job"]) for length in (1, 1, 2, 3)]
    jobs += [(ben, ben.submit(**spring_run(ben, 1, time=1e7, exchange_every=1))["job"])]

    def seconds_used():
        results = [client.result(job=job) for client, job in jobs]
        return [
            sum(result["device_seconds"] for result in results if result["owner"] == name) for name in ("ada", "ben")
        ]

    before = seconds_used()
    wait_until(lambda: ada.watch(job=jobs[0][1], timeout=0.5) and sum(seconds_used()) > sum(before) + 2, "work")
    used = [after - earlier for after, earlier in zip(seconds_used(), before, strict=True)]
    assert used[0] / sum(used) == pytest.approx(0.5, abs=0.05)
    assert all(client.watch(job=job)["progress"] > 0 for client, job in jobs)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as another user")
def test_on_ipc_the_user_is_the_uid(lab):
    daemon, client = lab.start()
    daemon.folder.chmod(0o755)
    job = client.submit(**spring_run(client, time=1))["job"]
    code = (
        "import json, os, sys, wire_client; os.setuid(54321); client = wire_client.Client(sys.argv[1]);"
        f"print(json.dumps([client.hello(), client.refusal('result', job={job}).code]))"
    )
    path = os.pathsep.join(map(str, [*Path(__file__).parents[:2], *sys.path]))
    output = subprocess.check_output(
        [sys.executable, "-c", code, daemon.address], env=os.environ | {"PYTHONPATH": path}
    )
    hello, refusal = json.loads(output)
    assert (hello["user"], hello["admin"], refusal) == ("uid:54321", False, "forbidden")
    assert (client.hello()["user"], client.hello()["admin"]) == ("root", True)
