"""Local MD and water exchange, each beside hrexd's own global MD."""

import math
import re
import time
from dataclasses import replace
from functools import partial

import numpy as np

import timing
from cases import Case, Fields
from hrexd import serve
from setting import Row, Setting

STEPS = 400  # of a frame, and between two sets of proposals
PROPOSALS = 1000
WIDE = {"min_radius": 1.0, "max_radius": 3.0, "stiffness": 1000.0}  # as in timemachine's free-energy runs
NEEDS_GPU = {"skipped": "it would take hours without a GPU"}


def ligand_of(case: Case) -> list[int]:
    """The atoms whose charges change along the ladder."""
    return sorted({int(atom) for atom in re.findall(r'<Offset [^>]*particle="(\d+)"', case.system)})


def load_complex(setting: Setting, pme: bool) -> Case:
    case = setting.library.load("rbfe-complex")
    return (
        case if pme else replace(case, system=re.sub(r'method="4"(?=[^>]*"NonbondedForce")', 'method="2"', case.system))
    )


def local_rate(pme: bool, options: Fields, setting: Setting) -> Fields:
    if setting.platform == "CPU":
        return {"skipped": "the CPU engine's local steps are no faster than its global ones"}
    case = load_complex(setting, pme)
    requests: dict[str, Fields] = {"step": {}, "step_local": {"atoms": ligand_of(case), **options}}
    microseconds, free_atoms = {}, []
    with serve(setting.target) as client:
        replicas = timing.prepared_replicas(client, case)
        for request, fields in requests.items():
            call = partial(client.call, request, replicas=replicas, steps=STEPS, **fields)
            call()
            began, count = time.perf_counter(), 0
            while count == 0 or time.perf_counter() - began < timing.SECONDS / 2 * setting.scale:
                free_atoms += list(np.frombuffer(call().get("free_atoms", b"")))
                count += 1
            microseconds[request] = 1e6 * (time.perf_counter() - began) / (count * STEPS * len(replicas))
    return {
        "hrexd": microseconds["step_local"],
        "against": microseconds["step"],
        "free_atoms": float(np.mean(free_atoms)),
        "atoms": case.atoms,
        "replicas": len(replicas),
    }


def free_energies(setting: Setting, case: Case, iterations: int, *choices: Fields) -> list[Fields]:
    """Of a run with no local steps, and then of one that is mostly local steps for each choice of options."""
    iteration = STEPS * case.timestep
    lengths = {"time": max(round(iterations * setting.scale), 10) * iteration, "exchange_every": iteration}
    atoms = {"atoms": ligand_of(case)}
    local = [{f"local_{name}": value for name, value in (atoms | options).items()} for options in choices]
    with serve(setting.target) as client:
        results = [client.run(case, **lengths, **fields) for fields in [{}, *local]]
    return [
        {
            "delta_g": result["delta_g"],
            "error": result["delta_g_error"],
            "seconds": 86.4 * lengths["time"] * result["replicas"] / result["ns_per_day"],
        }
        for result in results
    ]


def local_variance(setting: Setting) -> Fields:
    """The variance of dG times the seconds that it took: what one second of sampling would give."""
    if setting.platform == "CPU":
        return NEEDS_GPU
    runs = free_energies(setting, load_complex(setting, pme=False), 150, {}, WIDE)
    whole, near, wide = (run["error"] ** 2 * run["seconds"] for run in runs)
    return {"hrexd": near, "against": whole, "radii_1_to_3": wide, "runs": runs}


def local_hydration(setting: Setting) -> Fields:
    """The box is small, so the radii are too."""
    if setting.platform == "CPU":
        return NEEDS_GPU
    whole, local = free_energies(setting, setting.library.load("hydration"), 500, {"min_radius": 0.6, "max_radius": 1})
    errors = abs(local["delta_g"] - whole["delta_g"]) / math.hypot(local["error"], whole["error"])
    return {"hrexd": errors, "local": local, "global": whole}


def water_cost(name: str, setting: Setting) -> Fields:
    """The share of a run's time that the proposals take."""
    if setting.platform == "CPU":
        return NEEDS_GPU
    case = setting.library.load(name)
    moves: Fields = {"water_atoms": ligand_of(case), "water_proposals": PROPOSALS, "water_every": STEPS}
    with_moves, without = (timing.server_run(setting, case, None, STEPS, **fields)["hrexd"] for fields in (moves, {}))
    return {"hrexd": 100 * (1 - without / with_moves), "microseconds_with": with_moves, "microseconds_without": without}


GLOBAL = "global MD"
ROWS = {
    "local": Row("local MD, rbfe-complex, reaction field", partial(local_rate, False, {}), GLOBAL, 4),
    "local-wide": Row("the same, with radii of 1 to 3 nm", partial(local_rate, False, WIDE), GLOBAL, 4),
    "local-pme": Row("local MD, rbfe-complex, PME", partial(local_rate, True, {}), GLOBAL, 1),
    "local-pme-wide": Row("the same, with radii of 1 to 3 nm", partial(local_rate, True, WIDE), GLOBAL, 1),
    "local-variance": Row(
        "local MD, rbfe-complex, reaction field: variance of ΔG × time",
        local_variance,
        GLOBAL,
        unit="(kJ/mol)² s",
    ),
    "local-hydration": Row("local MD, hydration: ΔG from global MD's", local_hydration, most=3, unit="standard errors"),
    "water": Row(
        "water exchange, rbfe-complex, 1,000 proposals every 400 steps",
        partial(water_cost, "rbfe-complex"),
        most=10,
        unit="%",
    ),
    "water-solvent": Row("the same, rbfe-solvent", partial(water_cost, "rbfe-solvent"), unit="%"),
}
