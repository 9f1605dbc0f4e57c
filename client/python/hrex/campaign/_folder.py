"""Reads a campaign's folder, finished or not, without its inputs. The outline tells which runs to expect."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import unquote

from hrex._inputs import Fields, FilePath
from hrex._output import check_replaceable, write_file
from hrex._sdf import read_records
from hrex.campaign._ligands import CampaignResult, analyze, is_ranking, ranking_tsv
from hrex.campaign._moderation import EdgeOutcomes, summarize_all
from hrex.campaign._network import Edge
from hrex.campaign._plan import Run, read_looks
from hrex.campaign._table import EdgeResult, Outcome
from hrex.errors import BadInput

_OUTLINE = "outline.json"
_FORMAT = 1


def _is_outline(start: bytes) -> bool:
    return bool(re.match(rb'\{\s*"hrex_campaign": \d+,', start))


def is_campaign(folder: Path) -> bool:
    marks = (_OUTLINE, "campaign.json", "ddg.tsv")
    has_mark = any((folder / name).is_file() for name in marks) or any(folder.glob("runs/*,*/*/result.json"))
    return has_mark and ((folder / _OUTLINE).is_file() or not (folder / "result.json").exists())


def read_structures(path: FilePath) -> dict[str, str]:
    """The connection tables of an SDF file, by their titles."""
    records = ((name, *record.partition("M  END")) for name, record in read_records(Path(path)))
    return {name: f"{table}{end}\n" for name, table, end, _ in records if end}


def _read_outline(folder: Path) -> Fields | None:
    path = folder / _OUTLINE
    try:
        outline: Fields = json.loads(path.read_bytes())
        if outline["hrex_campaign"] > _FORMAT:
            raise BadInput(f"{path} was written by a later release of hrex")
    except FileNotFoundError:
        return None
    except (json.JSONDecodeError, UnicodeError, LookupError, TypeError) as error:
        raise BadInput(f"{path} is not as hrex wrote it ({error}): move it away") from error
    return outline


def stored_structures(folder: Path) -> dict[str, str]:
    return dict((_read_outline(folder) or {}).get("structures", {}))


def _outline_edges(plans: Mapping[Edge, list[Run]], causes: Mapping[str, str]) -> list[Fields]:
    return [
        {
            "ligand_a": edge.ligand_a,
            "ligand_b": edge.ligand_b,
            "legs": [leg.name for leg in edge.legs],
            "runs": {run.name: causes.get(run.key) for run in runs},
        }
        for edge, runs in plans.items()
    ]


def write_outline(
    folder: Path, plans: Mapping[Edge, list[Run]], causes: Mapping[str, str], structures: Mapping[str, str], remark: str
) -> None:
    """`causes` says why runs failed, by their keys. Structures that an earlier call was given are kept."""
    check_replaceable(folder / _OUTLINE, recognise=_is_outline)
    outline = {
        "hrex_campaign": _FORMAT,
        "remark": remark,
        "edges": _outline_edges(plans, causes),
        "structures": {**stored_structures(folder), **structures},
    }
    write_file(folder / _OUTLINE, json.dumps(outline, indent=1), recognise=_is_outline)


def check_ranking(folder: Path, inputs: Iterable[FilePath]) -> None:
    check_replaceable(folder / "ligands.tsv", inputs=inputs, recognise=is_ranking)


def write_ranking(folder: Path, edges: list[EdgeResult]) -> None:
    write_file(folder / "ligands.tsv", ranking_tsv(analyze(edges)), recognise=is_ranking)


def _edges_of_finished_runs(folder: Path) -> list[Fields]:
    """For the folders of releases that wrote no outline."""
    edges = []
    for pair in sorted(folder.glob("runs/*,*")):
        names = sorted(each.name for each in pair.glob("*") if re.fullmatch(r"(complex|solvent|vacuum)-\d+", each.name))
        legs = ["solvent", "vacuum"] if any(name.startswith("vacuum") for name in names) else ["complex", "solvent"]
        runs = {f"{pair.name}/{name}": None for name in names if name.startswith(tuple(legs))}
        ligand_a, ligand_b = map(unquote, pair.name.split(",", 1))
        edges.append({"ligand_a": ligand_a, "ligand_b": ligand_b, "legs": legs, "runs": runs})
    return edges


def _read_outcome(folder: Path, cause: str | None) -> Outcome:
    try:
        result = json.loads((folder / "result.json").read_bytes()) if folder.exists() else None
    except (OSError, ValueError) as error:
        result, cause = None, f"it has no sound result.json ({error})"
    return Outcome(folder, result, cause, read_looks(folder, result) if result else ())


def _read_runs(folder: Path, edges: Iterable[Fields]) -> list[EdgeOutcomes]:
    runs = folder.resolve() / "runs"
    return [
        (
            each["ligand_a"],
            each["ligand_b"],
            each["legs"],
            [_read_outcome(runs / name, cause) for name, cause in each["runs"].items()],
        )
        for each in edges
    ]


def results_of(folder: Path, plans: Mapping[Edge, list[Run]], causes: Mapping[str, str]) -> list[EdgeResult]:
    return summarize_all(_read_runs(folder, _outline_edges(plans, causes)))


def read_outcomes(folder: Path) -> list[EdgeOutcomes]:
    outline = _read_outline(folder)
    return _read_runs(folder, outline["edges"] if outline else _edges_of_finished_runs(folder))


def load_campaign(folder: Path) -> CampaignResult:
    return analyze(summarize_all(read_outcomes(folder)), (_read_outline(folder) or {}).get("remark", ""))
