"""Single values as text, columns as codes, and both in messages."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from ...errors import InputError
from ...wording import listing

SAMPLE_CELLS = 500
_MAX_CATEGORIES = 120  # among those. Single years of age are about the finest breakdown.
_TOTAL = re.compile(
    r"((grand|sub|overall)[ -]?)?(totals?|totaal|totale|totaux|sum|summe|gesamt|insgesamt)(\W.*)?", re.IGNORECASE
)


def text_of(value: Any) -> str:
    """A value as text, with no padding and no ``.0``. An empty value gives ``""``."""
    if isinstance(value, str):
        return normalize("NFC", value.strip("\ufeff\u200b\0").strip())
    if type(value) is int:  # Most ids that are no text are, and the tests below are slow.
        return str(value)
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value)) if float(value).is_integer() else str(value)
    return str(value)


def row_name(rows: pd.DataFrame | pd.Series, position: int) -> str:
    """What a message calls a row: ``feature 7``, or ``line 8`` where the table came from a text file."""
    return f"{rows.attrs.get('row_noun', 'feature')} {rows.index[position]}"


def is_total(text: str) -> bool:
    """Whether a label is that of a total, such as ``Total`` or ``Grand total (all areas)``."""
    return _TOTAL.fullmatch(text.strip()) is not None


def is_plain_total(text: str) -> bool:
    """Whether a label can only be that of a total. ``Total Fitness`` and the code ``SUM`` could be places."""
    bare = re.sub(r"[\W_]", "", text).casefold()
    return bare in ("total", "totals", "grandtotal") or "subtotal" in bare


def could_be_categories(cells: Iterable[Any]) -> bool:
    """Whether a column starts with few different values, all of them plain, as one of sexes or modes of travel does."""
    first = [cell for cell in islice(cells, SAMPLE_CELLS) if cell is not None and cell is not pd.NA]
    return (
        all(isinstance(cell, str | int | float) for cell in first) and len(set(map(text_of, first))) <= _MAX_CATEGORIES
    )


def factorize(column: pd.Series, where: str) -> tuple[np.ndarray, pd.Index]:
    """Each row's position among the distinct values, -1 for a null, and those values. ``where`` opens any message.

    A lookup array with one more entry at its end therefore serves the nulls too.
    """
    try:
        return pd.factorize(column)
    except (TypeError, NotImplementedError):  # The second is Arrow's.
        refuse_collections(column, where)
        raise


def refuse_collections(cells: Iterable[Any], where: str) -> None:
    """Refuse cells that hold a list, a dict or an array, as only a DataFrame made in Python can."""
    for cell in cells:
        if not pd.api.types.is_hashable(cell):
            raise InputError(
                f"{where} must hold one value in each cell, but has the {type(cell).__name__} {listing([cell])}. "
                "Pick one value, or give each its own row with DataFrame.explode."
            ) from None
