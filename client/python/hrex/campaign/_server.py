"""Has a shared hrexd carry out a campaign's runs as stored jobs, and fetches each one's files when it is done.

A run's key names its job, so the server's list of jobs tells any later call where things stand, and a submission that
is repeated starts nothing. Submit's `reuse` would not do: it takes the unseeded repeats of a leg for one run.
"""

import contextlib
import logging
import math
import time
from collections.abc import Mapping
from pathlib import Path

from tqdm.auto import tqdm

from hrex import errors
from hrex._client import Client
from hrex._inputs import Fields
from hrex._jobs import JobStatus
from hrex._printable import printable
from hrex.campaign._plan import FAULTS_OF_A_RUN, Ledger, Run

_log = logging.getLogger("hrex")
_SECONDS_BETWEEN_LOOKS = 5.0
_SECONDS_BETWEEN_CONNECTIONS = 1.0
_SECONDS_BETWEEN_BIDS = 60.0  # for room, while none of the user's jobs ends
_OUTAGES = (errors.Unreachable, errors.Cancelled, errors.DeviceFailed)
_SHARED_BY_JOBS = ("queued_jobs", "disk_bytes", "host_bytes", "upload_bytes")

Jobs = Mapping[str, JobStatus]
"""The user's, by their keys."""


def _say(text: str) -> None:
    _log.warning("%s", printable(text))


def _exceeds(error: errors.HrexError, *limits: str) -> bool:
    return isinstance(error, errors.LimitExceeded) and any(limit in str(error) for limit in limits)


def _failure_of(job: JobStatus) -> str:
    return str((job.details["error"] or {}).get("message", "no cause is stored"))


def _check_whole(result: Fields) -> None:
    """A run's folder is never fetched again, so it must not keep what a later try would better."""
    if result["status"] != "done":
        raise errors.Conflict("it has been extended")
    for warning in result["warnings"]:
        if warning.startswith("there is no estimate of the free energies"):  # the server lacked the memory just then
            raise errors.LimitExceeded(warning)


def jobs_by_key(client: Client) -> Jobs:
    return {job.details["key"]: job for job in client.jobs() if job.details["key"]}


