"""The lines of a topology after GROMACS's preprocessor, each with the place where it was written."""

import math
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from hrex.errors import BadInput
from hrex.prepare._files import read_lines

_WORD = re.compile(r"\w+", re.ASCII)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_COMMAND = re.compile(r"\s*#\s*(\S*)\s*(.*?)\s*")
_DEEPEST_INCLUDE = 50


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text)) and math.isfinite(float(text))


@dataclass(frozen=True)
class Line:
    path: Path
    number: int
    section: str = ""
    fields: tuple[str, ...] = ()
    """Empty for the line that opens the section."""

    def __str__(self) -> str:
        return f"{self.path}, line {self.number}" + (f", [ {self.section} ]" if self.section else "")

    def fault(self, cause: str) -> BadInput:
        return BadInput(f"{self}: {cause}")

    def field(self, index: int) -> str:
        if index >= len(self.fields):
            raise self.fault(f"it has {len(self.fields)} columns, but needs at least {index + 1}")
        return self.fields[index]

    def real(self, index: int) -> float:
        if not is_number(text := self.field(index)):
            raise self.fault(f"{text!r} is neither a number nor defined as one")
        return float(text)

    def reals(self, first: int) -> tuple[float, ...]:
        return tuple(self.real(index) for index in range(first, len(self.fields)))

    def integer(self, index: int) -> int:
        if not re.fullmatch(r"\+?[0-9]{1,10}", text := self.field(index)):
            raise self.fault(f"column {index + 1} is {text!r}, but must be a whole number from 0")
        return int(text)


def _installed_force_fields() -> list[Path]:
    folders = [Path(each) for each in os.environ.get("GMXLIB", "").split(os.pathsep) if each]
    if data := os.environ.get("GMXDATA"):
        folders += [Path(data, "top"), Path(data, "gromacs", "top")]
    programs = [Path(found).resolve().parent for found in map(shutil.which, ("gmx", "gmx_mpi")) if found]
    programs += [Path(os.environ.get("GMXBIN", "/usr/local/gromacs/bin"))]
    return folders + [each.parent / "share" / "gromacs" / "top" for each in programs]


class Source:
    def __init__(self, path: Path, include: Path | None, defines: Mapping[str, str]) -> None:
        self.defines = dict(defines)
        """As they stand at the line that was last read."""
        self.files: list[Path] = []
        self._path = path
        self._folders = [path.parent, *([include] if include else []), *_installed_force_fields()]

    def lines(self) -> Iterator[Line]:
        """From the first section on: GROMACS takes the text before it for a title."""
        section = ""
        for path, number, text in self._joined():
            if text.startswith("["):
                if not (header := re.fullmatch(r"\[\s*([\w-]+)\s*\].*", text)):
                    raise Line(path, number).fault(f"{text!r} is not the name of a section in brackets")
                section = header[1].lower().replace("-", "_").replace("dummies", "virtual_sites")
                yield Line(path, number, section)
            elif section and text:
                yield Line(path, number, section, tuple(text.split()))

    def _joined(self) -> Iterator[tuple[Path, int, str]]:
        """As in GROMACS, a backslash continues a line even at the end of a comment."""
        parts: list[str] = []
        for path, number, text in self._preprocessed(self._path, 0):
            if not parts:
                start = path, number
            parts.append(text.rstrip().removesuffix("\\"))
            if not text.rstrip().endswith("\\"):
                yield *start, " ".join(parts).partition(";")[0].strip()
                parts = []
        if parts:
            raise Line(*start).fault("the last line ends with a backslash")

    def _preprocessed(self, path: Path, depth: int) -> Iterator[tuple[Path, int, str]]:
        self.files.append(path)
        conditions: list[tuple[bool, Line]] = []
        for number, text in enumerate(read_lines(path), 1):
            is_active = all(holds for holds, _ in conditions)
            if not (command := _COMMAND.fullmatch(text)):
                if is_active:
                    yield path, number, self._substitute(text)
                continue
            line, (name, argument) = Line(path, number), command.groups()
            if name in ("ifdef", "ifndef"):
                conditions.append((is_active and self._is_defined(argument, line) == (name == "ifdef"), line))
            elif name in ("if", "elif"):
                raise line.fault(f"GROMACS has no #{name}, only #ifdef and #ifndef")
            elif name in ("else", "endif"):
                if not conditions:
                    raise line.fault(f"#{name} has no #ifdef")
                holds, opening = conditions.pop()
                conditions += [(not holds, opening)] if name == "else" else []
            elif is_active and name == "include":
                yield from self._preprocessed(self._find(argument, line, depth), depth + 1)
            elif is_active:
                self._define(name, argument, line)
        if conditions:
            raise conditions[-1][1].fault("this condition has no #endif")

    def _is_defined(self, argument: str, line: Line) -> bool:
        name = re.split(r"[\s;]", argument)[0]
        if not name or (name != argument and name in self.defines):
            raise line.fault("a condition needs one name and nothing else: GROMACS takes a comment for part of it")
        return name in self.defines

    def _define(self, command: str, argument: str, line: Line) -> None:
        name, *value = argument.split(maxsplit=1) or [""]
        if command == "error":
            raise line.fault(f"#error {argument}")
        if command == "define" and name and (not value or _WORD.fullmatch(name)):
            self.defines[name] = "".join(value)
        elif command == "undef" and name and not value:
            self.defines.pop(name, None)
        else:
            raise line.fault(f"#{command} {argument} is not a preprocessor command that can be read")

    def _find(self, argument: str, line: Line, depth: int) -> Path:
        if not (quoted := re.match(r'["<]([^">]+)[">]', argument)):
            raise line.fault("#include needs a file's name in quotes")
        if depth >= _DEEPEST_INCLUDE:
            raise line.fault(f"{quoted[1]} includes itself")
        for folder in (line.path.parent, *self._folders):
            if (folder / quoted[1]).is_file():
                return folder / quoted[1]
        raise line.fault(f"cannot find {quoted[1]}: give --include, with the folder of GROMACS's force fields")

    def _substitute(self, text: str) -> str:
        """One name after the other, in the order of their definitions: so a value may use only later names."""
        if not any(map(self.defines.get, _WORD.findall(text))):
            return text
        for name, value in self.defines.items():
            if value and name in text:
                text = value.join(re.split(rf"\b{re.escape(name)}\b", text, flags=re.ASCII))
        return text
