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
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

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


class _BySite:
    """A list of links in order of site, with costs that are weighted, for many steps with different prices."""

    def __init__(self, links: LinkList, weight: np.ndarray, sites: int) -> None:
        order = np.argsort(links.site.astype(np.min_scalar_type(sites)), kind="stable")
        self.origin, counts = links.origin[order], np.bincount(links.site, minlength=sites)
        self.cost, self.sites = links.cost[order] * weight[self.origin], np.flatnonzero(counts)
        self.counts = counts[self.sites]
        self.starts = np.cumsum(self.counts) - self.counts

    def worths(self, price: np.ndarray) -> np.ndarray:
        """What these links add to the worth of each of their ``sites``."""
        surplus = price.take(self.origin)
        np.maximum(np.subtract(surplus, self.cost, out=surplus), 0, out=surplus)
        return np.asarray(np.add.reduceat(surplus, self.starts))

    def users(self, price: np.ndarray, is_open: np.ndarray) -> np.ndarray:
        """The origin of each link to an open site that costs less than that origin's price."""
        at = np.repeat(is_open[self.sites], self.counts)
        origin = self.origin[at]
        return np.asarray(origin[price[origin] > self.cost[at]])


Part = TypeVar("Part", LinkList, _BySite)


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

    def _links(self, radius: np.ndarray) -> Iterator[LinkList]:
        """The links to possible sites under a ``radius``."""
        for part in self.median.below(np.where(self.median.weight > 0, radius, 0)):
            yield part if self.possible.all() else part.select(self.possible[part.site])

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
        lists = (_BySite(links, weight, sites) for links in self._links(radius))
        if (parts := _up_to(min(MAX_LINKS, budget.left / STEPS), lists)) is None:
            return False
        cap, direction, self.usage = weight * radius, np.zeros(len(price)), np.zeros(sites)
        work = STEP_WORK + sum(len(part.origin) for part in parts)
        for _ in range(STEPS):
            budget.spend(work)
            worth = np.zeros(sites)
            for part in parts:
                worth[part.sites] += part.worths(price)
            self.favoured = self._top(worth)
            self.usage += self.favoured / STEPS
            if (value := float(price.sum() - worth[self.favoured].sum())) > self.value:
                self.value, self.price, self.worth = value, price, worth
            users = np.concatenate([part.users(price, self.favoured) for part in parts])
            slope = 1.0 - np.bincount(users, minlength=len(price))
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
        """The links that a set with less than a known ``loss`` could use, in order, or None past a ``limit``.

        To use a link that costs more than its origin's price adds the difference to the bound.
        """
        median = self.median
        radius = np.minimum(ratio(self.price + (loss - self.value), median.weight, otherwise=0), median.ceiling)
        if not math.isfinite(self.value) or (parts := _up_to(limit, self._links(radius))) is None:
            return None
        links = LinkList.joined(parts)
        extra = np.maximum(median.weight[links.origin] * links.cost - self.price[links.origin], 0)
        return links.select(self._bounds()[0][links.site] + extra < loss).in_order()


def _up_to(limit: float, lists: Iterator[Part]) -> list[Part] | None:
    """All the ``lists``, or None as soon as they have more than ``limit`` links."""
    parts, size = [], 0
    for part in lists:
        parts.append(part)
        if (size := size + len(part.origin)) > limit:
            return None
    return parts
