"""Times hrexd and OpenMM in one run, and prints their ratios. docs/performance.md has the method."""

import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import rest2
import synthetic
import timing
from cases import Case, Fields, pin_mesh
from hrexd import serve
from setting import Row, Setting, attempt, keep, parse_options, print_table, trouble

MILLION_TILES = (4, 4, 3)
DHFR_PROTEIN_ATOMS = 2489


def side_by_side(setting: Setting, case: Case, copies: int | None, processes: int, steps: int) -> Fields:
    ours = timing.server_run(setting, case, copies, steps)
    return ours | {"against": timing.openmm_run(setting, case, processes, steps)}


def ladder(name: str, setting: Setting) -> Fields:
    return side_by_side(setting, setting.library.load(name), None, 1, timing.STEPS)


def solute_tempering(setting: Setting) -> Fields:
    return side_by_side(setting, rest2.heated(setting, "--windows", "8"), None, 1, timing.STEPS)


def plain(name: str, copies: int, processes: int, setting: Setting) -> Fields:
    return side_by_side(setting, setting.library.load(name).at(), copies, processes, timing.STEPS)


def prime_grid(setting: Setting) -> Fields:
    case = setting.library.load("dhfr").at()
    return side_by_side(setting, replace(case, system=pin_mesh(case.system, 2.92, [59] * 3)), 12, 12, timing.STEPS)


def umbrellas(setting: Setting) -> Fields:
    case = synthetic.with_umbrellas(setting.library.load("dhfr"), DHFR_PROTEIN_ATOMS, 12)
    return side_by_side(setting, case, None, 1, timing.STEPS)


def tiled_dhfr(counts: tuple[int, int, int], setting: Setting) -> Fields:
    return side_by_side(setting, synthetic.tiled(setting.library.load("dhfr"), counts), 1, 1, timing.STEPS)


def argon(precision: str, setting: Setting) -> Fields:
    setting = replace(setting, target=replace(setting.target, precision=precision))
    return side_by_side(setting, synthetic.argon_cluster(), 1, 1, timing.STEPS)


def cpu_engine(name: str, setting: Setting) -> Fields:
    cores = len(os.sched_getaffinity(0))
    case = setting.library.load(name, pinned=True).at()
    return side_by_side(timing.on_cpu(setting), case, cores, cores, 25) | {"cores": cores}


def many_copies(copies: int, setting: Setting) -> Fields:
    """More than a dozen processes gain OpenMM nothing."""
    return plain("rbfe-solvent", copies, copies, replace(setting, with_peer=setting.with_peer and copies in (1, 4, 16)))


def driven(driver: Callable[[Setting, Case], float], setting: Setting) -> Fields:
    case = setting.library.load("rbfe-solvent")
    return {"hrexd": driver(setting, case), "against": timing.server_run(setting, case)["hrexd"]}


def six_jobs(setting: Setting) -> Fields:
    cases = [setting.library.load(name) for name in ("rbfe-complex", "rbfe-solvent")] * 3
    together, in_turn = timing.jobs_together_and_in_turn(setting, cases)
    return {"hrexd": together, "against": in_turn}


def force_request(setting: Setting) -> Fields:
    forces, bare = timing.forces_and_bare_round_trips(setting, setting.library.load("alanine-vacuum").at())
    return {"hrexd": forces, "against": bare}


def exchange_cost(setting: Setting) -> Fields:
    """From two runs, one of which exchanges twenty times less often."""
    case = setting.library.load("rbfe-solvent").with_states(48)
    often, rarely = (timing.server_run(setting, case, steps=steps)["hrexd"] for steps in (250, 5000))
    return {"hrexd": 100 * (often - rarely) / (1 - 1 / 20) / often, "often": often, "rarely": rarely}


def start(which: int, setting: Setting) -> Fields:
    return {"hrexd": timing.cold_and_warm_start(setting, "rbfe-complex")[which]}


def minimization(setting: Setting) -> Fields:
    case = setting.library.load("rbfe-complex")
    with serve(setting.target) as client:
        return {"hrexd": client.run(case, time=case.timestep, equilibrate=0)["timings"]["minimization"]}


