"""The conda package's test: runs a case from the command line and from Python, in an environment that has only hrex."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import hrex
import hrex_programs

os.environ["HREX_SERVER"] = "private"
system, state, ladder = (str(Path(sys.argv[1], name)) for name in ("system.xml.gz", "state.xml.gz", "states.tsv"))

options = ["--ladder", ladder, "--time", "10ps", "--timestep", "4fs", "--seed", "1", "--out", "run", "--json"]
result = json.loads(subprocess.check_output(["hrex", "run", system, state, *options]))
assert abs(result["delta_g"] + 88) < 8, result  # long runs give -87.0 kJ/mol
subprocess.run(["hrex", "report", "run"], check=True)
assert Path("run/report.html").exists()
assert hrex.run(system, state, ladder, time="1ps").status == "done"

# The loader looks for NVRTC and cuFFT where it found the daemon's other libraries.
loaded = subprocess.check_output(["ldd", hrex_programs.find("hrexd")], text=True)
[libraries] = (Path(path).resolve().parent for path in re.findall(r"libzmq\S* => (\S+)", loaded))
assert libraries == Path(sys.prefix, "lib").resolve(), loaded
assert any(libraries.glob("libnvrtc.so.1[23]")) and any(libraries.glob("libcufft.so.1[12]"))
