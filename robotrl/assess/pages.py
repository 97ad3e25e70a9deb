"""Self-contained HTML pages. Everything given as text stays text."""

import base64
import io
from collections.abc import Container, Iterable
from html import escape
from typing import NewType
from urllib.parse import quote

from matplotlib.figure import Figure

Html = NewType("Html", str)

STYLE = """
html { color: #1c2026; background: white }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem; line-height: 1.25 }
h1, p { overflow-wrap: anywhere }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d8dce2 }
.table, pre { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25rem .8rem .25rem .4rem; border-bottom: 1px solid #eceef1; vertical-align: top }
img, video { max-width: 100% }
.banner { font-size: 1.2rem; font-weight: 600; padding: .7rem 1rem; border-left: 6px solid }
.passed { color: #17572c; background: #e6f4ea }
.failed { color: #8f1d14; background: #fdebe9 }
"""


def page(title: str, *sections: Html) -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n<link rel="icon" href="data:,">\n'
        f"<title>{escape(title)}</title>\n<style>{STYLE}</style>\n<h1>{escape(title)}</h1>\n"
        + "\n".join(sections)
        + "\n</html>\n"
    )


def heading(text: str) -> Html:
    return Html(f"<h2>{escape(text)}</h2>")


def paragraph(text: str) -> Html:
    return Html(f"<p>{escape(text)}</p>")


def banner(text: str, passed: bool) -> Html:
    return Html(f'<p class="banner {"passed" if passed else "failed"}">{escape(text)}</p>')


def printed(text: str) -> Html:
    """As a terminal shows it, with its columns in line."""
    return Html(f"<pre>{escape(text)}</pre>")


def table(header: Iterable[object], rows: Iterable[Iterable[object]], failed: Container[int] = ()) -> Html:
    """The rows whose numbers are in `failed` stand out."""

    def line(tag: str, cells: Iterable[object], stands_out: bool = False) -> str:
        start = '<tr class="failed">' if stands_out else "<tr>"
        return start + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>\n"

    body = "".join(line("td", row, number in failed) for number, row in enumerate(rows))
    return Html(f'<div class="table"><table>\n{line("th", header)}{body}</table></div>')


def plot(figure: Figure, description: str = "plot") -> Html:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    encoded = base64.b64encode(picture.getvalue()).decode()
    return Html(f'<img alt="{escape(description)}" src="data:image/png;base64,{encoded}">')


def video(file_name: str) -> Html:
    """A video that lies beside the page."""
    return Html(f'<video autoplay controls loop muted playsinline src="{quote(file_name)}"></video>')
