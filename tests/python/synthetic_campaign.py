"""Campaigns without dynamics: each leg's ΔG is a random walk of known variance, and its stated error is noisy."""

import math
from pathlib import Path

import numpy as np

from hrex.campaign._allocation import Offer, plan_round
from hrex.campaign._moderation import summarize_all
from hrex.campaign._plan import Look
from hrex.campaign._table import Outcome

# The graph of OpenFE's TYK2 network, as pairs of its 16 ligands' numbers in hexadecimal.
GRAPH = "01 03 04 05 07 1a 21 32 60 69 80 89 91 97 9b ba c0 cd ce d5 ef f5"
PAIRS = GRAPH.split()
PACES = {"complex": 0.08, "solvent": 0.013}  # GPU seconds for a ps
USUAL_RATES = {"complex": 1000, "solvent": 250}  # variance times time, in (kJ/mol)² ps
START_SECONDS, FIRST_TIME, LEAST_TIME = 2, 150, 500
FREEDOM = 6  # of a stated variance, which is then off by a factor of about 1.9
SLOW_TIME = 100  # ps: a run of this length sees half of its variance
STATES = [{"temperature": 300}]


class Leg:
    """Its true ΔG is zero."""

    def __init__(self, pair, name, generator, spread):
        self.folder, self._generator = Path(pair, f"{name}-1"), generator
        self.rate = USUAL_RATES[name] * math.exp(spread * generator.normal())
        self.offer = Offer(PACES[name], START_SECONDS + 100 * PACES[name], LEAST_TIME, can_extend=True)
        self.time, self._walks, self.looks = 0, np.zeros(1 + FREEDOM), []
        self.extend(FIRST_TIME)

    def extend(self, time):
        self.time += time
        self._walks += self._generator.normal(0, math.sqrt(self.rate * time), 1 + FREEDOM)
        value, *others = self._walks / self.time
        error = math.sqrt(np.mean(np.square(others)) * self.time / (self.time + SLOW_TIME))
        self.looks.append(Look(self.time, value, error, self.offer.start + self.offer.pace * self.time))

    def outcome(self, is_moderated):
        result = dict(
            zip(("time", "delta_g", "delta_g_error", "device_seconds", "leave_out"), self.looks[-1], strict=True)
        )
        return Outcome(self.folder, result | {"warnings": [], "states": STATES}, None, self.looks * is_moderated)


class Campaign:
    def __init__(self, seed, spread=1.2):
        """`spread` is that of the logarithms of the legs' variances."""
        generator = np.random.default_rng(seed)
        self.legs = {(i, name): Leg(pair, name, generator, spread) for i, pair in enumerate(PAIRS) for name in PACES}
        self.offers = {key: leg.offer for key, leg in self.legs.items()}
        self.rounds = 1

    def edges(self, is_moderated=True):
        outcomes = [[self.legs[i, name].outcome(is_moderated) for name in PACES] for i in range(len(PAIRS))]
        return summarize_all([(a, b, list(PACES), each) for (a, b), each in zip(PAIRS, outcomes, strict=True)])

    def run(self, goal, is_moderated=True):
        while times := plan_round(edges := self.edges(is_moderated), self.offers, goal):
            for key, time in times.items():
                self.legs[key].extend(time)
            self.rounds += 1
        return edges

    def true_variances(self, times):
        """Of the ligands, if the legs had these times, and the fit knew their variances."""
        information = np.zeros((16, 16))
        for i, pair in enumerate(PAIRS):
            ends = np.eye(16)[int(pair[0], 16)] - np.eye(16)[int(pair[1], 16)]
            information += np.outer(ends, ends) / sum(self.legs[i, name].rate / times[i, name] for name in PACES)
        return np.linalg.pinv(information, 1e-12).diagonal()

    def even_times(self, seconds):
        starts, paces = (sum(getattr(offer, name) for offer in self.offers.values()) for name in ("start", "pace"))
        return dict.fromkeys(self.legs, (seconds - starts) / paces)
