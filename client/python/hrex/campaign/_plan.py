"""The runs that a network needs, and what the campaign's folder remembers of them."""

import hashlib
import json
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from hrex import errors
from hrex._client import Client
from hrex._edge_table import folder_name
from hrex._inputs import Fields
from hrex._jobs import Job, JobStatus
from hrex._output import check_replaceable, write_file
from hrex.campaign._network import Edge, Leg
from hrex.errors import BadInput

_FORMAT = 1
_ROUNDS = "rounds.json"
_RELAXATION = 800.0  # ps. A pocket settles so slowly that the drift hides in the noise of a run, yet biases it
_MOST_RELAXATION = 0.8  # of a leg's time
FAULTS_OF_A_RUN = (
    errors.BadInput,
    errors.BadRequest,
    errors.Unsupported,
    errors.LimitExceeded,
    errors.BoxTooSmall,
    errors.OutOfMemory,
)


class Look(NamedTuple):
    """A run as a round left it."""

    time: float
    """Sampled in each state, in ps, by all its repeats together."""
    delta_g: float | None
    error: float | None
    seconds: float
    """Its share of the device's time so far. Runs that share a card split its time between them."""
    left_out: float = 0
    """The part of `time` that its estimate leaves out in any case."""

    @property
    def counted_time(self) -> float:
        return self.time - self.left_out


def look_at(result: Fields) -> Look:
    repeats, seconds = result.get("repeats", 1), result.get("device_seconds") or 0
    left_out = min(result.get("leave_out") or 0, result["time"] / 2)
    return Look(result["time"] * repeats, result["delta_g"], result["delta_g_error"], seconds, left_out * repeats)


def read_looks(folder: Path, result: Fields) -> list[Look]:
    """Up to this result. A run that is not of a campaign in rounds has none."""
    path, last = folder / _ROUNDS, look_at(result)
    try:
        earlier = [Look(**each) for each in json.loads(path.read_bytes())["earlier_rounds"]]
        return [*(look for look in earlier if look.time < last.time), last]
    except FileNotFoundError:
        return []
    except (ValueError, LookupError, TypeError) as error:
        raise BadInput(f"{path} is not as hrex wrote it ({error}): remove it") from error


def _write_looks(folder: Path, looks: list[Look]) -> None:
    text = json.dumps({"earlier_rounds": [look._asdict() for look in looks]})
    write_file(folder / _ROUNDS, text, recognise=lambda start: start.startswith(b'{"earlier_rounds": ['))


