"""Finding the matrix on a sheet: its headings, its row labels, and the rows and columns that hold figures.

::

         A       B         C    D         E
    1    Moves in 2024                           <- a title
    2    From    North          South            <- ``header``: the row of headings
    3            Estimate  MOE  Estimate  MOE    <- second headings
    4    North   80        9    20        4      <- ``start``: the first row of figures
    5    South   30        5    10        3
    6    Source: a census                        <- a note
         ^ ``stub``: the column of row labels

The figures are in rows 4 and 5 and in columns B and D. In the code, rows and columns count from 0.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..runtime import log
from ..wording import listing
from .sheets import EMPTY, MARK, NUMBER, TEXT, Sheet, column_name, label_key

NO_IMPORT = "A table with a row for each pair needs no import: use it as FLOWS."
_TOP_ROWS, _LEFT_COLUMNS = 60, 4  # where the headings and the labels are looked for
_MIN_HEADING_WIDTH, _MIN_WIDTH_ABOVE = 0.3, 0.75  # as shares of the widest row, and of a row of numbers below
_MAX_ROWS_PER_LABEL = 3
_MAX_EQUAL_BY_CHANCE = 4  # figures in a column that equal the numbers of their rows
_ERROR_HEADING = re.compile(r"\bmoe\b|margins? of error|standard error|confidence interval|±|\+/-", re.IGNORECASE)
_ERROR_SUBHEADING = re.compile(r"(s\.?e\.?|c\.?v\.?|rse|(9\d ?% )?ci|lower|upper|%|per ?cent|share)$", re.IGNORECASE)
_FROM = re.compile(r"\b(orig\w*|from|source|previous|ago|birth|sending|exporters?|departure|van|von)\b", re.IGNORECASE)
_TO = re.compile(r"\b(dest\w*|to|target|current|receiving|importers?|arrival|workplace|naar|nach)\b", re.IGNORECASE)
CORNER = re.compile(rf"^$|{_FROM.pattern}|{_TO.pattern}|\b(id|zones?|taz|code|name|o.?d|row labels)\b", re.IGNORECASE)


@dataclass
class MatrixLayout:
    """The labels of the ``rows`` and ``columns`` that hold figures, by position on the sheet. A missing one is ``""``.

    ``header`` is the row of headings, and ``stub`` the column of row labels.
    """

    rows: dict[int, str]
    columns: dict[int, str]
    header: int
    stub: int


def find_matrix(sheet: Sheet, header: int | None, stub: int | None, measure: str | None) -> MatrixLayout:
    """The layout of a sheet. The row of headings and the column of labels are found where they are not given."""
    filled = sheet.kinds != EMPTY
    if not (sheet.kinds == NUMBER).any():
        raise _no_matrix(sheet, "no cell holds a number")
    if (header or 0) >= len(filled) - 1 or (stub or 0) >= filled.shape[1] - 1:
        raise _no_matrix(sheet, f"it has only {len(filled):,} rows and {filled.shape[1]:,} columns")
    top = np.flatnonzero(filled.any(axis=1))[:_TOP_ROWS].tolist()
    left = np.flatnonzero(filled.any(axis=0))[:_LEFT_COLUMNS].tolist() if stub is None else [stub]
    shared = _by_shared_labels(sheet, top, left, header)
    stub_is_guessed = stub is None and shared is None
    if shared is None:
        header = _header_by_shape(sheet, top, left[0]) if header is None else header
        stub = _stub_by_shape(sheet, header, left)
    else:
        header, stub = shared
    if _is_pair_list(sheet, header, stub) or _is_one_of_the_rows(sheet, header, stub):
        raise InputError(f"{sheet.name} looks like a list of pairs, and not like a matrix. {NO_IMPORT}")
    log(f"The headings are in row {header + 1}, and the row labels in column {column_name(stub)}.")

    below_header = np.arange(len(filled)) > header
    has_figures = below_header & (sheet.kinds[:, stub + 1 :] == NUMBER).any(axis=1)
    if not has_figures.any():
        raise _no_matrix(sheet, f"no numbers stand below row {header + 1} and right of column {column_name(stub)}")
    start = int(np.argmax(has_figures | (below_header & filled[:, stub])))
    columns = _figure_columns(sheet, header, start, stub, has_figures, measure)
    rows = _figure_rows(sheet, start, stub, columns)
    if stub_is_guessed and _stub_holds_figures(sheet, header, stub, list(rows), list(columns)):
        raise InputError(
            f"{sheet.name}: column {column_name(stub)} seems to hold figures, such as '{rows[min(rows)]}', and not "
            f"labels. Put the row labels left of the figures. If these are the labels, set LABEL_COLUMN={stub + 1}."
        )
    return MatrixLayout(rows, columns, header, stub)


def _no_matrix(sheet: Sheet, reason: str) -> InputError:
    return InputError(
        f"No matrix was found in {sheet.name}: {reason}. A matrix has a row of headings and a column of labels; "
        f"HEADER_ROW and LABEL_COLUMN say where they are.{sheet.advice} {NO_IMPORT}"
    )


def _keys(texts: Iterable[str]) -> set[str]:
    return {label_key(text) for text in texts if text}


def _by_shared_labels(sheet: Sheet, top: list[int], left: list[int], header: int | None) -> tuple[int, int] | None:
    """The header and the stub of a square matrix: the row and the column that have the most labels in common.

    They must share at least two, and half of the labels of the shorter one. Only labels below the header count.
    """
    best, most_shared = None, 1
    for column in left:
        last_row_of = {label_key(text): row for row, text in enumerate(sheet.column(column)) if text}
        for row in [row for row in top if _may_be_header(sheet, row, column)] if header is None else [header]:
            headings = _keys(sheet.row(row)[column + 1 :])
            shared = sum(last_row_of.get(key, -1) > row for key in headings)
            if shared > most_shared and shared >= min(len(headings), len(last_row_of)) / 2:
                best, most_shared = (row, column), shared
    return best


def _is_numeric(sheet: Sheet, row: int, stub: int) -> bool:
    """Whether a row has more numbers than words right of the stub."""
    kinds = sheet.kinds[row, stub + 1 :]
    return bool((kinds == NUMBER).sum() > (kinds == TEXT).sum())


def _may_be_header(sheet: Sheet, row: int, stub: int) -> bool:
    """Whether a row may hold headings. A row of words may, and so may a row of numbers with nothing in its corner.

    Other numbers may be zone numbers if they all differ, follow a word in the corner, and have no headings above them.
    """
    corner, kinds = sheet.kinds[row, : stub + 1], sheet.kinds[row, stub + 1 :]
    if not _is_numeric(sheet, row, stub) or (corner == EMPTY).all():
        return True
    numbers = sheet.codes[row, stub + 1 :][kinds == NUMBER]
    widths_above = (sheet.kinds[:row, stub + 1 :] != EMPTY).sum(axis=1)
    has_headings = (widths_above >= max(2, _MIN_WIDTH_ABOVE * len(numbers))).any()
    return len(set(numbers)) == len(numbers) and corner[-1] != EMPTY and NUMBER not in corner and not has_headings


def _header_by_shape(sheet: Sheet, top: list[int], stub: int) -> int:
    """The header of a rectangular matrix: of the rows above the figures, the one with the most distinct headings.

    The search ends at the first row of numbers that is no title. That row wins if it seems to hold zone numbers.
    """
    min_width = max(2, _MIN_HEADING_WIDTH * (sheet.kinds[:, stub + 1 :] != EMPTY).sum(axis=1).max())
    best, best_width = None, 0
    for row in top:
        width = len(set(sheet.row(row)[stub + 1 :]) - {""})
        if not _is_numeric(sheet, row, stub):
            if width >= max(min_width, best_width):
                best, best_width = row, width
        elif width >= min_width or best is not None:
            has_corner = CORNER.search(sheet.text(row, stub)) or NUMBER in sheet.kinds[row + 1 :, stub]
            if width > best_width and has_corner and _may_be_header(sheet, row, stub):
                best = row
            break
    if best is None:
        raise _no_matrix(sheet, "no row of headings stands above the numbers")
    return best


def _stub_by_shape(sheet: Sheet, header: int, left: list[int]) -> int:
    """The stub of a rectangular matrix: the first column that labels most rows, and no two alike.

    A column that only counts the rows (1, 2, 3) is passed over if there is a column of names.
    """
    rows = header + 1 + np.flatnonzero((sheet.kinds[header + 1 :, left[0] + 1 :] == NUMBER).any(axis=1))
    named = [column for column in left if holds_names(sheet, rows, column)]
    candidates = [column for column in left if column <= max(named, default=left[0])]
    for column in candidates:
        texts = [text for text in sheet.column(column)[rows] if text]
        if len(texts) > len(rows) / 2 and len(set(texts)) == len(texts) and not (named and _counts_up(texts)):
            return column
    return candidates[-1]


def holds_names(sheet: Sheet, rows: np.ndarray | list[int], column: int) -> bool:
    """Whether most ``rows`` have a word of their own in a column. Marks count, since NY has the form of one."""
    words = sheet.codes[rows, column][np.isin(sheet.kinds[rows, column], (TEXT, MARK))]
    return len(set(words)) > len(rows) / 2


def _counts_up(texts: list[str]) -> bool:
    """Whether texts run 1, 2, 3 or (1), (2), (3). They may also start at 0 or 2."""
    numbers = [text.strip("()") for text in texts]
    return len(texts) > 1 and any(numbers == [str(first + k) for k in range(len(texts))] for first in (0, 1, 2))


def _is_one_of_the_rows(sheet: Sheet, header: int, stub: int) -> bool:
    """Whether a supposed header has its words and its numbers just where the rows above and below it have theirs."""
    rows = sheet.kinds[max(header - 1, 0) : header + 2, stub + 1 :]
    return len(rows) == 3 and bool((rows == rows[0]).all()) and TEXT in rows[0] and NUMBER in rows[0]


def _is_pair_list(sheet: Sheet, header: int, stub: int) -> bool:
    """Whether the sheet is a table with a row for each pair, and no matrix.

    In such a table no label is also a heading. Its labels repeat, or else exactly one heading says "from" and one
    says "to", both among the first three, and some heading says neither.
    """
    labels = [text for text in sheet.column(stub)[header + 1 :] if text]
    headings = [text.replace("_", " ") for text in sheet.row(header) if text]
    origins, destinations = ({k for k, text in enumerate(headings) if words.search(text)} for words in (_FROM, _TO))
    ends = origins | destinations
    one_of_each = len(origins - destinations) == len(destinations - origins) == 1
    names_ends = one_of_each and len(ends & {0, 1, 2}) == 2 and len(ends) < len(headings)
    labels_repeat = len(labels) > _MAX_ROWS_PER_LABEL * len(set(labels))
    return not _keys(labels) & _keys(headings) and (labels_repeat or names_ends)


def _stub_holds_figures(sheet: Sheet, header: int, stub: int, rows: list[int], columns: list[int]) -> bool:
    """Whether numbers that were taken for row labels are more likely the matrix's first column.

    They are if their heading is no usual corner text, and there is one more sign: a column of names farther right,
    a matrix that is one column short of a square, or a label with a minus or a comma.
    """
    mostly_numbers = (sheet.kinds[rows, stub] == NUMBER).mean() > 0.5
    if not mostly_numbers or CORNER.search(sheet.text(header, stub).replace("_", " ")):
        return False
    has_names = any(holds_names(sheet, rows, column) for column in range(columns[0], sheet.kinds.shape[1]))
    return has_names or len(rows) == len(columns) + 1 or any(re.search("^-|,", sheet.text(row, stub)) for row in rows)


def _figure_columns(
    sheet: Sheet, header: int, start: int, stub: int, has_figures: np.ndarray, measure: str | None
) -> dict[int, str]:
    """The label of each column of figures. ``has_figures`` is the mask of the rows that hold any.

    A column with no heading takes the text above that cell or, if it has a second heading, the label on its left, as
    under a merged cell. Left out are margins of error and shares, columns of words, repeats of the stub on a wide
    page, and the columns that are not under the second heading ``measure``.
    """
    headings = sheet.row(header).tolist()
    places = _keys(sheet.column(stub)[start:])
    has_numbers, has_words = ((sheet.kinds[has_figures] == kind).any(axis=0) for kind in (NUMBER, TEXT))
    corner_is_first_place = headings[stub] and label_key(headings[stub]) == label_key(sheet.text(start, stub))
    if corner_is_first_place and not headings[np.flatnonzero(has_numbers)[-1]]:
        headings = ["", *headings[:-1]]  # R writes no cell for the corner, so its headings start one column early.
    wanted = np.ones_like(has_numbers) if measure is None else _under_measure(sheet, header, start, measure)

    columns, errors, wordy, repeats, label = {}, [], [], [], ""
    for column, heading in enumerate(headings[stub + 1 :], stub + 1):
        below = [text for row in range(header + 1, start) if (text := sheet.text(row, column))]
        above = sheet.text(header - 1, column) if header else ""
        label = heading or above or (label if below else "")
        if not wanted[column] or not (has_numbers[column] or heading):
            continue
        if label_key(label) not in places and _repeats_stub(sheet, has_figures, stub, column, label):
            repeats.append(column_name(column))
            continue
        # SE or Lower may name a place, but not under another place's merged cell, and not twice.
        no_places = [] if heading else below.copy()
        if headings.count(label) > 1:
            no_places.append(label)
        is_error = any(map(_ERROR_HEADING.search, [label, *below])) or any(map(_ERROR_SUBHEADING.match, no_places))
        if is_error and measure is None:
            errors.append(column_name(column))
        elif has_words[column] and not has_numbers[column] and label_key(label) not in places:
            wordy.append(f"'{label}'")
        else:
            columns[column] = label
    for reason, names in (("margins of error or shares", errors), ("text", wordy), ("repeated labels", repeats)):
        if names:
            log(f"Left out {len(names):,} column(s) of {reason}: {listing(names)}.")
    if not columns:
        raise _no_matrix(sheet, "no column of figures is left")
    return columns


def _repeats_stub(sheet: Sheet, rows: np.ndarray, stub: int, column: int, label: str) -> bool:
    """Whether a column holds the row labels again. A few figures under a ``label`` of their own do so by chance."""
    if not np.array_equal(sheet.codes[rows, column], sheet.codes[rows, stub]):
        return False
    may_be_chance = rows.sum() <= _MAX_EQUAL_BY_CHANCE and (sheet.kinds[rows, stub] == NUMBER).all()
    return not may_be_chance or CORNER.search(label) is not None or label in sheet.column(stub)[: rows.argmax()]


def _under_measure(sheet: Sheet, header: int, start: int, measure: str) -> np.ndarray:
    """The mask of the columns that have ``measure`` as a second heading, below the header or up to two rows above.

    An empty cell continues the heading on its left, as a merged cell does.
    """
    rows = [row for row in range(max(header - 2, 0), start) if row != header]
    chosen = np.zeros(sheet.kinds.shape[1], bool)
    for row in rows:
        last_filled = np.maximum.accumulate(np.where(sheet.kinds[row] != EMPTY, np.arange(len(chosen)), 0))
        chosen |= [text.casefold() == measure.strip().casefold() for text in sheet.row(row)[last_filled]]
    if not chosen.any():
        present = list(dict.fromkeys(f"'{text}'" for row in rows for text in sheet.row(row) if text))
        raise InputError(f"MEASURE is '{measure}', but the second headings of {sheet.name} are: {listing(present)}.")
    return chosen


def _figure_rows(sheet: Sheet, start: int, stub: int, columns: dict[int, str]) -> dict[int, str]:
    """The label of each row of figures.

    A row counts if it is labelled as a column is, or holds a number, or has a label and only one or two kinds of mark,
    such as ``*``. Left out are notes, headings that are repeated for a new page, and the column numbers (1), (2), (3)
    that printed tables have under their headings.
    """
    codes, kinds, labels = sheet.codes[:, list(columns)], sheet.kinds[:, list(columns)], sheet.column(stub)
    has_numbers = (kinds == NUMBER).any(axis=1)
    last_with_numbers = np.flatnonzero(has_numbers).max(initial=0)
    headings = {cells.tobytes() for cells in codes[:start] if cells.any()}
    places = _keys(columns.values())
    rows, notes, repeats = {}, [], 0
    for row, label in enumerate(labels[start:], start):
        words = [] if has_numbers[row] else list(dict.fromkeys(filter(None, sheet.texts[codes[row]])))
        repeats_headings = codes[row].tobytes() in headings and (label in labels[:start] or not has_numbers[row])
        numbers_columns = row == start and label[:1] in ("", "(") and _counts_up(list(sheet.texts[codes[row]]))
        if label and label_key(label) in places:
            rows[row] = label
        elif repeats_headings or numbers_columns:
            repeats += 1
        elif has_numbers[row] or (label and TEXT not in kinds[row] and len(words) in (1, 2)):
            rows[row] = label
        elif len(words) > 1 and row < last_with_numbers:
            raise InputError(
                f"{sheet.name}: row {row + 1} holds text where figures belong, starting with '{words[0]}'. If a second "
                "table starts there, give each table a file or a sheet of its own."
            )
        elif label or words:
            notes.append(f"'{(label or words[0])[:40]}'")
    if repeats:
        log(f"Left out {repeats:,} more row(s) of headings.")
    if notes:
        log(f"Left out {len(notes):,} row(s) with no figures: {listing(notes)}.")
    if not rows:
        raise _no_matrix(sheet, "no row of figures is left")
    return rows
