"""Runs the examples of docs/verify.md and docs/campaigns.md, with shorter times."""

import contextlib
import os
import re
import signal
import subprocess
import sys

import psutil
import pytest

import water_files
from campaign_support import local_client, saved_results, write_leg, write_network
from harness import BIN, DEVICE, ROOT, wait_until
from test_prepare_openfe import make_openfe_folder

# Stand-ins for Slurm's programs. A job's number is the id of its process group.
SBATCH = """#!/bin/bash
if [ "$1" = --test-only ]; then grep -q -- "-p gpu$" || { echo "invalid partition" >&2; exit 1; }; exit; fi
script=$(mktemp -p "$JOBS" script-XXXX); cp "$1" "$script"
setsid bash "$script" </dev/null >>"$JOBS/log" 2>&1 &
echo $! >>"$JOBS/numbers"; echo "Submitted batch job $!"
"""
SCANCEL = """#!/bin/bash
grep -qx "$1" "$JOBS/numbers" && kill -- "-$1" 2>/dev/null; true
"""
SQUEUE = """#!/bin/bash
while read -r job; do grep -qs "$JOBS" "/proc/$job/cmdline" && echo "$job"; done <"$JOBS/numbers"; true
"""


def example(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    assert found
    return "\n".join(found).replace("20ns", "4ps").replace("5ns", "2ps")


@pytest.fixture
def environment(tmp_path):
    folders = [str(tmp_path / "bin"), str(BIN), os.path.dirname(sys.executable), os.environ["PATH"]]
    return os.environ | {"PATH": os.pathsep.join(folders), "PYTHONPATH": os.pathsep.join(sys.path)}


@pytest.fixture
def execute(tmp_path, environment):
    def call(script, language):
        program = ["bash", "-euo", "pipefail"] if language == "sh" else [sys.executable]
        done = subprocess.run(
            [*program, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return call


@pytest.fixture
def network(tmp_path):
    text = example("campaigns.md", "tsv")
    (tmp_path / "network.tsv").write_text(text)
    for folder in re.findall(r"\S+/\S+", text):
        write_leg(tmp_path / folder, 2)
    write_network(tmp_path / "plan", {"b": 2.2})


def test_prepare_and_verify(execute, tmp_path):
    for write in (water_files.amber, water_files.charmm, water_files.gromacs):
        write(tmp_path, edge=30)
    make_openfe_folder(tmp_path / "openfe-edge", "rbfe-vacuum", "state.xml")
    assert execute(example("verify.md", "sh"), "sh").count("They agree.") == 2
    execute(example("verify.md", "python"), "python")


def test_a_campaign_from_the_shell(network, execute, tmp_path):
    script = example("campaigns.md", "sh").replace("2ps", "2ps --exchange-every 0.1ps")
    script = script.replace("--out tyk2", "--out tyk2 --min-time 2ps --exchange-every 0.1ps").replace("3h", "0.00001s")
    assert execute(script, "sh").count("complex-solvent") == 1 + 1 + 2
    assert saved_results(tmp_path / "tyk2").keys() >= {"a,b/complex-1", "a,b/solvent-1"}
    results = saved_results(tmp_path / "equal")
    assert len(results) == 12
    assert [results[f"ejm_31,ejm_{n}/solvent-3"]["time"] for n in (47, 50)] == pytest.approx([2, 4])


def test_a_campaign_from_python(network, execute):
    with local_client(1, processes=False) as client:
        script = example("campaigns.md", "python").replace('"8h"', '"0.00001s", min_time=2, exchange_every=0.1')
        said = execute(f"scheduler_address = {client.scheduler.address!r}\n{script}", "python")
    assert said.count("Estimate(") == 2


@pytest.fixture
def slurm_command(network, environment, tmp_path):
    jobs = tmp_path / "bin"
    jobs.mkdir()
    for name, text in {"sbatch": SBATCH, "scancel": SCANCEL, "squeue": SQUEUE, "numbers": ""}.items():
        (jobs / name).write_text(text)
        (jobs / name).chmod(0o755)
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    (tmp_path / "network.tsv").write_text((tmp_path / "network.tsv").read_text().replace("4ps", ""))
    words = example("campaigns.md", "slurm").replace("ib0", "lo").replace("--gpus 16", "--gpus 1").split()
    environment |= {"JOBS": str(jobs), "DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT": "1s"}
    return [*words, "--time", "50ps", "--device", DEVICE]


@pytest.mark.parametrize(
    ("partition", "cause"), [("other", "refuses these jobs: invalid partition"), ("gpu", "3 jobs in a row have ended")]
)
def test_slurm_jobs_that_never_start_end_the_campaign(slurm_command, environment, tmp_path, partition, cause):
    (tmp_path / "bin" / "sbatch").write_text(SBATCH.replace('bash "$script"', "false"))
    command = [*slurm_command, "--partition", partition]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert cause in done.stderr


def test_slurm_jobs_that_end_are_replaced(slurm_command, environment, tmp_path):
    jobs = tmp_path / "bin"

    def numbers():
        return [int(word) for word in (jobs / "numbers").read_text().split()]

    driver = subprocess.Popen(slurm_command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True)
    try:
        wait_until((tmp_path / "tyk2/daemons/1/hrexd/socket").is_symlink, "the first job's daemon")
        os.killpg(numbers()[0], signal.SIGKILL)
        said = driver.communicate(timeout=120)[0]
    finally:
        driver.kill()
        for number in numbers():
            with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
                if str(jobs) in " ".join(psutil.Process(number).cmdline()):
                    os.killpg(number, signal.SIGKILL)
    assert (driver.returncode, said.count("complex-solvent"), len(numbers())) == (0, 2, 2)
    assert len(saved_results(tmp_path / "tyk2")) == 12
    assert all("#SBATCH --gres=gpu:1" in script.read_text() for script in jobs.glob("script-*"))
