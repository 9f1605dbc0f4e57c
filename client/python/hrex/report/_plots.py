"""The report's pictures, each as SVG text."""

import io

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from hrex._inputs import Fields, Reals
from hrex.report._analysis import Convergence, unit_of
from hrex.report._run import Run

BLUE, ORANGE = "#0072b2", "#d55e00"
_WELL_COLOURS = BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"
_MOST_COLUMNS = 600  # of a picture along time


def begin(xlabel: str, ylabel: str, *, whole: str = "") -> tuple[Figure, Axes]:
    """`whole` names the axes that count states or replicas."""
    figure = Figure(figsize=(4.6, 3.1), layout="constrained")
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    for name in whole:
        getattr(axes, f"{name}axis").set_major_locator(MaxNLocator(integer=True))
    return figure, axes


def finish(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", dpi=200, metadata={"Date": None})
    return text.getvalue()


def profile(run: Run) -> str:
    scale, unit = unit_of(run)
    values, errors = (
        scale * np.array(run.result[name], float) for name in ("reduced_free_energies", "reduced_free_energy_errors")
    )
    figure, axes = begin("state", f"free energy ({unit})", whole="x")
    axes.errorbar(np.arange(len(values)), values, errors, fmt="o-", color=BLUE, markersize=4)
    return finish(figure)


def convergence(run: Run, curves: Convergence) -> str:
    scale, unit = unit_of(run, "delta_g")
    figure, axes = begin("sampling used (ns a state)", f"last state minus first ({unit})")
    times = curves.shares * (run.nanoseconds - run.dropped_nanoseconds)
    errors = scale * curves.error / np.sqrt(curves.shares)
    axes.fill_between(times, scale * curves.forward[-1] - errors, scale * curves.forward[-1] + errors, color="0.9")
    axes.plot(times, scale * curves.forward, "o-", color=BLUE, markersize=4, label="forward")
    axes.plot(times, scale * curves.reverse, "s-", color=ORANGE, markersize=4, label="reverse")
    axes.ticklabel_format(useOffset=False)
    axes.legend(frameon=False)
    return finish(figure)


def _middles(run: Run, count: int) -> Reals:
    """The times of that many equal parts of the run."""
    return (np.arange(count) + 0.5) * run.nanoseconds / count


def _shade_dropped(run: Run, axes: Axes) -> None:
    axes.set_xlim(0, run.nanoseconds)
    axes.locator_params(axis="x", nbins=5)
    if run.dropped:
        axes.axvspan(0, run.dropped_nanoseconds, color="0.9", zorder=0)


def equilibration(run: Run, curves: Convergence) -> str:
    scale, unit = unit_of(run, "delta_g")
    figure, axes = begin("time (ns)", f"last state minus first ({unit})")
    _shade_dropped(run, axes)
    axes.plot(_middles(run, len(curves.periods)), scale * curves.periods, "o-", color=BLUE, markersize=4)
    axes.hlines(scale * curves.forward[-1], run.dropped_nanoseconds, run.nanoseconds, color=ORANGE)
    axes.ticklabel_format(axis="y", useOffset=False)
    return finish(figure)


def _finish_wells(figure: Figure, axes: Axes, motion: Fields) -> str:
    """A chair's coordinate is a sum of three dihedrals, and so has no angle that a user would know."""
    labels = [
        str(well) if motion["kind"] == "chair flip" else f"{well}: {np.degrees(shape['bottom'] / motion['scale']):.0f}°"
        for well, shape in enumerate(motion["wells"])
    ]
    handles = [Line2D([], [], color=colour) for colour in _WELL_COLOURS[: len(labels)]]
    labels = [f"well {label}".replace("-", "\N{MINUS SIGN}") for label in labels]
    figure.legend(handles, labels, loc="outside upper center", ncols=3, frameon=False, handlelength=1, columnspacing=1)
    axes.set_ylim(-3, 103)
    return finish(figure)


def populations_over_time(run: Run, motion: Fields) -> str:
    figure, axes = begin("time (ns)", "replicas in the well (%)")
    _shade_dropped(run, axes)
    for repeat in 100 * np.array(motion["populations_over_time"], float):
        for shares, colour in zip(repeat.T, _WELL_COLOURS, strict=False):
            axes.plot(_middles(run, len(shares)), shares, color=colour, linewidth=1.2)
    return _finish_wells(figure, axes, motion)


def populations_by_state(motion: Fields) -> str:
    figure, axes = begin("state", "samples in the well (%)", whole="x")
    pooled, repeats = (100 * np.array(motion[key], float) for key in ("populations", "repeat_populations"))
    for well, colour in enumerate(_WELL_COLOURS[: pooled.shape[1]]):
        axes.plot(pooled[:, well], color=colour)
        axes.plot(repeats[:, :, well].T, "o", color=colour, markersize=3, alpha=0.7)
    return _finish_wells(figure, axes, motion)


def overlap(run: Run) -> str:
    figure, axes = begin("state", "state", whole="xy")
    matrix = np.array(run.result["overlap"], float)
    figure.colorbar(axes.imshow(matrix, cmap="Blues", norm=PowerNorm(0.5, vmin=0), interpolation="none"))
    return finish(figure)


def _between_neighbours(shares: Reals, label: str) -> str:
    figure, axes = begin("state", f"{label} (%)", whole="x")
    axes.bar(np.arange(len(shares)) + 0.5, 100 * shares, color=BLUE)
    axes.set(xlim=(0, len(shares)), ylim=(0, 100))
    return finish(figure)


def overlap_of_neighbours(run: Run) -> str:
    return _between_neighbours(2 * np.diagonal(np.array(run.result["overlap"], float), 1), "overlap")


def acceptance(run: Run) -> str:
    return _between_neighbours(np.array(run.result["acceptance"], float), "swaps accepted")


def _stride(run: Run) -> int:
    return len(run.states) // _MOST_COLUMNS + 1


def paths(run: Run) -> str:
    figure, axes = begin("time (ns)", "replica", whole="y")
    count = run.result["state_count"]
    image = axes.imshow(
        run.states[:: _stride(run)].T,
        cmap=colormaps["viridis"].resampled(count),
        clim=(-0.5, count - 0.5),
        extent=(0, run.nanoseconds, run.result["replicas"] - 0.5, -0.5),
        aspect="auto",
        interpolation="none",
    )
    figure.colorbar(image, label="state", ticks=MaxNLocator(integer=True))
    return finish(figure)


def energies(run: Run) -> str:
    figure, axes = begin("time (ns)", "potential energy (kJ/mol)")
    times = np.linspace(0, run.nanoseconds, len(run.states) + 1)[1:]
    axes.plot(times[:: _stride(run)], run.potential_energies[:: _stride(run)], linewidth=0.7)
    axes.ticklabel_format(useOffset=False)
    return finish(figure)
