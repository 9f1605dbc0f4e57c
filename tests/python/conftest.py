import pytest

import hrex as library
from harness import DEVICE, PRECISION
from hrex.prepare import main as prepare_command


@pytest.fixture
def client(daemon):
    with library.connect(daemon.address, device=DEVICE, precision=PRECISION) as connected:
        yield connected


@pytest.fixture
def exact_client(daemon):
    """In double precision on any device."""
    with library.connect(daemon.address, device=DEVICE, precision="double") as connected:
        yield connected


@pytest.fixture
def out(tmp_path):
    return tmp_path / "prepared"


@pytest.fixture
def prepare(out, capsys):
    """Runs `python -m hrex prepare ... --out out`, and returns what it printed."""

    def call(*words, status=0):
        found = prepare_command([*map(str, words), "--out", str(out)])
        said = capsys.readouterr()
        assert found == status, said.err
        return said

    return call
