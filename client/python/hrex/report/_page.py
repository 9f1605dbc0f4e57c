"""Lays out the report. All text passes through `_tag`, which escapes it."""

import base64
import html
import math
from collections.abc import Iterable, Sequence

from hrex._inputs import Fields
from hrex.report import _analysis, _plots
from hrex.report._run import Run

_KJ_PER_KCAL = 4.184
_MOTIONS_DRAWN = 12

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 76rem; margin: 0 auto;
       padding: 1.5rem; overflow-wrap: anywhere }
h1 { font-size: 1.2rem; margin: 0 }
h2 { font-size: 1rem; margin: 1.2rem 0 .3rem }
p { margin: .2rem 0 }
small, figcaption { color: #55606e; font-size: .85rem }
.answer { font-size: 2rem; font-weight: 600; margin-top: .6rem }
.doubts, .no-doubts { margin: 1rem 0 0; padding: .6rem 1rem; border-left: 4px solid #d55e00; background: #fdf1e7 }
.no-doubts { border-color: #009e73; background: #ebf7f3 }
.doubts h2 { margin-top: 0 }
.doubts ul { margin: 0; padding-left: 1.2rem }
.pictures { display: grid; grid-template-columns: repeat(auto-fill, minmax(19rem, 1fr)); gap: 0 1.5rem }
figure { margin: 0 }
img { width: 100% }
section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .85rem; overflow-wrap: normal }
th, td { padding: .15rem .7rem .15rem 0; text-align: left; border-bottom: 1px solid #e3e7ec }
</style>
"""


class _Markup(str):
    """Text that is already HTML."""


def _tag(name: str, *content: str, style: str = "") -> _Markup:
    inner = "".join(part if isinstance(part, _Markup) else html.escape(part) for part in content)
    return _Markup(f'<{name} class="{style}">{inner}</{name}>\n' if style else f"<{name}>{inner}</{name}>\n")


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> _Markup:
    lines = [_tag("tr", *(_tag("th", cell) for cell in header))] if header else []
    lines += [_tag("tr", *(_tag("td", cell) for cell in row)) for row in rows]
    return _tag("section", _tag("h2", title), _tag("table", *lines))


def _picture(title: str, svg: str, caption: str) -> _Markup:
    source = base64.b64encode(svg.encode()).decode()
    image = _Markup(f'<img alt="{html.escape(title)}" src="data:image/svg+xml;base64,{source}">')
    return _tag("figure", _tag("h2", title), image, _tag("figcaption", caption))


def _with_error(value: float | None, error: float | None, scale: float = 1) -> str:
    if value is None or error is None:
        return "unknown"
    decimals = 2 if error < 1e-6 else max(2, -math.floor(math.log10(error * scale)))
    return f"{value * scale:.{decimals}f} ± {error * scale:.{decimals}f}"


def _answer(run: Run) -> list[_Markup]:
    result = run.result
    value, error = result["delta_g"], result["delta_g_error"]
    if not len(run.states):
        headline, detail = "No samples yet", f"The run got as far as {result['phase']}."
    elif result["state_count"] == 1:
        headline, detail = "Plain dynamics", "There is one state, and so no free energy."
    elif result["states"][0]["temperature"] != result["states"][-1]["temperature"]:
        headline, detail = "A ladder of temperatures", "Free energies are in units of each state's own kT."
    elif value is None or error is None:
        headline, detail = "ΔG is unknown", "The samples do not tie the last state to the first."
    else:
        headline = f"ΔG = {_with_error(value, error)} kJ/mol"
        detail = f"{_with_error(value, error, 1 / _KJ_PER_KCAL)} kcal/mol. "
        detail += "The last state minus the first, with one standard error."
        if repeats := result.get("repeat_delta_g"):
            each = ", ".join("unknown" if repeat is None else f"{repeat:.2f}" for repeat in repeats)
            detail += f" The repeats alone give {each}."
    return [_tag("p", headline, style="answer"), _tag("p", detail)]


def _verdict(doubts: list[str]) -> _Markup:
    if not doubts:
        return _tag("p", "No warnings. Only repeats can show a motion that is slower than the run.", style="no-doubts")
    items = _tag("ul", *(_tag("li", doubt) for doubt in doubts))
    return _tag("div", _tag("h2", "Do not trust this run yet"), items, style="doubts")


def _pictures(run: Run, curves: _analysis.Convergence | None) -> Iterable[_Markup]:
    if run.result["state_count"] == 1:
        yield _picture("Potential energy", _plots.energies(run), "Of up to eight copies.")
        return
    if curves:
        caption = "From the first and from the last samples. Grey is the error to expect of so many."
        yield _picture("Convergence", _plots.convergence(run, curves), caption)
    if curves and run.dropped:
        caption = "From each short stretch alone. Grey was left out of the estimate, which is the level line."
        yield _picture("Equilibration", _plots.equilibration(run, curves), caption)
    if run.result["overlap"]:
        yield _picture("Free energy of each state", _plots.profile(run), "Relative to state 0.")
        if run.result.get("estimator") == "bar":
            yield _picture("Overlap", _plots.overlap_of_neighbours(run), "Of each state with the next.")
        else:
            yield _picture("Overlap", _plots.overlap(run), "Each state should share some colour with its neighbours.")
        yield _picture("Acceptance", _plots.acceptance(run), "Between each state and the next.")
    trips = _analysis.round_trips(run.states, run.result["state_count"])
    caption = f"{trips.sum():,} round trips: from {trips.min():,} to {trips.max():,} for a replica."
    yield _picture("Replica paths", _plots.paths(run), caption)


def _motion_name(motion: Fields) -> str:
    return f"{motion['kind'].capitalize()} {'-'.join(map(str, motion['atoms']))}"


def _motions(run: Run) -> Iterable[_Markup]:
    """Those that have not converged come first."""
    motions = sorted(run.motions, key=lambda motion: motion["converged"])
    rows = (
        [_motion_name(each), f"{each['barrier']:.0f}", f"{each['transitions']:,}", "yes" if each["converged"] else "NO"]
        for each in motions
    )
    yield _table("Slow motions", ["motion", "barrier (kJ/mol)", "transitions", "converged enough"], rows)
    pictures = []
    for motion in motions[:_MOTIONS_DRAWN]:
        name, has_repeats = _motion_name(motion), len(motion["repeat_populations"]) > 1
        over_time = "All states together" + (", with a line for each repeat." if has_repeats else ".")
        over_time += " Grey was left out." if run.dropped else ""
        by_state = "The dots are the repeats." if has_repeats else "From the samples that the estimate uses."
        pictures.append(_picture(f"{name} over time", _plots.populations_over_time(run, motion), over_time))
        pictures.append(_picture(f"{name} by state", _plots.populations_by_state(motion), by_state))
    yield _tag("div", *pictures, style="pictures")


def _methods(result: Fields) -> dict[str, str]:
    """What the run did beyond plain replica exchange."""
    moves, facts = result.get("moves") or {}, {}
    if result.get("estimator") == "bar":
        facts["estimator"] = f"BAR between neighbours; states within {result['nearby_states']} were evaluated"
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


def _facts(run: Run) -> _Markup:
    result = run.result
    speed, independent = result["ns_per_day"], result["effective_samples"] if result["state_count"] > 1 else None
    facts = {
        "speed": speed and f"{speed:,.1f} ns/day, summed over replicas",
        "device": result["model"] and f"{result['device']} ({result['model']}), {result['precision']} precision",
        "system": f"{result['atoms']:,} atoms, {result['replicas']:,} replicas",
        "sampling": f"{run.nanoseconds:g} ns a replica, after {result['equilibrate'] / 1000:g} ns",
        "samples": f"{len(run.states):,}, {result['exchange_every']:g} ps apart",
        "left out": f"the first {run.dropped_nanoseconds:g} ns, as equilibration" if run.dropped else None,
        "independent": independent and f"about {independent:,.0f}",
        "time step": f"{1000 * result['timestep']:g} fs",
        **_methods(result),
        "seed": str(result["seed"]),
        "digest": result["digest"],
    }
    return _table("The run", (), [(name, text) for name, text in facts.items() if text])


def _states(run: Run) -> _Markup:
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
    return _table("States", ["state", f"G ({unit})", *(name.replace("_", "_\u200b") for name in varying)], lines)


def write_page(run: Run) -> str:
    result = run.result
    title = f"Job {result['job']}" + (f": {result['name']}" if result["name"] else "")
    status = result["status"] if result["status"] == "done" else f"{result['status']}, at {result['progress']:.0%}"
    curves = _analysis.convergence(run)
    doubts = _analysis.doubts(run, curves)
    parts = [_tag("title", title), _tag("h1", f"{title} ", _tag("small", status)), *_answer(run)]
    if len(run.states) or doubts:
        parts.append(_verdict(doubts))
    parts.append(_tag("div", *(_pictures(run, curves) if len(run.states) else ()), _facts(run), style="pictures"))
    if run.motions:
        parts += _motions(run)
    if result["state_count"] > 1 and result["reduced_free_energies"]:
        parts.append(_states(run))
    return _HEAD + "".join(parts) + "</html>\n"
