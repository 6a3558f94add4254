"""The rows of a table that hold no data: empty ones, repeats of the header, and totals and footnotes at the end."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...errors import InputError
from .cells import is_total, row_name, text_of
from .headers import folded, is_by_position
from .numbers import is_number, parse_numbers

POSITION_COLUMNS = ("_lon", "_lat", "_x", "_y", "_area", "_inside")  # added by FlowSim, and none of the user's fields
_FEW_ROWS = 1000  # So many can be looked at one by one.


class ClosingRow(NamedTuple):
    """A last row that is no data."""

    kind: str  # footnote or total
    text: str


def empty_rows(frame: pd.DataFrame) -> np.ndarray:
    """The positions of the rows with no value and no geometry."""
    dtypes = frame.dtypes.tolist()
    own = [at for at, name in enumerate(frame.columns) if name != "_inside"]
    if any(isinstance(dtypes[at], np.dtype) and dtypes[at].kind in "iub" for at in own):
        return np.empty(0, int)
    # Numbers are the quickest to rule a row out. A line of spaces has them in its first field, so that comes last.
    return _rows_of_only(frame, sorted(own, key=lambda at: (dtypes[at].kind != "f", -at)), set())


def repeated_headers(frame: pd.DataFrame, aliases: Mapping[Any, Sequence[str]], name: str) -> np.ndarray:
    """The positions of the rows that repeat the header, as where files were joined. ``name`` opens a message.

    The same headings in another order are an error, since the rows below them would be read in the wrong fields.
    """
    own = [at for at in _own_columns(frame) if not is_by_position(frame.columns[at])]
    dtypes = frame.dtypes.tolist()
    if len(own) < 2 or not all(_holds_text(dtypes[at]) for at in own):
        return np.empty(0, int)
    headings = [[text_of(field), *aliases.get(field, ())] for field in frame.columns[own]]
    keys = [set(map(folded, each)) for each in headings]
    texts, found = {text for each in headings for text in each}, []
    # The first cell may start with a byte order mark, which keeps the csv module from taking off its quotation marks.
    rows = _rows_of_only(frame, own[:0:-1], texts)
    filled = frame.iloc[rows, own[1:]].isin(texts).any(axis=1).to_numpy()
    for row in rows[filled].tolist():
        cells = [folded(text_of(cell).strip('"')) for cell in frame.iloc[row, own]]
        if sum(map(bool, cells)) > 1 and all(not cell or cell in key for cell, key in zip(cells, keys, strict=True)):
            found.append(row)
        elif sorted(cells) == sorted(folded(each[0]) for each in headings):
            raise InputError(
                f"{name}: {row_name(frame, row)} repeats the header with the fields in another order. Save each part "
                "as a file of its own, and join them with Merge vector layers."
            )
    return np.array(found, int)


def closing_row(frame: pd.DataFrame, hint: Callable[[], str | None], mark: str | None) -> ClosingRow | None:
    """The last row, if it is a footnote or a total. One with a position is neither.

    ``hint`` and ``mark`` are those of ``parse_numbers``.
    """
    own = _own_columns(frame)
    if len(own) < 2 or all(dtype.kind not in "OU" for dtype in frame.dtypes):
        return None
    last = [text_of(column.iloc[-1]) for _, column in frame.items()]  # A whole row is slow to get from categories.
    cells = [last[at] for at in own]
    words = [cell for cell in cells if cell and not is_number(cell)]
    if not words or ("_lon" in frame and last[frame.columns.tolist().index("_lon")]):
        return None
    if len(own) > 2 and not any(cells[1:]) and (" " in cells[0] or ":" in cells[0]):
        return ClosingRow("footnote", words[0])
    if all(map(is_total, words)) and ("" in cells or any(_ends_in_sum(frame.iloc[:, at], hint, mark) for at in own)):
        return ClosingRow("total", words[0])
    return None


def _own_columns(frame: pd.DataFrame) -> list[int]:
    return [at for at, name in enumerate(frame.columns) if name not in POSITION_COLUMNS]


def _holds_text(dtype: Any) -> bool:
    return dtype.kind in "OU" and dtype.name != "geometry"


def _rows_of_only(frame: pd.DataFrame, columns: list[int], texts: set[str]) -> np.ndarray:
    """The positions of the rows whose cells in ``columns`` are all empty or among ``texts``."""
    rows, texts = None, texts | {""}
    for at in columns:
        column = frame.iloc[:, at] if rows is None else frame.iloc[rows, at]
        fits = column.isna().to_numpy()
        if _holds_text(column.dtype):
            is_few = len(column) <= _FEW_ROWS
            among = [text_of(cell) in texts for cell in column.tolist()] if is_few else column.isin(texts)
            fits = fits | np.asarray(among, bool)
        rows = np.flatnonzero(fits) if rows is None else rows[fits]
        if not len(rows):
            break
    return np.empty(0, int) if rows is None else rows


def _ends_in_sum(column: pd.Series, hint: Callable[[], str | None], mark: str | None) -> bool:
    try:
        values = parse_numbers(column, "", hint, mark).values
    except InputError:
        return False
    return bool(values[-1] > 0 and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3))
