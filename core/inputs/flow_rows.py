"""Rows of a table of flows as arrays, once they are matched to places and periods."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from ..data import PairTable, pair_codes
from .parsing import Table

_MAX_PAIRS_PER_ROW = 4  # With rows for this many of the pairs, counting into a grid is much quicker than sorting.


@dataclass
class Rows:
    """Some rows of the table of flows."""

    at: np.ndarray  # positions in the table
    step: np.ndarray  # -1 where the period is empty
    i: np.ndarray  # -1 where the id is unknown
    j: np.ndarray
    values: np.ndarray  # NaN where unknown

    def select(self, which: np.ndarray | slice) -> Rows:
        """The rows that a mask, positions or a slice pick."""
        return Rows(self.at[which], self.step[which], self.i[which], self.j[which], self.values[which])

    def by_step(self, count: int) -> Iterator[Rows]:
        """The rows of each period in turn."""
        if count == 1:
            yield self
            return
        order = np.argsort(self.step, kind="stable")  # Sixteen bits or fewer are sorted in one pass.
        edges = np.r_[0, np.cumsum(np.bincount(self.step, minlength=count))]
        for first, last in pairwise(edges):
            yield self.select(order[first:last])

    def end(self, side: str) -> np.ndarray:
        """Each row's place on the side ``origin`` or ``destination``: ``i`` or ``j``."""
        return self.i if side == "origin" else self.j

    def pair_numbers(self) -> np.ndarray:
        """A number from 0 for each row, which the rows of one pair and period share."""
        ends = self.step, self.i, self.j
        return pd.factorize(np.ravel_multi_index(ends, [int(each.max()) + 1 for each in ends]))[0]

    def summed(self, shape: tuple[int, int], table: Table) -> tuple[PairTable, PairTable]:
        """The sum of each pair's known rows, and the pairs whose flow is unknown. ``table`` takes any note."""
        codes = pair_codes(self.i, self.j, shape[1])
        missing = np.isnan(self.values)
        if not missing.any():
            return _sum_by_pair(shape, codes, self.values), PairTable.empty(shape)
        flows = _sum_by_pair(shape, codes[~missing], self.values[~missing])
        gaps = np.unique(codes[missing])
        partly = flows.at(gaps) != 0
        note = "Some pairs have known and unknown rows in one period. Their flow is the sum of the known ones alone."
        if partly.any():
            table.note(note)
        return flows, PairTable(shape, gaps[~partly], np.ones(int((~partly).sum())))


def _sum_by_pair(shape: tuple[int, int], codes: np.ndarray, values: np.ndarray) -> PairTable:
    cells = shape[0] * shape[1]
    if cells > _MAX_PAIRS_PER_ROW * len(codes) or (codes[1:] > codes[:-1]).all():
        return PairTable.summed(shape, codes, values)
    listed = np.zeros(cells, bool)
    listed[codes] = True
    return PairTable(shape, np.flatnonzero(listed), np.bincount(codes, values, cells)[listed])
