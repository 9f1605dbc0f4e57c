"""Daemons with settings of their own, and their clients."""

import contextlib
import os
import pwd
import sqlite3
from pathlib import Path

import pytest

import harness
from wire_client import Client

RIGGED = harness.BIN.parent / "tests" / "hrexd_rigged"


def settings_text(**sections):
    return "".join(
        f"[{section}]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items())
        for section, settings in sections.items()
    )


def query(daemon, sql, *values):
    with contextlib.closing(sqlite3.connect(daemon.database, timeout=30)) as database, database:
        return database.execute(sql, values).fetchall()


class Lab:
    """Starts daemons and connects clients, and closes them all after the test."""

    def __init__(self, stack):
        self.stack = stack

    def prepare(self, *arguments, server=None, limits=None, rig=None, **options):
        """`rig` asks for the engine of rigged_engine.c, with these HREX_TEST_ settings."""
        if rig is not None:
            if not RIGGED.exists():
                pytest.skip("this build has no hrexd_rigged: configure it with HREX_BUILD_TESTS")
            rigging = {f"HREX_TEST_{name.upper()}": str(value) for name, value in rig.items()}
            options |= {"device": "cpu", "env": options.get("env", {}) | rigging}
        daemon = self.stack.enter_context(contextlib.closing(harness.Daemon(*arguments, **options)))
        config = daemon.folder / "hrexd.conf"
        config.write_text(settings_text(server={"threads": 1} | (server or {}), limits=limits or {}))
        daemon.command += ["--config", config]
        if rig is not None:
            daemon.command[0] = RIGGED
        return daemon

    def prepare_from_dump(self, name):
        """With the database of an earlier release, whose jobs become this user's."""
        daemon = self.prepare(device="cpu")
        daemon.data.mkdir()
        with contextlib.closing(sqlite3.connect(daemon.database)) as database:
            database.executescript(Path(__file__).with_name(name).read_text())
        query(daemon, "UPDATE jobs SET owner = ?", pwd.getpwuid(os.getuid()).pw_name)
        return daemon

    def start(self, *arguments, **options):
        """A daemon, and a client of it."""
        daemon = self.prepare(*arguments, **options).start()
        return daemon, self.connect(daemon.address)

    def connect(self, address, **options):
        return self.stack.enter_context(contextlib.closing(Client(address, **options)))

    def start_again(self, daemon):
        return self.connect(daemon.start().address)
