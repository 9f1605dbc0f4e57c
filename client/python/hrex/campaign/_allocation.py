"""Shares a round's GPU time between the legs of a network.

A leg's variance falls as one over the time that its estimates count. The ligands' covariance C is the inverse of the
sum of a aᵀ / variance over the edges, where a has +1 and −1 at an edge's ends. Small steps of time go, one after
another, to the leg that lowers the ligands' variances most for a GPU second. That approaches the optimum of Xu (J.
Chem. Inf. Model. 59, 4720, 2019), and also serves where time is already spent, and where a leg has to pay for a new run
before it can grow.
"""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hrex._inputs import Reals
from hrex.campaign._goal import USUAL_ERROR, Goal
from hrex.campaign._ligands import covariance_of, parts_of
from hrex.campaign._table import LEAST_ERROR, EdgeResult

_STEP = 0.1  # of a leg's time
_FIRST_STEP = 0.2  # less would not be worth loading and fetching the run again
_MOST_GROWTH = 4  # of a leg in one round, since the error that asks for more may be a fluke
_LEAST_SHARE = 0.25  # of the mean time of its kind: a leg that never grows could never show that its error was wrong
_ROUND = 0.7  # of the GPU time spent so far, at most
_AIM = 0.96  # of the target, so that noise seldom calls for one more round
_USUAL_BUDGET = 1.8  # times each leg's least time
OUT_OF_REACH = 1000  # times a leg's time
_CRUMBS = 0.02  # of the budget, which are not worth a round

LegKey = tuple[int, str]
"""The index of its edge, and its name."""


@dataclass(frozen=True)
class Offer:
    """The terms on which a leg can have more time. Times are in ps."""

    pace: float
    """GPU seconds for each ps."""
    start: float
    """The GPU seconds of a new run before its first sample."""
    least_time: float
    can_extend: bool
    """If not, more time needs a new run."""
    left_out: float = 0
    """The part of `least_time`, and of any new run, that its estimate leaves out."""

    def cost(self, time: float) -> float:
        return self.pace * time + (0 if self.can_extend else self.start)


def _counted_time(edge: EdgeResult, leg: str) -> float:
    return edge.times[leg] - edge.left_out.get(leg, 0)


class _Part:
    """A connected part of the network, as it would be with the time that is `added`. Arrays are [edge, leg], and times
    are those that count."""

    def __init__(self, edges: Sequence[EdgeResult], indices: Sequence[int], offers: Mapping[LegKey, Offer]) -> None:
        self.keys = [[(index, leg) for leg in edge.legs] for index, edge in zip(indices, edges, strict=True)]
        columns, self._covariance = covariance_of(edges)
        self._ends = np.array([(columns[edge.ligand_a], columns[edge.ligand_b]) for edge in edges]).T
        self._times = np.array([[_counted_time(edge, leg) for leg in edge.legs] for edge in edges], float)
        errors = np.array([[max(dg.error, LEAST_ERROR) for dg in edge.legs.values() if dg] for edge in edges])
        self._rates = errors**2 * self._times
        self.added = np.zeros_like(self._times)
        own = [[offers.get(key, Offer(math.inf, 0, 0, True)) for key in pair] for pair in self.keys]
        self._paces = np.array([[offer.pace for offer in pair] for pair in own])
        self._starts = np.array(
            [[0 if offer.can_extend else offer.cost(offer.left_out) for offer in pair] for pair in own]
        )
        new_runs = np.array(
            [[0 if offer.can_extend else offer.least_time - offer.left_out for offer in pair] for pair in own]
        )
        self._first_steps = np.maximum(_FIRST_STEP * self._times, new_runs)
        self._counts = np.ones(len(columns), bool)

    @property
    def variances(self) -> Reals:
        """Zero for a ligand that is given up."""
        return self._covariance.diagonal() * self._counts

    def give_up_beyond(self, aim: float) -> None:
        """A ligand that a failed leg keeps from `aim` would otherwise draw the whole budget to the other legs."""
        if np.isfinite(self._paces).all():
            return
        endless = copy.deepcopy(self)
        for edge, leg in np.argwhere(np.isfinite(self._paces)):
            endless.add(edge, leg, OUT_OF_REACH * self._times[edge, leg])
        self._counts = endless.variances < aim**2

    def _weights(self) -> Reals:
        variances: Reals = (self._rates / (self._times + self.added)).sum(axis=1)
        return 1 / variances

    def best_step(self, aim: float, seconds: float, most_growth: float) -> tuple[float, int, int, float, float]:
        """Its gain for a second, edge, leg, time and cost. Ligands count by how far their variance is over `aim`²."""
        times, is_first = self._times + self.added, self.added == 0
        steps = np.where(is_first, self._first_steps, _STEP * times)
        costs = self._paces * steps + is_first * self._starts
        weights = self._weights()[:, None]
        changes = 1 / (1 / weights - self._rates * steps / (times * (times + steps))) - weights
        responses = self._covariance[:, self._ends[1]] - self._covariance[:, self._ends[0]]
        edges = np.arange(len(times))
        spans = (responses[self._ends[1], edges] - responses[self._ends[0], edges])[:, None]
        urgency = np.maximum(self.variances - aim**2, 0) if aim else np.ones_like(self.variances)
        gains = (urgency @ responses**2)[:, None] * changes / (1 + changes * spans) / costs
        gains[(costs > seconds) | (times >= most_growth * self._times)] = 0
        edge, leg = divmod(int(gains.argmax()), 2)
        return gains[edge, leg], edge, leg, steps[edge, leg], costs[edge, leg]

    def add(self, edge: int, leg: int, time: float) -> None:
        """By the formula of Sherman and Morrison."""
        before = self._weights()[edge]
        self.added[edge, leg] += time
        change, (a, b) = self._weights()[edge] - before, self._ends[:, edge]
        response = self._covariance[:, b] - self._covariance[:, a]
        self._covariance -= np.outer(response, response) * change / (1 + change * (response[b] - response[a]))


