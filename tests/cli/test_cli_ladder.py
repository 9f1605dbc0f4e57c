"""hrex ladder, the protocol's choose_ladder and Python's, on springs whose overlaps are known exactly."""

import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest

import hrex as package
from client_support import GAS_CONSTANT, background, box_xml, state_xml, write_spring
from harness import BIN, DEVICE, PRECISION, ROOT, wait_until

QUICK = ("--timestep", "10fs", "--friction", "20", "--time", "40ps", "--exchange-every", "0.1ps", "--seed", "1")
SHORT = (*QUICK, "--time", "4ps")


def spring_overlap(ratio):
    """Of two springs in three dimensions, where one's k/T is this many times the other's."""
    r = np.linspace(1e-6, 12, 4000)
    p, q = (k**1.5 * r**2 * np.exp(-k * r**2 / 2) for k in (1, max(ratio, 1 / ratio)))
    return 2 * np.sum(p * q / (p + q)) / np.sum(p)


def true_overlaps(values):
    return np.array([spring_overlap(ratio) for ratio in values[1:] / values[:-1]])


def spring(folder, rows, energy="0.5*k*r^2"):
    arguments = write_spring(folder, energy)
    arguments[3].write_text(rows)
    return arguments


def column(result, name):
    return np.array(result["rows"])[:, result["columns"].index(name)]


def test_it_reaches_the_overlap_with_few_states_and_run_takes_the_file(hrex, tmp_path):
    arguments, out = spring(tmp_path, "k\n100\n10000\n"), tmp_path / "chosen.tsv"
    result = hrex.json("ladder", *arguments, *QUICK, "--overlap", "0.8", "--out", out)
    k = column(result, "k")
    assert (result["reached"], result["warnings"], result["columns"]) == (True, [], ["temperature", "k"])
    assert (k[0], k[-1]) == (100, 10000)
    assert spring_overlap(100 ** (1 / 5)) < 0.8 < spring_overlap(100 ** (1 / 6))  # so 7 states are the fewest
    assert len(k) in (7, 8)
    assert result["least_overlap"] == min(result["overlaps"]) >= 0.8
    assert result["overlaps"] == pytest.approx(true_overlaps(k), abs=0.05)
    assert k == pytest.approx(100 + 9900 * np.array(result["path"]), rel=1e-11)

    run = hrex.json("run", *arguments[:3], out, *QUICK)
    assert [state["parameters"]["k"] for state in run["states"]] == k.tolist()
    assert run["delta_g"] == pytest.approx(1.5 * GAS_CONSTANT * 300 * np.log(100), abs=4 * run["delta_g_error"])


def test_the_seed_decides(hrex, private_hrex, tmp_path):
    arguments = spring(tmp_path, "k\n100\n10000\n")
    printed = private_hrex("ladder", *arguments, *SHORT).stdout
    hrex("ladder", *arguments, *SHORT, "--out", tmp_path / "again.tsv")
    assert printed == (tmp_path / "again.tsv").read_text() != hrex("ladder", *arguments, *SHORT, "--seed", 2).stdout
    unseeded = hrex.json("ladder", *arguments, *SHORT[:6], "--time", "4ps")
    assert hrex.json("ladder", *arguments, *SHORT[:6], "--time", "4ps", "--seed", unseeded["seed"]) == unseeded


def test_the_path_goes_through_every_row_and_repeats_are_dropped(hrex, tmp_path):
    rows = "Temperature (K),k\r\n300,1000\r\n300,1000\r\n3000,1000\r\n3000,200\r\n"
    result = hrex.json("ladder", *spring(tmp_path, rows), *QUICK, "--overlap", "0.75")
    temperatures, k = column(result, "temperature"), column(result, "k")
    corner = result["path"].index(2)
    assert np.all(k[: corner + 1] == 1000)
    assert np.all(temperatures[corner:] == 3000)
    assert 1 < corner < len(k) - 2
    assert result["overlaps"] == pytest.approx(true_overlaps(k / temperatures), abs=0.06)
    assert result["reached"]
    assert result["warnings"] == ["1 row is the same as the row before, and left out"]


