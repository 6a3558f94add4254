"""The costs from origins to the sites that they could use, in order of cost."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..runtime import checkpoint

BATCH = 1 << 17  # links that are worked on at once
_LOOK_AHEAD = 3  # The nearest open sites are first sought among this many times the links that hold one on average.
_FEW_LINKS = 1 << 15  # A block always has so many read at once, which is quicker than a second look.


class LinkList(NamedTuple):
    """Some links. Those of an origin lie together."""

    origin: np.ndarray
    site: np.ndarray
    cost: np.ndarray

    def select(self, which: np.ndarray) -> LinkList:
        """The links that a mask or positions pick."""
        return LinkList(self.origin[which], self.site[which], self.cost[which])

    def in_order(self) -> LinkList:
        """By origin, then by cost, and then by site."""
        return self.select(np.lexsort((self.site, self.cost, self.origin)))

    @classmethod
    def joined(cls, parts: Iterable[LinkList]) -> LinkList:
        """One or more lists as one."""
        return cls(*map(np.concatenate, zip(*parts)))


class Block(NamedTuple):
    """A row for each of some ``origins``. An infinite cost is no link."""

    origins: np.ndarray
    cost: np.ndarray
    site: np.ndarray

    @classmethod
    def of(cls, origins: np.ndarray, cost: np.ndarray, site: np.ndarray, sites: int, keep: int | None = None) -> Block:
        """With each row in order of cost, and no longer than need be. It may ``keep`` only so many links."""
        width = max(int(np.isfinite(cost).sum(axis=1).max(initial=0)), 1)
        order = np.argsort(cost, axis=1)[:, : min(width, keep or width)]
        site = np.take_along_axis(np.broadcast_to(site, cost.shape), order, axis=1)
        cost = np.take_along_axis(cost, order, axis=1)
        return cls(origins, cost, np.where(np.isfinite(cost), site, sites).astype(np.min_scalar_type(sites)))

    def below(self, limit: np.ndarray) -> LinkList:
        """The links that cost less than their row's ``limit``."""
        is_below = self.cost < limit[:, None]
        origin = np.repeat(self.origins, np.count_nonzero(is_below, axis=1))
        return LinkList(origin, self.site[is_below], self.cost[is_below])

    def free(self) -> Block:
        """The same links at a cost of 0."""
        return self._replace(cost=np.where(np.isfinite(self.cost), np.float32(0), np.float32(np.inf)))


class Nearest(NamedTuple):
    """Each origin's cost to its ``first`` and ``second`` nearest open site, and which ``site`` the first is.

    Where there is none, the cost is infinite, and the site is the number of sites.
    """

    first: np.ndarray
    second: np.ndarray
    site: np.ndarray


