"""What runs on a Dask worker. Its hrexd lives on between tasks, so a task is short and the card never waits for one."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from distributed import get_worker

from hrex import errors
from hrex._client import Client, connect
from hrex._jobs import Job
from hrex.campaign._plan import FAULTS_OF_A_RUN, Run

_SECONDS_IN_A_TASK = 2.0
_SECONDS_BETWEEN_LOOKS = 0.1


@dataclass
class News:
    """By the keys of runs."""

    progress: dict[str, float] = field(default_factory=dict)
    ended: dict[str, str | None] = field(default_factory=dict)
    """With why it failed, or None."""
    image_gap_warnings: dict[str, str] = field(default_factory=dict)


class _Daemon:
    def __init__(self, database: Path, device: str | None, precision: str | None) -> None:
        self.database = database
        self.client: Client = connect("private", folder=database, device=device, precision=precision)
        if not self.client.is_private:
            self.client.close()
            raise errors.Conflict(f"another hrexd still has {database}")
        self._jobs: dict[str, Job] = {}

    def keep_only(self, runs: Sequence[Run]) -> None:
        """Pauses the jobs of all other runs, which have ended or have moved to another card."""
        for key in self._jobs.keys() - {run.key for run in runs}:
            with contextlib.suppress(errors.Conflict):
                self._jobs.pop(key).pause()

    def _job(self, run: Run) -> Job:
        """A run that the database holds is found by its key. The daemon starts with all of those paused."""
        if run.key not in self._jobs:
            job = run.submit(self.client)
            if (status := job.status().status) in ("paused", "cancelled"):
                job.resume()
            if status != "failed":
                run.lengthen(job)
            self._jobs[run.key] = job
        return self._jobs[run.key]

    def _look_at(self, run: Run, news: News) -> None:
        job = self._job(run)
        status = job.status()
        news.progress[run.key] = status.progress
        if status.image_gap_warning:
            news.image_gap_warnings[run.key] = status.image_gap_warning
        if status.status == "done":
            run.save(job, self.database / f"{run.key}.partial")
            news.ended[run.key] = None
        elif status.is_final:
            news.ended[run.key] = (status.details["error"] or {}).get("message", status.status)

    def look(self, runs: Sequence[Run]) -> News:
        news = News()
        for run in runs:
            try:
                self._look_at(run, news)
            except FAULTS_OF_A_RUN as error:
                news.ended[run.key] = str(error)
        return news


_daemons: dict[tuple[Path, str], _Daemon] = {}  # by campaign and worker, as workers may share a process


def tend(out: Path, database: Path, runs: Sequence[Run], device: str | None, precision: str | None) -> News:
    """Has this worker's hrexd carry out these runs in this database. Returns when one has ended, or soon anyway."""
    holder = out, get_worker().address
    if not out.is_dir():
        raise FileNotFoundError(f"{out} is not there: all workers must share the campaign's file system")
    if holder in _daemons and _daemons[holder].database != database:
        _daemons.pop(holder).client.close()
    try:
        if holder not in _daemons:
            _daemons[holder] = _Daemon(database, device, precision)
        _daemons[holder].keep_only(runs)
        deadline = time.monotonic() + _SECONDS_IN_A_TASK
        while not (news := _daemons[holder].look(runs)).ended and time.monotonic() < deadline:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        return news
    except BaseException:
        if holder in _daemons:
            _daemons.pop(holder).client.close()
        raise


def stop(out: Path) -> None:
    """Stops this process's daemons of a campaign, each at a checkpoint."""
    for holder in [holder for holder in _daemons if holder[0] == out]:
        _daemons.pop(holder).client.close()