def test_pressures(hrex, tmp_path):
    """The volume of an ideal gas of N atoms is distributed as V^N exp(-pV/kT)."""
    (tmp_path / "gas.xml").write_text(f"""<System type="System" version="1">{box_xml(3)}
        <Particles>{100 * '<Particle mass="12"/>'}</Particles><Constraints/><Forces>
        <Force type="CustomBondForce" energy="0" forceGroup="0" usesPeriodic="1" version="3"><PerBondParameters/>
            <GlobalParameters/><EnergyParameterDerivatives/><Bonds/></Force>
        <Force type="MonteCarloBarostat" version="1" forceGroup="0" frequency="1" pressure="1" temperature="300"
            randomSeed="0"/></Forces></System>""")
    _, state, flag, rows = spring(tmp_path, "pressure\n150\n250\n")
    state.write_text(state_xml([(0.03 * i, 0, 0) for i in range(100)]))
    result = hrex.json("ladder", tmp_path / "gas.xml", state, flag, rows, *QUICK, "--no-minimize")
    pressures, v = column(result, "pressure"), np.linspace(0.3, 2, 4000)
    assert result["reached"]
    assert 4 <= len(pressures) <= 7
    for ratio, found in zip(pressures[1:] / pressures[:-1], result["overlaps"], strict=True):
        p, q = (scale * (scale * v * np.exp(1 - scale * v)) ** 100 for scale in (1, ratio))
        assert found == pytest.approx(2 * np.sum(p * q / (p + q)) / np.sum(p), abs=0.06)


def test_a_cap_gives_the_best_ladder_that_fits(hrex, tmp_path):
    result = hrex.json("ladder", *spring(tmp_path, "k\n100\n10000\n"), *QUICK, "--overlap", "0.9", "--max-states", 4)
    assert not result["reached"]
    assert "with the 4 states allowed" in result["warnings"][0]
    assert true_overlaps(column(result, "k")) == pytest.approx([spring_overlap(100 ** (1 / 3))] * 3, abs=0.1)


def test_clashes_count_as_no_overlap(hrex, tmp_path):
    """The energy is not a number past k, where most frames of the wide state are for the narrow one."""
    arguments = spring(tmp_path, "k\n0.6\n0.15\n", "-10*log(1-(r/k)^2)")
    result = hrex.json("ladder", *arguments, *QUICK, "--timestep", "4fs", "--time", "20ps")
    assert result["reached"]
    assert 3 <= len(result["rows"]) <= 8


def test_a_jump_is_named(hrex, tmp_path):
    arguments = spring(tmp_path, "k\n0\n1\n", "5000*(r-0.1-0.3*step(k-0.3))^2")
    result = hrex.json("ladder", *arguments, *QUICK, "--time", "2ps", "--equilibrate", "0ps")
    assert not result["reached"]
    assert column(result, "k") == pytest.approx([0, 0.3, 0.3, 1], abs=1e-5)
    assert "states 1 and 2 overlap by only 0.000" in result["warnings"][0]


def test_a_state_that_cannot_be_sampled_is_named(hrex, tmp_path):
    hrex("ladder", *spring(tmp_path, "k\n100\n200\n"), *SHORT, "--out", tmp_path / "old.tsv")
    kept = (tmp_path / "old.tsv").read_text()
    arguments = spring(tmp_path, "k\n100\n10000\n", "0.5*k*r^2+r/(k-5050)")
    said = hrex("ladder", *arguments, *SHORT, "--out", tmp_path / "old.tsv", status=1).stderr
    assert "the state 50% of the way from row 0 to row 1 cannot be sampled" in said
    assert [path.read_text() for path in tmp_path.glob("old*")] == [kept]


@pytest.mark.parametrize(
    ("rows", "words", "message"),
    [
        ("k\n1\n", [], "ladder.tsv: it needs two or more rows that differ, and has one row"),
        ("k\n1\n1\n", [], "all its rows are the same"),
        ("k\n1\n2\n3\n", ["--max-states", 2], "--max-states: all rows are kept"),
        ("k\n1\n2\n", ["--max-states", 300], "--max-states: must be from 2 to 256"),
        ("k\n1\n2\n", ["--overlap", 67], "--overlap: must lie between 0 and 1"),
        ("k\n1\n2\n", ["--time", "0.5ps"], "--time: it gives 5 samples"),
        ("k\n1\n2\n", ["--time", "1us"], "48 states may have only"),
        ("k\n1\n2\n", ["--out", "/nowhere/chosen.tsv"], "cannot write /nowhere/chosen.tsv"),
        ("k\n1\n2\n", ["--out-tables", "tables.json"], "--tables and --out-tables go together"),
    ],
)
def test_bad_input(hrex, tmp_path, rows, words, message):
    assert message in hrex("ladder", *spring(tmp_path, rows), *QUICK, *words, status=2).stderr


def test_it_shares_the_device_and_ctrl_c_ends_it(hrex, daemon, tmp_path):
    arguments = spring(tmp_path, "k\n100\n10000\n")
    with (
        package.connect(daemon.address) as client,
        background(hrex, tmp_path, "ladder", *arguments, "--time", "10us", "--exchange-every", "10ns") as search,
    ):

        def replicas():
            return sum(device["replicas"] for device in client.status()["devices"])

        wait_until(lambda: replicas() == 2, "the first round")
        assert hrex.json("run", *arguments, *SHORT)["status"] == "done"
        search.send_signal(signal.SIGINT)
        assert search.wait(30) == -signal.SIGINT
        wait_until(lambda: replicas() == 0, "the round's end")
        assert client.resident()["ladders"] == []


