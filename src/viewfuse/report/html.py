"""Figures as SVG and templates as pages. Everything that a template is given is escaped."""

import base64
import hashlib
import io
import re
import warnings
from collections.abc import Callable
from functools import cache
from importlib import resources
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

from viewfuse import __version__
from viewfuse.report.style import FAINT, INK, short

WIDTH = 9.6
_STYLE = {
    # Text stays text: it can be searched, and the browser has glyphs that Matplotlib lacks.
    "svg.fonttype": "none",
    "svg.hashsalt": "viewfuse",
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 10,
    "axes.edgecolor": FAINT,
    "text.color": INK,
}


def svg(draw: Callable[..., object], height: float, width: float = WIDTH) -> Markup:
    """What `draw` puts on the axes of a figure of this size in inches, without pyplot."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, text = Figure((width, height)), io.StringIO()
        draw(figure.subplots())
        # Laying out beforehand spares the trial run of the whole drawing that saving would make.
        figure.tight_layout(pad=0.5)
        figure.set_layout_engine(None)
        nothing = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", metadata=nothing)
    drawing = text.getvalue()
    # Matplotlib numbers its groups from 1 in each figure, but a page's IDs must be unique.
    return Markup(re.sub(r'<g id="[\w.]+"', "<g", drawing[drawing.index("<svg") :]))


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
    script = (resources.files("viewfuse.report") / "templates" / "maps.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals.update(version=__version__, script=Markup(script), script_digest=digest)
    environment.filters.update(short=short, thousands="{:,}".format, decimals=_decimals)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _decimals(value: float | None, digits: int = 2) -> str:
    return "–" if value is None or value != value else f"{value:.{digits}f}"
