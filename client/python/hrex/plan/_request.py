"""What `hrex plan` was asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

GAP = 1.5  # nm


@dataclass(frozen=True)
class Request:
    """The fields are the command's options."""

    out: Path
    protein: Path | None = None
    protein_membrane: Path | None = None
    ligands: Sequence[Path] = ()
    cofactors: Sequence[Path] = ()
    edges: Path | None = None
    transformations: Sequence[Path] = ()
    overwrite: bool = False
    jobs: int | None = None
    mapper: str = "kartograf"
    network: str = "lomap"
    force_field: str | None = None
    charges: str | None = None
    cell: str = "tight"
    gap: float = GAP
    settings: Sequence[str] = ()

    @property
    def inputs(self) -> list[Path]:
        single = (self.protein, self.protein_membrane, self.edges)
        return [*filter(None, single), *self.ligands, *self.cofactors, *self.transformations]
