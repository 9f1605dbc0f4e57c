"""Networks of springs, whose ΔΔG is known, and clusters on the loopback interface."""

import contextlib
import json
import math

from distributed import Client, LocalCluster

from client_support import GAS_CONSTANT, write_spring
from harness import DEVICE, PRECISION

QUICK = {"device": DEVICE, "precision": PRECISION, "minimize": False, "friction": 20, "exchange_every": "0.1ps"}


def write_leg(folder, ratio):
    """Its spring stiffens by this ratio."""
    folder.mkdir(parents=True)
    write_spring(folder)
    (folder / "ladder.tsv").write_text(f"k\n1000\n{1000 * ratio**0.5}\n{1000 * ratio}\n")


def write_network(folder, ratios):
    """Edges from `a`, whose solvent legs have a ratio of 2. `ratios` has each complex leg's, by the other ligand."""
    rows = ["ligand_a\tligand_b\tcomplex\tsolvent\n"]
    for name, ratio in ratios.items():
        write_leg(folder / name / "complex", ratio)
        write_leg(folder / name / "solvent", 2)
        rows.append(f"a\t{name}\t{name}/complex\t{name}/solvent\n")
    (folder / "network.tsv").write_text("".join(rows))
    return folder / "network.tsv"


def exact_ddg(ratio):
    return 1.5 * GAS_CONSTANT * 300 * math.log(ratio / 2)


def saved_results(out):
    paths = out.glob("runs/*/*/result.json")
    return {str(path.parent.relative_to(out / "runs")): json.loads(path.read_text()) for path in paths}


@contextlib.contextmanager
def local_client(workers, **options):
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    loopback["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **loopback, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client
