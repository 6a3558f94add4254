"""The pairs that a fit may use, in blocks that hold the values of the pair terms.

Sides are numbered here, as in the whole solver: 0 for origins and 1 for destinations.
"""

from copy import copy
from typing import Any, Self

import numpy as np

from ...data import Pairs, PairTable, PeriodFlows, Predictor
from .products import times
from .terms import pair_values


class PairBlock:
    """The pairs of a run of origins: a grid in which some are ``unusable``, or a flat list of the usable ones alone.

    ``z`` holds the values of each pair term. ``rows`` is the run of origins, ``i`` each pair's origin counted from the
    start of that run, and ``j`` its destination. ``offset``, if there is one, is a fixed part of the linear predictor,
    and is -inf where there can be no flow.
    """

    def __init__(
        self, pairs: Pairs, rows: slice, usable: np.ndarray, z: list[np.ndarray], offset: Predictor | None
    ) -> None:
        self.rows, self.is_grid, self.width = rows, pairs.is_grid, pairs.snapshot.shape[1]
        self.height = self.rows.stop - self.rows.start
        self.z = z
        self.offset = None if offset is None else np.broadcast_to(offset(pairs), pairs.shape)
        self.i, self.j, self.shape = pairs.i - self.rows.start, pairs.j, pairs.shape
        self.dtype: type = np.float64
        self.unusable: np.ndarray = np.empty(0, np.intp)  # flat positions, or a flat mask where they are many
        if self.is_grid:
            mask = ~usable.ravel()
            self.unusable = mask if np.count_nonzero(mask) > mask.size // 16 else np.flatnonzero(mask)
            return
        self.i, self.j, self.z = self.i[usable], self.j[usable], [values[usable] for values in self.z]
        self.offset = None if self.offset is None else self.offset[usable]
        self.shape = self.i.shape
        self.starts = np.searchsorted(self.i, np.arange(self.height + 1))

    @property
    def codes(self) -> np.ndarray:
        """Each pair's code, counted from the block's first origin."""
        return (self.i * self.width + self.j).ravel()

    def as_float32(self) -> Self:
        """A copy that computes in float32, which is twice as quick."""
        block = copy(self)
        block.z = [values if values.dtype == bool else values.astype(np.float32) for values in self.z]
        block.dtype = np.float32
        return block

    def fill_unusable(self, values: np.ndarray, fill: float) -> np.ndarray:
        """``values``, with ``fill`` written on the unusable pairs."""
        if self.unusable.dtype == bool:
            np.putmask(values, self.unusable, fill)
        else:
            values.ravel()[self.unusable] = fill
        return values

    def broadcast(self, side: int, values: np.ndarray) -> np.ndarray:
        """Values of all origins (``side`` 0) or destinations (1), in a form that broadcasts to the pairs."""
        if side:
            values = values.astype(self.dtype, copy=False)
            return values if self.is_grid else values[self.j]
        return values[self.rows].astype(self.dtype, copy=False)[self.i]

    def matrix(self, values: np.ndarray) -> Any:
        """Values of the pairs as a dense or sparse matrix."""
        if self.is_grid:
            return values
        from scipy.sparse import csr_array

        return csr_array((values, self.j, self.starts), shape=(self.height, self.width))

    def sums(self, side: int, values: np.ndarray) -> np.ndarray:
        """The sums for each of the block's origins, or for each destination."""
        if self.is_grid:
            return times(np.ones(self.shape[1 - side], values.dtype), values if side else values.T)
        return np.bincount(self.j if side else self.i, values, self.width if side else self.height)

    def maxima(self, side: int, values: np.ndarray) -> np.ndarray:
        """As ``sums``, for the largest value. It is -inf where there is no pair."""
        if self.is_grid:
            return values.max(axis=1 - side)
        top = np.full(self.width if side else self.height, -np.inf)
        np.maximum.at(top, self.j if side else self.i, values)
        return top

    def span(self, side: int) -> slice:
        """The places that ``sums`` covers."""
        return slice(None) if side else self.rows

    def locate(self, flows: PairTable) -> tuple[np.ndarray, np.ndarray]:
        """The flat positions and the values of the flows that start in this block."""
        part = flows.rows(self.rows)
        codes = part.codes - self.rows.start * self.width
        return codes if self.is_grid else np.searchsorted(self.codes, codes), part.values

    def dense(self, flows: PairTable) -> np.ndarray:
        """The flow on every pair."""
        values = np.zeros(self.shape)
        at, positive = self.locate(flows)
        values.ravel()[at] = positive
        return values


class PeriodGroup:
    """Periods that share their pairs and the values of their pair terms, so that one kernel serves them all.

    ``observed`` says which pairs are usable, ``periods`` are positions in the design, and ``terms`` the pair terms.
    ``shift`` is that of the decay.
    """

    def __init__(
        self, observed: PeriodFlows, periods: list[int], terms: list[str], shift: float, offset: Predictor | None
    ) -> None:
        self.observed, self.periods, self.terms, self.shift, self.offset = observed, periods, terms, shift, offset
        self.size, self.is_grid = observed.snapshot.size, observed.snapshot.sparse_pairs is None
        self.cache_room = 0  # how many pairs may have their blocks cached between passes
        self._cache: dict[int, PairBlock] = {}
        self._cached_pairs = 0

    def with_shift(self, shift: float) -> Self:
        """A copy with another shift. It takes over the room for cached blocks."""
        group = copy(self)
        group.shift, group._cache, group._cached_pairs = shift, {}, 0
        self._cache, self._cached_pairs = {}, 0
        return group

    def block(self, rows: slice) -> PairBlock:
        """The block of a run of origins."""
        block = self._cache.get(rows.start)
        if block is None:
            pairs = self.observed.snapshot.block(rows)
            z = [pair_values(name, pairs, self.shift) for name in self.terms]
            block = PairBlock(pairs, rows, self.observed.usable(pairs), z, self.offset)
            if self._cached_pairs < self.cache_room:
                self._cached_pairs += int(np.prod(block.shape))
                self._cache[rows.start] = block
        return block
