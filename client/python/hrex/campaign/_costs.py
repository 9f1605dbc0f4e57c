"""What more sampling of each run would cost.

The daemon splits a card's time evenly between the Systems that are at work on it. The sum over a campaign's runs is
right, but a small leg is charged several times what it takes from a large one beside it. So the runs' relative costs
come from their sizes, and only the scale from their device seconds.
"""

from collections.abc import Sequence
from typing import NamedTuple

from hrex._inputs import Fields
from hrex.campaign._plan import Look

_OVERHEAD_ATOMS = 500  # on an H200, a step of a replica took 20 µs with 17,600 atoms and about 2.5 µs with 1,760
_LEAST_SECONDS = 1e-6


class Cost(NamedTuple):
    pace: float
    """GPU seconds for a ps of one ladder."""
    start: float
    """The GPU seconds of a new run before its first sample."""


def _work(result: Fields) -> float:
    """Of a ps of one ladder, with its hidden states."""
    hidden = result["hidden_states"]["twins"] + result["hidden_states"]["bridges"]
    walkers = (result["replicas"] + hidden) / result.get("repeats", 1)
    return float(walkers * (result["atoms"] + _OVERHEAD_ATOMS) / result["timestep"])


def measure_costs(runs: Sequence[tuple[Fields, Sequence[Look]]]) -> list[Cost]:
    """From the result and the looks of every run. Only extensions show the pace apart from the scouts."""
    works = [_work(result) for result, _ in runs]
    equilibrations = [result["equilibrate"] * result.get("repeats", 1) for result, _ in runs]
    first_seconds = sum(looks[0].seconds for _, looks in runs)
    later_seconds = sum(looks[-1].seconds for _, looks in runs) - first_seconds
    first_work = later_work = 0.0
    for work, equilibration, (_, looks) in zip(works, equilibrations, runs, strict=True):
        first_work += work * (equilibration + looks[0].time)
        later_work += work * (looks[-1].time - looks[0].time)
    is_extended = later_work > 0 and later_seconds > 0
    scale = later_seconds / later_work if is_extended else max(first_seconds, _LEAST_SECONDS) / first_work
    scout = max(0, first_seconds - scale * first_work) / len(runs)
    return [Cost(scale * work, scout + scale * work * time) for work, time in zip(works, equilibrations, strict=True)]
