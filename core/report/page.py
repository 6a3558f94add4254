"""The page that every report is written on.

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

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import NamedTuple

from ..staging import staged_file
from .chart import WIDTHS, easel
from .heights import figure_height, table_height, text_height
from .items import Bullets, Figure, Section, Table, Tile, Trust
from .provenance import ROOT

MAX_CAUTIONS = 4  # on the first page
# In pixels, what both A4 and Letter have within the margins of style.css: the width of one, the height of the other.
PAPER_WIDTH, PAPER_HEIGHT = 695, 945
# The first page is laid out at a width in this range, and scaled to the paper. Its text then has 10 to 7.5 points.
NARROWEST, WIDEST, _WIDENING = 780, 1040, 20


class _Layout(NamedTuple):
    """How the first page is printed: its ``width`` in pixels before scaling, and how many ``cautions`` it shows."""

    width: int
    cautions: int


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
        title = text_height(f"{self.kind.upper()} FLOWSIM {self.subject}", width, 14, 10)
        title += text_height(self.headline, width / 1.08, 26, 24)  # Bold letters are wider.
        summary = sum(text_height(text, half if self.trust else 760, 15, 8) for text in self.summary)
        verdict, reasons = (self.trust.verdict, self.trust.reasons) if self.trust else ("", ())
        trust = 50 + text_height(verdict, half - 36, 20) + sum(text_height(text, half - 36, 14, 6) for text in reasons)
        room = (width + 14) / max(len(self.tiles), 1) - 38
        texts = [zip((tile.value, tile.label, tile.detail), (26, 15, 13), strict=True) for tile in self.tiles]
        tiles = 44 + max((sum(text_height(text, room, size) for text, size in each) for each in texts), default=0)
        pictures = max(figure_height(self.figure, half), table_height(self.table, half))
        cautions = sum(text_height(text, width - 60, 14, 4) for text in self.cautions[: layout.cautions])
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
