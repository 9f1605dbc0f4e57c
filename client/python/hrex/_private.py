"""The daemon that a client starts for itself when there is no server."""

import contextlib
import logging
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import hrex_programs
from hrex import errors
from hrex._connection import STANDARD_ADDRESS, user_folder
from hrex._inputs import FilePath
from hrex._output import check_replaceable
from hrex._printable import printable

_log = logging.getLogger("hrex")
_LONGEST_SOCKET_FOLDER = 70  # a socket's whole path has at most 107 bytes


def is_served(address: str) -> bool:
    """Whether something listens at an ipc address."""
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(address.removeprefix("ipc://"))
        except OSError as error:
            return isinstance(error, PermissionError)  # the user should hear of that
    return True


def in_progress(folder: FilePath | None) -> str | None:
    """The address of the private daemon that has this folder now, if one has."""
    if folder is None or not (link := Path(folder, "hrexd", "socket")).is_symlink():
        return None
    address = f"ipc://{link.readlink()}"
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


def _check_data_folder(folder: FilePath) -> None:
    """The daemon follows links, so none may lead it to make or change a file elsewhere. A link to the data of a run
    that has been moved is that run's own."""
    data = Path(folder, "hrexd")
    if os.path.lexists(data) and (data.is_symlink() or not data.is_dir()) and not _has_data(folder):
        raise errors.BadInput(f"{data} is in the way of a private run's data: move it, or write elsewhere")
    for path in (data / "socket", *data.glob("hrexd.*")):
        if path.is_symlink() != (path.name == "socket"):
            check_replaceable(path)


def _spawn(command: list[Any], **options: Any) -> subprocess.Popen[bytes]:
    """Linux tells a child that its parent has died when the thread that made it ends, so that thread stays."""
    started: Future[subprocess.Popen[bytes]] = Future()

    def keep() -> None:
        try:
            process = subprocess.Popen(command, **options)
        except Exception as error:
            started.set_exception(error)
        else:
            started.set_result(process)
            process.wait()

    threading.Thread(target=keep, name="hrexd", daemon=True).start()
    return started.result()


class PrivateDaemon:
    def __init__(self, folder: FilePath | None, device: str | None) -> None:
        self._owner = os.getpid()
        self._process: subprocess.Popen[bytes] | None = None
        self._link: Path | None = None
        short = tempfile.gettempdir() if len(tempfile.gettempdir()) <= _LONGEST_SOCKET_FOLDER else "/tmp"
        self._temporary = [tempfile.mkdtemp(prefix="hrex-", dir=short)]
        self.address = f"ipc://{self._temporary[0]}/socket"
        self._log = Path(self._temporary[0], "log")
        try:
            if folder is None:
                folder = tempfile.mkdtemp(prefix="hrex-")
                self._temporary.append(folder)
            Path(folder).mkdir(parents=True, exist_ok=True)
            _check_data_folder(folder)
            self._start(Path(folder, "hrexd").absolute(), device or "auto")
        except BaseException:
            self.stop()
            raise

    def _start(self, data: Path, device: str) -> None:
        cache = user_folder("XDG_CACHE_HOME", ".cache") / "hrexd"
        command = [hrex_programs.find("hrexd"), "--private", "--listen", self.address, "--data", data]
        ours, theirs = os.pipe()
        with open(ours, "rb") as ready:
            with open(theirs, "wb"), self._log.open("wb") as log:
                self._process = _spawn(
                    [*command, "--device", device, "--cache", cache, "--ready-fd", str(theirs)],
                    pass_fds=[theirs],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=hrex_programs.environment(),
                    start_new_session=True,  # Ctrl-C is for Python
                )
            if not ready.readline():
                kind = errors.NoDevice if self._process.wait() == 2 else errors.Unreachable
                raise kind(f"the private daemon did not start: {self.last_words()}")
        for line in self.last_words().splitlines():  # such as why it skipped a card
            _log.warning("%s", printable(line))
        self._link = data / "socket"
        with contextlib.suppress(OSError):  # not every file system has links
            self._link.unlink(missing_ok=True)
            self._link.symlink_to(self.address.removeprefix("ipc://"))

    def last_words(self) -> str:
        return self._log.read_text(errors="replace").strip()[-2000:] if self._log.exists() else ""

    def is_alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def stop(self) -> None:
        """Lets the daemon checkpoint, and removes what was temporary. In a forked child it does nothing."""
        if os.getpid() != self._owner:
            return
        if self._link:
            self._link.unlink(missing_ok=True)
            self._link = None
        if self._process:
            self._process.terminate()
            self._process.wait()
        for folder in self._temporary:
            shutil.rmtree(folder, ignore_errors=True)
