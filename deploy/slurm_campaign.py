#!/usr/bin/env python3
"""Runs a network of OpenFE transformations on Slurm, with one GPU for each job. Copy it, and adapt it to your site.

Start it where it can stay for the whole campaign: in tmux on a login node, or in a small job of its own. If it ends
early, the same command goes on from the checkpoints.
"""

import argparse
import contextlib
import signal
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask
from dask_jobqueue import SLURMCluster
from distributed import Client

import hrex.campaign

TRIES = 3  # for each GPU, while there is no worker at all


class Cluster(SLURMCluster):  # type: ignore[misc]
    def _new_worker_name(self, _: int) -> str:
        """Dask would give a job the name of the one that it replaces, and then cancel it as lost."""
        return f"hrex-{uuid.uuid4().hex[:8]}"


def ended_jobs(cluster: Any) -> list[str]:
    """Dask misses the end of a job that sbatch refused, or whose worker never connected."""
    jobs = dict(cluster.workers)
    listed = subprocess.run(["squeue", "--me", "--noheader", "--format=%i"], capture_output=True, text=True)
    if listed.returncode != 0:  # the controller is away for now
        return []
    return [name for name, job in jobs.items() if job.job_id not in listed.stdout.split()]


@contextlib.contextmanager
def jobs_kept(cluster: Any, count: int, logs: Path) -> Iterator[None]:
    """Keeps `count` jobs queued or running."""
    over = threading.Event()
    seconds = dask.utils.parse_timedelta(dask.config.get("distributed.deploy.lost-worker-timeout"))

    def keep() -> None:
        in_vain = 0
        while in_vain < TRIES * count:
            cluster.scale(jobs=count)
            if over.wait(seconds):
                return
            if ended := ended_jobs(cluster):
                cluster.sync(cluster.scale_down, ended)
            in_vain = 0 if cluster.scheduler.workers else in_vain + len(ended)
        print(f"{in_vain} jobs in a row have ended, and there is no worker: see their logs in {logs}", file=sys.stderr)
        signal.raise_signal(signal.SIGTERM)

    keeper = threading.Thread(target=keep)
    keeper.start()
    try:
        yield
    finally:
        over.set()
        keeper.join()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network")
    parser.add_argument("--out", required=True, help="on a file system that the nodes share")
    parser.add_argument("--gpus", type=int, default=8)
    parser.add_argument("--partition", default="gpu")
    parser.add_argument("--interface", help="the network that joins this host and the nodes, such as ib0")
    parser.add_argument("--device", default="cuda", help="(cuda, so that a node with a broken card is left out)")
    parser.add_argument("--target-error", help="as for hrex campaign")
    parser.add_argument("--budget", help="likewise")
    parser.add_argument("--time", help="(5ns for a table with neither of those)")
    options = parser.parse_args()
    settings: dict[str, Any] = {"target_error": options.target_error, "budget": options.budget}
    if not Path(options.network).is_dir():  # a plan's legs bring their own settings
        options.time = options.time or (None if any(settings.values()) else "5ns")
        settings |= {"timestep": "4fs", "exchange_every": "2.5ps", "constraint_tolerance": 1e-6}

    logs = Path(options.out, "slurm").absolute()
    logs.mkdir(parents=True, exist_ok=True)
    cluster = Cluster(
        queue=options.partition,
        job_name="hrex",
        walltime="12:00:00",  # a job that runs out of time is replaced, and its successor takes up its runs
        job_extra_directives=["--gres=gpu:1"],
        job_cpu=4,
        memory="16GB",
        cores=1,  # one worker, and so one hrexd, for each job
        processes=1,
        log_directory=str(logs),
        shared_temp_directory=str(logs),
        security=True,  # without TLS, anyone on the cluster could run code as you
        interface=options.interface,
        worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
        scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    for kind in (signal.SIGINT, signal.SIGTERM):  # so that no job stays in the queue
        signal.signal(kind, lambda *_: sys.exit("stopped; the same command goes on from here"))
    with cluster, Client(cluster) as client:
        trial = subprocess.run(["sbatch", "--test-only"], input=cluster.job_script(), capture_output=True, text=True)
        if trial.returncode != 0:
            sys.exit(f"Slurm refuses these jobs: {trial.stderr.strip()}")
        with jobs_kept(cluster, options.gpus, logs):
            edges = hrex.campaign.run(
                options.network,
                client,
                out=options.out,
                device=options.device,
                time=options.time,
                **settings,
            )
    print(hrex.campaign.to_text(edges))
    return 1 if any(edge.failures for edge in edges) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except hrex.HrexError as error:
        sys.exit(str(error))
