"""Between a job and openmmtools' files: new files give its inputs, and its samples fill those that OpenFE analyses."""

import contextlib
import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from openmm import unit
from openmmtools.multistate import MultiStateReporter
from openmmtools.states import SamplerState

from hrex._client import Client
from hrex._inputs import Fields, Integers, Reals, to_xml
from hrex._jobs import Job
from hrex._results import Result
from hrex._system import System
from hrex.openmmtools._translate import read_sampler_states, read_state, wrap_molecules

_FRAME_BYTES_AT_ONCE = 128 << 20


@dataclass(frozen=True, eq=False)
class Unsampled:
    """What a sampler's files hold when it has just been created."""

    states: list[Any]
    positions: Reals
    box: Reals
    frame_atoms: Integers
    moves: list[Any]
    options: Fields
    metadata: Fields

    @classmethod
    def read(cls, trajectory: Path, checkpoint: Path) -> "Unsampled":
        with contextlib.closing(MultiStateReporter(str(trajectory), "r", checkpoint_storage=checkpoint.name)) as files:
            start = read_sampler_states(files.read_sampler_states(0)[:1])
            return cls(
                states=files.read_thermodynamic_states()[0],
                positions=start.positions[0],
                box=start.boxes[0],
                frame_atoms=np.array(files.analysis_particle_indices, int),
                moves=files.read_mcmc_moves(),
                options=files.read_dict("options"),
                metadata=files.read_dict("metadata"),
            )


class Simulation:
    """A sampler's states and start, on a server."""

    def __init__(self, client: Client, unsampled: Unsampled) -> None:
        self._client, self._unsampled = client, unsampled
        self._system: System = client.load_system(to_xml(unsampled.states[0].get_system(remove_thermostat=True)))
        self._ladder = [read_state(state, self._system.parameters) for state in unsampled.states]
        self._box = unsampled.box if self._system.periodic else None
        self._molecules = self._system.molecules()

    def submit(self, options: Fields) -> Job:
        atoms = self._unsampled.frame_atoms
        options = options | ({"frame_atoms": atoms} if atoms.size else {"frames_every": 0.0})
        return self._client.submit(self._system, self._unsampled.positions, self._ladder, boxes=self._box, **options)

    def write_files(self, job: Job, result: Result, trajectory: Path, checkpoint: Path) -> None:
        """Iteration 0 is the start, and iteration n the job's sample n - 1. The last is the only other checkpoint."""
        unsampled, samples = self._unsampled, result.samples
        start = [_sampler_state(unsampled.positions, unsampled.box)] * len(self._ladder)
        states = np.vstack([np.arange(len(start)), samples.states])
        energies = np.concatenate([[self._start_energies()], samples.reduced_energies])
        files = MultiStateReporter(
            str(trajectory),
            "w",
            checkpoint_interval=len(samples),
            checkpoint_storage=checkpoint.name,
            analysis_particle_indices=unsampled.frame_atoms,
            position_interval=round(result.details["frames_every"] / result.details["exchange_every"]),
            velocity_interval=0,
        )
        with contextlib.closing(files):
            files.write_thermodynamic_states(unsampled.states, [])
            files.write_dict("options", unsampled.options)
            files.write_dict("metadata", unsampled.metadata)
            files.write_mcmc_moves(unsampled.moves)
            files.write_sampler_states(start, 0)
            for iteration, matrix in enumerate(energies):
                files.write_replica_thermodynamic_states(states[iteration], iteration)
                files.write_energies(matrix, np.ones(matrix.shape, "i1"), matrix[:, :0], iteration)
                swaps = (_swaps_before(iteration, each) for each in (samples.swaps_accepted, samples.swaps_proposed))
                files.write_mixing_statistics(*swaps, iteration)
            for sample, by_state in self._frames(job, result.details["frames"]):
                files.write_sampler_states([by_state[state] for state in samples.states[sample]], sample + 1)
            files.write_sampler_states([self._last_frame(job, state) for state in samples.states[-1]], len(samples))
            files.write_last_iteration(len(samples))

    def _start_energies(self) -> Reals:
        with self._system.define_states(self._ladder) as ladder:
            replica = ladder.create_replicas(self._unsampled.positions, boxes=self._box, states=[0])
            return np.repeat(replica.reduced_energies(), len(ladder), axis=0)

    def _frames(self, job: Job, count: int) -> Iterator[tuple[int, list[Any]]]:
        """Each sample that has frames, with one for each state. The reporter wants all atoms, and keeps only ours."""
        atoms = self._unsampled.frame_atoms
        molecules = np.unique(self._molecules[atoms], return_inverse=True)[1]
        at_once = max(1, _FRAME_BYTES_AT_ONCE // (12 * max(1, atoms.size) * len(self._ladder)))

        def padded(positions: Any, box: Reals) -> Any:
            whole = np.zeros_like(self._unsampled.positions)
            whole[atoms] = positions if self._box is None else wrap_molecules(positions, box, molecules)
            return _sampler_state(whole, self._unsampled.box if self._box is None else box)

        for first in range(0, count, at_once):
            tracks = [job.frames(state, first, min(count, first + at_once)) for state in range(len(self._ladder))]
            for frame, sample in enumerate(tracks[0].samples):
                yield int(sample), [padded(track.positions[frame], track.boxes[frame]) for track in tracks]

    def _last_frame(self, job: Job, state: int) -> Any:
        last = job.last_frame(int(state))
        if self._box is None:
            return _sampler_state(last.positions, self._unsampled.box, last.velocities)
        return _sampler_state(wrap_molecules(last.positions, last.box, self._molecules), last.box, last.velocities)


def _sampler_state(positions: Reals, box: Reals, velocities: Reals | None = None) -> Any:
    moving = None if velocities is None else unit.Quantity(velocities, unit.nanometer / unit.picosecond)
    return SamplerState(unit.Quantity(positions, unit.nanometer), moving, unit.Quantity(box, unit.nanometer))


def _swaps_before(iteration: int, counts: Integers) -> Integers:
    """openmmtools swaps before an iteration's steps, and hrexd after them. A job counts only neighbours' swaps."""
    between = counts[iteration - 2] if iteration >= 2 else np.zeros(counts.shape[1], counts.dtype)
    return np.diag(between, 1) + np.diag(between, -1)


def write_real_time_analysis(trajectory: Path, result: Fields) -> None:
    """Adds the job's own estimate to the YAML file in which OpenFE's users follow a run."""
    free_energies, errors = result["reduced_free_energies"], result["reduced_free_energy_errors"]
    if not free_energies:
        return
    seconds_left = datetime.timedelta(seconds=round(result["eta"] or 0))
    entry = {
        "iteration": result["samples"],
        "percent_complete": 100 * result["samples"] / result["total_samples"],
        "mbar_analysis": {
            "free_energy_in_kT": free_energies[-1],
            "standard_error_in_kT": errors[-1],
            "number_of_uncorrelated_samples": result["effective_samples"],
        },
        "timing_data": {"estimated_time_remaining": str(seconds_left), "ns_per_day": result["ns_per_day"]},
    }
    MultiStateReporter(str(trajectory)).write_current_statistics(entry)