MPS, OWN_RUN = "OpenMM under MPS", "the server's own run"
MAIN = {
    "complex": Row("rbfe-complex, 11 states", partial(ladder, "rbfe-complex"), MPS, 4),
    "solvent": Row("rbfe-solvent, 11 states", partial(ladder, "rbfe-solvent"), MPS, 10),
    "vacuum": Row("rbfe-vacuum, 11 states", partial(ladder, "rbfe-vacuum"), MPS, 30),
    "dhfr": Row("dhfr, 12 replicas", partial(plain, "dhfr", 12, 15), MPS, 3.7),
}
EVERYDAY = {
    "allbonds": Row("dhfr-allbonds, 12 replicas", partial(plain, "dhfr-allbonds", 12, 12), MPS, 4),
    "gbsa": Row("dhfr-gbsa, 12 replicas", partial(plain, "dhfr-gbsa", 12, 12), MPS, 2.5),
    "gbn2": Row("villin-gbn2, 12 temperatures", partial(ladder, "villin-gbn2"), MPS, 2),
    "popc": Row("popc-charmm36, 8 replicas", partial(plain, "popc-charmm36", 8, 8), MPS, 3),
    "four-site": Row("dhfr in four-site water, 12 replicas", partial(plain, "dhfr-four-site", 12, 12), MPS, 2.5),
    "prime-grid": Row("dhfr on a grid of 59 points, 12 replicas", prime_grid, MPS, 2.5),
    "binding": Row("host-guest, 30 states", partial(ladder, "host-guest"), MPS, 2.5),
    "rest2": Row("alanine-water under hrex prepare --rest, 8 states", solute_tempering, MPS, 2.5),
    "umbrellas": Row("dhfr with umbrellas on RMSD and Rg, 12 states", umbrellas, MPS, 2.5),
}
MORE = {
    "dhfr-1": Row("dhfr, 1 replica", partial(plain, "dhfr", 1, 1), "OpenMM", 2),
    "million": Row("dhfr tiled to 1.1 M atoms", partial(tiled_dhfr, MILLION_TILES), "OpenMM", 2),
    "argon-mixed": Row("Lennard-Jones, no cutoff, 3,072 atoms, mixed", partial(argon, "mixed"), "OpenMM", 2),
    "argon-double": Row("Lennard-Jones, no cutoff, 3,072 atoms, double", partial(argon, "double"), "OpenMM", 2),
    "charmm": Row("charmm36, 12 replicas", partial(plain, "charmm36", 12, 12), MPS, 1),
    "six-jobs": Row("three repeats of both TYK2 legs at once", six_jobs, "one after another", 1, unit="s"),
    "one-client": Row("rbfe-solvent driven by a client", partial(driven, timing.one_client), OWN_RUN, 0.9),
    "many-clients": Row("rbfe-solvent driven by 11 clients", partial(driven, timing.a_client_each), OWN_RUN, 0.7),
    "round-trip": Row("forces for 22 atoms over ipc", force_request, "a bare ZeroMQ round trip", 1 / 3),
    "exchange": Row("exchanges, energies and logging; 48 states, 250 steps", exchange_cost, most=5, unit="%"),
    "cold-start": Row("rbfe-complex, one step, cold kernel cache", partial(start, 0), most=15, unit="s"),
    "warm-start": Row("rbfe-complex, one step, warm kernel cache", partial(start, 1), most=2, unit="s"),
    "minimize": Row("rbfe-complex, minimising 11 states", minimization, most=5, unit="s"),
}
CPU = {
    f"cpu-{name}": Row(
        f"{case}, CPU engine, a replica per core", partial(cpu_engine, case), "OpenMM's CPU platform", 0.2
    )
    for name, case in (("dhfr", "dhfr"), ("solvent", "rbfe-solvent"))
}
SIZES = {
    "vacuum-1": Row("rbfe-vacuum, 1 replica", partial(plain, "rbfe-vacuum", 1, 1), "OpenMM"),
    "copies-1": Row("rbfe-solvent, 1 replica", partial(many_copies, 1), "OpenMM"),
    "dhfr-1": MORE["dhfr-1"],
    "dhfr-tiled-8": Row("dhfr tiled to 188,464 atoms", partial(tiled_dhfr, (2, 2, 2)), "OpenMM"),
    "million": MORE["million"],
}
COPIES = {"copies-1": SIZES["copies-1"]} | {
    f"copies-{copies}": Row(f"rbfe-solvent, {copies} replicas", partial(many_copies, copies), MPS)
    for copies in (2, 4, 8, 16, 32, 64, 128, 256)
}
METHODS: dict[str, Row] = {  # each bench/method_*.py has ROWS of its own
    name: row
    for path in sorted(Path(__file__).parent.glob("method_*.py"))
    for name, row in importlib.import_module(path.stem).ROWS.items()
}
ROWS = MAIN | EVERYDAY | METHODS | MORE | CPU | SIZES | COPIES
GROUPS = {
    "main": MAIN,
    "everyday": EVERYDAY,
    "methods": METHODS,
    "more": MORE,
    "cpu": CPU,
    "sizes": SIZES,
    "copies": COPIES,
    "all": ROWS,
}


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def describe(row: Row, result: Fields) -> list[str]:
    if problem := trouble(result):
        return [row.title, problem]
    ours, theirs = result["hrexd"], result.get("against")
    cells = [row.title, f"{figure(ours)} {row.unit}"]
    if "timestep" in result:
        cells[1] += f" ({figure(86.4e6 * result['timestep'] / ours)} ns/day)"
    cells += [f"{figure(theirs)} {row.unit}, {row.against}", f"{theirs / ours:.2f}×"] if theirs else ["", ""]
    if row.most:
        cells.append(f"under {row.most} {row.unit}: {'met' if ours < row.most else 'missed'}")
    elif row.least_ratio and theirs:
        cells.append(f"{row.least_ratio:.2g}×: {'met' if theirs / ours >= row.least_ratio else 'missed'}")
    else:
        cells.append("")
    return [*cells, f"{figure(result['memory_bytes'] / 1e6)} MB" if result.get("memory_bytes") else ""]


def main() -> None:
    words = {group: list(rows) for group, rows in GROUPS.items()} | {name: [name] for name in ROWS}
    setting, names, output = parse_options(__doc__, words, "bench.json", ("main", "everyday", "methods"))
    results = {}
    for name in names:
        results[name] = attempt(name, setting, partial(ROWS[name].measure, setting))
        keep(output, name, results[name])
    print(f"{setting.model}. Where ns/day is given, summed over replicas, µs are per replica-step.")
    header = "work", "hrexd", "against", "ratio", "target", "device memory"
    print_table(header, (describe(ROWS[name], result) for name, result in results.items()))
    sys.exit(any("failed" in result for result in results.values()))


if __name__ == "__main__":
    main()
