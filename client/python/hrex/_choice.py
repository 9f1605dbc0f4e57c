"""A ladder that the server chooses between some rows."""

import logging
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from tqdm.auto import tqdm

from hrex._inputs import Fields, FilePath, Quantity, Reals, array
from hrex._output import write_file
from hrex._printable import printable
from hrex._replicas import Ladder
from hrex._tables import Override
from hrex.errors import BadInput

_log = logging.getLogger("hrex")


class SearchOptions(TypedDict, total=False):
    """As the protocol's choose_ladder takes them."""

    overlap: float
    max_states: int
    time: Quantity
    equilibrate: Quantity
    exchange_every: Quantity
    minimize: bool
    boxes: Quantity
    timestep: Quantity
    friction: Quantity
    constraint_tolerance: float
    seed: int | None


@dataclass(frozen=True, eq=False)
class ChosenLadder:
    """`columns` and `tables` are what a run takes as its `ladder` and its `tables`."""

    columns: dict[str, Reals]
    tables: dict[str, Override]
    path: Reals
    """Where each state is: 1.25 is a quarter of the way from row 1 to row 2."""
    overlaps: Reals
    """Of each state with the next, from 0 to 1."""
    reached: bool
    """Whether they all meet the target. If not, `warnings` says why."""
    warnings: list[str]
    rounds: int
    seed: int

    def __len__(self) -> int:
        return len(self.path)

    def save(self, path: FilePath) -> None:
        """Writes `columns` as a ladder file. It replaces only a file that hrex wrote."""
        if self.tables:
            raise BadInput("a ladder file cannot hold parameter tables: give a run `columns` and `tables` as they are")
        rows = np.column_stack(list(self.columns.values())).tolist()
        write_file(path, "".join("\t".join(map(str, cells)) + "\n" for cells in (self.columns, *rows)))


def _read_tables(rows: Ladder, reply: Fields) -> dict[str, Override]:
    tables, first, count = {}, 0, len(reply["path"])
    values = array(reply, "override_values", count, -1) if "overrides" in reply else np.empty((count, 0))
    for part in reply.get("overrides", ()):
        shape = count, len(part["rows"]), len(rows.system.tables[part["table"]].columns)
        end = first + shape[1] * shape[2]
        tables[part["table"]] = Override(values[:, first:end].reshape(shape), part["rows"])
        first = end
    return tables


def choose(rows: Ladder, fields: Fields, progress: bool | None) -> ChosenLadder:
    reply: Fields = {"done": False}
    layout = "Choosing a ladder: {n} rounds in {elapsed}{postfix}"
    with tqdm(disable=None if progress is None else not progress, bar_format=layout) as bar:
        while not reply["done"]:
            reply = rows._connection.call("choose_ladder", ladder=rows.id, search=reply.get("search"), **fields)
            bar.update()
            bar.set_postfix_str(f"{len(reply['path'])} states, least overlap {min(reply['overlaps']):.3f}")
    for warning in reply["warnings"]:
        _log.warning("%s", printable(warning))
    values = array(reply, "values", len(reply["path"]), len(reply["columns"]))
    return ChosenLadder(
        columns=dict(zip(reply["columns"], values.T, strict=True)),
        tables=_read_tables(rows, reply),
        path=np.array(reply["path"]),
        overlaps=np.array(reply["overlaps"]),
        reached=reply["reached"],
        warnings=reply["warnings"],
        rounds=reply["rounds"],
        seed=reply["seed"],
    )
