"""The observations of a fit with pair effects. Only pairs that ever had a flow take part, so the list is sparse."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...data import PeriodFlows, pair_codes, pair_ends, union
from ...errors import InputError
from ..solver.terms import pair_values

MAX_CELLS = 50_000_000


def effect_codes(i: np.ndarray, j: np.ndarray, width: int, symmetric: bool) -> np.ndarray:
    """As ``pair_codes``, but if the effects are ``symmetric``, both directions have the lower of their two codes."""
    codes = pair_codes(i, j, width)
    return np.minimum(codes, pair_codes(j, i, width)) if symmetric else codes


@dataclass(eq=False)
class Cells:
    """A *cell* is one pair in one period. The arrays have an entry for each, in the order of ``pair``.

    A cell is left out if its pair never had a flow, or if one of its places had none in that period, since an effect of
    minus infinity fits it exactly. The place effects form one vector: by period, the origins and then the destinations.
    """

    shape: tuple[int, int, int]  # periods, origins, destinations
    pair_codes: np.ndarray  # of the pair effects, ascending
    pair: np.ndarray  # the position of a cell's effect among those
    origin: np.ndarray  # the positions of its place effects in their vector
    destination: np.ndarray
    flow: np.ndarray
    terms: np.ndarray  # by term and cell

    @classmethod
    def of(cls, observed: list[PeriodFlows], terms: list[str], shift: float, symmetric: bool) -> Self:
        """The usable cells of some periods, with the values of the pair ``terms``."""
        origins, destinations = observed[-1].snapshot.shape
        codes = union([period.flows.codes for period in observed])
        if symmetric:
            codes = union([codes, pair_codes(*pair_ends(codes, destinations)[::-1], destinations)])
        if len(codes) * len(observed) > MAX_CELLS:
            raise InputError(
                f"PAIR_EFFECTS takes up to {MAX_CELLS:,} pairs times periods, and {len(codes):,} pairs have flow in "
                f"{len(observed):,} periods. Use fewer periods (FIRST_PERIOD, PERIOD_UNIT)."
            )
        pairs = observed[0].snapshot.listed(codes)
        i, j = pairs.i, pairs.j
        used, flows = np.empty((len(observed), len(codes)), bool), np.empty((len(observed), len(codes)))
        values = np.empty((len(terms), *used.shape))
        for index, period in enumerate(observed):
            pairs = pairs.in_snapshot(period.snapshot)
            has_flow = (period.totals("origin") > 0)[i] & (period.totals("destination") > 0)[j]
            used[index] = period.usable_from_other_period(pairs) & has_flow
            flows[index] = pairs.lookup(period.flows)
            for of_term, name in zip(values, terms, strict=True):
                of_term[index] = pair_values(name, pairs, shift)
        effects, pair = np.unique(effect_codes(i, j, destinations, symmetric), return_inverse=True)
        by_effect = np.argsort(pair, kind="stable")
        position, when = pair_ends(np.flatnonzero(used.T[by_effect]), len(observed))
        at, first = by_effect[position], when * (origins + destinations)
        cell, shape = pair_codes(when, at, len(codes)), (len(observed), origins, destinations)
        origin, destination = first + i[at], first + origins + j[at]
        of_cells = values.reshape(len(terms), used.size).take(cell, axis=1)
        return cls(shape, effects, pair[at], origin, destination, flows.take(cell), of_cells)

    @property
    def place_effects(self) -> int:
        """The length of the vector of place effects."""
        periods, origins, destinations = self.shape
        return periods * (origins + destinations)

    @cached_property
    def pair_sizes(self) -> np.ndarray:
        """How many cells each pair effect has. None has 0."""
        return np.bincount(self.pair)

    @cached_property
    def pair_starts(self) -> np.ndarray:
        """The first cell of each pair effect."""
        return np.cumsum(self.pair_sizes) - self.pair_sizes

    def by_pair(self, values: np.ndarray) -> np.ndarray:
        """The sums of the cells' values for each pair effect."""
        return np.add.reduceat(values, self.pair_starts, axis=-1)

    def from_pairs(self, values: np.ndarray) -> np.ndarray:
        """Each cell's value of its pair."""
        return np.repeat(values, self.pair_sizes, axis=-1)

    @cached_property
    def _dummies(self) -> tuple[Any, Any]:
        """The sparse matrix of cells by place effects, with a 1 for each of a cell's two, and a transposed view."""
        from scipy.sparse import csr_array

        columns = np.column_stack([self.origin, self.destination]).astype(np.int32).ravel()
        starts = np.arange(0, len(columns) + 1, 2, dtype=np.int32)
        matrix = csr_array((np.ones(len(columns)), columns, starts), shape=(len(self.flow), self.place_effects))
        return matrix, matrix.T

    def by_place(self, values: np.ndarray) -> np.ndarray:
        """The sums of the cells' values for each place effect."""
        return self._dummies[1] @ values

    def from_places(self, effects: np.ndarray) -> np.ndarray:
        """Each cell's sum of its two place effects."""
        return self._dummies[0] @ effects

    def place(self, side: str) -> np.ndarray:
        """Each cell's place on one side, as a number that is the same in all periods."""
        return (self.origin if side == "origin" else self.destination) % (self.shape[1] + self.shape[2])

    def by_side(self, effects: np.ndarray) -> list[np.ndarray]:
        """The vector of place effects as two arrays by period and place: the origins', and the destinations'."""
        return np.split(effects.reshape(self.shape[0], -1), [self.shape[1]], axis=1)
