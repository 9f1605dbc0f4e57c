"""OpenFE's protocols, with its own set-up, settings and analysis, and the sampling on hrexd.

Saved transformations name these classes by module, so they must stay here.
"""

from typing import Any

import openfe
from hrex.errors import Unsupported

if not openfe.__version__.startswith("1.9."):  # the units build on its private methods
    raise ImportError(f"hrex.openfe needs OpenFE 1.9, but this is OpenFE {openfe.__version__}")

from openfe.protocols import openmm_afe, openmm_rfe

from hrex.openfe._units import move_to_hrexd, read_device

__all__ = ["AbsoluteSolvationProtocol", "RelativeHybridTopologyProtocol", "convert"]


def _check(settings: Any, prefix: str = "") -> None:
    read_device(getattr(settings, f"{prefix}engine_settings"), f"{prefix}engine_settings")
    method = getattr(settings, f"{prefix}simulation_settings").sampler_method
    if method.lower() not in ("repex", "independent"):
        raise Unsupported(f"{prefix}simulation_settings.sampler_method: hrexd has repex and independent, not {method}")


class RelativeHybridTopologyProtocol(openmm_rfe.RelativeHybridTopologyProtocol):  # type: ignore[misc]
    """Relative free energies, with all repeats on one card at once."""

    def _validate(self, **arguments: Any) -> None:
        _check(self.settings)
        if self.settings.alchemical_settings.endstate_dispersion_correction:
            raise Unsupported(
                "alchemical_settings.endstate_dispersion_correction: OpenFE 1.9's analysis fails on unsampled states"
            )
        super()._validate(**arguments)

    def _create(self, *arguments: Any, **options: Any) -> list[Any]:
        return move_to_hrexd(super()._create(*arguments, **options))


class AbsoluteSolvationProtocol(openmm_afe.AbsoluteSolvationProtocol):  # type: ignore[misc]
    """Solvation free energies, with all repeats of a leg on one card at once."""

    def _validate(self, **arguments: Any) -> None:
        _check(self.settings, "solvent_")
        _check(self.settings, "vacuum_")
        super()._validate(**arguments)

    def _create(self, *arguments: Any, **options: Any) -> list[Any]:
        return move_to_hrexd(super()._create(*arguments, **options))


def convert(transformation: Any) -> Any:
    """The same Transformation, with hrexd's protocol in place of OpenFE's."""
    protocol = transformation.protocol
    for ours in (RelativeHybridTopologyProtocol, AbsoluteSolvationProtocol):
        if type(protocol) in (ours, ours.__base__):
            return openfe.Transformation(
                stateA=transformation.stateA,
                stateB=transformation.stateB,
                mapping=transformation.mapping,
                protocol=ours(protocol.settings),
                name=transformation.name,
                validate=True,
            )
    raise Unsupported(f"hrexd has no counterpart of {type(protocol).__name__}")
