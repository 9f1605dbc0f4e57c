"""Makes other people's text safe to print."""

import re

# C0, DEL and C1; the marks, embeddings, overrides and isolates of bidirectional text; the line and paragraph separators
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """With "?" for each character that a terminal would obey, or that would reorder or break the line."""
    return _CONTROLS.sub("?", text)
