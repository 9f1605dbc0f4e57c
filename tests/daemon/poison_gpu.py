"""Runs test_device_failure.py on a real card, for ctest. It exits with 77 if there is none."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

SKIP = 77


def has_gpu():
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(os.environ["HREX_BIN"]) / "hrexd", "--private", "--device", "cuda", "--ready-fd", "1"]
        command += ["--data", folder, "--listen", f"ipc://{folder}/socket"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as daemon:
            ready = daemon.stdout.readline()
            daemon.terminate()
        assert ready or daemon.returncode == 2, "hrexd failed, but not for want of a device"
        return bool(ready)


if not has_gpu():
    print("skipped: there is no GPU")
    sys.exit(SKIP)
tests = Path(__file__).with_name("test_device_failure.py")
sys.exit(subprocess.call([sys.executable, "-m", "pytest", tests], env=os.environ | {"HREX_TEST_DEVICE": "cuda"}))
