"""Solves the p-median problem, with a bound that proves how near the answer is to the best.

If origin i is paid the price λ_i for each open site that it uses, and may use any number, the least loss is::

    L(λ) = sum_i(λ_i) - the sum of the p largest worths,  where worth_j = sum_i(max(λ_i - weight_i × cost_ij, 0))

No set of p sites has a lower loss than L(λ), for any prices up to weight × ceiling. The subgradient method raises it.
The sites of the highest worth are good starts for swaps, and a site whose worth is too low to be in a better set is
ruled out. HiGHS settles what remains, if that is small. See Beasley (1993), Lagrangean heuristics for location
problems, European Journal of Operational Research 65(3).
"""

import math

import numpy as np

from ..runtime import checkpoint
from .links import LinkList
from .median import Median
from .programs import median_program
from .solution import Budget, Solution, is_lower

SWAP_WORK, BOUND_WORK = 1e9, 2e9  # links that the swaps and the bound may visit
SMALL_WORK = 2e7  # of each, however little effort is asked for
MAX_BOUND_LINKS = 40_000_000  # that the bound may hold
MAX_PROGRAM_LEVELS, SMALL_PROGRAM_LEVELS = 6_000, 1_500  # distinct costs of origins in a program for HiGHS
MAX_PROGRAM_LINKS = 300_000
ROUNDS, STEPS = 40, 25  # A round has this many steps of the prices, and then one search.
FIRST_STEP, LAST_STEP = 1.5, 0.01  # as shares of the step that would close the gap if L were linear
MOMENTUM = 0.6  # the share of the last direction that is kept, which damps the zigzag
MIN_PROGRESS = 0.1  # If a round closes less of the gap than this, the step is halved.
HEADROOM = 1.3  # how far a price may rise in one round


def solve_median(median: Median, start: np.ndarray, count: int, effort: float = 1.0) -> Solution:
    """The best set of ``count`` sites that is found from the set ``start``. ``effort`` scales the limits on work."""
    sites = median.links.sites
    if min(count, sites - count) <= 1:  # One step from no site, or from all, tries every set.
        chosen = median.resized(np.full(sites, count > 1), count)
        return Solution(chosen, *[median.loss(chosen)] * 2)
    swaps, steps = (Budget(max(work * effort, SMALL_WORK)) for work in (SWAP_WORK, BOUND_WORK))
    chosen = median.searched(start, count, swaps)
    if not effort:
        return Solution(chosen, median.loss(chosen))
    relaxation = _Relaxation(median, chosen)
    for done in range(ROUNDS):
        checkpoint(1 - 0.8 ** (done + 1))  # The number of rounds is not known in advance.
        if relaxation.best.is_optimal or relaxation.step < LAST_STEP or not relaxation.raise_bound(steps):
            break
        if not relaxation.best.is_optimal and swaps.left > 0:
            relaxation.search(swaps)
    return relaxation.best if relaxation.best.is_optimal else relaxation.settled(effort)


