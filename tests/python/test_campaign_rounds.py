"""Campaigns that extend their runs until a target or a budget is reached."""

import csv
import json
import math
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import hrex
from campaign_support import QUICK, exact_ddg, local_client, saved_results, write_network
from harness import ROOT
from hrex import campaign, report
from hrex.campaign import _allocation, _rounds, _server
from hrex.campaign._costs import Cost, measure_costs
from hrex.campaign._plan import Look
from hrex.report._html import HEAD

RATIOS = {"b": 12, "c": 2.2}
SETTINGS = {"min_time": "10ps", "seed": 1, **QUICK}


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch):
    """With fixed costs, so that no length depends on the clock."""
    monkeypatch.setattr(_rounds, "measure_costs", lambda runs: [Cost(0.01, 0.05)] * len(runs))
    monkeypatch.setattr(_allocation, "_ROUND", math.inf)
    monkeypatch.setattr(_server, "_SECONDS_BETWEEN_LOOKS", 0.05)
    monkeypatch.setattr(_rounds, "_FIRST_TIME", 4.0)


@pytest.fixture(params=["server", "dask"])
def route(request, start_daemon):
    if request.param == "server":
        yield {"server": start_daemon().address}
    else:
        with local_client(1, processes=False) as client:
            yield {"client": client}


def errors(out):
    return [ligand.dg.error for ligand in hrex.load(out).ligands]


def times(out):
    return {name: result["time"] for name, result in saved_results(out).items()}


def stop_after(rounds, monkeypatch):
    """Interrupts a campaign once, when it has stored its plan for the next round."""
    carry_out, calls = campaign.Cards.carry_out, []

    def counting(*arguments):
        calls.append(None)
        if len(calls) == rounds + 1:
            raise KeyboardInterrupt
        return carry_out(*arguments)

    monkeypatch.setattr(campaign.Cards, "carry_out", counting)


