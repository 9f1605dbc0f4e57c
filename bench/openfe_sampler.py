"""Times hrex.openmmtools' sampler on an OpenFE hybrid System, with OpenFE's default settings.

speed: ns/day of the sampler, of `hrex run`, and of OpenFE's own sampler; and what the sampler costs the host.
host:  that cost alone. Steps are left out and energies are drawn at random, so this needs no card; swaps, coordinates,
       files and the online analysis are real.
"""

import argparse
import contextlib
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import mdtraj
import numpy as np
import openmm
from openfe.protocols.openmm_rfe import RelativeHybridTopologyProtocol
from openfe.protocols.openmm_rfe._rfe_utils.lambdaprotocol import LambdaProtocol
from openfe.protocols.openmm_rfe.hybridtop_units import HybridTopologyMultiStateSimulationUnit as Unit
from openfe.protocols.openmm_utils.omm_compute import get_openmm_platform
from openmmtools import states

import hrex
from cases import SHIPPED, read_text
from hrex.openmmtools import ReplicaExchangeSampler

DEFAULTS = RelativeHybridTopologyProtocol.default_settings()
PICOSECONDS_EACH = DEFAULTS.simulation_settings.time_per_iteration.m_as("picosecond")


def create_stock(case: Path, folder: Path, device: str) -> Any:
    """OpenFE's HybridRepexSampler, made as its protocol makes it, but not minimised."""
    system, frame = (
        openmm.XmlSerializer.deserialize(read_text(case / f"{name}.xml.gz")) for name in ("system", "state")
    )
    simulation, output = DEFAULTS.simulation_settings, DEFAULTS.output_settings
    selection = mdtraj.load(case / "topology.pdb.gz").topology.select(output.output_indices)
    sampler = Unit._get_sampler(
        system=system,
        positions=frame.getPositions(asNumpy=True),
        lambdas=LambdaProtocol(windows=DEFAULTS.lambda_settings.lambda_windows),
        integrator=Unit._get_integrator(DEFAULTS.integrator_settings, simulation, system),
        reporter=Unit._get_reporter(folder, selection, output, simulation),
        simulation_settings=simulation,
        thermo_settings=DEFAULTS.thermo_settings,
        alchem_settings=DEFAULTS.alchemical_settings,
        platform=get_openmm_platform(device),
        restart=False,
        dry=True,
    )
    start = states.SamplerState(frame.getPositions(asNumpy=True), box_vectors=frame.getPeriodicBoxVectors())
    sampler.sampler_states = [start] * sampler.n_replicas
    return sampler


def create_ours(case: Path, folder: Path, device: str) -> ReplicaExchangeSampler:
    """On the files that OpenFE's sampler has created."""
    stock = create_stock(case, folder, "Reference")
    reporter, stock._reporter = stock._reporter, None
    reporter.close()
    return ReplicaExchangeSampler.from_storage(reporter, device=device)


def ns_per_day(sampler: Any, iterations: int) -> float:
    before = time.perf_counter()
    sampler.extend(iterations)
    return float(iterations * sampler.n_replicas * PICOSECONDS_EACH * 86.4 / (time.perf_counter() - before))


def time_ours(
    sampler: Any, iterations: int, step: Callable[..., hrex.Stepped] = hrex.Replicas.step
) -> dict[str, float]:
    """`host_ms` is this process's CPU time. The pauses are wall time in which the device has no steps to do."""
    starts, ends = [], []

    def timed_step(*arguments: Any, **options: Any) -> hrex.Stepped:
        starts.append(time.perf_counter())
        stepped = step(*arguments, **options)
        ends.append(time.perf_counter())
        return stepped

    before = time.process_time()
    with mock.patch.object(hrex.Replicas, "step", timed_step):
        speed = ns_per_day(sampler, iterations)
    pauses = 1000 * np.subtract(starts[1:], ends[:-1])
    return {
        "sampler": speed,
        "host_ms": 1000 * (time.process_time() - before) / iterations,
        "steps_ms": 1000 * float(np.subtract(ends, starts).mean()),
        "pause_mean_ms": float(pauses.mean()),
        "pause_median_ms": float(np.median(pauses)),
        "pause_longest_ms": float(pauses.max()),
    }


def time_hrex_run(case: Path, iterations: int, device: str) -> float | None:
    return hrex.run(
        *(case / name for name in ("system.xml.gz", "state.xml.gz", "states.tsv")),
        time=iterations * PICOSECONDS_EACH,
        sampling="plain",
        equilibrate=PICOSECONDS_EACH,
        exchange_every=PICOSECONDS_EACH,
        timestep=DEFAULTS.integrator_settings.timestep,
        constraint_tolerance=DEFAULTS.integrator_settings.constraint_tolerance,
        device=device,
    ).ns_per_day


def speeds(case: Path, folder: Path, iterations: int, stock_iterations: int, device: str) -> dict[str, float | None]:
    sampler = create_ours(case, folder / "hrexd", device)
    sampler.minimize(max_iterations=DEFAULTS.simulation_settings.minimization_steps)
    sampler.extend(1)  # compiles kernels
    ours = time_ours(sampler, iterations)
    sampler.close()
    stock = create_stock(case, folder / "openmm", device)
    stock.sampler_states = sampler.sampler_states
    stock._replica_thermodynamic_states = sampler._replica_thermodynamic_states
    stock.extend(1)
    return {**ours, "openfe": ns_per_day(stock, stock_iterations), "hrex_run": time_hrex_run(case, iterations, device)}


def host_work(case: Path, folder: Path, iterations: int, device: str) -> dict[str, float]:
    sampler, random = create_ours(case, folder, device), np.random.default_rng(1)

    def no_steps(replicas: hrex.Replicas, steps: int, energies: bool) -> hrex.Stepped:
        """The energies of oscillators whose centres lie one standard deviation apart."""
        now = replicas.read(positions=False, velocities=False)
        offsets = random.normal(now.states)[:, None] - np.arange(len(replicas))
        return hrex.Stepped(now.steps, now.kinetic_energies, now.volumes, offsets**2, offsets**2 / 2)

    with contextlib.closing(sampler):
        time_ours(sampler, 2, no_steps)  # compiles the mixing
        return {"host_ms": time_ours(sampler, iterations, no_steps)["host_ms"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["host", "speed"])
    parser.add_argument("--case", type=Path, default=SHIPPED / "rbfe-solvent", help="a folder like the default's")
    parser.add_argument("--iterations", type=int, default=2000, help="at least 2; default: 2000, OpenFE's 5 ns")
    parser.add_argument("--stock-iterations", type=int, help="of OpenFE's own sampler; default: as many")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        common = options.case, Path(folder), options.iterations
        if options.what == "host":
            print(json.dumps(host_work(*common, options.device)))
        else:
            print(json.dumps(speeds(*common, options.stock_iterations or options.iterations, options.device)))


if __name__ == "__main__":
    main()
