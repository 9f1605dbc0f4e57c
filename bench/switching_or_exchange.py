"""Says whether switching or replica exchange gives a leg the smaller error for the same time on the device.

Each method makes several independent runs, with the default sampling, one after another. Its error is the larger of
their spread and of the error that they state, scaled to one second of the device. A spread from N runs is itself
uncertain by 1 / sqrt(2 (N - 1)), and no spread shows a trap that all runs share: compare the means too."""

import argparse
import json
import math
import os
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from cases import SHIPPED, Case, Fields, Library
from hrexd import Client, Target, serve
from setting import BUILD, keep, print_table

EXCHANGE = "replica exchange"
SWITCHING_REPLICAS = 24  # by default: the two end states, their twins, and 20 switches
HIDDEN_SHARE = 1.4  # replica exchange has about this many replicas for each state
LEAST_SWITCHES_IN_A_ROW = 3  # a run's first switch time gives no result, so a shorter one would mostly waste its steps


@dataclass(frozen=True)
class Outcome:
    """Of one method's runs, in kJ/mol. The errors and the seconds are those of one run."""

    delta_g: list[float]
    spread: float
    stated: float
    seconds: float
    warned: int

    @property
    def error(self) -> float:
        return max(self.spread, self.stated)

    @property
    def error_in_a_second(self) -> float:
        return self.error * math.sqrt(self.seconds)


def measure(client: Client, case: Case, runs: int, options: Fields) -> Outcome:
    results = []
    for seed in range(1, runs + 1):
        result = client.run(case, sampling="auto", seed=seed, **options)
        shown = "delta_g", "delta_g_error", "device_seconds", "switches", "warnings"
        print(json.dumps(options | {key: result.get(key) for key in shown}), file=sys.stderr, flush=True)
        results.append(result)
    values, errors = (np.array([result[key] for result in results], float) for key in ("delta_g", "delta_g_error"))
    is_known = np.isfinite(values).all() and np.isfinite(errors).all()
    return Outcome(
        delta_g=values.tolist(),
        spread=float(values.std(ddof=1)) if is_known else math.inf,
        stated=float(np.sqrt(np.mean(errors**2))) if is_known else math.inf,
        seconds=float(np.mean([result["device_seconds"] for result in results])),
        warned=sum(bool(result["warnings"]) for result in results),
    )


def methods_for(case: Case, time: float, switch_times: list[float]) -> dict[str, Fields]:
    """Each takes about as many steps as the others."""
    equal = time * HIDDEN_SHARE * len(case.ladder) / SWITCHING_REPLICAS
    return {EXCHANGE: {"time": time}} | {
        f"switches of {each:g} ps": {"time": max(equal, LEAST_SWITCHES_IN_A_ROW * each), "switch_time": each}
        for each in switch_times
    }


def verdict(outcomes: dict[str, Outcome], runs: int) -> str:
    name = min((name for name in outcomes if name != EXCHANGE), key=lambda name: outcomes[name].error_in_a_second)
    switching, exchange = outcomes[name], outcomes[EXCHANGE]
    if math.isinf(switching.error) or math.isinf(exchange.error):
        return "a method gave no error bar: run for longer"
    ratio = switching.error_in_a_second / exchange.error_in_a_second
    better, factor = (name, 1 / ratio) if ratio < 1 else (EXCHANGE, ratio)
    said = f"the error with {better} is {factor:.2f} times smaller"
    if math.log(factor) < 2 / math.sqrt(runs - 1):
        said += f", which {runs} runs cannot tell from chance"
    gap = abs(float(np.mean(switching.delta_g) - np.mean(exchange.delta_g)))
    if gap > 3 * math.hypot(switching.error, exchange.error) / math.sqrt(runs):
        said += f"; but their means differ by {gap:.2f} kJ/mol, so one is biased"
    return said


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("legs", nargs="+", metavar="CASE", help="a case with a ladder, such as rbfe-solvent")
    parser.add_argument("--time", type=float, default=500, metavar="PS", help="of replica exchange (500)")
    parser.add_argument("--switch-times", type=float, nargs="+", default=[20, 80], metavar="PS", help="(20 80)")
    parser.add_argument("--runs", type=int, default=6, help="of each method (6)")
    parser.add_argument("--hrex", type=Path, default=Path(os.environ.get("HREX_BIN", BUILD / "bin")) / "hrex")
    parser.add_argument("--cases", type=Path, default=os.environ.get("HREX_CASES", SHIPPED), help="a folder of cases")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--json", type=Path, default=BUILD / "switching.json", help="keeps the results of other legs")
    options = parser.parse_args()
    if options.runs < 2:
        parser.error("a spread needs at least two runs")
    return options


def main() -> None:
    options = parse_options()
    cases = {leg: Library([options.cases, SHIPPED]).load(leg) for leg in options.legs}
    header = "method", "mean ΔG", "spread", "stated error", "seconds", "error × √seconds", "runs with warnings"
    with serve(Target(options.hrex.resolve().parent, options.device, None)) as client:
        for leg, case in cases.items():
            methods = methods_for(case, options.time, options.switch_times)
            outcomes = {name: measure(client, case, options.runs, fields) for name, fields in methods.items()}
            keep(options.json, leg, {name: asdict(outcome) for name, outcome in outcomes.items()})
            rows = []
            for name, each in outcomes.items():
                figures = np.mean(each.delta_g), each.spread, each.stated, each.seconds, each.error_in_a_second
                rows.append([name, *(f"{figure:.2f}" for figure in figures), str(each.warned)])
            print_table(header, rows)
            print(f"\n{leg} on {client.device()['model']}: {verdict(outcomes, options.runs)}.", flush=True)


if __name__ == "__main__":
    main()
