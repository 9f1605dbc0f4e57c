"""The results that a folder holds."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hrex._inputs import FilePath
from hrex._results import Result, Samples, read_result, read_states
from hrex._surface import recorded_names
from hrex._work import load_work
from hrex.errors import BadInput

if TYPE_CHECKING:
    from hrex.campaign._ligands import CampaignResult


def _load_run(folder: Path) -> Result:
    details = json.loads((folder / "result.json").read_bytes())
    ladder, shape = read_states(details["states"]), (details["samples"], details["replicas"])
    with (folder / "samples.tsv").open(encoding="utf-8") as stream:
        header = stream.readline().split()
        table = np.loadtxt(stream, delimiter="\t", ndmin=2)
    named = [(name, column.reshape(shape)) for name, column in zip(header, table.T, strict=True)]
    # A recorded quantity may have the name of another column.
    first_recorded = header.index("volume") + 1
    end = first_recorded + len(recorded_names(details))
    columns = dict(named[:first_recorded] + named[end:])
    no_swaps = np.empty((0, len(ladder) - 1), np.int32)
    samples = Samples(
        ladder=ladder,
        times=columns["time"][:, 0],
        reduced_energies=np.load(folder / "reduced_energies.npy").reshape(*shape, len(ladder)),
        states=columns["state"].astype(np.int32),
        potential_energies=columns["potential_energy"],
        kinetic_energies=columns["kinetic_energy"],
        volumes=columns["volume"],
        swaps_proposed=no_swaps,
        swaps_accepted=no_swaps,
        variables=dict(named[first_recorded:end]),
        unbiased_energies=columns.get("unbiased_reduced_energy"),
    )
    return read_result(details, samples, load_work(details, folder))


def load(folder: FilePath) -> "Result | CampaignResult":
    """What a run saved in this folder, or what a campaign has finished there so far. It needs no daemon.

    A run's files lack the swaps of each sample, so its `samples.swaps_proposed` and `swaps_accepted` have no rows.
    """
    from hrex.campaign._folder import is_campaign, load_campaign  # most programs never need the campaigns' code

    if is_campaign(path := Path(folder)):
        return load_campaign(path)
    try:
        return _load_run(path)
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        raise BadInput(f"{path} holds the results of neither a run nor a campaign ({error})") from error
