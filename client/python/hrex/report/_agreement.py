"""How well calculated free energies agree with measured ones."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hrex._inputs import Reals

FEWEST_POINTS = 3
_RESAMPLES = 1000

Measure = Callable[[Reals, Reals], float]


class Statistic(NamedTuple):
    """With its 95% confidence interval. NaN where the values do not determine it."""

    value: float
    low: float
    high: float


def rmse(calculated: Reals, measured: Reals) -> float:
    return float(np.sqrt(np.mean((calculated - measured) ** 2)))


def mue(calculated: Reals, measured: Reals) -> float:
    return float(np.mean(np.abs(calculated - measured)))


def centred(measure: Measure) -> Measure:
    """For values that are known only up to a constant."""
    return lambda calculated, measured: measure(calculated - calculated.mean(), measured - measured.mean())


def _cosine(first: Reals, second: Reals) -> float:
    norms = np.linalg.norm(first) * np.linalg.norm(second)
    return float(np.vdot(first, second) / norms) if norms else np.nan


def r_squared(calculated: Reals, measured: Reals) -> float:
    return centred(_cosine)(calculated, measured) ** 2 if np.ptp(calculated) and np.ptp(measured) else np.nan


def kendall_tau(calculated: Reals, measured: Reals) -> float:
    """Tau-b, which allows for ties."""
    return _cosine(np.sign(calculated[:, None] - calculated), np.sign(measured[:, None] - measured))


def bootstrap(measure: Measure, calculated: Reals, measured: Reals) -> Statistic:
    """Resamples the points, with a fixed seed so that a page comes out the same each time."""
    picks = np.random.default_rng(0).integers(len(measured), size=(_RESAMPLES, len(measured)))
    values = np.array([measure(calculated[pick], measured[pick]) for pick in picks])
    defined = values[np.isfinite(values)]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return Statistic(measure(calculated, measured), float(low), float(high))
