"""What a verification found, as text and as JSON."""

import math
from dataclasses import dataclass
from typing import Any

from hrex._text import align
from hrex.verify._checks import Check

_NOTABLE_SCATTER = 0.1  # kJ/mol


@dataclass(frozen=True)
class Verdict:
    device: str
    precision: str
    openmm_version: str
    platform: str
    platform_precision: str
    pme_grid: tuple[int, ...] | None
    openmm_scatter: float
    """How much OpenMM's energy of the first state changes as the system is moved through a triclinic box."""
    by_force: list[Check]
    """Each force's energy, in the state where it agrees least."""
    forces: list[Check]
    """The rms force and the worst atom's, likewise."""
    energies: list[Check]
    """One for each state: the energy of the first that has no clash, and each other's minus that."""

    @property
    def checks(self) -> list[Check]:
        return [*self.by_force, *self.forces, *self.energies]

    @property
    def agree(self) -> bool:
        return all(check.agrees for check in self.checks) and any(check.error is not None for check in self.energies)

    def to_json(self) -> dict[str, Any]:
        lists = {
            name: [_finite({**vars(check), "agrees": check.agrees}) for check in getattr(self, name)]
            for name in ("by_force", "forces", "energies")
        }
        return _finite({"agree": self.agree, **vars(self), **lists})

    def __str__(self) -> str:
        has_term = any(abs(check.net_charge_term) >= 5e-5 for check in self.checks)
        header = ["kJ/mol and nm", "state", "hrexd", *["net charge"] * has_term, "OpenMM", "error", "allowed", ""]
        lines = [
            f"hrexd on {self.device} ({self.precision}) against OpenMM {self.openmm_version}"
            f" on {self.platform} ({self.platform_precision})"
        ]
        if self.pme_grid:
            lines.append(f"Both use a PME grid of {' × '.join(map(str, self.pme_grid))}.")
        if has_term:
            lines.append("This OpenMM lacks PME's net-charge term. That part of hrexd's energy is shown apart.")
        if self.openmm_scatter > _NOTABLE_SCATTER:
            lines.append(
                f"OpenMM's own energy varies by {self.openmm_scatter:.2f} kJ/mol as the system is moved through the"
                " triclinic box, and the allowances are wider for it."
            )
        lines += ["", *align([header, *(_cells(check, has_term) for check in self.checks)]), ""]
        if any(check.error is None for check in self.checks):
            lines.append("Where atoms clash, energies are enormous or not numbers, and are not compared.")
        return "\n".join([*lines, self._conclusion()])

    def _conclusion(self) -> str:
        if faults := sum(not check.agrees for check in self.checks):
            return f"They DISAGREE in {faults} of {len(self.checks)} checks."
        return "They agree." if self.agree else "No state could be compared: minimise the structure first."


def _finite(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: None if isinstance(x, float) and not math.isfinite(x) else x for name, x in fields.items()}


def _number(value: float) -> str:
    return f"{value:.4f}" if abs(value) < 1e9 else f"{value:.4e}"


def _cells(check: Check, has_term: bool) -> list[str]:
    values = map(_number, [check.hrexd, *[check.net_charge_term] * has_term, check.openmm])
    if check.error is None:
        return [check.name, str(check.state), *values, "", "", "clash"]
    errors = f"{check.error:.1e}", f"{check.allowed:.1e}"
    return [check.name, str(check.state), *values, *errors, "ok" if check.agrees else "DIFFERS"]
