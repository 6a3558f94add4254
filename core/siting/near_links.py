"""Links of which only each origin's nearest are held. The others are measured again when they are needed.

With p sites open, an origin's two nearest are among about 2 / p of all sites.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..runtime import parallel
from .links import BATCH, Block, LinkList, Links, Nearest

Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]  # a new table of costs, from some origins to some sites


@dataclass(eq=False)
class NearLinks(Links):
    """It answers as ``Links`` would with whole rows."""

    measure: Measure

    @classmethod
    def of(cls, measure: Measure, origins: int, sites: int, held: int) -> NearLinks:
        """With about so many links ``held``."""
        every = np.arange(sites)

        def block(rows: np.ndarray) -> Block:
            return Block.of(rows, measure(rows, every), every, sites, keep=max(held // origins, 2))

        return cls(list(_in_runs(block, np.arange(origins), sites)), origins, sites, measure)

    @cached_property
    def size(self) -> int:
        return self.origins * self.sites

    @cached_property
    def _edge(self) -> np.ndarray:
        """The cost under which all of an origin's links are held."""
        edge, width = np.full(self.origins, np.inf), max(block.cost.shape[1] for block in self.blocks)
        for block in self.blocks:
            if block.cost.shape[1] == width:
                edge[block.origins] = block.cost[:, -1]
        return edge

    def _measured(self, origins: np.ndarray, sites: np.ndarray) -> Iterator[Block]:
        def block(rows: np.ndarray) -> Block:
            return Block(rows, cost := self.measure(rows, sites), np.broadcast_to(sites, cost.shape))

        return _in_runs(block, origins, len(sites))

    def whole_rows(self) -> Iterator[Block]:
        return self._measured(np.arange(self.origins), np.arange(self.sites))

    def _lists_below(self, radius: np.ndarray) -> Iterator[LinkList]:
        is_held = radius <= self._edge
        yield from super()._lists_below(np.where(is_held, radius, -np.inf))
        for block in self._measured(np.flatnonzero(~is_held), np.arange(self.sites)):
            yield block.below(radius[block.origins])

    def nearest(self, is_open: np.ndarray) -> Nearest:
        members = np.flatnonzero(is_open)
        are_few = self._looks_up(len(members))
        first, second, site = found = super().nearest(is_open & (not are_few))
        unsure = np.flatnonzero(np.isinf(second) & (are_few | np.isfinite(self._edge)) & is_open.any())
        for origins, cost, _ in self._measured(unsure, members):
            at = np.arange(len(origins)), cost.argmin(axis=1)
            first[origins], site[origins] = cost[at], np.where(np.isfinite(cost[at]), members[at[1]], self.sites)
            cost[at] = np.inf
            second[origins] = cost.min(axis=1)
        return found

    def table(self, origins: np.ndarray) -> np.ndarray:
        return self.measure(origins, np.arange(self.sites))

    def free(self) -> Links:
        return Links([Block.of(*block, self.sites).free() for block in self.whole_rows()], self.origins, self.sites)


def _in_runs(work: Callable[[np.ndarray], Block], origins: np.ndarray, sites: int) -> Iterator[Block]:
    """``work`` on runs of the ``origins`` that have about ``BATCH`` pairs with so many ``sites``."""
    step = max(BATCH // max(sites, 1), 1)
    return parallel(work, [origins[start : start + step] for start in range(0, len(origins), step)])
