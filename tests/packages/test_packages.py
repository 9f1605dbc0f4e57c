"""For `make test-packages`: installs what is in dist/ outside the checkout, and runs the main job."""

import json
import os
import re
import socket
import subprocess
import sys

import pytest

from client_support import ladder_arguments
from harness import ROOT

CLEAN = {"PATH": "/usr/bin:/bin", "HREX_SERVER": "private"}


def call(*words, env=os.environ, **options):
    done = subprocess.run(words, capture_output=True, text=True, env=env, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr if words[0] in ("systemd-analyze", "man") else done.stdout


def check_main_job(hrex, folder, *more):
    words = ("run", *ladder_arguments("rbfe-vacuum"), "--time", "10ps", "--timestep", "4fs", "--seed", "1", "--json")
    result = json.loads(call(hrex, *words, "--out", "run", *more, cwd=folder, env=CLEAN | {"HOME": str(folder)}))
    assert result["delta_g"] == pytest.approx(-88, abs=8)  # long runs in OpenMM give -87 to -89.4
    assert (folder / "run" / "state-10.dcd").exists()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    [package] = (ROOT / "dist").glob("hrexd_*.deb")
    folder = tmp_path_factory.mktemp("deb")
    call("dpkg-deb", "--raw-extract", package, folder / "root")
    return folder / "root"


def test_the_deb_runs_the_main_job(root, tmp_path):
    check_main_job(root / "usr/bin/hrex", tmp_path)
    assert "libzmq5" in (root / "DEBIAN/control").read_text()
    for name in (root / "DEBIAN/conffiles").read_text().split():
        assert (root / name.lstrip("/")).exists()


def test_libhrex_builds_with_pkg_config_and_cmake(root, tmp_path):
    example = root / "usr/share/doc/hrexd/examples/replica_exchange.c"
    [description] = root.rglob("hrex.pc")
    call("cc", example, "-o", tmp_path / "a", *call("pkg-config", "--cflags", "--libs", description).split(), "-lm")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(user C)\nfind_package(hrex 0.1 REQUIRED)\n"
        f"add_executable(b {example})\ntarget_link_libraries(b hrex::hrex m)\n"
    )
    call("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={root}/usr")
    call("cmake", "--build", tmp_path / "build")
    [library] = root.rglob("libhrex.so.1")
    assert all(name.startswith("hrex_") for name in call("nm", "-Dj", "--defined-only", library).split())


def test_the_unit_verifies(root, tmp_path):
    unit = (root / "usr/lib/systemd/system/hrexd.service").read_text()
    (tmp_path / "hrexd.service").write_text(unit.replace("/usr/bin/hrexd", f"{root}/usr/bin/hrexd"))
    manuals = os.environ | {"MANPATH": str(root / "usr/share/man")}
    assert call("systemd-analyze", "verify", tmp_path / "hrexd.service", env=manuals) == ""


def test_the_manuals_format_without_warnings(root):
    for page in ("man1/hrex.1", "man8/hrexd.8"):
        shown = call("man", "--warnings", "-l", root / "usr/share/man" / page)
        assert "SYNOPSIS" in shown
        assert "warning" not in shown


def test_the_service_starts_with_its_configuration_and_its_comments_show_the_defaults(root, tmp_path):
    import hrex

    shipped = re.sub(r"/(run|var/\w+|etc)/hrexd", str(tmp_path), (root / "etc/hrexd/hrexd.conf").read_text())
    (tmp_path / "authorized_keys").write_bytes((root / "etc/hrexd/authorized_keys").read_bytes())
    limits = []
    for text in (shipped, re.sub(r"^#(?=\w+ =)", "", shipped, flags=re.M)):
        (tmp_path / "hrexd.conf").write_text(text)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.bind(str(notify := tmp_path / f"notify{len(limits)}"))
            systemd.settimeout(60)
            command = [root / "usr/bin/hrexd", "--config", tmp_path / "hrexd.conf"]
            with subprocess.Popen(command, env=CLEAN | {"NOTIFY_SOCKET": str(notify)}) as daemon:
                try:
                    assert b"READY=1" in systemd.recv(4096)
                    with hrex.connect(f"ipc://{tmp_path}/socket") as client:
                        limits.append(client.server["limits"])
                finally:
                    daemon.terminate()
            assert daemon.returncode == 0
    assert limits[0] == limits[1]
    assert all(f"#{name} =" in shipped for name in limits[0])


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_installs_a_package_that_runs_the_main_job(source, tmp_path):
    [wheel] = (ROOT / "dist").glob("hrex-*manylinux*.whl")
    programs = tmp_path / "venv" / "bin"
    call(sys.executable, "-m", "venv", programs.parent)
    building = os.environ | {"TMPDIR": str(tmp_path), "CCACHE_BASEDIR": str(tmp_path)}  # as .ci/run explains
    call(programs / "pip", "install", wheel if source == "wheel" else f"git+{ROOT.as_uri()}", env=building)
    check_main_job(programs / "hrex", tmp_path)
    script = "import hrex, sys; print(hrex.run(*sys.argv[1:], time='1ps').status)"
    system, state, _, ladder = ladder_arguments("rbfe-vacuum")
    environment = CLEAN | {"HOME": str(tmp_path)}
    assert call(programs / "python", "-c", script, system, state, ladder, cwd=tmp_path, env=environment) == "done\n"
    assert call(programs / "hrexd", "--version", env=environment).startswith("hrexd ")
    if source == "wheel":
        for program in programs.parent.glob("lib/*/site-packages/hrex_programs/bin/*"):
            from_system = re.findall(r"(\S+)\.so\S* => (?:/usr)?/lib", call("ldd", program, env=environment))
            assert set(from_system) <= {
                "libc",
                "libm",
                "libdl",
                "libpthread",
                "libresolv",
                "libstdc++",
                "libgcc_s",
                "libz",
                "libexpat",
            }
