"""The runs that a network needs, and what the campaign's folder remembers of them."""

import hashlib
import json
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hrex import errors
from hrex._inputs import Fields
from hrex._jobs import Job
from hrex._output import check_replaceable, write_file
from hrex.campaign._network import Edge, Leg
from hrex.errors import BadInput

_FORMAT = 1
FAULTS_OF_A_RUN = (
    errors.BadInput,
    errors.BadRequest,
    errors.Unsupported,
    errors.LimitExceeded,
    errors.BoxTooSmall,
    errors.OutOfMemory,
)


@dataclass(frozen=True)
class Run:
    """One repeat of one leg."""

    name: str
    leg: Leg
    fields: Fields
    """As submit takes them. `key` is a hash of the name, the inputs and the other fields."""
    folder: Path
    """Appears, whole, once the run is done."""

    @property
    def key(self) -> str:
        return str(self.fields["key"])

    @property
    def cost(self) -> float:
        """Rough, and only to order runs by."""
        return float(self.leg.state.stat().st_size * self.fields["time"])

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

    def save(self, job: Job, draft: Path, check: Callable[[Fields], None] | None = None) -> None:
        """Fetches a finished job into `draft`, which becomes the run's folder unless `check` refuses its result."""
        if self.folder.exists():
            return
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        try:
            job.save(draft)
            if check:
                check(json.loads((draft / "result.json").read_bytes()))
            if self.leg.topology and "frame_atoms" not in self.fields:
                shutil.copyfile(self.leg.topology, draft / self.leg.topology.name)
            draft.rename(self.folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _escape(name: str) -> str:
    return re.sub(r"[%/,]", lambda found: f"%{ord(found[0]):02X}", name)


def plan_leg(edge: Edge, leg: Leg, repeats: int, fields: Fields, out: Path) -> list[Run]:
    contents = [hashlib.sha256(path.read_bytes()).hexdigest() for path in (leg.system, leg.state, leg.ladder)]
    runs = []
    for repeat in range(1, repeats + 1):
        name = f"{_escape(edge.ligand_a)},{_escape(edge.ligand_b)}/{leg.name}-{repeat}"
        own = leg.options | fields | ({} if edge.time is None else {"time": edge.time})
        if "seed" in own:
            own["seed"] = int(_digest(own["seed"], name)[:15], 16)
        labels = {"key": _digest(name, contents, own)[:32], "name": f"{edge.ligand_a} {edge.ligand_b} {leg.name}"}
        runs.append(Run(name, leg, own | labels, out / "runs" / name))
    return runs


def refuse_links(out: Path, runs: list[Run]) -> None:
    """Refuses a symbolic link among the folders that these runs will be written to."""
    for path in (out / "daemons", out / "runs", *(each for run in runs for each in (run.folder.parent, run.folder))):
        if path.is_symlink():
            raise BadInput(f"{path} is a symbolic link, which hrex does not write through: move it, or write elsewhere")


def _is_ledger(start: bytes) -> bool:
    return bool(re.match(rb'\{\s*"format": \d+,\s*"databases": \d+,\s*"runs":', start))


class Ledger:
    """Which database or server has each unfinished run, so that a later call does not start it again."""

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

    def forget(self, run: Run) -> None:
        self._saved["runs"].pop(run.key, None)
        self._saved.get("servers", {}).pop(run.key, None)
        self._save()

    def _save(self) -> None:
        write_file(self._path, json.dumps(self._saved, indent=1), recognise=_is_ledger)
