"""The legs of OpenFE's protocols: their settings in hrexd's terms, and how to have OpenFE create a sampler's files."""

import contextlib
import functools
import importlib
import logging
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gufe

import openfe
from hrex._inputs import Fields
from hrex.errors import Unsupported

_SAMPLING_METHOD = "_run_simulation"  # of OpenFE's simulation units: the one private name that this package needs


@dataclass(frozen=True)
class _LegKind:
    name: str
    protocol: type
    unit: Any
    setup_input: str
    """The name under which the simulation unit takes its set-up."""


def _find_kinds(package: str, protocol: str, setup_input: str, **units: str) -> list[_LegKind]:
    def find(*path: str) -> Any:
        try:
            return functools.reduce(getattr, path, importlib.import_module(f"openfe.protocols.{package}"))
        except (AttributeError, ModuleNotFoundError) as error:
            raise ImportError(
                f"hrex.openfe needs {'.'.join((package, *path))}, which OpenFE 1.13 has and {openfe.__version__} lacks"
            ) from error

    for unit in units.values():
        find(unit, _SAMPLING_METHOD)
    return [_LegKind(name, find(protocol), find(unit), setup_input) for name, unit in units.items()]


_KINDS = [
    *_find_kinds(
        "openmm_rfe", "RelativeHybridTopologyProtocol", "setup_results", hybrid="HybridTopologyMultiStateSimulationUnit"
    ),
    *_find_kinds(
        "openmm_afe",
        "AbsoluteSolvationProtocol",
        "setup_results",
        solvent="AHFESolventSimUnit",
        vacuum="AHFEVacuumSimUnit",
    ),
    *_find_kinds(
        "openmm_afe",
        "AbsoluteBindingProtocol",
        "setup_results",
        solvent="ABFESolventSimUnit",
        complex="ABFEComplexSimUnit",
    ),
    *_find_kinds(
        "openmm_septop", "SepTopProtocol", "setup", solvent="SepTopSolventRunUnit", complex="SepTopComplexRunUnit"
    ),
]


@contextlib.contextmanager
def _platform_warning_silenced() -> Iterator[None]:
    """OpenFE says that any platform but CUDA is slow, as a warning and on the root logger."""
    root, discard, text = logging.getLogger(), logging.NullHandler(), "Non-CUDA platform"

    def is_other(record: logging.LogRecord) -> bool:
        return not record.getMessage().startswith(text)

    root.addHandler(discard)  # else logging would add a handler for good, and print each later line twice
    root.addFilter(is_other)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", text)
            yield
    finally:
        root.removeFilter(is_other)
        root.removeHandler(discard)


@dataclass(frozen=True)
class Leg:
    kind: _LegKind
    protocol: Any

    def _group_name(self, group: str) -> str:
        own = f"{self.kind.name}_{group}_settings"
        return own if hasattr(self.protocol.settings, own) else f"{group}_settings"

    def settings(self, group: str) -> Any:
        """The leg's own `engine`, `output` or other settings, or else those that it shares."""
        return getattr(self.protocol.settings, self._group_name(group))

    def _refusal(self, group: str, name: str, reason: str) -> Unsupported:
        return Unsupported(f"{self._group_name(group)}.{name}: {reason}")

    @property
    def device(self) -> str:
        engine = self.settings("engine")
        platform, cards = (engine.compute_platform or "auto").lower(), engine.gpu_device_index
        if platform not in ("auto", "cpu", "cuda"):
            raise self._refusal("engine", "compute_platform", f"hrexd has cuda and cpu, not {platform}")
        if platform == "cpu" or not cards:
            return platform
        if len(cards) > 1:
            raise self._refusal("engine", "gpu_device_index", f"hrexd samples a leg on one card, not on {cards}")
        return f"cuda:{cards[0]}"

    def run_options(self) -> Fields:
        """Those of `Client.submit` that the settings decide."""
        simulation, integrator, output = map(self.settings, ("simulation", "integrator", "output"))
        method = simulation.sampler_method.lower()
        if method not in ("repex", "independent"):
            raise self._refusal("simulation", "sampler_method", f"hrexd has repex and independent, not {method}")
        options = {
            "device": self.device,
            "sampling": "independent" if method == "independent" else "auto",
            "time": simulation.production_length,
            "equilibrate": simulation.equilibration_length,
            "exchange_every": simulation.time_per_iteration,
            "timestep": integrator.timestep,
            "friction": integrator.langevin_collision_rate,
            "constraint_tolerance": integrator.constraint_tolerance,
            "frames_every": output.positions_write_frequency or 0.0,
        }
        if simulation.early_termination_target_error and simulation.real_time_analysis_interval:
            options["until_error"] = simulation.early_termination_target_error
            options["min_time"] = min(simulation.real_time_analysis_minimum_time, simulation.production_length)
        return options

    def check(self) -> None:
        """Refuses settings that a job cannot honour, before any set-up."""
        self.run_options()
        integrator = self.settings("integrator")
        if self.settings("output").velocities_write_frequency:
            raise self._refusal("output", "velocities_write_frequency", "a job's frames have no velocities")
        if integrator.reassign_velocities and not integrator.langevin_collision_rate:
            reason = "a job keeps its velocities, so langevin_collision_rate must be above zero"
            raise self._refusal("integrator", "reassign_velocities", reason)
        if getattr(self.settings("alchemical"), "endstate_dispersion_correction", False):
            reason = "a job has no states with another System"
            raise self._refusal("alchemical", "endstate_dispersion_correction", reason)

    def files(self, folder: Path) -> tuple[Path, Path]:
        """The trajectory and the checkpoint."""
        output = self.settings("output")
        return folder / output.output_filename, folder / output.checkpoint_storage_filename

    def outputs(self, folder: Path) -> Fields:
        """What the analysis unit wants of a simulation unit that ran in this folder."""
        trajectory, checkpoint = self.files(folder)
        if self.kind.name == "hybrid":
            return {"nc": trajectory, "checkpoint": checkpoint}
        return {"simtype": self.kind.name, "trajectory": trajectory, "checkpoint": checkpoint}

    def create_files(self, setup: Any, folder: Path, scratch: Path) -> None:
        """Runs OpenFE's simulation unit up to where it would sample. The files then have the states and the start."""
        inputs = setup.inputs | {self.kind.setup_input: setup}
        is_hybrid = self.kind.name == "hybrid"
        if is_hybrid:  # nothing else of this protocol needs a card for OpenMM, and the host may have none
            settings = self.protocol.settings.unfrozen_copy()
            settings.engine_settings.compute_platform = "cpu"
            inputs["protocol"] = self.kind.protocol(settings)
        unit = self.kind.unit(**inputs)
        setattr(unit, _SAMPLING_METHOD, lambda *arguments, **options: None)
        if is_hybrid:
            unit.run = functools.partial(unit.run, dry=True)  # else OpenMM would minimise each window
        with _platform_warning_silenced() if is_hybrid else contextlib.nullcontext():
            unit.execute(context=gufe.Context(shared=folder, scratch=scratch), raise_error=True, **inputs)


def legs_of(protocol: Any) -> list[Leg]:
    return [Leg(kind, protocol) for kind in _KINDS if isinstance(protocol, kind.protocol)]
