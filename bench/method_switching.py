"""Nonequilibrium switching: what its steps cost, and whether it agrees with replica exchange."""

import math
from functools import partial

import timing
from cases import Fields
from hrexd import serve
from setting import Row, Setting

STEPS = 250  # of an iteration
ITERATIONS = 10  # of a switch. One starts from each end with every iteration
SEARCH_SECONDS = 5  # launch shapes take longer to try on hundreds of replicas
NEEDS_GPU = {"skipped": "it would take hours without a GPU"}


def step_cost(name: str, repeats: int, setting: Setting) -> Fields:
    """Against the faster of two ordinary runs: the ladder's, and plain dynamics of as many replicas in its middle."""
    if setting.platform == "CPU" and name != "rbfe-vacuum":
        return NEEDS_GPU
    case = setting.library.load(name)
    iteration, ends = STEPS * case.timestep, 2 * repeats
    replicas = ends * (1 + ITERATIONS)
    switches: Fields = {"switch_time": ITERATIONS * iteration, "switch_every": iteration, "repeats": repeats}
    run = partial(timing.server_run, setting, steps=STEPS, search_seconds=SEARCH_SECONDS)
    switching = run(case, **switches)
    middle = case.at(**case.ladder[len(case.ladder) // 2])
    copies, ladder = run(middle, replicas, minimize=True)["hrexd"], timing.server_run(setting, case)["hrexd"]
    microseconds = switching["hrexd"] * ends / replicas
    return {
        "hrexd": microseconds / min(copies, ladder),
        "switching": microseconds,
        "copies": copies,
        "ladder": ladder,
        "replicas": replicas,
        "memory_bytes": switching["memory_bytes"],
    }


def hydration(setting: Setting) -> Fields:
    """Both with the default sampling."""
    if setting.platform == "CPU":
        return NEEDS_GPU
    case, common = setting.library.load("hydration"), {"sampling": "auto", "frames_every": 0}
    with serve(setting.target) as client:
        jobs = {
            "switching": client.submit(case, time=30 + 270 * setting.scale, switch_time=25, repeats=2, **common),
            "exchange": client.submit(case, time=400 * setting.scale, **common),
        }
        results = {name: client.wait(job) for name, job in jobs.items()}
    if any(result["delta_g_error"] is None for result in results.values()):
        raise RuntimeError("a run gave no error bar")
    first, second = results.values()
    errors = abs(first["delta_g"] - second["delta_g"]) / math.hypot(first["delta_g_error"], second["delta_g_error"])
    kept = "delta_g", "delta_g_error", "device_seconds", "switches", "warnings"
    return {"hrexd": errors} | {name: {key: result.get(key) for key in kept} for name, result in results.items()}


def cost_row(title: str, name: str, repeats: int) -> Row:
    return Row(title, partial(step_cost, name, repeats), most=1.3, unit="ordinary steps")


ROWS = {
    "switching": cost_row("a step of 200 switches at once, rbfe-solvent", "rbfe-solvent", 10),
    "switching-vacuum": cost_row("the same, rbfe-vacuum", "rbfe-vacuum", 10),
    "switching-complex": cost_row("a step of 20 switches at once, rbfe-complex", "rbfe-complex", 1),
    "switching-hydration": Row(
        "switching, hydration: ΔG from replica exchange's", hydration, most=3, unit="standard errors"
    ),
}
