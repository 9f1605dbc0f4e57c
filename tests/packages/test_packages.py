"""For `make test-packages`: installs what is in dist/ outside the checkout, and runs the main job."""

import json
import os
import platform
import re
import socket
import subprocess
import sys
from importlib.metadata import PathDistribution

import pytest

from client_support import ladder_arguments
from harness import ROOT

CLEAN = {"PATH": "/usr/bin:/bin", "HREX_SERVER": "private"}

# The libraries that manylinux leaves to the host, and the newest of their symbol versions on RHEL 8.
FROM_HOST = {"libc", "libm", "libdl", "libpthread", "librt", "libutil", "libstdc++", "libgcc_s", "libz", "libexpat"}
NEWEST = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0), "ZLIB": (1, 2, 9)}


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


@pytest.fixture(scope="module")
def wheel():
    [found] = (ROOT / "dist").glob(f"hrex-*-py3-none-manylinux_2_28_{platform.machine()}.whl")
    return found


@pytest.fixture
def unpacked(wheel, tmp_path):
    call(sys.executable, "-m", "wheel", "unpack", "--dest", tmp_path, wheel)  # this checks each file's hash
    [folder] = tmp_path.glob("hrex-*/")
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_installs_a_package_that_runs_the_main_job(source, wheel, tmp_path):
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


def test_the_wheel_needs_no_more_than_rhel_8_has(wheel, unpacked):
    libraries = list(unpacked.glob("hrex.libs/*"))
    headers = call("objdump", "-p", *libraries, *unpacked.glob("hrex_programs/bin/*"))
    needed = set(re.findall(r"NEEDED +(\S+)", headers)) - {library.name for library in libraries}
    assert {"libc"} <= {name.split(".so")[0] for name in needed if not name.startswith("ld-linux")} <= FROM_HOST
    versions = re.findall(rf"0x00 \d+ ({'|'.join(NEWEST)})_([\d.]+)", headers)
    assert {"GLIBC", "GLIBCXX"} <= {family for family, _ in versions}
    assert [each for each in versions if tuple(map(int, each[1].split("."))) > NEWEST[each[0]]] == []
    assert not [library for library in libraries if "icu" in library.name]
    assert wheel.stat().st_size < 6e6


def test_the_wheel_runs_the_main_job_on_glibc_2_28(unpacked, tmp_path):
    toolchain = ROOT / "build-manylinux" / "toolchain"
    [loader] = toolchain.glob("*/sysroot/lib64/ld-2.28.so")
    old = tmp_path / "lib"
    old.mkdir()
    for name in FROM_HOST:
        for library in [*loader.parent.glob(f"{name}.so.?")] or toolchain.glob(f"lib/{name}.so.?"):
            (old / library.name).symlink_to(library)
    for program in unpacked.glob("hrex_programs/bin/*"):
        call("patchelf", "--set-interpreter", loader, program)
        call("patchelf", "--force-rpath", "--set-rpath", f"{unpacked}/hrex.libs:{old}", program)
        loaded = re.findall(r"=> (\S+)", call(loader, "--list", program, env=CLEAN))
        assert str(old / "libc.so.6") in loaded
        assert all(path.startswith(str(tmp_path)) or path == str(loader) for path in loaded)
    check_main_job(unpacked / "hrex_programs/bin/hrex", tmp_path)


def test_the_wheel_has_the_licence_of_each_library_in_it(unpacked):
    [info] = unpacked.glob("*.dist-info")
    metadata = PathDistribution(info).metadata
    files = metadata.get_all("License-File")
    assert "LICENSE" in files
    assert all((info / "licenses" / file).stat().st_size for file in files)
    listed = re.findall(r"^(lib\S+): \S+, (.+), in (\S+/)$", (info / "licenses/BUNDLED").read_text(), re.M)
    assert sorted(name for name, *_ in listed) == sorted(library.name for library in unpacked.glob("hrex.libs/*"))
    assert any(name.startswith("libzmq") for name, *_ in listed)
    for _, licence, folder in listed:
        assert licence in metadata["License-Expression"].split(" AND ")
        assert any(file.startswith(folder) for file in files)


def test_the_conda_recipe_keeps_up_with_the_wheel(unpacked):
    recipe = (ROOT / "deploy/conda/recipe.yaml").read_text()
    [wheel] = map(PathDistribution, unpacked.glob("*.dist-info"))
    assert f"  version: {wheel.version}\n" in recipe
    needs = {need.replace("msgpack", "msgpack-python") for need in wheel.requires if "extra" not in need}
    assert needs
    assert needs <= {"".join(line.split()).lstrip("-") for line in recipe.splitlines()}
