"""The checks of the physics. Each takes a connection of its own, so that many can share the device at once."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats

import estimators
import peer
import synthetic
from cases import GAS_CONSTANT, Array, Fields, read_text
from estimators import Measured
from hrexd import Client, serve
from setting import Setting

BAR_NM3 = 0.0602214076  # kJ/mol
WATER_GRAMS_PER_CM3 = 18.015324 / 3 / 602.214076  # of one atom in a cubic nanometre
COLD, WARM, HIGH_PRESSURE = 300, 307, 300  # K, K, bar: each moves water's distribution by about its width


@dataclass(frozen=True)
class Line:
    what: str
    found: str
    expected: str
    passed: bool | None  # None: there was nothing to compare with


# A check does hrexd's part and returns what is left: OpenMM runs later, when it has the device to itself.
Verdict = Callable[[], list[Line]]


def within_three_errors(what: str, found: Measured, expected: Measured, source: str = "") -> Line:
    gap = found.minus(expected)
    return Line(what, str(found), f"{expected} {source}".strip(), abs(gap.value) <= 3 * gap.error < np.inf)


def at_most(what: str, found: float, limit: float) -> Line:
    return Line(what, f"{found:.4g}", f"at most {limit:.4g}", bool(found <= limit))


def ready(*lines: Line) -> Verdict:
    return lambda: list(lines)


# ---- Water ----

TEMPERATURE = "water: kinetic temperature, K"

water_lock = threading.Lock()
water_jobs: dict[tuple[float, float], int] = {}


def water_samples(setting: Setting, client: Client, *conditions: tuple[float, float]) -> list[Fields]:
    """For each temperature and pressure, independent copies as [copy][sample]. Checks share these runs."""
    copies = max(4, round(32 * min(setting.scale, 1)))
    lengths = {
        "time": 60 * setting.scale,
        "equilibrate": 20 * setting.scale,
        "exchange_every": 0.5 * min(setting.scale, 1),
    }
    with water_lock:
        for temperature, pressure in set(conditions) - water_jobs.keys():
            case = synthetic.water().at(temperature=temperature, pressure=pressure)
            job = client.submit(case, replicas=copies, frames_every=0, seed=len(water_jobs) + 1, **lengths)
            water_jobs[temperature, pressure] = job
    results = [client.wait(water_jobs[condition]) for condition in conditions]
    return [result | {name: values.T for name, values in client.samples(result).items()} for result in results]


def temperature_of(run: Fields, kinetic_energies: Array) -> Measured:
    return estimators.mean_of(2 * kinetic_energies.mean(axis=1) / (GAS_CONSTANT * run["degrees_of_freedom"]))


def kinetic(setting: Setting, client: Client) -> Verdict:
    (run,) = water_samples(setting, client, (COLD, 1))
    half = run["degrees_of_freedom"] / 2
    energies = run["kinetic_energies"] / GAS_CONSTANT
    width = estimators.jackknife(lambda sample: float(sample.std(ddof=1) / np.sqrt(half)), energies)
    p = stats.kstest(energies[:, ::10].ravel(), stats.gamma(half, scale=COLD).cdf).pvalue
    return ready(
        within_three_errors(TEMPERATURE, temperature_of(run, run["kinetic_energies"]), Measured(COLD)),
        within_three_errors("water: temperature from the kinetic energy's width, K", width, Measured(COLD)),
        Line("water: kinetic energy against its gamma distribution, p", f"{p:.2g}", "above 0.003", bool(p > 0.003)),
    )


def density(setting: Setting, client: Client) -> Verdict:
    (run,) = water_samples(setting, client, (COLD, 1))

    def density_of(volumes: Array) -> Measured:
        return estimators.mean_of((WATER_GRAMS_PER_CM3 * run["atoms"] / volumes).mean(axis=1))

    def compare() -> list[Line]:
        case, what, found = synthetic.water(), "water: density, g/cm³", density_of(run["volumes"])
        if not setting.with_peer:
            return [Line(what, str(found), "", None)]
        plan = peer.Plan(setting.platform, min(run["replicas"], 12), steps=run["steps_per_iteration"], minimize=True)
        plan = replace(plan, warm_up=round(run["equilibrate"] / case.timestep), iterations=run["samples"])
        traces = peer.run(case, plan)
        ours, theirs = run["kinetic_energies"], np.array([trace.kinetic_energies for trace in traces])
        return [
            within_three_errors(what, found, density_of(np.array([trace.volumes for trace in traces])), "(OpenMM)"),
            within_three_errors(TEMPERATURE, temperature_of(run, ours), temperature_of(run, theirs), "(OpenMM)"),
        ]

    return compare


def boltzmann_ratio(what: str, cold: Array, warm: Array, temperatures: tuple[float, float]) -> Line:
    """The slope of the log of the ratio of two distributions of enthalpy is the difference in 1 / kT."""
    per_kelvin = GAS_CONSTANT * temperatures[0] * temperatures[1]
    gap = estimators.jackknife(lambda a, b: per_kelvin * estimators.log_ratio_slope(a, b), cold, warm)
    expected = Measured(temperatures[1] - temperatures[0])
    return within_three_errors(f"{what}: temperature gap from the Boltzmann ratio, K", gap, expected)


def two_temperatures(setting: Setting, client: Client) -> Verdict:
    case = setting.library.load("alanine-vacuum")
    job = client.submit(case, time=2000 * setting.scale, frames_every=0)
    runs = water_samples(setting, client, (COLD, 1), (WARM, 1))
    cold, warm = (run["potential_energies"] + BAR_NM3 * run["volumes"] for run in runs)
    energies = client.samples(client.wait(job))["potential_energies"]
    lowest = case.ladder[0]["temperature"], case.ladder[1]["temperature"]
    first, second = estimators.blocks(energies[:, 0]), estimators.blocks(energies[:, 1])
    return ready(
        boltzmann_ratio("water, separate runs", cold, warm, (COLD, WARM)),
        boltzmann_ratio("alanine-vacuum, two lowest states of a ladder", first, second, lowest),
    )


def two_pressures(setting: Setting, client: Client) -> Verdict:
    low, high = (run["volumes"] for run in water_samples(setting, client, (COLD, 1), (COLD, HIGH_PRESSURE)))
    gap = estimators.jackknife(
        lambda a, b: -GAS_CONSTANT * COLD / BAR_NM3 * estimators.log_ratio_slope(a, b), low, high
    )
    return ready(
        within_three_errors("water: pressure gap from the volumes' ratio, bar", gap, Measured(HIGH_PRESSURE - 1))
    )


# ---- Stability and reproducibility ----


def stays_finite(name: str, state_file: str, picoseconds: float, setting: Setting, client: Client) -> Verdict:
    case = setting.library.load(name, state_file)
    result = client.run(
        case, time=picoseconds * setting.scale, equilibrate=0, exchange_every=2.5 * min(setting.scale, 1)
    )
    finite = all(np.isfinite(values).all() for values in client.samples(result).values())
    what = f"{name} from {state_file}, {result['time']:g} ps a state at {1000 * case.timestep:g} fs"
    found = (
        f"{len(result['retries'])} retries, ΔG {Measured(result['delta_g'] or np.nan, result['delta_g_error'] or 0)}"
    )
    return ready(Line(what, found, "no NaN, no retry", finite and not result["retries"]))


def digest(setting: Setting, client: Client) -> Verdict:
    cases = [setting.library.load(name) for name in ("rbfe-solvent", "rbfe-vacuum")]
    fields = {"time": 5 * setting.scale, "exchange_every": 0.5 * min(setting.scale, 1), "frames_every": 0}
    alone = [client.wait(client.submit(case, **fields))["digest"] for case in cases]
    jobs = [client.submit(case, seed=seed, **fields) for seed in (2, 1) for case in cases]
    others, together = np.reshape([client.wait(job)["digest"] for job in jobs], (2, 2))
    return ready(
        *(
            Line(f"{name}: digest beside three other jobs", found[:12], f"{own[:12]} (alone)", other != found == own)
            for name, own, found, other in zip(("rbfe-solvent", "rbfe-vacuum"), alone, together, others, strict=True)
        )
    )


def memory(setting: Setting, _: Client) -> Verdict:
    """All that a fresh daemon allocates on the device for replicas that have stepped, the system's share included."""
    lines = []
    for name, count in ("rbfe-solvent", 48), ("rbfe-complex", 11):
        case = setting.library.load(name)
        with serve(setting.target) as client:
            replicas = client.create_replicas(case, states=[0] * count, thermalize=True, constrain=True)
            client.call("step", replicas=replicas, steps=max(1, round(50 * setting.scale)), fields=["energy_matrix"])
            per_atom = client.device()["bytes_in_use"] / count / case.atoms
        lines.append(at_most(f"{name}: device bytes per atom, with {count} replicas", per_atom, 1000))
    return ready(*lines)


