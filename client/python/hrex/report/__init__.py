"""One self-contained HTML page about a run or a campaign, finished or not. It needs matplotlib."""

import argparse
import sys
from pathlib import Path

from tqdm import tqdm

from hrex._output import check_replaceable, is_report, write_file
from hrex._printable import printable
from hrex._results import Result
from hrex._text import complain
from hrex.campaign._folder import is_campaign, load_campaign, read_structures, stored_structures
from hrex.campaign._ligands import closure_warnings
from hrex.errors import BadInput, HrexError
from hrex.report._campaign_page import write_campaign_page
from hrex.report._experiment import read_experiment
from hrex.report._page import write_page
from hrex.report._run import from_result, load

__all__ = ["main", "render"]


def render(result: Result) -> str:
    return write_page(from_result(result))


def _check_out(path: Path) -> None:
    """A page takes the place of a page only: hrex's other files are this command's inputs, or results."""
    check_replaceable(path, recognise=is_report)
    if path.is_file() and not path.is_symlink():
        with path.open("rb") as stream:
            if (start := stream.read(4096)) and not is_report(start):
                raise BadInput(f"{path} is in the way, and is not a report: write elsewhere")


def _warn(text: str) -> None:
    tqdm.write(printable(text), file=sys.stderr)


def _write_run_pages(campaign: Path, folders: list[Path]) -> None:
    """A finished run does not change, so a page that it has is kept. A run that gets none costs the others nothing."""
    lacking = [folder for folder in folders if not (folder / "report.html").exists()]
    for folder in tqdm(lacking, "The runs' reports", disable=None, leave=False):
        try:
            if folder.resolve() != folder or not folder.is_relative_to(campaign.resolve()):
                raise BadInput("hrex writes through no symbolic link")
            write_file(folder / "report.html", write_page(load(folder, None, None)), recognise=is_report)
        except (HrexError, OSError) as error:
            _warn(f"Warning: {folder} gets no report: {error}")


def _campaign_page(folder: Path, out: Path, experiment_file: Path | None, sdf: Path | None) -> str:
    result = load_campaign(folder)
    experiment = read_experiment(experiment_file, [each.name for each in result.ligands]) if experiment_file else None
    structures = stored_structures(folder) | (read_structures(sdf) if sdf else {})
    for line in closure_warnings(result) + (experiment.remarks if experiment else []):
        _warn(line)
    _write_run_pages(folder, [each for edge in result.edges for each in edge.folders])
    return write_campaign_page(folder.resolve().name, result, structures, experiment, out.parent.resolve())


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="hrex report", description=__doc__)
    parser.add_argument("run", metavar="RUN", help="the folder that was given as --out, or the number of a job")
    parser.add_argument("--out", type=Path, metavar="FILE", help="(report.html in the folder, or report-JOB.html)")
    parser.add_argument("--experiment", type=Path, metavar="FILE", help="measured affinities of a campaign's ligands")
    parser.add_argument("--ligands", type=Path, metavar="SDF", help="their structures (those that the campaign has)")
    parser.add_argument("--server", metavar="ADDRESS", help="where the job is (HREX_SERVER)")
    parser.add_argument("--server-key", metavar="FILE", help="a tcp server's public key (HREX_SERVER_KEY)")
    options = parser.parse_args(argv)
    is_job = options.run.isdecimal() and (options.server or not Path(options.run).is_dir())
    out = options.out or (Path(f"report-{options.run}.html") if is_job else Path(options.run, "report.html"))
    try:
        _check_out(out)
        if not is_job and is_campaign(Path(options.run)):
            page = _campaign_page(Path(options.run), out, options.experiment, options.ligands)
        elif options.experiment or options.ligands:
            raise BadInput(f"--experiment and --ligands are for a campaign's folder, and {options.run} is none")
        else:
            page = write_page(
                load(int(options.run) if is_job else Path(options.run), options.server, options.server_key)
            )
        write_file(out, page, recognise=is_report)
    except (HrexError, OSError) as error:
        return complain("report", error)
    print(out)
    return 0
