"""The records of an SDF file, as programs save it and as `cat` joins it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from hrex._inputs import read_file
from hrex.errors import BadInput

_HEADER = r"(?:.*\n){3}[ \d]{6}.*V[23]000"  # three lines, of which the first is the title, and then the counts
_BETWEEN_RECORDS = re.compile(
    rf"^\$\$\$\$(?={_HEADER})"  # after a file that lacks its last line break
    r"|^\$\$\$\$.*\n?"
    rf"|(?<=^M  END\n)(?!\$\$\$\$|>)(?={_HEADER})",  # after a MOL file
    re.MULTILINE,
)


def read_text(path: Path) -> str:
    """Of a structure's file, which may be compressed or come from Windows."""
    content = read_file(path)
    return re.sub(r"\r\n?", "\n", content.decode(json.detect_encoding(content), errors="replace")).rstrip("\x1a")


def read_records(path: Path) -> Iterator[tuple[str, str]]:
    """Each record's name and text. One without a title is named for its file and its place."""
    if "M  END" not in (text := read_text(path)):
        raise BadInput(f"{path} is not an SDF file: no molecule in it ends with 'M  END'")
    for number, record in enumerate(filter(str.strip, _BETWEEN_RECORDS.split(text)), 1):
        if padded := re.match(rf"\s*\n(?={_HEADER})", record):
            record = record[padded.end() :]
        yield record.partition("\n")[0].strip() or f"{path.name.partition('.')[0]}-{number}", record
