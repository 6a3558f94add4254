"""A wide matrix as a table with a row for each pair."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from inspect import unwrap
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import options
from ..data import joined, pair_frame
from ..errors import InputError
from ..inputs import parse_numbers, text_of
from ..inputs.parsing.cells import is_total
from ..inputs.parsing.numbers import DECIMAL_MARKS, Numbers, without_negative_codes
from ..inputs.parsing.ranges import stated_range
from ..runtime import log
from ..wording import amount, counted, listing
from .axis import MatrixAxis
from .find_direction import doubtful_text
from .find_matrix import MatrixLayout, find_matrix
from .find_places import find_places
from .find_totals import labelled_totals
from .formulas import from_text
from .frames import frame_sheet
from .omx import read_omx
from .sheets import MARK, NUMBER, TEXT, Sheet, column_name, label_key, read_sheet, refuse_formulas

_CELLS_PER_TABLE = 1_000_000


class _Cells(NamedTuple):
    """Some rows of a matrix, with the ids of both axes. The cells that are ``listed`` get a row in the result."""

    row_ids: np.ndarray
    column_ids: np.ndarray
    values: np.ndarray
    listed: np.ndarray
    texts: np.ndarray | None = None  # what the result holds in place of ``values``, if some cells state a range


@options.checks_keywords
def import_matrix(
    input: str | Path | pd.DataFrame,
    *,
    origins_in: str = "auto",
    sheet: str | None = None,
    field_name: str = "flow",
    zeros: bool = True,
    unpaired: str = "error",
    skip: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    measure: str | None = None,
    header_row: int | None = None,
    label_column: int | None = None,
    lookup: str | None = None,
    separator: str = "auto",
    encoding: str | None = None,
    decimal_mark: str = "auto",
) -> pd.DataFrame:
    """Turn a wide matrix into a table with a row for each pair.

    Titles, notes, repeated headings, totals and margins of error are left out. Where a matrix can be read in two ways,
    an ``InputError`` names the keyword that decides.

    Parameters
    ----------
    input : str, Path or DataFrame
        A CSV, Excel, ODS or OMX file, or a DataFrame whose headings are ids, and whose index or first column is.
    origins_in : {"auto", "rows", "columns"}
        Where the origins are. ``auto`` takes the rows, and stops if a heading or a title suggests the columns.
    sheet : str, optional
        The sheet of a workbook, or the matrix of an OMX file. It is needed if the file holds several.
    field_name : str
        The name of the column of values.
    zeros : bool
        Whether a cell that holds 0 gets a row.
    unpaired : {"error", "keep", "drop", "in_order"}
        What to do with a row or column that may be no place, such as a row of a square matrix with no column of its
        name. ``in_order`` gives the columns the labels of the rows, in their order.
    skip, keep : str or list of str
        The labels of rows and columns that are no places, and of those that are. In a string, semicolons part them.
    measure : str, optional
        The second heading to read where each place has several columns, such as ``Women``.
    header_row, label_column : int, optional
        The row of the headings and the column of the row labels, counted from 1. By default they are found.
    lookup : str, optional
        The lookup of an OMX file that holds the ids, or two as ``rows;columns``.
    separator : {"auto", "comma", "semicolon", "tab", "space"}
        What parts the cells of a text file.
    encoding : str, optional
        The encoding of a text file that is neither Unicode nor Western European, such as ``cp1250``.
    decimal_mark : {"auto", "point", "comma"}
        Decides whether ``1.234`` is a fraction or a thousand.

    Returns
    -------
    DataFrame
        ``origin``, ``destination`` and the value. An empty cell gets no row. A withheld one, such as ``*``, gets NaN.
        One that states a range, such as ``<5``, keeps it for ``FlowData`` to read, and the values are then text.

    Examples
    --------
    >>> import pandas as pd
    >>> from flowsim.core import import_matrix
    >>> ids = ["A", "B", "Total"]
    >>> import_matrix(pd.DataFrame([[80, 20, 100], [30, 10, 40], [110, 30, 140]], index=ids, columns=ids))
      origin destination  flow
    0      A           A  80.0
    1      A           B  20.0
    2      B           A  30.0
    3      B           B  10.0
    """
    return joined(matrix_blocks(**locals()))


def matrix_blocks(input: str | Path | pd.DataFrame, **keywords: Any) -> Iterator[pd.DataFrame]:
    """The result of ``import_matrix`` in parts, so that the plugin can write a table that is too long for memory.

    The ``keywords`` and their defaults are that function's.
    """
    given = SimpleNamespace(**unwrap(import_matrix).__kwdefaults__ | keywords)
    for name in ("origins_in", "unpaired", "separator", "decimal_mark"):
        options.check_choice(name, getattr(given, name), getattr(options, name.upper()))
    if given.field_name.casefold() in ("origin", "destination") or given.field_name[:1] in ("", "_"):
        raise InputError(f"FIELD_NAME is '{given.field_name}'. Choose another name, such as flow or minutes.")
    header, stub = (number - 1 if number else number for number in (given.header_row, given.label_column))
    if isinstance(input, pd.DataFrame):
        grid, id_column = frame_sheet(input)
        header, stub = header or 0, id_column if stub is None else stub
    elif not Path(input).is_file():
        raise InputError(f"INPUT: there is no file '{input}'. To choose a workbook's sheet, set SHEET.")
    elif Path(input).suffix.lower() == ".omx":
        blocks = read_omx(Path(input), given.sheet, given.lookup)
        parts = (_Cells(row_ids, column_ids, block, np.isfinite(block)) for row_ids, column_ids, block in blocks)
        return _tables(parts, given.origins_in, given.field_name, given.zeros)
    else:
        grid = read_sheet(Path(input), given.sheet, given.separator, given.encoding)

    layout = find_matrix(grid, header, stub, given.measure)
    if given.origins_in == "auto" and (text := doubtful_text(grid, layout)):
        raise InputError(
            f"{grid.name}: by the words '{text}', the origins may be in the columns. Set "
            "ORIGINS_IN to columns if they are, or else to rows."
        )
    skipped, confirmed = _typed_keys("SKIP", given.skip, layout), _typed_keys("KEEP", given.keep, layout)
    _refuse_ragged(grid, list(layout.rows))
    values = _numbers(grid, layout, given.decimal_mark)
    rows, columns = MatrixAxis("row", layout.rows, values), MatrixAxis("column", layout.columns, values.T)
    for axis in (rows, columns):
        keys = [label_key(label) for label in axis.labels]
        axis.confirmed = np.isin(keys, confirmed)
        axis.drop(np.isin(keys, skipped), "named in SKIP")
    _refuse_uncomputed(grid, rows, columns)
    find_places(rows, columns, grid.name, given.unpaired)
    return _tables([_kept_cells(grid, rows, columns)], given.origins_in, given.field_name, given.zeros)


def _typed_keys(parameter: str, typed: str | Sequence[str], layout: MatrixLayout) -> list[str]:
    """The keys of the labels in SKIP or KEEP. Each must label a row or a column."""
    labels = [label.strip() for label in (typed.split(";") if isinstance(typed, str) else map(str, typed))]
    known = {label_key(label) for label in [*layout.rows.values(), *layout.columns.values()]}
    if unknown := [f"'{label}'" for label in labels if label and label_key(label) not in known]:
        raise InputError(f"{parameter}: no row or column is labelled {listing(unknown)}. Part labels by semicolons.")
    return [label_key(label) for label in labels if label]


def _refuse_ragged(sheet: Sheet, rows: list[int]) -> None:
    """Refuse a row that is longer or shorter than most rows are. The rows of a triangle have no usual length.

    The last row may have one cell less if it is that of the totals, whose corner is empty.
    """
    lengths = sheet.lengths[rows].tolist()
    usual, count = Counter(lengths).most_common(1)[0]
    if count < 2 or 2 * count <= len(rows):
        return
    for row, length in zip(rows, lengths, strict=True):
        is_corner = row == rows[-1] and length == usual - 1 and len(rows) > 2 and _may_be_totals(sheet, rows)
        if length != usual and not is_corner:
            fault = "seems cut short" if length < usual else "has a separator too many, perhaps inside a number"
            raise InputError(
                f"{sheet.name} {fault}: row {row + 1} has {length} cells, and most rows have {usual}. Correct that "
                "row, or save the file again. If the row is a note, delete it."
            )


def _may_be_totals(sheet: Sheet, rows: list[int]) -> bool:
    """Whether the last row's label is not that of a place, which would head a column too."""
    label = sheet.text(rows[-1], 0)
    return is_total(label) or label not in sheet.texts[sheet.codes[: rows[0], 1:]]