@dataclass(frozen=True)
class Run:
    """One job of one leg."""

    name: str
    leg: Leg
    fields: Fields
    """As submit takes them. `key` is a hash of the name, the inputs and the other fields."""
    folder: Path
    """Appears, whole, once the run is done."""
    length: float | None = None
    """In a campaign in rounds, the time in ps to which its job is to be extended."""

    @property
    def key(self) -> str:
        return str(self.fields["key"])

    @property
    def cost(self) -> float:
        """Rough, and only to order runs by."""
        return float(self.leg.state.stat().st_size * (self.length or self.fields["time"]))

    def result(self) -> Fields | None:
        if not self.folder.exists():
            return None
        try:
            saved: Fields = json.loads((self.folder / "result.json").read_bytes())
        except (OSError, ValueError) as error:
            raise BadInput(f"{self.folder} has no sound result.json ({error}): remove it to run it again") from error
        if saved.get("key") != self.key:
            raise BadInput(f"{self.folder} was run with other inputs or settings: remove it, or choose another --out")
        return saved

    def _lack(self, result: Fields) -> float:
        """The time to add; 0 if that would round to no iteration."""
        lack: float = (self.length or 0) - result["time"]
        return lack if lack > 0.51 * result["exchange_every"] else 0

    def is_done(self) -> bool:
        result = self.result()
        return result is not None and not self._lack(result)

    def is_saved_from(self, job: JobStatus) -> bool:
        """Another server, or one that has lost its data, may have another job with this key."""
        result = self.result()
        return result is not None and result["submitted"] == job.details["submitted"]

    def submit(self, client: Client) -> Job:
        """A run may wait for hours, and its key must still be that of the files that it gets."""
        self.leg.check_unchanged()
        return client.submit(self.leg.system, self.leg.state, self.leg.ladder, **self.fields)

    def lengthen(self, job: Job) -> None:
        """Asks the job for its length first, so it is safe to repeat."""
        if self.length and (lack := self._lack(job._result_without_estimate())):
            job.extend(lack)

    def _update(self, job: Job, saved: Fields, check: Callable[[Fields], None] | None) -> None:
        if check:
            check(job._result())
        _write_looks(self.folder, read_looks(self.folder, saved) or [look_at(saved)])
        job.save(self.folder)

    def save(self, job: Job, draft: Path, check: Callable[[Fields], None] | None = None) -> None:
        """Fetches a finished job into `draft`, which becomes the run's folder unless `check` refuses its result. The
        files of a run that has grown replace those in its folder."""
        if saved := self.result():
            if self._lack(saved):
                self._update(job, saved, check)
            return
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        try:
            job.save(draft)
            if check:
                check(json.loads((draft / "result.json").read_bytes()))
            if self.length:
                _write_looks(draft, [])
            if self.leg.topology and "frame_atoms" not in self.fields:
                shutil.copyfile(self.leg.topology, draft / self.leg.topology.name)
            draft.rename(self.folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def leg_name(edge: Edge, leg: Leg) -> str:
    return f"{folder_name(edge.ligand_a, edge.ligand_b)}/{leg.name}"


def pocket_relaxation(options: Fields, time: float) -> Fields:
    """The `leave_out` of a complex that samples for `time`, unless its options say which samples count."""
    if options.keys() & {"leave_out", "equilibrate"} or not options.get("find_equilibration", True):
        return {}
    return {"leave_out": min(_RELAXATION, _MOST_RELAXATION * time)}


def plan_run(edge: Edge, leg: Leg, number: int, fields: Fields, out: Path) -> Run:
    name, own = f"{leg_name(edge, leg)}-{number}", leg.options | fields
    if "seed" in own:
        own["seed"] = int(_digest(own["seed"], name)[:15], 16)
    labels = {"key": _digest(name, leg.checksums, own)[:32], "name": f"{edge.ligand_a} {edge.ligand_b} {leg.name}"}
    return Run(name, leg, own | labels, out / "runs" / name)


def refuse_links(out: Path, runs: list[Run]) -> None:
    """Refuses a symbolic link among the folders that these runs will be written to."""
    for path in (out / "daemons", out / "runs", *(each for run in runs for each in (run.folder.parent, run.folder))):
        if path.is_symlink():
            raise BadInput(f"{path} is a symbolic link, which hrex does not write through: move it, or write elsewhere")


def _is_ledger(start: bytes) -> bool:
    return bool(re.match(rb'\{\s*"format": \d+,\s*"databases": \d+,\s*"runs":', start))


class Ledger:
    """Which database or server has each run that is unfinished or may grow, so that a later call does not start it
    again; and the lengths that the last round asked for."""

    def __init__(self, out: Path) -> None:
        self._path = out / "campaign.json"
        self._out = out
        try:
            self._saved: dict[str, Any] = json.loads(self._path.read_bytes())
        except FileNotFoundError:
            self._saved = {"format": _FORMAT, "databases": 0, "runs": {}}
        except ValueError as error:
            raise BadInput(f"{self._path} is damaged ({error}): remove it to restart unfinished runs") from error
        check_replaceable(self._path, recognise=_is_ledger)
        if self._saved["format"] > _FORMAT:
            raise BadInput(f"{self._path} was written by a later release of hrex")

    def database_of(self, run: Run) -> Path | None:
        name = self._saved["runs"].get(run.key)
        return None if name is None else self._out / "daemons" / str(name)

    def new_database(self) -> Path:
        while True:
            self._saved["databases"] += 1
            folder = self._out / "daemons" / str(self._saved["databases"])
            if not (folder.exists() or folder.is_symlink()):
                return folder

    def assign(self, run: Run, database: Path) -> None:
        self._saved["runs"][run.key] = database.name
        self._save()

    def server_of(self, run: Run) -> str | None:
        address: str | None = self._saved.get("servers", {}).get(run.key)
        return address

    def send(self, runs: list[Run], address: str) -> None:
        self._saved.setdefault("servers", {}).update({run.key: address for run in runs})
        self._save()

    def refuse_other_servers(self, runs: list[Run], address: str | None) -> None:
        if others := [server for run in runs if (server := self.server_of(run)) not in (None, address)]:
            raise BadInput(
                f"{len(others)} unfinished runs are at {others[0]}: give that as --server, "
                f"or remove {self._path} to start them again"
            )

    def refuse_databases(self, runs: list[Run]) -> None:
        if begun := [run for run in runs if self.database_of(run)]:
            raise BadInput(
                f"{len(begun)} unfinished runs have checkpoints in {self._out / 'daemons'}: finish them without "
                f"--server, or remove {self._path} to start them again"
            )

    def lengths(self) -> Mapping[str, float]:
        """In ps, by the names of runs."""
        return dict(self._saved.get("lengths", {}))

    def lengthen(self, lengths: Mapping[str, float]) -> None:
        self._saved.setdefault("lengths", {}).update(lengths)
        self._save()

    def end(self, run: Run, has_failed: bool) -> None:
        if has_failed or not run.length:
            self.forget(run)

    def forget(self, run: Run) -> None:
        self._saved["runs"].pop(run.key, None)
        self._saved.get("servers", {}).pop(run.key, None)
        self._save()

    def _save(self) -> None:
        write_file(self._path, json.dumps(self._saved, indent=1), recognise=_is_ledger)
