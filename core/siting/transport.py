"""Demand shared among sites that have capacities. An origin's demand may be split between sites."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..runtime import checkpoint
from .links import LinkList
from .programs import Answer, Rows, choose, matrix_of

FIRST_LINKS = 4  # for each origin and site. Others join the program once its prices show that they would help.
TOLERANCE = 1e-9  # A smaller share of an origin's demand is none.


class Transport(NamedTuple):
    """The ``flow`` on each link, and each origin's ``price``: what one more unit of its demand would cost."""

    flow: np.ndarray
    price: np.ndarray


def transport(links: LinkList, demand: np.ndarray, capacity: np.ndarray, unserved_cost: float) -> Transport:
    """The transportation problem: the cheapest flows on ``links`` that are in order. A capacity may be infinite."""
    rank = np.arange(len(links.origin)) - np.searchsorted(links.origin, links.origin)
    flow, price = np.where(rank == 0, demand[links.origin], 0.0), np.full(len(demand), unserved_cost)
    price[links.origin[rank == 0]] = links.cost[rank == 0]
    if (np.bincount(links.site, flow, len(capacity)) <= capacity).all():
        return Transport(flow, price)
    is_used = rank < FIRST_LINKS * (1 + len(capacity) / len(demand))
    while True:
        found, price, toll = _solved(links.select(is_used), demand, capacity, unserved_cost)
        would_help = ~is_used & (links.cost + toll[links.site] < price[links.origin] * (1 - TOLERANCE))
        if not would_help.any():
            flow[is_used] = found
            return Transport(np.where(flow > TOLERANCE * demand[links.origin], flow, 0.0), price)
        is_used |= would_help


def _solved(
    links: LinkList, demand: np.ndarray, capacity: np.ndarray, unserved_cost: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The links' flows, the origins' prices, and the sites' shadow prices."""
    from scipy.optimize import linprog

    checkpoint()
    size, origins, unit = len(links.origin), len(demand), demand.mean()
    variables = size + origins  # Each origin has one for its unserved demand.
    # HiGHS's tolerances are absolute, so the least cost is scaled to 1, unless the highest would then be huge.
    cost_unit = max(links.cost.min(where=links.cost > 0, initial=unserved_cost), unserved_cost / 1e9)
    found = linprog(
        np.r_[links.cost, np.full(origins, unserved_cost)] / cost_unit,
        matrix_of(1.0, links.site, np.arange(size), (len(capacity), variables)),
        np.minimum(capacity, 2 * demand.sum()) / unit,
        matrix_of(1.0, np.r_[links.origin, np.arange(origins)], np.arange(variables), (origins, variables)),
        demand / unit,
        method="highs-ds",
    )
    if not found.success:
        raise InputError(f"The demand could not be shared among the sites. Check the capacities. {found.message}")
    return found.x[:size] * unit, found.eqlin.marginals * cost_unit, -found.ineqlin.marginals * cost_unit


class Capacitated(NamedTuple):
    """The capacitated p-median problem. So many of the first ``options`` are ``opened``, and all others."""

    demand: np.ndarray
    capacity: np.ndarray
    options: int
    opened: int
    effort: float

    def most_served(self, links: LinkList) -> Answer:
        """The sites that leave the least demand unserved over ``links``."""
        return self._program(links._replace(cost=np.zeros(len(links.cost))), 1.0, np.inf, self.demand.sum())

    def serving(self, links: LinkList, unserved: float) -> Answer:
        """Any sites that leave no more than ``unserved``."""
        return self._program(links._replace(cost=np.zeros(len(links.cost))), 0.0, unserved, 1.0)

    def least_cost(self, links: LinkList, unserved: float, typical: float) -> Answer:
        """Of the sites that leave no more than ``unserved``, those of the least total cost, which is ``typical``."""
        return self._program(links, 0.0, unserved, typical)

    def _program(self, links: LinkList, unserved_cost: float, unserved: float, typical: float) -> Answer:
        """The variables are the options, and the shares of each origin's demand on its links and unserved."""
        options, size, origins, sites = self.options, len(links.origin), len(self.demand), len(self.capacity)
        origin, variables = np.r_[links.origin, np.arange(origins)], options + size + origins
        share, each, unit = options + np.arange(size + origins), np.arange(options), self.demand.mean()
        load, capacity = self.demand[origin] / unit, np.minimum(self.capacity, self.demand.sum()) / unit
        within_capacity = matrix_of(load[:size], links.site, share[:size], (sites, variables))
        within_capacity -= matrix_of(capacity[:options], each, each, (sites, variables))
        optional = np.flatnonzero(links.site < options)
        rows, shape = np.arange(len(optional)), (len(optional), variables)
        needs_site = matrix_of(1.0, rows, share[optional], shape) - matrix_of(1.0, rows, links.site[optional], shape)
        left = matrix_of(load[size:], np.zeros(origins), share[size:], (1, variables))
        constraints = [
            Rows(matrix_of(1.0, origin, share, (origins, variables)), 1, 1),
            Rows(within_capacity, -np.inf, np.where(np.arange(sites) < options, 0, capacity)),
            Rows(needs_site, -np.inf, 0),
            Rows(left, -np.inf, unserved / unit * (1 + TOLERANCE)),
        ]
        cost = np.r_[np.zeros(options), self.demand[origin] * np.r_[links.cost, np.full(origins, unserved_cost)]]
        return choose(cost, constraints, options, self.opened, typical, self.effort)
