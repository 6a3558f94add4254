"""The page that every report is written on, and the items that it is made of.

::

    Page(
        kind="Scenario report",
        headline="Closing F07 moves 12,300 items",
        summary=["A paragraph.", "Another."],
        trust=Trust("A rough guide", ["The evidence for that, in plain words."]),
        tiles=[Tile("12,300", "items move", "4.2% of all flow")],
        figure=Figure("Who gains", place_map(...), name="map"),
        table=Table(["Place", "Change"], rows),
        cautions=["A reason to doubt the result."],
        sections=[
            Section("Who gains and loses", [
                "A paragraph.",
                Heading("A subheading"),
                Bullets(notes),
                Table.of(frame, title="Largest changes", signed=["change"]),
                Figure("Title", plot.chart(), "Caption.", name="changes"),
                Facts({"Origins": "60"}),
            ]),
            provenance(command, settings={"Decay": "power"}),
        ],
    ).write(path)

All but the ``sections`` is the first page, for a decision maker. It prints on one sheet of A4 or Letter, whatever it
holds, and the sections start on the next.

All text is escaped. Figures that follow each other stand side by side. Items that are None or have nothing to show are
left out, and so is a section or heading with nothing under it.
"""

import configparser
import math
import platform
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from ..staging import staged_file
from .chart import FONT_SIZE, WIDTHS, Chart, easel
from .text import DASH, column, text_width

ROOT = Path(__file__).resolve().parents[2]
MAX_ROWS = 50  # of a table that is made from a DataFrame
MAX_CAUTIONS = 4  # on the first page
# In pixels, what both A4 and Letter have within the margins of style.css: the width of one, the height of the other.
PAPER_WIDTH, PAPER_HEIGHT = 695, 945
# The first page is laid out at a width in this range, and scaled to the paper. Its text then has 10 to 7.5 points.
NARROWEST, WIDEST, _WIDENING = 780, 1040, 20


@dataclass
class Tile:
    """A headline number."""

    value: str
    label: str
    detail: str = ""


@dataclass
class Trust:
    """How far to trust the answer: a ``verdict`` of a few words, and the evidence for it in plain sentences."""

    verdict: str
    reasons: Sequence[str]


class Heading(str):
    """A subheading."""


class Code(str):
    """Text to copy."""


class Bullets(list[str]):
    """A bulleted list."""


class Facts(dict[str, object]):
    """Names and their values."""


@dataclass
class Cell:
    """A table cell. ``style`` may be best or muted; ``colour`` puts a swatch before it, and ``note`` a line under."""

    text: str
    style: str = ""
    colour: str = ""
    note: str = ""
    hint: str = ""  # shown on hovering


@dataclass
class Table:
    """Rows of text or cells. The columns at the positions ``words`` are set left, and the others right."""

    header: Sequence[str | Cell]
    rows: Sequence[Sequence[str | Cell]]
    title: str = ""
    caption: str = ""
    words: Collection[int] = (0,)

    def __bool__(self) -> bool:
        return bool(self.rows)

    @classmethod
    def of(cls, frame: pd.DataFrame, title: str = "", caption: str = "", signed: Collection[str] = ()) -> Self:
        """The first ``MAX_ROWS`` rows of a DataFrame, without its index and the columns that start with an underscore.

        Floats are rounded by column; those named in ``signed`` get a plus. Anything else, such as an id, stays as is.
        """
        if len(frame) > MAX_ROWS:
            caption = f"{caption} The first {MAX_ROWS} of {len(frame):,} rows are shown.".strip()
        shown = {str(name): values for name, values in frame.head(MAX_ROWS).items() if not str(name).startswith("_")}
        columns = [
            column(values, name in signed)
            if values.dtype.kind == "f"
            else [DASH if value is None or value is pd.NA or value != value else str(value) for value in values]
            for name, values in shown.items()
        ]
        words = [index for index, values in enumerate(shown.values()) if values.dtype.kind != "f"]
        return cls(list(shown), list(zip(*columns)), title, caption, words)


