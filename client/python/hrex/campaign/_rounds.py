"""A campaign in rounds: after each, its runs' errors and costs decide which of them grow.

The ledger has the length that each run is to reach, so a later call first ends the round that was under way.
"""

import dataclasses
import logging
import math
import re
from collections.abc import Mapping
from pathlib import Path

from hrex._inputs import Fields
from hrex.campaign._allocation import (
    OUT_OF_REACH,
    LegKey,
    Offer,
    budget_of,
    cost_of,
    largest_error,
    plan_round,
    share,
    spent_on,
)
from hrex.campaign._cards import Cards
from hrex.campaign._costs import measure_costs
from hrex.campaign._folder import results_of
from hrex.campaign._goal import Goal, duration_text
from hrex.campaign._network import Edge, Leg
from hrex.campaign._plan import Ledger, Run, leg_name, look_at, plan_run, pocket_relaxation, read_looks
from hrex.campaign._table import KJ_PER_KCAL, EdgeResult
from hrex.errors import BadInput

_log = logging.getLogger("hrex")
_LEAST_TIME = 1000.0  # ps: at half of this, the errors of most TYK2 complex legs had not begun to fall as they should
_FIRST_TIME = 150.0  # ps: enough to measure a run's cost, and not to hurry its scout
_EQUILIBRATION = 0.1  # of the least time
_FRAMES_EVERY = 100.0  # ps. A run's own default would fit its first length, and fill the disk as it grows
_CHARGE_CHANGE = 4  # times as long, as in OpenFE, since the ions settle slowly
_WORTH_A_REPEAT = 4  # times the least time: a new run's start then costs little, and it checks the others


