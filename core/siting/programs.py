"""Mixed-integer programs for HiGHS, the solver that comes with scipy."""

from typing import Any, NamedTuple

import numpy as np

from ..runtime import checkpoint
from .links import LinkList

MAX_SECONDS = 10.0  # for one program. HiGHS cannot be cancelled, so this is also how long Cancel may take.
MIN_SECONDS = 2.0  # which small programs get however little effort is asked for
LOSS_SCALE = 1e6  # A typical loss is scaled to this, since HiGHS stops at an absolute gap of 1e-6.
_OPTIMAL, _INFEASIBLE = 0, 2  # scipy's statuses


class Rows(NamedTuple):
    """Constraints ``lower`` <= matrix @ variables <= ``upper``."""

    matrix: Any
    lower: np.ndarray | float
    upper: np.ndarray | float


class Answer(NamedTuple):
    """The mask of the ``chosen`` sites, or None if none was found, and a proven ``bound`` under the least loss.

    ``is_final`` says that they are the best, or that there are none.
    """

    chosen: np.ndarray | None
    bound: float
    is_final: bool


def matrix_of(values: np.ndarray | float, row: np.ndarray, column: np.ndarray, shape: tuple[int, int]) -> Any:
    """A sparse matrix with the 32-bit indices that HiGHS needs."""
    from scipy.sparse import csc_array

    at = row.astype(np.int32), column.astype(np.int32)
    return csc_array((np.broadcast_to(values, row.shape).astype(float), at), shape=shape)


def choose(cost: np.ndarray, rows: list[Rows], sites: int, count: int, typical: float, effort: float) -> Answer:
    """Minimise cost @ variables. All are from 0 to 1. The first are ``sites`` whole ones, of which ``count`` are 1."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    checkpoint()
    is_site, scale = np.arange(len(cost)) < sites, LOSS_SCALE / (typical or 1.0)
    counted = Rows(matrix_of(1.0, np.zeros(sites), np.arange(sites), (1, len(cost))), count, count)
    found = milp(
        cost * scale,
        integrality=is_site,
        bounds=Bounds(0, 1),
        constraints=[LinearConstraint(*each) for each in (*rows, counted)],
        options={"time_limit": max(MAX_SECONDS * effort, MIN_SECONDS), "mip_rel_gap": 0},
    )
    checkpoint()
    if found.x is None:
        return Answer(None, np.inf if found.status == _INFEASIBLE else -np.inf, found.status == _INFEASIBLE)
    return Answer(found.x[:sites] > 0.5, found.mip_dual_bound / scale, found.status == _OPTIMAL)


def median_program(
    links: LinkList, weight: np.ndarray, ceiling: np.ndarray, sites: int, count: int, typical: float, effort: float
) -> Answer:
    """The p-median problem, on ``links`` that are in order.

    An origin has a variable for each distinct cost, which needs an open site at that cost.
    """
    is_first = (np.diff(links.origin, prepend=-1) != 0) | (np.diff(links.cost, prepend=-1) != 0)
    level, origin = np.cumsum(is_first) - 1, np.r_[links.origin[is_first], np.arange(len(weight))]
    levels, variables = int(is_first.sum()), sites + len(origin)
    needs_site = matrix_of(1.0, np.arange(levels), sites + np.arange(levels), (levels, variables))
    needs_site -= matrix_of(1.0, level, links.site, (levels, variables))
    pays_once = matrix_of(1.0, origin, sites + np.arange(len(origin)), (len(weight), variables))
    cost = np.r_[np.zeros(sites), weight[origin] * np.r_[links.cost[is_first], ceiling]]
    return choose(cost, [Rows(needs_site, -np.inf, 0), Rows(pays_once, 1, 1)], sites, count, typical, effort)


def cover_program(covers: np.ndarray, count: int, effort: float) -> Answer:
    """Any ``count`` sites of which one covers each origin. ``covers`` has a row for each origin."""
    sites = covers.shape[1]
    return choose(np.zeros(sites), [_each_covered(covers)], sites, count, 1.0, effort)


def _each_covered(covers: np.ndarray) -> Rows:
    origin, site = np.nonzero(covers)
    return Rows(matrix_of(1.0, origin, site, (len(covers), covers.shape[1])), 1, np.inf)


def fractions_cover(covers: np.ndarray, count: int) -> bool:
    """False if it is proven that parts of sites that add up to ``count`` cannot cover each origin."""
    from scipy.optimize import LinearConstraint, milp

    checkpoint()
    rows = LinearConstraint(*_each_covered(covers))
    found = milp(np.ones(covers.shape[1]), constraints=rows, options={"time_limit": MIN_SECONDS})
    return found.status != _INFEASIBLE and (found.status != _OPTIMAL or found.fun <= count * (1 + 1 / LOSS_SCALE))
