"""Small maps of places and flows. They have no base map, since a report loads nothing from the network.

A map's axes are longitude and latitude, true to scale at its middle latitude (the equirectangular projection).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..data import Outlines, largest_first
from ..data.geometry import EARTH_RADIUS
from ..wording import with_unit
from .chart import MAX_SHAPES, WIDTHS, Chart, Key, fill_key, literal
from .labels import Label, arranged, boxes_around
from .palette import INK, PALE, SOFT, TOO_HIGH, TOO_LOW, Pen
from .text import about, compact, named, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PLACES = 4000  # circles on one map
MAX_NAMED = 5  # places that get a label, unless others are asked for
MAX_SCALE_BAR = 2000  # km. A map that would need a longer bar covers so much that no one scale holds.
_MAX_VERTICES = 10 * MAX_SHAPES  # Outlines with more are stored as a picture.
_BAR_ROOM, _DOT = 18, 2.5  # pixels
_INKED_AREA, _LARGEST_RADIUS = 7000, (13, 26)  # All circles cover this much, if the largest can then be in this range.
_MAX_INKED_AREA = 40_000  # Past this, circles would hide each other, so they shrink below that range.
_MARGIN = _LARGEST_RADIUS[1] + 4  # pixels around the outermost places, so that their circles are whole


@dataclass(frozen=True)
class Backdrop:
    """What shows the region: the ``outlines`` of its zones, or else pale dots at some positions."""

    lon: np.ndarray
    lat: np.ndarray
    outlines: Outlines | None = None


class Frame:
    """The part of the world that a map shows, which just holds some positions."""

    def __init__(self, lon: np.ndarray, lat: np.ndarray, span: int = 3) -> None:
        ordered = np.sort(lon % 360)
        gaps = np.diff(ordered, append=ordered[0] + 360)
        # The map is cut where the places leave the widest gap, so Fiji stays whole; a world map is cut at 180°.
        middle = ordered[gaps.argmax()] + gaps.max() / 2 + 180 if gaps.max() > 90 else 0.0
        self.west_end = (middle + 180) % 360 - 360
        lon = self.wrapped(lon)
        self.centre = (lon.min() + lon.max()) / 2, (lat.min() + lat.max()) / 2
        self.squeeze = max(math.cos(math.radians(self.centre[1])), 0.05)
        wide, high = max(np.ptp(lon) * self.squeeze, 1e-4), max(np.ptp(lat), 1e-4)
        self.span, self.width = span, WIDTHS[span]
        self.scale = min((self.width - 2 * _MARGIN) / wide, (364 if span < 6 else 504) / high)  # pixels a degree
        self.height = round(max(high * self.scale, 224) + 2 * _MARGIN + _BAR_ROOM)

    def wrapped(self, lon: np.ndarray) -> np.ndarray:
        """Longitudes as they are drawn, which may pass 180°."""
        return (lon - self.west_end) % 360 + self.west_end

    def pixels(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where positions are drawn, from the bottom left corner."""
        across, up = (self.wrapped(lon) - self.centre[0]) * self.squeeze, lat - self.centre[1]
        return self.width / 2 + across * self.scale, (self.height + _BAR_ROOM) / 2 + up * self.scale

    def degrees(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of ``pixels``."""
        across, up = (x - self.width / 2) / self.scale, (y - (self.height + _BAR_ROOM) / 2) / self.scale
        return self.centre[0] + across / self.squeeze, self.centre[1] + up

    def holds(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
        """Which positions are on the map."""
        x, y = self.pixels(lon, lat)
        return (x > 0) & (x < self.width) & (y > 0) & (y < self.height)

    def chart(self, backdrop: Backdrop, layer: Callable[[Axes], None], keys: Sequence[Key], note: str = "") -> Chart:
        """A map of the ``backdrop`` with a ``layer`` over it."""

        def draw(axes: Axes) -> None:
            xlim, ylim = self.degrees(np.array([0, self.width]), np.array([0, self.height]))
            axes.set(xlim=xlim, ylim=ylim, aspect=1 / self.squeeze)
            axes.set_axis_off()
            if backdrop.outlines is None:
                self._draw_dots(axes, backdrop.lon, backdrop.lat)
            else:
                self._draw_zones(axes, backdrop.outlines)
            layer(axes)
            self._draw_scale_bar(axes)

        return Chart(draw, keys, self.span, self.height, is_map=True, note=note)

    def _draw_zones(self, axes: Axes, outlines: Outlines) -> None:
        """The rings that reach the map, as one path, since matplotlib is slow with thousands."""
        from matplotlib.patches import PathPatch
        from matplotlib.path import Path

        sizes, vertices = np.diff(outlines.ends, prepend=0), outlines.vertices.astype(float)
        starts = outlines.ends - sizes
        # A ring moves as a whole, or one that crosses the cut would be drawn across the map.
        vertices[:, 0] += np.repeat(self.wrapped(vertices[starts, 0]) - vertices[starts, 0], sizes)
        south_west, north_east = np.transpose([axes.get_xlim(), axes.get_ylim()])
        lowest, highest = np.minimum.reduceat(vertices, starts), np.maximum.reduceat(vertices, starts)
        reaches = (highest > south_west) & (lowest < north_east)
        # Each ring gets one more vertex, which closes it.
        closed = np.insert(vertices, outlines.ends, vertices[starts], axis=0)
        codes = np.full(len(vertices), Path.LINETO)
        codes[starts] = Path.MOVETO
        codes, shown = np.insert(codes, outlines.ends, Path.CLOSEPOLY), np.repeat(reaches.all(axis=1), sizes + 1)
        style = {"facecolor": "#eef1f4", "edgecolor": PALE, "linewidth": 0.6, "joinstyle": "round", "zorder": 0}
        axes.add_artist(PathPatch(Path(closed[shown], codes[shown]), rasterized=shown.sum() > _MAX_VERTICES, **style))

    def _draw_dots(self, axes: Axes, lon: np.ndarray, lat: np.ndarray) -> None:
        shown = self.holds(lon, lat)
        lon, lat, is_many = self.wrapped(lon[shown]), lat[shown], shown.sum() > MAX_SHAPES
        axes.plot(lon, lat, "o", color=PALE, ms=2.2 if is_many else 3.5, mew=0, rasterized=is_many, zorder=0)

    def _draw_scale_bar(self, axes: Axes) -> None:
        km_a_pixel = math.radians(EARTH_RADIUS) / self.scale
        longest = km_a_pixel * self.width / 4
        if longest < MAX_SCALE_BAR:
            power = 10.0 ** math.floor(math.log10(longest))
            km = max(power * factor for factor in (1, 2, 5) if power * factor <= longest)
            lon, lat = self.degrees(12 + np.array([0, 0, 1, 1]) * km / km_a_pixel, np.array([14, 10, 10, 14]))
            axes.plot(lon, lat, color=SOFT, linewidth=0.8)
            axes.annotate(f"{number(km, 1)} km", (lon[2], lat[2]), (6, 0), textcoords="offset points", color=SOFT)

    def draw_label(self, axes: Axes, label: Label) -> None:
        """Its lines are placed one by one, since matplotlib would align them by the widths of its own font."""
        if label.leader is not None:
            axes.plot(*self.degrees(*label.leader.T), color=INK, linewidth=0.6)
        for line, lon, lat in zip(label.lines, *self.degrees(*label.positions.T), strict=True):
            axes.text(lon, lat, literal(line), color=INK, ha=label.alignment, va="center")


def place_map(
    lon: np.ndarray,
    lat: np.ndarray,
    values: np.ndarray,
    labels: tuple[str, str],
    *,
    ids: np.ndarray,
    labelled: np.ndarray | None = None,
    focus: np.ndarray | None = None,
    colours: tuple[str, str] = (TOO_LOW, TOO_HIGH),
    backdrop: Backdrop | None = None,
    unit: str = "",
) -> Chart | None:
    """Circles whose area is the size of each value; ``labels`` and ``colours`` are for negative and positive ones.

    The map holds the places that the mask ``focus`` picks, or all. Only the ``MAX_PLACES`` largest get a circle. Those
    at the positions ``labelled``, by default the largest, get their ``ids``, and a note names any that are off the map.
    The ``backdrop`` is by default the places themselves. There is no map if no place has a position.
    """
    placed = np.isfinite(lon + lat)
    if not placed.any():
        return None
    held = placed & focus if focus is not None and (placed & focus).sum() > 1 else placed
    frame = Frame(lon[held], lat[held])
    size = np.where(frame.holds(lon, lat), np.nan_to_num(np.abs(values)), 0)
    order = largest_first(size, min(MAX_PLACES, int(np.count_nonzero(size))))
    areas = size / (size.max() or 1)
    usual, crowded = np.sqrt(np.array([_INKED_AREA, _MAX_INKED_AREA]) / np.pi / max(areas.sum(), 1))
    radii = min(np.clip(usual, *_LARGEST_RADIUS), crowded) * np.sqrt(areas)
    has_sign = (values < 0).any(), (values > 0).any()
    keys = [fill_key(label, colour, 0.65) for label, colour, used in zip(labels, colours, has_sign) if used]

    def boxes(at: np.ndarray) -> np.ndarray:
        return boxes_around(np.column_stack(frame.pixels(lon[at], lat[at])), np.maximum(radii[at], _DOT)[:, None])

    wanted = order[:MAX_NAMED] if labelled is None else labelled
    ringed, large = wanted[frame.holds(lon[wanted], lat[wanted])], order[radii[order] > _DOT][:MAX_SHAPES]
    scale_bar, names = np.array([0, 0, frame.width / 3, _BAR_ROOM + 4]), list(map(str, ids[ringed]))
    arrangement = arranged(names, boxes(ringed), boxes(large), scale_bar, (frame.width, frame.height))
    shown = {at: label for at, label in zip(ringed, arrangement, strict=True) if label}
    notes = [f"The largest circle stands for {with_unit(about(size.max()), unit)}."] if len(order) else []
    if missing := [ids[at] for at in wanted if at not in shown]:
        notes.append(f"Not shown: {named(missing[:MAX_NAMED], len(missing))}.")

    def circles(axes: Axes) -> None:
        style = {"alpha": 0.62, "edgecolors": "white", "linewidths": 0.4, "rasterized": len(order) > MAX_SHAPES / 5}
        fills = np.array(colours)[(values[order] > 0).astype(int)]
        axes.scatter(frame.wrapped(lon[order]), lat[order], (2 * radii[order]) ** 2, fills.tolist(), **style)
        rings = (2 * np.maximum(radii[ringed], _DOT)) ** 2
        axes.scatter(frame.wrapped(lon[ringed]), lat[ringed], rings, facecolors="none", edgecolors=INK, linewidths=0.8)
        for label in shown.values():
            frame.draw_label(axes, label)

    return frame.chart(backdrop or Backdrop(lon, lat), circles, keys, " ".join(notes))


def flow_map(
    ends: np.ndarray, values: np.ndarray, colours: Sequence[str], keys: Sequence[Key], backdrop: Backdrop
) -> Chart | None:
    """Lines that widen with the root of their ``values`` and curve clockwise from origin to destination.

    ``ends`` has the rows lon0, lat0, lon1 and lat1. A map that is much wider than it is high takes the whole page.
    """
    drawn = np.flatnonzero(np.isfinite(ends).all(axis=0) & (values > 0))
    if not len(drawn):
        return None
    drawn = drawn[np.argsort(values[drawn], kind="stable")]  # The largest are drawn last.
    lon, lat = ends[::2, drawn], ends[1::2, drawn]
    frame = Frame(lon.ravel(), lat.ravel())
    if frame.height < 0.72 * frame.width:
        frame = Frame(lon.ravel(), lat.ravel(), span=6)
    (x0, x1), (y0, y1) = frame.pixels(lon, lat)
    # The bend is to the left of the chord, so that the line turns right.
    bend = np.minimum(0.14, 2 * _MARGIN / np.maximum(np.hypot(x1 - x0, y1 - y0), 1))
    bend_x, bend_y = (x0 + x1) / 2 - bend * (y1 - y0), (y0 + y1) / 2 + bend * (x1 - x0)
    curves = np.transpose(frame.degrees(np.array([x0, bend_x, x1]), np.array([y0, bend_y, y1])))
    largest = values[drawn].max()

    def lines(axes: Axes) -> None:
        from matplotlib.collections import PathCollection
        from matplotlib.path import Path

        paths = [Path(curve, [Path.MOVETO, Path.CURVE3, Path.CURVE3]) for curve in curves]
        widths, strokes = np.maximum(0.6, 6 * np.sqrt(values[drawn] / largest)), [colours[at] for at in drawn.tolist()]
        style = {"facecolors": "none", "alpha": 0.78, "capstyle": "round"}
        axes.add_collection(PathCollection(paths, edgecolors=strokes, linewidths=widths, **style), autolim=False)

    sizes = [Key(compact(largest / part**2, 2), Pen(SOFT, width=6 / part), line=True) for part in (1, 3)]
    return frame.chart(backdrop, lines, [*keys, *sizes])
