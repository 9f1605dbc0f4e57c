"""Times hrex.openmmtools' sampler on an OpenFE hybrid System, with OpenFE's default settings.

host:  the sampler's own CPU time for an iteration. Steps are left out and energies are drawn at random, so this needs
       no card; swaps, coordinates, files and the online analysis are real.
speed: ns/day of the sampler, of `hrex run`, and of OpenFE's own sampler.
"""

import argparse
import csv
import json
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import mdtraj
import numpy as np
import openmm
from openfe.protocols.openmm_rfe import RelativeHybridTopologyProtocol
from openfe.protocols.openmm_rfe._rfe_utils.lambdaprotocol import RelativeAlchemicalState
from openfe.protocols.openmm_rfe.hybridtop_units import HybridTopologyMultiStateSimulationUnit as Unit
from openfe.protocols.openmm_utils.omm_compute import get_openmm_platform
from openfe.protocols.openmm_utils.settings_validation import convert_real_time_analysis_iterations
from openmmtools import cache, multistate, states

import hrex
from cases import SHIPPED, read_text
from hrex.openmmtools import ReplicaExchangeSampler

DEFAULTS = RelativeHybridTopologyProtocol.default_settings()
PICOSECONDS_EACH = DEFAULTS.simulation_settings.time_per_iteration.m_as("picosecond")


def read_ladder(case: Path, system: Any) -> list[Any]:
    with (case / "states.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    lambdas = {name: [float(row[name]) for row in rows] for name in rows[0] if name.startswith("lambda_")}
    constants = {"temperature": float(rows[0]["temperature"]) * openmm.unit.kelvin}
    alchemical = RelativeAlchemicalState.from_system(system)
    return list(states.create_thermodynamic_state_protocol(system, lambdas, constants, alchemical))


def create(kind: Any, case: Path, folder: Path, **place: str) -> Any:
    system, frame = (
        openmm.XmlSerializer.deserialize(read_text(case / f"{name}.xml.gz")) for name in ("system", "state")
    )
    simulation, output = DEFAULTS.simulation_settings, DEFAULTS.output_settings
    selection = mdtraj.load(case / "topology.pdb.gz").topology.select(output.output_indices)
    sampler = kind(
        mcmc_moves=Unit._get_integrator(DEFAULTS.integrator_settings, simulation, system),
        online_analysis_interval=convert_real_time_analysis_iterations(simulation)[0],
        **place,
    )
    start = states.SamplerState(frame.getPositions(asNumpy=True), box_vectors=frame.getPeriodicBoxVectors())
    sampler.create(read_ladder(case, system), start, Unit._get_reporter(folder, selection, output, simulation))
    return sampler


def host_work(case: Path, folder: Path, iterations: int, device: str) -> dict[str, float]:
    sampler = create(ReplicaExchangeSampler, case, folder, device=device)
    random, driver_clock = np.random.default_rng(1), []

    def no_steps(replicas: hrex.Replicas, steps: int, energies: bool) -> hrex.Stepped:
        """The energies of oscillators whose centres lie one standard deviation apart."""
        driver_clock.append(time.thread_time())
        now = replicas.read(positions=False, velocities=False)
        offsets = random.normal(now.states)[:, None] - np.arange(len(replicas))
        return hrex.Stepped(now.steps, now.kinetic_energies, now.volumes, offsets**2, offsets**2 / 2)

    with mock.patch.object(hrex.Replicas, "step", no_steps):
        sampler.extend(1)  # compiles the mixing
        driver_clock.clear()
        before = time.process_time()
        sampler.extend(iterations)
        seconds = time.process_time() - before
    return {
        "atoms": sampler._thermodynamic_states[0].n_particles,
        "host_ms": 1000 * seconds / iterations,
        "of_which_between_steps_ms": 1000 * float(np.diff(driver_clock).mean()),
    }


def ns_per_day(sampler: Any, iterations: int) -> float:
    sampler.extend(1)  # compiles kernels
    before = time.perf_counter()
    sampler.extend(iterations)
    return float(iterations * sampler.n_replicas * PICOSECONDS_EACH * 86.4 / (time.perf_counter() - before))


def speeds(case: Path, folder: Path, iterations: int, device: str) -> dict[str, float | None]:
    sampler = create(ReplicaExchangeSampler, case, folder / "hrexd", device=device)
    sampler.minimize(max_iterations=DEFAULTS.simulation_settings.minimization_steps)
    minimized = sampler.sampler_states
    ours = ns_per_day(sampler, iterations)
    sampler.close()
    whole_run = hrex.run(
        *(case / name for name in ("system.xml.gz", "state.xml.gz", "states.tsv")),
        time=iterations * PICOSECONDS_EACH,
        equilibrate=PICOSECONDS_EACH,
        exchange_every=PICOSECONDS_EACH,
        timestep=DEFAULTS.integrator_settings.timestep,
        constraint_tolerance=DEFAULTS.integrator_settings.constraint_tolerance,
        device=device,
    )
    stock = create(multistate.ReplicaExchangeSampler, case, folder / "openmm")
    stock.sampler_states = minimized
    platform = get_openmm_platform(device)
    stock.energy_context_cache = cache.ContextCache(platform, capacity=None, time_to_live=None)
    stock.sampler_context_cache = cache.ContextCache(platform, capacity=None, time_to_live=None)
    return {"sampler": ours, "hrex_run": whole_run.ns_per_day, "openfe": ns_per_day(stock, iterations)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["host", "speed"])
    parser.add_argument("--case", type=Path, default=SHIPPED / "rbfe-solvent", help="a folder like the default's")
    parser.add_argument("--iterations", type=int, default=2000, help="default: 2000, which is OpenFE's 5 ns")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    arguments = parser.parse_args()
    measure = host_work if arguments.what == "host" else speeds
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(arguments.case, Path(folder), arguments.iterations, arguments.device)))


if __name__ == "__main__":
    main()
