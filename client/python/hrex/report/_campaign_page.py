"""Lays out a campaign's report."""

import math
import os
import statistics
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote

import numpy as np

from hrex.campaign._goal import duration_text
from hrex.campaign._ligands import CampaignResult, ligand_notes
from hrex.campaign._table import KJ_PER_KCAL, EdgeResult, Estimate, as_text, difference
from hrex.report import _agreement, _campaign_plots
from hrex.report._experiment import Experiment
from hrex.report._html import HEAD, Markup, image, link, picture, table, tag

_QUANTITIES = {"complex-solvent": "binding", "solvent-vacuum": "solvation"}

_Pairs = list[tuple[Estimate, Estimate]]  # calculated and measured


def _name(edge: EdgeResult) -> str:
    return f"{edge.ligand_a} → {edge.ligand_b}"


def _cell(estimate: Estimate | None, *, kcal: bool = True) -> str:
    return as_text(estimate, kcal=kcal).replace(" ", "\xa0")


def _summary(result: CampaignResult) -> Iterator[Markup]:
    ranked = [ligand for ligand in result.ligands if ligand.dg]
    yield tag("p", f"{len(ranked)} of {len(result.ligands)} ligands ranked", style="answer")
    text = f"{sum(edge.ddg is not None for edge in result.edges)} of {len(result.edges)} edges have a ΔΔG."
    if unfinished := sum(len(edge.unfinished) for edge in result.edges):
        text += f" Runs still to finish: {unfinished}."
    if len({ligand.part for ligand in ranked}) > 1:
        text += " The network is in parts, whose ligands cannot be compared with each other."
    yield tag("p", text, " Each ± is one standard error.")
    seconds = sum(sum(edge.gpu_seconds.values()) for edge in result.edges)
    yield tag("p", result.remark or f"The finished runs took {duration_text(seconds)} of GPU time.")
    doubts = [(edge, reasons) for edge in result.edges if (reasons := result.doubts(edge))]
    if doubts:
        doubts.sort(key=lambda each: -len(each[1]))
        items = (tag("li", tag("b", _name(edge)), *(tag("p", each) for each in reasons)) for edge, reasons in doubts)
        yield tag("div", tag("h2", f"Edges to distrust: {len(doubts)}"), tag("ul", *items), style="doubts")
    elif ranked:
        yield tag("p", "No cycle, repeat or run gives a reason to distrust an edge.", style="no-doubts")


def _members(result: CampaignResult) -> dict[tuple[int, str], dict[str, Estimate]]:
    """The ligands of each part, by its number and legs."""
    parts: dict[tuple[int, str], dict[str, Estimate]] = {}
    for ligand in result.ligands:
        if ligand.part and ligand.dg:
            parts.setdefault((ligand.part, ligand.legs), {})[ligand.name] = ligand.dg
    return parts


