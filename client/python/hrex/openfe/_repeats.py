"""Takes repeats from their set-ups to their full files, by one stored job each. It goes on after a kill at any point.

A repeat's folder says how far it is:

    no record                 nothing in it counts yet
    a record without `job`    `unsampled/` has the states and the start, and the record's `key` finds or makes the job
    a record with `job`       the files are whole
"""

import contextlib
import json
import logging
import math
import os
import shlex
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gufe.protocols.errors import ExecutionInterrupt

from hrex import errors
from hrex._client import Client, connect
from hrex._inputs import Fields
from hrex._jobs import Job, JobStatus, read_status
from hrex._output import write_files
from hrex._printable import printable
from hrex._private import server_address
from hrex.openfe._legs import Leg
from hrex.openfe._storage import Simulation, Unsampled, write_real_time_analysis

_LONGEST_NAME = 255  # bytes, in the protocol
_SECONDS_BETWEEN_LOOKS = 1.0
_LINES_OF_PROGRESS = 20
_PRIVATE_STARTS = 6
_DAEMON_LOST = (errors.Unreachable, errors.Cancelled, errors.DeviceFailed)


def _flush(file: Path) -> None:
    """So that no crash of the host leaves a record of files that are not on the disk."""
    with file.open("rb") as stream:
        os.fsync(stream.fileno())


class Repeat:
    """One repeat of a leg. `failure` is why it will have no files from this folder."""

    def __init__(self, leg: Leg, setup: Any, name: str, folder: Path) -> None:
        self.leg, self.folder = leg, folder
        self.name = printable(name).encode()[:_LONGEST_NAME].decode(errors="ignore")
        self.failure: Exception | None = None
        self._setup = setup
        self._record_file, self._unsampled_folder = folder / "hrexd-job.json", folder / "unsampled"
        self.record: Fields = json.loads(self._record_file.read_text()) if self._record_file.exists() else {}

    @property
    def is_done(self) -> bool:
        return "job" in self.record

    def note(self, **fields: Any) -> None:
        self.record |= fields
        write_files({self._record_file: json.dumps(self.record, indent=2) + "\n"}, overwrite=True)

    def prepare(self, scratch: Path) -> None:
        if self.record:
            return
        self._unsampled_folder.mkdir(parents=True, exist_ok=True)
        for file in self.leg.files(self.folder):
            file.unlink(missing_ok=True)  # OpenFE would go on from it, but it may be cut short
        self.leg.create_files(self._setup, self.folder, scratch)
        for file in self.leg.files(self.folder):
            _flush(file)
            file.replace(self._unsampled_folder / file.name)
        self.note(key=f"openfe-{os.urandom(16).hex()}")

    def load(self, client: Client) -> Simulation:
        files = (self._unsampled_folder / file.name for file in self.leg.files(self.folder))
        return Simulation(client, Unsampled.read(*files))

    def finish(self, job: int, warnings: list[str]) -> None:
        for file in self.leg.files(self.folder):
            _flush(file)
        self.note(job=job, warnings=warnings)
        shutil.rmtree(self._unsampled_folder)


class _Watch:
    """A repeat's job, for as long as one connection lasts."""

    def __init__(self, client: Client, repeat: Repeat, log: Any) -> None:
        self._client, self.repeat, self._log = client, repeat, log
        self._simulation = repeat.load(client)
        labels = {"name": repeat.name, "key": repeat.record["key"]}
        self.job: Job = self._simulation.submit(repeat.leg.run_options() | labels)
        status = self.job.status().status
        if status == "cancelled" or (status == "paused" and repeat.record["server"] == "private"):
            self.job.resume()
        self._shown: object = None
        self._analyses = 0
        log.info("job %d is %s", self.job.id, repeat.name)

    def look(self, seconds: float) -> JobStatus:
        """Waits for any server that is away, and reports what is new."""
        client = self._client
        status = read_status(client._persist(lambda: client.call("watch", job=self.job.id, timeout=seconds)))
        activity = status.phase if status.status == "running" else status.status
        if (news := (activity, status.reason, int(status.progress * _LINES_OF_PROGRESS))) != self._shown:
            self._shown, reason = news, f" ({status.reason})" if status.reason else ""
            self._log.info("job %d: %s%s, %.0f%%", status.job, activity, reason, 100 * status.progress)
        simulation = self.repeat.leg.settings("simulation")
        if interval := simulation.real_time_analysis_interval:
            due = (status.samples or 0) // round((interval / simulation.time_per_iteration).m_as("dimensionless"))
            if due > self._analyses:
                self._analyses = due
                write_real_time_analysis(self.repeat.leg.files(self.repeat.folder)[0], self.job._result())
        return status

    def collect(self) -> None:
        result = self.job.result()
        self._simulation.write_files(self.job, result, *self.repeat.leg.files(self.repeat.folder))
        self.repeat.finish(self.job.id, result.warnings)
        for remark in (*result.notes, *result.warnings):
            self._log.warning("job %d: %s", self.job.id, printable(remark))


