"""Finds the run that a report is about."""

import json
import socket
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hrex._client import connect
from hrex._inputs import Fields, Integers, Reals
from hrex._private import server_address
from hrex._results import Result
from hrex.errors import BadInput


@dataclass(frozen=True, eq=False)
class Run:
    result: Fields  # as in result.json
    reduced_energies: Reals  # [sample, replica, state]
    states: Integers  # [sample, replica]
    potential_energies: Reals  # [sample, replica]

    @property
    def nanoseconds(self) -> float:
        """Of sampling, for each replica."""
        return float(len(self.states) * self.result["exchange_every"] / 1000)


def from_result(result: Result) -> Run:
    samples = result.samples
    return Run(result.details, samples.reduced_energies, samples.states, samples.potential_energies)


def _from_files(folder: Path) -> Run:
    try:
        result = json.loads((folder / "result.json").read_text(encoding="utf-8"))
        energies = np.load(folder / "reduced_energies.npy")
        rows = (folder / "samples.tsv").read_text().splitlines()
        table = np.genfromtxt(rows, names=True, delimiter="\t")
        shape = result["samples"], result["replicas"]
        energies = energies.reshape(*shape, result["state_count"])
        return Run(
            result, energies, table["state"].astype(int).reshape(shape), table["potential_energy"].reshape(shape)
        )
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        advice = f"write them with: hrex results JOB --out {folder}"
        raise BadInput(f"{folder} does not hold the files of one run ({error}); {advice}") from None


def _live_address(folder: Path) -> str | None:
    """That of the private daemon which is working in this folder now."""
    path = (folder / "hrexd" / "socket").resolve()
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(str(path))
        except OSError:
            return None
    return f"ipc://{path}"


def load(run: int | Path, server: str | None, server_key: str | None) -> Run:
    if isinstance(run, int):
        if not (address := server_address(server, None)):
            raise BadInput(f"job {run} needs a server: give --server ADDRESS, or a private run's folder in its place")
        with connect(address, server_key=server_key) as client:
            return from_result(client.job(run).result())
    if address := _live_address(run):
        with connect(address) as client:
            if jobs := client.jobs():
                current = next((job for job in jobs if job.status == "running"), jobs[0])
                return from_result(client.job(current.job).result())
    return _from_files(run)
