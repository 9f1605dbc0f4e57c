import concurrent.futures
import contextlib
import csv
import os
import re
import signal
import subprocess
import sys

import psutil
import pytest

import hrex
from campaign_support import QUICK, exact_ddg, local_client, saved_results, write_network
from harness import DEVICE, wait_until
from hrex import campaign
from hrex._private import in_progress
from hrex.campaign import _dispatch
from hrex.campaign._table import Estimate, combine

RATIOS = {"b": 6, "c": 1.2, "d": 3}
LONG = {"time": "200ps" if DEVICE == "cpu" else "3ns", "seed": 1, "repeats": 1, "runs_per_card": 2, **QUICK}


@pytest.fixture(scope="module")
def client():
    with local_client(1, processes=False) as shared:
        yield shared


@contextlib.contextmanager
def daemon_of(out, number):
    """Joins one of a campaign's daemons."""
    with hrex.connect(wait_until(lambda: in_progress(out / "daemons" / str(number)), "a daemon")) as guest:
        yield guest


def hold_midway(guest, count):
    """Pauses a daemon's runs once each has samples on disk, so that what follows is no race. Returns those."""

    def sampling():
        jobs = [job for job in guest.jobs() if not job.is_final]
        return len(jobs) == count and all(job.phase == "sampling" for job in jobs) and jobs

    held = [guest.job(job.job).pause() for job in wait_until(sampling, "runs to be sampling")]
    return {job.details["key"]: job.details["submitted"] for job in held}


def digests(out):
    return {name: result["digest"] for name, result in saved_results(out).items()}


def test_two_workers_share_the_runs_and_one_is_killed(client, tmp_path, monkeypatch):
    monkeypatch.setattr(_dispatch, "_YOUNG", -1)  # the runs that are held must not move before the kill
    network, out = write_network(tmp_path, RATIOS), tmp_path / "out"
    with local_client(2) as pair, concurrent.futures.ThreadPoolExecutor() as pool:
        nannies = list(pair.cluster.workers.values())
        called = pool.submit(campaign.run, network, pair, out=out, **LONG)
        with daemon_of(out, 1) as guest:
            held = hold_midway(guest, 2)
        with daemon_of(out, 2) as guest:
            wait_until(lambda: len(guest.jobs()) >= 2, "the other card to be filled")
        children = {nanny: psutil.Process(nanny.pid).children(recursive=True) for nanny in nannies}
        daemons = {nanny: [child for child in found if child.name() == "hrexd"] for nanny, found in children.items()}
        assert [len(found) for found in daemons.values()] == [1, 1]
        (victim,) = (nanny for nanny in nannies if str(out / "daemons/1/hrexd") in daemons[nanny][0].cmdline())
        victim.status = type(victim.status).closing_gracefully  # so that it starts no replacement
        daemons[victim][0].suspend()
        os.kill(victim.pid, signal.SIGKILL)
        daemons[victim][0].kill()
        edges = called.result(timeout=300)
        assert len(pair.nthreads()) == 1
    for edge in edges:
        assert edge.failures == []
        assert 0 < edge.ddg.error < 0.15
        assert edge.ddg.value == pytest.approx(exact_ddg(RATIOS[edge.ligand_b]), abs=0.3)
    submitted = {result["key"]: result["submitted"] for result in saved_results(out).values()}
    assert held.items() <= submitted.items(), "the lost worker's runs began again"
    campaign.run(network, client, out=tmp_path / "unbroken", **LONG)
    assert digests(out) == digests(tmp_path / "unbroken")
    assert len(set(digests(out).values())) == 6


def test_a_worker_that_comes_late_gets_a_share_of_young_runs(client, tmp_path, monkeypatch):
    monkeypatch.setattr(_dispatch, "_YOUNG", 0.99)  # however far they have got before they are held
    network, out = write_network(tmp_path, {"b": 6}), tmp_path / "out"
    with local_client(1, processes=False) as growing, concurrent.futures.ThreadPoolExecutor() as pool:
        called = pool.submit(campaign.run, network, growing, out=out, **LONG)
        with daemon_of(out, 1) as first:
            held = hold_midway(first, 2)
            jobs = {job.details["key"]: first.job(job.job) for job in first.jobs()}
            growing.cluster.scale(2)
            with daemon_of(out, 2) as second:
                (moved,) = (job.details["key"] for job in wait_until(second.jobs, "a run to move"))
            (stayed,) = held.keys() - {moved}
            jobs[stayed].resume()
        called.result(timeout=300)
    submitted = {result["key"]: result["submitted"] for result in saved_results(out).values()}
    assert submitted[stayed] == held[stayed]
    assert submitted[moved] > held[moved]
    campaign.run(network, client, out=tmp_path / "unmoved", **LONG)
    assert digests(out) == digests(tmp_path / "unmoved")


