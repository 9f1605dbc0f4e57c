"""Builds dist/hrex-*-manylinux_2_28_*.whl, for RHEL 8 and all later systems, on any Linux and with no container.

The compiler, a sysroot with glibc 2.28 and the libraries come from conda-forge, and are kept in build-manylinux/.
"""

import asyncio
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import rattler

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build-manylinux"
TOOLCHAIN = WORK / "toolchain"
TRIPLET = f"{platform.machine()}-conda-linux-gnu"
SUBDIR = "linux-64" if platform.machine() == "x86_64" else f"linux-{platform.machine()}"

PACKAGES = [
    f"gcc_impl_{SUBDIR} 14.4.*",
    f"sysroot_{SUBDIR} 2.28.*",
    # These are copied into the wheel.
    "bzip2 1.0.8.*",
    "jansson 2.15.*",
    "libiconv 1.18.*",
    "liblzma-devel 5.8.*",
    "libsqlite[version='3.54.*', build_number='>=100']",  # the builds without ICU
    "libuv 1.52.*",
    "msgpack-c 6.1.*",
    "popt 1.19.*",
    "xxhash 0.8.*",
    "zeromq[version='==4.3.4', build_number='1']",  # later builds need a newer libstdc++ than RHEL 8's
    # manylinux leaves these to the host. auditwheel checks which of zlib's calls are used, and the linker expat's.
    "expat 2.2.5.*",
    "zlib 1.3.*",
]

# The LGPL's third version is a supplement to this text, which packages under it leave out.
GPL_3 = Path("/usr/share/common-licenses/GPL-3")


def run(*words: str | Path, **variables: str) -> None:
    subprocess.run(words, check=True, env=os.environ | variables)


async def install_toolchain() -> None:
    packages = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(packages, TOOLCHAIN, show_progress=False)


def compile_wheel(folder: Path) -> Path:
    definitions = {
        "CMAKE_C_COMPILER": TOOLCHAIN / "bin" / f"{TRIPLET}-gcc",
        "CMAKE_FIND_ROOT_PATH": f"{TOOLCHAIN};{TOOLCHAIN / TRIPLET / 'sysroot'}",
        "CMAKE_FIND_ROOT_PATH_MODE_INCLUDE": "ONLY",
        "CMAKE_FIND_ROOT_PATH_MODE_LIBRARY": "ONLY",
        "CMAKE_INSTALL_RPATH": TOOLCHAIN / "lib",  # where auditwheel then finds the libraries
        "Iconv_IS_BUILT_IN": "OFF",  # popt needs libiconv, whose header hides glibc's
    }
    settings = [f"build-dir={WORK / 'objects'}", *(f"cmake.define.{key}={value}" for key, value in definitions.items())]
    options = ["--quiet", "--no-deps", f"--wheel-dir={folder}", *(f"--config-settings={each}" for each in settings)]
    run(sys.executable, "-m", "pip", "wheel", *options, ROOT, PKG_CONFIG_LIBDIR=str(TOOLCHAIN / "lib" / "pkgconfig"))
    [wheel] = folder.glob("*.whl")
    return wheel


def bundle_libraries(wheel: Path, folder: Path) -> Path:
    """Returns the wheel unpacked, with its libraries. auditwheel fails if anything needs more than RHEL 8 has."""
    tag = f"manylinux_2_28_{platform.machine()}"
    run(sys.executable, "-m", "auditwheel", "repair", "--plat", tag, "--only-plat", "--wheel-dir", folder, wheel)
    run(sys.executable, "-m", "wheel", "unpack", "--dest", folder, *folder.glob("*.whl"))
    [unpacked] = folder.glob("hrex-*/")
    return unpacked


def bundled_packages(unpacked: Path) -> list[tuple[rattler.PrefixRecord, list[str]]]:
    """Each package that a library in the wheel came from, with those libraries."""
    records = [rattler.PrefixRecord.from_path(path) for path in TOOLCHAIN.glob("conda-meta/*.json")]
    owners = {str(file): record for record in records for file in record.files}
    libraries: dict[str, list[str]] = {}
    for library in sorted(unpacked.glob("hrex.libs/*")):
        original = re.sub(r"-[0-9a-f]{8}(?=\.so)", "", library.name)  # auditwheel adds a hash
        libraries.setdefault(owners[f"lib/{original}"].name.normalized, []).append(library.name)
    named = {record.name.normalized: record for record in records}
    return [(named[name], files) for name, files in sorted(libraries.items())]


def copy_licence(package: rattler.PrefixRecord, folder: Path) -> None:
    folder.mkdir()
    for file in Path(str(package.extracted_package_dir), "info", "licenses").glob("*"):
        shutil.copy(file, folder)
    if package.license == "blessing":
        (folder / "NOTICE").write_text("SQLite is in the public domain: https://www.sqlite.org/copyright.html\n")
    if not any(folder.iterdir()):
        sys.exit(f"{package.file_name} has no licence file, so its library cannot go into the wheel")
    if str(package.license).startswith("LGPL-3"):
        shutil.copy(GPL_3, folder)


def add_licences(unpacked: Path) -> None:
    [licences] = unpacked.glob("*.dist-info/licenses")
    packages = bundled_packages(unpacked)
    index = ["The libraries in hrex.libs are conda-forge's builds, changed only in their names and search paths."]
    index += ["Each package's recipe, with the address of its source, is at https://github.com/conda-forge.", ""]
    for package, libraries in packages:
        copy_licence(package, licences / package.name.normalized)
        index.append(f"{', '.join(libraries)}: {package.file_name}, {package.license}, in {package.name.normalized}/")
    (licences / "BUNDLED").write_text("\n".join(index) + "\n")

    expression = " AND ".join(sorted({"MIT", *(str(package.license) for package, _ in packages)}))
    files = sorted(path.relative_to(licences) for path in licences.rglob("*") if path.is_file())
    fields = f"License-Expression: {expression}\n" + "".join(f"License-File: {file}\n" for file in files)
    metadata = licences.parent / "METADATA"
    text = re.sub(r"^(License-(Expression|File): .*\n)+", fields, metadata.read_text("utf-8"), count=1, flags=re.M)
    metadata.write_text(text, "utf-8")


def main() -> None:
    asyncio.run(install_toolchain())
    with tempfile.TemporaryDirectory() as scratch:
        unpacked = bundle_libraries(compile_wheel(Path(scratch, "compiled")), Path(scratch, "bundled"))
        add_licences(unpacked)
        (ROOT / "dist").mkdir(exist_ok=True)
        for earlier in ROOT.glob("dist/*.whl"):
            earlier.unlink()
        run(sys.executable, "-m", "wheel", "pack", "--dest-dir", ROOT / "dist", unpacked)


if __name__ == "__main__":
    main()
