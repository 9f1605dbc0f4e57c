"""What a report works out from the samples, beyond the server's result."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hrex._inputs import Integers, Reals
from hrex._work import GAS_CONSTANT
from hrex.report._run import FEWEST_SAMPLES, Run

_PARTS = FEWEST_SAMPLES
_PERIODS = 20
_WEIGHTS_AT_ONCE = 1_000_000


def mbar(energies: Reals, guess: Reals) -> Reals:
    """Newton's method, from a guess that is close. `energies` is [sample, replica, state]."""
    rows = energies.reshape(-1, len(guess))
    f = guess.copy()
    for _ in range(50):
        totals, products = np.zeros(len(f)), np.zeros((len(f), len(f)))
        for block in np.array_split(rows, rows.size // _WEIGHTS_AT_ONCE + 1):
            weights = f - block
            weights = np.exp(weights - weights.max(axis=1, keepdims=True))
            weights /= weights.sum(axis=1, keepdims=True)
            totals += weights.sum(axis=0)
            products += weights.T @ weights
        hessian = np.diag(totals + 1e-9) - products
        step = np.linalg.solve(hessian[1:, 1:], len(rows) / len(f) - totals[1:])
        length = np.abs(step).max()
        f[1:] += step / max(1, length)
        if length < 1e-3:
            return f
    return np.full_like(f, np.nan)


def bar(energies: Reals, guess: Reals) -> Reals:
    """The same from each state and the next alone. Each repeat's replicas must be in the order of their states."""
    energies = energies.reshape(-1, len(guess), len(guess))
    pairs = (slice(state, state + 2) for state in range(len(guess) - 1))
    return np.cumsum([0, *(np.diff(mbar(energies[:, pair, pair], guess[pair]))[0] for pair in pairs)])


@dataclass(frozen=True, eq=False)
class Convergence:
    """The last state's free energy in kT, from the first and from the last share of the samples that were kept."""

    shares: Reals
    forward: Reals
    reverse: Reals
    error: float  # of the whole run
    periods: Reals  # from each of some equal parts of the run alone, dropped samples included; empty if none were

    @property
    def gap_between_halves(self) -> float:
        return float(abs(self.forward[_PARTS // 2 - 1] - self.reverse[_PARTS // 2 - 1]))


def convergence(run: Run) -> Convergence | None:
    f, errors = run.result["reduced_free_energies"], run.result["reduced_free_energy_errors"]
    if not run.samples_a_ladder or len(run.states) < _PARTS or not f or None in f or None in errors:
        return None
    energies, estimate = run.reduced_energies, mbar
    if run.result.get("estimator") == "bar":
        first_of_repeat = np.arange(run.result["replicas"]) // len(f) * len(f)
        order = np.argsort(run.states[:: run.stride] + first_of_repeat)
        energies, estimate = np.take_along_axis(energies, order[..., None], axis=1), bar

    def last_of(parts: Iterable[Reals]) -> Reals:
        return np.array([estimate(part, np.array(f))[-1] for part in parts])

    kept = energies[-(-run.dropped // run.stride) :]
    counts = np.maximum(len(kept) * np.arange(1, _PARTS + 1) // _PARTS, 1)
    forward, reverse = last_of(kept[:count] for count in counts), last_of(kept[-count:] for count in counts)
    periods = last_of(np.array_split(energies, min(_PERIODS, len(energies))) if run.dropped else ())
    thinning = f[-1] - forward[-1]
    return Convergence(counts / len(kept), forward + thinning, reverse + thinning, errors[-1], periods + thinning)


def round_trips(states: Integers, state_count: int) -> Integers:
    """For each replica, how often it went from one end of the ladder to the other and back."""
    ends = (path[(path == 0) | (path == state_count - 1)] for path in states.T)
    return np.array([np.count_nonzero(np.diff(visits)) // 2 for visits in ends])


def unit_of(run: Run, key: str = "free_energies") -> tuple[float, str]:
    """Turns a reduced free energy into kJ/mol, if the result has `key`: its states then share a temperature."""
    if run.result[key] is None:
        return 1, "kT"
    return GAS_CONSTANT * run.result["states"][0]["temperature"], "kJ/mol"


def doubts(run: Run, curves: Convergence | None) -> list[str]:
    """Reasons not to trust the run, as sentences."""
    result = run.result
    found = [f"The run failed: {result['error']['message']}"] if result["status"] == "failed" else []
    found += [sentence[:1].upper() + sentence[1:] for sentence in result["warnings"]]
    if retries := result["retries"]:
        found.append(f"The first retry came when replica {retries[0]['replica']} blew up at step {retries[0]['step']}")
    has_exchanges = run.samples_a_ladder and result.get("sampling") != "independent"
    if has_exchanges and len(run.states) and not round_trips(run.states, result["state_count"]).any():
        found.append("No replica has crossed the ladder and come back, so exchanges have done little for the sampling")
    if (moves := result.get("moves") or {}).get("water_proposed") and not moves["water_accepted"]:
        found.append("No water exchange was accepted, so the sphere may hold the wrong number of waters")
    if curves and curves.gap_between_halves > max(3 * 2 * curves.error, 1e-3):  # the gap has twice the whole's error
        scale, unit = unit_of(run, "delta_g")
        found.append(
            f"The two halves of the run differ by {scale * curves.gap_between_halves:.2f} {unit}, which is more than "
            "the error bar allows: equilibrate or sample for longer"
        )
    return [f"{sentence}." for sentence in found]