class Rounds:
    def __init__(
        self, edges: list[Edge], fields: Fields, repeats: int, goal: Goal, folder: Path, ledger: Ledger
    ) -> None:
        """`fields` are those of all runs, and may have `min_time`. A run's `repeats` share its job and scout."""
        self._fields = fields | ({"repeats": repeats} if repeats > 1 else {})
        self._goal, self._folder, self._ledger = goal, folder, ledger
        self._min_time: float | None = self._fields.pop("min_time", None)
        if self._min_time is not None and not 0 < self._min_time < math.inf:
            raise BadInput("min_time: must be positive")
        self._edges, self._repeats = edges, repeats
        self.plans = {edge: [run for leg in edge.legs for run in self._find_runs(edge, leg)] for edge in edges}
        self.remark = "The first round, which measures each leg's cost, is not finished."

    def _least_time(self, edge: Edge, leg: Leg) -> float:
        return edge.time or self._min_time or _LEAST_TIME * (_CHARGE_CHANGE if leg.changes_charge else 1)

    def _left_out(self, edge: Edge, leg: Leg) -> float:
        """Sampled before the least time, not as equilibration, so that the first round stays short."""
        given = leg.options | self._fields
        default = pocket_relaxation(given, self._least_time(edge, leg)) if leg.name == "complex" else {}
        return float((default | given).get("leave_out", 0))

    def _plan(self, edge: Edge, leg: Leg, number: int) -> Run:
        """A run is submitted with a first length that no goal changes, so that its key outlasts the goal."""
        least = self._least_time(edge, leg)
        usual = _LEAST_TIME * (_CHARGE_CHANGE if leg.changes_charge else 1)
        defaults = {"equilibrate": _EQUILIBRATION * min(least, usual), "frames_every": _FRAMES_EVERY}
        given = leg.options | self._fields
        if "equilibrate" not in given:
            defaults["find_equilibration"] = True
        if left_out := self._left_out(edge, leg):
            defaults["leave_out"] = left_out
        run = plan_run(edge, leg, number, defaults | given | {"time": min(least, _FIRST_TIME)}, self._folder)
        return dataclasses.replace(run, length=self._ledger.lengths().get(run.name, run.fields["time"]))

    def _find_runs(self, edge: Edge, leg: Leg) -> list[Run]:
        pair, _, _ = (stem := leg_name(edge, leg)).partition("/")
        names = [*self._ledger.lengths(), *(f"{pair}/{each.name}" for each in (self._folder / "runs" / pair).glob("*"))]
        numbers = {int(found[1]) for name in names if (found := re.fullmatch(rf"{re.escape(stem)}-([1-9]\d*)", name))}
        return [self._plan(edge, leg, number) for number in sorted(numbers) or [1]]

    def _runs(self) -> list[Run]:
        return [run for runs in self.plans.values() for run in runs]

    def _runs_of(self, key: LegKey) -> list[Run]:
        return [run for run in self.plans[self._edges[key[0]]] if run.leg.name == key[1]]

    def _unfinished(self, cards: Cards, causes: Mapping[str, str]) -> list[Run]:
        """A run whose job is gone keeps the length that it has."""
        unfinished = [run for run in self._runs() if run.key not in causes and not run.is_done()]
        begun = [run for run in unfinished if run.result()]
        held = cards.holding(begun)
        lost = [run for run in begun if run not in held]
        cards.refuse_elsewhere(lost)
        self._give_up_growth(lost)
        return [run for run in unfinished if run not in lost]

    def _give_up_growth(self, runs: list[Run]) -> None:
        self._set_lengths({run.name: result["time"] for run in runs if (result := run.result())})

    def _set_lengths(self, lengths: Mapping[str, float]) -> None:
        if lengths:
            self._ledger.lengthen(lengths)
            for runs in self.plans.values():
                runs[:] = [dataclasses.replace(run, length=lengths.get(run.name, run.length)) for run in runs]

    def _offers(self, results: list[EdgeResult], causes: Mapping[str, str]) -> dict[LegKey, Offer]:
        """For the legs of edges with a ΔΔG, unless a run has failed."""
        saved = {run.name: (result, run.folder) for run in self._runs() if (result := run.result())}
        runs = [(result, read_looks(folder, result) or [look_at(result)]) for result, folder in saved.values()]
        costs, offers = dict(zip(saved, measure_costs(runs) if runs else [], strict=True)), {}
        for key in [(index, leg) for index, edge in enumerate(results) if edge.ddg for leg in edge.legs]:
            if all(_is_sound(run, causes) for run in self._runs_of(key)):
                newest = self._runs_of(key)[-1]
                left_out = self._left_out(self._edges[key[0]], newest.leg) * self._repeats
                least_time = self._least_time(self._edges[key[0]], newest.leg) * self._repeats + left_out
                offers[key] = Offer(*costs[newest.name], least_time, can_extend=True, left_out=left_out)
        return offers

    def _grow(self, times: Mapping[LegKey, float], held: list[Run]) -> None:
        lengths = {}
        for key, pooled in times.items():
            edge, runs, time = self._edges[key[0]], self._runs_of(key), pooled / self._repeats
            extensible = [(result["time"], run.name) for run in runs if run in held and (result := run.result())]
            if extensible and time < _WORTH_A_REPEAT * self._least_time(edge, runs[0].leg):
                length, name = min(extensible)
                lengths[name] = length + time
            else:
                new = self._plan(edge, runs[0].leg, int(runs[-1].name.rpartition("-")[2]) + 1)
                self.plans[edge].insert(self.plans[edge].index(runs[-1]) + 1, new)
                lengths[new.name] = time
        self._set_lengths(lengths)

    def next(self, cards: Cards, causes: Mapping[str, str]) -> list[Run]:
        """The runs that are to start or grow now; none at the end. `causes` are of those that failed in this call."""
        self._give_up_growth([run for run in self._runs() if run.key in causes])
        if unfinished := self._unfinished(cards, causes):
            if any(run.result() for run in unfinished):
                self.remark = "A round is not finished, and will change these numbers."
            return unfinished
        results = results_of(self._folder, self.plans, causes)
        offers = self._offers(results, causes)
        if offers and plan_round(results, offers, self._goal):  # a campaign that is at its goal asks no daemon
            held = cards.holding(self._runs())
            for key in [key for key in offers if not any(run in held for run in self._runs_of(key))]:
                offers[key] = dataclasses.replace(offers[key], can_extend=False)
            self._grow(times := plan_round(results, offers, self._goal), held)
            if unfinished := self._unfinished(cards, causes):
                cost = duration_text(cost_of(times, offers))
                self._remark(
                    f"{_standing(results, offers)} The next round gives {len(unfinished)} runs about {cost} more."
                )
                return unfinished
        self._remark(f"{_standing(results, offers)} {self._verdict(results, offers)}".strip())
        return []

    def _remark(self, text: str) -> None:
        self.remark = text
        _log.warning("%s", text)

    def _verdict(self, results: list[EdgeResult], offers: Mapping[LegKey, Offer]) -> str:
        if not offers:
            return ""
        spent, target, sentences = spent_on(results), self._goal.error, []
        if spent > 1.1 * (budget := budget_of(self._goal, offers)):
            sentences.append(f"The runs so far have taken more than the budget of {duration_text(budget)}.")
        if target and largest_error(results) > target:
            more = cost_of(share(results, offers, target, math.inf, OUT_OF_REACH), offers)
            enough = duration_text(float(f"{1.2 * (spent + more):.2g}"))
            options = f"--target-error {target / KJ_PER_KCAL:.3g}kcal --budget {enough}"
            remedy = f"The same command with {options} may reach it." if more else "A run that it needs has failed."
            sentences.append(f"The target is missed. {remedy}")
        elif target and all(edge.ddg for edge in results) and not _is_short(results, offers):
            sentences.append("The target is reached.")
        return " ".join(sentences)


def _is_sound(run: Run, causes: Mapping[str, str]) -> bool:
    result = run.result()
    return run.key not in causes and result is not None and result["delta_g_error"] is not None


def _is_short(results: list[EdgeResult], offers: Mapping[LegKey, Offer]) -> bool:
    return any(results[index].times[leg] < 0.8 * offer.least_time for (index, leg), offer in offers.items())


def _standing(results: list[EdgeResult], offers: Mapping[LegKey, Offer]) -> str:
    if not any(edge.ddg for edge in results):
        return "No edge has a ΔΔG."
    error, spent = largest_error(results) / KJ_PER_KCAL, duration_text(spent_on(results))
    text = f"After {spent} of GPU time, the largest error of a ligand is {error:.2g} kcal/mol."
    if _is_short(results, offers):
        text += " Some legs are short of their least time, so their errors may be too small."
    return text
