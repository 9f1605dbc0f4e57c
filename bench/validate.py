"""Checks hrexd's physics, and prints the table of docs/validation.md."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial

import binding
import checks
import rest2
from cases import Fields
from hrexd import Client, serve
from setting import Setting, attempt, keep, parse_options, print_table, trouble

Check = Callable[[Setting, Client], checks.Verdict]

ALONE: dict[str, Check] = {"memory": checks.memory, "digest": checks.digest}
MAIN: dict[str, Check] = ALONE | {
    "kinetic": checks.kinetic,
    "density": checks.density,
    "temperatures": checks.two_temperatures,
    "raw": partial(checks.stays_finite, "rbfe-solvent", "raw-state.xml.gz", 50),
    "complex": partial(checks.stays_finite, "rbfe-complex", "state.xml.gz", 200),
}
MORE: dict[str, Check] = {
    "frames": checks.single_frames,
    "pressures": checks.two_pressures,
    "drift": checks.drift,
    "hydration": checks.hydration,
    "umbrella": checks.umbrella,
    "binding": binding.double_decoupling,
    "transfer": binding.transfer_agrees,
    "rest2": rest2.populations,
    "error-bars": checks.error_bars,
}
CHECKS = MAIN | MORE


def sample_all(setting: Setting, names: list[str]) -> tuple[dict[str, Fields], dict[str, checks.Verdict]]:
    """hrexd's part of every check, on one daemon. Returns what went wrong, and the verdicts of the rest."""
    verdicts: dict[str, checks.Verdict] = {}

    def sample(name: str) -> Fields:
        with first.another() as client:
            verdicts[name] = CHECKS[name](setting, client)
        return {}

    def try_sample(name: str) -> tuple[str, Fields]:
        return name, attempt(f"{name}, sampling", setting, partial(sample, name))

    with serve(setting.target) as first, ThreadPoolExecutor(len(names)) as pool:
        results = dict(map(try_sample, [name for name in ALONE if name in names]))
        results.update(pool.map(try_sample, [name for name in names if name not in ALONE]))
    return results, verdicts


def judge(verdict: checks.Verdict) -> Fields:
    return {"lines": [asdict(line) for line in verdict()]}


def describe(name: str, result: Fields) -> list[list[str]]:
    if problem := trouble(result):
        return [[name, problem]]
    words = {True: "pass", False: "**fail**", None: "not compared"}
    return [[line["what"], line["found"], line["expected"], words[line["passed"]]] for line in result["lines"]]


def main() -> None:
    groups = {"main": list(MAIN), "more": list(MORE), "all": list(CHECKS)} | {name: [name] for name in CHECKS}
    setting, names, output = parse_options(__doc__, groups, "validation.json")
    results, verdicts = sample_all(setting, names)
    for name in names:
        if name in verdicts:
            results[name] = attempt(name, setting, partial(judge, verdicts[name]))
        keep(output, name, results[name])
    rows = [row for name in names for row in describe(name, results[name])]
    print(f"{setting.model}, {setting.target.precision or 'default'} precision.")
    print_table(("check", "found", "expected", "verdict"), rows)
    sys.exit(any("failed" in results[name] for name in names) or any("**fail**" in row for row in rows))


if __name__ == "__main__":
    main()