def test_a_campaign_that_is_interrupted_goes_on(tmp_path):
    network, out = write_network(tmp_path, {"b": 6}), tmp_path / "out"
    command = [
        sys.executable,
        "-m",
        "hrex",
        "campaign",
        network,
        "--out",
        out,
        "--time",
        LONG["time"],
        "--repeats",
        "1",
    ]
    command += ["--device", DEVICE, "--no-minimize", "--exchange-every", "0.1ps"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    first = subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)
    try:
        with daemon_of(out, 1) as guest:
            held = hold_midway(guest, 2)
        with pytest.raises(hrex.Conflict, match="another campaign"):
            campaign.run(network, out=out, time="1ps")
        first.send_signal(signal.SIGINT)
        assert "the same command goes on" in first.communicate(timeout=60)[1]
    finally:
        first.kill()
    assert not in_progress(out / "daemons" / "1")
    assert "complex-solvent" in subprocess.check_output(command, env=environment, text=True, timeout=300)
    assert held == {result["key"]: result["submitted"] for result in saved_results(out).values()}


def test_a_daemon_that_dies_is_started_again(client, tmp_path):
    network, out = write_network(tmp_path, {"b": 6}), tmp_path / "out"
    with concurrent.futures.ThreadPoolExecutor() as pool:
        called = pool.submit(campaign.run, network, client, out=out, **LONG)
        with daemon_of(out, 1) as guest:
            held = hold_midway(guest, 2)
        ours = [
            child
            for child in psutil.Process().children(recursive=True)
            if str(out / "daemons/1/hrexd") in child.cmdline()
        ]
        ours[0].kill()
        (edge,) = called.result(timeout=300)
    assert edge.ddg.value == pytest.approx(exact_ddg(6), abs=0.3)
    assert held == {result["key"]: result["submitted"] for result in saved_results(out).values()}


def test_finished_runs_are_skipped_and_never_replaced(client, tmp_path):
    network, out = write_network(tmp_path, {"b": 6, "c": 3}), tmp_path / "out"
    whole = network.read_text()
    network.write_text("".join(whole.splitlines(keepends=True)[:2]))
    campaign.run(network, client, out=out, time="5ps", repeats=1, **QUICK)
    before = saved_results(out)
    network.write_text(whole)
    edges = campaign.run(network, client, out=out, time="5ps", repeats=2, **QUICK)
    after = saved_results(out)
    assert (len(before), len(after)) == (2, 8)
    assert all(after[name] == result for name, result in before.items())
    assert edges[0].legs["complex"].value == pytest.approx(
        sum(after[f"a,b/complex-{n}"]["delta_g"] for n in (1, 2)) / 2
    )
    assert campaign.run(network, "no cluster is needed", out=out, time="5ps", repeats=2, **QUICK) == edges
    with pytest.raises(hrex.BadInput, match="other inputs or settings"):
        campaign.run(network, client, out=out, time="6ps", **QUICK)
    (tmp_path / "c/solvent/ladder.tsv").write_text("k\n1000\n1100\n")
    with pytest.raises(hrex.BadInput, match="a,c/solvent-1 was run with other"):
        campaign.run(network, client, out=out, time="5ps", **QUICK)
    assert saved_results(out) == after


def test_a_failed_run_stops_no_other_and_names_stay_text(client, tmp_path):
    network, out = write_network(tmp_path, {"b": 6, "c": 3}), tmp_path / "out"
    network.write_text(network.read_text().replace("a\tc\t", "../..\t=1/2\t"))
    ladder = tmp_path / "b/complex/ladder.tsv"
    ladder.write_text("kay\n1\n2\n")
    bad, good = campaign.run(network, client, out=out, time="5ps", repeats=1, **QUICK)
    assert (bad.ddg, good.failures) == (None, [])
    with (out / "ddg.tsv").open() as table:
        first, second = csv.DictReader(table, delimiter="\t")
    assert (first["ddg_kj_mol"], second["ligand_b"]) == ("", "'=1/2")
    assert first["notes"].startswith("complex-1: ") and "kay" in first["notes"]
    assert float(second["ddg_kcal_mol"]) == pytest.approx(good.ddg.value / 4.184, abs=1e-4)
    assert sorted(saved_results(out)) == ["..%2F..,=1%2F2/complex-1", "..%2F..,=1%2F2/solvent-1", "a,b/solvent-1"]
    ladder.write_text("k\n1000\n2000\n")
    assert campaign.run(network, client, out=out, time="5ps", repeats=1, **QUICK)[0].failures == []


