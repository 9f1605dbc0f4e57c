"""Where a campaign's runs are carried out: on a shared hrexd, or with Dask. Nothing is started until it is needed."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hrex._client import Client, connect
from hrex._inputs import Fields, FilePath
from hrex._private import server_address
from hrex.campaign._plan import Ledger, Run
from hrex.campaign._server import ServerCampaign, jobs_by_key


@dataclass(frozen=True)
class Route:
    """As `hrex.campaign.run` takes them."""

    client: Any
    server: str | None
    server_key: FilePath | None
    runs_per_card: int
    device_fields: Fields
    progress: bool | None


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


class Cards(contextlib.ExitStack):
    def __init__(self, route: Route, out: Path, ledger: Ledger, runs: list[Run]) -> None:
        """`runs` are all that the campaign has so far."""
        super().__init__()
        self._route, self._out, self._ledger, self._runs = route, out, ledger, runs

    @functools.cached_property
    def _address(self) -> str | None:
        """None for Dask. Unless a server is named, runs go on where they began, the unfinished ones above all."""
        ledger, named = self._ledger, self._route.server
        if self._route.client is not None:
            return None
        placed = [run for run in self._runs if ledger.database_of(run) or ledger.server_of(run)]
        placed = [run for run in placed if not run.is_done()] or placed
        if not named and any(map(ledger.database_of, placed)):
            return None
        return server_address(named or next(filter(None, map(ledger.server_of, placed)), None), None)

    @functools.cached_property
    def _server(self) -> Client:
        route = self._route
        return self.enter_context(connect(self._address, server_key=route.server_key, **route.device_fields))

    @functools.cached_property
    def _cluster(self) -> Any:
        return self.enter_context(_local_client()) if self._route.client is None else self._route.client

    def holding(self, runs: list[Run]) -> list[Run]:
        """Those whose jobs are here, and can be extended."""
        if not runs:
            return []
        if self._address:
            jobs = self._server._persist(lambda: dict(jobs_by_key(self._server)))
            return [run for run in runs if run.key in jobs and run.is_saved_from(jobs[run.key])]
        return [run for run in runs if (database := self._ledger.database_of(run)) and database.is_dir()]

    def refuse_elsewhere(self, unfinished: list[Run], *, may_be_here: bool = False) -> None:
        """`may_be_here` allows that this server had another address when they were sent to it."""
        if unfinished and self._address:
            self._ledger.refuse_databases(unfinished)
        if unfinished and not (self._address and may_be_here):
            self._ledger.refuse_other_servers(unfinished, self._address and self._server.address)

    def carry_out(self, unfinished: list[Run], others: list[Run]) -> dict[str, str]:
        """Returns why each run failed that did, by its key. The jobs of the `others` may have to make room."""
        route = self._route
        if self._address:
            return ServerCampaign(self._server, self._out, self._ledger, unfinished, others).run(route.progress)
        try:
            from hrex.campaign._dispatch import Dispatcher  # a server's campaign, or a finished one, needs no Dask
        except ModuleNotFoundError as error:
            raise ImportError(f"{error}: install hrex's `dask` extra, or name a shared hrexd with --server") from error
        dispatcher = Dispatcher(
            self._cluster, self._out, self._ledger, unfinished, route.runs_per_card, route.device_fields
        )
        return dispatcher.run(route.progress)
