"""Runs a network of transformations on a shared hrexd or on the workers of a Dask cluster, and tabulates ΔΔG."""

import argparse
import contextlib
import fcntl
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from hrex._client import RunOptions
from hrex._inputs import Fields, FilePath, Quantity, to_fields
from hrex._output import check_replaceable, write_file
from hrex._printable import printable
from hrex._run_options import OPTIONS, Option
from hrex._text import complain
from hrex.campaign._cards import Cards, Route
from hrex.campaign._conditions import check_conditions
from hrex.campaign._cycles import Cycle
from hrex.campaign._folder import check_ranking, read_structures, results_of, write_outline, write_ranking
from hrex.campaign._goal import read_goal
from hrex.campaign._ligands import CampaignResult, LigandResult, analyze, closure_warnings, ranking_text
from hrex.campaign._network import Edge, Leg, open_plan, read_network
from hrex.campaign._plan import Ledger, Run, plan_run, pocket_relaxation, refuse_links
from hrex.campaign._rounds import Rounds
from hrex.campaign._table import EdgeResult, Estimate, is_table, to_text, to_tsv
from hrex.errors import BadInput, Conflict, HrexError

__all__ = ["CampaignResult", "Cycle", "EdgeResult", "Estimate", "LigandResult", "main", "run", "to_text"]

_OF_ONE_RUN = {"key", "name", "replicas", "velocities", "boxes"}
_REMARKS = {
    "time": "gives every run this length, in place of a target or a budget",
    "min_time": "that every leg gets before its error counts (1ns)",
    "leave_out": "that a leg samples first, and its estimate leaves out (in a plan's complex, 0.8ns)",
    "seed": "each run gets its own, from this and its name",
}
_USUAL_REPEATS = 3  # of runs of a given time


class _EqualRuns:
    """A campaign of one round, in which each repeat of each leg is a job."""

    remark = ""

    def __init__(self, edges: list[Edge], fields: Fields, repeats: int, folder: Path) -> None:
        self.plans: dict[Edge, list[Run]] = {}
        for edge in edges:
            own = fields | ({} if edge.time is None else {"time": edge.time})
            self.plans[edge] = [
                plan_run(edge, leg, n + 1, self._relaxation(leg, own) | own, folder)
                for leg in edge.legs
                for n in range(repeats)
            ]

    @staticmethod
    def _relaxation(leg: Leg, fields: Fields) -> Fields:
        return pocket_relaxation(leg.options | fields, fields["time"]) if leg.has_raw_pocket else {}

    def next(self, cards: Cards, causes: Mapping[str, str]) -> list[Run]:
        return [run for runs in self.plans.values() for run in runs if run.key not in causes and not run.is_done()]


def run(  # type: ignore[misc]  # `repeats` is not always the run's option here
    network: FilePath,
    client: Any = None,
    *,
    out: FilePath,
    time: Quantity = None,
    target_error: Quantity = None,
    budget: Quantity = None,
    server: str | None = None,
    server_key: FilePath | None = None,
    repeats: int | None = None,
    runs_per_card: int = 4,
    ligands: FilePath | None = None,
    progress: bool | None = None,
    **options: Unpack[RunOptions],
) -> list[EdgeResult]:
    """Carries out the runs that `out` lacks, writes ddg.tsv and ligands.tsv there, and returns each edge's result.

    `network` is a table of edges, or the folder that `hrex plan` wrote.
    Runs grow in rounds, until each ligand's error is within `target_error` (kJ/mol, or text as "0.25kcal") or the
    `budget` of GPU time (seconds, or text as "45min") is spent. With a `time` instead, all runs have that length.
    `client` is a `distributed.Client` whose workers have a card each. Without one, the runs are jobs of the `server`
    that `hrex.connect` would choose; if there is none, or for "private", this host's first card does it all.
    `ligands` is an SDF file, whose structures the report draws.
    `options` are those of `hrex.run`. A run that fails stops no other, and is among its edge's `failures`.
    """
    if (repeats is not None and repeats < 1) or runs_per_card < 1:
        raise BadInput("repeats and runs_per_card must be at least 1")
    if client is not None and server:
        raise BadInput("a campaign runs on a Dask cluster or on a server: give only one of them")
    if unfit := sorted(_OF_ONE_RUN & options.keys()):
        raise BadInput(f"{unfit[0]} cannot be given for a whole campaign")
    if time is not None and (target_error is not None or budget is not None):
        raise BadInput("time gives every run one length, so it goes with neither target_error nor budget")
    if time is None and options.get("until_error") is not None:
        raise BadInput("until_error is each run's own, and needs a time. For the ligands' errors, give target_error")
    goal, fields, folder = read_goal(target_error, budget), to_fields(time=time, **options), Path(out).resolve()
    device_fields = {name: fields.pop(name, None) for name in ("device", "precision")}
    route = Route(client, server, server_key, runs_per_card, device_fields, progress)
    network, planned_ligands = open_plan(Path(network))
    edges = read_network(network)
    check_replaceable(folder / "ddg.tsv", inputs=[network], recognise=is_table)
    check_ranking(folder, [network])
    structures = read_structures(sdf) if (sdf := ligands or planned_ligands) else {}
    with _locked(folder):
        ledger = Ledger(folder)
        schedule: Rounds | _EqualRuns
        if time is None:
            schedule = Rounds(edges, fields, repeats or 1, goal, folder, ledger)
        else:
            schedule = _EqualRuns(edges, fields, repeats or _USUAL_REPEATS, folder)
        causes = _carry_out(schedule, route, folder, ledger, fields, structures)
        results = results_of(folder, schedule.plans, causes)
        write_file(folder / "ddg.tsv", to_tsv(results), inputs=[network], recognise=is_table)
        write_outline(folder, schedule.plans, causes, structures, schedule.remark)
        write_ranking(folder, results)
    return results


