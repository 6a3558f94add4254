"""The costs from every origin to some of the sites, as measured, for a run in which all go to the nearest."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ...data import Pairs, Snapshot, TravelCosts
from ...errors import InputError
from ...options import MAX_SITE_PAIRS
from ...siting.links import Block, Links
from ...siting.near_links import NearLinks

R = TypeVar("R")

HELD_LINKS = 30_000_000  # With more than this, those that are quick to measure again are not all held.


class Trips:
    """To the ``sites`` at some positions among the destinations, which then are numbered in that order.

    No trip is longer than the cut-off of ``travel_costs``, or than ``within``.
    """

    def __init__(self, travel_costs: TravelCosts, sites: np.ndarray, within: float | None = None) -> None:
        origins, places, costs = travel_costs.origins, travel_costs.destinations.take(sites), travel_costs.costs
        cutoffs = [each for each in (travel_costs.cutoff, within) if each is not None]
        costs = None if costs is None else costs.renumbered(np.arange(len(origins)), sites)
        own = replace(travel_costs, destinations=places, costs=costs, cutoff=min(cutoffs, default=None))
        self._snapshot, self._cutoff = Snapshot(origins, places, own), min(cutoffs, default=np.inf)

    def _costs(self, pairs: Pairs) -> np.ndarray:
        """A new array, which is infinite where there is no trip."""
        cost = pairs.raw_distance
        cost[cost <= self._snapshot.travel_costs.zero] = 0.0
        cost[~(cost <= self._cutoff)] = np.inf
        return cost

    def _map(self, work: Callable[[np.ndarray, np.ndarray, np.ndarray], R], progress: bool = False) -> Iterator[R]:
        """``work`` on each run of origins, with a row of costs and of sites for each."""

        def of_block(pairs: Pairs) -> R:
            rows, cost = pairs.rows or slice(0, 0), self._costs(pairs)
            origins = np.arange(rows.start, rows.stop)
            if pairs.is_grid:
                return work(origins, cost, np.broadcast_to(pairs.j, cost.shape))
            column = np.arange(len(pairs.i)) - np.searchsorted(pairs.i, pairs.i)
            costs = np.full((len(origins), column.max(initial=0) + 1), np.inf)
            sites = np.zeros(costs.shape, int)
            costs[pairs.i - rows.start, column], sites[pairs.i - rows.start, column] = cost, pairs.j
            return work(origins, costs, sites)

        return self._snapshot.map(of_block, progress=progress)

    def nearest(self) -> tuple[np.ndarray, np.ndarray]:
        """Each origin's cost to its nearest site, and which that is. Of two that are as near, it is the first."""

        def of_rows(origins: np.ndarray, cost: np.ndarray, site: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            at = np.arange(len(origins)), cost.argmin(axis=1)
            return cost[at], site[at]

        origins, sites = self._snapshot.shape
        if not sites:
            return np.full(origins, np.inf), np.zeros(origins, int)
        cost, site = map(np.concatenate, zip(*self._map(of_rows)))
        return cost, site

    def links(self, under: np.ndarray | float = np.inf, keep: int | None = None) -> Links:
        """The trips that cost less than each origin's value in ``under``. Each may ``keep`` only so many."""
        origins, sites = self._snapshot.shape
        limit, blocks, size = np.broadcast_to(under, origins), list[Block](), 0

        def limited(rows: np.ndarray, cost: np.ndarray) -> np.ndarray:
            np.copyto(cost, np.inf, where=cost >= limit[rows, None])
            return cost

        def of_rows(rows: np.ndarray, cost: np.ndarray, site: np.ndarray) -> Block:
            return Block.of(rows, limited(rows, cost), site, sites, keep)

        def measure(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return limited(rows, self._costs(Pairs(self._snapshot, rows[:, None], columns[None, :])))

        for block in self._map(of_rows, progress=True) if sites else ():
            blocks.append(block)
            if (size := size + block.cost.size) > HELD_LINKS and self._is_quick_to_measure:
                blocks.clear()
                return NearLinks.of(measure, origins, sites, HELD_LINKS)
            if size > MAX_SITE_PAIRS:
                raise too_many_pairs(origins, sites)
        return Links(blocks, origins, sites)

    @property
    def _is_quick_to_measure(self) -> bool:
        """Whether the costs are simple straight lines, of all pairs, and those are not too many."""
        travel_costs = self._snapshot.travel_costs
        is_simple = travel_costs.costs is None and travel_costs.metric != "geodesic"
        return is_simple and travel_costs.cutoff is None and self._snapshot.size <= MAX_SITE_PAIRS


def too_many_pairs(origins: int, sites: int) -> InputError:
    """The error for more pairs than ``MAX_SITE_PAIRS``."""
    return InputError(
        f"{origins:,} origins and {sites:,} sites to choose from make more than the limit of {MAX_SITE_PAIRS:,} pairs. "
        "Give fewer CANDIDATES, or set a cut-off with MAX_DISTANCE."
    )
