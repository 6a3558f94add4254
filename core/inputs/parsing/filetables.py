"""A text file or a sheet as a DataFrame of raw cells. Every row is accounted for: as a title, data or a note."""

import re
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError
from ...runtime import log
from ...wording import counted, listing
from .cells import could_be_categories, is_total, text_of
from .headers import Header, find_header, matching
from .numbers import is_number
from .textfiles import DelimitedText, Rows, TextFile, usual_width

_LONG_TABLE = 50_000  # rows, from which text comes as categories
_NOTE_OPENING = re.compile(r"[#*©†]|[^\W\d][^:]*:(\s|$)")  # as in "* provisional" and "Source: census"


@dataclass
class FileTable:
    """A file's table, indexed by the line or the row of the sheet."""

    frame: pd.DataFrame  # Its ``attrs`` are those that ``Table`` describes.
    positions: list[int]  # of the frame's columns in the file
    other_lines: dict[int, Sequence[Any]]  # the cells of the titles, the header and the notes, but no empty line


def read_text_table(file: TextFile, wanted: Collection[str] = (), *, narrow: bool = False) -> FileTable:
    """The table in a text file, with every cell as text. A row with too many or too few cells is an error.

    The ``wanted`` names find the header. With ``narrow``, if all are there, only their columns are kept, and those
    that could be categories.
    """
    text = DelimitedText(file, wanted)
    batches = text.batches()
    top = next(batches, Rows([], []))
    header = find_header(top.cells, wanted)
    body = _Body(file.name, header, top, wanted if narrow else ())
    for rows in chain([Rows(top.lines[header.end :], top.cells[header.end :])], batches):
        body.add(rows)
    for line, cells in body.notes:
        log(f"{file.name}: line {line:,}, '{listing([text.separator.join(cells)])}', was left out as a note.")
    if not text.ends_in_line_break and not body.notes and len(body.lines):
        log(f"{file.name}: line {body.lines[-1]:,} has no line break at its end. Check that the file is not cut short.")
    above = {line: cells for line, cells in zip(top.lines[: header.end], top.cells) if cells}
    frame = _labelled(body.columns(), np.asarray(body.lines), header, body.positions, "line", file.name)
    return FileTable(frame, body.positions, above | dict(body.notes))


def sheet_table(rows: Sequence[Sequence[Any]], name: str, wanted: Collection[str] = ()) -> FileTable:
    """The table in the rows of a sheet, which are all as long. Each cell keeps its type."""
    header = find_header(rows, wanted)
    columns = [_typed([row[at] for row in rows[header.end :]]) for at in range(len(header.names))]
    positions, lines = list(range(len(columns))), np.arange(header.end, len(rows)) + 1
    frame = _labelled(columns, lines, header, positions, "row", name)
    return FileTable(frame, positions, dict(enumerate(rows[: header.end], 1)))


