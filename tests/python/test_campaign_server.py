"""Campaigns whose runs are stored jobs of a shared daemon."""

import concurrent.futures
import contextlib
import os
import resource
import signal
import socket
import sqlite3
import subprocess
import sys

import pytest

import hrex
from campaign_support import QUICK, exact_ddg, local_client, saved_results, write_network
from harness import DEVICE, Hrex, wait_until
from hrex import campaign
from hrex.campaign import _server
from hrex.campaign._folder import stored_structures

SHORT = {"time": "2ps", "repeats": 1, **QUICK}
WITHOUT_DASK = (
    "import sys; sys.modules.update(dask=None, distributed=None); "
    "from hrex.campaign import main; sys.exit(main(sys.argv[1:]))"
)


@pytest.fixture(autouse=True)
def frequent_looks(monkeypatch):
    monkeypatch.setattr(_server, "_SECONDS_BETWEEN_LOOKS", 0.05)
    monkeypatch.setattr(_server, "_SECONDS_BETWEEN_CONNECTIONS", 0.05)


@pytest.fixture
def start_server(start_daemon, tmp_path):
    def start(*arguments, **limits):
        (tmp_path / "conf").write_text("[limits]\n" + "".join(f"{name} = {value}\n" for name, value in limits.items()))
        return start_daemon("--config", tmp_path / "conf", *arguments)

    return start


def await_jobs(client, count):
    """The oldest first."""
    wait_until(lambda: len(client.jobs()) == count, f"{count} jobs")
    return [client.job(job.job) for job in reversed(client.jobs())]


def block_the_queue(client, network):
    """With running_jobs = 1, later jobs wait until this one is cancelled."""
    leg = network.parent / "b/solvent"
    return client.submit(leg / "system.xml", leg / "state.xml", time="100ns", frames_every=0, device=DEVICE)


