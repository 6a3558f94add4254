"""A ``Plot`` of two scales with lines, bands, boxes and dots on it, and ``bars`` for the commonest kind.

A plot only notes its marks, so that a report can describe all its charts and draw just those that are asked for.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .chart import FONT_SIZE, MAX_SHAPES, WIDTHS, Chart, Key, Margins, fill_key, line_style, literal
from .palette import GUIDE, Pen
from .scales import Linear, Scale, Slots, Ticks
from .text import shortened, text_width

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Ends = tuple[ArrayLike, ArrayLike]  # where shapes start and stop along one axis

_MARKS = 2  # the layer of matplotlib's lines. Marks in one layer are drawn in the order of their making.
_LINE_HEIGHT = 15.0
_SMALLEST_TITLE = 9.0  # A title that does not fit in letters of this size is cut short.
_SURE_TO_FIT = 0.86  # With ``text_width`` under this share of its room, a title fits even in a monospaced font.
_X_SPACING, _Y_SPACING = 55, 32  # the room that a label on each axis should have


class Plot:
    """Marks on two axes, in the order they are added. A ``label`` puts a mark in the legend. NaN leaves a gap.

    ``span`` is the width in sixths of the page, and ``height`` is in pixels. ``texts`` stand in the right margin, one
    for each slot of the y axis.
    """

    def __init__(self, x: Scale, y: Scale, *, span: int = 3, height: int = 290, texts: Sequence[str] = ()) -> None:
        self.x, self.y, self.span, self.height, self.texts = x, y, span, height, texts
        self.keys: list[Key] = []
        self._marks: list[Callable[[Axes], object]] = []

    def line(self, x: ArrayLike, y: ArrayLike, pen: Pen, label: str = "", *, dots: bool = False) -> None:
        """A line through points. One with no neighbour gets a dot, so that it shows."""
        shown = np.pad(np.isfinite(np.add(x, y)), 1)
        dotted = shown[1:-1] & (dots | ~(shown[:-2] | shown[2:]))
        style = line_style(pen) | ({"markevery": dotted.tolist()} if dotted.any() else {"marker": ""})
        self._add(lambda axes: axes.plot(x, y, **style), Key(label, pen, line=True, dot=dots))

    def dots(self, x: ArrayLike, y: ArrayLike, pen: Pen, label: str = "", *, opacity: float = 1.0) -> None:
        """A mark at each point."""
        style = line_style(pen) | {"linestyle": "", "alpha": opacity, "rasterized": np.size(x) > MAX_SHAPES}
        self._add(lambda axes: axes.plot(x, y, **style), Key(label, pen, dot=True))

    def band(self, x: ArrayLike, y: Ends, colour: str, opacity: float = 1.0, label: str = "") -> None:
        """The area between two lines."""
        style: dict[str, Any] = {"color": colour, "alpha": opacity, "linewidth": 0, "zorder": _MARKS}
        self._add(lambda axes: axes.fill_between(x, *y, **style), fill_key(label, colour, opacity))

    def boxes(self, x: Ends, y: Ends, colour: str, opacity: float = 1.0, label: str = "", edge: float = 0) -> None:
        """Rectangles between values, with a white ``edge`` of this width."""
        x0, x1, y0, y1 = np.broadcast_arrays(*map(np.atleast_1d, (*x, *y)))
        corners = np.transpose([[x0, x1, x1, x0], [y0, y0, y1, y1]]).astype(float)  # by box, corner and axis

        def draw(axes: Axes) -> None:
            from matplotlib.patches import PathPatch
            from matplotlib.path import Path

            path = Path.make_compound_path_from_polys(corners[np.isfinite(corners).all(axis=(1, 2))])
            axes.add_artist(PathPatch(path, facecolor=colour, alpha=opacity, ec="white", lw=edge, zorder=_MARKS))

        self._add(draw, fill_key(label, colour, opacity))

    def bar(self, row: int | np.ndarray, x: Ends, colour: str, opacity: float = 1.0, label: str = "") -> None:
        """A horizontal bar in a row of a ``rows_plot``, or in each of several rows."""
        self.boxes(x, (row - 0.32, row + 0.32), colour, opacity, label)

    def rule(self, *, x: float | None = None, y: float | None = None, pen: Pen = GUIDE, label: str = "") -> None:
        """A line across the whole plot, at one value of ``x`` or of ``y``."""
        style = line_style(pen) | {"marker": ""}
        self._add(
            lambda axes: axes.axhline(y or 0, **style) if x is None else axes.axvline(x, **style),
            Key(label, pen, line=True),
        )

    def _add(self, mark: Callable[[Axes], object], key: Key) -> None:
        self._marks.append(mark)
        if key.label:
            self.keys.append(key)

    def chart(self) -> Chart:
        """The finished plot. Its margins are estimated, since matplotlib's own layout would draw it twice."""
        two_lines = isinstance(self.x, Slots) and any("\n" in name for name in self.x.names)
        bottom, top = 26 + 20 * bool(self.x.label) + _LINE_HEIGHT * two_lines, 8
        y_ticks = self.y.ticks(max(3, int((self.height - bottom - top) / _Y_SPACING)))
        left = max(map(text_width, y_ticks.values()), default=0) + 10 + 22 * bool(self.y.label)
        margins = Margins(left, bottom, max(map(text_width, self.texts), default=0) + 14, top)
        return Chart(lambda axes: self._draw(axes, y_ticks, margins), self.keys, self.span, self.height, margins)

    def _draw(self, axes: Axes, y_ticks: Ticks, margins: Margins) -> None:
        axes.set_xscale(**self.x.kind)
        axes.set_yscale(**self.y.kind)
        axes.set(xlim=(self.x.low, self.x.high), ylim=(self.y.low, self.y.high))
        axes.minorticks_off()
        width, height = WIDTHS[self.span] - margins.left - margins.right, self.height - margins.bottom - margins.top
        y_ticks = _apart(y_ticks, height * _positions(axes, y_ticks, 1), lambda label: _LINE_HEIGHT)
        x_ticks = self._x_ticks(axes, width, margins)
        for axis, scale, ticks in ((axes.xaxis, self.x, x_ticks), (axes.yaxis, self.y, y_ticks)):
            axis.set_ticks(list(ticks), list(map(literal, ticks.values())))
            axis.grid(scale.grid)
        axes.set_xlabel(*_title(self.x.label, width + 2 * min(margins.left, margins.right)))
        axes.set_ylabel(*_title(self.y.label, height + 2 * margins.top))
        for mark in self._marks:
            mark(axes)
        for slot, text in enumerate(self.texts):
            edge = 1 + (margins.right - 2) / width
            axes.text(edge, slot, literal(text), transform=axes.get_yaxis_transform(), ha="right", va="center")

    def _x_ticks(self, axes: Axes, width: float, margins: Margins) -> Ticks:
        """As many evenly chosen labels as stand clear of each other, less any that would run off the chart."""
        for count in range(max(3, int(width / _X_SPACING)), 0, -1):
            ticks = self.x.ticks(count)
            centres = width * _positions(axes, ticks, 0)
            apart = _apart(ticks, centres, lambda label: text_width(label) + 4)
            if len(apart) == len(ticks) or not isinstance(self.x, Linear | Slots):
                break
        room = dict(zip(ticks, np.minimum(centres + margins.left, width + margins.right - centres)))
        return {value: label for value, label in apart.items() if text_width(label) / 2 <= room[value]}