class _Body:
    """The rows under the header of a text file. Each distinct text of a column is held once."""

    def __init__(self, name: str, header: Header, top: Rows, only: Collection[str]) -> None:
        self._name, self._headings = name, len(header.names)
        rows = top.cells[header.end :]
        # The header or the rows may end in a separator that the other lacks.
        usual = usual_width(rows)
        named = [at for at, each in enumerate(header.names) if each != f"field_{at + 1}"]
        spare = usual > self._headings and any(len(row) == usual and not row[-1] for row in rows)
        self._width = usual if spare or max(named, default=usual) < usual < self._headings else self._headings
        openings = [row[0] for row in rows if row and len(row) == self._width]
        self._most_words = max((len(each.split()) for each in openings), default=1)
        self._opens_as_notes = 2 * sum(_NOTE_OPENING.match(each) is not None for each in openings) > len(openings)

        found = [matching(each, header.names, header.aliases) for each in only]
        self.positions = list(range(min(self._width, self._headings)))
        if found and all(len(each) == 1 for each in found):
            self.positions = [
                at
                for at in self.positions
                if [header.names[at]] in found or could_be_categories(row[at] for row in rows if at < len(row))
            ]
        self.lines = array("i")
        self.notes: list[tuple[int, Sequence[str]]] = []
        self._codes = [array("i") for _ in self.positions]
        self._texts = [defaultdict[str, int](count().__next__) for _ in self.positions]

    def add(self, rows: Rows) -> None:
        """Take the next rows of the file."""
        if self.notes or self._width > self._headings or set(map(len, rows.cells)) != {self._width}:
            rows = self._checked(rows)
        self.lines.extend(rows.lines)
        for at, codes, texts in zip(self.positions, self._codes, self._texts, strict=True):
            codes.fromlist(list(map(texts.__getitem__, map(itemgetter(at), rows.cells))))

    def columns(self) -> list[Any]:
        """The text of each column. It can be asked for once."""
        columns: list[Any] = []
        while self._codes:
            codes, texts = np.asarray(self._codes.pop(0)), np.array(list(self._texts.pop(0)), dtype=object)
            is_long = len(codes) >= _LONG_TABLE
            columns.append(pd.Categorical.from_codes(codes, pd.Index(texts, dtype=object)) if is_long else texts[codes])
        return columns

    def _checked(self, rows: Rows) -> Rows:
        """The rows of data among these. Only empty lines, and notes after the last row, may have another length."""
        lines, kept = [], []
        for line, cells in zip(*rows, strict=True):
            if not cells:
                continue
            if not any(map(text_of, cells)):
                cells = [""] * self._width
            elif self.notes or len(cells) != self._width or any(cells[self._headings :]):
                if not self._is_note(cells):
                    # If the table goes on after what seemed a note, then that was a ragged row.
                    raise self._ragged(*(self.notes[0] if self.notes else (line, cells)))
                self.notes.append((line, cells))
                continue
            lines.append(line)
            kept.append(cells)
        return Rows(lines, kept)

    def _is_note(self, cells: Sequence[str]) -> bool:
        """Whether a line opens as notes do, or is a total, or is prose with more words than the rows open with."""
        first = text_of(cells[0])
        is_prose = len(first.split()) > self._most_words and not any(map(is_number, cells[1:]))
        is_marked = _NOTE_OPENING.match(first) is not None and not self._opens_as_notes
        return is_marked or is_prose or (is_total(first) and len(cells) < self._width)

    def _ragged(self, line: int, cells: Sequence[str]) -> InputError:
        advice = (
            'Put quotation marks around a value that holds the separator, as in "29,297", or delete the extra cell.'
            if len(cells) >= self._width
            else "Complete or delete that line. If the file was cut short, fetch or save it again."
        )
        expected = self._headings if len(cells) == self._width else self._width
        return InputError(
            f"{self._name}: line {line:,} has {counted(len(cells), 'cell')}, but the table has "
            f"{counted(expected, 'column')}. Its cells are: {listing(cells, 12)}. {advice}"
        )


def _typed(cells: list[Any]) -> Any:
    """Cells as whole numbers, numbers or dates where all of them are such; else as they are."""
    column = pd.Series(cells, dtype=object)
    kinds = set(map(type, cells))
    return column.to_numpy() if str in kinds or kinds == {int, type(None)} else column.infer_objects().to_numpy()


def _labelled(
    columns: Iterable[Any], lines: np.ndarray, header: Header, positions: list[int], row_noun: str, name: str
) -> pd.DataFrame:
    is_run = len(lines) > 0 and lines[-1] - lines[0] == len(lines) - 1
    index = pd.RangeIndex(lines[0], lines[-1] + 1) if is_run else pd.Index(lines.astype(np.int64))
    series = {at: pd.Series(column, index, column.dtype, copy=False) for at, column in enumerate(columns)}
    frame = pd.DataFrame(series, index, copy=False)
    frame.columns = pd.Index([header.names[at] for at in positions], dtype=object)
    frame.attrs = {"aliases": header.aliases, "row_noun": row_noun}
    if header.start:
        log(f"{name}: the header was found below the first {row_noun}, and the {row_noun}s above it were skipped.")
    if header.end - header.start > 1:
        height = counted(header.end - header.start, row_noun)
        log(f"{name}: the header takes {height}. Its fields are: {listing(header.names, 12)}.")
    return frame
