"""A bound under the loss of a p-median problem, by Lagrangian relaxation.

If origin i is paid the price λ_i for each open site that it uses, and may use any number, the least loss is::

    L(λ) = sum_i(λ_i) - the sum of the p largest worths,  where worth_j = sum_i(max(λ_i - weight_i × cost_ij, 0))

No set of p sites has a lower loss than L(λ), for any prices up to weight × ceiling. The subgradient method raises it.
A site whose worth is too low to be in a better set than a known one is ruled out, and one whose worth is too high to be
left out is required. See Beasley (1993), Lagrangean heuristics for location problems, European Journal of Operational
Research 65(3).
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..data import ratio
from .links import LinkList
from .median import Median
from .solution import Budget, is_lower

MAX_LINKS = 40_000_000  # that the bound may hold
STEPS, STEP_WORK = 25, 10_000  # in a round, and the work of one in links, besides those that it visits
FIRST_STEP, BRANCH_STEP = 1.5, 1.0  # as shares of the step that would close the gap if L were linear
MOMENTUM = 0.6  # the share of the last direction that is kept, which damps the zigzag
MIN_PROGRESS = 0.2  # If a round closes less of the gap than this, the step is halved.
HEADROOM = 1.3  # how far a price may rise in one round


@dataclass(eq=False)
class Relaxation:
    """For the sets of ``count`` sites that have all the ``required`` ones, and only ``possible`` ones.

    Attributes
    ----------
    price, worth, value
        The best λ so far, the sites' worths with it, and L(λ).
    bound : float
        No such set that is better than the known one has a lower loss. It is infinite if there is none.
    favoured : array
        The mask of the sites that the latest prices choose.
    usage : array
        In what share of the last round's steps each site was chosen.
    """

    median: Median
    count: int
    possible: np.ndarray
    required: np.ndarray
    price: np.ndarray
    reach: np.ndarray  # the cost up to which each origin's price may always rise
    favoured: np.ndarray
    worth: np.ndarray
    usage: np.ndarray
    value: float = -math.inf
    bound: float = 0.0
    step: float = FIRST_STEP

    @classmethod
    def around(cls, median: Median, chosen: np.ndarray) -> Relaxation:
        """For all sets, with first prices from what the origins pay with some ``chosen`` sites."""
        nearest, sites = median.nearest(chosen), len(chosen)
        return cls(
            median,
            count=int(chosen.sum()),
            possible=np.ones(sites, bool),
            required=np.zeros(sites, bool),
            price=median.weight * nearest.first,
            reach=nearest.second,
            favoured=chosen,
            worth=np.zeros(sites),
            usage=np.zeros(sites),
        )

    def branches(self) -> list[Relaxation]:
        """The sets with and without the site about which the prices are most in doubt."""
        doubt = np.where(self.possible & ~self.required, self.usage * (1 - self.usage) + self.usage / STEPS**2, -1)
        site, fresh = np.arange(len(doubt)) == doubt.argmax(), replace(self, value=-math.inf, step=BRANCH_STEP)
        return [replace(fresh, required=self.required | site), replace(fresh, possible=self.possible & ~site)]

    def _links(self, radius: np.ndarray, limit: float) -> LinkList | None:
        """The links to possible sites under a ``radius``, or None if there are more than ``limit``."""
        parts, size = [], 0
        for part in self.median.below(np.where(self.median.weight > 0, radius, 0)):
            parts.append(part if self.possible.all() else part.select(self.possible[part.site]))
            if (size := size + len(parts[-1].site)) > limit:
                return None
        return LinkList.joined(parts)

    def _top(self, worth: np.ndarray) -> np.ndarray:
        chosen, merit = np.zeros(len(worth), bool), np.where(self.required, np.inf, np.where(self.possible, worth, -1))
        chosen[np.argpartition(merit, -self.count)[-self.count :]] = True
        return chosen

    def raise_bound(self, loss: float, budget: Budget) -> bool:
        """Take a round of steps towards a known ``loss``, if the ``budget`` allows.

        Prices are capped for the round, so that most links play no part.
        """
        weight, sites, price, was = self.median.weight, len(self.possible), self.price, self.value
        radius = np.minimum(np.maximum(HEADROOM * ratio(price, weight, otherwise=0), self.reach), self.median.ceiling)
        if (links := self._links(radius, min(MAX_LINKS, budget.left / STEPS))) is None:
            return False
        order = np.argsort(links.site.astype(np.min_scalar_type(sites)), kind="stable")
        counts, origin, cost = np.bincount(links.site, minlength=sites), links.origin[order], links.cost[order]
        del links, order
        cost, cap, used = cost * weight[origin], weight * radius, np.flatnonzero(counts)
        starts, direction, self.usage = (np.cumsum(counts) - counts)[used], np.zeros(len(price)), np.zeros(sites)
        for _ in range(STEPS):
            budget.spend(STEP_WORK + len(origin))
            surplus, worth = price.take(origin), np.zeros(sites)
            np.maximum(np.subtract(surplus, cost, out=surplus), 0, out=surplus)
            worth[used] = np.add.reduceat(surplus, starts)
            self.favoured = self._top(worth)
            self.usage += self.favoured / STEPS
            if (value := float(price.sum() - worth[self.favoured].sum())) > self.value:
                self.value, self.price, self.worth = value, price, worth
            slope = 1.0 - np.bincount(origin[np.repeat(self.favoured, counts) & (surplus > 0)], minlength=len(price))
            slope[(price >= cap) & (slope > 0)] = 0
            if not slope.any() or not is_lower(float(self.median.rounded_up(value)), loss):
                break
            direction = MOMENTUM * direction + slope
            move = weight * direction
            length = self.step * (loss - value) / max(move @ direction, weight @ slope**2)
            price = np.minimum(np.maximum(price + length * move, 0), cap)
        if self.value - was < MIN_PROGRESS * (loss - was):
            self.step /= 2
        return True

    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """For each site, a bound under the loss of the sets that have it, and of those that lack it."""
        chosen = self._top(self.worth)
        last_in = self.worth.min(where=chosen & ~self.required, initial=np.inf)
        first_out = self.worth.max(where=~chosen & self.possible, initial=-np.inf)
        having = np.where(chosen, self.value, self.value + last_in - self.worth)
        return having, np.where(chosen, self.value + self.worth - first_out, self.value)

    def narrow(self, loss: float) -> None:
        """Keep only the sets that could have less than a known ``loss``, and renew the ``bound``."""
        self.bound = max(self.bound, float(self.median.rounded_up(self.value)))
        if is_lower(self.bound, loss):
            having, lacking = (self.median.rounded_up(np.minimum(each, loss)) < loss for each in self._bounds())
            self.possible, self.required = self.possible & having, self.required | ~lacking

    @property
    def only_set(self) -> np.ndarray | None:
        """The set, if there is just one."""
        return next((each for each in (self.required, self.possible) if each.sum() == self.count), None)

    def useful_links(self, loss: float, limit: int) -> LinkList | None:
        """The links that a set with less than a known ``loss`` could use, or None if there are more than ``limit``.

        To use a link that costs more than its origin's price adds the difference to the bound.
        """
        median = self.median
        radius = np.minimum(ratio(self.price + (loss - self.value), median.weight, otherwise=0), median.ceiling)
        if not math.isfinite(self.value) or (links := self._links(radius, limit)) is None:
            return None
        extra = np.maximum(median.weight[links.origin] * links.cost - self.price[links.origin], 0)
        return links.select(self._bounds()[0][links.site] + extra < loss)