def drift(setting: Setting, client: Client) -> Verdict:
    case = replace(setting.library.load("dhfr").at(), timestep=0.002)
    dynamics: dict[str, Any] = {"friction": 0, "constraint_tolerance": 1e-6}
    lengths = {
        "time": 1000 * setting.scale,
        "equilibrate": 5 * min(setting.scale, 1),
        "exchange_every": min(setting.scale, 1),
    }
    result = client.run(case, minimize=False, **lengths, **dynamics)
    samples = client.samples(result)

    def drift_of(energies: Array) -> float:
        nanoseconds = np.arange(len(energies)) * result["exchange_every"] / 1000
        slope = np.polyfit(nanoseconds, energies, 1)[0]
        return float(abs(slope) / (GAS_CONSTANT * 300 * result["degrees_of_freedom"]))

    def compare() -> list[Line]:
        found, limit = drift_of((samples["potential_energies"] + samples["kinetic_energies"])[:, 0]), 1e-4
        if found > limit and setting.with_peer:
            plan = peer.Plan(
                setting.platform, steps=result["steps_per_iteration"], iterations=result["samples"], **dynamics
            )
            (trace,) = peer.run(case, replace(plan, warm_up=round(result["equilibrate"] / case.timestep)))
            limit = max(limit, 2 * drift_of(np.add(trace.potential_energies, trace.kinetic_energies)))
        return [at_most(f"dhfr: energy drift over {result['time']:g} ps, kT/ns per degree of freedom", found, limit)]

    return compare


