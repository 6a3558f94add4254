"""The QGIS symbols of each ``Style``, with classes taken from the values that are written."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsExpression,
    QgsFeatureRenderer,
    QgsFeatureRequest,
    QgsFillSymbol,
    QgsGraduatedSymbolRenderer,
    QgsLineSymbol,
    QgsMarkerLineSymbolLayer,
    QgsMarkerSymbol,
    QgsNullSymbolRenderer,
    QgsProperty,
    QgsRenderContext,
    QgsRendererCategory,
    QgsRendererRange,
    QgsRuleBasedRenderer,
    QgsSingleSymbolRenderer,
    QgsSymbol,
    QgsSymbolLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtGui import QColor

from ...core.wording import with_unit
from ..declare import Categories, Change, Outlines, Sites, Style, TwoWayFlows, tr


class _Level(NamedTuple):
    """How boldly flow lines are drawn, and how many may be drawn at least that boldly."""

    max_lines: int
    width: float  # mm
    opacity: float


class _LineClass(NamedTuple):
    """The flows from ``low`` up to ``high``. A ``level`` beyond the last of ``_LEVELS`` starts switched off."""

    low: float
    high: float | None
    level: int


_LEVELS = (
    _Level(20, 1.5, 1.0),
    _Level(100, 0.95, 1.0),
    _Level(400, 0.55, 0.95),
    _Level(1500, 0.3, 0.75),
    _Level(4000, 0.15, 0.45),
    _Level(10_000, 0.1, 0.14),
)
_STEP = 2.2  # The least ratio of one class's flows to the next one's.
_ARROW_LEVELS = 3  # Only the boldest levels show their direction.
_ARROW_ROOM = 5  # The shortest line that gets an arrowhead, in mm.
_SPAN = "distance(start_point(@geometry), end_point(@geometry))"  # A QGIS expression, which is 0 for a loop.
_FEW_LINES = 1000  # So many flows are always shown.
_SHOWN_SHARE = 0.95  # Lines beyond this share of the flow start switched off.
_SMALL_CHANGE = 0.01  # A change is shown anyway if it is at least this share of the largest.
# Blue against orange is told apart with every common kind of colour blindness.
_BLUES = ("#0a2458", "#164c96", "#2b78b8", "#579fcb", "#7db5d6", "#86b3d1")
_ORANGES = ("#7f2704", "#b8420a", "#e06a16", "#f0924a", "#f5ae74", "#f0b488")
_SEQUENTIAL = ("#f1f6d2", "#b1dbb8", "#5bb7c2", "#2c7fb8", "#253494")
_DIVERGING = ("#a63f06", "#e88a3a", "#fbd3a5", "#f2f2f0", "#bcd9ea", "#579fcb", "#164c96")
_DISTINCT = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#6a51a3")
_NO_VALUE = "#333333"
_TINT = 0.35  # The share of white in the colour of polygons, so that flow lines are seen on them.
_MAX_CATEGORIES = 500
_SHOWN_OUTLINES = 3


def renderer_for(
    style: Style, geometry: Qgis.WkbType, table: pd.DataFrame, loops: np.ndarray | None = None, *, square: bool = False
) -> QgsFeatureRenderer | None:
    """The renderer, or None if the field has no values to show. ``loops`` marks the lines that end where they start.

    Points are circles, or with ``square`` squares.
    """
    kind = QgsWkbTypes.geometryType(geometry)
    if isinstance(style, Outlines):
        return _outlines(style.field, table[style.field])
    if isinstance(style, Sites):
        return _sites(style.field, float(table[style.field].max()) if len(table) else 0.0)
    if isinstance(style, Categories):
        renderer = _categories(style.field, kind, table[style.field])
    else:
        values = pd.to_numeric(table[style.field], errors="coerce").to_numpy(float, na_value=np.nan)
        if kind == Qgis.GeometryType.Line:
            # Flows within places are often the largest by far, and would leave all the others as hairlines.
            between = values if loops is None or not np.any(np.abs(values[~loops]) > 0) else values[~loops]
            return _lines(style, between)
        known = values[np.isfinite(values)]
        if not len(known):
            return None
        renderer = _diverging(style, kind, known) if isinstance(style, Change) else _graduated(style, kind, known)
        if style.empty and len(known) < len(values):
            renderer = QgsRuleBasedRenderer.convertFromRenderer(renderer)
            is_empty, symbol = f"{QgsExpression.quotedColumnRef(style.field)} IS NULL", _symbol(kind, _NO_VALUE)
            renderer.rootRule().appendChild(QgsRuleBasedRenderer.Rule(symbol, 0, 0, is_empty, style.empty))
    if style.size and style.size in table and kind == Qgis.GeometryType.Point:
        _scale_points(renderer, style.size, float(table[style.size].abs().max()))
    if square and kind == Qgis.GeometryType.Point:
        for symbol in renderer.symbols(QgsRenderContext()):
            symbol.symbolLayer(0).setShape(Qgis.MarkerShape.Square)
    return renderer


def _lines(style: Style, values: np.ndarray) -> QgsFeatureRenderer:
    """A rule for each class. The filter of a rule reaches the database, so lines that are off are never fetched."""
    sizes = np.sort(np.abs(values[np.isfinite(values) & (values != 0)]))[::-1]
    if not len(sizes):  # No class draws a zero, and QGIS's own style would draw them all.
        return QgsNullSymbolRenderer()
    column, signed = QgsExpression.quotedColumnRef(style.field), isinstance(style, Change)
    classes = _line_classes(sizes, _least_change(sizes) if signed else 0.0)
    root = QgsRuleBasedRenderer.Rule(None)
    sides = [(1, _BLUES), (-1, _ORANGES)]
    for sign, colours in sides if signed else sides[:1]:
        at_least, over, under = (">=", ">", "<") if sign > 0 else ("<=", "<", ">")
        for low, high, level in classes[::sign]:
            tests = [f"{column} {at_least if low else over} {sign * low!r}"]
            label = _beyond(sign * low or 0, sign, style)
            if high is not None:
                tests.append(f"{column} {under} {sign * high!r}")
                label = _between(sign * low or 0, sign * high, style)
            shown = min(level, len(_LEVELS) - 1)
            symbol = _flow_symbol(shown, colours[shown], directed=not isinstance(style, TwoWayFlows))
            rule = QgsRuleBasedRenderer.Rule(symbol, 0, 0, " AND ".join(tests), label)
            rule.setActive(level == shown)
            root.appendChild(rule)
    renderer = QgsRuleBasedRenderer(root)
    order = QgsFeatureRequest.OrderByClause(f"abs({column})" if signed else column, True)
    renderer.setOrderBy(QgsFeatureRequest.OrderBy([order]))
    renderer.setOrderByEnabled(True)
    return renderer


def _least_change(sizes: np.ndarray) -> float:
    """The smallest change worth drawing, of ``sizes`` in falling order. A scenario changes most pairs by a trace."""
    return _rounded(min(float(sizes[_main_count(sizes)]), _SMALL_CHANGE * float(sizes[0])), digits=1)


def _main_count(sizes: np.ndarray) -> int:
    """How many of ``sizes``, in falling order, stay within ``_SHOWN_SHARE`` of their sum."""
    return int(np.searchsorted(np.cumsum(sizes), _SHOWN_SHARE * sizes.sum()))


def _line_classes(sizes: np.ndarray, least: float) -> list[_LineClass]:
    """The classes for ``sizes`` in falling order. The more lines a class brings, the fainter they are drawn.

    Those below ``least`` are all in the class that is switched off.
    """
    classes: list[_LineClass] = []
    high, low, drawn = None, float(sizes[0]), 0
    for level, limit in enumerate(each.max_lines for each in _LEVELS):
        # Where a few flows dwarf the rest, ratios alone would leave the upper levels almost empty. So each level takes
        # at least a fifth of the lines that it may, or fewer in a small layer.
        fewest = min(limit // 5, len(sizes) * limit // 4000, len(sizes) - 1)
        low = _rounded(min(low / _STEP, float(sizes[fewest])))
        if len(sizes) > limit and sizes[limit] >= low:
            low = _rounded(float(sizes[limit]), up=True)
        if level == len(_LEVELS) - 1:
            # Lines that between them carry next to nothing would only fog the map.
            limit = min(limit, max(_FEW_LINES, _main_count(sizes)))
            low = 0.0 if len(sizes) <= limit or not classes else _rounded(float(sizes[limit]), up=True)
        low = max(low, least)
        count = int(np.count_nonzero(sizes >= low))
        if count > drawn:
            classes.append(_LineClass(0.0 if count == len(sizes) else low, high, level))
            high, drawn = low, count
    if drawn < len(sizes):
        classes.append(_LineClass(0.0, high, len(_LEVELS)))
    return classes


def _flow_symbol(level: int, colour: str, *, directed: bool) -> QgsLineSymbol:
    _, width, opacity = _LEVELS[level]
    tint = QColor(colour)
    tint.setAlphaF(opacity)
    symbol = QgsLineSymbol.createSimple({"line_width": str(width), "capstyle": "round", "joinstyle": "round"})
    symbol.setColor(tint)
    if level >= _ARROW_LEVELS:
        return symbol
    line = symbol.symbolLayer(0)
    # A loop is small, and would close up into a blot.
    _unless_loop(line, QgsSymbolLayer.Property.StrokeWidth, width, 0.1 + width / 3)
    if directed:
        # Each direction keeps to its right, as traffic does, and has half an arrowhead there, so that both are seen.
        line.setOffset(width / 2 + 0.1)
        _unless_loop(line, QgsSymbolLayer.Property.Offset, line.offset(), 0)
        head = {"name": "left_half_triangle", "angle": "90", "color": colour, "outline_style": "no"}
        arrow = QgsMarkerLineSymbolLayer()
        arrow.setSubSymbol(QgsMarkerSymbol.createSimple({**head, "size": str(1.8 + 2 * width)}))
        arrow.setPlacements(Qgis.MarkerLinePlacement.CentralPoint)
        arrow.setOffset(line.offset())
        # Lines are in degrees, of about 111 km.
        room = f"coalesce({_SPAN} * 111e6 / @map_scale > {_ARROW_ROOM}, true)"
        arrow.setDataDefinedProperty(QgsSymbolLayer.Property.LayerEnabled, QgsProperty.fromExpression(room))
        symbol.appendSymbolLayer(arrow)
    return symbol


def _unless_loop(layer: QgsSymbolLayer, key: QgsSymbolLayer.Property, usual: float, for_loop: float) -> None:
    expression = f"if({_SPAN} = 0, {for_loop:.3g}, {usual:.3g})"
    layer.setDataDefinedProperty(key, QgsProperty.fromExpression(expression))


def _symbol(kind: Qgis.GeometryType, colour: str, size: float = 2.8) -> QgsSymbol:
    look = {"color": colour, "outline_color": "90,90,90,150", "outline_width": "0.12"}
    if kind == Qgis.GeometryType.Point:
        return QgsMarkerSymbol.createSimple({**look, "size": str(size)})
    tint = [round(part + _TINT * (255 - part)) for part in QColor(colour).getRgb()[:3]]
    return QgsFillSymbol.createSimple({**look, "color": QColor(*tint).name()})


def _graduated(style: Style, kind: Qgis.GeometryType, values: np.ndarray) -> QgsFeatureRenderer:
    """Classes of about equal count. Zeros do not count, since in a scenario most places have no change."""
    low, high = float(values.min()), float(values.max())
    counted = values[values != 0] if values.any() else values
    inner = {_rounded(float(value), digits=3) for value in np.quantile(counted, [0.2, 0.4, 0.6, 0.8])}
    edges = [low, *sorted(edge for edge in inner if low < edge < high), high]
    levels = np.linspace(len(_SEQUENTIAL) - 1, 0, len(edges) - 1).round().astype(int)[::-1]
    symbols = [_symbol(kind, _SEQUENTIAL[level], 1.8 + 0.6 * level) for level in levels]
    return _ranges(style.field, edges, symbols, [_between(*pair, style) for pair in pairwise(edges)])


def _diverging(style: Style, kind: Qgis.GeometryType, values: np.ndarray) -> QgsFeatureRenderer:
    """The same classes on both sides of zero. The outer two are labelled as open, since one side may end far sooner."""
    sizes = np.abs(values[values != 0])
    top = _rounded(float(np.quantile(sizes, 0.9))) if len(sizes) else 1.0
    end = max(float(np.abs(values).max()), _rounded(2 * top))
    side = [_rounded(top / 10), _rounded(top / 3), top, end]
    colours = _DIVERGING[::-1] if style.orange_above_zero else _DIVERGING
    symbols = [_symbol(kind, colour, 1.6 + 1.1 * abs(index - 3)) for index, colour in enumerate(colours)]
    edges = [-edge for edge in reversed(side)] + side
    inner = [_between(*pair, style) for pair in pairwise(edges[1:-1])]
    return _ranges(style.field, edges, symbols, [_beyond(-top, -1, style), *inner, _beyond(top, 1, style)])


def _ranges(field: str, edges: list[float], symbols: list[QgsSymbol], labels: list[str]) -> QgsFeatureRenderer:
    # The outer edges get some slack, since a stored style rounds them.
    slack = 1e-6 * max(abs(edges[0]), abs(edges[-1]))
    bounds = [edges[0] - slack, *edges[1:-1], edges[-1] + slack]
    ranges = zip(pairwise(bounds), symbols, labels, strict=True)
    return QgsGraduatedSymbolRenderer(field, [QgsRendererRange(*pair, symbol, label) for pair, symbol, label in ranges])


def _categories(field: str, kind: Qgis.GeometryType, values: pd.Series) -> QgsFeatureRenderer:
    """The commonest values get the most distinct colours, and the rarest share grey."""
    counts = values.astype(object).value_counts()
    shown = enumerate(counts.index[:_MAX_CATEGORIES].tolist())
    categories = [QgsRendererCategory(value, _symbol(kind, _distinct(index)), str(value)) for index, value in shown]
    if len(counts) > _MAX_CATEGORIES or values.isna().any():
        categories.append(QgsRendererCategory(None, _symbol(kind, "#d0d0d0"), tr("other or none")))
    return QgsCategorizedSymbolRenderer(field, categories)


def _sites(field: str, largest: float) -> QgsFeatureRenderer:
    look = {"name": "diamond", "color": _DISTINCT[5], "outline_color": "white", "outline_width": "0.4", "size": "5"}
    symbol = QgsMarkerSymbol.createSimple(look)
    if largest > 0:
        size = f"coalesce(3 + 5 * sqrt({QgsExpression.quotedColumnRef(field)} / {largest!r}), 3)"
        symbol.setDataDefinedSize(QgsProperty.fromExpression(size))
    return QgsSingleSymbolRenderer(symbol)


def _outlines(field: str, values: pd.Series) -> QgsFeatureRenderer:
    categories = []
    for index, value in enumerate(sorted(set(values.dropna().tolist()))):
        symbol = QgsFillSymbol.createSimple({"style": "no", "outline_color": _distinct(index), "outline_width": "0.35"})
        categories.append(QgsRendererCategory(value, symbol, str(value), index < _SHOWN_OUTLINES))
    return QgsCategorizedSymbolRenderer(field, categories)


def _distinct(index: int) -> str:
    if index < len(_DISTINCT):
        return _DISTINCT[index]
    # Steps of the golden ratio keep each hue far from the last few.
    return QColor.fromHsvF(index * 0.618034 % 1, 0.35 + 0.2 * (index % 3), 0.95 - 0.2 * (index % 2)).name()


def _scale_points(renderer: QgsFeatureRenderer, field: str, largest: float) -> None:
    if largest > 0:
        size = f"coalesce(1.2 + 5 * sqrt(abs({QgsExpression.quotedColumnRef(field)}) / {largest!r}), 1.2)"
        for symbol in renderer.symbols(QgsRenderContext()):
            symbol.setDataDefinedSize(QgsProperty.fromExpression(size))


def _rounded(value: float, digits: int = 2, *, up: bool = False) -> float:
    """To significant digits; with ``up``, to the next such number above."""
    near = float(f"{value:.{digits}g}")
    if up and near <= value:
        near = float(f"{near + 10.0 ** (np.floor(np.log10(value)) - digits + 1):.{digits}g}")
    return near


def _between(start: float, end: float, style: Style) -> str:
    return f"{_number(start)} {tr('to')} {_amount(end, style)}"


def _beyond(start: float, sign: int, style: Style) -> str:
    return f"{_amount(start, style)} {tr('or more') if sign > 0 else tr('or less')}"


def _amount(value: float, style: Style) -> str:
    return with_unit(_number(value), style.unit or "")


def _number(value: float) -> str:
    return (f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}").replace("-", "\N{MINUS SIGN}")
