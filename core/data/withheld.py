"""Counts of which a table gives only a range, such as ``<5``."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .pairtable import PairTable, pair_codes
from .snapshot import Pairs


class Cells(NamedTuple):
    """Rows of a table of flows, listed or absent. Each is ``repeats`` rows of the pair at the flat position ``at``."""

    at: np.ndarray
    low: np.ndarray  # the least that one row can hold
    high: np.ndarray  # the most
    is_withheld: np.ndarray  # Otherwise ``low`` and ``high`` are both its published value.
    repeats: np.ndarray

    def select(self, which: np.ndarray) -> Cells:
        """The cells that a mask or positions pick."""
        return Cells(*(values[which] for values in self))


@dataclass(frozen=True, eq=False)
class Withheld:
    """The rows of one period of a table in which some are withheld.

    A limit holds for a row, and a pair may be the sum of several, such as modes or months. So the rows are kept apart,
    and the published ones are here too. ``codes`` is ascending, with a pair's code once for each of its rows.
    """

    shape: tuple[int, int]
    codes: np.ndarray
    low: np.ndarray  # these three as in ``Cells``
    high: np.ndarray
    is_withheld: np.ndarray
    rows_per_pair: int  # A pair that lists fewer has absent rows.
    absent: tuple[float, float]  # the least and the most that an absent row holds
    unit: float  # the step between possible values: 1 for counts

    @cached_property
    def _absent_rows(self) -> PairTable:
        """How many rows are absent, for each pair that lists any."""
        listed = PairTable.summed(self.shape, self.codes, np.ones(len(self.codes)))
        return replace(listed, values=np.maximum(self.rows_per_pair - listed.values, 0))

    @property
    def hides_zeros(self) -> bool:
        """Whether some withheld rows may be zero."""
        return bool(self.absent[0] == 0 < self.absent[1] or (self.is_withheld & (self.low == 0)).any())

    @property
    def marked(self) -> PairTable:
        """For each pair that lists a withheld row, the most that such rows hold."""
        return PairTable.summed(self.shape, self.codes[self.is_withheld], self.high[self.is_withheld])

    @cached_property
    def most_of_listed(self) -> PairTable:
        """For each pair that lists a row, the most that its withheld rows can add to its published flow."""
        absent = self._absent_rows
        return replace(absent, values=self.marked.at(absent.codes) + absent.values * self.absent[1])

    @property
    def most_of_unlisted(self) -> float:
        """The most that a pair with no row can hold."""
        return self.rows_per_pair * self.absent[1]

    def most(self, pairs: Pairs) -> np.ndarray:
        """The most that is withheld of each of ``pairs``. It is 0 where the published flow is the whole flow."""
        return pairs.lookup(self.most_of_listed, self.most_of_unlisted)

    @cached_property
    def _least_of_listed(self) -> PairTable:
        absent, marked = self._absent_rows, self.is_withheld
        least = PairTable.summed(self.shape, self.codes[marked], self.low[marked])
        return replace(absent, values=least.at(absent.codes) + absent.values * self.absent[0])

    def least(self, pairs: Pairs) -> np.ndarray:
        """The least that is withheld of each of ``pairs``."""
        return pairs.lookup(self._least_of_listed, self.rows_per_pair * self.absent[0])

    def cells(self, block: Pairs, usable: np.ndarray) -> Cells:
        """The listed and the absent rows of the ``usable`` pairs of a block."""
        rows, codes = block.rows or slice(0), block.codes.ravel()
        listed = np.arange(*np.searchsorted(self.codes, pair_codes([rows.start, rows.stop], 0, self.shape[1])))
        at = np.searchsorted(codes, self.codes[listed])
        is_in_block = np.append(np.where(usable.ravel(), codes, -1), -1)[at] == self.codes[listed]
        listed, at = listed[is_in_block], at[is_in_block]
        of_listed = Cells(at, self.low[listed], self.high[listed], self.is_withheld[listed], np.ones(len(at)))
        repeats = (block.lookup(self._absent_rows, self.rows_per_pair) * usable).ravel()
        at = np.flatnonzero(repeats)
        low, high = (np.full(len(at), float(end)) for end in self.absent)
        of_absent = Cells(at, low, high, high > 0, repeats[at])
        return Cells(*map(np.concatenate, zip(of_listed, of_absent, strict=True)))

    def select(self, which: np.ndarray) -> Withheld:
        """With only the listed rows that a mask picks."""
        names = "codes", "low", "high", "is_withheld"
        return replace(self, **{name: getattr(self, name)[which] for name in names})
