"""Runs a network of transformations on a shared hrexd or on the workers of a Dask cluster, and tabulates ΔΔG."""

import argparse
import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from hrex._client import RunOptions, connect
from hrex._inputs import FilePath, Quantity, to_fields
from hrex._output import check_replaceable, write_file
from hrex._printable import printable
from hrex._private import server_address
from hrex._run_options import OPTIONS, Option
from hrex._text import complain
from hrex.campaign._conditions import check_conditions
from hrex.campaign._cycles import Cycle
from hrex.campaign._folder import check_ranking, read_structures, write_outline, write_ranking
from hrex.campaign._ligands import CampaignResult, LigandResult, analyze, closure_warnings, ranking_text
from hrex.campaign._network import open_plan, read_network
from hrex.campaign._plan import Ledger, Run, plan_leg, refuse_links
from hrex.campaign._server import ServerCampaign
from hrex.campaign._table import EdgeResult, Estimate, is_table, summarize, to_text, to_tsv
from hrex.errors import BadInput, Conflict, HrexError

__all__ = ["CampaignResult", "Cycle", "EdgeResult", "Estimate", "LigandResult", "main", "run", "to_text"]

_OF_ONE_RUN = {"key", "name", "replicas", "velocities", "boxes"}
_REMARKS = {"seed": "each run gets its own, from this and its name"}


def run(  # type: ignore[misc]  # `repeats` is not the run's option here: each repeat is a job
    network: FilePath,
    client: Any = None,
    *,
    out: FilePath,
    time: Quantity,
    server: str | None = None,
    server_key: FilePath | None = None,
    repeats: int = 3,
    runs_per_card: int = 4,
    ligands: FilePath | None = None,
    progress: bool | None = None,
    **options: Unpack[RunOptions],
) -> list[EdgeResult]:
    """Carries out the runs that `out` lacks, writes ddg.tsv and ligands.tsv there, and returns each edge's result.

    `network` is a table of edges, or the folder that `hrex plan` wrote.
    `client` is a `distributed.Client` whose workers have a card each. Without one, the runs are jobs of the `server`
    that `hrex.connect` would choose; if there is none, or for "private", this host's first card does it all.
    `ligands` is an SDF file, whose structures the report draws.
    `options` are those of `hrex.run`. A run that fails stops no other, and is among its edge's `failures`.
    """
    if repeats < 1 or runs_per_card < 1:
        raise BadInput("repeats and runs_per_card must be at least 1")
    if client is not None and server:
        raise BadInput("a campaign runs on a Dask cluster or on a server: give only one of them")
    if unfit := sorted(_OF_ONE_RUN & options.keys()):
        raise BadInput(f"{unfit[0]} cannot be given for a whole campaign")
    fields, folder = to_fields(time=time, **options), Path(out).resolve()
    device_fields = {name: fields.pop(name, None) for name in ("device", "precision")}
    network, planned_ligands = open_plan(Path(network))
    ligands = ligands or planned_ligands
    plans = {
        edge: [each for leg in edge.legs for each in plan_leg(edge, leg, repeats, fields, folder)]
        for edge in read_network(network)
    }
    check_replaceable(folder / "ddg.tsv", inputs=[network], recognise=is_table)
    check_ranking(folder, [network])
    structures = read_structures(ligands) if ligands else {}
    with _locked(folder):
        lacking = {edge: [each for each in runs if each.result() is None] for edge, runs in plans.items()}
        causes = {}
        if unfinished := [each for runs in lacking.values() for each in runs]:
            refuse_links(folder, unfinished)
            ledger = Ledger(folder)
            unsent = [edge for edge, runs in lacking.items() if not all(map(ledger.server_of, runs))]
            if address := None if client is not None else _choose_server(server, ledger, unfinished):
                ledger.refuse_databases(unfinished)
                saved = [each for edge, runs in plans.items() for each in runs if each not in lacking[edge]]
                with connect(address, server_key=server_key, **device_fields) as shared:
                    check_conditions(unsent, fields)
                    write_outline(folder, plans, {}, structures)
                    causes = ServerCampaign(shared, folder, ledger, unfinished, saved).run(progress)
            else:
                ledger.refuse_other_servers(unfinished, None)
                check_conditions(unsent, fields)
                write_outline(folder, plans, {}, structures)
                causes = _carry_out(unfinished, client, folder, runs_per_card, device_fields, progress)
        results = [summarize(edge, runs, causes) for edge, runs in plans.items()]
        write_file(folder / "ddg.tsv", to_tsv(results), inputs=[network], recognise=is_table)
        write_outline(folder, plans, causes, structures)
        write_ranking(folder, results)
    return results


def _choose_server(named: str | None, ledger: Ledger, unfinished: list[Run]) -> str | None:
    """Unless one is named, runs go on where they began."""
    if not named and any(map(ledger.database_of, unfinished)):
        return None
    return server_address(named or next(filter(None, map(ledger.server_of, unfinished)), None), None)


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


@contextlib.contextmanager
def _local_client() -> Iterator[Any]:
    """With TLS, since whoever reaches a scheduler can run code as its user."""
    import dask
    from distributed import Client, LocalCluster

    no_pages: dict[str, Any] = {f"distributed.{part}.http.routes": [] for part in ("scheduler", "worker")}
    private: dict[str, Any] = {"host": "127.0.0.1", "security": True, "dashboard_address": None}
    private["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # or it would take Dask's usual port
    with (
        dask.config.set(no_pages),
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **private) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def _carry_out(
    runs: list[Run], client: Any, out: Path, runs_per_card: int, device_fields: dict[str, Any], progress: bool | None
) -> dict[str, str]:
    try:
        from hrex.campaign._dispatch import Dispatcher  # a server's campaign, or a finished one, needs no Dask
    except ModuleNotFoundError as error:
        raise ImportError(f"{error}: install hrex's `dask` extra, or name a shared hrexd with --server") from error

    with _local_client() if client is None else contextlib.nullcontext(client) as working:
        return Dispatcher(working, out, runs, runs_per_card, device_fields).run(progress)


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
    add("--repeats", type=int, metavar="N", help="of each leg (3)")
    add("--runs-per-card", type=int, metavar="N", help="at one time, with Dask (4)")
    add = parser.add_argument_group("as for hrex run").add_argument
    for name, option in OPTIONS.items():
        if option.in_campaigns:
            add(option.flag, dest=name, required=name == "time", help=_REMARKS.get(name), **_parsing_of(option))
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
