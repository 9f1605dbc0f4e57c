"""The pictures of a run's free-energy surfaces."""

from collections.abc import Iterable

import numpy as np

from hrex._inputs import Fields, Reals
from hrex._surface import Surface, read_surfaces
from hrex.report._html import Markup, picture
from hrex.report._plots import BLUE, begin, finish

_FEWEST_SAMPLES = 5  # in a bin that is drawn


def _labels(surface: Surface) -> list[str]:
    return [f"{name} ({unit})" if unit else name for name, unit in zip(surface.variables, surface.units, strict=True)]


def _shown(surface: Surface, values: Reals) -> Reals:
    return np.where((surface.counts >= _FEWEST_SAMPLES) & np.isfinite(surface.errors), values, np.nan)


def _profile(surface: Surface) -> str:
    figure, axes = begin(_labels(surface)[0], "free energy (kJ/mol)")
    (centres,), values = surface.centres, _shown(surface, surface.free_energies)
    axes.fill_between(centres, values - surface.errors, values + surface.errors, color=BLUE, alpha=0.25, linewidth=0)
    axes.plot(centres, values, "o-", color=BLUE, markersize=2)
    return finish(figure)


def _map(surface: Surface, values: Reals, colours: str) -> str:
    first, second = _labels(surface)
    figure, axes = begin(first, second)
    across, up = surface.edges
    extent = across[0], across[-1], up[0], up[-1]
    image = axes.imshow(
        _shown(surface, values).T, colours, extent=extent, origin="lower", aspect="auto", interpolation="none"
    )
    figure.colorbar(image, label="kJ/mol")
    return finish(figure)


def pictures(result: Fields) -> Iterable[Markup]:
    """The surface over two variables comes first."""
    for surface in sorted(read_surfaces(result), key=lambda each: -len(each.variables)):
        names = " and ".join(surface.variables)
        ensemble = "Without the umbrellas" if surface.state is None else f"Of state {surface.state}"
        caption = f"{ensemble}. Bins with under {_FEWEST_SAMPLES} samples are left out."
        if len(surface.variables) == 1:
            yield picture(f"Free energy along {names}", _profile(surface), f"{caption} The band is one standard error.")
        else:
            yield picture(f"Free energy over {names}", _map(surface, surface.free_energies, "viridis"), caption)
            yield picture("Its standard error", _map(surface, surface.errors, "Oranges"), "Relative to the lowest bin.")
