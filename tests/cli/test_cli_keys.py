"""The way from docs/admin.md to a first remote job, over tcp on the loopback."""

import signal
import socket
import stat
import subprocess

import pytest

import hrex as library
from client_support import write_spring
from harness import Hrex, wait_until


@pytest.fixture(autouse=True)
def keys(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("HREX_SERVER_KEY", raising=False)
    return tmp_path / "config" / "hrex"


def test_keygen_never_replaces_a_key(private_hrex, keys):
    line = private_hrex("keygen").stdout
    assert stat.S_IMODE((keys / "secret.key").stat().st_mode) == 0o600
    assert line.split()[0] == private_hrex.json("keygen")["public_key"]
    assert (keys / "secret.key").read_text().strip() not in line


def test_a_new_user_is_admitted(start_daemon, private_hrex, keys, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
    authorized = tmp_path / "authorized_keys"
    authorized.touch()
    (tmp_path / "conf").write_text(f"[server]\nauthorized_keys = {authorized}\n")
    daemon = start_daemon("--config", tmp_path / "conf", "--listen", address)
    wait_until(lambda: Hrex(daemon.address)("status"), "the daemon to answer")
    remote = Hrex(address)

    assert "run hrex keygen" in remote("status", status=2).stderr
    public_key = private_hrex.json("keygen")["public_key"]
    assert "server.pub" in remote("status", status=2).stderr
    (keys / "server.pub").write_text(public_key)
    assert "server key" in remote("status", status=1, timeout=30).stderr
    with pytest.raises(library.Unreachable, match="server key"):
        library.connect(address)
    (keys / "server.pub").write_bytes((daemon.data / "server.pub").read_bytes())
    assert "does not know your key" in remote("status", status=1, timeout=30).stderr
    with pytest.raises(library.Forbidden):
        library.connect(address)

    authorized.write_text(f"{public_key} visitor\n")
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: subprocess.run(remote.command("status"), capture_output=True).returncode == 0, "the reload")
    result = remote.json("run", *write_spring(tmp_path), "--time", "2ps", "--out", tmp_path / "out")
    assert result["owner"] == "visitor"
    (keys / "server.pub").rename(tmp_path / "elsewhere.pub")
    with library.connect(address, server_key=tmp_path / "elsewhere.pub") as client:
        client.job(result["job"]).save(tmp_path / "again")
    assert (tmp_path / "again" / "state-00.xml").read_text() == (tmp_path / "out" / "state-00.xml").read_text()
