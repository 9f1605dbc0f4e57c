"""Rewrite OpenFE's transformation files so that `openfe quickrun` samples them on hrexd."""

import argparse
from pathlib import Path

from hrex.errors import HrexError
from hrex.openfe import convert
from openfe import Transformation


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m hrex.openfe", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="TRANSFORMATION", help="a JSON file")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="where the new files go, by the same names"
    )
    arguments = parser.parse_args(words)
    for file in arguments.files:
        target = arguments.out / file.name
        if target.exists() or target.is_symlink():
            parser.exit(2, f"{parser.prog}: {target} exists already\n")
        try:
            converted = convert(Transformation.from_json(file))
            arguments.out.mkdir(parents=True, exist_ok=True)
            converted.to_json(target)
        except (OSError, HrexError) as error:
            parser.exit(2, f"{parser.prog}: {file}: {error}\n")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            parser.exit(2, f"{parser.prog}: {file} is not a valid OpenFE transformation: {error!r}\n")
        print(target)


if __name__ == "__main__":
    main()
