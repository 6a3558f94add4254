"""Withheld counts in a three-way fit, by the EM algorithm.

Their first estimates come from a regression on one period, which has no pair effects. So they follow a pair term as it
differs *between* pairs, which is the very bias that pair effects are to remove. Here each is replaced by its expected
value in its range, given the three-way fit, and the fit is repeated until they settle. See Dempster, Laird and Rubin
(1977), Journal of the Royal Statistical Society B 39(1).
"""

import numpy as np

from ...data import Pairs, PeriodFlows
from ...fitting.withheld.counts import CountDistribution, Grid
from ...runtime import stage
from .cells import Cells
from .solver import ThreeWaySolver

NEARLY_POISSON = CountDistribution(clumping=0.01, spread=0.0)
MAX_ROUNDS = 30
SETTLED = 0.002  # the share of the withheld flow that may still move in a round


def refit_censored(solver: ThreeWaySolver, published: list[PeriodFlows]) -> ThreeWaySolver:
    """A fit like that of ``solver``, whose cells' flows have been estimated anew where ``published`` withholds them.

    A pair that is withheld in every period says nothing of changes. It keeps its total, spread as the fit expects.
    """
    cells = solver.cells
    low, high = _ranges(cells, published)
    unit = next(period.withheld.unit for period in published if period.withheld)
    is_withheld = high > low
    is_bounded = is_withheld & cells.from_pairs((cells.by_pair(1 * ~is_withheld) > 0) | _differs_in_pair(cells, high))
    low, high = np.rint(low[is_bounded] / unit), np.rint(high[is_bounded] / unit)
    for count in range(MAX_ROUNDS):
        flow = np.where(is_withheld, solver.expected, cells.flow)
        with np.errstate(divide="ignore"):
            grid = Grid(np.log(flow[is_bounded] / unit), low, high)
        flow[is_bounded] = unit * np.clip(grid.values(NEARLY_POISSON.expected), low, high)
        if np.abs(flow - cells.flow).sum() <= SETTLED * flow[is_withheld].sum():
            break
        cells.flow = flow
        with stage(1 - 0.7**count, 1 - 0.7 ** (count + 1)):
            solver = ThreeWaySolver(cells, start=solver)
            solver.run()
    return solver


def _ranges(cells: Cells, published: list[PeriodFlows]) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that each cell's flow can be."""
    low, high, origins = cells.flow.copy(), cells.flow.copy(), cells.shape[1]
    i, j, when = cells.place("origin"), cells.place("destination") - origins, cells.origin // (origins + cells.shape[2])
    for index, period in enumerate(published):
        if period.withheld:
            at = np.flatnonzero(when == index)
            pairs = Pairs(period.snapshot, i[at], j[at])
            known = pairs.lookup(period.flows)
            low[at], high[at] = known + period.withheld.least(pairs), known + period.withheld.most(pairs)
    return low, high


def _differs_in_pair(cells: Cells, values: np.ndarray) -> np.ndarray:
    """For each pair effect, whether its cells have more than one of the ``values``."""
    return np.asarray(np.maximum.reduceat(values, cells.pair_starts) > np.minimum.reduceat(values, cells.pair_starts))
