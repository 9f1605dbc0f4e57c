"""The free energy of taking phenol out of water, from 200 switches at a time: half of them each way."""

from pathlib import Path
from typing import Any

import hrex

CASE = Path(__file__).parent / "cases" / "hydration"


def switch(client: hrex.Client, case: Path, **options: Any) -> str:
    """The case's ladder is the path of a switch."""
    result = client.submit(case / "system.xml.gz", case / "state.xml.gz", case / "states.tsv", **options).wait()
    assert result.work is not None
    forward, reverse = result.work.forward, result.work.reverse
    return (
        f"{forward.size} switches each way, with a mean work of {forward.mean():.1f} and {reverse.mean():.1f} kJ/mol\n"
        f"free energy: {result.delta_g:.2f} +- {result.delta_g_error:.2f} kJ/mol"
    )


def main() -> None:
    with hrex.connect() as client:
        print(switch(client, CASE, time="100ps", switch_time="25ps", switch_every="1ps", repeats=4))


if __name__ == "__main__":
    main()