def _shifted(members: Mapping[str, Estimate], measured: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """To the mean of the measured values; empty if there are none."""
    if not (gaps := [measured[name].value - dg.value for name, dg in members.items() if name in measured]):
        return {}
    return {name: Estimate(dg.value + statistics.fmean(gaps), dg.error) for name, dg in members.items()}


def _statistics(what: str, pairs: _Pairs, measures: Mapping[str, _agreement.Measure]) -> Iterator[list[str]]:
    calculated, measured = np.array([(first.value, second.value) for first, second in pairs]).T / KJ_PER_KCAL
    for name, measure in measures.items():
        value, low, high = _agreement.bootstrap(measure, calculated, measured)
        cells = [f"{value:.2f}", f"{low:.2f} to {high:.2f}"] if math.isfinite(value) else ["undefined", ""]
        yield [f"{len(pairs)} {what}", name, *cells]


def _comparison(shifted: Mapping[str, Estimate], edges: list[EdgeResult], measured: Mapping[str, Estimate]) -> Markup:
    ligands = [(dg, measured[name]) for name, dg in shifted.items() if name in measured]
    if len(ligands) < _agreement.FEWEST_POINTS:
        return tag("p", f"A comparison needs {_agreement.FEWEST_POINTS} connected ligands with measured values.")
    errors = {"RMSE (kcal/mol)": _agreement.rmse, "MUE (kcal/mol)": _agreement.mue}
    measures = {name: _agreement.centred(measure) for name, measure in errors.items()}
    measures |= {"R²": _agreement.r_squared, "Kendall's τ": _agreement.kendall_tau}
    rows = list(_statistics("ligands", ligands, measures))
    plot = _campaign_plots.against_experiment("ΔG", *zip(*ligands, strict=True))
    pictures = [picture("Ligands against experiment", plot, "With equal means. The bands are 0.5 and 1 kcal/mol.")]
    steps = [
        (edge.ddg, difference(measured[edge.ligand_b], measured[edge.ligand_a]))
        for edge in edges
        if edge.ddg and all(name in measured and name in shifted for name in (edge.ligand_a, edge.ligand_b))
    ]
    if len(steps) >= _agreement.FEWEST_POINTS:
        rows += _statistics("edges", steps, errors)
        plot = _campaign_plots.against_experiment("ΔΔG", *zip(*steps, strict=True))
        pictures.append(picture("Edges against experiment", plot, "Each edge's own ΔΔG, before the network's fit."))
    return tag("div", *pictures, table("Agreement", ["over", "", "value", "95% interval"], rows), style="pictures")


def _rankings(
    result: CampaignResult, drawings: Mapping[str, str], measured: Mapping[str, Estimate]
) -> Iterator[Markup]:
    parts = _members(result)
    notes = {(each.name, each.legs): note for each, note in zip(result.ligands, ligand_notes(result), strict=True)}
    measured_legs = min((ligand.legs for ligand in result.ligands), default="")  # binding, if there are both
    for (number, legs), members in parts.items():
        shifted = _shifted(members, measured) if legs == measured_legs else {}
        if shifted:
            yield _comparison(shifted, [edge for edge in result.edges if "-".join(edge.legs) == legs], measured)
        columns = {"": [str(rank) for rank in range(1, len(members) + 1)], "ligand": list(members)}
        if drawings:
            columns["structure"] = [image(name, drawings[name]) if name in drawings else "" for name in members]
        columns["ΔG from the mean (kJ/mol)"] = [_cell(dg, kcal=False) for dg in members.values()]
        columns["(kcal/mol)"] = [_cell(dg) for dg in members.values()]
        if shifted:
            columns["shifted (kcal/mol)"] = [f"{dg.value / KJ_PER_KCAL:.2f}" for dg in shifted.values()]
            columns["measured (kcal/mol)"] = [
                f"{measured[name].value / KJ_PER_KCAL:.2f}" if name in measured else "" for name in members
            ]
        columns["notes"] = [notes[name, legs] for name in members]
        title = f"Ranking by {_QUANTITIES[legs]} free energy" + (f", part {number}" if len(parts) > 1 else "")
        yield table(title, list(columns), zip(*columns.values(), strict=True))
    if unranked := [ligand.name for ligand in result.ligands if not ligand.dg]:
        yield tag("p", f"Not ranked, since no edge with a ΔΔG ties them to another ligand: {', '.join(unranked)}.")


def _cycles(result: CampaignResult) -> Markup:
    if not result.cycles:
        return tag("p", "The edges with a ΔΔG form no cycle, so nothing checks them against each other.")
    rows = (
        [cycle.path, _cell(cycle.closure, kcal=False), _cell(cycle.closure), "yes" if cycle.closes else tag("b", "NO")]
        for cycle in result.cycles
    )
    return table("Cycle closures", ["cycle", "sum of ΔΔG (kJ/mol)", "(kcal/mol)", "closes within its errors"], rows)


def _edges(result: CampaignResult, base: Path) -> Markup:
    rows = []
    for edge in result.edges:
        links = [
            link(folder.name, quote(os.fsencode(os.path.relpath(page, base)))) if page.is_file() else f"{folder.name} "
            for folder in edge.folders
            for page in [folder / "report.html"]
        ]
        legs = ", ".join(f"{name} {_cell(dg, kcal=False)}" for name, dg in edge.legs.items() if dg)
        marks = {
            "distrust": result.doubts(edge),
            f"{len(edge.unfinished)} to finish": edge.unfinished,
            "in no cycle": edge.ddg and not any(edge is each for cycle in result.cycles for each in cycle.edges),
        }
        notes = ", ".join(mark for mark, applies in marks.items() if applies)
        times = ",\xa0".join(f"{time / 1000:.3g}" for time in edge.times.values())
        effort = [times, duration_text(sum(edge.gpu_seconds.values()))]
        values = [_cell(edge.ddg, kcal=False), _cell(edge.ddg)]
        rows.append([_name(edge), *values, legs, *effort, notes, tag("span", *links)])
    header = ["edge", "ΔΔG (kJ/mol)", "(kcal/mol)", "legs (kJ/mol)", "(ns a state)", "GPU time", "notes", "reports"]
    return table("Edges", header, rows)


def write_campaign_page(
    name: str, result: CampaignResult, structures: Mapping[str, str], experiment: Experiment | None, base: Path
) -> str:
    """`structures` are connection tables by ligand, and `base` is the folder that the page will be in."""
    wanted = {ligand.name: structures[ligand.name] for ligand in result.ligands if ligand.name in structures}
    remarks = list(experiment.remarks) if experiment else []
    try:
        drawings = _campaign_plots.structures(wanted) if structures else {}
        if structures and (undrawn := [ligand.name for ligand in result.ligands if ligand.name not in drawings]):
            remarks.append(f"The SDF file has no readable structure with the title: {', '.join(undrawn)}")
    except ImportError:
        drawings = {}
        remarks.append("To have the structures drawn, install RDKit.")
    parts = [tag("title", f"Campaign {name}"), tag("h1", f"Campaign {name}"), *_summary(result)]
    parts += _rankings(result, drawings, experiment.values if experiment else {})
    parts += [tag("p", tag("small", remark)) for remark in remarks]
    if result.edges:
        caption = "Orange edges are to be distrusted, and dashed ones have no ΔΔG."
        parts.append(tag("div", picture("Network", _campaign_plots.network(result), caption), style="wide"))
        parts += [_cycles(result), _edges(result, base)]
    return HEAD + "".join(parts) + "</html>\n"
