"""The one reader of delimited text, for tables and matrices: bytes to text, and text to rows of cells.

charset-normalizer does the first step, and Python's ``csv`` module the second.
"""

import codecs
import csv
import gzip
import io
import math
import zipfile
import zlib
from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import InputError
from ...runtime import checkpoint, log
from .headers import folded

SEPARATORS = ("\t", ";", "|", ",", " ")  # A tie goes to the first: beside semicolons, commas are decimal marks.
# A table has too few words to tell one code page from another. Given them all, charset-normalizer reads more than
# half of short Western files in a wrong one. ``Ids.refuse_garbled`` stops a run in which a wrong one parts two ids.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_PIECE = 1 << 20  # characters
_SAMPLE_LINES = 1000
_BATCH = 500  # rows. More would wake Python's garbage collector, which doubles the time.
_MAX_CELL = 50_000_000  # characters. The csv module's own limit is too small for a polygon as WKT.


class Rows(NamedTuple):
    """Some rows of a file, each with the number of the line that it starts on. An empty line has no cells."""

    lines: Sequence[int]
    cells: Sequence[Sequence[Any]]


@dataclass(frozen=True)
class TextFile:
    """A text file, and what the user said about it."""

    path: Path
    name: str  # opens a message
    encoding: str | None = None
    separators: Sequence[str] = SEPARATORS  # those that it may have
    skipped_lines: int = 0
    member: str | None = None  # of a ZIP file


