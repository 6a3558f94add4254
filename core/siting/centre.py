"""The p-centre problem: open p sites so that the highest cost from an origin to its nearest is least.

A few origins on the fringe decide that cost. So the search covers only those within a shorter radius, checks the
result against all, and adds the origins that it missed. If no p sites cover the few, none cover all, and the radius is
proven. This is row generation.
"""

import numpy as np

from ..runtime import checkpoint
from .links import Links
from .programs import cover_program, fractions_cover
from .solution import Budget, Solution

WORK, SMALL_WORK = 2e10, 3e8  # in all, and however little effort is asked for
CHECK_WORK, SWAP_WORK = 1e5, 1e5  # of checking all origins, and of a swap, besides what follows from their numbers
SWAPS = 150  # before a radius is given up
FIRST_STEP, LAST_STEP = 0.16, 0.005  # the share by which the radius is lowered
MAX_PROGRAM_LINKS, SMALL_PROGRAM_LINKS = 300_000, 5_000
BOUND_STEPS = 6


def solve_centre(links: Links, ceiling: np.ndarray, start: np.ndarray, effort: float = 1.0) -> Solution:
    """As many sites as ``start`` has. No origin pays more than its ``ceiling``, so one with 0 does not count."""
    search = _Search(links, ceiling, start, effort)
    step = FIRST_STEP
    while not search.best.is_optimal and search.budget.left > 0:
        checkpoint(1 - (step / FIRST_STEP) ** 0.5)
        if not search.gets_under(search.best.loss * (1 - step), is_last=not step):
            if not step:
                break
            step = step / 2 if step > LAST_STEP else 0.0
    return search.best if search.best.is_optimal or not effort else search.bounded()


class _Search:
    """The ``best`` solution, and the costs from the origins that have mattered so far."""

    def __init__(self, links: Links, ceiling: np.ndarray, start: np.ndarray, effort: float) -> None:
        self.links, self.ceiling, self.effort = links, ceiling, effort
        self.budget, self._random = Budget(max(WORK * effort, SMALL_WORK)), np.random.default_rng(0)
        self._origins, self._costs = np.empty(0, int), np.empty((0, links.sites))
        with_all = np.minimum(links.nearest(np.ones(links.sites, bool)).first, ceiling)
        self.best = Solution(start, np.inf, float(with_all.max()))
        self._misses(start, np.inf)

    def _misses(self, chosen: np.ndarray, radius: float) -> bool:
        """Whether any origin pays ``radius`` or more. The farthest such of each site matters from now on."""
        self.budget.spend(CHECK_WORK + 10 * self.links.work_of_nearest(int(chosen.sum())))
        first, _, site = self.links.nearest(chosen)
        paid = np.minimum(first, self.ceiling)
        if paid.max() < self.best.loss:
            self.best = self.best._replace(chosen=chosen, loss=float(paid.max()))
        missed = np.flatnonzero(paid >= radius)
        missed = missed[np.argsort(-paid[missed], kind="stable")]
        if len(farthest := np.sort(missed[np.unique(site[missed], return_index=True)[1]])):
            farthest = farthest[~np.isin(farthest, self._origins)]
            self._origins = np.r_[self._origins, farthest]
            self._costs = np.vstack([self._costs, self.links.table(farthest)])
        return bool(len(missed))

    def _covers(self, radius: float) -> np.ndarray:
        """A row for each origin that matters and needs a site under ``radius``, with the sites that are."""
        return np.asarray(self._costs[self.ceiling[self._origins] >= radius] < radius)

    def gets_under(self, radius: float, *, is_last: bool) -> bool:
        """Seek sites with which all pay less than ``radius``. If it ``is_last``, HiGHS tries where the swaps fail."""
        chosen = self.best.chosen
        while self.budget.left > 0:
            covers = self._covers(radius)
            found = self._swapped(covers, chosen)
            if found is None and is_last and covers.sum() <= max(MAX_PROGRAM_LINKS * self.effort, SMALL_PROGRAM_LINKS):
                self.budget.spend(WORK / 20 * covers.sum() / MAX_PROGRAM_LINKS)
                found, _, is_final = cover_program(covers, int(chosen.sum()), self.effort)
                if found is None and is_final:
                    self.best = self.best._replace(bound=radius)
            if found is None:
                return False
            if not self._misses(chosen := found, radius):
                return True
        return False

    def _swapped(self, covers: np.ndarray, chosen: np.ndarray) -> np.ndarray | None:
        """Sites that cover every row, or None. Each swap covers one more row, and those still left gain weight."""
        if not covers.any(axis=1).all():
            return None
        sites, weight, last_in, last_out = np.flatnonzero(chosen), np.ones(len(covers), np.float32), -1, -1
        for _ in range(SWAPS):
            own = covers[:, sites]
            count = own.sum(axis=1)
            if not len(left := np.flatnonzero(count == 0)):
                return np.isin(np.arange(len(chosen)), sites)
            others, once = np.flatnonzero(covers[left[self._random.integers(len(left))]]), count == 1
            theirs = covers[:, others]
            self.budget.spend(SWAP_WORK + 5 * theirs.size + own.size)
            profit = weight[left] @ theirs[left] - (own[once].T * weight[once]) @ ~theirs[once]
            profit[sites == last_in] -= weight.sum()  # A swap is not undone at once.
            profit[:, others == last_out] -= weight.sum()
            going, coming = np.unravel_index(profit.argmax(), profit.shape)
            last_out, last_in = int(sites[going]), int(others[coming])
            sites[going] = last_in
            weight[left] += 1
        return None

    def bounded(self) -> Solution:
        """The best solution, with a bound from the radii at which not even fractions of sites cover all."""
        low, high, count = self.best.bound, self.best.loss, int(self.best.chosen.sum())
        for _ in range(BOUND_STEPS if self.effort == 1 else 0):
            covers = self._covers(radius := max((low + high) / 2, 0.8 * high))
            if covers.sum() > MAX_PROGRAM_LINKS:
                break
            low, high = (low, radius) if fractions_cover(covers, count) else (radius, high)
        return self.best._replace(bound=low)