def _carry_out(
    schedule: Rounds | _EqualRuns,
    route: Route,
    folder: Path,
    ledger: Ledger,
    fields: Fields,
    structures: Mapping[str, str],
) -> dict[str, str]:
    """Returns why each run failed that did, by its key."""
    plans, causes = schedule.plans, dict[str, str]()
    unchecked = [edge for edge, runs in plans.items() if not all(run.result() or ledger.server_of(run) for run in runs)]
    with Cards(route, folder, ledger, [run for runs in plans.values() for run in runs]) as cards:
        while unfinished := schedule.next(cards, causes):
            refuse_links(folder, unfinished)
            cards.refuse_elsewhere(unfinished, may_be_here=True)
            if unchecked:
                check_conditions(unchecked, fields)
                unchecked = []
            write_outline(folder, plans, causes, structures, schedule.remark)
            others = [run for runs in plans.values() for run in runs if run not in unfinished]
            causes |= cards.carry_out(unfinished, others)
            causes |= {
                run.key: f"{run.folder} is missing" for run in unfinished if run.key not in causes and not run.is_done()
            }
    return causes


@contextlib.contextmanager
def _locked(out: Path) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    check_replaceable(out / "lock")
    with open(out / "lock", "a", opener=lambda path, flags: os.open(path, flags | os.O_NOFOLLOW, 0o666)) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict(f"another campaign is in progress in {out}") from None
        yield


def _parsing_of(option: Option) -> dict[str, Any]:
    """Keywords of argparse's add_argument. A time stays text, with its unit."""
    if option.type == "bool":
        return {"action": "store_const", "const": option.switches_to}
    parse = {"int": int, "real": str if option.unit == "ps" else float, "choice": str.lower}[option.type]
    return {"type": parse, "metavar": option.placeholder}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("hrex campaign", description=__doc__, argument_default=argparse.SUPPRESS)
    add = parser.add_argument
    add(
        "network",
        type=Path,
        metavar="NETWORK",
        help="the folder of a plan, or a table of edges and their legs' folders",
    )
    add("--out", type=Path, required=True, metavar="DIR", help="with Dask, on a file system that all workers share")
    add(
        "--server", metavar="ADDRESS", help="of a shared hrexd, or private for this host's first card (as for hrex run)"
    )
    add("--server-key", type=Path, metavar="FILE", help="a tcp server's public key")
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster with a card for each worker")
    add("--ligands", type=Path, metavar="SDF", help="their structures, for the report (the plan's)")
    add(
        "--target-error", metavar="ERROR", help="of every ligand, at which it ends (0.25kcal, unless there is a budget)"
    )
    add("--budget", metavar="GPU_TIME", help="such as 45min or 8h (what 1.8 times --min-time of every leg costs)")
    add("--repeats", type=int, metavar="N", help="of each leg (1, or with --time 3)")
    add("--runs-per-card", type=int, metavar="N", help="at one time, with Dask (4)")
    add = parser.add_argument_group("as for hrex run").add_argument
    for name, option in OPTIONS.items():
        if option.in_campaigns:
            add(option.flag, dest=name, help=_REMARKS.get(name), **_parsing_of(option))
    for flag in ("--temperature", "--pressure"):
        add(flag, type=float, metavar="X")
    add("--device", metavar="auto|cpu|cuda[:N]")
    add("--precision", choices=["mixed", "double"])
    return parser


def _connect(scheduler: str | None) -> Any:
    if scheduler is None:
        return contextlib.nullcontext()
    from distributed import Client

    return Client(scheduler)


def main(argv: list[str]) -> int:
    options = vars(_parser().parse_args(argv))
    try:
        with _connect(options.pop("scheduler", None)) as client:
            edges = run(client=client, **options)
    except (HrexError, OSError, ImportError) as error:
        return complain("campaign", error)
    except KeyboardInterrupt:
        return complain("campaign", HrexError("stopped; the same command goes on from here"))
    result = analyze(edges)
    print(to_text(edges), ranking_text(result), *map(printable, closure_warnings(result)), sep="\n")
    return 1 if any(edge.failures for edge in edges) else 0
