"""The statistics behind the validation. They share no code with the server's."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from cases import Array


class Measured(NamedTuple):
    value: float
    error: float = 0

    def __str__(self) -> str:
        if self.error == 0 or not np.isfinite(self.error):
            return f"{self.value:.5g}"
        decimals = max(0, 1 - int(np.floor(np.log10(self.error))))
        return f"{self.value:.{decimals}f} ± {self.error:.{decimals}f}"

    def minus(self, other: "Measured") -> "Measured":
        return Measured(self.value - other.value, float(np.hypot(self.error, other.error)))


def mean_of(independent: Array) -> Measured:
    return Measured(float(independent.mean()), float(independent.std(ddof=1) / np.sqrt(len(independent))))


def blocks(series: Array, count: int = 20) -> Array:
    """A time series as [block][sample], without what is left over."""
    count = min(count, len(series))
    return series[: len(series) // count * count].reshape(count, -1)


def jackknife(statistic: Callable[..., float], *groups: Array) -> Measured:
    """Each argument is [group][sample], and groups are independent of each other."""
    count = len(groups[0])
    without = [statistic(*(np.delete(group, i, axis=0).ravel() for group in groups)) for i in range(count)]
    return Measured(statistic(*(group.ravel() for group in groups)), float(np.sqrt((count - 1) * np.var(without))))


def log_ratio_slope(first: Array, second: Array) -> float:
    """The slope of ln(P_second(x) / P_first(x)), by maximum likelihood (Shirts, J. Chem. Theory Comput. 2013)."""
    x = np.concatenate([first, second])
    design = np.stack([np.ones(len(x)), (x - x.mean()) / x.std()], axis=1)
    is_second = np.arange(len(x)) >= len(first)
    line = np.zeros(2)
    for _ in range(20):  # Newton's method for a logistic regression
        p = special.expit(design @ line)
        line += np.linalg.solve(design.T * (p * (1 - p)) @ design, design.T @ (is_second - p))
    return float(line[1] / x.std())


def mbar_weights(reduced: Array) -> Array:
    """Each sample's weight in a state whose reduced energy is 0, from [sample][state] with equally many from each."""
    free_energies = np.zeros(reduced.shape[1])
    for _ in range(200):  # Newton's method, in steps of at most 1 kT
        shares = special.softmax(free_energies - reduced, axis=1)
        totals = shares.sum(axis=0)
        curvature = np.diag(totals) - shares.T @ shares
        step = np.linalg.solve(curvature[1:, 1:], totals.mean() - totals[1:])
        free_energies[1:] += step / max(1, abs(step).max())
        if abs(step).max() < 1e-6:
            weights: Array = special.softmax(-special.logsumexp(free_energies - reduced, axis=1))
            return weights
    raise ValueError("MBAR does not converge")
