"""What pages are made of. All text passes through `tag`, which escapes it."""

import base64
import html
from collections.abc import Iterable, Sequence

HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 76rem; margin: 0 auto;
       padding: 1.5rem; overflow-wrap: anywhere }
h1 { font-size: 1.2rem; margin: 0 }
h2 { font-size: 1rem; margin: 1.2rem 0 .3rem }
p { margin: .2rem 0 }
small, figcaption { color: #55606e; font-size: .85rem }
.answer { font-size: 2rem; font-weight: 600; margin-top: .6rem }
.doubts, .no-doubts { margin: 1rem 0 0; padding: .6rem 1rem; border-left: 4px solid #d55e00; background: #fdf1e7 }
.no-doubts { border-color: #009e73; background: #ebf7f3 }
.doubts h2 { margin-top: 0 }
.doubts ul { margin: 0; padding-left: 1.2rem }
.pictures { display: grid; grid-template-columns: repeat(auto-fill, minmax(19rem, 1fr)); gap: 0 1.5rem }
figure { margin: 0 }
img { width: 100% }
td img { width: 15rem; display: block }
.wide { max-width: 52rem }
section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .85rem; overflow-wrap: normal }
th, td { padding: .15rem .7rem .15rem 0; text-align: left; border-bottom: 1px solid #e3e7ec }
</style>
"""


class Markup(str):
    """Text that is already HTML."""


def tag(name: str, *content: str, style: str = "") -> Markup:
    inner = "".join(part if isinstance(part, Markup) else html.escape(part) for part in content)
    return Markup(f'<{name} class="{style}">{inner}</{name}>\n' if style else f"<{name}>{inner}</{name}>\n")


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    lines = [tag("tr", *(tag("th", cell) for cell in header))] if header else []
    lines += [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    return tag("section", tag("h2", title), tag("table", *lines))


def link(text: str, address: str) -> Markup:
    return Markup(f'<a href="{html.escape(address)}">{html.escape(text)}</a> ')


def image(title: str, svg: str) -> Markup:
    source = base64.b64encode(svg.encode()).decode()
    return Markup(f'<img alt="{html.escape(title)}" src="data:image/svg+xml;base64,{source}">')


def picture(title: str, svg: str, caption: str) -> Markup:
    return tag("figure", tag("h2", title), image(title, svg), tag("figcaption", caption))
