"""The work of a run's nonequilibrium switches."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hrex._inputs import Fields, Reals

GAS_CONSTANT = 0.00831446261815324  # kJ/mol/K


@dataclass(frozen=True, eq=False)
class Work:
    """Of the switches that have ended, in kJ/mol. It is infinite for one that blew up."""

    times: Reals
    """[switch]: of the frames that they started from, as in `Samples.times`."""
    forward: Reals
    """[switch, repeat]: from the first state to the last. `reverse` is from the last to the first."""
    reverse: Reals


def read_work(result: Fields, series: bytes) -> Work | None:
    """From the series reduced_work, from sample 0 on. None if the run does not switch."""
    if "switch_time" not in result:
        return None
    reduced = np.frombuffer(series, "<f8").reshape(-1, result["replicas"] // 2, 2)
    (ends,) = np.nonzero(~np.isnan(reduced[:, 0, 0]))
    work = GAS_CONSTANT * result["states"][0]["temperature"] * reduced[ends]
    times = result["equilibrate"] + result["exchange_every"] * ends - result["switch_time"]
    return Work(times, work[..., 0], work[..., 1])


def load_work(result: Fields, folder: Path) -> Work | None:
    """From a run's files. None if it did not switch."""
    if "switch_time" not in result:
        return None
    rows = [line.split("\t") for line in (folder / "work.tsv").read_text(encoding="utf-8").splitlines()[1:]]
    table = np.array(rows, float).reshape(-1, result["replicas"] // 2, 4)
    return Work(table[:, 0, 0], table[..., 2], table[..., 3])
