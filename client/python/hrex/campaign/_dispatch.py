"""Keeps every worker's card supplied with runs.

A run's checkpoints are in the database of the daemon that began it. So the unit that moves is a database with all its
runs: when a worker is lost, the next one that is free starts its hrexd on that database. A single run moves
only while it is young, by starting again.
"""

import contextlib
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import distributed
from tqdm.auto import tqdm

from hrex import errors
from hrex.campaign import _worker
from hrex.campaign._plan import Ledger, Run

_log = logging.getLogger("hrex")
_SECONDS_BETWEEN_LOOKS = 0.5
_YOUNG = 0.25  # a run below this progress may start afresh on a card with more room
_TRIES = 8  # the waits between them double from 2 s, and so outlast the lock of a dead host on NFS


@dataclass(eq=False)
class _Load:
    database: Path
    runs: list[Run] = field(default_factory=list)
    failures: int = 0
    not_before: float = 0


class Dispatcher:
    def __init__(
        self, client: Any, out: Path, ledger: Ledger, runs: list[Run], runs_per_card: int, device_fields: dict[str, Any]
    ) -> None:
        self._client, self._out, self._runs_per_card, self._device_fields = client, out, runs_per_card, device_fields
        self._ledger = ledger
        self._queue: deque[Run] = deque()
        begun: dict[Path, _Load] = {}
        for run in sorted(runs, key=lambda run: -run.cost):  # short runs fill the gaps at the end
            database = self._ledger.database_of(run)
            (begun.setdefault(database, _Load(database)).runs if database else self._queue).append(run)
        self._orphans = list(begun.values())
        self._loads: dict[str, _Load] = {}
        self._tasks: dict[str, Any] = {}
        self._unfit: dict[str, Exception] = {}
        self._progress = dict.fromkeys((run.key for run in runs), 0.0)
        self._ended: dict[str, str | None] = {}
        self._crowded: set[str] = set()  # the keys of runs whose gap between images has been warned of

    def run(self, progress: bool | None) -> dict[str, str]:
        """Returns why each run failed that did, by its key."""
        layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
        self._stop_daemons()  # of a call that was killed
        try:
            with tqdm(total=1.0, disable=None if progress is None else not progress, bar_format=layout) as bar:
                while len(self._ended) < len(self._progress):
                    workers = self._survey()
                    self._supply([worker for worker in workers if worker not in self._tasks])
                    self._listen()
                    bar.n = sum(self._progress.values()) / len(self._progress)
                    bar.set_description_str(f"{len(self._ended)}/{len(self._progress)} runs, {len(workers)} workers")
        finally:
            with contextlib.suppress(OSError, TimeoutError, CancelledError):
                self._wait(all, 30)  # or a late task would start its daemon again
                self._stop_daemons()
        return {key: cause for key, cause in self._ended.items() if cause}

    def _stop_daemons(self) -> None:
        self._client.run(_worker.stop, self._out, on_error="ignore")

    def _survey(self) -> list[str]:
        """The workers that can be used now."""
        present = list(self._client.nthreads())
        for worker in self._loads.keys() - set(present):
            _log.warning("the worker %s is lost; its runs will go on from their checkpoints", worker)
            self._release(worker)
        if present and self._unfit.keys() >= set(present):
            raise errors.NoDevice(f"no worker can run hrexd: {self._unfit[present[0]]}")
        return [worker for worker in present if worker not in self._unfit]

    def _release(self, worker: str) -> None:
        if task := self._tasks.pop(worker, None):
            task.cancel()
        if (load := self._loads.pop(worker)).runs:
            self._orphans.append(load)

    def _supply(self, idle: list[str]) -> None:
        for worker in idle:
            if worker not in self._loads or not self._loads[worker].runs:
                self._choose_load(worker)
        loads = [self._loads[worker] for worker in idle]
        while self._queue and loads:
            load = min(loads, key=lambda load: len(load.runs))
            if len(load.runs) >= self._runs_per_card:
                break
            load.runs.append(self._queue.popleft())
            self._ledger.assign(load.runs[-1], load.database)
        for worker, load in zip(idle, loads, strict=True):
            if load.runs:
                self._tasks[worker] = self._client.submit(
                    _worker.tend,
                    self._out,
                    load.database,
                    tuple(load.runs),
                    **self._device_fields,
                    workers=worker,
                    pure=False,
                )

    def _choose_load(self, worker: str) -> None:
        if orphan := next((load for load in self._orphans if load.not_before <= time.monotonic()), None):
            self._orphans.remove(orphan)
            self._loads[worker] = orphan
        elif worker not in self._loads:
            self._loads[worker] = _Load(self._ledger.new_database())

    def _wait(self, how_many: Callable[[Iterable[bool]], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not how_many(task.done() for task in self._tasks.values()) and time.monotonic() < deadline:
            time.sleep(0.02)

    def _listen(self) -> None:
        self._wait(any, _SECONDS_BETWEEN_LOOKS)
        for worker, task in list(self._tasks.items()):
            if not task.done():
                continue
            try:
                news = task.result(timeout=10)
            except distributed.TimeoutError:
                continue  # the worker has died with the answer, as the next survey will show
            except (errors.NoDevice, FileNotFoundError, ImportError) as error:
                _log.warning("the worker %s cannot be used: %s", worker, error)
                self._unfit[worker] = error
                self._release(worker)
            except Exception as error:
                self._retry_later(worker, error)
            else:
                del self._tasks[worker]
                self._note(self._loads[worker], news)
                self._even_out(self._loads[worker])

    def _retry_later(self, worker: str, error: Exception) -> None:
        load = self._loads[worker]
        load.failures += 1
        load.not_before = time.monotonic() + 2**load.failures
        _log.warning("%s, on %s: %s (try %d of %d)", load.database, worker, error, load.failures, _TRIES)
        if load.failures >= _TRIES:  # the ledger keeps them, for the next call
            self._ended |= {run.key: f"its daemon in {load.database} keeps failing: {error}" for run in load.runs}
            load.runs = []
        self._release(worker)

    def _note(self, load: _Load, news: _worker.News) -> None:
        self._progress |= news.progress
        for run in load.runs:
            if run.key in news.image_gap_warnings and run.key not in self._crowded:
                self._crowded.add(run.key)
                _log.warning("%s: %s", run.name, news.image_gap_warnings[run.key])
        for run in [run for run in load.runs if run.key in news.ended]:
            if cause := news.ended[run.key]:
                _log.warning("%s failed: %s", run.name, cause)
            self._ended[run.key], self._progress[run.key], load.failures = cause, 1, 0
            self._ledger.end(run, has_failed=bool(cause))
            load.runs.remove(run)

    def _even_out(self, load: _Load) -> None:
        """Workers come one by one, and the first may have taken all runs. `load` is between tasks, so none can end."""
        if self._queue or self._orphans:
            return
        unsaved = [run for run in load.runs if not run.folder.exists()]
        for run in sorted(unsaved, key=lambda run: self._progress[run.key]):
            lightest = min(self._loads.values(), key=lambda other: len(other.runs))
            if len(load.runs) < len(lightest.runs) + 2 or self._progress[run.key] > _YOUNG:
                return
            load.runs.remove(run)
            lightest.runs.append(run)
            self._ledger.assign(run, lightest.database)
