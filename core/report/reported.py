"""What every result with a report offers: ``report`` writes it, and ``plot`` draws one of its figures."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any, cast

from ..options import one_of
from .chart import Chart, Key, line_style, literal
from .items import Figure
from .page import Page

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes


class Reported:
    """The base of a result that has a report. A subclass gives ``_page``."""

    def _page(self, command: str | None) -> Page:
        raise NotImplementedError

    def report(self, path: str | PathLike[str], command: str | None = None) -> None:
        """Write the HTML report. ``command`` is the command line that repeats the run."""
        self._page(command).write(path)

    @cached_property
    def plot(self) -> Plots:
        """The report's figures. ``result.plot.<name>()`` draws one, and returns its matplotlib axes."""
        return Plots(self._page(None).figures)


class Plots:
    """A method for each figure of a report, which ``print`` and ``dir`` list.

    Each takes ``which``, to choose among figures of one name such as those of several models, and ``ax``, the axes to
    draw on. By default it draws the first of them on a new pyplot figure.
    """

    def __init__(self, figures: Sequence[Figure]) -> None:
        self._figures: dict[str, dict[str, Figure]] = {}
        for figure in figures:
            self._figures.setdefault(figure.name, {})[figure.which] = figure

    def __dir__(self) -> list[str]:
        return list(self._figures)

    def __repr__(self) -> str:
        return f"<Plots: {', '.join(self._figures) or 'none'}>"

    def __getattr__(self, name: str) -> Callable[..., Axes]:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._figures:
            raise AttributeError(f"This result has no figure '{name}'. It has: {', '.join(self._figures) or 'none'}.")
        return partial(_draw, self._figures[name])


def _draw(figures: dict[str, Figure], which: str | None = None, *, ax: Axes | None = None) -> Axes:
    figure = figures[next(iter(figures)) if which is None else one_of("which", which, list(figures))]
    chart = cast(Chart, figure.chart)  # A page lists no figure without one.
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(chart.inches[0] + 2, chart.inches[1] + 0.5), layout="constrained").add_subplot()
    chart.draw(ax)
    ax.set_title(literal(figure.title))
    if chart.keys:
        labels = [literal(key.label) for key in chart.keys]
        style: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.1, 1), "frameon": False, "alignment": "left"}
        ax.legend(list(map(_handle, chart.keys)), labels, title=literal(textwrap.fill(chart.note, 24)), **style)
    return ax


def _handle(key: Key) -> Artist:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    if not (key.line or key.dot):
        return Patch(color=key.pen.colour, alpha=key.opacity, linewidth=0)
    style = line_style(key.pen)
    return Line2D(
        [],
        [],
        **style | {"linestyle": style["linestyle"] if key.line else "", "marker": style["marker"] if key.dot else ""},
    )