def _numbers(sheet: Sheet, layout: MatrixLayout, decimal_mark: str) -> np.ndarray:
    """The figures of a layout, with NaN where a cell holds no number. Each distinct text is parsed once."""
    codes = sheet.codes[np.ix_(list(layout.rows), list(layout.columns))]
    used = np.zeros(len(sheet.texts), bool)
    used[codes] = True
    used &= sheet.text_kinds == NUMBER
    numbers = parse_numbers(sheet.texts[used], sheet.name, mark=sheet.decimal_mark or DECIMAL_MARKS[decimal_mark])
    if numbers.note:
        log(numbers.note)
    by_code = np.full(len(used), np.nan)
    by_code[used] = without_negative_codes(numbers).values
    return by_code[codes]


def _refuse_uncomputed(sheet: Sheet, rows: MatrixAxis, columns: MatrixAxis) -> None:
    """Refuse formulas with no stored value, which would pass for no flow. In totals and skipped lines they do no harm.

    A row of nothing but such formulas has no figures, so it is not among ``rows``, and its label is read here.
    """
    if not sheet.uncomputed:
        return
    safe_rows, safe_columns = (set(axis.positions[~axis.kept | labelled_totals(axis)]) for axis in (rows, columns))
    other_rows = set(range(len(sheet.codes))) - set(rows.positions)
    safe_rows |= {row for row in other_rows if any(map(is_total, sheet.row(row)[: columns.positions[0]]))}
    refuse_formulas(sheet.name, [(i, j) for i, j in sheet.uncomputed if not (i in safe_rows or j in safe_columns)])


