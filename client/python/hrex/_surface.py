"""Free-energy surfaces, as the server estimates them from what a run recorded."""

from dataclasses import dataclass, field

import numpy as np

from hrex._inputs import Fields, Integers, Reals


@dataclass(frozen=True, eq=False)
class Surface:
    """The free energy of each bin over one or two variables. Arrays have an axis for each."""

    variables: tuple[str, ...]
    units: tuple[str | None, ...]
    """None for a collective variable, which has the unit of its force's expression."""
    state: int | None
    """The state that it is of; None if it is without the ladder's umbrellas."""
    edges: tuple[Reals, ...] = field(repr=False)
    free_energies: Reals = field(repr=False)
    """In kJ/mol, less that of the `reference` bin. NaN without a sample."""
    errors: Reals = field(repr=False)
    """Standard errors of those differences. NaN where the samples do not determine them."""
    counts: Integers = field(repr=False)
    reference: tuple[int, ...] | None
    """The lowest bin that is well sampled."""

    @property
    def centres(self) -> tuple[Reals, ...]:
        return tuple((edges[:-1] + edges[1:]) / 2 for edges in self.edges)


def read_surface(reply: Fields) -> Surface:
    axes, reference = reply["axes"], reply["reference"]
    shape = tuple(axis["bins"] for axis in axes)
    return Surface(
        variables=tuple(axis["name"] for axis in axes),
        units=tuple(axis["unit"] for axis in axes),
        state=reply["state"],
        edges=tuple(np.linspace(axis["lower"], axis["upper"], axis["bins"] + 1) for axis in axes),
        free_energies=np.array(reply["free_energies"], float).reshape(shape),
        errors=np.array(reply["errors"], float).reshape(shape),
        counts=np.array(reply["counts"]).reshape(shape),
        reference=None if reference is None else tuple(map(int, np.unravel_index(reference, shape))),
    )


def read_surfaces(result: Fields) -> list[Surface]:
    return [read_surface(each) for each in result.get("surfaces") or ()]


def recorded_names(result: Fields) -> list[str]:
    return [text.partition("=")[0] for text in result.get("record") or ()]
