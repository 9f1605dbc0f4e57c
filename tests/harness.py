"""Starts the built programs for tests. conftest.py offers these as fixtures."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "examples" / "cases"
BIN = Path(os.environ.get("HREX_BIN", ROOT / "build" / "bin")).resolve()
SIMT = BIN.parent / "simt"
DEVICE = os.environ.get("HREX_TEST_DEVICE", "cpu")
PRECISION = os.environ.get("HREX_TEST_PRECISION", "double" if DEVICE == "cpu" else "mixed")


def wait_until(condition, what, timeout=60):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def case_files(name):
    """The System and State of a case, as `hrex` takes them."""
    return CASES / name / "system.xml.gz", CASES / name / "state.xml.gz"


def stand_in_host(libraries=SIMT, **settings):
    """The environment of a host whose card is tests/simt. The stand-in's compiled kernels name files of this build, so
    they must not outlive it in the user's own cache."""
    paths = {"LD_LIBRARY_PATH": str(libraries), "XDG_CACHE_HOME": str(SIMT / "cache")}
    return paths | {f"HREX_SIMT_{name.upper()}": str(value) for name, value in settings.items()}


class Daemon:
    """An hrexd of a test's own. It can be stopped or killed, and started again on the same socket and data."""

    def __init__(self, *arguments, device=DEVICE, env=None):
        self.folder = Path(tempfile.mkdtemp(prefix="hrexd-"))  # pytest's own folders are too long for a socket's path
        self.socket = self.folder / "socket"
        self.address = f"ipc://{self.socket}"
        self.data = self.folder / "data"
        self.database = self.data / "hrexd.db"
        self.command = [BIN / "hrexd", "--listen", self.address, "--data", self.data, "--device", device, *arguments]
        self.env = env or {}
        self.process = None

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=os.environ | self.env)
        wait_until(self._listens, "hrexd to listen")
        return self

    def _listens(self):
        assert self.process.poll() is None, f"hrexd exited with {self.process.returncode}:\n{self.log()}"
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process = None

    def stop(self):
        """Fails unless the daemon was still alive and exits cleanly, so that a sanitizer's report fails the test."""
        self.process.send_signal(signal.SIGTERM)
        try:
            status = self.process.wait(60)
        finally:
            self.kill()
        assert status == 0, f"hrexd exited with {status}:\n{self.log()}"

    def close(self):
        try:
            if self.process:
                self.stop()
        finally:
            shutil.rmtree(self.folder)


class Hrex:
    """Runs `hrex` against one server, or with a private daemon if there is none."""

    def __init__(self, server=None):
        self.server = server

    def command(self, *words):
        words = [str(word) for word in words]
        options = {"--server": self.server}
        if words and words[0] in ("energy", "run", "ladder", "bench"):
            options |= {"--device": DEVICE, "--precision": PRECISION}
        added = [word for flag, value in options.items() if value and flag not in words for word in (flag, value)]
        return [str(BIN / "hrex"), *words, *added]

    def __call__(self, *words, status=0, timeout=600, **options):
        """Checks the exit status, and returns the finished process with its output as text."""
        done = subprocess.run(self.command(*words), capture_output=True, text=True, timeout=timeout, **options)
        assert done.returncode == status, f"exit status {done.returncode}:\n{done.stderr}"
        return done

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)
