"""OpenFE's protocols, with its own set-up, settings and analysis, and the sampling as stored jobs on hrexd.

Saved transformations name these classes by module, so they must stay here.
"""

from typing import Any

from hrex.errors import Unsupported
from hrex.openfe._legs import legs_of  # first, since it says what another release of OpenFE lacks

# isort: split
from openfe.protocols import openmm_afe, openmm_rfe, openmm_septop

import openfe
from hrex.openfe._units import move_to_hrexd

__all__ = [
    "AbsoluteBindingProtocol",
    "AbsoluteSolvationProtocol",
    "RelativeHybridTopologyProtocol",
    "SepTopProtocol",
    "convert",
]


class _OnHrexd:
    """Overrides the two methods that gufe has authors of protocols write."""

    def _validate(self, **arguments: Any) -> None:
        for leg in legs_of(self):
            leg.check()
        super()._validate(**arguments)  # type: ignore[misc]

    def _create(self, *arguments: Any, **options: Any) -> list[Any]:
        return move_to_hrexd(legs_of(self), super()._create(*arguments, **options))  # type: ignore[misc]


class RelativeHybridTopologyProtocol(_OnHrexd, openmm_rfe.RelativeHybridTopologyProtocol):  # type: ignore[misc]
    """Relative free energies, by a hybrid topology."""


class AbsoluteSolvationProtocol(_OnHrexd, openmm_afe.AbsoluteSolvationProtocol):  # type: ignore[misc]
    """Solvation free energies."""


class AbsoluteBindingProtocol(_OnHrexd, openmm_afe.AbsoluteBindingProtocol):  # type: ignore[misc]
    """Absolute binding free energies."""


class SepTopProtocol(_OnHrexd, openmm_septop.SepTopProtocol):  # type: ignore[misc]
    """Relative binding free energies, by separated topologies."""


def convert(transformation: Any) -> Any:
    """The same Transformation, with hrexd's protocol in place of OpenFE's."""
    protocol = transformation.protocol
    for ours in (RelativeHybridTopologyProtocol, AbsoluteSolvationProtocol, AbsoluteBindingProtocol, SepTopProtocol):
        if type(protocol) in (ours, ours.__bases__[-1]):
            return openfe.Transformation(
                stateA=transformation.stateA,
                stateB=transformation.stateB,
                mapping=transformation.mapping,
                protocol=ours(protocol.settings),
                name=transformation.name,
                validate=True,
            )
    raise Unsupported(f"hrexd has no counterpart of {type(protocol).__name__}")