def test_runs_grow_to_a_target_and_go_on_after_an_interruption(route, tmp_path, monkeypatch):
    network, out = write_network(tmp_path, RATIOS), tmp_path / "out"
    goal = {"target_error": "0.25kJ", "budget": "1h", "leave_out": 0, "out": out, **route, **SETTINGS}
    stop_after(1, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        campaign.run(network, **goal)
    first = saved_results(out)
    assert set(times(out).values()) == {4} and "The next round gives 4 runs" in hrex.load(out).remark
    (out / "runs/a,b/complex-1/mine.txt").write_text("notes")
    (out / "runs/a,b/complex-1/report.html").write_text(HEAD)  # as of the first round
    edges = campaign.run(network, **goal)
    assert max(errors(out)) <= 0.25 and hrex.load(out).edges == edges
    assert hrex.load(out).remark.endswith("The target is reached.")
    assert edges[0].times["complex"] > 1.5 * edges[1].times["complex"] >= 15
    for edge in edges:
        assert edge.ddg.value == pytest.approx(exact_ddg(RATIOS[edge.ligand_b]), abs=3 * edge.ddg.error)
    last = saved_results(out)
    assert all(last[name]["submitted"] == result["submitted"] for name, result in first.items()), "a run began again"
    assert sum(sum(edge.gpu_seconds.values()) for edge in edges) == pytest.approx(
        sum(result["device_seconds"] for result in last.values())
    )
    assert (out / "runs/a,b/complex-1/mine.txt").read_text() == "notes"
    assert not (out / "runs/a,b/complex-1/report.html").exists()
    assert campaign.run(network, **goal | {"client": "no cluster is needed", "server": None}) == edges


@pytest.mark.parametrize(
    ("given", "of_complex", "of_solvent"),
    [({}, 8, 0), ({"leave_out": "2ps"}, 2, 2), ({"equilibrate": "1ps"}, 0, 0), ({"find_equilibration": False}, 0, 0)],
)
def test_a_complex_relaxes_before_its_least_time(start_daemon, tmp_path, given, of_complex, of_solvent):
    network, out = write_network(tmp_path, {"b": 12}), tmp_path / "out"
    (edge,) = campaign.run(network, out=out, server=start_daemon().address, target_error=100, **SETTINGS, **given)
    assert edge.left_out == pytest.approx({"complex": of_complex, "solvent": of_solvent})
    assert edge.times == pytest.approx({"complex": 10 + of_complex, "solvent": 10 + of_solvent})
    result = saved_results(out)["a,b/complex-1"]
    assert result["dropped_samples"] >= round(of_complex / result["exchange_every"])
    assert edge.ddg.value == pytest.approx(exact_ddg(12), abs=3 * edge.ddg.error)


@pytest.mark.parametrize(
    ("is_raw", "given", "of_complex", "of_solvent"),
    [(True, {}, 10, 0), (False, {}, 0, 0), (True, {"leave_out": "2ps"}, 2, 2), (True, {"equilibrate": "1ps"}, 0, 0)],
)
def test_a_plans_raw_pocket_relaxes_within_a_given_time(start_daemon, tmp_path, is_raw, given, of_complex, of_solvent):
    network, out = write_network(tmp_path, {"b": 12}), tmp_path / "out"
    (tmp_path / "b/complex/settings.json").write_text(json.dumps({"format": 1, "options": {}, "raw_pocket": is_raw}))
    (edge,) = campaign.run(network, out=out, server=start_daemon().address, time="20ps", repeats=1, **QUICK, **given)
    assert edge.times == pytest.approx({"complex": 20, "solvent": 20})
    assert edge.left_out == pytest.approx({"complex": of_complex, "solvent": of_solvent})
    result = saved_results(out)["a,b/complex-1"]
    assert result["dropped_samples"] >= round(of_complex / result["exchange_every"])


def test_a_leg_that_changes_while_its_run_waits_is_not_run(route, tmp_path, monkeypatch):
    network, carry_out = write_network(tmp_path, {"b": 12}), campaign.Cards.carry_out

    def after_a_change(*arguments):
        (tmp_path / "b/complex/ladder.tsv").write_text("k\n1000\n1500\n")
        return carry_out(*arguments)

    monkeypatch.setattr(campaign.Cards, "carry_out", after_a_change)
    (edge,) = campaign.run(network, out=tmp_path / "out", target_error=100, **route, **SETTINGS)
    assert edge.ddg is None and "have changed since the campaign began" in edge.failures[0]
    assert list(saved_results(tmp_path / "out")) == ["a,b/solvent-1"]


def test_a_temperature_that_a_plans_ladder_would_override_is_refused(start_daemon, tmp_path):
    network, settings = write_network(tmp_path, {"b": 12}), {"server": start_daemon().address, **SETTINGS}
    for leg in (tmp_path / "b").iterdir():
        (leg / "ladder.tsv").write_text("temperature\tk\n298.15\t1000\n298.15\t2000\n")
        (leg / "settings.json").write_text('{"format": 1, "options": {"timestep": 0.002}}')
    with pytest.raises(hrex.BadInput, match=r"planned at 298\.15 K.*--set temperature=310K"):
        campaign.run(network, out=tmp_path / "out", temperature=310, **settings)
    assert campaign.run(network, out=tmp_path / "out", temperature=298.15, target_error=100, **settings)[0].ddg


def test_runs_whose_jobs_are_gone_get_repeats(start_daemon, tmp_path, monkeypatch):
    """As on a host that is wiped, from which only each run's two small files come back."""
    network, out, later = write_network(tmp_path, {"b": 12}), tmp_path / "out", tmp_path / "later"
    stop_after(2, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        campaign.run(network, out=out, server=start_daemon().address, target_error=0.01, budget="1h", **SETTINGS)
    shutil.copytree(out / "runs", later / "runs", ignore=shutil.ignore_patterns("*.tsv", "*.npy", "*.xml", "*.dcd"))
    goal = {"server": start_daemon().address, "target_error": 0.15, "budget": "1h", **SETTINGS}
    with pytest.raises(hrex.BadInput, match="unfinished runs are at"):
        campaign.run(network, out=out, **goal)
    (edge,) = campaign.run(network, out=later, **goal)
    runs = [result for name, result in saved_results(later).items() if "complex" in name]
    assert times(later)["a,b/complex-1"] == 18 and len({run["seed"] for run in runs}) == len(runs) > 1
    mean = np.average([run["delta_g"] for run in runs], weights=[run["time"] - 8 for run in runs])
    assert edge.legs["complex"].value == pytest.approx(mean)
    assert max(errors(later)) <= 0.15


def test_a_round_that_was_submitted_is_not_added_twice(start_daemon, tmp_path, monkeypatch):
    network, out, server = write_network(tmp_path, {"b": 12}), tmp_path / "out", start_daemon().address
    settings, extend = {"out": out, "server": server, "target_error": 100, "repeats": 2, **SETTINGS}, hrex.Job.extend

    def lose_the_reply(job, time):
        extend(job, time)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(hrex.Job, "extend", lose_the_reply)
        campaign.run(network, **settings, budget="1h")
    (edge,) = campaign.run(network, **settings, budget="1h")
    assert times(out) == {"a,b/complex-1": 18, "a,b/solvent-1": 10}
    assert edge.times == {"complex": 36, "solvent": 20}
    assert all(len(result["repeat_delta_g"]) == 2 for result in saved_results(out).values())


def test_a_run_that_cannot_grow_keeps_its_result_and_stops_no_other(start_daemon, tmp_path, monkeypatch):
    network, out = write_network(tmp_path, RATIOS), tmp_path / "out"
    goal = {"out": out, "server": start_daemon().address, "target_error": 100, "budget": "1h", **SETTINGS}
    stop_after(1, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        campaign.run(network, **goal)
    (out / "runs/a,b/complex-1/samples.tsv").write_text("edited")
    stuck, other = campaign.run(network, **goal)
    assert stuck.ddg and "samples.tsv" in stuck.failures[0] and other.failures == []
    assert sorted(times(out).values()) == [4, 10, 10, 18]
    assert (out / "runs/a,b/complex-1/samples.tsv").read_text() == "edited"


def test_costs_follow_the_legs_sizes_however_the_card_was_split():
    """The legs take 0.06 and 0.01 s for a ps, and 2 s for a scout. Each is charged half."""
    common = {"timestep": 0.004, "replicas": 11, "equilibrate": 100}
    sizes = [(17500, 1), (1000, 13)]
    results = [common | {"atoms": atoms, "hidden_states": {"twins": twins, "bridges": 0}} for atoms, twins in sizes]
    looks = [Look(150, 0, 1, 2 + 250 * 0.035), Look(500, 0, 1, 2 + 600 * 0.035)]
    assert measure_costs([(result, looks) for result in results]) == [
        pytest.approx((0.06, 8)),
        pytest.approx((0.01, 3)),
    ]
    first = measure_costs([(result, looks[:1]) for result in results])
    assert first[0].pace == pytest.approx(6 * first[1].pace)
    assert sum(cost.start + 150 * cost.pace for cost in first) == pytest.approx(2 * looks[0].seconds)


def test_a_budget_that_is_spent_says_what_the_target_would_take(start_daemon, tmp_path, caplog, monkeypatch):
    network, out = write_network(tmp_path, {"b": 12}), tmp_path / "out"
    words = [str(network), "--out", str(out), "--server", start_daemon().address, "--min-time", "10ps"]
    assert campaign.main([*words, "--budget", "0.000001s", "--target-error", "0.01kcal"]) == 0
    assert set(times(out).values()) == {4}
    monkeypatch.setattr(report, "write_page", lambda run: "a page")
    assert report.main([str(out)]) == 0
    for text in (caplog.text, (out / "report.html").read_text()):
        assert "short of their least time" in text and "with --target-error 0.01kcal --budget" in text
    assert json.loads((out / "runs/a,b/complex-1/result.json").read_text())["find_equilibration"]
    assert campaign.main([*words, "--budget", "1h", "--time", "1ns"]) == 2
    assert campaign.main([*words, "--until-error", "1"]) == 2


def test_the_benchmark_pools_parts_counts_a_run_once_and_keeps_other_edges(start_daemon, tmp_path):
    network, server = write_network(tmp_path, {"b": 12}), start_daemon().address
    network.write_text(network.read_text().replace("a\tb\t", "ejm_42\tejm_50\t"))
    parts = [tmp_path / name for name in ("one", "two", "two again")]
    edges = [
        campaign.run(network, out=out, server=server, **SETTINGS | {"seed": seed}, budget=1e-6)[0]
        for out, seed in zip(parts, (1, 2, 2), strict=True)
    ]
    command = [sys.executable, ROOT / "bench/tyk2_ranking.py", tmp_path / "edges.csv", "--from", *parts]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([*command, "--plot", tmp_path / "plot.svg"], env=environment, text=True)
    (row,) = csv.DictReader((tmp_path / "edges.csv").read_text().splitlines())
    mean = (edges[0].ddg.value + edges[1].ddg.value) / 2 / 4.184
    assert (float(row["ddg_kcal_mol"]), row["complex_ns"]) == (pytest.approx(mean, abs=0.001), "0.008")
    miss = re.search(r"ΔΔG against OpenFE 1.9.1, rms: (\S+)", printed)[1]
    assert float(miss) == pytest.approx(abs(mean - 0.312), abs=0.01)  # published from ejm_50 to ejm_42, as -0.312
    assert "<svg" in (tmp_path / "plot.svg").read_text()

    header, pooled = (tmp_path / "edges.csv").read_text().splitlines()
    of_a_lost_part = pooled.replace("ejm_42,ejm_50", "ejm_31,ejm_42")
    (tmp_path / "edges.csv").write_text(f"{header}\n{pooled}\n{of_a_lost_part}\n")
    subprocess.check_output(command[:-2], env=environment)
    _, kept, replaced = (tmp_path / "edges.csv").read_text().splitlines()
    assert kept == of_a_lost_part
    assert float(replaced.split(",")[2]) == pytest.approx(edges[0].ddg.value / 4.184, abs=0.001)
