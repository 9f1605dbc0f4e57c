"""Requests are seen while they run, end with their client, and can be stopped by an admin."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from campus import Campus
from harness import wait_until
from toy_systems import SPRING_POSITIONS, argon_run, spring_replicas
from wire_client import RefusedError, f64, i64

FOR_EVER = 10**9


def running(client, op):
    """The line of the one such request that has had time on the device."""

    def lines():
        return [line for line in client.status()["requests"] if line["op"] == op and line["device_seconds"] > 0]

    (line,) = wait_until(lines, f"{op} to run")
    return line


def await_quiet(client):
    wait_until(lambda: not client.status()["requests"], "the requests to end")


def seconds_used(client, user):
    return sum(row["device_seconds"] for row in client.usage()["users"] if row["user"] == user)


def test_a_killed_client_s_steps_end(lab):
    daemon, client = lab.start()
    _, replicas = spring_replicas(client, seed=1)
    code = (
        "import sys, wire_client; client = wire_client.Client(sys.argv[1]);"
        f"client.receive([client.send('step', replicas={replicas}, steps={FOR_EVER}) for _ in range(3)][0])"
    )
    path = os.pathsep.join(map(str, [*Path(__file__).parents[:2], *sys.path]))
    with subprocess.Popen([sys.executable, "-c", code, daemon.address], env=os.environ | {"PYTHONPATH": path}) as child:
        try:
            running(client, "step")
        finally:
            child.kill()
    await_quiet(client)
    stopped = client.read_replicas(replicas=replicas)
    steps = int(i64(stopped["steps"])[0])
    assert 0 < steps < FOR_EVER
    _, twins = spring_replicas(client, seed=1)
    client.step(replicas=twins, steps=steps)
    assert client.read_replicas(replicas=twins) | {"id": 0} == stopped | {"id": 0}


def long_request(client, op):
    """Sends one that would take hours, and gives its id and its ladder."""
    ladder, replicas = spring_replicas(client)
    fields = {
        "step": {"replicas": replicas, "steps": FOR_EVER},
        "profile": {"replicas": replicas, "steps": FOR_EVER},
        "evaluate_frames": {"ladder": ladder, "positions": np.tile(SPRING_POSITIONS, (20_000, 1, 1))},
        "choose_ladder": {"ladder": ladder, "positions": SPRING_POSITIONS, "time": 1e6, "exchange_every": 1e4},
    }
    return client.send(op, **fields[op]), ladder


@pytest.fixture
def campus(lab):
    return Campus(lab, rig={"step_microseconds": 1000})


@pytest.mark.parametrize("op", ["step", "profile", "evaluate_frames", "choose_ladder"])
def test_work_is_listed_and_ends_in_every_way(campus, op):
    eve = campus.connect("eve")
    for way in "request", "ladder", "user", "closing", "key":
        ada = campus.connect("ada")
        sent, ladder = long_request(ada, op)
        line = running(eve, op)
        assert (line["owner"], line["device"], line["ladder"]) == ("ada", "cpu", ladder)
        if way == "request":
            assert eve.stop(request=line["request"])["requests"] == 1
        elif way == "ladder":
            eve.free_states(ladder=ladder)
        elif way == "user":
            assert eve.stop(user="ada")["requests"] == 1
            assert eve.status()["ladders"] == []
        elif way == "key":
            campus.reload("eve")
        else:
            ada.close()
        if way != "closing":
            with pytest.raises(RefusedError, match="cancelled: .*" + ("withdrawn" if way == "key" else "by eve")):
                ada.receive(sent)
        await_quiet(eve)


def test_usage_counts_a_request_as_it_runs_and_once(campus):
    ada, eve = campus.connect("ada"), campus.connect("eve")
    long_request(ada, "step")
    wait_until(lambda: seconds_used(eve, "ada") > 0.3, "the usage to grow")
    line = running(eve, "step")
    eve.stop(request=line["request"])
    await_quiet(eve)
    wait_until(lambda: seconds_used(eve, "ada") >= line["device_seconds"], "the usage to be complete")
    assert seconds_used(eve, "ada") == pytest.approx(eve.status()["devices"][0]["busy_seconds"], rel=0.1)


def test_others_see_a_request_but_cannot_stop_it(campus):
    ada, ben, eve = (campus.connect(name) for name in ("ada", "ben", "eve"))
    sent, ladder = long_request(ada, "step")
    line = running(ben, "step")
    assert "ladder" not in line
    assert ben.status()["ladders"] == [{"ladder": ladder, "owner": "ada", "device": "cpu", "replicas": 3}]
    assert [row["user"] for row in ben.status()["users"]] == ["ben"]
    for op, fields in ("stop", {"request": line["request"]}), ("stop", {"user": "ada"}), ("resident", {"all": True}):
        assert ben.refusal(op, **fields).code == "forbidden"
    assert [eve.refusal("stop", **fields).code for fields in ({}, {"user": "nobody"}, {"request": 1})] == [
        "bad_request",
        "not_found",
        "not_found",
    ]
    (held,) = eve.resident(all=True)["ladders"]
    assert eve.refusal("read_replicas", replicas=held["replicas"]).code == "forbidden"
    eve.free_replicas(replicas=held["replicas"])
    with pytest.raises(RefusedError, match="cancelled"):
        ada.receive(sent)
    assert eve.status()["devices"][0]["replicas"] == 0


def test_a_request_that_waits_its_turn_stops_alone(client):
    _, replicas = spring_replicas(client)
    first, second = (client.send("step", replicas=replicas, steps=FOR_EVER) for _ in range(2))
    third = client.send("read_replicas", replicas=replicas)
    lines = client.status()["requests"]
    for sent, line in (second, lines[1]), (first, lines[0]):
        assert line["request"] in [listed["request"] for listed in client.status()["requests"]]
        client.stop(request=line["request"])
        with pytest.raises(RefusedError, match="stopped by"):
            client.receive(sent)
    assert i64(client.receive(third)["steps"]).max() < FOR_EVER


def test_a_stopped_minimisation_leaves_usable_replicas(client):
    run = argon_run(client)
    ladder = client.define_states(system=run["system"])["ladder"]
    positions = run["positions"] + np.random.default_rng(1).normal(0, 0.05, (200, 27, 3))
    replicas = client.create_replicas(ladder=ladder, states=[0] * 200, positions=positions)["replicas"]
    before = f64(client.evaluate(replicas=replicas)["energies"])
    sent = client.send("minimize", replicas=replicas, tolerance=0, max_evaluations=FOR_EVER)
    client.stop(request=running(client, "minimize")["request"])
    with pytest.raises(RefusedError, match="stopped by"):
        client.receive(sent)
    assert not f64(client.read_replicas(replicas=replicas)["velocities"]).any()
    assert f64(client.evaluate(replicas=replicas)["energies"]).sum() < before.sum()
    client.step(replicas=replicas, steps=2)


def test_a_submit_outlives_its_connection(lab):
    daemon, client = lab.start()
    hasty = lab.connect(daemon.address, linger=10_000)
    hasty.send("submit", **argon_run(hasty, time=0.2, minimize=False))
    hasty.close()
    (job,) = wait_until(lambda: client.jobs()["jobs"], "the job")
    assert client.wait(job["job"])["status"] == "done"
