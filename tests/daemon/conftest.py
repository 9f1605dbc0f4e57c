import contextlib

import pytest

from daemon_lab import Lab


@pytest.fixture
def lab():
    with contextlib.ExitStack() as stack:
        yield Lab(stack)


@pytest.fixture
def client(daemon, lab):
    """A new connection to the file's shared daemon."""
    return lab.connect(daemon.address)
