"""What a run yields. These hold plain data, and outlive their client."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hrex._inputs import Fields, Indices, Integers, Reals, to_indices
from hrex._surface import Surface, read_surfaces
from hrex._work import Work
from hrex.errors import BadInput

if TYPE_CHECKING:
    import pandas

Record = TypeVar("Record")


def build(kind: type[Record], reply: Mapping[str, Any], **given: Any) -> Record:
    """A dataclass from those fields of a reply that it knows. Any that the reply lacks are None."""
    names = (each.name for each in dataclasses.fields(kind))  # type: ignore[arg-type]
    return kind(**{name: given[name] if name in given else reply.get(name) for name in names})


@dataclass(frozen=True)
class State:
    """A row of a ladder."""

    temperature: float
    pressure: float | None
    parameters: dict[str, float]


def read_states(rows: Iterable[Fields]) -> list[State]:
    return [build(State, row) for row in rows]


def _describe_range(values: list[float], unit: str) -> str:
    return f"{min(values):g} {unit}" if min(values) == max(values) else f"{min(values):g} to {max(values):g} {unit}"


def describe_conditions(states: list[State]) -> str:
    """A line with their temperatures and pressures, as `hrex run` prints it."""
    pressures = [state.pressure for state in states if state.pressure is not None]
    pressure = _describe_range(pressures, "bar") if pressures else "none (no barostat)"
    return f"Temperature: {_describe_range([state.temperature for state in states], 'K')}; pressure: {pressure}"


@dataclass(frozen=True, eq=False)
class Samples:
    """One row for each iteration after equilibration, taken before its exchange."""

    ladder: list[State] = field(repr=False)
    times: Reals
    reduced_energies: Reals
    """[sample, replica, state]: (U + pV) / kT. NaN where `nearby_states` left a state out. With K states, repeat n
    has the K replicas from n * K."""
    states: Integers
    """[sample, replica]: where each replica was. The next three have this shape too."""
    potential_energies: Reals
    kinetic_energies: Reals
    volumes: Reals
    swaps_proposed: Integers
    """[sample, state]: between a state and the next."""
    swaps_accepted: Integers
    variables: dict[str, Reals] = field(default_factory=dict)
    """[sample, replica] of each quantity that the run recorded, by its name."""
    unbiased_energies: Reals | None = None
    """[sample, replica]: in a ladder of umbrellas that records, the reduced energy without them."""

    def __len__(self) -> int:
        return len(self.times)

    def _order(self) -> Integers:
        """Of the flattened (sample, replica) pairs: by state, and then by time."""
        return np.argsort(self.states.ravel(), kind="stable")

    def _by_state(self) -> Reals:
        """[sample, state], in that order."""
        return self.reduced_energies.reshape(-1, len(self.ladder))[self._order()]

    def for_pymbar(self, states: Indices | None = None) -> tuple[Reals, Integers]:
        """`u_kn` and `N_k`, for `pymbar.MBAR(*samples.for_pymbar())`. They are not thinned. Given `states`, it has
        only those and their samples; a run with `nearby_states` needs some that are all that near to each other."""
        everyone = np.arange(len(self.ladder))
        chosen = everyone if states is None else np.unique(to_indices("states", states))
        if not np.isin(chosen, everyone).all():
            raise BadInput(f"states: there is no state {chosen[-1]} in a ladder of {len(everyone)}")
        energies = self._by_state()
        if states is not None:
            energies = energies[np.isin(np.sort(self.states, axis=None), chosen)][:, chosen]
        if np.isnan(energies).any():
            raise BadInput(
                "this run evaluated only nearby states, and MBAR would be biased without the others: "
                "use for_bar(state), or name some neighbouring states"
            )
        return energies.T, np.bincount(self.states.flat, minlength=len(everyone))[chosen]

    def for_bar(self, state: int) -> tuple[Reals, Reals]:
        """`w_F` and `w_R` between a state and the next, for `pymbar.bar(*samples.for_bar(state))`."""
        if not 0 <= state < len(self.ladder) - 1:
            raise BadInput(f"state: {state} has no next one in a ladder of {len(self.ladder)}")
        lower, upper = (self.reduced_energies[self.states == each, state : state + 2] for each in (state, state + 1))
        return lower[:, 1] - lower[:, 0], upper[:, 0] - upper[:, 1]

    def for_alchemlyb(self) -> "pandas.DataFrame":
        """The `u_nk` of alchemlyb's estimators. States are labelled by the parameters that vary, or by their number if
        those do not tell them apart. After a run with `nearby_states` it has gaps, and suits only the BAR estimator."""
        import pandas

        temperatures = {state.temperature for state in self.ladder}
        if len(temperatures) > 1:
            raise BadInput("alchemlyb needs all states at one temperature: use for_pymbar()")
        labels = pandas.DataFrame([state.parameters for state in self.ladder])
        labels = labels.loc[:, labels.nunique() > 1]
        if labels.empty or labels.duplicated().any():
            labels = pandas.DataFrame({"state": np.arange(len(self.ladder), dtype=float)})
        order = self._order()
        index = labels.iloc[self.states.ravel()[order]].copy()
        index.insert(0, "time", self.times[order // self.states.shape[1]])
        columns = [row if len(row) > 1 else row[0] for row in labels.itertuples(index=False, name=None)]
        table = pandas.DataFrame(
            self._by_state(), pandas.MultiIndex.from_frame(index), pandas.Index(columns, tupleize_cols=False)
        )
        table.attrs = {"temperature": temperatures.pop(), "energy_unit": "kT"}
        return table


@dataclass(frozen=True, eq=False)
class Frames:
    """A track: one state of a ladder, or one copy in plain dynamics. Molecules are whole, and not wrapped."""

    samples: Integers
    """[frame]: the sample that each belongs to."""
    positions: NDArray[np.float32]
    boxes: Reals


@dataclass(frozen=True, eq=False)
class LastFrame:
    """A track at the last checkpoint, in full precision."""

    positions: Reals
    velocities: Reals
    box: Reals
    step: int
    time: float
    replica: int
    state: int


@dataclass(frozen=True, eq=False)
class Result:
    """A job's estimates. A value that the samples do not determine is NaN in an array, and None elsewhere."""

    job: int
    status: str
    delta_g: float | None
    """The last state minus the first, in kJ/mol. None if their temperatures differ; the next lists, if any do."""
    delta_g_error: float | None
    free_energies: Reals | None = field(repr=False)
    free_energy_errors: Reals | None = field(repr=False)
    reduced_free_energies: Reals | None = field(repr=False)
    reduced_free_energy_errors: Reals | None = field(repr=False)
    acceptance: Reals | None = field(repr=False)
    overlap: Reals | None = field(repr=False)
    effective_samples: float | None
    warnings: list[str]
    ns_per_day: float | None
    seed: int
    digest: str | None
    states: list[State] = field(repr=False)
    samples: Samples = field(repr=False)
    work: Work | None = field(repr=False)
    """Of each switch, in a run with `switch_time`. Its `states` and `samples` are those of the two end states."""
    details: Fields = field(repr=False)
    """The server's whole reply: what result.json holds."""

    @property
    def estimator(self) -> str | None:
        """mbar; bar for the sum between neighbours that a run with `nearby_states` has; or switching."""
        return self.details.get("estimator")

    @property
    def dropped_samples(self) -> int:
        """How many of the first `samples` the estimates leave out, as equilibration."""
        return int(self.details.get("dropped_samples") or 0)

    @property
    def repeat_delta_g(self) -> Reals | None:
        """`delta_g` from each repeat alone; None without `repeats`."""
        values = self.details.get("repeat_delta_g")
        return None if values is None else np.array(values, float)

    @property
    def motions(self) -> list[Fields]:
        """The slow motions that the run found, with their wells, populations and transitions."""
        return list(self.details.get("motions") or ())

    @property
    def surfaces(self) -> list[Surface]:
        """The free energy along each recorded quantity, and then over the first two."""
        return read_surfaces(self.details)

    def surface(self, *variables: str) -> Surface:
        """The one of `surfaces` that is over these. `Job.surface` makes others."""
        surfaces = {each.variables: each for each in self.surfaces}
        if variables not in surfaces:
            known = "; ".join(" and ".join(names) for names in surfaces) or "nothing"
            raise BadInput(f"the result has no surface over {' and '.join(variables)}, but over {known}")
        return surfaces[variables]

    @property
    def notes(self) -> list[str]:
        """Where the run departed from the letter of the XML, such as in leaving the centre of mass free."""
        return list(self.details.get("notes", ()))

    @property
    def moves(self) -> dict[str, int]:
        """Counts of local MD and water exchange, over all replicas."""
        return dict(self.details.get("moves") or {})


def read_result(reply: Fields, samples: Samples, work: Work | None) -> Result:
    lists = ("free_energies", "free_energy_errors", "reduced_free_energies", "reduced_free_energy_errors")
    arrays = {
        name: np.array(reply[name], float) for name in (*lists, "acceptance", "overlap") if reply[name] is not None
    }
    return build(Result, reply, **arrays, states=samples.ladder, samples=samples, work=work, details=reply)
