"""A client, and a whole run in one call."""

import contextlib
import logging
import os
import sys
import time as clock
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from hrex import errors
from hrex._choice import ChosenLadder
from hrex._connection import Connection, Pending
from hrex._inputs import Fields, FilePath, Quantity, Table, Xml, files_among, start_fields, to_xml
from hrex._jobs import Job, JobStatus, read_status
from hrex._output import refuse_inputs_among_results
from hrex._printable import printable
from hrex._private import PrivateDaemon, is_served, server_address
from hrex._results import Result, describe_conditions, read_states
from hrex._run_options import RunKeywords
from hrex._system import ChoiceOptions, StateOptions, System

_log = logging.getLogger("hrex")
_SECONDS_BETWEEN_TRIES = 0.5
_JOBS_IN_A_PAGE = 1000


class RunOptions(StateOptions, RunKeywords, total=False):
    """As the protocol's submit takes them."""

    velocities: Quantity
    boxes: Quantity
    name: str
    key: str


class Client:
    """A connection to a server, or to a private daemon that ends when this is closed. Get one from `connect`."""

    def __init__(
        self, connection: Connection, daemon: PrivateDaemon | None, device: str | None, precision: str | None
    ) -> None:
        self._connection = connection
        self._daemon = daemon
        self._is_guest = False  # of another's private daemon, which will not come back once it has ended
        self._device, self._precision = device, precision

    def __repr__(self) -> str:
        return f"<hrex.Client of {'a private daemon at ' if self.is_private else ''}{self.address}>"

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """What was made on a server stays there."""
        self._connection.close()
        if self._daemon:
            self._daemon.stop()

    @property
    def address(self) -> str:
        return self._connection.address

    @property
    def is_private(self) -> bool:
        return self._daemon is not None

    @property
    def server(self) -> Fields:
        """The reply to hello: `version`, `user`, `devices`, `capabilities`, `limits` and more."""
        return self._connection.hello

    def call(self, op: str, **fields: Any) -> Fields:
        """Any request of the protocol, as it is. A NumPy array travels as bin, and a large field is uploaded first."""
        return self._connection.call(op, **fields)

    def start(self, op: str, **fields: Any) -> Pending[Fields]:
        """Like `call`, but returns at once."""
        return self._connection.start(op, fields, dict)

    def status(self) -> Fields:
        """The server's `devices`; everyone's unfinished `jobs`, `requests` and `ladders`; and `users`' host memory."""
        return self.call("status")

    def resident(self, *, all: bool = False) -> Fields:
        """The `systems` and `ladders` that this user holds; for an admin, `all` gives everyone's."""
        return self.call("resident", all=all or None)

    def stop(self, *, request: int | None = None, ladder: int | None = None, user: str | None = None) -> None:
        """Ends one of the `requests` of `status`, or frees one of its `ladders`, or does both for all of a user's.
        Users may stop their own, and admins anyone's. Jobs have `cancel` and `pause`."""
        if sum(each is not None for each in (request, ladder, user)) != 1:
            raise errors.BadRequest("stop needs one of request, ladder and user")
        self.call("stop" if ladder is None else "free_states", request=request, ladder=ladder, user=user)

    def usage(self, since: float | None = None) -> Fields:
        """Device seconds by user, from a time in seconds since 1970."""
        return self.call("usage", since=since)

    def load_system(self, system: Xml | System) -> System:
        """Sends the XML only if the server lacks it."""
        xml, added = (system._xml, system._velocity_forces) if isinstance(system, System) else (to_xml(system), ())
        return System(self._connection, xml, self._device, self._precision, added)

    def _persist(self, attempt: Callable[[], Fields]) -> Fields:
        """Repeats a request that is safe to repeat until the server is back."""
        warned = False
        while True:
            try:
                return attempt()
            except (errors.Unreachable, errors.Cancelled, errors.DeviceFailed) as error:
                if self._connection.closed or (self._is_guest and not is_served(self.address)):
                    raise
                if self._daemon and not self._daemon.is_alive():
                    raise errors.Unreachable(f"the private daemon has ended: {self._daemon.last_words()}") from error
                if not warned:
                    _log.warning("%s; trying again until it is back", error)
                warned = True
                clock.sleep(_SECONDS_BETWEEN_TRIES)

    def job(self, id: int) -> Job:
        return Job(self._connection, self._persist, id)

    def jobs(self, *, all: bool = False) -> list[JobStatus]:
        """This user's jobs, or everyone's; the newest first."""
        found: list[JobStatus] = []
        while True:
            page = self.call("jobs", all=all, count=_JOBS_IN_A_PAGE, before=found[-1].job if found else None)["jobs"]
            found += map(read_status, page)
            if len(page) < _JOBS_IN_A_PAGE:
                return found

    def _submit(self, system: System, fields: Fields) -> Fields:
        keyed = {"key": os.urandom(16).hex(), **fields}
        return self._persist(lambda: system._call("submit", keyed))

    def submit(
        self,
        system: Xml | System,
        state: Xml | Quantity,
        ladder: Table | None = None,
        *,
        time: Quantity,
        **options: Unpack[RunOptions],
    ) -> Job:
        """Starts a run, with `time` of sampling for each state. `state` is an OpenMM State, or positions."""
        loaded = self.load_system(system)
        reply = self._submit(loaded, _run_fields(loaded, state, ladder, time, options))
        return Job(self._connection, self._persist, reply["job"], files_among(system, state, ladder))