class _Relaxation:
    """The best prices so far, the sites that they leave ``possible``, and the ``best`` solution."""

    def __init__(self, median: Median, chosen: np.ndarray) -> None:
        self.median, self.count, self.step = median, int(chosen.sum()), FIRST_STEP
        nearest = median.nearest(chosen)
        self.best = Solution(chosen, float(median.weight @ nearest.first), 0.0)
        self.possible, self.worth, self.value = np.ones(len(chosen), bool), np.zeros(len(chosen)), -math.inf
        self.price, self._second = median.weight * nearest.first, nearest.second
        self._direction, self._latest = np.zeros(len(self.price)), chosen
        self._tried = {chosen.tobytes()}
        self._is_whole = not any((each % 1).any() for each in (median.weight, median.ceiling)) and all(
            (block.cost == np.floor(block.cost)).all() for block in median.links.blocks
        )

    def _links(self, radius: np.ndarray, limit: int) -> LinkList | None:
        """The links to possible sites under a ``radius``, or None if there are more than ``limit``."""
        parts, size = [], 0
        for part in self.median.links.below(np.where(self.median.weight > 0, radius, 0)):
            parts.append(part if self.possible.all() else part.select(self.possible[part.site]))
            if (size := size + len(parts[-1].site)) > limit:
                return None
        return LinkList.joined(parts)

    def _per_weight(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(values / np.where(self.median.weight > 0, self.median.weight, 1))

    def _rounded_up(self, bound: np.ndarray | float) -> np.ndarray:
        """Where all losses are whole numbers, so is the least."""
        return np.ceil(bound - 1e-9 * np.abs(bound)) if self._is_whole else np.asarray(bound)

    def raise_bound(self, budget: Budget) -> bool:
        """Take a round of steps, if the ``budget`` allows. Prices are capped, so that most links play no part."""
        weight, sites, price = self.median.weight, len(self.possible), self.price
        radius = np.minimum(np.maximum(HEADROOM * self._per_weight(price), self._second), self.median.ceiling)
        links = self._links(radius, int(min(MAX_BOUND_LINKS, budget.left / STEPS)))
        if links is None:
            return False
        counts, order = (
            np.bincount(links.site, minlength=sites),
            np.argsort(links.site.astype(np.uint32), kind="stable"),
        )
        origin, cost, cap, was = links.origin[order], links.cost[order], weight * radius, self.value
        cost, used = cost * weight[origin], np.flatnonzero(counts)
        starts = (np.cumsum(counts) - counts)[used]
        del links, order
        for _ in range(STEPS):
            budget.spend(len(origin))
            surplus = price.take(origin)
            np.maximum(np.subtract(surplus, cost, out=surplus), 0, out=surplus)
            worth = np.where(self.possible, 0.0, -np.inf)
            worth[used] = np.add.reduceat(surplus, starts)
            self._latest = self._top(worth)
            value = float(price.sum() - worth[self._latest].sum())
            if value > self.value:
                self.value, self.price, self.worth = value, price, worth
            slope = 1.0 - np.bincount(origin[np.repeat(self._latest, counts) & (surplus > 0)], minlength=len(price))
            slope[(price >= cap) & (slope > 0)] = 0
            if not slope.any() or not is_lower(float(self._rounded_up(value)), self.best.loss):
                break
            self._direction = MOMENTUM * self._direction + slope
            move = weight * self._direction
            length = self.step * (self.best.loss - value) / max(move @ self._direction, weight @ slope**2)
            price = np.clip(price + length * move, 0, cap)
        if self.value - was < MIN_PROGRESS * (self.best.loss - was):
            self.step /= 2
        self._rule_out()
        return True

    def _top(self, worth: np.ndarray) -> np.ndarray:
        chosen = np.zeros(len(worth), bool)
        chosen[np.argpartition(-worth, self.count - 1)[: self.count]] = True
        return chosen

    def _bounds_with(self) -> np.ndarray:
        """For each site, a bound under the loss of the sets that have it."""
        return np.asarray(self.value + np.maximum(self.worth[self._top(self.worth)].min() - self.worth, 0))

    def _rule_out(self) -> None:
        """Keep only the sites that could be in a better set than the best. With too few, there is no such set."""
        self.possible &= self._rounded_up(np.minimum(self._bounds_with(), self.best.loss)) < self.best.loss
        bound = float(self._rounded_up(self.value)) if self.possible.sum() >= self.count else math.inf
        self.best = self.best._replace(bound=min(max(bound, self.best.bound), self.best.loss))

    def search(self, budget: Budget) -> None:
        """Swap from the sites that the latest prices favour."""
        if (key := self._latest.tobytes()) not in self._tried:
            self._tried.add(key)
            self._offer(self.median.swapped(self._latest, budget))
            self._rule_out()

    def _offer(self, chosen: np.ndarray) -> None:
        if is_lower(loss := self.median.loss(chosen), self.best.loss):
            self.best = Solution(chosen, loss, min(self.best.bound, loss))

    def settled(self, effort: float) -> Solution:
        """The best solution after HiGHS has searched the sites and links that are not ruled out, if they are few."""
        median, sites = self.median, np.flatnonzero(self.possible)
        # To use a link that costs more than its origin's price adds the difference to the bound.
        radius = np.minimum(self._per_weight(self.price + (self.best.loss - self.value)), median.ceiling)
        links = self._links(radius, MAX_PROGRAM_LINKS) if math.isfinite(self.value) else None
        if links is None:
            return self.best
        extra = np.maximum(median.weight[links.origin] * links.cost - self.price[links.origin], 0)
        links = links.select(self._rounded_up(self._bounds_with()[links.site] + extra) < self.best.loss)
        levels = np.count_nonzero((np.diff(links.origin) != 0) | (np.diff(links.cost) != 0))
        if levels > max(MAX_PROGRAM_LEVELS * effort, SMALL_PROGRAM_LEVELS):
            return self.best
        links = links._replace(site=np.searchsorted(sites, links.site))
        answer = median_program(links, median.weight, median.ceiling, len(sites), self.count, self.best.loss, effort)
        if answer.chosen is not None:
            self._offer(np.isin(np.arange(len(self.possible)), sites[answer.chosen]))
        bound = math.inf if answer.is_final else max(answer.bound, self.best.bound)
        return self.best._replace(bound=min(bound, self.best.loss))
