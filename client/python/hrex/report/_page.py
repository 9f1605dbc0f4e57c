"""Lays out a run's report."""

import math
from collections.abc import Iterable

from hrex._inputs import Fields
from hrex.report import _analysis, _plots, _surfaces, _switching
from hrex.report._html import HEAD, Markup, picture, table, tag
from hrex.report._run import Run

_KJ_PER_KCAL = 4.184
_MOTIONS_DRAWN = 12


def _with_error(value: float | None, error: float | None, scale: float = 1) -> str:
    if value is None or error is None:
        return "unknown"
    decimals = 2 if error < 1e-6 else max(2, -math.floor(math.log10(error * scale)))
    return f"{value * scale:.{decimals}f} ± {error * scale:.{decimals}f}"


def _answer(run: Run) -> list[Markup]:
    result = run.result
    value, error = result["delta_g"], result["delta_g_error"]
    if not len(run.states):
        headline, detail = "No samples yet", f"The run got as far as {result['phase']}."
    elif result["state_count"] == 1:
        headline, detail = "Plain dynamics", "There is one state, and so no free energy."
    elif result["states"][0]["temperature"] != result["states"][-1]["temperature"]:
        headline, detail = "A ladder of temperatures", "Free energies are in units of each state's own kT."
    elif run.work is not None and not len(run.work.times):
        headline, detail = "ΔG is unknown", "No switch has ended yet."
    elif value is None or error is None:
        headline, detail = "ΔG is unknown", "The samples do not tie the last state to the first."
    else:
        headline = f"ΔG = {_with_error(value, error)} kJ/mol"
        detail = f"{_with_error(value, error, 1 / _KJ_PER_KCAL)} kcal/mol. "
        detail += "The last state minus the first, with one standard error."
        if repeats := result.get("repeat_delta_g"):
            each = ", ".join("unknown" if repeat is None else f"{repeat:.2f}" for repeat in repeats)
            detail += f" The repeats alone give {each}."
    return [tag("p", headline, style="answer"), tag("p", detail)]


def _verdict(doubts: list[str]) -> Markup:
    if not doubts:
        return tag("p", "No warnings. Only repeats can show a motion that is slower than the run.", style="no-doubts")
    items = tag("ul", *(tag("li", doubt) for doubt in doubts))
    return tag("div", tag("h2", "Do not trust this run yet"), items, style="doubts")


def _pictures(run: Run, curves: _analysis.Convergence | None) -> Iterable[Markup]:
    yield from _surfaces.pictures(run.result)
    if run.result["state_count"] == 1:
        yield picture("Potential energy", _plots.energies(run), "Of up to eight copies.")
        return
    if run.work is not None:
        yield from _switching.pictures(run.result, run.work)
        return
    if curves:
        caption = "From the first and from the last samples. Grey is the error to expect of so many."
        yield picture("Convergence", _plots.convergence(run, curves), caption)
    if curves and run.dropped:
        caption = "From each short stretch alone. Grey was left out of the estimate, which is the level line."
        yield picture("Equilibration", _plots.equilibration(run, curves), caption)
    if run.result["overlap"]:
        yield picture("Free energy of each state", _plots.profile(run), "Relative to state 0.")
        if run.result.get("estimator") == "bar":
            yield picture("Overlap", _plots.overlap_of_neighbours(run), "Of each state with the next.")
        else:
            yield picture("Overlap", _plots.overlap(run), "Each state should share some colour with its neighbours.")
        yield picture("Acceptance", _plots.acceptance(run), "Between each state and the next.")
    trips = _analysis.round_trips(run.states, run.result["state_count"])
    caption = f"{trips.sum():,} round trips: from {trips.min():,} to {trips.max():,} for a replica."
    yield picture("Replica paths", _plots.paths(run), caption)


def _motion_name(motion: Fields) -> str:
    return f"{motion['kind'].capitalize()} {'-'.join(map(str, motion['atoms']))}"


def _motions(run: Run) -> Iterable[Markup]:
    """Those that have not converged come first."""
    motions = sorted(run.motions, key=lambda motion: motion["converged"])
    rows = (
        [_motion_name(each), f"{each['barrier']:.0f}", f"{each['transitions']:,}", "yes" if each["converged"] else "NO"]
        for each in motions
    )
    yield table("Slow motions", ["motion", "barrier (kJ/mol)", "transitions", "converged enough"], rows)
    pictures = []
    for motion in motions[:_MOTIONS_DRAWN]:
        name, has_repeats = _motion_name(motion), len(motion["repeat_populations"]) > 1
        over_time = "All states together" + (", with a line for each repeat." if has_repeats else ".")
        over_time += " Grey was left out." if run.dropped else ""
        by_state = "The dots are the repeats." if has_repeats else "From the samples that the estimate uses."
        pictures.append(picture(f"{name} over time", _plots.populations_over_time(run, motion), over_time))
        pictures.append(picture(f"{name} by state", _plots.populations_by_state(motion), by_state))
    yield tag("div", *pictures, style="pictures")


