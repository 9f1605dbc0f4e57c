#!/usr/bin/env python3
"""Makes the State and the ladder that hrex needs from the set-up folder of an OpenFE relative transformation.

This is `python -m hrex prepare FOLDER`, for a checkout in which the hrex package is not installed.
"""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).resolve().parent.parent / "client" / "python"))
    sys.exit(importlib.import_module("hrex.prepare").main(sys.argv[1:]))