def _run_fields(
    system: System, state: Xml | Quantity, ladder: Table | None, time: Quantity, options: RunOptions
) -> Fields:
    return start_fields(state) | system._state_fields(ladder, {"time": time, **options})


def connect(
    server: str | None = None,
    *,
    device: str | None = None,
    precision: str | None = None,
    folder: FilePath | None = None,
    server_key: FilePath | None = None,
    timeout: float = 10,
) -> Client:
    """Connects to `server`, else to the private run that `folder` holds, else to HREX_SERVER, else to the system
    daemon. With none of them, or for "private", it starts a daemon of its own, whose data goes under `folder` or in a
    temporary one. If a private run is in progress in `folder`, it joins the daemon of that.

    `device` and `precision` are the defaults of its ladders and runs. A tcp server needs the keys that `hrex` uses.
    """
    address = server_address(server, folder)
    if address:
        return Client(Connection(address, server_key, timeout), None, device, precision)
    daemon = PrivateDaemon(folder, device)
    if daemon.is_anothers:
        guest = Client(Connection(daemon.address, None, timeout), None, device, precision)
        guest._is_guest = True
        return guest
    try:
        connection = Connection(daemon.address, None, timeout)
    except BaseException:
        daemon.stop()
        raise
    weakref.finalize(connection, daemon.stop)  # ladders and jobs hold the connection too
    return Client(connection, daemon, device, precision)


def choose_ladder(
    system: Xml | System,
    state: Xml | Quantity,
    rows: Table | None = None,
    *,
    server: str | None = None,
    progress: bool | None = None,
    **options: Unpack[ChoiceOptions],
) -> ChosenLadder:
    """The states between two or more rows, as `hrex ladder` chooses them."""
    source = system if isinstance(system, System) else to_xml(system)
    with connect(server, device=options.get("device")) as client:
        return client.load_system(source).choose_ladder(state, rows, progress=progress, **options)


def _check_folder(job: Job, out: FilePath, is_new: bool) -> None:
    """Refuses a folder that could not take the job's files, and then cancels the job if it is new."""
    try:
        job._check_folder(out)
    except errors.HrexError:
        if is_new:
            with contextlib.suppress(errors.HrexError):
                job.cancel()
        raise


def run(
    system: Xml | System,
    state: Xml | Quantity,
    ladder: Table | None = None,
    *,
    time: Quantity,
    out: FilePath | None = None,
    server: str | None = None,
    progress: bool | None = None,
    **options: Unpack[RunOptions],
) -> Result:
    """A whole run, as `hrex run` does it: replica exchange over the ladder, or plain dynamics without one.

    Ctrl-C cancels a job on a server. A private run stops at a checkpoint under `out`, and the same call goes on.
    """
    source = system if isinstance(system, System) else to_xml(system)
    if out is not None:
        refuse_inputs_among_results(Path(out), files_among(system, state, ladder))
        os.makedirs(out, exist_ok=True)
    with connect(server, device=options.get("device"), folder=out) as client:
        if client._is_guest:
            raise errors.Conflict(f"another run is in progress in {out}")
        loaded = client.load_system(source)
        fields = _run_fields(loaded, state, ladder, time, options)
        if client.is_private and out is None:
            fields.setdefault("frames_every", 0.0)  # without a folder, nobody could fetch frames
        if client.is_private and "key" not in fields:
            fields["reuse"] = True
        submitted = client._submit(loaded, fields)
        job = client.job(submitted["job"])
        try:
            if out is not None:
                _check_folder(job, out, is_new=not submitted["existing"])
            if client.is_private and submitted["status"] in ("paused", "cancelled"):
                job.resume()
            if "states" in submitted and (sys.stderr.isatty() if progress is None else progress):
                print(describe_conditions(read_states(submitted["states"])), file=sys.stderr)
            result = job.wait(progress=progress)
        except KeyboardInterrupt:
            if not client.is_private:
                with contextlib.suppress(errors.HrexError):
                    job.cancel()
            raise
        if out is not None:
            job.save(out)
        for remark in (*result.notes, *result.warnings):
            _log.warning("%s", printable(remark))
        return result