def test_tables(hrex, tmp_path):
    system, state, *_ = write_spring(tmp_path, "0.5*c*r^2")
    text = system.read_text().replace(
        "<PerBondParameters/>", '<PerBondParameters><Parameter name="c"/></PerBondParameters>'
    )
    system.write_text(text.replace('p2="1"', 'p2="1" param1="100"'))
    ends, ladder, tables = (tmp_path / name for name in ("ends.json", "chosen.tsv", "chosen.json"))
    ends.write_text(json.dumps({"CustomBondForce": [[[100]], [[3000]]]}))
    result = hrex.json("ladder", system, state, "--tables", ends, *QUICK, "--out", ladder, "--out-tables", tables)
    c = np.ravel(json.loads(tables.read_text())["CustomBondForce"]["values"])
    assert c == pytest.approx(100 + 2900 * np.array(result["path"]))
    assert result["overlaps"] == pytest.approx(true_overlaps(c), abs=0.06)
    run = hrex.json("run", system, state, "--ladder", ladder, "--tables", tables, *QUICK)
    assert run["delta_g"] == pytest.approx(1.5 * GAS_CONSTANT * 300 * np.log(30), abs=4 * run["delta_g_error"])

    settings = {"timestep": "10fs", "friction": 20, "time": 40, "exchange_every": 0.1, "seed": 1}
    place = {"server": hrex.server, "device": DEVICE, "precision": PRECISION}
    chosen = package.choose_ladder(system, state, tables=json.loads(ends.read_text()), **settings, **place)
    assert chosen.tables["CustomBondForce"].values.ravel().tolist() == c.tolist()
    again = package.run(system, state, chosen.columns, tables=chosen.tables, **settings, **place)
    assert again.delta_g == run["delta_g"]


def test_python_chooses_what_the_command_does(hrex, daemon, tmp_path):
    system, state, *_ = arguments = spring(tmp_path, "k\n100\n10000\n")
    settings = {"timestep": "10fs", "friction": 20, "time": "4ps", "exchange_every": 0.1, "seed": 1}
    with package.connect(daemon.address, device=DEVICE, precision=PRECISION) as client:
        chosen = client.load_system(system).choose_ladder(state, {"k": [100, 10000]}, **settings)
        assert client.resident()["ladders"] == []
    chosen.save(tmp_path / "saved.tsv")
    printed = hrex("ladder", *arguments, *SHORT).stdout.splitlines()
    assert np.array_equal(np.loadtxt(tmp_path / "saved.tsv", skiprows=1), np.loadtxt(printed, skiprows=1))
    assert chosen.reached
    assert len(chosen.overlaps) == len(chosen) - 1


def test_a_damaged_bookmark_is_refused_or_harmless(daemon, tmp_path):
    system, state, *_ = write_spring(tmp_path)
    with package.connect(daemon.address) as client, client.load_system(system).define_states({"k": [1e2, 1e5]}) as rows:
        fields = {"ladder": rows.id, "frame": state.read_bytes(), "time": 0.02, "minimize": False, "seed": 1}
        good = client.call("choose_ladder", **fields)["search"]
        for bad in (b"", good[:-1], good + bytes(16), bytes(10000)):
            with pytest.raises(package.BadRequest, match="search: it is not from a reply"):
                client.call("choose_ladder", search=bad, **fields)
        refused = 0
        for index in range(len(good)):
            try:
                reply = client.call("choose_ladder", search=good[:index] + b"\xbf" + good[index + 1 :], **fields)
                assert (reply["path"][0], reply["path"][-1]) == (0, 1)
            except package.BadRequest:
                refused += 1
        assert refused > len(good) / 3


def run_in(folder, *command):
    (folder / "examples").symlink_to(ROOT / "examples")
    paths = {"PATH": f"{BIN}:{os.environ['PATH']}", "PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.check_output(command, cwd=folder, env=os.environ | paths, text=True)


@pytest.mark.parametrize(("language", "printed"), [("sh", "ΔG = "), ("python", "[-2.8 ")])
def test_the_page_s_examples_run(tmp_path, language, printed):
    [script] = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs/methods/ladders.md").read_text(), re.M | re.S)
    script = re.sub(r"\b[25]ps", "0.2ps", script).replace("-1.0", "-2.4")
    assert printed in run_in(tmp_path, *(["bash", "-e"] if language == "sh" else [sys.executable]), "-c", script)


def test_the_example_runs(tmp_path):
    said = run_in(tmp_path, sys.executable, "examples/choose_ladder.py", "--time", "0.2ps", "--overlap", "0.1")
    rows = np.loadtxt(said.splitlines(), skiprows=1, usecols=(0, 1))
    assert (rows[0, 0], rows[-1, 0]) == (-2.8, 1)
    assert len(rows) > 4
