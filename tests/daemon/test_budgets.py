"""Whatever a user makes the daemon hold counts against their share of the host's memory."""

import itertools
import os
import re
from pathlib import Path

import numpy as np
import pytest

from campus import Campus
from daemon_lab import query
from harness import wait_until
from toy_systems import SPRING_POSITIONS, spring_replicas, spring_run, spring_xml, system_xml
from wire_client import RefusedError

MIB = 2**20
UNREAD_SLACK = 2**16  # the last replies, which ZeroMQ may not have let go of yet


def charged(client, user=None):
    user = user or client.hello()["user"]
    return sum(row["host_bytes"] for row in client.status()["users"] if row["user"] == user)


def await_nothing_charged(client, user=None):
    wait_until(lambda: charged(client, user) < UNREAD_SLACK, "the charges to be given back")


def peak_bytes(daemon):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1])


def repeat_until_refused(action, limit="host_bytes"):
    """How many times it was accepted."""
    for count in range(1000):
        try:
            action()
        except RefusedError as refusal:
            if refusal.code != "limit_exceeded" or f"limit {limit} = " not in refusal.message:
                raise
            return count
    raise AssertionError("it was never refused")


def wide_ladder(client, states, globals_):
    """Fields for a ladder whose small table makes each state keep all of the System's many globals."""
    parameters = "".join(f'<Parameter default="0.1" name="g{i}"/>' for i in range(globals_))
    xml = spring_xml().replace("</GlobalParameters>", parameters + "</GlobalParameters>")
    return {
        "system": client.load_system(xml=xml)["system"],
        "table": "k\n" + "".join(f"{1000 + i}\n" for i in range(states)),
    }


def gas(client, atoms):
    return client.load_system(xml=system_xml([40] * atoms, ""))["system"]


def test_the_default_budget_follows_the_host(daemon, client):
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    assert 0 < client.hello()["limits"]["host_bytes"] <= memory / 4
    for engine_bytes in re.findall(r"device cpu: .* with (\d+) bytes", daemon.log()):
        assert int(engine_bytes) == client.hello()["limits"]["host_bytes"]


def test_ladders_are_charged_for_every_global(lab):
    _, client = lab.start(limits={"host_bytes": "8M"})
    fields = wide_ladder(client, 200, 500)
    count = repeat_until_refused(lambda: client.define_states(**fields))
    ladders = client.status()["ladders"]
    assert 2 <= count == len(ladders) <= 8 * MIB // (200 * 500 * 8)
    assert ladders[0]["host_bytes"] == pytest.approx(200 * 500 * 8, rel=0.05)
    client.free_states(ladder=ladders[0]["ladder"])
    wait_until(lambda: charged(client) < count * 200 * 500 * 8, "the ladder to go")
    client.define_states(**fields)


@pytest.mark.parametrize("op", ["define_states", "submit"])
@pytest.mark.measures_resources
def test_a_huge_ladder_is_refused_before_it_is_built(lab, op):
    daemon, client = lab.start(limits={"host_bytes": "64M"})
    fields = wide_ladder(client, 2048, 4000) | ({"positions": SPRING_POSITIONS, "time": 1} if op == "submit" else {})
    before = peak_bytes(daemon)
    assert re.match(r"the ladder needs .* host_bytes = 67108864", client.refusal(op, **fields).message)
    assert peak_bytes(daemon) - before < 16 * MIB


@pytest.mark.measures_resources
def test_a_ladder_takes_no_more_than_it_is_charged(lab):
    daemon, client = lab.start(limits={"host_bytes": "24M"}, env={"ASAN_OPTIONS": "quarantine_size_mb=0"})
    fields = wide_ladder(client, 128, 2000)
    before = peak_bytes(daemon)
    assert repeat_until_refused(lambda: client.define_states(**fields)) > 3
    assert peak_bytes(daemon) - before < 2 * 24 * MIB  # the sanitizer's own records take the rest