@pytest.fixture
def remote(start_server, private_hrex, tmp_path, monkeypatch):
    """A daemon, and the tcp address at which this user is no admin."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
    daemon = start_server("--listen", address, running_jobs=1)
    Hrex(daemon.address)("status")
    (daemon.data / "authorized_keys").write_text(f"{private_hrex.json('keygen')['public_key']} visitor\n")
    daemon.stop()
    Hrex(daemon.start().address)("status")
    return daemon, address


def test_a_laptop_without_dask_leaves_and_comes_back(remote, tmp_path):
    daemon, address = remote
    network, out, key = write_network(tmp_path, {"b": 6}), tmp_path / "out", daemon.data / "server.pub"
    command = [sys.executable, "-c", WITHOUT_DASK, network, "--out", out, "--server-key", key, "--time", "2ps"]
    command += ["--repeats", "2", "--device", DEVICE, "--no-minimize", "--exchange-every", "0.1ps"]
    options = {"env": os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, "text": True}
    with hrex.connect(address, server_key=key) as client:
        blocker = block_the_queue(client, network)
        with subprocess.Popen([*command, "--server", address], stderr=subprocess.PIPE, **options) as first:
            try:
                assert "All is submitted" in first.stderr.readline()
                first.send_signal(signal.SIGINT)
                assert f"4 runs go on at {address}" in first.communicate(timeout=60)[1]
            finally:
                first.kill()
        same = {"time": "2ps", "repeats": 2, "minimize": False, "exchange_every": "0.1ps"}
        for elsewhere in ({"server": "private"}, {"server": daemon.address}, {"client": "a cluster"}):
            with pytest.raises(hrex.BadInput, match=f"4 unfinished runs are at {address}"):
                campaign.run(network, out=out, **elsewhere, **same)
        blocker.cancel()
        digests = {job.id: job.wait().details["digest"] for job in await_jobs(client, 5)[1:]}
        assert "complex-solvent" in subprocess.check_output(command, timeout=120, **options)
        assert len(client.jobs()) == 5
    assert {result["job"]: result["digest"] for result in saved_results(out).values()} == digests
    assert len(set(digests.values())) == 4


def test_ligands_are_added_by_either_route_which_gives_the_same_files(start_server, tmp_path):
    server = start_server().address
    network, out = write_network(tmp_path, {"b": 6, "c": 1.2, "d": 3}), tmp_path / "out"
    rows, settings, before = network.read_text().splitlines(keepends=True), SHORT | {"time": "20ps", "seed": 1}, {}
    with local_client(1, processes=False) as cluster, hrex.connect(server) as client:
        for count, route in enumerate([{"server": server}, {"client": cluster}, {"server": server}], 1):
            network.write_text("".join(rows[: 1 + count]))
            edges = campaign.run(network, out=out, **route, **settings)
            after = saved_results(out)
            assert len(after) == 2 * count and before.items() <= after.items()
            before = after
        assert len(client.jobs()) == 4
        again = campaign.run(network, out=tmp_path / "again", server=server, **settings)
        assert len(client.jobs()) == 6
    assert again == edges
    for edge, ratio in zip(edges, (6, 1.2, 3), strict=True):
        assert edge.ddg.value == pytest.approx(exact_ddg(ratio), abs=4 * edge.ddg.error)
    by_dask, by_server = (sorted(os.listdir(each / "runs/a,c/complex-1")) for each in (out, tmp_path / "again"))
    assert by_dask == by_server


def test_a_full_queue_and_a_restart_are_waited_out(start_server, tmp_path, caplog):
    daemon, network = start_server(queued_jobs=2, running_jobs=1), write_network(tmp_path, {"b": 6, "c": 3})
    with hrex.connect(daemon.address) as client, concurrent.futures.ThreadPoolExecutor() as pool:
        blocker = block_the_queue(client, network)
        called = pool.submit(campaign.run, network, out=tmp_path / "out", server=daemon.address, **SHORT)
        wait_until(lambda: "3 runs wait for room" in caplog.text, "the queue to fill")
        daemon.kill()
        wait_until(lambda: "back" in caplog.text, "the campaign to notice")
        daemon.start()
        blocker.cancel()
        assert [edge.failures for edge in called.result(timeout=120)] == [[], []]
        assert len(client.jobs()) == 5


def test_only_jobs_that_are_fetched_make_room_on_the_disk(start_server, tmp_path):
    network, roomy = write_network(tmp_path, {"b": 6}), start_server()
    campaign.run(network, out=tmp_path / "measured", server=roomy.address, **SHORT)
    with hrex.connect(roomy.address) as client:
        tight = start_server(disk_bytes=int(1.25 * client.usage()["disk_bytes"]))  # for two jobs, but not three
    (edge,) = campaign.run(network, out=tmp_path / "out", server=tight.address, **SHORT | {"repeats": 3})
    assert edge.failures == []
    assert len(saved_results(tmp_path / "out")) == 6
    with hrex.connect(tight.address) as client:
        kept = [job.job for job in client.jobs()]
        (edge,) = campaign.run(network, out=tmp_path / "other", server=tight.address, **SHORT, seed=1)
        assert len(edge.failures) == 2 and all("disk_bytes" in cause for cause in edge.failures)
        assert [job.job for job in client.jobs()] == kept


def test_a_cancelled_job_is_resumed_and_a_deleted_one_starts_afresh(start_server, tmp_path):
    server, network = start_server(running_jobs=1).address, write_network(tmp_path, {"b": 6})
    settings = {"out": tmp_path / "out", "server": server, **SHORT}
    with hrex.connect(server) as client, concurrent.futures.ThreadPoolExecutor() as pool:
        blocker = block_the_queue(client, network)
        called = pool.submit(campaign.run, network, **settings)
        _, cancelled, deleted = await_jobs(client, 3)
        deleted.cancel()
        deleted.delete()
        cancelled.cancel()
        (edge,) = called.result(timeout=120)
        assert edge.ddg is None and len(edge.failures) == 2
        assert f"job {cancelled.id} was cancelled" in edge.failures[0]
        blocker.cancel()
        assert campaign.run(network, **settings)[0].failures == []
        assert len(client.jobs()) == 3
    assert saved_results(tmp_path / "out")["a,b/complex-1"]["job"] == cancelled.id


def test_a_job_that_fails_or_is_refused_stops_no_other(start_server, tmp_path, caplog):
    server, network = start_server().address, write_network(tmp_path, {"b": 6, "c": 3})
    (tmp_path / "b/complex/ladder.tsv").write_text("k\n1e12\n2e12\n")
    (tmp_path / "b/solvent/ladder.tsv").write_text("kay\n1\n2\n")
    for _ in range(2):
        bad, good = campaign.run(network, out=tmp_path / "out", server=server, **SHORT)
        assert "job 1 failed" in bad.failures[0] and "kay" in bad.failures[1]
        assert good.failures == []
    assert "job 1 had failed" in caplog.text


def test_a_plan_brings_each_legs_settings_and_topology_and_the_ligands(start_server, tmp_path):
    plan, out = write_network(tmp_path / "plan", {"b": 6}).parent, tmp_path / "out"
    (plan / "ligands.sdf").write_text("b\n\n\nM  END\n$$$$\n")
    (plan / "b/complex/settings.json").write_text('{"format": 1, "options": {"timestep": 0.004, "friction": 3}}')
    (plan / "b/complex/topology.pdb.gz").write_bytes(b"its atoms")
    (plan / "b/solvent/settings.json").write_text('{"of": "another program"}')
    campaign.run(plan, out=out, server=start_server().address, **SHORT)
    used = {name: (result["timestep"], result["friction"]) for name, result in saved_results(out).items()}
    assert used == {"a,b/complex-1": (0.004, 20), "a,b/solvent-1": (0.002, 20)}
    assert (out / "runs/a,b/complex-1/topology.pdb.gz").read_bytes() == b"its atoms"
    assert stored_structures(out).keys() == {"b"}
    with pytest.raises(hrex.BadInput, match="holds no network"):
        campaign.run(plan / "b", out=out, **SHORT)


def test_a_paused_job_is_named_and_waited_for(start_server, tmp_path, caplog):
    server, network = start_server(running_jobs=1).address, write_network(tmp_path, {"b": 6})
    with hrex.connect(server) as client, concurrent.futures.ThreadPoolExecutor() as pool:
        blocker = block_the_queue(client, network)
        called = pool.submit(campaign.run, network, out=tmp_path / "out", server=server, **SHORT)
        _, paused, _ = await_jobs(client, 3)
        paused.pause()
        blocker.cancel()
        wait_until(lambda: saved_results(tmp_path / "out"), "the other run")
        wait_until(lambda: f"complex-1 waits, as job {paused.id} is paused" in caplog.text, "the pause to be named")
        assert not called.done()
        paused.resume()
        assert called.result(timeout=120)[0].failures == []


def test_a_full_disk_is_waited_out(start_server, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(_server, "_SECONDS_BETWEEN_BIDS", 0.05)
    daemon, network = start_server(), write_network(tmp_path, {"b": 6})
    Hrex(daemon.address)("status")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    with concurrent.futures.ThreadPoolExecutor() as pool:
        called = pool.submit(campaign.run, network, out=tmp_path / "out", server=daemon.address, **SHORT)
        try:
            wait_until(lambda: "2 runs wait for room" in caplog.text, "the refusal")
        finally:
            resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert called.result(timeout=120)[0].failures == []
    assert "disk is full" in caplog.text


def test_a_system_that_passes_the_memory_limit_stops_no_other(start_server, tmp_path):
    network, system = write_network(tmp_path, {"b": 6, "c": 3}), tmp_path / "c/complex/system.xml"
    system.write_text(system.read_text() + " " * (9 << 20))
    good, bad = campaign.run(network, out=tmp_path / "out", server=start_server(host_bytes="8M").address, **SHORT)
    assert good.failures == [] and bad.legs["solvent"]
    assert len(bad.failures) == 1 and "host_bytes" in bad.failures[0]


def test_a_result_that_lacks_memory_for_its_estimate_is_fetched_later(start_server, tmp_path, monkeypatch):
    daemon, network = start_server(host_bytes="8M"), write_network(tmp_path, {"b": 6})
    (tmp_path / "b/complex/ladder.tsv").write_text("k\n" + "".join(f"{1000 + k}\n" for k in range(120)))
    settings = {"out": tmp_path / "out", "server": daemon.address, **SHORT, "time": "0.2ps"}
    fetch = _server.ServerCampaign._fetch
    with hrex.connect(daemon.address) as client, monkeypatch.context() as patch:

        def fetch_without_memory(self, run, job):
            for each in client.jobs():
                client.job(each.job).status(timeout=60)
            with contextlib.suppress(hrex.LimitExceeded):
                client.call("upload", size=(8 << 20) - 300_000, data=b"")
            return fetch(self, run, job)

        patch.setattr(_server.ServerCampaign, "_fetch", fetch_without_memory)
        (edge,) = campaign.run(network, **settings)
    assert edge.ddg is None and "job 1 is done, but was not fetched" in edge.failures[0]
    assert "host_bytes" in edge.failures[0]
    daemon.stop()  # which drops the upload
    daemon.start()
    assert campaign.run(network, **settings)[0].ddg
    assert saved_results(tmp_path / "out")["a,b/complex-1"]["job"] == 1


def test_a_quarantined_job_fails_alone(remote, tmp_path):
    (daemon, address), network = remote, write_network(tmp_path, {"b": 6})
    settings = {"server": address, "server_key": daemon.data / "server.pub", **SHORT}
    campaign.run(network, out=tmp_path / "first", **settings)
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.database)) as database, database:
        database.execute("UPDATE jobs SET status = 'failed', strikes = 3 WHERE id = 1")  # as after it hung a device
    daemon.start()
    (edge,) = campaign.run(network, out=tmp_path / "out", **settings)
    assert edge.legs["solvent"] and len(edge.failures) == 1
    assert "job 1 cannot be resumed" in edge.failures[0] and "only an admin" in edge.failures[0]
