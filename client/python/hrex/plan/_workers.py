"""Runs each task in a process of its own, so that not even a crash in a library costs another task anything."""

import gc
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from tqdm import tqdm

Key = TypeVar("Key")

_BYTES_PER_TASK = 2 << 30  # enough for a complex of some 150,000 atoms


@dataclass(frozen=True)
class Failure:
    cause: str


def cause_of(error: Exception) -> str:
    """On one line. OpenFF's messages can run to pages."""
    text = " ".join(str(error).split())
    if isinstance(error, LookupError | AssertionError) or not text:
        text = f"{type(error).__name__} {text}".strip()
    return text if len(text) <= 400 else f"{text[:400]}..."


def default_jobs() -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(len(os.sched_getaffinity(0)), memory // _BYTES_PER_TASK))


def _serve(task: Callable[[], Any], answer: Connection, inherited: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for reader in inherited:  # or a worker whose parent was killed would wait for ever to hand in its answer
        reader.close()
    gc.disable()  # OpenMM's set-up makes millions of small objects, and the collector would walk them again and again
    try:
        outcome = task()
    except Exception as error:
        outcome = Failure(cause_of(error))
    answer.send(outcome)


def run_tasks(tasks: Mapping[Key, Callable[[], Any]], jobs: int, label: str) -> Iterator[tuple[Key, Any]]:
    """Yields each task's result, or a Failure, as it ends. The processes are forked, so only results are pickled."""
    waiting, context = list(tasks), multiprocessing.get_context("fork")
    running: dict[Any, tuple[Key, Any]] = {}
    tqdm.monitor_interval = 0  # no thread may be running at a fork
    with tqdm(total=len(tasks), desc=label, leave=False, disable=None if tasks else True) as bar:
        try:
            while waiting or running:
                while waiting and len(running) < jobs:
                    key, (reader, writer) = waiting.pop(0), context.Pipe(duplex=False)
                    process = context.Process(target=_serve, args=(tasks[key], writer, [reader, *running]))
                    process.start()
                    running[reader] = key, process
                    writer.close()
                ready: Any = wait(list(running))[0]
                key, process = running[ready]
                try:
                    outcome = ready.recv()
                except (EOFError, OSError):
                    process.join()
                    status = process.exitcode
                    outcome = Failure(f"its process died ({signal.strsignal(-status) if status < 0 else status})")
                process.join()
                del running[ready]
                ready.close()
                yield key, outcome
                bar.update()
        finally:
            for _, process in running.values():
                process.kill()
                process.join()
