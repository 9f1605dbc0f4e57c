"""The units that take the place of OpenFE's simulation units.

gufe runs one unit at a time. So one unit has all repeats of a leg sampled at once, and a small unit for each repeat
passes its files on to OpenFE's analysis. That unit also samples its repeat anew, alone, if it has failed.
"""

from collections.abc import Sequence
from typing import Any

import gufe

from hrex._inputs import Fields
from hrex.openfe._legs import Leg, legs_of
from hrex.openfe._repeats import Repeat, sample


def _leg_of(setup: Any, name: str) -> Leg:
    return next(leg for leg in legs_of(setup.inputs["protocol"]) if leg.kind.name == name)


class SamplingUnit(gufe.ProtocolUnit):  # type: ignore[misc]
    """Its output has the folder of each repeat that succeeded, and None for any other."""

    def _execute(self, ctx: Any, *, leg: str, names: list[str], setups: list[Any]) -> Fields:
        repeats = [
            Repeat(_leg_of(setup, leg), setup, name, ctx.shared / f"repeat_{index}")
            for index, (setup, name) in enumerate(zip(setups, names, strict=True))
        ]
        sample(repeats, ctx, self.logger)
        for repeat in repeats:
            if repeat.failure:
                self.logger.error("%s has failed, and will be sampled anew: %s", repeat.name, repeat.failure)
        return {"folders": [repeat.folder if repeat.is_done else None for repeat in repeats]}


class RepeatUnit(gufe.ProtocolUnit):  # type: ignore[misc]
    """Has the outputs of OpenFE's simulation unit, and under `hrexd` its job's server, number and warnings."""

    def _execute(self, ctx: Any, *, leg: str, index: int, setup: Any, sampling: Any) -> Fields:
        repeat = Repeat(_leg_of(setup, leg), setup, self.name, sampling.outputs["folders"][index] or ctx.shared)
        sample([repeat], ctx, self.logger)
        if repeat.failure:
            raise repeat.failure
        labels = {name: setup.inputs[name] for name in ("repeat_id", "generation")}
        return {**labels, **repeat.leg.outputs(repeat.folder), "hrexd": repeat.record}


def move_to_hrexd(legs: Sequence[Leg], units: Sequence[Any]) -> list[Any]:
    """OpenFE's units, with ours between each set-up and its analysis."""
    replaced: dict[Any, Any] = {}
    sampling_units = []
    for kind in (leg.kind for leg in legs):
        simulations = [unit for unit in units if isinstance(unit, kind.unit)]
        setups, names = [unit.inputs[kind.setup_input] for unit in simulations], [unit.name for unit in simulations]
        sampling = SamplingUnit(
            name=f"hrexd Sampling: all {kind.name} repeats", leg=kind.name, names=names, setups=setups
        )
        sampling_units.append(sampling)
        for index, (unit, setup) in enumerate(zip(simulations, setups, strict=True)):
            replaced[unit] = RepeatUnit(name=unit.name, leg=kind.name, index=index, setup=setup, sampling=sampling)
    for unit in units:
        upstream = {name: each for name, each in unit.inputs.items() if isinstance(each, gufe.ProtocolUnit)}
        if moved := {name: replaced[each] for name, each in upstream.items() if each in replaced}:
            replaced[unit] = type(unit)(name=unit.name, **unit.inputs | moved)
    return [*(replaced.get(unit, unit) for unit in units), *sampling_units]
