"""The p-median problem: open p sites so that the sum of weight × cost to the nearest open site is least.

An origin pays no more than its ceiling, which stands for a site that is open anyway, or for going unserved. With costs
of 0 and ceilings of 1, this is the maximal covering problem.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..runtime import checkpoint
from .links import Links, Nearest
from .solution import ROUNDING, Budget, is_lower

SAMPLE_LINKS = 8_000_000  # With more links than this, the search starts on a sample of the origins.
PASS_WORK = 20_000  # of a pass over the links, besides those that it visits
MIN_SAMPLE = 30  # origins for each site to open


@dataclass(eq=False)
class Median:
    """The ``links``, and each origin's ``weight`` and finite ``ceiling``. A set of sites is a mask."""

    links: Links
    weight: np.ndarray
    ceiling: np.ndarray

    def nearest(self, is_open: np.ndarray) -> Nearest:
        """What each origin pays, and would pay without its nearest site."""
        first, second, site = self.links.nearest(is_open)
        return Nearest(np.minimum(first, self.ceiling), np.minimum(second, self.ceiling), site)

    def loss(self, is_open: np.ndarray) -> float:
        """The sum to minimise."""
        return float(self.weight @ self.nearest(is_open).first)

    @cached_property
    def _is_whole(self) -> bool:
        values = self.weight, self.ceiling, *(block.cost for block in self.links.blocks)
        return all((each == np.floor(each)).all() for each in values)

    def rounded_up(self, bound: np.ndarray | float) -> np.ndarray:
        """A bound under the loss, raised to a whole number if all losses are whole."""
        return np.ceil(bound - ROUNDING * np.abs(bound)) if self._is_whole else np.asarray(bound)

    def savings(self, paid: np.ndarray) -> np.ndarray:
        """By how much opening each site would lower the loss, if the origins have ``paid`` so much until now."""
        savings = np.zeros(self.links.sites)
        for origin, site, cost in self.links.below(paid):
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

    def swapped(self, is_open: np.ndarray, budget: Budget) -> np.ndarray:
        """The set after the best swap of an open site for a closed one has been made, for as long as one helps.

        With d1 and d2 an origin's costs to its two nearest sites, swapping r for j lowers the loss by::

            savings_j - harms_r + the sum over r's origins of weight × max(d2 - max(cost_j, d1), 0)

        so one pass over the links under d2 judges every swap. See Resende and Werneck (2007), A fast swap-based local
        search procedure for location problems, Annals of Operations Research 150.
        """
        nearest = self.nearest(is_open)
        while is_open.any() and not is_open.all():
            opened, closed = np.flatnonzero(is_open), np.flatnonzero(~is_open)
            # The table of swaps has a spare row for links to open sites, and a column for origins that have none.
            width = len(opened) + 1
            row, column = np.full(len(is_open), len(closed)), np.full(len(is_open) + 1, len(opened))
            row[closed], column[opened] = np.arange(len(closed)), np.arange(len(opened))
            row, column = row.astype(np.int64) * width, column[nearest.site]
            savings, profit = np.zeros(len(is_open)), np.zeros((len(closed) + 1) * width)
            work = PASS_WORK + len(profit)
            for origin, site, cost in self.links.below(nearest.second):
                weight, first = self.weight[origin], nearest.first[origin]
                kept = np.maximum(cost, first)
                savings += np.bincount(site, weight * (kept - cost), len(savings))
                profit += np.bincount(row[site] + column[origin], weight * (nearest.second[origin] - kept), len(profit))
                work += len(origin)
            profit = profit.reshape(-1, width)[:-1, :-1] + savings[closed, None] - self.harms(nearest)[opened]
            coming, going = np.unravel_index(profit.argmax(), profit.shape)
            trial = is_open.copy()
            trial[closed[coming]], trial[opened[going]] = True, False
            if not budget.spend(work) or profit[coming, going] <= 0:
                break
            # High ceilings leave rounding errors in the profits, so the loss itself decides.
            loss, nearest = float(self.weight @ nearest.first), self.nearest(trial)
            if not is_lower(float(self.weight @ nearest.first), loss):
                break
            is_open = trial
        return is_open

    def searched(self, start: np.ndarray, count: int, budget: Budget) -> np.ndarray:
        """A good set of ``count`` sites: ``start``, resized and then swapped."""
        step = min(self.links.size // SAMPLE_LINKS, self.links.origins // (MIN_SAMPLE * max(count, 1)))
        if step > 1:
            weight = self.weight * (np.arange(len(self.weight)) % step == 0)
            sample = replace(self, links=self.links.sample(step), weight=weight)
            start = sample.swapped(sample.resized(start, count), budget)
        start = self.resized(start, count)
        return self.swapped(start, budget) if budget.left > 0 else start
