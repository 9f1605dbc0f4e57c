"""The pictures of a campaign's report, each as SVG text."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from hrex._inputs import Reals
from hrex._printable import printable
from hrex.campaign._ligands import CampaignResult
from hrex.campaign._table import KJ_PER_KCAL, Estimate
from hrex.report._plots import BLUE, ORANGE, begin, finish

_LAYOUT_STEPS = 300
_LONGEST_LABEL = 20


def _layout(count: int, pairs: Sequence[tuple[int, int]]) -> Reals:
    """Points whose distances are close to the numbers of edges between them, by stress majorization."""
    hops = np.full((count, count), np.inf)
    for a, b in pairs:
        hops[a, b] = hops[b, a] = 1
    np.fill_diagonal(hops, 0)
    for via in range(count):
        hops = np.minimum(hops, hops[:, via, None] + hops[via])
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    squares = hops**2 - (hops**2).mean(axis=0)
    scales, axes = np.linalg.eigh(-(squares - squares.mean(axis=1, keepdims=True)) / 2)
    points: Reals = np.random.default_rng(0).normal(0, 0.1, (count, 2))  # parts ligands with the same neighbours
    points += (axes * np.sqrt(np.abs(scales)))[:, ::-1][:, :2]
    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, 1e-10)
    for _ in range(_LAYOUT_STEPS):
        offsets = points[:, None] - points
        pulls = weights * hops / np.maximum(np.linalg.norm(offsets, axis=2), 1e-9)
        points = inverse @ (pulls[..., None] * offsets).sum(axis=1)
    return points


def network(result: CampaignResult) -> str:
    names = {name: index for index, name in enumerate(dict.fromkeys(ligand.name for ligand in result.ligands))}
    pairs = [(names[edge.ligand_a], names[edge.ligand_b]) for edge in result.edges]
    points = _layout(len(names), pairs)
    width = max(8, 1.7 * len(names) ** 0.5)
    figure = Figure(figsize=(width, min(0.65 * width, len(names))))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    axes.margins(0.1)
    for edge, pair in zip(result.edges, pairs, strict=True):
        colour = ORANGE if result.doubts(edge) else BLUE if edge.ddg else "0.6"
        axes.plot(*points[list(pair)].T, "-" if edge.ddg else "--", color=colour, linewidth=1.5)
    box = {"boxstyle": "round", "facecolor": "white", "edgecolor": "0.6"}
    for name, (x, y) in zip(names, points, strict=True):
        label = printable(name if len(name) <= _LONGEST_LABEL else f"{name[:9]}…{name[-10:]}")
        axes.text(x, y, label, ha="center", va="center", fontsize=9, bbox=box, parse_math=False)
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser sets the names, in fonts that have their letters
        return finish(figure)


def against_experiment(quantity: str, calculated: Sequence[Estimate], measured: Sequence[Estimate]) -> str:
    figure, axes = begin(f"measured {quantity} (kcal/mol)", f"calculated {quantity} (kcal/mol)")
    figure.set_size_inches(4.2, 4)
    (x, x_errors), (y, y_errors) = (
        np.array([(each.value, each.error) for each in side]).T / KJ_PER_KCAL for side in (measured, calculated)
    )
    ends = np.array([min(x.min(), y.min()) - 0.7, max(x.max(), y.max()) + 0.7])
    for reach, shade in ((1, "0.93"), (0.5, "0.85")):
        axes.fill_between(ends, ends - reach, ends + reach, color=shade, linewidth=0)
    axes.plot(ends, ends, color="0.4", linewidth=0.8)
    axes.errorbar(x, y, y_errors, x_errors, fmt="o", color=BLUE, markersize=4, elinewidth=1)
    axes.locator_params(nbins=6)
    axes.set(xlim=ends, ylim=ends, aspect="equal")
    return finish(figure)


def structures(tables: Mapping[str, str]) -> dict[str, str]:
    """Of those connection tables that RDKit can read. Raises ImportError without RDKit."""
    from rdkit import Chem
    from rdkit.Chem import rdDepictor
    from rdkit.Chem.Draw import rdMolDraw2D

    drawings = {}
    for name, table in tables.items():
        if (molecule := Chem.MolFromMolBlock(table)) is not None:
            rdDepictor.Compute2DCoords(molecule)
            canvas = rdMolDraw2D.MolDraw2DSVG(300, 130)
            rdMolDraw2D.PrepareAndDrawMolecule(canvas, molecule)
            canvas.FinishDrawing()
            drawings[name] = canvas.GetDrawingText()
    return drawings
