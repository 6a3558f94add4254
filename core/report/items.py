"""What a ``Page`` is made of. The docstring of ``page.py`` has an example."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Self

import pandas as pd

from .chart import Chart
from .text import DASH, column

MAX_ROWS = 50  # of a table that is made from a DataFrame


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
