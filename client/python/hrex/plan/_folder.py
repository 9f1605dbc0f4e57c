"""A plan's folder. Every piece of work is stored under a digest of its inputs, so that a later call can go on."""

import contextlib
import csv
import fcntl
import hashlib
import io
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hrex._edge_table import LIGANDS, folder_name
from hrex._inputs import Fields
from hrex._output import check_replaceable, write_file, write_files
from hrex.errors import BadInput, Conflict
from hrex.plan._workers import Failure, Key, run_tasks

SETTINGS = "settings.json"
_RECORD, _NETWORK, _LIGANDS, _CACHE, _LEGS = "plan.json", "network.tsv", "ligands.sdf", "cache", "legs"
_FORMAT = 1
_RECOGNISED_BYTES = 1 << 20  # as many as a Recogniser is given

Pair = tuple[str, str]
"""The names of an edge's ligands."""


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _fingerprint(content: bytes) -> str:
    return hashlib.sha256(content[:_RECOGNISED_BYTES]).hexdigest()[:32]


def _is_record(start: bytes) -> bool:
    return start.startswith(b'{\n "hrex_plan":')


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _refuse_links(*paths: Path) -> None:
    for path in paths:
        if path.is_symlink():
            raise BadInput(f"{path} is a symbolic link, which hrex does not write through: move it, or write elsewhere")


class Folder:
    def __init__(self, path: Path, inputs: Sequence[Path], jobs: int) -> None:
        self.path, self.jobs, self._inputs = path, jobs, inputs
        check_replaceable(path / _RECORD, inputs=inputs, recognise=_is_record)
        saved = _read_json(path / _RECORD)
        if saved is None and (taken := [name for name in (_LEGS, _CACHE) if (path / name).exists()]):
            raise BadInput(f"{path} holds {taken[0]}, but is not a plan: choose another --out")
        self._record: Fields = saved or {"hrex_plan": _FORMAT, "edges": [], "left_out": [], "written": []}
        if not isinstance(self._record, dict) or self._record.get("hrex_plan") != _FORMAT:
            raise BadInput(f"{path / _RECORD} is not that of a plan by this release of hrex: choose another --out")
        _refuse_links(path / _LEGS, path / _CACHE)
        for name in (_NETWORK, _LIGANDS):
            check_replaceable(path / name, inputs=inputs, recognise=self._was_written)

    def _was_written(self, start: bytes) -> bool:
        return _fingerprint(start) in self._record["written"]

    def _save(self, **changes: object) -> None:
        self._record.update(changes)
        write_file(self.path / _RECORD, json.dumps(self._record, indent=1) + "\n", recognise=_is_record)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """With a lock that workers do not inherit, so that it ends with the command."""
        self.path.mkdir(parents=True, exist_ok=True)
        if not (self.path / _RECORD).exists():
            self._save()
        (self.path / _CACHE).mkdir(exist_ok=True)
        with open(os.open(self.path / _CACHE / "lock", os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666), "w") as lock:
            try:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                raise Conflict(f"another plan is in progress in {self.path}") from None
            for draft in (self.path / _LEGS).glob("*/*/.hrex-*.part"):
                draft.unlink()
            yield

    def compute(self, tasks: Mapping[Key, tuple[str, Callable[[], Any]]], label: str) -> dict[Key, Any]:
        """Each task comes with the digest of its inputs, and returns JSON's types. Only a Failure is tried again."""
        paths = {key: self.path / _CACHE / f"{name}.json" for key, (name, _) in tasks.items()}
        results = {key: _read_json(path) for key, path in paths.items()}
        lacking = {key: task for key, (_, task) in tasks.items() if results[key] is None}
        for key, outcome in run_tasks(lacking, self.jobs, label):
            results[key] = outcome
            if not isinstance(outcome, Failure):
                write_files({paths[key]: json.dumps(outcome)}, overwrite=True)
        return results

    @property
    def earlier_edges(self) -> list[Pair]:
        return [(a, b) for a, b in self._record["edges"]]

    def leg(self, pair: Pair, name: str) -> Path:
        return self.path / _LEGS / folder_name(*pair) / name

    def stored_settings(self, pair: Pair, name: str) -> Fields | None:
        """Those of a leg that is whole."""
        leg = self.leg(pair, name)
        _refuse_links(leg.parent, leg)
        settings: Fields | None = _read_json(leg / SETTINGS)
        if not isinstance(settings, dict) or not all((leg / each).is_file() for each in settings.get("files", [])):
            return None
        return settings

    def write_leg(self, pair: Pair, name: str, files: Mapping[str, bytes], settings: Fields) -> None:
        """The settings go first and come last, so that they mark a whole leg. Once a leg is replaced, the table goes
        until the plan is finished: a campaign would subtract legs of the old inputs from legs of the new."""
        leg = self.leg(pair, name)
        if leg.exists():
            check_replaceable(self.path / _NETWORK, inputs=self._inputs, recognise=self._was_written)
            (self.path / _NETWORK).unlink(missing_ok=True)
        leg.mkdir(parents=True, exist_ok=True)
        (leg / SETTINGS).unlink(missing_ok=True)
        lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in (settings | {"files": [*files]}).items())
        contents = {**files, SETTINGS: ("{\n" + ",\n".join(lines) + "\n}\n").encode()}
        write_files({leg / each: content for each, content in contents.items()}, inputs=self._inputs, overwrite=True)

    def write_network(self, edges: Mapping[Pair, Sequence[str]], structures: str, left_out: Sequence[str]) -> None:
        """`edges` has the names of each edge's legs."""
        names = [name for name in ("complex", "solvent", "vacuum") if any(name in legs for legs in edges.values())]
        table = io.StringIO()
        writer = csv.writer(table, delimiter="\t", lineterminator="\n")
        # A row that starts with # is a remark, so such a name cannot stand in the first column.
        lead = [""] * any(a.startswith("#") for a, _ in edges)
        writer.writerow([*lead, *LIGANDS, *names])
        for pair, legs in edges.items():
            folders = (self.leg(pair, name).relative_to(self.path) if name in legs else "" for name in names)
            writer.writerow([*lead, *pair, *folders])
        files = {self.path / _NETWORK: table.getvalue().encode(), self.path / _LIGANDS: structures.encode()}
        written = list(map(_fingerprint, files.values()))
        self._save(written=self._record["written"] + written)
        write_files(files, inputs=self._inputs, recognise=self._was_written)
        self._save(edges=list(edges), left_out=list(left_out), written=written)