def test_replicas_that_left_the_device_are_still_charged(lab):
    _, client = lab.start(server={"device_bytes": "8M"}, limits={"host_bytes": "32M"})
    system, positions = gas(client, 2000), np.zeros((2000, 3))

    def add_replicas():
        ladder = client.define_states(system=system)["ladder"]
        client.create_replicas(ladder=ladder, states=[0] * 10, positions=positions)

    replicas = 10 * repeat_until_refused(add_replicas)
    assert client.status()["devices"][0]["replicas"] < replicas <= 32 * MIB // (2 * positions.nbytes)
    for ladder in client.resident()["ladders"][:-1]:
        client.step(replicas=ladder["replicas"][:1], steps=1)
    client.stop(user=client.hello()["user"])
    await_nothing_charged(client)


def test_systems_that_are_only_loaded_make_way(lab):
    _, client = lab.start(limits={"host_bytes": "8M"})
    systems = [gas(client, 5000 + i) for i in range(20)]
    held = client.resident()["systems"]
    assert 1 < len(held) < 20
    assert held == systems[-len(held) :]
    assert "host_bytes" in client.refusal("load_system", xml=system_xml([40] * 100_000, "")).message


def test_systems_that_ladders_need_are_charged(lab):
    _, client = lab.start(limits={"host_bytes": "8M", "systems": 1})
    sizes = itertools.count(5000)
    count = repeat_until_refused(lambda: client.define_states(system=gas(client, next(sizes))))
    assert 2 <= count <= 8 * MIB // len(system_xml([40] * 5000, ""))


@pytest.mark.measures_resources
def test_expressions_stop_growing_at_the_budget(lab):
    """They take about fifty times their XML."""
    daemon, client = lab.start(limits={"host_bytes": "8M"}, env={"ASAN_OPTIONS": "quarantine_size_mb=0"})
    energy = "+".join("*".join(f"sin({40 * i + j}*r)" for j in range(40)) for i in range(60))
    force = re.search("<Force .*</Force>", spring_xml(energy))[0]
    before = peak_bytes(daemon)
    assert "host_bytes" in client.refusal("load_system", xml=system_xml([1, 1], force * 30)).message
    assert peak_bytes(daemon) - before < 3 * 8 * MIB
    await_nothing_charged(client)


def test_adding_a_force_is_charged_as_loading_is(lab):
    _, client = lab.start(limits={"host_bytes": "8M"})
    system = gas(client, 20_000)
    client.upload(size=5 * MIB, data=b"")
    assert "the new System needs" in client.refusal("add_velocity_force", system=system, body=["1", "1", "1"]).message


def test_a_search_ends_once_its_pairs_pass_the_budget(lab):
    _, client = lab.start(limits={"host_bytes": "8M"})
    ladder = client.define_states(system=gas(client, 1000))["ladder"]
    positions = np.random.default_rng(1).random((1000, 3))
    replicas = client.create_replicas(ladder=ladder, states=[0] * 20, positions=positions)["replicas"]
    assert "the list of pairs needs" in client.refusal("neighbours", replicas=replicas, distance=2).message
    assert client.neighbours(replicas=replicas[:1], distance=2)["results"][0]["pairs"] == 1000 * 999 // 2
    client.stop(user=client.hello()["user"])
    await_nothing_charged(client)


def test_uploads_are_charged_until_they_are_used(lab):
    _, client = lab.start(limits={"host_bytes": "8M"})
    uploads = []
    assert repeat_until_refused(lambda: uploads.append(client.upload(size=MIB, data=b"")["upload"])) == 7
    for upload in uploads:
        client.refusal("load_system", xml={"upload": upload})
    await_nothing_charged(client)


def test_waiting_requests_are_charged_as_they_are_decoded(lab):
    """A list takes a byte a number on the wire, and 24 in memory."""
    _, client = lab.start(limits={"host_bytes": "8M"})
    _, replicas = spring_replicas(client)
    client.send("step", replicas=replicas, steps=10**9)
    sent = [client.send("energy_matrix", replicas=replicas, states=[0] * 50_000) for _ in range(20)]
    with pytest.raises(RefusedError, match="host_bytes"):
        client.receive(sent[-1])
    assert 2 <= len(client.status()["requests"]) - 1 <= 8 * MIB // (24 * 50_000)
    client.stop(user=client.hello()["user"])
    await_nothing_charged(client)


