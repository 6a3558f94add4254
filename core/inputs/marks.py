"""What a table of flows has in place of a number, and the range that this stands for."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .parsing import text_of
from .parsing.numbers import Numbers, describe_marks
from .parsing.ranges import StatedRange, stated_range


@dataclass(frozen=True, eq=False)
class Marks:
    """The marks of a field of flows. A row with a range is *withheld*, and any other with no number is *unknown*."""

    below: float | None = None  # WITHHELD_BELOW
    ranges: list[StatedRange] = field(default_factory=list)  # The first is that of WITHHELD_BELOW, if it is given.
    withheld: str = ""  # the marks that have a range and their counts, for a message
    unknown: str = ""  # the other marks
    _range_by_row: np.ndarray | None = None

    @classmethod
    def of(cls, column: pd.Series, numbers: Numbers, below: float | None, *, with_ranges: bool) -> Marks:
        """The marks of a ``column`` that was read as ``numbers``. One that states no range is ``below`` that limit."""
        stated = {mark: found for mark in numbers.marks if with_ranges and (found := stated_range(mark))}
        if below is None and not stated:
            return cls(unknown=describe_marks(numbers.marks))
        ranges = [*([] if below is None else [StatedRange(None, below, True)]), *stated.values()]
        position, otherwise = {mark: ranges.index(each) for mark, each in stated.items()}, -1 if below is None else 0
        missing = np.flatnonzero(np.isnan(numbers.values))
        codes, cells = pd.factorize(column.iloc[missing])
        by_row = np.full(len(column), -1, np.int32)
        by_row[missing] = np.array([*(position.get(text_of(cell), otherwise) for cell in cells), otherwise])[codes]
        withheld = {mark: count for mark, count in numbers.marks.items() if position.get(mark, otherwise) >= 0}
        unknown = {mark: count for mark, count in numbers.marks.items() if mark not in withheld}
        return cls(below, ranges, describe_marks(withheld), describe_marks(unknown), by_row)

    def range_of(self, rows: np.ndarray) -> np.ndarray:
        """The position in ``ranges`` of some rows of the table. It is -1 where a row is not withheld."""
        return np.full(len(rows), -1) if self._range_by_row is None else self._range_by_row[rows]
