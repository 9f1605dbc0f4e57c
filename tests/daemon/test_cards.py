"""Which device the daemon takes, with the drivers and cards that the stand-in of tests/simt can play."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import harness
from harness import SIMT, stand_in_host
from toy_systems import spring_replicas
from wire_client import RefusedError

BUSY, OUT_OF_MEMORY, ECC_ERROR = 46, 2, 214

pytestmark = pytest.mark.usefixtures("needs_stand_in")


def devices_of(lab, *arguments, device="auto", env):
    daemon, client = lab.start(*arguments, device=device, env=env)
    return [each["device"] for each in client.hello()["devices"]], daemon.log()


def refusal(lab, *arguments, device="auto", env):
    command = lab.prepare(*arguments, device=device).command
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2, done.stderr
    return done.stderr


@pytest.fixture
def oldest_nvrtc():
    if "HREX_OLDEST_NVRTC" not in os.environ:
        pytest.skip("HREX_OLDEST_NVRTC is not set, as `make test` sets it")
    return Path(os.environ["HREX_OLDEST_NVRTC"])


@pytest.fixture
def bare_driver(tmp_path):
    """A folder with the stand-in's driver, and not its compiler."""
    folder = tmp_path / "driver"
    folder.mkdir()
    (folder / "libcuda.so.1").symlink_to(SIMT / "libcuda.so.1")
    return folder


def is_installed(library):
    probe = [sys.executable, "-c", f"import ctypes; ctypes.CDLL({library!r})"]
    return subprocess.run(probe, env=os.environ | {"LD_LIBRARY_PATH": ""}, capture_output=True).returncode == 0


# ---- Drivers ----


@pytest.mark.parametrize(
    ("code", "remedy"),
    [
        (803, "reboot"),
        (804, "cuda-compat"),
        (802, "fabricmanager"),
        (34, "stub"),
        (999, "nvidia-smi"),
        (2, "nvidia-smi"),
    ],
)
def test_a_driver_that_fails_is_no_reason_to_take_the_cpu(lab, code, remedy):
    message = refusal(lab, env=stand_in_host(init_error=code))
    assert f"(error {code})" in message
    assert remedy in message


def test_nor_is_one_that_is_damaged_or_too_old(lab, tmp_path):
    (tmp_path / "libcuda.so.1").write_bytes(b"")
    assert "driver does not load" in refusal(lab, env=stand_in_host(tmp_path))
    assert "for CUDA 11.8: install release 525" in refusal(lab, env=stand_in_host(driver=11080))


def test_a_user_of_hrex_sees_the_drivers_failure():
    command = [harness.BIN / "hrex", "energy", *harness.case_files("rbfe-vacuum")]
    done = subprocess.run(command, env=os.environ | stand_in_host(init_error=803), capture_output=True, text=True)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert "error 803" in done.stderr


def test_the_cpu_serves_where_there_is_no_card_or_it_is_asked_for(lab):
    assert devices_of(lab, env=stand_in_host(devices=0))[0] == ["cpu"]
    assert devices_of(lab, device="cpu", env=stand_in_host(init_error=803))[0] == ["cpu"]
    assert "error 100" in refusal(lab, device="cuda", env=stand_in_host(devices=0))


def test_the_cpu_serves_where_there_is_no_driver(lab):
    if is_installed("libcuda.so.1"):
        pytest.skip("this host has a driver")
    assert devices_of(lab, env={"LD_LIBRARY_PATH": ""})[0] == ["cpu"]


# ---- Cards ----


def test_cards_that_cannot_be_used_are_skipped_with_the_reason(lab):
    env = stand_in_host(devices=6, sm="61,90", context_error=f"0,{BUSY},0,{OUT_OF_MEMORY},{ECC_ERROR},0")
    devices, log = devices_of(lab, env=env)
    assert devices == ["cuda:2", "cuda:5"]
    skipped = dict(re.findall(r"skipped cuda:(\d): (.*)", log))
    reasons = {"0": "compute capability 6.1", "1": "exclusive mode", "3": "filled the memory", "4": "error 214"}
    assert skipped.keys() == reasons.keys()
    assert all(reason in skipped[card] for card, reason in reasons.items())
    assert devices_of(lab, device="cuda", env=env)[0] == ["cuda:2"]


def test_a_card_that_is_named_is_not_skipped(lab):
    env = stand_in_host(devices=3, sm="61,90", context_error=f"0,{BUSY},0")
    assert "compute capability 6.1" in refusal(lab, device="cuda:0", env=env)
    assert "exclusive mode" in refusal(lab, "--device", "cuda:1", device="cuda:2", env=env)


