"""Making and saving figures, without pyplot so that they need no display and share no state."""

from __future__ import annotations

import re
import warnings
from functools import cache
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup, escape

from halluscope.storage import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colour-blind-safe palette, with a lighter blue that shows on a dark page.
# Markers differ too, for grey print.
COLOURS = ("#1F86C8", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "osD^vPX"
GREY = "#888888"
# In inches. A wider figure's text would be too small to read on a phone.
WIDTH = 4.6
DEVANAGARI = Path(__file__).with_name("NotoSansDevanagari-Regular.ttf")


def new_figure(height: float = 4.0, width: float = WIDTH) -> tuple[Figure, Axes]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), dpi=170, layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def with_legend(figure: Figure, columns: int = 2) -> Figure:
    """Add a legend. The legend goes underneath, and the figure grows to make room for it."""
    legend = figure.legend(loc="outside lower center", frameon=False, ncols=columns, fontsize=9)
    for text in legend.get_texts():
        text.set(**as_typed())
    figure.set_figheight(figure.get_figheight() + 0.21 * -(-len(legend.get_texts()) // columns))
    return figure


@cache
def as_typed() -> dict[str, Any]:
    """Return the properties for a user's text: no mathematics, and a font that has Devanagari."""
    from matplotlib.font_manager import fontManager

    fontManager.addfont(DEVANAGARI)
    return {"parse_math": False, "fontfamily": ["DejaVu Sans", "Noto Sans Devanagari"]}


def save_plot(figure: Figure, path: Path) -> None:
    with replacing(path) as draft:
        figure.savefig(draft, format="png")


def inline_svg(figure: Figure, description: str) -> Markup:
    """Render a figure as SVG. Text stays text, which the browser draws in any script, and black
    becomes the page's ink.
    """
    from matplotlib import rc_context

    drawn = StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|.*does not support")
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(drawn, format="svg", transparent=True, metadata=metadata)
    svg = drawn.getvalue().partition("<svg")[2].replace("stroke: #000000", "stroke: currentColor")
    # Every figure numbers its groups from 1, and a page may hold an id only once.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    # Black shapes and text have no fill of their own, and take that of the root.
    return Markup(f'<svg fill="currentColor" role="img" aria-label="{escape(description)}"{svg}')
