"""Finds the run that a report is about."""

import json
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hrex._client import connect
from hrex._inputs import Fields, Integers, Reals, array
from hrex._jobs import Job
from hrex._private import in_progress, server_address
from hrex._results import Result
from hrex._work import Work, load_work, read_work
from hrex.errors import BadInput

FEWEST_SAMPLES = 10  # that thinning leaves
_MOST_ENERGIES = 4_000_000  # past this, samples are thinned so that the page takes seconds and little memory
_ENERGIES_IN_A_BLOCK = 1_000_000
_COPIES_SHOWN = 8


@dataclass(frozen=True, eq=False)
class Run:
    result: Fields  # as in result.json
    reduced_energies: Reals  # [every `stride`th sample, replica, state]
    states: Integers  # [sample, replica]
    potential_energies: Reals  # [sample, each of the first few replicas]
    work: Work | None = None

    @property
    def samples_a_ladder(self) -> bool:
        """Neither plain dynamics nor switching."""
        return self.result["state_count"] > 1 and self.work is None

    @property
    def stride(self) -> int:
        return _stride(self.result)

    @property
    def nanoseconds(self) -> float:
        """Of sampling, for each replica."""
        return float(len(self.states) * self.result["exchange_every"] / 1000)

    @property
    def dropped(self) -> int:
        """The first samples, which the estimate left out as equilibration."""
        return int(self.result.get("dropped_samples", 0))

    @property
    def dropped_nanoseconds(self) -> float:
        return float(self.dropped * self.result["exchange_every"] / 1000)

    @property
    def motions(self) -> list[Fields]:
        return list(self.result.get("motions", []))


def _stride(result: Fields) -> int:
    energies: int = result["samples"] * result["replicas"] * result["state_count"]
    return max(1, min(energies // _MOST_ENERGIES + 1, int(result["samples"]) // FEWEST_SAMPLES))


def from_result(result: Result) -> Run:
    samples = result.samples
    energies = samples.reduced_energies[:: _stride(result.details)]
    return Run(result.details, energies, samples.states, samples.potential_energies[:, :_COPIES_SHOWN], result.work)


def _blocks(result: Fields) -> Iterator[tuple[int, int]]:
    """The first sample of each, and the one after its last."""
    length = max(1, _ENERGIES_IN_A_BLOCK // (result["replicas"] * result["state_count"]))
    return ((start, min(start + length, result["samples"])) for start in range(0, result["samples"], length))


def _thin(result: Fields, blocks: Iterable[Reals]) -> Reals:
    """From the reduced energies of each of `_blocks`, of which only one is in memory at a time."""
    stride, shape = _stride(result), (result["replicas"], result["state_count"])
    kept = np.empty((len(range(0, result["samples"], stride)), *shape))
    for (start, stop), block in zip(_blocks(result), blocks, strict=True):
        part = block.reshape(stop - start, *shape)[-start % stride :: stride]
        kept[-(-start // stride) :][: len(part)] = part
    return kept


def _from_job(job: Job) -> Run:
    result = job._result()
    states = np.empty((result["samples"], result["replicas"]), np.int32)
    potentials = np.empty(states[:, :_COPIES_SHOWN].shape)
    work = bytearray()

    def download(start: int, stop: int) -> Reals:
        pages = job._pages("fetch_samples", start, stop)
        states[start:stop] = array(pages, "states", stop - start, -1, dtype="<i4")
        potentials[start:stop] = array(pages, "potential_energies", stop - start, -1)[:, :_COPIES_SHOWN]
        work.extend(pages["series"].get("reduced_work", b""))
        return array(pages, "reduced_energies")

    energies = _thin(result, (download(*block) for block in _blocks(result)))
    return Run(result, energies, states, potentials, read_work(result, bytes(work)))


def _read_energies(path: Path, result: Fields) -> Reals:
    mapped, each = np.load(path, mmap_mode="r"), result["replicas"] * result["state_count"]
    if mapped.size != result["samples"] * each or not mapped.flags.c_contiguous:
        raise ValueError(f"{path.name} does not have the {result['samples']} samples of result.json")
    with path.open("rb") as stream:  # pages that are read through the map would stay in the process's memory
        stream.seek(mapped.offset)
        blocks = (np.fromfile(stream, mapped.dtype, (stop - start) * each) for start, stop in _blocks(result))
        return _thin(result, blocks)


def _read_table(path: Path, result: Fields) -> tuple[Integers, Reals]:
    """The states and the potential energies."""
    columns = np.dtype([("state", np.int32), ("potential_energy", float)])
    with path.open(encoding="utf-8") as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about a table without rows
        header = stream.readline().split()
        table = np.loadtxt(stream, columns, delimiter="\t", usecols=list(map(header.index, columns.names or ())))
    table = table.reshape(result["samples"], result["replicas"])
    return table["state"].copy(), table["potential_energy"][:, :_COPIES_SHOWN].copy()


def _from_files(folder: Path) -> Run:
    try:
        result = json.loads((folder / "result.json").read_text(encoding="utf-8"))
        energies = _read_energies(folder / "reduced_energies.npy", result)
        return Run(result, energies, *_read_table(folder / "samples.tsv", result), load_work(result, folder))
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        advice = f"write them with: hrex results JOB --out {folder}"
        raise BadInput(f"{folder} does not hold the files of one run ({error}); {advice}") from None


def load(run: int | Path, server: str | None, server_key: str | None) -> Run:
    if isinstance(run, int):
        if not (address := server_address(server, None)):
            raise BadInput(f"job {run} needs a server: give --server ADDRESS, or a private run's folder in its place")
        with connect(address, server_key=server_key) as client:
            return _from_job(client.job(run))
    if address := in_progress(run):
        with connect(address) as client:
            if jobs := client.jobs():
                current = next((job for job in jobs if job.status == "running"), jobs[0])
                return _from_job(client.job(current.job))
    return _from_files(run)
