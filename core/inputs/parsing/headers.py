"""Where a table's header is, under any titles, and what its columns are called when headings take several rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from .cells import text_of
from .numbers import is_number, is_withheld

TOP_ROWS = 200  # searched for a header
_MAX_HEADER_ROWS = 3
_BY_POSITION = re.compile(r"field ?\d+|unnamed: \d+")  # What QGIS and pandas call a column with no heading.
_IN_BRACKETS = re.compile(r"\(.*\)|\[.*\]", re.DOTALL)

Grid = Sequence[Sequence[str]]


def folded(name: Any) -> str:
    """A name without its letter case, underscores and extra spaces."""
    return " ".join(text_of(name).replace("_", " ").split()).casefold()


def is_by_position(name: Any) -> bool:
    """Whether a name, such as ``Field3``, only says which column it is."""
    return _BY_POSITION.fullmatch(folded(name)) is not None


def matching(name: str, columns: Sequence[Any], aliases: Mapping[Any, Sequence[str]]) -> list[Any]:
    """The columns that have this very name; or else this name once ``folded``; or else such an alias."""
    key = folded(name)
    return (
        [each for each in columns if each == name]
        or [each for each in columns if folded(each) == key]
        or [each for each in columns if key in map(folded, aliases.get(each, ()))]
    )


@dataclass
class Header:
    """The headings of a table, which take the rows from ``start`` to just before ``end``.

    A column's name is its headings from top to bottom, such as ``Origin State code``. Each of them is an alias too.
    Columns that would share a name get their numbers after it.
    """

    start: int
    end: int
    names: list[str]
    aliases: dict[str, list[str]]

    def count(self, wanted: Iterable[str]) -> int:
        """How many columns the ``wanted`` names pick out."""
        return len({found[0] for name in wanted if (found := matching(name, self.names, self.aliases))})


def find_header(rows: Sequence[Sequence[Any]], wanted: Collection[str]) -> Header:
    """The header among a table's first rows: the one with most ``wanted`` names, or else the first that spans it."""
    grid = [[text_of(cell) for cell in row] for row in rows[:TOP_ROWS]] or [[]]
    start = _first_full_row(grid)
    best = _header(grid, start, start + 1)
    most, keys = best.count(wanted), set(map(folded, wanted))
    if most == len(keys):
        return best
    if all(map(is_by_position, keys)) and (start == 0 or any(map(is_number, grid[start]))):
        return _named(grid, start, start)  # The file has no header.
    words = "\n".join(keys)
    likely = [at for at, row in enumerate(grid) if any(cell and folded(cell) in words for cell in set(row[:100]))]
    for height in range(1, _MAX_HEADER_ROWS + 1):
        for start in (at for at in likely if at + height - 1 in likely):
            header = _header(grid, start, start + height)
            count = header.count(wanted)
            takes_numbers = any(is_number(cell) for row in grid[start + 1 : start + height] for cell in row)
            if count > most and (count == len(keys) or not takes_numbers):
                best, most = header, count
    return best


def _first_full_row(grid: Grid) -> int:
    """The first row with several cells that reaches as far to the right as most rows do. Titles seldom do.

    A comment is passed over, and so are words that an empty row parts from the words above the first numbers.
    """
    reaches = {
        at: _reach(row) for at, row in enumerate(grid) if sum(map(bool, row)) > 1 and not row[0].startswith("# ")
    }
    if not reaches:
        return next((at for at, row in enumerate(grid) if any(row)), 0)
    usual = Counter(reaches.values()).most_common(1)[0][0]
    start, *later = (at for at, reach in reaches.items() if reach >= usual)
    for at in takewhile(lambda at: not any(is_number(cell) or is_withheld(cell) for cell in grid[at]), later):
        if not any(grid[at - 1]) and _tops_numbers(grid, at):
            start = at
    # A row of numbers is no header if there is a row of words just above it, which leaves the last columns unnamed.
    is_data = any(map(is_number, grid[start])) and start - 1 in reaches and 2 * reaches[start - 1] > usual
    return start - 1 if is_data and not any(map(is_number, grid[start - 1])) else start


def _reach(row: Sequence[str]) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell), default=0)


def _header(grid: Grid, start: int, end: int) -> Header:
    """The header in these rows, with the rows next to them that complete it."""
    if start and _is_incomplete(grid[start:end]) and _is_heading_row(grid[start - 1], grid[start]):
        start -= 1
    if end + 1 < len(grid) and _is_incomplete(grid[start : end + 1], end - start) and _tops_numbers(grid, end):
        end += 1
    while end < len(grid) and end - start < _MAX_HEADER_ROWS and _is_units(grid[end]):
        end += 1
    header = _named(grid, start, end)
    header.end += end < len(grid) and _is_numbering(grid[end])
    return header


def _is_incomplete(rows: Grid, height: int | None = None) -> bool:
    """Whether the first ``height`` of these rows leave a column of theirs with no heading, or two with the same."""
    columns = [column[:height] for column in _columns(rows, max(map(_reach, rows)))]
    return not all(map(any, columns)) or len(set(columns)) < len(columns)


def _is_heading_row(row: Sequence[str], below: Sequence[str]) -> bool:
    return sum(map(bool, row)) > 1 and len(row) == len(below)


def _tops_numbers(grid: Grid, at: int) -> bool:
    """Whether a row has no number, and has words in a column of numbers."""
    below = [row for row in grid[at + 1 : at + 4] if any(row) and not _is_numbering(row)][:1]
    pairs = zip(grid[at], below[0] if below else ())
    return not any(map(is_number, grid[at])) and any(a and not is_withheld(a) and is_number(b) for a, b in pairs)


def _is_units(row: Sequence[str]) -> bool:
    """Whether all of a row is in brackets, as in ``(code)``, ``(persons)``."""
    filled = [cell for cell in row if cell]
    return bool(filled) and all(map(_IN_BRACKETS.fullmatch, filled)) and not _is_numbering(row)


def _is_numbering(row: Sequence[str]) -> bool:
    """Whether a row numbers the columns as (1), (2), (3). A workbook stores those as -1, -2, -3."""
    filled = [cell for cell in row if cell]
    return len(filled) > 1 and all(cell in (f"({n})", f"-{n}") for n, cell in enumerate(filled, 1))


def _columns(rows: Grid, width: int) -> list[tuple[str, ...]]:
    return [tuple(row[at] if at < len(row) else "" for row in rows) for at in range(width)]


def _named(grid: Grid, start: int, end: int) -> Header:
    """The header in just these rows. A heading spans the columns to its right that have only a lower heading."""
    headings, spanning = [], [""] * (end - start)
    for own in _columns(grid[start:end], max(map(len, grid[start : max(end, start + 1)]))):
        top = next((level for level, cell in enumerate(own) if cell), None)
        spanning = list(own) if top is None else [*spanning[:top], *own[top:]]
        headings.append(tuple(" ".join(cell.split()) for cell in spanning if cell))
    names, aliases, counts = [], {}, Counter(map(" ".join, headings))
    for at, parts in enumerate(headings):
        name = " ".join(parts)
        names.append(f"field_{at + 1}" if not name else name if counts[name] == 1 else f"{name} (column {at + 1})")
        if len(parts) > 1 or (name and counts[name] > 1):
            runs = [(first, last) for last in range(1, len(parts) + 1) for first in range(last)]
            aliases[names[-1]] = [" ".join(parts[first:last]) for first, last in runs]
    return Header(start, end, names, aliases)
