"""Standard errors and measures of fit of a three-way fit. ``solver/inference.py`` describes the sandwich formula."""

import numpy as np

from ...data import SIDES
from ..solver.counts import FitCounts, small_sample_factor
from ..solver.goodness import poisson_goodness
from .solver import ThreeWaySolver


def count_fit(solver: ThreeWaySolver, with_pair_effects: bool = True) -> FitCounts:
    """The size of a fit. A pair with one cell is fitted exactly whatever its flow, so it is not counted.

    As in fixest and pyfixest, every effect counts as a parameter but one for each set after the first.
    """
    cells = solver.cells
    counted = cells.from_pairs(cells.pair_sizes > 1)
    effects = np.count_nonzero(cells.by_place(counted)) - 1
    effects += np.count_nonzero(cells.pair_sizes > 1) - 1 if with_pair_effects else 0
    return FitCounts(int(counted.sum()), int(solver.free.sum() + effects), [])


def standard_errors(solver: ThreeWaySolver, kind: str) -> tuple[np.ndarray, int | None]:
    """The errors of the free coefficients, of a ``kind`` of ``STD_ERRORS`` other than ``auto``.

    Also how many clusters they rest on, or None if they are not clustered. Some coefficient must be free.
    """
    cells, bread = solver.cells, np.linalg.inv(solver.information())
    if kind == "classical":
        return np.sqrt(np.diag(bread)), None
    counted = cells.from_pairs(cells.pair_sizes > 1)
    scores = solver.residual_terms[solver.free] * (cells.flow - solver.expected)
    # Effects that lie within the clusters take no degrees of freedom (Cameron and Miller 2015, Journal of Human
    # Resources 50(2)).
    counts = count_fit(solver, with_pair_effects=kind == "robust")

    def count(clusters: np.ndarray) -> int:
        return int(np.count_nonzero(np.bincount(clusters, counted)))

    def meat(clusters: np.ndarray) -> np.ndarray:
        sums = np.array([np.bincount(clusters, of_term) for of_term in scores])
        return sums @ sums.T * small_sample_factor(counts, count(clusters))

    if kind == "both":
        origin, destination = (cells.place(side) for side in SIDES)
        one_way_pair = np.unique(origin * cells.place_effects + destination, return_inverse=True)[1]
        middle, fewest = meat(origin) + meat(destination) - meat(one_way_pair), min(count(origin), count(destination))
    elif kind == "robust":
        middle, fewest = meat(np.arange(len(cells.flow))), None
    else:
        clusters = cells.pair if kind == "pair" else cells.place(kind)
        middle, fewest = meat(clusters), count(clusters)
    variances = np.diag(bread @ middle @ bread)
    return np.sqrt(np.where(variances >= 0, variances, np.nan)), fewest


def goodness(solver: ThreeWaySolver) -> dict[str, float]:
    """The row of the ``FIT`` table."""
    cells, counts = solver.cells, count_fit(solver)
    at = np.flatnonzero(cells.from_pairs(cells.pair_sizes > 1) & (cells.flow > 0))
    flows = cells.flow[at]
    value = float(flows @ np.log(solver.expected[at]) - flows.sum())
    return poisson_goodness(value, lambda of: float(of(flows).sum()), counts)