def _kept_cells(sheet: Sheet, rows: MatrixAxis, columns: MatrixAxis) -> _Cells:
    """The cells between places. Each must be empty, a number of at least 0, or a mark for a withheld figure.

    Marks on a diagonal that has no number, such as N/A or a dash all along it, say that there are no such pairs.
    """
    at_row, at_column = rows.positions[rows.kept], columns.positions[columns.kept]
    codes, values = sheet.codes[np.ix_(at_row, at_column)], rows.values[np.ix_(rows.kept, columns.kept)]
    values = without_negative_codes(Numbers(values)).values  # again, now that net flows are left out
    kinds = sheet.text_kinds[codes]
    kinds[(kinds == NUMBER) & np.isnan(values)] = MARK
    for bad, fault in (((kinds == TEXT) | np.isinf(values), "not numbers"), (values < 0, "negative")):
        if bad.any():
            first = [(at_row[i], at_column[j]) for i, j in np.argwhere(bad)[:3]]
            cells = [f"'{sheet.text(row, column)}' in {column_name(column)}{row + 1}" for row, column in first]
            raise InputError(
                f"{sheet.name}: {bad.sum():,} of {bad.size:,} cells are {fault}, starting with {listing(cells)}. "
                "Correct them, or write * for a withheld figure. List a row or column that is no place in SKIP."
            )
    withheld = kinds == MARK
    diagonal = rows.partner[rows.kept, None] == np.flatnonzero(columns.kept)
    if NUMBER not in kinds[diagonal]:
        withheld &= ~diagonal
    ranged = withheld & np.isin(codes, [code for code in np.unique(codes[withheld]) if stated_range(sheet.texts[code])])
    for which, fate in (
        (withheld & ~ranged, "those flows are left empty, as unknown and not zero"),
        (ranged, "those ranges are kept for the models to fit, so the field of flows is text"),
    ):
        if count := which.sum():
            marks = listing([f"'{mark}'" for mark in sheet.texts[np.unique(codes[which])]])
            log(f"{counted(count, 'cell')} with {marks}: {fate}.")
    texts = np.where(ranged, sheet.texts[codes], _as_text(values)) if ranged.any() else None
    return _Cells(_ids(rows), _ids(columns), values, (kinds == NUMBER) | withheld, texts)


def _as_text(values: np.ndarray) -> np.ndarray:
    """Numbers as text, with None for NaN. A fourth decimal keeps 1.234 from being read as over a thousand."""
    codes, distinct = pd.factorize(values.ravel())
    texts = [text + "0" * (text[-4:-3] == ".") for text in map(text_of, distinct.tolist())]
    return np.array([*texts, None], object)[codes].reshape(values.shape)


def _ids(axis: MatrixAxis) -> np.ndarray:
    """The kept ids, with single spaces, and without the apostrophe that keeps a spreadsheet from computing one."""
    ids = [from_text(" ".join(axis.ids[line].split())) for line in np.flatnonzero(axis.kept)]
    if len(set(ids)) < len(ids):
        repeated = next(each for each in ids if ids.count(each) > 1)
        raise InputError(f"Two {axis.noun}s are labelled '{repeated}', but for spaces. Rename or merge them.")
    return np.array(ids, dtype=str)


def _tables(parts: Iterable[_Cells], origins_in: str, field_name: str, zeros: bool) -> Iterator[pd.DataFrame]:
    """The cells as tables of pairs. The log names the largest flow, so that the user can check its direction."""
    pairs, total, height, width, largest, largest_pair = 0, 0.0, 0, 0, 0.0, ""
    for origins, destinations, values, listed, texts in parts:
        shown = values if texts is None else texts
        height, width = height + len(origins), len(destinations)
        if origins_in == "columns":
            origins, destinations, values, listed, shown = destinations, origins, values.T, listed.T, shown.T
        step = max(1, _CELLS_PER_TABLE // len(destinations))
        for start in range(0, len(origins), step):
            some = slice(start, start + step)
            i, j = np.nonzero(listed[some] if zeros else listed[some] & (values[some] != 0))
            flows = values[some][i, j]
            pairs, total = pairs + len(flows), total + float(np.nansum(flows))
            apart = origins[some].astype(str)[:, None] != destinations.astype(str)
            between = np.where(apart, np.nan_to_num(values[some]), 0)
            row, column = np.unravel_index(between.argmax(), between.shape)
            pair = f"from {origins[some][row]} to {destinations[column]}"
            largest, largest_pair = max((largest, largest_pair), (float(between[row, column]), pair))
            yield pair_frame(origins[some], destinations, i, j, {field_name: shown[some][i, j]})
    log(
        f"Read {counted(height, 'row')} by {counted(width, 'column')}: {counted(pairs, 'pair')}, with a sum of "
        f"{amount(total)}. The origins are in the {'columns' if origins_in == 'columns' else 'rows'} (ORIGINS_IN)"
        + (f", so the largest figure between places is {amount(largest)}, {largest_pair}." if largest else ".")
    )
