"""Standard errors and measures of fit of a three-way fit. ``solver/inference.py`` describes the sandwich formula."""

import numpy as np

from ...data import SIDES
from ..solver.goodness import poisson_goodness
from ..solver.inference import FitCounts, small_sample_factor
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


def standard_errors(solver: ThreeWaySolver, kind: str) -> np.ndarray:
    """The errors of the free coefficients, of a ``kind`` of ``STD_ERRORS`` other than ``auto``."""
    cells, bread = solver.cells, np.linalg.inv(solver.information())
    if kind == "classical":
        return np.sqrt(np.diag(bread))
    counted = cells.from_pairs(cells.pair_sizes > 1)
    scores = solver.residual_terms[solver.free] * (cells.flow - solver.expected)
    # Effects that lie within the clusters take no degrees of freedom (Cameron and Miller 2015, Journal of Human
    # Resources 50(2)).
    counts = count_fit(solver, with_pair_effects=kind == "robust")

    def meat(clusters: np.ndarray) -> np.ndarray:
        sums = np.array([np.bincount(clusters, of_term) for of_term in scores])
        count = int(np.count_nonzero(np.bincount(clusters, counted)))
        return sums @ sums.T * small_sample_factor(counts, count)

    if kind == "both":
        origin, destination = (cells.place(side) for side in SIDES)
        one_way_pair = np.unique(origin * cells.place_effects + destination, return_inverse=True)[1]
        middle = meat(origin) + meat(destination) - meat(one_way_pair)
    elif kind in SIDES:
        middle = meat(cells.place(kind))
    else:
        middle = meat(cells.pair if kind == "pair" else np.arange(len(cells.flow)))
    variances = np.diag(bread @ middle @ bread)
    return np.sqrt(np.where(variances >= 0, variances, np.nan))


def goodness(solver: ThreeWaySolver) -> dict[str, float]:
    """The row of the ``FIT`` table."""
    cells, counts = solver.cells, count_fit(solver)
    at = np.flatnonzero(cells.from_pairs(cells.pair_sizes > 1) & (cells.flow > 0))
    flows = cells.flow[at]
    value = float(flows @ np.log(solver.expected[at]) - flows.sum())
    return poisson_goodness(value, lambda of: float(of(flows).sum()), counts)
