"""The page that every report is written on, and the items that it is made of.

::

    Page(
        kind="Scenario report",
        headline="Closing F07 moves 12,300 items",
        summary=["A paragraph.", "Another."],
        tiles=[Tile("12,300", "items move", "4.2% of all flow")],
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

All text is escaped. Figures that follow each other stand side by side. Items that are None or have nothing to show are
left out, and so is a section or heading with nothing under it.
"""

import configparser
import platform
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ..staging import staged_file
from .chart import Chart, easel
from .text import DASH, column

ROOT = Path(__file__).resolve().parents[2]
MAX_ROWS = 50  # of a table that is made from a DataFrame


@dataclass
class Tile:
    """A headline number."""

    value: str
    label: str
    detail: str = ""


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


@dataclass(kw_only=True)
class Page:
    """A report. Its first screen has the ``headline``, ``summary``, ``figure``, ``tiles`` and ``cautions``.

    ``subject`` says in a line what data it is about.
    """

    kind: str
    headline: str
    summary: Sequence[str]
    sections: Sequence[Section]
    subject: str = ""
    tiles: Sequence[Tile] = ()
    figure: Figure | None = None
    cautions: Sequence[str] = ()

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
        sections = [(section.title, runs) for section in self.sections if (runs := section.runs())]
        with easel() as svg:
            text = jinja.get_template("page.html").render(vars(self), sections=sections, svg=svg)
        with staged_file(path, "The report") as draft:
            # A lone surrogate, from a file name that is not UTF-8, cannot be encoded.
            draft.write_text(text, encoding="utf-8", errors="replace")
