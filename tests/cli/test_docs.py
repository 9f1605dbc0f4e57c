"""Runs the examples of the clients' pages, with shorter times, and holds the pages to what hrex offers."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from client_support import write_spring
from harness import BIN, ROOT


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert found
    return "\n".join(found)


@pytest.mark.parametrize(
    ("page", "language"),
    [("README.md", "sh"), ("README.md", "python"), ("docs/cli.md", "sh"), ("docs/python.md", "python")],
)
def test_examples_run(page, language, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = blocks(page, language)
    script = script.replace("--time 100ps", "--time 0.1ps").replace('time="100ps"', 'time="0.1ps"')
    script = script.replace("hrex run ", "hrex run --no-minimize ").replace('timestep="4fs"', "minimize=False")
    program = ["bash", "-euo", "pipefail"] if language == "sh" else [sys.executable]
    paths = {"PATH": f"{BIN}:{os.environ['PATH']}", "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [*program, "-c", script], cwd=tmp_path, env=os.environ | paths, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_the_c_example_runs(daemon, tmp_path):
    sanitizers = re.search(r"^HREX_SANITIZE:STRING=(.*)$", (BIN.parent / "CMakeCache.txt").read_text(), re.M)[1]
    library = BIN.parent / "lib"
    command = ["cc", "-xc", "-", "-Wall", "-Werror", "-o", tmp_path / "program", f"-I{ROOT}/client/c/include"]
    command += [
        f"-L{library}",
        f"-Wl,-rpath,{library}",
        "-lhrex",
        *([f"-fsanitize={sanitizers}"] if sanitizers else []),
    ]
    subprocess.run(command, input=blocks("docs/libhrex.md", "c"), text=True, check=True)
    said = subprocess.check_output([tmp_path / "program", daemon.address, *write_spring(tmp_path)[:2]], text=True)
    assert float(said.removesuffix(" ns/day\n")) > 0


def test_every_command_and_flag_is_documented(private_hrex):
    page, manual = (ROOT / "docs" / "cli.md").read_text(), (ROOT / "deploy" / "man" / "hrex.1").read_text()
    page += (ROOT / "docs" / "run-options.md").read_text()
    overview, _, in_python = private_hrex("--help").stdout.partition("With the Python package")
    commands = re.findall(r"^  ([a-z]+) ", overview, re.M)
    for command in re.findall(r"^  ([a-z]+) ", in_python, re.M):
        assert f"`hrex {command}`" in page
        assert re.search(rf"^\.BI? {command}\b", manual, re.M)
    assert "run" in commands
    for command in commands:
        assert re.search(rf"[` ]{command}\b", page)
        assert re.search(rf"^\.BI? {command}\b", manual, re.M)
        for flag in re.findall(r"^  (--[a-z-]+)", private_hrex(command, "--help").stdout, re.M):
            assert flag in page


@pytest.mark.parametrize(
    ("language", "path"), [("python", "client/python/hrex/_run_options.py"), ("markdown", "docs/run-options.md")]
)
def test_what_the_table_of_options_gives_is_up_to_date(language, path):
    written = subprocess.check_output([BIN / "write_run_options", language], text=True)
    assert (ROOT / path).read_text() == written, "run make options"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("res", ["results", "resume"]),
        ("run a --equ", ["--equilibrate"]),
        ("run --device c", ["cpu", "cuda"]),
        ("run --sampling p", ["plain"]),
    ],
)
def test_completion(typed, offered):
    program = shlex.quote(str(BIN / "hrex"))
    script = f". deploy/completion.bash; COMP_WORDS=(hrex {typed}); COMP_CWORD={len(typed.split())}; _hrex {program}"
    script += '; echo "${COMPREPLY[@]}"'
    assert subprocess.check_output(["bash", "-c", script], cwd=ROOT, text=True).split() == offered
