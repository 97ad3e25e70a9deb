"""Self-contained HTML pages. Everything given as text stays text."""

import base64
import io
from collections.abc import Iterable
from html import escape
from typing import NewType
from urllib.parse import quote

from matplotlib.figure import Figure

Html = NewType("Html", str)

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2026; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d8dce2 }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25rem 1.2rem .25rem 0; border-bottom: 1px solid #eceef1; vertical-align: top }
img, video { max-width: 100% }
"""


def page(title: str, *sections: Html) -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{STYLE}</style>\n<h1>{escape(title)}</h1>\n"
        + "\n".join(sections)
        + "\n</html>\n"
    )


def heading(text: str) -> Html:
    return Html(f"<h2>{escape(text)}</h2>")


def paragraph(text: str) -> Html:
    return Html(f"<p>{escape(text)}</p>")


def table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> Html:
    def line(tag: str, cells: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>\n"

    body = "".join(line("td", row) for row in rows)
    return Html(f'<div class="table"><table>\n{line("th", header)}{body}</table></div>')


def plot(figure: Figure, description: str = "plot") -> Html:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    encoded = base64.b64encode(picture.getvalue()).decode()
    return Html(f'<img alt="{escape(description)}" src="data:image/png;base64,{encoded}">')


def video(file_name: str) -> Html:
    """A video that lies beside the page."""
    return Html(f'<video controls loop muted src="{quote(file_name)}"></video>')
