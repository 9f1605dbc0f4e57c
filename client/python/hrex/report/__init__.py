"""One self-contained HTML page about a run, finished or not. It needs matplotlib."""

import argparse
import sys
from pathlib import Path

from hrex._results import Result
from hrex.errors import BadInput, HrexError
from hrex.report._page import write_page
from hrex.report._run import from_result, load

__all__ = ["main", "render"]


def render(result: Result) -> str:
    return write_page(from_result(result))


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
        run = load(int(options.run) if is_job else Path(options.run), options.server, options.server_key)
        out.write_text(write_page(run), encoding="utf-8")
    except (HrexError, OSError) as error:
        print(f"hrex report: {error}", file=sys.stderr)
        return 2 if isinstance(error, BadInput) else 1
    print(out)
    return 0
