"""The p-median problem: open p sites so that the sum of weight × cost to the nearest open site is least.

An origin pays no more than its ceiling, which stands for a site that is open anyway, or for going unserved. With costs
of 0 and ceilings of 1, this is the maximal covering problem.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from ..data import ratio
from ..runtime import checkpoint
from .links import BATCH, Block, LinkList, Links, Nearest
from .solution import ROUNDING, Budget, is_lower

MANY_LINKS = 8_000_000  # With more than this, the search starts on groups of origins.
MERGED_LINKS = 4_000_000  # at most, of those groups
MIN_GROUPS = 5  # for each site to open
MIN_PASSES = 3  # Swaps go on from the groups to the single origins only if the budget allows so many passes.
SLOW_PASS_LINKS = 1_000_000  # With more than this, one pass may make several swaps.
PASS_WORK = 20_000  # of a pass over the links, besides those that it visits


@dataclass(eq=False)
class Median:
    """The ``links``, and each origin's ``weight`` and finite ``ceiling``. A set of sites is a mask.

    Links that cost more than ``longest`` cannot be used.
    """

    links: Links
    weight: np.ndarray
    ceiling: np.ndarray
    longest: float = math.inf

    def _paid(self, cost: np.ndarray, ceiling: np.ndarray) -> np.ndarray:
        return np.where(cost <= self.longest, np.minimum(cost, ceiling), ceiling)

    def below(self, radius: np.ndarray, batch: int = 0) -> Iterator[LinkList]:
        """``Links.below``, of those that can be used."""
        return self.links.below(np.minimum(radius, np.nextafter(self.longest, math.inf)), batch)

    def nearest(self, is_open: np.ndarray) -> Nearest:
        """What each origin pays, and would pay without its nearest site."""
        first, second, site = self.links.nearest(is_open)
        return Nearest(self._paid(first, self.ceiling), self._paid(second, self.ceiling), site)

    def loss(self, is_open: np.ndarray) -> float:
        """The sum to minimise."""
        return float(self.weight @ self.nearest(is_open).first)

    @cached_property
    def _is_whole(self) -> bool:
        values = chain([self.weight, self.ceiling], (block.cost for block in self.links.whole_rows()))
        return all((each == np.floor(each)).all() for each in values)

    def rounded_up(self, bound: np.ndarray | float) -> np.ndarray:
        """A bound under the loss, raised to a whole number if all losses are whole."""
        return np.ceil(bound - ROUNDING * np.abs(bound)) if self._is_whole else np.asarray(bound)

    def savings(self, paid: np.ndarray) -> np.ndarray:
        """By how much opening each site would lower the loss, if the origins have ``paid`` so much until now."""
        savings = np.zeros(self.links.sites)
        for origin, site, cost in self.below(paid):
            savings += np.bincount(site, self.weight[origin] * (paid[origin] - cost), len(savings))
        return savings

    def harms(self, nearest: Nearest) -> np.ndarray:
        """By how much closing each site would raise the loss."""
        return np.bincount(nearest.site, self.weight * (nearest.second - nearest.first), self.links.sites + 1)[:-1]

    def resized(self, is_open: np.ndarray, count: int) -> np.ndarray:
        """A set of ``count`` sites, by opening the best or closing the least useful, one at a time."""
        is_open = is_open.copy()
        while excess := int(is_open.sum()) - count:
            checkpoint()
            nearest = self.nearest(is_open)
            if excess < 0:
                is_open[np.where(is_open, -np.inf, self.savings(nearest.first)).argmax()] = True
            else:
                is_open[np.where(is_open, self.harms(nearest), np.inf).argmin()] = False
        return is_open

    def _profits(self, is_open: np.ndarray, nearest: Nearest, budget: Budget) -> np.ndarray:
        """By how much each swap would lower the loss, with a row for each closed site and a column for each open one.

        With d1 and d2 an origin's costs to its two nearest sites, swapping r for j lowers the loss by::

            savings_j - harms_r + the sum over r's origins of weight × max(d2 - max(cost_j, d1), 0)

        so one pass over the links under d2 judges every swap. See Resende and Werneck (2007), A fast swap-based local
        search procedure for location problems, Annals of Operations Research 150.
        """
        opened, closed = np.flatnonzero(is_open), np.flatnonzero(~is_open)
        # The table has a spare row for links to open sites, and a spare column for origins that have none.
        width = len(opened) + 1
        row, column = np.full(len(is_open), len(closed)), np.full(len(is_open) + 1, len(opened))
        row[closed], column[opened] = np.arange(len(closed)), np.arange(len(opened))
        row, column = row.astype(np.int64) * width, column[nearest.site]
        savings, profit = np.zeros(len(is_open)), np.zeros((len(closed) + 1) * width)
        budget.spend(PASS_WORK + len(profit))
        for origin, site, cost in self.below(nearest.second, batch=len(profit)):
            budget.spend(len(origin))
            weight, kept = self.weight[origin], np.maximum(cost, nearest.first[origin])
            savings += np.bincount(site, weight * (kept - cost), len(savings))
            profit += np.bincount(row[site] + column[origin], weight * (nearest.second[origin] - kept), len(profit))
        return np.asarray(profit.reshape(-1, width)[:-1, :-1] + savings[closed, None] - self.harms(nearest)[opened])

    def swapped(self, is_open: np.ndarray, budget: Budget) -> np.ndarray:
        """The set after swaps of an open site for a closed one, until none helps or the ``budget`` is spent.

        Each pass makes the best swap. Where passes are slow, the other open sites then get their best swaps too, for
        as long as the loss falls, since swaps far apart hardly affect each other.
        """
        nearest, before = self.nearest(is_open), None
        most = len(is_open) if self.links.size > SLOW_PASS_LINKS else 1
        while is_open is not before and is_open.any() and not is_open.all() and budget.left > 0:
            before, opened, closed = is_open, np.flatnonzero(is_open), np.flatnonzero(~is_open)
            profit = self._profits(is_open, nearest, budget)
            best, coming = profit.max(axis=0), closed[profit.argmax(axis=0)]
            for going in np.argsort(-best, kind="stable")[: min(int((best > 0).sum()), most)]:
                if is_open[coming[going]]:
                    continue
                checkpoint()
                trial = is_open.copy()
                trial[coming[going]], trial[opened[going]] = True, False
                after = self.nearest(trial)
                if not is_lower(float(self.weight @ after.first), float(self.weight @ nearest.first)):
                    break
                is_open, nearest = trial, after
        return is_open

    @property
    def _groups(self) -> int:
        """How many groups ``_merged`` makes."""
        return min(self.links.sites, MERGED_LINKS // self.links.sites)

    @cached_property
    def _merged(self) -> Median:
        """A smaller problem, in which the origins nearest to each of some sites form a group that shares one site.

        A group's cost to a site is the mean of what its origins would pay there.
        """
        sites, groups = self.links.sites, self._groups + 1  # The last is of the origins that have none of those sites.
        anchors = np.arange(self._groups, dtype=np.int64) * sites // self._groups
        group = np.searchsorted(anchors, self.links.nearest(np.isin(np.arange(sites), anchors)).site)
        weight, saved = np.bincount(group, self.weight, groups), np.zeros((groups, sites + 1))
        for origins, cost, site in self.links.whole_rows():
            checkpoint()
            ceiling = self.ceiling[origins, None]
            savings = self.weight[origins, None] * (ceiling - self._paid(cost, ceiling))
            for row, own_sites, own_savings in zip(group[origins], site, savings, strict=True):
                saved[row][own_sites] += own_savings
        ceiling = ratio(np.bincount(group, self.weight * self.ceiling, groups), weight, otherwise=0)
        cost = ceiling[:, None] - ratio(saved[:, :-1], weight[:, None], otherwise=0)
        cost[saved[:, :-1] == 0] = np.inf
        runs = np.array_split(np.arange(groups), min(groups, 1 + cost.size // BATCH))
        blocks = [Block.of(each, cost[each], np.arange(sites), sites) for each in runs]
        return Median(Links(blocks, groups, sites), weight, ceiling)

    def searched(self, start: np.ndarray, count: int, budget: Budget) -> np.ndarray:
        """A good set of ``count`` sites: ``start``, resized and then swapped."""
        if self.links.size <= MANY_LINKS or self._groups < MIN_GROUPS * max(count, 1):
            return self.swapped(self.resized(start, count), budget)
        start = self._merged.swapped(self._merged.resized(start, count), budget)
        # A pass visits the links up to each origin's second site.
        can_finish = budget.left > MIN_PASSES * 2 * self.links.size / max(count, 2)
        return self.swapped(start, budget) if can_finish else start