def _methods(result: Fields) -> dict[str, str]:
    """What the run did beyond plain replica exchange."""
    moves, facts = result.get("moves") or {}, {}
    if result.get("estimator") == "bar":
        facts["estimator"] = f"BAR between neighbours; states within {result['nearby_states']} were evaluated"
    if result.get("spacing") == "even":
        facts["spacing"] = "the states were moved along the given ladder, to overlap alike"
    if "switch_time" in result:
        facts |= _switching.facts(result)
    if result.get("overrides"):
        facts["own tables"] = ", ".join(dict.fromkeys(part["table"] for part in result["overrides"]))
    if moves.get("local_moves"):
        facts["local MD"] = (
            f"{result['local_steps']:,} of every {result['steps_per_iteration']:,} steps, "
            f"with {moves['local_free_atoms'] / moves['local_moves']:,.0f} atoms free on average"
        )
    if moves.get("water_proposed"):
        facts["water exchange"] = (
            f"{moves['water_accepted']:,} of {moves['water_proposed']:,} accepted; "
            f"{moves['water_inside'] / moves['water_chains']:.1f} waters in the sphere on average"
        )
    return facts


def _facts(run: Run) -> Markup:
    result = run.result
    speed, independent = result["ns_per_day"], result["effective_samples"] if result["state_count"] > 1 else None
    gap = result.get("image_gap")
    facts = {
        "speed": speed and f"{speed:,.1f} ns/day, summed over replicas",
        "device": result["model"] and f"{result['device']} ({result['model']}), {result['precision']} precision",
        "system": f"{result['atoms']:,} atoms, {result['replicas']:,} replicas",
        "sampling": f"{run.nanoseconds:g} ns a replica, after {result['equilibrate'] / 1000:g} ns",
        "samples": f"{len(run.states):,}, {result['exchange_every']:g} ps apart",
        "left out": f"the first {run.dropped_nanoseconds:g} ns, as equilibration" if run.dropped else None,
        "independent": independent and f"about {independent:,.0f}",
        "time step": f"{1000 * result['timestep']:g} fs",
        "image gap": gap and f"{gap['mean']:.2f} nm on average, and at least {gap['least']:.2f} nm",
        **_methods(result),
        "seed": str(result["seed"]),
        "digest": result["digest"],
    }
    return table("The run", (), [(name, text) for name, text in facts.items() if text])


def _states(run: Run) -> Markup:
    """With the columns that differ between states."""
    result = run.result
    rows = [{"K": row["temperature"], "bar": row["pressure"]} | row["parameters"] for row in result["states"]]
    varying = [name for name in rows[0] if len({row[name] for row in rows}) > 1]
    scale, unit = _analysis.unit_of(run)
    values = zip(result["reduced_free_energies"], result["reduced_free_energy_errors"], strict=True)
    lines = (
        [str(state), _with_error(value, error, scale).replace(" ", "\xa0"), *(f"{row[name]:g}" for name in varying)]
        for state, (row, (value, error)) in enumerate(zip(rows, values, strict=True))
    )
    return table("States", ["state", f"G ({unit})", *(name.replace("_", "_\u200b") for name in varying)], lines)


def write_page(run: Run) -> str:
    result = run.result
    title = f"Job {result['job']}" + (f": {result['name']}" if result["name"] else "")
    status = result["status"] if result["status"] == "done" else f"{result['status']}, at {result['progress']:.0%}"
    curves = _analysis.convergence(run)
    doubts = _analysis.doubts(run, curves)
    parts = [tag("title", title), tag("h1", f"{title} ", tag("small", status)), *_answer(run)]
    if len(run.states) or doubts:
        parts.append(_verdict(doubts))
    parts.append(tag("div", *(_pictures(run, curves) if len(run.states) else ()), _facts(run), style="pictures"))
    if run.motions:
        parts += _motions(run)
    if result["state_count"] > 1 and result["reduced_free_energies"]:
        parts.append(_states(run))
    return HEAD + "".join(parts) + "</html>\n"