def _follow(watches: list[_Watch]) -> None:
    """Until all have ended. A job that fails or is cancelled costs the others nothing."""
    cancelled = []
    while watches:
        for watch in list(watches):
            status = watch.look(_SECONDS_BETWEEN_LOOKS / len(watches))
            if status.status == "done":
                watch.collect()
            elif status.status == "failed":
                watch.repeat.failure = errors.from_reply(status.details["error"])
            elif status.status == "cancelled":
                cancelled.append(str(status.job))
            if status.is_final:
                watches.remove(watch)
    if cancelled:
        raise errors.Conflict(f"job {' and '.join(cancelled)} was cancelled")


def _sample_on(client: Client, server: str, repeats: Sequence[Repeat], log: Any) -> None:
    watches = []
    try:
        for repeat in repeats:
            repeat.note(server=server)
            try:
                watches.append(_Watch(client, repeat, log))
            except (errors.Unsupported, errors.BadInput) as error:
                repeat.failure = error
        _follow(watches)
    except KeyboardInterrupt:
        for watch in watches if server != "private" else ():  # a private daemon stops at a checkpoint by itself
            with contextlib.suppress(errors.HrexError):
                watch.job.cancel()
        raise


def _sample_prepared(repeats: Sequence[Repeat], folder: Path, log: Any) -> None:
    """The jobs stay with the server that first got them, whatever the environment says later. A server that has once
    answered is awaited for as long as it takes."""
    named = (repeat.record.get("server") for repeat in repeats if not repeat.is_done)
    server = next(filter(None, named), None) or server_address(None, folder) or "private"
    tries_left: float = _PRIVATE_STARTS if server == "private" else 1
    while unfinished := [repeat for repeat in repeats if not repeat.is_done and repeat.failure is None]:
        client = None
        try:
            with connect(server, device=unfinished[0].leg.device, folder=folder) as client:
                tries_left = tries_left if server == "private" else math.inf
                where = ("--out", str(folder)) if server == "private" else ("--server", server)
                log.info("sampling on hrexd: see %s", shlex.join(("hrex", "jobs", *where)))
                _sample_on(client, server, unfinished, log)
        except _DAEMON_LOST as error:
            if (tries_left := tries_left - 1) == 0:
                raise
            if client:
                log.warning("%s; connecting again", error)
            time.sleep(_SECONDS_BETWEEN_LOOKS)


@contextlib.contextmanager
def _shown(log: Any) -> Iterator[None]:
    """quickrun adds no handler if the root logger has a level, and importing OpenFE gives it one."""
    handler = logging.NullHandler() if log.hasHandlers() else logging.StreamHandler(sys.stdout)
    log.logger.addHandler(handler)
    try:
        yield
    finally:
        log.logger.removeHandler(handler)


def sample(repeats: Sequence[Repeat], context: Any, log: Any) -> None:
    """Returns when each repeat is done or has its `failure`. A private daemon keeps its data in the unit's folder.

    quickrun forgets a transformation whose unit has failed. So trouble that is not the simulation's own, such as a full
    disk or a wrong address, is an ExecutionInterrupt, which leaves all in place for `--resume`.
    """
    try:
        for repeat in repeats:
            try:
                repeat.prepare(context.scratch)
            except Exception as error:
                if isinstance(error, OSError) or str(error).startswith("NetCDF:"):  # on a full disk, a RuntimeError
                    raise
                repeat.failure = error
        with _shown(log):
            _sample_prepared(repeats, context.shared, log)
    except Exception as error:
        raise ExecutionInterrupt(f"{error}. Nothing is lost: `openfe quickrun --resume` goes on") from error
