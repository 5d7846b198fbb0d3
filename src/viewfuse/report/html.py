"""Figures as SVG and templates as pages. Everything that a template is given is escaped."""

import base64
import hashlib
import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import resources
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib import style
from matplotlib.figure import Figure

from viewfuse import __version__
from viewfuse.report.style import FAINT, INK
from viewfuse.study.wording import short

WIDTH = 9.6
_STYLE = {
    # Text stays text: it can be searched, and the browser has glyphs that Matplotlib lacks.
    "svg.fonttype": "none",
    "svg.hashsalt": "viewfuse",
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    # The layout then measures text as the SVG does, and needs no canvas of pixels.
    "savefig.format": "svg",
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 10,
    # A fixed place spares measuring every label once more to find room for the title.
    "axes.titley": 1,
    "axes.edgecolor": FAINT,
    "text.color": INK,
}
# A flag or a name in a message, as in "say `--header 2`".
_CODE = re.compile(r"(?<![^\s(])`([^`]+)`(?![^\s.,;:)])")
_PLACES = re.compile(r'<section id="(\w+)"|<div class="chart" data-file="(\d+)"')
# The format in which figures are wanted as files, and the contents of those drawn so far.
_saving: ContextVar[tuple[str, list[bytes]] | None] = ContextVar("saving", default=None)


def svg(
    draw: Callable[..., object], height: float, width: float = WIDTH, *, in_page: bool = True
) -> Markup:
    """What `draw` puts on the axes of a figure of this size in inches, without pyplot.

    A figure that is not `in_page` is only drawn for `page_files`, and leaves an empty element.
    """
    saving, drawing, mark = _saving.get(), "", ""
    if not (saving or in_page):
        return Markup()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height))
        draw(figure.subplots())
        # Laying out beforehand spares the trial run of the whole drawing that saving would make.
        figure.tight_layout(pad=0.5)
        figure.set_layout_engine(None)
        if saving:
            mark = f' data-file="{len(saving[1])}"'
            saving[1].append(_saved(figure, saving[0]))
        if in_page:
            drawing = _saved(figure, "svg").decode()
            # Matplotlib numbers its groups from 1 in each figure, but a page's IDs must be unique.
            drawing = re.sub(r'<g id="[\w.]+"', "<g", drawing[drawing.index("<svg") :])
    return Markup(f'<div class="chart"{mark}>{drawing}</div>')


@contextmanager
def without_files() -> Iterator[None]:
    """Within this, figures are drawn for the page alone."""
    token = _saving.set(None)
    try:
        yield
    finally:
        _saving.reset(token)


def page_files(draw: Callable[[], str], figures: str | None = None) -> dict[str, bytes]:
    """The page that `draw` returns and, given a format, each figure, named after its section."""
    contents: list[bytes] = []
    token = _saving.set((figures, contents) if figures else None)
    try:
        page = draw()
    finally:
        _saving.reset(token)
    files, place, count = {"report.html": page.encode()}, "answer", 0
    for section, number in _PLACES.findall(page):
        place, count = (section, 0) if section else (place, count + 1)
        if number:
            files[f"figure-{place}-{count}.{figures}"] = contents[int(number)]
    return files


def _saved(figure: Figure, format: str) -> bytes:
    # Without a date, the same run gives the same file.
    keys = ["CreationDate"] if format == "pdf" else ["Creator", "Date", "Format", "Type"]
    figure.savefig(file := io.BytesIO(), format=format, metadata=dict.fromkeys(keys))
    return file.getvalue()


def render(template: str, **context: Any) -> str:
    page = _environment().get_template(template).render(context)
    # A file name that is not valid Unicode must not make the page unwritable.
    return page.encode(errors="replace").decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("viewfuse.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    folder = resources.files("viewfuse.report") / "templates"
    scripts = {x: Markup((folder / f"{x}.js").read_text("utf-8")) for x in ("scrolling", "maps")}
    digests = [
        base64.b64encode(hashlib.sha256(x.encode()).digest()).decode() for x in scripts.values()
    ]
    environment.globals.update(version=__version__, scripts=scripts, script_digests=digests)
    environment.filters.update(
        short=short, thousands="{:,}".format, decimals=_decimals, p_value=_p_value, prose=_prose
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _prose(message: str) -> Markup:
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(message))))


def _p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else _decimals(value, 3)


def _decimals(value: float | None, digits: int = 2) -> str:
    return "–" if value is None or value != value else f"{value:.{digits}f}"
