"""One self-contained HTML page about a run, finished or not. It needs matplotlib."""

import argparse
from pathlib import Path

from hrex._output import check_replaceable, is_report, write_file
from hrex._results import Result
from hrex._text import complain
from hrex.errors import BadInput, HrexError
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


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m hrex report", description=__doc__)
    parser.add_argument("run", metavar="RUN", help="the folder that was given as --out, or the number of a job")
    parser.add_argument("--out", type=Path, metavar="FILE", help="(report.html in the folder, or report-JOB.html)")
    parser.add_argument("--server", metavar="ADDRESS", help="where the job is (HREX_SERVER)")
    parser.add_argument("--server-key", metavar="FILE", help="a tcp server's public key (HREX_SERVER_KEY)")
    options = parser.parse_args(argv)
    is_job = options.run.isdecimal() and (options.server or not Path(options.run).is_dir())
    out = options.out or (Path(f"report-{options.run}.html") if is_job else Path(options.run, "report.html"))
    try:
        _check_out(out)
        run = load(int(options.run) if is_job else Path(options.run), options.server, options.server_key)
        write_file(out, write_page(run), recognise=is_report)
    except (HrexError, OSError) as error:
        return complain("report", error)
    print(out)
    return 0
