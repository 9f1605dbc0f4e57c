"""Finds and starts hrex and hrexd. It stands apart from the hrex package so that the commands start without NumPy."""

import os
import shutil
import signal
import sys
from pathlib import Path
from typing import NoReturn

_BUNDLED = Path(__file__).parent / "bin"


def find(name: str) -> Path:
    """The program in the folder that HREX_BIN names, else in this package, else on the PATH."""
    folders = [os.environ.get("HREX_BIN"), str(_BUNDLED), os.environ.get("PATH")]
    found = shutil.which(name, path=os.pathsep.join(filter(None, folders)))
    if found is None:
        raise FileNotFoundError(f"cannot find {name}: put it on the PATH, or name its folder in HREX_BIN")
    return Path(found)


def environment() -> dict[str, str]:
    """This process's environment, with the libraries of NVIDIA's wheels in reach of the programs."""
    wheels = [str(folder) for site in sys.path if site for folder in sorted(Path(site).glob("nvidia/*/lib"))]
    if not wheels:
        return dict(os.environ)
    folders = filter(None, [os.environ.get("LD_LIBRARY_PATH"), *wheels])
    return {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(folders)}


def _become(name: str) -> NoReturn:
    program = str(_BUNDLED / name)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that
    os.execve(program, [program, *sys.argv[1:]], environment())


def hrex() -> NoReturn:
    os.environ["HREX_PYTHON"] = os.environ.get("HREX_PYTHON") or sys.executable  # for the commands that are in Python
    _become("hrex")


def hrexd() -> NoReturn:
    _become("hrexd")
