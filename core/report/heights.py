"""How high the items of a first page are, in pixels, when they have some ``room`` across. The sizes are style.css's."""

import math

from .chart import FONT_SIZE, WIDTHS
from .items import Cell, Figure, Table
from .text import text_width


def text_height(text: str | Cell, room: float, size: float, gap: float = 0) -> float:
    """A generous guess at the height of a paragraph in letters of some ``size``, with a ``gap`` under it."""
    if isinstance(text, Cell):
        return text_height(text.text, room, size, gap) + text_height(text.note, room, 11.5)
    lines = math.ceil(text_width(text.replace("\n", " ")) * size / FONT_SIZE / room)
    return lines * 1.45 * size + gap if text else 0.0


def figure_height(figure: Figure | None, room: float) -> float:
    """The same for a figure with its title, legend and caption."""
    if figure is None or figure.chart is None:
        return 0.0
    chart, legend = figure.chart, "".join(f"{key.label}MMMM" for key in figure.chart.keys)  # The Ms stand for a swatch.
    texts = text_height(figure.title, room, 16, 4) + sum(
        text_height(each, room, 13, 4) for each in (legend, figure.text)
    )
    return texts + chart.height * min(room / WIDTHS[chart.span], 1)


def table_height(table: Table | None, room: float) -> float:
    """The same for a table. Numbers keep to one line, and the columns of words share what they leave."""
    if not table:
        return 0.0
    texts = [[cell if isinstance(cell, str) else cell.text for cell in row] for row in table.rows]
    widths = [max(70, 16 + 1.15 * max(map(text_width, cells))) for cells in zip(*texts, strict=True)]
    left = room - sum(width for at, width in enumerate(widths) if at not in table.words)
    rooms = [max(left / len(table.words) - 16, 30) if at in table.words else width for at, width in enumerate(widths)]
    rows = (
        max(text_height(cell, each, 13.5) for cell, each in zip(row, rooms)) + 11 for row in (table.header, *table.rows)
    )
    return text_height(table.title, room, 16, 4) + sum(rows) + text_height(table.caption, room, 13, 4)