def _positions(axes: Axes, ticks: Ticks, dimension: int) -> np.ndarray:
    """Where ticks lie along the x (0) or the y (1) axis, from 0 at its start to 1 at its end."""
    axis = axes.yaxis if dimension else axes.xaxis
    low, high, *values = axis.get_transform().transform(np.array([*axis.get_view_interval(), *ticks], float))
    return (np.array(values) - low) / (high - low)


def _apart(ticks: Ticks, centres: np.ndarray, size: Callable[[str], float]) -> Ticks:
    """The ticks whose labels touch none that was kept before, starting with the one nearest to 0."""
    kept: dict[float, float] = {}
    for value, centre in sorted(zip(ticks, centres), key=lambda tick: abs(tick[0])):
        if all(2 * abs(centre - at) >= size(ticks[value]) + size(ticks[other]) for other, at in kept.items()):
            kept[value] = centre
    return {value: label for value, label in ticks.items() if value in kept}


def _title(text: str, room: float) -> tuple[str, dict[str, float]]:
    """An axis title and its font, in smaller letters or cut short if it would not fit its ``room``."""
    fits = FONT_SIZE * _SURE_TO_FIT * room / max(text_width(text), 1)  # the size at which it just does
    letters = len(text) if fits >= _SMALLEST_TITLE else int(len(text) * fits / _SMALLEST_TITLE)
    return literal(shortened(text, letters)), {"size": float(np.clip(fits, _SMALLEST_TITLE, FONT_SIZE))}


def rows_plot(labels: Sequence[object], x: Scale, texts: Sequence[str] = ()) -> Plot:
    """A plot with a row for each label, and optionally a text at the end of each."""
    height = 54 + len(labels) * (30 if len(labels) <= 8 else 22)
    widest = max((text_width(shortened(str(label), 33)) for label in labels), default=0)
    letters = 33 if widest < 270 else 19  # as for East Asian scripts, whose letters are wide
    return Plot(x, Slots("", labels, down=True, letters=letters), height=height, texts=texts)


def bars(labels: Sequence[object], values: np.ndarray, axis: str, colours: list[str], texts: list[str]) -> Chart:
    """A horizontal bar from 0 for each of one or more labels, with its colour, and its text at the right."""
    plot = rows_plot(labels, Linear(axis, values, 0), texts)
    for colour in dict.fromkeys(colours):
        rows = np.flatnonzero(np.array(colours) == colour)
        plot.bar(rows, (0, values[rows]), colour)
    return plot.chart()
