"""python -m hrex COMMAND: each public module of the package, but for `errors`, is a command with a `main(argv)`."""

import argparse
import importlib
import pkgutil

import hrex


def main() -> object:
    modules = (module.name for module in pkgutil.iter_modules(hrex.__path__))
    parser = argparse.ArgumentParser(
        prog="python -m hrex", description="The tools of hrexd that are written in Python."
    )
    parser.add_argument("command", choices=[name for name in modules if not name.startswith("_") and name != "errors"])
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="see COMMAND --help")
    chosen = parser.parse_args()
    return importlib.import_module(f"hrex.{chosen.command}").main(chosen.arguments)


if __name__ == "__main__":
    raise SystemExit(main())
