"""Values on some of the pairs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..stored import Stored, file_keys

_CHUNK = 1 << 16  # entries whose temporary arrays stay in the cache
_MAX_STRIP_RATIO = 20  # how many times longer than the list of wanted pairs a dense strip may be


def pair_codes(i: ArrayLike, j: ArrayLike, width: int) -> np.ndarray:
    """The codes of the pairs from origins ``i`` to destinations ``j``, among ``width`` destinations.

    Always number pairs with this. numpy 1's default integer has 32 bits on Windows, too few past 46,340 places a side.
    """
    return np.asarray(np.multiply(i, width, dtype=np.int64) + j)


def pair_ends(codes: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The origins and destinations of some ``pair_codes``. ``np.divmod`` takes ten times as long."""
    i = codes // width
    return i, codes - i * width


@dataclass(eq=False)
class PairTable(Stored):
    """A sparse origins-by-destinations matrix in which a listed zero differs from no entry.

    ``codes`` holds origin * destinations + destination as int64, ascending and unique.
    """

    FILE_KEYS = file_keys("shape codes values")

    shape: tuple[int, int]
    codes: np.ndarray
    values: np.ndarray

    @classmethod
    def empty(cls, shape: tuple[int, int]) -> PairTable:
        """A table with no entry."""
        return cls(shape, np.empty(0, np.int64), np.empty(0))

    @classmethod
    def summed(cls, shape: tuple[int, int], codes: np.ndarray, values: np.ndarray) -> PairTable:
        """A table from entries in any order. Those of one pair are added up."""
        if len(codes) > 1 and not (codes[1:] > codes[:-1]).all():
            order = np.argsort(codes, kind="stable")
            codes = codes[order]
            first = np.flatnonzero(_is_first(codes))
            codes, values = codes[first], np.add.reduceat(values[order], first)
        return cls(shape, codes, values)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def i(self) -> np.ndarray:
        """Each entry's origin."""
        return self.codes // self.shape[1]

    @property
    def j(self) -> np.ndarray:
        """Each entry's destination."""
        return pair_ends(self.codes, self.shape[1])[1]

    @property
    def starts(self) -> np.ndarray:
        """Where each origin's entries start, and where the last one's end."""
        return np.searchsorted(self.codes, pair_codes(np.arange(self.shape[0] + 1), 0, self.shape[1]))

    def select(self, which: np.ndarray | slice) -> PairTable:
        """The entries that a mask or a slice picks."""
        return PairTable(self.shape, self.codes[which], self.values[which])

    def chunks(self, size: int = _CHUNK) -> Iterator[PairTable]:
        """The entries, ``size`` at a time."""
        return (self.select(slice(start, start + size)) for start in range(0, len(self), size))

    def rows(self, origins: slice) -> PairTable:
        """The entries of a run of origins."""
        first, last = np.searchsorted(self.codes, pair_codes([origins.start, origins.stop], 0, self.shape[1]))
        return self.select(slice(first, last))

    def at(self, codes: np.ndarray, fill: float = 0.0) -> np.ndarray:
        """The values of the pairs ``codes``, with ``fill`` where there is no entry."""
        low, high = (int(codes.min()), int(codes.max()) + 1) if codes.size else (0, 0)
        part = self.select(slice(*np.searchsorted(self.codes, [low, high])))
        if not len(part):
            return np.full(codes.shape, fill)
        if high - low < _MAX_STRIP_RATIO * codes.size:
            # Pairs that lie close together are quicker to read from a dense strip than to search for.
            strip = np.full(high - low, fill, np.result_type(self.values, fill))
            strip[part.codes - low] = part.values
            return strip.take(codes - low)
        position = np.minimum(np.searchsorted(part.codes, codes), len(part) - 1)
        return np.where(part.codes[position] == codes, part.values[position], fill)

    def has(self, codes: np.ndarray) -> np.ndarray:
        """Which of the pairs ``codes`` have an entry."""
        if not len(self):
            return np.zeros(codes.shape, bool)
        return self.codes.take(np.searchsorted(self.codes, codes), mode="clip") == codes

    def lists_both_ways(self) -> bool:
        """Whether any two places of a square table have an entry in each direction. It stops at the first."""
        return any(
            self.has(np.sort(pair_codes(part.j, part.i, self.shape[1])[part.i < part.j])).any()
            for part in self.chunks()
        )

    def sum_by(self, side: str) -> np.ndarray:
        """The sum of each place on the side ``origin`` or ``destination``."""
        return self.by_origin() if side == "origin" else self.by_destination()

    def by_origin(self) -> np.ndarray:
        """Each origin's sum."""
        starts, sums = self.starts, np.zeros(self.shape[0])
        filled = np.diff(starts) > 0
        sums[filled] = np.add.reduceat(self.values, starts[:-1][filled])
        return sums

    def by_destination(self) -> np.ndarray:
        """Each destination's sum."""
        return sum((np.bincount(part.j, part.values, self.shape[1]) for part in self.chunks()), np.zeros(self.shape[1]))

    def renumbered(self, origins: np.ndarray, destinations: np.ndarray) -> PairTable:
        """This table for other places, given each one's position here (-1 if new), as ``Places.among`` has it."""
        if np.array_equal(origins, np.arange(self.shape[0])) and np.array_equal(destinations, np.arange(self.shape[1])):
            return self
        i, j = _inverse(origins, self.shape[0])[self.i], _inverse(destinations, self.shape[1])[self.j]
        kept = (i >= 0) & (j >= 0)
        codes = pair_codes(i[kept], j[kept], len(destinations))
        return self.summed((len(origins), len(destinations)), codes, self.values[kept])


def union(lists: list[np.ndarray]) -> np.ndarray:
    """The codes of all ``lists``, ascending and unique. A stable sort is quick on lists that are in order already."""
    codes = np.concatenate(lists)
    codes.sort(kind="stable")
    return codes[_is_first(codes)]


def _is_first(codes: np.ndarray) -> np.ndarray:
    """Which of some sorted ``codes`` are no repeat of the one before."""
    is_first = np.ones(len(codes), bool)
    is_first[1:] = codes[1:] != codes[:-1]
    return is_first


def sum_of_tables(tables: list[PairTable]) -> PairTable:
    """The sum of some tables of one shape."""
    codes, values = np.concatenate([each.codes for each in tables]), np.concatenate([each.values for each in tables])
    return PairTable.summed(tables[0].shape, codes, values)


def _inverse(positions: np.ndarray, size: int) -> np.ndarray:
    inverse = np.full(size, -1, np.int64)
    inverse[positions[positions >= 0]] = np.flatnonzero(positions >= 0)
    return inverse
