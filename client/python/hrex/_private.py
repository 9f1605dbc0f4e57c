"""Chooses between a server and a private daemon, and has `hrex` launch the latter."""

import json
import logging
import os
import socket
import subprocess
import tempfile
from pathlib import Path

import hrex_programs
from hrex import errors
from hrex._connection import STANDARD_ADDRESS
from hrex._inputs import Fields, FilePath
from hrex._printable import printable

_log = logging.getLogger("hrex")
_LAST_WORDS_BYTES = 2000


def is_served(address: str) -> bool:
    """Whether something listens at an ipc address."""
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(address.removeprefix("ipc://"))
        except OSError as error:
            return isinstance(error, PermissionError)  # a server that refuses this user should be reported
    return True


def in_progress(folder: FilePath) -> str | None:
    """The address of the private daemon that has this folder now, if one has."""
    address = f"ipc://{Path(folder, 'hrexd', 'socket').resolve()}"
    return address if is_served(address) else None


def _has_data(folder: FilePath) -> bool:
    return Path(folder, "hrexd", "hrexd.db").exists()


def server_address(named: str | None, folder: FilePath | None) -> str | None:
    """The server to use, by the rule that `hrex` follows; None for a private daemon."""
    if not named and folder is not None and _has_data(folder):
        if os.environ.get("HREX_SERVER", "") not in ("", "private"):
            _log.warning("%s holds a private run, so HREX_SERVER is not used", folder)
        return None
    if named := named or os.environ.get("HREX_SERVER"):
        return None if named == "private" else named
    return STANDARD_ADDRESS if is_served(STANDARD_ADDRESS) else None


class PrivateDaemon:
    """A daemon that `hrex private-daemon` keeps (client/cli/private_daemon.c). It ends with this process."""

    def __init__(self, folder: FilePath | None, device: str | None) -> None:
        command = [str(hrex_programs.find("hrex")), "private-daemon", "--json", "--server", "private"]
        command += ["--device", device or "auto", *([] if folder is None else ["--out", str(Path(folder).absolute())])]
        self._owner = os.getpid()
        self._said = tempfile.TemporaryFile()  # noqa: SIM115 (stop closes it)
        self._launcher = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._said,
            env=hrex_programs.environment(),
            start_new_session=True,  # Ctrl-C is for Python
        )
        try:
            news = self._await_news()
        except BaseException:
            self.stop()
            raise
        self.address: str = news["address"]
        self.is_anothers: bool = news["is_guest"]
        """A run in progress in the folder has it, and this process may only join in."""
        for line in self.last_words().splitlines():  # such as why it skipped a card
            _log.warning("%s", printable(line))
        if self.is_anothers:
            self.stop()

    def _await_news(self) -> Fields:
        assert self._launcher.stdout
        with self._launcher.stdout as printed:
            line = printed.readline()
            if line.startswith(b'{"address"'):
                return dict(json.loads(line))
            failure = json.loads(line + printed.read() or b"{}").get("error", {})
        self._launcher.wait()
        if failure.get("code") in ("bad_input", "storage_failed"):
            raise errors.from_reply(failure)
        kind = errors.NoDevice if failure.get("code") == "no_device" else errors.Unreachable
        raise kind(f"the private daemon did not start: {self.last_words()}")

    def last_words(self) -> str:
        if self._said.closed:
            return ""
        start = max(0, os.fstat(self._said.fileno()).st_size - _LAST_WORDS_BYTES)
        return os.pread(self._said.fileno(), _LAST_WORDS_BYTES, start).decode(errors="replace").strip()

    def is_alive(self) -> bool:
        return self._launcher.poll() is None

    def stop(self) -> None:
        """Lets the daemon checkpoint, and waits for it. In a forked child it does nothing."""
        if os.getpid() == self._owner:
            self._launcher.terminate()
            self._launcher.wait()
            self._said.close()