class ServerCampaign:
    def __init__(self, client: Client, out: Path, ledger: Ledger, runs: list[Run], saved: list[Run]) -> None:
        """`runs` are to be carried out. The jobs of those that are `saved` already may have to make room."""
        self._client, self._out, self._ledger = client, out, ledger
        self._count = len(runs)
        self._unsent = list(runs)
        self._sent: list[Run] = []
        self._saved = list(saved)
        self._causes: dict[str, str] = {}
        self._said: set[str] = set()
        self._crowded: set[str] = set()  # the keys of runs whose gap between images has been warned of
        self._refused_with: set[tuple[int, bool]] = set()
        self._next_bid = -math.inf

    def run(self, progress: bool | None) -> dict[str, str]:
        """Returns why each run failed that did, by its key."""
        self._find(self._client._persist(lambda: dict(jobs_by_key(self._client))))
        layout, is_away = "{desc} {percentage:3.0f}%|{bar}| {elapsed}", False
        try:
            with tqdm(total=1.0, disable=None if progress is None else not progress, bar_format=layout) as bar:
                while self._unsent or self._sent:
                    try:
                        self._look(bar)
                        is_away = False
                    except _OUTAGES as error:
                        if not is_away:
                            _say(f"{error}; the jobs are stored, and this waits until the server is back")
                        is_away = True
                        time.sleep(_SECONDS_BETWEEN_CONNECTIONS)
        except KeyboardInterrupt:
            unsent = f", and {len(self._unsent)} wait to be submitted" if self._unsent else ""
            _say(f"{len(self._sent)} runs go on at {self._client.address}{unsent}. `hrex cancel JOB` ends one")
            raise
        return self._causes

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            _say(text)

    def _find(self, jobs: Jobs) -> None:
        """Takes up the jobs of earlier calls, which may have reached this server by another address."""
        lost = [run for run in self._unsent if run.key not in jobs and self._ledger.server_of(run)]
        self._ledger.refuse_other_servers(lost, self._client.address)
        if lost:
            _say(f"the server has no job for {len(lost)} of the runs that were sent to it, so they start afresh")
        found = [run for run in self._unsent if run.key in jobs and not self._needs_resuming(jobs[run.key])]
        self._sent = [run for run in found if not run.length]  # the others may have to be extended first
        self._unsent = [run for run in self._unsent if run not in self._sent]
        self._ledger.send(self._sent, self._client.address)
        if self._sent:
            _say(f"{self._client.address} has {len(self._sent)} of the runs already")

    @staticmethod
    def _needs_resuming(job: JobStatus) -> bool:
        return job.status in ("failed", "cancelled")

    def _look(self, bar: "tqdm[None]") -> None:
        """Any part may be cut short by an outage, and done again."""
        jobs = jobs_by_key(self._client)
        for run in list(self._sent):
            self._collect(run, jobs.get(run.key))
        has_started = self._supply(jobs)
        live = [jobs[run.key] for run in self._sent if run.key in jobs]
        ended = self._count - len(self._unsent) - len(self._sent)
        bar.n = (ended + sum(job.progress for job in live)) / self._count
        bar.set_description_str(f"{ended}/{self._count} runs, {sum(job.status == 'running' for job in live)} running")
        if has_started or not (self._sent or self._unsent):
            return
        if awaited := live or [job for job in jobs.values() if not job.is_final]:
            foremost = max(awaited, key=lambda job: (job.status == "running", job.progress))
            with contextlib.suppress(errors.NotFound):
                self._client.job(foremost.job).status(timeout=_SECONDS_BETWEEN_LOOKS)
        else:
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _fail(self, run: Run, cause: str) -> None:
        _say(f"{run.name}: {cause}")
        self._causes[run.key] = cause

    def _collect(self, run: Run, job: JobStatus | None) -> None:
        if job is None:
            self._fail(run, "its job was deleted from the server. The same command starts it afresh")
        elif job.status == "cancelled":
            self._fail(run, f"job {job.job} was cancelled. The same command resumes it")
        elif job.status == "failed":
            remedy = f"The same command resumes it, or after `hrex delete {job.job}` starts it afresh"
            self._fail(run, f"job {job.job} failed: {_failure_of(job)}. {remedy}")
        elif job.status == "done":
            if not self._fetch(run, job):
                self._sent.remove(run)  # the ledger goes on saying where its result is
                return
        else:
            if job.image_gap_warning and run.key not in self._crowded:
                self._crowded.add(run.key)
                _say(f"{run.name}: {job.image_gap_warning}")
            if job.status == "paused":
                self._say_once(f"{run.name} waits, as job {job.job} is paused: {job.reason or '`hrex resume` goes on'}")
            return
        self._sent.remove(run)
        self._ledger.end(run, has_failed=run.key in self._causes)

    def _fetch(self, run: Run, job: JobStatus) -> bool:
        try:
            run.save(self._client.job(job.job), self._out / f".{run.key}.partial", _check_whole)
        except _OUTAGES:
            raise
        except errors.HrexError as error:
            self._fail(run, f"job {job.job} is done, but was not fetched: {error}. The same command tries again")
            return False
        self._saved.append(run)
        return True

    def _supply(self, jobs: Jobs) -> bool:
        """Starts as many runs as the server has room for. Returns whether it started any."""
        holdings = {(job.job, job.is_final) for job in jobs.values()}
        if holdings == self._refused_with and time.monotonic() < self._next_bid:
            return False
        has_started = False
        while self._unsent:
            run = self._unsent[0]
            try:
                self._start(run, jobs.get(run.key))
            except (*FAULTS_OF_A_RUN, errors.Conflict, errors.NotFound, errors.StorageFailed) as error:
                if _exceeds(error, "disk_bytes") and self._delete_a_saved_job(jobs):
                    continue
                if self._will_pass(error):
                    if not has_started and not self._refused_with:
                        _say(f"{len(self._unsent)} runs wait for room, and only this command can submit them: {error}")
                    if not has_started:
                        self._refused_with, self._next_bid = holdings, time.monotonic() + _SECONDS_BETWEEN_BIDS
                    return has_started
                remedy = ". `hrex delete JOB` makes room" if _exceeds(error, "disk_bytes") else ""
                self._fail(run, f"{error}{remedy}")
            else:
                self._sent.append(run)
                has_started = True
            del self._unsent[0]
        if any(run.length for run in self._sent):
            self._say_once(
                "This round is submitted, and goes on without this command. Only the command starts the next"
            )
        elif self._sent:
            self._say_once("All is submitted, and goes on without this command. Give it again to fetch the results")
        return has_started

    def _will_pass(self, refusal: errors.HrexError) -> bool:
        """A place in the queue comes free by itself. Other room only this campaign's own jobs are sure to give up."""
        if isinstance(refusal, errors.StorageFailed) or _exceeds(refusal, "queued_jobs"):
            return True
        return bool(self._sent) and _exceeds(refusal, *_SHARED_BY_JOBS)

    def _start(self, run: Run, job: JobStatus | None) -> None:
        self._ledger.send([run], self._client.address)  # first, as the reply may never come
        try:
            if job is None:
                run.lengthen(run.submit(self._client))
            else:
                if self._needs_resuming(job):
                    self._resume(run, job)
                run.lengthen(self._client.job(job.job))
        except _OUTAGES:
            raise
        except errors.HrexError:
            self._ledger.forget(run)
            raise

    def _resume(self, run: Run, job: JobStatus) -> None:
        try:
            self._client.job(job.job).resume()
        except (errors.Forbidden, errors.NotFound) as error:  # of this job alone, such as one in quarantine
            raise errors.Conflict(f"job {job.job} cannot be resumed: {error}") from error
        past = f"had failed ({_failure_of(job)})" if job.status == "failed" else "had been cancelled"
        _say(f"{run.name}: job {job.job} {past}, and goes on from its checkpoint")

    def _delete_a_saved_job(self, jobs: Jobs) -> bool:
        """Only a job whose every sample is in the folder: its owner may have extended it since."""
        while self._saved:
            run = self._saved[0]
            result, listed = run.result(), jobs.get(run.key)
            is_deleted = False
            if result and listed:
                with contextlib.suppress(errors.NotFound, errors.Conflict):
                    job = self._client.job(listed.job)
                    now = job.status().details
                    if all(now[name] == result[name] for name in ("job", "status", "samples", "finished")):
                        job.delete()
                        is_deleted = True
            del self._saved[0]
            if is_deleted:
                self._say_once(f"to stay within disk_bytes, jobs are deleted once their files are in {self._out}")
                return True
        return False
