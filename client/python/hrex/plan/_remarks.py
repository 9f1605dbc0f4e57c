"""What a plan tells its user on the way."""

import sys

from tqdm import tqdm

from hrex._printable import printable
from hrex.plan._folder import Pair


class Remarks:
    """Says nothing twice."""

    def __init__(self) -> None:
        self.left_out: dict[str, str] = {}
        self._said: set[str] = set()

    def say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            tqdm.write(printable(text), file=sys.stderr)

    def leave_out(self, what: str | Pair, cause: str) -> None:
        """`what` is a ligand's name or an edge."""
        label = f"ligand {what}" if isinstance(what, str) else f"edge {what[0]} to {what[1]}"
        self.say(f"Left out {label}: {self.left_out.setdefault(label, cause)}")