@dataclass
class Figure:
    """A chart with its title and caption. With no chart it is left out.

    In Python it is ``result.plot.<name>()``. Figures of one name differ in ``which``, such as the model that they show.
    """

    title: str
    chart: Chart | None
    caption: str = ""
    name: str = field(kw_only=True)
    which: str = field(default="", kw_only=True)

    def __bool__(self) -> bool:
        return self.chart is not None

    @property
    def text(self) -> str:
        """All that stands under the chart."""
        return f"{self.caption} {self.chart.note if self.chart else ''}".strip()


ReportItem = str | Heading | Bullets | Facts | Code | Table | Figure | None


@dataclass
class Section:
    """A titled part of the page."""

    title: str
    items: Sequence[ReportItem]

    def runs(self) -> list[tuple[str, list[Any]]]:
        """The items that have something to show, in runs of one class, by whose name the template draws them."""
        items = [item for item in self.items if item]
        following: list[ReportItem] = [*items[1:], Heading("")]
        kept = [item for item, after in zip(items, following) if not type(item) is type(after) is Heading]
        return [(kind, list(run)) for kind, run in groupby(kept, lambda item: type(item).__name__)]


def provenance(command: str | None, settings: Mapping[str, object]) -> Section:
    """The last section of a report: its settings, the versions, and the command that repeats the run."""
    items: list[ReportItem] = [Heading("The command"), Code(command or ""), Heading("Settings"), Facts(settings)]
    return Section("How to repeat this run", [*items, Heading("Versions"), _versions()])


def _versions() -> str:
    """The versions of FlowSim and of the libraries that are loaded, which are those that the run could have used."""
    metadata = configparser.ConfigParser(interpolation=None)
    metadata.read(ROOT / "metadata.txt", encoding="utf-8")
    versions = {"FlowSim": metadata["general"]["version"]}
    if "qgis.core" in sys.modules:
        versions["QGIS"] = sys.modules["qgis.core"].Qgis.version()
    versions["Python"] = platform.python_version()
    for name in ("numpy", "scipy", "pandas", "xgboost", "sklearn", "pyproj"):
        if hasattr(sys.modules.get(name), "__version__"):
            versions[name] = sys.modules[name].__version__
    return ", ".join(f"{name} {version}" for name, version in versions.items())


class _Layout(NamedTuple):
    """How the first page is printed: its ``width`` in pixels before scaling, and how many ``cautions`` it shows."""

    width: int
    cautions: int


def _text_height(text: str | Cell, room: float, size: float, gap: float = 0) -> float:
    """A generous guess at the height of a paragraph in letters of some ``size``, with a ``gap`` under it."""
    if isinstance(text, Cell):
        return _text_height(text.text, room, size, gap) + _text_height(text.note, room, 11.5)
    lines = math.ceil(text_width(text.replace("\n", " ")) * size / FONT_SIZE / room)
    return lines * 1.45 * size + gap if text else 0.0


def _figure_height(figure: Figure | None, room: float) -> float:
    if figure is None or figure.chart is None:
        return 0.0
    chart, legend = figure.chart, "".join(f"{key.label}MMMM" for key in figure.chart.keys)  # The Ms stand for a swatch.
    texts = _text_height(figure.title, room, 16, 4) + sum(
        _text_height(each, room, 13, 4) for each in (legend, figure.text)
    )
    return texts + chart.height * min(room / WIDTHS[chart.span], 1)


def _table_height(table: Table | None, room: float) -> float:
    """Numbers keep to one line, and the columns of words share what they leave."""
    if not table:
        return 0.0
    texts = [[cell if isinstance(cell, str) else cell.text for cell in row] for row in table.rows]
    widths = [max(70, 16 + 1.15 * max(map(text_width, cells))) for cells in zip(*texts, strict=True)]
    left = room - sum(width for at, width in enumerate(widths) if at not in table.words)
    rooms = [max(left / len(table.words) - 16, 30) if at in table.words else width for at, width in enumerate(widths)]
    rows = (
        max(_text_height(cell, each, 13.5) for cell, each in zip(row, rooms)) + 11
        for row in (table.header, *table.rows)
    )
    return _text_height(table.title, room, 16, 4) + sum(rows) + _text_height(table.caption, room, 13, 4)