def single_frames(setting: Setting, client: Client) -> Verdict:
    """Forces and energy against what OpenMM's double precision gave for each case."""
    lines = []
    for name in setting.library.names():
        case, expected = setting.library.load(name, pinned=True), setting.library.expected(name)
        replicas = client.create_replicas(case.at(**expected["parameters"]))
        reply = client.call("evaluate", replicas=replicas, fields=["forces"])
        true_forces = np.loadtxt(read_text(setting.library.folder(name) / "forces.txt.gz").splitlines())
        misses = np.frombuffer(reply["forces"]).reshape(-1, 3) - true_forces
        real = ~np.isnan(true_forces)  # virtual sites have no force of their own
        force_error = np.linalg.norm(misses[real]) / np.linalg.norm(true_forces[real])
        energy_error = abs(np.frombuffer(reply["energies"])[0] - expected["energy"])
        allowed = 1e-4, 0.02 + 2e-5 * abs(expected["energy"])
        found = f"forces {force_error:.1e} (relative rms), energy {energy_error:.1e} kJ/mol"
        passed = bool(force_error <= allowed[0] and energy_error <= allowed[1])
        lines.append(Line(f"{name}: error against OpenMM", found, f"at most {allowed[0]:g}, {allowed[1]:.2g}", passed))
    return ready(*lines)


# ---- Free energies ----


def delta_g(result: Fields) -> Measured:
    if result["delta_g_error"] is None:
        raise ValueError(f"no free energy: {result['warnings']}")
    return Measured(result["delta_g"], result["delta_g_error"])


def hydration(setting: Setting, client: Client) -> Verdict:
    legs = "hydration-vacuum", "hydration"
    jobs = [client.submit(setting.library.load(leg), time=300 * setting.scale, frames_every=0) for leg in legs]
    vacuum, water = (delta_g(client.wait(job)) for job in jobs)
    references = [delta_g(setting.library.expected(leg)["free_energy"]) for leg in legs]
    what = "phenol: hydration free energy, kJ/mol"
    return ready(within_three_errors(what, vacuum.minus(water), references[0].minus(references[1]), "(OpenMM)"))


def umbrella(setting: Setting, client: Client) -> Verdict:
    result = client.run(setting.library.load("alanine-umbrella"), time=2000 * setting.scale)
    delta_g(result)
    found, expected = (
        [Measured(*pair) for pair in zip(source["free_energies"], source["free_energy_errors"], strict=True)]
        for source in (result, setting.library.expected("alanine-umbrella")["free_energy"])
    )
    gaps = [ours.minus(theirs) for ours, theirs in zip(found, expected, strict=True)]
    worst = max(range(1, len(gaps)), key=lambda k: abs(gaps[k].value) / gaps[k].error)
    what = f"alanine umbrella: window {worst}, the furthest off of {len(gaps)}, kJ/mol"
    return ready(within_three_errors(what, found[worst], expected[worst], "(OpenMM)"))


def error_bars(setting: Setting, client: Client) -> Verdict:
    stiffnesses, seeds = [100.0, 250.0, 600.0, 1500.0], max(4, round(400 * setting.scale))
    case, exact = synthetic.spring(stiffnesses), 1.5 * GAS_CONSTANT * 300 * np.log(stiffnesses[-1] / stiffnesses[0])
    results = []
    for first in range(0, seeds, 20):
        fields = {"time": 200, "equilibrate": 20, "exchange_every": 0.1, "frames_every": 0}
        jobs = [client.submit(case, seed=seed, **fields) for seed in range(first, min(first + 20, seeds))]
        results += [client.wait(job) for job in jobs]
    spread = float(
        np.sqrt(np.mean([((result["delta_g"] - exact) / result["delta_g_error"]) ** 2 for result in results]))
    )
    memory_of = np.median([result["samples"] / result["effective_samples"] for result in results])
    what = f"harmonic ladder, {seeds} seeds, {memory_of:.0f} samples to an independent one: true over stated error, rms"
    return ready(Line(what, f"{spread:.2f}", "0.85 to 1.2", 0.85 <= spread <= 1.2))
