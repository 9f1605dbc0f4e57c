"""What a report shows of nonequilibrium switches."""

from collections.abc import Iterable

import numpy as np

from hrex._inputs import Fields
from hrex._work import Work
from hrex.report._html import Markup, picture
from hrex.report._plots import BLUE, ORANGE, begin, finish

_MOST_POINTS = 2000  # of each direction


def _first_used(result: Fields, work: Work) -> int:
    left_out = result["equilibrate"] + result["exchange_every"] * (result.get("dropped_samples", 0) + 0.5)
    return int(np.searchsorted(work.times, left_out))


def _distributions(result: Fields, work: Work) -> str:
    figure, axes = begin("work (kJ/mol)", "switches", whole="y")
    first = _first_used(result, work)
    forward, reverse = (values[np.isfinite(values)] for values in (work.forward[first:], -work.reverse[first:]))
    both = np.concatenate([forward, reverse])
    if both.size:
        # A few huge values must not squeeze all the others into one bin.
        low, high = np.percentile(both, [5, 95], method="nearest")
        span = max(both.min(), low - (high - low)), min(both.max(), high + (high - low))
        bins = np.histogram_bin_edges(both, int(np.clip(np.sqrt(2 * both.size), 10, 60)), span).tolist()
        axes.hist(np.clip(forward, *span), bins, color=BLUE, alpha=0.6, label="forward")
        axes.hist(np.clip(reverse, *span), bins, color=ORANGE, alpha=0.6, label="\N{MINUS SIGN}reverse")
        figure.legend(loc="outside upper center", ncols=2, frameon=False)
    if result["delta_g"] is not None and result["delta_g_error"] is not None:
        axes.axvline(result["delta_g"], color="black", linewidth=1)
    return finish(figure)


def _over_time(result: Fields, work: Work) -> str:
    figure, axes = begin("start (ns)", "work (kJ/mol)")
    times, stride = (work.times - result["equilibrate"]) / 1000, work.forward.size // _MOST_POINTS + 1
    if first := _first_used(result, work):
        axes.axvspan(0, times[min(first, len(times) - 1)], color="0.9", zorder=0)
    for values, colour in ((work.forward, BLUE), (-work.reverse, ORANGE)):
        axes.plot(times[::stride], values[::stride], "o", color=colour, markersize=2, alpha=0.6)
    return finish(figure)


def pictures(result: Fields, work: Work) -> Iterable[Markup]:
    if not len(work.times):
        return
    caption = "They cross at ΔG, which is the line, and should share many switches. The outer bins hold any outliers."
    yield picture("Work distributions", _distributions(result, work), caption)
    caption = "A step or a slope shows a slow motion in an end state. Grey was left out of the estimate."
    yield picture("Work over time", _over_time(result, work), caption)


def facts(result: Fields) -> dict[str, str]:
    each = f"{result['switch_time']:g} ps, in moves {result['switch_hold']:,} steps apart"
    found = {"a switch": f"{each}; one starts from each end every {result['switch_every']:g} ps"}
    if (switches := result.get("switches")) and None not in switches["mean_work"]:
        found["switches"] = f"{switches['used']:,} each way"
        found["dissipation"] = f"{sum(switches['mean_work']) / 2:.2f} kJ/mol for a switch, on average"
    return found
