"""Fixtures for all Python tests.

HREX_BIN             the folder with hrex and hrexd (default: build/bin)
HREX_TEST_DEVICE     cpu (default), cuda or cuda:N
HREX_TEST_PRECISION  mixed or double (default: the device's own)
"""

import contextlib
import os
import signal

import pytest

import harness

os.environ.setdefault("OPENMM_CPU_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["HREX_BIN"] = str(harness.BIN)
os.environ["HREX_SERVER"] = "private"  # never the user's server, nor this machine's system daemon

# A background job starts with Ctrl-C ignored, and under nohup hangups too. The programs that tests signal would
# inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session")
def bin_dir():
    return harness.BIN


@pytest.fixture(scope="session")
def cases():
    return harness.CASES


@pytest.fixture(scope="session")
def device():
    return harness.DEVICE


@pytest.fixture(scope="session")
def precision():
    return harness.PRECISION


@pytest.fixture(scope="session")
def needs_stand_in():
    if not (harness.SIMT / "libcuda.so.1").exists():
        pytest.skip("this build has no stand-in for the GPU")


@pytest.fixture(scope="module")
def daemon():
    """A running daemon that the tests of one file share."""
    with contextlib.closing(harness.Daemon()) as shared:
        yield shared.start()


@pytest.fixture
def start_daemon():
    """Starts daemons for one test: start_daemon(*more_arguments, device=..., env=...)."""
    with contextlib.ExitStack() as stack:

        def start(*arguments, **options):
            return stack.enter_context(contextlib.closing(harness.Daemon(*arguments, **options))).start()

        yield start


@pytest.fixture(scope="module")
def hrex(daemon):
    """`hrex`, pointed at the shared daemon: hrex("status"), hrex.json("energy", ...), hrex(..., status=2).stderr."""
    return harness.Hrex(daemon.address)


@pytest.fixture(scope="session")
def private_hrex():
    """The same, with a private daemon for each command."""
    return harness.Hrex()
