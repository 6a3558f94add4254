"""A chart that is not drawn yet, and how matplotlib draws it for a page.

Sizes are in the page's pixels, which are points to matplotlib. Text stays text in the SVG, so the browser sets it in
the reader's fonts, whatever its script. matplotlib is slow to import, so that waits until something is drawn.
"""

from __future__ import annotations

import io
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ..runtime import checkpoint
from .palette import INK, SOFT, Pen

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDTHS = {2: 330, 3: 510, 6: 1050}  # by sixths of the page
POINTS_AN_INCH = 72
FONT_SIZE = 12.0
MAX_SHAPES = 500  # A layer with more is stored as a picture, which is smaller and quicker.
_TITLE_ROOM = 16  # at the edge of a chart, for the title of an axis
_PICTURE_DPI = 1.5 * POINTS_AN_INCH
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "flowsim",  # so that the same run gives the same file
    "svg.image_inline": True,
    "font.size": FONT_SIZE,
    "font.family": "DejaVu Sans",  # which matplotlib brings. The page's own style replaces it.
    "text.color": INK,
    "axes.edgecolor": "#8a929d",
    "axes.labelcolor": INK,
    "axes.axisbelow": True,
    "grid.color": "#e9ecf0",
    "xtick.color": "#8a929d",
    "xtick.major.pad": 5.5,
    "xtick.labelcolor": SOFT,
    "ytick.labelcolor": SOFT,
    "ytick.left": False,
    **{f"axes.spines.{side}": False for side in ("left", "right", "top")},
}
_MARKERS = {"circle": "o", "point": "s", "square": "s", "triangle": "^", "diamond": "D"}
_SETTINGS_LOCK = threading.Lock()  # matplotlib's settings are global, and QGIS may run several algorithms at once.


@dataclass(frozen=True)
class Key:
    """An entry of a legend: a ``line``, a ``dot`` or both in a pen, or else an area in its colour."""

    label: str
    pen: Pen
    line: bool = False
    dot: bool = False
    opacity: float = 1.0


def fill_key(label: str, colour: str, opacity: float = 1.0) -> Key:
    """A legend's entry for an area."""
    return Key(label, Pen(colour), opacity=opacity)


class Margins(NamedTuple):
    """The room around the axes."""

    left: float = 0
    bottom: float = 0
    right: float = 0
    top: float = 0


@dataclass
class Chart:
    """What to ``draw`` on matplotlib's axes, with its legend and its size on a page."""

    draw: Callable[[Axes], None]
    keys: Sequence[Key]
    span: int  # sixths of the page's width
    height: float
    margins: Margins = Margins()
    is_map: bool = False
    note: str = ""  # what a reader needs beside the legend

    @property
    def inches(self) -> tuple[float, float]:
        """The width and the height."""
        return WIDTHS[self.span] / POINTS_AN_INCH, self.height / POINTS_AN_INCH


@contextmanager
def easel() -> Iterator[Callable[[Chart], str]]:
    """A function that gives a chart as an SVG element, without its legend. A user's matplotlib settings have no effect.

    Making axes and their ticks takes half of a chart's time, so one pair of axes serves all plots and another all maps.
    """
    import matplotlib.style
    from matplotlib.figure import Figure

    def svg(chart: Chart) -> str:
        checkpoint()
        figure, text = figures[chart.is_map], io.StringIO()
        axes, (left, bottom, right, top) = figure.gca(), chart.margins
        width, height = WIDTHS[chart.span], chart.height
        figure.set_size_inches(chart.inches)
        axes.set_position((left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height))
        for mark in (*axes.lines, *axes.patches, *axes.collections, *axes.texts):
            mark.remove()
        chart.draw(axes)
        # Each title is given its place, which spares matplotlib measuring all the labels.
        axes.set_title("", y=1)
        axes.xaxis.set_label_coords(0.5 + (left - right) / 2 / width, _TITLE_ROOM / height, figure.transFigure)
        axes.yaxis.set_label_coords(_TITLE_ROOM / width, 0.5 + (bottom - top) / 2 / height, figure.transFigure)
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", dpi=_PICTURE_DPI, metadata=no_metadata)
        # matplotlib has escaped all text. Its own opening tag has a fixed size, and follows an XML prolog.
        shapes = text.getvalue().partition("<svg")[2].partition(">")[2]
        return f'<svg viewBox="0 0 {width} {height:g}" role="img">{shapes}'

    with _SETTINGS_LOCK, matplotlib.style.context(_STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figures = {is_map: Figure(frameon=False) for is_map in (False, True)}
        yield svg


def literal(text: object) -> str:
    """A user's text as matplotlib must be given it. Between two dollar signs it would be read as a formula."""
    return str(text).encode("utf-8", "replace").decode("utf-8").replace("$", r"\$")


def line_style(pen: Pen) -> dict[str, Any]:
    """A pen as keywords of matplotlib's lines."""
    dashes = [float(length) / pen.width for length in pen.dash.split()]
    marker = {"marker": _MARKERS[pen.shape], "markersize": 3 if pen.shape == "point" else 6.5, "markeredgewidth": 0}
    return {"color": pen.colour, "linewidth": pen.width, "linestyle": (0, dashes) if dashes else "-", **marker}
