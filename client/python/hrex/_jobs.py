"""Runs that the server carries out and stores."""

import json
import logging
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

import hrex_programs
from hrex import errors
from hrex._connection import Connection, join_pages
from hrex._inputs import Fields, FilePath, Quantity, array, to_fields, to_indices, to_reals
from hrex._output import refuse_inputs_among_results
from hrex._printable import printable
from hrex._results import Frames, LastFrame, Result, Samples, build, read_result, read_states
from hrex._surface import Surface, read_surface, recorded_names
from hrex._work import read_work

_log = logging.getLogger("hrex")
_SECONDS_BETWEEN_LOOKS = 0.5
_ESTIMATE_SHARE = 0.03  # of the time, at most, goes to waiting for the server's running MBAR estimates

Persist = Callable[[Callable[[], Fields]], Fields]


@dataclass(frozen=True)
class JobStatus:
    """Of another user's job, only `job`, `owner`, `status`, `progress`, `eta` and `device` are not None."""

    job: int
    owner: str
    name: str | None
    status: str
    """queued, running or paused; or the final done, failed or cancelled."""
    phase: str | None
    reason: str | None
    progress: float
    eta: float | None
    samples: int | None
    ns_per_day: float | None
    device: str | None
    details: Fields = field(repr=False)
    """The server's reply as it is. In `owner`, `name` and `reason`, control characters have become "?"."""

    @property
    def is_final(self) -> bool:
        return self.status in ("done", "failed", "cancelled")

    @property
    def image_gap_warning(self) -> str | None:
        """If the solute has come too close to its periodic images so far."""
        warning: str | None = (self.details.get("image_gap") or {}).get("warning")
        return warning


def read_status(reply: Fields) -> JobStatus:
    texts = {name: printable(reply[name]) for name in ("owner", "name", "reason") if reply.get(name)}
    return build(JobStatus, reply, **texts, details=reply)