@dataclass(eq=False)
class Links:
    """Blocks that ``Block.of`` has put in order. Most questions read only each origin's first links."""

    blocks: list[Block]
    origins: int
    sites: int

    @cached_property
    def size(self) -> int:
        """How many links there are, with the filling."""
        return sum(block.cost.size for block in self.blocks)

    @cached_property
    def _least_by_column(self) -> list[np.ndarray]:
        return [block.cost.min(axis=0) for block in self.blocks]

    def whole_rows(self) -> Iterable[Block]:
        """All links of every origin."""
        return self.blocks

    @cached_property
    def _extremes(self) -> np.ndarray:
        """Two rows: ``farthest``, and each origin's highest finite cost."""
        extremes = np.array([[np.inf], [0.0]]).repeat(self.origins, axis=1)
        for origins, cost, _ in self.whole_rows():
            extremes[:, origins] = highest = cost.max(axis=1)
            if np.isinf(highest).any():
                extremes[1, origins] = cost.max(axis=1, where=np.isfinite(cost), initial=0)
            if cost.shape[1] < self.sites:
                extremes[0, origins] = np.inf
        return extremes

    @property
    def farthest(self) -> np.ndarray:
        """Each origin's highest cost, or infinity if some site is out of its reach."""
        return np.asarray(self._extremes[0])

    @cached_property
    def highest(self) -> float:
        """The highest cost of all."""
        return float(self._extremes[1].max(initial=0))

    def _lists_below(self, radius: np.ndarray) -> Iterator[LinkList]:
        for (origins, cost, site), least in zip(self.blocks, self._least_by_column, strict=True):
            limit = radius[origins]
            width = int(np.searchsorted(least, limit.max()))
            yield Block(origins, cost[:, :width], site[:, :width]).below(limit)

    def below(self, radius: np.ndarray | float, batch: int = 0) -> Iterator[LinkList]:
        """The links that cost less than their origin's ``radius``, in one or more lists of at least ``batch``."""
        parts, size = [LinkList(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))], 0
        for part in self._lists_below(np.broadcast_to(radius, self.origins)):
            parts.append(part)
            if (size := size + len(part.origin)) >= max(batch, BATCH):
                checkpoint()
                yield LinkList.joined(parts)
                parts, size = parts[:1], 0
        yield LinkList.joined(parts)

    @cached_property
    def _columns(self) -> list[np.ndarray]:
        """For each block, a table of sites by origins with the column of their link, or the block's width for none."""
        tables = []
        for _, _, site in self.blocks:
            checkpoint()
            height, width = site.shape
            tables.append(np.full((self.sites + 1, height), width, np.min_scalar_type(width)))
            tables[-1][site, np.arange(height)[:, None]] = np.arange(width)
        return tables

    def _looks_up(self, count: int) -> bool:
        """Whether ``count`` sites are so few, and the rows so full, that ``_columns`` is better than reading rows."""
        return count**2 < self.sites and 2 * self.size > self.origins * self.sites

    def work_of_nearest(self, count: int) -> float:
        """About how many links ``nearest`` visits for ``count`` open sites."""
        return self.origins * count if self._looks_up(count) else self.size / count

    def nearest(self, is_open: np.ndarray) -> Nearest:
        """Each origin's two nearest among the sites that a mask picks."""
        costs, site = np.full((2, self.origins), np.inf), np.full(self.origins, self.sites)
        is_open, members = np.append(is_open, False), np.flatnonzero(is_open)
        for at, block in enumerate(self.blocks if len(members) else ()):
            if self._looks_up(len(members)):
                columns = np.sort(self._columns[at][members], axis=0)[:2]
            else:
                columns = _first_two(block.site, is_open, _LOOK_AHEAD * self.sites // len(members))
            found, rows = columns < block.site.shape[1], np.arange(len(block.origins))
            columns = columns * found
            costs[: len(columns), block.origins] = np.where(found, block.cost[rows, columns], np.inf)
            site[block.origins] = np.where(found[0], block.site[rows, columns[0]], self.sites)
        return Nearest(costs[0], costs[1], site)

    def table(self, origins: np.ndarray) -> np.ndarray:
        """The costs from a few ``origins``, which must ascend, to every site."""
        table, is_wanted = np.full((len(origins), self.sites + 1), np.inf), np.zeros(self.origins, bool)
        is_wanted[origins] = True
        for block in self.blocks:
            if (rows := is_wanted[block.origins]).any():
                table[np.searchsorted(origins, block.origins[rows])[:, None], block.site[rows]] = block.cost[rows]
        return table[:, :-1]

    def free(self) -> Links:
        """The same links at a cost of 0, for goals that ask only whether an origin has one."""
        return Links([block.free() for block in self.blocks], self.origins, self.sites)


def _first_two(site: np.ndarray, is_open: np.ndarray, width: int) -> np.ndarray:
    """The columns of each row's first two open sites, or the row's length for none. ``width`` are read at first."""
    columns, rows = np.empty((2, len(site)), np.intp), np.arange(len(site))
    width = max(width, _FEW_LINKS // len(site))
    while len(rows):  # Rows that hold too few so far are read again, farther.
        hit, each = is_open.take(site[rows, :width]), np.arange(len(rows))
        for rank in (0, 1):
            column = hit.argmax(axis=1)
            found, hit[each, column] = hit[each, column], False
            columns[rank, rows] = np.where(found, column, site.shape[1])
        rows, width = rows[~found & (width < site.shape[1])], 2 * width
    return columns
