"""Solves the p-median problem, and proves how near the answer is to the best.

Swaps find a good set. The Lagrangian bound then rises towards its loss, and the sites that it favours start further
swaps. Any gap that remains is closed by branch and bound, which splits the sets by whether they have one site. HiGHS
takes the problems that are left if they are small, and is far quicker than branching on those of covering.
"""

import heapq
import math
from itertools import count as counter

import numpy as np

from ..runtime import checkpoint
from .lagrangian import Relaxation
from .median import Median
from .programs import median_program
from .solution import Budget, Solution, is_lower

SWAP_WORK, BOUND_WORK, BRANCH_WORK = 1e9, 2e9, 2e8  # links that each may visit
SMALL_WORK = 2e7  # of each, however little effort is asked for
ROUNDS, LAST_STEP = 40, 0.1  # of the first bound, which ends sooner if its step gets this short
FIRST_SWAPS = 2  # Swaps follow this round, and each one that hardly raised the bound.
BRANCH_ROUNDS, BRANCHES_FOR_SWAPS = 2, 3  # Each branch gets so many rounds, and one in so many gets swaps.
EARLY_SHARE = 0.1  # After so much of the work on branches, HiGHS gets its turn, as it is quicker with many sites.
MAX_COVERING_ORIGINS, SMALL_PROGRAM_LEVELS = 6_000, 1_500  # for HiGHS. A level is one of an origin's distinct costs.
MAX_PROGRAM_LINKS = 300_000


def solve_median(median: Median, start: np.ndarray, count: int, effort: float = 1.0) -> Solution:
    """The best set of ``count`` sites that is found from the set ``start``. ``effort`` scales the limits on work."""
    sites = median.links.sites
    if min(count, sites - count) <= 1:  # One step from no site, or from all, tries every set.
        chosen = median.resized(np.full(sites, count > 1), count)
        return Solution(chosen, *[median.loss(chosen)] * 2)
    search = _Search(median, start, count, effort)
    if not effort:
        return search.best
    root = search.relaxed()
    if median.links.highest and not search.best.is_optimal:
        search.branch(root)
    if not search.best.is_optimal:
        search.program(root)
    return search.best


class _Search:
    """The ``best`` solution so far, and the steps that improve it or its bound."""

    def __init__(self, median: Median, start: np.ndarray, count: int, effort: float) -> None:
        self.median, self.effort, self._has_asked_highs = median, effort, False
        self._swaps = self._budget(SWAP_WORK)
        chosen = median.searched(start, count, self._swaps)
        self.best, self._tried = Solution(chosen, median.loss(chosen)), {chosen.tobytes()}

    def _budget(self, work: float) -> Budget:
        return Budget(max(work * self.effort, SMALL_WORK))

    def _offer(self, chosen: np.ndarray) -> None:
        """Keep a set if it is better."""
        if is_lower(loss := self.median.loss(chosen), self.best.loss):
            self.best = Solution(chosen, loss, min(self.best.bound, loss))

    def _swap_from(self, relaxation: Relaxation, budget: Budget) -> None:
        """Swap from the sites that a relaxation favours, unless those have been tried."""
        if (key := relaxation.favoured.tobytes()) not in self._tried and budget.left > 0:
            self._tried.add(key)
            self._offer(self.median.searched(relaxation.favoured, relaxation.count, budget))
            relaxation.narrow(self.best.loss)

    def _prove(self, bound: float) -> None:
        self.best = self.best._replace(bound=min(max(bound, self.best.bound), self.best.loss))

    def _is_open(self, relaxation: Relaxation) -> bool:
        """Whether a relaxation may still hold a better set than the best."""
        if (only := relaxation.only_set) is not None:
            self._offer(only)
            relaxation.bound = math.inf
        return is_lower(relaxation.bound, self.best.loss)

    def _round(self, relaxation: Relaxation, budget: Budget) -> bool:
        """Raise a bound, and tell whether the ``budget`` allowed it."""
        if not relaxation.raise_bound(self.best.loss, budget):
            return False
        if is_lower(float(self.median.rounded_up(relaxation.value)), self.best.loss):
            self._offer(relaxation.favoured)
        relaxation.narrow(self.best.loss)
        return True

    def relaxed(self) -> Relaxation:
        """The relaxation of all sets, with its bound raised until it hardly moves."""
        root, budget = Relaxation.around(self.median, self.best.chosen), self._budget(BOUND_WORK)
        for done in range(1, ROUNDS):
            checkpoint(1 - 0.8**done)  # The number of rounds is not known in advance.
            step = root.step
            if not (self._is_open(root) and step >= LAST_STEP and self._round(root, budget)):
                break
            if self._is_open(root) and (root.step < step or done == FIRST_SWAPS):
                self._swap_from(root, self._swaps)
        self._prove(root.bound)
        return root

    def branch(self, root: Relaxation) -> None:
        """Split the relaxation of the lowest bound, until none is open or the budget is spent."""
        budget, order = self._budget(BRANCH_WORK), counter()
        early = (1 - EARLY_SHARE) * budget.left
        waiting = [(root.bound, next(order), root)] if math.isfinite(root.value) and self._is_open(root) else []
        while waiting and budget.left > 0 and not self.best.is_optimal:
            _, number, whole = heapq.heappop(waiting)
            if number % BRANCHES_FOR_SWAPS == 1:
                self._swap_from(whole, budget)
            for part in whole.branches() if self._is_open(whole) else ():
                for _ in range(BRANCH_ROUNDS):
                    if self._is_open(part) and not self._round(part, budget):
                        budget.left = 0
                if self._is_open(part):
                    heapq.heappush(waiting, (part.bound, next(order), part))
            self._prove(waiting[0][0] if waiting else math.inf)
            if budget.left < early and not self.best.is_optimal:
                early = -math.inf
                self.program(root)

    def program(self, root: Relaxation) -> None:
        """Let HiGHS search the sites and links that are not ruled out, if they are few. It does so only once."""
        median, sites = self.median, np.flatnonzero(root.possible)
        if self._has_asked_highs or (links := root.useful_links(self.best.loss, MAX_PROGRAM_LINKS)) is None:
            return
        levels = np.count_nonzero((np.diff(links.origin) != 0) | (np.diff(links.cost) != 0))
        if levels > max(0 if median.links.highest else MAX_COVERING_ORIGINS * self.effort, SMALL_PROGRAM_LEVELS):
            return
        links, self._has_asked_highs = links._replace(site=np.searchsorted(sites, links.site)), True
        answer = median_program(
            links, median.weight, median.ceiling, len(sites), root.count, self.best.loss, self.effort
        )
        if answer.chosen is not None:
            self._offer(np.isin(np.arange(len(root.possible)), sites[answer.chosen]))
        self._prove(math.inf if answer.is_final else answer.bound)