@dataclass(kw_only=True)
class Page:
    """A report: a first page for a decision maker, and then the statistics in ``sections``.

    Attributes
    ----------
    kind, subject : str
        What report it is, and in a line what data it is about.
    headline, summary : str and list of str
        The answer in a sentence, and a few short paragraphs that need no statistics.
    trust : Trust
        How far to rely on the answer. It stands beside the summary.
    tiles : list of Tile
        The few numbers that matter.
    figure, table : Figure and Table
        A map that labels the places that the text names, and a few rows beside it.
    cautions : list of str
        Warnings, the gravest first. Those that the first page has no room for open the second.
    """

    kind: str
    headline: str
    summary: Sequence[str]
    sections: Sequence[Section]
    subject: str = ""
    trust: Trust | None = None
    tiles: Sequence[Tile] = ()
    figure: Figure | None = None
    table: Table | None = None
    cautions: Sequence[str] = ()

    def _layout(self) -> _Layout:
        """The most cautions that fit on one sheet in letters of a fair size, and then the largest letters.

        If the page is too long even with no cautions, its letters shrink until it fits. Nothing is ever cut off.
        """

        def fits(layout: _Layout) -> bool:
            return self._height(layout) / layout.width <= PAPER_HEIGHT / PAPER_WIDTH

        most = min(len(self.cautions), MAX_CAUTIONS)
        cautions = next((count for count in range(most, 0, -1) if fits(_Layout(WIDEST, count))), 0)
        layout = _Layout(NARROWEST, cautions)
        while not fits(layout):
            layout = _Layout(layout.width + _WIDENING, cautions)
        return layout

    def _height(self, layout: _Layout) -> float:
        """A generous guess at the first page's height, since a report runs no script. The sizes are style.css's."""
        width, half = layout.width, (layout.width - 30) / 2
        title = _text_height(f"{self.kind.upper()} FLOWSIM {self.subject}", width, 14, 10)
        title += _text_height(self.headline, width / 1.08, 26, 24)  # Bold letters are wider.
        summary = sum(_text_height(text, half if self.trust else 760, 15, 8) for text in self.summary)
        verdict, reasons = (self.trust.verdict, self.trust.reasons) if self.trust else ("", ())
        trust = (
            50 + _text_height(verdict, half - 36, 20) + sum(_text_height(text, half - 36, 14, 6) for text in reasons)
        )
        room = (width + 14) / max(len(self.tiles), 1) - 38
        texts = [zip((tile.value, tile.label, tile.detail), (26, 15, 13), strict=True) for tile in self.tiles]
        tiles = 44 + max((sum(_text_height(text, room, size) for text, size in each) for each in texts), default=0)
        pictures = max(_figure_height(self.figure, half), _table_height(self.table, half))
        cautions = sum(_text_height(text, width - 60, 14, 4) for text in self.cautions[: layout.cautions])
        box = 66 + 26 * (len(self.cautions) > layout.cautions) if self.cautions else 0
        return title + max(summary, trust) + tiles + pictures + cautions + box

    @property
    def figures(self) -> list[Figure]:
        """All figures that have something to show, in order."""
        items = [self.figure, *(item for section in self.sections for item in section.items)]
        return [item for item in items if isinstance(item, Figure) and item]

    def write(self, path: str | PathLike[str]) -> None:
        """Draw the charts, and write the page as one HTML file."""
        from jinja2 import Environment, FileSystemLoader, StrictUndefined

        loader = FileSystemLoader(ROOT / "resources" / "report")
        jinja = Environment(
            loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        layout = self._layout()
        more = Section("More warnings", [Bullets(self.cautions[layout.cautions :])])
        sections = [(section.title, runs) for section in (more, *self.sections) if (runs := section.runs())]
        printing = {"layout": layout, "zoom": round(PAPER_WIDTH / layout.width, 3), "widths": WIDTHS}
        with easel() as svg:
            text = jinja.get_template("page.html").render(vars(self) | printing, sections=sections, svg=svg)
        with staged_file(path, "The report") as draft:
            # A lone surrogate, from a file name that is not UTF-8, cannot be encoded.
            draft.write_text(text, encoding="utf-8", errors="replace")