class DelimitedText:
    """The rows of a text file. ``wanted`` headings, if there are any, help to tell its ``separator``."""

    def __init__(self, file: TextFile, wanted: Collection[str] = ()) -> None:
        self.name, self._skipped = file.name, file.skipped_lines
        text = _decoded(file)
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise InputError(
                f"{self.name} is damaged, or is no text file: line {line:,} holds a zero byte. "
                "Save it again as CSV UTF-8."
            )
        self.ends_in_line_break = text.endswith(("\n", "\r"))
        lines = islice(chain.from_iterable(_drained(_pieces(text))), self._skipped, None)
        sample = list(islice(lines, _SAMPLE_LINES))
        self._lines = chain(sample, lines)
        csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
        self.separator = max(file.separators, key=lambda each: _fit(sample, each, wanted))
        self._width = usual_width([_split(line, self.separator) for line in sample])

    def batches(self) -> Iterator[Rows]:
        """Every row, once. A quotation mark that would hide a row is an error."""
        reader = csv.reader(self._lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        while True:
            first, before = self._skipped + reader.line_num + 1, reader.line_num
            rows: list[list[str]] = []
            try:
                rows.extend(islice(reader, _BATCH))
            except csv.Error as error:
                raise self._stray_quote(self._line_numbers(rows, first)[-1], str(error)) from error
            if not rows:
                return
            one_line_each = reader.line_num - before == len(rows)
            lines = range(first, first + len(rows)) if one_line_each else self._line_numbers(rows, first)[:-1]
            yield Rows(lines, list(map(self._unwrapped, rows)) if 1 in map(len, rows) else rows)

    def _line_numbers(self, rows: list[list[str]], first: int) -> list[int]:
        """The line on which each row starts, and the line after them, where cells may hold line breaks.

        Two stray quotation marks make one cell of all the lines between them. Those lines give themselves away, since
        each has cells enough for a row.
        """
        starts, mark = [first], self.separator
        for row in rows:
            text = mark.join(cell if "\n" in cell else cell.replace(mark, "") for cell in row)
            lines = text.split("\n")
            if self._width > 1 and sum(line.count(mark) >= self._width - 1 for line in lines) > 1:
                last = starts[-1] + len(lines) - 1
                raise self._stray_quote(starts[-1], f"it makes one row of everything down to line {last:,}")
            starts.append(starts[-1] + len(lines))
        return starts

    def _unwrapped(self, row: list[str]) -> list[str]:
        """A spreadsheet that took a whole line for one cell saves it wrapped in quotes."""
        if len(row) == 1 and "\n" not in row[0] and len(cells := _split(row[0], self.separator)) == self._width:
            return cells
        return row

    def _stray_quote(self, line: int, reason: str) -> InputError:
        return InputError(
            f'{self.name} has a stray quotation mark (") on line {line:,}, or is cut short there: {reason}. Delete the '
            "mark, or save the file again from the program that made it."
        )


def usual_width(rows: Sequence[Sequence[Any]]) -> int:
    """The commonest number of cells in the rows that have several; of two as common, the earlier."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths, key=widths.__getitem__, default=1)


def _decoded(file: TextFile) -> str:
    from charset_normalizer import from_bytes

    try:
        encodings = [codecs.lookup(file.encoding).name.removesuffix("-sig")] if file.encoding else _ENCODINGS
    except LookupError as error:
        raise InputError(f"{file.name}: the ENCODING '{file.encoding}' is unknown. Give one such as cp1252.") from error
    # Every byte must be valid in the encoding, but the library's test for garbled prose is kept to one character. A
    # table is no prose, and that test takes UTF-8 with a lone euro sign or a short Cyrillic name for cp1252.
    match = from_bytes(
        _bytes(file), steps=1, chunk_size=1, threshold=math.inf, cp_isolation=encodings, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError(
            f"{file.name} is not {file.encoding or 'Unicode or Western European'} text. Save it as CSV UTF-8, or set "
            "its encoding: in the layer's properties, or with ENCODING for a matrix."
        )
    if match.encoding == "cp1252" and not file.encoding:
        log(f"{file.name} was read as Western European text (cp1252). If its letters look wrong, save it as CSV UTF-8.")
    return str(match)


def _bytes(file: TextFile) -> bytes:
    try:
        if file.member is not None:
            with zipfile.ZipFile(file.path) as archive:
                return archive.read(file.member)
        with gzip.open(file.path) if file.path.suffix.lower() == ".gz" else file.path.open("rb") as stream:
            return stream.read()
    except (OSError, EOFError, KeyError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(
            f"{file.name} cannot be read to its end ({error}). If it was cut short, fetch or save it again."
        ) from error


def _pieces(text: str) -> deque[str]:
    """The text in pieces of whole lines."""
    pieces, start = deque[str](), 0
    while start < len(text):
        end = text.find("\n", start + _PIECE) + 1 or len(text)
        pieces.append(text[start:end])
        start = end
    return pieces


def _drained(pieces: deque[str]) -> Iterator[io.StringIO]:
    """The lines of each piece. A piece is freed once it is read, so that the text shrinks as the table grows."""
    count = len(pieces)
    while pieces:
        checkpoint(1 - len(pieces) / count if count > 1 else None)
        yield io.StringIO(pieces.popleft(), newline=None)


def _split(line: str, separator: str) -> list[str]:
    """The cells of one line, taken by itself and out of any quotes that wrap it whole."""
    cells = next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=True))
    return _split(cells[0], separator) if len(cells) == 1 and line.startswith('"') else cells


def _fit(lines: list[str], separator: str, wanted: Collection[str]) -> tuple[int, int]:
    """How well a separator suits some lines: by the headings that it sets apart, and then by how evenly it splits.

    ``csv.Sniffer``, pandas and GDAL cannot stand in, since a title above the header misleads each of them.
    """
    rows = [_split(line, separator) for line in lines if line.strip()]
    names = set(map(folded, wanted))
    headings = max((len(names.intersection(map(folded, row[:100]))) for row in rows[:200]), default=0) if names else 0
    if separator == " ":  # Names and titles are full of spaces, so only a whole header speaks for them.
        return (headings if headings == len(names) > 1 else 0), -1
    runs = [len(list(run)) for width, run in groupby(map(len, rows)) if width > 1]
    return headings, sum(runs) + max(runs, default=0)
