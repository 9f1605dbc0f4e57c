"""When a campaign in rounds ends: at an error of its ligands, or at a sum of GPU time."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from hrex._inputs import Quantity, to_real
from hrex.campaign._table import KJ_PER_KCAL
from hrex.errors import BadInput

USUAL_ERROR = 0.25 * KJ_PER_KCAL
_SECONDS = {"s": 1.0, "min": 60.0, "h": 3600.0}
_KJ_PER_MOL = {"kJ": 1.0, "kJ/mol": 1.0, "kcal": KJ_PER_KCAL, "kcal/mol": KJ_PER_KCAL}


@dataclass(frozen=True)
class Goal:
    error: float | None = USUAL_ERROR
    """That no ligand is to exceed, in kJ/mol. With None, all the seconds are spent."""
    seconds: float | None = None
    """Of GPU time, in all calls together. None leaves the limit to the legs' costs."""


def _read_amount(name: str, value: Quantity, unit: str, factors: Mapping[str, float]) -> float | None:
    if value is None:
        return None
    if isinstance(value, str):
        found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(\S+)\s*", value)
        factor = found and next((factors[each] for each in factors if each.lower() == found[2].lower()), None)
        if not found or not factor:
            raise BadInput(f"{name}: {value!r} is not a number with one of the units {', '.join(factors)}")
        amount = float(found[1]) * factor
    else:
        amount = to_real(name, value, unit)
    if not 0 < amount < math.inf:
        raise BadInput(f"{name}: must be positive")
    return amount


def read_goal(target_error: Quantity, budget: Quantity) -> Goal:
    error = _read_amount("target_error", target_error, "kilojoule/mole", _KJ_PER_MOL)
    seconds = _read_amount("budget", budget, "second", _SECONDS)
    return Goal(error, seconds) if error or seconds else Goal()


def duration_text(seconds: float) -> str:
    """As --budget takes it."""
    unit = "s" if seconds < 120 else "min" if seconds < 3 * 3600 else "h"
    return f"{seconds / _SECONDS[unit]:.1f}".removesuffix(".0") + unit