def test_unread_replies_are_bounded_over_all_connections(lab):
    daemon, client = lab.start(limits={"host_bytes": "8M", "unread_bytes": "4M"})
    job = client.submit(**spring_run(client, time=20, exchange_every=0.002))["job"]
    client.wait(job)
    page_bytes = sum(len(column) for column in client.fetch_all("fetch_samples", job=job).values())
    deaf = [lab.connect(daemon.address, rcvhwm=1, rcvbuf=4096) for _ in range(20)]
    most = 0
    for connection in deaf * 5:
        connection.send("fetch_samples", job=job)
        wait_until(lambda: not client.status()["requests"], "the reply")
        most = max(most, charged(client))
    assert len(deaf) * page_bytes > 24 * MIB
    assert 4 * MIB < most < 8 * MIB + 2 * page_bytes
    for connection in deaf:
        connection.close()
    await_nothing_charged(client)


def test_a_spent_budget_harms_only_its_user(lab):
    campus = Campus(lab, limits={"host_bytes": "8M"}, server={"total_host_bytes": "12M"})
    ada, ben, eve = (campus.connect(name) for name in ("ada", "ben", "eve"))
    _, replicas = spring_replicas(ada, states=[0] * 1000)
    repeat_until_refused(lambda: ada.upload(size=2**16, data=b""))
    assert repeat_until_refused(lambda: ben.upload(size=MIB, data=b""), "total_host_bytes") in (3, 4)
    repeat_until_refused(lambda: ben.upload(size=2**16, data=b""), "total_host_bytes")
    eve.step(replicas=spring_replicas(eve)[1], steps=1)
    assert charged(eve, "ada") == pytest.approx(8 * MIB, abs=2**17)
    ada.free_replicas(replicas=replicas)
    assert charged(eve, "ada") < 8 * MIB - 2**16


def test_a_run_that_could_never_fit_is_refused(lab):
    _, client = lab.start(limits={"host_bytes": "8M"})
    fields = {"system": gas(client, 2000), "positions": np.zeros((2000, 3)), "time": 1, "replicas": 100}
    assert re.match(r"the run needs .* host_bytes", client.refusal("submit", **fields).message)
    assert client.jobs()["jobs"] == []


def test_runs_wait_for_their_owner_s_budget(lab):
    campus = Campus(lab, limits={"host_bytes": "16M"})
    ada, ben = campus.connect("ada"), campus.connect("ben")

    def submit(client):
        """A run of one endless iteration, whose checkpoints take about 8 MB."""
        fields = {"system": gas(client, 2000), "positions": np.zeros((2000, 3)), "replicas": 20, "minimize": False}
        return client.submit(**fields, time=1e6, exchange_every=1e6, equilibrate=0, frames_every=0)["job"]

    def await_start(client, job):
        wait_until(lambda: client.watch(job=job)["status"] == "running", "the run to start")

    first, second = submit(ada), submit(ada)
    await_start(ada, first)
    await_start(ben, submit(ben))
    assert 20 * 2000 * 6 * 24 < charged(ada) < 16 * MIB
    assert "host" in ada.watch(job=second)["reason"]
    ada.cancel(job=first)
    await_start(ada, second)
    ada.cancel(job=second)
    ada.stop(user="ada")
    await_nothing_charged(ada)


def test_a_run_stores_its_frames_before_they_pile_up(lab):
    daemon, client = lab.start(server={"checkpoint_seconds": 1e6}, limits={"disk_bytes": "1T"})
    atoms, frames = 20_000, 200
    system = client.load_system(xml=system_xml([40] * 2 + [0] * (atoms - 2), ""))["system"]  # fixed atoms step quickly
    fields = {"system": system, "positions": np.zeros((atoms, 3)), "minimize": False, "equilibrate": 0}
    job = client.submit(**fields, time=1e3, exchange_every=0.002, frames_every=0.002)["job"]
    stored = wait_until(lambda: query(daemon, "SELECT samples FROM jobs")[0][0], "samples to be stored")
    assert 32 * MIB // (12 * atoms) <= stored < frames
    progress = client.watch(job=job)["progress"]
    wait_until(lambda: client.watch(job=job)["progress"] > progress, "the run to go on")
    client.cancel(job=job)
