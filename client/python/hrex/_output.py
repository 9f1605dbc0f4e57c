"""Writes files by the rule that `hrex` follows: a file is replaced only if hrex wrote it and nobody has changed it
since, never through a symbolic link, and never if it is one of the command's inputs.

A file that hrex wrote carries the checksum of its content in an extended attribute, as in client/cli/ownership.c.
"""

import contextlib
import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from hrex._inputs import FilePath
from hrex.errors import BadInput

_ATTRIBUTE = "user.hrex.checksum"
_CHECKSUM_BYTES = 16
_BLOCK_BYTES = 1 << 20
_STANDARD_STREAMS = {"/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}
_REPORT_SIGNATURE = b"<style>\nbody { font: 15px/1.45 system-ui, sans-serif; color: #1c2430;"

Recogniser = Callable[[bytes], bool]
"""Tells from a file's first megabyte whether hrex wrote it. It is asked only about files without the attribute: those
of earlier releases, copies, and any on a file system that has no extended attributes."""


def is_report(start: bytes) -> bool:
    """The Recogniser of report.html."""
    return start.startswith(b"<!DOCTYPE html>") and _REPORT_SIGNATURE in start[:1024]


def _checksum(blocks: Iterable[bytes]) -> str:
    state = hashlib.blake2b(digest_size=_CHECKSUM_BYTES)
    for block in blocks:
        state.update(block)
    return state.hexdigest()


def file_checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return _checksum(iter(lambda: stream.read(_BLOCK_BYTES), b""))


def _descriptor_named(path: Path) -> int | None:
    """The descriptor behind /dev/stdout, or behind the /dev/fd/N that a shell makes for >(command)."""
    folder, _, number = _STANDARD_STREAMS.get(str(path), str(path)).rpartition("/")
    return int(number) if folder in ("/dev/fd", "/proc/self/fd") and number.isdecimal() else None


def _is_stream(path: Path) -> bool:
    return _descriptor_named(path) is not None or path.is_fifo() or path.is_char_device()


def _is_ours(path: Path, recognise: Recogniser | None) -> bool:
    try:
        recorded = os.getxattr(path, _ATTRIBUTE)
    except OSError:
        with path.open("rb") as stream:
            return recognise is not None and recognise(stream.read(_BLOCK_BYTES))
    return recorded == file_checksum(path).encode()


def refuse_input(path: Path, inputs: Iterable[FilePath]) -> None:
    """Raises BadInput if `path` is one of the inputs, by whatever name."""
    if path.is_file() and any(os.path.exists(each) and path.samefile(each) for each in inputs):
        raise BadInput(f"{path} is an input, and would be lost: copy it elsewhere, or write to another place")


def refuse_inputs_among_results(folder: Path, inputs: Sequence[FilePath]) -> None:
    """Raises BadInput if an input is a State of the folder's results, which new results replace or remove."""
    tracks = ("state", "replica", "repeat-[0-9]*-state") if inputs else ()
    states = [path for track in tracks for path in folder.glob(f"{track}-[0-9][0-9]*.xml")]
    try:
        listed = json.loads((folder / "result.json").read_bytes())["files"]
        states = [path for path in states if path.name in listed]
    except (OSError, ValueError, LookupError, TypeError):
        if not (folder / "reduced_energies.npy").exists():  # an earlier release may have been cut off in a download
            return
    for path in states:
        refuse_input(path, inputs)


def check_replaceable(
    path: FilePath, *, inputs: Iterable[FilePath] = (), recognise: Recogniser | None = None, overwrite: bool = False
) -> None:
    """Raises BadInput unless `write_file` may write there. `overwrite` gives up a file that hrex did not write, but
    still neither an input nor what a link leads to."""
    path = Path(path)
    refuse_input(path, inputs)
    if _is_stream(path) or not os.path.lexists(path):
        return
    if path.is_symlink():
        raise BadInput(f"{path} is a symbolic link, which hrex does not write through: move it, or write elsewhere")
    if not path.is_file():
        raise BadInput(f"{path} is in the way, and is not a file")
    if not (overwrite or path.stat().st_size == 0 or _is_ours(path, recognise)):
        raise BadInput(f"{path} is in the way, and is not as hrex wrote it: move it, or write elsewhere")


def _holds(path: Path, content: bytes) -> bool:
    is_plain_file = path.is_file() and not path.is_symlink()
    return is_plain_file and path.stat().st_size == len(content) and path.read_bytes() == content


def _fill(draft: Path, content: bytes, path: Path) -> None:
    try:
        with draft.open("xb") as stream:
            with contextlib.suppress(OSError):  # without the attribute, the file is merely not replaced so readily
                os.setxattr(stream.fileno(), _ATTRIBUTE, _checksum([content]).encode())
            if path.exists():
                os.fchmod(stream.fileno(), stat.S_IMODE(path.stat().st_mode))
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def write_files(
    files: Mapping[Path, str | bytes],
    *,
    inputs: Iterable[FilePath] = (),
    recognise: Recogniser | None = None,
    overwrite: bool = False,
) -> None:
    """Replaces no file until all are checked and on the disk. One that has its content already is left as it is. The
    folders must exist. The keywords are those of `check_replaceable`."""
    encoded = {path: content.encode() if isinstance(content, str) else content for path, content in files.items()}
    changed = {path: content for path, content in encoded.items() if not _holds(path, content)}
    inputs = list(inputs)
    for path in changed:
        check_replaceable(path, inputs=inputs, recognise=recognise, overwrite=overwrite)
    drafts = {path: path.with_name(f".hrex-{os.urandom(8).hex()}.part") for path in changed if not _is_stream(path)}
    try:
        for path, content in changed.items():
            if path in drafts:
                _fill(drafts[path], content, path)
            else:
                descriptor = _descriptor_named(path)
                with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
                    stream.write(content)
        for path, draft in drafts.items():
            draft.replace(path)
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()


def write_file(
    path: FilePath, content: str | bytes, *, inputs: Iterable[FilePath] = (), recognise: Recogniser | None = None
) -> None:
    """Writes the whole file or nothing. Text is written as UTF-8."""
    write_files({Path(path): content}, inputs=inputs, recognise=recognise)