class Job:
    """A run on the server, from `Client.submit` or `Client.job`."""

    def __init__(self, connection: Connection, persist: Persist, id: int, inputs: Sequence[Path] = ()) -> None:
        self._connection = connection
        self._persist = persist
        self._inputs = inputs  # the files that it was submitted from, which `save` must not replace
        self.id = id

    def __repr__(self) -> str:
        return f"<hrex.Job {self.id} at {self._connection.address}>"

    def _call(self, op: str, **fields: Any) -> Fields:
        return self._connection.call(op, job=self.id, **fields)

    def status(self, timeout: float = 0) -> JobStatus:
        """Returns when the job is final, or after `timeout` seconds (at most 60)."""
        return read_status(self._call("watch", timeout=timeout))

    def cancel(self) -> JobStatus:
        """Keeps the samples; `resume` goes on."""
        return read_status(self._call("cancel"))

    def pause(self) -> JobStatus:
        return read_status(self._call("pause"))

    def resume(self) -> JobStatus:
        return read_status(self._call("resume"))

    def extend(self, time: Quantity) -> JobStatus:
        """Adds sampling, and goes on if the job had ended."""
        return read_status(self._call("extend", **to_fields(time=time)))

    def delete(self) -> None:
        self._call("delete")

    def _result_without_estimate(self) -> Fields:
        return self._persist(lambda: self._call("result", estimate=False))

    def _result(self) -> Fields:
        """An estimate that does not fit the server's memory must not keep users from their samples."""
        try:
            return self._persist(lambda: self._call("result"))
        except (errors.LimitExceeded, errors.OutOfMemory) as error:
            reply = self._result_without_estimate()
            reply["warnings"].append(f"there is no estimate of the free energies: {error}")
            return reply

    def _running_estimate(self) -> str:
        reply = self._result()
        if reply["delta_g"] is None or reply["delta_g_error"] is None:
            return ""
        return f"ΔG {reply['delta_g']:.2f} ± {reply['delta_g_error']:.2f} kJ/mol"

    def wait(self, *, progress: bool | None = None) -> Result:
        """Returns the result once the job is done, through any restart of the server, or raises the job's error.
        Ctrl-C stops only the waiting. By default, progress is shown on a terminal and in a notebook."""
        layout = "{desc} {percentage:3.0f}%|{bar}|{postfix}"
        estimate, estimated_samples, due, has_warned = "", 0, 0.0, False
        with tqdm(total=1.0, disable=None if progress is None else not progress, bar_format=layout) as bar:
            while True:
                status = read_status(self._persist(lambda: self._call("watch", timeout=_SECONDS_BETWEEN_LOOKS)))
                has_news = status.details.get("state_count", 0) > 1 and (status.samples or 0) > estimated_samples
                if not bar.disable and not status.is_final and has_news and (start := time.monotonic()) >= due:
                    estimate, estimated_samples = self._running_estimate(), status.samples or 0
                    due = start + (time.monotonic() - start) / _ESTIMATE_SHARE
                _show(bar, status, "" if status.is_final else estimate)
                if status.is_final:
                    break
                if status.image_gap_warning and not has_warned:
                    _log.warning("%s", status.image_gap_warning)
                    has_warned = True
        if status.status == "failed" and status.details.get("error"):
            raise errors.from_reply(status.details["error"])
        if status.status == "cancelled":
            raise errors.Cancelled(f"job {self.id} was cancelled")
        return self.result()

    def _pages(self, op: str, start: int = 0, stop: int | None = None, **fields: Any) -> Fields:
        return join_pages(lambda **page: self._persist(lambda: self._call(op, **fields, **page)), start, stop)

    def result(self, *, estimate: bool = True) -> Result:
        """From the samples so far, in any status. Without `estimate`, it does not wait for the free energies."""
        reply = self._result() if estimate else self._result_without_estimate()
        ladder, replicas = read_states(reply["states"]), reply["replicas"]
        pages = self._pages("fetch_samples", stop=reply["samples"])
        count = pages["count"]
        reals = ("potential_energies", "kinetic_energies", "volumes")
        names, series = recorded_names(reply), pages["series"]
        recorded = np.frombuffer(series.get("variables", b"")).reshape(count, replicas, len(names))
        is_of_umbrellas = "unbiased_energies" in series
        samples = Samples(
            ladder=ladder,
            times=reply["equilibrate"] + reply["exchange_every"] * np.arange(1.0, count + 1),
            reduced_energies=array(pages, "reduced_energies", count, replicas, len(ladder)),
            states=array(pages, "states", count, replicas, dtype="<i4"),
            swaps_proposed=array(pages, "swaps_proposed", count, len(ladder) - 1, dtype="<i4"),
            swaps_accepted=array(pages, "swaps_accepted", count, len(ladder) - 1, dtype="<i4"),
            variables={name: recorded[..., index].copy() for index, name in enumerate(names)},
            unbiased_energies=array(series, "unbiased_energies", count, replicas) if is_of_umbrellas else None,
            **{name: array(pages, name, count, replicas) for name in reals},
        )
        return read_result(reply, samples, read_work(reply, pages["series"].get("reduced_work", b"")))

    def surface(
        self,
        *variables: str,
        bins: int | Sequence[int] | None = None,
        ranges: Mapping[str, tuple[Quantity, Quantity]] | None = None,
        state: int | None = None,
    ) -> Surface:
        """The free energy over one or two recorded quantities, from the samples so far. Without `state` it is of the
        System without its umbrellas, or of the first state if the ladder has none."""
        ends = {name: to_reals("ranges", pair, None) for name, pair in (ranges or {}).items()}
        if any(pair.shape != (2,) for pair in ends.values()):
            raise errors.BadInput("ranges: each needs its lower and its upper end")
        lower, upper = ({name: float(pair[k]) for name, pair in ends.items()} for k in (0, 1))
        counts = None if bins is None else to_indices("bins", bins)
        if counts is not None and counts.ndim == 0:
            counts = counts.repeat(len(variables))
        fields = {"bins": None if counts is None else counts.tolist(), "lower": lower, "upper": upper, "state": state}
        return read_surface(self._persist(lambda: self._call("surface", variables=list(variables), **fields)))

    def frames(self, track: int, start: int = 0, stop: int | None = None) -> Frames:
        """Track k follows state k of a ladder, or copy k in plain dynamics. With K states, track n * K + k follows
        state k of repeat n."""
        pages = self._pages("fetch_frames", start, stop, track=track)
        positions = array(pages, "positions", pages["count"], pages["atoms"], 3, dtype="<f4")
        return Frames(array(pages, "samples", dtype="<i8"), positions, array(pages, "boxes", pages["count"], 3, 3))

    def last_frame(self, track: int) -> LastFrame:
        reply = self._call("fetch_last", track=track)
        return build(
            LastFrame, reply, **{name: array(reply, name, -1, 3) for name in ("positions", "velocities", "box")}
        )

    def input(self, name: str) -> bytes:
        """One of its inputs as it was submitted, such as "system", "frame" or "table"."""
        return bytes(self._pages("fetch_input", input=name)["data"])

    def _run_results_command(self, out: FilePath, *flags: str) -> Fields:
        refuse_inputs_among_results(Path(out), self._inputs)
        command = [str(hrex_programs.find("hrex")), "results", str(self.id), "--server", self._connection.address]
        command += ["--json", "--out", str(out), *flags]
        if self._connection.server_key:
            command += ["--server-key", str(self._connection.server_key)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                printed, said = process.communicate()
            except BaseException:
                process.terminate()  # not killed, so that it removes its unfinished files
                process.communicate()
                raise
        if not printed:
            raise subprocess.CalledProcessError(process.returncode, command, printed, said)
        reply: Fields = json.loads(printed)
        if process.returncode:
            raise errors.from_reply(reply["error"])
        return reply

    def _check_folder(self, out: FilePath) -> None:
        """Raises now what `save` would raise about the files in the folder."""
        self._run_results_command(out, "--dry-run")

    def save(self, out: FilePath, *, frames_by: str = "state", wrap: bool = True, estimate: bool = True) -> None:
        """Writes the files of `hrex results JOB --out`, by running that."""
        flags = ["--frames-by", frames_by, *([] if wrap else ["--no-wrap"]), *([] if estimate else ["--no-estimate"])]
        if not self._run_results_command(out, *flags)["files"]:
            _log.warning("job %d has no samples, so nothing is written to %s", self.id, out)


def _show(bar: Any, status: JobStatus, estimate: str) -> None:
    if bar.disable:
        return
    activity = status.phase if status.status == "running" else status.status
    left = "" if status.eta is None or status.is_final else f"{tqdm.format_interval(status.eta)} left"
    bar.n = status.progress
    bar.set_description_str(f"Job {status.job} on {status.device}: {activity}", refresh=False)
    bar.set_postfix_str(", ".join(filter(None, (status.reason, left, estimate))))
