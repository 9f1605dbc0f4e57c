"""The command line, the configuration file, the limits, and systemd's side of the notify socket."""

import signal
import socket
import subprocess

import pytest

from harness import wait_until
from toy_systems import SPRING_POSITIONS, argon_run, spring_replicas, spring_run, spring_xml
from wire_client import RefusedError, case_text


def failure(daemon, *arguments):
    done = subprocess.run([*daemon.command, *arguments], capture_output=True, text=True, timeout=60)
    return done.returncode, done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--device", "abacus"], "unknown device 'abacus'"),
        (["--listen", "localhost"], "an address is ipc://PATH or tcp://"),
        (["--fast"], "--fast is not an option"),
        (["--config", "missing.conf"], "missing.conf: No such file"),
    ],
)
def test_bad_flags(lab, arguments, cause):
    status, message = failure(lab.prepare(), *arguments)
    assert status == 2
    assert cause in message


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"limits": {"atom": 5}}, "line 4: atom: [limits] has no such setting"),
        ({"limits": {"atoms": "many"}}, "line 4: atoms: 'many' must be a whole number"),
        ({"limits": {"disk_bytes": "9999999999T"}}, "must be a whole number"),
        ({"server": {"socket_mode": "rw"}}, "line 3: socket_mode: 'rw' must be an octal mode"),
    ],
)
def test_bad_settings(lab, settings, cause):
    status, message = failure(lab.prepare(**settings))
    assert status == 2
    assert cause in message


def test_a_daemon_replaces_no_other_and_no_file(lab):
    first, client = lab.start()
    second = lab.prepare()
    assert failure(second, "--data", first.data) == (1, f"hrexd: another hrexd is using {first.data}")
    assert "another program is listening" in failure(second, "--listen", first.address)[1]
    second.socket.write_text("notes")
    assert "not a socket" in failure(second)[1]
    assert second.socket.read_text() == "notes"
    assert lab.connect(first.address).hello()["instance"] == client.hello()["instance"]


def past_the_limit(client, name):
    if name == "message_bytes":
        client.upload(data=bytes(1500))
    elif name == "atoms":
        argon_run(client)
    elif name in ("expression_bytes", "expression_depth"):
        client.load_system(xml=spring_xml("(" * 20 + "1" + "+1)" * 20))
    elif name == "upload_bytes":
        client.send_ahead(case_text("alanine-vacuum", "system.xml.gz"))
    elif name == "request_bytes":
        spring_replicas(client, states=[0] * 1000)
    elif name in ("queued_jobs", "disk_bytes"):
        for _ in range(3):
            client.submit(**spring_run(client, time=1e6))
    elif name == "requests":
        job = client.submit(**spring_run(client, time=1e6))["job"]
        client.receive([client.send("watch", job=job, timeout=60) for _ in range(3)][-1])
    else:
        for _ in range(3):
            spring_replicas(client)


LIMITS = {"message_bytes": 1024, "atoms": 26, "states": 2, "expression_bytes": 50, "expression_depth": 10}
LIMITS |= {"upload_bytes": 5000, "request_bytes": 100_000, "requests": 2, "ladders": 2, "replicas": 8}
LIMITS |= {"queued_jobs": 2, "disk_bytes": 3 * 10**9}


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_is_refused_by_name(lab, name):
    _, client = lab.start(limits={name: LIMITS[name]})
    assert client.hello()["limits"][name] == LIMITS[name]
    words = {"expression_bytes": "expression has .* bytes", "expression_depth": "expression is nested"}.get(name, name)
    with pytest.raises(RefusedError, match=rf"limit_exceeded: .*{words}") as refusal:
        past_the_limit(client, name)
    assert str(LIMITS[name]) in refusal.value.message


def test_freeing_makes_room_under_a_limit(lab):
    _, client = lab.start(limits={"replicas": 3, "ladders": 1, "systems": 2})
    for length in 1, 2, 3:
        ladder, replicas = spring_replicas(client, length)
        client.free_replicas(replicas=replicas)
        client.create_replicas(ladder=ladder, positions=SPRING_POSITIONS)
        client.free_states(ladder=ladder)
    assert len(client.resident()["systems"]) == 2
    assert client.status()["devices"][0]["systems"] == 2


def test_a_cancelled_job_is_charged_for_what_it_stored(lab):
    _, client = lab.start(limits={"disk_bytes": "3G"})
    first = client.submit(**spring_run(client, time=1e6))["job"]
    assert client.usage()["disk_bytes"] > 2e9
    assert "disk_bytes" in client.refusal("extend", job=first, time=1e6).message
    client.cancel(job=first)
    assert client.usage()["disk_bytes"] < 2e8
    client.submit(**spring_run(client, time=1e6))
    assert "disk_bytes" in client.refusal("resume", job=first).message


def test_connections_are_counted_while_they_last(lab):
    daemon, first = lab.start(limits={"connections": 2})
    second, third = lab.connect(daemon.address), lab.connect(daemon.address)
    assert first.hello()["ok"]
    assert second.hello()["ok"]
    assert "connections = 2" in third.refusal("hello").message
    second.close()

    def is_admitted():
        try:
            return third.hello()
        except RefusedError:
            return False

    wait_until(is_admitted, "the closed connection to be noticed")


def test_a_client_that_does_not_read_harms_nobody(lab):
    daemon, client = lab.start(limits={"unread_bytes": "1M"})
    _, replicas = spring_replicas(client, states=[0] * 500)
    deaf = lab.connect(daemon.address, rcvhwm=1, rcvbuf=4096)
    for _ in range(60):
        last = deaf.send("read_replicas", replicas=replicas)
        client.read_replicas(replicas=replicas)
    with pytest.raises(RefusedError, match="unread_bytes"):
        deaf.receive(last)
    assert deaf.read_replicas(replicas=replicas)["ok"]


def test_systemd_hears_of_readiness_progress_and_stopping(lab):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        daemon = lab.prepare(rig={"hang_seed": 13}, env={"WATCHDOG_USEC": "500000"})
        daemon.env["NOTIFY_SOCKET"] = str(daemon.folder / "notify")
        systemd.bind(daemon.env["NOTIFY_SOCKET"])
        systemd.settimeout(60)
        client = lab.connect(daemon.start().address)
        assert [systemd.recv(64) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]

        client.submit(**spring_run(client, time=1, seed=13))
        systemd.settimeout(1)
        with pytest.raises(TimeoutError):
            for _ in range(100):
                assert systemd.recv(64) == b"WATCHDOG=1"
        wait_until(lambda: "is quarantined" in daemon.log(), "the job to be blamed before systemd would act")

        systemd.settimeout(60)
        daemon.process.send_signal(signal.SIGTERM)
        assert systemd.recv(64) == b"STOPPING=1"
        daemon.stop()
        assert "did not stop in time" in daemon.log()