def test_the_command_uses_a_named_scheduler_and_fails_if_a_run_does(client, tmp_path, capsys):
    network = write_network(tmp_path, {"b": 6})
    (tmp_path / "b/solvent/ladder.tsv").write_text("k\n1000\n1e12\n")  # too stiff for the time step
    words = [network, "--out", tmp_path / "out", "--scheduler", client.scheduler.address, "--device", DEVICE]
    assert campaign.main([*map(str, words), "--time", "2ps", "--repeats", "1"]) == 1
    assert re.search("a → b, solvent-1: .*in state 1, blew up", capsys.readouterr().out)


@pytest.mark.parametrize("source", ["ladder", "barostat"])
def test_legs_at_different_temperatures_are_refused_before_any_run(source, tmp_path):
    network, leg = write_network(tmp_path, {"b": 6}), tmp_path / "b/complex"
    if source == "ladder":
        (leg / "ladder.tsv").write_text("Temperature (K),k\n310,1000\n310,2000\n")
    else:
        barostat = '<Force type="MonteCarloBarostat" version="1" pressure="1" temperature="310" frequency="25"/>'
        system = (leg / "system.xml").read_text().replace('usesPeriodic="0"', 'usesPeriodic="1"')
        (leg / "system.xml").write_text(system.replace("</Forces>", f"{barostat}</Forces>"))
    with pytest.raises(hrex.BadInput, match=r"a to b: .* \(310 K in the complex leg, 300 K in the solvent leg\)"):
        campaign.run(network, "no cluster is needed", out=tmp_path / "out", time="1ps")


def test_finished_legs_at_different_temperatures_are_not_subtracted(client, tmp_path, monkeypatch):
    network = write_network(tmp_path, {"b": 6})
    (tmp_path / "b/complex/ladder.tsv").write_text("temperature k\n310 1000\n310 2000\n")
    monkeypatch.setattr(campaign, "check_conditions", lambda *_: None)  # as earlier releases ran them
    (edge,) = campaign.run(network, client, out=tmp_path / "out", time="2ps", repeats=1, **QUICK)
    assert edge.ddg is None and all(edge.legs.values())
    assert "temperatures differ (310 K" in edge.failures[0]


@pytest.mark.parametrize("name", ["ddg.tsv", "campaign.json", "lock", "runs", "daemons"])
def test_a_campaign_loses_no_file_and_follows_no_link(name, client, tmp_path):
    network, own = write_network(tmp_path, {"b": 6}), tmp_path / "own"
    is_folder = name in ("runs", "daemons")
    own.mkdir() if is_folder else own.write_text('{"format": 1}')
    (tmp_path / name).symlink_to(own)
    with pytest.raises(hrex.BadInput, match=f"{name} is a symbolic link"):
        campaign.run(network, client, out=tmp_path, time="1ps")
    if not is_folder:
        own.replace(tmp_path / name)
        with pytest.raises(hrex.BadInput, match=f"{name} is in the way"):
            campaign.run(network, client, out=tmp_path, time="1ps")
        assert (tmp_path / name).read_text() == '{"format": 1}'


def test_the_network_is_not_replaced_by_the_table(tmp_path):
    network = write_network(tmp_path, {"b": 6}).rename(tmp_path / "ddg.tsv")
    with pytest.raises(hrex.BadInput, match="is an input"):
        campaign.run(network, out=tmp_path, time="1ps")


def test_workers_without_the_device_end_the_call(client, tmp_path):
    with pytest.raises(hrex.NoDevice, match="no worker can run hrexd"):
        campaign.run(write_network(tmp_path, {"b": 6}), client, out=tmp_path / "out", time="1ps", device="cuda:99")


def test_the_error_of_repeats_is_the_larger_of_their_own_and_their_scatter():
    assert combine([Estimate(1, 0.1), Estimate(3, 0.1)]) == Estimate(2, pytest.approx(1))
    assert combine([Estimate(1, 0.3), Estimate(1, 0.4)]) == Estimate(1, pytest.approx(0.25))