def share(
    edges: Sequence[EdgeResult],
    offers: Mapping[LegKey, Offer],
    target: float | None,
    seconds: float,
    most_growth: float = math.inf,
    given: Mapping[LegKey, float] | None = None,
) -> dict[LegKey, float]:
    """The time to add to each leg, beginning with what is `given`, until all ligands are within `target` or another
    step would pass `seconds`."""
    index_of = {id(edge): index for index, edge in enumerate(edges)}
    parts = [_Part(part, [index_of[id(edge)] for edge in part], offers) for _, part in parts_of(edges)]
    places = {key: (part, i, j) for part in parts for i, pair in enumerate(part.keys) for j, key in enumerate(pair)}
    for key, time in (given or {}).items():
        part, edge, leg = places[key]
        part.add(edge, leg, time)
        seconds -= offers[key].cost(time)
    # Pulling towards a little under the target keeps the last ligand's pull from fading as it arrives.
    aim = _AIM * (target or 0)
    for part in parts if aim else ():
        part.give_up_beyond(aim)
    while unmet := [part for part in parts if not target or part.variances.max() > target**2]:
        bids = [(part.best_step(aim, seconds, most_growth), part) for part in unmet]
        (gain, edge, leg, time, cost), part = max(bids, key=lambda bid: bid[0][0])
        if not gain > 0:
            break
        part.add(edge, leg, time)
        seconds -= cost
    added = {key: float(part.added[edge, leg]) for key, (part, edge, leg) in places.items()}
    return {key: time + (0 if offers[key].can_extend else offers[key].left_out) for key, time in added.items() if time}


def cost_of(times: Mapping[LegKey, float], offers: Mapping[LegKey, Offer]) -> float:
    return sum(offers[key].cost(time) for key, time in times.items())


def spent_on(edges: Sequence[EdgeResult]) -> float:
    return sum(sum(edge.gpu_seconds.values()) for edge in edges)


def largest_error(edges: Sequence[EdgeResult]) -> float:
    return math.sqrt(max((covariance_of(part)[1].diagonal().max() for _, part in parts_of(edges)), default=0))


def budget_of(goal: Goal, offers: Mapping[LegKey, Offer]) -> float:
    """By default it follows the legs' measured costs, and so buys the same sampling on any card."""
    if goal.seconds:
        return goal.seconds
    scale = _USUAL_BUDGET * max(1, USUAL_ERROR / (goal.error or USUAL_ERROR)) ** 2
    return sum(
        offer.start + offer.pace * (offer.left_out + scale * (offer.least_time - offer.left_out))
        for offer in offers.values()
    )


def _up_to_least_times(edges: Sequence[EdgeResult], offers: Mapping[LegKey, Offer], left: float) -> dict[LegKey, float]:
    """All in the same proportion, if the seconds that are `left` do not reach."""
    lacking = {(index, leg): offer.least_time - edges[index].times[leg] for (index, leg), offer in offers.items()}
    lacking = {key: time for key, time in lacking.items() if time > _STEP * offers[key].least_time}
    starts = cost_of(dict.fromkeys(lacking, 0), offers)
    if not lacking or starts >= left / 2:
        return {}
    part = min(1, (left - starts) / (cost_of(lacking, offers) - starts))
    return {key: part * time for key, time in lacking.items()}


def _up_to_least_shares(edges: Sequence[EdgeResult], offers: Mapping[LegKey, Offer]) -> dict[LegKey, float]:
    times = {(index, leg): edges[index].times[leg] for index, leg in offers}
    means = {
        name: float(np.mean([times[key] for key in times if key[1] == name])) for name in {leg for _, leg in times}
    }
    lacking = {key: _LEAST_SHARE * means[key[1]] - time for key, time in times.items() if offers[key].can_extend}
    return {key: time for key, time in lacking.items() if time > _FIRST_STEP * times[key]}


def plan_round(edges: Sequence[EdgeResult], offers: Mapping[LegKey, Offer], goal: Goal) -> dict[LegKey, float]:
    """The time to add to each leg next; none at the goal. `offers` has only legs of edges with a ΔΔG."""
    budget, spent = budget_of(goal, offers), spent_on(edges)
    left = (1 - _CRUMBS / 2) * budget - spent if spent < (1 - _CRUMBS) * budget else 0
    # New edges get their least time even if an earlier call, with a budget of its own, has passed the default one.
    if times := _up_to_least_times(edges, offers, left if goal.seconds else math.inf):
        return times
    if not left or (goal.error and largest_error(edges) <= goal.error):
        return {}
    # A pace changes with what shares the card, so a small last round takes up what the one before it misjudged.
    seconds = min(left if left < _STEP * budget else 0.8 * left, _ROUND * spent)
    given = _up_to_least_shares(edges, offers)
    if cost_of(given, offers) > seconds:
        given = {}
    target = goal.error and _AIM * goal.error
    return share(edges, offers, target, seconds, _MOST_GROWTH, given) or share(
        edges, offers, target, left, _FIRST_STEP + 1
    )
