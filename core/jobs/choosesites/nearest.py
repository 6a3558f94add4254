"""Choosing sites where everyone uses the nearest, and no site is ever full."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
import pandas as pd

from ...data import ratio
from ...errors import InputError
from ...runtime import checkpoint, steps
from ...siting.branching import SWAP_WORK, solve_median
from ...siting.centre import solve_centre
from ...siting.links import LinkList, Links
from ...siting.median import Median
from ...siting.search import Search
from ...siting.solution import Budget, Solution, is_lower
from .goals import UNSERVED_COST, Goal, Outcome, Standing
from .problem import Plan, Problem, Scores
from .reading import Sites
from .trips import Trips

FIXED_WORK, PAIR_WORK = 1e6, 20  # of an outcome, and of each pair in it
TIE_BREAK_EFFORT = 0.3  # the share of the work on swaps that may go to choosing among equally good sets
ORIGINS_AT_ONCE = 256


class NearestSite(Problem):
    """Each goal but ``worst`` is a p-median problem among the options, with the sites that stay as its ceilings.

    Of two sites that are as near, an origin uses a competitor's before an ``OWN`` one, and that before a new one.
    ``count`` is how many options will be chosen at most, if that is known.
    """

    def __init__(self, sites: Sites, goal: Goal, closes: bool, count: int | None) -> None:
        super().__init__()
        self.sites, self.goal, self.closes, self._count = sites, goal, closes, count
        self.origins, self.demand, self.notes = sites.travel_costs.origins, float(sites.demand.sum()), sites.notes
        is_option = sites.is_option & (sites.is_own | (not closes or goal.name != "flow"))
        self.option_sites, self._stays = np.flatnonzero(is_option), sites.is_existing & ~is_option
        self.options = sites.options[is_option[-len(sites.options) :]].reset_index(drop=True)
        places = sites.travel_costs.destinations
        self.existing = pd.DataFrame({"_lon": places.lon, "_lat": places.lat})[sites.is_existing]
        costs, open_sites = sites.travel_costs.costs, sites.is_existing.sum() + (count or 1)
        self.outcome_work = FIXED_WORK + PAIR_WORK * (len(self.origins) * open_sites if costs is None else len(costs))

    def _in_order(self, is_open: np.ndarray) -> np.ndarray:
        """The positions of some sites, in the order in which they win ties."""
        sites = np.flatnonzero(is_open)
        return sites[np.argsort(self.sites.is_own[sites], kind="stable")]

    def open_sites(self, chosen: np.ndarray) -> np.ndarray:
        """The positions of the sites that are open once some options are ``chosen``."""
        is_open = self._stays.copy()
        is_open[self.option_sites] = chosen != self.closes
        return self._in_order(is_open)

    def outcome(self, chosen: np.ndarray) -> Outcome:
        sites = self.open_sites(chosen)
        cost, site = Trips(self.sites.travel_costs, sites).nearest()
        origin = np.flatnonzero(np.isfinite(cost))
        return self.outcome_of(LinkList(origin, sites[site[origin]], cost[origin]), self.sites.demand[origin], cost)

    def outcome_of(self, links: LinkList, flow: np.ndarray, nearest: np.ndarray) -> Outcome:
        """From the ``flow`` on some links, whose sites are numbered among all."""

        def by_origin(values: np.ndarray) -> np.ndarray:
            return np.bincount(links.origin, values, len(nearest)).astype(float)

        served, longest, within = by_origin(flow), np.zeros(len(nearest)), self.goal.within or 0
        np.maximum.at(longest, links.origin[flow > 0], links.cost[flow > 0])
        covered = by_origin(flow * (links.cost <= within))
        own, travel = by_origin(flow * self.sites.is_own[links.site]), by_origin(flow * links.cost)
        unserved = np.where(np.isclose(served, self.sites.demand, rtol=1e-8, atol=0), 0.0, self.sites.demand - served)
        drawn, drawn_travel = (
            np.bincount(links.site, each, len(self._stays))[self.option_sites].astype(float)
            for each in (flow, flow * links.cost)
        )
        return Outcome(served, served, travel, longest, covered, own, unserved, drawn, drawn_travel, nearest <= within)

    @cached_property
    def _fixed(self) -> tuple[np.ndarray, np.ndarray]:
        """Each origin's cost to the nearest site that stays, and whether that is an own one."""
        sites = self._in_order(self._stays)
        cost, site = Trips(self.sites.travel_costs, sites).nearest()
        return cost, np.isfinite(cost) & np.append(self.sites.is_own[sites], False)[site]

    def trips_to_options(self) -> Trips:
        """The trips that can matter to the goal."""
        return Trips(
            self.sites.travel_costs, self.option_sites, self.goal.within if self.goal.name == "coverage" else None
        )

    @cached_property
    def _links(self) -> Links:
        """The trips to options that an origin could ever make. If k sites close, those are its nearest k + 1."""
        keep = self._count + 1 if self.closes and self._count else None
        return self.trips_to_options().links(np.where(self.sites.demand > 0, self._fixed[0], 0), keep)

    @cached_property
    def long_trip(self) -> float:
        fixed = self._fixed[0]
        return max(self._links.highest, fixed.max(where=np.isfinite(fixed), initial=0)) or 1.0

    @cached_property
    def _is_in_reach(self) -> np.ndarray:
        return np.asarray(np.isfinite(self._links.nearest(~self.nothing).first) | np.isfinite(self._fixed[0]))

    @property
    def least_unserved(self) -> float:
        return float(self.sites.demand[~self._is_in_reach].sum())

    def best_possible(self) -> float | None:
        return float(self.standing(self.nothing if self.closes else ~self.nothing).value)

    def _trips_median(self, radius: float = math.inf) -> Median:
        """The least total length of trips of up to ``radius``. Demand that has none is unserved."""
        fixed, farthest = (np.where(each <= radius, each, np.inf) for each in (self._fixed[0], self._links.farthest))
        ceiling = np.minimum(np.minimum(fixed, farthest), np.ceil(UNSERVED_COST * self.long_trip))
        return Median(self._links, self.sites.demand * self._is_in_reach, ceiling, radius)

    @cached_property
    def _median(self) -> Median:
        """The goal as a p-median problem. For the flows, the loss is the demand that is missed."""
        if self.goal.is_length:
            return self._trips_median()
        fixed, is_own = self._fixed
        is_met = is_own if self.goal.name == "flow" else fixed <= self.goal.within
        return Median(self._links.free(), self.sites.demand, np.where(is_met, 0.0, 1.0))

    def _solve(self, start: np.ndarray, count: int, effort: float) -> Plan:
        with steps(2, 7, 1) as next_step:
            median = self._median
            if not self._is_in_reach[self.sites.demand > 0].any() and self.goal.is_length:
                raise InputError("No origin has a site in reach. Check the positions, COSTS and MAX_DISTANCE.")
            next_step()
            is_open, count = start != self.closes, len(start) - count if self.closes else count
            if self.goal.name == "worst":
                plan, radius = self._least_worst(is_open, count, effort)
            else:
                solution = solve_median(median, is_open, count, effort)
                plan, radius = Plan(solution.chosen, self._gap(solution)), self.goal.within or 0
            next_step()
            if effort == 1 and self.goal.name in ("coverage", "worst"):  # Ties are broken only in the answer.
                plan = plan._replace(chosen=self._with_shorter_trips(plan.chosen, radius))
        plan = plan._replace(chosen=plan.chosen != self.closes)
        return plan if plan.gap == 0 else self._or_best_of_all(plan, effort)

    def _or_best_of_all(self, plan: Plan, effort: float) -> Plan:
        """A plan that is not proven, or the best of all sets if those are few."""
        search, size = Search(self.loss, self._estimates, self.outcome_work, 0), (len(plan.chosen), plan.chosen.sum())
        if effort and size[1] == 1:  # The scores are exact, and so have tried every set.
            alone = np.arange(size[0]) == self.loss_of(self.scores.standing).argmin()
            return Plan(min(plan.chosen, alone, key=self.loss), 0.0)
        if not self.can_try_all(search.work_of_all(*size), effort):
            return plan
        best = search.best_of_all(*size)
        return Plan(best.chosen if is_lower(best.loss, self.loss(plan.chosen)) else plan.chosen, 0.0)

    def _leaves_out(self, is_open: np.ndarray) -> np.ndarray:
        """The origins that are unserved, although some other sites would serve them."""
        is_served = np.isfinite(np.minimum(self._links.nearest(is_open).first, self._fixed[0]))
        return np.asarray(~is_served & self._is_in_reach & (self.sites.demand > 0))

    def _gap(self, solution: Solution) -> float:
        if solution.is_optimal:
            return 0.0
        if solution.bound < 0 or (
            self.goal.is_length and (not solution.bound or self._leaves_out(solution.chosen).any())
        ):
            return math.nan
        value = solution.loss if self.goal.is_length else self.demand - solution.loss
        return float(ratio(solution.loss - solution.bound, value))

    def _least_worst(self, is_open: np.ndarray, count: int, effort: float) -> tuple[Plan, float]:
        """The sites with the least longest trip, among those that serve the most demand, and that trip."""
        is_open, fixed = self._median.searched(is_open, count, Budget(0)), self._fixed[0]
        if self._leaves_out(is_open).any():
            serving = Median(self._links.free(), self._median.weight, np.where(np.isfinite(fixed), 0.0, 1.0))
            is_open = solve_median(serving, is_open, count, effort).chosen
        counts = (self._median.weight > 0) & ~(left_out := self._leaves_out(is_open))
        if not count:
            return Plan(is_open, 0.0), 0.0
        solution = solve_centre(self._links, np.where(counts, fixed, 0.0), is_open, effort)
        return Plan(solution.chosen, math.nan if left_out.any() else self._gap(solution)), solution.loss

    def _with_shorter_trips(self, is_open: np.ndarray, radius: float) -> np.ndarray:
        """Many sets serve as much demand within ``radius``. Swaps find one of them whose trips are short."""
        median = self._trips_median(radius)
        other = median.swapped(is_open, Budget(TIE_BREAK_EFFORT * SWAP_WORK))
        was, now = (self.loss(each != self.closes) for each in (is_open, other))
        return is_open if is_lower(was, now) else other

    def _alone(self) -> Scores:
        return Scores(self.with_each(self.nothing), ~self.nothing)

    def _estimates(self, chosen: np.ndarray) -> np.ndarray:
        return self.loss_of(self.with_each(chosen))

    def with_each(self, chosen: np.ndarray) -> Standing:
        """The standing with each option added to the ``chosen``."""
        median, is_open = self._median, chosen != self.closes
        if not self.goal.is_length:
            nearest = median.nearest(is_open)
            change = -median.harms(nearest) if self.closes else median.savings(nearest.first)
            return Standing(self.demand - median.weight @ nearest.first + change, np.full(len(chosen), np.nan))
        first, second, site = self._links.nearest(is_open)
        first, second, demand = np.minimum(first, self._fixed[0]), np.minimum(second, self._fixed[0]), self.sites.demand
        is_served, trip = np.isfinite(first), np.where(np.isfinite(first) & (demand > 0), first, 0.0)
        served, travel = (np.full(len(chosen) + 1, demand @ each) for each in (is_served, trip))
        next_trip = np.where(np.isfinite(second) & (demand > 0), second, 0.0)
        if self.closes:
            served -= np.bincount(site, demand * (is_served & np.isinf(second)), len(served))
            travel += np.bincount(site, demand * (next_trip - trip), len(served))
        for origin, option, cost in () if self.closes else self._links.below(first):
            served += np.bincount(option, demand[origin] * ~is_served[origin], len(served))
            travel += np.bincount(option, demand[origin] * (cost - trip[origin]), len(served))
        value, unserved = ratio(np.maximum(travel, 0), served)[:-1], np.maximum(self.demand - served[:-1], 0)
        if self.goal.name == "worst":
            longest = _longest_without(site, trip, next_trip, len(chosen)) if self.closes else self._longest_with(first)
            value = np.where(np.isnan(value), np.nan, longest)
        return Standing(value, np.where(unserved > 1e-12 * self.demand, unserved, 0.0))

    def _longest_with(self, trip: np.ndarray) -> np.ndarray:
        """The longest trip with each option open. Origins are taken from the farthest, until none can be longer."""
        order, longest = np.argsort(-trip, kind="stable"), np.zeros(len(self.option_sites))
        order = order[(self.sites.demand > 0)[order] & self._is_in_reach[order]]
        for start in range(0, len(order), ORIGINS_AT_ONCE):
            checkpoint(start / len(order))
            if longest.min() >= trip[order[start]]:
                break
            origins = np.sort(order[start : start + ORIGINS_AT_ONCE])
            trips = np.minimum(self._links.table(origins), trip[origins, None])
            longest = np.maximum(longest, trips.max(axis=0, where=np.isfinite(trips), initial=0))
        return longest


def _longest_without(site: np.ndarray, trip: np.ndarray, next_trip: np.ndarray, sites: int) -> np.ndarray:
    """The longest trip with each site closed, from each origin's ``site`` and its ``trip`` to that and to the next."""
    present, moved = np.zeros(sites + 1), np.zeros(sites + 1)
    np.maximum.at(present, site, trip)
    np.maximum.at(moved, site, next_trip)
    second, first = np.argsort(present)[-2:]
    return np.asarray(np.maximum(moved, np.where(np.arange(sites + 1) == first, present[second], present[first]))[:-1])
