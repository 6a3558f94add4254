"""Chooses sites for any loss that can be worked out for a set of them: by trying all sets, or else by swaps."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from ..runtime import checkpoint
from .solution import Budget, Solution, is_lower

WIDENING = 3  # When no swap helps, this many times as many are tried.


def count_of_sets(options: int, count: int) -> float:
    """In how many ways ``count`` of the ``options`` can be chosen."""
    return float(min(math.comb(options, count), 10**100))


@dataclass
class Search:
    """Sets of sites are masks. Work is in units of about a nanosecond.

    ``estimates`` gives, for each site, about what the ``loss`` of a set would be with it added. Only their order
    matters, unless they ``are_exact``. Then the loss itself is hardly needed.
    """

    loss: Callable[[np.ndarray], float]
    estimates: Callable[[np.ndarray], np.ndarray]
    loss_work: float
    estimates_work: float
    are_exact: bool = False
    _ranked: dict[bytes, np.ndarray] = field(default_factory=dict)

    def work_of_all(self, options: int, count: int) -> float:
        """What ``best_of_all`` takes."""
        if self.are_exact and count:
            return count_of_sets(options - 1, count - 1) * (self.estimates_work + self.loss_work)
        return count_of_sets(options, count) * self.loss_work

    def best_of_all(self, options: int, count: int) -> Solution:
        """The best set, by trying every one."""
        is_completed = self.are_exact and count > 0  # Exact estimates give a set its best last site.
        best, size = Solution(np.arange(options) < count, math.inf), (options - is_completed, count - is_completed)
        for done, members in enumerate(combinations(range(size[0]), size[1])):
            checkpoint(done / count_of_sets(*size))
            chosen = np.zeros(options, bool)
            chosen[list(members)] = True
            if is_completed:
                chosen[np.where(chosen, np.inf, self.estimates(chosen)).argmin()] = True
            if is_lower(loss := self.loss(chosen), best.loss):
                best = Solution(chosen, loss, loss)
        return best

    def _promising(self, chosen: np.ndarray, budget: Budget) -> np.ndarray:
        """The sites outside a set, best first."""
        if (key := chosen.tobytes()) not in self._ranked:
            budget.spend(self.estimates_work)
            order = np.argsort(self.estimates(chosen), kind="stable")
            self._ranked[key] = order[~chosen[order]].astype(np.min_scalar_type(len(chosen)))
        return self._ranked[key]

    def grown(self, chosen: np.ndarray, count: int) -> np.ndarray:
        """A set with the most promising site added, one at a time, until it has ``count``."""
        chosen = chosen.copy()
        while chosen.sum() < count:
            checkpoint(chosen.sum() / count)
            chosen[self._promising(chosen, Budget(math.inf))[0]] = True
        return chosen

    def swapped(self, chosen: np.ndarray, budget: Budget) -> Solution:
        """A set after swaps of one site for another, until none helps or the ``budget`` is spent."""
        best, tried, width, work = Solution(chosen, self.loss(chosen)), {chosen.tobytes()}, 1, budget.left
        while True:
            before = best
            for member in np.flatnonzero(best.chosen):
                if budget.left < self.estimates_work:
                    return best
                rest = best.chosen.copy()
                rest[member] = False
                for site in self._promising(rest, budget)[:width]:
                    trial = rest.copy()
                    trial[site] = True
                    if (key := trial.tobytes()) not in tried and budget.spend(self.loss_work):
                        tried.add(key)
                        if is_lower(loss := self.loss(trial), best.loss):
                            best = Solution(trial, loss)
                checkpoint(1 - budget.left / work)
            if best is before:
                if self.are_exact or width >= len(chosen):
                    return best
                width *= WIDENING
