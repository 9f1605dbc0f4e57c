"""hrex COMMAND, for the commands that are in Python. Each is a subpackage with a `main(argv)`, imported only when it
is asked for."""

import argparse
import importlib

from hrex._text import complain

COMMANDS = ("plan", "prepare", "verify", "report", "campaign")


def main() -> object:
    parser = argparse.ArgumentParser(prog="python -m hrex", description="The tools of hrexd that are in Python.")
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="see COMMAND --help")
    chosen = parser.parse_args()
    try:
        return importlib.import_module(f"hrex.{chosen.command}").main(chosen.arguments)
    except ModuleNotFoundError as error:
        return complain(chosen.command, error)


if __name__ == "__main__":
    raise SystemExit(main())