@pytest.mark.parametrize("arguments", [[], ["--private"]])
def test_with_every_card_skipped_the_cpu_is_not_taken(lab, arguments):
    message = refusal(lab, *arguments, env=stand_in_host(devices=2, sm="61,90", context_error=f"0,{BUSY}"))
    assert (message.count("compute capability 6.1"), message.count("exclusive mode")) == (1, 1)
    assert "ask for the device cpu" in message


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_a_private_daemon_takes_the_emptiest_card(lab, device):
    env = stand_in_host(devices=4, sm="61,90", taken_megabytes="0,3000,100,500")
    devices, log = devices_of(lab, "--private", device=device, env=env)
    assert devices == ["cuda:2"]
    assert "skipped cuda:0" in log


def test_private_daemons_spread_over_cards_that_look_equally_free(lab):
    env = stand_in_host(devices=3, taken_megabytes="0,0,4000")
    taken = [devices_of(lab, "--private", env=env)[0] for _ in range(3)]
    assert taken == [["cuda:0"], ["cuda:1"], ["cuda:0"]], "sharing an empty card beats having a full one"


def test_the_memory_budget_is_a_part_of_what_is_free(lab):
    _, log = devices_of(lab, env=stand_in_host(devices=2, megabytes=4000, taken_megabytes="0,3000"))
    budgets = [int(text) for text in re.findall(r"with (\d+) bytes for hrexd", log)]
    assert budgets == [3600 << 20, 900 << 20]


def test_the_budget_grows_when_another_program_leaves(lab, tmp_path):
    other_program = tmp_path / "running"
    other_program.touch()
    daemon, client = lab.start(
        device="cuda", env=stand_in_host(megabytes=100, taken_megabytes=100, taken_while=other_program)
    )
    assert "with 0 bytes for hrexd" in daemon.log()
    other_program.unlink()
    assert len(spring_replicas(client)[1]) > 0


# ---- Compilers ----


def test_a_card_that_is_too_new_for_nvrtc_is_skipped_with_the_remedy(lab, oldest_nvrtc):
    env = stand_in_host(f"{oldest_nvrtc.parent}:{SIMT}", driver=12080, devices=2, sm="120,86")
    devices, log = devices_of(lab, env=env)
    assert devices == ["cuda:1"]
    assert f"NVRTC 12.0 ({oldest_nvrtc}) is too old for compute capability 12.0" in log
    assert "hrex[cuda12]" in log


def test_a_missing_nvrtc_is_no_reason_to_take_the_cpu(lab, bare_driver):
    if is_installed("libnvrtc.so.12") or Path("/usr/local/cuda/lib64/libnvrtc.so.12").exists():
        pytest.skip("this host has NVRTC 12")
    assert "NVRTC is missing" in refusal(lab, env=stand_in_host(bare_driver, driver=12080) | {"CUDA_HOME": ""})


@pytest.mark.parametrize("has_builtins", [True, False])
def test_nvrtc_in_a_toolkits_folder_finds_its_builtins(lab, tmp_path, bare_driver, oldest_nvrtc, has_builtins):
    if is_installed("libnvrtc.so.12"):
        pytest.skip("NVRTC 12 is on this host's library path")
    folder = tmp_path / "toolkit" / "lib64"
    folder.mkdir(parents=True)
    # The toolkit's library, unlike the wheel's, does not have its own folder searched.
    library = oldest_nvrtc.read_bytes()
    assert b"\0$ORIGIN\0" in library
    (folder / oldest_nvrtc.name).write_bytes(library.replace(b"\0$ORIGIN\0", b"\0/absent\0"))
    if has_builtins:
        (folder / "libnvrtc-builtins.so.12.0").symlink_to(oldest_nvrtc.with_name("libnvrtc-builtins.so.12.0"))
    dump = tmp_path / "dump"
    env = stand_in_host(bare_driver, driver=12000) | {"CUDA_HOME": str(folder.parent), "HREX_KERNEL_DUMP": str(dump)}
    _, client = lab.start("--cache", tmp_path / "cache", device="cuda", env=env)
    with pytest.raises(RefusedError) as refused:
        spring_replicas(client)
    if has_builtins:
        assert "cuModuleLoadData" in str(refused.value), "the stand-in cannot run what a real NVRTC makes"
        assert {cubin.read_bytes()[:4] for cubin in dump.glob("*.cubin")} == {b"\177ELF"}
    else:
        assert f"install the libnvrtc-builtins of its release beside {folder}" in str(refused.value)


@pytest.mark.parametrize(
    ("driver", "wheel"), [("570.86.10", "nvidia-cuda-nvrtc-cu12==12.9.*"), ("580.65.06", "nvidia-cuda-nvrtc==13.0.*")]
)
def test_the_set_up_does_not_settle_for_an_old_nvrtc(tmp_path, oldest_nvrtc, driver, wheel):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {driver}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    (tmp_path / "libnvrtc.so.13").write_bytes(b"")  # hides the host's own
    env = os.environ | {"PATH": str(tmp_path), "LD_LIBRARY_PATH": f"{tmp_path}:{oldest_nvrtc.parent}"}
    script = harness.ROOT / "deploy" / "cuda_wheels.py"
    assert wheel in subprocess.check_output([sys.executable, script], env=env, text=True).split()
