#!/usr/bin/env python3
"""Runs a network of OpenFE transformations on Slurm, with one GPU for each job. Copy it, and adapt it to your site.

Start it where it can stay for the whole campaign: in tmux on a login node, or in a small job of its own. If it ends
early, the same command goes on from the checkpoints.
"""

import argparse
import sys
from pathlib import Path

from dask_jobqueue import SLURMCluster
from distributed import Client

import hrex.campaign


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network")
    parser.add_argument("--out", required=True, help="on a file system that the nodes share")
    parser.add_argument("--gpus", type=int, default=8)
    parser.add_argument("--partition", default="gpu")
    parser.add_argument("--interface", help="the network that joins this host and the nodes, such as ib0")
    parser.add_argument("--device", default="cuda", help="(cuda, so that a node with a broken card is left out)")
    parser.add_argument("--time", default="5ns")
    options = parser.parse_args()

    logs = Path(options.out, "slurm").absolute()
    logs.mkdir(parents=True, exist_ok=True)
    cluster = SLURMCluster(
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
    with cluster, Client(cluster) as client:
        cluster.adapt(minimum_jobs=options.gpus, maximum_jobs=options.gpus)
        edges = hrex.campaign.run(
            options.network,
            client,
            out=options.out,
            device=options.device,
            time=options.time,
            timestep="4fs",
            exchange_every="2.5ps",
            constraint_tolerance=1e-6,
        )
    print(hrex.campaign.to_text(edges))
    return 1 if any(edge.failures for edge in edges) else 0


if __name__ == "__main__":
    sys.exit(main())
