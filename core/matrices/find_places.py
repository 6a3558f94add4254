"""Deciding which rows and columns of a matrix are places, and which row and which column are the same place."""

import re
from collections.abc import Callable

import numpy as np

from ..errors import InputError
from ..inputs import id_key
from ..runtime import log
from ..wording import listing
from .axis import MatrixAxis
from .find_attributes import find_attributes, full_totals
from .find_matrix import NO_IMPORT
from .find_totals import drop_beyond_totals, drop_sums, labelled_totals, wrong_totals
from .sheets import label_key


def find_places(rows: MatrixAxis, columns: MatrixAxis, name: str, unpaired: str) -> None:
    """Leave only places ``kept``, and give a place one id on both axes. What stays in doubt is an error.

    ``name`` opens the messages, and ``unpaired`` is the parameter UNPAIRED. A matrix is *square* if its rows and
    columns are mostly the same places, and *rectangular* otherwise, whatever its numbers of rows and columns.
    """
    both = ((rows, columns), (columns, rows))
    for axis in (rows, columns):
        axis.drop(labelled_totals(axis), "of totals", as_totals=True)
        _refuse_repeats(axis, name)
    square = _pair_by_label(rows, columns)
    if square and unpaired != "keep":
        drop_beyond_totals(rows, columns)
        drop_beyond_totals(columns, rows)
    drop_sums(rows, columns, name, square)
    if unpaired == "in_order":
        _pair_in_order(rows, columns, name)
    for axis, other in both:
        if square and unpaired != "keep":
            drop_beyond_totals(axis, other)  # again, for the totals that only their figures gave away
        _settle_doubts(axis, other, name, square, unpaired)
    for axis, other in both:
        if not axis.kept.any():
            raise InputError(f"{name}: every {axis.noun} was left out. List those that are places in KEEP.")
        if wrong := wrong_totals(axis, other, other.kept):
            log(
                f"The printed totals of {len(wrong):,} {axis.noun}(s) differ from the sum of their cells: "
                f"{listing(wrong, 3)}. The cells were used."
            )
    if not square and unpaired != "in_order":
        log("Rows and columns name different places. If they are the same ones, set UNPAIRED=in_order.")
        kept = [f"'{columns.ids[line]}'" for line in np.flatnonzero(columns.kept)]
        shown = kept if len(kept) <= 12 else [*kept[:6], "…", *kept[-6:]]
        log(f"These columns were read as places: {', '.join(shown)}. List any that is none in SKIP.")


def _refuse_repeats(axis: MatrixAxis, name: str) -> None:
    """Refuse a label that stands on two kept lines of one axis."""
    first_line: dict[str, int] = {}
    for line in np.flatnonzero(axis.kept & ~axis.unlabelled).tolist():
        label = axis.labels[line]
        if (first := first_line.setdefault(label, line)) != line:
            fix = "If a second heading tells them apart, choose one with MEASURE."
            if axis.noun == "row":
                fix = f"Give each matrix a file or a sheet of its own. {NO_IMPORT}"
            raise InputError(f"{name}: '{label}' labels both {axis.where(first)} and {axis.where(line)}. {fix}")


def _pair_by_label(rows: MatrixAxis, columns: MatrixAxis) -> bool:
    """Make partners of each row and column with the same label, and return whether the matrix is square.

    Exact matches come first, so that the zones ``01`` and ``1`` stay apart where there are both. Labels that differ in
    a letter are never paired: Iran and Iraq are no misprints of each other. In a rectangular matrix the few labels
    that match do so by chance, and nothing is paired.
    """
    for key_of in (str, id_key, label_key):
        free_columns = _free_lines(columns, key_of)
        for key, free_rows in _free_lines(rows, key_of).items():
            if len(free_rows) == len(free_columns.get(key, ())) == 1:
                row, column = free_rows[0], free_columns[key][0]
                rows.partner[row], columns.partner[column] = column, row
    if (rows.partner >= 0).sum() < min(rows.kept.sum(), columns.kept.sum()) / 2:
        rows.partner[:], columns.partner[:] = -1, -1
        return False
    _copy_row_ids(rows, columns)
    return True


def _free_lines(axis: MatrixAxis, key_of: Callable[[str], str]) -> dict[str, list[int]]:
    """The labelled lines that have no partner yet, by the keys of their labels."""
    lines: dict[str, list[int]] = {}
    for line in np.flatnonzero(axis.kept & ~axis.unlabelled & (axis.partner < 0)).tolist():
        lines.setdefault(key_of(axis.ids[line]), []).append(line)
    return lines


