"""The daemon that the Python client has hrex launch for it."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import hrex as library
from harness import DEVICE, wait_until


def test_it_ends_and_leaves_nothing_when_python_is_killed():
    script = f"import hrex; own = hrex.connect('private', device={DEVICE!r}); print(own.address, flush=True); input()"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, text=True, **pipes) as python:
        socket = Path(python.stdout.readline().strip().removeprefix("ipc://"))
        (daemon,) = (each for each in psutil.Process(python.pid).children(recursive=True) if each.name() == "hrexd")
        data = Path(daemon.cmdline()[daemon.cmdline().index("--data") + 1])
        assert socket.exists()
        assert data.exists()
        python.kill()
    wait_until(lambda: not (daemon.is_running() or socket.parent.exists() or data.parent.exists()), "the clean-up")


def test_a_second_client_joins_it_and_leaves_it_running(tmp_path):
    with library.connect("private", folder=tmp_path, device=DEVICE) as owner:
        with library.connect(folder=tmp_path) as guest:
            assert (guest.address, guest.is_private) == (owner.address, False)
        assert owner.jobs() == []


def test_a_failure_to_start_names_its_cause(tmp_path):
    with pytest.raises(library.NoDevice, match="cuda:63"):
        library.connect("private", device="cuda:63")
    (tmp_path / "hrexd").write_text("mine")
    with pytest.raises(library.BadInput, match="is in the way"):
        library.connect("private", folder=tmp_path, device=DEVICE)
    assert (tmp_path / "hrexd").read_text() == "mine"