def _pair_in_order(rows: MatrixAxis, columns: MatrixAxis, name: str) -> None:
    """Make partners of the first kept row and the first kept column, and so on, unless labels contradict that."""
    kept_rows, kept_columns = np.flatnonzero(rows.kept), np.flatnonzero(columns.kept)
    if len(kept_rows) != len(kept_columns):
        raise InputError(
            f"UNPAIRED is in_order, but {name} has {len(kept_rows):,} rows and {len(kept_columns):,} columns. List "
            "those that are not places in SKIP."
        )
    if (rows.partner[kept_rows] >= 0).all():
        return
    headings = [label_key(columns.labels[line]) for line in kept_columns]
    known = set(headings) - {""}
    for row, column, heading in zip(kept_rows, kept_columns, headings, strict=True):
        if (key := label_key(rows.labels[row])) != heading and key in known:
            raise InputError(
                f"UNPAIRED is in_order, but the rows and columns of {name} are in different orders: the row "
                f"'{rows.labels[row]}' would get the column '{columns.labels[column]}', though another has its name. "
                "Correct the labels that differ."
            )
    rows.partner[kept_rows], columns.partner[kept_columns] = kept_columns, kept_rows
    _copy_row_ids(rows, columns)


def _copy_row_ids(rows: MatrixAxis, columns: MatrixAxis) -> None:
    """Give each column the id of its partner. The log names first the headings that differ by more than their form."""
    changes = []
    for column in np.flatnonzero(columns.partner >= 0):
        old, new = columns.ids[column], rows.ids[columns.partner[column]]
        columns.ids[column] = new
        if old != new:
            changes.append((label_key(old) == label_key(new), f"'{old}' as '{new}'"))
    if texts := [text for _, text in sorted(changes)]:
        log(f"Read {len(texts):,} heading(s) as their rows are labelled: {listing(texts)}.")


def _settle_doubts(axis: MatrixAxis, other: MatrixAxis, name: str, square: bool, unpaired: str) -> None:
    """Drop, keep or refuse the lines that may be no places, as UNPAIRED says. One with no label is never kept."""
    if square:
        doubtful, trouble = _unpaired_names(axis), f"have no {other.noun} of the same name"
    else:
        doubtful, trouble = _after_totals(axis), "stand after the totals"
        if unpaired != "in_order" and (attributes := find_attributes(axis, other)).any():
            also = f", or {trouble}" if doubtful.any() else ""
            doubtful, trouble = doubtful | attributes, f"seem to describe the places, and not to be places{also}"
    if unpaired == "drop":
        axis.drop(doubtful | axis.unlabelled, f"that {trouble}")
    elif axis.unlabelled.any():
        raise InputError(
            f"{name}: there are figures but no label in {axis.names(axis.unlabelled)}. Type the label in, or "
            "leave them out with UNPAIRED=drop. If the labels are elsewhere, set HEADER_ROW and LABEL_COLUMN."
        )
    elif unpaired == "error" and doubtful.any():
        found = f"{doubtful.sum():,} {axis.noun}(s) {trouble}: {axis.names(doubtful)}."
        if square and other.unpaired.any():
            found += f" The {other.noun}(s) with no {axis.noun} are: {other.names(other.unpaired)}."
        raise InputError(
            f"{name}: {found} Set UNPAIRED to keep if they are places, to drop if they are not, or to in_order if rows "
            "and columns are the same places in the same order, spelt differently. Or list each in KEEP or SKIP."
        )
    elif square and axis.unpaired.any():
        log(f"Kept as places, though they {trouble}: {axis.names(axis.unpaired)}.")


def _unpaired_names(axis: MatrixAxis) -> np.ndarray:
    """The mask of the lines of a square matrix that have figures but no partner.

    A code of the same form as those of paired places, such as Z17 among Z1 and Z2, is not in doubt. It is a place
    that only sends, or only receives. One that is longer by two characters or more, as the year 2019 is beside the
    zones 1 to 30, is in doubt.
    """
    forms = np.array([re.sub(r"\d+", "9", label) for label in axis.ids])
    code_forms = [form for form in set(forms[axis.partner >= 0]) if "9" in form]
    lengths = np.array([len(label) for label in axis.ids])
    is_code = np.isin(forms, code_forms) & (lengths <= lengths[axis.partner >= 0].max(initial=0) + 1)
    return axis.unpaired & ~is_code & np.isfinite(axis.values).any(axis=1)


def _after_totals(axis: MatrixAxis) -> np.ndarray:
    """The mask of the lines after the last total, in a matrix that prints its totals after their places."""
    totals_passed = np.cumsum(full_totals(axis))
    totals_follow_places = totals_passed[-1] > 0 and (axis.kept & (totals_passed == 0)).any()
    return axis.unpaired & (totals_passed == totals_passed[-1]) & totals_follow_places
